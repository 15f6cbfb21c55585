"""The data of the worklist. All text and arithmetic is done here; the page's script only arranges it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sennbench.forecasting import explanation_text
from sennbench.forecasting.batch_explanation import RuleExplanation
from sennbench.forecasting.predictions import STATUS_NAMES, CasePredictions
from sennbench.forecasting.unusual_starts import UNUSUAL_START_WARNING
from sennbench.forecasting.worklist_groups import rank_cases
from sennbench.forecasting.worklist_inputs import Answers, PathAnswers, RuleAnswers
from sennbench.models.data import MICROSECONDS_PER_SECOND, MINUTE
from sennbench.models.features import (
    CaseAge,
    Condition,
    Count,
    DurationFeature,
    EventFeature,
    FactAt,
    IdleTime,
    NumericFeature,
    Rule,
    Schema,
    TimeLeft,
    Within,
)
from sennbench.models.survival import CaseStatus
from sennbench.models.utils import map_unique, to_object_array
from sennbench.presentation import formatting
from sennbench.presentation.escaping import escape_for_terminal
from sennbench.presentation.rule_text import format_rule, format_value
from sennbench.presentation.tasks import DueDates, TaskPresenter, get_presenter

PATH_TITLE = "Rest of the path"
GUARANTEE_TEXTS = {  # a table cell, then a sentence
    "proved": ("always", "The model gives this answer to every case that meets the rule."),
    "checked": ("nearly always", "The model gave this answer to nearly all trial cases that met the rule."),
    "unchecked": ("not sure", explanation_text.UNCHECKED_WARNING),
}
TIMELINE_TITLES = {"activity": "Activity", "since_previous": "Wait", "since_start": "Since start"}
MAX_CLOSED_EVENTS = 100_000  # beyond it, a case that is not open has only its last event on the page

type Thresholds = defaultdict[str, set[float]]  # by the `source` of a duration


def _escape_value(value: object) -> object:
    if isinstance(value, tuple):
        return [_escape_value(item) for item in value]
    return escape_for_terminal(value) if isinstance(value, str) else value


def _encode_column(values: np.ndarray) -> dict[str, list]:
    """Dictionary-encode `values`. A missing value gets the index -1."""
    indices, unique_values = pd.factorize(values)
    return {"values": [_escape_value(value) for value in unique_values.tolist()], "index": indices.tolist()}


def _format_column(format_one: Callable[[float], str], values: np.ndarray) -> np.ndarray:
    return map_unique(lambda value: "" if np.isnan(value) else format_one(value), values)


def _collect_thresholds(questions: Sequence[Answers]) -> Thresholds:
    """Return the bounds that the page's rules and deadlines state, which no rounded duration may cross."""
    thresholds: Thresholds = defaultdict(set)
    for answers in questions:
        schema = answers.predictions.state.prefixes.schema
        for rule in answers.rules:
            for condition in rule.conditions:
                if isinstance(condition, Within):
                    thresholds[condition.feature.get_value_type(schema).source] |= {condition.low, condition.below}
        for deadline in answers.predictions.task.get_thresholds().get(CaseAge(), ()):
            for source in ("age", "since_start"):
                thresholds[source].add(schema.age_type.get_next_value(deadline))
    return thresholds


def _get_next_event_dates(predictions: CasePredictions) -> DueDates:
    _, median, high = predictions.waiting_intervals.T
    is_overdue = predictions.state.statuses == CaseStatus.OVERDUE
    has_date = predictions.expects_event | predictions.task.has_delayed_labels | is_overdue
    title = "Expected around" if np.isnan(high).all() else "Next event by"
    return DueDates(title, np.where(has_date, np.fmax(median, high), np.nan), high)


def _get_timeline_key(feature: EventFeature) -> str:
    """Return the column that shows `feature`: a change shows in its attribute, and the calendar in the timestamp."""
    if feature.name:
        return f"attribute:{escape_for_terminal(feature.name)}"
    return feature.source if feature.source in TIMELINE_TITLES else "time"


def _serialize_condition(condition: Condition, schema: Schema) -> dict[str, Any]:
    """Return its text, and what the timeline highlights: one feature of one event, or every event of an activity."""
    content: dict[str, Any] = {"words": escape_for_terminal(format_rule(Rule((condition,)), schema))}
    match condition.feature:
        case Count(activity):
            content["activity"] = escape_for_terminal(activity)
        case IdleTime() | CaseAge() | TimeLeft():
            content["elapsed"] = condition.feature.to_json()["of"]
        case FactAt(event=event):
            content |= {"fact": _get_timeline_key(condition.feature.get_value_type(schema)), "event": event}
    return content


