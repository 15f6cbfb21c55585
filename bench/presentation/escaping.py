"""Escaping of user-supplied text (activity names, case IDs, attribute values) for every output format."""

import json
import re

lazy import numpy as np
lazy import pandas as pd
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from sennbench.models.utils import CONTROL_CHARACTERS, escape_control_characters

_FORMULA_PREFIX = r"^( *[=+\-@\t\r])"
_LATEX_ESCAPES = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "ξ": r"$\xi$",
    "δ": r"$\delta$",
    "×": r"$\times$",
    "†": r"$^\dagger$",
    "‡": r"$^\ddagger$",
    "–": "--",
}


def escape_for_terminal(text: str) -> str:
    """Return `text` as one line without control characters."""
    return escape_control_characters(text)


def escape_for_html(value: object) -> object:
    """Escape the control characters that Jinja's autoescaping passes through; this is Jinja's `finalize` hook."""
    is_markup = hasattr(value, "__html__")  # such as a macro's output, whose values are already escaped
    return escape_for_terminal(value) if isinstance(value, str) and not is_markup else value


def escape_for_markdown(text: str) -> str:
    text = escape_for_terminal(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"([\\`*|~$]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[])", r"\\\1", text)


def escape_for_latex(text: str) -> str:
    return "".join(_LATEX_ESCAPES.get(character, character) for character in escape_for_terminal(text))


def _format_float(number: float) -> str:
    """Round to six significant digits, but at least three decimals, so that a duration keeps its milliseconds."""
    return f"{number:.6g}" if abs(number) < 1000 else f"{number:.3f}".rstrip("0").rstrip(".")


def _to_string_array(values: object) -> pa.Array:
    return pa.array(values, pa.large_string())


def _escape_csv_fields(texts: list[str]) -> pa.Array:
    fields = pc.replace_substring_regex(_to_string_array(texts), _FORMULA_PREFIX, r"'\1")
    if pc.any(pc.match_substring_regex(fields, CONTROL_CHARACTERS.pattern)).as_py():
        # JSON escape sequences keep a field that contains JSON parseable.
        escaped = [CONTROL_CHARACTERS.sub(lambda match: json.dumps(match[0])[1:-1], text) for text in fields.tolist()]
        fields = _to_string_array(escaped)
    quote, separator = _to_string_array(['"', ""])
    quoted = pc.binary_join_element_wise(quote, pc.replace_substring(fields, '"', '""'), quote, separator)
    return pc.if_else(pc.match_substring_regex(fields, '[",]'), quoted, fields)


def _format_csv_column(column: pd.Series) -> pa.Array:
    """Format every unique value once. A missing value becomes an empty field."""
    if column.dtype == object:  # factorize would merge 1 and True
        column = column.astype(str).where(column.notna())
    codes, unique_values = pd.factorize(column)
    if pd.api.types.is_float_dtype(column):
        fields = _to_string_array([_format_float(number) for number in unique_values.tolist()])
    elif pd.api.types.is_integer_dtype(column):
        fields = pa.array(np.asarray(unique_values)).cast(pa.large_string())
    else:
        fields = _escape_csv_fields(unique_values.astype(str).tolist())
    return fields.take(pa.array(codes, mask=codes < 0)).fill_null("")


def format_csv(table: pd.DataFrame) -> str:
    """Serialize `table`, escaping control characters and prefixing spreadsheet formulas with an apostrophe."""
    header = ",".join(_escape_csv_fields([str(name) for name in table.columns]).to_pylist())
    columns = [_format_csv_column(column) for _, column in table.items()]
    lines = pc.binary_join_element_wise(*columns, pa.scalar(",", pa.large_string()))
    return "\n".join([header, *lines.to_pylist(), ""])
