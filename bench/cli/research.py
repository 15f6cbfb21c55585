"""The researcher's commands."""

from collections.abc import Callable, Collection, Container
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument

from sennbench.cli.options import (
    DEFAULT_RUN_DIRECTORY,
    ComputeOptions,
    ExperimentOptions,
    ReadingOptions,
    TrainingOptions,
    make_settings,
    option,
)
from sennbench.models.utils import escape_lines
from sennbench.planted import is_planted_run
from sennbench.settings import Settings
lazy from sennbench import registry
lazy from sennbench.experiment.pipeline import Experiment
lazy from sennbench.experiment.planted_matrix import build_planted_matrix
lazy from sennbench.experiment.run_matrix import RunMatrix, build_full_matrix
lazy from sennbench.experiment.runner import choose_comparison_matrix, run_and_publish
lazy from sennbench.logs.sources import make_log_loaders
lazy from sennbench.presentation.escaping import escape_for_terminal
lazy from sennbench.reporting.conclusions import format_conclusions
lazy from sennbench.reporting.html_report import write_report
lazy from sennbench.reporting.planted_results import describe_planted_verdict
lazy from sennbench.reporting.publish import check_can_publish, open_summary, write_tables
lazy from sennbench.reporting.tables import build_tables
lazy from sennbench.reporting.tables.overviews import build_outcome_table
lazy from sennbench.reporting.tables.planted_tables import build_cause_table

RunDirectory = Annotated[Path, Argument(metavar="[RESULTS_DIR]", help="A run directory.")]
_UNPRINTED_TABLES = ("table7", "table9", "table13")  # long, and of no use without their intervals
_MODELS_HELP = "Only these, such as rules,boosted,senn-plus,transformer,tax,senn."
_METHOD_HELP = "Some of precedent,anchors,anchors-matched,greedy,sis,shap,lime, or my_module:MyExplainer."
_MODEL_HELP = "The models to explain. By default tax for anchors, else senn-plus; on planted logs, oracle."


def _split_names(text: str | None) -> list[str]:
    return [] if text is None else [name.strip() for name in text.split(",")]


def _execute_matrix(
    build_matrix: Callable[[Collection[str], Settings], RunMatrix],
    options: ExperimentOptions,
    training: TrainingOptions,
    compute: ComputeOptions,
    reading: ReadingOptions,
    requested_methods: Container[str] = (),
) -> None:
    log_options = Settings(predict=training.get_only_task_spec()).task.configure_reading(reading.to_log_options())
    loaders = make_log_loaders(options.datasets, options.log or [], training.data_dir, log_options, compute.seed)
    settings = make_settings(options, training, compute, log_names=loaders, predict=training.get_only_task_spec())
    matrix = build_matrix(loaders, settings)
    experiment = Experiment(loaders, matrix, settings, options.out, compute.jobs, options.scheduler)
    if options.dry_run:
        check_can_publish(options.out)
        print(escape_lines(experiment.describe_plan()))
    elif result := run_and_publish(experiment):
        if is_planted_run(loaders):
            table, conclusions = build_cause_table(result.summary), describe_planted_verdict(result.summary)
        else:
            table = build_outcome_table(result.summary, requested_methods)
            conclusions = format_conclusions(result.summary)
        print(table.format_text())
        if result.variant_labels:
            labels = "; ".join(result.variant_labels)
            print(escape_for_terminal(f"Kept beside other records of the same name, as: {labels}"))
        report_path = options.out / "report.html"
        locations = f"Every table, with controls and intervals, is in {options.out}; the report is {report_path}"
        print(escape_for_terminal(locations))
        if conclusions:
            print("\nVerdict", *map(escape_for_terminal, conclusions), sep="\n")
    experiment.raise_errors()


def run_experiment(
    options: ExperimentOptions,
    training: TrainingOptions,
    compute: ComputeOptions,
    reading: ReadingOptions,
    models: Annotated[str | None, option(_MODELS_HELP, "NAMES")] = None,
    no_anchors: Annotated[bool, option("Leave out Anchors, the slow part.", None, "--no-anchors")] = False,
) -> None:
    """Run the paper's experiment, with our models and the controls."""

    def build_matrix(log_names: Collection[str], settings: Settings) -> RunMatrix:
        if is_planted_run(log_names):
            return build_planted_matrix(_split_names(models), not no_anchors, settings)
        return build_full_matrix(_split_names(models), not no_anchors, settings.task.has_delayed_labels)

    _execute_matrix(build_matrix, options, training, compute, reading)


def compare_explainers(
    options: ExperimentOptions,
    training: TrainingOptions,
    compute: ComputeOptions,
    reading: ReadingOptions,
    method: Annotated[str, option(_METHOD_HELP, "NAMES")] = "anchors",
    model: Annotated[str | None, option(_MODEL_HELP, "NAMES")] = None,
) -> None:
    """Judge explainers beside the self-explaining models."""
    explainers = [registry.find_explainer(name) for name in _split_names(method)]
    build_matrix = partial(choose_comparison_matrix, explainers, _split_names(model))
    _execute_matrix(build_matrix, options, training, compute, reading, [spec.name for spec in explainers])


def rebuild_tables(run_directory: RunDirectory = DEFAULT_RUN_DIRECTORY) -> None:
    """Rebuild every table from the records alone."""
    with open_summary(run_directory) as summary:
        for table in write_tables(run_directory, summary):
            if table.name not in _UNPRINTED_TABLES:
                print(table.format_text())


def rebuild_report(run_directory: RunDirectory = DEFAULT_RUN_DIRECTORY) -> None:
    """Write the figures and one self-contained HTML page."""
    with open_summary(run_directory) as summary:
        print(escape_for_terminal(str(write_report(run_directory, summary, build_tables(summary)))))
