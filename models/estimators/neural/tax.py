"""The LSTM of Tax et al. (2017), as section 3.1 of the paper rebuilds it.

inputs → LSTM → LSTM → batch norm ─┬→ LSTM → batch norm → next activity
                                   └→ LSTM → batch norm → waiting time
"""

from collections.abc import Callable
from functools import partial
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sennbench.models.estimators.neural.config import TaxConfig
from sennbench.models.estimators.neural.network import NetworkOutput
from sennbench.models.estimators.neural.segments import run_lstm_segments
from sennbench.models.estimators.neural.shared_padding import SharedPaddingBatch
from sennbench.models.estimators.neural.trainer import NetworkEstimator
from sennbench.models.features import Prefixes, SequenceEncoder
from sennbench.models.tasks import PredictionTask
from sennbench.models.training import Dataset

HIDDEN_SIZE = 100
type LstmStates = dict[nn.LSTM, tuple[Tensor, Tensor]]


def apply_frozen_norm(norm: nn.BatchNorm1d, values: Tensor) -> Tensor:
    """Normalize the last axis by the running statistics, without updating them even in training mode."""
    assert norm.running_mean is not None and norm.running_var is not None
    scale = norm.weight * torch.rsqrt(norm.running_var + norm.eps)
    shift = norm.bias - norm.running_mean.clone() * scale
    return torch.addcmul(shift.to(values.dtype), values, scale.to(values.dtype))


class TaxNetwork(NetworkEstimator):
    is_padded = True
    config_type = TaxConfig
    config: TaxConfig
    stored_key_prefixes: ClassVar = {"first_lstm": "shared_1", "second_lstm": "shared_2"}

    def __init__(self, encoder: SequenceEncoder, task: PredictionTask, config: TaxConfig) -> None:
        super().__init__(encoder, task, config)
        self.first_lstm = nn.LSTM(encoder.width, HIDDEN_SIZE)
        self.second_lstm, self.activity_lstm, self.time_lstm = (nn.LSTM(HIDDEN_SIZE, HIDDEN_SIZE) for _ in range(3))
        self.shared_norm, self.activity_norm, self.time_norm = (nn.BatchNorm1d(HIDDEN_SIZE) for _ in range(3))
        self.activity_head = nn.Linear(HIDDEN_SIZE, task.class_count)
        self.time_head = nn.Linear(HIDDEN_SIZE, 1)
        self._padding_states: list[LstmStates] = []

    def estimate_extra_cost(self, length: int) -> float:
        return 2.2

    def train(self, mode: bool = True) -> Self:
        self._padding_states = []
        return super().train(mode)

    def apply_dropout(self, values: Tensor, rng: np.random.Generator | None) -> Tensor:
        """Draw the mask from the raw bits of `rng`, which on a CPU is several times faster than torch's dropout."""
        rate = self.config.dropout
        if not self.training or rng is None or not rate:
            return values
        bits = rng.bit_generator.random_raw(values.numel() // 4 + 1).view(np.uint16)[: values.numel()]
        keep_mask = self.to_tensor((bits >= round(rate * 2**16)).view(np.uint8)).view(values.shape)
        return values * keep_mask.to(values.dtype) / (1 - rate)

    def run_branches(
        self,
        inputs: Tensor,
        run_lstm: Callable[[nn.LSTM, Tensor], Tensor],
        normalize: Callable[[nn.BatchNorm1d, Tensor], Tensor] = apply_frozen_norm,
        rng: np.random.Generator | None = None,
        with_times: bool = False,
    ) -> list[Tensor]:
        """Return the activity branch's output at every step, then the time branch's if `with_times`."""
        shared = run_lstm(self.second_lstm, self.apply_dropout(run_lstm(self.first_lstm, inputs), rng))
        shared = normalize(self.shared_norm, shared)
        branches = [self.activity_lstm, self.time_lstm] if with_times else [self.activity_lstm]
        return [run_lstm(lstm, self.apply_dropout(shared, rng)) for lstm in branches]

    def run_first_pass(self, dataset: Dataset, batch: Prefixes, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Return the prediction loss (Eq. 3), and the activity branch's last state (prefixes, HIDDEN_SIZE)."""
        padded = SharedPaddingBatch.build(self.encoder, batch, self.device)
        run_lstm = partial(run_lstm_segments, padded.segments)
        outputs = self.run_branches(padded.inputs, run_lstm, padded.apply_batch_norm, rng, self.predicts_waiting_time)
        state = self.activity_norm(outputs[0][padded.last_tokens])
        loss = F.cross_entropy(self.activity_head(state), self.to_tensor(dataset.targets[batch.ends]))
        if self.predicts_waiting_time:
            waiting_times = self.time_head(self.time_norm(outputs[1][padded.last_tokens]))[:, 0]
            loss = loss + F.l1_loss(waiting_times, self.scale_waiting_times(dataset, batch))
        return loss, state

    def compute_loss(self, dataset: Dataset, batch: Prefixes, rng: np.random.Generator) -> Tensor:
        return self.run_first_pass(dataset, batch, rng)[0]

    @torch.inference_mode(False)  # the cached states may later serve a pass that needs gradients
    @torch.no_grad()
    def _compute_padding_states(self) -> list[LstmStates]:
        """Return the states after 0 to k steps of padding, which are the same for every input."""
        states: list[LstmStates] = [{}]

        def run_step(lstm: nn.LSTM, values: Tensor) -> Tensor:
            output, states[-1][lstm] = lstm(values, states[-2].get(lstm))
            return output

        for _ in range(self.encoder.max_length):
            states.append({})
            self.run_branches(torch.zeros(1, 1, self.encoder.width, device=self.device), run_step, with_times=True)
        return states

    def resume_pass(self, inputs: Tensor, states: Tensor | None) -> tuple[Tensor, Tensor]:
        new_states: list[Tensor] = []

        def run_lstm(lstm: nn.LSTM, values: Tensor) -> Tensor:
            index = len(new_states)
            output, state = lstm(values, None if states is None else states[index : index + 2].split(1))
            new_states.extend(state)
            return output

        (output,) = self.run_branches(inputs.transpose(0, 1), run_lstm)
        return self.activity_head(self.activity_norm(output[-1])), torch.cat(new_states)

    def compute_scores(self, state: Tensor) -> Tensor | None:
        return None

    def compute_output(self, inputs: Tensor, with_times: bool = False, with_scores: bool = False) -> NetworkOutput:
        if not self._padding_states:
            self._padding_states = self._compute_padding_states()
        initial_states = self._padding_states[max(self.encoder.max_length - inputs.shape[1], 0)]

        def run_lstm(lstm: nn.LSTM, values: Tensor) -> Tensor:
            state = tuple(tensor.expand(-1, len(inputs), -1).contiguous() for tensor in initial_states.get(lstm, ()))
            return lstm(values, state or None)[0]

        outputs = self.run_branches(inputs.transpose(0, 1), run_lstm, with_times=with_times)
        state = self.activity_norm(outputs[0][-1])
        waiting_times = self.time_head(self.time_norm(outputs[1][-1]))[:, 0] if with_times else None
        scores = self.compute_scores(state) if with_scores else None
        return NetworkOutput(self.activity_head(state), waiting_times, scores)
