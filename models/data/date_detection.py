"""Recognition of calendar dates in text and in numbers, whatever their format."""

import re

import numpy as np

from sennbench.models.data.time_units import DAY, MICROSECONDS_PER_SECOND

_YEAR = r"(?:19(?!00)|20)\d\d"  # excludes placeholders such as 1900-01-01 and 9999-12-31
_ANY_YEAR = rf"(?:{_YEAR}|\d\d)"
_MONTH = r"(?:0[1-9]|1[0-2])"
_DAY = r"(?:0[1-9]|[12]\d|3[01])"
_MONTH_NAME = (  # English, German, French, Spanish, Portuguese, Italian and Dutch
    r"(?<![^\W\d_])(?:jan(?:uar[iy]?|vier|eiro|v)?|ene(?:ro)?|gennaio|feb(?:ruar[iy]?|rero|braio)?|f[eé]v(?:r|rier)?"
    r"|fevereiro|m[aä]r(?:ch|z|s|zo|ço)?|mr[tz]|maart|a[pbv]r(?:ile?)?|ma[iy]o?|mei|maggio|ju[nl](?:[eyi]|[ih]o)?"
    r"|juin|juil(?:let)?|giugno|luglio|aug(?:ust|ustus)?|août|ago(?:sto)?|sept?|se[pt]?ti?emb(?:er|r[eo])"
    r"|o[ckt]t(?:ob(?:er|re)|ubre)?|outubro|nov(?:i?emb(?:er|r[eo]))?|d[eéi][cz](?:i?emb(?:er|r[eo]))?)(?![^\W\d_])\.?"
)
_GAP = r"(?:[-_/., ]{0,2}| de )"
_COMPACT_DATE = rf"{_YEAR}{_MONTH}{_DAY}(?:\d{{4}}|\d{{6}}|\d{{9}})?|(?:{_DAY}{_MONTH}|{_MONTH}{_DAY}){_YEAR}"
_DATE_FORMS = (
    rf"{_YEAR}[-_/. 年년] ?\d\d?[-_/. 月월] ?\d\d?",
    rf"\d\d?[-_/. ] ?\d\d?[-_/. ] ?{_YEAR}",
    rf"\d\d?[-/]\d\d?[-/]\d\d|{_DAY}[._]{_MONTH}[._]\d\d",  # 1.2.10 is a version
    rf"\d\d?(?:st|nd|rd|th|er)?{_GAP}{_MONTH_NAME}(?:{_GAP}{_ANY_YEAR})?",
    rf"(?:{_YEAR}{_GAP})?{_MONTH_NAME}{_GAP}\d\d?(?:st|nd|rd|th)?{_GAP}{_ANY_YEAR}",
    rf"{_YEAR}{_GAP}{_MONTH_NAME}{_GAP}\d\d?|{_MONTH_NAME}{_GAP}{_YEAR}",
    rf"{_YEAR}(?:[-_/]{_MONTH}|-?W\d\d)|{_MONTH}[/.]{_YEAR}",
    _COMPACT_DATE,
    r"1[3-9]\d{8}(?:\d{3}){0,3}",  # Unix time from 2011 to 2033, in seconds to nanoseconds
)
DATE_PATTERN = re.compile(rf"(?<!\d)(?:{'|'.join(_DATE_FORMS)})(?!\d)", re.IGNORECASE)
_DATE_COLUMN_NAME = re.compile(
    r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))(?i:date|dob|birthday|timestamp|epoch|deadline|fecha|at$|on$)(?![a-z])"
    r"|(?i:datum|(?:due|start|end|birth)date)"
)
_MIN_DATE_FRACTION = 0.8  # of the unique values; the others may be placeholders
_MIN_NAMED_DATE = 10_000
_SPREADSHEET_EPOCH_DAYS = 25_569  # the serial number of 1970-01-01
_MARGIN_DAYS = 730
_DEFAULT_DAY_RANGE = (12_000, 28_000)  # 2002 to 2046, for the Unix times of a log without timestamps
_SAMPLE_SIZE = 200


def contains_date_numbers(name: str, numbers: np.ndarray, timestamps: np.ndarray | None) -> bool:
    """Return whether the column `name` holds dates as YYYYMMDD, Unix times or day serials near `timestamps` (µs)."""
    unique = np.unique(numbers[numbers > 0])
    if not len(unique):
        return False
    if _DATE_COLUMN_NAME.search(name) and np.median(unique) >= _MIN_NAMED_DATE:
        return True
    sample = unique[:: 1 + len(unique) // _SAMPLE_SIZE]
    # A number loses the leading zero of DDMMYYYY.
    masks = [np.array([bool(re.fullmatch(_COMPACT_DATE, f"{number:08.0f}")) for number in sample])]
    days = np.array(_DEFAULT_DAY_RANGE, float)
    ranges = []
    if timestamps is not None and len(timestamps):
        days = np.array([timestamps.min(), timestamps.max()]) / (DAY * MICROSECONDS_PER_SECOND)
        days += (-_MARGIN_DAYS, _MARGIN_DAYS)
        ranges = [days, days + _SPREADSHEET_EPOCH_DAYS]
    ranges += [days * DAY * 1000.0**exponent for exponent in range(4)]
    masks += [(low <= sample) & (sample <= high) for low, high in ranges]
    return any(mask.mean() >= _MIN_DATE_FRACTION for mask in masks)
