"""The whole experiment. Each dataset and estimator has a thread that runs its stages; all share one executor."""

import contextlib
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import pandas as pd

from sennbench.baselines.predictors.ngram import predict_baseline
from sennbench.experiment import record_builders
from sennbench.experiment.cache import ResultCache
from sennbench.experiment.calibration import Calibration, estimate_overhead_seconds
from sennbench.experiment.plan import Plan, format_plan, list_remaining_steps
from sennbench.experiment.run_matrix import RunMatrix, get_size_reference, group_by_estimator, list_paired_methods
from sennbench.experiment.scoring import compute_scores
from sennbench.experiment.stages import DatasetExperiment, ExplanationResults
from sennbench.experiment.worker_tasks import FittedModel, PairedMethods, Predictions
from sennbench.models.data import Log
from sennbench.models.training import EstimatorConfig
from sennbench.models.utils import InputError, ParameterError, write_atomically
from sennbench.records import ModelRecord, Records, RecordWriter, check_records_readable
from sennbench.registry import BASELINE_MODEL, ExplainerSpec, ModelSpec
from sennbench.settings import Settings
from sennbench.training import count_remaining_steps
from sennbench.workers.executors import DaskExecutor, Executor, LocalExecutor, run_in_threads
from sennbench.workers.progress import Progress
lazy from sennbench.models.estimators.neural.trainer import check_device

CACHE_DIRECTORY = "store"


def _add_dataset_name(error: Exception, name: str) -> Exception:
    if isinstance(error, ParameterError):
        return ParameterError(error.parameter, error.value, f"on {name} {error.problem}")
    return InputError(f"{name}: {error}") if isinstance(error, InputError) else error


class _ModelExchange:
    """Passes the first seed's fitted models between the threads of one dataset, for the paired timings."""

    def __init__(self, run_matrix: RunMatrix) -> None:
        self._run_matrix = run_matrix
        self._futures = {spec: Future[FittedModel | None]() for spec in run_matrix}

    def publish_model(self, spec: ModelSpec, model: FittedModel | None) -> None:
        """Only the first call for `spec` has an effect. None means that its training failed."""
        if not self._futures[spec].done():
            self._futures[spec].set_result(model)

    def wait_for_paired_methods(self, spec: ModelSpec, explainer: ExplainerSpec) -> PairedMethods:
        return {
            method.get_timing_column(model.checkpoint.weights_digest): (model, method)
            for other, method in list_paired_methods(self._run_matrix, spec, explainer)
            if (model := self._futures[other].result())
        }


def _evaluate_explainers(
    experiment: DatasetExperiment,
    writer: RecordWriter,
    predictions: dict[FittedModel, Predictions],
    explainers: list[ExplainerSpec],
    exchange: _ModelExchange,
) -> None:
    """`predictions` has the model of each seed."""
    spec = next(iter(predictions)).spec
    size_references: dict[FittedModel, ExplanationResults] = {}
    for explainer in explainers:
        rows: list[dict] = []
        error_counts = Counter[str | None]()
        for index, (model, prediction) in enumerate(experiment.select_seeds(explainer, list(predictions.items()))):
            size_reference = size_references[model] if explainer.matches_size else None
            paired_methods = exchange.wait_for_paired_methods(spec, explainer) if index == 0 else None
            results = experiment.explain(explainer, model, size_reference, paired_methods)
            if explainer.name == get_size_reference(spec):
                size_references[model] = results
            arguments = explainer, model, prediction.decisions, results
            rows += record_builders.build_explanation_rows(experiment, *arguments, experiment.verify(*arguments))
            error_counts.update(result.detail for result in results.values() if result.status == "error")
        if rows:
            writer.write_explanations(spec.name, pd.DataFrame(rows))
        for detail, count in error_counts.most_common(1):
            message = f"{explainer.name} failed on {error_counts.total()} instances; {count} × {detail}"
            if explainer.is_builtin and not spec.is_builtin:
                raise InputError(f"explaining {spec.name}: {message}")
            experiment.progress.log(f"{experiment.name}: {message}")


def _evaluate_baseline(experiment: DatasetExperiment, writer: RecordWriter) -> None:
    """The baseline has no weights, and does not depend on the seed."""
    scores = compute_scores(experiment.dataset, predict_baseline(experiment.dataset, experiment.dataset.test))
    accuracy = record_builders.build_accuracy_rows({experiment.settings.seed: scores})
    writer.write_model(ModelRecord(name=BASELINE_MODEL, weights_digest=None), accuracy)


def _evaluate_group(
    experiment: DatasetExperiment,
    writer: RecordWriter,
    group: RunMatrix,
    rank: int,
    errors: list[Exception],
    exchange: _ModelExchange,
) -> None:
    """Train, score and explain the models of one estimator."""
    try:
        for notice in filter(None, (spec.get_notice(experiment.dataset) for spec in group)):
            experiment.progress.log(f"{experiment.name}: {notice}")
        selection = experiment.make_trainer(next(iter(group)), rank).select(experiment.dataset, list(group))
        for spec in group:
            exchange.publish_model(spec, experiment.make_fitted_model(spec, selection.checkpoints[spec.name]))
    finally:
        for spec in group:
            exchange.publish_model(spec, None)

    def evaluate_models_with_config(config: EstimatorConfig) -> None:
        """The models share their weights, so evaluating them sequentially reuses the cached results."""
        for spec in (spec for spec in group if selection.configs[spec.name] == config):
            models = experiment.fit_models(spec, experiment.list_seeded_configs(spec, config))
            record = record_builders.build_model_record(experiment, models[0], selection)
            predictions = {model: experiment.predict(model) for model in models}
            scores = {model.checkpoint.seed: prediction.scores for model, prediction in predictions.items()}
            writer.write_model(record, record_builders.build_accuracy_rows(scores))
            _evaluate_explainers(experiment, writer, predictions, group[spec], exchange)
            experiment.progress.log(f"{experiment.name}: {spec.name} is done")

    configs = dict.fromkeys(selection.configs.values())
    errors += run_in_threads([partial(evaluate_models_with_config, config) for config in configs])


