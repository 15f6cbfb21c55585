"""Checks for damage that leaves every row valid: a mistyped year, overlapping exports, and reversed row order."""
