"""The four time features of the paper's section 4.1, one input each, and the rounding of durations."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from sennbench.models.data import DAY, HOUR, MICROSECONDS_PER_SECOND, MINUTE, WEEKDAYS, Log
from sennbench.models.features.types.categorical import CategoricalFeature
from sennbench.models.features.types.numeric import NumericFeature
from sennbench.models.utils import stored

DURATION_QUANTILE_COUNT = 24
STANDARD_DURATIONS = (
    *(1, 10, 30),
    *(MINUTE * count for count in (1, 2, 5, 10, 15, 30)),
    *(HOUR * count for count in (1, 2, 3, 4, 6, 8, 12, 18, 24, 36)),
    *(DAY * count for count in (2, 3, 4, 5, 6, 7, 10, 14, 21, 30, 45, 60, 90, 120, 180, 365, 730)),
)


def _choose_unit(seconds: float) -> int:
    return DAY if seconds >= 2 * DAY else HOUR if seconds >= HOUR else MINUTE if seconds >= MINUTE else 1


def split_duration(seconds: float) -> tuple[float, int]:
    """Return a duration's rounded amount and its unit in seconds. Only amounts below 10 keep a decimal."""

    def round_amount(unit: int) -> float:
        return round(seconds / unit, 1 if seconds < 10 * unit else 0)

    unit = _choose_unit(seconds)
    unit = _choose_unit(round_amount(unit) * unit)  # rounding may reach the next unit
    return (1, DAY) if round_amount(unit) * unit == DAY else (round_amount(unit), unit)


def is_round_duration(seconds: float) -> bool:
    """Return whether `split_duration` is exact for `seconds`."""
    unit = _choose_unit(seconds)
    return seconds * (10 if seconds < 10 * unit else 1) % unit == 0


def round_duration(seconds: float) -> float:
    """Round to a whole number of the duration's unit, with at most two significant digits."""
    unit = _choose_unit(seconds)
    return float(f"{round(seconds / unit):.2g}") * unit


def compute_duration_edges(seconds: np.ndarray) -> tuple[float, ...]:
    quantiles = np.quantile(seconds, np.arange(1, DURATION_QUANTILE_COUNT) / DURATION_QUANTILE_COUNT)
    edges = {*map(float, STANDARD_DURATIONS), *map(round_duration, quantiles)}
    longest = seconds.max()
    return tuple(sorted(edge for edge in edges if 0 < edge <= longest))


def compute_time_features(log: Log) -> np.ndarray:
    """Return (events, 4): seconds since the case's start, the previous event and local midnight; weekday, Monday 0."""
    if log.local_timestamps is None:
        return np.zeros((len(log.activity_codes), 4))
    days, since_midnight = np.divmod(log.local_timestamps, DAY * MICROSECONDS_PER_SECOND)
    weekdays = (days + 3) % 7  # 1 January 1970 was a Thursday
    since_previous = np.roll(log.waiting_times, 1)
    return np.column_stack([log.elapsed_times, since_previous, since_midnight / MICROSECONDS_PER_SECOND, weekdays])


@dataclass(frozen=True)
class SecondsFeature(NumericFeature):
    """A non-negative number of seconds with a resolution of one microsecond. Its input is the value over `scale`."""

    scale: float = stored("scale", 1.0)

    width = 1

    def encode(self, values: np.ndarray, inputs: np.ndarray) -> None:
        inputs[:, 0] = values / self.scale

    def decode(self, inputs: np.ndarray) -> np.ndarray:
        return np.round(inputs[:, 0].astype(float) * self.scale, 6)

    def quantize(self, values: np.ndarray) -> np.ndarray:
        return np.maximum(super().quantize(values), 0)

    def get_previous_value(self, value: float) -> float:
        return round(value - 1 / MICROSECONDS_PER_SECOND, 6)

    def get_next_value(self, value: float) -> float:
        return round(value + 1 / MICROSECONDS_PER_SECOND, 6)


class DurationFeature(SecondsFeature):
    def _list_fine_edges(self) -> list[float]:
        tenths = [tenth * unit // 10 for unit in (DAY, HOUR, MINUTE) for tenth in range(10, 100)]
        whole = [count * unit for unit in (DAY, HOUR, MINUTE, 1) for count in (*range(1, 100), *range(100, 1000, 10))]
        return [edge for edge in {*tenths, *whole} if is_round_duration(edge)]

    def to_json_value(self, value: float) -> Any:
        return float(value)

    def to_display_number(self, value: float) -> float:
        return split_duration(value)[0]


@dataclass(frozen=True)
class TimeOfDayFeature(SecondsFeature):
    edges: tuple[float, ...] = stored("edges", tuple(range(HOUR, DAY, HOUR)))
    scale: float = stored("scale", DAY)

    def _list_fine_edges(self) -> list[float]:
        return list(range(10 * MINUTE, DAY, 10 * MINUTE))

    def to_json_value(self, value: float) -> Any:
        return f"{value // HOUR:02.0f}:{value // MINUTE % 60:02.0f}:{value // 1 % 60:02.0f}"

    def to_display_number(self, value: float) -> float:
        return 100 * (value // HOUR) + value // MINUTE % 60


@dataclass(frozen=True)
class WeekdayFeature(CategoricalFeature):
    names: tuple[Any, ...] = stored("names", WEEKDAYS)
    frequent_count: int = stored("common", 7)

    has_binary_inputs: ClassVar[bool] = False
    bin_count = 7
    width = 1

    def encode(self, values: np.ndarray, inputs: np.ndarray) -> None:
        inputs[:, 0] = values / 6

    def decode(self, inputs: np.ndarray) -> np.ndarray:
        return np.clip(np.round(inputs[:, 0] * 6.0), 0, 6)
