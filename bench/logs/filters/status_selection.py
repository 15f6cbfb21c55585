"""Selection by status: an export of only the closed cases, or of only the open ones."""

from enum import Enum, auto

import numpy as np

from sennbench.models.survival import CaseCompletionModel
from sennbench.models.training.splitters import MIN_CASE_COUNT

# A surprisal is -log(p). Without selection, it is about exponentially distributed with mean 1.
_MIN_SURPRISAL = 7
_MIN_RECENT_SURPRISAL = 6
_MIN_SUPPORTING_SURPRISAL = 4
_MIN_MISSING_FRACTION = 0.02  # of the cases; this many missing cases need only supporting evidence
_MIN_RECENT_CASE_COUNT = 100
_FOLLOW_UP_QUANTILE = 0.95  # of the durations
_MAX_OPEN_RATIO = 0.05  # of the open cases to those expected
_MAX_OPEN_RATIO_IN_END_WINDOW = 0.5
_MIN_OPEN_FRACTION = 0.65
_MIN_ACTIVE_FRACTION = 0.6  # of an old case's age, that lies before its last event
_MIN_ARRIVAL_Z_SCORE = 3.3
_MIN_WEAK_ARRIVAL_Z_SCORE = 1.645


class StatusSelection(Enum):
    CLOSED_ONLY = auto()
    OPEN_ONLY = auto()
    MOSTLY_OPEN = auto()  # open cases only, or a log that is shorter than its cases


def _compute_cdf(sample: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.searchsorted(np.sort(sample), values, side="right") / len(sample)


def _compute_surprisal(durations: np.ndarray, limits: np.ndarray) -> float:
    """Return -log P(a draw from `durations` for each of `limits` is at most that limit)."""
    return float(-np.log(np.maximum(_compute_cdf(durations, limits), 1 / len(durations))).sum())


def _estimate_current_durations(durations: np.ndarray, ages: np.ndarray) -> np.ndarray:
    """Return the latest cases' durations, shortened by the log-linear trend if the process has become faster."""
    is_followed = ages > np.quantile(durations, _FOLLOW_UP_QUANTILE)  # selection hardly affects these
    slope = 0.0
    if is_followed.sum() >= MIN_CASE_COUNT and np.ptp(ages[is_followed]) > 0:
        slope = max(0.0, np.polyfit(ages[is_followed], np.log(durations[is_followed] + durations.mean()), 1)[0])
    # Adding the mean keeps very short cases from dominating the trend.
    adjusted = (durations + durations.mean()) * np.exp(-slope * ages) - durations.mean()
    return adjusted[max(0, is_followed.sum() - max(_MIN_RECENT_CASE_COUNT, len(durations) // 4)) :]


def _has_empty_period(completion: CaseCompletionModel) -> bool:
    """Return whether no case was open at some time in the middle of the log, as after each working day."""
    starts = -completion.follow_up_times
    is_after_gap = starts[1:] > np.maximum.accumulate(starts + completion.durations)[:-1]
    return bool(is_after_gap[len(starts) // 4 : 3 * len(starts) // 4].any())


def _is_closed_only(completion: CaseCompletionModel, open_count: float) -> bool:
    """Test for right truncation: all cases ended by the export, though the durations imply that some would not have.

    If the cases were selected by their start and ran to their end, the last event is merely that of the slowest.
    """
    durations, ages = completion.durations, completion.follow_up_times
    expected_open_count = (1 - _compute_cdf(durations, ages)).sum()
    if open_count > _MAX_OPEN_RATIO_IN_END_WINDOW * expected_open_count or _has_empty_period(completion):
        return False
    surprisal = _compute_surprisal(durations, ages)
    # If the cases closed within one period, the first end is likewise later than the durations imply.
    first_end_surprisal = _compute_surprisal(-durations, completion.idle_times.max() - ages)
    min_missing_count = _MIN_MISSING_FRACTION * len(durations)
    if surprisal >= _MIN_SUPPORTING_SURPRISAL and first_end_surprisal >= max(_MIN_SURPRISAL, min_missing_count):
        return True
    if surprisal < _MIN_SURPRISAL or open_count > _MAX_OPEN_RATIO * expected_open_count:
        return False
    recent_surprisal = _compute_surprisal(_estimate_current_durations(durations, ages), ages)
    is_material = expected_open_count >= min_missing_count
    return recent_surprisal >= (_MIN_SUPPORTING_SURPRISAL if is_material else _MIN_RECENT_SURPRISAL)


def _detect_open_only(completion: CaseCompletionModel) -> StatusSelection | None:
    """Test whether even the oldest cases are still active, and whether cases are scarcer the older they are."""
    ages = np.maximum(completion.follow_up_times, 1)
    oldest = slice(len(ages) // 4)
    if np.median(completion.durations[oldest] / ages[oldest]) < _MIN_ACTIVE_FRACTION:
        return None
    z_score = (0.5 - ages.mean() / ages.max()) * np.sqrt(12 * len(ages))  # against uniform arrivals
    if z_score >= _MIN_ARRIVAL_Z_SCORE:
        return StatusSelection.OPEN_ONLY
    return StatusSelection.MOSTLY_OPEN if z_score >= _MIN_WEAK_ARRIVAL_Z_SCORE else None


def detect_status_selection(completion: CaseCompletionModel) -> StatusSelection | None:
    """Return how the cases were selected, or None if there is no evidence. The log's `is_case_open` is trusted."""
    log = completion.log
    if len(log.case_ids) < MIN_CASE_COUNT:
        return None
    if log.is_case_open is not None and log.is_case_open.all():
        return StatusSelection.OPEN_ONLY
    if log.timestamps is None:
        return None
    open_probabilities = completion.predict_move_probabilities() if log.is_case_open is None else log.is_case_open
    if log.is_case_open is None and open_probabilities.mean() >= _MIN_OPEN_FRACTION:
        return _detect_open_only(completion)
    return StatusSelection.CLOSED_ONLY if _is_closed_only(completion, float(open_probabilities.sum())) else None
