"""Resolution of attribute names, from `--attribute` or from a model's training log, to columns."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from sennbench.logs.readers.column_mapping import format_flag, format_role
from sennbench.logs.readers.raw_log import CASE_PREFIX, normalize_attribute_name
from sennbench.models.data import COLUMN_ROLES, AttributeKind, AttributeParseOptions, LogOptions, normalize_name
from sennbench.models.utils import InputError

_CONFIRMATION_SUFFIX = "known"
# The attribute kind and the decimal mark for each suffix in NAME:SUFFIX.
_SUFFIXES: dict[str, tuple[AttributeKind, str | None]] = {
    "category": ("category", None),
    "number": ("number", None),
    "number-point": ("number", "."),
    "number-comma": ("number", ","),
}


@dataclass(frozen=True)
class AttributeSelection:
    column_name: str
    name: str
    kind: AttributeKind | None = None  # None: infer it from the values
    decimal_mark: str | None = None  # set only by a suffix
    training_options: AttributeParseOptions | None = None
    is_confirmed: bool = False  # as free of leakage


def find_column(name: str, columns: Collection[str], flag: str = "--attribute") -> str | None:
    for normalize in (str.strip, normalize_name, normalize_attribute_name):
        matches = [column for column in columns if normalize(column) == normalize(name)]
        if len(matches) > 1:
            raise InputError(f"{flag}: {name!r} matches {matches[0]!r} and {matches[1]!r}; use the exact name")
        if matches:
            return matches[0]
    return None


def get_attribute_name(column_name: str, columns: Collection[str]) -> str:
    """Strip `case:` unless the result collides, so that XES and a table exported from it give the same name."""
    short_name = column_name.removeprefix(CASE_PREFIX)
    return column_name if short_name in columns or short_name in COLUMN_ROLES else short_name


def format_candidates(columns: Collection[str]) -> str:
    if not columns:
        return "the log has no other column"
    return "the candidates are " + ", ".join(repr(get_attribute_name(column, columns)) for column in columns)


def _parse_selection(text: str, columns: Collection[str], options: LogOptions) -> AttributeSelection:
    role_by_column = {column: role for role in COLUMN_ROLES if (column := getattr(options, role)) not in (None, "none")}
    if options.timestamp and "+" in options.timestamp:
        role_by_column |= dict.fromkeys(options.timestamp.split("+"), "timestamp")
    all_columns = list(dict.fromkeys([*columns, *role_by_column]))
    name = text
    suffixes = []
    while not find_column(name, all_columns):
        stem, _, suffix = name.rpartition(":")
        if not stem or suffix.lower() not in (*_SUFFIXES, _CONFIRMATION_SUFFIX):
            break
        name = stem
        suffixes.append(suffix.lower())
    column = find_column(name, all_columns)
    if column is None:
        hint = " (known expands to a list only with --datasets)" if name == "known" else ""
        raise InputError(f"--attribute: there is no column {name!r}{hint}; {format_candidates(columns)}")
    if column not in columns:
        role = role_by_column[column]
        hint = f" without {format_flag(role)} none" if role in ("lifecycle", "sort_by") else ""
        raise InputError(
            f"--attribute: {column!r} is the {format_role(role)}, and cannot be an attribute{hint}; "
            f"{format_candidates(columns)}"
        )
    kind, decimal_mark = next((_SUFFIXES[suffix] for suffix in suffixes if suffix in _SUFFIXES), (None, None))
    is_confirmed = _CONFIRMATION_SUFFIX in suffixes
    return AttributeSelection(column, get_attribute_name(column, columns), kind, decimal_mark, None, is_confirmed)


def find_unrecorded_attributes(columns: Collection[str], training_options: LogOptions, has_events: bool) -> list[str]:
    """Return the training attributes that are absent from `columns` and that short prefixes may lack."""
    missing = [option for option in training_options.attribute_options if find_column(option.name, columns) is None]
    return [option.name for option in missing if option.is_recorded_late or not has_events]


def resolve_selections(
    columns: Collection[str], options: LogOptions, training_options: LogOptions
) -> dict[str, AttributeSelection]:
    """Return the training log's attributes, then those of the resolved `options`, by column name."""
    selections: dict[str, AttributeSelection] = {}
    for attribute in training_options.attribute_options:
        if (column := find_column(attribute.name, columns)) is None:
            hint = ", or pass --case-table" if attribute.scope == "case" else ""
            raise InputError(
                f"the model was trained with the attribute {attribute.name!r}, but this log has no such column; "
                f"add it, even if it is empty{hint}; {format_candidates(columns)}"
            )
        selections[column] = AttributeSelection(column, attribute.name, attribute.kind, training_options=attribute)
    for text in options.attributes:
        selection = _parse_selection(text, columns, options)
        previous = selections.setdefault(selection.column_name, selection)
        if previous.kind and selection.kind and previous.kind != selection.kind:
            conflict = "the model was trained with it" if previous.training_options else "it is also selected"
            raise InputError(f"--attribute {text}: {conflict} as a {previous.kind}")
        selections[selection.column_name] = replace(
            previous,
            kind=previous.kind or selection.kind,
            decimal_mark=selection.decimal_mark or previous.decimal_mark,
            is_confirmed=selection.is_confirmed or previous.is_confirmed,
        )
    return selections
