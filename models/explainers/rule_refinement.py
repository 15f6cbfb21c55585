"""Greedy specialization of a rule, to exclude its counterexamples and as few other examples as possible."""

from dataclasses import replace

import numpy as np

from sennbench.models.explainers.mask_to_rule import make_matching_condition
from sennbench.models.features import FactAt, NumericFeature, Prefixes, Rule, Within

MAX_THRESHOLD_CANDIDATES = 16  # per numeric feature; each just excludes one counterexample
# Factors on a candidate's gain, which favour round thresholds and short rules.
BIN_EDGE_FACTOR = 1.0
FINE_EDGE_FACTOR = 0.7
INSTANCE_VALUE_FACTOR = 0.2
NEW_CONDITION_FACTOR = 0.8


def _find_thresholds(value_type: NumericFeature, value: float, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each of `others`, the roundest threshold that separates it from `value`, and its gain factor."""
    is_above = others > value
    thresholds = np.where(is_above, value_type.get_next_value(value), value)
    factors = np.full(len(others), INSTANCE_VALUE_FACTOR)
    for factor, bounds in ((FINE_EDGE_FACTOR, value_type.fine_bounds), (BIN_EDGE_FACTOR, value_type.bounds)):
        edges = bounds[np.searchsorted(bounds, others, side="right") - is_above]
        is_separating = np.where(is_above, edges > value, edges <= value)
        thresholds[is_separating] = edges[is_separating]
        factors[is_separating] = factor
    return thresholds, factors


def refine_rule(
    rule: Rule, prefix: Prefixes, features: list[FactAt], values: np.ndarray, is_flip: np.ndarray, max_flip_rate: float
) -> Rule:
    """Tighten or add conditions on `features` until at most `max_flip_rate` of the matching examples are flips.

    `values` is (examples, features). Refinement stops early if no condition separates the flips from `prefix`.
    """
    conditions = {condition.feature: condition for condition in rule.conditions}
    candidates: list[tuple[FactAt, float | None, float]] = []  # feature, threshold if numeric, value in `prefix`
    exclusion_masks = []
    gain_factors: list[float] = []
    for feature, column in zip(features, values.T, strict=True):
        value_type = feature.get_value_type(prefix.schema)
        value = float(feature.compute_values(prefix)[0])
        size_factor = 1.0 if feature in conditions else NEW_CONDITION_FACTOR
        if isinstance(value_type, NumericFeature) and not np.isnan(value):
            others = column[is_flip & (column != value) & ~np.isnan(column)]
            others = np.append(others[:MAX_THRESHOLD_CANDIDATES], others[np.argsort(np.abs(others - value))[:2]])
            thresholds, factors = _find_thresholds(value_type, value, others)
            candidates += [(feature, threshold, value) for threshold in thresholds.tolist()]
            thresholds = thresholds[:, None]
            exclusion_masks.append(~np.where(thresholds > value, column < thresholds, column >= thresholds))
            gain_factors.extend(size_factor * factors)
        else:
            candidates.append((feature, None, value))
            exclusion_masks.append((~np.isnan(column) if np.isnan(value) else column != value)[None])
            gain_factors.append(size_factor)
    if not candidates:
        return rule
    exclusions = np.concatenate(exclusion_masks).astype(np.float32)  # (candidates, examples)
    is_match = np.ones(len(is_flip), bool)
    while (flip_count := (is_flip & is_match).sum()) > max_flip_rate * is_match.sum():
        residuals = (is_flip - flip_count / (is_match.sum() + 1)) * is_match
        gains = np.multiply(gain_factors, exclusions @ residuals.astype(np.float32))
        if gains.max() <= 0:
            break
        feature, threshold, value = candidates[gains.argmax()]
        is_match &= exclusions[gains.argmax()] == 0
        if threshold is None:
            conditions[feature] = make_matching_condition(feature, prefix)
            continue
        interval = conditions.get(feature)
        if not isinstance(interval, Within):  # no condition yet, or only "not missing", which an interval implies
            interval = Within(feature)
        interval = replace(interval, below=threshold) if threshold > value else replace(interval, low=threshold)
        conditions[feature] = interval
    return Rule.from_conditions(conditions.values())
