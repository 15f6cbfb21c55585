"""Detection of rows that occur twice because overlapping exports were joined.

A repeat group is the set of rows with one case, activity and timestamp. True repeats, such as two lab results of one
minute, are adjacent in a sorted file and scattered over the log. The copies from an overlap are either far apart in
the file or, if the file was sorted after the join, fill a period or a series of cases completely.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from sennbench.logs.readers.raw_log import ExtraColumn
from sennbench.logs.text_normalization import cast_to_text, factorize_text

_MIN_RUN_LENGTH = 8  # of consecutive rows, or of repeat groups
_MAX_CHANCE_PROBABILITY = 1e-6  # that true repeats fill a run anywhere in the log
_MIN_SORTED_FRACTION = 0.9


def _label_runs(values: np.ndarray) -> np.ndarray:
    """Return an index per element that increases wherever the value changes."""
    return np.cumsum(np.append(False, values[1:] != values[:-1]))


@dataclass(frozen=True)
class OverlapDetector:
    """Every array has one element per row, in file order."""

    case_codes: np.ndarray
    activity_codes: np.ndarray
    timestamps: np.ndarray
    event_order: np.ndarray  # sorts the rows by case start, then by timestamp
    other_columns: Collection[ExtraColumn]

    def _compute_group_keys(self, rows: np.ndarray) -> np.ndarray:
        """Return keys that are equal within a repeat group, for a subsequence of `event_order`."""
        tie_runs = _label_runs(self.case_codes[rows]) + _label_runs(self.timestamps[rows])
        return tie_runs * (self.activity_codes.max() + 1) + self.activity_codes[rows]

    @cached_property
    def _group_codes(self) -> np.ndarray:
        codes = np.empty_like(self.event_order)
        codes[self.event_order] = np.unique(self._compute_group_keys(self.event_order), return_inverse=True)[1]
        return codes

    @cached_property
    def _group_rows(self) -> np.ndarray:
        """(groups,) one row of each."""
        rows = np.zeros(self._group_codes.max() + 1, np.int64)
        rows[self._group_codes] = np.arange(len(self._group_codes))
        return rows

    def _are_mostly_identical(self, is_selected_group: np.ndarray) -> bool:
        """Return whether most of these groups have copies that agree in every other column, unlike line items."""
        rows = np.flatnonzero(is_selected_group[self._group_codes])
        cells = pd.DataFrame({-1: self._group_codes[rows]})
        for index, column in enumerate(self.other_columns):
            cells[index] = factorize_text(cast_to_text(column.get_values().take(rows)))[0]
        return 2 * cells[-1][cells.duplicated()].nunique() > is_selected_group.sum()

    def _find_distant_copies(self, group_sizes: np.ndarray) -> np.ndarray | None:
        """Return a mask of the rows whose group has a later copy, separated from them by other cases and times."""
        case_runs = _label_runs(self.case_codes)
        time_runs = _label_runs(self.timestamps)
        rows = np.flatnonzero(group_sizes[self._group_codes] > 1)
        rows = rows[np.argsort(self._group_codes[rows], kind="stable")]
        groups = self._group_codes[rows]
        is_distant = (np.diff(groups) == 0) & (np.diff(case_runs[rows]) > 0) & (np.diff(time_runs[rows]) > 0)
        if is_distant.sum() < 2:
            return None
        time_steps = np.diff(self.timestamps)
        is_sorted_by_time = max((time_steps >= 0).mean(), (time_steps <= 0).mean()) >= _MIN_SORTED_FRACTION
        if not is_sorted_by_time and 4 * case_runs[-1] > 3 * len(
            case_runs
        ):  # in a shuffled file, any repeat is distant
            return None
        # A cluster is a group's rows from one export. The largest is kept, and of equal ones the last.
        clusters = _label_runs(groups) + np.append(0, np.cumsum(is_distant))
        order = np.lexsort((clusters, np.bincount(clusters)[clusters], groups))
        kept_clusters = clusters[order][np.append(np.diff(groups) > 0, True)]
        is_copy = np.zeros(len(case_runs), bool)
        is_copy[rows] = ~np.isin(clusters, kept_clusters)
        has_copy = np.bincount(self._group_codes[is_copy], minlength=len(group_sizes)) > 0
        is_involved = has_copy[self._group_codes]
        if np.bincount(_label_runs(is_involved)[is_involved]).max() >= _MIN_RUN_LENGTH:
            return is_copy
        is_systematic = 2 * has_copy.sum() >= (group_sizes > 1).sum()
        return is_copy if is_systematic and self._are_mostly_identical(has_copy) else None

    def _find_filled_run(self, unit_codes: np.ndarray, group_sizes: np.ndarray) -> np.ndarray | None:
        """Return a mask of the groups in the longest run of units that have only repeated groups, unless by chance.

        `unit_codes` (groups,) ranks each group's timestamp, or its case.
        """
        is_repeated = group_sizes > 1
        is_unit_filled = np.bincount(unit_codes, ~is_repeated) == 0
        is_candidate = is_unit_filled[unit_codes]
        if is_candidate.sum() < _MIN_RUN_LENGTH:
            return None
        runs = _label_runs(is_unit_filled)[unit_codes]
        is_in_run = runs == np.bincount(runs[is_candidate]).argmax()
        activities = self.activity_codes[self._group_rows]
        cases = self.case_codes[self._group_rows]
        if is_in_run.sum() < _MIN_RUN_LENGTH or not (np.ptp(activities[is_in_run]) and np.ptp(cases[is_in_run])):
            return None
        repeat_counts = np.bincount(activities, is_repeated & ~is_in_run)
        repeat_rates = (repeat_counts + 1) / (np.bincount(activities, ~is_in_run) + 2)
        log_probability = np.log(repeat_rates[activities[is_in_run]]).sum() + np.log(len(group_sizes))
        is_significant = is_in_run.all() or log_probability < np.log(_MAX_CHANCE_PROBABILITY)
        return is_in_run if is_significant and self._are_mostly_identical(is_in_run) else None

    def _extend_to_case_prefixes(self, is_in_period: np.ndarray, group_sizes: np.ndarray) -> np.ndarray:
        """Add the earlier groups of the cases that are repeated from their start, as in exports of whole cases."""
        cases = self.case_codes[self._group_rows]
        times = self.timestamps[self._group_rows]
        is_earlier = times <= times[is_in_period].max()
        is_case_filled = np.bincount(cases, is_earlier & (group_sizes == 1)) == 0
        continuing_cases = np.intersect1d(cases[is_in_period], cases[is_earlier & ~is_in_period])
        if not len(continuing_cases) or not is_case_filled[continuing_cases].all():
            return is_in_period
        return is_in_period | (is_earlier & is_case_filled[cases])

    def _find_sorted_copies(self, group_sizes: np.ndarray) -> np.ndarray | None:
        cases = _label_runs(self.case_codes[self._group_rows])
        _, times = np.unique(self.timestamps[self._group_rows], return_inverse=True)
        is_selected = self._find_filled_run(cases, group_sizes)
        if (is_in_period := self._find_filled_run(times, group_sizes)) is not None:
            is_in_period = self._extend_to_case_prefixes(is_in_period, group_sizes)
            is_selected = is_in_period if is_selected is None else is_selected | is_in_period
        if is_selected is None:
            return None
        copy_count = group_sizes[is_selected].min()
        kept_counts = np.where(is_selected, -(-group_sizes // copy_count), group_sizes)
        ranks = pd.Series(self._group_codes).groupby(self._group_codes).cumcount().to_numpy()
        return ranks >= kept_counts[self._group_codes]

    def find_copies(self) -> np.ndarray | None:
        """Return a mask of rows to remove, or None. Call it again on the remaining rows for any further overlap."""
        is_tie = np.diff(self.timestamps[self.event_order]) == 0
        tied_rows = self.event_order[np.append(is_tie, False) | np.append(False, is_tie)]
        if not len(tied_rows) or (np.diff(np.sort(self._compute_group_keys(tied_rows))) == 0).sum() < 2:
            return None
        group_sizes = np.bincount(self._group_codes)
        is_copy = self._find_distant_copies(group_sizes)
        return self._find_sorted_copies(group_sizes) if is_copy is None else is_copy
