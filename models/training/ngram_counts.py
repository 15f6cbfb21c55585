"""Weighted class counts by n-gram context, on which every back-off model here is built."""

import numpy as np

from sennbench.models.features import FactAt, Prefixes


def encode_contexts(prefixes: Prefixes, order: int) -> np.ndarray:
    """Return an integer (prefixes,) that identifies the last `order` activities. The case's start is a symbol too."""
    base = len(prefixes.schema.activity.names) + 2
    contexts = np.zeros(len(prefixes), np.int64)
    for lag in range(1, order + 1):
        codes = np.nan_to_num(FactAt("activity", -lag).compute_values(prefixes), nan=-1).astype(np.int64)
        contexts = contexts * base + codes + 1
    return contexts


def count_classes(contexts: np.ndarray, targets: np.ndarray, weights: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Return the total weight of each class in each context, in `shape`: (contexts, classes)."""
    return np.bincount(contexts * shape[1] + targets, weights, shape[0] * shape[1]).reshape(shape)
