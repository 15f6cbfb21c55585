"""The weighted metrics of each type of task. Their names are keys in model files and records."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sennbench.models.data import DAY
from sennbench.models.survival import INTERVAL_LEVELS, BinnedDistribution

CALIBRATION_BIN_COUNT = 10


@dataclass(frozen=True)
class Metrics:
    compute: Callable[[np.ndarray, np.ndarray, np.ndarray], dict[str, float]]  # of probabilities, labels, weights
    primary_name: str  # the metric by which models are compared
    higher_is_better: bool = True


def compute_accuracy(probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    return {"accuracy": float(np.average(probabilities.argmax(axis=1) == labels, weights=weights))}


def _compute_top_membership(risks: np.ndarray, weights: np.ndarray, fraction: float) -> np.ndarray:
    """Return how much of each prefix lies in the riskiest `fraction`. Ties share their rank."""
    _, groups = np.unique(-risks, return_inverse=True)
    sizes = np.bincount(groups, weights)
    return np.clip((fraction * weights.sum() - (np.cumsum(sizes) - sizes)) / sizes, 0, 1)[groups]


def compute_binary_metrics(probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    """The calibration error is the mean gap between predicted and observed rates, over deciles of the prediction."""
    risks = probabilities[:, 1].astype(float)
    positive_weights = weights * labels
    _, ranks = np.unique(risks, return_inverse=True)
    positives = np.bincount(ranks, positive_weights)
    negatives = np.bincount(ranks, weights - positive_weights)
    midranks = np.cumsum(positives + negatives) - (positives + negatives) / 2
    bins = (CALIBRATION_BIN_COUNT * midranks / weights.sum()).astype(int)[ranks]
    with np.errstate(invalid="ignore"):  # both are undefined if all labels are equal
        auc = positives @ (np.cumsum(negatives) - negatives / 2) / (positives.sum() * negatives.sum())
        top_recall = positive_weights @ _compute_top_membership(risks, weights, 0.1) / positive_weights.sum()
    return {
        "auc": float(auc),
        "calibration_error": float(np.abs(np.bincount(bins, weights * risks - positive_weights)).sum() / weights.sum()),
        "caught_in_riskiest_tenth": float(top_recall),
        "stated_rate": float(np.average(risks, weights=weights)),
        "real_rate": float(positive_weights.sum() / weights.sum()),
    }


def compute_duration_metrics(
    class_bounds: tuple[float, ...], probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> dict[str, float]:
    low, median, high = map(BinnedDistribution(np.array(class_bounds), probabilities).compute_quantile, INTERVAL_LEVELS)
    return {
        "mae_days": float(np.average(np.abs(median - labels), weights=weights)) / DAY,
        "range_coverage": float(np.average((np.floor(low) <= labels) & (labels <= high), weights=weights)),
    }
