"""Parsing of localized numbers: decimal point or comma, digit grouping, currency and percent signs."""

import unicodedata
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sennbench.logs.text_normalization import NULL_WORD, map_masked, match_regex, replace_regex, to_mask

_CURRENCY_CODES = (
    "AED|ARS|AUD|BGN|BRL|CAD|CLP|CNY|COP|CZK|DKK|EGP|HKD|HUF|IDR|ILS|INR|JPY|KRW|MXN|MYR|NGN|NOK|NZD|PLN|RMB|RON|RUB|"
    r"SAR|SEK|SGD|THB|TRY|TWD|UAH|VND|ZAR|kr\.?|Ft|lei|Rs\.?|Rp\.?|S?Fr\."
)
# A currency code needs a space before the digits, since RON7 may be an identifier.
_UNIT = rf"[A-Z]{{0,3}}\p{{Sc}}|%|USD|EUR|GBP|CHF|zł|Kč|[元円원]|\b(?:{_CURRENCY_CODES})(?: |$)"
_ANY_UNIT = r"^\pL{1,5}\.? | \pL{1,5}[.²³]?$"  # 12 kg, R 80
_FULLWIDTH_DIGIT = "[\uff10-\uff19]"
_POSSIBLE_NUMBER = rf"^[(+-]?({_UNIT}|{_ANY_UNIT})?[^A-Za-z]*[0-9-]"


class ParsedNumbers(NamedTuple):
    """Result of `parse_numbers`. Every array has one element per input value."""

    values: np.ndarray  # NaN if missing or not a number
    decimal_mark: str | None  # None if no value determines it
    is_text: np.ndarray  # present, but not a number under either decimal mark
    is_invalid: np.ndarray  # text, or a number whose decimal mark or unit differs from the column's
    is_ambiguous: np.ndarray  # depends on the decimal mark, which is undetermined


def to_finite_floats(column: pa.Array) -> np.ndarray:
    """Cast to float64, with NaN for null and infinite values."""
    values = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(values), values, np.nan)


def _parse_with_mark(text: pa.Array, mark: str) -> np.ndarray:
    separator = "[, '\u2019]" if mark == "." else "[. '\u2019]"
    integer = rf"(\d+|[1-9]\d{{0,2}}({separator}\d\d)*({separator}\d{{3}})+)"  # Indian grouping has pairs of digits
    is_number = pc.match_substring_regex(text, rf"^[+-]?({integer}([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d\d?)?$")
    digits = pc.replace_substring_regex(pc.if_else(is_number, text, None), f"{separator}|^[+]", "")
    return to_finite_floats(pc.replace_substring(digits, ",", "."))


def _strip_units(text: pa.Array, is_present: np.ndarray, allows_any_unit: bool) -> tuple[pa.Array, np.ndarray]:
    """Remove units and rewrite accounting notation. Also return a mask of the units that differ from the first."""
    if not match_regex(text, "[^0-9.,]").any():
        return text, np.zeros(len(text), bool)
    unit = _UNIT
    if allows_any_unit and (match_regex(text, _ANY_UNIT) & match_regex(text, r"\d"))[is_present].all():
        unit = _ANY_UNIT
    units = pc.utf8_trim_whitespace(pc.struct_field(pc.extract_regex(text, f"(?P<unit>{unit})"), "unit"))
    has_other_unit = is_present & to_mask(pc.not_equal(units, pc.first(units.filter(is_present))))
    text = pc.replace_substring_regex(text, f" *(?:{unit}) *", "", max_replacements=1)
    is_zero = is_present & match_regex(text, "^[-–—]+$")  # a unit with a dash, as in $ -
    text = replace_regex(pc.if_else(is_zero, "0", text), r"(\d[.,])[-–—]+$", r"\1")  # 12,- has no cents
    return pc.replace_substring_regex(text, r"^(?:\( *(.+?) *\)|(.+?) ?-|[−–] ?(.+))$", r"-\1\2\3"), has_other_unit


def parse_numbers(
    text: pa.Array, explicit_mark: str | None, default_mark: str | None, allows_any_unit: bool = False
) -> ParsedNumbers:
    """Parse with one decimal mark: `explicit_mark`, else the mark that parses more values, else `default_mark`."""
    text = map_masked(text, match_regex(text, _FULLWIDTH_DIGIT), partial(unicodedata.normalize, "NFKC"))
    mark = explicit_mark or default_mark
    all_false = np.zeros(len(text), bool)
    is_present = ~match_regex(text, NULL_WORD)
    if to_mask(pc.ascii_is_decimal(text))[is_present].all():
        values = to_finite_floats(pc.if_else(is_present, text, None))
        return ParsedNumbers(values, mark, all_false, all_false, all_false)
    if not match_regex(text, _POSSIBLE_NUMBER).any():  # skips the slow patterns for a categorical column
        return ParsedNumbers(np.full(len(text), np.nan), mark, is_present, is_present, all_false)
    text, has_other_unit = _strip_units(text, is_present, allows_any_unit)
    values_by_mark = {candidate: _parse_with_mark(text, candidate) for candidate in ".,"}
    failures = {candidate: is_present & np.isnan(values) for candidate, values in values_by_mark.items()}
    if not explicit_mark and failures["."].sum() != failures[","].sum():
        mark = min(failures, key=lambda candidate: failures[candidate].sum())
    is_ambiguous = all_false if mark else is_present & ~failures["."] & (values_by_mark["."] != values_by_mark[","])
    is_invalid = failures[mark or "."] | has_other_unit
    return ParsedNumbers(values_by_mark[mark or "."], mark, failures["."] & failures[","], is_invalid, is_ambiguous)


def cast_decimals(text: pa.Array, mark: str) -> np.ndarray | None:
    """Parse with a single cast, or return None if a value has more than digits and the decimal `mark`."""
    if mark == ",":
        if to_mask(pc.match_substring(text, ".")).any():
            return None
        text = pc.replace_substring(text, ",", ".")
    try:
        return to_finite_floats(pc.if_else(pc.equal(text, ""), None, text))
    except pa.ArrowInvalid:
        return None
