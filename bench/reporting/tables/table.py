"""A table of estimates, and its serialization as CSV, Markdown and terminal text."""

import math
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import pandas as pd
from tabulate import tabulate

from sennbench.evaluation.bootstrap import Estimate
from sennbench.models.utils import escape_lines
from sennbench.presentation.escaping import escape_for_markdown, escape_for_terminal, format_csv
from sennbench.reporting import paper
from sennbench.reporting.glossary import format_definition

MISSING_VALUE = "–"
PROSE_WIDTH = 50  # characters on a terminal


@dataclass(frozen=True)
class Column:
    key: str  # the CSV header
    title: str
    number_format: str = ""  # a format spec; empty for text
    terms: tuple[str, ...] = ()  # the glossary terms in the title
    is_prose: bool = False
    is_rounded: bool = False  # to what its interval supports, so LaTeX omits the interval
    is_group_property: bool = False  # LaTeX moves it to the row headings, if it is constant under each

    def format_cell(self, cell: Any) -> tuple[str, str]:
        """Return the value and the interval as text."""
        if isinstance(cell, Estimate):
            value, low, high = (format_number(number, self.number_format) for number in cell)
            return value, "" if low == high else f"[{low}, {high}]"
        if cell is None:
            return MISSING_VALUE, ""
        if isinstance(cell, Decimal):  # a published value, which keeps its digits
            return str(cell), ""
        if self.key == "dataset":
            return paper.format_dataset_title(cell), ""
        return format_number(cell, self.number_format) if self.number_format else str(cell), ""


def format_number(value: float, number_format: str) -> str:
    if math.isnan(value):
        return MISSING_VALUE
    if number_format.endswith("g"):  # significant digits, without an exponent
        decimal_count = max(0, int(number_format[-2]) - 1 - math.floor(math.log10(abs(value) or 1)))
        return format(value, f"{number_format[:-3]}.{decimal_count}f")
    return format(value, number_format)


@dataclass(frozen=True)
class ClaimLink:
    number: int  # the claim's row in Table A, from 1; 0 if that table is empty
    label: str
    detail: str


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    note: str  # a line break starts a paragraph
    columns: list[Column]
    rows: list[list[Any]]  # of strings, numbers, estimates, and None for a missing result
    key_column_count: int = 1  # the leading columns, which identify a row
    extra_terms: tuple[str, ...] = ()  # to define in addition to those of the columns
    footer: str = ""  # escaped lines below the table, on a terminal only
    claims_by_verdict: dict[str, list[ClaimLink]] = field(default_factory=dict)
    footnote_marks: dict[str, str] = field(default_factory=dict)  # in LaTeX, each mark replaces a phrase of a key

    @property
    def paragraphs(self) -> list[str]:
        return [paragraph.strip() for paragraph in self.note.split("\n") if paragraph.strip()]

    def list_standalone_paragraphs(self) -> list[str]:
        """Prepend the definitions that a file needs without the report's glossary."""
        terms = dict.fromkeys([*[*column.terms for column in self.columns], *self.extra_terms])
        return [" ".join(map(format_definition, terms)), *self.paragraphs] if terms else self.paragraphs

    def format_verdict(self, format_link: Callable[[ClaimLink], str] = lambda claim: claim.label) -> str:
        return " ".join(
            f"{verdict}: {'; '.join(format_link(claim) + claim.detail for claim in claims)}."
            for verdict, claims in self.claims_by_verdict.items()
        )

    def format_cells(self) -> list[list[tuple[str, str]]]:
        return [list(map(Column.format_cell, self.columns, row, strict=True)) for row in self.rows]

    def _escape_cells(self, escape: Callable[[str], str]) -> list[list[str]]:
        def escape_cell(column: Column, cell: tuple[str, str]) -> str:
            return " ".join(map(escape, cell[0].split("\n") if column.is_prose else filter(None, cell)))

        return [list(map(escape_cell, self.columns, row, strict=True)) for row in self.format_cells()]

    def format_csv(self) -> str:
        values: dict[str, list] = {}
        bounds: dict[str, list] = {}
        for index, column in enumerate(self.columns):
            cells = [row[index] for row in self.rows]
            cells = [cell and cell.replace("\n", " ") for cell in cells] if column.is_prose else cells
            cells = [float(cell) if isinstance(cell, Decimal) else cell for cell in cells]
            values[column.key] = [cell.value if isinstance(cell, Estimate) else cell for cell in cells]
            if any(isinstance(cell, Estimate) for cell in cells):
                for bound in ("low", "high"):
                    bounds[f"{column.key}_{bound}"] = [getattr(cell, bound, None) for cell in cells]
        return format_csv(paper.add_dataset_note(pd.DataFrame(values | bounds)))

    def format_markdown_grid(self) -> str:
        titles = [column.title for column in self.columns]
        return tabulate(self._escape_cells(escape_for_markdown), titles, "github", disable_numparse=True)

    def format_markdown(self) -> str:
        paragraphs = map(escape_for_markdown, self.list_standalone_paragraphs())
        verdict = self.format_verdict(lambda claim: f"[{claim.label}](claims.md)" if claim.number else claim.label)
        return (
            "\n\n".join(filter(None, [f"**{self.title}**", self.format_markdown_grid(), verdict, *paragraphs])) + "\n"
        )

    def format_text(self) -> str:
        """Format the table for a terminal, without the intervals and the note."""

        def format_value(column: Column, cell: tuple[str, str]) -> str:
            if column.is_prose:
                return textwrap.fill(escape_for_terminal(cell[0].replace("\n", " ")), PROSE_WIDTH)
            return escape_for_terminal(cell[0])

        wrapper = textwrap.TextWrapper(11, break_long_words=False, break_on_hyphens=False)
        titles = [wrapper.fill(column.title) for column in self.columns]
        rows = [list(map(format_value, self.columns, row, strict=True)) for row in self.format_cells()]
        return escape_lines(f"{self.title}\n{tabulate(rows, titles, disable_numparse=True)}\n{self.footer}")
