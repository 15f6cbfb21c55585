"""The base class of tasks with a binary outcome. The decision is a band of risk: low, usual or high."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sennbench.models.data import Log
from sennbench.models.survival import CaseState
from sennbench.models.tasks.base import PredictionTask
from sennbench.models.tasks.decision_rules import RiskBandRule, to_binary_probabilities
from sennbench.models.tasks.metrics import Metrics, compute_binary_metrics
from sennbench.models.utils import ParameterError, stored

BAND_ODDS_RATIO = 2  # the risk is high from this multiple of the base odds, and low up to its reciprocal
MIN_CASES_PER_CLASS = 10


def _round_probability(probability: float) -> float:
    """Round to a whole percent or, close to 0 and 1, to one significant digit of the distance."""
    return round(probability, max(2, -int(np.floor(np.log10(min(probability, 1 - probability))))))


@dataclass(frozen=True)
class BinaryOutcomeTask(PredictionTask):
    base_rate: float = stored("usual", 0.5)
    band_edges: tuple[float, ...] = stored("edges", ())  # low up to the first, and high above the second

    class_count = 2
    metrics = Metrics(compute_binary_metrics, "auc")

    def fit(self, log: Log, labels: np.ndarray, weights: np.ndarray, case_indices: np.ndarray) -> Self:
        negative_count, positive_count = (len(np.unique(case_indices[labels == label])) for label in (0, 1))
        if min(negative_count, positive_count) < MIN_CASES_PER_CLASS:
            counts = f"has {positive_count:,} positive and {negative_count:,} negative training cases"
            hint = "" if len(labels) else ". No prefix precedes the outcome, as when every case begins with it"
            problem = f"{counts}; at least {MIN_CASES_PER_CLASS} of each are required{hint}"
            raise ParameterError("predict", self.spec, problem)
        base_rate = float(np.average(labels, weights=weights))
        odds = base_rate / (1 - base_rate) * np.array([1 / BAND_ODDS_RATIO, BAND_ODDS_RATIO])
        band_edges = tuple(map(_round_probability, (odds / (1 + odds)).tolist()))
        return replace(self, base_rate=base_rate, band_edges=band_edges)

    def constrain_probabilities(self, probabilities: np.ndarray, state: CaseState) -> np.ndarray:
        """The outcome takes another event, so the risk is at most the probability of one."""
        return to_binary_probabilities(np.fmin(probabilities[:, 1], state.move_probabilities))

    @property
    def decision_rule(self) -> RiskBandRule:
        return RiskBandRule(3, self.band_edges)
