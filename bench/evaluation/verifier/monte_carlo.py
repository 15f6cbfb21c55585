"""The Monte Carlo estimate of Eq. 1: resample what an explanation leaves free, and count unchanged decisions."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sennbench.evaluation.verifier import DEFAULT_DRAW_COUNT, is_sufficient
from sennbench.models.explainers import ComplementSampler, SamplingConstraints

DRAWS_PER_BATCH = 200


def make_rng(seed: int, label: str, end_index: int = 0) -> np.random.Generator:
    """Derive a generator from `label`, so that no result depends on the worker or on the order of tasks."""
    return np.random.default_rng([seed, zlib.crc32(label.encode()), end_index])


@dataclass(frozen=True)
class MonteCarloResult:
    agreement_count: int  # draws that left the decision unchanged
    draw_count: int

    @property
    def is_sufficient(self) -> bool:
        return is_sufficient(self.agreement_count, self.draw_count)


def verify_by_sampling(
    classify: Callable[[np.ndarray], np.ndarray],
    input_matrix: np.ndarray,
    constraints: SamplingConstraints | np.ndarray,
    sampler: ComplementSampler,
    rng: np.random.Generator,
    draw_count: int = DEFAULT_DRAW_COUNT,
    predicted: int | None = None,
) -> MonteCarloResult:
    """Test `constraints`, or an input mask, around `input_matrix` (rows, width), whose decision is `predicted`.

    `classify` maps inputs (n, rows, width) to decisions (n,).
    """
    if isinstance(constraints, np.ndarray):
        constraints = SamplingConstraints(constraints)
    decision = classify(input_matrix[None])[0] if predicted is None else predicted
    agreement_count = 0
    for start in range(0, draw_count, DRAWS_PER_BATCH):
        inputs, _ = constraints.draw_inputs(input_matrix, sampler, min(DRAWS_PER_BATCH, draw_count - start), rng)
        agreement_count += int((classify(inputs) == decision).sum())
    return MonteCarloResult(agreement_count, draw_count)
