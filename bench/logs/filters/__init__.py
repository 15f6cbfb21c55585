"""Detection of the filters that were applied to an export, and that bias what a model learns from it."""
