"""The search for a rule with high support, by peeling (as in PRIM; Friedman and Fisher, 1999).

Each step adds the condition that gains the most agreement, on draws and on reference prefixes, per loss of support.
The result is only a candidate: the caller certifies it.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sennbench.models.explainers.base import Instance, Subject
from sennbench.models.explainers.mask_to_rule import make_matching_condition
from sennbench.models.features import (
    Among,
    CategoricalFeature,
    Condition,
    NumericFeature,
    Prefixes,
    PrefixFeature,
    Rule,
    Within,
)

MAX_REFERENCE_FLIP_RATE = 0.01  # among the matching reference prefixes; below 1 − δ, to allow for drift
MAX_SAMPLED_FLIP_RATE = 0.016  # under each complement
DRAW_COUNT = 128  # per step and complement
MAX_EXAMPLE_COUNT = 3000  # reference prefixes per step
MAX_STEP_COUNT = 24
MAX_EXCLUDED_NAME_COUNT = 16  # of a feature's most frequent names, each of which is a candidate for exclusion
MIN_SUPPORT = 12  # reference cases; peeling gives up below it
PRIOR_WEIGHT = 3  # in examples; shrinks a candidate's agreement toward the current one
# Added to the loss of log support, to favour short rules.
NEW_CONDITION_COST = 0.25
TIGHTENING_COST = 0.08

type DrawFunction = Callable[[Rule, int], tuple[np.ndarray, np.ndarray]]  # -> inputs and flips; `uniform` first


def merge_conditions(conditions: Iterable[Condition]) -> Rule:
    """Return the conjunction of `conditions`, which one prefix satisfies, with one condition per feature."""
    merged: dict[PrefixFeature, Condition] = {}
    for condition in conditions:
        match merged.get(condition.feature), condition:
            case Within() as first, Within():
                condition = replace(first, low=max(first.low, condition.low), below=min(first.below, condition.below))
            case Among(negated=True) as first, Among(negated=True):
                condition = replace(first, names=tuple(dict.fromkeys(first.names + condition.names)))
            case Among(negated=False), _:
                continue
        merged[condition.feature] = condition
    return Rule.from_conditions(merged.values())


@dataclass(frozen=True, eq=False)
class _FeatureCandidates:
    """The conditions on one feature that the instance satisfies."""

    feature: PrefixFeature
    bin_starts: np.ndarray  # (bins,) ascending; the last is NaN, for a missing value
    conditions: list[Condition]
    is_kept: np.ndarray  # (conditions, bins)

    @classmethod
    def from_prefix(cls, feature: PrefixFeature, prefix: Prefixes) -> _FeatureCandidates:
        value_type = feature.get_value_type(prefix.schema)
        value = float(feature.compute_values(prefix)[0])
        conditions = [make_matching_condition(feature, prefix)]
        if isinstance(value_type, NumericFeature):
            index = int(np.searchsorted(value_type.fine_bounds, value, side="right"))
            starts = np.union1d(value_type.bounds, value_type.fine_bounds[index - 1 : index + 1])[:-1]
            if not np.isnan(value):
                edges = starts[1:].tolist()
                conditions = [
                    Within(feature, low=edge) if edge <= value else Within(feature, below=edge) for edge in edges
                ]
        else:
            assert isinstance(value_type, CategoricalFeature)
            starts = np.arange(len(value_type.names) + 1.0)
            names = value_type.names[: min(value_type.frequent_count, MAX_EXCLUDED_NAME_COUNT)]
            conditions += [Among(feature, (name,), negated=True) for code, name in enumerate(names) if code != value]
        starts = np.append(starts, np.nan)
        is_kept = np.array([condition.match_values(starts, prefix.schema) for condition in conditions], float)
        return cls(feature, starts, conditions, is_kept.reshape(len(conditions), len(starts)))

    def sum_kept_weights(self, values: np.ndarray, groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return (conditions, 6): the weight that each condition keeps, by `groups`, which is 2 × source + is_flip."""
        bins = np.searchsorted(self.bin_starts, values, side="right") - 1
        return self.is_kept @ np.bincount(6 * bins + groups, weights, 6 * len(self.bin_starts)).reshape(-1, 6)


