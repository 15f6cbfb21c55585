"""Validation and sorting of a `RawLog` into the canonical `Log`."""

import re
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sennbench.logs import limits
from sennbench.logs.attributes.number_parsing import parse_numbers
from sennbench.logs.attributes.selection import (
    AttributeSelection,
    find_unrecorded_attributes,
    get_attribute_name,
    resolve_selections,
)
from sennbench.logs.attributes.values import ParsedAttribute, attach_attributes, parse_attribute
from sennbench.logs.case_status import evaluate_open_conditions, find_missing_status_column
from sennbench.logs.deadline_columns import attach_deadlines
from sennbench.logs.holidays import attach_holidays
from sennbench.logs.readers.raw_log import ExtraColumn, RawLog, RowLocator
from sennbench.logs.repairs.outliers import find_outliers
from sennbench.logs.repairs.overlap import OverlapDetector
from sennbench.logs.repairs.row_order import RowOrder, detect_row_order
from sennbench.logs.text_normalization import (
    cast_to_text,
    deduplicate_values,
    factorize_text,
    is_missing_date,
    map_masked,
    match_regex,
    merge_spellings,
    strip_zero_fraction,
)
from sennbench.logs.timestamps.parsing import parse_timestamps
from sennbench.models.data import Log, LogOptions
from sennbench.models.utils import InputError

_SCIENTIFIC_NOTATION = r"^(\d)(?:[.,](\d+))?[eE]\+(\d\d?)$"
_MIN_ROUNDED_EXPONENT = 11  # spreadsheets round numbers of 12 or more digits


class SortedLog(NamedTuple):
    """A log without attributes, and the mapping from its events to the source rows."""

    log: Log
    raw_log: RawLog
    row_indices: np.ndarray  # (events,) index into `raw_log`

    def read_attribute(self, selection: AttributeSelection) -> ParsedAttribute:
        parsed = parse_attribute(self.raw_log.extra_columns[selection.column_name], selection)
        return parsed._replace(values=parsed.values[self.row_indices])

    def read_as_categories(self, selection: AttributeSelection) -> ParsedAttribute:
        """Read a column that `read_attribute` rejects, ignoring its declared type."""
        column = self.raw_log.extra_columns[selection.column_name]
        parsed = parse_attribute(ExtraColumn(column.get_values, column.locate_row), replace(selection, kind="category"))
        return parsed._replace(values=parsed.values[self.row_indices])


def _factorize_required(raw_log: RawLog, role: str, description: str) -> tuple[np.ndarray, pa.Array]:
    codes, values = factorize_text(getattr(raw_log, role))
    if (empty_code := pc.index(values, "").as_py()) >= 0:
        location = raw_log.locate_row(int(np.argmax(codes == empty_code)))
        column_name = getattr(raw_log.resolved_options, role)
        raise InputError(f"{location}: the {description} ({column_name!r}) is empty; fill it in or remove the event")
    return codes, values


def _is_rounded(case_id: str, is_notation_rare: bool) -> bool:
    _, fraction, exponent = re.findall(_SCIENTIFIC_NOTATION, case_id)[0]
    # R writes 1e+05 between 99999 and 100001, which is exact.
    return len(fraction) < int(exponent) and not (is_notation_rare and int(exponent) < _MIN_ROUNDED_EXPONENT)


def _normalize_case_ids(codes: np.ndarray, case_ids: pa.Array, locate_row: RowLocator) -> tuple[np.ndarray, pa.Array]:
    """Rewrite float-formatted ids as integers, and reject ids that lost digits. `codes` indexes `case_ids` per row."""
    has_exponent = match_regex(case_ids, _SCIENTIFIC_NOTATION)
    is_notation_rare = bool(has_exponent.mean() < 0.5)
    for code in np.flatnonzero(has_exponent):
        if _is_rounded(case_id := case_ids[code].as_py(), is_notation_rare):
            raise InputError(
                f"{locate_row(int(np.argmax(codes == code)))}: the case id {case_id!r} was rounded as a number, so "
                "different cases may share it; export the log again with that column as text"
            )
    normalized_ids = map_masked(case_ids, has_exponent, lambda case_id: f"{Decimal(case_id.replace(',', '.')):f}")
    integer_ids = strip_zero_fraction(normalized_ids)
    # Beside 1.1 and 1.2, the id 1.0 is not a float-formatted integer.
    if integer_ids is not normalized_ids and not match_regex(integer_ids, r"^\d+[.,]\d+$").any():
        normalized_ids = integer_ids
    return (codes, case_ids) if normalized_ids is case_ids else deduplicate_values(codes, normalized_ids)


