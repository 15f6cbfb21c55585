"""The three tests of an explanation. No explainer imports them, or sees their draws or their prefixes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sennbench.evaluation.verifier import DEFAULT_DRAW_COUNT
from sennbench.evaluation.verifier.empirical import EmpiricalResult, EmpiricalVerifier
from sennbench.evaluation.verifier.monte_carlo import MonteCarloResult, make_rng, verify_by_sampling
from sennbench.evaluation.verifier.normalization import ExplanationNormalizer
from sennbench.models.explainers import ComplementSamplers, Instance, SamplingConstraints, make_matching_condition
from sennbench.models.features import CategoricalFeature, Prefixes, Rule, Within
from sennbench.models.predictor import Predictor
from sennbench.models.training import Dataset

MIN_BRANCH_SUPPORT = 5  # test cases; with fewer, only the `observed` test can support a branch


@dataclass(frozen=True)
class VerificationResult:
    monte_carlo: dict[str, MonteCarloResult]  # by complement name
    empirical: EmpiricalResult
    condition_count: int
    necessity: float | None  # the fraction of the conditions that are necessary; None if the rule is not testable
    feature_count: int
    input_count: int
    learned_input_count: int  # without the position inputs

    def to_record_columns(self) -> dict[str, float | None]:
        necessary_count = None if self.necessity is None else round(self.necessity * self.condition_count, 6)
        return {
            **{f"agreeing_{name}": result.agreement_count for name, result in self.monte_carlo.items()},
            "real_meeting": self.empirical.match_count,
            "real_agreeing": self.empirical.agreement_count,
            "real_prefixes": self.empirical.case_count,
            "conditions": self.condition_count,
            "necessary_conditions": necessary_count,
            "facts": self.feature_count,
            "cells": self.input_count,
            "learned_cells": self.learned_input_count,
        }


def _list_branches(rule: Rule, prefix: Prefixes) -> Iterator[Rule]:
    """For each condition that is a disjunction, yield `rule` with only the alternative that `prefix` satisfies."""
    for index, condition in enumerate(rule.conditions):
        if isinstance(condition, Within):
            if not condition.or_missing:
                continue
            branch = make_matching_condition(condition.feature, prefix)
            if isinstance(branch, Within):
                branch = replace(condition, or_missing=False)
        elif isinstance(condition.feature.get_value_type(prefix.schema), CategoricalFeature):
            branch = make_matching_condition(condition.feature, prefix)
        else:
            continue
        if branch != condition:
            yield Rule((*rule.conditions[:index], branch, *rule.conditions[index + 1 :]))


class Verifier:
    """Verifies explanations of test prefixes. Every method gets the same draws, so comparisons are paired."""

    def __init__(
        self,
        predictor: Predictor,
        dataset: Dataset,
        decisions: np.ndarray | None = None,
        seed: int = 0,
        draw_count: int = DEFAULT_DRAW_COUNT,
        complements: ComplementSamplers | None = None,
    ) -> None:
        """Pass the `decisions` for `dataset.test`, and a `Subject`'s `complements`, to avoid recomputing them."""
        self.predictor = predictor
        self.test = dataset.test
        self.seed = seed
        self.draw_count = draw_count
        if complements is None:
            complements = ComplementSamplers.fit(dataset.encoder, dataset.train).with_encoder(predictor.encoder)
        self.complements = complements
        self.normalize_output = ExplanationNormalizer(predictor.encoder).normalize_output
        self._decisions = decisions

    @cached_property
    def _empirical(self) -> EmpiricalVerifier:
        decisions = self.predictor.decide(self.test) if self._decisions is None else self._decisions
        return EmpiricalVerifier(self.test, decisions)

    def build_constraints(self, instance: Instance, rule: Rule, mask: np.ndarray | None = None) -> SamplingConstraints:
        """Keep the input `mask` if there is one, and otherwise sample within `rule`."""
        if mask is not None:
            return SamplingConstraints(mask)
        return SamplingConstraints.from_rule(rule, instance, self.complements)

    def _verify_by_sampling(
        self, instance: Instance, end_index: int, constraints: SamplingConstraints, complement_name: str
    ) -> MonteCarloResult:
        sampler = getattr(self.complements, complement_name)
        rng = make_rng(self.seed, f"verify {complement_name}", end_index)
        return verify_by_sampling(
            self.predictor.classes, instance.cells, constraints, sampler, rng, self.draw_count, instance.predicted
        )

    def _verify_on_test_cases(self, instance: Instance, end_index: int, rule: Rule) -> EmpiricalResult:
        """Return the result of `rule`, or of its first branch that fails if the rule holds only through other names."""
        case_index = self.test.event_case_indices[end_index]
        result = self._empirical.verify_rule(rule, case_index, instance.predicted)
        for branch in _list_branches(rule, instance.prefix) if result.is_sufficient else ():
            branch_result = self._empirical.verify_rule(branch, case_index, instance.predicted)
            if branch_result.is_significantly_imprecise:
                return branch_result
            if branch_result.match_count < MIN_BRANCH_SUPPORT:
                constraints = self.build_constraints(instance, branch)
                if not self._verify_by_sampling(instance, end_index, constraints, "observed").is_sufficient:
                    return branch_result
        return result

    def verify_explanation(self, end_index: int, rule: Rule, mask: np.ndarray | None = None) -> VerificationResult:
        """Verify a normalized explanation of the prefix that ends at the event `end_index`.

        Every test judges `rule`, except that `uniform`, the paper's test, keeps exactly the inputs of a `mask`.
        """
        instance = Instance.from_prefix(self.predictor, self.test, end_index)
        rule_constraints = self.build_constraints(instance, rule)
        constraints = rule_constraints if mask is None else SamplingConstraints(mask)
        monte_carlo = {
            "uniform": self._verify_by_sampling(instance, end_index, constraints, "uniform"),
            "observed": self._verify_by_sampling(instance, end_index, rule_constraints, "observed"),
        }
        empirical = self._verify_on_test_cases(instance, end_index, rule)
        case_index = self.test.event_case_indices[end_index]
        necessity = (
            self._empirical.compute_necessity(rule, case_index, instance.predicted) if empirical.is_testable else None
        )
        encoder = self.predictor.encoder
        feature_count = int(encoder.to_feature_mask(constraints.input_mask, instance.length).sum())
        input_count = int(constraints.input_mask.sum())
        learned_input_count = input_count - int(constraints.input_mask[:, encoder.position_column].sum())
        return VerificationResult(
            monte_carlo, empirical, rule.size, necessity, feature_count, input_count, learned_input_count
        )
