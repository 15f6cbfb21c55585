"""The baselines: predictors, post-hoc explainers and controls."""
