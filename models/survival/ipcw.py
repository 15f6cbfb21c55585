"""Inverse probability of censoring weights (IPCW), which correct for the labels that running cases lack."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sennbench.models.survival.kaplan_meier import fit_kaplan_meier

MAX_WEIGHT = 20
COHORT_COUNT = 40  # groups of cases, by start time
MAX_COHORT_CENSORING_RATE = 0.02


@dataclass(frozen=True, eq=False)
class CensoredLabels:
    """Every array has an element for the prefix that ends at each event."""

    values: np.ndarray
    observation_times: np.ndarray  # seconds from the case's start until the label was known; infinity if censored
    is_applicable: np.ndarray  # false where the task needs no prediction, as when the outcome has happened

    @property
    def is_observed(self) -> np.ndarray:
        return self.is_applicable & np.isfinite(self.observation_times)


@dataclass(frozen=True, eq=False)
class CensoringWeights:
    labels: CensoredLabels
    follow_up_times: np.ndarray  # (cases,) seconds from the case's start to the export
    case_offsets: np.ndarray  # (cases + 1,) as in Log

    @cached_property
    def _last_observation_times(self) -> np.ndarray:
        times = np.where(self.labels.is_applicable, self.labels.observation_times, 0)
        return np.maximum.reduceat(times, self.case_offsets[:-1])

    @cached_property
    def is_censored(self) -> np.ndarray:
        """(cases,) whether any label is still missing."""
        return np.isinf(self._last_observation_times)

    @property
    def has_label(self) -> np.ndarray:
        """(cases,) whether any label is observed."""
        return np.logical_or.reduceat(self.labels.is_observed, self.case_offsets[:-1])

    def exclude_censored_cohorts(self, case_count: int) -> CensoringWeights:
        """Drop the labels of the newest cohorts among the first `case_count` cases, up to half of the cohorts.

        A cohort is dropped while its censoring rate exceeds `MAX_COHORT_CENSORING_RATE`. IPCW corrects only the
        marginal rate: features that correlate with the start date would still learn the bias towards short cases.
        """
        cohorts = np.array_split(np.arange(case_count), min(COHORT_COUNT, case_count))
        while len(cohorts) > COHORT_COUNT // 2 and self.is_censored[cohorts[-1]].mean() > MAX_COHORT_CENSORING_RATE:
            cohorts.pop()
        is_applicable = self.labels.is_applicable.copy()
        is_applicable[self.case_offsets[cohorts[-1][-1] + 1] : self.case_offsets[case_count]] = False
        return replace(self, labels=replace(self.labels, is_applicable=is_applicable))

    def compute_weights(self, case_weights: np.ndarray) -> np.ndarray:
        """Return each label's weight (events,): its case's, over the probability of being uncensored when observed.

        That probability is the Kaplan-Meier curve of the censoring times. A prefix without a label weighs 0.
        """
        durations = np.minimum(self._last_observation_times, self.follow_up_times)
        times, survival = fit_kaplan_meier(durations, self.is_censored, case_weights.astype(float), censor_first=True)
        probabilities = np.maximum(survival[np.searchsorted(times, self.labels.observation_times)], 1 / MAX_WEIGHT)
        return np.where(self.labels.is_observed, np.repeat(case_weights, np.diff(self.case_offsets)) / probabilities, 0)
