"""The file container: safetensors with a JSON header and a checksum. Arrays are named `group/name`."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from sennbench.models.persistence.migrations import FORMAT_VERSION, migrate_container
from sennbench.models.utils import InputError, write_atomically

type Arrays = dict[str, np.ndarray]


def select_group(arrays: Arrays, group: str) -> Arrays:
    return {name.partition("/")[2]: array for name, array in arrays.items() if name.startswith(f"{group}/")}


def add_group_prefix(group: str, arrays: Arrays) -> Arrays:
    return {f"{group}/{name}": array for name, array in arrays.items()}


def compute_digest(arrays: Arrays, text: str = "") -> str:
    digest = hashlib.sha256(text.encode())
    for name in sorted(arrays):
        digest.update(f"{name}{arrays[name].shape}{arrays[name].dtype}".encode() + arrays[name].tobytes())
    return digest.hexdigest()


def encode_container(header: dict[str, Any], arrays: Arrays) -> bytes:
    header_text = json.dumps(header)
    metadata = {"sennbench": str(FORMAT_VERSION), "about": header_text, "sha256": compute_digest(arrays, header_text)}
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    return safetensors.numpy.save(contiguous, metadata)


def write_container(path: Path, header: dict[str, Any], arrays: Arrays) -> None:
    write_atomically(path, encode_container(header, arrays))


def read_container(path: Path) -> tuple[dict[str, Any], Arrays]:
    """Return the header and the arrays of a file of any released format, migrated to the current one."""
    damaged = f"{path} is damaged, or is not a sennbench model file"
    if not path.is_file():
        raise InputError(f"{path}: there is no such model file")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            version = int(metadata["sennbench"])
            arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
        is_intact = version > FORMAT_VERSION or compute_digest(arrays, metadata["about"]) == metadata["sha256"]
    except safetensors.SafetensorError, KeyError, TypeError, ValueError:
        raise InputError(damaged) from None
    if version > FORMAT_VERSION:
        raise InputError(f"{path} is from a newer sennbench (format {version}, above {FORMAT_VERSION}); upgrade")
    if not is_intact:
        raise InputError(f"{damaged}: its checksum is wrong")
    return migrate_container(version, json.loads(metadata["about"]), arrays)
