"""Merging of new results into a stored record."""

import pandas as pd

from sennbench.records.migrations import get_verifier_version

LIMIT_COLUMNS = {"timed_out": "timeout", "out_of_memory": "memory_gb"}  # by the status of a row that hit the limit
_KEY_COLUMNS = ("seed", "resample", "case", "length")
_METADATA_COLUMNS = ("detail", "version", *LIMIT_COLUMNS.values())


def _has_consistent_settings(rows: pd.DataFrame) -> bool:
    """Check for one version of one method. A resource limit may vary only if no row has hit it."""
    statuses = set(rows.get("status", []))
    names = ["method", "version", *(column for status, column in LIMIT_COLUMNS.items() if status in statuses)]
    return all(rows[name].nunique() <= 1 for name in names if name in rows)


def _drop_superseded_errors(rows: pd.DataFrame, other_rows: pd.DataFrame) -> pd.DataFrame:
    return rows[(rows["status"] != "error") | ~rows.index.isin(other_rows.index)] if "status" in rows else rows


def merge_rows(stored_rows: pd.DataFrame, new_rows: pd.DataFrame) -> pd.DataFrame | None:
    """Add the rows and values that only `new_rows` has. A later result replaces a row with the status `error`.

    Return `stored_rows` itself if nothing is added, and None if the reproducible values conflict or come from
    different versions of the verifier.
    """
    if get_verifier_version(stored_rows) != get_verifier_version(new_rows):
        return None
    columns = list(dict.fromkeys([*new_rows.columns, *stored_rows.columns]))
    key = [name for name in _KEY_COLUMNS if name in columns]
    old, new = (rows.reindex(columns=columns).astype(object).set_index(key) for rows in (stored_rows, new_rows))
    if not _has_consistent_settings(pd.concat([old, new])):
        return None
    new = _drop_superseded_errors(new, old)
    old = _drop_superseded_errors(old, new)
    shared_index = old.index.intersection(new.index)
    timings = [name for name in old.columns if name.startswith("seconds")]
    reproducible = [name for name in old.columns if name not in (*_METADATA_COLUMNS, *timings)]
    old_values, new_values = (rows.loc[shared_index, reproducible] for rows in (old, new))
    if ((old_values != new_values) & old_values.notna() & new_values.notna()).any(axis=None):
        return None
    old_counts, new_counts = (rows.loc[shared_index, timings].count(axis=1) for rows in (old, new))
    is_retimed = new_counts > old_counts
    if len(new) == len(shared_index) and not (
        is_retimed.any() or (old_values.isna() & new_values.notna()).any(axis=None)
    ):
        return stored_rows
    # The times of one row are paired, so all of them come from one run: the one that measured more.
    old.loc[shared_index[is_retimed], timings] = None
    new.loc[shared_index[~is_retimed], timings] = None
    return old.combine_first(new).reset_index().infer_objects().sort_values(key)[columns]


def merge_grids(stored_grid: list[dict], new_grid: list[dict]) -> list[dict]:
    """Return the union of two serialized grids, with the longer training history of each point."""
    points = {(point["learning_rate"], point["xi"]): point for point in new_grid}
    for point in stored_grid:
        key = point["learning_rate"], point["xi"]
        points[key] = point | max(points.get(key, point), point, key=lambda other: len(other["train"].split()))
    return list(points.values())
