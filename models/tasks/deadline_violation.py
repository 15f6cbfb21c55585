"""Whether a case ends after its deadline: a duration that all cases share, or each case's own from a column."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from sennbench.models.data import Log, LogOptions
from sennbench.models.data.durations import Duration, parse_duration
from sennbench.models.features import CaseAge, FactAt, IdleTime, Prefixes, PrefixFeature, Schema, TimeLeft
from sennbench.models.features.types.time_left import TimeLeftFeature
from sennbench.models.survival.case_completion import COMPLETION_THRESHOLD, CaseCompletionModel, CaseState
from sennbench.models.survival.ipcw import CensoredLabels
from sennbench.models.tasks.base import NOT_APPLICABLE, KnownOutcome
from sennbench.models.tasks.binary_outcome import BinaryOutcomeTask
from sennbench.models.tasks.decision_rules import to_binary_probabilities
from sennbench.models.utils import ParameterError, stored

_MISTYPED_DURATION = re.compile(r"[-+\d.,]+ *[a-z]{0,6}", re.IGNORECASE)
MAX_DEADLINE = 1e12  # seconds
# The bounds of the risk sets' outcomes, as fractions of the longest time left. Varying deadlines need finer ones.
_FIXED_FRACTIONS = np.linspace(0, 1, 65) ** 2
_VARYING_FRACTIONS = np.linspace(0, 1, 129) ** 3


@dataclass(frozen=True)
class DeadlineViolationTask(BinaryOutcomeTask):
    """A prefix is judged against the deadline in force at its last event, whatever is recorded later."""

    horizon: float | None = stored("horizon", None)  # the longest time left that is resolved, if deadlines vary

    name = "late"

    def __post_init__(self) -> None:
        is_valid = 0 < self.duration.seconds < MAX_DEADLINE if self.duration else True
        if not is_valid or (not self.duration and _MISTYPED_DURATION.fullmatch(self.argument)):
            problem = "is not a duration; give a number above 0 and w, d, bd, h, min or s, as in late:30d, or a column"
            raise ParameterError("predict", self.spec, problem)

    @cached_property
    def duration(self) -> Duration | None:
        """The time that every case is allowed; None if `argument` names a column."""
        return parse_duration(self.argument)

    @property
    def fixed_deadline(self) -> float | None:
        """Seconds from the case's start, if those are the same for every case."""
        return self.duration.seconds if self.duration and not self.duration.counts_business_days else None

    @cached_property
    def _outcome_bounds(self) -> np.ndarray:
        if self.fixed_deadline:
            return self.fixed_deadline * _FIXED_FRACTIONS
        assert self.horizon
        return self.horizon * _VARYING_FRACTIONS

    @property
    def outcome_count(self) -> int:
        return len(self._outcome_bounds)

    def configure_reading(self, options: LogOptions) -> LogOptions:
        return options if self.duration else replace(options, deadlines=(*(options.deadlines or ()), self.argument))

    def extend_schema(self, schema: Schema, log: Log, training_indices: np.ndarray) -> Schema:
        if self.fixed_deadline:  # the age says how much time is left
            return schema
        times_left = (log.compute_deadlines(self.argument) - log.elapsed_times)[training_indices]
        return replace(schema, features=(*schema.features, TimeLeftFeature.from_values(self.argument, times_left)))

    def compute_labels(self, completion: CaseCompletionModel) -> CensoredLabels:
        """Label the prefixes from before the deadline. A case that is still open after it is late."""
        self._require_timestamps(log := completion.log)
        deadlines = log.compute_deadlines(self.argument)
        timeouts = completion.get_inactivity_timeouts(COMPLETION_THRESHOLD)
        cases = log.event_case_indices
        completion_times = completion.get_completion_times(timeouts)[cases]
        is_complete = np.isfinite(completion_times)
        is_late = np.where(is_complete, completion.durations[cases], completion.follow_up_times[cases]) > deadlines
        observation_times = np.where(is_late | is_complete, np.fmin(completion_times, deadlines), np.inf)
        is_end_event = ~log.has_next_event & (timeouts[log.activity_codes] == 0)
        is_applicable = (log.elapsed_times <= deadlines) & ~is_end_event
        return CensoredLabels(is_late.astype(float), observation_times, is_applicable)

    def fit(self, log: Log, labels: np.ndarray, weights: np.ndarray, case_indices: np.ndarray) -> Self:
        if self.fixed_deadline:
            return super().fit(log, labels, weights, case_indices)
        deadlines = log.compute_deadlines(self.argument)
        if not (log.elapsed_times <= deadlines).any():
            raise ParameterError("predict", self.spec, "has no training case whose deadline lay ahead at any event")
        horizon = max(1.0, float(min(np.nanmax(deadlines), 2 * log.elapsed_times.max())))
        return replace(super().fit(log, labels, weights, case_indices), horizon=horizon)

    def get_thresholds(self) -> dict[PrefixFeature, tuple[float, ...]]:
        return {CaseAge(): (self.fixed_deadline,)} if self.fixed_deadline else {TimeLeft(): (0.0,)}

    def compute_deadline_offsets(self, prefixes: Prefixes) -> np.ndarray:
        """Return the seconds (prefixes,) from the last event to the deadline; NaN if there is none."""
        if self.fixed_deadline:
            return self.fixed_deadline - FactAt("since_start").compute_values(prefixes)
        return FactAt("to_deadline").compute_values(prefixes)

    def encode_outcomes(self, labels: CensoredLabels, remaining_times: np.ndarray) -> np.ndarray:
        """Count remaining times, since each case has its own time left to the deadline."""
        return np.searchsorted(self._outcome_bounds[1:], remaining_times)

    def decode_outcomes(self, distributions: np.ndarray, rows: np.ndarray, prefixes: Prefixes) -> np.ndarray:
        survival = np.cumsum(distributions[:, ::-1], axis=1)[:, ::-1]

        def get_survival(seconds: np.ndarray) -> np.ndarray:
            positions = np.interp(np.nan_to_num(seconds), self._outcome_bounds, np.arange(self.outcome_count))
            bins = np.minimum(positions.astype(int), self.outcome_count - 2)
            return survival[rows, bins] + (positions - bins) * (survival[rows, bins + 1] - survival[rows, bins])

        offsets = self.compute_deadline_offsets(prefixes)
        risks = get_survival(offsets) / get_survival(IdleTime().compute_values(prefixes))
        return to_binary_probabilities(np.where(np.isnan(offsets), 0, np.minimum(risks, 1)))

    def constrain_probabilities(self, probabilities: np.ndarray, state: CaseState) -> np.ndarray:
        """After the deadline, any further event makes a case late."""
        move_probabilities = np.where(np.isnan(state.move_probabilities), state.is_open, state.move_probabilities)
        risks = super().constrain_probabilities(probabilities, state)[:, 1]
        has_passed = state.idle_times > self.compute_deadline_offsets(state.prefixes)
        return to_binary_probabilities(np.where(has_passed, move_probabilities, risks))

    def find_known_outcomes(self, state: CaseState) -> tuple[KnownOutcome, ...]:
        """A case is late only if it has an event after the deadline."""
        offsets = self.compute_deadline_offsets(state.prefixes)
        outcomes = KnownOutcome(offsets < 0, 1), KnownOutcome(state.is_completed & (offsets >= 0), 0)
        return outcomes if self.duration else (*outcomes, KnownOutcome(np.isnan(offsets), NOT_APPLICABLE))
