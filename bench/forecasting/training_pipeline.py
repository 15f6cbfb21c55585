"""From a log to a model that is evaluated and ready to use."""

import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from sennbench.forecasting.backtest_scoring import Outcomes
from sennbench.forecasting.batch_explanation import BatchExplainer, ExplainOptions
from sennbench.forecasting.forecaster import Classifier
from sennbench.forecasting.holdout import compute_reference_score, evaluate_holdout
from sennbench.forecasting.model import Model
from sennbench.forecasting.model_fitting import AnalyzedLog, ModelFitter, TrainingData
from sennbench.forecasting.path_training import PathTrainingData, fit_paths_without_timestamps, report_path_backtest
from sennbench.forecasting.process_match import encode_transitions
from sennbench.forecasting.training_backtest import choose_as_of_times, evaluate_on_open_cases
from sennbench.forecasting.training_request import TrainingRequest
from sennbench.logs.read import Source, load_log
from sennbench.model_file import PATH_SPEC, HoldoutReport, ModelBundle, ModelFile
from sennbench.model_file.redaction import report_redactions
from sennbench.models.data import Log, LogOptions
from sennbench.models.landmarking.survival_analysis import split_validation
from sennbench.models.simulation import WorkloadModel
from sennbench.models.survival import CaseCompletionModel, CaseStatus
from sennbench.models.training import build_full_dataset, split_for_benchmark, split_holdout
from sennbench.models.utils import InputError, ParameterError, escape_lines, format_names
from sennbench.registry import DEFAULT_MODEL, REFERENCE_MODEL
from sennbench.settings import Settings
from sennbench.workers.progress import Progress


class _TrainedTask(NamedTuple):
    file: ModelFile
    evaluate: Callable[[], HoldoutReport | None]


