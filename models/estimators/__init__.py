"""The estimators: boosted trees, the rule tree and the networks."""
