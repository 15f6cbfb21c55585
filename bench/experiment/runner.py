"""A complete run: the experiment writes records, and reporting turns them into tables and a report."""

import contextlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import pandas as pd

from sennbench import reporting
from sennbench.experiment.pipeline import Experiment
from sennbench.experiment.planted_matrix import build_planted_comparison_matrix
from sennbench.experiment.run_matrix import RunMatrix, build_comparison_matrix
from sennbench.logs.read import Source
from sennbench.logs.sources import make_log_loaders
from sennbench.models.data import LogOptions
from sennbench.models.utils import InputError
from sennbench.planted import is_planted_run
from sennbench.registry import ExplainerSpec, find_explainer
from sennbench.settings import Settings, get_default_profile
from sennbench.workers.executors import LocalExecutor


@dataclass(frozen=True)
class RunResult:
    summary: reporting.ResultSummary  # of this run only, under the requested names
    variant_labels: list[str]  # of its records in the run directory's tables, where another variant has the bare name


def run_and_publish(experiment: Experiment) -> RunResult | None:
    """Return None if nothing was published. `experiment.raise_errors` reports the failures."""
    directory = experiment.run_directory
    reporting.check_can_publish(directory)

    def refresh_tables() -> None:
        # A running dataset will rewrite its damaged records, and the final summary reports any others.
        with contextlib.suppress(InputError), reporting.open_summary(directory) as summary:
            reporting.write_tables(directory, summary)

    experiment.run(refresh_tables)
    if not experiment.records.datasets:
        return None
    try:
        with reporting.open_summary(directory) as summary:
            jobs: int | str = "cluster" if experiment.scheduler else LocalExecutor(experiment.job_count).job_count
            reporting.write_manifest(directory, summary.records, experiment.settings, jobs)
            reporting.write_report(directory, summary, reporting.write_tables(directory, summary))
    except InputError as error:
        experiment.errors.append(error)
        return None
    labels = summary.records.labels_by_path
    names = experiment.records.labels_by_path
    variant_labels = {labels[path] for path, name in names.items() if labels.get(path, name) != name}
    return RunResult(reporting.summarize_records(experiment.records), sorted(variant_labels))


def choose_comparison_matrix(
    explainers: list[ExplainerSpec], models: list[Any], log_names: Iterable[str], settings: Settings
) -> RunMatrix:
    if is_planted_run(log_names):
        return build_planted_comparison_matrix(explainers, models, settings)
    return build_comparison_matrix(explainers, models)


def _select_fields(dataclass_type: type, options: dict[str, Any]) -> dict[str, Any]:
    return {field.name: options[field.name] for field in fields(dataclass_type) if field.name in options}


def _to_list(value: Any) -> list:
    if isinstance(value, str):
        return value.split(",")
    return list(value) if isinstance(value, list | tuple) else [value]


def compare(
    method: str | type | Sequence[str | type],
    *,
    model: Any = (),
    datasets: str | Sequence[str] | None = None,
    log: Source | None = None,
    out: str | os.PathLike[str] = "runs",
    data_dir: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    quiet: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """Evaluate explainers, passed by name or as classes. Return this run's rows, with the columns of `summary.csv`.

    `options` are the command's other options (profile, seed, seeds, instances, timeout, draws, grid, memory_gb,
    device), and those of `read_log`, such as case and date_format.
    """
    option_names = [field.name for field in (*fields(Settings), *fields(LogOptions))]
    if unknown_names := options.keys() - set(option_names):
        raise InputError(f"compare has no option {min(unknown_names)!r}; its **options are {', '.join(option_names)}")
    data_dir = data_dir or os.environ.get("SENNBENCH_DATA")
    task = Settings(**_select_fields(Settings, options)).task
    log_loaders = make_log_loaders(
        None if datasets is None else ",".join(_to_list(datasets)),
        [] if log is None else [log],
        Path(data_dir) if data_dir else None,
        task.configure_reading(LogOptions(**_select_fields(LogOptions, options))),
        options.get("seed", Settings.seed),
    )
    options.setdefault("profile", get_default_profile(log_loaders))
    settings = Settings(**_select_fields(Settings, options))
    run_matrix = choose_comparison_matrix(
        [*map(find_explainer, _to_list(method))], _to_list(model), log_loaders, settings
    )
    experiment = Experiment(log_loaders, run_matrix, settings, Path(out), jobs, scheduler, quiet)
    result = run_and_publish(experiment)
    experiment.raise_errors()
    assert result, "a run that publishes nothing has an error to raise"
    return result.summary.expand_dataset_column(result.summary.methods)
