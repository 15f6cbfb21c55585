"""Numeric timestamps: Unix time, and spreadsheet serial dates."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sennbench.logs.timestamps.parse_error import TimestampParseError, raise_if_any
from sennbench.models.data import DAY, MICROSECONDS_PER_SECOND

# By format name: microseconds per unit, the value of 1970-01-01, and a description.
SERIAL_FORMATS = {
    "unix": (MICROSECONDS_PER_SECOND, 0, "seconds since 1970"),
    "unix-ms": (1_000, 0, "milliseconds since 1970"),
    "unix-us": (1, 0, "microseconds since 1970"),
    "unix-ns": (0.001, 0, "nanoseconds since 1970"),
    "excel": (DAY * MICROSECONDS_PER_SECOND, 25_569, "spreadsheet days since 1900"),
}
_FORMAT_BY_DIGIT_COUNT = {5: "excel", 12: "unix-ms", 13: "unix-ms", 16: "unix-us", 19: "unix-ns"}
_COMPACT_DATE = r"(19|20)\d\d[01]\d[0-3]\d(\d{4}|\d{6}(\.\d+)?)?"
_MAX_MICROSECONDS = 2.6e17  # just after the year 9999, so that 9999-12-31 is reported as a placeholder
_MIN_SUBSECOND_LENGTH = len("45364.378472222")  # shorter serial dates cannot resolve fractions of a second


def check_not_serial(first_value: str) -> None:
    """Reject a numeric timestamp, whose unit and epoch are unknown, and suggest a format."""
    if (match := re.fullmatch(r"(\d+)([.,]\d+)?", first_value)) and not re.fullmatch(_COMPACT_DATE, first_value):
        name = _FORMAT_BY_DIGIT_COUNT.get(len(match[1]), "unix")
        problem = f"is a number; pass --date-format {name} if it counts {SERIAL_FORMATS[name][2]}, or else a pattern"
        raise TimestampParseError(0, problem)


def parse_serial_dates(text: pa.Array, format_name: str) -> np.ndarray:
    """Return microseconds since 1970."""
    microseconds_per_unit, unix_epoch, _ = SERIAL_FORMATS[format_name]
    numbers = pd.to_numeric(pc.replace_substring(text, ",", ".").to_pandas(), errors="coerce").to_numpy(float)
    microseconds = (numbers - unix_epoch) * microseconds_per_unit
    raise_if_any(~(np.abs(microseconds) < _MAX_MICROSECONDS), f"does not match --date-format {format_name}")
    resolution = 1
    if format_name == "excel":
        resolution = 1_000 if pc.max(pc.utf8_length(text)).as_py() >= _MIN_SUBSECOND_LENGTH else MICROSECONDS_PER_SECOND
    return np.round(microseconds / resolution).astype(np.int64) * resolution
