"""The Kaplan-Meier estimator."""

import numpy as np


def fit_kaplan_meier(
    durations: np.ndarray, event_observed: np.ndarray, weights: np.ndarray | None = None, censor_first: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct event times (n,), and the survival function (n + 1,): 1, then its value from each time on.

    At a tie, a censored observation is still at risk, unless `censor_first`.
    """
    weights = np.ones(len(durations)) if weights is None else weights
    times, time_indices = np.unique(durations, return_inverse=True)
    event_weights = np.bincount(time_indices, weights * event_observed, len(times))
    at_risk = np.cumsum(np.bincount(time_indices, weights, len(times))[::-1])[::-1]
    if censor_first:
        at_risk = np.append(at_risk[1:], 0) + event_weights
    has_event = event_weights > 0
    return times[has_event], np.cumprod(np.append(1, 1 - event_weights[has_event] / at_risk[has_event]))
