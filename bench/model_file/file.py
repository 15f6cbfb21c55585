"""What a model file holds for one task, and its serializers."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from sennbench.model_file.as_of_model import AsOfModel
from sennbench.model_file.holdout_report import HoldoutReport
from sennbench.models.data import Log, LogOptions, normalize_name
from sennbench.models.explainers import ComplementSamplers, ReferenceDataset
from sennbench.models.features import Prefixes
from sennbench.models.persistence import Arrays, Checkpoint, add_group_prefix, select_group
from sennbench.models.survival import WaitingTimeModel
from sennbench.models.utils import InputError, deserialize, serialize


def compute_case_checksums(log: Log, case_indices: np.ndarray) -> np.ndarray:
    """Return a 64-bit hash (cases,) of each case's id together with its first timestamp."""
    first_events = log.case_offsets[case_indices]
    start_times = np.zeros(len(case_indices), int) if log.timestamps is None else log.timestamps[first_events]
    keys = zip(log.case_ids[case_indices], start_times.tolist(), strict=True)
    digests = (hashlib.sha256(f"{case_id} {start_time}".encode()).digest()[:8] for case_id, start_time in keys)
    return np.frombuffer(b"".join(digests), np.uint64)


@dataclass(frozen=True, eq=False)
class ModelFile:
    """It holds no case id. A file of format 1 has no reference data and no checksums.

    It has either `as_of_model` or, if it is of format 1 or 2, has no timestamps or is split as in the paper,
    `waiting_time_model`.
    """

    checkpoint: Checkpoint
    log_options: LogOptions  # as resolved for the training log
    labels: tuple[tuple[str, str], ...]  # the training log's, one per activity of the schema
    log_name: str
    waiting_time_model: WaitingTimeModel | None = None
    as_of_model: AsOfModel | None = None
    reference_data: ReferenceDataset | None = None
    reference_decisions: np.ndarray | None = None  # (reference prefixes,) the model's decisions
    complement_samplers: ComplementSamplers | None = None  # only if the model's explainer samples from them
    case_checksums: np.ndarray | None = None  # of a sample of the training cases
    holdout_report: HoldoutReport | None = None

    def to_container(self) -> tuple[dict[str, Any], Arrays]:
        header, arrays = self.checkpoint.to_container()
        header["model"] = {
            "reading": serialize(self.log_options),
            "labels": self.labels,
            "log": self.log_name,
            "held_out": self.holdout_report.to_json() if self.holdout_report else {},
        }
        if self.waiting_time_model:
            arrays |= add_group_prefix("timing", serialize(self.waiting_time_model))
        if self.as_of_model:
            header["model"]["as_of"], as_of_arrays = self.as_of_model.to_container(self.checkpoint.encoder.schema)
            arrays |= add_group_prefix("as_of", as_of_arrays)
        if self.reference_data is not None and self.reference_decisions is not None:
            arrays |= add_group_prefix("past", self.reference_data.to_arrays())
            arrays["past/decisions"] = self.reference_decisions.astype(np.uint16)
        if self.complement_samplers is not None:
            arrays |= add_group_prefix("complements", self.complement_samplers.to_arrays())
        if self.case_checksums is not None:
            arrays["seen/cases"] = self.case_checksums
        return header, arrays

    @classmethod
    def from_container(cls, header: dict[str, Any], arrays: Arrays) -> ModelFile:
        checkpoint = Checkpoint.from_container(header, arrays)
        content = header["model"]
        reference = select_group(arrays, "past")
        complements = select_group(arrays, "complements")
        timing = select_group(arrays, "timing")
        as_of = select_group(arrays, "as_of")
        return cls(
            checkpoint=checkpoint,
            log_options=deserialize(LogOptions, content["reading"]),
            labels=tuple((name, lifecycle) for name, lifecycle in content["labels"]),
            log_name=content.get("log", ""),
            waiting_time_model=deserialize(WaitingTimeModel, timing) if timing else None,
            as_of_model=AsOfModel.from_container(checkpoint.encoder.schema, content["as_of"], as_of) if as_of else None,
            reference_data=ReferenceDataset.from_arrays(checkpoint.encoder.schema, reference) if reference else None,
            reference_decisions=reference["decisions"].astype(np.int64) if reference else None,
            complement_samplers=ComplementSamplers.from_arrays(checkpoint.encoder, complements)
            if complements
            else None,
            case_checksums=arrays.get("seen/cases"),
            holdout_report=HoldoutReport.from_json(content["held_out"]) if content["held_out"] else None,
        )

    def may_have_seen(self, log: Log, case_indices: np.ndarray) -> bool:
        """Return whether the training cases include any of these. Without checksums, assume that they do."""
        if self.case_checksums is None:
            return True
        return bool(np.isin(self.case_checksums, compute_case_checksums(log, case_indices)).any())

    def map_activity_names(self, log: Log) -> list[str]:
        """Return the model's name for each of `log.labels`. No label's name depends on the log's other labels."""
        activities = self.checkpoint.encoder.schema.activities
        lifecycles = {lifecycle.lower() for _, lifecycle in self.labels}
        if len(lifecycles) > 1 and log.labels and not log.lifecycles:
            by_joined_name = {normalize_name(activity): activity for activity in activities}  # as in `Log.to_frame`
            if not any(normalize_name(name) in by_joined_name for name in log.activities):
                raise InputError(
                    "the model's activities include their lifecycle, and these cases have none; see --lifecycle"
                )
            return [by_joined_name.get(normalize_name(name), name) for name in log.activities]
        by_label = dict(zip(self.labels, activities, strict=True))
        by_key = {
            (normalize_name(name), lifecycle.lower()): activity for (name, lifecycle), activity in by_label.items()
        }
        names = []
        for name, lifecycle in log.labels:
            is_implied = len(lifecycles) == 1 and (lifecycles == {""} or lifecycle.lower() in ("", *lifecycles))
            key = (normalize_name(name), min(lifecycles) if is_implied else lifecycle.lower())
            unseen_name = name if is_implied or not lifecycle else f"{name}+{lifecycle}"
            names.append(by_label.get((name, lifecycle)) or by_key.get(key, unseen_name))
        return names

    def make_prefixes(self, log: Log) -> Prefixes:
        """Return every prefix of `log`, in the model's schema."""
        return Prefixes.from_log(self.checkpoint.encoder.schema, log, self.map_activity_names(log))
