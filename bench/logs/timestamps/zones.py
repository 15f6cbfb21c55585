"""Parsing of the UTC offset or time zone abbreviation at the end of a timestamp."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sennbench.logs.text_normalization import match_regex, to_mask
from sennbench.logs.timestamps.parse_error import raise_if_any

_UTC_OFFSET = re.compile(r"(?<=[\dMm]) ?(?:Z|UTC|GMT|(?:UTC|GMT)?([+-])([01]\d):?([0-5]\d)?)$")
_ABBREVIATION = r"(?::\d\d(?:[.,]\d+)?(?: ?[AaPp]M)?) (?P<zone>[A-Z]{3,5}|[ECMP]T)$"
_ABBREVIATIONS_BY_OFFSET = {
    "-10:00": "HST",
    "-09:00": "AKST",
    "-08:00": "PST AKDT",
    "-07:00": "MST PDT",
    "-06:00": "MDT",
    "-05:00": "EST CDT",
    "-04:00": "EDT",
    "-03:00": "BRT",
    "+00:00": "UTC GMT WET",
    "+01:00": "CET MEZ WEST BST",
    "+02:00": "CEST MESZ EET SAST",
    "+03:00": "EEST MSK",
    "+08:00": "HKT SGT AWST",
    "+09:00": "JST KST",
    "+09:30": "ACST",
    "+10:00": "AEST",
    "+10:30": "ACDT",
    "+11:00": "AEDT",
    "+12:00": "NZST",
    "+13:00": "NZDT",
}
_OFFSETS = {name: offset for offset, names in _ABBREVIATIONS_BY_OFFSET.items() for name in names.split()}
# An ambiguous abbreviation is resolved if the column also contains its counterpart from the other season.
_PAIRED_OFFSETS = {("CST", "CDT"): "-06:00", ("AST", "ADT"): "-04:00", ("ADT", "AST"): "-03:00"}
_POSSIBLE_OFFSET = r"(Z|UTC|GMT|[+-][01]\d:?\d\d|:\d\d ?[+-]\d\d|\d{3}[+-]\d\d)$"


def replace_zone_abbreviations(text: pa.Array) -> pa.Array:
    """Replace CET by +01:00. Drop an ambiguous zone such as IST if all values have it: no duration changes."""
    zones = pc.struct_field(pc.extract_regex(text, _ABBREVIATION), "zone")
    names = zones.drop_null().unique().to_pylist()
    offsets = _OFFSETS | {name: offset for (name, partner), offset in _PAIRED_OFFSETS.items() if partner in names}
    for name in names:
        if name not in offsets and (len(names) > 1 or zones.null_count):
            problem = f"has an ambiguous time zone; replace {name} with its UTC offset, such as +05:30"
            raise_if_any(to_mask(pc.equal(zones, name)), problem)
        text = pc.replace_substring_regex(text, f" {name}$", offsets.get(name, ""))
    return text


def split_utc_offsets(text: pa.Array) -> tuple[pa.Array, np.ndarray | None]:
    """Return the text without its UTC offsets, and the offsets in seconds. Each unique suffix is parsed once."""
    suffixes = pc.utf8_slice_codeunits(text, -6).dictionary_encode()
    if not match_regex(suffixes.dictionary, _POSSIBLE_OFFSET).any() or not to_mask(pc.match_substring(text, ":")).any():
        return text, None
    codes = suffixes.indices.to_numpy()
    example_indices = np.zeros(len(suffixes.dictionary), np.int64)
    example_indices[codes] = np.arange(len(text))
    searches = [_UTC_OFFSET.search(value) if ":" in value else None for value in text.take(example_indices).to_pylist()]
    problem = "has no UTC offset, but other values in its column do; specify an offset for all values or for none"
    raise_if_any(np.array([match is None for match in searches])[codes], problem)
    matches = list(filter(None, searches))
    signs = np.array([-1 if match[1] == "-" else 1 for match in matches])
    seconds = signs * [int(match[2] or 0) * 3600 + int(match[3] or 0) * 60 for match in matches]
    widths = np.array([len(match[0]) for match in matches])
    local_text = text
    for width in np.unique(widths):
        local_text = pc.if_else(widths[codes] == width, pc.utf8_slice_codeunits(text, 0, -int(width)), local_text)
    return local_text, seconds[codes].astype(np.int32)
