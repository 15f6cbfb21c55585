"""Detection of timestamps that are isolated from the rest of the log, as a mistyped year is."""

import numpy as np

from sennbench.models.data import DAY, MICROSECONDS_PER_SECOND

_DAY = DAY * MICROSECONDS_PER_SECOND
_YEAR = 365.25
_MIN_GAP_DAYS = 60  # for a date that fits its case once its year is corrected
_MIN_DENSE_GAP_DAYS = 300  # for any date in a log of `_MIN_DENSE_EVENT_COUNT` events
_MIN_CERTAIN_GAP_DAYS = 5 * _YEAR  # for any date in any log
_CASE_MARGIN_DAYS = 30
_MIN_GAP_RATIO = 10  # to the longest gap in the adjacent half of the log
_MIN_DENSE_EVENT_COUNT = 100  # in a smaller log, a gap of months is normal
_MAX_OUTLIER_FRACTION = 0.002


def _find_gaps(days: np.ndarray, counts: np.ndarray, max_outlier_count: int) -> list[int]:
    """Return each index i at which `days[i:]` are few events, and far later than the gaps before them suggest."""
    gaps = np.diff(days)
    tail_counts = np.cumsum(counts[::-1])[::-1]
    median_index = int(np.argmax(2 * np.cumsum(counts) >= counts.sum()))
    candidates = np.flatnonzero((gaps > _MIN_GAP_DAYS) & (tail_counts[1:] <= max_outlier_count))
    return [
        int(index) + 1
        for index in candidates
        if gaps[index] > _MIN_GAP_RATIO * gaps[min(median_index, max(index - 5, 0)) : index].max(initial=1)
    ]


def _is_mistyped_year(day: int, case_days: np.ndarray) -> bool:
    """Return whether `day` is near the other events of its case when moved back by a year."""
    return (
        len(case_days) > 0 and case_days.min() - _CASE_MARGIN_DAYS <= day - _YEAR <= case_days.max() + _CASE_MARGIN_DAYS
    )


def find_outliers(timestamps: np.ndarray, case_codes: np.ndarray) -> tuple[np.ndarray, int]:
    """Return the indices of the isolated timestamps, and their distance from the others in days.

    A late one moves the as-of time of every case, so months suffice. An early one must be years before its own case.
    """
    first_day = timestamps.min() // _DAY
    event_days = timestamps // _DAY - first_day
    counts = np.bincount(event_days)
    days = np.flatnonzero(counts)
    counts = counts[days]
    max_outlier_count = min(max(3, int(_MAX_OUTLIER_FRACTION * len(timestamps))), (len(timestamps) - 1) // 3)
    if not case_codes.any():  # a single case has no other to be compared with
        max_outlier_count = 0
    is_dense = len(timestamps) >= _MIN_DENSE_EVENT_COUNT
    for index in _find_gaps(days, counts, max_outlier_count):
        gap = int(days[index] - days[index - 1])
        is_late = event_days >= days[index]
        case_days = event_days[(case_codes == case_codes[np.argmax(event_days == days[index])]) & ~is_late]
        is_implausible = gap > _MIN_DENSE_GAP_DAYS or _is_mistyped_year(int(days[index]), case_days)
        if gap > _MIN_CERTAIN_GAP_DAYS or (is_dense and is_implausible):
            return np.flatnonzero(is_late), gap
    for index in _find_gaps(-days[::-1], counts[::-1], max_outlier_count):
        gap = int(days[-index] - days[-index - 1])
        is_early = event_days < days[-index]
        is_early &= np.isin(case_codes, np.intersect1d(case_codes[is_early], case_codes[~is_early]))
        if gap > _MIN_CERTAIN_GAP_DAYS and is_early.any():
            return np.flatnonzero(is_early), gap
    return np.zeros(0, np.int64), 0
