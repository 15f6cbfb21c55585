"""Writing of a run directory's tables and manifest."""

import contextlib
import importlib.metadata
import platform
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

lazy import joblib
lazy import psutil

from sennbench.evaluation import verifier
from sennbench.models.utils import serialize
from sennbench.overwrite_guard import check_run_directory, write_run_file
from sennbench.presentation.escaping import format_csv
from sennbench.records import Records, check_has_records, read_records, storage
from sennbench.registry import EXPLAINERS
from sennbench.reporting.html_report import REPORT_FILES
from sennbench.reporting.summary import ResultSummary, summarize_records
from sennbench.reporting.tables import TABLE_BUILDERS, TABLE_FORMATTERS, Table, build_tables
from sennbench.settings import Settings

PACKAGES = ("sennbench", "torch", "anchor-exp", "captum", "lightgbm", "numpy", "pandas", "joblib")
MANIFEST_FILE = "manifest.json"
_TABLE_FILES = [
    "accuracy.csv",
    "summary.csv",
    *(f"{name}.{type_}" for name in TABLE_BUILDERS for type_ in TABLE_FORMATTERS),
]


def check_can_publish(run_directory: Path) -> None:
    """Raise `InputError` if a run would overwrite a file that sennbench did not write, or that was edited."""
    check_run_directory(run_directory, [*_TABLE_FILES, *REPORT_FILES, MANIFEST_FILE, storage.LOCK_FILE], "out")


@contextlib.contextmanager
def open_summary(run_directory: Path) -> Iterator[ResultSummary]:
    """Yield the summary of the records, and hold the run directory's lock until the block ends."""
    check_has_records(run_directory)
    with storage.lock_run_directory(run_directory):
        yield summarize_records(read_records(run_directory))


def write_tables(run_directory: Path, summary: ResultSummary) -> list[Table]:
    """Write and return the tables that have rows, and delete the files of the others."""
    check_run_directory(run_directory, _TABLE_FILES)
    write_run_file(run_directory / "accuracy.csv", format_csv(summary.expand_dataset_column(summary.accuracy)))
    write_run_file(run_directory / "summary.csv", format_csv(summary.expand_dataset_column(summary.methods)))
    tables = build_tables(summary)
    for table in tables:
        for suffix, format_table in TABLE_FORMATTERS.items():
            path = run_directory / f"{table.name}.{suffix}"
            if table.rows:
                write_run_file(path, format_table(table))
            else:
                path.unlink(missing_ok=True)
    return [table for table in tables if table.rows]


def _get_processor_name() -> str:
    path = Path("/proc/cpuinfo")
    lines = [line for line in path.read_text().splitlines() if line.startswith("model name")] if path.exists() else []
    return lines[0].partition(":")[2].strip() if lines else platform.processor()


def _list_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):  # absent from the light install
            versions[package] = importlib.metadata.version(package)
    return versions


def _read_earlier_runs(manifest_path: Path) -> list[dict]:
    try:
        manifest = storage.read_json(manifest_path)
    except FileNotFoundError, ValueError:
        return []
    latest_run = {key: value for key, value in manifest.items() if key not in ("format", "datasets", "earlier_runs")}
    return [*manifest.get("earlier_runs", []), latest_run]


def write_manifest(run_directory: Path, records: Records, settings: Settings, jobs: int | str) -> None:
    """Write the settings and hardware of this run and of earlier runs, and the provenance of each dataset."""
    check_run_directory(run_directory, [MANIFEST_FILE])
    datasets: dict[str, dict] = {}
    for title, dataset in records.datasets.items():
        datasets[title] = serialize(dataset) | {"label": dataset.label, "models": {}}
        del datasets[title]["examples"]
    for (title, label), model in records.models.items():
        config = {"recipe": model.config} if model.config else {}
        seed_count = records.accuracy[title, label]["seed"].nunique()
        datasets[title]["models"][label] = {"weights": model.weights_digest, **config, "seeds": seed_count}
    run = {
        "settings": asdict(settings) | {"timeout": settings.get_limits().timeout, "jobs": jobs},
        "verifier": {"version": verifier.VERSION, "delta": verifier.DELTA, "complements": [*verifier.COMPLEMENT_NAMES]},
        "methods": {name: explainer.settings for name, explainer in EXPLAINERS.items() if explainer.settings},
        "versions": _list_versions(),
        "hardware": {
            "processor": _get_processor_name(),
            "cores": joblib.cpu_count(),
            "memory_gb": round(psutil.virtual_memory().total / 1e9),
            "system": f"{platform.system()} {platform.machine()}",
        },
    }
    path = run_directory / MANIFEST_FILE
    earlier = [earlier_run for earlier_run in _read_earlier_runs(path) if earlier_run != run]
    storage.write_json(path, {"format": storage.FORMAT_VERSION, **run, "datasets": datasets, "earlier_runs": earlier})
