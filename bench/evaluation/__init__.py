"""Evaluation of predictions and explanations: the verifier and the case bootstrap."""
