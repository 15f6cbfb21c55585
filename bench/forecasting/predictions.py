"""A model's forecasts for the cases of one log, and each case's status."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sennbench.forecasting.batch_explanation import BatchExplainer, ExplainOptions
from sennbench.forecasting.reference_time import ReferenceTime
from sennbench.model_file import AsOfModel
from sennbench.models.data import MICROSECONDS_PER_SECOND, Log, WorkingWeek, to_zoned_series
from sennbench.models.features import IdleTime, Prefixes
from sennbench.models.predictor import Predictor
from sennbench.models.survival import CaseState, CaseStatus, WaitingTimeModel
from sennbench.models.tasks import PredictionTask
from sennbench.presentation.formatting import round_intervals, round_seconds, to_timedeltas
from sennbench.presentation.tasks import Forecast, get_presenter
from sennbench.registry import get_model_spec

STATUS_NAMES = np.array([status.name.lower() for status in CaseStatus], object)
MAX_EVIDENCE_GAP = 0.049  # between a rule list's probability and its rule's hit rate; 5 points after rounding


class _Outputs(NamedTuple):
    state: CaseState
    probabilities: np.ndarray
    decisions: np.ndarray
    waiting_intervals: np.ndarray
    has_rule: np.ndarray


@dataclass(frozen=True, eq=False)
class CasePredictions:
    """Every array has an element per case."""

    task: PredictionTask
    log: Log  # as of `reference_time`
    reference_time: ReferenceTime
    state: CaseState
    forecast: Forecast
    waiting_intervals: np.ndarray  # (cases, 3) seconds from the last event to the next, at `INTERVAL_LEVELS`
    expects_event: np.ndarray  # the forecast is of an event, and so has a time
    model_id: str
    has_rule: np.ndarray  # the decision is the model's, and not one that the case's status implies

    @property
    def last_event_times(self) -> np.ndarray:
        """Seconds since 1970 on the local clock; NaN without timestamps."""
        if self.log.local_timestamps is None:
            return np.full(len(self.log.case_ids), np.nan)
        return self.log.local_timestamps[self.log.last_event_indices] / MICROSECONDS_PER_SECOND

    @property
    def deadline_offsets(self) -> np.ndarray:
        """Seconds from the last event to the case's deadline, negative if that event was later; NaN without one."""
        return self.forecast.date_offsets.get("deadline", np.full(len(self.log.case_ids), np.nan))

    def move_to_working_days(self, week: WorkingWeek) -> CasePredictions:
        """Return these predictions with no expected date, and no end of a range, on a day off."""
        forecast = get_presenter(self.task).move_to_working_days(self.forecast, self.state, week, self.last_event_times)
        waits = week.move_intervals(self.last_event_times, self.waiting_intervals, self.state.idle_times)
        has_rule = self.has_rule & (forecast.decisions == self.forecast.decisions)
        return replace(self, forecast=forecast, waiting_intervals=waits, has_rule=has_rule)

    def count_statuses(self) -> dict[str, int]:
        counts = np.bincount(self.state.statuses, minlength=len(CaseStatus))
        return dict(zip(STATUS_NAMES, counts.tolist(), strict=True))

    def _make_datetimes(self, offsets: np.ndarray | float, event_indices: np.ndarray | None = None) -> Any:
        """Return the times `offsets` seconds after an event of each case, by default its last, in that event's zone."""
        log = self.log
        ends = log.last_event_indices if event_indices is None else event_indices
        if log.timestamps is None or not len(ends):
            return np.full(len(ends), np.datetime64("NaT", "us"))
        timestamps = log.timestamps[ends] + np.round(np.nan_to_num(offsets) * MICROSECONDS_PER_SECOND).astype(np.int64)
        times = to_zoned_series(timestamps, None if log.utc_offsets is None else log.utc_offsets[ends])
        return times.mask(np.broadcast_to(np.isnan(offsets), len(ends)), pd.NaT)

    def build_columns(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the output columns of the forecast, and those of the status."""
        forecast = {"case": self.log.case_ids, **self.forecast.columns}
        forecast |= {name: self._make_datetimes(offsets) for name, offsets in self.forecast.date_offsets.items()}
        status = {"status": STATUS_NAMES[self.state.statuses], "last_event": self._make_datetimes(0)}
        if not self.task.has_delayed_labels:
            low, median, high = to_timedeltas(np.where(self.expects_event, self.waiting_intervals.T, np.nan))
            forecast["expected_time"] = median
            status |= {"expected_low": low, "expected_high": high}
        return forecast, status

    def build_context_columns(self) -> dict[str, Any]:
        """Return the output columns that say what each forecast was made from."""
        state = self.state
        has_times = self.log.timestamps is not None
        names = np.array(state.prefixes.schema.activity.names, object)
        return {
            "move_probability": state.move_probabilities.round(4),
            "idle_time": to_timedeltas(state.idle_times if has_times else np.full(len(state.prefixes), np.nan)),
            "last_activity": names[state.prefixes.last_activity_codes],
            "started": self._make_datetimes(0, self.log.case_offsets[:-1]),
            "as_of": self._make_datetimes(state.idle_times),
            "model_id": np.full(len(state.prefixes), self.model_id, object),
        }


def _bound_by_evidence(
    explainer: BatchExplainer, state: CaseState, probabilities: np.ndarray, decisions: np.ndarray
) -> np.ndarray:
    """Keep each probability of a rule list close to its rule's hit rate, and on the side of its proved decision."""
    explanations, indices = explainer.explain_prefixes(state.prefixes, decisions, ExplainOptions())
    rates = [e.statistics.hit_rate if e.statistics and e.has_enough_evidence else np.nan for e in explanations]
    hit_rates = np.array(rates)[indices]
    low = np.fmax(hit_rates - MAX_EVIDENCE_GAP, 0)
    high = np.fmin(hit_rates + MAX_EVIDENCE_GAP, 1)
    task = explainer.predictor.task
    bounded = task.decision_rule.clip_probabilities(probabilities, decisions, low, high)
    constrained = task.constrain_probabilities(bounded, state)
    return task.decision_rule.clip_probabilities(constrained, decisions, np.zeros(len(low)), np.ones(len(low)))


def _predict_as_of(explainer: BatchExplainer, as_of: AsOfModel, prefixes: Prefixes, log: Log) -> _Outputs:
    predictor = explainer.predictor
    spec = get_model_spec(explainer.file.checkpoint)
    state = as_of.status_model.get_state(prefixes, log.is_case_open)
    probabilities, model_decisions = as_of.wrap_predictor(predictor, spec.reads_idle_time).predict_state(state)
    decisions = predictor.task.decision_rule.decide(probabilities)
    if spec.is_rule_list and (has_rule := state.is_open).any():
        decisions[has_rule] = model_decisions[has_rule]
        probabilities[has_rule] = _bound_by_evidence(
            explainer, state[has_rule], probabilities[has_rule], decisions[has_rule]
        )
    assert state.strata is not None
    intervals = as_of.status_model.curves.predict_intervals(state.strata, state.idle_times)
    # Rounding must not put a date in the past.
    intervals = np.maximum(round_intervals(intervals), round_seconds(1.01 * state.idle_times)[:, None])
    return _Outputs(state, probabilities, decisions, intervals, state.is_open)


def _predict_after_last_event(
    predictor: Predictor, waiting_times: WaitingTimeModel, prefixes: Prefixes, log: Log
) -> _Outputs:
    """Predict with a model that has no risk sets. Only the next activity's probability depends on the idle time."""
    task = predictor.task
    if len(prefixes):
        priors, point_estimates = predictor.predict_with_waiting_times(prefixes)
    else:
        priors, point_estimates = np.zeros((0, task.class_count)), None
    decisions = task.decision_rule.decide(priors)
    decision_count = task.decision_rule.decision_count
    intervals = round_seconds(waiting_times.predict_intervals(prefixes, decisions, decision_count, point_estimates))
    state = waiting_times.get_state(prefixes, IdleTime().compute_values(prefixes), intervals[:, 2], log.is_case_open)
    probabilities = priors if task.has_delayed_labels else waiting_times.condition_on_idle_time(priors, state)
    probabilities = task.constrain_probabilities(probabilities, state)
    final_decisions = task.decision_rule.decide(probabilities)
    return _Outputs(state, probabilities, final_decisions, intervals, final_decisions == decisions)


def predict_cases(
    explainer: BatchExplainer, log: Log, reference_time: ReferenceTime, prefixes: Prefixes | None = None
) -> CasePredictions:
    """Forecast every case of `log` at `reference_time`, with the model of `explainer`.

    `prefixes` are those of the truncated log in the model's schema, if the caller has them.
    """
    file = explainer.file
    task = file.checkpoint.task
    log = reference_time.truncate_log(log)
    prefixes = file.make_prefixes(log) if prefixes is None else prefixes
    prefixes = prefixes.with_ends(log.last_event_indices, log.get_idle_times(reference_time.timestamp))
    if file.as_of_model:
        outputs = _predict_as_of(explainer, file.as_of_model, prefixes, log)
    else:
        assert file.waiting_time_model
        outputs = _predict_after_last_event(explainer.predictor, file.waiting_time_model, prefixes, log)
    forecast = get_presenter(task).build_forecast(outputs.probabilities, outputs.decisions, outputs.state)
    predictions = CasePredictions(
        task=task,
        log=log,
        reference_time=reference_time,
        state=outputs.state,
        forecast=forecast,
        waiting_intervals=outputs.waiting_intervals,
        expects_event=(outputs.decisions != task.terminal_class) & (not task.has_delayed_labels),
        model_id=file.checkpoint.weights_digest[:8],
        has_rule=outputs.has_rule & (forecast.decisions == outputs.decisions),
    )
    if not file.as_of_model:
        return predictions
    return predictions.move_to_working_days(file.as_of_model.status_model.working_week.with_holidays(log.holidays))
