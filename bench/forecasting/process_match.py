"""Whether a log is of the process that a model was trained on."""

import numpy as np
import pandas as pd

from sennbench.model_file import ModelBundle, ModelFile
from sennbench.models.data import Log
from sennbench.models.utils import format_names

MAX_UNSEEN_FRACTION = 0.5  # of the events, and of the distinct activities
MIN_UNSEEN_ACTIVITY_COUNT = 2
MAX_UNSEEN_TRANSITION_FRACTION = 0.75
MIN_TRANSITION_CASE_COUNT = 20  # a few odd cases do not make another process


def encode_activities(file: ModelFile, log: Log) -> np.ndarray:
    """Return the model's code of each event's activity (events,), or -1 if it was not in the training log."""
    activities = pd.Index(file.checkpoint.encoder.schema.activities)
    return activities.get_indexer(file.map_activity_names(log))[log.activity_codes]


def encode_transitions(file: ModelFile, log: Log) -> np.ndarray:
    """Return a code for each pair of consecutive activities in a case, or -1 if one of them is unseen."""
    codes = encode_activities(file, log)
    indices = np.flatnonzero(log.has_next_event)
    sources, targets = codes[indices], codes[indices + 1]
    return np.where((sources < 0) | (targets < 0), -1, sources * len(file.labels) + targets)


def count_unseen_activities(file: ModelFile, log: Log, is_counted: np.ndarray | bool = True) -> dict[str, int]:
    """Count the events of each activity that was not in the training log, the most frequent first."""
    names = np.array(log.activities, object)[log.activity_codes[(encode_activities(file, log) < 0) & is_counted]]
    return pd.Series(names).value_counts().to_dict()


def describe_process_mismatch(bundle: ModelBundle, log: Log) -> str:
    """Return the evidence that `log` is of another process; empty if there is none."""
    file = bundle.files[0]
    unseen_counts = count_unseen_activities(file, log)
    event_count = len(log.activity_codes)
    if (
        sum(unseen_counts.values()) > MAX_UNSEEN_FRACTION * event_count
        and len(unseen_counts) > MAX_UNSEEN_FRACTION * len(np.unique(log.activity_codes))
        and len(unseen_counts) >= MIN_UNSEEN_ACTIVITY_COUNT
    ):
        return (
            f"{sum(unseen_counts.values()) / event_count:.0%} of the log's events have an activity that it has never "
            f"seen, such as {format_names(list(unseen_counts)[:3])}; it knows "
            f"{format_names(file.checkpoint.encoder.schema.activities, 3)}"
        )
    if bundle.transitions is not None and (log.lengths > 1).sum() >= MIN_TRANSITION_CASE_COUNT:
        unseen_fraction = 1 - np.isin(encode_transitions(file, log), bundle.transitions[0]).mean()
        if unseen_fraction > MAX_UNSEEN_TRANSITION_FRACTION:
            return f"{unseen_fraction:.0%} of the log's steps from one activity to the next never occurred in training"
    return ""
