"""Deduplication of rows, so that work is done once per distinct value and not once per case."""

from collections.abc import Callable
from typing import Any

import numpy as np


def find_unique_rows(*columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the first index of each distinct row, and each row's index into those. NaN equals NaN."""
    key = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        values, codes = np.unique(column, return_inverse=True)
        if key.max(initial=0) > 2**62 // max(len(values), 1):
            key = np.unique(key, return_inverse=True)[1]
        key = key * len(values) + codes
    return np.unique(key, return_index=True, return_inverse=True)[1:]


def group_indices(keys: np.ndarray) -> list[np.ndarray]:
    """Return the ascending indices of each distinct key, in ascending order of the keys."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(order) else []


def to_object_array(items: list) -> np.ndarray:
    """Return a one-dimensional array of `items`, even if they are lists."""
    return np.fromiter(items, object, len(items))


def map_unique(function: Callable[..., Any], *columns: np.ndarray) -> np.ndarray:
    """Return `function(*row)` for each row as an object array. Equal rows share one call and its result."""
    first_indices, inverse = find_unique_rows(*columns)
    unique_rows = zip(*(column[first_indices].tolist() for column in columns), strict=True)
    return to_object_array([function(*row) for row in unique_rows])[inverse]
