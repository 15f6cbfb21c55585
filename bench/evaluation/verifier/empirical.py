"""Eq. 1 under the empirical distribution: the test prefixes of other cases that match the rule."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.special import betainc

from sennbench.evaluation.verifier import MIN_SUPPORT, is_sufficient
from sennbench.models.explainers import DELTA, RuleMatcher
from sennbench.models.features import Prefixes, Rule
from sennbench.models.utils import unpack_indices

AGREEMENT_DECIMALS = 6  # removes the rounding error of a sum of fractions
SIGNIFICANCE_LEVEL = 0.05


def _compute_p_value(baseline: tuple[int, float], sample: tuple[int, float]) -> float:
    """Test whether `sample` has a higher flip rate than `baseline`. Each is a size and a fractional flip count.

    This is the one-sided conditional binomial test of two rates, in its continuous form.
    """
    (baseline_size, baseline_flips), (size, flips) = baseline, sample
    return float(betainc(flips, baseline_flips + 1, size / (size + baseline_size))) if flips > 0 else 1.0


@dataclass(frozen=True)
class EmpiricalResult:
    """Counts of cases, since the prefixes of one case are not independent evidence."""

    match_count: int  # other cases with a prefix that matches the rule
    agreement_count: float  # the sum, over those cases, of the fraction of matching prefixes with the same decision
    case_count: int  # all test cases

    @property
    def precision(self) -> float:
        return self.agreement_count / self.match_count if self.match_count else np.nan

    @property
    def is_testable(self) -> bool:
        return self.match_count >= MIN_SUPPORT

    @property
    def is_sufficient(self) -> bool:
        return self.is_testable and is_sufficient(self.agreement_count, self.match_count)

    @property
    def is_significantly_imprecise(self) -> bool:
        """Whether a one-sided binomial test rejects a precision of δ, at any support."""
        flip_count = self.match_count - self.agreement_count
        return flip_count > 0 and betainc(flip_count, self.agreement_count + 1, 1 - DELTA) <= SIGNIFICANCE_LEVEL


class EmpiricalVerifier:
    """A test that a rule can pass through correlation alone, so it complements the Monte Carlo tests."""

    def __init__(self, test: Prefixes, decisions: np.ndarray) -> None:
        self._matcher = RuleMatcher(test)
        self._decisions = decisions
        self._case_count = len(np.unique(test.case_indices))

    def _find_other_cases(self, bitset: np.ndarray, case_index: int) -> np.ndarray:
        """Return the indices of the prefixes in `bitset` that are not of the case `case_index`."""
        matches = unpack_indices(bitset)
        return matches[self._matcher.prefixes.case_indices[matches] != case_index]

    def _score_matches(self, matches: np.ndarray, decision: int) -> EmpiricalResult:
        cases = self._matcher.prefixes.case_indices[matches]
        cases -= cases.min() if len(cases) else 0
        prefix_counts = np.bincount(cases)
        fractions = np.bincount(cases, self._decisions[matches] == decision) / np.maximum(prefix_counts, 1)
        agreement_count = round(float(fractions.sum()), AGREEMENT_DECIMALS)
        return EmpiricalResult(int(np.count_nonzero(prefix_counts)), agreement_count, self._case_count)

    def verify_rule(self, rule: Rule, case_index: int, decision: int) -> EmpiricalResult:
        matches = self._find_other_cases(self._matcher.compute_rule_bitset(rule), case_index)
        return self._score_matches(matches, decision)

    def _is_necessary(self, matches: np.ndarray, near_misses: np.ndarray, decision: int) -> bool:
        """Test whether the prefixes `near_misses` get another decision more often than `matches` do.

        A test of cases alone is biased by long cases, and one of prefixes alone by their dependence; both must reject.
        """
        groups = matches, near_misses
        by_prefix = [(len(group), int((self._decisions[group] != decision).sum())) for group in groups]
        results = [self._score_matches(group, decision) for group in groups]
        by_case = [(result.match_count, result.match_count - result.agreement_count) for result in results]
        return max(_compute_p_value(*by_prefix), _compute_p_value(*by_case)) <= SIGNIFICANCE_LEVEL

    def compute_necessity(self, rule: Rule, case_index: int, decision: int) -> float | None:
        """Return the fraction of the conditions that are necessary; None if `rule` is not testable.

        A feature is credited once, so splitting a condition into several cannot dilute the unnecessary ones.
        """
        rule_bitset = self._matcher.compute_rule_bitset(rule)
        matches = self._find_other_cases(rule_bitset, case_index)
        if not self._score_matches(matches, decision).is_testable:
            return None
        necessary_features = set()
        for index, condition in enumerate(rule.conditions):
            bitset = self._matcher.compute_rule_bitset(Rule(rule.conditions[:index] + rule.conditions[index + 1 :]))
            near_misses = self._find_other_cases(bitset & ~rule_bitset, case_index)
            if len(near_misses) and self._is_necessary(matches, near_misses, decision):
                necessary_features.add(condition.feature)
        return len(necessary_features) / len(rule.conditions) if rule.conditions else 1.0
