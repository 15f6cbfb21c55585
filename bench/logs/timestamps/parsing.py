"""Conversion of a column to UTC timestamps and UTC offsets. One format applies to the whole column."""

import contextlib
import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sennbench.logs.readers.raw_log import RowLocator
from sennbench.logs.text_normalization import cast_to_text, match_regex, replace_regex, to_mask
from sennbench.logs.timestamps.date_formats import NAT, infer_date_format, parse_with_pattern
from sennbench.logs.timestamps.format_rewrites import rewrite_formats
from sennbench.logs.timestamps.parse_error import TimestampParseError, raise_if_any
from sennbench.logs.timestamps.serial_dates import SERIAL_FORMATS, check_not_serial, parse_serial_dates
from sennbench.logs.timestamps.zones import replace_zone_abbreviations, split_utc_offsets
from sennbench.models.data import DAY, MICROSECONDS_PER_SECOND
from sennbench.models.utils import InputError

_ISO_FORMAT = "ISO 8601"
_MIN_DATE = np.datetime64("1678-01-01")
_MAX_DATE = np.datetime64("2261-12-31")
# Epochs and range limits of databases and spreadsheets. Simulated and anonymized logs also use these years.
_SENTINEL_DATES = np.array(
    [
        *("1753-01-01", "1800-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1901-01-01", "1904-01-01"),
        *("1969-12-31", "1970-01-01", "1999-12-31", "2049-12-31", "2050-01-01", "2050-12-31", "2079-06-06"),
        *("2099-01-01", "2099-12-31", "2100-01-01", "2100-12-31", "2199-12-31", "2200-01-01"),
    ],
    "datetime64[D]",
)
_MAX_GAP = np.timedelta64(10 * 365, "D")
_PLACEHOLDER_PROBLEM = "is a placeholder or out of range; replace it with the actual time, or remove the event"
_EMPTY_PROBLEM = "is empty; fill it in or remove the event"
_END_OF_DAY = r"([ T])24(:00(?::00(?:[.,]0+)?)?)$"
_DATE_AND_TIME = (
    r"(?i)^(?P<date>.+?)(?:(?:T|,? +|_)(?P<hour>\d{1,2})[:.](?P<minute>\d\d)"
    r"(?:[:.](?P<second>\d\d(?:[.,:]\d+)?))? *(?P<meridiem>[AP]M)?)?$"
)


class ParsedTimestamps(NamedTuple):
    timestamps: np.ndarray  # microseconds since 1970, UTC
    utc_offsets: np.ndarray | None  # seconds
    date_format: str | None

    @property
    def local_timestamps(self) -> np.ndarray:
        if self.utc_offsets is None:
            return self.timestamps
        return self.timestamps + self.utc_offsets.astype(np.int64) * MICROSECONDS_PER_SECOND


def _to_microseconds(column: pa.Array) -> np.ndarray:
    return column.cast(pa.timestamp("us", column.type.tz), safe=False).cast(pa.int64()).to_numpy()


def _split_fixed_width(text: pa.Array) -> tuple[pa.Array, np.ndarray] | None:
    """Return the date text and microseconds since midnight, if every value has a 24-hour time at the same offset."""
    if match := re.fullmatch(r"(.+) \d\d:[\d:.]+", text[0].as_py()):
        times = pc.utf8_replace_slice(text, 0, match.end(1), "1970-01-01")
        with contextlib.suppress(pa.ArrowInvalid):
            return pc.utf8_slice_codeunits(text, 0, match.end(1)), _to_microseconds(times.cast(pa.timestamp("us")))
    return None


def _split_with_regex(text: pa.Array) -> tuple[pa.Array, np.ndarray]:
    fields = pc.extract_regex(text, _DATE_AND_TIME)
    raise_if_any(to_mask(fields.is_null()), "is not a date")

    def parse_field(name: str) -> np.ndarray:
        digits = pc.replace_substring(pc.replace_substring(fields.field(name), ",", "."), ":", ".")
        return pc.utf8_lpad(digits, 1, "0").cast(pa.float64()).to_numpy()

    hours, minutes, seconds = map(parse_field, ("hour", "minute", "second"))
    meridiems = pc.utf8_upper(fields.field("meridiem"))
    is_12_hour = to_mask(pc.not_equal(meridiems, ""))
    max_hours = np.where(is_12_hour, 12, np.where(minutes + seconds == 0, 24, 23))  # 24:00 is the end of the day
    raise_if_any((hours > max_hours) | (minutes > 59) | (seconds >= 61), "has an invalid time")
    hours = np.where(is_12_hour, hours % 12 + 12 * to_mask(pc.equal(meridiems, "PM")), hours)
    microseconds = (hours * 3600 + minutes * 60 + seconds) * MICROSECONDS_PER_SECOND
    return fields.field("date"), np.round(microseconds).astype(np.int64)


