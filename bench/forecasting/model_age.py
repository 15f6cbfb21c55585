"""The time since a model's last training event."""

import time
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sennbench.model_file import ModelFile
from sennbench.models.data import DAY, MICROSECONDS_PER_SECOND, Log
from sennbench.presentation.formatting import format_count

MAX_UNWARNED_DAYS = 365


@dataclass(frozen=True)
class ModelAge:
    """Both fields are None if the model file has no training date."""

    last_training_day: int | None = None  # days since 1970 in UTC
    days: int | None = None

    @classmethod
    def measure(cls, file: ModelFile, until: int | Log | None = None) -> ModelAge:
        """Return the age at a timestamp in microseconds since 1970, at a log's latest event, or now."""
        if isinstance(until, Log):
            until = int(until.timestamps.max()) if until.timestamps is not None and len(until.timestamps) else None
        if file.as_of_model is None:
            return cls()
        seconds = time.time() if until is None else until / MICROSECONDS_PER_SECOND
        last_day = file.as_of_model.last_training_day
        return cls(last_day, max(0, int(seconds // DAY) - last_day))

    @property
    def warning(self) -> str:
        """Empty unless the model is old."""
        is_old = self.days is not None and self.days > MAX_UNWARNED_DAYS
        return f"{self} Test it with bench check, or train it again." if is_old else ""

    def add_column(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(model_age_days=pd.Series(self.days, table.index, "Int64"))

    def __str__(self) -> str:
        if self.last_training_day is None or self.days is None:
            return "The model's age is unknown, because its file has no training date."
        last_day = np.datetime64(self.last_training_day, "D")
        return f"The model is {format_count(self.days, 'day')} old: it learned from events up to {last_day}."
