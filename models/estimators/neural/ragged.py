"""Sequences of different lengths as one flat array of tokens, with little padding."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import torch
from torch import Tensor

from sennbench.models.estimators.neural.segments import ROW_MULTIPLE, Segments, round_up
from sennbench.models.features import Prefixes


def gather_rows(values: Tensor, indices: np.ndarray) -> Tensor:
    return values.index_select(0, torch.from_numpy(indices).to(values.device))


@dataclass(frozen=True)
class RaggedLayout:
    """All sequences start together, longest first. Finished ones are dropped after 4, 8, 16, … steps."""

    lengths: np.ndarray  # (sequences,)
    sequence_indices: np.ndarray  # (tokens,)
    steps: np.ndarray  # (tokens,) from 0; filler after a sequence's end repeats its last step
    is_event: np.ndarray  # (tokens,) false for filler
    last_tokens: np.ndarray  # (sequences,)
    segments: Segments

    @classmethod
    def from_lengths(cls, lengths: np.ndarray) -> RaggedLayout:
        order = np.argsort(-lengths, kind="stable")
        max_length = int(lengths.max())
        segments, sequence_blocks, step_blocks = [], [], []
        start = 0
        while start < max_length:
            stop = min(max(4, 2 * start, int(lengths.min())), max_length)
            row_count = min(round_up(int((lengths > start).sum()), ROW_MULTIPLE), len(lengths))
            segments.append((stop - start, row_count))
            sequence_blocks.append(np.tile(order[:row_count], stop - start))
            step_blocks.append(np.repeat(np.arange(start, stop), row_count))
            start = stop
        sequence_indices = np.concatenate(sequence_blocks)
        steps = np.concatenate(step_blocks)
        last_steps = lengths[sequence_indices] - 1
        last_tokens = np.empty(len(lengths), np.int64)
        last_tokens[sequence_indices[steps == last_steps]] = np.flatnonzero(steps == last_steps)
        return cls(lengths, sequence_indices, np.minimum(steps, last_steps), steps <= last_steps, last_tokens, segments)

    @cached_property
    def distances(self) -> np.ndarray:
        """(tokens,) steps to the sequence's last token."""
        return self.lengths[self.sequence_indices] - 1 - self.steps

    @cached_property
    def token_grid(self) -> np.ndarray:
        """(sequences, max length): the token of each step, and 0 after a sequence's end."""
        grid = np.zeros((len(self.lengths), self.lengths.max()), np.int64)
        grid[self.sequence_indices[self.is_event], self.steps[self.is_event]] = np.flatnonzero(self.is_event)
        return grid

    def run_causal_layer(self, layer: Callable[[Tensor], Tensor], tokens: Tensor) -> Tensor:
        """Map (tokens, inputs) to (tokens, hidden) by a causal `layer` of whole sequences (rows, steps, inputs)."""
        outputs = []
        output_indices = np.zeros(len(self.steps), np.int64)
        output_count = 0
        stops = np.cumsum([steps for steps, _ in self.segments])
        last_segments = np.searchsorted(stops, self.lengths)
        for segment in np.unique(last_segments):
            rows = np.flatnonzero(last_segments == segment)
            block = self.token_grid[rows, : stops[segment]]
            is_event = np.arange(stops[segment]) < self.lengths[rows, None]
            output_indices[block[is_event]] = output_count + np.flatnonzero(is_event)
            output_count += block.size
            outputs.append(layer(gather_rows(tokens, block.ravel()).unflatten(0, block.shape)).flatten(0, 1))
        return gather_rows(torch.cat(outputs), output_indices)


@lru_cache(256)
def _get_rectangular_layout(sequence_count: int, length: int) -> RaggedLayout:
    return RaggedLayout.from_lengths(np.full(sequence_count, length))


def pack_inputs(inputs: Tensor, is_event: np.ndarray) -> tuple[RaggedLayout, Tensor]:
    """Return the rows of `inputs` (prefixes, rows, width) where `is_event` is true, as tokens."""
    if is_event.all():
        return _get_rectangular_layout(*is_event.shape), inputs.transpose(0, 1).flatten(0, 1)
    layout = RaggedLayout.from_lengths(is_event.sum(axis=1))
    rows = np.argsort(~is_event, axis=1, kind="stable")[layout.sequence_indices, layout.steps]
    return layout, gather_rows(inputs.flatten(0, 1), layout.sequence_indices * is_event.shape[1] + rows)


class PackedPrefixes:
    """Prefixes of a log as tokens."""

    def __init__(self, prefixes: Prefixes) -> None:
        self.layout = RaggedLayout.from_lengths(prefixes.lengths)
        self.event_indices = prefixes.ends[self.layout.sequence_indices] - self.layout.distances  # (tokens,)

    @cached_property
    def _token_order(self) -> np.ndarray:
        return np.flatnonzero(self.layout.is_event)[np.argsort(self.event_indices[self.layout.is_event])]

    def gather_events(self, values: Tensor, event_indices: np.ndarray) -> Tensor:
        """Return the rows of `values` (tokens, ...) for these events."""
        ranks = np.searchsorted(self.event_indices[self._token_order], event_indices)
        return gather_rows(values, self._token_order[ranks])
