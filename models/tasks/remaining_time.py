"""The time until a case ends. The classes are time intervals, so a prediction is a whole distribution."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from sennbench.models.data import Log
from sennbench.models.features import IdleTime, PrefixFeature
from sennbench.models.features.types.temporal import round_duration
from sennbench.models.survival import BinnedDistribution
from sennbench.models.survival.case_completion import COMPLETION_THRESHOLD, CaseCompletionModel, CaseState
from sennbench.models.survival.ipcw import CensoredLabels
from sennbench.models.tasks.base import KnownOutcome, PredictionTask
from sennbench.models.tasks.decision_rules import MedianBandRule
from sennbench.models.tasks.metrics import Metrics, compute_duration_metrics
from sennbench.models.utils import ParameterError, compute_weighted_quantiles, stored

CLASS_LEVELS = (0.01, *(np.arange(1, 24) / 24), 0.98, 0.995)  # the quantiles that separate the classes
BAND_LEVELS = (1 / 3, 2 / 3)


@dataclass(frozen=True)
class RemainingTimeTask(PredictionTask):
    class_bounds: tuple[float, ...] = stored("bounds", ())  # seconds, from 0: class i is [bounds[i], bounds[i + 1])
    band_edges: tuple[float, ...] = stored("edges", ())

    name = "remaining-time"
    assumes_next_event = True

    def compute_labels(self, completion: CaseCompletionModel) -> CensoredLabels:
        """Label every prefix but the last of a complete case."""
        self._require_timestamps(log := completion.log)
        timeouts = completion.get_inactivity_timeouts(COMPLETION_THRESHOLD)
        completion_times = completion.get_completion_times(timeouts)[log.event_case_indices]
        remaining_times = completion.durations[log.event_case_indices] - log.elapsed_times
        return CensoredLabels(remaining_times, completion_times, log.has_next_event | np.isinf(completion_times))

    def fit(self, log: Log, labels: np.ndarray, weights: np.ndarray, case_indices: np.ndarray) -> Self:
        def compute_round_quantiles(levels: tuple) -> list[float]:
            quantiles = compute_weighted_quantiles(labels, weights, levels)
            return sorted({max(1.0, round_duration(seconds)) for seconds in quantiles})

        if not len(labels) or not labels.max():
            problem = "has no labels: no finished training case took any time after its first event"
            raise ParameterError("predict", self.spec, problem)
        bounds = [0.0, *compute_round_quantiles(CLASS_LEVELS)]
        bounds.append(float(np.append(labels[labels > bounds[-1]], 1.01 * bounds[-1]).mean()))
        return replace(self, class_bounds=tuple(bounds), band_edges=tuple(compute_round_quantiles(BAND_LEVELS)))

    @property
    def class_count(self) -> int:
        return len(self.class_bounds) - 1

    def to_classes(self, labels: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.class_bounds[1:-1], labels, side="right")

    @property
    def decision_rule(self) -> MedianBandRule:
        return MedianBandRule(len(self.band_edges) + 1, self.band_edges, self.class_bounds)

    @property
    def metrics(self) -> Metrics:
        return Metrics(partial(compute_duration_metrics, self.class_bounds), "mae_days", higher_is_better=False)

    def predict_interval(self, probabilities: np.ndarray, idle_times: np.ndarray) -> list[np.ndarray]:
        """Return the quantiles at `INTERVAL_LEVELS` of the time from the last event, given the idle time."""
        return BinnedDistribution(np.array(self.class_bounds), probabilities).compute_conditional_interval(idle_times)

    def get_thresholds(self) -> dict[PrefixFeature, tuple[float, ...]]:
        return {IdleTime(): self.band_edges}

    def find_known_outcomes(self, state: CaseState) -> tuple[KnownOutcome, ...]:
        return (KnownOutcome(state.is_completed, 0),)
