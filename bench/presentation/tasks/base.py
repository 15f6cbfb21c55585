"""The interface of task presenters, and the records that they return."""

from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np

from sennbench.models.data import WorkingWeek
from sennbench.models.survival import CaseState
from sennbench.models.tasks import PredictionTask

_OVERLAP_CAUSES = {
    "no_timestamps": "the log has no timestamps",
    "too_few_completed_cases": "too few cases had ended by then",
}


@dataclass(frozen=True, eq=False)
class Forecast:
    """A task's result for running cases. Every array has an element per case."""

    probabilities: np.ndarray  # (cases, classes)
    decisions: np.ndarray
    columns: dict[str, np.ndarray]  # the task's output columns, in order
    urgency: np.ndarray  # the highest is listed first
    date_offsets: dict[str, np.ndarray] = field(default_factory=dict)  # more columns: seconds after the last event
    is_postponed: np.ndarray | bool = False  # days off moved the forecast out of the band that the model decided on


class DueDates(NamedTuple):
    """The date column of a worklist."""

    title: str
    offsets: np.ndarray  # (cases,) seconds after the last event; NaN for none
    horizons: np.ndarray | float  # see `format_dates`
    is_case_end: bool = False


class OutcomeText(NamedTuple):
    """The text of a known outcome."""

    label: str
    detail: str = ""


@dataclass(frozen=True)
class TaskPresenter[T: PredictionTask]:
    task: T

    shows_risk: ClassVar[bool] = False
    hit_phrase: ClassVar[str]  # completes "In 212 past cases like this, 89% ..."

    @property
    def title(self) -> str:
        """What is predicted, with the bands if there are any."""
        raise NotImplementedError

    @property
    def decision_names(self) -> tuple[str, ...]:
        raise NotImplementedError

    @property
    def column_titles(self) -> dict[str, str]:
        """A worklist's task-specific titles, by the keys that its script reads."""
        raise NotImplementedError

    @property
    def legend_phrase(self) -> str:
        """The end of "the past cases that met the rule, and the share of them that ..."."""
        return self.hit_phrase

    def format_decision(self, decision: int) -> str:
        raise NotImplementedError

    def format_scores(self, scores: dict[str, float], baseline_scores: dict[str, float], baseline_name: str) -> str:
        raise NotImplementedError

    def format_known_outcome(self, label: float) -> OutcomeText:
        """Describe the cases of the `KnownOutcome` with this `label`."""
        raise NotImplementedError

    def build_forecast(self, probabilities: np.ndarray, decisions: np.ndarray, state: CaseState) -> Forecast:
        raise NotImplementedError

    def move_to_working_days(
        self, forecast: Forecast, state: CaseState, week: WorkingWeek, last_event_times: np.ndarray
    ) -> Forecast:
        """Return `forecast` with no expected date on a day off. `last_event_times` are local seconds since 1970."""
        return forecast

    def format_forecast(self, forecast: Forecast, last_event_times: np.ndarray) -> np.ndarray:
        """Return each case's sentence up to its "because". `last_event_times` are local seconds since 1970."""
        raise NotImplementedError

    def get_due_dates(self, forecast: Forecast, state: CaseState) -> DueDates | None:
        """Return the task's most important date, or None if that is the next event's."""
        return None


def describe_overlap(overlap_reason: str | None) -> str:
    """Return the caveat for a dataset's `overlap_reason`; empty for None."""
    if overlap_reason is None:
        return ""
    return (
        f"Training could not stop where the first test case began, since {_OVERLAP_CAUSES[overlap_reason]}. It used "
        "the earlier cases to their ends instead, so the held-out figures may be a little too good."
    )
