"""A batch of case prefixes, as raw feature values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
lazy import pandas as pd

from sennbench.models.data import Log
from sennbench.models.features.schema import Schema
from sennbench.models.features.types.categorical import OTHER_CATEGORY, CategoricalFeature
from sennbench.models.features.types.temporal import compute_time_features
from sennbench.models.features.types.time_left import TimeLeftFeature
from sennbench.models.utils import InputError


def _forward_fill(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Replace each missing value by the latest one that its case has recorded."""
    source_indices = np.where(~np.isnan(values) | (positions == 1), np.arange(len(values)), 0)
    return values[np.maximum.accumulate(source_indices)]


@dataclass(frozen=True, eq=False)
class Prefixes:
    """Prefixes of one case share its events. Each is identified by its end: the index of its last event.

    An attribute's value at an event is the latest that the case has recorded by then.
    """

    schema: Schema
    values: np.ndarray  # (events, features) float64
    event_case_indices: np.ndarray  # (events,) ascending
    positions: np.ndarray  # (events,) from 1, so also the length of the prefix that ends at the event
    ends: np.ndarray  # (prefixes,) event indices
    idle_times: np.ndarray | None = None  # (prefixes,) seconds from the last event to the as-of time; None means 0

    @classmethod
    def from_log(cls, schema: Schema, log: Log, activity_names: Sequence[str] | None = None) -> Prefixes:
        """Return every prefix of `log`. `activity_names` replaces `log.activities`, if the model names them otherwise.

        Unseen names are appended to the result's schema, so that a rule can still refer to them.
        """
        names = log.activities if activity_names is None else activity_names
        activity = replace(schema.activity, names=tuple(dict.fromkeys([*schema.activity.names, *names])))
        features = [activity, *schema.features[1:]]
        values = np.empty((len(log.positions), len(features)), order="F")
        values[:, 0] = np.array([activity.code_by_name[name] for name in names])[log.activity_codes]
        if schema.has_timestamps:
            values[:, 1:5] = compute_time_features(log)
        columns = {column.attribute.name: column for column in log.attributes}
        for index, feature in enumerate(schema.features):
            if feature.source == "attribute":
                if feature.name not in columns:
                    raise InputError(f"the model reads the attribute {feature.name!r}, and these cases do not have it")
                features[index], recorded_values = feature.read_column(columns[feature.name])
                values[:, index] = _forward_fill(recorded_values, log.positions)
            elif feature.source == "changed":
                current = values[:, schema.column_indices["attribute", feature.name]]
                previous = np.roll(current, 1)
                values[:, index] = (log.positions > 1) & ~np.isnan(previous) & (current != previous)
            elif isinstance(feature, TimeLeftFeature):
                values[:, index] = np.round(log.compute_deadlines(feature.deadline) - log.elapsed_times, 6)
        schema = replace(schema, features=tuple(features))
        return cls(schema, values, log.event_case_indices, log.positions, np.arange(len(values)))

    @classmethod
    def from_cases(cls, schema: Schema, values: np.ndarray, lengths: np.ndarray) -> Prefixes:
        """Return one prefix for each run of `lengths` events."""
        case_indices = np.repeat(np.arange(len(lengths)), lengths)
        stops = np.cumsum(lengths)
        positions = np.arange(len(case_indices)) - (stops - lengths)[case_indices] + 1
        return cls(schema, values, case_indices, positions, stops - 1)

    def __len__(self) -> int:
        return len(self.ends)

    def __getitem__(self, prefix_indices: np.ndarray | slice | list[int]) -> Prefixes:
        idle_times = None if self.idle_times is None else self.idle_times[prefix_indices]
        return self.with_ends(self.ends[prefix_indices], idle_times)

    def with_ends(self, end_indices: np.ndarray, idle_times: np.ndarray | None = None) -> Prefixes:
        """Return the prefixes that end at these events. With `idle_times`, an end may be repeated."""
        return Prefixes(self.schema, self.values, self.event_case_indices, self.positions, end_indices, idle_times)

    @cached_property
    def lengths(self) -> np.ndarray:
        return self.positions[self.ends]

    @cached_property
    def case_indices(self) -> np.ndarray:
        """(prefixes,)"""
        return self.event_case_indices[self.ends]

    @cached_property
    def last_activity_codes(self) -> np.ndarray:
        """(prefixes,) indices into the schema's activity names."""
        return self.values[self.ends, 0].astype(np.int64)

    def select_longest_per_case(self) -> Prefixes:
        """Requires the prefixes to be grouped by case, and ascending within each."""
        return self[np.append(np.diff(self.case_indices) != 0, True)]

    def subsample_cases(self, max_prefix_count: int, seed: int) -> Prefixes:
        """Return at most `max_prefix_count` prefixes, in order: those of whole cases drawn at random."""
        if len(self) <= max_prefix_count:
            return self
        ranks = np.random.default_rng(seed).permutation(self.case_indices.max() + 1)[self.case_indices]
        last_rank = np.searchsorted(np.cumsum(np.bincount(ranks)), max_prefix_count)
        is_kept = ranks < last_rank
        is_kept[np.flatnonzero(ranks == last_rank)[: max_prefix_count - is_kept.sum()]] = True
        return self[is_kept]

    def get_event_values(self, end_index: int) -> np.ndarray:
        """Return the values (length, features) of the prefix that ends at this event."""
        return self.values[end_index - self.positions[end_index] + 1 : end_index + 1]

    def extract_prefix(self, end_index: int) -> Prefixes:
        """Return a batch of one prefix that holds no other event."""
        length = int(self.positions[end_index])
        events = slice(end_index - length + 1, end_index + 1)
        case_indices = np.zeros(length, int)
        return Prefixes(self.schema, self.values[events], case_indices, self.positions[events], np.array([length - 1]))

    def copy_events(self) -> Prefixes:
        """Return the same prefixes over new arrays, which hold no event that is outside all of them."""
        _, first_indices, cases = np.unique(self.case_indices, return_index=True, return_inverse=True)
        lengths = np.zeros(len(first_indices), np.int64)
        np.maximum.at(lengths, cases, self.lengths)
        _, event_indices = self.with_ends((self.ends - self.lengths)[first_indices] + lengths).expand_events()
        copied = Prefixes.from_cases(self.schema, self.values[event_indices], lengths)
        idle_times = None if self.idle_times is None else self.idle_times.copy()
        return copied.with_ends((copied.ends - lengths)[cases] + self.lengths, idle_times)

    def expand_events(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the prefix index and the event index of every event of every prefix, in order."""
        prefix_indices = np.repeat(np.arange(len(self)), self.lengths)
        offsets = self.ends + 1 - np.cumsum(self.lengths)
        return prefix_indices, np.arange(len(prefix_indices)) + offsets[prefix_indices]

    def activities(self) -> list[tuple[str, ...]]:
        """Return each prefix's activities, oldest first."""
        names = np.array([*self.schema.activity.names, OTHER_CATEGORY], object)[self.values[:, 0].astype(np.int64)]
        return [tuple(names[end - length + 1 : end + 1]) for end, length in zip(self.ends, self.lengths, strict=True)]

    def to_frame(self) -> pd.DataFrame:
        """Return a row per event of each prefix: `prefix` from 0, `event` from 1, then the features, in seconds."""
        prefix_indices, event_indices = self.expand_events()
        columns: dict[str, Any] = {"prefix": prefix_indices, "event": self.positions[event_indices]}
        for feature, values in zip(self.schema.features, self.values[event_indices].T, strict=True):
            if isinstance(feature, CategoricalFeature) and feature.names:
                names = np.array([*feature.names, OTHER_CATEGORY, None], object)
                values = names[np.nan_to_num(values, nan=-1).astype(int)]
            columns[feature.label] = values
        return pd.DataFrame(columns)
