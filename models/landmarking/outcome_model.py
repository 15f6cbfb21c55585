"""A task's probabilities from the risk sets alone: the outcomes of a stratum's visits that waited at least as long."""

from dataclasses import dataclass

import numpy as np

from sennbench.models.landmarking.risk_sets import RiskSets
from sennbench.models.landmarking.status_model import find_time_bins, sum_tails
from sennbench.models.survival import CaseState
from sennbench.models.tasks import PredictionTask
from sennbench.models.training import count_classes
from sennbench.models.utils import find_unique_rows, group_indices, stored

POOLED_PRIOR_WEIGHT = 0.5  # visits with the outcomes of all strata's risk sets
LONGEST_WAIT_PRIOR_WEIGHT = 0.5  # visits with the outcomes of the stratum's longest waits


@dataclass(frozen=True, eq=False)
class OutcomeModel:
    """A sparse table of Kaplan-Meier masses, scaled to numbers of visits."""

    times: np.ndarray = stored("times")
    strata: np.ndarray = stored("strata")  # (rows,)
    time_bins: np.ndarray = stored("time_bins")  # (rows,) of the waiting time
    outcomes: np.ndarray = stored("outcomes")  # (rows,) see `PredictionTask.encode_outcomes`
    masses: np.ndarray = stored("masses")  # (rows,)

    @classmethod
    def fit(cls, risk_sets: RiskSets, times: np.ndarray, outcomes: np.ndarray) -> OutcomeModel:
        """`outcomes` has an element per event, and is negative where the task does not apply."""
        rows = np.flatnonzero((risk_sets.masses > 0) & (outcomes >= 0))
        strata = risk_sets.strata[rows]
        columns = (strata, find_time_bins(times, risk_sets.visits.durations[rows]), outcomes[rows])
        first_indices, inverse = find_unique_rows(*columns)
        masses = np.bincount(inverse, risk_sets.masses[rows] * np.bincount(risk_sets.strata)[strata])
        keys = (column[first_indices].astype(np.int16) for column in columns)
        return cls(times, *keys, masses=masses.astype(np.float32))  # type: ignore[misc]

    def _sum_risk_sets(self, rows: np.ndarray | slice, outcome_count: int) -> np.ndarray:
        """Return (times, outcomes): the mass of the waits that end after each time."""
        shape = (outcome_count, len(self.times) - 1)
        table = count_classes(self.outcomes[rows].astype(int), self.time_bins[rows], self.masses[rows], shape)
        return sum_tails(table).T

    def predict_proba(self, task: PredictionTask, state: CaseState) -> np.ndarray:
        """Return (cases, classes): P(another event) × P(class | another event), and the rest on the terminal class."""
        assert state.strata is not None
        pooled = self._sum_risk_sets(slice(None), task.outcome_count)
        pooled = pooled + 1e-6 * pooled[0] + 1e-12
        pooled /= pooled.sum(axis=1, keepdims=True)
        probabilities = np.zeros((len(state.strata), task.class_count))
        for group in group_indices(state.strata):
            table = self._sum_risk_sets(self.strata == state.strata[group[0]], task.outcome_count)
            longest = table[max(0, np.count_nonzero(table.any(axis=1)) - 1)]
            table = (
                table + POOLED_PRIOR_WEIGHT * pooled + LONGEST_WAIT_PRIOR_WEIGHT * longest / max(longest.sum(), 1e-12)
            )
            table /= table.sum(axis=1, keepdims=True)
            rows = find_time_bins(self.times, state.idle_times[group])
            probabilities[group] = task.decode_outcomes(table, rows, state.prefixes[group])
        if task.assumes_next_event:
            return probabilities
        probabilities *= state.move_probabilities[:, None]
        probabilities[:, task.terminal_class] += 1 - state.move_probabilities
        return probabilities
