"""The as-of time of a forecast."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pandas as pd

from sennbench.model_file import ModelFile
from sennbench.models.data import DAY, MICROSECONDS_PER_SECOND, Log
from sennbench.models.utils import ParameterError

LAST_EVENT = "last-event"
NOW = "now"
KEYWORD_HINT = f", {NOW}, or {LAST_EVENT}"
MAX_ZONE_DIFFERENCE = pd.Timedelta(hours=26)
MAX_IDLE_YEARS = 200  # a Timedelta in nanoseconds holds 292
type AsOf = str | date | np.datetime64 | None


def _parse_time(as_of: str | date | np.datetime64) -> pd.Timestamp:
    try:
        parsed = pd.Timestamp(datetime.fromisoformat(as_of.strip()) if isinstance(as_of, str) else as_of)
    except ValueError, TypeError:
        parsed = pd.NaT
    if parsed is pd.NaT or not isinstance(as_of, str | date | np.datetime64):
        raise ParameterError("as_of", as_of, f"is not a time such as 2024-05-01 or '2024-05-01 14:30'{KEYWORD_HINT}")
    return parsed


def _read_clock(log: Log) -> pd.Timestamp:
    """Return the current time, comparable with the timestamps of `log`. Those without a zone are in this computer's."""
    now = datetime.now(UTC).replace(microsecond=0)
    if log.utc_offsets is not None:
        return pd.Timestamp(now)
    is_utc = (log.resolved_options.date_format or "").startswith("unix")
    clock_time = pd.Timestamp(now if is_utc else now.astimezone()).tz_localize(None)
    if log.timestamps is not None and len(log.timestamps):
        latest_time = pd.Timestamp(int(log.timestamps.max()), unit="us").floor("s")
        if clock_time < latest_time <= clock_time + MAX_ZONE_DIFFERENCE:
            problem = (
                f"is {clock_time} on this computer, which is before the log's latest event at {latest_time}. The log's "
                "timestamps have no time zone; set the environment variable TZ to theirs, or give the time itself"
            )
            raise ParameterError("as_of", NOW, problem)
    return clock_time


@dataclass(frozen=True)
class ReferenceTime:
    """Both fields are None if each case is taken just after its own last event."""

    timestamp: int | None = None  # microseconds since 1970 in UTC
    local_time: datetime | None = None

    @classmethod
    def resolve(cls, as_of: AsOf, log: Log) -> ReferenceTime:
        """None means the log's latest timestamp. A time without a zone takes that of the nearest event."""
        keyword = as_of.strip().lower() if isinstance(as_of, str) else None
        is_last_event = keyword == LAST_EVENT
        parsed = None if as_of is None or is_last_event else _parse_time(_read_clock(log) if keyword == NOW else as_of)
        if is_last_event or not len(log.case_ids) or (log.timestamps is None and parsed is None):
            return cls()
        if log.timestamps is None or log.local_timestamps is None:
            raise ParameterError("as_of", as_of, "needs timestamps, and these cases have none")
        if parsed is not None and parsed.tzinfo and log.utc_offsets is None:
            raise ParameterError("as_of", as_of, "has a time zone, and the log's timestamps have none; leave it out")
        timestamp = int(log.timestamps.max() if parsed is None else parsed.as_unit("us").asm8.astype(np.int64))
        if timestamp - int(log.timestamps.max()) > MAX_IDLE_YEARS * 365 * DAY * MICROSECONDS_PER_SECOND:
            raise ParameterError("as_of", as_of, f"is more than {MAX_IDLE_YEARS} years after the log's latest event")
        nearest_index = int(np.abs(log.timestamps - timestamp).argmin())
        utc_offset = int(log.local_timestamps[nearest_index] - log.timestamps[nearest_index])
        if parsed is not None and not parsed.tzinfo:
            timestamp -= utc_offset
        zone = None if log.utc_offsets is None else timezone(timedelta(microseconds=utc_offset))
        return cls(timestamp, datetime(1970, 1, 1, tzinfo=zone) + timedelta(microseconds=timestamp + utc_offset))

    @property
    def local_seconds(self) -> float:
        """Since 1970 on the log's wall clock; 0 if there is no such time."""
        return (self.local_time.replace(tzinfo=None) - datetime(1970, 1, 1)).total_seconds() if self.local_time else 0

    def truncate_log(self, log: Log) -> Log:
        if self.timestamp is None:
            return log
        if not len((truncated := log.truncate(self.timestamp)).case_ids):
            raise ParameterError("as_of", str(self), "is too early: no case had begun by then")
        return truncated

    def __str__(self) -> str:
        return self.local_time.isoformat(" ", "minutes") if self.local_time else "each case's last event"


def check_after_training(reference_time: ReferenceTime, file: ModelFile, log: Log) -> None:
    """Raise ParameterError if the model was trained on what these cases did after `reference_time`."""
    if (as_of := reference_time.timestamp) is None or file.as_of_model is None or log.timestamps is None:
        return
    day_start = file.as_of_model.last_training_day * DAY * MICROSECONDS_PER_SECOND
    later_timestamps = log.timestamps[log.timestamps > as_of]
    is_inside = as_of < day_start or (later_timestamps < day_start + DAY * MICROSECONDS_PER_SECOND).any()
    if is_inside and file.may_have_seen(log, np.flatnonzero(log.timestamps[log.case_offsets[:-1]] <= as_of)):
        last_day = np.datetime64(file.as_of_model.last_training_day, "D")
        problem = (
            f"lies inside the training period, which ended on {last_day}, "
            "so the model knows what these cases did next. To see how it would have done then, use bench backtest "
            "(in Python, sennbench.backtest)"
        )
        raise ParameterError("as_of", str(reference_time), problem)
