"""Hot-deck imputation of the future of censored cases, so that every task can label every prefix.

A censored case continues as a donor from its risk set did. A donor that is censored too gets a donor in turn.
In expectation this is the Kaplan-Meier estimate (Efron's redistribution to the right).
With attributes, the donor is the most similar case among those that waited about as long as the drawn one.
"""

from dataclasses import replace

import numpy as np

from sennbench.models.data import MICROSECONDS_PER_SECOND, Log
from sennbench.models.features import Prefixes
from sennbench.models.features.types.numeric import NumericFeature
from sennbench.models.landmarking.risk_sets import RiskSets

MAX_DONORS_PER_CASE = 30
NEIGHBOR_COUNT = 16  # on either side of a drawn donor, by waiting time


def _draw_similar_donors(
    risk_sets: RiskSets, prefixes: Prefixes, censored: np.ndarray, recipients: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Draw a donor for each of the events `censored`, with attributes like those at the events `recipients`."""
    columns = [index for index, feature in enumerate(prefixes.schema.features) if feature.source == "attribute"]
    candidates = risk_sets.draw_donors(censored, rng, NEIGHBOR_COUNT if columns else 0)
    distances = np.zeros(candidates.shape)
    for column in columns:
        feature = prefixes.schema.features[column]
        candidate_bins = feature.to_bins(prefixes.values[candidates.ravel(), column]).reshape(candidates.shape)
        differences = np.abs(candidate_bins - feature.to_bins(prefixes.values[recipients, column])[:, None])
        distances += differences / feature.bin_count if isinstance(feature, NumericFeature) else differences > 0
    return candidates[np.arange(len(candidates)), distances.argmin(axis=1)]


def impute_futures(risk_sets: RiskSets, prefixes: Prefixes, rng: np.random.Generator) -> tuple[Log, np.ndarray]:
    """Return the log with every case complete, and the mask of its events that are real."""
    log = risk_sets.visits.log
    assert log.timestamps is not None
    cases = np.arange(len(log.case_ids))
    segments = [(cases, log.case_offsets[:-1], log.lengths)]  # of events to copy: the case, the start, the length
    censored = log.last_event_indices
    for _ in range(MAX_DONORS_PER_CASE):
        donors = _draw_similar_donors(risk_sets, prefixes, censored, log.last_event_indices[cases], rng)
        cases, donors = cases[donors >= 0], donors[donors >= 0]
        censored = log.last_event_indices[log.event_case_indices[donors]]
        segments.append((cases, donors + 1, censored - donors))
    cases, starts, lengths = (np.concatenate(parts) for parts in zip(*segments, strict=True))
    order = np.argsort(cases, kind="stable")
    is_real = np.repeat(order < len(log.case_ids), lengths[order])
    sources = np.arange(len(is_real)) + np.repeat((starts + lengths)[order] - np.cumsum(lengths[order]), lengths[order])
    case_lengths = np.bincount(cases, lengths).astype(np.int64)
    offsets = np.cumulative_sum(case_lengths, include_initial=True)
    elapsed = np.cumsum(np.round(log.waiting_times[sources - 1] * MICROSECONDS_PER_SECOND).astype(np.int64))
    timestamps = elapsed + np.repeat(log.timestamps[log.case_offsets[:-1]] - elapsed[offsets[:-1]], case_lengths)
    codes = log.activity_codes[sources]
    changes = {"case_offsets": offsets, "activity_codes": codes, "timestamps": timestamps}
    latest_real_events = np.maximum.accumulate(sources * is_real)
    utc_offsets = None if log.utc_offsets is None else log.utc_offsets[latest_real_events]
    deadline_columns = tuple(column.take(latest_real_events) for column in log.deadline_columns)
    return replace(log, utc_offsets=utc_offsets, attributes=(), deadline_columns=deadline_columns, **changes), is_real
