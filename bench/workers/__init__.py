"""Execution of tasks in supervised worker processes, locally or on a Dask cluster."""
