"""Running cases that may be left-truncated, because they begin where the training cases hardly ever did."""

import numpy as np

from sennbench.forecasting.predictions import CasePredictions
from sennbench.models.explainers import ReferenceDataset

MAX_START_FRACTION = 0.01  # of the reference cases
UNUSUAL_START_WARNING = (
    "It begins at an activity at which training cases hardly ever began. If the export lacks its earlier events, it is "
    "older than it seems and this forecast is unreliable."
)


def find_unusual_starts(predictions: CasePredictions, reference: ReferenceDataset | None) -> np.ndarray:
    """Return the mask (cases,) of the open cases whose first activity the model knows, but not as a first one."""
    prefixes = predictions.state.prefixes
    if reference is None:
        return np.zeros(len(prefixes), bool)
    activity = prefixes.schema.activity
    reference_codes = reference.prefixes.values[reference.prefixes.positions == 1, 0].astype(np.int64)
    start_counts = np.bincount(reference_codes, minlength=len(activity.names))
    codes = prefixes.values[predictions.log.case_offsets[:-1], 0].astype(np.int64)
    is_rare = start_counts[codes] < MAX_START_FRACTION * len(reference_codes)
    return is_rare & (codes < activity.frequent_count) & predictions.state.is_open


def format_unusual_start_note(case_ids: np.ndarray) -> str:
    return (
        f"Open cases that begin at an activity at which training cases hardly ever began: {len(case_ids):,}, such as "
        f"{case_ids[0]!r}. If the export is of a time window, their forecasts are unreliable; export all their events"
    )
