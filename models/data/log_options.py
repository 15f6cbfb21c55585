"""The options of the log readers."""

import os
from dataclasses import dataclass
from typing import Any

from sennbench.models.data.attributes import AttributeParseOptions
from sennbench.models.utils import InputError, ParameterError, check_choice, stored

COLUMN_ROLES = ("case", "activity", "timestamp", "lifecycle", "sort_by")  # the options that each name a column
SKIPPABLE_CHECKS = ("outliers", "overlap", "order", "truncation", "selection")


def _to_tuple(argument: Any) -> tuple:
    """Accept None, one value, or any iterable of values."""
    if argument is None:
        return ()
    return (argument,) if isinstance(argument, str) or not hasattr(argument, "__iter__") else tuple(argument)


@dataclass(frozen=True)
class LogOptions:
    """How to read a log. An option that is None is inferred from the file."""

    case: str | None = stored("case", None)
    activity: str | None = stored("activity", None)
    timestamp: str | None = stored("timestamp", None)
    lifecycle: str | None = stored("lifecycle", None)
    only_lifecycle: str | None = stored("only_lifecycle", None)
    date_format: str | None = stored("date_format", None)
    encoding: str | None = stored("encoding", None)
    sort_by: str | None = stored("sort_by", None)
    attributes: tuple[str, ...] = stored("attributes", ())  # also accepted: one name, any iterable of names, or None
    attribute_options: tuple[AttributeParseOptions, ...] = stored("attribute_readings", ())  # set by the reader
    # A path, the name of a sheet in the log's workbook, or a DataFrame. The reader resolves a path to its file name.
    case_table: Any = stored("case_table", None, compare=False)
    open_if: tuple[str, ...] | None = stored("open_if", None)  # conditions COLUMN=VALUE or COLUMN!=VALUE, or one
    skip_checks: tuple[str, ...] | None = stored("skip_checks", None)  # some of `SKIPPABLE_CHECKS`, or one
    deadlines: tuple[str, ...] | None = stored("deadlines", None)  # the arguments of late:COLUMN, or one
    deadline_formats: tuple[str, ...] | None = stored("deadline_formats", None)  # of their dates; set by the reader
    # A path, or dates. The reader resolves it to ISO dates, and to the names of the weekend's days if it has any.
    holidays: Any = stored("holidays", None)

    def __post_init__(self) -> None:
        names = _to_tuple(self.attributes)
        if not all(isinstance(name, str) for name in names):
            raise InputError(f"attributes are named by text, as in attributes=['amount'], not by {self.attributes!r}")
        conditions = _to_tuple(self.open_if)
        for condition in conditions:
            if conditions != ("none",) and not (isinstance(condition, str) and condition.find("=") > 0):
                raise ParameterError("open_if", condition, "is not of the form COLUMN=VALUE or COLUMN!=VALUE")
        checks = _to_tuple(self.skip_checks)
        for check in checks:
            check_choice("skip_checks", check, SKIPPABLE_CHECKS)
        object.__setattr__(self, "attributes", names)
        object.__setattr__(self, "open_if", conditions or None)
        object.__setattr__(self, "skip_checks", checks or None)
        object.__setattr__(self, "deadlines", tuple(dict.fromkeys(_to_tuple(self.deadlines))) or None)
        if not isinstance(self.holidays, str | os.PathLike):
            object.__setattr__(self, "holidays", _to_tuple(self.holidays) or None)
