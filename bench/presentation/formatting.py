"""Text forms of counts, probabilities, durations and dates."""

import math
lazy from collections.abc import Callable, Iterable

import numpy as np

lazy from sennbench.models.data import DAY, HOUR, MINUTE
lazy from sennbench.models.features.types.temporal import is_round_duration, split_duration
lazy from sennbench.models.utils import map_unique

MAX_CLOCK_HORIZON_DAYS = 3  # a date at most this far ahead is shown with its time of day


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def format_percent(probability: float) -> str:
    """Format a predicted probability. It never reads 0% or 100%, since no forecast is certain."""
    return "under 1%" if probability < 0.005 else f"{min(probability, 0.99):.0%}"


def format_hit_rate(rate: float) -> str:
    """Format an observed rate. It reads 0% or 100% only if it is exactly that."""
    return f"{rate if rate in (0, 1) else min(max(rate, 0.01), 0.99):.0%}"


def format_duration(seconds: float) -> str:
    """Round to one unit, as in `3 days` or `1.5 h`."""
    amount, unit = split_duration(seconds)
    unit_names = {DAY: "day" if amount == 1 else "days", HOUR: "h", MINUTE: "min", 1: "s"}
    return f"{amount:,g} {unit_names[unit]}"


def format_exact_duration(seconds: float) -> str:
    """Use as many units as it takes to avoid rounding, as in `1 day 3 h 20 min`."""
    if is_round_duration(seconds):
        return format_duration(seconds)
    parts = (
        f"{seconds // DAY:.0f} {'day' if seconds // DAY == 1 else 'days'}",
        f"{seconds // HOUR % 24:.0f} h",
        f"{seconds // MINUTE % 60:.0f} min",
        f"{np.format_float_positional(round(seconds % MINUTE, 6), trim='-')} s",
    )
    return " ".join(part for part in parts if not part.startswith("0 "))


def format_durations(seconds: np.ndarray, thresholds: Iterable[float] = ()) -> np.ndarray:
    """Round each duration only as far as it stays on its side of all `thresholds`. NaN gives an empty string.

    Beside the condition "less than 3 days", 2.99 days reads `2 days 23 h`, and not `3 days`.
    """
    edges = np.array(sorted(thresholds), float)
    bins = edges.searchsorted(seconds, "right")
    is_known = ~np.isnan(seconds)
    coarse = np.where(seconds < 100, seconds.round(1), round_seconds(seconds))  # fewer distinct values
    rounded = np.full(len(seconds), np.nan)
    rounded[is_known] = map_unique(lambda value: math.prod(split_duration(value)), coarse[is_known])
    rounded = rounded.round(6)
    for resolution in (HOUR, MINUTE, 1, 0):
        is_crossed = (edges.searchsorted(rounded, "right") != bins) & (seconds >= 10 * resolution)
        rounded[is_crossed] = seconds[is_crossed] // resolution * resolution if resolution else seconds[is_crossed]
    return map_unique(lambda value: "" if np.isnan(value) else format_exact_duration(value), rounded)


def format_dates(local_times: np.ndarray, horizons: np.ndarray | float = float("inf")) -> np.ndarray:
    """Format seconds since 1970, with the time of day where the forecast's horizon in seconds is short."""
    has_clock = np.broadcast_to(horizons < MAX_CLOCK_HORIZON_DAYS * DAY, local_times.shape)
    resolutions = np.where(has_clock, MINUTE, DAY)
    seconds, inverse = np.unique(np.nan_to_num(local_times // resolutions * resolutions), return_inverse=True)
    texts = np.datetime_as_string(seconds.astype(np.int64).astype("datetime64[s]"), "m").tolist()
    choices = np.array([(text.partition("T")[0], text.replace("T", " ")) for text in texts], object).reshape(-1, 2)
    return choices[inverse, has_clock.astype(int)]


def round_seconds(seconds: np.ndarray, round_function: Callable = np.round) -> np.ndarray:
    """Round to three significant digits, which hides the last bits: a kernel's result can depend on its batch size."""
    seconds = np.minimum(seconds, 1e9)
    resolutions = 10 ** np.floor(np.log10(np.maximum(seconds, 100)) - 2)
    return round_function(seconds / resolutions) * resolutions


def round_intervals(intervals: np.ndarray) -> np.ndarray:
    """Round (rows, 3) lows, medians and highs outward, so that a fixed wait of 60 days stays inside its interval."""
    return np.column_stack([*map(round_seconds, intervals.T, (np.floor, np.round, np.ceil), strict=True)])


def to_timedeltas(seconds: np.ndarray) -> np.ndarray:
    return seconds.astype("timedelta64[s]").astype("timedelta64[ns]")
