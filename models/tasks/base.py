"""The base class of prediction tasks.

Every task is a classification, so every estimator can fit every task. A task defines the labels; its `decision_rule`
turns class probabilities into the decision that is explained, and its `metrics` score them.
"""

from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np

from sennbench.models.data import Log, LogOptions
from sennbench.models.features import Prefixes, PrefixFeature, Rule, Schema
from sennbench.models.survival import CaseCompletionModel, CaseState, CensoredLabels
from sennbench.models.tasks.decision_rules import DecisionRule
from sennbench.models.tasks.metrics import Metrics
from sennbench.models.utils import ParameterError, stored

NOT_APPLICABLE = -1  # the label of a case that the task does not apply to, such as one without a deadline


@dataclass(frozen=True, eq=False)
class KnownOutcome:
    """The cases whose label is already determined at the as-of time."""

    mask: np.ndarray  # (cases,)
    label: float
    rule: Rule = field(default_factory=Rule)  # the conditions that prove it, if conditions can


@dataclass(frozen=True)
class PredictionTask:
    argument: str = stored("argument", "")

    name: ClassVar[str]
    is_ordinal: ClassVar[bool] = True  # the classes lie on a scale, and the decision is a band of it
    has_delayed_labels: ClassVar[bool] = True  # a label can depend on events long after its prefix
    assumes_next_event: ClassVar[bool] = False  # a prediction is conditional on the case having another event

    @property
    def spec(self) -> str:
        """The text that `parse_task` takes."""
        return f"{self.name}:{self.argument}" if self.argument else self.name

    def configure_reading(self, options: LogOptions) -> LogOptions:
        """Return `options` with the columns that the task reads."""
        return options

    def extend_schema(self, schema: Schema, log: Log, training_indices: np.ndarray) -> Schema:
        """Return `schema` with the task's own features appended, fitted on the events `training_indices`."""
        return schema

    def compute_labels(self, completion: CaseCompletionModel) -> CensoredLabels:
        raise NotImplementedError

    def fit(self, log: Log, labels: np.ndarray, weights: np.ndarray, case_indices: np.ndarray) -> Self:
        """Fix the classes and bands from the training prefixes. Raise ParameterError if `labels` are degenerate."""
        raise NotImplementedError

    @property
    def class_count(self) -> int:
        raise NotImplementedError

    def to_classes(self, labels: np.ndarray) -> np.ndarray:
        return labels.astype(np.int64)

    @property
    def decision_rule(self) -> DecisionRule:
        raise NotImplementedError

    @property
    def metrics(self) -> Metrics:
        raise NotImplementedError

    @property
    def terminal_class(self) -> int:
        """The class of a prefix that no event follows."""
        return 0

    @property
    def outcome_count(self) -> int:
        return self.class_count

    def encode_outcomes(self, labels: CensoredLabels, remaining_times: np.ndarray) -> np.ndarray:
        """Return what a risk set counts for each visit: by default its class, and -1 where the task does not apply."""
        return np.where(labels.is_applicable, self.to_classes(labels.values), -1)

    def decode_outcomes(self, distributions: np.ndarray, rows: np.ndarray, prefixes: Prefixes) -> np.ndarray:
        """Return the class probabilities of `prefixes`, whose outcomes follow `distributions[rows]`."""
        return distributions[rows]

    def constrain_probabilities(self, probabilities: np.ndarray, state: CaseState) -> np.ndarray:
        """Return `probabilities`, corrected by what the cases' statuses imply."""
        return probabilities

    def get_thresholds(self) -> dict[PrefixFeature, tuple[float, ...]]:
        """Return the ascending idle times, ages or times left whose passing alone changes the decision."""
        return {}

    def find_known_outcomes(self, state: CaseState) -> tuple[KnownOutcome, ...]:
        return ()

    def _require_timestamps(self, log: Log) -> None:
        if log.timestamps is None:
            raise ParameterError("predict", self.spec, "needs timestamps, and the log has none; name their column")
