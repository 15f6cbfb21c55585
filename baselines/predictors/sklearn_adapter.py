"""A user's own model: a scikit-learn classifier, or a class that reads the prefixes itself."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
lazy from sklearn.utils.validation import has_fit_parameter

from sennbench.models.features import CategoricalFeature, Prefixes, Schema, TabularEncoder
from sennbench.models.persistence import Checkpoint
from sennbench.models.persistence.pickle_migration import BYTECODE_VERSION, load_pickle
from sennbench.models.predictor import Predictor
from sennbench.models.training import Dataset, EstimatorConfig
from sennbench.models.utils import group_indices


def _copy_for_model(prefixes: Prefixes) -> Prefixes:
    """Return a copy that shares no state with `prefixes`, and holds no event outside them.

    Rare names become "(other)", as in the input matrix, so that the model decides the same on both.
    """
    copied = prefixes.copy_events()
    features = [replace(feature) for feature in prefixes.schema.features]
    for column, feature in enumerate(features):
        if isinstance(feature, CategoricalFeature):
            features[column] = replace(feature, names=feature.names[: feature.frequent_count])
            copied.values[:, column] = np.minimum(copied.values[:, column], feature.frequent_count)
    return replace(copied, schema=Schema(tuple(features)), idle_times=None)


def _iterate_inputs(model: Any, encoder: TabularEncoder, prefixes: Prefixes, batches: Sequence) -> Iterator[Any]:
    """Yield the input of `model` for each of `batches`, which index `prefixes`."""
    if getattr(model, "reads_events", not hasattr(model, "get_params")):
        return (_copy_for_model(prefixes[batch]) for batch in batches)
    table = encoder.encode_one_hot(prefixes)
    return (table[batch] for batch in batches)


def fit_custom_model(
    model: Any, name: str, dataset: Dataset, config: EstimatorConfig, pickle_function: Callable[[Any], bytes]
) -> Checkpoint:
    """Fit the instance `model` in place, on labels that are renumbered from 0."""
    encoder = TabularEncoder.fit(dataset.train)
    classes, labels = np.unique(dataset.targets[dataset.train.ends], return_inverse=True)
    sample_weights = dataset.weights[dataset.train.ends]
    options = {}
    if hasattr(model, "get_params"):
        unseeded = [key for key, value in model.get_params().items() if key.endswith("random_state") and value is None]
        model.set_params(**dict.fromkeys(unseeded, config.seed))
        if (sample_weights != 1).any() and has_fit_parameter(model, "sample_weight"):
            options["sample_weight"] = sample_weights
    (inputs,) = _iterate_inputs(model, encoder, dataset.train, [slice(None)])
    model.fit(inputs, labels, **options)
    weights = {"pickle": np.frombuffer(pickle_function(model), np.uint8), "labels": classes}
    weights["bytecode_version"] = np.frombuffer(BYTECODE_VERSION, np.uint8)
    return Checkpoint.from_dataset(dataset, config, weights, tabular_encoder=encoder, custom_model_name=name)


class SklearnAdapter(Predictor):
    """Loading one executes the code in its pickle."""

    cost_per_event = 3.0

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint)
        assert checkpoint.tabular_encoder
        self.tabular_encoder = checkpoint.tabular_encoder
        version = checkpoint.weights.get("bytecode_version")
        self.model = load_pickle(checkpoint.weights["pickle"].tobytes(), None if version is None else version.tobytes())
        self.label_classes = checkpoint.weights["labels"]  # the task's class of each of the model's labels

    def _predict_batch(self, inputs: Any) -> np.ndarray:
        expected_shape = (len(inputs), len(self.label_classes))
        if hasattr(self.model, "predict_proba"):
            scores = np.asarray(self.model.predict_proba(inputs), float)
        else:
            scores = np.eye(len(self.label_classes))[np.asarray(self.model.predict(inputs), int)]
        if scores.shape != expected_shape:
            raise ValueError(f"predict_proba returned the shape {scores.shape}, not {expected_shape}")
        if not ((scores >= 0).all() and (scores.sum(axis=1) > 0).all() and np.isfinite(scores).all()):
            raise ValueError("predict_proba returned values that are not probabilities")
        return scores / scores.sum(axis=1, keepdims=True)

    def predict_proba(self, prefixes: Prefixes) -> np.ndarray:
        """Call the model once per prefix length, in ascending order: a longer prefix reveals a shorter one's label."""
        probabilities = np.zeros((len(prefixes), self.task.class_count))
        batches = group_indices(prefixes.lengths)
        all_inputs = _iterate_inputs(self.model, self.tabular_encoder, prefixes, batches)
        for batch, inputs in zip(batches, all_inputs, strict=True):
            probabilities[np.ix_(batch, self.label_classes)] = self._predict_batch(inputs)
        return probabilities
