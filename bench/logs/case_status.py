"""The source system's own status of each case, from conditions such as `Status=Open`."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sennbench.logs.attributes.selection import find_column, format_candidates
from sennbench.logs.attributes.values import factorize_nullable
from sennbench.logs.readers.raw_log import RawLog
from sennbench.logs.text_normalization import cast_to_text, strip_zero_fraction
from sennbench.models.data import Log, normalize_name
from sennbench.models.utils import InputError, ParameterError, format_names


class StatusCondition(NamedTuple):
    column_name: str
    value: str  # empty for a missing value
    is_negated: bool

    @classmethod
    def parse(cls, text: str) -> StatusCondition:
        column_name, _, value = text.partition("=")
        return cls(column_name.removesuffix("!").strip(), value.strip(), column_name.endswith("!"))


def _get_role_columns(raw_log: RawLog) -> dict[str, pa.Array]:
    options = raw_log.resolved_options
    columns = {options.activity: raw_log.activity, options.lifecycle: raw_log.lifecycle}
    return {name: column for name, column in columns.items() if name and column is not None}


def find_missing_status_column(raw_log: RawLog, conditions: Sequence[str]) -> str | None:
    column_names = [*raw_log.extra_columns, *_get_role_columns(raw_log)]
    names = (StatusCondition.parse(text).column_name for text in conditions)
    return next((name for name in names if find_column(name, column_names, "--open-if") is None), None)


def _normalize_values(values: pa.Array) -> list[str]:
    return [normalize_name(value).lower() for value in strip_zero_fraction(values).to_pylist()]


def _read_statuses(raw_log: RawLog, name: str, log: Log, row_indices: np.ndarray) -> tuple[np.ndarray, pa.Array]:
    """Return each case's last non-empty value, as codes (cases,) into the returned values."""
    role_columns = _get_role_columns(raw_log)
    column_name = find_column(name, [*raw_log.extra_columns, *role_columns], "--open-if") or name
    is_role = column_name in role_columns
    column = role_columns[column_name] if is_role else raw_log.extra_columns[column_name].get_values()
    codes, values = factorize_nullable(cast_to_text(column))
    codes = codes[row_indices]
    has_value = np.array([bool(value) for value in values.to_pylist()], bool)[codes]
    last_filled = np.maximum.accumulate(np.where(has_value, np.arange(len(codes)), 0))[log.last_event_indices]
    return codes[np.maximum(last_filled, log.case_offsets[:-1])], values


def evaluate_open_conditions(
    raw_log: RawLog, log: Log, row_indices: np.ndarray, conditions: Sequence[str], requires_match: bool
) -> np.ndarray:
    """Return a mask (cases,) of the cases that meet any `=` condition, if there is one, and every `!=` condition.

    With `requires_match`, reject conditions whose values never occur, which are probably misspelled.
    """
    if (missing_name := find_missing_status_column(raw_log, conditions)) is not None:
        raise InputError(f"--open-if: there is no column {missing_name!r}; {format_candidates(raw_log.extra_columns)}")
    matches: dict[bool, list[np.ndarray]] = {False: [], True: []}  # by `is_negated`
    statuses: Collection[str] = ()
    for condition in map(StatusCondition.parse, conditions):
        codes, values = _read_statuses(raw_log, condition.column_name, log, row_indices)
        (expected,) = _normalize_values(pa.array([condition.value]))
        matches[condition.is_negated].append(
            np.array([value == expected for value in _normalize_values(values)])[codes]
        )
        statuses = values.take(np.unique(codes)).to_pylist()
    if requires_match and not np.any([*matches[False], *matches[True]]):
        problem = f"names a value that no case has; the column has {format_names(sorted(statuses), 10)}"
        raise ParameterError("open_if", conditions[-1], problem)
    is_open = np.any(matches[False], axis=0) if matches[False] else np.ones(len(log.case_ids), bool)
    return is_open & ~np.any(matches[True], axis=0)
