"""Inference of the strptime pattern of a column of dates."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from sennbench.logs.timestamps.parse_error import TimestampParseError, raise_if_any

NAT = np.iinfo(np.int64).min
_DAY_MONTH_ORDERS = (("%d", "%m"), ("%m", "%d"))
_NUMERIC_PATTERNS = [
    *(separator.join(("%Y", "%m", "%d")) for separator in ("-", "/", ".", "")),
    *(separator.join((*order, year)) for year in ("%Y", "%y") for separator in "/.-" for order in _DAY_MONTH_ORDERS),
    *(separator.join(("%y", "%m", "%d")) for separator in "-/."),
]
_MONTH_NAME_PATTERNS = [
    weekday + day.replace("%b", month) + year
    for year in ("%Y", "%y")
    for day in ("%d %b ", "%d-%b-", "%d/%b/", "%d%b", "%d %b, ", "%d. %b ", "%b %d, ", "%b %d ", "%b-%d-", "%b/%d/")
    for month in ("%b", "%B")
    for weekday in ("", "%a, ", "%A, ")
] + ["%Y-%b-%d", "%Y %b %d", "%Y/%b/%d"]


def parse_with_pattern(text: pa.Array, pattern: str) -> np.ndarray:
    """Return microseconds since 1970, with NAT for the values that do not match the strptime `pattern`."""
    parsed = pd.to_datetime(text.to_pandas(), format=pattern, errors="coerce")
    if parsed.dtype.kind != "M" or parsed.dt.tz is not None:
        raise ValueError("a time zone must come last, after the time")
    return parsed.dt.as_unit("us").to_numpy().view(np.int64)


def _has_shape(date: str, pattern: str) -> bool:
    regexes = {"%Y": r"\d{4}", "%y": r"\d\d", "%m": r"\d\d?", "%d": r"\d\d?"}
    return bool(re.fullmatch(re.sub("%.", lambda code: regexes.get(code[0], "[A-Za-z]+"), re.escape(pattern)), date))


def _count_years(dates: np.ndarray) -> int:
    return len(np.unique(dates[dates != NAT].view("datetime64[us]").astype("datetime64[Y]")))


def _prefer_year_last(candidates: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Drop the %y-first patterns that give more distinct years than a %y-last pattern, as for 13/03/24, 14/03/24."""
    year_last = [dates for pattern, dates in candidates.items() if pattern.endswith("%y")]
    min_year_count = min((_count_years(dates) for dates in year_last if (dates != NAT).mean() > 0.5), default=np.inf)
    return {
        pattern: dates
        for pattern, dates in candidates.items()
        if not pattern.startswith("%y") or _count_years(dates) <= min_year_count
    }


def infer_date_format(unique_dates: pa.Array, codes: np.ndarray) -> tuple[np.ndarray, str]:
    """Return `unique_dates` in microseconds since 1970, and the pattern that parses all. `codes` has one per row."""
    first_date = unique_dates[0].as_py()
    patterns = _MONTH_NAME_PATTERNS if re.search("[A-Za-z]", first_date) else _NUMERIC_PATTERNS
    patterns = [pattern for pattern in patterns if _has_shape(first_date, pattern)]
    candidates = {pattern: parse_with_pattern(unique_dates, pattern) for pattern in patterns}
    candidates = _prefer_year_last({pattern: dates for pattern, dates in candidates.items() if (dates != NAT).any()})
    if not candidates:
        raise TimestampParseError(0, "is not in a recognized date format; pass a pattern with --date-format")
    best_pattern = max(candidates, key=lambda pattern: (candidates[pattern] != NAT)[codes].sum())
    problem = f"does not match its column's date format, {best_pattern}; correct it, or pass another --date-format"
    raise_if_any((candidates[best_pattern] == NAT)[codes], problem)
    for pattern, dates in candidates.items():
        if (dates != NAT).all():
            problem = (
                f"is ambiguous, because its whole column matches both {best_pattern} and {pattern}; "
                f"pass --date-format {best_pattern} or --date-format {pattern}"
            )
            raise_if_any((dates != candidates[best_pattern])[codes], problem)
    return candidates[best_pattern], best_pattern
