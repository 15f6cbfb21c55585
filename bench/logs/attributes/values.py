"""Parsing of a column into numeric or categorical attribute values, and inference of their scope."""

import shlex
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sennbench.logs.attributes.number_parsing import ParsedNumbers, cast_decimals, parse_numbers, to_finite_floats
from sennbench.logs.attributes.selection import AttributeSelection, resolve_selections
from sennbench.logs.attributes.type_inference import is_code, is_dotted_code_name, is_id_name, is_quantity_name
from sennbench.logs.readers.raw_log import ExtraColumn, RowLocator
from sennbench.logs.text_normalization import (
    NULL_MARKER,
    factorize_text,
    match_regex,
    merge_spellings,
    replace_regex,
    strip_zero_fraction,
)
from sennbench.models.data import (
    MICROSECONDS_PER_SECOND,
    Attribute,
    AttributeColumn,
    AttributeKind,
    AttributeParseOptions,
    Log,
    LogOptions,
)
from sennbench.models.utils import InputError

# Exports protect a value from a spreadsheet's formula parser as '-0.75, or keep it text as ="007".
_ESCAPED_VALUE = r"""^(?:'([-+=@].*|[\d.,]+)|="(.*)")$"""
_ACCOUNTING_ZERO = r"^ +-  +$"  # a spreadsheet's accounting format without a currency sign
_DURATION = r"^-?\d+ days?,? [+]?\d\d?:\d\d:\d\d(\.\d+)?$"  # as pandas writes a timedelta
_POSSIBLE_VERSION = r"^(\d{1,3}(\.(0|[1-9]\d?))?)?$"
_BOOLEANS = pa.array(["true", "false"])
_SAMPLE_ROW_COUNT = 200
_MIN_NUMERIC_FRACTION = 0.8  # of the unique values; the remainder is then reported as invalid


class ParsedAttribute(NamedTuple):
    kind: AttributeKind
    values: np.ndarray  # encoded as in `AttributeColumn`, in the order of the input column
    categories: tuple[str, ...] = ()
    decimal_mark: str | None = None


