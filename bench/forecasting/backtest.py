"""The backtest: train on a log up to a cutoff, forecast the cases that were open then, and score the forecasts."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from sennbench.forecasting.backtest_evaluation import CaseEvaluation, CutoffEvaluation, MetricScore
from sennbench.forecasting.backtest_scoring import Outcomes, ScoredCases, compute_metrics, score_open_cases
from sennbench.forecasting.forecaster import Classifier
from sennbench.forecasting.model_fitting import AnalyzedLog, ModelFitter, TrainingData
from sennbench.forecasting.path_training import PathTrainingData, score_paths
from sennbench.forecasting.reference_time import KEYWORD_HINT, ReferenceTime
from sennbench.forecasting.task_tables import stack_task_tables
from sennbench.forecasting.training_request import TrainingRequest
from sennbench.forecasting.workload_backtest import find_cutoff_problem, score_workload
from sennbench.forecasting.workload_forecast import Horizon, parse_horizon
from sennbench.logs.read import Source, load_log
from sennbench.model_file import PATH_SPEC
from sennbench.models.data import Log, LogOptions
from sennbench.models.tasks import PredictionTask
from sennbench.models.utils import InputError, ParameterError
from sennbench.registry import DEFAULT_MODEL
from sennbench.settings import Settings
from sennbench.workers.progress import Progress

type Cutoff = str | date | np.datetime64

WORKLOAD_KEY = "workload"  # among the task specs of the results


@dataclass(frozen=True, eq=False)
class Evaluation(CaseEvaluation):
    """The `CutoffEvaluation` of a classification task."""

    task: PredictionTask
    scored: ScoredCases

    method = (
        "At each cutoff, a model was trained on the events up to then, and forecast the cases that were open.",
        "The baseline is a Kaplan-Meier estimate, which uses only the last activity and the time that has passed.",
    )

    @cached_property
    def scores(self) -> dict[str, MetricScore]:
        model_metrics = compute_metrics(self.task, self.scored.truth, self.scored.model)
        baseline_metrics = compute_metrics(self.task, self.scored.truth, self.scored.baseline)
        return {
            name: MetricScore(value, baseline_metrics[name][0], case_count)
            for name, (value, case_count) in model_metrics.items()
        }

    @property
    def subject(self) -> str:
        return self.task.spec

    @property
    def truth(self) -> pd.DataFrame:
        return self.scored.truth

    def pool(self, parts: Sequence[Evaluation]) -> Evaluation:
        return Evaluation(self.task, ScoredCases.concatenate([part.scored for part in parts]))


@dataclass(frozen=True, eq=False)
class BacktestResult:
    model_name: str  # empty for paths and the workload, which have one model each
    log_name: str
    evaluations: dict[ReferenceTime, CutoffEvaluation]  # by ascending cutoff
    notes: tuple[str, ...] = ()  # on the default cutoffs that were skipped

    @cached_property
    def pooled(self) -> CutoffEvaluation:
        evaluations = list(self.evaluations.values())
        return evaluations[-1].pool(evaluations)

    def to_frame(self) -> pd.DataFrame:
        """Return a row per cutoff and metric. `attrs["pooled"]` maps each metric to its scores over all cutoffs."""
        table = pd.DataFrame(
            {
                "cutoff": pd.Timestamp(cutoff.local_time),
                "metric": name,
                **evaluation.scores.get(name, MetricScore())._asdict(),
                "unknown": evaluation.unknown_count,
            }
            for cutoff, evaluation in self.evaluations.items()
            for name in self.pooled.scores
        )
        table.attrs["pooled"] = {name: score._asdict() for name, score in self.pooled.scores.items()}
        return table


def tabulate_backtests(results: dict[str, BacktestResult]) -> pd.DataFrame:
    """Stack the tables of `results`. For several tasks, `attrs["pooled"]` is keyed by task spec, then by metric."""
    tables = {task_spec: result.to_frame() for task_spec, result in results.items()}
    table = stack_task_tables(tables)
    if len(tables) > 1:
        table.attrs["pooled"] = {task_spec: part.attrs["pooled"] for task_spec, part in tables.items()}
    return table


def _convert_timestamp(timestamp: int, log: Log) -> ReferenceTime:
    return ReferenceTime.resolve(pd.Timestamp(timestamp, unit="us", tz=None if log.utc_offsets is None else "UTC"), log)


def _resolve_cutoff(cutoff: Cutoff, log: Log) -> ReferenceTime:
    """Raise ParameterError unless `cutoff` is a time from the first event of `log` to before its last."""
    assert log.timestamps is not None
    try:
        resolved = ReferenceTime() if cutoff is None else ReferenceTime.resolve(cutoff, log)
    except ParameterError as error:
        raise ParameterError("cutoffs", cutoff, error.problem.removesuffix(KEYWORD_HINT)) from None
    if resolved.timestamp is None:
        raise ParameterError("cutoffs", cutoff, "is not a time such as 2024-05-01 or '2024-05-01 14:30'")
    first_timestamp = int(log.timestamps.min())
    last_timestamp = int(log.timestamps.max())
    period = (
        f"the log runs from {_convert_timestamp(first_timestamp, log)} to {_convert_timestamp(last_timestamp, log)}"
    )
    if resolved.timestamp < first_timestamp:
        raise ParameterError("cutoffs", cutoff, f"is too early to train on: {period}")
    if resolved.timestamp >= last_timestamp:
        raise ParameterError("cutoffs", cutoff, f"leaves no later event to score the forecasts against: {period}")
    return resolved


def _evaluate_cutoff(fitter: ModelFitter, data: TrainingData, outcomes: Outcomes, timestamp: int) -> Evaluation:
    # Each cutoff selects its own options, so that its result does not depend on the other cutoffs.
    (checkpoint,) = fitter.fit_as_of_checkpoints([data])
    file = fitter.build_as_of_file(checkpoint, data, with_points=fitter.spec.is_rule_list)
    scored, _ = score_open_cases(outcomes, Classifier(file, fitter.settings.device).explainer, timestamp)
    return Evaluation(checkpoint.task, scored)


def run_backtests(
    log: Log,
    request: TrainingRequest,
    progress: Progress,
    cutoffs: Iterable[Cutoff] = (),
    horizon: Horizon | None = None,
    with_tasks: bool = True,
) -> dict[str, BacktestResult]:
    """Evaluate at `cutoffs` or, if there are none, at the default cutoffs that have enough training data.

    The keys are the task specs of `request` if `with_tasks`, and `WORKLOAD_KEY` if there is a `horizon`.
    """
    if log.timestamps is None:
        raise InputError("a backtest needs timestamps, and the log has none; name their column with --timestamp")
    horizon_seconds = 0.0 if horizon is None else parse_horizon(horizon)
    specs = [*(request.task_specs if with_tasks else ()), *([WORKLOAD_KEY] if horizon_seconds else ())]
    argument_by_cutoff = {_resolve_cutoff(cutoff, log): cutoff for cutoff in cutoffs}
    log = request.prepare_log(log)
    whole = AnalyzedLog.fit(log, request.end_activities)
    fitters = {fitter.settings.predict: fitter for fitter in request.make_fitters(progress)}
    is_open_at_end = whole.analysis.state_at_export.is_open
    outcomes = {spec: Outcomes(log, is_open_at_end, fitter.settings.task) for spec, fitter in fitters.items()}
    default_cutoffs = next(iter(outcomes.values())).list_cutoffs()  # the same for every task
    times = list(argument_by_cutoff) or [_convert_timestamp(timestamp, log) for timestamp in default_cutoffs]

    def evaluate(spec: str, cutoff: ReferenceTime, analyze: Callable[[], AnalyzedLog]) -> CutoffEvaluation | str:
        """Return the evaluation, or else the problem with `cutoff`."""
        assert cutoff.timestamp is not None
        seed = request.settings.seed
        if spec == WORKLOAD_KEY and (problem := find_cutoff_problem(log, cutoff.timestamp, horizon_seconds)):
            return problem
        try:
            analyzed = analyze()
            data = analyzed.prepare_task(fitters[spec].settings) if spec in fitters else None
        except InputError as error:
            if spec in fitters:
                whole.prepare_task(fitters[spec].settings)  # raises if the error is in the task, and not in the cutoff
            return f"is too early to train on: by then, {error}"
        if data:
            return _evaluate_cutoff(fitters[spec], data, outcomes[spec], cutoff.timestamp)
        if spec == PATH_SPEC:
            return score_paths(PathTrainingData(analyzed.analysis, seed), log, is_open_at_end, cutoff.timestamp)
        return score_workload(analyzed.analysis, log, is_open_at_end, cutoff.local_seconds, horizon_seconds, seed)

    evaluations: dict[str, dict[ReferenceTime, CutoffEvaluation]] = {spec: {} for spec in specs}
    notes: dict[str, list[str]] = {spec: [] for spec in specs}
    with progress.stage("backtest", len(times) * len(specs)) as advance:
        for cutoff in sorted(times, key=lambda time: time.timestamp or 0):
            analyze = cache(partial(AnalyzedLog.fit, log, request.end_activities, cutoff.timestamp))
            for spec in specs:
                if not isinstance(result := evaluate(spec, cutoff, analyze), str):
                    evaluations[spec][cutoff] = result
                elif argument_by_cutoff:
                    raise ParameterError("cutoffs", argument_by_cutoff[cutoff], result)
                else:
                    notes[spec].append(f"Skipped the cutoff {cutoff}, which {result}.")
                advance(1, str(cutoff))
    for spec in specs:
        if not evaluations[spec]:
            advice = "name a later one with --cutoff" + (", or a shorter --horizon" if spec == WORKLOAD_KEY else "")
            raise InputError(f"no default cutoff has enough training data; {advice}. {notes[spec][-1]}")
    for note in dict.fromkeys([*log.notes, *(note for spec in specs for note in notes[spec])]):
        progress.log(note)
    return {
        spec: BacktestResult(
            request.spec.name if spec in fitters else "", request.log_name, evaluations[spec], tuple(notes[spec])
        )
        for spec in specs
    }


def backtest(
    log: Source,
    *,
    predict: str | Sequence[str] | None = None,
    horizon: Horizon | None = None,
    cutoffs: Cutoff | Iterable[Cutoff] | None = None,
    model: Any = DEFAULT_MODEL,
    end_activities: str | Sequence[str] = (),
    seed: int = 0,
    profile: str = "standard",
    device: str = "cpu",
    jobs: int | None = None,
    quiet: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """Train as `fit` would have at each of `cutoffs`, and score the forecasts for the cases that were open then.

    Return a row per cutoff and metric: `cutoff`, `metric`, `value`, `baseline` (a Kaplan-Meier estimate for each last
    activity), `cases` (that `value` covers) and `unknown` (forecasts whose outcome the log does not show yet).
    `attrs["pooled"]` has each metric over all cutoffs. By default, the cutoffs are the times when 50, 60, 70 and 80%
    of the cases had begun, as far as they leave time for outcomes. The other parameters are those of `fit`.
    With several questions, the table begins with `question`, and `attrs["pooled"]` is keyed by it.
    `horizon` scores `Model.forecast`, as the question "workload". Without either, `predict` is next-activity.
    """
    settings = Settings(profile=profile, seed=seed, device=device)
    request = TrainingRequest.parse(
        log, Settings.predict if predict is None else predict, model, settings, end_activities, jobs
    )
    if isinstance(cutoffs, str) or not isinstance(cutoffs, Iterable):
        cutoffs = [] if cutoffs is None else [cutoffs]
    event_log = load_log(log, request.configure_reading(LogOptions(**options)))
    with Progress(quiet) as progress:
        with_tasks = predict is not None or horizon is None
        return tabulate_backtests(run_backtests(event_log, request, progress, cutoffs, horizon, with_tasks))
