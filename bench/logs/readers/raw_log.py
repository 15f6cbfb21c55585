"""The unvalidated columns that every reader returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from sennbench.models.data import COLUMN_ROLES, AttributeKind, LogOptions, normalize_name

type RowLocator = Callable[[int], str]  # maps a row index to its location in the source, such as "line 12"
CASE_PREFIX = "case:"  # marks a trace attribute in XES, and in the tables that other tools export from it


def normalize_attribute_name(name: str) -> str:
    return normalize_name(name).lower().removeprefix(CASE_PREFIX)


@dataclass(frozen=True)
class ExtraColumn:
    """A column without a role, converted on demand."""

    get_values: Callable[[], pa.Array]  # text or typed
    locate_row: RowLocator
    get_declared_kind: Callable[[], AttributeKind | None] = lambda: None
    decimal_mark: str | None = None  # set if the format prescribes one

    def take(self, indices: np.ndarray) -> ExtraColumn:
        """Return the column of the rows at `indices`. A negative index gives a missing value."""
        return replace(
            self,
            get_values=lambda: self.get_values().take(pa.array(indices, mask=indices < 0)),
            locate_row=lambda row_index: self.locate_row(int(indices[row_index])),
        )


@dataclass(frozen=True)
class Table:
    """The header and the rows of a tabular source, before any column has a role."""

    header: list[str]
    get_column: Callable[[int], pa.Array]
    locate_row: RowLocator


@dataclass(frozen=True, kw_only=True)
class RawLog:
    """One row per event, in file order. Columns are text, but timestamps and `extra_columns` may be typed."""

    case: pa.Array
    activity: pa.Array
    timestamp: pa.Array | None = None
    lifecycle: pa.Array | None = None
    sort_by: pa.Array | None = None
    start_time: ExtraColumn | None = None  # set if `timestamp` is an end time; missing for an event without an end
    extra_columns: Mapping[str, ExtraColumn]
    locate_row: RowLocator
    resolved_options: LogOptions
    omits_empty_columns: bool = False  # true for XES, which has no header
    classifiers: tuple[str, ...] = ()  # of an XES file; each is a valid `activity` option
    notes: tuple[str, ...] = ()

    def filter_rows(self, mask: np.ndarray) -> RawLog:
        indices = np.flatnonzero(mask)
        return replace(
            self,
            **{role: column.take(indices) for role in COLUMN_ROLES if (column := getattr(self, role)) is not None},
            start_time=self.start_time and self.start_time.take(indices),
            extra_columns={name: column.take(indices) for name, column in self.extra_columns.items()},
            locate_row=lambda row_index: self.locate_row(int(indices[row_index])),
        )
