"""Migrations of a file's header and arrays, one version at a time. They run once, when the file is read.

They work on stored keys and literal values alone, so that no change to the code can change what they produce.
"""

import json
from typing import Any

import numpy as np

FORMAT_VERSION = 3
_MINUTE, _HOUR, _DAY = 60, 3600, 86_400
_FORMAT_1_DURATION_EDGES = [
    *(1, 10, 30),
    *(_MINUTE * count for count in (1, 2, 5, 10, 15, 30)),
    *(_HOUR * count for count in (1, 2, 3, 4, 6, 8, 12, 18, 24, 36)),
    *(_DAY * count for count in (2, 3, 4, 5, 6, 7, 10, 14, 21, 30, 45, 60, 90, 120, 180, 365, 730)),
]


def _migrate_1_to_2(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """Format 1 holds next-activity networks without attributes, and its background samples are scaled inputs."""
    encoding = header.pop("encoding")
    activities, scales = encoding["activities"], encoding["scales"]
    schema = [{"kind": "activity", "of": "activity", "names": activities, "common": len(activities)}]
    if scales:
        for source, scale in zip(("since_start", "since_previous"), scales[:2], strict=True):
            schema.append({"kind": "duration", "of": source, "edges": _FORMAT_1_DURATION_EDGES, "scale": scale})
        schema += [{"kind": "clock", "of": "time_of_day"}, {"kind": "weekday", "of": "weekday"}]
    if "complements/activity" in arrays:
        times = arrays.pop("complements/times").astype(float) * scales
        times[:, 3:] = times[:, 3:].round()
        arrays["complements/donors"] = np.column_stack([arrays.pop("complements/activity"), times])
    task = {"name": "next-activity", "argument": "", "activities": activities}
    header |= {"schema": schema, "max_length": encoding["max_length"], "question": task}


def _migrate_2_to_3(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """Format 3 has the tabular features in the header, no placeholder history, and a model file's keys in "model"."""
    header["schema"] += [{"kind": "duration", "of": "idle"}, {"kind": "duration", "of": "age"}]
    if "weights/summary" in arrays:
        header["summary"] = json.loads(arrays.pop("weights/summary").tobytes())
    if header["history"] == [{"train": 0.0, "validation": 0.0}]:
        header["history"] = []
    if "held_out" not in header:  # a checkpoint in a run's cache
        return
    header["model"] = {key: header.pop(key) for key in ("reading", "labels", "log", "held_out") if key in header}
    if (accuracy := header["model"]["held_out"].pop("counts_accuracy", None)) is not None:
        header["model"]["held_out"].setdefault("floor", {"accuracy": accuracy})
    if "timing/open_for" not in arrays:  # trained as format 1: every case is running, and no wait has an interval
        row_count = header["schema"][0]["common"] + 1
        arrays["timing/open_for"] = np.full(row_count, np.inf)
        arrays["timing/ends_surely"] = np.zeros(row_count, bool)
        arrays["timing/by_activity"] = np.full((row_count, 3), np.nan)
        empty_shapes = {"pairs": (0,), "by_pair": (0, 3), "steps": (0, 2), "by_step": (0, 40)}
        arrays |= {f"timing/{name}": np.zeros(shape) for name, shape in empty_shapes.items()}


def migrate_container(
    version: int, header: dict[str, Any], arrays: dict[str, np.ndarray]
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    for migrate in (_migrate_1_to_2, _migrate_2_to_3)[version - 1 :]:
        migrate(header, arrays)
    return header, arrays
