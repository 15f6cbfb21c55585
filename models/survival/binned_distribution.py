"""Distributions of a duration, given as a probability for each of several intervals."""

from dataclasses import dataclass

import numpy as np

INTERVAL_LEVELS = (0.1, 0.5, 0.9)  # the lower end of the 80% prediction interval, the median, and the upper end
TAIL_MULTIPLIERS = (1.05, 1.5, 3)  # of the elapsed time: the quantiles once it exceeds the whole distribution


@dataclass(frozen=True, eq=False)
class BinnedDistribution:
    """One distribution per row. The density is uniform within each bin."""

    bounds: np.ndarray  # (bins + 1,) seconds, from 0
    probabilities: np.ndarray  # (rows, bins)

    def compute_quantile(self, level: float | np.ndarray) -> np.ndarray:
        rows = np.arange(len(self.probabilities))
        cumulative = np.cumsum(self.probabilities, axis=1, dtype=float)
        bins = np.minimum((cumulative < np.reshape(level, (-1, 1))).sum(axis=1), len(self.bounds) - 2)
        excess = (cumulative[rows, bins] - level) / np.maximum(self.probabilities[rows, bins], 1e-12)
        return self.bounds[bins + 1] - np.clip(excess, 0, 1) * np.diff(self.bounds)[bins]

    def compute_conditional_interval(self, elapsed_times: np.ndarray) -> list[np.ndarray]:
        """Return the quantiles at `INTERVAL_LEVELS`, given that each duration exceeds `elapsed_times` (rows,)."""
        bin_fractions = np.clip((elapsed_times[:, None] - self.bounds[:-1]) / np.diff(self.bounds), 0, 1)
        cumulative = (self.probabilities * bin_fractions).sum(axis=1)
        minimum = 1.01 * elapsed_times + (elapsed_times > 0)  # so that rounding cannot give a date in the past
        quantiles = []
        for level, multiplier in zip(INTERVAL_LEVELS, TAIL_MULTIPLIERS, strict=True):
            quantile = self.compute_quantile(cumulative + level * (1 - cumulative))
            quantiles.append(np.maximum(np.where(cumulative < 0.999, quantile, multiplier * elapsed_times), minimum))
        return quantiles
