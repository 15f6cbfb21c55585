"""What a model file stores about the time between events: inactivity timeouts, and waiting-time quantiles."""

from dataclasses import dataclass

import numpy as np

from sennbench.models.features import Prefixes
from sennbench.models.survival.binned_distribution import INTERVAL_LEVELS
from sennbench.models.survival.case_completion import (
    COMPLETION_THRESHOLD,
    OPEN_THRESHOLD,
    CaseCompletionModel,
    CaseState,
    classify_status,
    override_timeouts,
)
from sennbench.models.utils import compute_weighted_quantiles, group_indices, stored

WAITING_TIME_RECENCY = 2.0  # see `Dataset.get_recency_weights`
MIN_PAIR_SAMPLES = 20  # a rarer pair of activity and decision falls back to the activity's quantiles
MIN_SAMPLES = 5  # of an activity or a transition
TRANSITION_QUANTILE_COUNT = 40
TRANSITION_LEVELS = (np.arange(TRANSITION_QUANTILE_COUNT) + 0.5) / TRANSITION_QUANTILE_COUNT


@dataclass(frozen=True, eq=False)
class WaitingTimeModel:
    """Arrays by activity have a last element for unseen activities. Times are seconds."""

    timeouts: np.ndarray = stored("open_for")  # (activities + 1,) at `OPEN_THRESHOLD`
    is_end_activity: np.ndarray = stored("ends_surely")  # (activities + 1,) at `COMPLETION_THRESHOLD`
    activity_quantiles: np.ndarray = stored("by_activity")  # (activities + 1, 3) at `INTERVAL_LEVELS`; NaN if unknown
    pair_keys: np.ndarray = stored("pairs")  # (pairs,) last activity × decision count + decision, ascending
    pair_quantiles: np.ndarray = stored("by_pair")  # (pairs, 3)
    transitions: np.ndarray = stored("steps")  # (transitions, 2) an activity and the next one; -1 for any next one
    transition_quantiles: np.ndarray = stored("by_step")  # (transitions, TRANSITION_QUANTILE_COUNT)

    @classmethod
    def fit(
        cls,
        completion: CaseCompletionModel,
        prefixes: Prefixes,
        weights: np.ndarray,
        decisions: np.ndarray,
        decision_count: int,
    ) -> WaitingTimeModel:
        """Fit on `prefixes` of `completion.log`, with their sample weights and the model's decisions (prefixes,)."""
        log = completion.log
        timeouts = np.append(completion.get_inactivity_timeouts(OPEN_THRESHOLD), completion.max_timeout or np.inf)
        is_end_activity = np.append(completion.get_inactivity_timeouts(COMPLETION_THRESHOLD) == 0, False)
        is_observed = log.has_next_event[prefixes.ends] & (log.timestamps is not None)
        end_indices = prefixes.ends[is_observed]
        waits = log.waiting_times[end_indices]
        weights = weights[is_observed]
        codes = log.activity_codes[end_indices].astype(np.int64)

        def fit_groups(keys: np.ndarray, min_size: int, levels: tuple | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            groups = [group for group in group_indices(keys) if len(group) >= min_size]
            quantiles = [compute_weighted_quantiles(waits[group], weights[group], levels) for group in groups]
            return keys[[group[0] for group in groups]], np.reshape(quantiles, (-1, len(levels)))

        pooled = compute_weighted_quantiles(waits, weights, INTERVAL_LEVELS) if len(waits) else np.nan
        activity_quantiles = np.full((len(timeouts), len(INTERVAL_LEVELS)), pooled)
        frequent_codes, quantiles = fit_groups(codes, MIN_SAMPLES, INTERVAL_LEVELS)
        activity_quantiles[frequent_codes] = quantiles
        pairs = fit_groups(codes * decision_count + decisions[is_observed], MIN_PAIR_SAMPLES, INTERVAL_LEVELS)
        base = len(timeouts)
        successors = (0, log.activity_codes[end_indices + 1] + 1)
        fits = [fit_groups(codes * base + successor, MIN_SAMPLES, TRANSITION_LEVELS) for successor in successors]
        keys, transition_quantiles = (np.concatenate(parts) for parts in zip(*fits, strict=True))
        transitions = np.column_stack([keys // base, keys % base - 1])
        return cls(timeouts, is_end_activity, activity_quantiles, *pairs, transitions, transition_quantiles)

    def predict_intervals(
        self, prefixes: Prefixes, decisions: np.ndarray, decision_count: int, point_estimates: np.ndarray | None
    ) -> np.ndarray:
        """Return the waiting time's quantiles (prefixes, 3). A model's own `point_estimates` replace the median."""
        quantiles = self.activity_quantiles.take(prefixes.last_activity_codes, axis=0, mode="clip")
        keys = prefixes.last_activity_codes * decision_count + decisions
        is_frequent = np.isin(keys, self.pair_keys)
        quantiles[is_frequent] = self.pair_quantiles[np.searchsorted(self.pair_keys, keys[is_frequent])]
        if point_estimates is None:
            return quantiles
        low, _, high = quantiles.T
        return np.column_stack([np.minimum(low, point_estimates), point_estimates, np.maximum(high, point_estimates)])

    def get_state(
        self,
        prefixes: Prefixes,
        idle_times: np.ndarray,
        overdue_after: np.ndarray,
        is_case_open: np.ndarray | None = None,
    ) -> CaseState:
        codes = prefixes.last_activity_codes
        timeouts = override_timeouts(self.timeouts.take(codes, mode="clip"), is_case_open)
        statuses = classify_status(idle_times, timeouts, overdue_after)
        is_completed = self.is_end_activity.take(codes, mode="clip") if is_case_open is None else ~is_case_open
        return CaseState(prefixes, idle_times, statuses, is_completed, np.full(len(codes), np.nan))

    def condition_on_idle_time(self, probabilities: np.ndarray, state: CaseState) -> np.ndarray:
        """Update the open cases' next-activity `probabilities` by Bayes' rule, given that they are still idle.

        The likelihood of a next activity is the fraction of such transitions that took at least the idle time.
        """
        codes = state.prefixes.last_activity_codes
        idle_times = state.idle_times * state.is_open
        likelihoods = np.ones(probabilities.shape)
        for code in np.unique(codes[idle_times > 0]):
            cases = np.flatnonzero(codes == code)
            # Idle time is evidence for the end of the case only after an activity at which some case has ended.
            any_class = slice(-1) if self.timeouts.take(code, mode="clip") < self.timeouts[-1] else slice(None)
            for index in np.flatnonzero(self.transitions[:, 0] == code):  # the row for any next activity comes first
                ranks = np.searchsorted(self.transition_quantiles[index], idle_times[cases])
                survival = (TRANSITION_QUANTILE_COUNT + 0.5 - ranks) / (TRANSITION_QUANTILE_COUNT + 0.5)
                successor = self.transitions[index, 1]
                likelihoods[cases, any_class if successor < 0 else slice(successor, successor + 1)] = survival[:, None]
        posterior = probabilities * likelihoods
        is_unchanged = (likelihoods == 1).all(axis=1, keepdims=True)
        return np.where(is_unchanged, probabilities, posterior / posterior.sum(axis=1, keepdims=True))
