"""Detection of a file that lists the newest event first, in which events with equal timestamps may be reversed."""

from typing import NamedTuple

import numpy as np

_MIN_DESCENDING_FRACTION = 0.9
_MIN_DESCENDING_STEP_COUNT = 2
_SAMPLE_CASE_COUNT = 2000


class RowOrder(NamedTuple):
    are_ties_reversed: bool = False
    are_cases_descending: bool = False  # the file as a whole is newest first, not only each case


def _is_descending(time_steps: np.ndarray) -> bool:
    descending_count = int((time_steps < 0).sum())
    return descending_count >= max(
        _MIN_DESCENDING_STEP_COUNT, _MIN_DESCENDING_FRACTION * int(np.count_nonzero(time_steps))
    )


def _are_ties_ascending(case_codes: np.ndarray, activity_codes: np.ndarray, timestamps: np.ndarray) -> bool:
    """Return whether tied events are in the order that their activities have in the cases where they are not tied.

    A spreadsheet's descending sort is stable, so it keeps ties in ascending order. Rows are grouped by case.
    """
    is_sampled = case_codes % (case_codes[-1] // _SAMPLE_CASE_COUNT + 1) == 0
    _, case_codes = np.unique(case_codes[is_sampled], return_inverse=True)
    activity_codes = activity_codes[is_sampled]
    timestamps = timestamps[is_sampled]
    first_times = np.full((activity_codes.max() + 1, case_codes[-1] + 1), np.nan)
    np.fmin.at(first_times, (activity_codes, case_codes), timestamps)
    is_tie = (np.diff(case_codes) == 0) & (np.diff(timestamps) == 0) & (np.diff(activity_codes) != 0)
    tied_pairs = np.column_stack([activity_codes[:-1][is_tie], activity_codes[1:][is_tie]])
    evidence = 0.0
    for (first, second), count in zip(*np.unique(tied_pairs, axis=0, return_counts=True), strict=True):
        signs = np.nan_to_num(np.sign(first_times[second] - first_times[first]))
        evidence += count * signs.sum() / (np.count_nonzero(signs) + 1)
    return evidence > 0


def detect_row_order(
    case_codes: np.ndarray, activity_codes: np.ndarray, timestamps: np.ndarray, grouped_rows: np.ndarray
) -> RowOrder | None:
    """Return None unless the events of a case are newest first. `grouped_rows` is the stable sort of `case_codes`."""
    grouped_cases = case_codes[grouped_rows]
    grouped_times = timestamps[grouped_rows]
    is_same_case = np.diff(grouped_cases) == 0
    time_steps = np.diff(grouped_times)[is_same_case]
    if not time_steps.any() and (np.diff(grouped_rows)[is_same_case] > 1).any():
        time_steps = np.diff(timestamps)  # each case has one date, but the cases are interleaved
    if not _is_descending(time_steps):
        return None
    half = len(timestamps) // 2
    return RowOrder(
        are_ties_reversed=not _are_ties_ascending(grouped_cases, activity_codes[grouped_rows], grouped_times),
        are_cases_descending=bool(timestamps[:half].mean() > timestamps[half:].mean()),
    )
