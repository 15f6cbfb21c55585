"""A log that is labelled for a task and split in time."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from sennbench.models.data import Log
from sennbench.models.features import Prefixes, SequenceEncoder
from sennbench.models.survival import CensoringWeights
from sennbench.models.tasks import PredictionTask
from sennbench.models.utils import compute_recency_weights

type OverlapReason = Literal["no_timestamps", "too_few_completed_cases"]


@dataclass(frozen=True, eq=False)
class Dataset:
    """The three parts share the log's events. Arrays have an element per event; index them by a part's `ends`."""

    log: Log
    encoder: SequenceEncoder
    task: PredictionTask
    labels: np.ndarray
    weights: np.ndarray  # inverse probability of censoring; 1 if no case is censored
    censoring: CensoringWeights  # of the cases before the test cases
    train: Prefixes
    validation: Prefixes
    test: Prefixes
    first_test_case: int
    overlap_reason: OverlapReason | None = None  # why training reads events from after the first test case's start

    @cached_property
    def train_and_validation(self) -> Prefixes:
        if not len(self.validation):
            return self.train
        return self.train.with_ends(np.sort(np.concatenate([self.train.ends, self.validation.ends])))

    @cached_property
    def targets(self) -> np.ndarray:
        """The class of each label."""
        return self.task.to_classes(self.labels)

    def get_recency_weights(self, recency: float) -> np.ndarray:
        """Return `weights`, with the latest training case weighing exp(`recency`) times as much as the first."""
        cases = np.arange(len(self.log.case_ids))
        positions = np.minimum(cases / max(1, self.train.case_indices[-1]), 2)
        case_weights = compute_recency_weights(positions, 1, recency) * (cases < self.first_test_case)
        return self.censoring.compute_weights(case_weights)

    def compute_test_metrics(self, probabilities: np.ndarray) -> dict[str, float]:
        return self.task.metrics.compute(probabilities, self.labels[self.test.ends], self.weights[self.test.ends])

    def compute_validation_accuracy(self, decisions: np.ndarray) -> float:
        ends = self.validation.ends
        return float(np.average(decisions == self.targets[ends], weights=self.weights[ends]))

    def select_first_test_cases(self, case_count: int) -> Prefixes:
        return self.test[self.test.case_indices < self.first_test_case + case_count]
