"""A model's metrics on held-out cases. The stored keys are also those of `Model.held_out`."""

from dataclasses import dataclass, field, replace
from typing import Any

from sennbench.models.utils import deserialize, get_stored_keys, serialize, stored


@dataclass(frozen=True)
class WaitingTimeMetrics:
    """Of the predicted time to the next event. Errors are mean absolute errors in seconds."""

    error: float = stored("error")
    baseline_error: float = stored("median_error")  # of the baseline's median waiting time
    interval_coverage: float = stored("coverage")


@dataclass(frozen=True)
class ExplanationMetrics:
    """Means over a sample of explained prefixes. Format 1 has only the first three; a backtest lacks two."""

    prefix_count: int = stored("explained")
    sufficient_rate: float | None = stored("sufficient", None)
    feature_count: float | None = stored("facts", None)
    condition_count: float | None = stored("conditions", None)
    testable_rate: float | None = stored("testable", None)
    empirical_pass_rate: float | None = stored("holds_real", None)
    expected_hit_rate: float | None = stored("past_share", None)  # from the reference data
    observed_hit_rate: float | None = stored("hit_rate", None)


@dataclass(frozen=True, kw_only=True)
class HoldoutReport:
    prefix_count: int = stored("prefixes")
    case_count: int | None = stored("cases", None)
    as_of_count: int | None = stored("as_of_times", None)  # of a backtest; None for prefixes just after an event
    unknown_count: int | None = stored("unknown", None)  # of the open cases, whose outcome the log does not show yet
    scores: dict[str, float] = field(default_factory=dict)  # the task's metrics, stored at the top level
    baseline_scores: dict[str, float] = stored("floor")
    beats_baseline: bool | None = stored("beats_floor", None)
    note: str | None = stored("note", None)
    recall: dict[str, list[float]] | None = stored("recall", None)  # [prefix count, recall] by true next activity
    # Of a backtest: [forecast count, hit count] by decision name, without the cases that were past their deadline.
    decision_hits: dict[str, list[int]] | None = stored("by_prediction", None)
    waiting_time: WaitingTimeMetrics | None = stored("wait", None)
    reference_score: float | None = stored("boosted", None)  # the reference model's primary metric
    explanations: ExplanationMetrics | None = None  # stored at the top level

    def to_json(self) -> dict[str, Any]:
        return self.scores | serialize(self) | (serialize(self.explanations) if self.explanations else {})

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> HoldoutReport:
        field_keys = {*get_stored_keys(cls).values(), *get_stored_keys(ExplanationMetrics).values()}
        scores = {key: value for key, value in content.items() if key not in field_keys}
        explanations = deserialize(ExplanationMetrics, content) if "explained" in content else None
        return replace(deserialize(cls, content), scores=scores, explanations=explanations)
