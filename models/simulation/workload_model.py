"""The number of events that the cases which have begun will produce within a horizon, by activity."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sennbench.models.data import MICROSECONDS_PER_SECOND, Log
from sennbench.models.data.working_days import WorkingWeek
from sennbench.models.persistence import Arrays, add_group_prefix, select_group
from sennbench.models.simulation.count_ranges import CountMoments, fit_relative_errors
from sennbench.models.simulation.semi_markov import CaseBatch, SemiMarkovModel
from sennbench.models.simulation.state_map import StateMap
from sennbench.models.simulation.weekly_clocks import WeeklyClocks
from sennbench.models.survival import CaseState
from sennbench.models.utils import deserialize, serialize
lazy from sennbench.models.landmarking.survival_analysis import SurvivalAnalysis

SIMULATED_EVENT_COUNT = 1_000_000  # if every case ran to its end
# The model error is measured by forecasts from past origins, each by a model that is fitted on the events until then.
ORIGIN_QUANTILES = np.linspace(0.3, 0.97, 16)  # of the event times
HORIZON_FRACTIONS = 2.0 ** np.arange(-11, -1)  # of the training period
MAX_CALIBRATION_EVENTS = 60_000
CALIBRATION_SIMULATED_EVENT_COUNT = 15_000


class Workload(NamedTuple):
    """All arrays but the last have an element for each group and activity with a simulated event."""

    groups: np.ndarray
    activity_codes: np.ndarray  # the number of activities stands for the end of a case
    expected: np.ndarray
    low: np.ndarray
    high: np.ndarray
    is_skipped: np.ndarray  # (cases,) open, but no training case went on from such a point


def _get_local_seconds(log: Log) -> np.ndarray:
    assert log.local_timestamps is not None
    return log.local_timestamps / MICROSECONDS_PER_SECOND


@dataclass(frozen=True, eq=False)
class _History:
    """The visits of a log. Times are local seconds."""

    clocks: WeeklyClocks
    state_activities: np.ndarray  # (states,)
    states: np.ndarray
    times: np.ndarray
    next_states: np.ndarray  # -1 at the last event of a case
    next_times: np.ndarray  # infinite there
    start_times: np.ndarray  # of each visit's case
    end_probabilities: np.ndarray  # that the case has ended with this event

    def select(self, indices: np.ndarray) -> _History:
        arrays = (self.states, self.times, self.next_states, self.next_times, self.start_times, self.end_probabilities)
        return _History(self.clocks, self.state_activities, *(array[indices] for array in arrays))

    def fit_until(self, as_of: float, is_closed: np.ndarray | bool = False) -> SemiMarkovModel:
        """The visits must be in order of time, and none may start after `as_of`."""
        clocks = self.state_activities[self.states]
        stops = self.clocks.to_operational(clocks, np.minimum(self.next_times, as_of))
        waits = np.where(is_closed, np.inf, stops - self.clocks.to_operational(clocks, self.times))
        next_states = np.where(self.next_times <= as_of, self.next_states, -1)
        return SemiMarkovModel.fit(self.clocks, self.state_activities, self.states, next_states, waits, self.times)

    def count_events(self, as_of: float, horizon: float) -> np.ndarray:
        """Return (activities + 1,): the events and the ends within `horizon`, of the cases that had begun."""
        visits = slice(*np.searchsorted(self.times, [as_of, as_of + horizon], side="right"))
        has_begun = self.start_times[visits] <= as_of
        counts = np.bincount(self.state_activities[self.states[visits]], has_begun, len(self.clocks.shares))
        return np.append(counts, self.end_probabilities[visits] @ has_begun)


def _measure_errors(history: _History, horizons: np.ndarray, export_time: float, case_length: float) -> np.ndarray:
    """Return the relative model error (horizons, 2, activities + 1)."""
    rng = np.random.default_rng(0)
    cell_count = len(history.clocks.shares) + 1
    origins = np.quantile(history.times, ORIGIN_QUANTILES, method="lower")
    means, variances, observed = np.zeros((3, len(horizons), len(origins), cell_count))
    for origin_index, origin in enumerate(origins):
        past = history.select(np.flatnonzero(history.times <= origin))
        latest = past.select(np.flatnonzero(past.next_times > origin))
        no_status = np.zeros(len(latest.states), bool)
        batch = CaseBatch(latest.states, latest.times, no_status, no_status)
        particle_count = CALIBRATION_SIMULATED_EVENT_COUNT / case_length
        events = past.fit_until(origin).simulate(batch, origin, origin + horizons[-1], particle_count, rng)
        for index in np.flatnonzero(origin + horizons <= export_time):
            is_inside = events.local_times <= origin + horizons[index]
            means[index, origin_index], variances[index, origin_index] = CountMoments.from_events(
                events.activity_codes[is_inside], events.replicates[is_inside], cell_count, events.replicate_count
            )
            observed[index, origin_index] = history.count_events(origin, horizons[index])
    return np.array(
        [*map(fit_relative_errors, map(CountMoments, means, variances, strict=True), observed, strict=True)], np.float32
    )


@dataclass(frozen=True, eq=False)
class WorkloadModel:
    """It holds totals by state, wait and hour of the week, and nothing that links them to a case or a date."""

    state_map: StateMap
    semi_markov: SemiMarkovModel
    period: float  # seconds from the first training event to the export
    case_length: float  # the mean number of events
    relative_errors: np.ndarray  # (horizons, 2, activities + 1); see `count_ranges`

    @classmethod
    def fit(cls, analysis: SurvivalAnalysis) -> WorkloadModel:
        log, prefixes, state = analysis.log, analysis.prefixes, analysis.state_at_export
        state_map = StateMap.fit(prefixes, analysis.risk_sets.strata)
        states = state_map.find_states(prefixes, analysis.risk_sets.strata)
        times = _get_local_seconds(log)
        export_time = float(times.max() + state.idle_times.min())
        has_next = log.has_next_event
        next_times = np.where(has_next, np.roll(times, -1), np.inf)
        working_week = log.fit_working_week()
        history = _History(
            clocks=WeeklyClocks.fit(log.activity_codes[has_next], next_times[has_next], len(log.labels), working_week),
            state_activities=state_map.get_activity_codes(),
            states=states,
            times=times,
            next_states=np.where(has_next, np.roll(states, -1), -1),
            next_times=next_times,
            start_times=times[log.case_offsets[log.event_case_indices]],
            end_probabilities=~has_next * (1 - state.move_probabilities)[log.event_case_indices],
        )
        order = np.argsort(times, kind="stable")
        is_closed = (
            False if log.is_case_open is None else (~has_next & ~log.is_case_open[log.event_case_indices])[order]
        )
        period = float(f"{max(export_time - times.min(), 1):.2g}")
        case_length = float(log.lengths.mean())
        sample = prefixes.subsample_cases(MAX_CALIBRATION_EVENTS, seed=0).ends
        sample = sample[np.argsort(times[sample], kind="stable")]
        errors = _measure_errors(history.select(sample), period * HORIZON_FRACTIONS, export_time, case_length)
        return cls(state_map, history.select(order).fit_until(export_time, is_closed), period, case_length, errors)

    def with_holidays(self, working_week: WorkingWeek) -> WorkloadModel:
        """Replace the holidays, which `to_arrays` does not store."""
        clocks = self.semi_markov.clocks.with_holidays(working_week)
        return replace(self, semi_markov=replace(self.semi_markov, clocks=clocks))

    def _interpolate_errors(self, horizon: float) -> np.ndarray:
        """Return (2, activities + 1)."""
        grid = np.log(self.period * HORIZON_FRACTIONS)
        weights = [np.interp(np.log(horizon), grid, row) for row in np.eye(len(grid))]
        return np.tensordot(weights, self.relative_errors, 1)

    def predict(
        self, log: Log, state: CaseState, as_of: float, horizon: float, groups: np.ndarray, rng: np.random.Generator
    ) -> Workload:
        """`state` and `groups`, which counts from 0, are by case of `log`. `as_of` is in local seconds since 1970."""
        assert state.strata is not None
        states = self.state_map.find_states(state.prefixes, state.strata)
        can_move = (states >= 0) & (np.diff(self.semi_markov.state_offsets)[states] > 0)
        has_source_status = log.is_case_open is not None
        cases = np.flatnonzero(can_move & state.is_open if has_source_status else can_move)
        times = _get_local_seconds(log)[log.last_event_indices[cases]]
        batch = CaseBatch(states[cases], times, state.is_open[cases], np.full(len(cases), has_source_status))
        events = self.semi_markov.simulate(batch, as_of, as_of + horizon, SIMULATED_EVENT_COUNT / self.case_length, rng)
        width = self.relative_errors.shape[2]
        cells, inverse = np.unique(groups[cases][events.cases] * width + events.activity_codes, return_inverse=True)
        moments = CountMoments.from_events(inverse, events.replicates, len(cells), events.replicate_count)
        low, high = moments.compute_ranges(self._interpolate_errors(horizon)[:, cells % width])
        return Workload(cells // width, cells % width, moments.means, low, high, state.is_open & ~can_move)

    def to_arrays(self) -> Arrays:
        transitions = serialize(self.semi_markov)
        arrays = {"scalars": np.array([self.period, self.case_length]), "errors": self.relative_errors}
        arrays |= add_group_prefix("clocks", transitions.pop("clocks"))
        return (
            arrays
            | add_group_prefix("transitions", transitions)
            | add_group_prefix("states", serialize(self.state_map))
        )

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> WorkloadModel:
        transitions = select_group(arrays, "transitions") | {"clocks": select_group(arrays, "clocks")}
        period, case_length = arrays["scalars"].tolist()
        state_map = deserialize(StateMap, select_group(arrays, "states"))
        return cls(state_map, deserialize(SemiMarkovModel, transitions), period, case_length, arrays["errors"])
