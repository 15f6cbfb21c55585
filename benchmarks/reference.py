"""The paper's networks from stock modules on fully padded tensors: the benchmarks' baseline and the tests' oracle."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sennbench.models.features import SequenceEncoder


class ReferenceTax(nn.Module):
    def __init__(self, encoder: SequenceEncoder, dropout: float = 0.2) -> None:
        super().__init__()
        self.shared_lstm = nn.LSTM(encoder.width, 100, num_layers=2, dropout=dropout, batch_first=True)
        self.activity_lstm, self.time_lstm = (nn.LSTM(100, 100, batch_first=True) for _ in range(2))
        self.shared_norm, self.activity_norm, self.time_norm = (nn.BatchNorm1d(100) for _ in range(3))
        self.activity_head = nn.Linear(100, len(encoder.schema.activities) + 1)
        self.time_head = nn.Linear(100, 1)
        self.dropout = nn.Dropout(dropout)

    def run_trunk(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Return the shared layers' output, and the activity branch's last state."""
        shared = self.shared_lstm(inputs)[0]
        shared = self.shared_norm(shared.flatten(0, 1)).view(shared.shape)
        return shared, self.activity_norm(self.activity_lstm(self.dropout(shared))[0][:, -1])

    def compute_logits(self, inputs: Tensor) -> Tensor:
        return self.activity_head(self.run_trunk(inputs)[1])

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        shared, state = self.run_trunk(inputs)
        waiting_times = self.time_head(self.time_norm(self.time_lstm(self.dropout(shared))[0][:, -1]))[:, 0]
        return self.activity_head(state), waiting_times, state

    def compute_loss(self, inputs: Tensor, targets: Tensor, target_times: Tensor, noise: Tensor | None) -> Tensor:
        logits, waiting_times, _ = self(inputs)
        return F.cross_entropy(logits, targets) + F.l1_loss(waiting_times, target_times)


class ReferenceSenn(ReferenceTax):
    def __init__(self, encoder: SequenceEncoder, dropout: float = 0.2, xi: float = 1e-5, is_ste: bool = False) -> None:
        super().__init__(encoder, dropout)
        self.xi = xi
        self.is_ste = is_ste  # the mask is a straight-through estimator
        self.learned_columns = [column for column in range(encoder.width) if column != encoder.position_column]
        self.explanation_head = nn.Linear(100, encoder.max_length * len(self.learned_columns))

    def compute_explanation(self, state: Tensor) -> Tensor:
        return torch.sigmoid(self.explanation_head(state)).view(len(state), -1, len(self.learned_columns))

    def compute_loss(self, inputs: Tensor, targets: Tensor, target_times: Tensor, noise: Tensor | None) -> Tensor:
        logits, waiting_times, state = self(inputs)
        explanation = self.compute_explanation(state)
        selected = (explanation >= 0.5).float()
        mask = torch.ones_like(inputs)
        mask[..., self.learned_columns] = selected + explanation - explanation.detach() if self.is_ste else selected
        norms = nn.ModuleList([self.shared_norm, self.activity_norm]).eval()
        masked_logits = self.compute_logits(mask * inputs + (1 - mask) * noise)
        norms.train(self.training)
        prediction_loss = F.cross_entropy(logits, targets) + F.l1_loss(waiting_times, target_times)
        faithfulness_loss = F.cross_entropy(masked_logits, logits.argmax(1))
        return prediction_loss + faithfulness_loss + self.xi * explanation.sum((1, 2)).mean()


def to_reference_key(key: str) -> str:
    """Map a `state_dict` key of the optimized network, whose two shared LSTMs are the two layers of one here."""
    if key.startswith("second_lstm."):
        return key.replace("second_lstm.", "shared_lstm.").replace("_l0", "_l1")
    return key.replace("first_lstm.", "shared_lstm.")
