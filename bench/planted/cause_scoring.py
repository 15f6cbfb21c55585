"""Cause precision and recall of one explanation at a decision point. docs/planted.md defines them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sennbench.models.explainers import DELTA, convert_input_mask_to_rule
from sennbench.models.explainers.mask_to_rule import make_feature_at
from sennbench.models.features import (
    CaseAge,
    Condition,
    Count,
    FactAt,
    Length,
    Prefixes,
    Rule,
    SequenceEncoder,
)
from sennbench.planted.processes import (
    OPENING_CHOICES,
    ROUTES,
    TASKS,
    PlantedProcess,
    find_decision_points,
    select_decision_points,
)

_TASK_ROWS = slice(len(OPENING_CHOICES), -3)  # of a decision point
_CHOICE_BY_ACTIVITY = {name: choice for choice in (*OPENING_CHOICES, ROUTES) for name in choice}


@dataclass(frozen=True)
class CauseScore:
    precision: float = 0.0
    recall: float = 0.0


def _get_row(feature: FactAt, prefix: Prefixes) -> int:
    return feature.event - 1 if feature.event > 0 else len(prefix.values) + feature.event


def _is_activity_at(condition: Condition) -> bool:
    return isinstance(condition.feature, FactAt) and condition.feature.source == "activity"


def _normalize_conditions(conditions: Sequence[Condition], prefix: Prefixes) -> list[Condition]:
    """Give each event feature one spelling, and drop the conditions that state only the length."""
    normalized = []
    for condition in conditions:
        feature = FactAt("since_start") if condition.feature == CaseAge() else condition.feature
        if isinstance(feature, FactAt):
            if abs(feature.event) > len(prefix.values):
                continue
            feature = make_feature_at(prefix, _get_row(feature, prefix), feature.get_column_index(prefix.schema))
        if feature != Length():
            normalized.append(replace(condition, feature=feature))
    return normalized


def _get_variable(condition: Condition, prefix: Prefixes) -> Hashable:
    """Return what `condition` reads. An activity's count and its events are one variable, and so is one choice."""
    feature = condition.feature
    if isinstance(feature, Count):
        activity = feature.activity
    elif _is_activity_at(condition):
        activity = prefix.schema.activity.to_json_value(feature.compute_values(prefix)[0])
    else:
        return feature
    return _CHOICE_BY_ACTIVITY.get(activity, activity)


def _match_values(conditions: Sequence[Condition], values: np.ndarray, prefix: Prefixes) -> np.ndarray:
    is_match = np.ones(len(values), bool)
    for condition in conditions:
        is_match &= condition.match_values(values, prefix.schema)
    return is_match


def _is_implied(cause: Condition, prefix: Prefixes, values: np.ndarray, weights: np.ndarray) -> bool:
    """Return whether δ of the weighted `values` of the cause's feature give `cause` the truth value of `prefix`."""
    is_same = cause.match_values(values, prefix.schema) == Rule((cause,)).match_prefixes(prefix)[0]
    return bool(weights[is_same].sum() >= DELTA * weights.sum())


def _find_opening_evidence(cause: Condition, conditions: list[Condition], prefix: Prefixes) -> list[Condition]:
    """The evidence may name the event's activity, or count any of its alternatives."""
    assert isinstance(cause.feature, FactAt)
    choice = OPENING_CHOICES[cause.feature.event - 1]
    evidence = [condition for condition in conditions if _get_variable(condition, prefix) == choice]
    codes = np.array([prefix.schema.activity.code_by_name[name] for name in choice], float)
    values = np.tile(prefix.values, (len(codes), 1))
    values[cause.feature.event - 1 :: len(prefix.values), 0] = codes
    variants = Prefixes.from_cases(prefix.schema, values, np.full(len(codes), len(prefix.values)))
    return evidence if _is_implied(cause, prefix, codes, Rule(tuple(evidence)).match_prefixes(variants)) else []


