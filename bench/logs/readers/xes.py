"""XES reader that preserves UTC offsets, and applies the declared types, global defaults and classifiers."""

import re
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sennbench.logs import limits
from sennbench.logs.readers.column_mapping import format_flag
from sennbench.logs.readers.raw_log import CASE_PREFIX, ExtraColumn, RawLog, RowLocator
from sennbench.logs.readers.table_shapes import OBJECT_CENTRIC_PROBLEM
from sennbench.logs.readers.xml_tags import XmlElements, parse_xml
from sennbench.logs.text_normalization import is_blank, to_mask
from sennbench.models.data import AttributeKind, LogOptions, normalize_name
from sennbench.models.utils import InputError, format_names

_STANDARD_KEYS = {"activity": "concept:name", "timestamp": "time:timestamp", "lifecycle": "lifecycle:transition"}
_TRACE_DEPTH, _EVENT_DEPTH = 2, 3
_NUMERIC_TYPES = {"int", "float"}
_NESTED_TYPES = {"container", "list"}
# Tools declare a global for every mandatory key, and write one of these as its value.
_PLACEHOLDER_DEFAULT = re.compile(r"(?i)|unknown|default|_*invalid_*|string|name|(1970-01-01|1969-12-31)T.*")


@dataclass(frozen=True)
class _AttributeTable:
    """The attributes of all traces, or of all events."""

    elements: XmlElements
    row_count: int
    row_indices: np.ndarray  # (attributes,) index of the trace or event
    tag_codes: np.ndarray  # (attributes,)
    default_tag_codes: dict[str, int]  # by key

    @cached_property
    def _key_codes(self) -> np.ndarray:
        return self.elements.keys.indices.to_numpy()[self.tag_codes]

    @cached_property
    def keys(self) -> list[str]:
        """The keys in order of first appearance, then those that only have a default."""
        keys = self.elements.keys.dictionary.take(pc.unique(self._key_codes)).to_pylist()
        return list(filter(None, dict.fromkeys([*keys, *self.default_tag_codes])))

    def _get_tag_codes(self, key: str) -> pa.Array:
        indices = np.flatnonzero(self._key_codes == pc.index(self.elements.keys.dictionary, key).as_py())
        tag_codes = np.full(self.row_count, self.default_tag_codes.get(key, -1), np.int32)
        tag_codes[self.row_indices[indices]] = self.tag_codes[indices]
        return pa.array(tag_codes, mask=tag_codes < 0)

    def get_values(self, key: str) -> pa.Array:
        return self.elements.values.take(self._get_tag_codes(key)).cast(pa.string())

    def get_declared_kind(self, key: str) -> AttributeKind | None:
        """Return None if the elements disagree. Raise InputError for a container or a list."""
        tag_codes = self._get_tag_codes(key).drop_null().unique()
        # pm4py writes a missing value of any type as the float nan.
        is_present = ~to_mask(pc.is_in(self.elements.values.take(tag_codes), pa.array(["nan", "NaN", ""])))
        types = set(self.elements.names.take(tag_codes.filter(is_present)).unique().to_pylist())
        if types & _NESTED_TYPES:
            raise InputError(
                f"the attribute {key!r} is nested (a <{min(types & _NESTED_TYPES)}>), so it has no single value; "
                "export the value that you need as a top-level attribute"
            )
        if not types & _NUMERIC_TYPES or key.startswith("org:"):  # the standard declares org:* as strings
            return "category" if types else None
        return "number" if types <= _NUMERIC_TYPES else None


