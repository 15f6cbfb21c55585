"""Scoring of the forecasts for the cases that were open at an as-of time, against the log's later events."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from sennbench.forecasting.batch_explanation import BatchExplainer
from sennbench.forecasting.predictions import CasePredictions, predict_cases
from sennbench.forecasting.reference_time import ReferenceTime
from sennbench.models.data import DAY, Log
from sennbench.models.survival import INTERVAL_LEVELS, CaseCompletionModel, CaseState
from sennbench.models.tasks import PredictionTask
from sennbench.models.tasks.binary_outcome import BinaryOutcomeTask
from sennbench.models.tasks.decision_rules import to_binary_probabilities
from sennbench.models.tasks.remaining_time import RemainingTimeTask

CUTOFF_FRACTIONS = (0.5, 0.6, 0.7, 0.8)  # of the cases, that have begun by each default cutoff
MAX_UNKNOWN_FRACTION = 0.25  # of the cases that are open at a default cutoff and still are at the end of the log
QUANTILE_COLUMNS = ("low", "median", "high")


@dataclass(frozen=True, eq=False)
class Outcomes:
    """What the whole log shows about each of its cases."""

    log: Log
    is_open_at_end: np.ndarray  # (cases,)
    task: PredictionTask

    @cached_property
    def labels(self) -> np.ndarray:
        """(events,) as if every case were complete."""
        return self.task.compute_labels(CaseCompletionModel(self.log, assume_completed=True)).values

    def list_cutoffs(self) -> list[int]:
        """Return those of the default cutoffs that leave time for most outcomes; at least the first."""
        timestamps = self.log.timestamps
        assert timestamps is not None
        starts, ends = timestamps[self.log.case_offsets[:-1]], timestamps[self.log.last_event_indices]
        cutoffs = list(dict.fromkeys(int(starts[int(fraction * len(starts))]) for fraction in CUTOFF_FRACTIONS))

        def leaves_time(cutoff: int) -> bool:
            was_open = (starts <= cutoff) & ((ends > cutoff) | self.is_open_at_end)
            return (self.is_open_at_end & was_open).sum() <= MAX_UNKNOWN_FRACTION * was_open.sum()

        return [cutoff for cutoff in cutoffs if leaves_time(cutoff)] or cutoffs[:1]


@dataclass(frozen=True, eq=False)
class ScoredCases:
    """Three tables with a row per case and as-of time."""

    truth: pd.DataFrame
    model: pd.DataFrame
    baseline: pd.DataFrame

    @classmethod
    def concatenate(cls, parts: list[ScoredCases]) -> ScoredCases:
        tables = zip(*((part.truth, part.model, part.baseline) for part in parts), strict=True)
        return cls(*(pd.concat(table, ignore_index=True) for table in tables))

    @property
    def is_scored(self) -> pd.Series:
        """The cases that the model forecast, and whose outcome the log shows."""
        return self.truth["is_forecast"] & self.truth["label"].notna()


def _tabulate_forecasts(
    task: PredictionTask, state: CaseState, probabilities: np.ndarray, waits: np.ndarray
) -> pd.DataFrame:
    columns = {
        "is_open": state.is_open,
        **{f"wait_{name}": wait for name, wait in zip(QUANTILE_COLUMNS, waits.T, strict=True)},
    }
    if isinstance(task, RemainingTimeTask):
        return pd.DataFrame(
            columns | dict(zip(QUANTILE_COLUMNS, task.predict_interval(probabilities, state.idle_times), strict=True))
        )
    if isinstance(task, BinaryOutcomeTask):
        return pd.DataFrame(columns | {"probability": probabilities[:, 1]})
    return pd.DataFrame(columns | {"probability": probabilities.max(axis=1), "decision": probabilities.argmax(axis=1)})


def _tabulate_truth(outcomes: Outcomes, explainer: BatchExplainer, predictions: CasePredictions) -> pd.DataFrame:
    log, task = outcomes.log, predictions.task
    cases = np.arange(len(predictions.log.case_ids))  # truncation keeps the earliest cases, in order
    events = log.case_offsets[cases] + predictions.log.lengths - 1
    moves = log.has_next_event[events]
    is_known = ~outcomes.is_open_at_end[cases]
    labels = outcomes.labels[events]
    if isinstance(task, BinaryOutcomeTask):
        is_known |= labels == 1
    elif isinstance(task, RemainingTimeTask):
        labels = np.where(moves, labels, np.nan)  # it is forecast for a case that goes on
    else:  # an activity that the model has not seen matches no decision
        is_known |= moves
        code_by_name = predictions.state.prefixes.schema.activity.code_by_name
        codes = np.array([code_by_name.get(name, -1) for name in explainer.file.map_activity_names(log)] + [0])
        codes = np.where(codes < task.terminal_class, codes, -1)
        labels = np.where(moves, codes[labels.astype(int)], task.terminal_class)
    is_forecast = predictions.state.is_open.copy()
    for outcome in task.find_known_outcomes(predictions.state):
        is_forecast &= ~outcome.mask
    return pd.DataFrame(
        {
            "case": cases,
            "event": events,
            "idle_time": predictions.state.idle_times,
            "stated_decision": predictions.forecast.decisions,
            "moves": np.where(moves | ~outcomes.is_open_at_end[cases], moves, np.nan),
            "wait": np.where(moves, log.waiting_times[events], np.nan),
            "is_forecast": is_forecast,
            "is_unknown": is_forecast & ~is_known,
            "label": np.where(is_known, labels, np.nan),
        }
    )


def score_open_cases(outcomes: Outcomes, explainer: BatchExplainer, as_of: int) -> tuple[ScoredCases, CasePredictions]:
    """Forecast at `as_of`, with a model and its baseline, whose training log must end by then."""
    as_of_model = explainer.file.as_of_model
    assert as_of_model and as_of_model.baseline
    predictions = predict_cases(explainer, outcomes.log, ReferenceTime(as_of))
    task, state = predictions.task, predictions.state
    model = _tabulate_forecasts(task, state, predictions.forecast.probabilities, predictions.waiting_intervals)
    if isinstance(task, RemainingTimeTask):  # as stated, after rounding and the band's limits
        names = ("remaining_low", "remaining_time", "remaining_high")
        model[list(QUANTILE_COLUMNS)] = np.column_stack(
            [predictions.forecast.columns[name] / np.timedelta64(1, "s") for name in names]
        )
    status_model = as_of_model.baseline.status_model
    baseline_state = status_model.get_state(state.prefixes)
    assert baseline_state.strata is not None
    probabilities = as_of_model.baseline.outcome_model.predict_proba(task, baseline_state)
    waits = status_model.curves.predict_intervals(baseline_state.strata, state.idle_times)
    baseline = _tabulate_forecasts(
        task, baseline_state, task.constrain_probabilities(probabilities, baseline_state), waits
    )
    week = status_model.working_week  # the baseline respects it too
    for columns in ([prefix + name for name in QUANTILE_COLUMNS] for prefix in ("wait_", "")):
        if columns[0] in baseline:
            intervals = baseline[columns].to_numpy()
            baseline[columns] = week.move_intervals(predictions.last_event_times, intervals, state.idle_times)
    return ScoredCases(_tabulate_truth(outcomes, explainer, predictions), model, baseline), predictions


def _compute_interval_terms(observed: pd.Series, forecasts: pd.DataFrame, prefix: str) -> dict[str, pd.Series]:
    low, median, high = (forecasts[prefix + name] for name in QUANTILE_COLUMNS)
    errors = [
        (level, observed - quantile) for level, quantile in zip(INTERVAL_LEVELS, (low, median, high), strict=True)
    ]
    return {
        f"{prefix}pinball_days": sum(np.maximum(level * error, (level - 1) * error) for level, error in errors)
        / 3
        / DAY,
        f"{prefix}mae_days": (observed - median).abs() / DAY,
        f"{prefix}range_coverage": (np.floor(low) <= observed) & (observed <= high),
    }


def compute_metric_terms(task: PredictionTask, truth: pd.DataFrame, forecasts: pd.DataFrame) -> dict[str, pd.Series]:
    """Return, for each metric that is a mean, its term for each case that it covers. The primary one is first."""
    is_scored = truth["is_forecast"] & truth["label"].notna()
    labels, scored = truth["label"][is_scored], forecasts[is_scored]
    if isinstance(task, RemainingTimeTask):
        terms = _compute_interval_terms(labels, scored, "")
    elif isinstance(task, BinaryOutcomeTask):
        terms = {"brier": (scored["probability"] - labels) ** 2}
    else:
        terms = {"accuracy": scored["decision"] == labels, "stated_probability": scored["probability"]}
    has_wait = truth["is_forecast"] & truth["wait"].notna()
    terms |= _compute_interval_terms(truth["wait"][has_wait], forecasts[has_wait], "wait_")
    terms["open_precision"] = truth["moves"][forecasts["is_open"]].dropna()
    terms["open_recall"] = forecasts["is_open"][truth["moves"] == 1]
    return {name: values.astype(float) for name, values in terms.items()}


def compute_metrics(task: PredictionTask, truth: pd.DataFrame, forecasts: pd.DataFrame) -> dict[str, tuple[float, int]]:
    """Return each metric's value, NaN if no case counts, and its number of cases."""
    terms = compute_metric_terms(task, truth, forecasts)
    metrics = {name: (float(values.mean()), len(values)) for name, values in terms.items()}
    if isinstance(task, BinaryOutcomeTask) and len(rows := terms["brier"].index):
        probabilities = to_binary_probabilities(forecasts["probability"][rows].to_numpy())
        scores = task.metrics.compute(probabilities, truth["label"][rows].to_numpy(), np.ones(len(rows)))
        return {"brier": metrics["brier"]} | {name: (value, len(rows)) for name, value in scores.items()} | metrics
    return metrics
