"""From a certified mask to a certified rule, with intervals for its numeric values and a check on the reference data.

Sampling alone is not enough: it draws events independently, so a model can decide differently for those
out-of-distribution inputs than for real prefixes.
"""

from typing import NamedTuple

import numpy as np

from sennbench.models.explainers import mask_search
from sennbench.models.explainers.base import Explanation, Instance, Subject
from sennbench.models.explainers.constraints import SamplingConstraints
from sennbench.models.explainers.mask_search import BudgetExceededError, MaskSearch, Ranking, is_certified
from sennbench.models.explainers.mask_to_rule import (
    convert_mask_to_rule,
    get_bin_interval,
    get_point_interval,
    make_feature_at,
    make_matching_condition,
)
from sennbench.models.explainers.reference_data import ReferenceDataset
from sennbench.models.explainers.rule_peeling import MAX_REFERENCE_FLIP_RATE, RulePeeler, merge_conditions
from sennbench.models.explainers.rule_refinement import refine_rule
from sennbench.models.features import Among, Count, FactAt, Length, PrefixFeature, Rule, Within

REFINEMENT_EXAMPLE_COUNT = 1000  # the latest reference prefixes
INTERVAL_TRIAL_COUNT = 4
INTERVAL_DRAW_COUNT = 64  # per trial and complement
MAX_UNBOUNDED_INTERVALS = 8  # with more, a flip cannot be attributed to one, so each starts as its value's bin
TARGET_SUPPORT = 100  # reference cases; for a rule that matches fewer, peeling looks for a wider one
PEELED_EVENT_COUNT = 4  # the latest events, all of whose features peeling may use
PEELED_ACTIVITY_COUNT = 30  # the activities whose counts peeling may use
MAX_PEELING_CERTIFICATIONS = 4
MAX_PEELED_FLIP_COUNT = 12  # per complement in a certification; more draws certify an agreement closer to δ
MAX_INTERVAL_FAILURES = 4  # after this many failed certifications, intervals shrink to the instance's values


class _Draws(NamedTuple):
    """Inputs that satisfy `constraints`: the first half from `uniform`, the second from `observed`."""

    constraints: SamplingConstraints
    inputs: np.ndarray
    interval_values: np.ndarray  # (draws, intervals)
    is_flip: np.ndarray

    @property
    def flips_by_complement(self) -> np.ndarray:
        return self.is_flip.reshape(2, -1).T


def _is_precise(is_flip: np.ndarray) -> bool:
    return is_flip.sum() <= MAX_REFERENCE_FLIP_RATE * len(is_flip)


def _remove_unbounded_intervals(rule: Rule) -> Rule:
    """Drop the intervals that admit any value. An attribute must still be present."""
    conditions = []
    for condition in rule.conditions:
        if condition != Within(condition.feature):
            conditions.append(condition)
        elif isinstance(condition.feature, FactAt) and condition.feature.name:
            conditions.append(Among(condition.feature, (None,), negated=True))
    return Rule.from_conditions(conditions)


