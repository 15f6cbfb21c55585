"""senn-plus: a self-explaining LSTM without padding, which selects features and trains against both complements.

inputs → channels → linear → residual LSTM → states ─┬→ the last state → the class, and the waiting time
                                                     └→ each state, with the last → a score for each event feature
"""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sennbench.models.estimators.neural.augmentation import BatchAugmenter
from sennbench.models.estimators.neural.config import PlusOptions
from sennbench.models.estimators.neural.feature_transform import EventFeatureTransform
from sennbench.models.estimators.neural.network import NetworkOutput
from sennbench.models.estimators.neural.ragged import PackedPrefixes, RaggedLayout, gather_rows, pack_inputs
from sennbench.models.estimators.neural.segments import run_lstm_segments
from sennbench.models.estimators.neural.trainer import NetworkEstimator
from sennbench.models.features import Prefixes, SequenceEncoder
from sennbench.models.tasks import PredictionTask
from sennbench.models.training import Dataset

MAX_DISTANCE = 7  # events before the last; farther ones share an embedding


def compute_ordinal_loss(logits: Tensor, probabilities: Tensor) -> Tensor:
    """Return (prefixes,): the binary cross-entropy of the cumulative probabilities, averaged over class boundaries.

    A near miss costs less than a far one, so neighboring classes learn from each other.
    """
    log_probabilities = logits.log_softmax(1)
    log_below = log_probabilities.logcumsumexp(1)[:, :-1]
    log_above = log_probabilities.flip(1).logcumsumexp(1).flip(1)[:, 1:]
    return -torch.lerp(log_above, log_below, probabilities.cumsum(1)[:, :-1]).mean(1)


