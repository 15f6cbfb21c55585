"""AdamW on torch's functional interface. `torch.optim.AdamW` imports the compiler, which takes over a second."""

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from sennbench.models.persistence import Arrays, select_group

STATE_KEYS = ("exp_avg", "exp_avg_sq", "step")  # file format
FIXED_OPTIONS: dict = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False, "fused": True}


class FusedAdamW:
    """The updates of `torch.optim.AdamW(fused=True)`. Without weight decay they are Adam's, as in the paper."""

    def __init__(self, module: nn.Module, weight_decay: float) -> None:
        self.parameters = list(module.parameters())
        self.weight_decay = weight_decay
        self.states: list[tuple[Tensor, ...]] = [
            (torch.zeros_like(parameter), torch.zeros_like(parameter), torch.zeros((), device=parameter.device))
            for parameter in self.parameters
        ]

    @torch.no_grad()
    def apply_gradients(self, learning_rate: float) -> None:
        """Update the parameters that have a gradient, and clear the gradients."""
        pairs = zip(self.parameters, self.states, strict=True)
        rows = [(parameter, parameter.grad, *state) for parameter, state in pairs if parameter.grad is not None]
        parameters, gradients, first_moments, second_moments, step_counts = map(list, zip(*rows, strict=True))
        tensors: tuple = (parameters, gradients, first_moments, second_moments, [], step_counts)
        adamw(*tensors, lr=learning_rate, weight_decay=self.weight_decay, **FIXED_OPTIONS)
        for parameter in parameters:
            parameter.grad = None

    def export_state(self) -> Arrays:
        return {
            f"adam{index}/{key}": tensor.cpu().numpy().copy()
            for index, state in enumerate(self.states)
            for key, tensor in zip(STATE_KEYS, state, strict=True)
        }

    def load_state(self, arrays: Arrays) -> None:
        for index, state in enumerate(self.states):
            for key, array in select_group(arrays, f"adam{index}").items():
                state[STATE_KEYS.index(key)].copy_(torch.tensor(array))
