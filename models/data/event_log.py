"""The canonical, columnar event log."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
lazy import pandas as pd

from sennbench.models.data.attributes import AttributeColumn
from sennbench.models.data.deadlines import DeadlineColumn, DeadlineKind
from sennbench.models.data.durations import parse_duration
from sennbench.models.data.log_options import LogOptions
from sennbench.models.data.names import normalize_name
from sennbench.models.data.time_units import MICROSECONDS_PER_SECOND, to_zoned_series
from sennbench.models.data.working_days import WorkingWeek, add_business_days
from sennbench.models.utils import InputError, ParameterError, serialize


@dataclass(frozen=True, eq=False, repr=False)
class Log:
    """Events grouped by case.

    Cases are in order of their first event, and events in order of time. Ties go by the sort column, then file order.
    """

    case_ids: np.ndarray  # (cases,) str
    case_offsets: np.ndarray  # (cases + 1,) index of each case's first event, then the event count
    labels: tuple[tuple[str, str], ...]  # distinct (name, lifecycle), sorted; the lifecycle may be empty
    activity_codes: np.ndarray  # (events,) index into `labels`
    timestamps: np.ndarray | None  # (events,) microseconds since 1970 in UTC; None if the log has no timestamps
    utc_offsets: np.ndarray | None  # (events,) seconds; None if the timestamps have no zone
    resolved_options: LogOptions = field(default_factory=LogOptions)
    attributes: tuple[AttributeColumn, ...] = ()
    unused_columns: tuple[str, ...] = ()  # the source's other columns, which could be named as attributes
    notes: tuple[str, ...] = ()  # the reader's messages about the corrections that it made
    is_case_open: np.ndarray | None = None  # (cases,) bool: the source system's status at export time, from `open_if`
    deadline_columns: tuple[DeadlineColumn, ...] = ()

    @cached_property
    def lifecycles(self) -> set[str]:
        """The distinct lifecycle values, in lower case."""
        return {lifecycle.lower() for _, lifecycle in self.labels if lifecycle}

    @cached_property
    def activities(self) -> tuple[str, ...]:
        """One name per label: the event's name, joined with its lifecycle if the log has more than one."""
        is_joined = len(self.lifecycles) > 1
        return tuple(f"{name}+{lifecycle}" if is_joined and lifecycle else name for name, lifecycle in self.labels)

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.case_offsets)

    @cached_property
    def last_event_indices(self) -> np.ndarray:
        return self.case_offsets[1:] - 1

    @cached_property
    def event_case_indices(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.case_ids)), self.lengths)

    @cached_property
    def positions(self) -> np.ndarray:
        """(events,) each event's position in its case, from 1."""
        return np.arange(len(self.activity_codes)) - self.case_offsets[self.event_case_indices] + 1

    @cached_property
    def has_next_event(self) -> np.ndarray:
        return np.roll(self.positions, -1) > 1

    @cached_property
    def elapsed_times(self) -> np.ndarray:
        """(events,) seconds since the case's first event; 0 without timestamps."""
        if self.timestamps is None:
            return np.zeros(len(self.activity_codes))
        return (self.timestamps - self.timestamps[self.case_offsets[self.event_case_indices]]) / MICROSECONDS_PER_SECOND

    @cached_property
    def waiting_times(self) -> np.ndarray:
        """(events,) seconds to the case's next event; 0 at its last event, and without timestamps."""
        if self.timestamps is None:
            return np.zeros(len(self.activity_codes))
        return np.where(self.has_next_event, np.diff(self.timestamps, append=0), 0) / MICROSECONDS_PER_SECOND

    @cached_property
    def local_timestamps(self) -> np.ndarray | None:
        """(events,) microseconds since 1970 on the local wall clock."""
        if self.timestamps is None or self.utc_offsets is None:
            return self.timestamps
        return self.timestamps + self.utc_offsets.astype(np.int64) * MICROSECONDS_PER_SECOND

    @cached_property
    def digest(self) -> str:
        """A hash of everything that a model can learn from the log, independent of the source's format."""
        digest = hashlib.sha256(json.dumps(self.activities).encode())
        for array in (self.case_offsets, self.activity_codes, self.timestamps, self.local_timestamps):
            if array is not None:
                digest.update(array.astype("<i8").tobytes())
        for column in self.attributes:
            digest.update(json.dumps([*serialize(column.attribute).values(), column.categories]).encode())
            # NaN and zero each have several bit patterns.
            digest.update(np.nan_to_num(column.values + 0.0, nan=np.inf).astype("<f8").tobytes())
        for deadlines in self.deadline_columns:
            digest.update(deadlines.kinds.tobytes() + np.nan_to_num(deadlines.values).astype("<f8").tobytes())
        digest.update("".join(self.holidays).encode())
        return digest.hexdigest()

    @property
    def holidays(self) -> tuple[str, ...]:
        return self.resolved_options.holidays or ()

    def fit_working_week(self) -> WorkingWeek:
        """Fit to the events that have a predecessor: cases may arrive on days when nobody works."""
        if self.local_timestamps is None:
            return WorkingWeek()
        return WorkingWeek.fit(self.local_timestamps[self.positions > 1] / MICROSECONDS_PER_SECOND, self.holidays)

    def compute_deadlines(self, deadline: str) -> np.ndarray:
        """Return the deadline in force at each event, in seconds from its case's start; NaN if there is none.

        `deadline` is a duration, or the name of one of `deadline_columns`.
        """
        if self.timestamps is None or self.local_timestamps is None or not len(self.timestamps):
            return np.full(len(self.activity_codes), np.nan)
        if duration := parse_duration(deadline):
            kinds = np.full(len(self.timestamps), DeadlineKind.from_duration(duration))
            values = np.full(len(self.timestamps), duration.seconds)
        elif columns := [column for column in self.deadline_columns if column.name == deadline]:
            kinds, values = columns[0].kinds, columns[0].values.copy()
        else:
            problem = "is not a duration such as late:30d, and this log was read without such a deadline column"
            raise ParameterError("predict", f"late:{deadline}", f"{problem}; read_log takes deadlines={deadline!r}")
        first_events = self.case_offsets[self.event_case_indices]
        if (is_business := kinds == DeadlineKind.BUSINESS_DURATION).any():
            starts = self.local_timestamps[first_events[is_business]] / MICROSECONDS_PER_SECOND
            values[is_business] = add_business_days(starts, values[is_business], self.holidays)
        # A local time is read in the zone of the event, so that it is shown as it was written.
        clocks = np.where(kinds == DeadlineKind.UTC_TIME, self.timestamps, self.local_timestamps)
        start_times = (clocks - self.timestamps + self.timestamps[first_events]) / MICROSECONDS_PER_SECOND
        return np.where(kinds == DeadlineKind.DURATION, values, np.round(values - start_times, 6))

    def get_counts(self) -> dict[str, int]:
        return {
            "cases": len(self.case_ids),
            "events": len(self.activity_codes),
            "activities": len(self.labels),
            "max_case_length": int(self.lengths.max(initial=0)),
        }

    def get_idle_times(self, as_of: int | None) -> np.ndarray:
        """Return the seconds (cases,) from each last event to the timestamp `as_of`; 0 if either is unknown."""
        if as_of is None or self.timestamps is None:
            return np.zeros(len(self.case_ids))
        return (as_of - self.timestamps[self.last_event_indices]) / MICROSECONDS_PER_SECOND

    def find_activity_codes(self, name: str) -> list[int]:
        """Return the codes of the labels that `name` matches: with or without the lifecycle, in any letter case."""
        key = normalize_name(name.strip())
        spellings = zip(self.labels, self.activities, strict=True)
        return [
            code for code, ((base, _), joined) in enumerate(spellings) if key in map(normalize_name, (base, joined))
        ]

    def keep_cases(self, case_ids: list[str]) -> Log:
        if missing := set(case_ids) - set(self.case_ids):
            hint = f"its first is {self.case_ids[0]!r}" if len(self.case_ids) else "it is empty"
            raise InputError(f"there is no case {min(missing)!r} in the log; {hint}")
        return self.keep_events(np.isin(self.case_ids, np.array(case_ids, object))[self.event_case_indices])

    def keep_events(self, mask: np.ndarray) -> Log:
        """Return the log of the events where `mask` is true. Labels keep their codes, even if no event has them."""
        lengths = np.bincount(self.event_case_indices[mask], minlength=len(self.case_ids))
        return replace(
            self,
            case_ids=self.case_ids[lengths > 0],
            case_offsets=np.append(0, np.cumsum(lengths[lengths > 0])),
            activity_codes=self.activity_codes[mask],
            timestamps=None if self.timestamps is None else self.timestamps[mask],
            utc_offsets=None if self.utc_offsets is None else self.utc_offsets[mask],
            attributes=tuple(replace(column, values=column.values[mask]) for column in self.attributes),
            deadline_columns=tuple(column.take(mask) for column in self.deadline_columns),
            is_case_open=None if self.is_case_open is None else self.is_case_open[lengths > 0],
        )

    def truncate(self, cutoff: int) -> Log:
        """Return the log as of the timestamp `cutoff`: without later events, and without cases that start later."""
        if self.timestamps is None or self.timestamps.max(initial=cutoff) <= cutoff:
            return self
        return replace(self.keep_events(self.timestamps <= cutoff), is_case_open=None)  # the status is a later fact

    def drop_unused_labels(self) -> Log:
        used_codes, activity_codes = np.unique(self.activity_codes, return_inverse=True)
        return replace(self, labels=tuple(self.labels[code] for code in used_codes), activity_codes=activity_codes)

    def to_frame(self) -> pd.DataFrame:
        """Return one row per event, in order: `case`, `activity`, `timestamp` if there is one, then the attributes."""
        columns = {
            "case": self.case_ids[self.event_case_indices],
            "activity": np.array(self.activities, object)[self.activity_codes],
        }
        if self.timestamps is not None:
            columns["timestamp"] = to_zoned_series(self.timestamps, self.utc_offsets)
        for column in self.attributes:
            name = column.attribute.name
            values = column.values
            if column.attribute.kind == "category":
                values = pd.Categorical.from_codes(np.nan_to_num(values, nan=-1).astype(int), column.categories)
            columns[f"{name} (attribute)" if name in columns else name] = values
        return pd.DataFrame(columns)

    def __repr__(self) -> str:
        return f"Log({', '.join(f'{name}={count}' for name, count in self.get_counts().items())})"
