"""Time units, and the conversion of timestamps to pandas."""

from datetime import timedelta, timezone

import numpy as np
lazy import pandas as pd

MICROSECONDS_PER_SECOND = 1_000_000
MINUTE, HOUR, DAY = 60, 3600, 86_400  # seconds
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_DAYLIGHT_SAVING_ZONES = ("CET", "WET", "EET", "EST5EDT", "CST6CDT", "MST7MDT", "PST8PDT")


def to_zoned_series(timestamps: np.ndarray, utc_offsets: np.ndarray | None) -> pd.Series:
    """Convert UTC microseconds to a series in one zone or, if none matches all `utc_offsets`, of mixed offsets."""
    naive = pd.Series(timestamps.astype("datetime64[us]"))
    if utc_offsets is None:
        return naive
    utc = naive.dt.tz_localize("UTC")
    local = naive + utc_offsets.astype("timedelta64[s]")
    fixed_zones = {offset: timezone(timedelta(seconds=int(offset))) for offset in np.unique(utc_offsets)}
    for zone in fixed_zones.values() if len(fixed_zones) == 1 else _DAYLIGHT_SAVING_ZONES:
        if ((zoned := utc.dt.tz_convert(zone)).dt.tz_localize(None) == local).all():
            return zoned
    parts = [utc[utc_offsets == offset].dt.tz_convert(zone).astype(object) for offset, zone in fixed_zones.items()]
    return pd.concat(parts).sort_index()
