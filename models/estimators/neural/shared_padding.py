"""A batch of left-padded prefixes whose padding is computed once.

Padding is zeros, so all prefixes have the same LSTM state until their first event. One shared padding row runs through
all the steps, and prefixes branch off from it, longest first, at the start of each segment.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from sennbench.models.estimators.neural.segments import ROW_MULTIPLE, Segments, round_up
from sennbench.models.features import Prefixes, SequenceEncoder

SEGMENT_OFFSETS = (2, 4, 8, 12, 16, 24, 40, 64, 128, 256, 512)  # steps before the end; a segment costs about 85 tokens
MAX_FILLER_TOKENS = 64  # that rounding up the rows may add to a segment


@dataclass(frozen=True)
class SharedPaddingBatch:
    inputs: Tensor  # (tokens, width); row 0 of each segment is the shared padding
    segments: Segments
    multiplicities: Tensor  # (tokens,) the number of rows of the fully padded batch that each token represents
    last_tokens: Tensor  # (prefixes,) in the order of the prefixes

    @classmethod
    def build(cls, encoder: SequenceEncoder, prefixes: Prefixes, device: torch.device) -> SharedPaddingBatch:
        order = np.argsort(-prefixes.lengths, kind="stable")
        row_ends = np.append(0, prefixes.ends[order])
        row_lengths = np.append(0, prefixes.lengths[order])
        inner_offsets = [offset for offset in reversed(SEGMENT_OFFSETS) if 1.5 * offset < encoder.max_length]
        segments, event_blocks, multiplicities = [], [], []
        for start_offset, stop_offset in pairwise([encoder.max_length, *inner_offsets, 0]):
            steps = start_offset - stop_offset
            multiple = min(ROW_MULTIPLE, max(1, MAX_FILLER_TOKENS // steps))
            rows = min(round_up(1 + int((row_lengths > stop_offset).sum()), multiple), len(row_ends))
            offsets = np.arange(start_offset - 1, stop_offset - 1, -1)[:, None]
            multiplicity = np.ones((steps, rows), np.float32)
            multiplicity[:, 0] = len(row_ends) - rows
            segments.append((steps, rows))
            event_blocks.append(np.where(offsets < row_lengths[:rows], row_ends[:rows] - offsets, -1).ravel())
            multiplicities.append(multiplicity.ravel())
        event_indices = np.concatenate(event_blocks)
        inputs = torch.from_numpy(encoder.encode_events(prefixes, event_indices) * (event_indices >= 0)[:, None])
        last_tokens = torch.from_numpy(len(event_indices) - len(prefixes) + np.argsort(order)).to(device)
        return cls(
            inputs.to(device), segments, torch.from_numpy(np.concatenate(multiplicities)).to(device), last_tokens
        )

    def apply_batch_norm(self, norm: nn.BatchNorm1d, tokens: Tensor) -> Tensor:
        """Normalize `tokens` with the statistics of the fully padded batch."""
        if not norm.training:
            return norm(tokens)
        count = self.multiplicities.sum()
        mean = self.multiplicities @ tokens / count
        centered = tokens - mean
        variance = self.multiplicities @ centered.square() / count
        assert norm.running_mean is not None and norm.running_var is not None and norm.momentum is not None
        with torch.no_grad():
            norm.running_mean.lerp_(mean, norm.momentum)
            norm.running_var.lerp_(variance * count / (count - 1), norm.momentum)
        return torch.addcmul(norm.bias, centered, norm.weight * torch.rsqrt(variance + norm.eps))
