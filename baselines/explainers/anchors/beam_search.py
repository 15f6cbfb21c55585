"""anchor-exp's beam search, whose beam size is always 1. For one seed, both draw the same samples in the same order.

The library tests every predicate on every sample. Only the samples of a round's winner are read again, so this search
tests those alone, and counts them by training row.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sennbench.baselines.explainers.anchors.kl_lucb import LOWER, UPPER, compute_kl_bound, select_best_candidate
from sennbench.baselines.explainers.anchors.sampling import Predicate, Samples, TrainingSampler

# The defaults of the library's tabular explainer.
ERROR_PROBABILITY = 0.1  # its delta
SELECTION_TOLERANCE = 0.15  # its tau
ACCEPTANCE_TOLERANCE = 0.05  # its epsilon_stop
BATCH_SIZE = 100
# The library's defaults are 0 and 10,000. It cannot accept the empty anchor with fewer than 100 initial samples.
INITIAL_SAMPLE_COUNT = 100
COVERAGE_SAMPLE_COUNT = 1000
type LabeledSamples = tuple[Samples, np.ndarray]  # with the mask of those that have the instance's decision


@dataclass
class Anchor:
    predicate_indices: tuple[int, ...]  # in the order of their selection
    sample_count: float
    agreement_count: float

    @property
    def precision(self) -> float:
        return self.agreement_count / self.sample_count

    def compute_bound(self, sign: int) -> float:
        return compute_kl_bound(self.precision, math.log(1 / ERROR_PROBABILITY) / self.sample_count, sign)


class BeamSearch:
    """One search. `find_agreements(batches)` returns each batch's mask of samples that have the instance's decision."""

    def __init__(
        self,
        sampler: TrainingSampler,
        predicates: list[Predicate],
        find_agreements: Callable[[Sequence[Samples]], list[np.ndarray]],
        rng: np.random.RandomState,
    ) -> None:
        self.sampler = sampler
        self.predicates = predicates
        self.find_agreements = find_agreements
        self.rng = rng
        self.columns = np.array([column for column, _, _ in predicates])
        # A predicate holds for the bins from low to high, inclusive.
        ranges = [{"eq": (value, value), "geq": (value + 1, 127), "leq": (0, value)}[op] for _, op, value in predicates]
        self.low_bins, self.high_bins = np.array(ranges, np.int8).T[..., None]
        self.training_matches = self._match_bins(slice(None), sampler.bins[self.columns])  # (predicates, rows)
        self.round_samples: dict[tuple[int, ...], list[LabeledSamples]] = defaultdict(list)  # by sorted indices

    def _match_bins(self, predicate_indices: slice | np.ndarray, bins: np.ndarray) -> np.ndarray:
        return (bins >= self.low_bins[predicate_indices]) & (bins <= self.high_bins[predicate_indices])

    def _match_set_inputs(self, samples: Samples) -> dict[int, np.ndarray]:
        """Return the mask of the matching `samples` for each predicate on an input that they set."""
        matches: dict[int, np.ndarray] = {}
        for column, values in zip(samples.columns.tolist(), samples.values, strict=True):
            indices = np.flatnonzero(self.columns == column)
            masks = self._match_bins(indices, self.sampler.discretize(column, values))
            matches.update(zip(indices.tolist(), masks, strict=True))
        return matches

    def _count_matches(self, samples: Samples, is_agreeing: np.ndarray) -> np.ndarray:
        """Return (2, predicates): how many of `samples` match each predicate, and how many of those agree."""
        row_count = self.training_matches.shape[1]
        weights = np.array([np.bincount(samples.row_indices, mask, row_count) for mask in (None, is_agreeing)])
        (rows,) = weights[0].nonzero()
        counts = (weights[:, rows].astype(np.float32) @ self.training_matches.take(rows, axis=1).T).astype(float)
        for index, mask in self._match_set_inputs(samples).items():
            counts[:, index] = mask.sum(), is_agreeing[mask].sum()
        return counts

    def _collect_samples(self, winner: Anchor, samples: Samples, is_agreeing: np.ndarray) -> LabeledSamples:
        """Return the previous winner's `samples` that match the new predicate, then the samples drawn for `winner`."""
        index = winner.predicate_indices[-1]
        mask = self._match_set_inputs(samples).get(index, self.training_matches[index, samples.row_indices])
        columns = np.union1d(samples.columns, self.columns[index])
        values = self.sampler.values[columns[:, None], samples.row_indices[mask]]
        values[np.searchsorted(columns, samples.columns)] = samples.values[:, mask]
        inherited = (Samples(samples.row_indices[mask], columns, values), is_agreeing[mask])
        batches, masks = zip(inherited, *self.round_samples[tuple(sorted(winner.predicate_indices))], strict=True)
        self.round_samples.clear()
        row_indices = np.concatenate([batch.row_indices for batch in batches])
        return Samples(row_indices, columns, np.hstack([batch.values for batch in batches])), np.concatenate(masks)

    def _sample_candidates(self, candidates: list[tuple[int, ...]], count: int) -> list[int]:
        """Draw `count` samples for each of `candidates` (sorted predicate indices), and return how many agree."""
        batches = [
            self.sampler.draw_samples([self.predicates[index] for index in candidate], count, self.rng)
            for candidate in candidates
        ]
        masks = self.find_agreements(batches)
        for candidate, batch, mask in zip(candidates, batches, masks, strict=True):
            self.round_samples[candidate].append((batch, mask))
        return [int(np.count_nonzero(mask)) for mask in masks]

    def _select_candidate(self, candidates: list[tuple[int, ...]], counts: np.ndarray) -> int:
        def sample_candidates(indices: list[int], count: int) -> list[int]:
            return self._sample_candidates([candidates[index] for index in indices], count)

        options = (SELECTION_TOLERANCE, ERROR_PROBABILITY, BATCH_SIZE)
        return select_best_candidate(sample_candidates, counts[0], counts[1], *options)

    def _test_precision(self, anchor: Anchor, threshold: float) -> bool:
        """Sample `anchor` until its bounds decide whether its precision reaches `threshold`."""
        while (
            anchor.compute_bound(LOWER) < threshold - ACCEPTANCE_TOLERANCE
            if anchor.precision >= threshold
            else anchor.compute_bound(UPPER) >= threshold + ACCEPTANCE_TOLERANCE
        ):
            anchor.sample_count += BATCH_SIZE
            anchor.agreement_count += self._sample_candidates([tuple(sorted(anchor.predicate_indices))], BATCH_SIZE)[0]
        return anchor.precision >= threshold and anchor.compute_bound(LOWER) > threshold - ACCEPTANCE_TOLERANCE

    def _list_extensions(self, indices: tuple[int, ...]) -> dict[tuple[int, ...], int]:
        """Map each candidate to the predicate that it adds, in the library's order, which breaks ties."""
        extensions = {tuple(sorted((*indices, new))): new for new in range(len(self.predicates)) if new not in indices}
        # A set that is built from a dict is sized in advance, which would change its order.
        return {candidate: extensions[candidate] for candidate in set(iter(extensions))} if indices else extensions

    def find_anchor(self, threshold: float, max_size: int | None = None) -> Anchor:
        """Return the first winner whose precision reaches `threshold`, or else the most precise winner.

        The library would go on with the extensions of higher coverage, but an extension never has a higher coverage.
        """
        self.sampler.draw_samples([], COVERAGE_SAMPLE_COUNT, self.rng)  # keeps the library's random stream
        self._sample_candidates([()], INITIAL_SAMPLE_COUNT)
        ((samples, is_agreeing),) = self.round_samples[()]
        winner = Anchor((), len(is_agreeing), is_agreeing.sum())
        if winner.compute_bound(LOWER) > threshold:
            return winner
        winners: list[Anchor] = []
        for _ in range(max_size or len(self.predicates)):
            extensions = self._list_extensions(winner.predicate_indices)
            added_indices = list(extensions.values())
            counts = self._count_matches(samples, is_agreeing)[:, added_indices]
            best = self._select_candidate(list(extensions), counts)
            winner = Anchor((*winner.predicate_indices, added_indices[best]), *counts[:, best].tolist())
            if self._test_precision(winner, threshold):
                return winner
            winners.append(winner)
            samples, is_agreeing = self._collect_samples(winner, samples, is_agreeing)
        counts = np.array([(anchor.sample_count, anchor.agreement_count) for anchor in winners]).T
        best = self._select_candidate([tuple(sorted(anchor.predicate_indices)) for anchor in winners], counts)
        return Anchor(winners[best].predicate_indices, *counts[:, best].tolist())
