"""Reader for spreadsheets."""

from datetime import timedelta
from typing import IO

import pyarrow as pa
lazy from python_calamine import CalamineError, CalamineWorkbook

from sennbench.logs.readers.column_mapping import HeaderScorer
from sennbench.logs.readers.raw_log import Table
from sennbench.logs.readers.tabular import HEADER_SEARCH_ROW_COUNT
from sennbench.logs.text_normalization import format_cell, format_cells
from sennbench.models.utils import InputError

type Sheets = dict[str, list[list]]  # rows of cells, by sheet name


def _convert_cells(cells: list) -> pa.Array:
    """Keep a numeric column typed, because the decimal mark in the text 1.234 would be ambiguous."""
    for cell_type, arrow_type in ((float, pa.float64()), (timedelta, pa.duration("us"))):
        if all(cell == "" or type(cell) is cell_type for cell in cells):
            return pa.array([None if cell == "" else cell for cell in cells], arrow_type)
    return format_cells(cells)


def load_sheets(stream: IO[bytes]) -> Sheets:
    try:
        workbook = CalamineWorkbook.from_filelike(stream)
        return {
            name: workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in workbook.sheet_names
        }
    except CalamineError as error:
        raise InputError(f"the file is not a readable spreadsheet ({error})") from None


def find_header_row(sheets: Sheets, score_row: HeaderScorer, content: str) -> tuple[str, int]:
    """Return the sheet name and the index of the best row. `content` describes a sheet that `score_row` accepts."""
    scores = {
        (name, index): score_row([format_cell(cell) for cell in row])
        for name, rows in sheets.items()
        for index, row in enumerate(rows[:HEADER_SEARCH_ROW_COUNT])
    }
    if not scores:
        raise InputError("the file is empty")
    if len(sheet_names := sorted({name for (name, _), (is_header, _) in scores.items() if is_header})) > 1:
        raise InputError(f"the sheets {sheet_names} each contain {content}; save one of them as a separate file")
    return max(scores, key=scores.__getitem__)


def select_sheet(sheets: Sheets, score_row: HeaderScorer) -> Table:
    """Return the only sheet with a header that `score_row` accepts. Cell types are preserved: `007` stays text."""
    sheet_name, header_index = find_header_row(sheets, score_row, "a log")
    header, *rows = sheets[sheet_name][header_index:]
    return Table(
        [format_cell(cell) for cell in header],
        lambda column_index: _convert_cells([row[column_index] for row in rows]),
        lambda row_index: f"row {header_index + row_index + 2}",
    )
