"""Working days, on NumPy's business-day calendar. Times are seconds since 1970 on the local clock."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sennbench.models.data.time_units import DAY, WEEKDAYS
from sennbench.models.utils import stored

MAX_DAY_OFF_RATIO = 0.05  # of a day off's event count to that of the busiest weekday
MIN_EVENT_COUNT = 100  # with fewer events or a shorter period, every day counts as a working day
MIN_PERIOD_DAYS = 14
WORKING_HOUR_LEVELS = (0.05, 0.95)  # the quantiles of the time of day at which work starts and stops


def _to_dates(local_times: np.ndarray) -> np.ndarray:
    return (np.nan_to_num(local_times) // DAY).astype(np.int64).astype("datetime64[D]")


def _to_seconds(dates: np.ndarray) -> np.ndarray:
    return dates.astype(float) * DAY


def _list_dates(holidays: Sequence[str]) -> np.ndarray:
    return np.array([holiday for holiday in holidays if holiday not in WEEKDAYS], "datetime64[D]")


def add_business_days(local_times: np.ndarray, durations: np.ndarray, holidays: Sequence[str]) -> np.ndarray:
    """Return the times at which `durations` seconds have passed on business days.

    `holidays` holds ISO dates. Any names of weekdays among them replace Saturday and Sunday as the weekend.
    """
    weekend = set(holidays) & set(WEEKDAYS) or WEEKDAYS[5:]
    calendar = np.busdaycalendar([day not in weekend for day in WEEKDAYS], _list_dates(holidays))
    dates = _to_dates(local_times)
    day_counts, times_of_day = np.divmod(np.is_busday(dates, busdaycal=calendar) * (local_times % DAY) + durations, DAY)
    return _to_seconds(np.busday_offset(dates, day_counts.astype(int), "forward", busdaycal=calendar)) + times_of_day


@dataclass(frozen=True)
class WorkingWeek:
    """The days and hours in which a log has events. By default these are all."""

    weekmask: tuple[bool, ...] = stored("weekmask", (True,) * 7)  # from Monday
    working_hours: tuple[float, ...] = stored("working_hours", (0.0, DAY - 2.0))  # seconds from midnight
    observes_holidays: bool = stored("observes_holidays", True)
    holidays: tuple[str, ...] = ()  # as in `LogOptions`, which stores them

    @classmethod
    def fit(cls, local_times: np.ndarray, holidays: Sequence[str] = ()) -> WorkingWeek:
        """Fit to the times of events. `holidays` are working days if the events do not pause on them."""
        if len(local_times) < MIN_EVENT_COUNT or np.ptp(local_times) < MIN_PERIOD_DAYS * DAY:
            return cls(holidays=tuple(holidays))
        dates = _to_dates(local_times)
        counts = np.bincount((dates - np.datetime64("1970-01-05")).astype(np.int64) % 7, minlength=7)
        weekmask = (counts >= MAX_DAY_OFF_RATIO * counts.max()).tolist()
        period = _to_dates(np.arange(local_times.min(), local_times.max(), DAY))
        past_holidays = np.intersect1d(period[np.is_busday(period, weekmask)], _list_dates(holidays))
        limit = MAX_DAY_OFF_RATIO * len(past_holidays) * counts.max() * 7 / len(period)
        hours = np.minimum(np.quantile(local_times % DAY, WORKING_HOUR_LEVELS).round(), DAY - 2)
        observes_holidays = bool(np.isin(dates, past_holidays).sum() <= limit)
        return cls(tuple(weekmask), tuple(hours.tolist()), observes_holidays, tuple(holidays))

    def with_holidays(self, holidays: tuple[str, ...]) -> WorkingWeek:
        return replace(self, holidays=holidays)

    @cached_property
    def calendar(self) -> np.busdaycalendar:
        return np.busdaycalendar(self.weekmask, _list_dates(self.holidays if self.observes_holidays else ()))

    def is_working_day(self, local_times: np.ndarray) -> np.ndarray:
        return np.is_busday(_to_dates(local_times), busdaycal=self.calendar)

    def move_to_working_days(
        self, origins: np.ndarray, offsets: np.ndarray, low: np.ndarray, high: np.ndarray | float = np.inf
    ) -> np.ndarray:
        """Move each of `offsets`, in seconds after `origins`, from a day off to the nearest working time.

        The result is above `low`. It is above `high` only if no working time is adjacent within those bounds.
        """
        times = origins + offsets
        dates = _to_dates(times)
        start, stop = self.working_hours
        earlier = np.ceil(_to_seconds(np.busday_offset(dates, 0, "backward", busdaycal=self.calendar)) + stop - origins)
        later = np.ceil(_to_seconds(np.busday_offset(dates, 0, "forward", busdaycal=self.calendar)) + start - origins)
        moves_back = (earlier > low) & ((offsets - earlier < later - offsets) | (later > high))
        return np.where(self.is_working_day(times) | (offsets == 0), offsets, np.where(moves_back, earlier, later))

    def move_intervals(self, origins: np.ndarray, intervals: np.ndarray, idle_times: np.ndarray) -> np.ndarray:
        """Move ascending quantiles (cases, levels) to working days after the as-of time, keeping their order."""
        moved = self.move_to_working_days(origins[:, None], intervals, idle_times[:, None])
        return np.maximum.accumulate(moved, axis=1)
