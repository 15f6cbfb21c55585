"""Entry points for reading a log."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from sennbench.logs.attributes.selection import find_column
from sennbench.logs.attributes.values import select_attributes
from sennbench.logs.canonical import build_log, sort_events
from sennbench.logs.case_status import find_missing_status_column
from sennbench.logs.column_profiling import ColumnProfile, profile_columns
from sennbench.logs.deadline_columns import split_deadline_name
from sennbench.logs.holidays import attach_holidays
from sennbench.logs.kept_columns import KeptColumns
from sennbench.logs.readers.archives import PARQUET_SUFFIXES, SPREADSHEET_SUFFIXES, XES_SUFFIXES, open_log_file
from sennbench.logs.readers.case_table import find_case_sheet_name, find_sheet_name, join_case_table
from sennbench.logs.readers.column_mapping import score_header
from sennbench.logs.readers.delimited import read_delimited
from sennbench.logs.readers.frames import convert_frame, parse_parquet
from sennbench.logs.readers.raw_log import RawLog
from sennbench.logs.readers.spreadsheets import Sheets, load_sheets, select_sheet
from sennbench.logs.readers.tabular import read_table
from sennbench.logs.readers.xes import read_xes
from sennbench.models.data import COLUMN_ROLES, Log, LogOptions
from sennbench.models.utils import InputError, ParameterError, format_names

type Source = str | os.PathLike[str] | pd.DataFrame | Log
DEFAULT_OPTIONS = LogOptions()


def _find_remembered_case_table(raw_log: RawLog, training_options: LogOptions, path: Path, sheets: Sheets) -> object:
    """Return the sheet, or the file beside `path`, that has the training case table's name, if a column is missing."""
    name = training_options.case_table
    if not isinstance(name, str):
        return None
    has_attributes = all(find_column(attribute, raw_log.extra_columns) for attribute in training_options.attributes)
    conditions = [condition for condition in raw_log.resolved_options.open_if or () if condition != "none"]
    has_deadlines = all(split_deadline_name(name, raw_log)[0] for name in training_options.deadlines or ())
    if has_attributes and has_deadlines and find_missing_status_column(raw_log, conditions) is None:
        return None
    sibling_path = path.parent / Path(name).name
    return find_sheet_name(sheets, name) or (sibling_path if sibling_path.is_file() else None)


def read_raw_log(path: Path, options: LogOptions, training_options: LogOptions = DEFAULT_OPTIONS) -> RawLog:
    """Dispatch on the file suffix, and join the case table."""
    try:
        "a".encode(options.encoding or "utf-8")
    except LookupError, UnicodeError:
        raise InputError(f"--encoding: {options.encoding!r} is not a known encoding") from None
    sheets: Sheets = {}
    with open_log_file(path) as (stream, suffix):
        if suffix in SPREADSHEET_SUFFIXES:
            sheets = load_sheets(stream)
            case_sheet_name = find_sheet_name(sheets, options.case_table)
            log_sheets = {name: rows for name, rows in sheets.items() if name != case_sheet_name}
            table = select_sheet(log_sheets, partial(score_header, options=options, training_options=training_options))
            raw_log = read_table(table, options, training_options)
        elif suffix in PARQUET_SUFFIXES:
            raw_log = read_table(parse_parquet(stream), options, training_options)
        elif suffix in XES_SUFFIXES:
            raw_log = read_xes(stream, options, training_options)
        else:
            raw_log = read_delimited(stream.read(), options, training_options)
    case_table = options.case_table
    if case_table is None:
        if (case_table := _find_remembered_case_table(raw_log, training_options, path, sheets)) is None:
            return raw_log
        raw_log = replace(raw_log, notes=(*raw_log.notes, f"Case table, as in training: {case_table}"))
    elif sheets and isinstance(case_table, str | os.PathLike) and Path(case_table).resolve() == path.resolve():
        # A running workbook has another file name, so the model must remember the sheet.
        case_table = find_case_sheet_name(sheets, raw_log.resolved_options)
    return join_case_table(raw_log, case_table, sheets)


