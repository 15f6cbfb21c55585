"""A table as LaTeX, in 8 pt type for a text width of 12.1 cm (LNCS, and the article class), without scaling.

The columns of a wider table are split into panels. A table that exceeds one page becomes a longtable, not a float.
Lengths are in points, estimated from the character widths of Computer Modern.
"""

import math
import re
from dataclasses import dataclass
from functools import cache
from itertools import groupby

from sennbench.presentation.escaping import escape_for_latex
from sennbench.reporting.tables.table import Column, Table

TEXT_WIDTH = 345
MAX_LINE_COUNT = 57  # of a float without its caption, on a page of 19.3 cm
COLUMN_GAP = 5
MIN_TEXT_WIDTH = 40  # a text column is not wrapped to less than this
MIN_PROSE_WIDTH = 90
MAX_WORD_LENGTH = 24  # characters; a longer word may break anywhere
_FONT = r"\fontsize{8}{9.2}\selectfont"
_CHARACTER_WIDTHS = {" ": 2.85, ".,:;[]il'": 2.4, "()-fjrst": 3.4, "0123456789/–aceoz*": 4.26, "mwMW%+×": 7.8}


@cache
def _get_character_width(character: str) -> float:
    default = 6.7 if character.isupper() or not character.isascii() else 4.75
    return next((width for group, width in _CHARACTER_WIDTHS.items() if character in group), default)


def _estimate_width(text: str) -> float:
    return sum(map(_get_character_width, text))


def _count_lines(text: str, width: float) -> int:
    """Count the lines of `text` when it is wrapped at spaces, slashes and hyphens to `width`."""
    line_count, line_width = 1, 0.0
    for word in re.split(r"(?<=[ /-])", text):
        if line_width and line_width + _estimate_width(word.rstrip()) > width:
            line_count, line_width = line_count + 1, 0.0
        line_width += _estimate_width(word)
    return line_count


def _escape_text(text: str) -> str:
    def escape_word(word: str) -> str:
        return r"\allowbreak{}".join(map(escape_for_latex, word if len(word) > MAX_WORD_LENGTH else [word]))

    return " ".join(map(escape_word, text.split(" "))).replace("/", r"\slash{}")


@dataclass
class ColumnLayout:
    column: Column
    cells: list[list[str]]  # the lines of each cell, before wrapping
    width: float
    preferred_width: float  # at which nothing wraps


type Panel = list[ColumnLayout]


def _lay_out_column(table: Table, index: int, stack_intervals: bool) -> ColumnLayout:
    column = table.columns[index]
    cells = []
    for row in table.rows:
        value, interval = column.format_cell(row[index])
        interval = "" if column.is_rounded else interval
        for phrase, mark in table.footnote_marks.items() if index < table.key_column_count else ():
            value = value.replace(phrase, mark)
        value = value if column.is_prose else value.replace(" / ", "/")
        lines = [value, interval] if stack_intervals else [f"{value} {interval}".strip()]
        cells.append([*line.split("\n") for line in lines if line])
    lines = [*cell for cell in cells]
    cell_width = max(map(_estimate_width, lines), default=0)
    words = [*re.split(r" |(?<=[/-])", line) for line in [column.title, *lines]]
    word_width = max(_estimate_width(word[:MAX_WORD_LENGTH]) for word in words)
    max_width = math.inf if column.number_format else MIN_PROSE_WIDTH if column.is_prose else MIN_TEXT_WIDTH
    width = max(word_width, min(cell_width, max_width))
    return ColumnLayout(column, cells, width + 0.5, max(cell_width, _estimate_width(column.title)) + 0.5)


def _compute_free_width(panel: Panel) -> float:
    return TEXT_WIDTH + COLUMN_GAP - sum(layout.width + COLUMN_GAP for layout in panel)


def _widen_columns(panel: Panel) -> Panel:
    """Share the free width among the columns that wrap, and the remainder among all."""
    deficits = [max(0, layout.preferred_width - layout.width) for layout in panel]
    free_width = max(0, _compute_free_width(panel))
    fraction = min(1, free_width / (sum(deficits) or 1))
    padding = (free_width - fraction * sum(deficits)) / len(panel)
    return [
        ColumnLayout(layout.column, layout.cells, layout.width + fraction * deficit + padding, layout.preferred_width)
        for layout, deficit in zip(panel, deficits, strict=True)
    ]


def _find_heading_values(table: Table) -> dict[int, dict[str, str]]:
    """Return, by column index, the value under each row heading of the group properties that are constant there."""
    values_by_index = {}
    for index, column in enumerate(table.columns):
        if column.is_group_property and table.key_column_count > 1:
            pairs = {(row[0], column.format_cell(row[index])[0]) for row in table.rows if row[index] is not None}
            if len(dict(pairs)) == len(pairs):
                values_by_index[index] = dict(pairs)
    return values_by_index