def _is_count_implied(cause: Condition, evidence: list[Condition], prefix: Prefixes) -> bool:
    """Each task is uniform among those that `evidence` allows, so the count is Poisson binomial."""
    assert isinstance(cause.feature, Count)
    codes = np.array([prefix.schema.activity.code_by_name[name] for name in TASKS], float)
    distribution = np.ones(1)
    for row in range(len(prefix.values))[_TASK_ROWS]:
        feature = make_feature_at(prefix, row, 0)
        is_allowed = _match_values([condition for condition in evidence if condition.feature == feature], codes, prefix)
        probability = is_allowed[TASKS.index(cause.feature.activity)] / is_allowed.sum()
        distribution = np.convolve(distribution, [1 - probability, probability])
    counts = np.arange(float(len(distribution)))
    bounds = [condition for condition in evidence if condition.feature == cause.feature]
    return _is_implied(cause, prefix, counts, distribution * _match_values(bounds, counts, prefix))


def _find_count_evidence(cause: Condition, conditions: list[Condition], prefix: Prefixes) -> list[Condition]:
    """A mask can bound a count from above only by keeping the other activities, which are then evidence too."""
    variable = _get_variable(cause, prefix)
    evidence = [condition for condition in conditions if _get_variable(condition, prefix) == variable]
    if not _is_count_implied(cause, evidence, prefix) and not Rule((cause,)).match_prefixes(prefix)[0]:
        evidence += filter(_is_activity_at, conditions)
    return evidence if _is_count_implied(cause, evidence, prefix) else []


class CauseScorer:
    """`prefixes` holds every prefix of the cases whose decision points are scored, such as `dataset.test`."""

    def __init__(self, process: PlantedProcess, prefixes: Prefixes, encoder: SequenceEncoder) -> None:
        self._process = process
        self._prefixes = prefixes
        self._encoder = encoder
        self._decision_points = select_decision_points(prefixes)

    def _is_position_condition(self, condition: Condition) -> bool:
        """Return whether every decision point meets `condition`, and some other prefix does not."""
        rule = Rule((condition,))
        return bool(rule.match_prefixes(self._decision_points).all() and not rule.match_prefixes(self._prefixes).all())

    def _find_evidence(self, cause: Condition, conditions: list[Condition], prefix: Prefixes) -> list[Condition]:
        """Return the `conditions` that together imply the truth value of `cause`, or none if they do not."""
        if isinstance(cause.feature, Count):
            return _find_count_evidence(cause, conditions, prefix)
        if _is_activity_at(cause):
            return _find_opening_evidence(cause, conditions, prefix)
        evidence = [condition for condition in conditions if condition.feature == cause.feature]
        values = cause.feature.compute_values(self._decision_points)
        return evidence if _is_implied(cause, prefix, values, _match_values(evidence, values, prefix)) else []

    def score_explanation(self, end_index: int, rule: Rule, input_mask: np.ndarray | None = None) -> CauseScore:
        """Score `input_mask` if there is one, and otherwise `rule`, as the verifier's `uniform` test does."""
        prefix = self._prefixes.extract_prefix(end_index)
        if not find_decision_points(prefix)[0]:
            raise ValueError(f"the prefix with end_index={end_index} is not a decision point")
        if input_mask is not None:
            rule = convert_input_mask_to_rule(input_mask, prefix, self._encoder, fix_length=False)
        if not rule.match_prefixes(prefix)[0]:
            return CauseScore()
        conditions = _normalize_conditions(rule.conditions, prefix)
        conditions = [condition for condition in conditions if not self._is_position_condition(condition)]
        outcome = bool(self._process.evaluate_function(prefix)[0])
        truth_values = zip(self._process.causes, self._process.evaluate_causes(prefix)[:, 0], strict=True)
        evidence = [self._find_evidence(cause, conditions, prefix) for cause, value in truth_values if value == outcome]
        found_count = sum(map(bool, evidence))
        if not found_count:
            return CauseScore()
        spurious = {_get_variable(item, prefix) for item in set(conditions).difference(*evidence)}
        is_one_sufficient = outcome == self._process.is_disjunction
        recall = 1.0 if is_one_sufficient else found_count / len(evidence)
        return CauseScore(found_count / (found_count + len(spurious)), recall)
