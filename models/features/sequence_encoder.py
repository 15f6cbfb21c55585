"""The input matrix of section 4.1 of the paper: what the networks read, and what the sampled tests resample."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from sennbench.models.features.prefixes import Prefixes
from sennbench.models.features.schema import Schema
from sennbench.models.features.types.temporal import DurationFeature


@dataclass(frozen=True)
class SequenceEncoder:
    """A row is one event: its one-hot activity, its position from 1, then the inputs of each further feature.

    The user docs call an element of the matrix a cell.
    """

    schema: Schema
    max_length: int  # the paper's k
    dtype: str = "float32"  # with float64, `decode` restores the exact values

    @property
    def attributes(self) -> tuple[str, ...]:
        """The labels of the event features."""
        return tuple(feature.label for feature in self.schema.features)

    @cached_property
    def duration_scales(self) -> tuple[float, ...]:
        """Seconds per unit of the since_start and since_previous inputs; empty without timestamps."""
        return tuple(feature.scale for feature in self.schema.features[1:3] if isinstance(feature, DurationFeature))

    @cached_property
    def position_column(self) -> int:
        return len(self.schema.activities)

    @cached_property
    def columns(self) -> list[slice]:
        """The columns of each feature."""
        stops = np.cumsum([self.position_column + 1, *(feature.width for feature in self.schema.features[1:])])
        return [slice(0, self.position_column), *(slice(start, stop) for start, stop in pairwise(stops.tolist()))]

    @cached_property
    def width(self) -> int:
        return max(self.columns[-1].stop, self.position_column + 1)

    @cached_property
    def column_feature_indices(self) -> np.ndarray:
        """(width,) each column's feature. The position counts as part of the activity."""
        feature_indices = np.zeros(self.width, int)
        for index, columns in enumerate(self.columns):
            feature_indices[columns] = index
        return feature_indices

    def cells_of(self, feature_mask: np.ndarray, rows: int | None = None) -> np.ndarray:
        """Expand a feature mask (..., events, features) to an input mask (..., rows, width) that keeps positions."""
        input_mask = feature_mask[..., self.column_feature_indices]
        input_mask[..., self.position_column] = True
        return input_mask if rows is None else self.pad_mask(input_mask, rows)

    def pad_mask(self, input_mask: np.ndarray, row_count: int) -> np.ndarray:
        """Prepend rows that keep the padding to the events' `input_mask`."""
        padding = np.ones((*input_mask.shape[:-2], row_count - input_mask.shape[-2], self.width), bool)
        return np.concatenate([padding, input_mask], axis=-2)

    def to_feature_mask(self, input_mask: np.ndarray, length: int) -> np.ndarray:
        """Return the mask (length, features) of the features of which `input_mask` (rows, width) keeps any input."""
        return np.column_stack([input_mask[-length:, columns].any(axis=1) for columns in self.columns])

    def encode_values(self, values: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Return the rows (..., width) of events with these `values` (..., features)."""
        inputs = np.zeros((*values.shape[:-1], self.width), self.dtype)
        flat_values = values.reshape(-1, values.shape[-1])
        flat_inputs = inputs.reshape(-1, self.width)
        for index, (feature, columns) in enumerate(zip(self.schema.features, self.columns, strict=True)):
            feature.encode(flat_values[:, index], flat_inputs[:, columns])
        inputs[..., self.position_column] = positions
        return inputs

    def encode_events(self, prefixes: Prefixes, event_indices: np.ndarray) -> np.ndarray:
        """Return the rows (..., width) of the events `event_indices` (...)."""
        return self.encode_values(prefixes.values[event_indices], prefixes.positions[event_indices])

    def encode(self, prefixes: Prefixes, row_count: int | None = None) -> np.ndarray:
        """Return inputs (prefixes, row_count, width), left-padded with zeros; by default to the longest prefix."""
        offsets = np.arange((row_count or int(prefixes.lengths.max())) - 1, -1, -1)
        is_event = offsets < prefixes.lengths[:, None]
        event_indices = prefixes.ends[:, None] - offsets
        if is_event.all():
            return self.encode_events(prefixes, event_indices)
        inputs = np.zeros((*is_event.shape, self.width), self.dtype)
        inputs[is_event] = self.encode_events(prefixes, event_indices[is_event])
        return inputs

    def find_event_rows(self, inputs: np.ndarray) -> np.ndarray:
        """Return a mask (inputs, rows) that is false for padding, whose position is 0. The last row is an event."""
        is_event = inputs[..., self.position_column] != 0
        is_event[:, -1] = True
        return is_event

    def decode(self, inputs: np.ndarray) -> Prefixes:
        """Invert `encode`. A one-hot block of noise decodes to its largest element."""
        is_event = self.find_event_rows(inputs)
        rows = inputs.reshape(-1, self.width) if is_event.all() else inputs[is_event]
        blocks = zip(self.schema.features, self.columns, strict=True)
        values = np.array([feature.decode(rows[:, columns]) for feature, columns in blocks]).T
        return Prefixes.from_cases(self.schema, values, is_event.sum(axis=1))
