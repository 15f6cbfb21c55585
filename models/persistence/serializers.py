"""The JSON forms of schemas, tasks and configs. Their fields declare their keys with `stored`."""

from dataclasses import fields
from typing import Any

from sennbench.models.features import DurationFeature
from sennbench.models.features.schema import FEATURE_TYPES, Schema
from sennbench.models.tasks import PredictionTask, parse_task
from sennbench.models.training import EstimatorConfig, NetworkConfig
from sennbench.models.utils import deserialize, get_stored_keys, serialize

# What a network's config means by leaving these options out. Omitting them keeps released cache keys valid.
_IMPLIED_NETWORK_OPTIONS = {"dropout": 0.2, "bfloat16": True}


def serialize_schema(schema: Schema) -> list[dict[str, Any]]:
    type_names = {feature_type: name for name, feature_type in FEATURE_TYPES.items()}
    features = (*schema.features, schema.idle_type, schema.age_type)
    return [{"kind": type_names[type(feature)], **serialize(feature.drop_unseen_values())} for feature in features]


def deserialize_schema(features: list[dict[str, Any]]) -> Schema:
    event_features = tuple(deserialize(FEATURE_TYPES[content["kind"]], content) for content in features[:-2])
    return Schema(event_features, *(deserialize(DurationFeature, content) for content in features[-2:]))


def serialize_task(task: PredictionTask) -> dict[str, Any]:
    return {"name": task.name, **serialize(task)}


def deserialize_task(content: dict[str, Any]) -> PredictionTask:
    return deserialize(type(parse_task(f"{content['name']}:{content['argument']}")), content)


def _get_layout(config_type: type[EstimatorConfig]) -> tuple[dict[str, str], dict[str, Any]]:
    """Return the top-level keys by field name, and the implied options. All other fields go into "options"."""
    if issubclass(config_type, NetworkConfig):
        return get_stored_keys(NetworkConfig), _IMPLIED_NETWORK_OPTIONS
    return get_stored_keys(EstimatorConfig), {}


def serialize_config(config: EstimatorConfig) -> dict[str, Any]:
    """Return every field of `config`: the form in model files, records and cache keys."""
    if names := [spec.name for spec in fields(config) if spec.compare and "key" not in spec.metadata]:
        raise TypeError(f"{type(config).__name__}.{names[0]} must be declared with stored(key, default)")
    top_level_keys, implied_options = _get_layout(type(config))
    options = serialize(config)
    content = {key: options.pop(key) for key in top_level_keys.values()}
    return content | {"options": [[key, value] for key, value in options.items() if implied_options.get(key) != value]}


def deserialize_config[T: EstimatorConfig](config_type: type[T], content: dict[str, Any]) -> T:
    """Invert `serialize_config`. The stored options count as explicit."""
    top_level_keys, implied_options = _get_layout(config_type)
    options = implied_options | dict(content["options"])
    config = deserialize(config_type, {key: content[key] for key in top_level_keys.values()} | options)
    names = [name for name, key in get_stored_keys(config_type).items() if key in options]
    return config.with_options(**{name: getattr(config, name) for name in names})
