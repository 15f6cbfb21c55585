"""senn-plus with causal self-attention in place of its LSTM."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sennbench.models.estimators.neural.ragged import RaggedLayout
from sennbench.models.estimators.neural.senn_plus import SennPlusNetwork

ALIBI_SLOPES = (2.0, 0.5, 0.125, 0.01)  # per head: the attention penalty per event of distance, which encodes order


class AttentionBlock(nn.Module):
    """A pre-norm residual block of attention and a feed-forward layer."""

    slopes: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.qkv_projection = nn.Sequential(nn.LayerNorm(size), nn.Linear(size, 3 * size))
        self.output_projection = nn.Linear(size, size)
        self.feed_forward = nn.Sequential(nn.LayerNorm(size), nn.Linear(size, size), nn.ReLU(), nn.Linear(size, size))
        self.register_buffer("slopes", torch.tensor(ALIBI_SLOPES)[None, :, None, None], persistent=False)

    def forward(self, events: Tensor) -> Tensor:
        """Map (prefixes, events, hidden) to the same shape."""
        query, key, value = self.qkv_projection(events).unflatten(-1, (3, len(ALIBI_SLOPES), -1)).permute(2, 0, 3, 1, 4)
        steps = torch.arange(events.shape[1], device=events.device)
        distances = steps[:, None] - steps
        bias = (-self.slopes * distances).masked_fill(distances < 0, -torch.inf)
        attended = F.scaled_dot_product_attention(query, key, value, bias).transpose(1, 2).flatten(2)
        events = events + self.output_projection(attended)
        return events + self.feed_forward(events)


class TransformerNetwork(SennPlusNetwork):
    stored_key_prefixes: ClassVar = SennPlusNetwork.stored_key_prefixes | {
        "attention.qkv_projection": "attention.project",
        "attention.output_projection": "attention.merge",
        "attention.feed_forward": "attention.feed",
    }

    def add_backbone(self, hidden_size: int) -> None:
        self.attention = AttentionBlock(hidden_size)

    def estimate_extra_cost(self, length: int) -> float:
        return 0.025 * length

    def run_backbone(self, embedded: Tensor, layout: RaggedLayout) -> Tensor:
        return layout.run_causal_layer(self.attention, embedded)
