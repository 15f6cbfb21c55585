"""Arrow string columns: conversion from cells of any type, normalization and dictionary encoding."""

from collections.abc import Callable, Iterable
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sennbench.models.data import INVISIBLE_CHARACTERS, normalize_name

_MIN_INEXACT_FLOAT = 1e15  # a spreadsheet stores 15 significant digits
_ZERO_FRACTION = r"^(-?\d+)[.,]00?$"
# Null markers of databases, pandas and spreadsheets, such as NULL, <<NULL>>, \N, (blank) and #N/A.
NULL_MARKER = (
    r"(?i)^([<(\[{*#_]*(null|nan|nat)[>)\]}*#_!]*|[<(\[{]+(na|n/a|none|blank|empty|missing|no value)[>)\]}]+|\\n"
    r"|#(n/a|nv|div/0!|value!|ref!|num!|name\?))$"
)
# These are valid categories, but among numbers or dates they are missing values.
NULL_WORD = r"(?i)^(|n[./]?a\.?|k\. ?a\.|none|nil|missing|unknown|undefined|-{1,3}|[–—?.#]|-?inf)$"
_UNICODE_SPACE = "[\u00a0\u2000-\u200a\u202f\u205f]"


def to_mask(booleans: pa.Array) -> np.ndarray:
    """Convert an Arrow boolean array to NumPy, with False for null."""
    return booleans.fill_null(False).to_numpy(zero_copy_only=False)


def match_regex(text: pa.Array, pattern: str) -> np.ndarray:
    """Return a mask of the values that contain a match of the RE2 `pattern`."""
    return to_mask(pc.match_substring_regex(text, pattern))


def replace_regex(text: pa.Array, pattern: str, replacement: str) -> pa.Array:
    """Replace every match, or return `text` itself if there is none: matching is much faster than replacing."""
    return pc.replace_substring_regex(text, pattern, replacement) if match_regex(text, pattern).any() else text


def map_masked(text: pa.Array, mask: np.ndarray, transform: Callable[[str], str]) -> pa.Array:
    """Apply `transform` to the values where `mask` is true. Return `text` itself if there is none."""
    if not mask.any():
        return text
    replacements = [transform(value) for value in text.filter(mask).to_pylist()]
    return pc.replace_with_mask(text, pa.array(mask), pa.array(replacements, pa.string()))


def normalize_text(text: pa.Array) -> pa.Array:
    """Remove invisible characters, replace Unicode spaces by U+0020, convert to NFC and trim."""
    if not to_mask(pc.string_is_ascii(text)).all():
        text = replace_regex(replace_regex(text, INVISIBLE_CHARACTERS.pattern, ""), _UNICODE_SPACE, " ")
        text = pc.utf8_normalize(text, "NFC")
    return pc.utf8_trim_whitespace(text)


def strip_zero_fraction(text: pa.Array) -> pa.Array:
    """Convert 1001.0, as a spreadsheet or pandas writes an integer id, to 1001."""
    return replace_regex(text, _ZERO_FRACTION, r"\1")


def deduplicate_values(codes: np.ndarray, values: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Convert indices into `values` to indices into its unique values, which keep their order."""
    encoded = values.dictionary_encode()
    return encoded.indices.to_numpy().astype(np.int64)[codes], encoded.dictionary


def factorize_text(column: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Return a code per row and the unique normalized values, in order of first appearance."""
    encoded = column.cast(pa.string()).fill_null("").dictionary_encode()
    codes = encoded.indices.to_numpy()
    values = normalize_text(encoded.dictionary)
    return (codes.astype(np.int64), values) if values.equals(encoded.dictionary) else deduplicate_values(codes, values)


def merge_spellings(
    codes: np.ndarray, values: pa.Array, normalize: Callable[[str], str] = normalize_name
) -> tuple[np.ndarray, pa.Array]:
    """Merge the values that are equal under `normalize` into their most frequent spelling."""
    names = values.to_pylist()
    keys = [normalize(name) for name in names]
    if len(set(keys)) == len(keys):
        return codes, values
    spelling_by_key: dict[str, str] = {}
    for _, name, key in sorted(zip(-np.bincount(codes, minlength=len(names)), names, keys, strict=True)):
        spelling_by_key.setdefault(key, name)
    return deduplicate_values(codes, pa.array([spelling_by_key[key] for key in keys], pa.string()))


def _decode_bytes(value: bytes) -> str:
    """Decode UTF-8 text. Other bytes, such as a binary UUID, become hexadecimal."""
    try:
        return value.decode()
    except UnicodeError:
        return value.hex()


def format_cell(value: Any) -> str:
    if value is None or value is pd.NaT or value is pd.NA:
        return ""
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, bytes):
        return _decode_bytes(value)
    if not isinstance(value, float):
        return str(value)
    if np.isnan(value):
        return ""
    if abs(value) >= _MIN_INEXACT_FLOAT:  # the exponent signals that digits may be lost
        return f"{value:.14E}"
    return str(int(value)) if value.is_integer() else str(value)


def format_cells(cells: Iterable[Any]) -> pa.Array:
    return pa.array([format_cell(cell) for cell in cells], pa.string())


def cast_to_text(column: pa.Array) -> pa.Array:
    if pa.types.is_duration(column.type):  # H:MM:SS, which may be a time of day
        return format_cells(column.cast(pa.duration("us"), safe=False).to_pylist())
    # Arrow's cast writes a 12-digit float with an exponent, and ignores daylight saving time after 2037.
    if pa.types.is_floating(column.type) or getattr(column.type, "tz", None):
        return format_cells(column.to_pylist())
    return column.cast(pa.string())


def is_missing_date(column: pa.Array) -> np.ndarray:
    """Return a mask of the values that are blank, a null marker, or a zero date such as 0000-00-00."""
    if not pa.types.is_string(column.type):
        return is_blank(column)
    # Only the few values that are short or start with two zeros can match.
    is_missing = to_mask(column.is_null())
    is_candidate = to_mask(pc.or_(pc.less(pc.binary_length(column), 16), pc.starts_with(column, "00")))
    is_candidate |= to_mask(pc.starts_with(column, " "))
    candidates = pc.utf8_trim_whitespace(column.filter(is_candidate)).dictionary_encode()
    is_null = match_regex(candidates.dictionary, f"{NULL_MARKER}|{NULL_WORD}|^00[0 .:/-]{{6,}}$")
    is_missing[is_candidate] = is_null[candidates.indices.to_numpy()]
    return is_missing


def is_blank(column: pa.Array) -> np.ndarray:
    """Return a mask of the values that are null, empty or whitespace."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if not pa.types.is_string(column.type):
        return to_mask(column.is_null())
    return to_mask(pc.or_kleene(column.is_null(), pc.or_(pc.equal(column, ""), pc.utf8_is_space(column))))
