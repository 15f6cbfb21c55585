"""The record of which command wrote a file, with the SHA-256 digest of what it wrote.

CSV, JSON and text have no field for it, so it is an extended attribute of the file. Where the platform or the file
system has none, it is a sidecar file of the same name in a hidden directory.
"""

import contextlib
import hashlib
import os
from pathlib import Path
from typing import NamedTuple

from sennbench.models.utils import write_atomically

ATTRIBUTE_NAME = "user.sennbench.output"
SIDECAR_DIRECTORY = ".sennbench"


class Provenance(NamedTuple):
    digest: str
    command: str


def compute_file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _get_sidecar_path(path: Path) -> Path:
    target = Path(os.path.realpath(path))
    return target.parent / SIDECAR_DIRECTORY / target.name


def read_provenance(path: Path) -> list[Provenance]:
    """Return the records of `path`, the latest first. One that cannot be read is omitted."""
    lines = []
    if hasattr(os, "getxattr"):
        with contextlib.suppress(OSError):
            lines.append(os.getxattr(path, ATTRIBUTE_NAME))
    with contextlib.suppress(OSError):
        lines += _get_sidecar_path(path).read_bytes().splitlines()
    return [Provenance(*line.decode(errors="replace").split(" ", 1)) for line in lines if b" " in line]


def record_provenance(path: Path, descriptor: int, command: str, content: bytes) -> None:
    """Record that `command` wrote `content` to the open file `descriptor`, which is about to replace `path`."""
    record = Provenance(hashlib.sha256(content).hexdigest(), command)
    if hasattr(os, "setxattr"):
        with contextlib.suppress(OSError):
            os.setxattr(descriptor, ATTRIBUTE_NAME, " ".join(record).encode())
            return
    # The old file keeps its record, in case this process ends before the rename.
    old_digest = compute_file_digest(path) if path.exists() else None
    old_records = [old_record for old_record in read_provenance(path) if old_record.digest == old_digest]
    write_atomically(_get_sidecar_path(path), "".join(" ".join(row) + "\n" for row in [record, *old_records[:1]]))
