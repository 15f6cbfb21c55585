"""Statistics and warnings for the columns that could be attributes."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sennbench.logs.attributes.leakage import MIN_CASE_COUNT, LeakageDetector
from sennbench.logs.attributes.selection import AttributeSelection, get_attribute_name, resolve_selections
from sennbench.logs.attributes.type_inference import is_id_name
from sennbench.logs.attributes.values import ParsedAttribute, is_constant_within_cases
from sennbench.logs.canonical import SortedLog
from sennbench.logs.timestamps.parsing import parse_timestamps
from sennbench.models.data import LogOptions
from sennbench.models.utils import InputError, stored

_MIN_ID_UNIQUE_FRACTION = 0.95


@dataclass(frozen=True)
class ColumnProfile:
    """Summary of one column. Values may be personal data, so only `error` can quote one."""

    name: str = stored("name")
    kind: str = stored("kind")
    scope: str = stored("scope")
    fill_rate: float = stored("filled")  # fraction of the events, or of the cases if `scope` is "case", with a value
    unique_count: int = stored("distinct")
    is_id: bool = stored("is_id")
    is_date: bool = stored("is_date")
    leakage_reason: str | None = stored("hindsight")
    error: str | None = stored("problem")  # the message that selecting this column would raise


def _parse_dates(parsed: ParsedAttribute, log_date_format: str | None) -> np.ndarray | None:
    """Return (events,) local timestamps in microseconds, or None unless every category is a date."""
    if not parsed.categories or not re.search(r"\d[-/. :]\w+[-/. :,]+\d", parsed.categories[0]):
        return None
    try:
        dates = parse_timestamps(pa.array(parsed.categories, pa.string()), str, None, log_date_format).local_timestamps
    except InputError:
        return None
    return np.append(dates, np.nan)[np.nan_to_num(parsed.values, nan=-1).astype(int)]


def _is_id(name: str, kind: str, value_count: int, unique_values: np.ndarray) -> bool:
    """Return whether nearly all values are unique. A numeric column must also be a counter."""
    min_value_count = 2 if is_id_name(name) else MIN_CASE_COUNT
    if value_count < min_value_count or len(unique_values) < _MIN_ID_UNIQUE_FRACTION * value_count:
        return False
    return kind == "category" or bool(np.median(np.diff(unique_values)) == 1)


def _profile_column(sorted_log: SortedLog, selection: AttributeSelection, detector: LeakageDetector) -> ColumnProfile:
    log = sorted_log.log
    error_message = leakage_reason = None
    try:
        parsed = sorted_log.read_attribute(selection)
    except InputError as error:
        parsed = sorted_log.read_as_categories(selection)
        error_message = str(error)
    is_case_scope = is_constant_within_cases(parsed.values, log.case_offsets)
    scoped_values = parsed.values[log.case_offsets[:-1]] if is_case_scope else parsed.values
    values = scoped_values[~np.isnan(scoped_values)]
    unique_values = np.unique(values)
    dates = _parse_dates(parsed, log.resolved_options.date_format)
    if len(unique_values) > 1:
        kind, event_values = (parsed.kind, parsed.values) if dates is None else ("date", dates)
        leakage_reason = detector.detect_leakage(selection.name, kind, event_values, is_case_scope)
    return ColumnProfile(
        name=selection.name,
        kind="number" if error_message and len(values) else parsed.kind,
        scope="case" if is_case_scope else "event",
        fill_rate=len(values) / len(scoped_values),
        unique_count=len(unique_values),
        is_id=dates is None and not error_message and _is_id(selection.name, parsed.kind, len(values), unique_values),
        is_date=dates is not None,
        leakage_reason=leakage_reason,
        error=error_message,
    )


def profile_columns(sorted_log: SortedLog) -> list[ColumnProfile]:
    columns = sorted_log.raw_log.extra_columns
    detector = LeakageDetector(sorted_log.log)
    selections = {name: AttributeSelection(name, get_attribute_name(name, columns)) for name in columns}
    selections |= resolve_selections(columns, sorted_log.raw_log.resolved_options, LogOptions())
    return [_profile_column(sorted_log, selection, detector) for selection in selections.values()]
