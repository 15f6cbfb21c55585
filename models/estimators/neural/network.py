"""The interface that the trainer and the predictor need from a network."""

from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sennbench.models.features import Prefixes, SequenceEncoder
from sennbench.models.persistence import Arrays
from sennbench.models.tasks import PredictionTask
from sennbench.models.training import Dataset, NetworkConfig


class NetworkOutput(NamedTuple):
    logits: Tensor  # (prefixes, classes)
    waiting_times: Tensor | None  # (prefixes,) scaled like the since_previous input
    scores: Tensor | None  # the selector's logits: (prefixes, k, width) or (prefixes, events, features)


class Network(nn.Module):
    is_padded: ClassVar[bool]  # its input is the paper's matrix of k rows
    # The keys of the weights are file format. This maps a prefix of a `state_dict` key to its stored form.
    stored_key_prefixes: ClassVar[dict[str, str]] = {}
    device_marker: Tensor  # moves with the module, and is faster to reach than a parameter

    def __init__(self, encoder: SequenceEncoder, task: PredictionTask, config: NetworkConfig) -> None:
        super().__init__()
        self.encoder = encoder
        self.task = task
        self.config = config
        self.predicts_waiting_time = encoder.schema.has_timestamps and not task.has_delayed_labels
        self.register_buffer("device_marker", torch.empty(0), persistent=False)

    @property
    def device(self) -> torch.device:
        return self.device_marker.device

    def to_tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def _get_stored_key(self, key: str) -> str:
        for prefix, stored_prefix in self.stored_key_prefixes.items():
            if key.startswith(prefix):
                return stored_prefix + key.removeprefix(prefix)
        return key

    def export_weights(self) -> Arrays:
        return {self._get_stored_key(key): tensor.cpu().numpy().copy() for key, tensor in self.state_dict().items()}

    def load_weights(self, weights: Arrays) -> None:
        self.load_state_dict({key: torch.tensor(weights[self._get_stored_key(key)]) for key in self.state_dict()})

    def scale_waiting_times(self, dataset: Dataset, batch: Prefixes) -> Tensor:
        seconds = dataset.log.waiting_times[batch.ends]
        return self.to_tensor((seconds / self.encoder.duration_scales[1]).astype(np.float32))

    def estimate_extra_cost(self, length: int) -> float:
        """Return the microseconds per event of an input of `length` events, beyond those of senn-plus."""
        return 0

    def prepare_training(self, dataset: Dataset) -> None:
        """Fit the buffers and samplers that depend on `dataset.train`, before the first step."""

    def make_batches(self, prefixes: Prefixes, rng: np.random.Generator) -> list[Prefixes]:
        """Return the batches of one epoch."""
        batch_count = -(-len(prefixes) // self.config.batch_size)
        return [prefixes.with_ends(ends) for ends in np.array_split(rng.permutation(prefixes.ends), batch_count)]

    def compute_loss(self, dataset: Dataset, batch: Prefixes, rng: np.random.Generator) -> Tensor:
        raise NotImplementedError

    def compute_output(self, inputs: Tensor, with_times: bool = False, with_scores: bool = False) -> NetworkOutput:
        """Evaluate `inputs` (prefixes, rows, width), which may be left-padded with any number of rows of zeros."""
        raise NotImplementedError

    def resume_pass(self, inputs: Tensor, states: Tensor | None) -> tuple[Tensor, Tensor]:
        """For a padded network, return the logits and the recurrent states after reading `inputs` from `states`.

        States are (layers, prefixes, units). None is the state before the first of the k rows.
        """
        raise NotImplementedError

    def forward(self, inputs: Tensor) -> Tensor:
        """Return logits (prefixes, classes) that are differentiable with respect to `inputs`."""
        return self.compute_output(inputs).logits
