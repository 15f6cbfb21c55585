"""A semi-Markov model of cases in operational time, and Monte Carlo simulation from it.

In each state, the joint distribution of the wait and the next state is the Aalen-Johansen estimate, which is the
Kaplan-Meier estimate for competing risks. The probability that it leaves over is that of the end of the case.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sennbench.models.landmarking.status_model import TAIL_EXPONENT
from sennbench.models.simulation.weekly_clocks import WEEK, WeeklyClocks
from sennbench.models.utils import compute_recency_weights, stored

BIN_WIDTH = 0.005  # of the logarithm of a wait
BIN_COUNT = 8192
# Weights decay exponentially with a visit's rank in time. A decay by e takes at least this many seconds and visits.
MIN_DECAY_TIME = 3 * WEEK
MIN_DECAY_VISIT_COUNT = 10
MAX_RECENCY = 20.0  # see `compute_recency_weights`
MIN_REPLICATE_COUNT = 8
MAX_REPLICATE_COUNT = 2000
MIN_MASS = 1e-6


def _find_wait_bins(waits: np.ndarray) -> np.ndarray:
    """Round down, so that a fixed wait that ends exactly at the horizon is inside it."""
    return np.minimum(np.log1p(np.maximum(waits, 0)) / BIN_WIDTH, BIN_COUNT - 1).astype(np.int64)


class CaseBatch(NamedTuple):
    """Each array has an element per case."""

    states: np.ndarray
    last_event_times: np.ndarray  # local
    is_open: np.ndarray  # by the status model or the source system
    is_certain: np.ndarray  # the source system says that the case is open


class SimulatedEvents(NamedTuple):
    """Each array has an element per event."""

    cases: np.ndarray
    replicates: np.ndarray
    activity_codes: np.ndarray  # the number of clocks, which is that of the activities, marks the end of a case
    local_times: np.ndarray
    replicate_count: int


@dataclass(frozen=True, eq=False)
class SemiMarkovModel:
    clocks: WeeklyClocks = stored("clocks")  # by activity, for the wait that follows it
    activity_codes: np.ndarray = stored("activities")  # (states,)
    # The transitions, by state and then by wait.
    keys: np.ndarray = stored("keys")  # state × BIN_COUNT + the bin of the wait
    next_states: np.ndarray = stored("next_states")
    masses: np.ndarray = stored("masses")

    @classmethod
    def fit(
        cls,
        clocks: WeeklyClocks,
        activity_codes: np.ndarray,
        states: np.ndarray,
        next_states: np.ndarray,
        waits: np.ndarray,
        start_times: np.ndarray,
    ) -> SemiMarkovModel:
        """The last four arrays have an element per visit, in order of time. A censored visit has the next state -1."""
        state_count = len(activity_codes)
        max_recency = min((start_times[-1] - start_times[0]) / MIN_DECAY_TIME, MAX_RECENCY)
        recencies = np.minimum(np.bincount(states) / MIN_DECAY_VISIT_COUNT, max_recency).clip(1)
        ranks = np.searchsorted(start_times, start_times) - len(states)
        weights = compute_recency_weights(ranks * recencies[states], len(states), 1)
        keys, inverse = np.unique(states * BIN_COUNT + _find_wait_bins(waits), return_inverse=True)
        starts = np.searchsorted(keys // BIN_COUNT, keys // BIN_COUNT)
        # Summed within each state: a running total over all of them would round away the oldest visits.
        parts = np.split(np.bincount(inverse, weights), np.unique(starts)[1:])
        at_risk = np.concatenate([part[::-1].cumsum()[::-1] for part in parts])
        is_observed = next_states >= 0
        hazards = np.bincount(inverse, weights * is_observed) / at_risk
        log_survival = np.cumulative_sum(np.log(np.maximum(1 - hazards, 1e-12)), include_initial=True)
        mass_per_weight = np.exp(log_survival[:-1] - log_survival[starts]) / at_risk
        pairs, pair_indices = np.unique((inverse * state_count + next_states)[is_observed], return_inverse=True)
        rows, targets = np.divmod(pairs, state_count)
        masses = np.bincount(pair_indices, weights[is_observed], len(pairs)) * mass_per_weight[rows]
        return cls(clocks, activity_codes, keys[rows], targets.astype(np.int32), masses.astype(np.float32))

    @cached_property
    def _totals(self) -> np.ndarray:
        """(transitions + 1,) the mass before each transition."""
        return np.cumulative_sum(self.masses.astype(float), include_initial=True)

    @cached_property
    def state_offsets(self) -> np.ndarray:
        """(states + 1,) the index of each state's first transition."""
        return np.searchsorted(self.keys, np.arange(len(self.activity_codes) + 1) * BIN_COUNT)

    @cached_property
    def _end_probabilities(self) -> np.ndarray:
        probabilities = 1 - np.diff(self._totals[self.state_offsets])
        return np.where(probabilities > MIN_MASS, probabilities, 0)

    def _draw_transitions(self, starts: np.ndarray, stops: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draw one transition from each range of indices, none of which may be empty."""
        draws = self._totals[starts] + rng.random(len(starts)) * (self._totals[stops] - self._totals[starts])
        return np.clip(np.searchsorted(self._totals, draws, side="right") - 1, starts, stops - 1)

    def _get_waits(self, transitions: np.ndarray) -> np.ndarray:
        return np.expm1(self.keys[transitions] % BIN_COUNT * BIN_WIDTH)

    def _add_waits(self, states: np.ndarray, local_times: np.ndarray, waits: np.ndarray) -> np.ndarray:
        clocks = self.activity_codes[states]
        return self.clocks.to_local(clocks, self.clocks.to_operational(clocks, local_times) + waits)

    def _draw_first_events(
        self, batch: CaseBatch, as_of: float, end_time: float, particle_count: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, int]:
        """Return the case, the replicate, the state and the time of each first event, and the number of replicates."""
        states = batch.states
        clocks = self.activity_codes[states]
        origins = self.clocks.to_operational(clocks, batch.last_event_times)
        idle_times, max_waits = (
            np.maximum(self.clocks.to_operational(clocks, np.full(len(states), time)) - origins, 0)
            for time in (as_of, end_time)
        )
        starts, stops = (
            np.searchsorted(self.keys, states * BIN_COUNT + _find_wait_bins(waits), side="right")
            for waits in (idle_times, max_waits)
        )
        state_stops = self.state_offsets[states + 1]
        remaining = (
            self._totals[state_stops] - self._totals[starts] + self._end_probabilities[states] * ~batch.is_certain
        )
        probabilities = (self._totals[stops] - self._totals[starts]) / np.maximum(remaining, 1e-300)
        # An open case that has outlasted every past wait gets a Pareto wait, and the next state of the longest one.
        is_beyond = batch.is_open & (starts == state_stops) & (state_stops > self.state_offsets[states])
        pareto_probabilities = 1 - ((idle_times + 1) / (max_waits + 1)) ** TAIL_EXPONENT
        probabilities = np.clip(np.where(is_beyond, pareto_probabilities, probabilities), 0, 1)

        ratio = particle_count / max(probabilities.sum(), 1)
        replicate_count = int(np.clip(ratio, MIN_REPLICATE_COUNT, MAX_REPLICATE_COUNT))
        # Only the replicates in which a case moves by `end_time` are simulated, so a finished case costs nothing.
        counts = rng.binomial(replicate_count, probabilities)
        cases = np.repeat(np.arange(len(states)), counts)
        replicates = (np.arange(len(cases)) + rng.integers(replicate_count, size=len(states))[cases]) % replicate_count
        transitions = self._draw_transitions((starts - is_beyond)[cases], stops[cases], rng)
        levels = rng.random(len(cases)) * pareto_probabilities[cases]
        pareto_waits = (idle_times[cases] + 1) * (1 - levels) ** (-1 / TAIL_EXPONENT) - 1
        waits = np.where(is_beyond[cases], pareto_waits, self._get_waits(transitions))
        local_times = self._add_waits(states[cases], batch.last_event_times[cases], waits)
        return cases, replicates, self.next_states[transitions], np.minimum(local_times, end_time), replicate_count

    def simulate(
        self, batch: CaseBatch, as_of: float, end_time: float, particle_count: float, rng: np.random.Generator
    ) -> SimulatedEvents:
        """Return the events in (`as_of`, `end_time`], from about `particle_count` futures of single cases."""
        cases, replicates, states, times, replicate_count = self._draw_first_events(
            batch, as_of, end_time, particle_count, rng
        )
        end_code = len(self.clocks.shares)
        steps = []
        while True:
            steps.append((cases, replicates, self.activity_codes[states], times))
            if not len(cases):
                break
            is_end = rng.random(len(cases)) < self._end_probabilities[states]
            steps.append((cases[is_end], replicates[is_end], np.full(is_end.sum(), end_code), times[is_end]))
            cases, replicates, states, times = (array[~is_end] for array in (cases, replicates, states, times))
            transitions = self._draw_transitions(self.state_offsets[states], self.state_offsets[states + 1], rng)
            times = self._add_waits(states, times, self._get_waits(transitions))
            arrays = (cases, replicates, self.next_states[transitions], times)
            cases, replicates, states, times = (array[times <= end_time] for array in arrays)
        return SimulatedEvents(*map(np.concatenate, zip(*steps, strict=True)), replicate_count)  # type: ignore[call-arg]
