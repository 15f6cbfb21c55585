"""The base class of event features."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from sennbench.models.data import AttributeColumn
from sennbench.models.utils import stored


@dataclass(frozen=True)
class EventFeature:
    """A value that every event has: its activity, a time value or an attribute. The user docs call it a fact.

    A value is a float: the number itself, or the index of a category's name. NaN means missing.
    """

    source: str = stored("of")  # activity, since_start, since_previous, time_of_day, weekday, attribute or changed
    name: str = stored("name", "")  # of the attribute
    is_case_level: bool = stored("of_case", False)  # constant within a case

    has_binary_inputs: ClassVar[bool] = False

    @classmethod
    def fit(cls, column: AttributeColumn, training_indices: np.ndarray) -> Self:
        """Fit the feature of an attribute to its values at the events `training_indices`."""
        raise NotImplementedError

    def read_column(self, column: AttributeColumn) -> tuple[Self, np.ndarray]:
        """Return this feature, extended by the column's unseen categories, and the column's values (events,)."""
        return self, column.values

    def drop_unseen_values(self) -> Self:
        """Return this feature as it was fitted, without the categories that `read_column` added."""
        return self

    @property
    def label(self) -> str:
        return self.name or self.source

    @property
    def width(self) -> int:
        """The number of its columns in the input matrix."""
        return 1

    def encode(self, values: np.ndarray, inputs: np.ndarray) -> None:
        """Write `values` (n,) into the zeroed `inputs` (n, width)."""
        raise NotImplementedError

    def decode(self, inputs: np.ndarray) -> np.ndarray:
        """Invert `encode`. Any `inputs`, noise included, decode to valid values."""
        raise NotImplementedError

    @property
    def bin_count(self) -> int:
        raise NotImplementedError

    def to_bins(self, values: np.ndarray) -> np.ndarray:
        """Return each value's bin, from 0. A missing value gets `bin_count`."""
        raise NotImplementedError

    def quantize(self, values: np.ndarray) -> np.ndarray:
        """Round `values` as far as possible without changing which conditions they match."""
        return values

    def to_json_value(self, value: float) -> Any:
        raise NotImplementedError