def factorize_nullable(column: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Return a code per row and the values, unescaped, and empty for a null marker. A value may occur twice."""
    codes, text = factorize_text(column)
    return codes, pc.if_else(match_regex(text, NULL_MARKER), "", replace_regex(text, _ESCAPED_VALUE, r"\1\2"))


def _encode_categories(name: str, codes: np.ndarray, text: pa.Array) -> ParsedAttribute:
    lowercase_text = pc.utf8_lower(text)
    text = pc.if_else(pc.is_in(lowercase_text, _BOOLEANS), lowercase_text, text)
    if not is_dotted_code_name(name) or is_id_name(name) or name.lower().endswith("code"):  # version 4.0 stays
        text = strip_zero_fraction(text)
    codes, names = merge_spellings(codes, text, Attribute(name, "event", "category").normalize_category)
    categories = sorted(set(names.to_pylist()) - {""})
    category_indices = pc.index_in(names, pa.array(categories, pa.string()))
    return ParsedAttribute("category", to_finite_floats(category_indices)[codes], tuple(categories))


def _is_numeric(name: str, text: pa.Array, numbers: ParsedNumbers) -> bool:
    if is_dotted_code_name(name) and not is_quantity_name(name) and match_regex(text, r"^\d+\.\d").any():
        return False
    number_count = np.isfinite(numbers.values).sum()
    text_count = numbers.is_text.sum()
    if not number_count:
        return not text_count and is_quantity_name(name)
    if number_count < (0.5 if is_quantity_name(name) else _MIN_NUMERIC_FRACTION) * (number_count + text_count):
        return False
    if match_regex(text, r"[,\p{Sc}%]|\.\d{3}").any():  # codes have no units or digit grouping
        return True
    return not is_code(name, numbers.values, is_zero_padded=bool(match_regex(text, r"^0\d+$").any()))


def _find_possible_versions(name: str, text: pa.Array) -> np.ndarray:
    """Return a mask of values such as 4.10 beside 4.9. No number format pads only some values with a zero."""
    if is_quantity_name(name) or not match_regex(text, r"^\d+\.[1-9]$").any():
        return np.zeros(len(text), bool)
    return match_regex(text, r"^\d+\.[1-9]0$") & match_regex(text, _POSSIBLE_VERSION).all()


def _parse_text(
    column: pa.Array, selection: AttributeSelection, locate_row: RowLocator, default_mark: str | None
) -> ParsedAttribute:
    codes, text = factorize_nullable(column)
    if selection.kind == "category":
        return _encode_categories(selection.name, codes, text)
    is_duration = match_regex(text, _DURATION)
    if is_duration.any() and (is_duration | match_regex(text, "^$")).all():
        durations = pd.to_timedelta(pc.replace_substring(text, ",", "").to_pandas())
        return ParsedAttribute("number", durations.dt.total_seconds().to_numpy()[codes])
    allows_any_unit = selection.kind == "number" or is_quantity_name(selection.name)
    numbers = parse_numbers(text, selection.decimal_mark, default_mark, allows_any_unit)
    if selection.kind is None and not _is_numeric(selection.name, text, numbers):
        return _encode_categories(selection.name, codes, text)

    def format_first_value(mask: np.ndarray) -> str:
        row_index = int(np.argmax(mask[codes]))
        return f"{locate_row(row_index)}: {text[codes[row_index]].as_py()!r} in {selection.column_name!r}"

    def format_option(suffix: str) -> str:
        return "--attribute " + shlex.quote(f"{selection.name}:{suffix}")

    if numbers.is_invalid.any():
        alternative = "" if selection.training_options else f", or pass {format_option('category')}"
        raise InputError(
            f"{format_first_value(numbers.is_invalid)} is not a number in the column's format; "
            f"correct or clear it{alternative}"
        )
    if numbers.is_ambiguous.any():
        raise InputError(
            f"{format_first_value(numbers.is_ambiguous)} is ambiguous: the separator may mark decimals or thousands; "
            f"pass {format_option('number-point')} for a decimal point, or {format_option('number-comma')} for a comma"
        )
    if selection.kind is None and (is_version := _find_possible_versions(selection.name, text)).any():
        raise InputError(
            f"{format_first_value(is_version)} may be a code, such as a version, which loses its last zero as a "
            f"number; pass {format_option('category')} or {format_option('number')}"
        )
    values = numbers.values[codes]
    if pc.index(text, "-").as_py() >= 0:
        values[match_regex(column, _ACCOUNTING_ZERO)] = 0
    return ParsedAttribute("number", values, decimal_mark=numbers.decimal_mark)


def _parse_decimals_fast(column: pa.Array, selection: AttributeSelection) -> ParsedAttribute | None:
    """Cast a column whose first rows have fractions and determine the decimal mark. Return None for any other."""
    first_rows = column[:_SAMPLE_ROW_COUNT]
    if selection.kind == "category" or not match_regex(first_rows, "[0-9][.,]").any():
        return None
    may_be_code = is_dotted_code_name(selection.name) or match_regex(first_rows.drop_null(), _POSSIBLE_VERSION).all()
    if selection.kind is None and may_be_code and not is_quantity_name(selection.name):
        return None
    sample = parse_numbers(factorize_nullable(first_rows)[1], selection.decimal_mark, None)
    if sample.is_invalid.any() or not sample.decimal_mark or not (sample.values % 1 > 0).any():
        return None
    values = cast_decimals(column, sample.decimal_mark)
    return None if values is None else ParsedAttribute("number", values, decimal_mark=sample.decimal_mark)


def parse_attribute(source: ExtraColumn, selection: AttributeSelection) -> ParsedAttribute:
    """Parse a text or typed column. The kind is that of `selection`, else the declared one, else inferred."""
    column = source.get_values()
    declared_kind = source.get_declared_kind()
    # Many tools declare every attribute as a string, amounts included.
    if selection.kind is None and not (declared_kind == "category" and is_quantity_name(selection.name)):
        selection = replace(selection, kind=declared_kind)
    if pa.types.is_duration(column.type):
        microseconds = column.cast(pa.duration("us"), safe=False).cast(pa.int64())
        column = pa.array(to_finite_floats(microseconds) / MICROSECONDS_PER_SECOND, from_pandas=True)
        selection = replace(selection, kind=selection.kind or "number")
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
        selection = replace(selection, kind=selection.kind or "category")
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        values = to_finite_floats(column)
        has_fractions = (values % 1 > 0).any()
        is_dotted_code = is_dotted_code_name(selection.name) and not is_quantity_name(selection.name) and has_fractions
        if selection.kind == "number" or not (
            selection.kind or is_dotted_code or is_code(selection.name, values, False)
        ):
            return ParsedAttribute("number", values, decimal_mark="." if has_fractions else None)
        if pa.types.is_floating(column.type) and not has_fractions and not (np.abs(values) >= 2**63).any():
            column = pa.array(values, from_pandas=True).cast(pa.int64(), safe=False)  # avoids exponents in the text
        return _encode_categories(selection.name, *factorize_nullable(column))
    column = column.cast(pa.string())
    default_mark = source.decimal_mark
    if not default_mark and selection.training_options:
        default_mark = selection.training_options.decimal_mark
    return _parse_decimals_fast(column, selection) or _parse_text(column, selection, source.locate_row, default_mark)


def is_constant_within_cases(values: np.ndarray, case_offsets: np.ndarray) -> bool:
    """Return whether every case has a single value, where NaN equals NaN."""
    is_missing = np.isnan(values)
    is_change = (values[1:] != values[:-1]) & ~(is_missing[1:] & is_missing[:-1])
    is_change[case_offsets[1:-1] - 1] = False
    return not is_change.any()


def attach_attributes(log: Log, selections: dict[str, AttributeSelection], parsed: dict[str, ParsedAttribute]) -> Log:
    """Replace the log's attributes. Both dictionaries are keyed by column name, and values are in event order."""
    columns = []
    attribute_options = []
    for column_name, selection in selections.items():
        kind, values, categories, decimal_mark = parsed[column_name]
        # A few running cases can be constant by accident, so the training log's event scope takes precedence.
        allows_case_scope = not selection.training_options or selection.training_options.scope == "case"
        is_case_scope = allows_case_scope and is_constant_within_cases(values, log.case_offsets)
        scope: Literal["case", "event"] = "case" if is_case_scope else "event"
        columns.append(AttributeColumn(Attribute(selection.name, scope, kind), values, categories))
        is_recorded_late = bool(2 * np.isnan(values[log.case_offsets[:-1]]).sum() > len(log.case_ids))
        is_confirmed = selection.is_confirmed or None
        attribute_options.append(
            AttributeParseOptions(selection.name, scope, kind, decimal_mark, is_recorded_late, is_confirmed)
        )
    names = tuple(selection.name for selection in selections.values())
    options = replace(log.resolved_options, attributes=names, attribute_options=tuple(attribute_options))
    return replace(log, attributes=tuple(columns), resolved_options=options)


def select_attributes(log: Log, options: LogOptions, training_options: LogOptions) -> Log:
    """Restrict a parsed log to the selected attributes, converting their kind on request. Keep all if none is named."""
    if not options.attributes and not training_options.attributes:
        return log
    columns = {column.attribute.name: column for column in log.attributes}
    decimal_marks = {option.name: option.decimal_mark for option in log.resolved_options.attribute_options}
    confirmed_names = {option.name for option in log.resolved_options.attribute_options if option.is_confirmed}
    options = replace(log.resolved_options, attributes=options.attributes)
    try:
        selections = resolve_selections(columns, options, training_options)
    except InputError as error:
        raise InputError(f"{error}; a Log has only the attributes that were passed to read_log") from None

    def locate_event(event_index: int) -> str:
        return f"case {log.case_ids[log.event_case_indices[event_index]]!r}"

    parsed = {}
    for name, selection in selections.items():
        selections[name] = replace(selection, is_confirmed=selection.is_confirmed or name in confirmed_names)
        column = columns[name]
        parsed[name] = ParsedAttribute(column.attribute.kind, column.values, column.categories, decimal_marks.get(name))
        if selection.kind not in (None, column.attribute.kind):
            values = pa.array(column.values, from_pandas=True)
            if column.attribute.kind == "category":
                values = pa.array(column.categories, pa.string()).take(values.cast(pa.int64()))
            parsed[name] = parse_attribute(ExtraColumn(partial(pa.array, values), locate_event), selection)
    unused_columns = (*log.unused_columns, *(name for name in columns if name not in selections))
    return attach_attributes(replace(log, unused_columns=unused_columns), selections, parsed)