@dataclass
class Experiment:
    log_loaders: dict[str, Callable[[], Log]]
    run_matrix: RunMatrix
    settings: Settings
    run_directory: Path
    job_count: int | None = None
    scheduler: str | None = None
    quiet: bool = False
    errors: list[Exception] = field(default_factory=list)
    records: Records = field(default_factory=Records)  # of this run only
    finished_datasets: list[str] = field(default_factory=list)

    def _build_plan(self, executor: Executor, progress: Progress, is_dry_run: bool) -> Plan:
        check_records_readable(self.run_directory)
        cache = ResultCache(self.run_directory / CACHE_DIRECTORY, progress.log)
        experiments: list[DatasetExperiment] = []
        for index, (name, load_log) in enumerate(self.log_loaders.items()):
            log = None
            try:
                log = load_log()
                experiment = DatasetExperiment(name, log, self.settings, cache, executor, progress, index, is_dry_run)
                if not experiment.instances:
                    case_count = experiment.limits.test_case_count
                    raise InputError(f"its first {case_count} test cases have no prefix that can be scored")
                experiments.append(experiment)
            except InputError as error:
                self.errors.append(error if log is None else _add_dataset_name(error, name))  # a loader names its file
                if len(self.log_loaders) > 1:
                    progress.log(f"Leaving out {name}; the reason follows at the end.")
        return {
            experiment: list_remaining_steps(
                experiment, self.run_matrix, Calibration(experiment) if is_dry_run else None
            )
            for experiment in experiments
        }

    def _count_training_steps(self, group: RunMatrix) -> int:
        configs = {*spec.list_candidates(self.settings) for spec in group}
        return sum(count_remaining_steps(config, None) for config in configs)

    def _run_dataset(self, experiment: DatasetExperiment, plan: Plan, on_dataset_finished: Callable[[], None]) -> None:
        writer = RecordWriter(self.run_directory, record_builders.build_dataset_record(experiment), self.records)
        errors: list[Exception] = []
        # The longest training starts first, so that the shorter ones fill the cores at the end.
        groups = sorted(group_by_estimator(self.run_matrix), key=self._count_training_steps, reverse=True)
        exchange = _ModelExchange(self.run_matrix)
        chains = [
            partial(_evaluate_group, experiment, writer, group, rank, errors, exchange)
            for rank, group in enumerate(groups)
        ]
        errors += run_in_threads([*chains, partial(_evaluate_baseline, experiment, writer)])
        self.errors += [_add_dataset_name(error, experiment.name) for error in errors]
        self.finished_datasets.append(experiment.name)
        if any(steps and other.name not in self.finished_datasets for other, steps in plan.items()):
            on_dataset_finished()

    def describe_plan(self) -> str:
        """Describe the remaining work and estimate its duration, without writing anything."""
        with contextlib.closing(LocalExecutor(self.job_count)) as executor:
            plan = self._build_plan(executor, Progress(self.quiet), is_dry_run=True)
        overhead_seconds = estimate_overhead_seconds(executor.job_count) if any(plan.values()) else 0
        return format_plan(plan, executor.job_count, overhead_seconds=overhead_seconds)

    def run(self, on_dataset_finished: Callable[[], None]) -> None:
        """Run every dataset. One that fails does not stop the others: its error is kept for `raise_errors`.

        `on_dataset_finished` is called only while another dataset has work left.
        """
        if self.settings.device != "cpu" and not self.scheduler:  # otherwise only the workers import torch
            check_device(self.settings.device)
        local_executor = LocalExecutor(self.job_count)
        executor = DaskExecutor(self.scheduler) if self.scheduler else local_executor
        with contextlib.closing(executor), Progress(self.quiet) as progress:
            if plan := self._build_plan(executor, progress, is_dry_run=False):
                if not (self.run_directory / CACHE_DIRECTORY).exists():  # also fails early if --out is not writable
                    write_atomically(self.run_directory / CACHE_DIRECTORY / ".gitignore", "*\n")
                progress.log(format_plan(plan, local_executor.job_count, is_brief=True))
                chains = [partial(self._run_dataset, experiment, plan, on_dataset_finished) for experiment in plan]
                self.errors += run_in_threads(chains)

    def raise_errors(self) -> None:
        """Raise the first unexpected exception, or else one InputError with every distinct message."""
        for error in self.errors:
            if not isinstance(error, InputError):
                raise error
        if messages := dict.fromkeys(map(str, self.errors)):
            raise self.errors[0] if len(messages) == 1 else InputError("\n".join(messages))
