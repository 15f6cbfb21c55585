"""Reading of the `holidays` option."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from sennbench.logs.readers.archives import SPREADSHEET_SUFFIXES, open_log_file
from sennbench.logs.readers.delimited import decode_text
from sennbench.logs.readers.spreadsheets import load_sheets
from sennbench.logs.text_normalization import format_cell
from sennbench.logs.timestamps.parse_error import TimestampParseError
from sennbench.logs.timestamps.parsing import parse_column
from sennbench.models.data import WEEKDAYS, Log, LogOptions
from sennbench.models.data.date_detection import DATE_PATTERN
from sennbench.models.utils import InputError, ParameterError


def _read_lines(path: Path) -> list[str]:
    """Return the lines of a text file or the rows of a workbook, without comments and without a header."""
    with open_log_file(path) as (stream, suffix):
        if suffix in SPREADSHEET_SUFFIXES:
            lines = [";".join(map(format_cell, row)) for rows in load_sheets(stream).values() for row in rows]
        else:
            lines = decode_text(stream.read(), None).splitlines()
    lines = [line for line in (line.strip(' \t;,"\ufeff') for line in lines) if line and not line.startswith("#")]
    has_header = bool(lines) and not DATE_PATTERN.search(lines[0]) and lines[0].title() not in WEEKDAYS
    if not lines[has_header:]:
        raise InputError("it holds no date")
    return lines[has_header:]


def _parse_holidays(lines: list[str], default_format: str | None) -> set[str]:
    weekend = {line.title() for line in lines} & set(WEEKDAYS)
    dates = []
    for line in lines:
        if line.title() not in weekend:
            if not (match := DATE_PATTERN.search(line)):
                raise InputError(f"{line!r} has no date, such as 2024-12-25")
            dates.append(match[0])
    if not dates:
        return weekend
    try:
        timestamps = parse_column(pa.array(dates), None, default_format).local_timestamps
    except TimestampParseError as error:
        problem = re.split("[;,] ", error.problem)[0]
        raise InputError(f"{dates[error.row_index]!r} {problem}; write the dates as 2024-12-25") from None
    return weekend | set(np.datetime_as_string(timestamps.astype("datetime64[us]"), "D").tolist())


def attach_holidays(log: Log, holidays: str | os.PathLike | Iterable | None, training_options: LogOptions) -> Log:
    """Resolve `holidays`, a file or dates, to ISO dates and names of weekdays. Those of the training log are kept."""
    resolved = set(training_options.holidays or ())
    try:
        if isinstance(holidays, str | os.PathLike):
            resolved |= _parse_holidays(_read_lines(Path(holidays)), log.resolved_options.date_format)
        elif holidays is not None:
            lines = [format_cell(item).strip() for item in holidays]
            resolved |= _parse_holidays(lines, log.resolved_options.date_format)
        if resolved >= set(WEEKDAYS):
            raise InputError("it leaves no business day")
    except InputError as error:
        value = str(holidays) if isinstance(holidays, str | os.PathLike) else "..."
        raise ParameterError("holidays", value, f"cannot be read: {error}") from None
    options = replace(log.resolved_options, holidays=tuple(sorted(resolved)) or None)
    return log if options.holidays == log.resolved_options.holidays else replace(log, resolved_options=options)
