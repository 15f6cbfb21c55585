"""A trained or partly trained estimator as plain data."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from sennbench.models.features import SequenceEncoder, TabularEncoder
from sennbench.models.features.prefix_features import parse_prefix_feature
from sennbench.models.persistence import container, serializers
from sennbench.models.persistence.container import Arrays
from sennbench.models.tasks import PredictionTask
from sennbench.models.training import Dataset, EstimatorConfig
from sennbench.models.utils import deserialize, serialize, stored


@dataclass(frozen=True)
class EpochMetrics:
    train_loss: float = stored("train")
    validation_loss: float | None = stored("validation", None)
    validation_accuracy: float | None = stored("accuracy", None)  # of the weights that were kept after this epoch


@dataclass(frozen=True, eq=False)
class Checkpoint:
    encoder: SequenceEncoder
    task: PredictionTask
    config_json: dict[str, Any]  # read it through `get_config`
    weights: Arrays
    tabular_encoder: TabularEncoder | None = None
    history: tuple[EpochMetrics, ...] = ()  # empty for an estimator without epochs
    is_finished: bool = True
    resume_state: Arrays = field(default_factory=dict)  # the groups `last` and `adamN`, until training is finished
    tuned_options: dict[str, Any] = field(default_factory=dict)  # chosen on validation, by stored key
    custom_model_name: str | None = None  # set if `weights` holds a pickle

    @classmethod
    def from_dataset(cls, dataset: Dataset, config: EstimatorConfig, weights: Arrays, **fields: Any) -> Checkpoint:
        return cls(dataset.encoder, dataset.task, serializers.serialize_config(config), weights, **fields)

    def get_config[T: EstimatorConfig](self, config_type: type[T], tuned: bool = False) -> T:
        """Return the training config. With `tuned`, return the one for a refit on all cases, without validation."""
        options = [*self.config_json["options"], *(self.tuned_options.items() if tuned else ())]
        return serializers.deserialize_config(config_type, self.config_json | {"options": options})

    @property
    def estimator_name(self) -> str:
        return self.config_json["network"]

    @property
    def seed(self) -> int:
        return self.config_json["seed"]

    @cached_property
    def weights_digest(self) -> str:
        """Identifies the fitted model in records and cache keys, whatever the format of its file."""
        if not self.tabular_encoder or self.custom_model_name:
            return container.compute_digest(self.weights)[:16]
        features = json.dumps([feature.to_json() for feature in self.tabular_encoder.features]).encode()
        return container.compute_digest(self.weights | {"summary": np.frombuffer(features, np.uint8)})[:16]

    def has_reached(self, epoch: int | None) -> bool:
        """Return whether training has reached `epoch` (None: its end), or has stopped before it."""
        return self.is_finished or (epoch is not None and len(self.history) >= epoch)

    def to_container(self) -> tuple[dict[str, Any], Arrays]:
        header = {
            "recipe": self.config_json,
            "schema": serializers.serialize_schema(self.encoder.schema),
            "max_length": self.encoder.max_length,
            "question": serializers.serialize_task(self.task),
            "summary": self.tabular_encoder and [feature.to_json() for feature in self.tabular_encoder.features],
            "history": [serialize(epoch) for epoch in self.history],
            "finished": self.is_finished,
            "chosen": self.tuned_options,
            "own": self.custom_model_name,
        }
        return header, container.add_group_prefix("weights", self.weights) | self.resume_state

    @classmethod
    def from_container(cls, header: dict[str, Any], arrays: Arrays) -> Checkpoint:
        schema = serializers.deserialize_schema(header["schema"])
        features = tuple(map(parse_prefix_feature, header.get("summary") or ()))
        return cls(
            encoder=SequenceEncoder(schema, header["max_length"]),
            task=serializers.deserialize_task(header["question"]),
            config_json=header["recipe"],
            weights=container.select_group(arrays, "weights"),
            tabular_encoder=TabularEncoder(schema, features) if features else None,
            history=tuple(deserialize(EpochMetrics, epoch) for epoch in header["history"]),
            is_finished=header["finished"],
            resume_state={name: array for name, array in arrays.items() if name.startswith(("last/", "adam"))},
            tuned_options=header.get("chosen", {}),
            custom_model_name=header.get("own"),
        )

    def save(self, path: Path) -> None:
        container.write_container(path, *self.to_container())

    @classmethod
    def load(cls, path: Path) -> Checkpoint:
        return cls.from_container(*container.read_container(path))
