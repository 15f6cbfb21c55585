"""The sentence of each case. Each part is formatted once for all the cases that share it."""

import numpy as np

from sennbench.forecasting.batch_explanation import RuleExplanation
from sennbench.forecasting.explained_predictions import ExplainedPredictions
from sennbench.forecasting.predictions import CasePredictions
from sennbench.forecasting.unusual_starts import UNUSUAL_START_WARNING
from sennbench.models.features import Schema
from sennbench.models.survival import CaseStatus
from sennbench.models.utils import map_unique
from sennbench.presentation.formatting import format_count, format_dates, format_duration, format_hit_rate
from sennbench.presentation.rule_text import format_rule
from sennbench.presentation.tasks import TaskPresenter, get_presenter

UNCHECKED_WARNING = "This reason may not hold for other cases: the search found no reliable one within its limits."
# By the value of the `status` column. Beside a deadline, "overdue" would be read as late.
STATUS_LABELS = {"running": "running", "overdue": "stalled", "dormant": "dormant", "finished": "finished"}
STALLED_WARNING = "It is stalled: it has waited longer than nine in ten like it."


def format_reason(explanation: RuleExplanation, presenter: TaskPresenter, schema: Schema) -> str:
    """Return the text of the known outcome, or else of the rule."""
    if explanation.is_from_idle_time:
        return "days off come first" if explanation.is_postponed else "it has been idle for so long"
    if explanation.known_label is None:
        return format_rule(explanation.rule, schema)
    return ": ".join(filter(None, presenter.format_known_outcome(explanation.known_label)))


def format_decision_with_reason(explanation: RuleExplanation, presenter: TaskPresenter, schema: Schema) -> str:
    reason = format_reason(explanation, presenter, schema)
    if explanation.decision is None:
        return reason
    return f"{presenter.format_decision(explanation.decision)}, because {reason}"


def format_evidence(explanation: RuleExplanation, presenter: TaskPresenter) -> str:
    if (statistics := explanation.statistics) is None:
        return ""
    if not statistics.case_count:
        return "No past case was like this."
    cases = format_count(statistics.case_count, "past case")
    if not explanation.has_enough_evidence:
        return f"Only {cases} {'was' if statistics.case_count == 1 else 'were'} like this: too few to tell."
    return f"In {cases} like this, {format_hit_rate(statistics.hit_rate)} {presenter.hit_phrase}."


def format_next_event_times(predictions: CasePredictions) -> np.ndarray:
    """Return (cases,) when the next event is due, after a space; empty where the forecast has no time."""
    idle_times = predictions.state.idle_times
    low, median, high = predictions.waiting_intervals.T
    has_time = predictions.expects_event & ~np.isnan(median)
    has_range = has_time & (high > low)
    event_times = predictions.last_event_times
    texts = np.full(len(low), "", object)

    def format_column(offsets: np.ndarray, mask: np.ndarray) -> np.ndarray:
        return format_dates(event_times[mask] + offsets[mask], high[mask])

    mask = has_time & ~has_range
    prefixes = np.where(idle_times[mask] > median[mask], " It was expected around ", " Expected around ")
    texts[mask] = prefixes.astype(object) + format_column(median, mask) + "."
    mask = has_range & (idle_times <= low)
    ranges = " (80% range: " + format_column(low, mask) + " to " + format_column(high, mask) + ")."
    texts[mask] = " Expected around " + format_column(median, mask) + ranges
    mask = has_range & (idle_times > low)  # the range would start in the past
    texts[mask] = " Expected by " + format_column(high, mask) + "."
    mask = predictions.state.statuses == CaseStatus.OVERDUE
    texts[mask] = f" {STALLED_WARNING}" + np.where(idle_times > high, "", texts)[mask]
    return texts


def _format_idle_times(predictions: CasePredictions, mask: np.ndarray) -> np.ndarray:
    return map_unique(format_duration, np.round(predictions.state.idle_times[mask], -1))


def format_closed_cases(predictions: CasePredictions, mask: np.ndarray) -> np.ndarray:
    state = predictions.state
    names = state.prefixes.schema.activity.names
    last_events = map_unique(lambda code: f'"{names[code]}"', state.prefixes.last_activity_codes[mask])
    if predictions.log.timestamps is None:
        return "finished: it stopped at " + last_events + "."
    last_events += " on " + format_dates(predictions.last_event_times[mask])
    texts = "finished: it stopped at " + last_events + "."
    is_dormant = mask & (state.statuses == CaseStatus.DORMANT)
    idle_times = _format_idle_times(predictions, is_dormant)
    dormant = "dormant: nothing has happened for " + idle_times + ", since " + last_events[is_dormant[mask]]
    texts[is_dormant[mask]] = dormant + ". Most such cases never move again."
    return texts


def format_sentences(explained: ExplainedPredictions) -> np.ndarray:
    """Return (cases,) the sentences, without the case's id."""
    predictions = explained.predictions
    presenter = get_presenter(predictions.task)
    reasons = []
    for explanation in explained.explanations:
        reason = format_reason(explanation, presenter, predictions.state.prefixes.schema) + "."
        warning = (
            UNCHECKED_WARNING if explanation.guarantee == "unchecked" and not explanation.is_from_idle_time else ""
        )
        reasons.append(" ".join(filter(None, [reason, format_evidence(explanation, presenter), warning])))
    case_reasons = explained.expand_to_cases(reasons)
    is_open = predictions.state.is_open
    sentences = np.full(len(is_open), "", object)
    forecast_texts = presenter.format_forecast(predictions.forecast, predictions.last_event_times)
    sentences[is_open] = forecast_texts[is_open] + ", because " + case_reasons[is_open]
    sentences += format_next_event_times(predictions)
    sentences[~predictions.state.is_open] = format_closed_cases(predictions, ~predictions.state.is_open)
    sentences[explained.has_known_outcome] = case_reasons[explained.has_known_outcome]
    for case_index in np.flatnonzero(explained.unseen_activities.astype(bool)):
        names = ", ".join(f'"{name}"' for name in explained.unseen_activities[case_index])
        sentences[case_index] += f" It has had what was never seen in training: {names}."
    sentences[explained.has_unusual_start] += " " + UNUSUAL_START_WARNING
    return sentences
