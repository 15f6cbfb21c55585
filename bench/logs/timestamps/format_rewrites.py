"""Normalization of tool-specific timestamp formats to a date, a time and a UTC offset."""

import pyarrow as pa
import pyarrow.compute as pc

from sennbench.logs.text_normalization import normalize_text, replace_regex

# (pattern, replacement), applied in order. Each comment is an example input.
_REWRITES = [
    (r"\s\s+|\t", " "),
    (r"^'", ""),  # '2024-03-13, a spreadsheet's text marker
    (r"(\d|Z) ?(\[[\w/+-]+\]|\([A-Za-z ]+ Time\))$", r"\1"),  # +01:00[Europe/Berlin], GMT+0100 (Central European Time)
    (r"^((?:19|20)\d\d)(\d\d)(\d\d)[T _-]?(\d\d)(\d\d)(\d\d)(\.\d+)?(Z|[+-][\d:]+)?$", r"\1-\2-\3 \4:\5:\6\7\8"),
    (r"^((?:19|20)\d\d)(\d\d)(\d\d)[T _-]?(\d\d)(\d\d)$", r"\1-\2-\3 \4:\5"),  # 202403130905
    (r"^(\d{4}) ?[年년.] ?(\d\d?) ?[月월.] ?(\d\d?)(?:[日일.] ?| |$)", r"\1-\2-\3 "),  # 2024年3月13日, 2024. 3. 13.
    (r"^(\d\d?)\. (\d\d?)\. (\d{4})", r"\1.\2.\3"),  # 13. 3. 2024
    (r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ", ""),
    (r"^([A-Za-z]+ \d\d?) (\d\d?:[\d:.]+(?: \S+)?) (\d{4})$", r"\1 \3 \2"),  # Mar 13 09:05:00 CET 2024
    (r"(?i)(\d)(st|nd|rd|th)\b", r"\1"),
    (r"(?i)\bsept\b", "Sep"),
    (r"(?i)\b([a-z]{3})\. ", r"\1 "),  # Mar. 13, 2024
    (r"(?i),? (at|@|-) (\d\d?:)", r" \2"),  # March 13, 2024 at 9:05
    (r"(\d{4}):(\d\d:\d\d:\d\d)", r"\1 \2"),  # 13MAR2024:09:05:00
    (r"^(\d{4}-\d\d-\d\d)-(\d\d\.\d\d)", r"\1 \2"),  # 2024-03-13-09.05.00
    (r"(?i)(\d) ?([ap])\.? ?m\b\.?", r"\1 \2M"),  # 9:05 a.m.
    (r"(?i) Uhr$", ""),
    (r" \(([A-Z]{2,5}|(?:UTC|GMT)[+-][\d:]+)\)$", r" \1"),  # (UTC+01:00)
    (r"(UTC|GMT)([+-])(\d)(:\d\d)?$", r"\1\20\3\4"),  # GMT+1
    (r" ?(?:UTC|GMT)([+-]\d\d)$", r"\1:00"),
    (r"([+-]\d\d:?\d\d) [A-Z]{3,5}$", r"\1"),  # +0100 CET
]


def rewrite_formats(text: pa.Array) -> pa.Array:
    text = normalize_text(text)
    for pattern, replacement in _REWRITES:
        text = replace_regex(text, pattern, replacement)
    return pc.utf8_trim_whitespace(text)
