"""Whether a case has another event, and when. One such model serves every task."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sennbench.models.data import WorkingWeek
from sennbench.models.estimators.rule_tree.tree import Tree
from sennbench.models.features import IdleTime, Prefixes, Schema, TabularEncoder
from sennbench.models.features.prefix_features import parse_prefix_feature
from sennbench.models.landmarking.risk_sets import RiskSets
from sennbench.models.landmarking.stratifier import Stratifier
from sennbench.models.persistence import Arrays, add_group_prefix, select_group
from sennbench.models.survival import INTERVAL_LEVELS, CaseState, CaseStatus, classify_status
from sennbench.models.training import count_classes
from sennbench.models.utils import compute_weighted_quantiles, deserialize, group_indices, serialize, stored

PRIOR_WEIGHT = 5  # visits; shrinks a stratum's hazard towards that of all strata
TAIL_EXPONENT = 2  # of the Pareto distribution that extrapolates beyond the longest observed wait
TAIL_FACTOR = 8  # the time grid ends at this multiple of that wait
COMPLETED_THRESHOLD = 0.01  # a finished case is completed if its probability of another event is at most this


def _build_time_grid(waits: np.ndarray) -> np.ndarray:
    """Return times from 0: log-spaced, and denser where waits end, counted by visit and by time spent waiting."""
    waits = np.append(waits, 1)
    by_time = compute_weighted_quantiles(waits, waits, np.arange(1, 64) / 64)
    by_visit = np.quantile(waits, np.arange(1, 32) / 32)
    # A fixed wait repeats as a quantile. A narrow bin keeps interpolation from spreading its mass over earlier times.
    quantiles, repeat_counts = np.unique(np.append(by_time, by_visit), return_counts=True)
    times = [[0], np.geomspace(1, TAIL_FACTOR * waits.max(), 80), quantiles, 0.9999 * quantiles[repeat_counts > 1]]
    return np.unique(np.concatenate(times).round().astype(np.float32)).astype(float)


def sum_tails(table: np.ndarray) -> np.ndarray:
    """Return the sums from each time bin on, along axis 1, with a last element of 0."""
    return np.flip(np.cumulative_sum(np.flip(table, 1), axis=1, include_initial=True), 1)


@dataclass(frozen=True, eq=False)
class SurvivalCurves:
    """A mixture cure model for each stratum, on a grid of idle times in seconds."""

    times: np.ndarray = stored("times")  # (times,)
    tail_masses: np.ndarray = stored("tail_masses")  # (strata, times) P(an event follows, and no sooner than this)
    cure_fractions: np.ndarray = stored("cure_fractions")  # (strata,) P(no event follows)
    timeouts: np.ndarray = stored("timeouts")  # (strata,)
    cumulative_hazards: np.ndarray = stored("cumulative_hazards")  # (strata, times), given that an event follows

    @classmethod
    def fit(cls, risk_sets: RiskSets) -> SurvivalCurves:
        visits = risk_sets.visits
        times = _build_time_grid(visits.durations[risk_sets.masses > 0])
        shape = (len(risk_sets.cure_fractions), len(times) - 1)
        bins = find_time_bins(times, visits.durations)
        masses = count_classes(risk_sets.strata, bins, risk_sets.masses, shape)
        tail_masses = sum_tails(masses)
        at_risk = sum_tails(count_classes(risk_sets.strata, bins, visits.weights * (risk_sets.masses > 0), shape))[
            :, :-1
        ]
        events = at_risk * masses / np.maximum(tail_masses[:, :-1], 1e-300)
        pareto = 1 - (np.maximum(times[:-1], 0.5) / times[1:]) ** TAIL_EXPONENT
        pooled = (events.sum(axis=0) + PRIOR_WEIGHT * pareto) / (at_risk.sum(axis=0) + PRIOR_WEIGHT)
        hazards = (events + PRIOR_WEIGHT * pooled) / (at_risk + PRIOR_WEIGHT)
        cumulative_hazards = np.cumulative_sum(-np.log1p(-hazards), axis=1, include_initial=True)
        return cls(times, tail_masses, risk_sets.cure_fractions, risk_sets.timeouts, cumulative_hazards)

    def predict_move_probabilities(self, strata: np.ndarray, idle_times: np.ndarray) -> np.ndarray:
        tail_masses = np.zeros(len(strata))
        for group in group_indices(strata):
            tail_masses[group] = np.interp(idle_times[group], self.times, self.tail_masses[strata[group[0]]])
        cure_fractions = self.cure_fractions[strata]
        probabilities = np.divide(
            tail_masses, tail_masses + cure_fractions, out=np.zeros(len(strata)), where=cure_fractions > 0
        )
        # The grid smooths the curve, so the exact timeout decides on which side of one half a case lies.
        is_open = idle_times < self.timeouts[strata]
        return np.where(
            is_open, np.maximum(probabilities, np.where(cure_fractions > 0, 0.501, 1)), np.minimum(probabilities, 0.5)
        )

    def predict_intervals(self, strata: np.ndarray, idle_times: np.ndarray) -> np.ndarray:
        """Return (cases, 3): the `INTERVAL_LEVELS` quantiles of the whole wait, given that it exceeds `idle_times`."""
        quantiles = np.zeros((len(strata), len(INTERVAL_LEVELS)))
        increments = -np.log1p(-np.array(INTERVAL_LEVELS))
        for group in group_indices(strata):
            hazards = self.cumulative_hazards[strata[group[0]]]
            reached = np.interp(idle_times[group], self.times, hazards)
            quantiles[group] = np.interp(reached[:, None] + increments, hazards, self.times)
        is_beyond_grid = quantiles >= self.times[-1]
        extrapolated = np.maximum(idle_times[:, None] * np.exp(increments / TAIL_EXPONENT), quantiles)
        return np.where(is_beyond_grid, extrapolated, quantiles)


def find_time_bins(times: np.ndarray, durations: np.ndarray) -> np.ndarray:
    """Return the bin (`times[i]`, `times[i + 1]`] of each duration. The first bin includes 0."""
    return np.clip(np.searchsorted(times, durations) - 1, 0, len(times) - 2)


@dataclass(frozen=True, eq=False)
class StatusModel:
    stratifier: Stratifier
    curves: SurvivalCurves
    working_week: WorkingWeek

    def get_state(self, prefixes: Prefixes, is_case_open: np.ndarray | None = None) -> CaseState:
        """Return the cases' statuses at their idle times. The source system's `is_case_open` overrides the model."""
        strata = self.stratifier.find_strata(prefixes)
        idle_times = IdleTime().compute_values(prefixes)
        timeouts = self.curves.timeouts[strata]
        move_probabilities = self.curves.predict_move_probabilities(strata, idle_times)
        if is_case_open is not None:
            timeouts, move_probabilities = np.where(is_case_open, np.inf, 0), is_case_open.astype(float)
        all_strata = np.arange(len(self.curves.timeouts))
        overdue_after = self.curves.predict_intervals(all_strata, np.zeros(len(all_strata)))[strata, 2]
        statuses = classify_status(idle_times, timeouts, overdue_after)
        is_completed = (statuses == CaseStatus.FINISHED) & (move_probabilities <= COMPLETED_THRESHOLD)
        return CaseState(prefixes, idle_times, statuses, is_completed, move_probabilities, strata)

    def to_container(self) -> tuple[list[dict[str, Any]], Arrays]:
        """Return the features that the tree reads, and the arrays."""
        encoder, tree = self.stratifier.encoder, self.stratifier.tree
        assert encoder and tree
        arrays = serialize(self.curves) | add_group_prefix("tree", serialize(tree))
        week = {key: np.atleast_1d(value) for key, value in serialize(self.working_week).items()}
        arrays |= add_group_prefix("week", week)
        return [feature.to_json() for feature in encoder.features], arrays | {"strata": self.stratifier.activity_strata}

    @classmethod
    def from_container(cls, schema: Schema, features: list[dict[str, Any]], arrays: Arrays) -> StatusModel:
        encoder = TabularEncoder(schema, tuple(map(parse_prefix_feature, features)))
        stratifier = Stratifier(arrays["strata"], encoder, deserialize(Tree, select_group(arrays, "tree")))
        week = {key: array.squeeze().tolist() for key, array in select_group(arrays, "week").items()}
        return cls(stratifier, deserialize(SurvivalCurves, arrays), deserialize(WorkingWeek, week))
