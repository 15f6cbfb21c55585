"""The recurrent states of fixed base inputs, so that a variant of one is computed only from its first changed row."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from sennbench.models.estimators.neural.network import Network

CACHED_SUFFIX_LENGTHS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)  # the states before this many last rows are stored
# The fixed cost of a pass, in input rows. On an accelerator it outweighs any number of rows in a query.
CPU_PASS_COST, ACCELERATOR_PASS_COST = 80, 100_000


class RecurrentStateCache:
    @torch.inference_mode()
    def __init__(self, network: Network, base_inputs: np.ndarray, lengths: np.ndarray, max_batch_rows: int) -> None:
        """`base_inputs` is (inputs, k, width), and `lengths` counts the rows of each after its padding."""
        self.network = network
        self.pass_cost = CPU_PASS_COST if network.device.type == "cpu" else ACCELERATOR_PASS_COST
        self.max_batch_rows = max(max_batch_rows, self.pass_cost)
        row_count = base_inputs.shape[1]
        self.suffix_lengths = [*(length for length in CACHED_SUFFIX_LENGTHS if length < row_count), row_count]
        self.states: dict[int, Tensor] = {}  # by suffix length: (layers, inputs, units)
        for start, stop in pairwise(reversed(self.suffix_lengths)):
            # The inputs that are still in their padding share one state, so the shortest input represents them.
            sources = np.where(lengths > stop, np.arange(len(lengths)), lengths.argmin())
            indices, inverse = np.unique(sources, return_inverse=True)
            passes = self._run_passes(base_inputs[indices, -start:-stop], indices, start)
            self.states[stop] = torch.cat([states for _, states in passes], 1)[:, network.to_tensor(inverse)]

    def _run_passes(
        self, rows: np.ndarray, base_indices: np.ndarray, suffix_length: int
    ) -> list[tuple[Tensor, Tensor]]:
        """Read `rows` from the states that precede the last `suffix_length` rows of the base inputs."""
        size = max(1, self.max_batch_rows // rows.shape[1])
        passes = []
        for start in range(0, len(rows), size):
            states = self.states.get(suffix_length)
            if states is not None:
                states = states.index_select(1, self.network.to_tensor(base_indices[start : start + size]))
            inputs = self.network.to_tensor(rows[start : start + size].astype(np.float32, copy=False))
            passes.append(self.network.resume_pass(inputs, states))
        return passes

    def _group_by_suffix_length(self, suffix_lengths: np.ndarray) -> dict[int, np.ndarray]:
        """Map cached suffix lengths to input indices. A group joins a longer one if that costs less than a pass."""
        levels = np.searchsorted(self.suffix_lengths, suffix_lengths)
        groups: dict[int, np.ndarray] = {}
        for level in np.flatnonzero(np.bincount(levels))[::-1]:
            (indices,) = (levels == level).nonzero()
            length = self.suffix_lengths[level]
            if groups and len(indices) * (min(groups) - length) < self.pass_cost:
                length = min(groups)
                indices = np.append(groups[length], indices)
            groups[length] = indices
        return groups

    @torch.inference_mode()
    def compute_logits(self, inputs: np.ndarray, base_indices: np.ndarray, suffix_lengths: np.ndarray) -> Tensor:
        """Return the logits of `inputs` on the CPU. See `Predictor.make_variant_classifier` for the arguments."""
        groups = self._group_by_suffix_length(suffix_lengths)
        logits = [
            batch_logits
            for length, indices in groups.items()
            for batch_logits, _ in self._run_passes(inputs[indices, -length:], base_indices[indices], length)
        ]
        return torch.cat(logits).cpu()[np.argsort(np.concatenate(list(groups.values())))]
