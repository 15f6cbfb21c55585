"""Finished work on disk, under keys that hold everything that a result depends on."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sennbench.models.persistence import Checkpoint
from sennbench.models.utils import InputError, write_atomically


def compute_fingerprint(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


class ResultCache:
    """Files are only added or replaced atomically, so runs may share a cache. A damaged file counts as a miss."""

    def __init__(self, directory: Path, warn: Callable[[str], None]) -> None:
        self.directory = directory
        self._warn = warn
        self._damaged_paths: set[Path] = set()

    def _mark_damaged(self, path: Path) -> None:
        if path not in self._damaged_paths:
            self._damaged_paths.add(path)
            self._warn(f"{path} is damaged; its results will be recomputed")

    def _get_checkpoint_path(self, name: str, key: dict) -> Path:
        return self.directory / "models" / f"{name}-{compute_fingerprint(key)}.safetensors"

    def read_checkpoint(self, name: str, key: dict) -> Checkpoint | None:
        path = self._get_checkpoint_path(name, key)
        try:
            return Checkpoint.load(path) if path.exists() else None
        except InputError:
            self._mark_damaged(path)
            return None

    def write_checkpoint(self, name: str, key: dict, checkpoint: Checkpoint) -> None:
        checkpoint.save(self._get_checkpoint_path(name, key))

    def read_rows(self, name: str, key: dict) -> dict[str, dict]:
        """Return every row under `key`, by row id."""
        rows: dict[str, dict] = {}
        for path in sorted((self.directory / f"{name}-{compute_fingerprint(key)}").glob("*.json")):
            try:
                content = json.loads(path.read_bytes())
                if content["checksum"] != compute_fingerprint(content["rows"]):
                    raise ValueError("checksum mismatch")
            except ValueError, KeyError, TypeError:
                self._mark_damaged(path)
            else:
                rows |= content["rows"]
        return rows

    def write_rows(self, name: str, key: dict, rows: dict[str, dict]) -> None:
        if not rows:
            return
        path = self.directory / f"{name}-{compute_fingerprint(key)}" / f"{compute_fingerprint(sorted(rows))}.json"
        write_atomically(path, json.dumps({"key": key, "checksum": compute_fingerprint(rows), "rows": rows}))
        # The rows of a damaged sibling are being recomputed, possibly into files of other names.
        for damaged_path in [other for other in list(self._damaged_paths) if other.parent == path.parent]:
            self._damaged_paths.discard(damaged_path)
            if damaged_path != path:
                damaged_path.unlink(missing_ok=True)
