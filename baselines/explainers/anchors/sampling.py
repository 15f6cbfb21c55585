"""The samples of anchor-exp's tabular explainer, each stored as a training row's index and the inputs that were set."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from sennbench.models.predictor import Predictor

MAX_CACHED_DECISIONS = 2_000_000
type Predicate = tuple[int, str, Any]  # a flat input index; "eq", "geq" or "leq"; a value or a quartile index


@dataclass(frozen=True)
class Samples:
    row_indices: np.ndarray  # (samples,) into the training rows
    columns: np.ndarray  # (columns,) the flat indices of the inputs that were set, ascending
    values: np.ndarray  # (columns, samples)


class TrainingSampler:
    """Draws the random numbers of `library.sample_from_train`, in its order, without copying whole rows."""

    def __init__(self, library: Any) -> None:
        self.library = library
        self.values = np.ascontiguousarray(library.train.T)  # (inputs, training rows)
        self.bins = np.ascontiguousarray(library.d_train.astype(np.int8).T)  # the quartile index, or the binary value
        self._select_values = lru_cache(1024)(self._select_values_in_range)

    def _select_values_in_range(self, column: int, low_bin: float, high_bin: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the mask of the training rows outside (low_bin, high_bin], and the values of the others."""
        is_outside = (self.bins[column] <= low_bin) | (self.bins[column] > high_bin)
        return is_outside, self.values[column, ~is_outside]

    def discretize(self, column: int, values: np.ndarray) -> np.ndarray:
        return self.library.disc.lambdas.get(column, np.asarray)(values)

    def draw_samples(self, predicates: Sequence[Predicate], count: int, rng: np.random.RandomState) -> Samples:
        row_indices = rng.randint(self.values.shape[1], size=count)
        columns = np.array(sorted({column for column, _, _ in predicates}), int)
        values = self.values[columns[:, None], row_indices]
        values_by_column = dict(zip(columns.tolist(), values, strict=True))
        lows: dict[int, float] = {}
        highs: dict[int, float] = {}
        for column, operator, value in predicates:
            if operator == "eq":
                values_by_column[column][:] = value
            elif operator == "geq":
                lows[column] = max(value, lows.get(column, -np.inf))
            else:
                highs[column] = min(value, highs.get(column, np.inf))
        for column in lows | highs:
            is_outside, options = self._select_values(column, lows.get(column, -np.inf), highs.get(column, np.inf))
            (outside,) = is_outside[row_indices].nonzero()
            if not len(outside):
                continue
            if len(options):
                values_by_column[column][outside] = options[rng.randint(len(options), size=len(outside))]
            else:
                bounds = (lows.get(column, self.library.min[column]), highs.get(column, self.library.max[column]))
                values_by_column[column][outside] = rng.uniform(*bounds, len(outside))
        return Samples(row_indices, columns, values)


class SampleClassifier:
    """Predicts samples, with a cache by a 64-bit hash of their inputs, since most samples recur."""

    def __init__(self, predictor: Predictor, training_inputs: np.ndarray, sampler: TrainingSampler) -> None:
        self._training_inputs = training_inputs
        self._training_values = sampler.values
        self._classify_variants = predictor.make_variant_classifier(training_inputs)
        self._multipliers = np.random.default_rng(0).integers(2**64, size=(len(sampler.values), 1), dtype=np.uint64)
        columns = np.arange(len(sampler.values))
        self._row_hashes = np.zeros(len(training_inputs), np.uint64)
        for column in columns[:, None]:  # one at a time, to bound the memory
            self._row_hashes += self._hash_inputs(column, sampler.values[column])
        self.decision_by_hash: dict[int, int] = {}

    def _hash_inputs(self, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Sum one term per input, so that a sample's hash follows from its training row's and the inputs set."""
        bits = values.astype(np.float64).view(np.uint64)
        bits ^= bits >> 29
        bits ^= bits >> 32  # the low bits of a round number are all zero
        return (bits * self._multipliers[columns]).sum(axis=0)

    def classify(self, batches: Sequence[Samples]) -> list[np.ndarray]:
        """Return the decisions for each of `batches`, with at most one model call."""
        if len(self.decision_by_hash) > MAX_CACHED_DECISIONS:
            self.decision_by_hash.clear()
        _, row_count, width = self._training_inputs.shape
        batch_hashes = []
        missing_hashes: list[int] = []
        queries = []
        for batch in batches:
            originals = self._training_values[batch.columns[:, None], batch.row_indices]
            change = self._hash_inputs(batch.columns, batch.values) - self._hash_inputs(batch.columns, originals)
            hashes = (self._row_hashes[batch.row_indices] + change).tolist()
            batch_hashes.append(hashes)
            if misses := {key: index for index, key in enumerate(hashes) if key not in self.decision_by_hash}:
                indices = np.array(list(misses.values()))
                inputs = self._training_inputs[batch.row_indices[indices]]
                inputs.reshape(len(inputs), -1)[:, batch.columns] = batch.values[:, indices].T
                lengths = (batch.values != originals) * (row_count - batch.columns[:, None] // width)
                queries.append((inputs, batch.row_indices[indices], lengths.max(axis=0, initial=0)[indices]))
                missing_hashes += misses
        if queries:
            decisions = self._classify_variants(*map(np.concatenate, zip(*queries, strict=True)))
            self.decision_by_hash.update(zip(missing_hashes, decisions.tolist(), strict=True))
        return [np.array([self.decision_by_hash[key] for key in hashes]) for hashes in batch_hashes]