def _filter_lifecycle(raw_log: RawLog, training_options: LogOptions, allow_empty: bool) -> RawLog:
    lifecycle = raw_log.resolved_options.only_lifecycle
    is_inherited = lifecycle == training_options.only_lifecycle
    if not lifecycle or not len(raw_log.case):
        return raw_log
    if raw_log.lifecycle is None:
        has_unused_column = len(raw_log.extra_columns) > len(training_options.attributes)
        if is_inherited and (not has_unused_column or raw_log.resolved_options.lifecycle == "none"):
            return raw_log
        remedy = "pass --lifecycle none if every event has that lifecycle" if is_inherited else "omit the option"
        raise InputError(
            f"--only-lifecycle {lifecycle} requires a lifecycle column; name it with --lifecycle, or {remedy}"
        )
    codes, values = factorize_text(raw_log.lifecycle)
    names = values.to_pylist()
    is_match = np.array([name.lower() == lifecycle.strip().lower() for name in names])
    if not is_match.any() and not (is_inherited and allow_empty):
        raise InputError(f"--only-lifecycle: no event has the lifecycle {lifecycle!r}; the log has {names[:20]}")
    return raw_log.filter_rows(is_match[codes])


def _encode_labels(raw_log: RawLog) -> tuple[np.ndarray, tuple[tuple[str, str], ...], list[str]]:
    """Return a label code per row, the sorted (activity, lifecycle) labels, and the spellings that were merged."""
    name_codes, spellings = _factorize_required(raw_log, "activity", "activity")
    remedy = "check that --activity and --lifecycle name the correct columns"
    limits.check_limit("activities", len(spellings), limits.MAX_ACTIVITIES, remedy)
    name_codes, merged_names = merge_spellings(name_codes, spellings)
    names = merged_names.to_pylist()
    lifecycle_codes = np.zeros_like(name_codes)
    lifecycles = [""]
    if raw_log.lifecycle is not None:
        lifecycle_codes, values = factorize_text(raw_log.lifecycle)
        limits.check_limit("lifecycle values", len(values), limits.MAX_ACTIVITIES, remedy)
        first_spellings: dict[str, str] = {}
        lifecycles = [first_spellings.setdefault(value.lower(), value) for value in values.to_pylist()]
        if len(nonempty_lifecycles := set(lifecycles) - {""}) == 1:
            lifecycles = list(nonempty_lifecycles) * len(lifecycles)
    pair_codes = name_codes * len(lifecycles) + lifecycle_codes
    used_codes = np.flatnonzero(np.bincount(pair_codes))
    limits.check_limit("activities", len(used_codes), limits.MAX_ACTIVITIES, remedy)
    labels = [(names[code // len(lifecycles)], lifecycles[code % len(lifecycles)]) for code in used_codes]
    code_by_label = {label: code for code, label in enumerate(sorted(set(labels)))}
    label_codes = np.zeros(used_codes[-1] + 1, np.int64)
    label_codes[used_codes] = [code_by_label[label] for label in labels]
    return label_codes[pair_codes], tuple(code_by_label), sorted(set(spellings.to_pylist()) - set(names))


def _parse_sort_keys(raw_log: RawLog) -> np.ndarray | None:
    """Return the sort column as floats. An empty value is NaN, which sorts last."""
    if raw_log.sort_by is None:
        return None
    codes, text = factorize_text(raw_log.sort_by)
    numbers = parse_numbers(text, None, ".")
    if numbers.is_invalid.any():
        row_index = int(np.argmax(numbers.is_invalid[codes]))
        raise InputError(
            f"{raw_log.locate_row(row_index)}: {text[codes[row_index]].as_py()!r} in the sort column "
            f"({raw_log.resolved_options.sort_by!r}) is not a number; correct it, or pass --sort-by none"
        )
    return numbers.values[codes]


def _parse_start_times(raw_log: RawLog, date_format: str | None) -> np.ndarray | None:
    """Return keys that order equal end times by their start, and put an event that has not ended last."""
    if raw_log.start_time is None:
        return None
    column = raw_log.start_time.get_values()
    is_present = ~is_missing_date(column)
    start_times = np.full(len(column), np.iinfo(np.int64).max // 2)
    if is_present.any():
        try:
            start_times[is_present] = parse_timestamps(column.filter(is_present), str, None, date_format).timestamps
        except InputError:  # the column only breaks ties, so it need not be valid
            return None
    return start_times


def _compute_order(
    case_codes: np.ndarray,
    activity_codes: np.ndarray,
    timestamps: np.ndarray | None,
    get_tie_keys: Callable[[], list[np.ndarray]],
    detects_order: bool,
) -> tuple[np.ndarray, np.ndarray, RowOrder | None]:
    """Return the permutations that sort the cases and the events, and the row order of a newest-first file.

    `case_codes` are in order of first appearance. `get_tie_keys` returns keys in ascending priority.
    """
    case_order = np.arange(case_codes.max() + 1)
    if timestamps is None:
        return case_order, np.lexsort((*get_tie_keys(), case_codes)), None
    start_times = np.full(len(case_order), np.iinfo(np.int64).max)
    np.minimum.at(start_times, case_codes, timestamps)
    case_order = np.argsort(start_times, kind="stable")
    case_ranks = np.argsort(case_order)[case_codes]
    event_order = np.argsort(case_ranks, kind="stable")
    is_same_case = np.diff(case_ranks[event_order]) == 0
    time_steps = np.diff(timestamps[event_order])[is_same_case]
    if (time_steps > 0).all():
        return case_order, event_order, None
    keys = get_tie_keys()
    is_ascending = (time_steps >= 0).all()
    row_order = None
    if detects_order and not (is_ascending and time_steps.any()):
        row_order = detect_row_order(case_ranks, activity_codes, timestamps, event_order)
    if row_order:
        row_keys = np.arange(len(timestamps)) * (-1 if row_order.are_ties_reversed else 1)
        keys.insert(0, row_keys)
    if row_order and row_order.are_cases_descending:
        case_keys = np.full(len(case_order), len(timestamps))
        is_start = timestamps == start_times[case_codes]
        np.minimum.at(case_keys, case_codes[is_start], row_keys[is_start])
        case_order = np.lexsort((case_keys, start_times))
        case_ranks = np.argsort(case_order)[case_codes]
    if row_order or not is_ascending or any((~(np.diff(key[event_order]) >= 0) & is_same_case).any() for key in keys):
        event_order = np.lexsort((*keys, timestamps, case_ranks))
    return case_order, event_order, row_order


def _has_ties(case_codes: np.ndarray, timestamps: np.ndarray | None, event_order: np.ndarray) -> bool:
    is_same_case = np.diff(case_codes[event_order]) == 0
    return timestamps is not None and bool((np.diff(timestamps[event_order])[is_same_case] == 0).any())


def _check_outliers(raw_log: RawLog, timestamps: np.ndarray, case_codes: np.ndarray) -> None:
    row_indices, gap_days = find_outliers(timestamps, case_codes)
    if len(row_indices) and raw_log.timestamp is not None:
        row_index = int(row_indices[0])
        value = cast_to_text(raw_log.timestamp.slice(row_index, 1))[0].as_py()
        others = f" (and {len(row_indices) - 1:,} more)" if len(row_indices) > 1 else ""
        raise InputError(
            f"{raw_log.locate_row(row_index)}: the timestamp {value!r}{others} is at least {gap_days:,} days from the "
            "rest of the log; correct it or remove the event, or pass --skip-checks outliers if it is correct"
        )


def sort_events(raw_log: RawLog, training_options: LogOptions, allow_empty: bool = False) -> SortedLog:
    """Validate the role columns, and sort the events by case, timestamp and sort key."""
    limits.check_event_count(len(raw_log.case))
    raw_log = _filter_lifecycle(raw_log, training_options, allow_empty)
    options = raw_log.resolved_options
    if not len(raw_log.case):
        if not allow_empty:
            raise InputError("the log contains no events")
        empty = np.zeros(0, np.int64)
        timestamps = None if raw_log.timestamp is None else empty
        log = Log(np.zeros(0, object), np.zeros(1, np.int64), (), empty, timestamps, None, options)
        return SortedLog(log, raw_log, empty)
    case_codes, case_ids = _normalize_case_ids(*_factorize_required(raw_log, "case", "case id"), raw_log.locate_row)
    lengths = np.bincount(case_codes)
    unit = f"events in case {case_ids[int(lengths.argmax())].as_py()!r}"
    limits.check_limit(unit, int(lengths.max()), limits.MAX_CASE_LENGTH, "check that --case names the correct column")
    activity_codes, labels, merged_spellings = _encode_labels(raw_log)
    notes = raw_log.notes
    if merged_spellings:
        notes += (f"Read as another spelling of the same activity: {', '.join(map(repr, merged_spellings))}",)
    timestamps = utc_offsets = None
    if raw_log.timestamp is not None:
        timestamps, utc_offsets, date_format = parse_timestamps(
            raw_log.timestamp, raw_log.locate_row, options.date_format, training_options.date_format
        )
        options = replace(options, date_format=date_format)
    skipped_checks = options.skip_checks or ()
    if timestamps is not None and "outliers" not in skipped_checks:
        _check_outliers(raw_log, timestamps, case_codes)
    sort_keys = _parse_sort_keys(raw_log)

    def get_tie_keys() -> list[np.ndarray]:
        return [key for key in (_parse_start_times(raw_log, options.date_format), sort_keys) if key is not None]

    case_order, event_order, row_order = _compute_order(
        case_codes, activity_codes, timestamps, get_tie_keys, detects_order="order" not in skipped_checks
    )
    if timestamps is not None and "overlap" not in skipped_checks:
        detector = OverlapDetector(case_codes, activity_codes, timestamps, event_order, raw_log.extra_columns.values())
        if (is_copy := detector.find_copies()) is not None:
            note = (
                f"Rows that were removed as copies from overlapping exports: {is_copy.sum():,}, such as "
                f"{raw_log.locate_row(int(is_copy.argmax()))}; --skip-checks overlap keeps them"
            )
            raw_log = replace(raw_log.filter_rows(~is_copy), notes=(*raw_log.notes, note))
            return sort_events(raw_log, training_options)
    if row_order and row_order.are_ties_reversed and _has_ties(case_codes, timestamps, event_order):
        notes += ("The file is newest first, so equal timestamps are read bottom-up; --skip-checks order prevents it",)
    log = Log(
        case_ids=case_ids.take(case_order).to_numpy(zero_copy_only=False),
        case_offsets=np.append(0, np.cumsum(lengths[case_order])),
        labels=labels,
        activity_codes=activity_codes[event_order],
        timestamps=None if timestamps is None else timestamps[event_order],
        utc_offsets=None if utc_offsets is None else utc_offsets[event_order],
        resolved_options=options,
        notes=notes,
    )
    return SortedLog(log, raw_log, event_order)


def _attach_case_status(sorted_log: SortedLog, training_options: LogOptions) -> Log:
    log, raw_log, row_indices = sorted_log
    conditions = raw_log.resolved_options.open_if
    if not conditions or conditions == ("none",):
        return replace(log, resolved_options=replace(log.resolved_options, open_if=None))
    is_inherited = conditions == training_options.open_if
    if not len(row_indices):
        return replace(log, is_case_open=np.zeros(0, bool))
    if is_inherited and (name := find_missing_status_column(raw_log, conditions)) is not None:
        note = f"The model's --open-if column {name!r} is not in this log, so the open cases are estimated"
        return replace(log, notes=(*log.notes, note))
    return replace(log, is_case_open=evaluate_open_conditions(raw_log, log, row_indices, conditions, not is_inherited))


def build_log(sorted_log: SortedLog, training_options: LogOptions) -> Log:
    """Return the log with the attributes of the training log and those that its options select."""
    _, raw_log, row_indices = sorted_log
    log = _attach_case_status(sorted_log, training_options)
    columns = raw_log.extra_columns
    has_events = len(row_indices) > 0
    if raw_log.omits_empty_columns and (names := find_unrecorded_attributes(columns, training_options, has_events)):
        empty_column = ExtraColumn(partial(pa.nulls, len(raw_log.case), pa.string()), raw_log.locate_row)
        columns = {**columns, **dict.fromkeys(names, empty_column)}
        sorted_log = sorted_log._replace(raw_log=replace(raw_log, extra_columns=columns))
        log = replace(log, notes=(*log.notes, f"No event has these attributes yet: {', '.join(map(repr, names))}"))
    selections = resolve_selections(columns, raw_log.resolved_options, training_options)
    attributes = {name: sorted_log.read_attribute(selection) for name, selection in selections.items()}
    unused_columns = tuple(get_attribute_name(name, columns) for name in columns if name not in selections)
    log = attach_attributes(replace(log, unused_columns=unused_columns), selections, attributes)
    log = attach_holidays(log, raw_log.resolved_options.holidays, training_options)
    return attach_deadlines(log, raw_log, row_indices, training_options)
