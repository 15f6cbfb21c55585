"""A prefix as one row of a table: the input of the trees, and of a scikit-learn classifier."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sennbench.models.features.prefix_features import (
    COUNT_TYPE,
    CaseAge,
    Count,
    FactAt,
    IdleTime,
    Length,
    PrefixFeature,
    TimeLeft,
)
from sennbench.models.features.prefixes import Prefixes
from sennbench.models.features.schema import Schema
from sennbench.models.features.types.base import EventFeature
from sennbench.models.features.types.categorical import CategoricalFeature
from sennbench.models.features.types.numeric import NumericFeature

LAST_ACTIVITY_COUNT = 3
MAX_COUNTED_ACTIVITIES = 400  # the most frequent ones
ELEMENTS_PER_BATCH = 2**20


def _count_activities(prefixes: Prefixes, activities: list[str]) -> np.ndarray:
    """Return (activities, prefixes): the values of every `Count`, from one pass over the events."""
    activity = prefixes.schema.activity
    row_count = len(activities) + 1
    row_by_code = np.full(len(activity.names) + 1, row_count - 1)
    row_by_code[[activity.code_by_name[name] for name in activities]] = np.arange(row_count - 1)
    stops = prefixes.ends + 1
    starts = stops - prefixes.lengths
    first, last = starts.min(), stops.max()
    # Totals are needed only where a prefix starts or stops, so the events between two such boundaries are summed.
    is_boundary = np.zeros(last - first + 1, bool)
    is_boundary[starts - first] = is_boundary[stops - first] = True
    segments = np.cumsum(is_boundary)
    rows = row_by_code.take(prefixes.values[first:last, 0].astype(np.int64), mode="clip")
    width = segments[-1] + 1
    counts = np.bincount(rows * width + segments[:-1], minlength=row_count * width).reshape(row_count, width)
    totals = counts[:-1].cumsum(axis=1)
    return totals.take(segments[stops - first] - 1, axis=1) - totals.take(segments[starts - first] - 1, axis=1)


@dataclass(frozen=True)
class TabularEncoder:
    """The columns are the last activities, the length, the latest times and attributes, and the activity counts."""

    schema: Schema
    features: tuple[PrefixFeature, ...]

    @classmethod
    def fit(cls, training: Prefixes) -> TabularEncoder:
        schema = training.schema
        features: list[PrefixFeature] = [FactAt("activity", -lag) for lag in range(1, LAST_ACTIVITY_COUNT + 1)]
        has_deadlines = ("to_deadline", "") in schema.column_indices
        if training.idle_times is not None:
            features += [TimeLeft(), IdleTime(), CaseAge()] if has_deadlines else [IdleTime(), CaseAge()]
        if has_deadlines:  # the time that a case was allowed at first often says how urgently it is handled
            features.append(FactAt("to_deadline", 1))
        features += [Length(), *(FactAt(feature.source, -1, feature.name) for feature in schema.features[1:])]
        if schema.has_timestamps:
            features.append(FactAt("since_previous", -2))
        counts = np.bincount(training.last_activity_codes, minlength=len(schema.activities))
        codes = np.argsort(-counts, kind="stable")[: min(MAX_COUNTED_ACTIVITIES, np.count_nonzero(counts))]
        # Rarest first: of two equivalent counts a tree takes the first, and the rarer activity is more informative.
        return cls(schema, (*features, *(Count(schema.activity.names[code]) for code in codes[::-1])))

    @cached_property
    def value_types(self) -> list[EventFeature]:
        return [feature.get_value_type(self.schema) for feature in self.features]

    @cached_property
    def count_columns(self) -> dict[str, int]:
        """The column of each activity's count."""
        return {feature.activity: column for column, feature in enumerate(self.features) if isinstance(feature, Count)}

    @cached_property
    def _other_columns(self) -> list[int]:
        return [column for column, feature in enumerate(self.features) if not isinstance(feature, Count)]

    def _iterate_batches(self, prefix_count: int) -> Iterator[slice]:
        batch_size = max(1, ELEMENTS_PER_BATCH // len(self.features))
        return (slice(start, start + batch_size) for start in range(0, prefix_count, batch_size))

    def compute_values(self, prefixes: Prefixes) -> np.ndarray:
        """Return (prefixes, features) float64."""
        table = np.empty((len(self.features), len(prefixes)))
        for rows in self._iterate_batches(len(prefixes)):
            batch = prefixes[rows]
            for column in self._other_columns:
                table[column, rows] = self.features[column].compute_values(batch)
            if self.count_columns:
                table[list(self.count_columns.values()), rows] = _count_activities(batch, list(self.count_columns))
        return table.T

    def compute_bins(self, prefixes: Prefixes) -> np.ndarray:
        """Return (prefixes, features) int16; see `EventFeature.to_bins`."""
        table = np.empty((len(self.features), len(prefixes)), np.int16)
        for rows in self._iterate_batches(len(prefixes)):
            batch = prefixes[rows]
            values = self.compute_values(batch).T
            for column in self._other_columns:
                table[column, rows] = self.value_types[column].to_bins(values[column])
            if columns := list(self.count_columns.values()):
                bin_by_count = COUNT_TYPE.to_bins(np.arange(batch.lengths.max() + 1))
                table[columns, rows] = bin_by_count[values[columns].astype(np.int64)]
        return table.T

    def encode_ordinal(self, prefixes: Prefixes) -> np.ndarray:
        """Return `compute_values` with one code for all rare categories, as in the input matrix."""
        limits = [t.frequent_count if isinstance(t, CategoricalFeature) else np.inf for t in self.value_types]
        return np.minimum(self.compute_values(prefixes), limits, order="C")

    def encode_one_hot(self, prefixes: Prefixes) -> np.ndarray:
        """Return float32 in [0, 1], which any classifier accepts: one-hot categories, and ranks with a missing flag."""
        blocks = []
        for value_type, values in zip(self.value_types, self.compute_values(prefixes).T, strict=True):
            if isinstance(value_type, NumericFeature):
                blocks += [np.isnan(values)[:, None], np.nan_to_num(value_type.to_ranks(values)).clip(0, 1)[:, None]]
            else:
                blocks.append(value_type.to_bins(values)[:, None] == np.arange(value_type.bin_count))
        return np.hstack(blocks, dtype=np.float32)
