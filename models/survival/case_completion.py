"""Which cases of an export are complete.

For each activity, a Kaplan-Meier curve S(t) gives the fraction of its events that are still their case's latest after
t seconds. The waiting time after a case's last event is right-censored at the export. A case that has been idle for t
then has another event with probability 1 − S(∞) / S(t).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

import numpy as np

from sennbench.models.data import MICROSECONDS_PER_SECOND, Log
from sennbench.models.features import Prefixes
from sennbench.models.survival.kaplan_meier import fit_kaplan_meier
from sennbench.models.utils import ParameterError, format_names, group_indices

OPEN_THRESHOLD = 0.5  # a case is open while its probability of another event is above this
COMPLETION_THRESHOLD = 0.1  # training labels a case as complete once that probability is at most this
MIN_END_FRACTION = 0.02  # of the early cases of a log without timestamps, for an activity to count as an end
# A curve that is still above END_ACTIVITY_SURVIVAL is truncated where only MIN_FOLLOWED_FRACTION of its events have
# that much follow-up. Beyond it, a few old cases that were reopened would outweigh the many that were not.
END_ACTIVITY_SURVIVAL = 0.85
MIN_FOLLOWED_FRACTION = 0.1


class CaseStatus(IntEnum):
    RUNNING = 0
    OVERDUE = 1
    DORMANT = 2
    FINISHED = 3


def classify_status(idle_times: np.ndarray, timeouts: np.ndarray, overdue_after: np.ndarray | float) -> np.ndarray:
    """Return each case's `CaseStatus`, given its inactivity timeout at `OPEN_THRESHOLD`. All times are seconds."""
    conditions = [timeouts == 0, idle_times >= timeouts, idle_times > overdue_after]
    return np.select(conditions, [CaseStatus.FINISHED, CaseStatus.DORMANT, CaseStatus.OVERDUE], CaseStatus.RUNNING)


def override_timeouts(timeouts: np.ndarray, is_case_open: np.ndarray | None) -> np.ndarray:
    """Return the timeouts (cases,) that the source system's `is_case_open` implies or, without it, `timeouts`."""
    return timeouts if is_case_open is None else np.where(is_case_open, np.inf, 0)


@dataclass(frozen=True, eq=False)
class CaseState:
    """The cases of a log at an as-of time. Every array has an element per case."""

    prefixes: Prefixes
    idle_times: np.ndarray  # seconds from the last event to the as-of time
    statuses: np.ndarray  # of `CaseStatus`
    is_completed: np.ndarray  # it is finished, and such cases are hardly ever reopened
    move_probabilities: np.ndarray  # of another event; NaN if the model does not estimate it
    strata: np.ndarray | None = None  # of the status model

    def __getitem__(self, indices: np.ndarray) -> CaseState:
        return replace(self, **{name: value[indices] for name, value in vars(self).items() if value is not None})

    @property
    def is_open(self) -> np.ndarray:
        return self.statuses <= CaseStatus.OVERDUE


