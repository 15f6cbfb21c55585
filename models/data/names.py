"""Comparison of activity, category and column names across spellings."""

import re
import unicodedata
from fnmatch import fnmatchcase

WILDCARD = "*"
INVISIBLE_CHARACTERS = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")


def normalize_name(name: str) -> str:
    """Return a key that ignores letter case, character width, Unicode form and spacing.

    A single letter is a code and keeps its case: generated logs have both an `e` and an `E`.
    """
    if not name.isascii():
        name = unicodedata.normalize("NFKC", INVISIBLE_CHARACTERS.sub("", name))
    name = " ".join(name.split())
    return name if len(name) == 1 else unicodedata.normalize("NFKC", name.casefold())


def match_pattern(pattern: str, *names: str) -> bool:
    """Return whether `pattern` has a wildcard and matches any of `names`. Every other character stands for itself."""
    escaped = re.sub(r"[?\[]", r"[\g<0>]", normalize_name(pattern).lower())
    return WILDCARD in pattern and any(fnmatchcase(normalize_name(name).lower(), escaped) for name in names)