def _serialize_explanation(explanation: RuleExplanation, presenter: TaskPresenter, schema: Schema) -> dict[str, Any]:
    if explanation.decision is None:
        assert explanation.known_label is not None
        prediction = presenter.format_known_outcome(explanation.known_label).label
    else:
        prediction = presenter.decision_names[explanation.decision]
    statistics = explanation.statistics
    hit_rate = statistics.hit_rate if statistics and statistics.case_count else None
    return {
        "prediction": escape_for_terminal(prediction),
        "band": explanation.decision if presenter.task.is_ordinal else None,
        "settled": explanation.decision is None,
        "words": escape_for_terminal(explanation_text.format_reason(explanation, presenter, schema)),
        "conditions": [_serialize_condition(condition, schema) for condition in explanation.rule.conditions],
        "guarantee": explanation.guarantee,
        "evidence": escape_for_terminal(explanation_text.format_evidence(explanation, presenter)),
        "pastCases": statistics.case_count if statistics else None,
        "pastShare": None if hit_rate is None else round(hit_rate, 4),
        "pastShareWords": "" if hit_rate is None else formatting.format_hit_rate(hit_rate),
    }


def _serialize_timelines(predictions: CasePredictions, thresholds: Thresholds) -> dict[str, Any]:
    """Return the events of all cases, concatenated. Timestamps are delta-encoded minutes, which compress well."""
    log, prefixes = predictions.log, predictions.state.prefixes
    is_shown = predictions.state.is_open[log.event_case_indices] | ~log.has_next_event
    if (~is_shown).sum() <= MAX_CLOSED_EVENTS:
        is_shown[:] = True
    columns = []
    for feature, values in zip(prefixes.schema.features, prefixes.values[is_shown].T, strict=True):
        if feature.source not in ("attribute", *TIMELINE_TITLES):
            continue
        if isinstance(feature, DurationFeature):
            texts = formatting.format_durations(values, thresholds[feature.source])
        else:
            texts = _format_column(partial(format_value, feature), values)
        header = {
            "key": _get_timeline_key(feature),
            "title": escape_for_terminal(feature.name) or TIMELINE_TITLES[feature.source],
            "ofCase": feature.is_case_level,
            "isNumeric": isinstance(feature, NumericFeature),
        }
        columns.append(header | _encode_column(texts))
    minute_deltas = None
    if (timestamps := log.local_timestamps) is not None:
        minute_deltas = np.diff(timestamps[is_shown] // (MINUTE * MICROSECONDS_PER_SECOND), prepend=0).tolist()
    lengths = np.bincount(log.event_case_indices[is_shown])
    return {"lengths": lengths.tolist(), "minuteSteps": minute_deltas, "facts": columns}


def _build_chance_columns(probabilities: np.ndarray) -> dict[str, np.ndarray]:
    return {"chance": probabilities.round(4), "chanceWords": _format_column(formatting.format_percent, probabilities)}


def _serialize_rule_answers(answers: RuleAnswers, thresholds: Thresholds) -> tuple[dict, dict[str, np.ndarray]]:
    explained, predictions = answers.explained, answers.predictions
    state = predictions.state
    presenter = get_presenter(predictions.task)
    due_dates = presenter.get_due_dates(predictions.forecast, state) or _get_next_event_dates(predictions)
    due_times = predictions.last_event_times + due_dates.offsets
    columns = {
        "date": np.where(np.isnan(due_times), "", formatting.format_dates(due_times, due_dates.horizons)),
        "claim": presenter.format_forecast(predictions.forecast, predictions.last_event_times),
        "when": explanation_text.format_next_event_times(predictions),
        "caution": np.array(["", UNUSUAL_START_WARNING], object)[explained.has_unusual_start.astype(int)],
    }
    if (probabilities := predictions.forecast.columns.get("probability")) is not None:
        columns |= _build_chance_columns(probabilities)
    has_deadline = not np.isnan(predictions.deadline_offsets).all()
    if has_deadline or due_dates.is_case_end:
        time_left = due_dates.offsets - state.idle_times
        if not has_deadline:
            time_left = np.maximum(time_left, 0)
        texts = formatting.format_durations(np.abs(time_left), thresholds["to_deadline"] if has_deadline else ())
        columns |= {"left": time_left.round(), "leftWords": np.where(time_left < 0, texts + " late", texts)}
    has_reason = state.is_open | explained.has_known_outcome
    reason_indices = np.full(len(has_reason), -1)
    used_indices, reason_indices[has_reason] = np.unique(explained.explanation_indices[has_reason], return_inverse=True)
    schema = state.prefixes.schema
    content = {
        "titles": presenter.column_titles | {"date": due_dates.title},
        "showsRisk": presenter.shows_risk,
        "hasDeadline": has_deadline,
        "reasons": [_serialize_explanation(explained.explanations[i], presenter, schema) for i in used_indices],
        "reasonOf": reason_indices.tolist(),
    }
    return content, columns


def _format_path(activities: Sequence[str]) -> str:
    return " → ".join([*activities, "(end)"])


def _serialize_path_answers(answers: PathAnswers) -> tuple[dict, dict[str, np.ndarray]]:
    paths, alternatives = np.full((2, len(answers.paths)), None)
    is_open = answers.predictions.state.is_open
    paths[is_open] = [_format_path(path) for path in answers.paths[is_open]]
    alternatives[is_open] = to_object_array(
        [
            tuple((formatting.format_percent(row["probability"]), _format_path(row["path"])) for row in rows)
            for rows in answers.alternatives[is_open]
        ]
    )
    content = {"titles": {"question": PATH_TITLE, "prediction": PATH_TITLE, "certainty": "Chance"}, "reasons": []}
    return content, {
        "path": paths,
        "alternatives": alternatives,
        "pathReason": answers.reasons,
    } | _build_chance_columns(answers.probabilities)


def _serialize_question(answers: Answers, thresholds: Thresholds) -> dict[str, Any]:
    """The forecast columns of a case that is not open are left empty."""
    if isinstance(answers, PathAnswers):
        content, columns = _serialize_path_answers(answers)
    else:
        content, columns = _serialize_rule_answers(answers, thresholds)
    is_open = answers.predictions.state.is_open
    ranking = rank_cases(answers)
    return content | {
        "titles": {key: escape_for_terminal(title) for key, title in content["titles"].items()},
        "columns": {name: _encode_column(np.where(is_open, values, None)) for name, values in columns.items()},
        "groups": [{"key": group.key, "title": group.title, "hint": group.description} for group in ranking.groups],
        "groupOf": ranking.group_indices.tolist(),
        "ranks": ranking.ranks.tolist(),
        "order": ranking.order_description,
    }


def _serialize_kept_column(name: str, column: pd.Series) -> dict[str, Any]:
    texts = column.astype(str).where(column.notna(), "")
    is_numeric = bool(pd.to_numeric(texts[texts != ""].drop_duplicates(), errors="coerce").notna().all())
    header = {"title": escape_for_terminal(name), "isNumeric": is_numeric}
    return header | _encode_column(texts.to_numpy(object))


def build_payload(
    questions: Sequence[Answers], kept_columns: pd.DataFrame | None, changes: np.ndarray | None
) -> dict[str, Any]:
    """Every column has a value per case, in the order of the log."""
    predictions = questions[0].predictions
    state = predictions.state
    schema = state.prefixes.schema
    thresholds = _collect_thresholds(questions)
    columns = {
        "id": np.array(predictions.log.case_ids, object),
        "status": STATUS_NAMES[state.statuses],
        "eventCount": state.prefixes.lengths,
    }
    if schema.has_timestamps and predictions.reference_time.timestamp is not None:
        columns["idle"] = formatting.format_durations(state.idle_times, thresholds["idle"])
    if schema.has_timestamps:
        columns["age"] = formatting.format_durations(CaseAge().compute_values(state.prefixes), thresholds["age"])
    if changes is not None:
        columns["change"] = np.asarray(changes, object)
    kept_items = () if kept_columns is None else kept_columns.items()
    return {
        "questions": [_serialize_question(answers, thresholds) for answers in questions],
        "columns": {name: _encode_column(values) for name, values in columns.items()},
        "keptColumns": [_serialize_kept_column(str(name), column) for name, column in kept_items],
        "timelines": _serialize_timelines(predictions, thresholds),
        "statusLabels": explanation_text.STATUS_LABELS,
        "guarantees": GUARANTEE_TEXTS,
        "unseen": [escape_for_terminal(name) for name in schema.activity.names[schema.activity.frequent_count :]],
    }
