"""Risk sets: the past visits of a stratum that were still waiting after a given idle time.

A visit is the wait after one event. It is right-censored if the event is its case's last.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sennbench.models.data import Log
from sennbench.models.survival.case_completion import END_ACTIVITY_SURVIVAL, MIN_FOLLOWED_FRACTION
from sennbench.models.survival.kaplan_meier import fit_kaplan_meier
from sennbench.models.utils import compute_recency_weights, group_indices

END_STRATUM = 0  # of the activities that are declared to end a case
UNSEEN_STRATUM = 1  # of the activities that the training log did not have; it has no visits
NEVER = 1e15  # seconds
RECENCY = 2.0  # the latest visit weighs exp(RECENCY) times as much as the first
TIMEOUT_LIMIT_FACTOR = 2  # times the longest observed wait


@dataclass(frozen=True, eq=False)
class Visits:
    """Every array has an element per event of `log`. Times are seconds."""

    log: Log
    durations: np.ndarray  # to the next event or, if there is none, to the export; `NEVER` if the case is closed
    follow_up_times: np.ndarray  # to the export
    weights: np.ndarray

    @classmethod
    def from_log(cls, log: Log, export_time: int) -> Visits:
        follow_up_times = log.get_idle_times(export_time) + log.elapsed_times[log.last_event_indices]
        follow_up_times = follow_up_times[log.event_case_indices] - log.elapsed_times
        ranks = np.searchsorted(np.sort(-follow_up_times), -follow_up_times)
        weights = compute_recency_weights(ranks, len(ranks), RECENCY)
        durations = np.where(log.has_next_event, log.waiting_times, follow_up_times)
        if log.is_case_open is not None:
            durations[log.last_event_indices[~log.is_case_open]] = NEVER
        return cls(log, durations, follow_up_times, weights / weights.mean())


@dataclass(frozen=True, eq=False)
class RiskSets:
    """The Kaplan-Meier estimate of each stratum, as a probability mass on each visit that another event ended."""

    visits: Visits
    strata: np.ndarray  # (events,)
    masses: np.ndarray  # (events,); 0 for a censored visit
    cure_fractions: np.ndarray  # (strata,) the probability that no event follows

    @classmethod
    def fit(cls, visits: Visits, strata: np.ndarray, stratum_count: int) -> RiskSets:
        masses = np.zeros(len(strata))
        cure_fractions = np.zeros(stratum_count)
        cure_fractions[END_STRATUM] = 1
        for group in group_indices(strata):
            if strata[group[0]] == END_STRATUM:
                continue
            durations, weights = visits.durations[group], visits.weights[group]
            is_observed = visits.log.has_next_event[group]
            times, survival = fit_kaplan_meier(durations, is_observed, weights)
            limit = np.quantile(visits.follow_up_times[group], 1 - MIN_FOLLOWED_FRACTION)
            if survival[stop := np.searchsorted(times, limit, side="right")] > END_ACTIVITY_SURVIVAL:
                survival[stop:] = survival[stop]
            steps = np.searchsorted(times, durations[is_observed])
            shares = weights[is_observed] / np.bincount(steps, weights[is_observed])[steps]
            masses[group[is_observed]] = -np.diff(survival)[steps] * shares
            cure_fractions[strata[group[0]]] = survival[-1]
        return cls(visits, strata, masses, cure_fractions)

    @cached_property
    def timeouts(self) -> np.ndarray:
        """(strata,) the idle time from which another event has a probability of at most one half."""
        _, keys, totals = self._sorted_visits
        strata = np.arange(len(self.cure_fractions))
        starts, stops = (np.searchsorted(keys.real, strata, side) for side in ("left", "right"))
        last_visits = np.searchsorted(totals, totals[stops] - self.cure_fractions) - 1
        timeouts = np.where(last_visits < starts, 0, np.append(keys.imag, 0)[last_visits] + 1)
        # Where every case has continued, the data cannot tell when one would give up.
        limit = max(TIMEOUT_LIMIT_FACTOR * self.visits.log.waiting_times.max(), 1)
        return np.where(self.cure_fractions > 0, timeouts, limit)

    @cached_property
    def _sorted_visits(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The visits with a mass by stratum and duration, their sort keys, and the total mass before each."""
        indices = np.flatnonzero(self.masses > 0)
        keys = self.strata[indices] + 1j * self.visits.durations[indices]  # complex numbers sort lexicographically
        order = np.argsort(keys, kind="stable")
        return indices[order], keys[order], np.cumulative_sum(self.masses[indices[order]], include_initial=True)

    def draw_donors(
        self, censored_indices: np.ndarray, rng: np.random.Generator, neighbor_count: int = 0
    ) -> np.ndarray:
        """Draw, for each censored visit, a longer visit from its risk set; -1 means that no event follows.

        Return (visits, 1 + 2 × `neighbor_count`): the donor, then the risk set's visits of the closest durations.
        """
        indices, keys, totals = self._sorted_visits
        strata = self.strata[censored_indices]
        starts = np.searchsorted(keys, strata + 1j * self.visits.durations[censored_indices], side="right")
        stops = np.searchsorted(keys.real, strata, side="right")
        tail_masses = totals[stops] - totals[starts]
        cure_fractions = self.cure_fractions[strata]
        if (log := self.visits.log).is_case_open is not None:
            cure_fractions = cure_fractions * ~log.is_case_open[log.event_case_indices[censored_indices]]
        draws = rng.random(len(strata)) * (tail_masses + cure_fractions)
        positions = np.searchsorted(totals, totals[starts] + draws, side="right") - 1
        offsets = np.array(sorted(range(-neighbor_count, neighbor_count + 1), key=abs))
        positions = np.clip(positions[:, None] + offsets, starts[:, None], stops[:, None] - 1)
        return np.where((draws < tail_masses)[:, None], np.append(indices, -1)[positions], -1)
