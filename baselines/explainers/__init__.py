"""Post-hoc explainers and controls. The registry imports each one by its path."""
