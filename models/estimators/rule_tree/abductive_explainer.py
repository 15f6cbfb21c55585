"""Abductive explanations of the rule tree: rules that no prefix with another decision can match.

A *conflict* is a region with another decision. A rule is a proof if each conflict is infeasible under at least one of
its conditions. Sets of regions, and of the model's sample prefixes, are bitsets in Python integers.
"""

from collections.abc import Iterable
from functools import reduce
from itertools import combinations
from operator import and_, or_
from typing import NamedTuple

import numpy as np

from sennbench.models.estimators.rule_tree.estimator import RuleTreeEstimator
from sennbench.models.estimators.rule_tree.regions import Regions, get_min_length, is_negatable
from sennbench.models.explainers import Explanation, Instance, Subject
from sennbench.models.features import Among, CategoricalFeature, FactAt, Length, Prefixes, Rule, Schema
from sennbench.models.features.conditions import MAX_NAMES_PER_CONDITION, Condition, make_bin_condition
from sennbench.models.utils import find_unique_rows, pack_rows_as_integers

MIN_SUPPORT_FRACTION = 0.01  # a rule that matches fewer of the samples may name more categories than the prefix's own
MISSING = -1


class BinCondition(NamedTuple):
    column: int
    bins: range | tuple[int, ...]  # a range for the non-missing values of a number
    regions: int  # those that are feasible under it
    samples: int  # those that match it


def _filter_conflicts(conflicts: int, conditions: Iterable[BinCondition]) -> int:
    for condition in conditions:
        conflicts &= condition.regions
    return conflicts


