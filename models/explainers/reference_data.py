"""Labelled prefixes from before the test cases, and fast matching of rules against a batch of prefixes."""

from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from sennbench.models.features import CaseAge, Condition, IdleTime, Prefixes, Rule, Schema, TimeLeft, Within
from sennbench.models.tasks import PredictionTask
from sennbench.models.training import Dataset
from sennbench.models.utils import pack_bits, unpack_indices

MAX_EVENT_COUNT = 250_000  # of the latest cases
FEATURE_CACHE_SIZE = 128
CONDITION_CACHE_SIZE = 2048
MAX_SPLIT_VISIT_COUNT = 2000
MIN_SPLIT_GAP = 0.1  # between the hit rates before and after an idle time
MIN_SPLIT_Z_SCORE = 3


@dataclass(frozen=True)
class RuleStatistics:
    case_count: int  # with a prefix that matches the rule
    hit_rate: float  # the fraction of them in which the predicted outcome occurred; NaN if there are none


class RuleMatcher:
    """Matches rules against one batch of prefixes, and caches each condition's matches as a bitset."""

    def __init__(self, prefixes: Prefixes) -> None:
        self.prefixes = prefixes
        self.get_values = lru_cache(FEATURE_CACHE_SIZE)(lambda feature: feature.compute_values(prefixes))
        self.get_condition_bitset = lru_cache(CONDITION_CACHE_SIZE)(self._compute_condition_bitset)
        self._full_bitset = pack_bits(np.ones(len(prefixes), bool))

    def _compute_condition_bitset(self, condition: Condition) -> np.ndarray:
        return pack_bits(condition.match_values(self.get_values(condition.feature), self.prefixes.schema))

    def compute_rule_bitset(self, rule: Rule) -> np.ndarray:
        bitset = self._full_bitset
        for condition in rule.conditions:
            bitset = bitset & self.get_condition_bitset(condition)
        return bitset

    def find_matches(self, rule: Rule) -> np.ndarray:
        """Return the ascending indices of the prefixes that match `rule`."""
        return unpack_indices(self.compute_rule_bitset(rule))