class _CertifiedRuleSearch(MaskSearch):
    def _draw_inputs(self, instance: Instance, constraints: SamplingConstraints, count: int) -> _Draws:
        self.charge_budget(2 * count)
        samplers = (self.subject.complements.uniform, self.subject.complements.observed)
        halves = [constraints.draw_inputs(instance.cells, sampler, count, self.rng) for sampler in samplers]
        inputs, values = map(np.concatenate, zip(*halves, strict=True))
        return _Draws(constraints, inputs, values, self.subject.predictor.classes(inputs) != instance.predicted)

    def _narrow_intervals(self, rule: Rule, draws: _Draws) -> Rule:
        """Exclude the flips that the intervals caused: those that vanish with the instance's values."""
        constraints, inputs, values, is_flip = draws
        self.charge_budget(int(is_flip.sum()))
        restored = np.where(constraints.input_mask[-inputs.shape[1] :], self.instance.events, inputs[is_flip])
        is_interval_flip = is_flip.copy()
        is_interval_flip[is_flip] = self.subject.predictor.classes(restored) == self.instance.predicted
        features = [interval.feature for interval in constraints.intervals]
        return refine_rule(rule, self.instance.prefix, features, values, is_interval_flip, 0)

    def _fit_intervals(self, mask: np.ndarray) -> Rule:
        rule = convert_mask_to_rule(mask, self.instance.prefix, lambda *_: (-np.inf, np.inf))
        interval_count = sum(isinstance(condition, Within) for condition in rule.conditions) - 1  # except the length
        if interval_count > MAX_UNBOUNDED_INTERVALS:
            rule = convert_mask_to_rule(mask, self.instance.prefix, get_bin_interval)
        for _ in range(INTERVAL_TRIAL_COUNT if interval_count else 0):
            constraints = SamplingConstraints.from_rule(
                rule, self.instance, self.subject.complements, keep_vacuous_intervals=True
            )
            draws = self._draw_inputs(self.instance, constraints, INTERVAL_DRAW_COUNT)
            if draws.is_flip.any():
                rule = self._narrow_intervals(rule, draws)
            if draws.is_flip.sum() <= mask_search.MAX_FLIP_COUNT:
                break
        return _remove_unbounded_intervals(rule)

    def _refine_on_reference_data(self, rule: Rule) -> Rule:
        if (reference := self.subject.past) is None:
            return rule
        prefix = self.instance.prefix
        matches = reference.find_by_length(self.instance.length, self.instance.length + 1)
        while True:
            matches = matches[rule.match_prefixes(reference.prefixes[matches])]
            is_flip = self.subject.past_decisions[matches] != self.instance.predicted
            if _is_precise(is_flip):
                return rule
            latest_flips = np.flatnonzero(is_flip)[-REFINEMENT_EXAMPLE_COUNT // 4 :]
            selected = np.union1d(latest_flips, np.arange(len(matches))[-REFINEMENT_EXAMPLE_COUNT:])
            examples = reference.prefixes[matches[selected]]
            self.charge_budget(len(examples))
            features = list(dict.fromkeys(make_feature_at(prefix, *index) for index in np.ndindex(self.mask.shape)))
            values = np.column_stack([feature.compute_values(examples) for feature in features])
            refined = refine_rule(rule, prefix, features, values, is_flip[selected], MAX_REFERENCE_FLIP_RATE)
            if refined == rule:  # the flips differ from the instance by less than the reference data's quantization
                return rule
            rule = refined

    def _add_next_features(self, rule: Rule, ranking: Ranking) -> Rule:
        prefix = self.instance.prefix
        mask = rule.get_feature_mask(prefix)
        order = ranking(mask)
        flat_indices = order[~mask.flat[order]][: 1 + int(mask.sum()) // 8].tolist()
        features = [make_feature_at(prefix, *divmod(index, mask.shape[1])) for index in flat_indices]
        conditions = [make_matching_condition(feature, prefix, get_bin_interval) for feature in features]
        return Rule.from_conditions([*rule.conditions, *conditions])

    def find_rule(self, ranking: Ranking) -> Rule:
        """Return a certified rule that fixes the instance's length."""
        instance = self.instance
        mask = self.find_mask(ranking)
        certified_mask = self.subject.encoding.cells_of(mask, len(instance.cells))
        rule = self._fit_intervals(mask)
        failure_count = 0
        while True:
            rule = self._refine_on_reference_data(rule)
            constraints = SamplingConstraints.from_rule(rule, instance, self.subject.complements)
            input_mask = constraints.input_mask
            if not constraints.intervals and (input_mask.all() or (input_mask == certified_mask).all()):
                return rule
            draws = self._draw_inputs(instance, constraints, self.start_certification())
            if is_certified(draws.flips_by_complement):
                return rule
            failure_count += 1
            narrowed = self._narrow_intervals(rule, draws)
            rule = self._add_next_features(rule, ranking) if narrowed == rule else narrowed
            if failure_count >= MAX_INTERVAL_FAILURES:
                rule = convert_mask_to_rule(rule.get_feature_mask(instance.prefix), instance.prefix, get_point_interval)

    def _widen_length(self, rule: Rule, reference: ReferenceDataset) -> Rule:
        """Widen or remove the length condition. Draws have the instance's length, so the certificate is unaffected."""
        length = self.instance.length
        core = tuple(condition for condition in rule.conditions if condition.feature != Length())
        matches, weights = reference.find_weighted_matches(Rule(core))
        excess_rates = (self.subject.past_decisions[matches] != self.instance.predicted) - MAX_REFERENCE_FLIP_RATE
        excesses = np.bincount(reference.prefixes.lengths[matches], weights * excess_rates, length + 1)
        if excesses.sum() <= 0:
            return Rule(core)
        # Each end moves as far as the lengths that it adds are precise together.
        is_upper_precise = np.cumsum(np.append(0, excesses[length + 1 :])) <= 0
        is_lower_precise = np.cumsum(np.append(0, excesses[length - 1 : 0 : -1])) <= 0
        below = np.inf if is_upper_precise[-1] else length + 1 + int(np.flatnonzero(is_upper_precise)[-1])
        low = -np.inf if is_lower_precise[-1] else length - int(np.flatnonzero(is_lower_precise)[-1])
        return _remove_unbounded_intervals(Rule((*core, Within(Length(), low, below))))

    def _list_peeling_features(self, rule: Rule) -> list[PrefixFeature]:
        prefix = self.instance.prefix
        schema = prefix.schema
        recent_features = [
            FactAt(feature.source, -1 if feature.is_case_level else -lag, feature.name)
            for lag in range(1, min(self.instance.length, PEELED_EVENT_COUNT) + 1)
            for feature in schema.features
        ]
        counts = map(Count, schema.activities[:PEELED_ACTIVITY_COUNT])
        return list(dict.fromkeys([*recent_features, *(item.feature for item in rule.conditions), *counts, Length()]))

    def _find_peeled_rule(self, rule: Rule, reference: ReferenceDataset) -> Rule:
        """Return a certified rule with more support than `rule`, or equal support and fewer conditions; else `rule`."""

        def draw_inputs(candidate: Rule, count: int) -> tuple[np.ndarray, np.ndarray]:
            constraints = SamplingConstraints.from_rule(candidate, self.instance, self.subject.complements)
            draws = self._draw_inputs(self.instance, constraints, count)
            return draws.inputs, draws.is_flip

        peeler = RulePeeler(self.subject, self.instance, self._list_peeling_features(rule), draw_inputs)
        conditions = peeler.add_conditions([item for item in rule.conditions if item.feature == FactAt("activity")])
        conditions = conditions and peeler.remove_conditions(conditions)
        for _ in range(MAX_PEELING_CERTIFICATIONS):
            if conditions is None:
                break
            candidate = merge_conditions(conditions)
            if (reference.count_cases(candidate), -candidate.size) <= (reference.count_cases(rule), -rule.size):
                break
            draws = draw_inputs(candidate, self.start_certification(MAX_PEELED_FLIP_COUNT))
            if is_certified(draws[1].reshape(2, -1).T, MAX_PEELED_FLIP_COUNT):
                return candidate
            conditions = peeler.add_conditions(conditions, draws)
        return rule

    def generalize_rule(self, rule: Rule) -> Rule:
        """Raise the support of the certified `rule` in the reference data."""
        if (reference := self.subject.past) is None:
            return rule
        rule = self._widen_length(rule, reference)
        if reference.count_cases(rule) >= TARGET_SUPPORT:
            return rule
        try:
            return self._find_peeled_rule(rule, reference)
        except BudgetExceededError:
            return rule


class CertifiedSearchExplainer:
    """The base class of explainers that only supply the order in which the search tries features."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        # Fill these caches here, since only `explain` is timed.
        _ = subject.past_decisions, subject.complements.observed.sorted_values
        mask_search.compute_certification_size(1, mask_search.MAX_FLIP_COUNT)

    def rank_features(self, search: MaskSearch) -> Ranking:
        """Return the ranking. An implementation may also set `search.mask`, the initial mask."""
        raise NotImplementedError

    def explain(self, instance: Instance, rng: np.random.Generator) -> Explanation:
        search = _CertifiedRuleSearch(self.subject, instance, rng)
        try:
            return Explanation(search.generalize_rule(search.find_rule(self.rank_features(search))), "checked")
        except BudgetExceededError:
            return Explanation(convert_mask_to_rule(search.mask, instance.prefix, get_bin_interval), "unchecked")
