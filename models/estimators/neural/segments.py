"""LSTMs over flat arrays of tokens. A segment is a run of time steps with a constant number of rows."""

import torch
from torch import Tensor, nn

type Segments = list[tuple[int, int]]  # (steps, rows); a segment's tokens are in time-major order

ROW_MULTIPLE = 8  # row counts are rounded up, because the fused LSTM kernel is compiled for each shape


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def _resize_state(state: Tensor, row_count: int) -> Tensor:
    """Drop the last rows of `state` (1, rows, hidden), or append copies of row 0."""
    if row_count <= state.shape[1]:
        return state[:, :row_count].contiguous()
    return torch.cat([state, state[:, :1].expand(-1, row_count - state.shape[1], -1)], 1)


def run_lstm_segments(segments: Segments, lstm: nn.LSTM, tokens: Tensor) -> Tensor:
    """Map (tokens, inputs) to (tokens, hidden), carrying the state from one segment to the next."""
    if len(segments) == 1:
        return lstm(tokens.view(*segments[0], -1))[0].flatten(0, 1)
    outputs = []
    state = None
    for (steps, rows), inputs in zip(segments, tokens.split([steps * rows for steps, rows in segments]), strict=True):
        if state:
            state = tuple(_resize_state(tensor, rows) for tensor in state)
        output, state = lstm(inputs.view(steps, rows, -1), state)
        outputs.append(output.flatten(0, 1))
    return torch.cat(outputs)
