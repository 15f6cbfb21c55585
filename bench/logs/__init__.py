"""Conversion of files, DataFrames and public datasets to the canonical `Log`."""
