"""Heuristics for target leakage: values that were written after the events that carry them."""

from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from sennbench.logs.attributes.type_inference import split_name
from sennbench.models.data import DAY, MICROSECONDS_PER_SECOND, AttributeColumn, Log

MIN_CASE_COUNT = 20
_MIN_ASSOCIATION = 0.9  # chance-corrected agreement, or Spearman correlation
_MIN_MINORITY_CASE_COUNT = 10
_MIN_ERROR_REDUCTION = 0.85  # relative to a prediction from the first activity alone
_MAX_CLASS_COUNT = 20  # float labels with more distinct values are a regression target
_NEIGHBOR_COUNT = 3  # on each side
_DAY_MICROSECONDS = DAY * MICROSECONDS_PER_SECOND
_OUTCOME_KEYWORDS = {
    *("status", "state", "phase", "stage", "outcome", "result", "resolution", "decision", "variant", "duration"),
    *("final", "last", "latest", "current", "end", "closed", "close", "resolved", "completed", "finished"),
    *("accepted", "approved", "rejected", "selected", "cancelled", "canceled", "throughput", "reopened"),
}


def _is_predictive(values: np.ndarray, outcomes: np.ndarray) -> bool:
    """Return whether cases with equal non-missing `values` have equal `outcomes`, corrected for chance agreement."""
    cases = pd.DataFrame({"value": values, "outcome": outcomes}).dropna()
    peer_counts = cases.groupby("value")["value"].transform("size").to_numpy() - 1
    agreement_counts = cases.groupby(["value", "outcome"])["value"].transform("size").to_numpy() - 1
    has_peer = peer_counts > 0
    if has_peer.sum() < MIN_CASE_COUNT:
        return False
    observed = (agreement_counts[has_peer] / peer_counts[has_peer]).mean()
    expected = (cases["outcome"][has_peer].value_counts(normalize=True) ** 2).sum()
    return expected <= 0.99 and (observed - expected) / (1 - expected) >= _MIN_ASSOCIATION


def _is_rank_correlated(values: np.ndarray, outcomes: np.ndarray) -> bool:
    ranks = pd.DataFrame({"value": values, "outcome": outcomes}).dropna().rank()
    if len(ranks) < MIN_CASE_COUNT or (ranks.nunique() < 2).any():
        return False
    return ranks["value"].corr(ranks["outcome"]) >= _MIN_ASSOCIATION


