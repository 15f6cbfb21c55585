"""The sections of the worklist, and the order of the cases: which to chase first."""

from typing import NamedTuple

import numpy as np

from sennbench.forecasting.worklist_inputs import Answers, RuleAnswers
from sennbench.models.survival import CaseStatus
from sennbench.presentation.tasks import get_presenter


class CaseGroup(NamedTuple):
    key: str
    title: str
    description: str
    mask: np.ndarray  # (cases,) no case is in two groups


class CaseRanking(NamedTuple):
    groups: list[CaseGroup]
    sort_keys: list[np.ndarray]  # each (cases,), the most significant first; they order the cases of a group
    order_description: str

    @property
    def group_indices(self) -> np.ndarray:
        return np.argmax([group.mask for group in self.groups], axis=0)

    @property
    def ranks(self) -> np.ndarray:
        """(cases,) the position of each case in the list."""
        return np.lexsort([*reversed(self.sort_keys), self.group_indices]).argsort()


def _rank_by_risk(answers: RuleAnswers) -> CaseRanking:
    predictions = answers.predictions
    forecast, state = predictions.forecast, predictions.state
    is_known = answers.explained.has_known_outcome
    is_high = forecast.columns["risk"] == "high"
    time_left = predictions.deadline_offsets - state.idle_times
    if np.isnan(time_left).all():
        is_pending = state.is_open & ~is_known
        groups = [
            CaseGroup("chase", "Chase first", "high risk", is_pending & is_high),
            CaseGroup("watch", "Lower risk", "usual or low risk", is_pending & ~is_high),
            CaseGroup("known", "Already decided", "open, but the outcome is known", state.is_open & is_known),
        ]
        return CaseRanking(groups, [-forecast.urgency, -state.idle_times], "Highest risk first, then longest idle")
    is_undated = state.is_open & np.isnan(time_left)
    is_late = state.is_open & ~is_undated & (is_known | (time_left < 0))
    is_pending = state.is_open & ~is_late & ~is_undated
    groups = [
        CaseGroup("chase", "Chase first", "high risk, and can still be saved", is_pending & is_high),
        CaseGroup("watch", "Lower risk", "the deadline is still ahead", is_pending & ~is_high),
        CaseGroup("late", "Already late", "still open after the deadline", is_late),
    ]
    if is_undated.any():
        groups.append(CaseGroup("undated", "No deadline", "open, and the log gives no deadline", is_undated))
    sort_keys = [np.where(is_pending, -forecast.decisions.astype(int), 0), time_left, -forecast.urgency]
    return CaseRanking(groups, sort_keys, "Highest risk first, then nearest deadline")


def _rank_by_idle_time(answers: Answers) -> CaseRanking:
    predictions = answers.predictions
    state = predictions.state
    groups = [
        CaseGroup("chase", "Stalled", "idle longer than nine in ten like them", state.statuses == CaseStatus.OVERDUE),
        CaseGroup("watch", "Running", "open, and not idle for unusually long", state.statuses == CaseStatus.RUNNING),
    ]
    if isinstance(answers, RuleAnswers) and predictions.task.is_ordinal:
        return CaseRanking(groups, [-predictions.forecast.urgency, -state.idle_times], "Most time left first")
    return CaseRanking(groups, [-state.idle_times], "Longest idle first")


def rank_cases(answers: Answers) -> CaseRanking:
    """Group and order every case. Those that are not open come last, the most recently active first."""
    state = answers.predictions.state
    if isinstance(answers, RuleAnswers) and get_presenter(answers.predictions.task).shows_risk:
        groups, sort_keys, order_description = _rank_by_risk(answers)
    else:
        groups, sort_keys, order_description = _rank_by_idle_time(answers)
    groups += [
        CaseGroup("dormant", "Dormant", "idle so long that they count as over", state.statuses == CaseStatus.DORMANT),
        CaseGroup("finished", "Finished", "stopped where cases end", state.statuses == CaseStatus.FINISHED),
    ]
    return CaseRanking(groups, [np.where(state.is_open, 0, state.idle_times), *sort_keys], order_description)
