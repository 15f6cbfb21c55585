"""Gradient-boosted trees: the reference model `boosted`, and the teacher that `rules` is distilled from."""
