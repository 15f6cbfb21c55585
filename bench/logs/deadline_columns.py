"""Reading of the columns that hold each case's deadline, as a date or as a duration."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sennbench.logs.attributes.selection import find_column, format_candidates, get_attribute_name
from sennbench.logs.attributes.values import factorize_nullable
from sennbench.logs.readers.raw_log import ExtraColumn, RawLog
from sennbench.logs.text_normalization import cast_to_text, is_missing_date, match_regex
from sennbench.logs.timestamps.parse_error import TimestampParseError
from sennbench.logs.timestamps.parsing import parse_column
from sennbench.logs.timestamps.serial_dates import SERIAL_FORMATS
from sennbench.models.data import DAY, MICROSECONDS_PER_SECOND, Log, LogOptions
from sennbench.models.data.date_detection import DATE_PATTERN
from sennbench.models.data.deadlines import DeadlineColumn, DeadlineKind
from sennbench.models.data.durations import parse_duration
from sennbench.models.utils import InputError, ParameterError

_NAME_AND_SUFFIX = re.compile(r"(.+?):(%.+|[^:]+)")
_NUMBER = r"^-?\d+([.,]\d+)?$"
_POSSIBLE_DURATION = r"(?i)^(p|[\d.,]+ ?[a-z]|\d+:)"
_PLACEHOLDER_YEAR = r"(^|[^\d:.+])(0001|1753|1899|1900|2999|4712|9999)(\D|$)|\d\.\d\d?\.(0001|1899|1900|2999|9999)"
_VALID_PERIOD = np.array(["1970-01-03", "2099-01-01"], "datetime64[s]").astype(float)  # placeholders lie outside
_MAX_DURATION = 100 * 365 * DAY


def _is_date_format(suffix: str) -> bool:
    return suffix.startswith("%") or suffix in SERIAL_FORMATS


def split_deadline_name(name: str, raw_log: RawLog) -> tuple[str | None, str]:
    """Return the column of COLUMN, COLUMN:UNIT or COLUMN:DATE_FORMAT, and the suffix."""
    column_name = find_column(name, raw_log.extra_columns, "--predict")
    match = _NAME_AND_SUFFIX.fullmatch(name)
    if column_name or not match or not (_is_date_format(match[2]) or parse_duration(f"1 {match[2]}")):
        return column_name, ""
    return find_column(match[1], raw_log.extra_columns, "--predict"), match[2]


def _parse_dates(
    text: pa.Array, explicit_format: str | None, default_format: str | None, has_zone: bool
) -> tuple[DeadlineKind, np.ndarray, str | None]:
    """Midnight stands for a date without a time, as spreadsheets and databases store it, and so for the day's end."""
    parsed = parse_column(text, explicit_format, default_format)
    is_utc = has_zone and parsed.utc_offsets is not None
    seconds = (parsed.timestamps if is_utc else parsed.local_timestamps) / MICROSECONDS_PER_SECOND
    seconds += (parsed.local_timestamps % (DAY * MICROSECONDS_PER_SECOND) == 0) * (DAY - 1)
    seconds[(seconds < _VALID_PERIOD[0]) | (seconds >= _VALID_PERIOD[1])] = np.nan
    return DeadlineKind.UTC_TIME if is_utc else DeadlineKind.LOCAL_TIME, seconds, parsed.date_format


