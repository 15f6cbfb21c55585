"""Sampling of prediction points: prefixes with an idle time.

Each visit gives a point at idle time 0, and further points uniformly over the time that it was open, as the cases on a
worklist are. The density depends on the idle time alone, which is a feature, so the sampling biases no prediction.
"""

from dataclasses import replace

import numpy as np

from sennbench.models.features import CaseAge, DurationFeature, IdleTime, Prefixes
from sennbench.models.features.types.temporal import compute_duration_edges
from sennbench.models.tasks import PredictionTask

MIN_POINT_COUNT = 5000  # after idle time 0; a larger log gets one per visit


def compute_point_spacing(open_times: np.ndarray) -> float:
    """Return the seconds between two points of one visit."""
    return max(float(open_times.sum()), 1) / max(len(open_times), MIN_POINT_COUNT)


def sample_points(prefixes: Prefixes, open_times: np.ndarray, spacing: float, rng: np.random.Generator) -> Prefixes:
    """Return the points of `prefixes`, in order. `open_times` (prefixes,) is how long each stayed open, in seconds."""
    phases = 1 - rng.random(len(prefixes))
    counts = 1 + np.ceil(open_times / spacing - phases).clip(0).astype(np.int64)
    rows = np.repeat(np.arange(len(prefixes)), counts)
    ranks = np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]
    return prefixes.with_ends(prefixes.ends[rows], np.where(ranks > 0, ranks - 1 + phases[rows], 0) * spacing)


def fit_time_bins(points: Prefixes, task: PredictionTask) -> Prefixes:
    """Return `points` with a schema that bins their idle times and ages."""

    def fit_type(source: str, feature: IdleTime | CaseAge) -> DurationFeature:
        edges = {*compute_duration_edges(feature.compute_values(points)), *task.get_thresholds().get(feature, ())}
        return DurationFeature(source, edges=tuple(sorted(edges)))

    schema = replace(points.schema, idle_type=fit_type("idle", IdleTime()), age_type=fit_type("age", CaseAge()))
    return replace(points, schema=schema)
