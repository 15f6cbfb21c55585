"""Reader for delimited text, with detection of the delimiter and the header row."""

import csv
import io
import re
import string
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.csv

from sennbench.logs.readers.column_mapping import HeaderScorer, score_header
from sennbench.logs.readers.raw_log import RawLog, Table
from sennbench.logs.readers.table_shapes import OBJECT_CENTRIC_PROBLEM
from sennbench.logs.readers.tabular import HEADER_SEARCH_ROW_COUNT, RULER, read_table
from sennbench.models.data import LogOptions
from sennbench.models.utils import InputError

_DELIMITERS = ",;\t|"
_HEADER_SEARCH_CHARACTER_COUNT = 100_000
_TRUNCATION_SAMPLE_ROW_COUNT = 1000
_ROW_COUNT_FOOTER = r"\(?\d+ rows?( affected| selected\.?| in set.*)?\)?"  # as SQL clients print it
_OCEL_CONTENT = re.compile(rb'(?s)\s*\{.*"(ocel:[\w-]+|objectTypes|eventTypes)"|SQLite format 3.*ocel_id')


def _make_reader(text: str, delimiter: str) -> Any:
    return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=False)


def _find_header(text: str, score_row: HeaderScorer) -> tuple[str, list[str], int]:
    """Return the delimiter, the header, and the number of the header's last line."""
    readers = {delimiter: _make_reader(text, delimiter) for delimiter in _DELIMITERS}
    candidates = []
    for _ in range(HEADER_SEARCH_ROW_COUNT):
        for delimiter, reader in readers.items():
            row: list[str] = next(reader, [])
            candidates.append((score_row(row), delimiter, row, reader.line_num))
        (has_required_roles, _), delimiter, header, line_number = max(candidates, key=lambda candidate: candidate[0])
        if has_required_roles:
            break
    return delimiter, header, line_number


def _parse_with_arrow(body: str, delimiter: str, column_count: int) -> pa.Table | None:
    """Parse a regular file. Return None for ragged rows, unbalanced quotes, or a space before an opening quote."""
    content = body.encode()
    if b'"' in content and (f'{delimiter} "'.encode() in content or content.count(b'"') % 2):
        return None
    names = [str(index) for index in range(column_count)]
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(column_names=names),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=b'"' in content),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None


def _is_decoration(row: list[str], is_framed: bool) -> bool:
    """Return whether `row` is blank, a ruler, a row count, a code fence, or a page title outside a frame of bars."""
    text = "".join(row).strip()
    return not text or bool(re.fullmatch(f"{RULER}|{_ROW_COUNT_FOOTER}|```", text)) or (is_framed and len(row) == 1)


def _parse_with_csv_module(body: str, delimiter: str, header: list[str], line_offset: int) -> pa.Table:
    """Accept trailing delimiters, turn decoration into blank rows, and report the line of any other irregularity."""
    column_count = len(header)
    is_framed = delimiter == "|" and not header[0].strip()
    reader = _make_reader(body, delimiter)
    rows = []
    for row in filter(None, reader):
        line_number = line_offset + reader.line_num
        is_regular = len(row) >= column_count and not any(cell.strip() for cell in row[column_count:])
        if not is_regular and not _is_decoration(row, is_framed):
            raise InputError(
                f"line {line_number}: {len(row)} values where the header has {column_count} "
                f"({delimiter.join(row)[:80]!r}); the file is truncated, or a value is missing its quotes"
            )
        is_data = is_regular and not (is_framed and _is_decoration(row, is_framed))
        rows.append(row[:column_count] if is_data else [""] * column_count)
    if rows and rows[-1][-1] and body.count('"') % 2 and body.rstrip().endswith('"' + rows[-1][-1].rstrip()):
        raise InputError(f"line {line_number}: a quote is never closed; the file is truncated or has an extra quote")
    return pa.table({str(index): pa.array([row[index] for row in rows], pa.string()) for index in range(column_count)})


def _get_timestamp_shape(timestamp: str) -> tuple[str, int]:
    """Return `timestamp` with each run of digits or letters replaced by _, and its count of trailing digits."""
    return re.sub(r"\d+|[^\W\d]+", "_", timestamp), len(timestamp) - len(timestamp.rstrip(string.digits))


def _check_last_timestamp(raw_log: RawLog, text: str) -> None:
    """Detect a truncation that leaves a valid timestamp, such as 2024-03-1 for 2024-03-15 18:00."""
    timestamps = raw_log.timestamp
    if timestamps is None or len(timestamps) < 3 or not text.endswith(timestamps[-1].as_py() or "\0"):
        return
    *previous_values, last_value = timestamps[-_TRUNCATION_SAMPLE_ROW_COUNT:].to_pylist()
    last_shape = _get_timestamp_shape(last_value)
    previous_shapes = map(_get_timestamp_shape, previous_values)
    if all(shape[0].startswith(last_shape[0]) and shape > last_shape for shape in previous_shapes):
        raise InputError(
            f"{raw_log.locate_row(len(timestamps) - 1)}: the file appears truncated inside the timestamp "
            f"{last_value!r}; if that value is complete, end the line with a line break"
        )


def decode_text(content: bytes, encoding: str | None) -> str:
    if _OCEL_CONTENT.match(content, 0, _HEADER_SEARCH_CHARACTER_COUNT):
        raise InputError(OBJECT_CENTRIC_PROBLEM)
    encoding = encoding or "utf-8"
    cause = ""
    try:
        text = content.decode(encoding).removeprefix("\ufeff")
        if "\0" not in text[:1000]:
            return text
    except UnicodeError as error:
        cause = f" ({error})"
    if not cause and b"\0" not in content[:4]:  # UTF-16 has a NUL in its first two characters
        line_number = content.count(b"\n", 0, content.index(b"\0")) + 1
        raise InputError(f"line {line_number} has a NUL character; remove it, or pass --encoding if the file is UTF-16")
    example = "utf-16" if b"\0" in content[:1000] else "cp1252"
    raise InputError(f"the file is not {encoding} text{cause}; specify its encoding, as in --encoding {example}")


def parse_delimited(text: str, score_row: HeaderScorer) -> Table:
    if not text or text.isspace():
        raise InputError("the file is empty")
    head = text[:_HEADER_SEARCH_CHARACTER_COUNT]
    try:
        delimiter, header, line_offset = _find_header(head, score_row)
        body = text[sum(map(len, islice(io.StringIO(head, newline=""), line_offset))) :]
        table = _parse_with_arrow(body, delimiter, len(header))
        if table is None:
            while not header[-1].strip() and len(header) > 1:
                header.pop()
            table = _parse_with_csv_module(body, delimiter, header, line_offset)
    except csv.Error as error:
        raise InputError(f"the file is not a delimited table ({error}); check for an unmatched quote") from None

    def locate_row(row_index: int) -> str:
        reader = _make_reader(body, delimiter)
        next(islice(filter(None, reader), row_index, None), None)
        return f"line {line_offset + reader.line_num}"

    return Table(header, lambda index: table[index].combine_chunks(), locate_row)


def read_delimited(content: bytes, options: LogOptions, training_options: LogOptions) -> RawLog:
    text = decode_text(content, options.encoding)
    table = parse_delimited(text, partial(score_header, options=options, training_options=training_options))
    raw_log = read_table(table, options, training_options)
    _check_last_timestamp(raw_log, text)
    return raw_log