def _parse_local_timestamps(text: pa.Array, date_format: str | None) -> tuple[np.ndarray, str]:
    if date_format in (None, _ISO_FORMAT):
        try:
            text[:1].cast(pa.timestamp("us"))  # a failing cast of the whole column is slow
            return _to_microseconds(text.cast(pa.timestamp("us"))), _ISO_FORMAT
        except pa.ArrowInvalid:
            date_format = date_format and "%Y-%m-%d"  # the general path accepts more variants and reports the row
    mismatch = f"does not match --date-format {date_format}"
    if date_format and re.search("%[HI]", date_format):
        is_end_of_day = match_regex(text, _END_OF_DAY)
        text = replace_regex(text, _END_OF_DAY, r"\100\2")
        timestamps = parse_with_pattern(text, re.sub(" ?(%z|%Z|Z)$", "", date_format))
        raise_if_any(timestamps == NAT, mismatch)
        return timestamps + is_end_of_day * DAY * MICROSECONDS_PER_SECOND, date_format
    date_text, times_of_day = _split_fixed_width(text) or _split_with_regex(text)
    encoded_dates = date_text.dictionary_encode()
    codes = encoded_dates.indices.to_numpy()
    if date_format:
        dates = parse_with_pattern(encoded_dates.dictionary, date_format)
        raise_if_any((dates == NAT)[codes], mismatch)
    else:
        dates, date_format = infer_date_format(encoded_dates.dictionary, codes)
    return dates[codes] + times_of_day, date_format


def _parse_verbatim(text: pa.Array, date_format: str | None) -> ParsedTimestamps:
    local_text, utc_offsets = split_utc_offsets(text)
    try:
        timestamps, date_format = _parse_local_timestamps(local_text, date_format)
    except (ValueError, re.PatternError) as error:
        raise InputError(f"--date-format {date_format} is not a valid pattern: {error}") from None
    if utc_offsets is not None:
        timestamps = timestamps - utc_offsets.astype(np.int64) * MICROSECONDS_PER_SECOND
    return ParsedTimestamps(timestamps, utc_offsets, date_format)


def _parse_text(text: pa.Array, date_format: str | None) -> ParsedTimestamps:
    raise_if_any(to_mask(pc.equal(text, "")), _EMPTY_PROBLEM)
    if date_format in SERIAL_FORMATS:
        return ParsedTimestamps(parse_serial_dates(text, date_format), None, date_format)
    if not date_format:
        check_not_serial(first_value := text[0].as_py())
        if re.fullmatch(r"(?i)\d\d?:[\d:.]+( ?[AP]M)?", first_value):
            raise TimestampParseError(0, "has no date; name both columns, as in --timestamp Date+Time")
    try:
        return _parse_verbatim(text, date_format)
    except TimestampParseError as verbatim_error:
        rewritten_text = replace_zone_abbreviations(rewrite_formats(text))
        if rewritten_text.equals(text):
            raise
        try:
            return _parse_verbatim(rewritten_text, date_format)
        except TimestampParseError as error:
            # With an explicit format, the attempt that parsed more rows identifies the invalid value.
            raise verbatim_error if date_format and verbatim_error.row_index > error.row_index else error from None


def _parse_typed(column: pa.Array) -> ParsedTimestamps:
    raise_if_any(to_mask(column.is_null()), _EMPTY_PROBLEM)
    timestamps = _to_microseconds(column)
    if column.type.tz is None:
        return ParsedTimestamps(timestamps, None, None)
    # Arrow's local_timestamp ignores daylight saving time after 2037.
    local_timestamps = _to_microseconds(pa.array(column.to_pandas().dt.tz_localize(None)))
    utc_offsets = (local_timestamps - timestamps) // MICROSECONDS_PER_SECOND
    return ParsedTimestamps(timestamps, utc_offsets.astype(np.int32), None)


def parse_column(column: pa.Array, explicit_format: str | None, default_format: str | None) -> ParsedTimestamps:
    """Parse as `parse_timestamps` does, but accept placeholders, and raise TimestampParseError."""
    if pa.types.is_timestamp(column.type):
        return _parse_typed(column)
    text = pc.utf8_trim_whitespace(column.cast(pa.string()).fill_null(""))
    if default_format and not explicit_format:
        with contextlib.suppress(TimestampParseError):
            return _parse_text(text, default_format)
    return _parse_text(text, explicit_format)


def _check_placeholders(microseconds: np.ndarray) -> None:
    """Reject dates outside [_MIN_DATE, _MAX_DATE], and sentinel dates more than `_MAX_GAP` from all other dates."""
    timestamps = microseconds.view("datetime64[us]")
    date_range = np.array([microseconds.min(), microseconds.max()], "datetime64[us]").astype("datetime64[D]")
    if date_range[0] < _MIN_DATE or date_range[1] > _MAX_DATE:
        raise_if_any((timestamps < _MIN_DATE) | (timestamps > _MAX_DATE), _PLACEHOLDER_PROBLEM)
    if np.isin(date_range, _SENTINEL_DATES).any():
        dates = timestamps.astype("datetime64[D]")
        if len(regular_dates := dates[~np.isin(dates, _SENTINEL_DATES)]):
            is_outlier = (dates < regular_dates.min() - _MAX_GAP) | (dates > regular_dates.max() + _MAX_GAP)
            raise_if_any(is_outlier, _PLACEHOLDER_PROBLEM)


def parse_timestamps(
    column: pa.Array, locate_row: RowLocator, explicit_format: str | None, default_format: str | None
) -> ParsedTimestamps:
    """Parse with `explicit_format`, else with `default_format` if the whole column matches it, else by inference."""
    try:
        parsed = parse_column(column, explicit_format, default_format)
        _check_placeholders(parsed.local_timestamps)
    except TimestampParseError as error:
        value = cast_to_text(column.slice(error.row_index, 1))[0].as_py() or ""
        raise InputError(f"{locate_row(error.row_index)}: the timestamp {value!r} {error.problem}") from None
    return parsed
