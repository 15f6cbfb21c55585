"""Numeric event features. Their bin edges are round numbers, so the threshold shown is the threshold used."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np

from sennbench.models.data import AttributeColumn
from sennbench.models.features.types.base import EventFeature
from sennbench.models.utils import stored

QUANTILE_COUNT = 80
SUBDIVISIONS_PER_BIN = 5
SATURATION_DISTANCE = 1000  # in ranges of the edges; the rank is constant beyond it


def compute_round_edges(values: np.ndarray) -> tuple[float, ...]:
    """Return quantiles of `values`, rounded to few significant digits."""
    unique = np.unique(values)
    if len(unique) < 2:
        return ()
    levels = np.arange(1, QUANTILE_COUNT) / QUANTILE_COUNT
    points = unique if len(unique) <= QUANTILE_COUNT else np.quantile(values, levels)
    # Values that are far from zero and close to each other, such as years, need more digits.
    spread = np.ptp(points) or np.ptp(unique)
    digits = 2 + max(0, int(np.floor(np.log10(np.abs(points).max() / spread or 1) + 0.5)))
    edges = {float(f"{point:.{precision}g}") for point in points for precision in (digits, digits - 1)}
    if (unique == unique.round()).all():
        edges = {float(np.ceil(edge)) for edge in edges}
    return tuple(sorted(edge + 0.0 for edge in edges if unique[0] < edge <= unique[-1]))


@dataclass(frozen=True)
class NumericFeature(EventFeature):
    """Bin i is [`edges[i - 1]`, `edges[i]`). The two inputs are a presence flag and the rank from 0 to 1."""

    edges: tuple[float, ...] = stored("edges", ())

    width = 2

    @classmethod
    def fit(cls, column: AttributeColumn, training_indices: np.ndarray) -> Self:
        values = column.values[training_indices]
        edges = compute_round_edges(values[~np.isnan(values)])
        return cls("attribute", column.attribute.name, column.attribute.scope == "case", edges)

    @cached_property
    def bounds(self) -> np.ndarray:
        """(bin_count + 1,): bin i is [`bounds[i]`, `bounds[i + 1]`)."""
        return np.array([-np.inf, *self.edges, np.inf])

    @cached_property
    def fine_bounds(self) -> np.ndarray:
        """`bounds` and their subdivisions, for a threshold that has to lie inside a bin."""
        return np.union1d(self.bounds, self._list_fine_edges())

    def _list_fine_edges(self) -> list[float]:
        steps = [np.linspace(low, high, SUBDIVISIONS_PER_BIN + 1)[1:-1] for low, high in pairwise(self.edges)]
        return [float(f"{edge:.3g}") for edge in np.ravel(steps)]

    @property
    def bin_count(self) -> int:
        return len(self.edges) + 1

    def to_bins(self, values: np.ndarray) -> np.ndarray:
        return self.bounds[1:].searchsorted(values, side="right").astype(np.int16)  # NaN sorts after infinity

    def quantize(self, values: np.ndarray) -> np.ndarray:
        edges = self.fine_bounds[1:-1]
        lowest = edges[0] - max(1, abs(edges[0])) if len(edges) else 0
        return np.array([lowest, *edges, np.nan])[np.searchsorted(self.fine_bounds[1:], values, side="right")]

    @cached_property
    def _knots_and_ranks(self) -> tuple[np.ndarray, np.ndarray]:
        edges = np.array(self.edges or (0,))
        span = np.ptp(edges) or abs(edges[0]) or 1
        first = edges[0] - span / len(edges)
        last = edges[-1] + span / len(edges)
        knots = np.array([first - SATURATION_DISTANCE * span, first, *edges, last, last + SATURATION_DISTANCE * span])
        return knots, np.array([-0.1, *np.linspace(0, 1, len(edges) + 2), 1.1])

    def to_ranks(self, values: np.ndarray) -> np.ndarray:
        """Map `values` to about [0, 1], piecewise linearly, with the edges evenly spaced."""
        return np.interp(values, *self._knots_and_ranks)

    def encode(self, values: np.ndarray, inputs: np.ndarray) -> None:
        is_present = ~np.isnan(values)
        inputs[:, 0] = is_present
        inputs[is_present, 1] = self.to_ranks(values[is_present])

    def decode(self, inputs: np.ndarray) -> np.ndarray:
        knots, ranks = self._knots_and_ranks
        return np.where(inputs[:, 0] > 0.5, np.interp(inputs[:, 1], ranks, knots), np.nan)

    def to_json_value(self, value: float) -> Any:
        return int(value) if float(value).is_integer() else float(value)

    def to_display_number(self, value: float) -> float:
        """Return the number whose digits a reader sees when `value` is a threshold."""
        return value

    def get_previous_value(self, value: float) -> float:
        """Return the largest value of this feature that is less than `value`."""
        return float(np.nextafter(value, -np.inf))

    def get_next_value(self, value: float) -> float:
        return float(np.nextafter(value, np.inf))


@dataclass(frozen=True)
class CountFeature(NumericFeature):
    """The number of events, or of occurrences of one activity."""

    edges: tuple[float, ...] = stored("edges", (*range(1, 13), 15, 20, 25, 30, 40, 50, 75, 100, 200, 500, 1000))

    def get_previous_value(self, value: float) -> float:
        return value - 1

    def get_next_value(self, value: float) -> float:
        return value + 1
