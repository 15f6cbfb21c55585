"""Left truncation: an export of the events in a time window lacks the first events of the cases that began earlier.

Such a case seems to start soon after the log does, at an activity that otherwise follows another event.
"""

import numpy as np

from sennbench.models.data import MICROSECONDS_PER_SECOND, Log
from sennbench.models.utils import group_indices

_REFERENCE_FRACTION = 1 / 3  # of the events: the latest, which truncation affects least
_MIN_TRUNCATION_ODDS = 0.25
_WAIT_FACTOR = 2  # a window underestimates the longest waits
_MAX_RUN_FRACTION = 0.9  # of the candidates
_MAX_RARE_START_FRACTION = 0.1
_MIN_COMPARISON_CASE_COUNT = 50
_MIN_G_STATISTIC = 18


def _compute_log_likelihood(positive_counts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the maximum of the Bernoulli log-likelihood."""
    return sum(part * np.log(np.maximum(part, 1) / counts) for part in (positive_counts, counts - positive_counts))


def _has_initial_excess(is_candidate: np.ndarray, is_comparable: np.ndarray) -> bool:
    """G-test, for every k, whether the first k cases are candidates more often than the next cases are comparable."""
    sizes = np.arange(1, len(is_candidate))
    stops = np.minimum(np.maximum(4 * sizes, sizes + _MIN_COMPARISON_CASE_COUNT), len(is_candidate))
    early_counts = np.cumsum(is_candidate)[:-1]
    totals = np.cumulative_sum(is_comparable, include_initial=True)
    later_counts = totals[stops] - totals[sizes]
    statistics = 2 * (
        _compute_log_likelihood(early_counts, sizes)
        + _compute_log_likelihood(later_counts, stops - sizes)
        - _compute_log_likelihood(early_counts + later_counts, stops)
    )
    is_excess = early_counts / sizes > np.maximum(2 * later_counts / (stops - sizes), 0.25)
    return bool((is_excess & (statistics > _MIN_G_STATISTIC)).any())


def find_left_truncated_cases(log: Log) -> np.ndarray:
    """Return the mask (cases,) of the cases that probably began before the log's first event.

    A case that seems to start at time t after the log does is truncated with odds c × S(t) / s. Here c and s count how
    often its first activity continues and starts a case, and S is the survival function of the wait before it.
    """
    is_candidate = np.zeros(len(log.case_ids), bool)
    if log.timestamps is None or len(log.case_ids) < 2:
        return is_candidate
    first_indices = log.case_offsets[:-1]
    first_codes = log.activity_codes[first_indices]
    delays = (log.timestamps[first_indices] - log.timestamps.min()) / MICROSECONDS_PER_SECOND
    is_first = log.positions == 1
    is_reference = log.timestamps >= np.quantile(log.timestamps, 1 - _REFERENCE_FRACTION)
    start_counts, continuation_counts = (
        np.bincount(log.activity_codes[is_reference & mask], minlength=len(log.labels))
        for mask in (is_first, ~is_first)
    )
    max_odds = (continuation_counts + 0.5) / (start_counts + 0.5)
    next_codes = log.activity_codes[~is_first]
    waits = log.waiting_times[log.has_next_event]
    for cases in group_indices(first_codes):
        code = first_codes[cases[0]]
        incoming_waits = np.sort(waits[next_codes == code])
        longer_counts = len(incoming_waits) - np.searchsorted(incoming_waits, delays[cases] / _WAIT_FACTOR)
        is_candidate[cases] = max_odds[code] * longer_counts > _MIN_TRUNCATION_ODDS * len(incoming_waits)
    # Truncated cases alternate with whole ones. One initial run is a process that has since got a new first activity.
    if np.argmax(first_codes != first_codes[0]) >= _MAX_RUN_FRACTION * is_candidate.sum():
        return np.zeros(len(is_candidate), bool)
    # A second test leaves out the frequent start activities, which would mask the excess of the others.
    is_intermediate = (max_odds > 1)[first_codes]
    is_rare = (start_counts <= _MAX_RARE_START_FRACTION * start_counts.sum())[first_codes]
    masks = (is_intermediate, is_intermediate & is_rare)
    return is_candidate & any(_has_initial_excess(is_candidate & mask, mask) for mask in masks)
