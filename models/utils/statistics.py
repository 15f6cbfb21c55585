"""Statistical formulas that several estimators and reports share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def compute_weighted_quantiles(values: np.ndarray, weights: np.ndarray, levels: ArrayLike) -> np.ndarray:
    return np.quantile(values, np.asarray(levels), weights=weights, method="inverted_cdf")


def compute_recency_weights(positions: np.ndarray, span: float, recency: float) -> np.ndarray:
    """Return exponential sample weights: position `span` weighs exp(`recency`) times as much as position 0."""
    return np.exp(recency * positions / span)


def compute_wilson_lower_bound(successes: Any, failures: Any, z_score: float) -> Any:
    """Return the lower end of the Wilson score interval of a proportion, elementwise. It is 0 without data."""
    count = successes + failures + 1e-9
    margin = z_score * np.sqrt(successes * failures / count + z_score**2 / 4)
    return (successes + z_score**2 / 2 - margin) / (count + z_score**2)