def _parse_column(
    source: ExtraColumn, name: str, suffix: str, default_format: str | None, has_zone: bool
) -> tuple[DeadlineColumn, str | None]:
    """Return the deadline of each row, and the format of the dates among them."""
    column = source.get_values()
    if pa.types.is_timestamp(column.type) and column.type.tz:  # faster than `cast_to_text`
        column = pc.strftime(column, "%Y-%m-%dT%H:%M:%S%Ez")
    codes, text = factorize_nullable(cast_to_text(column))
    kinds = np.zeros(len(text), np.int8)
    values = np.full(len(text), np.nan)

    def make_error(index: int, problem: str) -> InputError:
        location = source.locate_row(int(np.argmax(codes == index)))
        return InputError(f"{location}: the deadline {text[index].as_py()!r} of late:{name} {problem}")

    is_present = ~is_missing_date(text)
    is_number = match_regex(text, _NUMBER)
    unit = "" if _is_date_format(suffix) else suffix
    candidates = np.flatnonzero(match_regex(text, _POSSIBLE_DURATION) | (is_number & bool(unit)))
    for index, value in zip(candidates, text.take(candidates).to_pylist(), strict=True):
        if duration := parse_duration(f"{value} {unit}" if is_number[index] else value):
            kinds[index] = DeadlineKind.from_duration(duration)
            values[index] = duration.seconds if duration.seconds < _MAX_DURATION else np.nan
    dates = np.flatnonzero(is_present & (kinds == DeadlineKind.MISSING) & ~match_regex(text, _PLACEHOLDER_YEAR))
    explicit_format = suffix if _is_date_format(suffix) else None
    for index in () if explicit_format else np.flatnonzero(is_number & (kinds == DeadlineKind.MISSING)):
        if unit:
            raise make_error(index, "is not a duration of 0 or more; correct or clear it")
        if not re.fullmatch(r"(19|20)\d{6}(\d{4}|\d{6})?|99991231|0{8}", text[index].as_py()):
            advice = f"name its unit, as in late:{name}:h (w, d, bd, h, min or s), or for a date late:{name}:excel"
            raise make_error(index, f"is a number without a unit; {advice} or :unix")
    date_format = None
    if len(dates):
        try:
            kinds[dates], values[dates], date_format = _parse_dates(
                text.take(dates), explicit_format, default_format, has_zone
            )
        except TimestampParseError as error:
            index = dates[error.row_index]
            problem = error.problem.replace("--date-format ", f"late:{name.removesuffix(':' + suffix)}:")
            if not explicit_format and not DATE_PATTERN.search(text[index].as_py()):
                problem = "is neither a date nor a duration such as 3 days, 48h, 5bd or 04:00:00; correct or clear it"
            raise make_error(index, problem.replace("--date-format", f"format, as in late:{name}:%d/%m/%Y")) from None
    kinds[np.isnan(values)] = DeadlineKind.MISSING
    return DeadlineColumn(name, kinds, values).take(codes), date_format


def attach_deadlines(log: Log, raw_log: RawLog, row_indices: np.ndarray, training_options: LogOptions) -> Log:
    """Add the columns that `deadlines` names in the options of `log` or in `training_options`."""
    options = log.resolved_options
    training_formats = dict(zip(training_options.deadlines or (), training_options.deadline_formats or (), strict=True))
    columns = []
    formats = []
    names = tuple(dict.fromkeys([*training_formats, *(options.deadlines or ())]))
    for name in names:
        column_name, suffix = split_deadline_name(name, raw_log)
        if column_name is not None:
            source = raw_log.extra_columns[column_name].take(row_indices)
            unused_name = get_attribute_name(column_name, raw_log.extra_columns)
            log = replace(log, unused_columns=tuple(unused for unused in log.unused_columns if unused != unused_name))
        elif name in training_formats and raw_log.omits_empty_columns:
            source = ExtraColumn(lambda: pa.nulls(len(row_indices), pa.string()), raw_log.locate_row)
        elif name in training_formats:
            advice = f"add it, or pass --case-table; {format_candidates(raw_log.extra_columns)}"
            raise InputError(f"the model answers late:{name}, but this log has no such column; {advice}")
        else:
            problem = "is not a duration such as late:30d or late:10bd, and names no column"
            raise ParameterError("predict", f"late:{name}", f"{problem}; {format_candidates(raw_log.extra_columns)}")
        default_format = training_formats.get(name) or options.date_format
        column, date_format = _parse_column(source, name, suffix, default_format, log.utc_offsets is not None)
        is_recorded = (column.kinds != DeadlineKind.MISSING) | (log.positions == 1)
        columns.append(column.take(np.maximum.accumulate(np.arange(len(is_recorded)) * is_recorded)))
        formats.append(date_format or "")
    options = replace(options, deadlines=names, deadline_formats=tuple(formats) or None)
    return replace(log, deadline_columns=tuple(columns), resolved_options=options)