@contextmanager
def prefix_errors(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except ParameterError:
        raise
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _inherit_filters(options: LogOptions, training_options: LogOptions) -> LogOptions:
    """Apply the training log's exclusions, status conditions and skipped checks, unless `options` overrides them."""
    unset_roles = [role for role in COLUMN_ROLES if not getattr(options, role)]
    disabled_roles: dict[str, Any] = {role: "none" for role in unset_roles if getattr(training_options, role) == "none"}
    names = ("only_lifecycle", "open_if", "skip_checks")
    inherited = {name: getattr(options, name) or getattr(training_options, name) for name in names}
    options = replace(options, **inherited, **disabled_roles)
    if options.timestamp == "none" and not (options.sort_by or training_options.sort_by):  # requests file order
        return replace(options, sort_by="none")
    return options


def load_log_with_columns(
    source: Source,
    options: LogOptions = DEFAULT_OPTIONS,
    training_options: LogOptions = DEFAULT_OPTIONS,
    allow_empty: bool = False,
    kept_names: Sequence[str] = (),
) -> tuple[Log, KeptColumns]:
    """Read `source`, and its columns `kept_names`.

    The training log's resolved options apply where `options` is unset and the source permits. With `allow_empty`, a
    header without rows gives a log with no cases.
    """
    if isinstance(source, Log):
        if options.case_table is not None or options.open_if not in (None, source.resolved_options.open_if):
            raise InputError("case_table and open_if do not apply to a Log; pass them to read_log with its source")
        if options.skip_checks:  # for the checks that training makes
            checks = tuple(dict.fromkeys((*(source.resolved_options.skip_checks or ()), *options.skip_checks)))
            source = replace(source, resolved_options=replace(source.resolved_options, skip_checks=checks))
        source = attach_holidays(source, options.holidays or source.holidays, training_options)
        return select_attributes(source, options, training_options), KeptColumns.read(source, kept_names)
    options = _inherit_filters(options, training_options)
    if not isinstance(source, str | os.PathLike | pd.DataFrame):
        raise InputError(f"a log must be a path or a pandas DataFrame, not a {type(source).__name__}")
    with nullcontext() if isinstance(source, pd.DataFrame) else prefix_errors(source):
        if isinstance(source, pd.DataFrame):
            raw_log = read_table(convert_frame(source), options, training_options)
            if options.case_table is not None:
                raw_log = join_case_table(raw_log, options.case_table, {})
        else:
            raw_log = read_raw_log(Path(source), options, training_options)
        sorted_log = sort_events(raw_log, training_options, allow_empty)
        return build_log(sorted_log, training_options), KeptColumns.read(sorted_log, kept_names)


def load_log(
    source: Source,
    options: LogOptions = DEFAULT_OPTIONS,
    training_options: LogOptions = DEFAULT_OPTIONS,
    allow_empty: bool = False,
) -> Log:
    return load_log_with_columns(source, options, training_options, allow_empty)[0]


def profile_log(path: Path, options: LogOptions) -> tuple[Log, list[ColumnProfile]]:
    """Return the log, and a profile of every column that could be an attribute."""
    with prefix_errors(path):
        raw_log = read_raw_log(path, _inherit_filters(options, DEFAULT_OPTIONS))
        if raw_log.classifiers:
            note = f"Classifiers, which --activity accepts: {format_names(raw_log.classifiers)}"
            raw_log = replace(raw_log, notes=(*raw_log.notes, note))
        sorted_log = sort_events(raw_log, DEFAULT_OPTIONS)
        return build_log(sorted_log, DEFAULT_OPTIONS), profile_columns(sorted_log)


def read_log(source: Source, **options: Any) -> Log:
    """Read XES, CSV or TSV, a spreadsheet or Parquet (each also as .gz or .zip), or a DataFrame.

    Options: `case`, `activity`, `timestamp`, `lifecycle`, `sort_by` (column names), `only_lifecycle`, `date_format`,
    `encoding`, and `attributes`: the other columns to read, each as NAME, NAME:category, NAME:number or NAME:known.
    `case_table` is a file, a sheet of the same workbook or a DataFrame with one row per case. `open_if` is one or more
    conditions COLUMN=VALUE that mark the open cases. `skip_checks` lists any of "outliers", "overlap" and "order",
    and of "truncation" and "selection", which training checks. `deadlines` names the columns for late:COLUMN, and
    `holidays` is a file or a list of dates. Raises InputError with the location and the cause of invalid input.
    """
    return load_log(source, LogOptions(**options))
