"""A rule under which the model gave reference prefixes the same decision. It can explain any model.

The reference cases are split at random: one part is searched for a rule, and the other certifies it, once.
If that fails, all cases are searched, and the result is not certified.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import cast

import numpy as np
from scipy.special import betainc

from sennbench.baselines.explainers.precedent import settings
from sennbench.baselines.explainers.precedent.rule_search import CACHE_SIZE, RuleSearch
from sennbench.models.explainers import DELTA, Explanation, Failed, Instance, RuleMatcher, Subject
from sennbench.models.features import Among, Prefixes, PrefixFeature, Rule, TabularEncoder
from sennbench.models.utils import InputError, compute_recency_weights, group_indices


@dataclass(frozen=True, eq=False)
class WeightedPrefixSample:
    prefixes: Prefixes
    decisions: np.ndarray  # (prefixes,) the model's
    weights: np.ndarray  # (prefixes,)

    def subsample(self, is_eligible: np.ndarray, max_count: int, rng: np.random.Generator) -> WeightedPrefixSample:
        """Return the eligible prefixes or, above `max_count`, a priority sample, whose weights are unbiased."""
        priorities = is_eligible * self.weights / (1 - rng.random(len(is_eligible)))
        threshold = np.sort(priorities)[-max_count - 1] if len(priorities) > max_count else 0
        is_selected = priorities > threshold
        weights = np.maximum(self.weights[is_selected], threshold)
        return WeightedPrefixSample(self.prefixes[is_selected], self.decisions[is_selected], weights)

    @cached_property
    def _matcher(self) -> RuleMatcher:
        return RuleMatcher(self.prefixes)

    def certify_rule(self, rule: Rule, decision: int) -> Explanation | Failed:
        """Run a one-sided binomial test that the precision is above δ.

        The prefixes of a case are clustered observations, so the sample size is Kish's effective number of cases.
        """
        matches = self._matcher.find_matches(rule)
        if not len(matches):
            return Failed(rule, 0.0)
        precision = float(np.average(self.decisions[matches] == decision, weights=self.weights[matches]))
        case_weights = np.bincount(self.prefixes.case_indices[matches], self.weights[matches])
        sample_size = case_weights.sum() ** 2 / (case_weights @ case_weights)
        p_value = betainc(sample_size * precision, sample_size * (1 - precision) + 1, DELTA) if precision > DELTA else 1
        return Explanation(rule, "checked") if p_value <= settings.SIGNIFICANCE_LEVEL else Failed(rule, precision)

    def screen_rule(self, rule: Rule, decision: int) -> Explanation | Failed:
        """Require the target precision of a rule that was found on this sample, with each case counted once."""
        matches = self._matcher.find_matches(rule)
        if not len(matches):
            return Failed(rule, 0.0)
        cases = self.prefixes.case_indices[matches]
        prefix_counts = np.bincount(cases)
        precision = float(np.average(self.decisions[matches] == decision, weights=1 / prefix_counts[cases]))
        if precision < settings.TARGET_PRECISION or np.count_nonzero(prefix_counts) < settings.MIN_UNCHECKED_CASES:
            return Failed(rule, precision)
        return Explanation(rule, "unchecked")

    def find_supported_bins(self, rule: Rule, decision: int, feature: PrefixFeature) -> np.ndarray:
        """Return a mask (bins + 1,) of the categories of `feature` for which `rule` has evidence of its own."""
        matches = self._matcher.find_matches(rule)
        value_type = feature.get_value_type(self.prefixes.schema)
        bins = value_type.to_bins(feature.compute_values(self.prefixes[matches]))
        counts = np.bincount(bins, minlength=value_type.bin_count + 1)
        agreement_counts = np.bincount(bins, self.decisions[matches] == decision, len(counts))
        return (counts >= settings.MIN_CATEGORY_PREFIXES) & (agreement_counts >= DELTA * counts)


class PrecedentExplainer:
    """Its output depends only on the prefix's bins and the decision."""

    def __init__(self, subject: Subject) -> None:
        if subject.past is None:
            raise InputError("precedent needs the model's past cases, and subject.past is None; train the model again")
        prefixes = subject.past.prefixes
        rng = np.random.default_rng(0)
        cases, case_ranks = np.unique(prefixes.case_indices, return_inverse=True)
        weights = compute_recency_weights(case_ranks, len(cases), settings.RECENCY)
        reference = WeightedPrefixSample(prefixes, subject.past_decisions, weights)
        is_searched = (rng.permutation(len(cases)) < len(cases) * settings.SEARCH_FRACTION)[case_ranks]
        searched = reference.subsample(is_searched, settings.MAX_SEARCH_PREFIXES, rng)
        self.encoder = TabularEncoder.fit(prefixes)
        self.holdout = reference.subsample(~is_searched, settings.MAX_CERTIFICATION_PREFIXES, rng)
        pooled = reference.subsample(np.ones(len(prefixes), bool), settings.MAX_SECOND_SEARCH_PREFIXES, rng)
        self.search = RuleSearch(
            self.encoder, searched.prefixes, searched.decisions, searched.weights, settings.MAX_NEGATED_CATEGORIES
        )
        self.second_search = RuleSearch(
            self.encoder, pooled.prefixes, pooled.decisions, pooled.weights, max_negation_count=0
        )
        self._certify_rule = lru_cache(CACHE_SIZE)(self.holdout.certify_rule)
        self._screen_rule = lru_cache(CACHE_SIZE)(pooled.screen_rule)
        self._find_supported_bins = lru_cache(CACHE_SIZE)(pooled.find_supported_bins)

    def _select_supported(self, rule: Rule, decision: int, bins: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """Drop the `indices` whose own category lacks evidence, and would pass a negation on that of the others."""
        for condition in rule.conditions:
            if isinstance(condition, Among) and condition.negated:
                is_supported = self._find_supported_bins(rule, decision, condition.feature)
                indices = indices[is_supported[bins[indices, self.encoder.features.index(condition.feature)]]]
        return indices

    def _find_outputs(self, bins: np.ndarray, decision: int) -> Iterator[tuple[Explanation | Failed, np.ndarray]]:
        """Yield outputs for `bins` (prefixes, features) of one `decision`, each with the indices that get it."""
        is_uncertified = np.ones(len(bins), bool)
        for rule, indices in self.search.find_rules(bins, decision):
            if isinstance(output := self._certify_rule(rule, decision), Explanation):
                supported = self._select_supported(rule, decision, bins, indices)
                is_uncertified[supported] = False
                if len(supported):
                    yield output, supported
        remaining = np.flatnonzero(is_uncertified)
        for rule, indices in self.second_search.find_rules(bins[remaining], decision):
            yield self._screen_rule(rule, decision), remaining[indices]

    def explain(self, instance: Instance, rng: np.random.Generator) -> Explanation | Failed:
        output, _ = next(self._find_outputs(self.encoder.compute_bins(instance.prefix), instance.predicted))
        return output

    def explain_batch(self, prefixes: Prefixes, decisions: np.ndarray) -> tuple[list[Explanation], np.ndarray]:
        """Return the distinct explanations, and each prefix's index into them. A failed rule is `unchecked`."""
        bins = self.encoder.compute_bins(prefixes)
        explanation_indices = np.zeros(len(prefixes), np.int64)
        explanations: dict[Explanation, int] = {}
        for group in group_indices(decisions):
            for output, indices in self._find_outputs(bins[group], int(decisions[group[0]])):
                explanation = output if isinstance(output, Explanation) else Explanation(cast(Rule, output.mask))
                explanation_indices[group[indices]] = explanations.setdefault(explanation, len(explanations))
        return list(explanations), explanation_indices