class SennPlusNetwork(NetworkEstimator):
    is_padded = False
    config_type = PlusOptions
    config: PlusOptions
    stored_key_prefixes: ClassVar = {
        "transform.activity_mask": "seen",
        "transform.log_mean": "centre",
        "transform.log_std": "spread",
        "channel_embedding": "embed_facts",
        "position_embedding": "embed_index",
        "log_inverse_temperature": "log_sharpness",
    }

    def __init__(self, encoder: SequenceEncoder, task: PredictionTask, config: PlusOptions) -> None:
        super().__init__(encoder, task, config)
        size = config.hidden_size
        self.transform = EventFeatureTransform(encoder)
        self.channel_embedding = nn.Linear(len(self.transform.feature_indices), size)
        self.position_embedding = nn.Linear(2, size, bias=False)
        nn.init.normal_(self.channel_embedding.weight[:, : self.transform.activity_count], std=0.7)
        nn.init.normal_(self.channel_embedding.weight[:, self.transform.activity_count :], std=0.1)
        self.add_backbone(size)
        self.activity_head = nn.Sequential(
            nn.LayerNorm(size), nn.Linear(size, size), nn.ReLU(), nn.Linear(size, task.class_count)
        )
        self.log_inverse_temperature = nn.Parameter(torch.zeros(1))  # the faithfulness loss causes overconfidence
        self.time_head = nn.Sequential(nn.Linear(size, size), nn.ReLU(), nn.Linear(size, 1))
        self.event_key = nn.Linear(size, size)
        self.distance_key = nn.Embedding(MAX_DISTANCE + 1, size)
        self.query = nn.Sequential(nn.Linear(size + 1, size), nn.ReLU(), nn.Linear(size, 2 * size))
        self.score_head = nn.Linear(size, len(encoder.attributes))

    def add_backbone(self, hidden_size: int) -> None:
        self.lstm = nn.LSTM(hidden_size, hidden_size)

    def run_backbone(self, embedded: Tensor, layout: RaggedLayout) -> Tensor:
        return embedded + run_lstm_segments(layout.segments, self.lstm, embedded)

    def prepare_training(self, dataset: Dataset) -> None:
        self.transform.fit(dataset.train)
        self.augmenter = BatchAugmenter(dataset, self.config)

    def make_batches(self, prefixes: Prefixes, rng: np.random.Generator) -> list[Prefixes]:
        return self.augmenter.make_batches(prefixes, self.training, rng)

    def _compute_states(self, channels: Tensor, layout: RaggedLayout) -> Tensor:
        """Map (tokens, channels) to (tokens, hidden): each event's state, given the events up to it."""
        positions = self.to_tensor(layout.steps + 1).float()
        position_channels = torch.stack([positions.log(), 1 / positions], -1)
        return self.run_backbone(self.channel_embedding(channels) + self.position_embedding(position_channels), layout)

    def _compute_scores(self, states: Tensor, logits: Tensor, layout: RaggedLayout) -> Tensor:
        """Return (tokens, features), from the event's state, the prefix's last state, and the decision's margin."""
        top_logits = logits.detach().topk(2).values
        log_margins = torch.log(top_logits[:, :1] - top_logits[:, 1:] + 0.05)
        query = self.query(torch.cat([gather_rows(states, layout.last_tokens), log_margins], 1))
        gain, shift = gather_rows(query, layout.sequence_indices).chunk(2, -1)
        keys = self.event_key(states) + self.distance_key(self.to_tensor(np.minimum(layout.distances, MAX_DISTANCE)))
        return self.score_head(F.relu(torch.addcmul(shift, keys, 1 + gain)))

    def compute_output(self, inputs: Tensor, with_times: bool = False, with_scores: bool = False) -> NetworkOutput:
        layout, tokens = pack_inputs(inputs, self.encoder.find_event_rows(inputs.detach().cpu().numpy()))
        states = self._compute_states(self.transform(tokens), layout)
        last_states = gather_rows(states, layout.last_tokens)
        logits = self.activity_head(last_states)
        waiting_times = self.transform.unscale_waiting_times(self.time_head(last_states)[:, 0]) if with_times else None
        scores = None
        if with_scores:
            token_scores = self._compute_scores(states, logits, layout)
            scores = token_scores[self.to_tensor(layout.token_grid)] + self.config.score_offset
        return NetworkOutput(logits * self.log_inverse_temperature.exp(), waiting_times, scores)

    def compute_loss(self, dataset: Dataset, batch: Prefixes, rng: np.random.Generator) -> Tensor:
        """Return Eq. 5: prediction + λ faithfulness + ξ cardinality. Dropout would let it tell the two passes apart."""
        # The first pass reads each case once, and gives the logits of all its prefixes.
        cases = PackedPrefixes(batch.select_longest_per_case())
        inputs = self.encoder.encode_events(batch, cases.event_indices)
        if self.training:
            inputs = self.augmenter.augment_inputs(inputs, cases.layout, rng)
        channels = self.transform(self.to_tensor(inputs))
        states = self._compute_states(channels, cases.layout)
        last_states = cases.gather_events(states, batch.ends)
        logits = self.activity_head(last_states)
        masked_indices = self.augmenter.sample_masked_indices(batch, rng)
        masked = PackedPrefixes(batch[masked_indices])
        unmasked_logits = gather_rows(logits, masked_indices)
        scores = self._compute_scores(cases.gather_events(states, masked.event_indices), unmasked_logits, masked.layout)

        # The masked pass mixes after the log transform, since before it the mask's gradient explodes near zero.
        complements = self.transform(self.to_tensor(self.augmenter.sample_complements(masked.layout, rng)))
        originals = cases.gather_events(channels, masked.event_indices)
        masked_states = self._compute_states(complements.lerp(originals, self._sample_mask(scores, rng)), masked.layout)
        masked_logits = self.activity_head(gather_rows(masked_states, masked.layout.last_tokens))

        config = self.config
        prediction_loss = self._compute_prediction_loss(dataset, batch, last_states, logits) + self._compute_lasso()
        faithfulness_loss = self._compute_faithfulness_loss(masked_logits, unmasked_logits.detach())
        token_sizes = (torch.sigmoid(scores) + config.score_l2_weight * scores.square()).sum(1)
        cardinality_loss = token_sizes @ self.to_tensor(masked.layout.is_event).float() / len(masked_indices)
        xi = config.xi * (config.ordinal_xi_scale if self.task.is_ordinal else 1)
        return prediction_loss + config.faithfulness_weight * faithfulness_loss + xi * cardinality_loss

    def _sample_mask(self, scores: Tensor, rng: np.random.Generator) -> Tensor:
        """Return a binary mask (tokens, channels) with the straight-through gradient of a sigmoid."""
        noise = self.to_tensor(rng.logistic(size=scores.shape).astype(np.float32))
        soft = torch.sigmoid(scores + noise if self.training else scores)
        return ((soft > 0.5).float() + (soft - soft.detach())).index_select(1, self.transform.feature_indices)

    def _compute_prediction_loss(self, dataset: Dataset, batch: Prefixes, states: Tensor, logits: Tensor) -> Tensor:
        """Return Eq. 3 with time on a log scale, plus a zero whose gradient fits the temperature alone."""
        targets = self.to_tensor(dataset.targets[batch.ends])
        calibration_losses = self._compute_class_losses(logits.detach() * self.log_inverse_temperature.exp(), targets)
        losses = self._compute_class_losses(logits, targets) + (calibration_losses - calibration_losses.detach())
        if self.predicts_waiting_time:
            target_times = self.transform.scale_durations(self.scale_waiting_times(dataset, batch)[:, None])[:, 1]
            errors = (self.time_head(states)[:, 0] - target_times).abs()
            has_next_event = self.to_tensor(dataset.log.has_next_event[batch.ends])
            losses = losses + self.config.time_loss_weight * errors * has_next_event
        weights = self.augmenter.loss_weights[batch.ends]
        return losses @ self.to_tensor((weights / weights.sum()).astype(np.float32))

    def _compute_lasso(self) -> Tensor:
        """Return a group lasso on the attributes, whose hundreds of inputs would let the network memorize cases."""
        attribute_weights = self.channel_embedding.weight[:, self.transform.first_attribute_channel :]
        return self.config.lasso_weight * attribute_weights.norm(dim=0).sum()

    def _compute_faithfulness_loss(self, masked_logits: Tensor, logits: Tensor) -> Tensor:
        """Return Eq. 6. An ordinal decision depends on the whole distribution, so that is the target there."""
        if self.task.is_ordinal:
            return compute_ordinal_loss(masked_logits, logits.softmax(1)).mean()
        return F.cross_entropy(masked_logits, logits.argmax(1))

    def _compute_class_losses(self, logits: Tensor, targets: Tensor) -> Tensor:
        if self.task.is_ordinal:
            return compute_ordinal_loss(logits, F.one_hot(targets, logits.shape[1]).float())
        return F.cross_entropy(logits, targets, reduction="none")
