"""What one model file holds: a model for each task that it was trained for."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sennbench.model_file.file import ModelFile
from sennbench.model_file.holdout_report import HoldoutReport
from sennbench.models import persistence
from sennbench.models.persistence import add_group_prefix, select_group
from sennbench.models.persistence.container import compute_digest, encode_container
from sennbench.models.simulation import PathModel, WorkloadModel
from sennbench.models.utils import InputError
from sennbench.overwrite_guard import OutputFile

PATH_SPEC = "path"  # the one task that is no classification


def _is_intact_model_file(path: Path) -> bool:
    try:
        return "model" in persistence.read_container(path)[0]
    except InputError:
        return False


def make_model_output(path: Path, parameter: str, log_path: Path | None = None) -> OutputFile:
    """Return an output that replaces only a model file whose embedded checksum is correct."""
    return OutputFile(path, "bench train or Model.save", (log_path,), parameter, _is_intact_model_file)


@dataclass(frozen=True, eq=False)
class ModelBundle:
    """The first of `files` is stored at the top level of the container, as in formats 1 and 2."""

    files: tuple[ModelFile, ...]  # at least one; all were trained on one log
    task_specs: tuple[str, ...]  # of the tasks that the outputs answer, in the order of `predict`
    transitions: np.ndarray | None = None  # (2, pairs) the code and the count of each pair of consecutive activities
    workload: WorkloadModel | None = None  # None without timestamps, on the paper's split, and in formats 1 and 2
    paths: PathModel | None = None  # set if `PATH_SPEC` is among `task_specs`
    path_report: HoldoutReport | None = None

    @classmethod
    def from_file(cls, file: ModelFile) -> ModelBundle:
        return cls((file,), (file.checkpoint.task.spec,))

    @property
    def model_id(self) -> str:
        digests = [file.checkpoint.weights_digest for file in self.files]
        return (digests[0] if len(digests) == 1 else compute_digest({}, " ".join(digests)))[:8]

    def save(self, output: OutputFile) -> None:
        """`output` is from `make_model_output`."""
        (header, arrays), *others = (file.to_container() for file in self.files)
        header |= {"questions": self.task_specs, "other_models": [other_header for other_header, _ in others]}
        for index, (_, other_arrays) in enumerate(others):
            arrays |= add_group_prefix(f"other{index}", other_arrays)
        if self.transitions is not None:
            arrays["seen/transitions"] = self.transitions
        if self.workload:
            arrays |= add_group_prefix("workload", self.workload.to_arrays())
        if self.paths:
            header["path_rules"] = self.paths.to_json(self.files[0].checkpoint.encoder.schema)
        if self.path_report:
            header["path_held_out"] = self.path_report.to_json()
        output.write(encode_container(header, arrays))

    @classmethod
    def load(cls, path: Path) -> ModelBundle:
        header, arrays = persistence.read_container(path)
        if "model" not in header:
            raise InputError(f"{path} is a checkpoint from a run's store; make a model file with bench train")
        first = ModelFile.from_container(header, arrays)
        others = (
            ModelFile.from_container(other_header, select_group(arrays, f"other{index}"))
            for index, other_header in enumerate(header.get("other_models", ()))
        )
        task_specs = tuple(header.get("questions", [first.checkpoint.task.spec]))
        workload, path_rules, path_report = (
            select_group(arrays, "workload"),
            header.get("path_rules"),
            header.get("path_held_out"),
        )
        return cls(
            files=(first, *others),
            task_specs=task_specs,
            transitions=arrays.get("seen/transitions"),
            workload=WorkloadModel.from_arrays(workload) if workload else None,
            paths=PathModel.from_json(path_rules, first.checkpoint.encoder.schema) if path_rules else None,
            path_report=HoldoutReport.from_json(path_report) if path_report else None,
        )
