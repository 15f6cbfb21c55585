"""Decision rules, which turn class probabilities into the discrete decision that an explanation refers to."""

from dataclasses import dataclass

import numpy as np

from sennbench.models.survival import BinnedDistribution

MEDIAN_MARGIN_SCALE = 4  # a median that is off by a quarter counts as one logit
DECISION_MARGIN = 2e-4  # keeps a probability on its side of a tie when it is rounded to four decimals


def _compute_band_margins(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Return (values, bands): the signed distance from each value to the nearest edge of each band."""
    bounds = np.array([-1e9, *edges, 1e9])
    return np.minimum(values[:, None] - bounds[:-1], bounds[1:] - values[:, None])


def to_binary_probabilities(risks: np.ndarray) -> np.ndarray:
    return np.column_stack([1 - risks, risks])


def _to_log_odds(probabilities: np.ndarray) -> np.ndarray:
    probabilities = np.clip(probabilities.astype(float), 1e-9, 1 - 1e-9)
    return np.log(probabilities / (1 - probabilities))


@dataclass(frozen=True)
class DecisionRule:
    """The most probable class. Subclasses decide among bands."""

    decision_count: int

    def compute_margins(self, probabilities: np.ndarray) -> np.ndarray:
        """Return scores (prefixes, decisions) on the scale of logits. The largest is the decision."""
        return np.log(probabilities + 1e-12)

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        return self.compute_margins(probabilities).argmax(axis=1)

    def is_hit(self, decision: int, labels: np.ndarray) -> np.ndarray:
        """Return whether the outcome that `decision` refers to occurred."""
        return labels == decision

    def clip_probabilities(
        self, probabilities: np.ndarray, decisions: np.ndarray, low: np.ndarray, high: np.ndarray
    ) -> np.ndarray:
        """Move the probability of each hit into [`low`, `high`], as far as the result still gives `decisions`."""
        hits = np.arange(len(decisions)), decisions
        shares = probabilities + 1e-12
        shares[hits] = 0
        shares /= shares.sum(axis=1, keepdims=True)
        tie = shares.max(axis=1) / (1 + shares.max(axis=1))
        clipped = np.maximum(np.clip(probabilities[hits], low, high), tie + DECISION_MARGIN)
        shares *= 1 - clipped[:, None]
        shares[hits] = clipped
        return shares


@dataclass(frozen=True)
class RiskBandRule(DecisionRule):
    """The band of the positive class's probability, so that a rare outcome can still be called likely."""

    edges: tuple[float, ...]

    def compute_margins(self, probabilities: np.ndarray) -> np.ndarray:
        return _compute_band_margins(_to_log_odds(probabilities[:, 1]), _to_log_odds(np.array(self.edges)))

    def is_hit(self, decision: int, labels: np.ndarray) -> np.ndarray:
        return labels == 1

    def clip_probabilities(
        self, probabilities: np.ndarray, decisions: np.ndarray, low: np.ndarray, high: np.ndarray
    ) -> np.ndarray:
        risks = np.clip(probabilities[:, 1], low, high)
        minima = np.array([0, *(edge + DECISION_MARGIN for edge in self.edges)])
        return to_binary_probabilities(np.clip(risks, minima[decisions], np.array([*self.edges, 1])[decisions]))


@dataclass(frozen=True)
class MedianBandRule(DecisionRule):
    """The band of the median of a binned distribution."""

    edges: tuple[float, ...]
    class_bounds: tuple[float, ...]

    def compute_margins(self, probabilities: np.ndarray) -> np.ndarray:
        medians = BinnedDistribution(np.array(self.class_bounds), probabilities).compute_quantile(0.5)
        return MEDIAN_MARGIN_SCALE * _compute_band_margins(np.log1p(medians), np.log1p(self.edges))

    def is_hit(self, decision: int, labels: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.edges, labels) == decision

    def clip_probabilities(
        self, probabilities: np.ndarray, decisions: np.ndarray, low: np.ndarray, high: np.ndarray
    ) -> np.ndarray:
        return probabilities  # the probability of a band is not an output
