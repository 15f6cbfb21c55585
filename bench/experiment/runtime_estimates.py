"""The measured throughput of each type of work in a run directory, for the estimates of later runs."""

import json
import threading
from dataclasses import dataclass
from pathlib import Path

from sennbench.experiment.cache import compute_fingerprint
from sennbench.models.utils import write_atomically

_update_lock = threading.Lock()


@dataclass(frozen=True)
class RuntimeEstimator:
    directory: Path
    key: dict  # identifies the dataset and the device

    def _get_path(self, work_type: tuple) -> Path:
        return self.directory / f"{compute_fingerprint(self.key, work_type)}.txt"

    def _read_totals(self, work_type: tuple) -> tuple[float, float]:
        try:
            unit_count, seconds = map(float, json.loads(self._get_path(work_type).read_bytes()))
        except OSError, ValueError, TypeError:  # missing or damaged: only an estimate is lost
            return 0, 0
        return unit_count, seconds

    def add_measurement(self, work_type: tuple, unit_count: float, seconds: float) -> None:
        with _update_lock:
            total_count, total_seconds = self._read_totals(work_type)
            write_atomically(self._get_path(work_type), json.dumps([total_count + unit_count, total_seconds + seconds]))

    def estimate_seconds(self, work_type: tuple, unit_count: float) -> float | None:
        """Return the seconds of one core, or None if `work_type` has no measurement."""
        total_count, total_seconds = self._read_totals(work_type)
        return unit_count * total_seconds / total_count if total_count else None