@dataclass(frozen=True, eq=False)
class ReferenceDataset:
    prefixes: Prefixes
    labels: np.ndarray  # (prefixes,)
    weights: np.ndarray  # (prefixes,)
    open_times: np.ndarray | None = None  # (prefixes,) seconds for which each stayed open; only for as-of forecasts
    point_spacing: float = 1.0  # the seconds of open time that weigh as much as the moment of the event

    @classmethod
    def from_dataset(cls, dataset: Dataset) -> Self:
        return cls.from_prefixes(dataset.train_and_validation, dataset.labels, dataset.weights)

    @classmethod
    def from_prefixes(
        cls,
        prefixes: Prefixes,
        labels: np.ndarray,
        weights: np.ndarray,
        open_times: np.ndarray | None = None,
        point_spacing: float = 1.0,
    ) -> Self:
        """Copy the latest cases of `prefixes`, whose ends ascend. The arrays have an element per event."""
        cases = prefixes.select_longest_per_case()
        cases = cases[np.cumsum(cases.lengths[::-1])[::-1] <= MAX_EVENT_COUNT]
        _, event_indices = cases.expand_events()
        is_labelled = np.isin(event_indices, prefixes.ends, kind="table")
        copied = Prefixes.from_cases(prefixes.schema, np.asfortranarray(prefixes.values[event_indices]), cases.lengths)
        end_indices = event_indices[is_labelled]
        open_times = None if open_times is None else open_times[end_indices]
        copied = copied.with_ends(np.flatnonzero(is_labelled))
        return cls(copied, labels[end_indices], weights[end_indices], open_times, point_spacing)

    def __getstate__(self) -> dict:
        return {spec.name: getattr(self, spec.name) for spec in fields(self)}

    @cached_property
    def matcher(self) -> RuleMatcher:
        return RuleMatcher(self.prefixes)

    @cached_property
    def _length_index(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(self.prefixes.lengths, kind="stable")
        return order, self.prefixes.lengths[order]

    def find_by_length(self, start: int, stop: int) -> np.ndarray:
        """Return the indices of the prefixes with a length in [`start`, `stop`), by length and then by time."""
        order, lengths = self._length_index
        return order[slice(*np.searchsorted(lengths, [start, stop]))]

    def find_weighted_matches(self, rule: Rule) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices of the prefixes that match `rule`, and weights that sum to 1 within each case."""
        matches = self.matcher.find_matches(rule)
        cases = self.prefixes.case_indices[matches]
        return matches, 1 / np.bincount(cases)[cases]

    def count_cases(self, rule: Rule) -> int:
        return round(self.find_weighted_matches(rule)[1].sum())

    def _match_open_periods(self, rule: Rule, open_times: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the prefixes that matched `rule` at some idle time while open, for how many points, and from when."""
        time_features = (IdleTime(), CaseAge(), TimeLeft())
        time_conditions = [c for c in rule.conditions if isinstance(c, Within) and c.feature in time_features]
        matches = self.matcher.find_matches(Rule(tuple(c for c in rule.conditions if c not in time_conditions)))
        starts = np.zeros(len(matches))
        stops = np.full(len(matches), np.inf)
        for condition in time_conditions:
            offsets = condition.feature.compute_values(self.prefixes[matches])  # at idle time 0
            low, below = condition.low - offsets, condition.below - offsets
            if condition.feature == TimeLeft():  # it counts down, so the closed end of its range comes last
                low, below = 1e-6 - below, 1e-6 - low
            starts = np.maximum(starts, low)
            stops = np.minimum(stops, below)
        overlaps = np.maximum(np.minimum(stops, open_times[matches]) - starts, 0)
        point_counts = overlaps / self.point_spacing + ((starts == 0) & (stops > 0))
        return matches[point_counts > 0], point_counts[point_counts > 0], starts[point_counts > 0]

    def find_idle_time_split(self, rule: Rule, task: PredictionTask, decision: int) -> float | None:
        """Return the idle time that best separates two hit rates of `rule`; None if they hardly differ."""
        assert self.open_times is not None
        periods = self._match_open_periods(rule, self.open_times)
        count = len(periods[0])
        sample = np.random.default_rng(0).choice(count, min(count, MAX_SPLIT_VISIT_COUNT), replace=False)
        matches, totals, starts = (array[sample] for array in periods)
        edges = np.array(self.prefixes.schema.idle_type.edges)
        if not len(matches) or not len(edges):
            return None
        before = np.clip((edges[:, None] - starts) / self.point_spacing + (starts == 0), 0, totals)
        weights = np.stack([before, totals - before]) * self.weights[matches]  # (2, edges, matches)
        masses = np.maximum(weights.sum(axis=2), 1e-12)
        hit_rates = weights @ task.decision_rule.is_hit(decision, self.labels[matches]) / masses
        gaps = np.abs(hit_rates[0] - hit_rates[1])
        # A quarter bounds the variance of one hit. A side without weight counts as one visit.
        variances = np.where(masses > 1e-9, (weights**2).sum(axis=2) / masses**2, 1).sum(axis=0) / 4
        gains = np.where(gaps > MIN_SPLIT_Z_SCORE * np.sqrt(variances), gaps**2 * masses.prod(axis=0), 0)
        return float(edges[gains.argmax()]) if gains.any() and gaps[gains.argmax()] >= MIN_SPLIT_GAP else None

    def compute_statistics(self, rule: Rule, task: PredictionTask, decision: int) -> RuleStatistics:
        """Weigh a case by how long it matched `rule`, as a worklist does. Without `open_times`, count it once."""
        if self.open_times is None:
            matches, shares = self.find_weighted_matches(rule)
        else:
            matches, shares, _ = self._match_open_periods(rule, self.open_times)
        if not len(matches):
            return RuleStatistics(0, np.nan)
        case_count = np.count_nonzero(np.diff(self.prefixes.case_indices[matches], prepend=-1))
        weights = self.weights[matches] * shares
        is_hit = task.decision_rule.is_hit(decision, self.labels[matches])
        return RuleStatistics(int(case_count), float(min(weights @ is_hit / weights.sum(), 1)))

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Serialize for a model file. Numeric values are rounded down to the nearest possible threshold."""
        arrays: dict[str, np.ndarray] = {}
        for column, feature in enumerate(self.prefixes.schema.features):
            values, codes = np.unique(feature.quantize(self.prefixes.values[:, column]), return_inverse=True)
            arrays[f"values{column}"] = values
            arrays[f"codes{column}"] = codes.astype(np.min_scalar_type(len(values)))
        arrays["truth"] = self.labels.astype(np.float32)
        arrays["weight"] = self.weights.astype(np.float16)
        arrays["lengths"] = np.bincount(self.prefixes.event_case_indices).astype(np.uint16)
        arrays["asked"] = np.bincount(self.prefixes.ends, minlength=len(self.prefixes.values)) > 0
        if self.open_times is not None:
            arrays["open_times"] = self.prefixes.schema.idle_type.quantize(self.open_times).astype(np.float32)
            arrays["point_spacing"] = np.array([self.point_spacing])
        return arrays

    @classmethod
    def from_arrays(cls, schema: Schema, arrays: dict[str, np.ndarray]) -> Self:
        values = np.array([arrays[f"values{i}"].take(arrays[f"codes{i}"]) for i in range(len(schema.features))]).T
        prefixes = Prefixes.from_cases(schema, values, arrays["lengths"].astype(np.int64))
        prefixes = prefixes.with_ends(np.flatnonzero(arrays["asked"]))
        point_spacing = float(arrays.get("point_spacing", [1])[0])
        return cls(prefixes, arrays["truth"], arrays["weight"].astype(float), arrays.get("open_times"), point_spacing)