class AbductiveExplainer:
    def __init__(self, subject: Subject) -> None:
        model = subject.predictor
        assert isinstance(model, RuleTreeEstimator)
        self.tree = model.tree
        self.encoder = model.tabular_encoder
        self.value_types = self.encoder.value_types
        self.regions = Regions.from_tree(model.tree, model.node_decisions, self.encoder)
        self.length_column = self.encoder.features.index(Length())
        self.min_lengths = [get_min_length(feature) for feature in self.encoder.features]
        decisions = np.arange(model.task.decision_rule.decision_count)
        self.conflicts_by_decision = pack_rows_as_integers(self.regions.decisions != decisions[:, None])
        feasible = self.regions.find_feasible_bins(self.encoder)
        self.bin_regions: dict[int, list[int]] = {}  # by column, then by bin
        self.bin_samples: dict[int, list[int]] = {}
        for column in {self.length_column}.union(*self.regions.paths):
            self.bin_regions[column] = pack_rows_as_integers(feasible[column].T)
            bins = np.arange(feasible[column].shape[1], dtype=np.int16)
            self.bin_samples[column] = pack_rows_as_integers(model.sample_bins[:, column].copy() == bins[:, None])
        self.all_samples = (1 << len(model.sample_bins)) - 1
        self.min_support = MIN_SUPPORT_FRACTION * len(model.sample_bins)
        depth = max(map(len, self.regions.paths))  # the length's code is always 0, so its column can pad the paths
        self.paths = np.array([path + [self.length_column] * (depth - len(path)) for path in self.regions.paths], int)
        self._condition_cache: dict[tuple, BinCondition] = {}

    def explain(self, instance: Instance, rng: np.random.Generator) -> Explanation:
        """Return the same as `explain_batch`, and compute only the features on this prefix's path."""
        values: dict[int, np.ndarray] = {}
        bins: dict[int, int] = {}

        def get_bin(column: int) -> int:
            if column not in bins:
                values[column] = self.encoder.features[column].compute_values(instance.prefix)
                bins[column] = self.value_types[column].to_bins(values[column]).item()
            return bins[column]

        region = self.regions.node_regions.item(self.tree.find_leaf(get_bin))
        codes = [int(self._to_codes(column, values[column]).item()) for column in self.regions.paths[region]]
        return Explanation(self._build_rule(region, codes, instance.prefix.schema), "proved")

    def _to_codes(self, column: int, values: np.ndarray) -> np.ndarray:
        """Keep what a rule depends on besides the region: the category, or whether the number is missing."""
        is_categorical = isinstance(self.value_types[column], CategoricalFeature)
        return np.fmax(values, MISSING) if is_categorical else MISSING * np.isnan(values)

    def explain_batch(self, prefixes: Prefixes, decisions: np.ndarray) -> tuple[list[Explanation], np.ndarray]:
        """Return the distinct explanations, and each prefix's index into them. `decisions` are the model's own."""
        if not len(prefixes):
            return [], np.zeros(0, np.int64)
        bins = self.encoder.compute_bins(prefixes)
        regions = self.regions.node_regions[self.tree.find_leaves(bins)]
        codes = np.zeros(bins.shape[::-1], np.int32)
        for column in self.bin_regions:
            if isinstance(feature := self.encoder.features[column], FactAt):  # a count is never missing
                codes[column] = self._to_codes(column, feature.compute_values(prefixes))
        keys = np.vstack([regions, codes[self.paths[regions].T, np.arange(len(regions))]])
        first_indices, inverse = find_unique_rows(*keys)
        index_by_rule: dict[Rule, int] = {}
        rules = [self._build_rule(key[0], key[1:], prefixes.schema) for key in keys.T[first_indices].tolist()]
        indices = np.array([index_by_rule.setdefault(rule, len(index_by_rule)) for rule in rules])
        return [Explanation(rule, "proved") for rule in index_by_rule], indices[inverse]

    def _build_rule(self, region: int, codes: list[int], schema: Schema) -> Rule:
        code_by_column = dict(zip(self.regions.paths[region], codes, strict=False))
        conflicts = self.conflicts_by_decision[self.regions.decisions[region]]
        conditions = self._find_minimum_proof(self._list_path_conditions(region, code_by_column), conflicts)
        self._widen_ranges(conditions, conflicts)
        self._negate_categories(conditions, conflicts)
        self._add_categories(conditions, conflicts)
        conditions = self._merge_into_length(conditions)
        return Rule.from_conditions(self._to_condition(c, code_by_column.get(c.column, 0), schema) for c in conditions)

    def _get_condition(self, column: int, bins: range | tuple[int, ...]) -> BinCondition:
        if (column, bins) not in self._condition_cache:
            regions = reduce(or_, map(self.bin_regions[column].__getitem__, bins))
            samples = reduce(or_, map(self.bin_samples[column].__getitem__, bins))
            self._condition_cache[column, bins] = BinCondition(column, bins, regions, samples)
        return self._condition_cache[column, bins]

    def _get_admitted_range(self, region: int, column: int) -> range:
        admitted = self.regions.admitted_bins[column][region, :-1].tobytes()
        return range(admitted.find(1), admitted.rfind(1) + 1)

    def _list_path_conditions(self, region: int, code_by_column: dict[int, int]) -> list[BinCondition]:
        """Return conditions that the prefix matches, and that together confine it to `region`."""
        conditions = []
        lengths = self._get_admitted_range(region, self.length_column)
        for column, code in code_by_column.items():
            value_type, min_length = self.value_types[column], self.min_lengths[column]
            if is_negatable(value_type, admitted := self.regions.admitted_bins[column][region]):
                conditions.append(self._get_condition(column, tuple(np.flatnonzero(admitted).tolist())))
            elif code == MISSING and min_length > 1:
                lengths = range(lengths.start, min(lengths.stop, min_length))
            elif code == MISSING:
                conditions.append(self._get_condition(column, (value_type.bin_count,)))
            elif column != self.length_column:
                lengths = range(max(lengths.start, min_length), lengths.stop)
                if isinstance(value_type, CategoricalFeature):
                    conditions.append(self._get_condition(column, (min(code, value_type.frequent_count),)))
                else:
                    conditions.append(self._get_condition(column, self._get_admitted_range(region, column)))
        return [*conditions, self._get_condition(self.length_column, lengths)]

    def _match_samples(self, conditions: Iterable[BinCondition]) -> int:
        return reduce(and_, (condition.samples for condition in conditions), self.all_samples)

    def _find_minimum_proof(self, conditions: list[BinCondition], conflicts: int) -> list[BinCondition]:
        """Return the smallest subset that excludes all `conflicts`; of ties, the one with the largest support."""
        required = [c for c in conditions if _filter_conflicts(conflicts, (o for o in conditions if o is not c))]
        optional = [condition for condition in conditions if condition not in required]
        remaining = _filter_conflicts(conflicts, required)
        for size in range(len(optional) + 1):
            subsets = combinations(optional, size)
            if proofs := [[*required, *subset] for subset in subsets if not _filter_conflicts(remaining, subset)]:
                return max(proofs, key=lambda proof: self._match_samples(proof).bit_count())
        raise AssertionError("the conditions of a region's path must exclude every other region")

    def _widen_ranges(self, conditions: list[BinCondition], conflicts: int) -> None:
        for index, condition in enumerate(conditions):
            if isinstance(condition.bins, range):
                remaining = _filter_conflicts(conflicts, conditions[:index] + conditions[index + 1 :])
                bin_regions = self.bin_regions[condition.column]
                start, stop = condition.bins.start, condition.bins.stop
                while start > 0 and not remaining & bin_regions[start - 1]:
                    start -= 1
                while stop < len(bin_regions) - 1 and not remaining & bin_regions[stop]:
                    stop += 1
                conditions[index] = self._get_condition(condition.column, range(start, stop))

    def _negate_categories(self, conditions: list[BinCondition], conflicts: int) -> None:
        """Where the proof excludes only a few of an attribute's categories, admit all the others."""
        for index, (column, bins, _, _) in enumerate(conditions):
            if isinstance(bins, tuple):
                remaining = _filter_conflicts(conflicts, conditions[:index] + conditions[index + 1 :])
                admitted = np.array([not remaining & regions for regions in self.bin_regions[column]])
                if is_negatable(self.value_types[column], admitted):
                    conditions[index] = self._get_condition(column, tuple(np.flatnonzero(admitted).tolist()))

    def _add_categories(self, conditions: list[BinCondition], conflicts: int) -> None:
        """While the support is below `min_support`, add the category that increases it most."""
        while self._match_samples(conditions).bit_count() < self.min_support:
            candidates = []
            for index, (column, bins, _, samples) in enumerate(conditions):
                value_type = self.value_types[column]
                if isinstance(value_type, CategoricalFeature) and len(bins) < MAX_NAMES_PER_CONDITION:
                    others = conditions[:index] + conditions[index + 1 :]
                    remaining = _filter_conflicts(conflicts, others)
                    unmatched = self._match_samples(others) & ~samples
                    bin_regions, bin_samples = self.bin_regions[column], self.bin_samples[column]
                    for code in range(value_type.frequent_count):
                        if not remaining & bin_regions[code]:
                            candidates.append(((unmatched & bin_samples[code]).bit_count(), index, code))
            support_gain, index, code = max(candidates, default=(0, 0, 0))
            if not support_gain:
                break
            condition = conditions[index]
            conditions[index] = self._get_condition(condition.column, tuple(sorted([*condition.bins, code])))

    def _merge_into_length(self, conditions: list[BinCondition]) -> list[BinCondition]:
        """Replace a range of all values of an earlier event by what it implies: a minimum length."""
        for column, bins, _, _ in conditions:
            if (min_length := self.min_lengths[column]) > 1 and bins == range(self.value_types[column].bin_count):
                all_lengths = range(self.value_types[self.length_column].bin_count)
                lengths = next((other.bins for other in conditions if other.column == self.length_column), all_lengths)
                merged = self._get_condition(self.length_column, range(max(min_length, lengths[0]), lengths[-1] + 1))
                return [*(other for other in conditions if other.column not in (column, self.length_column)), merged]
        return conditions

    def _to_condition(self, condition: BinCondition, prefix_code: int, schema: Schema) -> Condition:
        feature = self.encoder.features[condition.column]
        if not isinstance(self.value_types[condition.column], CategoricalFeature):
            return make_bin_condition(feature, schema, condition.bins[0], condition.bins[-1] + 1)
        value_type = feature.get_value_type(schema)  # the prefixes' schema also has the names unseen in training
        assert isinstance(value_type, CategoricalFeature)
        names, rare_code = value_type.names, value_type.frequent_count
        if len(condition.bins) > MAX_NAMES_PER_CONDITION:  # see `is_negatable`
            excluded = [code for code in range(value_type.bin_count + 1) if code not in condition.bins]
            return Among(feature, tuple(names[code] if code < rare_code else None for code in excluded), negated=True)
        if prefix_code >= len(names):  # it was decoded from an input matrix, which has no names for rare categories
            return Among(feature, (*names[:rare_code], None), negated=True)
        codes = [prefix_code if code == rare_code else code for code in condition.bins if code < value_type.bin_count]
        return Among(feature, (*(names[code] for code in codes), *([None] if prefix_code == MISSING else [])))
