"""The choice of how much more recent cases weigh. That helps under concept drift, and wastes data without it."""

import numpy as np

from sennbench.models.features import Prefixes
from sennbench.models.training.dataset import Dataset
from sennbench.models.training.ngram_counts import count_classes, encode_contexts
from sennbench.models.utils import compute_recency_weights

MIN_RECENCY, DEFAULT_RECENCY, MAX_RECENCY = 0.5, 2.0, 3.0  # see `Dataset.get_recency_weights`
RECENCY_PER_PERCENT = 1.0  # of log loss that recency weights save
VALIDATION_PERIODS = ((0.7, 0.85), (0.85, 1.0))  # fractions of the training cases; each is predicted from earlier ones
BACK_OFF_WEIGHT = 8  # prefixes
MAX_PREFIX_COUNT = 50_000


def select_recency(dataset: Dataset) -> float:
    """Select the recency by how much it lowers the log loss of a back-off model on the last two activities."""
    if dataset.task.has_delayed_labels:  # the latest cases have too few labels to validate on
        # Prediction points have imputed labels, most of all in the latest cases.
        return DEFAULT_RECENCY if dataset.train.idle_times is None else MIN_RECENCY
    training = dataset.train.subsample_cases(MAX_PREFIX_COUNT, seed=0)
    targets = dataset.targets[training.ends]
    class_count = dataset.task.class_count
    contexts = [np.unique(encode_contexts(training, order), return_inverse=True)[1] for order in (1, 2)]
    positions = (training.case_indices + 1) / (training.case_indices.max() + 1)

    def compute_log_loss(recency: float, start: float, stop: float) -> float:
        weights = compute_recency_weights(positions, start, recency) * (positions <= start)
        weights *= np.count_nonzero(weights) / max(weights.sum(), 1)
        probabilities = np.full(len(targets), 1 / class_count)
        for context, prior_weight in zip(contexts, (1, BACK_OFF_WEIGHT), strict=True):
            counts = count_classes(context, targets, weights, (int(context.max()) + 1, class_count))[context, targets]
            totals = np.bincount(context, weights)[context]
            probabilities = (counts + prior_weight * probabilities) / (totals + prior_weight)
        return -np.log(probabilities[(positions > start) & (positions <= stop)]).sum()

    uniform_loss = sum(compute_log_loss(0, *period) for period in VALIDATION_PERIODS)
    weighted_loss = sum(compute_log_loss(MAX_RECENCY, *period) for period in VALIDATION_PERIODS)
    percent_saved = 100 * (uniform_loss - weighted_loss) / max(uniform_loss, 1)
    return float(np.clip(DEFAULT_RECENCY + RECENCY_PER_PERCENT * percent_saved, MIN_RECENCY, MAX_RECENCY))


def compute_training_weights(dataset: Dataset, prefixes: Prefixes, recency: float | None = None) -> np.ndarray:
    """Return sample weights (prefixes,) with mean 1. By default the recency follows the log's drift."""
    weights = dataset.get_recency_weights(select_recency(dataset) if recency is None else recency)[prefixes.ends]
    return weights / weights.mean()
