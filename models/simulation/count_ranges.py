"""The 80% range of a forecast count: sampling noise from the simulation, and model error from past forecasts.

On each side, the two add in quadrature. Model error is a fraction of the expected count.
"""

from typing import NamedTuple

import numpy as np
lazy from scipy import special

from sennbench.models.utils import compute_weighted_quantiles

TAIL_PROBABILITY = 0.1
ERROR_QUANTILE = 0.92  # above 1 − TAIL_PROBABILITY, since it is estimated from few forecasts
INFORMATIVE_COUNT = 10  # a past forecast of fewer events says less about the relative error
POOLED_PRIOR_WEIGHT = 8  # forecasts with the errors of all activities
DEFAULT_ERRORS = (0.5, 1.0)  # below and above, where no past forecast could be scored
MAX_ERRORS = (1.0, 10.0)


class CountMoments(NamedTuple):
    means: np.ndarray
    variances: np.ndarray

    @classmethod
    def from_events(
        cls, cells: np.ndarray, replicates: np.ndarray, cell_count: int, replicate_count: int
    ) -> CountMoments:
        """Return the moments (cells,) of the number of events in each cell, over the replicates."""
        keys, counts = np.unique(cells * replicate_count + replicates, return_counts=True)
        means, squares = (
            np.bincount(keys // replicate_count, values, cell_count) / replicate_count for values in (counts, counts**2)
        )
        return cls(means, np.maximum(squares - means**2, 0) * (replicate_count + 1) / (replicate_count - 1))

    def compute_sampling_margins(self) -> np.ndarray:
        """Return (2, …): how far the range reaches below and above the mean, for a gamma distribution."""
        means = np.maximum(self.means, 1e-9)
        scales = np.maximum(self.variances / means, 1e-6)
        low, high = (
            special.gammaincinv(means / scales, level) * scales for level in (TAIL_PROBABILITY, 1 - TAIL_PROBABILITY)
        )
        return np.maximum([means - low, high - means], 0)

    def compute_ranges(self, relative_errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return whole numbers, from the model error (2, …) below and above."""
        below, above = np.hypot(self.compute_sampling_margins(), relative_errors * self.means)
        return np.round(self.means - below).clip(0).astype(np.int64), np.round(self.means + above).astype(np.int64)


def fit_relative_errors(forecasts: CountMoments, observed: np.ndarray) -> np.ndarray:
    """Return (2, activities): the model error that would have made the past ranges (origins, activities) hold."""
    errors = np.repeat(np.array(DEFAULT_ERRORS)[:, None], observed.shape[1], axis=1)
    weights = np.minimum(forecasts.means / INFORMATIVE_COUNT, 1) ** 2
    if weights.sum() < 1:
        return errors
    residuals = np.maximum([forecasts.means - observed, observed - forecasts.means], 0)
    excesses = np.sqrt(np.maximum(residuals**2 - (forecasts.compute_sampling_margins() + 0.5) ** 2, 0))
    required = excesses / np.maximum(forecasts.means, 1)
    is_used = weights > 0
    pooled_weights = POOLED_PRIOR_WEIGHT * weights[is_used] / weights.sum()
    for side, limit in enumerate(MAX_ERRORS):
        errors[side] = compute_weighted_quantiles(required[side][is_used], pooled_weights, ERROR_QUANTILE)
        for code in np.flatnonzero(weights.sum(axis=0) >= 1):
            values = np.append(required[side][is_used], required[side][:, code])
            errors[side, code] = compute_weighted_quantiles(
                values, np.append(pooled_weights, weights[:, code]), ERROR_QUANTILE
            )
        errors[side] = np.minimum(errors[side], limit)
    return errors
