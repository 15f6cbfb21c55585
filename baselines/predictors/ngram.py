"""The baseline `counts`: an n-gram model of the last activities, which backs off to a shorter context if it is rare."""

import numpy as np

from sennbench.models.features import Prefixes
from sennbench.models.training import Dataset, count_classes, encode_contexts

ORDERS = (1, 2, 3)
MIN_CONTEXT_WEIGHT = 5


def _predict_with_backoff(dataset: Dataset, prefixes: Prefixes, max_order: int) -> np.ndarray:
    targets, weights = dataset.targets[dataset.train.ends], dataset.weights[dataset.train.ends]
    class_count = dataset.task.class_count
    probabilities = np.tile(np.bincount(targets, weights, class_count) / weights.sum(), (len(prefixes), 1))
    for order in range(1, max_order + 1):
        contexts, rows = np.unique(encode_contexts(prefixes, order), return_inverse=True)
        training_contexts = encode_contexts(dataset.train, order)
        indices = np.minimum(np.searchsorted(contexts, training_contexts), len(contexts) - 1)
        is_queried = contexts[indices] == training_contexts
        counts = count_classes(indices, targets, weights * is_queried, (len(contexts), class_count))
        totals = counts.sum(axis=1)
        is_supported = totals[rows] >= (MIN_CONTEXT_WEIGHT if order > 1 else 1)
        probabilities[is_supported] = counts[rows[is_supported]] / totals[rows[is_supported], None]
    return probabilities


def predict_baseline(dataset: Dataset, prefixes: Prefixes) -> np.ndarray:
    """Return (prefixes, classes) for prefixes of `dataset`. The order is 1, or for the next activity is validated."""
    if dataset.task.has_delayed_labels:
        return _predict_with_backoff(dataset, prefixes, 1)
    targets = dataset.targets[dataset.validation.ends]

    def count_correct(order: int) -> int:
        return (_predict_with_backoff(dataset, dataset.validation, order).argmax(axis=1) == targets).sum()

    return _predict_with_backoff(dataset, prefixes, max(ORDERS, key=count_correct))