def _find_leave_one_out_errors(keys: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return a mask of the cases whose label is not the most frequent one among the other cases with their key.

    The keys that occur once are pooled, as a model pools rare categories.
    """
    codes = pd.factorize(keys, use_na_sentinel=False)[0]
    cases = pd.DataFrame({"key": np.where(np.bincount(codes)[codes] > 1, codes, -1), "label": labels})
    pair_counts = cases.groupby(["key", "label"])["key"].transform("size")
    is_largest = pair_counts == pair_counts.groupby(cases["key"]).transform("max")
    largest_labels = cases["label"].where(is_largest).groupby(cases["key"])
    is_majority = is_largest & (largest_labels.transform("nunique") == 1)
    runner_up_counts = pair_counts.mask(is_largest, 0).groupby(cases["key"]).transform("max")
    return ~(is_majority & (pair_counts - 1 > runner_up_counts)).to_numpy()


def _find_neighbor_errors(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return a mask of the cases whose label is not that of most cases with adjacent values. NaN sorts last."""
    # Equal values are shuffled, since neighbors in time would share labels for other reasons.
    order = np.lexsort((np.random.default_rng(0).random(len(values)), values))
    padded = np.pad(labels[order], _NEIGHBOR_COUNT, mode="reflect")
    windows = np.lib.stride_tricks.sliding_window_view(padded, 2 * _NEIGHBOR_COUNT + 1)
    is_wrong = np.empty(len(values), bool)
    is_wrong[order] = (windows == labels[order, None]).sum(axis=1) - 1 < _NEIGHBOR_COUNT
    return is_wrong


def _determines_class(values: np.ndarray, is_number: bool, labels: np.ndarray, first_activities: np.ndarray) -> bool:
    labels = pd.factorize(labels)[0]
    is_baseline_wrong = _find_leave_one_out_errors(first_activities, labels)
    baseline_error_count = min(is_baseline_wrong.sum(), len(labels) - np.bincount(labels).max())
    if baseline_error_count < _MIN_MINORITY_CASE_COUNT:
        return False
    error_count = _find_leave_one_out_errors(values, labels).sum()
    if is_number:
        error_count = min(error_count, _find_neighbor_errors(values, labels).sum())
    return error_count <= (1 - _MIN_ERROR_REDUCTION) * baseline_error_count


def _determines_quantity(values: np.ndarray, is_number: bool, labels: np.ndarray) -> bool:
    """Return whether the rank of a number, or the leave-one-out mean rank of a category, explains the label's rank."""
    ranks = pd.Series(labels).rank()
    if is_number:
        estimates = pd.Series(values).rank()
    else:
        groups = ranks.groupby(values, dropna=False)
        estimates = (groups.transform("sum") - ranks) / (groups.transform("size") - 1)
    is_scored = np.isfinite(estimates)
    if 2 * is_scored.sum() < max(len(labels), 2 * MIN_CASE_COUNT) or len(np.unique(values[is_scored])) < 2:
        return False
    correlation = estimates[is_scored].corr(ranks[is_scored])
    return (is_number or correlation > 0) and correlation**2 >= _MIN_ERROR_REDUCTION


def find_leaking_attributes(log: Log, labels: np.ndarray, is_known: np.ndarray) -> list[str]:
    """Return the names of the attributes whose value at a case's first event nearly determines its label.

    `labels` and `is_known` have shape (cases,). Float labels with many distinct values are a regression target, and
    any others are classes. An attribute that was selected as NAME:known is not tested.
    """
    confirmed_names = {option.name for option in log.resolved_options.attribute_options if option.is_confirmed}
    columns = [column for column in log.attributes if column.attribute.name not in confirmed_names]
    first_indices = log.case_offsets[:-1][is_known]
    if not columns or len(first_indices) < MIN_CASE_COUNT:
        return []
    labels = np.asarray(labels)[is_known]
    is_regression = labels.dtype.kind == "f" and len(np.unique(labels)) > _MAX_CLASS_COUNT

    def is_leaking(column: AttributeColumn) -> bool:
        values = column.values[first_indices]
        is_number = column.attribute.kind == "number"
        if is_regression:
            return _determines_quantity(values, is_number, labels)
        return _determines_class(values, is_number, labels, log.activity_codes[first_indices])

    return [column.attribute.name for column in columns if is_leaking(column)]


class LeakageDetector:
    """Tests of a column's value at each case's first event against the outcomes of that case."""

    def __init__(self, log: Log) -> None:
        self.log = log
        self.first_indices = log.case_offsets[:-1]
        timestamps = np.zeros(len(log.activity_codes)) if log.timestamps is None else log.timestamps
        self.durations = timestamps[log.last_event_indices] - timestamps[self.first_indices]

    @cached_property
    def suffix_codes(self) -> np.ndarray:
        """(cases,) codes that are equal for cases with the same activities after the first."""
        log = self.log
        suffixes = [log.activity_codes[start + 1 : stop].tobytes() for start, stop in pairwise(log.case_offsets)]
        return pd.factorize(np.array(suffixes, object))[0]

    def _test_category(self, first_values: np.ndarray) -> str | None:
        if _is_predictive(first_values, self.suffix_codes):
            return "it gives away the case's whole path"
        if _is_predictive(first_values, self.log.activity_codes[self.log.last_event_indices]):
            return "it gives away the case's last activity"
        return None

    def _test_number(self, first_values: np.ndarray) -> str | None:
        if _is_rank_correlated(first_values, self.durations):
            return "it follows the case's duration"
        if _is_rank_correlated(first_values, self.log.lengths):
            return "it follows the case's number of events"
        return None

    def _test_date(self, first_values: np.ndarray) -> str | None:
        if (timestamps := self.log.local_timestamps) is None:
            return None
        if _is_rank_correlated(first_values - timestamps[self.first_indices], self.durations):
            return "it follows the time of the case's last event"
        # A due date is also in the future, but rarely equals the day on which a long case ends.
        is_long_case = ~np.isnan(first_values) & (self.durations > 2 * _DAY_MICROSECONDS)
        is_end_day = np.abs(first_values - timestamps[self.log.last_event_indices]) <= _DAY_MICROSECONDS
        if is_long_case.sum() >= MIN_CASE_COUNT and is_end_day[is_long_case].mean() >= 0.25:
            return "it is often the day of the case's last event"
        return None

    def detect_leakage(self, name: str, kind: str, values: np.ndarray, is_case_scope: bool) -> str | None:
        """Return the reason to suspect leakage in (events,) `values`, or None. Dates are local, in microseconds."""
        tests = {"category": self._test_category, "number": self._test_number, "date": self._test_date}
        if reason := tests[kind](values[self.first_indices]):
            return reason
        if is_case_scope and self.log.lengths.max() > 1 and _OUTCOME_KEYWORDS.intersection(split_name(name)):
            return "it has one value for the whole case, and its name suggests the last one"
        return None
