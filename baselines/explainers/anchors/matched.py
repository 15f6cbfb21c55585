"""anchor-exp's beam search over event features, with samples from the complements that the verifier uses."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
lazy from anchor.anchor_base import AnchorBaseBeam

from sennbench.baselines.explainers.anchors.kl_lucb import select_best_candidate
from sennbench.models.explainers import DELTA, Failed, Instance, MaskSearch, Subject

# delta, epsilon and batch_size are those of the library's tabular explainer. A target above δ keeps sampling error
# from failing an anchor in the verifier. Fixed values have no coverage to compare, so the first anchor is returned.
SETTINGS = {
    "delta": 0.1,
    "epsilon": 0.15,
    "batch_size": 100,
    "desired_confidence": 0.97,
    "epsilon_stop": 0.02,
    "min_samples_start": 200,
    "coverage_samples": 1,
    "stop_on_first": True,
}


def _run_lucb(
    samplers: Sequence[Callable[[int], int]],
    statistics: dict[str, list[float]],
    epsilon: float,
    delta: float,
    batch_size: int,
    *_: object,
    **__: object,
) -> list[int]:
    """Adapt `select_best_candidate` to the signature of the library's `lucb`, for a beam size of 1."""

    def sample_candidates(indices: list[int], count: int) -> list[int]:
        return [samplers[index](count) for index in indices]

    counts = np.array([statistics["n_samples"], statistics["positives"]], float)
    return [select_best_candidate(sample_candidates, counts[0], counts[1], epsilon, delta, batch_size)]


@contextmanager
def _patch_lucb() -> Iterator[None]:
    """The library calls `lucb` through its class, so neither an instance nor a subclass can override it."""
    original = AnchorBaseBeam.lucb
    AnchorBaseBeam.lucb = staticmethod(_run_lucb)
    try:
        yield
    finally:
        AnchorBaseBeam.lucb = staticmethod(original)


class MatchedAnchorsExplainer:
    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self._run_beam_search = AnchorBaseBeam.anchor_beam  # imports the library before `explain` is timed

    def explain(self, instance: Instance, rng: np.random.Generator) -> np.ndarray | Failed:
        search = MaskSearch(self.subject, instance, rng)

        def make_mask(flat_indices: list[int]) -> np.ndarray:
            mask = np.zeros_like(search.mask)
            mask.flat[flat_indices] = True
            return mask

        def draw_samples(flat_indices: list[int], count: int, compute_labels: bool = True) -> tuple:
            """A sample agrees when a draw from each complement does, so its precision bounds both agreements."""
            mask = make_mask(flat_indices)
            is_agreeing = ~search.find_flips(mask, search.sample_draws(count)).reshape(-1, 2).any(axis=1)
            return np.zeros((count, 0), bool), np.tile(mask.ravel(), (count, 1)), is_agreeing

        np.random.seed(rng.integers(2**32))  # the library draws from NumPy's global generator
        with _patch_lucb():
            anchor = self._run_beam_search(draw_samples, **SETTINGS)
        precision = anchor["precision"][-1] if anchor["feature"] else anchor["all_precision"]
        # The search sampled at the instance's length, which only an input mask states.
        mask = self.subject.encoding.cells_of(make_mask(anchor["feature"]), len(instance.cells))
        return mask if precision >= DELTA else Failed(mask, float(precision))
