"""The `precedent` explainer, which searches for a rule among the reference prefixes."""