@dataclass(frozen=True)
class TrainingPipeline:
    """Per task, trains a model on the whole log, and evaluates another that was trained without the latest events."""

    log: Log
    request: TrainingRequest
    progress: Progress
    uses_paper_split: bool = False  # split as the experiment does, and do not refit

    @property
    def _explain_options(self) -> ExplainOptions:
        return ExplainOptions(self.request.settings.seed, self.request.job_count, self.progress)

    def _start_task[T](self, function: Callable[[], T]) -> Callable[[], T]:
        """Return a getter of the result. LightGBM and NumPy release the GIL, so a thread uses the second core."""
        if self.request.job_count == 1:
            return function
        pool = ThreadPoolExecutor(1)
        future = pool.submit(function)
        pool.shutdown(wait=False)
        return future.result

    def _log_summary(self, statuses: np.ndarray | None) -> None:
        for note in self.log.notes:
            self.progress.log(note)
        report_redactions(self.log, self.progress.log)
        if statuses is not None:
            running, overdue, dormant, finished = np.bincount(statuses, minlength=len(CaseStatus))
            self.progress.log(
                f"At the export, {finished:,} cases were finished, {dormant:,} dormant (idle for so long that they "
                f"count as over) and {running + overdue:,} still open."
            )
        if self.log.unused_columns:
            columns = format_names(self.log.unused_columns, 8)
            self.progress.log(f"Not used: the columns {columns}. See bench inspect, and add one with --attribute.")

    def _train_with_holdout(self, fitter: ModelFitter, completion: CaseCompletionModel) -> _TrainedTask:
        settings = fitter.settings
        task = settings.task
        max_train_cases = settings.get_limits().max_train_cases
        if self.uses_paper_split and not self.request.end_activities:
            full = holdout = split_for_benchmark(self.log, task, max_train_cases)
        else:
            full = build_full_dataset(completion, task)  # first, so that an error about the task counts all cases
            holdout = split_holdout(completion, task, max_train_cases)
            full = holdout if self.uses_paper_split else full
        compute_score = partial(compute_reference_score, holdout, settings.seed)
        get_reference_score = self._start_task(compute_score) if fitter.spec.is_rule_list else None
        holdout_checkpoint, final_checkpoint = fitter.fit_checkpoints(holdout, [holdout, full])

        def evaluate() -> HoldoutReport:
            model = Classifier(fitter.build_file(holdout_checkpoint, holdout, completion), settings.device)
            report = evaluate_holdout(model.explainer, holdout, self._explain_options)
            return replace(report, reference_score=get_reference_score() if get_reference_score else None)

        return _TrainedTask(fitter.build_file(final_checkpoint, full, completion), evaluate)

    def _fit_reference_model(self, settings: Settings, data: TrainingData) -> BatchExplainer:
        fitter = ModelFitter(REFERENCE_MODEL, settings, self.progress)
        config = replace(REFERENCE_MODEL.recipe, seed=settings.seed)
        checkpoint = REFERENCE_MODEL.fit(split_validation(data.dataset), config)
        return Classifier(fitter.build_as_of_file(checkpoint, data, with_points=False)).explainer

    def _train_with_backtest(
        self, fitter: ModelFitter, final: TrainingData, analyze_until: Callable[[int], AnalyzedLog]
    ) -> _TrainedTask:
        settings = fitter.settings
        outcomes = Outcomes(self.log, final.analysis.state_at_export.is_open, settings.task)
        as_of_times = choose_as_of_times(outcomes)
        try:
            early = analyze_until(as_of_times[0]).prepare_task(settings)
        except InputError as error:
            self.progress.log(f"The log is too short for a backtest. At an earlier date, {error}")
            return _TrainedTask(fitter.build_as_of_file(fitter.fit_as_of_checkpoints([final])[0], final), lambda: None)
        fit_reference = partial(self._fit_reference_model, settings, early)
        get_reference = self._start_task(fit_reference) if fitter.spec.is_rule_list else None
        early_checkpoint, final_checkpoint = fitter.fit_as_of_checkpoints([early, final])

        def evaluate() -> HoldoutReport | None:
            explainer = Classifier(fitter.build_as_of_file(early_checkpoint, early), settings.device).explainer
            return evaluate_on_open_cases(outcomes, explainer, as_of_times, self._explain_options, get_reference)

        return _TrainedTask(fitter.build_as_of_file(final_checkpoint, final), evaluate)

    def _train_tasks(self, analyze_until: Callable[[int | None], AnalyzedLog]) -> list[_TrainedTask]:
        fitters = self.request.make_fitters(self.progress)
        end_activities = self.request.end_activities
        if self.uses_paper_split or self.log.timestamps is None:
            completion = CaseCompletionModel.from_end_activities(self.log, end_activities)
            trained = [self._train_with_holdout(fitter, completion) for fitter in fitters]
            self._log_summary(None if self.uses_paper_split else completion.get_statuses())
            return trained
        whole = analyze_until(None)
        finals = [whole.prepare_task(fitter.settings) for fitter in fitters]  # an invalid task fails before any fit
        self._log_summary(whole.analysis.state_at_export.statuses)
        return [self._train_with_backtest(*pair, analyze_until) for pair in zip(fitters, finals, strict=True)]

    def _add_simulation_models(
        self, bundle: ModelBundle, analyze_until: Callable[[int | None], AnalyzedLog]
    ) -> ModelBundle:
        has_paths = PATH_SPEC in self.request.task_specs
        if bundle.files[0].as_of_model:
            analysis = analyze_until(None).analysis
            paths = PathTrainingData(analysis, self.request.settings.seed).model if has_paths else None
            return replace(bundle, workload=WorkloadModel.fit(analysis), paths=paths)
        if not has_paths:
            return bundle
        completion = CaseCompletionModel.from_end_activities(self.log, self.request.end_activities)
        return replace(bundle, paths=fit_paths_without_timestamps(bundle.files[0].make_prefixes(self.log), completion))

    def _evaluate_paths(self, analyze_until: Callable[[int | None], AnalyzedLog]) -> HoldoutReport | None:
        if self.log.timestamps is None:
            return None
        is_open = analyze_until(None).analysis.state_at_export.is_open
        as_of_times = choose_as_of_times(Outcomes(self.log, is_open, self.request.task_settings[0].task))
        try:
            early = PathTrainingData(analyze_until(as_of_times[0]).analysis, self.request.settings.seed)
            return report_path_backtest(early, self.log, is_open, as_of_times)
        except InputError:  # the log is too short, which the classifier's training has reported
            return None

    def run(self, warn: Callable[[str], None], on_trained: Callable[[ModelBundle], None] = lambda _: None) -> Model:
        """`on_trained` receives the final models before the evaluation, so that a failure there cannot lose them."""
        if self.uses_paper_split and PATH_SPEC in self.request.task_specs:
            raise ParameterError(
                "predict", PATH_SPEC, "is no task of the paper's split; give a LOG, and not --datasets"
            )
        log = self.log if self.uses_paper_split else self.request.prepare_log(self.log)
        pipeline = replace(self, log=log)
        analyze_until = cache(partial(AnalyzedLog.fit, log, self.request.end_activities))
        trained = pipeline._train_tasks(analyze_until)
        transitions = np.stack(np.unique_counts(encode_transitions(trained[0].file, log)))
        bundle = ModelBundle(tuple(task.file for task in trained), self.request.task_specs, transitions)
        bundle = pipeline._add_simulation_models(bundle, analyze_until)
        on_trained(bundle)

        def try_evaluation(evaluate: Callable[[], HoldoutReport | None]) -> HoldoutReport | None:
            try:
                return evaluate()
            except Exception as error:
                warn(escape_lines(f"The model is trained, but measuring it failed: {type(error).__name__}: {error}"))
                return None

        files = tuple(replace(file, holdout_report=try_evaluation(evaluate)) for file, evaluate in trained)
        path_report = try_evaluation(partial(pipeline._evaluate_paths, analyze_until)) if bundle.paths else None
        return Model(replace(bundle, files=files, path_report=path_report), self.request.settings.device)


def fit(
    log: Source,
    seed: int = 0,
    *,
    model: Any = DEFAULT_MODEL,
    predict: str | Sequence[str] = "next-activity",
    end_activities: str | Sequence[str] = (),
    profile: str = "standard",
    device: str = "cpu",
    jobs: int | None = None,
    quiet: bool = False,
    **options: Any,
) -> Model:
    """Train on a log, a DataFrame or a file. `options` are those of `read_log`, such as `attributes`.

    `predict` is next-activity, reaches:ACTIVITY, repeats:ACTIVITY, late:30d, late:10bd, late:COLUMN, remaining-time
    or path, or a list of them. Which cases are complete is estimated from the log; `end_activities` names activities
    that are known to end one. The result's `held_out` has its metrics.
    """
    settings = Settings(profile=profile, seed=seed, device=device)
    request = TrainingRequest.parse(log, predict, model, settings, end_activities, jobs)
    event_log = load_log(log, request.configure_reading(LogOptions(**options)))
    with Progress(quiet) as progress:
        trained = TrainingPipeline(event_log, request, progress).run(warnings.warn)
        progress.log(trained.describe())
    return trained
