"""Adjustments of an explainer's rules for a worklist: fewer near copies, honest evidence, and the idle time."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from sennbench.evaluation.verifier import is_sufficient
from sennbench.models.explainers import Explanation, RuleMatcher
from sennbench.models.features import Among, FactAt, IdleTime, Prefixes, Rule, Within, make_bin_condition
from sennbench.models.utils import find_unique_rows, group_indices

MIN_EVIDENCE_CASES = 10
MERGE_COVERAGE = 0.9  # a rule is dropped if wider rules of its decision match this fraction of its points

type RuleList = tuple[tuple[int, Rule], ...]  # each rule after its decision


def merge_rules(
    points: Prefixes, decisions: np.ndarray, explanations: Sequence[Explanation], indices: np.ndarray
) -> RuleList:
    """Return the rules, from the one that matches most points, without those that earlier ones nearly cover."""
    matcher = RuleMatcher(points)
    groups = sorted(
        group_indices(indices), key=lambda group: -len(matcher.find_matches(explanations[indices[group[0]]].rule))
    )
    is_covered = np.zeros(len(points), bool)
    rule_list = []
    for group in groups:
        if is_covered[group].mean() < MERGE_COVERAGE:
            rule = explanations[indices[group[0]]].rule
            rule_list.append((int(decisions[group[0]]), rule))
            is_covered[matcher.find_matches(rule)] = True
    return tuple(rule_list)


def apply_rule_list(
    rule_list: RuleList, points: Prefixes, decisions: np.ndarray, explanations: list[Explanation], indices: np.ndarray
) -> tuple[list[Explanation], np.ndarray]:
    """Replace each explanation that is not in `rule_list` by the first rule there that its point matches."""
    listed_rules = {rule for _, rule in rule_list}
    rows = np.flatnonzero(np.array([explanation.rule not in listed_rules for explanation in explanations])[indices])
    matcher = RuleMatcher(points[rows])
    index_by_explanation = {explanation: index for index, explanation in enumerate(explanations)}
    indices = indices.copy()
    for decision, rule in reversed(rule_list if len(rows) else ()):
        matches = rows[matcher.find_matches(rule)]
        index = index_by_explanation.setdefault(Explanation(rule, "proved"), len(index_by_explanation))
        indices[matches[decisions[matches] == decision]] = index
    return list(index_by_explanation), indices


def name_rare_activities(
    rare_codes: np.ndarray, points: Prefixes, explanations: list[Explanation], indices: np.ndarray
) -> tuple[list[Explanation], np.ndarray]:
    """Narrow the rule of a point at a rare or unseen activity to it, so that no other activity gives its evidence."""
    codes = points.last_activity_codes
    rows = np.flatnonzero(np.isin(codes, rare_codes) | (codes >= len(points.schema.activities)))
    first_indices, inverse = find_unique_rows(indices[rows], codes[rows])
    narrowed = []
    for row in rows[first_indices]:
        explanation = explanations[indices[row]]
        last_activity = Among(FactAt("activity"), (points.schema.activity.names[codes[row]],))
        others = [condition for condition in explanation.rule.conditions if condition.feature != last_activity.feature]
        narrowed.append(replace(explanation, rule=Rule.from_conditions([last_activity, *others])))
    index_by_explanation: dict[Explanation, int] = {}
    new_indices = [index_by_explanation.setdefault(e, len(index_by_explanation)) for e in (*explanations, *narrowed)]
    indices = indices.copy()
    indices[rows] = len(explanations) + inverse
    return list(index_by_explanation), np.array(new_indices)[indices]


def _limit_idle_time(rule: Rule, low: float, below: float) -> Rule:
    others = []
    for condition in rule.conditions:
        if isinstance(condition, Within) and condition.feature == IdleTime():
            low = max(low, condition.low)
            below = min(below, condition.below)
        else:
            others.append(condition)
    return Rule.from_conditions([*others, Within(IdleTime(), low, below)])


def split_by_idle_time(
    find_split: Callable[[Rule, int], float | None],
    points: Prefixes,
    decisions: np.ndarray,
    explanations: list[Explanation],
    indices: np.ndarray,
) -> tuple[list[Explanation], np.ndarray]:
    """Narrow a proved rule whose hit rate changes with the idle time to the point's side of `find_split`."""
    idle_times = IdleTime().compute_values(points)
    index_by_explanation: dict[Explanation, int] = {}
    new_indices = np.zeros_like(indices)
    for group in group_indices(indices):
        explanation = explanations[indices[group[0]]]
        if (split := find_split(explanation.rule, int(decisions[group[0]]))) is None:
            new_indices[group] = index_by_explanation.setdefault(explanation, len(index_by_explanation))
            continue
        for low, below in ((-np.inf, split), (split, np.inf)):
            narrowed = replace(explanation, rule=_limit_idle_time(explanation.rule, low, below))
            rows = group[(low <= idle_times[group]) & (idle_times[group] < below)]
            new_indices[rows] = index_by_explanation.setdefault(narrowed, len(index_by_explanation))
    return list(index_by_explanation), new_indices


class IdleTimeChecker:
    """Tests a rule that was found at idle time 0 on past prediction points at later idle times."""

    def __init__(self, points: Prefixes, decisions: np.ndarray) -> None:
        self.matcher = RuleMatcher(points)
        self.decisions = decisions
        self._is_sufficient = cache(self._test_rule)

    def _test_rule(self, rule: Rule, decision: int) -> bool:
        matches = self.matcher.find_matches(rule)
        return len(matches) > 0 and is_sufficient((self.decisions[matches] == decision).sum(), len(matches))

    def adapt_explanation(self, explanation: Explanation, point: Prefixes, decision: int) -> Explanation | None:
        """Return `explanation`, if need be limited to idle times up to the point's; None if it fails even then."""
        idle_times = IdleTime().compute_values(point)
        if not idle_times[0] or explanation.guarantee == "unchecked" or self._is_sufficient(explanation.rule, decision):
            return explanation
        stop_bin = int(point.schema.idle_type.to_bins(idle_times)[0]) + 1
        rule = Rule.from_conditions(
            [*explanation.rule.conditions, make_bin_condition(IdleTime(), point.schema, 0, stop_bin)]
        )
        return replace(explanation, rule=rule) if self._is_sufficient(rule, decision) else None
