"""Parsing of durations such as 3 days, 48h, 5bd, 1 day 04:00:00 and PT4H."""

import re
from typing import NamedTuple

from sennbench.models.data.time_units import DAY, HOUR, MINUTE

_SECONDS_BY_UNIT = {
    **dict.fromkeys(("w", "wk", "wks", "week", "weeks"), 7 * DAY),
    **dict.fromkeys(("d", "day", "days"), DAY),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), HOUR),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), MINUTE),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
}
_NUMBER = r"\d{1,12}(?:\.\d+|,\d\d?)?"  # 1,000 is ambiguous
_TERM = rf"({_NUMBER}) ?([a-z]+),? ?"
_TERMS_AND_CLOCK = re.compile(rf"(?P<terms>(?:{_TERM})*)(?P<clock>\d{{1,6}}:[0-5]\d(?::[0-5]\d(?:\.\d+)?)?)?")
_BUSINESS_DAYS = re.compile(rf"({_NUMBER}) ?(?:[bw]d|(?:business|working|work) ?days?)")
_ISO_8601 = re.compile(r"p([\d.wd]*)(?:t([\d.hms]+))?")


class Duration(NamedTuple):
    seconds: float
    counts_business_days: bool = False  # the time passes only on business days


def parse_duration(text: str) -> Duration | None:
    """Return None if `text` is no duration. The unit m alone is none, since it may mean months."""
    text = " ".join(text.lower().split())
    if match := _BUSINESS_DAYS.fullmatch(text):
        return Duration(float(match[1].replace(",", ".")) * DAY, counts_business_days=True)
    if match := _ISO_8601.fullmatch(text):
        text = match[1] + (match[2] or "").replace("m", "min")
    if not text or not (match := _TERMS_AND_CLOCK.fullmatch(text)):
        return None
    terms = re.findall(_TERM, match["terms"])
    units = _SECONDS_BY_UNIT | ({"m": MINUTE} if any(unit[0] in "hs" for _, unit in terms) else {})
    if any(unit not in units for _, unit in terms):
        return None
    clock = zip((match["clock"] or "0").split(":"), ("h", "min", "s"), strict=False)
    return Duration(sum(float(amount.replace(",", ".")) * units[unit] for amount, unit in (*terms, *clock)))
