"""The fixed first layer of senn-plus."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from sennbench.models.data import MINUTE
from sennbench.models.features import Prefixes, SequenceEncoder


class EventFeatureTransform(nn.Module):
    """Inputs to channels: the activity, log durations, the time of day and weekday on circles, then the attributes."""

    feature_indices: Tensor  # (channels,) the event feature that each channel is computed from
    minutes_per_unit: Tensor  # (2,) of the since_start and since_previous inputs
    radians_per_unit: Tensor  # (2,) of the time of day and weekday inputs
    activity_mask: Tensor  # (activities,) 0 for those that are absent from training, which makes them unknown
    log_mean: Tensor  # (2,) of the log durations
    log_std: Tensor

    def __init__(self, encoder: SequenceEncoder) -> None:
        super().__init__()
        self.activity_count = encoder.position_column
        self.has_timestamps = encoder.schema.has_timestamps
        self.first_attribute_column = self.activity_count + (5 if self.has_timestamps else 1)
        feature_indices = [0] * self.activity_count + ([1, 2, 3, 4, 3, 4] if self.has_timestamps else [])
        self.first_attribute_channel = len(feature_indices)
        feature_indices += encoder.column_feature_indices[self.first_attribute_column :].tolist()
        self.register_buffer("feature_indices", torch.tensor(feature_indices), persistent=False)
        self.register_buffer("minutes_per_unit", torch.tensor(encoder.duration_scales) / MINUTE, persistent=False)
        self.register_buffer("radians_per_unit", 2 * math.pi * torch.tensor([1, 6 / 7]), persistent=False)
        self.register_buffer("activity_mask", torch.ones(self.activity_count))
        self.register_buffer("log_mean", torch.zeros(2))
        self.register_buffer("log_std", torch.ones(2))

    def fit(self, training: Prefixes) -> None:
        self.activity_mask.copy_(torch.tensor(np.isin(np.arange(self.activity_count), training.last_activity_codes)))
        if self.has_timestamps:
            log_minutes = torch.log1p(torch.from_numpy(training.values[training.ends, 1:3] / MINUTE))
            self.log_mean.copy_(log_minutes.mean(0))
            self.log_std.copy_(log_minutes.std(0).clamp(min=0.1))

    def scale_durations(self, durations: Tensor) -> Tensor:
        """Standardize the logs of the since_start and since_previous inputs (..., 2)."""
        return (torch.log1p(durations * self.minutes_per_unit) - self.log_mean) / self.log_std

    def unscale_waiting_times(self, scaled: Tensor) -> Tensor:
        """Invert `scale_durations` for since_previous."""
        return torch.expm1(scaled * self.log_std[1] + self.log_mean[1]) / self.minutes_per_unit[1]

    def forward(self, inputs: Tensor) -> Tensor:
        """Map (..., width) to (..., channels)."""
        column = self.activity_count
        channels = [inputs[..., :column] * self.activity_mask]
        if self.has_timestamps:
            angles = inputs[..., column + 3 : column + 5] * self.radians_per_unit
            channels += [self.scale_durations(inputs[..., column + 1 : column + 3]), angles.sin(), angles.cos()]
        return torch.cat([*channels, inputs[..., self.first_attribute_column :]], -1)