def _find_children(elements: XmlElements, parent_indices: np.ndarray, depth: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the element indices of the children of `parent_indices`, which are at `depth`, and each one's parent."""
    parent_numbers = np.zeros(len(elements.depths), np.int32)
    parent_numbers[parent_indices] = np.arange(1, len(parent_indices) + 1)
    is_at_depth = elements.depths == depth
    child_indices = np.flatnonzero(elements.depths == depth + 1)
    parents = parent_numbers[is_at_depth][np.cumsum(is_at_depth, dtype=np.int32)[child_indices] - 1] - 1
    return child_indices[parents >= 0], parents[parents >= 0]


def _read_defaults(header: XmlElements, scope: str) -> dict[str, int]:
    """Return the tag code of each global default. A case id or a timestamp is never filled in."""
    global_indices = np.flatnonzero(header.has_name("global") & (header.depths == _TRACE_DEPTH))
    scopes = [key or "event" for key in header.keys.take(header.tag_codes[global_indices]).to_pylist()]
    indices, _ = _find_children(header, global_indices[np.array(scopes, str) == scope], _TRACE_DEPTH)
    excluded_key = "concept:name" if scope == "trace" else _STANDARD_KEYS["timestamp"]
    return {
        key: int(code)
        for code in header.tag_codes[indices]
        if (key := header.keys[code].as_py()) != excluded_key
        and not _PLACEHOLDER_DEFAULT.fullmatch(header.values[code].as_py() or "")
    }


def _read_classifiers(header: XmlElements, event_keys: list[str]) -> dict[str, list[str]]:
    """Return the keys of each classifier by name. A key with spaces may or may not be quoted."""
    known_keys = [re.escape(key) + r"(?!\S)" for key in sorted(event_keys, key=len, reverse=True)]
    key_pattern = "|".join(["'[^']+'", *known_keys, r"\S+"])
    classifiers = {
        header.keys[code].as_py(): [key.strip("'") for key in re.findall(key_pattern, keys)]
        for code in header.tag_codes[header.has_name("classifier")]
        if (keys := header.values[code].as_py())
    }
    return {name: keys for name, keys in classifiers.items() if keys and set(keys) <= set(event_keys)}


def _check_structure(elements: XmlElements, is_event: np.ndarray) -> None:
    if (root_name := elements.names[elements.tag_codes[0]].as_py()) != "log":
        raise InputError(f"the file contains no events: its XML root element is <{root_name}>, but XES requires <log>")
    if (elements.has_name("objects") | elements.has_name("object-types")).any():
        raise InputError(OBJECT_CENTRIC_PROBLEM)
    if len(indices := np.flatnonzero(is_event & (elements.depths == _TRACE_DEPTH))):
        raise InputError(f"{elements.locate(indices, 0)}: an <event> element is outside any <trace>")


def _make_case_ids(trace_names: pa.Array) -> pa.Array:
    """Return one id per trace, using the trace number if no trace has a name or if a name is repeated."""
    if is_blank(trace_names).all():
        return pa.array(np.arange(1, len(trace_names) + 1)).cast(pa.string())
    if len(trace_names.unique()) == len(trace_names):
        return trace_names
    first_indices: dict[str, int] = {}
    case_ids = [
        f"{name} (trace {index + 1})" if name and first_indices.setdefault(name, index) != index else name
        for index, name in enumerate(trace_names.to_pylist())
    ]
    return pa.array(case_ids, pa.string())


def _apply_classifier(options: LogOptions, classifiers: dict[str, list[str]], event_keys: list[str]) -> LogOptions:
    """Replace a classifier's name in `options.activity` by KEY+KEY, which also applies to files without classifiers."""
    keys = {normalize_name(name): keys for name, keys in classifiers.items()}.get(
        normalize_name(options.activity or "")
    )
    if not keys or options.activity in event_keys:
        return options
    lifecycle_key = _STANDARD_KEYS["lifecycle"]
    activity_keys = [key for key in keys if key != lifecycle_key] or keys
    if (lifecycle_key not in keys or keys == activity_keys) and not (options.lifecycle or options.only_lifecycle):
        options = replace(options, lifecycle="none")
    return replace(options, activity="+".join(activity_keys))


def _read_role(events: _AttributeTable, name: str) -> pa.Array | None:
    """Return the values of the key `name`, or of KEY+KEY joined. Return None if no event has one."""
    keys = [name] if name in events.keys else name.split("+")
    if not set(keys) <= set(events.keys):
        return None
    columns = list(map(events.get_values, keys))
    values = pc.binary_join_element_wise(*columns, "+", null_handling="replace") if len(keys) > 1 else columns[0]
    return values if pc.max(pc.binary_length(values)).as_py() else None


def _read_roles(
    events: _AttributeTable, options: LogOptions, training_options: LogOptions, classifier_hint: str
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the key and the column of each role that the events have. Without events, every role is present."""
    role_keys = {}
    role_columns = {}
    for role in (*_STANDARD_KEYS, "sort_by"):
        explicit_key = getattr(options, role)
        keys = [explicit_key] if explicit_key else [getattr(training_options, role), _STANDARD_KEYS.get(role)]
        for key in (key for key in keys if key not in (None, "none")):
            if not events.row_count:
                role_columns[role] = pa.array([], pa.string())
            elif (column := _read_role(events, key)) is not None:
                role_keys[role] = key
                role_columns[role] = column
                break
            elif explicit_key:
                hint = classifier_hint if role == "activity" else ""
                raise InputError(f"{format_flag(role)}: no event has the attribute {explicit_key!r}{hint}")
    if "activity" not in role_columns:
        if events.row_count > 1:
            remedy = "name the attribute that contains the activity with --activity"
            raise InputError(f"no event has a concept:name; {remedy}{classifier_hint}")
        role_columns["activity"] = pa.array(["(unnamed)"] * events.row_count, pa.string())
    return role_keys, role_columns


def _make_columns(table: _AttributeTable, locate_row: RowLocator) -> dict[str, ExtraColumn]:
    return {
        key: ExtraColumn(partial(table.get_values, key), locate_row, partial(table.get_declared_kind, key), ".")
        for key in table.keys
    }


def read_xes(stream: IO[bytes], options: LogOptions, training_options: LogOptions) -> RawLog:
    elements = parse_xml(stream, options.encoding)
    is_event = elements.has_name("event")
    _check_structure(elements, is_event)
    trace_indices = np.flatnonzero(elements.has_name("trace") & (elements.depths == _TRACE_DEPTH))
    header_length = trace_indices[0] if len(trace_indices) else None
    header = replace(elements, tag_codes=elements.tag_codes[:header_length], depths=elements.depths[:header_length])
    child_indices, child_traces = _find_children(elements, trace_indices, _TRACE_DEPTH)
    is_event = is_event[child_indices]
    event_indices = child_indices[is_event]
    event_traces = child_traces[is_event]
    limits.check_event_count(len(event_indices))
    tag_codes = elements.tag_codes[child_indices[~is_event]]
    traces = _AttributeTable(
        elements, len(trace_indices), child_traces[~is_event], tag_codes, _read_defaults(header, "trace")
    )
    child_indices, child_events = _find_children(elements, event_indices, _EVENT_DEPTH)
    events = _AttributeTable(
        elements, len(event_indices), child_events, elements.tag_codes[child_indices], _read_defaults(header, "event")
    )

    classifiers = _read_classifiers(header, events.keys)
    options = _apply_classifier(options, classifiers, events.keys)
    classifier_hint = f"; the file's classifiers are {format_names(list(classifiers))}" if classifiers else ""
    role_keys, role_columns = _read_roles(events, options, training_options, classifier_hint)
    case_key = (options.case or "concept:name").removeprefix(CASE_PREFIX)
    trace_names = traces.get_values(case_key)
    if options.case and len(trace_names) and is_blank(trace_names).all():
        raise InputError(f"--case: no trace has the attribute {options.case!r}")
    locate_event = partial(elements.locate, event_indices)
    trace_columns = _make_columns(traces, partial(elements.locate, trace_indices))
    event_columns = _make_columns(events, locate_event)
    return RawLog(
        case=_make_case_ids(trace_names).take(event_traces),
        **role_columns,
        extra_columns={
            **{
                CASE_PREFIX + key: column.take(event_traces) for key, column in trace_columns.items() if key != case_key
            },
            **{key: column for key, column in event_columns.items() if key not in role_keys.values()},
        },
        locate_row=locate_event,
        resolved_options=replace(options, case=CASE_PREFIX + case_key, **role_keys),
        omits_empty_columns=True,
        classifiers=tuple(classifiers),
    )
