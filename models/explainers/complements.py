"""Samplers for the complement of a mask: the distribution D of Eq. 1."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from sennbench.models.features import Prefixes, SequenceEncoder

MIN_POOL_SIZE = 100  # positions with fewer training events share one pool
MAX_POOL_SIZE = 20_000
MAX_ENCODED_ELEMENTS = 2**23  # of an input matrix that is cached or built at once


class ComplementSampler(Protocol):
    def draw(self, cells: np.ndarray, keep: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
        """Return inputs (n, rows, width) that equal `cells` (rows, width) where `keep` is true.

        Leading rows that are padding in every draw may be omitted.
        """

    def sample_interval(self, feature_index: int, low: float, high: float, levels: np.ndarray) -> np.ndarray:
        """Return the quantiles at `levels` of a numeric feature's distribution, truncated to [`low`, `high`]."""
        return low + levels * (high - low)


@dataclass(frozen=True, eq=False)
class UniformSampler(ComplementSampler):
    """The paper's test: each free input, padding included, is uniform from 0 to its column's training maximum."""

    column_maxima: np.ndarray  # (width,)

    def sample_noise(self, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        noise = rng.random((*shape, len(self.column_maxima)), np.float32)
        noise *= self.column_maxima
        return noise

    def draw(self, cells: np.ndarray, keep: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
        is_kept_padding = keep.all(axis=1) & ~cells.any(axis=1)
        start = min(int(np.cumprod(is_kept_padding).sum()), len(cells) - 1)
        return np.where(keep[start:], cells[start:], self.sample_noise((n, len(cells) - start), rng))


@dataclass(frozen=True, eq=False)
class EmpiricalSampler(ComplementSampler):
    """Copies each event's free features from a background event: a training event at the same position in its case.

    Positions and padding are kept. A background event whose activity contradicts a kept input is never drawn.
    """

    encoder: SequenceEncoder
    background: np.ndarray  # (events, features), in one pool per position
    pool_offsets: np.ndarray  # (pools + 1,); the last pool serves every later position

    @classmethod
    def fit(cls, encoder: SequenceEncoder, training: Prefixes) -> Self:
        values = training.values[training.ends]
        pool_count = max(1, int((np.bincount(training.lengths) >= MIN_POOL_SIZE).sum()))
        pool_indices = np.minimum(training.lengths, pool_count) - 1
        # Sorting by value hides which events shared a case, and makes the subsampling stratified.
        order = np.lexsort((*values.T[1:], values[:, 0], pool_indices))
        pools = [
            pool[np.linspace(0, len(pool) - 1, min(len(pool), MAX_POOL_SIZE)).round().astype(int)]
            for pool in np.split(order, np.cumsum(np.bincount(pool_indices))[:-1])
        ]
        return cls(encoder, values[np.concatenate(pools)], np.cumsum([0, *map(len, pools)]))

    def __getstate__(self) -> dict:
        return {"encoder": self.encoder, "background": self.background, "pool_offsets": self.pool_offsets}

    @cached_property
    def sorted_values(self) -> list[np.ndarray]:
        """Each feature's non-missing background values."""
        return [np.sort(values[~np.isnan(values)]) for values in self.background.T]

    @cached_property
    def _activity_codes(self) -> np.ndarray:
        return self.background[:, 0].astype(np.int64)

    @cached_property
    def _encoded_background(self) -> np.ndarray | None:
        if len(self.background) * self.encoder.width > MAX_ENCODED_ELEMENTS:
            return None
        return self.encoder.encode_values(self.background, np.zeros(len(self.background)))

    def _encode_events(self, indices: np.ndarray, positions: np.ndarray) -> np.ndarray:
        if self._encoded_background is None:
            return self.encoder.encode_values(self.background[indices], positions)
        inputs = self._encoded_background.take(indices, axis=0)
        inputs[..., self.encoder.position_column] = positions
        return inputs

    def _get_pool_bounds(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        stop_indices = np.minimum(positions, len(self.pool_offsets) - 1)
        return self.pool_offsets[stop_indices - 1], self.pool_offsets[stop_indices]

    def _sample_indices(self, positions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        starts, stops = self._get_pool_bounds(positions)
        return starts + (rng.random(positions.shape) * (stops - starts)).astype(np.int64)

    def sample_events(self, positions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return the rows (..., width) of one background event for each of `positions` (...)."""
        return self._encode_events(self._sample_indices(positions, rng), positions)

    def draw(self, cells: np.ndarray, keep: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
        one_hot = self.encoder.columns[0]
        is_event = cells[:, self.encoder.position_column] > 0
        cells = cells[is_event]
        keep = keep[is_event]
        positions = np.arange(1, len(cells) + 1)
        indices = self._sample_indices(np.broadcast_to(positions, (n, len(cells))), rng)
        has_fixed_activity = (keep & (cells > 0))[:, one_hot].any(axis=1) | keep[:, one_hot].all(axis=1)
        for row in np.flatnonzero(keep[:, one_hot].any(axis=1) & ~has_fixed_activity):
            allowed = np.flatnonzero(~np.append(keep[row, one_hot], False).take(self._activity_codes, mode="clip"))
            start, stop = self._get_pool_bounds(positions[[row]])
            allowed_in_pool = allowed[(allowed >= start) & (allowed < stop)]
            if len(allowed):
                indices[:, row] = rng.choice(allowed_in_pool if len(allowed_in_pool) else allowed, n)
            else:
                has_fixed_activity[row] = True
        keep[has_fixed_activity, one_hot] = True
        return np.where(keep, cells, self._encode_events(indices, positions))

    def sample_interval(self, feature_index: int, low: float, high: float, levels: np.ndarray) -> np.ndarray:
        values = self.sorted_values[feature_index]
        inside = values[np.searchsorted(values, low) : np.searchsorted(values, high, side="right")]
        if not len(inside):
            return super().sample_interval(feature_index, low, high, levels)
        return inside[(levels * len(inside)).astype(np.int64)]


@dataclass(frozen=True, eq=False)
class ComplementSamplers:
    uniform: UniformSampler
    observed: EmpiricalSampler

    @classmethod
    def fit(cls, encoder: SequenceEncoder, training: Prefixes) -> Self:
        batches = np.array_split(training.ends, 1 + len(training) * encoder.width // MAX_ENCODED_ELEMENTS)
        maxima = np.max([encoder.encode_events(training, batch).max(axis=0) for batch in batches], axis=0)
        return cls(UniformSampler(maxima.astype(np.float32)), EmpiricalSampler.fit(encoder, training))

    def with_encoder(self, encoder: SequenceEncoder) -> Self:
        """Return the same samplers for a predictor's `encoder`, whose dtype may differ."""
        return replace(self, observed=replace(self.observed, encoder=encoder))

    def to_arrays(self) -> dict[str, np.ndarray]:
        observed = self.observed
        return {"high": self.uniform.column_maxima, "donors": observed.background, "bounds": observed.pool_offsets}

    @classmethod
    def from_arrays(cls, encoder: SequenceEncoder, arrays: dict[str, np.ndarray]) -> Self:
        return cls(UniformSampler(arrays["high"]), EmpiricalSampler(encoder, arrays["donors"], arrays["bounds"]))

    def sample_events(self, positions: np.ndarray, is_observed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return rows (..., width) with every feature free: from `observed` where `is_observed` (...), else noise."""
        inputs = self.observed.sample_events(positions, rng)
        inputs[~is_observed] = self.uniform.sample_noise((int((~is_observed).sum()),), rng)
        inputs[..., self.observed.encoder.position_column] = positions
        return inputs
