"""Conversion between dataclasses and stored dictionaries.

A persisted field declares its key with `stored`, so renaming the field does not change the file format.
"""

from collections.abc import Mapping
from dataclasses import MISSING, field, fields, is_dataclass
from types import NoneType
from typing import Any, Union, get_args, get_origin


def stored(key: str, default: Any = MISSING, **options: Any) -> Any:
    """Declare a dataclass field that is persisted under `key`. `options` are those of `dataclasses.field`."""
    return field(default=default, metadata={"key": key}, **options)


def get_stored_keys(dataclass_type: type) -> dict[str, str]:
    """Return the stored key of each persisted field, by field name."""
    return {spec.name: spec.metadata["key"] for spec in fields(dataclass_type) if "key" in spec.metadata}


def _encode_value(value: Any) -> Any:
    if is_dataclass(value):
        return serialize(value)
    if isinstance(value, Mapping):
        return {key: _encode_value(item) for key, item in value.items()}
    return [_encode_value(item) for item in value] if isinstance(value, list | tuple) else value


def serialize(instance: Any) -> dict[str, Any]:
    """Return the persisted fields that are not None, by stored key. Arrays are left as they are."""
    values = {key: getattr(instance, name) for name, key in get_stored_keys(instance.__class__).items()}
    return {key: _encode_value(value) for key, value in values.items() if value is not None}


def _decode_value(annotation: Any, value: Any) -> Any:
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    if value is None:
        return None
    if origin is Union:
        return _decode_value(next(argument for argument in arguments if argument is not NoneType), value)
    if origin in (list, tuple):
        return origin(_decode_value(arguments[0], item) for item in value)
    if origin is dict:
        return {key: _decode_value(arguments[1], item) for key, item in value.items()}
    return deserialize(annotation, value) if isinstance(annotation, type) and is_dataclass(annotation) else value


def deserialize[T](dataclass_type: type[T], content: Mapping[str, Any]) -> T:
    """Invert `serialize`. A missing key takes its field's default, and an unknown key is ignored."""
    persisted = [spec for spec in fields(dataclass_type) if spec.metadata.get("key") in content]  # type: ignore[arg-type]
    return dataclass_type(**{spec.name: _decode_value(spec.type, content[spec.metadata["key"]]) for spec in persisted})
