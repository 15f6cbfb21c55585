"""Conversion of a header and its columns to a `RawLog`, shared by all tabular formats."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow.compute as pc

from sennbench.logs.readers.column_mapping import map_roles, match_role, normalize_column_name
from sennbench.logs.readers.raw_log import ExtraColumn, RawLog, Table
from sennbench.logs.readers.table_shapes import check_not_object_centric, describe_wide_table
from sennbench.logs.readers.timestamp_columns import TimestampColumnDetector, is_timestamp_name
from sennbench.logs.text_normalization import cast_to_text, is_blank, match_regex, to_mask
from sennbench.models.data import COLUMN_ROLES, LogOptions
from sennbench.models.utils import InputError

HEADER_SEARCH_ROW_COUNT = 50
RULER = r"^[\s|+:]*[-=]{2}[-=\s|+:]*$"  # a horizontal line in the output of SAP, an SQL client or Markdown
_STANDARD_LIFECYCLE = (
    r"(?i)^\s*(schedule|(re)?assign|start|suspend|resume|complete|end|withdraw|(auto|manual)skip|(ate|pi)_abort"
    r"|abort_(activity|case)|unknown)?(e?d)?\s*$"
)


def _mask_attribute_names(header: Sequence[str], options: LogOptions, training_options: LogOptions) -> Sequence[str]:
    """Blank out the attribute names in a header from `Log.to_frame`, so that no attribute is assigned a role."""
    if list(header[:2]) != ["case", "activity"]:
        return header
    role_names = {"case", "activity", "timestamp", *(getattr(options, role) for role in COLUMN_ROLES)}
    attribute_names = {*options.attributes, *training_options.attributes} - role_names
    if "timestamp" not in header:
        attribute_names = {name for name in attribute_names if not is_timestamp_name(name)}
    return ["" if name in attribute_names else name for name in header]


def make_extra_columns(table: Table, used_indices: Collection[int]) -> dict[str, ExtraColumn]:
    """Return the other columns by name. A repeated name is numbered: Variant, Variant (2)."""
    names = [name.strip() for name in table.header]
    occurrences = [names[: index + 1].count(name) for index, name in enumerate(names)]
    return {
        name if occurrence == 1 else f"{name} ({occurrence})": ExtraColumn(
            partial(table.get_column, index), table.locate_row
        )
        for index, (name, occurrence) in enumerate(zip(names, occurrences, strict=True))
        if name and index not in used_indices
    }


def find_non_data_rows(table: Table, key_indices: Sequence[int]) -> np.ndarray:
    """Return a mask of the rows that are blank, or that repeat the header or are a ruler in all of `key_indices`."""
    columns = [cast_to_text(table.get_column(index)) for index in key_indices]
    is_blank_row = is_blank(columns[0])
    for index in range(len(table.header)):
        if is_blank_row.any():
            is_blank_row &= is_blank(table.get_column(index))
    is_decoration = np.ones(len(is_blank_row), bool)
    for index, column in reversed(list(zip(key_indices, columns, strict=True))):
        if is_decoration.any():
            values = column.unique()
            is_header = to_mask(pc.equal(pc.utf8_trim(values, " \ufeff"), table.header[index].strip()))
            decorations = values.filter(is_header | match_regex(values, RULER))
            is_decoration &= to_mask(pc.is_in(column, decorations)) if len(decorations) else False
    return is_blank_row | is_decoration


def _drop_misnamed_roles(
    table: Table, role_indices: dict[str, int], options: LogOptions, training_options: LogOptions
) -> dict[str, int]:
    """Drop an inferred role whose column has the wrong content: text in `Sequence`, workflow steps in `Transition`."""
    role_indices = dict(role_indices)
    index = role_indices.get("sort_by")
    if index is not None and not options.sort_by:
        first_value = cast_to_text(table.get_column(index)[:1])
        if match_regex(first_value, r"\pL").any():
            del role_indices["sort_by"]
    index = role_indices.get("lifecycle")
    is_inferred = not (options.lifecycle or options.only_lifecycle or training_options.lifecycle)
    if index is not None and is_inferred and normalize_column_name(table.header[index]) == "transition":
        values = cast_to_text(table.get_column(index)).drop_null().unique()
        if not match_regex(values, rf"{_STANDARD_LIFECYCLE}|{RULER}|^\W*transition\W*$").all():
            del role_indices["lifecycle"]
    return role_indices


def read_table(table: Table, options: LogOptions, training_options: LogOptions) -> RawLog:
    """Assign roles to the columns, and drop the rows that are blank, are a ruler or repeat the header."""
    table = replace(table, get_column=cache(table.get_column))
    header = _mask_attribute_names(table.header, options, training_options)
    case_index = next(iter(match_role(header, "case", options, training_options)), None)
    check_not_object_centric(table, case_index)
    try:
        role_indices = map_roles(header, options, training_options)
        role_indices = _drop_misnamed_roles(table, role_indices, options, training_options)
        detector = TimestampColumnDetector(header, table.get_column, role_indices["case"], role_indices.values())
        timestamps = detector.detect_columns(options.timestamp, training_options.timestamp)
    except InputError as error:
        raise InputError(f"{error}{describe_wide_table(table, case_index)}") from None
    role_columns = {role: cast_to_text(table.get_column(index)) for role, index in role_indices.items()}
    role_names: dict[str, Any] = {role: table.header[index].strip() for role, index in role_indices.items()}
    used_indices = list(role_indices.values())
    notes = []
    start_time = None
    if timestamps:
        role_names["timestamp"] = timestamps.name
        used_indices += timestamps.column_indices
        if timestamps.get_start_times:
            start_time = ExtraColumn(timestamps.get_start_times, table.locate_row)
        if timestamps.imputed_count:
            notes.append(f"Events with no end time, which are placed at their start time: {timestamps.imputed_count:,}")
        if time_name := detector.find_unused_time_of_day(timestamps.column_indices):
            notes.append(f"{time_name!r} is not used as the time of day; to use it, pass --timestamp DATE+TIME")
    raw_log = RawLog(
        **role_columns,
        timestamp=timestamps.values if timestamps else None,
        start_time=start_time,
        extra_columns=make_extra_columns(table, used_indices),
        locate_row=table.locate_row,
        resolved_options=replace(options, **role_names),
        notes=tuple(notes),
    )
    is_skipped = find_non_data_rows(table, [role_indices["case"], role_indices["activity"]])
    return raw_log.filter_rows(~is_skipped) if is_skipped.any() else raw_log
