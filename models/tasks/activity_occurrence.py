"""Whether an activity occurs, or occurs a second time, before the case ends."""

import difflib
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from sennbench.models.data import Log
from sennbench.models.data.names import WILDCARD, match_pattern
from sennbench.models.features import Count, Rule, Within
from sennbench.models.survival.case_completion import (
    COMPLETION_THRESHOLD,
    OPEN_THRESHOLD,
    CaseCompletionModel,
    CaseState,
)
from sennbench.models.survival.ipcw import CensoredLabels
from sennbench.models.tasks.base import KnownOutcome
from sennbench.models.tasks.binary_outcome import BinaryOutcomeTask
from sennbench.models.utils import ParameterError, find_unique_rows, format_names, stored

MIN_NAME_SIMILARITY = 0.6
MAX_SIMILAR_NAMES = 5


def _list_similar_names(text: str, names: tuple[str, ...]) -> list[str]:
    """Return the names that resemble `text`, as a whole or in a part of its length, the closest first."""
    key = text.replace(WILDCARD, "").casefold()

    def compute_similarity(name: str) -> float:
        parts = {name, *(name[start : start + len(key)] for start in range(len(name) - len(key) + 1))}
        return max(difflib.SequenceMatcher(None, key, part.casefold()).ratio() for part in parts)

    similarities = {name: compute_similarity(name) for name in names}
    ranked = sorted(names, key=lambda name: -similarities[name])[:MAX_SIMILAR_NAMES]
    return [name for name in ranked if similarities[name] >= MIN_NAME_SIMILARITY]


@dataclass(frozen=True)
class ActivityOccurrenceTask(BinaryOutcomeTask):
    """`argument` is an activity's name or, if it is none, a pattern in which * stands for any text."""

    activities: tuple[str, ...] = stored("activities", ())  # those that `argument` matches
    is_pattern: bool = stored("is_pattern", False)

    name = "reaches"
    min_count: ClassVar[int] = 1  # of occurrences of one matching activity: 1 or 2

    def _find_target_codes(self, log: Log) -> list[int]:
        spellings = enumerate(zip(log.labels, log.activities, strict=True))
        if codes := log.find_activity_codes(self.argument) or [
            code for code, ((base, _), joined) in spellings if match_pattern(self.argument, base, joined)
        ]:
            return codes
        problem = "matches no activity in" if WILDCARD in self.argument else "names an activity that is not in"
        problem += f" the log, whose activities are {format_names(log.activities)}"
        if similar_names := _list_similar_names(self.argument, log.activities):
            problem += f". The closest: {format_names(similar_names)}"
        raise ParameterError("predict", self.spec, problem)

    def _find_first_occurrences(self, codes: np.ndarray, cases: np.ndarray, target_codes: list[int]) -> np.ndarray:
        """Return, per event, the index of the event at which its case has the outcome; the event count if none."""
        events = np.flatnonzero(np.isin(codes, target_codes))
        if self.min_count > 1:
            events = np.delete(events, find_unique_rows(cases[events], codes[events])[0])
        first_occurrences = np.full(cases.max(initial=0) + 1, len(codes))
        np.minimum.at(first_occurrences, cases[events], events)
        return first_occurrences[cases]

    def compute_labels(self, completion: CaseCompletionModel) -> CensoredLabels:
        """Label the prefixes from before the outcome."""
        log = completion.log
        codes = log.activity_codes
        first_occurrences = self._find_first_occurrences(codes, log.event_case_indices, self._find_target_codes(log))
        is_positive = first_occurrences < len(codes)
        is_before = np.arange(len(codes)) < first_occurrences
        # After an activity that seldom leads to the target, the shorter timeout suffices for a negative label.
        continues = is_before & log.has_next_event
        leads_to_target = np.bincount(codes[continues], is_positive[continues] - COMPLETION_THRESHOLD, len(log.labels))
        long_timeouts = completion.get_inactivity_timeouts(COMPLETION_THRESHOLD)
        timeouts = np.where(leads_to_target > 0, long_timeouts, completion.get_inactivity_timeouts(OPEN_THRESHOLD))
        completion_times = completion.get_completion_times(timeouts)[log.event_case_indices]
        observation_times = np.where(is_positive, np.append(log.elapsed_times, 0)[first_occurrences], completion_times)
        is_end_event = ~log.has_next_event & (long_timeouts[codes] == 0)
        return CensoredLabels(is_positive.astype(float), observation_times, is_before & ~is_end_event)

    def fit(self, log: Log, labels: np.ndarray, weights: np.ndarray, case_indices: np.ndarray) -> Self:
        activities = tuple(log.activities[code] for code in self._find_target_codes(log))
        is_pattern = not log.find_activity_codes(self.argument)
        return replace(super().fit(log, labels, weights, case_indices), activities=activities, is_pattern=is_pattern)

    def find_known_outcomes(self, state: CaseState) -> tuple[KnownOutcome, ...]:
        """A pattern also matches the activities that the training log did not have."""
        prefixes = state.prefixes
        names = prefixes.schema.activity.names
        target_codes = [
            code
            for code, name in enumerate(names)
            if name in self.activities or (self.is_pattern and match_pattern(self.argument, name))
        ]
        codes = prefixes.values[:, 0].astype(np.int64)
        events = self._find_first_occurrences(codes, prefixes.event_case_indices, target_codes)[prefixes.ends]
        outcome_codes = np.where(events <= prefixes.ends, np.append(codes, -1)[events], -1)
        occurrences = (
            KnownOutcome(outcome_codes == code, 1, Rule((Within(Count(names[code]), low=self.min_count),)))
            for code in np.unique(outcome_codes[outcome_codes >= 0])
        )
        return *occurrences, KnownOutcome(state.is_completed & (outcome_codes < 0), 0)


class ActivityRepetitionTask(ActivityOccurrenceTask):
    """Rework: one and the same matching activity occurs twice in a case."""

    name = "repeats"
    min_count = 2
