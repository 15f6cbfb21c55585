"""Escaping of the characters that a terminal would interpret instead of display."""

import re

# Includes Unicode line separators and bidirectional overrides.
CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def escape_control_characters(text: str) -> str:
    """Replace control characters, line separators and bidirectional overrides with Python escape sequences."""
    return CONTROL_CHARACTERS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def escape_lines(text: str) -> str:
    """Escape every control character except the line feed."""
    return "\n".join(map(escape_control_characters, text.split("\n")))
