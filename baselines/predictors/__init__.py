"""Baseline predictors, and the adapter for a user's own classifier."""