class RulePeeler:
    def __init__(
        self, subject: Subject, instance: Instance, features: Sequence[PrefixFeature], draw_inputs: DrawFunction
    ) -> None:
        assert subject.past is not None
        self.subject = subject
        self.reference = subject.past
        self.is_reference_flip = subject.past_decisions != instance.predicted
        self.draw_inputs = draw_inputs
        self.candidates = [_FeatureCandidates.from_prefix(feature, instance.prefix) for feature in features]

    def _is_precise(self, rule: Rule) -> bool:
        matches, weights = self.reference.find_weighted_matches(rule)
        return weights @ self.is_reference_flip[matches] <= MAX_REFERENCE_FLIP_RATE * weights.sum()

    def _select_condition(self, rule: Rule, inputs: np.ndarray, is_flip: np.ndarray) -> Condition | None:
        """Return the best condition to add to `rule`, given its draws; None if none raises the agreement."""
        matches, weights = self.reference.find_weighted_matches(rule)
        stride = 1 + len(matches) // MAX_EXAMPLE_COUNT
        matches = matches[::stride]
        weights = np.concatenate([np.ones(len(inputs)), weights[::stride] * stride])
        sources = np.repeat([0, 1, 2], [len(inputs) // 2, len(inputs) // 2, len(matches)])
        groups = 2 * sources + np.concatenate([is_flip, self.is_reference_flip[matches]])
        totals = np.bincount(groups, weights, 6).reshape(3, 2)
        agreements = (totals[:, 0] + 0.1) / (totals.sum(axis=1) + 0.1)
        ceilings = 1 - np.array([MAX_SAMPLED_FLIP_RATE, MAX_SAMPLED_FLIP_RATE, MAX_REFERENCE_FLIP_RATE]) / 2
        draws = self.subject.encoding.decode(inputs)
        used_features = {condition.feature for condition in rule.conditions}
        best_score, best_condition = 1e-9, None
        for item in self.candidates:
            reference_values = self.reference.matcher.get_values(item.feature)[matches]
            values = np.concatenate([item.feature.compute_values(draws), reference_values])
            kept = item.sum_kept_weights(values, groups, weights).reshape(-1, 3, 2)
            new_agreements = (kept[..., 0] + PRIOR_WEIGHT * agreements) / (kept.sum(axis=2) + PRIOR_WEIGHT)
            gains = np.log(np.minimum(new_agreements, ceilings) / np.minimum(agreements, ceilings)).sum(axis=1)
            costs = np.log((totals[2, 0] + 1) / (kept[:, 2, 0] + 1))  # only the agreeing prefixes are support
            scores = gains / (costs + (TIGHTENING_COST if item.feature in used_features else NEW_CONDITION_COST))
            scores[kept.sum(axis=(1, 2)) > totals.sum() - 1e-6] = 0  # `rule` implies these conditions
            if scores.max(initial=0) > best_score:
                best_score, best_condition = scores.max(), item.conditions[scores.argmax()]
        return best_condition

    def _is_passing(self, is_flip: np.ndarray) -> bool:
        return bool((is_flip.reshape(2, -1).mean(axis=1) <= MAX_SAMPLED_FLIP_RATE).all())

    def add_conditions(
        self, conditions: list[Condition], draws: tuple[np.ndarray, np.ndarray] | None = None
    ) -> list[Condition] | None:
        """Extend `conditions` until they pass; None if that fails. `draws` are those of a failed certification."""
        for _ in range(MAX_STEP_COUNT):
            rule = merge_conditions(conditions)
            if self.reference.count_cases(rule) < MIN_SUPPORT:
                return None
            inputs, is_flip = draws or self.draw_inputs(rule, DRAW_COUNT)
            if self._is_passing(is_flip) and self._is_precise(rule):
                return conditions
            if (condition := self._select_condition(rule, inputs, is_flip)) is None:
                return None
            conditions = [*conditions, condition]
            draws = None
        return None

    def remove_conditions(self, conditions: list[Condition]) -> list[Condition]:
        """Remove those that later ones made unnecessary, starting with the one that costs the most support."""

        def remove_condition(condition: Condition) -> list[Condition]:
            return [other for other in conditions if other != condition]

        supports = {item: self.reference.count_cases(merge_conditions(remove_condition(item))) for item in conditions}
        for condition in sorted(supports, key=supports.__getitem__, reverse=True):
            rule = merge_conditions(remove_condition(condition))
            if rule == merge_conditions(conditions) or (
                self._is_precise(rule) and self._is_passing(self.draw_inputs(rule, DRAW_COUNT)[1])
            ):
                conditions = remove_condition(condition)
        return conditions
