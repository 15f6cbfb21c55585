"""KL-LUCB (Kaufmann and Kalyanakrishnan, 2013). It requests the same samples as anchor-exp's `lucb`."""

import math
from collections.abc import Callable

import numpy as np
lazy from anchor.anchor_base import AnchorBaseBeam

BISECTION_STEP_COUNT = 16
MIN_PROBABILITY, MAX_PROBABILITY = 1e-7, 1 - 1e-16  # keep the logarithms finite
UPPER, LOWER = 1, -1


def compute_kl_bound(mean: float, max_divergence: float, sign: int) -> float:
    """Return the UPPER or LOWER Bernoulli parameter at `max_divergence` from `mean`, by the library's bisection."""
    inner = float(mean)
    outer = min(1, max(0, inner + sign * math.sqrt(max_divergence / 2)))
    p = min(MAX_PROBABILITY, max(MIN_PROBABILITY, inner))
    for _ in range(BISECTION_STEP_COUNT if inner != outer else 0):
        middle = (inner + outer) / 2
        q = min(MAX_PROBABILITY, max(MIN_PROBABILITY, middle))
        if p * math.log(p / q) + (1 - p) * math.log((1 - p) / (1 - q)) > max_divergence:
            outer = middle
        else:
            inner = middle
    return outer


def find_highest_upper_bound(means: np.ndarray, max_divergences: np.ndarray) -> tuple[int, float]:
    """Return the first index with the highest upper bound, and that bound.

    The Wilson bound suggests an index. One vectorized divergence then excludes all indices that cannot reach its bound.
    """
    is_new = np.append(True, (means[1:] != means[:-1]) | (max_divergences[1:] != max_divergences[:-1]))
    (run_starts,) = is_new.nonzero()  # most candidates have the same counts as their neighbour
    means = means[run_starts]
    max_divergences = max_divergences[run_starts]
    spreads = np.sqrt(max_divergences * (max_divergences + 2 * means * (1 - means)))
    guess = ((means + max_divergences + spreads) / (1 + 2 * max_divergences)).argmax()
    bisection_error = 2.0**-BISECTION_STEP_COUNT
    q = max(MIN_PROBABILITY, compute_kl_bound(means[guess], max_divergences[guess], UPPER) - 2 * bisection_error)
    p = means.clip(MIN_PROBABILITY, q)
    indices = np.flatnonzero(p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q)) <= max_divergences)
    arguments = list(zip(means[indices].tolist(), max_divergences[indices].tolist(), strict=True))
    bounds = {pair: compute_kl_bound(*pair, UPPER) for pair in dict.fromkeys(arguments)}
    best_pair = max(bounds, key=bounds.__getitem__)
    return int(run_starts[indices[arguments.index(best_pair)]]), bounds[best_pair]


def select_best_candidate(
    sample_candidates: Callable[[list[int], int], list[int]],
    sample_counts: np.ndarray,
    agreement_counts: np.ndarray,
    epsilon: float,
    delta: float,
    batch_size: int,
) -> int:
    """Sample the leader and its strongest challenger until their confidence bounds overlap by at most `epsilon`.

    `sample_candidates(indices, n)` draws n samples for each index in turn, and returns how many of them agree.
    `sample_counts` and `agreement_counts` are updated in place.
    """

    def update_counts(indices: list[int], count: int) -> None:
        sample_counts[indices] += count
        agreement_counts[indices] += sample_candidates(indices, count)

    if unsampled_indices := np.flatnonzero(sample_counts == 0).tolist():
        update_counts(unsampled_indices, 1)
    step = 1
    while len(sample_counts) > 1:
        means = agreement_counts / sample_counts
        max_divergences = AnchorBaseBeam.compute_beta(len(means), step, delta) / sample_counts
        order = np.argsort(means)
        leader = int(order[-1])
        rank, upper_bound = find_highest_upper_bound(means[order[:-1]], max_divergences[order[:-1]])
        if upper_bound - compute_kl_bound(means[leader], float(max_divergences[leader]), LOWER) <= epsilon:
            return leader
        update_counts([int(order[rank]), leader], batch_size)
        step += 1
    return 0