def _fit_continuation_curve(
    waiting_times: np.ndarray, has_next_event: np.ndarray, follow_up_times: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return idle times from 0, and the probability of another event from each of them on."""
    times, survival = fit_kaplan_meier(waiting_times, has_next_event)
    times = np.append(0.0, times)
    is_followed = times <= np.quantile(np.append(follow_up_times, 0), 1 - MIN_FOLLOWED_FRACTION)
    if survival[is_followed][-1] > END_ACTIVITY_SURVIVAL:
        times, survival = times[is_followed], survival[is_followed]
    return times, 1 - survival[-1] / np.maximum(survival, 1e-300)


@dataclass(frozen=True, eq=False)
class CaseCompletionModel:
    """Times are seconds from a case's start, and 0 in a log without timestamps."""

    log: Log
    end_activity_codes: Sequence[int] = ()  # the labels that are known to end a case
    assume_completed: bool = False  # as the paper does, for every case
    export_time: int | None = None  # a timestamp; by default the log's latest

    @classmethod
    def from_end_activities(cls, log: Log, end_activities: Sequence[str] = ()) -> CaseCompletionModel:
        last_codes = log.activity_codes[log.last_event_indices]
        for name in end_activities:
            if not (codes := log.find_activity_codes(name)):
                problem = f"is not in the log, whose activities are {format_names(log.activities)}"
                raise ParameterError("end_activities", name, problem)
            if not np.isin(last_codes, codes).any():
                ends = [log.activities[code] for code in np.argsort(-np.bincount(last_codes))[: len(set(last_codes))]]
                raise ParameterError("end_activities", name, f"ends no case; the cases stop at {format_names(ends)}")
        return cls(log, [*log.find_activity_codes(name) for name in end_activities])

    @cached_property
    def durations(self) -> np.ndarray:
        """(cases,) the time of the last event."""
        return self.log.elapsed_times[self.log.last_event_indices]

    @cached_property
    def follow_up_times(self) -> np.ndarray:
        """(cases,) the time of the export."""
        if (timestamps := self.log.timestamps) is None:
            return self.durations
        export_time = timestamps.max() if self.export_time is None else self.export_time
        return (export_time - timestamps[self.log.case_offsets[:-1]]) / MICROSECONDS_PER_SECOND

    @cached_property
    def idle_times(self) -> np.ndarray:
        """(cases,) from the last event to the export."""
        return self.follow_up_times - self.durations

    @cached_property
    def _continuation_curves(self) -> list[tuple[np.ndarray, np.ndarray]]:
        log = self.log
        order = np.argsort(log.activity_codes, kind="stable")
        groups = np.split(order, np.cumsum(np.bincount(log.activity_codes, minlength=len(log.labels)))[:-1])
        waits = np.where(log.has_next_event, log.waiting_times, self.idle_times[log.event_case_indices])
        follow_ups = self.follow_up_times[log.event_case_indices] - log.elapsed_times
        return [_fit_continuation_curve(waits[group], log.has_next_event[group], follow_ups[group]) for group in groups]

    def predict_move_probabilities(self) -> np.ndarray:
        """Return each case's probability (cases,) of another event after the export."""
        last_codes = self.log.activity_codes[self.log.last_event_indices]
        probabilities = np.zeros(len(last_codes))
        for cases in group_indices(last_codes):
            if (code := last_codes[cases[0]]) not in self.end_activity_codes:
                times, curve = self._continuation_curves[code]
                probabilities[cases] = curve[np.searchsorted(times, self.idle_times[cases], side="right") - 1]
        return probabilities

    @property
    def max_timeout(self) -> float:
        """Twice the longest observed waiting time. No case is assumed to continue after it."""
        return 2 * float(self.log.waiting_times.max(initial=0))

    def get_inactivity_timeouts(self, max_probability: float) -> np.ndarray:
        """Return, per activity, the smallest idle time at which P(another event) <= `max_probability`.

        The result has shape (activities,), in seconds. It is 0 for an end activity.
        """
        log = self.log
        if self.assume_completed:
            return np.full(len(log.labels), np.inf)
        if log.timestamps is None:  # the only evidence of a case's age is its position in the file
            early = slice(log.case_offsets[max(1, len(log.case_ids) // 2)])
            excess = log.has_next_event[early] - max_probability
            timeouts = np.where(np.bincount(log.activity_codes[early], excess, len(log.labels)) > 0, np.inf, 0)
        else:
            # If every case has continued after an activity, its probability stays 1 over the whole curve.
            limit = max(self.max_timeout, 1)
            curves = self._continuation_curves
            timeouts = np.array([times[curve <= max_probability].min(initial=limit) for times, curve in curves])
        timeouts[list(self.end_activity_codes)] = 0
        return timeouts

    def get_completion_times(self, timeouts: np.ndarray) -> np.ndarray:
        """Return the time (cases,) at which each case was known to be complete; infinity if it may continue."""
        if self.assume_completed:
            return self.durations
        last_codes = self.log.activity_codes[self.log.last_event_indices]
        is_complete = self.idle_times >= timeouts[last_codes]
        if self.log.is_case_open is not None:
            is_complete = ~self.log.is_case_open
        elif self.log.timestamps is None:
            # A recent case is censored only at an activity where the early cases hardly ever stopped.
            early_count = max(1, len(last_codes) // 2)
            end_counts = np.bincount(last_codes[:early_count], minlength=len(timeouts))
            is_complete |= end_counts[last_codes] > MIN_END_FRACTION * early_count
            is_complete[:early_count] = True
        return np.where(is_complete, np.minimum(self.durations + timeouts[last_codes], self.follow_up_times), np.inf)

    def get_statuses(self) -> np.ndarray:
        """Return each case's `CaseStatus` at the export. Open cases are all `RUNNING`."""
        timeouts = self.get_inactivity_timeouts(OPEN_THRESHOLD)
        idle_times = np.where(np.isinf(self.get_completion_times(timeouts)), 0, np.inf)
        case_timeouts = timeouts[self.log.activity_codes[self.log.last_event_indices]]
        return classify_status(idle_times, override_timeouts(case_timeouts, self.log.is_case_open), np.inf)
