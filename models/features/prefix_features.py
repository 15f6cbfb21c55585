"""Scalar features of a prefix. A new one is a class and a case in `parse_prefix_feature`."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from sennbench.models.features.prefixes import Prefixes
from sennbench.models.features.schema import Schema
from sennbench.models.features.types.base import EventFeature
from sennbench.models.features.types.numeric import CountFeature

COUNT_TYPE = CountFeature("count")


class PrefixFeature(Hashable, Protocol):
    def compute_values(self, prefixes: Prefixes) -> np.ndarray:
        """Return floats (prefixes,), with NaN where a prefix has no such value."""

    def get_value_type(self, schema: Schema) -> EventFeature:
        """Return the event feature that bins its values."""

    def mark_dependencies(self, mask: np.ndarray, schema: Schema) -> None:
        """Set, in one prefix's feature mask (length, features), the event features that its value depends on."""

    def to_json(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class FactAt:
    """One feature of one event. `event` is 1 for the first and -1 for the latest."""

    source: str
    event: int = -1
    name: str = ""

    def get_column_index(self, schema: Schema) -> int:
        return schema.column_indices[self.source, self.name]

    def compute_values(self, prefixes: Prefixes) -> np.ndarray:
        column = prefixes.values[:, self.get_column_index(prefixes.schema)]
        if self.event == -1:
            return column[prefixes.ends]
        offsets = prefixes.lengths - self.event if self.event > 0 else -self.event - 1
        has_event = prefixes.lengths >= abs(self.event)
        return np.where(has_event, column[(prefixes.ends - offsets) * has_event], np.nan)

    def get_value_type(self, schema: Schema) -> EventFeature:
        return schema.features[self.get_column_index(schema)]

    def mark_dependencies(self, mask: np.ndarray, schema: Schema) -> None:
        if abs(self.event) <= len(mask):
            row = self.event - 1 if self.event > 0 else self.event
            mask[slice(None) if self.get_value_type(schema).is_case_level else row, self.get_column_index(schema)] = (
                True
            )

    def to_json(self) -> dict[str, Any]:
        if not self.name:
            return {"of": self.source, "event": self.event}
        return {"of": self.source, "name": self.name} | ({} if self.event == -1 else {"event": self.event})


@dataclass(frozen=True)
class Count:
    """The number of occurrences of an activity."""

    activity: str

    def compute_values(self, prefixes: Prefixes) -> np.ndarray:
        is_match = prefixes.values[:, 0] == prefixes.schema.activity.code_by_name.get(self.activity, -1)
        totals = np.cumulative_sum(is_match, dtype=np.int32, include_initial=True)
        return (totals[prefixes.ends + 1] - totals[prefixes.ends + 1 - prefixes.lengths]).astype(float)

    def get_value_type(self, schema: Schema) -> EventFeature:
        return COUNT_TYPE

    def mark_dependencies(self, mask: np.ndarray, schema: Schema) -> None:
        mask[:, 0] = True

    def to_json(self) -> dict[str, Any]:
        return {"of": "count", "activity": self.activity}


@dataclass(frozen=True)
class Length:
    """The number of events so far."""

    def compute_values(self, prefixes: Prefixes) -> np.ndarray:
        return prefixes.lengths.astype(float)

    def get_value_type(self, schema: Schema) -> EventFeature:
        return COUNT_TYPE

    def mark_dependencies(self, mask: np.ndarray, schema: Schema) -> None:
        """The length depends on no event feature."""

    def to_json(self) -> dict[str, Any]:
        return {"of": "length"}


@dataclass(frozen=True)
class IdleTime:
    """The seconds from the last event to the as-of time."""

    def compute_values(self, prefixes: Prefixes) -> np.ndarray:
        return np.zeros(len(prefixes)) if prefixes.idle_times is None else prefixes.idle_times

    def get_value_type(self, schema: Schema) -> EventFeature:
        return schema.idle_type

    def mark_dependencies(self, mask: np.ndarray, schema: Schema) -> None:
        """The idle time depends on no event feature."""

    def to_json(self) -> dict[str, Any]:
        return {"of": "idle"}


@dataclass(frozen=True)
class CaseAge:
    """The seconds from the first event to the as-of time."""

    def compute_values(self, prefixes: Prefixes) -> np.ndarray:
        return FactAt("since_start").compute_values(prefixes) + IdleTime().compute_values(prefixes)

    def get_value_type(self, schema: Schema) -> EventFeature:
        return schema.age_type

    def mark_dependencies(self, mask: np.ndarray, schema: Schema) -> None:
        FactAt("since_start").mark_dependencies(mask, schema)

    def to_json(self) -> dict[str, Any]:
        return {"of": "age"}


@dataclass(frozen=True)
class TimeLeft:
    """The seconds from the as-of time to the case's deadline; negative once that has passed."""

    def compute_values(self, prefixes: Prefixes) -> np.ndarray:
        return FactAt("to_deadline").compute_values(prefixes) - IdleTime().compute_values(prefixes)

    def get_value_type(self, schema: Schema) -> EventFeature:
        return FactAt("to_deadline").get_value_type(schema)

    def mark_dependencies(self, mask: np.ndarray, schema: Schema) -> None:
        FactAt("to_deadline").mark_dependencies(mask, schema)

    def to_json(self) -> dict[str, Any]:
        return {"of": "time_left"}


def parse_prefix_feature(content: dict[str, Any]) -> PrefixFeature:
    """Invert `PrefixFeature.to_json`. Other keys are ignored."""
    match content["of"]:
        case "count":
            return Count(content["activity"])
        case "length":
            return Length()
        case "idle":
            return IdleTime()
        case "age":
            return CaseAge()
        case "time_left":
            return TimeLeft()
        case source:
            return FactAt(source, content.get("event", -1), content.get("name", ""))
