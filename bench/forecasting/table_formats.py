"""A table as CSV, JSON, xlsx or Parquet. A cell that holds a list is JSON text in every format but JSON."""

import io
import json
from collections.abc import Callable
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
lazy import xlsxwriter

from sennbench.models.data import DAY
from sennbench.models.utils import InputError, map_unique
from sennbench.presentation.escaping import format_csv

TABLE_FORMATS = ("json", "csv", "xlsx", "parquet")
MAX_SHEET_ROWS = 1_048_576
MAX_CELL_CHARACTERS = 32_767
_EXCEL_EPOCH = pd.Timestamp("1899-12-30")
_MIN_COLUMN_WIDTH = 19  # fits a date with its time


def _has_cells_of_type(column: pd.Series, cell_type: type) -> bool:
    return column.dtype == object and isinstance(next(iter(column.dropna()), None), cell_type)


def _is_time(column: pd.Series) -> bool:
    """Times of several UTC offsets are objects."""
    return pd.api.types.is_datetime64_any_dtype(column) or _has_cells_of_type(column, datetime)


def to_local_times(column: pd.Series) -> pd.Series:
    """Drop the zone of each time, and keep its wall clock."""
    if column.dtype == object:
        return pd.to_datetime(column.map(lambda time: time.replace(tzinfo=None), na_action="ignore"))
    return column.dt.tz_localize(None)


def _map_columns(table: pd.DataFrame, convert: Callable[[pd.Series], Any]) -> pd.DataFrame:
    return pd.DataFrame({name: convert(column) for name, column in table.items()}, table.index)


def _format_times(column: pd.Series) -> Any:
    """Convert durations to seconds, and times to ISO 8601."""
    if pd.api.types.is_timedelta64_dtype(column):
        return column.dt.total_seconds()
    if pd.api.types.is_datetime64_dtype(column):
        return pd.Series(np.datetime_as_string(column.to_numpy(), "s"), column.index).where(column.notna())
    if _is_time(column):
        codes, times = pd.factorize(column)
        return np.array([*(time.isoformat(timespec="seconds") for time in times), None], object)[codes]
    return column


def _encode_lists(column: pd.Series) -> Any:
    """Cases share their list objects, so each is encoded once."""
    if not _has_cells_of_type(column, list):
        return column
    encode = json.JSONEncoder(ensure_ascii=False).encode
    object_ids = np.fromiter(map(id, column), np.int64, len(column))
    list_by_id = dict(zip(object_ids.tolist(), column, strict=True))
    texts = map_unique(lambda object_id: encode(list_by_id[object_id]), object_ids)
    return pd.Series(texts, column.index).where(column.notna())


def _encode_json(table: pd.DataFrame) -> str:
    table = _map_columns(table, _format_times)
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    return "[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n" if rows else "[]\n"


def _encode_parquet(table: pd.DataFrame) -> bytes:
    def convert(column: pd.Series) -> pd.Series:
        if _has_cells_of_type(column, datetime):  # a Parquet column has one zone
            return pd.to_datetime(column, utc=True)
        return column.astype("str") if column.dtype == object else column

    return _map_columns(table, convert).to_parquet(index=False)


def _write_sheet_column(workbook: Any, sheet: Any, index: int, column: pd.Series) -> None:
    """Write each cell by the method of its type, so that no text becomes a formula, a number or a link."""
    write, number_format = sheet.write_number, None
    if _is_time(column):
        column = (to_local_times(column) - _EXCEL_EPOCH).dt.total_seconds() / DAY
        number_format = "yyyy-mm-dd hh:mm:ss"
    elif pd.api.types.is_timedelta64_dtype(column):
        column = column.dt.total_seconds() / DAY
        number_format = "[h]:mm:ss"
    elif pd.api.types.is_bool_dtype(column):
        write = sheet.write_boolean
    elif not pd.api.types.is_numeric_dtype(column):
        column = column.astype("str")
        write = sheet.write_string
        if column.str.len().max() > MAX_CELL_CHARACTERS:
            raise InputError(
                f"the column {column.name!r} has a value of {column.str.len().max():,.0f} characters, and an xlsx cell "
                f"holds at most {MAX_CELL_CHARACTERS:,}; write CSV or Parquet"
            )
    sheet.set_column(index, index, max(_MIN_COLUMN_WIDTH, len(str(column.name)) + 3))
    cell_format = workbook.add_format({"num_format": number_format}) if number_format else None
    is_present = column.notna().to_numpy()
    for row, value in zip((np.flatnonzero(is_present) + 1).tolist(), column[is_present].tolist(), strict=True):
        write(row, index, value, cell_format)


def _encode_xlsx(table: pd.DataFrame) -> bytes:
    if len(table) >= MAX_SHEET_ROWS:
        raise InputError(
            f"the table has {len(table):,} rows, and an xlsx sheet holds at most {MAX_SHEET_ROWS - 1:,} below its "
            "header; write CSV or Parquet, or pass --open-only"
        )
    buffer = io.BytesIO()
    workbook = xlsxwriter.Workbook(buffer, {"in_memory": True, "use_zip64": True})
    sheet = workbook.add_worksheet()
    header_format = workbook.add_format({"bold": True})
    for index, (name, column) in enumerate(table.items()):
        sheet.write_string(0, index, str(name), header_format)
        _write_sheet_column(workbook, sheet, index, column)
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, len(table), len(table.columns) - 1)
    workbook.close()
    return buffer.getvalue()


def encode_table(table: pd.DataFrame, table_format: str) -> str | bytes:
    """Return the content of a file in one of `TABLE_FORMATS`. xlsx has no zones, and so gets the local wall clock."""
    if table_format == "json":
        return _encode_json(table)
    table = _map_columns(table, _encode_lists)
    if table_format == "csv":
        return format_csv(_map_columns(table, _format_times))
    return {"xlsx": _encode_xlsx, "parquet": _encode_parquet}[table_format](table)