def _split_into_panels(table: Table, stack_intervals: bool) -> list[Panel]:
    """Every panel repeats the key columns. The first of several keys is a row heading instead of a column."""
    layouts = [_lay_out_column(table, index, stack_intervals) for index in range(len(table.columns))]
    keys = layouts[min(1, table.key_column_count - 1) : table.key_column_count]
    heading_indices = _find_heading_values(table)
    panels = [[*keys]]
    for index, layout in enumerate(layouts):
        if index >= table.key_column_count and index not in heading_indices:
            if len(panels[-1]) > len(keys) and _compute_free_width([*panels[-1], layout]) < 0:
                panels.append([*keys])
            panels[-1].append(layout)
    return list(map(_widen_columns, panels))


def _list_row_headings(table: Table) -> list[str]:
    if table.key_column_count == 1:
        return [""] * len(table.rows)
    headings = {row[0]: table.columns[0].format_cell(row[0])[0] for row in table.rows}
    for index, values in _find_heading_values(table).items():
        for key, value in values.items():
            headings[key] += f"; {table.columns[index].title} = {value.replace(' / ', '/')}"
    return [headings[row[0]] for row in table.rows]


def _count_panel_lines(table: Table, panels: list[Panel]) -> float:
    heading_count = sum(1 for heading, _ in groupby(_list_row_headings(table)) if heading)
    line_count = len(panels) * (2 + 1.25 * heading_count)  # with the rules and the vertical space
    for panel in panels:
        for row in zip(*([[layout.column.title], *layout.cells] for layout in panel), strict=True):
            cells = zip(row, panel, strict=True)
            line_count += max(sum(_count_lines(line, layout.width) for line in cell) for cell, layout in cells)
    return line_count


def _format_row(cells: list[list[str]]) -> str:
    return " & ".join(r"\newline ".join(map(_escape_text, cell)) for cell in cells) + r" \tabularnewline"


def _format_panel(table: Table, panel: Panel, is_float: bool, caption: str) -> list[str]:
    alignments = [r"\raggedleft\let\newline\\" if layout.column.number_format else r"\raggedright" for layout in panel]
    widths = [math.floor(10 * layout.width) / 10 for layout in panel]
    specification = "".join(f">{{{align}}}p{{{width}pt}}" for align, width in zip(alignments, widths, strict=True))
    header = [r"\toprule", _format_row([[layout.column.title] for layout in panel]), r"\midrule"]
    body: list[str] = []
    for heading, rows in groupby(enumerate(_list_row_headings(table)), key=lambda item: item[1]):
        if heading:
            spacing = r"\noalign{\vskip2pt}" if body else ""
            cell = rf"\multicolumn{{{len(panel)}}}{{@{{}}p{{{TEXT_WIDTH - 1}pt}}@{{}}}}"
            body.append(rf"{spacing}{cell}{{\raggedright\textit{{{_escape_text(heading)}}}}} \\*")
        body += [_format_row([layout.cells[index] for layout in panel]) for index, _ in rows]
    if is_float:
        return [rf"\begin{{tabular}}{{@{{}}{specification}@{{}}}}", *header, *body, r"\bottomrule\end{tabular}\par"]
    first_header = [caption + r"\\", *header, r"\endfirsthead"] if caption else []
    start = [rf"\begin{{longtable}}{{@{{}}{specification}@{{}}}}", *first_header, *header, r"\endhead"]
    # Every longtable increments the table counter, even without a caption.
    counter_reset = [] if caption else [r"\addtocounter{table}{-1}"]
    return [*start, *body, r"\bottomrule\end{longtable}", *counter_reset]


def format_latex(table: Table) -> str:
    layouts = (_split_into_panels(table, stack_intervals) for stack_intervals in (False, True))
    line_count, panels = min(((_count_panel_lines(table, item), item) for item in layouts), key=lambda pair: pair[0])
    marks = [
        f"{mark} {phrase.strip(', ()').capitalize()}."
        for phrase, mark in table.footnote_marks.items()
        if any(phrase in str(row[: table.key_column_count]) for row in table.rows)
    ]
    notes = [" ".join([*marks, *table.list_standalone_paragraphs()])]
    notes += [f"Claims. {table.format_verdict()}"] if table.claims_by_verdict else []
    is_float = line_count + sum(_count_lines(note, TEXT_WIDTH) for note in notes) <= MAX_LINE_COUNT
    title = table.title.split(": ", 1)[-1]
    title = title[0].upper() + title[1:] + ("" if title.endswith("?") else ".")
    caption = rf"\caption{{{escape_for_latex(title)}}}\label{{tab:{table.name}}}"
    lines = ["% Needs the array, booktabs and longtable packages."]
    lines += [r"\begin{table}[tbp]", caption, r"\smallskip\centering"] if is_float else [r"\begingroup"]
    lines.append(rf"{_FONT}\setlength{{\tabcolsep}}{{{COLUMN_GAP / 2}pt}}")
    if not is_float:
        lines.append(r"\setlength{\LTcapwidth}{\linewidth}")
    for index, panel in enumerate(panels):
        lines += _format_panel(table, panel, is_float, "" if index else caption)
    lines += [rf"\smallskip\raggedright\noindent {_escape_text(note)}\par" for note in notes]
    return "\n".join([*lines, r"\end{table}" if is_float else r"\endgroup", ""])
