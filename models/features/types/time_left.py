"""The time from an event to its case's deadline."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sennbench.models.features.types.numeric import NumericFeature
from sennbench.models.features.types.temporal import DurationFeature, compute_duration_edges
from sennbench.models.utils import stored


@dataclass(frozen=True)
class TimeLeftFeature(DurationFeature):
    """Negative after the deadline and missing without one, so it is encoded as a numeric attribute is."""

    deadline: str = stored("deadline", "")  # see `Log.compute_deadlines`

    width = NumericFeature.width
    encode = NumericFeature.encode
    decode = NumericFeature.decode
    quantize = NumericFeature.quantize

    @classmethod
    def from_values(cls, deadline: str, times_left: np.ndarray) -> Self:
        edges = compute_duration_edges(np.append(times_left[times_left > 0], 0))
        return cls("to_deadline", edges=(0.0, *edges), deadline=deadline)
