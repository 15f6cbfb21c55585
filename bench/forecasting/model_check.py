"""`bench check`: a backtest of a trained model on the events after its training."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from sennbench.forecasting.backtest_scoring import (
    MAX_UNKNOWN_FRACTION,
    QUANTILE_COLUMNS,
    Outcomes,
    ScoredCases,
    compute_metric_terms,
    compute_metrics,
    score_open_cases,
)
from sennbench.forecasting.check_result import CheckResult, MetricCheck
from sennbench.forecasting.drift_tests import TOLERANCES, detect_deterioration
from sennbench.forecasting.forecaster import Classifier
from sennbench.forecasting.model_age import ModelAge
from sennbench.forecasting.predictions import predict_cases
from sennbench.forecasting.process_match import (
    count_unseen_activities,
    describe_process_mismatch,
    encode_activities,
    encode_transitions,
)
from sennbench.forecasting.reference_time import ReferenceTime
from sennbench.model_file import ModelBundle
from sennbench.models.data import DAY, MICROSECONDS_PER_SECOND, Log

AS_OF_COUNT = 8
MAX_SCORED_CASE_COUNT = 5000
MAX_OPEN_FRACTION = 0.95  # above it, the export is taken to omit the finished cases


class _Period(NamedTuple):
    """The cases that were active since training."""

    log: Log
    is_open_at_end: np.ndarray  # (cases,)
    as_of_times: list[int]
    end_time: int


def _check_novelty(bundle: ModelBundle, log: Log, is_new: np.ndarray) -> list[MetricCheck]:
    """Test the share of the events in `is_new` whose activity, or whose step from the previous one, is unseen."""
    file = bundle.files[0]
    cases = pd.Series(log.event_case_indices)
    samples = {"unseen_activity_share": (pd.Series(encode_activities(file, log) < 0)[is_new], 0.0)}
    if bundle.transitions is not None and bundle.transitions.size:
        codes, counts = bundle.transitions
        is_unseen = ~np.isin(encode_transitions(file, log), codes)
        terms = pd.Series(is_unseen, np.flatnonzero(log.positions > 1))
        samples["unseen_step_share"] = terms[is_new[terms.index]], (counts == 1).sum() / counts.sum()  # Good-Turing
    return [
        MetricCheck(
            None,
            metric,
            value=terms.mean(),
            at_training=reference,
            cases=cases[terms.index].nunique(),
            is_worse=detect_deterioration(metric, terms.astype(float), cases, reference),
        )
        for metric, (terms, reference) in samples.items()
        if len(terms)
    ]


def _select_period(classifier: Classifier, log: Log, start_time: int) -> _Period:
    assert log.timestamps is not None
    end_time = int(log.timestamps.max())
    is_open_at_end = predict_cases(classifier.explainer, log, ReferenceTime(end_time)).state.is_open
    is_active = is_open_at_end | (log.timestamps[log.last_event_indices] > start_time)
    start_time = max(start_time, int(log.timestamps.min()))
    was_open = predict_cases(classifier.explainer, log, ReferenceTime(start_time)).state.is_open
    is_active[: len(was_open)] |= was_open  # truncation keeps the earliest cases, in order
    is_active[np.random.default_rng(0).permutation(np.flatnonzero(is_active))[MAX_SCORED_CASE_COUNT:]] = False
    log = log.keep_events(is_active[log.event_case_indices])
    assert log.timestamps is not None
    times = np.linspace(max(start_time, log.timestamps.min()), end_time, AS_OF_COUNT, endpoint=False)
    return _Period(log, is_open_at_end[is_active], np.unique(np.ceil(times).astype(int)).tolist(), end_time)


def _compute_wait_terms(period: _Period, truth: pd.DataFrame, forecasts: pd.DataFrame) -> dict[str, pd.Series]:
    """Count a forecast once the quantile that it is compared with has passed, so that censoring hides no delay."""
    assert period.log.timestamps is not None
    follow_up_times = (period.end_time - period.log.timestamps[truth["event"]]) / MICROSECONDS_PER_SECOND
    may_move = truth["is_forecast"] & (truth["moves"] != 0)
    waits = truth["wait"].fillna(np.inf)
    low, median, high = (forecasts[f"wait_{name}"] for name in QUANTILE_COLUMNS)
    return {
        "wait_range_coverage": waits.between(np.floor(low), high)[may_move & (high <= follow_up_times)].astype(float),
        "wait_over_median": (waits > median)[may_move & (median <= follow_up_times)].astype(float),
    }


def _check_task(classifier: Classifier, period: _Period) -> list[MetricCheck]:
    task = classifier.task
    outcomes = Outcomes(period.log, period.is_open_at_end, task)
    parts = [score_open_cases(outcomes, classifier.explainer, as_of)[0] for as_of in period.as_of_times]
    report = classifier.file.holdout_report
    references = dict(report.scores) if report else {}
    reference_count = (report and report.case_count) or np.inf

    def check_terms(metric: str, scored: ScoredCases, terms: pd.Series, baseline: float) -> MetricCheck:
        reference = references.get(metric, np.nan)
        is_worse = detect_deterioration(metric, terms, scored.truth["case"], reference, reference_count)
        return MetricCheck(task.spec, metric, terms.mean(), baseline, reference, len(terms), is_worse)

    checks = []
    # The outcomes that are known soon are those of fast cases, so an as-of time counts only once most are known.
    if resolved := [
        part
        for part in parts
        if part.is_scored.any()
        and part.truth["is_unknown"].sum() <= MAX_UNKNOWN_FRACTION * part.truth["is_forecast"].sum()
    ]:
        scored = ScoredCases.concatenate(resolved)
        terms = compute_metric_terms(task, scored.truth, scored.model)
        metrics = compute_metrics(task, scored.truth, scored.model)
        baselines = {name: value for name, (value, _) in compute_metrics(task, scored.truth, scored.baseline).items()}
        for metric, (value, count) in metrics.items():
            if metric.startswith(("wait_", "open_")):
                continue
            if metric in TOLERANCES:
                checks.append(check_terms(metric, scored, terms[metric], baselines[metric]))
            else:
                checks.append(
                    MetricCheck(task.spec, metric, value, baselines[metric], references.get(metric, np.nan), count)
                )
        if "real_rate" in metrics:
            gaps = (scored.truth["label"] - scored.model["probability"])[scored.is_scored]
            references["rate_gap"] = abs(references.get("real_rate", np.nan) - references.get("stated_rate", np.nan))
            baseline_gap = abs(baselines["real_rate"] - baselines["stated_rate"])
            checks.append(check_terms("rate_gap", scored, gaps * np.sign(gaps.mean()), baseline_gap))
    scored = ScoredCases.concatenate(parts)
    baseline_terms = _compute_wait_terms(period, scored.truth, scored.baseline)
    for metric, values in _compute_wait_terms(period, scored.truth, scored.model).items():
        if len(values):
            checks.append(check_terms(metric, scored, values, baseline_terms[metric].mean()))
    return checks


def check_model(bundle: ModelBundle, classifiers: list[Classifier], log: Log) -> CheckResult:
    """Score each of `classifiers` on the days of `log` after the last day of training."""
    file = bundle.files[0]
    age = ModelAge.measure(file, log)
    is_new = np.ones(len(log.activity_codes), bool)
    start_time = None
    if age.last_training_day is not None and log.timestamps is not None:
        start_time = (age.last_training_day + 1) * DAY * MICROSECONDS_PER_SECOND
        is_new = log.timestamps >= start_time
    if mismatch := describe_process_mismatch(bundle, log):
        return CheckResult(age, int(is_new.sum()), count_unseen_activities(file, log), mismatch=mismatch)
    checks = _check_novelty(bundle, log, is_new)
    notes = []
    if start_time is None or not (file.as_of_model and file.as_of_model.baseline):
        notes.append(
            "The forecasts are not scored, because the log has no timestamps or an older sennbench wrote the model."
        )
    elif is_new.any():
        period = _select_period(classifiers[0], log, start_time)
        if period.is_open_at_end.mean() > MAX_OPEN_FRACTION:
            notes.append(
                "The forecasts are not scored, because hardly any case in this log has finished since training. "
                "Export the finished cases too, or check again later."
            )
        else:
            for classifier in classifiers:
                checks += (task_checks := _check_task(classifier, period))
                if all(check.is_worse is None or check.metric.startswith("wait_") for check in task_checks):
                    cause = (
                        "too few outcomes are known yet"
                        if classifier.file.holdout_report
                        else "it has no scores from training"
                    )
                    notes.append(f"The answers to {classifier.task.spec} are not tested, because {cause}.")
    return CheckResult(age, int(is_new.sum()), count_unseen_activities(file, log, is_new), tuple(checks), tuple(notes))
