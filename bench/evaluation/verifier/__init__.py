"""The independent verifier of every explanation. Imports are lazy, so that reading a constant does not load NumPy."""

from typing import Any

lazy from sennbench.evaluation.verifier.empirical import EmpiricalResult, EmpiricalVerifier
lazy from sennbench.evaluation.verifier.monte_carlo import MonteCarloResult, make_rng, verify_by_sampling
lazy from sennbench.evaluation.verifier.normalization import NormalizedExplanation
lazy from sennbench.evaluation.verifier.verification import VerificationResult, Verifier
lazy from sennbench.models.explainers import DELTA

VERSION = 3  # part of each result's cache key; increment it when a change to the verifier or samplers alters results
COMPLEMENT_NAMES = ("uniform", "observed")
DEFAULT_DRAW_COUNT = 200
MIN_SUPPORT = 20  # test cases with a matching prefix, below which a rule is not testable


def is_sufficient(agreement_count: Any, draw_count: Any) -> Any:
    """Return whether at least δ of the draws agree (Eq. 1). Arrays and series are compared elementwise."""
    return agreement_count >= DELTA * draw_count
