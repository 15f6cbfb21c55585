"""Conversion of an anchor's predicates on inputs to conditions on prefixes, so that its intervals are verified."""

from itertools import compress

import numpy as np

from sennbench.models import features
from sennbench.models.features import Among, Condition, FactAt, Length, SequenceEncoder, Within

FLOAT32_EPSILON = 1.2e-7


def convert_threshold(encoder: SequenceEncoder, lag: int, column: int, is_above: bool, threshold: float) -> Condition:
    """Return the condition that input `column`, `lag` events before the latest, is above or at most `threshold`.

    In a prefix without that event, the input is padding and so 0.
    """
    if column == encoder.position_column:
        length = np.floor(threshold) + 1 + lag
        return Within(Length(), low=length) if is_above else Within(Length(), below=length)
    feature_index = encoder.column_feature_indices[column]
    value_type = encoder.schema.features[feature_index]
    offset = column - encoder.columns[feature_index].start
    feature = FactAt(value_type.source, -1 - lag, value_type.name)
    if isinstance(value_type, features.CategoricalFeature):
        inputs = np.zeros((len(value_type.names), value_type.width))
        value_type.encode(np.arange(float(len(inputs))), inputs)
        names = compress(value_type.names, inputs[:, offset] > threshold + FLOAT32_EPSILON)
        return Among(feature, tuple(names), negated=not is_above)
    assert isinstance(value_type, features.NumericFeature)
    if offset < value_type.width - 1:  # the presence flag
        return Among(feature, (None,), negated=is_above)
    inputs = np.ones((1, value_type.width))
    inputs[0, offset] = threshold + abs(threshold) * FLOAT32_EPSILON
    bound = value_type.get_next_value(float(value_type.decode(inputs)[0]))
    return Within(feature, low=bound) if is_above else Within(feature, below=bound, or_missing=True)
