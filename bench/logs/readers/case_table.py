"""A second table with one row per case, whose columns become case attributes."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sennbench.logs.readers.archives import PARQUET_SUFFIXES, SPREADSHEET_SUFFIXES, open_log_file
from sennbench.logs.readers.column_mapping import check_unambiguous, format_header, match_role, score_header
from sennbench.logs.readers.delimited import decode_text, parse_delimited
from sennbench.logs.readers.frames import convert_frame, parse_parquet
from sennbench.logs.readers.raw_log import CASE_PREFIX, ExtraColumn, RawLog, Table
from sennbench.logs.readers.spreadsheets import Sheets, find_header_row, load_sheets, select_sheet
from sennbench.logs.readers.tabular import find_non_data_rows, make_extra_columns
from sennbench.logs.text_normalization import cast_to_text, factorize_text, strip_zero_fraction, to_mask
from sennbench.models.data import LogOptions
from sennbench.models.utils import InputError, format_names


def _match_key(header: Sequence[str], log_options: LogOptions) -> list[int]:
    """Return the indices of the column that has the name of the log's case column, or else a known name."""
    return match_role(header, "case", LogOptions(), log_options)


def _score_header(row: Sequence[str], log_options: LogOptions) -> tuple[bool, int]:
    has_key = bool(_match_key(row, log_options)) and sum(bool(cell.strip()) for cell in row) > 1
    return has_key, 0 if has_key else sum(bool(cell.strip()) for cell in row)


def _score_sheet_header(row: Sequence[str], log_options: LogOptions) -> tuple[bool, int]:
    """Rank `row` as the header of a case table, in a workbook that may also contain the log."""
    return (False, -1) if score_header(row, LogOptions(), log_options)[0] else _score_header(row, log_options)


def find_case_sheet_name(sheets: Sheets, log_options: LogOptions) -> str:
    """Return the only sheet that has a case column and no activity column."""
    return find_header_row(sheets, partial(_score_sheet_header, log_options=log_options), "a case column")[0]


def _convert_sheet(sheets: Sheets, name: str, log_options: LogOptions) -> Table:
    return select_sheet({name: sheets[name]}, partial(_score_header, log_options=log_options))


def _read_table(path: Path, log_options: LogOptions) -> Table:
    with open_log_file(path) as (stream, suffix):
        if suffix in SPREADSHEET_SUFFIXES:
            sheets = load_sheets(stream)
            return _convert_sheet(sheets, find_case_sheet_name(sheets, log_options), log_options)
        if suffix in PARQUET_SUFFIXES:
            return parse_parquet(stream)
        text = decode_text(stream.read(), log_options.encoding)
        return parse_delimited(text, partial(_score_header, log_options=log_options))


def find_sheet_name(sheets: Sheets, name: object) -> str | None:
    if not isinstance(name, str | os.PathLike):
        return None
    return next((sheet for sheet in sheets if sheet.strip().casefold() == str(name).strip().casefold()), None)


def _load_table(source: object, sheets: Sheets, log_options: LogOptions) -> tuple[Table, str | None]:
    """Return the table, and the name by which a model remembers it."""
    if isinstance(source, pd.DataFrame):
        return convert_frame(source), None
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"it must be a path, a sheet name or a pandas DataFrame, not a {type(source).__name__}")
    if sheet_name := find_sheet_name(sheets, source):
        return _convert_sheet(sheets, sheet_name, log_options), sheet_name
    if sheets and not Path(source).exists():
        raise InputError(f"there is no such file or sheet; the sheets are {format_names(list(sheets))}")
    return _read_table(Path(source), log_options), Path(source).name


def _normalize_ids(column: pa.Array) -> pa.Array:
    codes, case_ids = factorize_text(cast_to_text(column))
    return case_ids.take(codes)


def _check_unique_ids(table: Table, case_ids: pa.Array) -> None:
    """Reject a case id that occurs on two rows with different values."""
    first_rows = pc.index_in(case_ids, case_ids, skip_nulls=True)
    repeated_rows = np.flatnonzero(to_mask(pc.not_equal(first_rows, np.arange(len(case_ids)))))
    for index, name in enumerate(table.header if len(repeated_rows) else []):
        codes, _ = factorize_text(cast_to_text(table.get_column(index)))
        is_different = codes[repeated_rows] != codes[first_rows.take(repeated_rows).to_numpy()]
        if name.strip() and is_different.any():
            row_index = int(repeated_rows[is_different.argmax()])
            raise InputError(
                f"{table.locate_row(row_index)}: the case {case_ids[row_index].as_py()!r} has a different "
                f"{name.strip()!r} on {table.locate_row(first_rows[row_index].as_py())}; keep one row per case"
            )


def _join_table(raw_log: RawLog, table: Table, description: str) -> RawLog:
    table = replace(table, get_column=cache(table.get_column))
    key_indices = _match_key(table.header, raw_log.resolved_options)
    check_unambiguous([table.header[index] for index in key_indices], "case", table.header)
    if not key_indices:
        raise InputError(
            f"no case column was found; rename it to {raw_log.resolved_options.case!r}; {format_header(table.header)}"
        )
    table_ids = _normalize_ids(table.get_column(key_indices[0]))
    table_ids = pc.if_else(find_non_data_rows(table, key_indices) | to_mask(pc.equal(table_ids, "")), None, table_ids)
    _check_unique_ids(table, table_ids)
    case_codes, case_ids = factorize_text(raw_log.case)
    matches = pc.coalesce(
        pc.index_in(case_ids, table_ids), pc.index_in(strip_zero_fraction(case_ids), strip_zero_fraction(table_ids))
    )
    notes = raw_log.notes
    if matches.null_count:
        example = case_ids.filter(matches.is_null())[0].as_py()
        if matches.null_count == len(case_ids):
            table_example = pc.first(table_ids).as_py()
            raise InputError(f"it has none of the log's case ids, such as {example!r}; its first is {table_example!r}")
        notes += (f"Cases that are not in {description}: {matches.null_count:,}, such as {example!r}",)
    row_indices = matches.fill_null(-1).to_numpy()[case_codes]
    table = replace(table, locate_row=partial(_locate_row, table, description))
    columns: dict[str, ExtraColumn] = {
        CASE_PREFIX + name.removeprefix(CASE_PREFIX): column.take(row_indices)
        for name, column in make_extra_columns(table, key_indices).items()
    }
    return replace(raw_log, extra_columns={**raw_log.extra_columns, **columns}, notes=notes)


def _locate_row(table: Table, description: str, row_index: int) -> str:
    return f"{description}, {table.locate_row(row_index)}"


def join_case_table(raw_log: RawLog, source: object, sheets: Sheets) -> RawLog:
    """Add the columns of `source` as `case:NAME`. `sheets` are those of the log's workbook, if it is one."""
    try:
        table, name = _load_table(source, sheets, raw_log.resolved_options)
        raw_log = _join_table(raw_log, table, f"the case table {name!r}" if name else "the case table")
    except InputError as error:
        argument = f" {source}" if isinstance(source, str | os.PathLike) else ""
        raise InputError(f"--case-table{argument}: {error}") from None
    return replace(raw_log, resolved_options=replace(raw_log.resolved_options, case_table=name))
