"""Conditions on prefix features, and rules: their conjunctions."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sennbench.models.features.prefix_features import FactAt, Length, PrefixFeature, parse_prefix_feature
from sennbench.models.features.prefixes import Prefixes
from sennbench.models.features.schema import Schema
from sennbench.models.features.types.categorical import CategoricalFeature
from sennbench.models.features.types.numeric import NumericFeature

MAX_NAMES_PER_CONDITION = 3  # a longer list counts as one condition per name
MAX_READABLE_CONDITIONS = 7


def _get_numeric_type(feature: PrefixFeature, schema: Schema) -> NumericFeature:
    value_type = feature.get_value_type(schema)
    assert isinstance(value_type, NumericFeature)
    return value_type


@dataclass(frozen=True)
class Among:
    """The value is one of `names` or, if `negated`, none of them. None stands for a missing value."""

    feature: PrefixFeature
    names: tuple[Any, ...]
    negated: bool = False

    @property
    def size(self) -> int:
        return 1 if len(self.names) <= MAX_NAMES_PER_CONDITION else len(self.names)

    def match_values(self, values: np.ndarray, schema: Schema) -> np.ndarray:
        value_type = self.feature.get_value_type(schema)
        code_by_name = value_type.code_by_name if isinstance(value_type, CategoricalFeature) else {}
        is_listed = np.zeros(values.shape, bool)
        for name in self.names:
            is_listed |= np.isnan(values) if name is None else values == code_by_name.get(name, -1)
        return is_listed ^ self.negated

    def to_json(self, schema: Schema) -> dict[str, Any]:
        return self.feature.to_json() | {"not_in" if self.negated else "in": list(self.names)}


@dataclass(frozen=True)
class Within:
    """The value lies in [`low`, `below`)."""

    feature: PrefixFeature
    low: float = -np.inf
    below: float = np.inf
    or_missing: bool = False  # a missing value matches too, as padding matches an anchor's range

    size = 1

    def match_values(self, values: np.ndarray, schema: Schema) -> np.ndarray:
        is_inside = (values >= self.low) & (values < self.below)
        return is_inside | np.isnan(values) if self.or_missing else is_inside

    def to_json(self, schema: Schema) -> dict[str, Any]:
        bounds = {"min": float(self.low)} if np.isfinite(self.low) else {}
        if np.isfinite(self.below):
            bounds["max"] = float(_get_numeric_type(self.feature, schema).get_previous_value(self.below))
        numbers = {key: int(bound) if bound.is_integer() else bound for key, bound in bounds.items()}
        return self.feature.to_json() | numbers | ({"or_missing": True} if self.or_missing else {})


type Condition = Among | Within


def make_bin_condition(feature: PrefixFeature, schema: Schema, start_bin: int, stop_bin: int) -> Condition:
    """Return the condition that the feature's bin lies in [`start_bin`, `stop_bin`). The last bin means missing."""
    value_type = feature.get_value_type(schema)
    if start_bin == value_type.bin_count:
        return Among(feature, (None,))
    if isinstance(value_type, CategoricalFeature):
        return Among(feature, value_type.names[start_bin:stop_bin])
    bounds = _get_numeric_type(feature, schema).bounds
    return Within(feature, float(bounds[start_bin]), float(bounds[stop_bin]))


def _parse_condition(content: dict[str, Any], schema: Schema) -> Condition:
    feature = parse_prefix_feature(content)
    if "in" in content or "not_in" in content:
        return Among(feature, tuple(content["in" if "in" in content else "not_in"]), "not_in" in content)
    below = _get_numeric_type(feature, schema).get_next_value(content["max"]) if "max" in content else np.inf
    return Within(feature, content.get("min", -np.inf), below, content.get("or_missing", False))


def _get_sort_key(condition: Condition) -> tuple:
    """Order: the latest event, earlier events, activity counts, attributes, and the length."""
    feature = condition.feature
    if isinstance(feature, FactAt):
        group = 2 if feature.name else 0
        return group, feature.event > 0, abs(feature.event), feature.source != "activity", str(feature)
    return 3 if isinstance(feature, Length) else 1, False, 0, False, str(feature)


@dataclass(frozen=True)
class Rule:
    conditions: tuple[Condition, ...] = ()

    @classmethod
    def from_conditions(cls, conditions: Iterable[Condition]) -> Rule:
        """Deduplicate and sort `conditions`, so that equal rules compare equal."""
        unsorted = tuple(conditions)
        return cls(unsorted if len(unsorted) < 2 else tuple(sorted(dict.fromkeys(unsorted), key=_get_sort_key)))

    @cached_property
    def size(self) -> int:
        return sum(condition.size for condition in self.conditions)

    @cached_property
    def _hash(self) -> int:
        return hash(self.conditions)

    def __hash__(self) -> int:
        return self._hash

    def __getstate__(self) -> dict:
        return {"conditions": self.conditions}  # the cached hash of a string is valid in one process only

    def match_prefixes(self, prefixes: Prefixes) -> np.ndarray:
        """Return a mask (prefixes,) of those that satisfy every condition."""
        indices = np.arange(len(prefixes))
        for condition in self.conditions:
            if not len(indices):
                break
            values = condition.feature.compute_values(prefixes[indices])
            indices = indices[condition.match_values(values, prefixes.schema)]
        is_match = np.zeros(len(prefixes), bool)
        is_match[indices] = True
        return is_match

    def get_feature_mask(self, prefix: Prefixes) -> np.ndarray:
        """Return the mask (length, features) of one prefix's event features that the conditions read."""
        mask = np.zeros((prefix.lengths[0], len(prefix.schema.features)), bool)
        for condition in self.conditions:
            condition.feature.mark_dependencies(mask, prefix.schema)
        return mask

    def to_json(self, schema: Schema) -> list[dict[str, Any]]:
        return [condition.to_json(schema) for condition in self.conditions]

    @classmethod
    def from_json(cls, conditions: list[dict[str, Any]], schema: Schema) -> Rule:
        return cls(tuple(_parse_condition(content, schema) for content in conditions))
