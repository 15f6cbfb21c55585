"""The significant digits of bin edges, by which a search prefers round thresholds."""

import re
from functools import lru_cache

import numpy as np

from sennbench.models.features.types.numeric import NumericFeature


def _count_digits(number: float) -> float:
    """Count the significant digits. A trailing 5 counts half."""
    digits = re.sub(r"\D", "", np.format_float_positional(number)).strip("0")
    return len(digits) - 0.5 * digits.endswith("5")


@lru_cache(256)
def count_edge_digits(value_type: NumericFeature) -> np.ndarray:
    """Return the digit count of each of `value_type.bounds` as it is displayed; 0 for the two infinite ones."""
    return np.array([0, *(_count_digits(value_type.to_display_number(edge)) for edge in value_type.edges), 0])
