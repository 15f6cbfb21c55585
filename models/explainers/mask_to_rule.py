"""Conversion of a mask to the rule that fixes what it keeps."""

from collections.abc import Callable
from itertools import compress

import numpy as np

from sennbench.models.features import (
    Among,
    CategoricalFeature,
    Condition,
    FactAt,
    Length,
    NumericFeature,
    Prefixes,
    PrefixFeature,
    Rule,
    SequenceEncoder,
    Within,
)

type IntervalFunction = Callable[[NumericFeature, float], tuple[float, float]]  # a value -> [low, below) around it


def get_point_interval(value_type: NumericFeature, value: float) -> tuple[float, float]:
    return value, value_type.get_next_value(value)


def get_bin_interval(value_type: NumericFeature, value: float) -> tuple[float, float]:
    bin_index = int(value_type.to_bins(np.array([value]))[0])
    return float(value_type.bounds[bin_index]), float(value_type.bounds[bin_index + 1])


def make_feature_at(prefix: Prefixes, row: int, column: int) -> FactAt:
    """Return the feature of a mask element. Its event is counted from the nearer end of `prefix`."""
    feature = prefix.schema.features[column]
    lag = len(prefix.values) - row
    event = -lag if lag <= max(row, 1) else row + 1
    return FactAt(feature.source, -1 if feature.is_case_level else event, feature.name)


def make_matching_condition(
    feature: PrefixFeature, prefix: Prefixes, get_interval: IntervalFunction = get_point_interval
) -> Condition:
    """Return a condition on `feature` that `prefix` satisfies."""
    value_type = feature.get_value_type(prefix.schema)
    value = float(feature.compute_values(prefix)[0])
    if np.isnan(value):
        return Among(feature, (None,))
    if isinstance(value_type, NumericFeature):
        return Within(feature, *get_interval(value_type, value))
    return Among(feature, (value_type.to_json_value(value),))


def convert_mask_to_rule(mask: np.ndarray, prefix: Prefixes, get_interval: IntervalFunction) -> Rule:
    """Convert the feature `mask` (length, features) of one prefix. The rule also fixes the length."""
    features = [make_feature_at(prefix, *index) for index in np.argwhere(mask).tolist()]
    conditions = [make_matching_condition(feature, prefix, get_interval) for feature in features]
    return Rule.from_conditions([*conditions, make_matching_condition(Length(), prefix)])


def _convert_kept_inputs(feature: FactAt, prefix: Prefixes, is_kept: np.ndarray, inputs: np.ndarray) -> Condition:
    """Return what the kept `inputs` (width,) of one feature state about its value."""
    value_type = feature.get_value_type(prefix.schema)
    if is_kept.all():
        return make_matching_condition(feature, prefix)
    if not isinstance(value_type, CategoricalFeature):  # the inputs are a presence flag and a rank
        is_flag_only = is_kept[0] and inputs[0]
        return Among(feature, (None,), negated=True) if is_flag_only else make_matching_condition(feature, prefix)
    if inputs[is_kept].any():
        return make_matching_condition(feature, prefix)
    if is_kept[value_type.frequent_count :].any():  # the input of all rare names, which are too many to list
        return Among(feature, (*compress(value_type.names, ~is_kept), None))
    return Among(feature, tuple(compress(value_type.names, is_kept)), negated=True)


def convert_input_mask_to_rule(mask: np.ndarray, prefix: Prefixes, encoder: SequenceEncoder, fix_length: bool) -> Rule:
    """Return the rule that states exactly what the input `mask` (rows, width) keeps of one prefix's events."""
    inputs = encoder.encode(prefix)[0]
    mask = mask[-len(inputs) :]
    conditions = [make_matching_condition(Length(), prefix)] if fix_length else []
    for row, index in np.argwhere(encoder.to_feature_mask(mask, len(mask))).tolist():
        block = row, encoder.columns[index]
        conditions.append(_convert_kept_inputs(make_feature_at(prefix, row, index), prefix, mask[block], inputs[block]))
    return Rule.from_conditions(conditions)
