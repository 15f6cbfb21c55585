"""The paper's self-explaining LSTM (section 3.2): the Tax network, an explanation head, and a masked second pass."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sennbench.models.estimators.neural.config import TaxConfig
from sennbench.models.estimators.neural.tax import HIDDEN_SIZE, TaxNetwork, apply_frozen_norm
from sennbench.models.explainers import ComplementSamplers
from sennbench.models.features import Prefixes, SequenceEncoder
from sennbench.models.tasks import PredictionTask
from sennbench.models.training import Dataset


def has_native_bfloat16(device: torch.device) -> bool:
    return device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)


class SennNetwork(TaxNetwork):
    """As in the paper, no gradient passes the threshold τ: only the cardinality loss trains the explanation head."""

    def __init__(self, encoder: SequenceEncoder, task: PredictionTask, config: TaxConfig) -> None:
        super().__init__(encoder, task, config)
        self.explanation_head = nn.Linear(HIDDEN_SIZE, encoder.max_length * (encoder.width - 1))

    def prepare_training(self, dataset: Dataset) -> None:
        self.uniform_sampler = ComplementSamplers.fit(dataset.encoder, dataset.train).uniform

    def compute_scores(self, state: Tensor) -> Tensor:
        """Return logits (prefixes, k, width), where 0 is τ = 0.5. Positions are always kept, and score infinity."""
        scores = self.explanation_head(state).unflatten(1, (self.encoder.max_length, -1))
        column = self.encoder.position_column
        return torch.cat([scores[..., :column], torch.full_like(scores[..., :1], torch.inf), scores[..., column:]], -1)

    def compute_mask(self, probabilities: Tensor) -> Tensor:
        return (probabilities >= 0.5).float()

    def compute_loss(self, dataset: Dataset, batch: Prefixes, rng: np.random.Generator) -> Tensor:
        """Return the loss of Eq. 5 and 6."""
        prediction_loss, state = self.run_first_pass(dataset, batch, rng)
        probabilities = torch.sigmoid(self.compute_scores(state))
        cardinality_loss = probabilities.sum((1, 2)).mean() - self.encoder.max_length
        inputs = self.to_tensor(self.encoder.encode(batch, self.encoder.max_length))
        noise = self.to_tensor(self.uniform_sampler.sample_noise(tuple(inputs.shape[:2]), rng))
        masked = torch.lerp(noise, inputs, self.compute_mask(probabilities))
        use_bfloat16 = self.config.bfloat16 and self.training and has_native_bfloat16(self.device)
        # Noise must not reach the running statistics, so this pass is normalized as in evaluation.
        with torch.autocast("cpu", torch.bfloat16, use_bfloat16):
            (output,) = self.run_branches(masked.transpose(0, 1), lambda lstm, values: lstm(values)[0], rng=rng)
        masked_logits = self.activity_head(apply_frozen_norm(self.activity_norm, output[-1].float()))
        faithfulness_loss = F.cross_entropy(masked_logits, self.activity_head(state).argmax(1))
        return prediction_loss + self.config.faithfulness_weight * faithfulness_loss + self.config.xi * cardinality_loss


class StraightThroughSennNetwork(SennNetwork):
    """The same hard mask, with a straight-through gradient, so that the faithfulness loss trains the head too."""

    def compute_mask(self, probabilities: Tensor) -> Tensor:
        return super().compute_mask(probabilities) + (probabilities - probabilities.detach())
