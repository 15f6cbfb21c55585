"""Finding a model's spec, also for those outside the registry: a user's own class, and a trained model file."""

import inspect
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from sennbench.baselines.predictors.sklearn_adapter import fit_custom_model
from sennbench.model_file import ModelBundle, ModelFile
from sennbench.models.persistence import Checkpoint, serialize_config
from sennbench.models.predictor import Predictor
from sennbench.models.training import Dataset, EstimatorConfig
from sennbench.models.utils import InputError, ParameterError, check_choice
from sennbench.registry import plugins
from sennbench.registry.model_spec import ModelSpec
from sennbench.registry.models import MODELS

_ADAPTER = "sennbench.baselines.predictors.sklearn_adapter:SklearnAdapter"


@dataclass(frozen=True)
class CustomModelSpec(ModelSpec):
    packed_model: bytes = field(kw_only=True, repr=False, compare=False)  # a class, or an object that is not fitted

    def fit(self, dataset: Dataset, config: EstimatorConfig) -> Checkpoint:
        prototype = plugins.unpack_plugin(self.packed_model)
        model = prototype() if inspect.isclass(prototype) else prototype
        return fit_custom_model(model, self.name, dataset, config, plugins.pickle_by_value)

    def load(self, checkpoint: Checkpoint, device: str = "cpu") -> Predictor:
        plugins.unpack_plugin(self.packed_model)  # extends sys.path for the modules that the model imports
        return super().load(checkpoint, device)


@dataclass(frozen=True)
class PretrainedModelSpec(ModelSpec):
    """It is evaluated as it is, unless it was trained on the test cases: then its config is fitted without them."""

    file: ModelFile = field(kw_only=True, repr=False, compare=False)

    def _has_seen_test_cases(self, dataset: Dataset) -> bool:
        return self.file.may_have_seen(dataset.log, np.arange(dataset.first_test_case, len(dataset.log.case_ids)))

    def _get_stored_checkpoint(self, dataset: Dataset, config: EstimatorConfig) -> Checkpoint | None:
        """Return None if the model has to be refitted. Raise InputError if it does not fit `dataset`."""
        checkpoint = self.file.checkpoint
        if checkpoint.task.spec != dataset.task.spec:
            raise InputError(f"{self.name} answers another question; add --predict {checkpoint.task.spec!r}")
        if set(names := checkpoint.encoder.schema.attribute_names) != set(dataset.encoder.schema.attribute_names):
            flags = " ".join(f"--attribute {name!r}" for name in names) or "no --attribute"
            raise InputError(f"{self.name} was trained with other attributes; give {flags}")
        if self._has_seen_test_cases(dataset):
            return None
        return replace(checkpoint, config_json=serialize_config(config), history=())

    def fit(self, dataset: Dataset, config: EstimatorConfig) -> Checkpoint:
        return self._get_stored_checkpoint(dataset, config) or super().fit(dataset, config)

    def fit_until(self, dataset: Dataset, config: EstimatorConfig, *args: Any, **kwargs: Any) -> Checkpoint:
        return self._get_stored_checkpoint(dataset, config) or super().fit_until(dataset, config, *args, **kwargs)

    def align_dataset(self, dataset: Dataset, checkpoint: Checkpoint) -> Dataset:
        if self._has_seen_test_cases(dataset):  # it was refitted on `dataset`
            return dataset
        prefixes = self.file.make_prefixes(dataset.log)
        parts: dict[str, Any] = {
            name: prefixes.with_ends(getattr(dataset, name).ends) for name in ("train", "validation", "test")
        }
        labels = dataset.labels
        if not checkpoint.task.is_ordinal:  # the classes are activities, and one that the model lacks is never correct
            next_codes = np.roll(prefixes.last_activity_codes, -1)
            end_class = len(prefixes.schema.activities)
            labels = np.where(dataset.log.has_next_event, np.where(next_codes < end_class, next_codes, -1), end_class)
        return replace(dataset, encoder=checkpoint.encoder, task=checkpoint.task, labels=labels, **parts)

    def get_notice(self, dataset: Dataset) -> str:
        if not self._has_seen_test_cases(dataset):
            return ""
        return f"{self.name} has learned from these test cases, so its recipe is fitted again without them."


def get_model_spec(checkpoint: Checkpoint) -> ModelSpec:
    if checkpoint.custom_model_name:
        return ModelSpec(checkpoint.custom_model_name, _ADAPTER, EstimatorConfig(estimator_name=""), is_builtin=False)
    if checkpoint.estimator_name not in MODELS:
        raise InputError(f"this sennbench has no model {checkpoint.estimator_name!r}; upgrade")
    return MODELS[checkpoint.estimator_name]


def load_model_file(path: Path, trust: bool = False) -> ModelBundle:
    """A custom model is stored as a pickle, which can run any code, so it is loaded only with `trust`."""
    bundle = ModelBundle.load(path)
    if not trust and (name := next(filter(None, (file.checkpoint.custom_model_name for file in bundle.files)), None)):
        raise InputError(
            f"{path} holds {name!r} as a pickle, and loading that can run any code; "
            "if you know where the file came from, add --trust to bench explain (in Python, trust=True)"
        )
    return bundle


def _make_pretrained_spec(path: Path) -> PretrainedModelSpec:
    file = load_model_file(path).files[0]
    spec = get_model_spec(file.checkpoint)
    config = replace(spec.get_config(file.checkpoint), estimator_name=f"file-{file.checkpoint.weights_digest}")
    spec = replace(spec, name=path.name, recipe=config, grid=None, is_pretrained=True)
    return PretrainedModelSpec(**vars(spec), file=file)


def _make_custom_spec(model: Any, name: str | None = None) -> CustomModelSpec:
    """`model` is a class, a function that makes a model, or a model that is not fitted."""
    type_name = (model if inspect.isclass(model) or inspect.isfunction(model) else type(model)).__name__
    name = name or type_name
    if inspect.isfunction(model):
        model = model()
    if not hasattr(model, "fit") or not (hasattr(model, "predict_proba") or hasattr(model, "predict")):
        raise ParameterError("model", name, "needs the methods fit and predict_proba, as a scikit-learn classifier has")
    packed = plugins.pack_plugin(model, "model", name)
    config = EstimatorConfig(estimator_name=f"custom-{plugins.compute_plugin_version(model, packed)}-{type_name}")
    return CustomModelSpec(name, _ADAPTER, config, is_builtin=False, packed_model=packed)


def find_model(model: Any, parameter: str = "model") -> ModelSpec:
    """Return the spec of a registered name, a model file, a "module:Class" path, or a user's class or object."""
    if isinstance(model, ModelSpec):
        return model
    if isinstance(model, str) and model.lower() in MODELS:
        return MODELS[model.lower()]
    if isinstance(model, os.PathLike) or (isinstance(model, str) and os.path.isfile(model)):
        return _make_pretrained_spec(Path(model))
    if not isinstance(model, str):
        return _make_custom_spec(model)
    if ":" not in model:
        check_choice(parameter, model, [*MODELS, "my_module:MyModel", "a model file"])
    return _make_custom_spec(plugins.import_plugin(parameter, model), model)
