"""The next activity, or the end of the case."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sennbench.models.data import Log
from sennbench.models.survival.case_completion import COMPLETION_THRESHOLD, CaseCompletionModel
from sennbench.models.survival.ipcw import CensoredLabels
from sennbench.models.tasks.base import PredictionTask
from sennbench.models.tasks.decision_rules import DecisionRule
from sennbench.models.tasks.metrics import Metrics, compute_accuracy
from sennbench.models.utils import stored


@dataclass(frozen=True)
class NextActivityTask(PredictionTask):
    """The classes are the activities, then the end of the case."""

    activities: tuple[str, ...] = stored("activities", ())

    name = "next-activity"
    is_ordinal = False
    has_delayed_labels = False
    metrics = Metrics(compute_accuracy, "accuracy")

    def compute_labels(self, completion: CaseCompletionModel) -> CensoredLabels:
        log = completion.log
        labels = np.where(log.has_next_event, np.roll(log.activity_codes, -1), len(log.labels)).astype(float)
        observation_times = np.roll(log.elapsed_times, -1)
        timeouts = completion.get_inactivity_timeouts(COMPLETION_THRESHOLD)
        observation_times[log.last_event_indices] = completion.get_completion_times(timeouts)
        return CensoredLabels(labels, observation_times, np.ones(len(labels), bool))

    def fit(self, log: Log, labels: np.ndarray, weights: np.ndarray, case_indices: np.ndarray) -> Self:
        return replace(self, activities=log.activities)

    @property
    def class_count(self) -> int:
        return len(self.activities) + 1

    @property
    def terminal_class(self) -> int:
        return len(self.activities)

    @property
    def decision_rule(self) -> DecisionRule:
        return DecisionRule(self.class_count)
