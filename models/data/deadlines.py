"""A column that holds each case's deadline."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from sennbench.models.data.durations import Duration


class DeadlineKind(IntEnum):
    MISSING = 0
    DURATION = 1  # seconds from the case's start
    BUSINESS_DURATION = 2  # the same, counted on business days
    LOCAL_TIME = 3  # seconds since 1970 on the log's clock
    UTC_TIME = 4

    @classmethod
    def from_duration(cls, duration: Duration) -> DeadlineKind:
        return cls.BUSINESS_DURATION if duration.counts_business_days else cls.DURATION


@dataclass(frozen=True, eq=False)
class DeadlineColumn:
    """The deadline in force at each event: the latest that its case has recorded by then."""

    name: str  # as in `LogOptions.deadlines`
    kinds: np.ndarray  # (events,) of `DeadlineKind`
    values: np.ndarray  # (events,) seconds; NaN if missing

    def take(self, events: np.ndarray) -> DeadlineColumn:
        """`events` is a mask or indices."""
        return replace(self, kinds=self.kinds[events], values=self.values[events])
