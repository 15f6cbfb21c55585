"""The model `rules`: a decision tree that is penalized for each condition, and whose explanations are proofs."""
