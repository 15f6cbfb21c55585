"""Operational time: clocks that run fast in the hours of the week in which events happen, and slowly in the others."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sennbench.models.data import DAY, HOUR
from sennbench.models.data.working_days import WorkingWeek
from sennbench.models.training import count_classes
from sennbench.models.utils import stored

WEEK = 7 * DAY
HOURS_PER_WEEK = WEEK // HOUR
POOLED_PRIOR_WEIGHT = 100  # events with the weekly profile of all clocks
UNIFORM_PRIOR_WEIGHT = 50  # events spread evenly over the week; it keeps every clock invertible


def _list_holidays(working_week: WorkingWeek) -> tuple[float, ...]:
    return tuple(working_week.calendar.holidays.astype(float) * DAY)


@dataclass(frozen=True, eq=False)
class WeeklyClocks:
    """Local times are seconds since 1970 on the wall clock. A week without holidays is as long on every clock."""

    shares: np.ndarray = stored("shares")  # (clocks, hours of the week) of the events
    holidays: tuple[float, ...] = ()  # ascending local midnights; every clock stops for the day that follows each

    @classmethod
    def fit(
        cls, clocks: np.ndarray, local_times: np.ndarray, clock_count: int, working_week: WorkingWeek
    ) -> WeeklyClocks:
        """Weight each hour of the week by the inverse of the share of its days that were not holidays."""
        holidays = _list_holidays(working_week)
        first_day, last_day = np.quantile(local_times // DAY, [0, 1]).astype(np.int64) if len(local_times) else (0, 0)
        days = np.arange(first_day, last_day + 1)
        day_counts = np.bincount(days % 7, minlength=7)
        working_counts = np.bincount(days % 7, ~np.isin(days * DAY, holidays), 7)
        weights = day_counts / working_counts.clip(1)
        hours = (local_times % WEEK // HOUR).astype(np.int64)
        counts = count_classes(clocks, hours, weights[hours // 24], (clock_count, HOURS_PER_WEEK))
        pooled = counts.sum(axis=0) + UNIFORM_PRIOR_WEIGHT / HOURS_PER_WEEK
        counts = counts + POOLED_PRIOR_WEIGHT * pooled / pooled.sum()
        return cls((counts / counts.sum(axis=1, keepdims=True)).astype(np.float32), holidays)

    def with_holidays(self, working_week: WorkingWeek) -> WeeklyClocks:
        return replace(self, holidays=_list_holidays(working_week))

    @cached_property
    def _cumulative_shares(self) -> np.ndarray:
        """(clocks × hours + 1,) ascending; clock `i` runs from `i` to `i + 1`."""
        shares = self.shares.astype(float)
        return np.cumulative_sum((shares / shares.sum(axis=1, keepdims=True)).ravel(), include_initial=True)

    def _apply_shares(self, clocks: np.ndarray, local_times: np.ndarray) -> np.ndarray:
        weeks, seconds = np.divmod(local_times, WEEK)
        hours, fractions = np.divmod(seconds / HOUR, 1)
        indices = clocks * HOURS_PER_WEEK + hours.astype(np.int64)
        starts, stops = self._cumulative_shares[indices], self._cumulative_shares[indices + 1]
        return (weeks + starts + fractions * (stops - starts) - clocks) * WEEK

    @cached_property
    def _skipped_times(self) -> np.ndarray:
        """(clocks, holidays + 1) the operational time that the first `i` holidays would have had as working days."""
        clocks, starts = np.arange(len(self.shares))[:, None], np.array(self.holidays)
        lengths = self._apply_shares(clocks, starts + DAY) - self._apply_shares(clocks, starts)
        return np.cumulative_sum(lengths, axis=1, include_initial=True)

    @cached_property
    def _holiday_keys(self) -> np.ndarray:
        """(clocks × holidays,) each clock and operational time as a complex number, which sorts lexicographically."""
        clocks = np.arange(len(self.shares))[:, None]
        return (clocks + 1j * self.to_operational(clocks, np.array(self.holidays))).ravel()

    def to_operational(self, clocks: np.ndarray, local_times: np.ndarray) -> np.ndarray:
        starts = np.array([*self.holidays, np.inf])
        past_counts = np.searchsorted(starts + DAY, local_times, side="right")
        times = self._apply_shares(clocks, np.minimum(local_times, starts[past_counts]))
        return times - self._skipped_times[clocks, past_counts]

    def to_local(self, clocks: np.ndarray, operational_times: np.ndarray) -> np.ndarray:
        indices = np.searchsorted(self._holiday_keys, clocks + 1j * operational_times, side="right")
        skipped_times = self._skipped_times[clocks, indices - clocks * len(self.holidays)]
        weeks, fractions = np.divmod((operational_times + skipped_times) / WEEK, 1)
        hours = np.interp(clocks + fractions, self._cumulative_shares, np.arange(len(self._cumulative_shares)))
        return weeks * WEEK + (hours - clocks * HOURS_PER_WEEK) * HOUR
