"""Cluster bootstrap over cases: the prefixes of one case are correlated, so whole cases are resampled.

Confidence intervals are 95% percentile intervals. Seeds are resampled too, so they include between-seed variance.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from sennbench.models.utils import compute_wilson_lower_bound

RESAMPLE_COUNT = 1000
Z_SCORE = 1.96


class Estimate(NamedTuple):
    """A point estimate and the bounds of its confidence interval."""

    value: float
    low: float
    high: float


def resample_case_weights(cases: np.ndarray, resample_count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield, per resample, how often the case of each row was drawn. `cases` and the weights have shape (rows,)."""
    unique_cases, case_indices = np.unique(cases, return_inverse=True)
    case_count = len(unique_cases)
    for _ in range(resample_count):
        yield np.bincount(rng.integers(case_count, size=case_count), minlength=case_count)[case_indices]


def _sum_by_case_and_seed(cases: np.ndarray, seeds: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Sum `terms` (2, rows) into shape (cases, 2 × seeds): the numerators by seed, then the denominators.

    The draws depend on the last bit of these sums, and the summation order of `groupby` varies with pandas' version.
    """
    unique_cases, case_indices = np.unique(cases, return_inverse=True)
    unique_seeds, seed_indices = np.unique(seeds, return_inverse=True)
    order = np.lexsort((case_indices, seed_indices))
    group_starts = np.flatnonzero(np.diff((seed_indices * len(unique_cases) + case_indices)[order], prepend=-1))
    first_rows = order[group_starts]
    sums = np.zeros((len(unique_cases), 2, len(unique_seeds)))
    for index, values in enumerate(terms):
        sums[case_indices[first_rows], index, seed_indices[first_rows]] = np.add.reduceat(values[order], group_starts)
    return sums.reshape(len(unique_cases), -1)


@lru_cache(64)
def _draw_counts(group_sizes: tuple[int, ...], seed_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the draw counts of the case groups (resamples, groups) and of the seeds (resamples, seeds)."""
    # NumPy guarantees the stream of RandomState across versions, and not that of Generator.
    rng = np.random.RandomState(0)
    case_count = sum(group_sizes)
    group_draws = rng.multinomial(case_count, np.array(group_sizes) / case_count, RESAMPLE_COUNT)
    return group_draws, rng.multinomial(seed_count, np.full(seed_count, 1 / seed_count), RESAMPLE_COUNT)


def estimate_mean(values: pd.Series, units: pd.DataFrame, weights: pd.Series | None = None) -> Estimate:
    """Estimate Σ values / Σ weights (by default the mean), ignoring NaN. `units` has the columns `case` and `seed`."""
    numerators = values.to_numpy(float, na_value=np.nan)
    is_present = ~np.isnan(numerators)
    terms = np.stack([numerators, np.ones(len(values)) if weights is None else weights.to_numpy(float)])[:, is_present]
    if not terms[1].sum():
        return Estimate(np.nan, np.nan, np.nan)
    sums = _sum_by_case_and_seed(units["case"].to_numpy()[is_present], units["seed"].to_numpy()[is_present], terms)
    numerators, denominators = np.hsplit(sums, 2)
    value = float(numerators.sum() / denominators.sum())
    if len(sums) < 2:
        return Estimate(value, np.nan, np.nan)
    # Cases with equal sums are exchangeable, so a multinomial over their groups is equivalent to drawing cases.
    groups, group_sizes = np.unique(sums, axis=0, return_counts=True)
    group_draws, seed_draws = _draw_counts(tuple(group_sizes.tolist()), numerators.shape[1])
    numerators, denominators = ((half * seed_draws).sum(axis=1) for half in np.hsplit(group_draws @ groups, 2))
    ratios = numerators[denominators > 0] / denominators[denominators > 0]
    return Estimate(value, *np.percentile(ratios, [2.5, 97.5]).tolist())


def estimate_percentage(fractions: pd.Series, units: pd.DataFrame) -> Estimate:
    """Estimate the mean of `fractions` in percent. At 0 and 100 the bootstrap has no variance: use Wilson's bound."""
    value, low, high = estimate_mean(fractions, units)
    if value in (0, 1):
        bound = float(compute_wilson_lower_bound(units["case"][fractions.notna()].nunique(), 0, Z_SCORE))
        low, high = (0, 1 - bound) if value == 0 else (bound, 1)
    return Estimate(100 * value, 100 * low, 100 * high)


def estimate_from_resamples(scores: pd.Series, units: pd.DataFrame) -> Estimate:
    """Estimate the mean over seeds of a score that was recorded per resample of the cases.

    `units` has the columns `seed` and `resample`. Resample 0 is the original sample.
    """
    matrix = units.assign(score=scores).pivot(index="resample", columns="seed", values="score").to_numpy(float)
    value = float(matrix[0].mean())
    resamples = matrix[1:][np.isfinite(matrix[1:]).all(axis=1)]
    if not len(resamples):
        return Estimate(value, np.nan, np.nan)
    _, seed_draws = _draw_counts((1,), matrix.shape[1])
    means = (resamples[np.arange(RESAMPLE_COUNT) % len(resamples)] * seed_draws).sum(axis=1) / matrix.shape[1]
    return Estimate(value, *np.percentile(means, [2.5, 97.5]).tolist())
