"""English text for rules, conditions and feature values."""

from typing import NamedTuple

import numpy as np

from sennbench.models import features
from sennbench.models.data import MINUTE
from sennbench.models.features import Among, Condition, EventFeature, NumericFeature, Rule, Schema, Within
from sennbench.models.features.conditions import MAX_READABLE_CONDITIONS
from sennbench.models.features.types.temporal import WEEKDAYS
from sennbench.presentation.formatting import format_duration, format_exact_duration
from sennbench.presentation.time_left_text import format_time_left

_RECENT_EVENT_NAMES = {-1: "the latest event", -2: "the second-latest event", -3: "the third-latest event"}
_OCCURRENCE_PREDICATES = {"exactly 0": "has not happened", "at least 1": "has happened"}


class _IntervalTemplates(NamedTuple):
    unbounded: str = "known"
    exactly: str = "exactly {}"
    only_at_least: str = "{} or more"  # without an upper bound
    at_least: str = "at least {}"
    above: str = "more than {}"
    at_most: str = "at most {}"
    below: str = "less than {}"


_DURATION_TEMPLATES = _IntervalTemplates("any time")
_CLOCK_TEMPLATES = _IntervalTemplates(
    "at any time", "at {}", "at {} or later", "no earlier than {}", "after {}", "no later than {}", "before {}"
)


def format_value(feature: EventFeature, value: float) -> str:
    """Format a value that is not missing. Durations and times of day are rounded."""
    match feature:
        case features.ChangeIndicatorFeature():
            return "yes" if value else "no"
        case features.TimeOfDayFeature():
            return feature.to_json_value(value)[:5]
        case features.DurationFeature():
            return format_duration(value)
        case NumericFeature():
            return np.format_float_positional(value, trim="-")
    return str(feature.to_json_value(value))


def _format_threshold(feature: NumericFeature, value: float) -> str:
    """Format without rounding, so that the text matches the same prefixes as the condition."""
    if isinstance(feature, features.DurationFeature):
        return format_exact_duration(value)
    if isinstance(feature, features.TimeOfDayFeature) and value % MINUTE:
        return feature.to_json_value(value) + f"{value % 1:.6f}".rstrip("0")[1:].rstrip(".")
    return format_value(feature, value)


def _format_count_interval(low: float, below: float) -> str:
    low = max(low, 0)
    if below == np.inf:
        return f"at least {low:.0f}"
    if low == below - 1:
        return f"exactly {low:.0f}"
    return f"{low:.0f} to {below - 1:.0f}" if low else f"at most {below - 1:.0f}"


def _format_bound(feature: NumericFeature, bound: float, template: str, previous_template: str) -> str:
    """Format `bound`, or the previous value if that is shorter: "more than 0 s", and not "at least 0.000001 s"."""
    text, previous_text = (_format_threshold(feature, value) for value in (bound, feature.get_previous_value(bound)))
    return previous_template.format(previous_text) if len(previous_text) < len(text) else template.format(text)


def _format_interval(feature: NumericFeature, low: float, below: float) -> str:
    """Format [`low`, `below`)."""
    if isinstance(feature, features.CountFeature):
        return _format_count_interval(low, below)
    templates = _IntervalTemplates()
    minimum = -np.inf
    if isinstance(feature, features.DurationFeature | features.TimeOfDayFeature):
        templates = _DURATION_TEMPLATES if isinstance(feature, features.DurationFeature) else _CLOCK_TEMPLATES
        minimum = 0
    if below < np.inf and max(low, minimum) == (maximum := feature.get_previous_value(below)):
        return templates.exactly.format(_format_threshold(feature, maximum))
    bounds = []
    if low > minimum:
        at_least = templates.only_at_least if below == np.inf else templates.at_least
        bounds.append(_format_bound(feature, low, at_least, templates.above))
    if below < np.inf:
        bounds.append(_format_bound(feature, below, templates.below, templates.at_most))
    return " but ".join(bounds) or templates.unbounded


def _format_range_predicate(feature: NumericFeature, comparison: str) -> str:
    is_zero = comparison == "exactly 0 s"
    match feature:
        case features.TimeOfDayFeature():
            return f"happened {comparison}"
        case features.DurationFeature(source="since_start"):
            return "came at the start" if is_zero else f"came {comparison} after the start"
        case features.DurationFeature():
            return "came with no wait" if is_zero else f"came after {comparison}"
    return f"is {comparison}"


def _format_names_predicate(feature: EventFeature, names: list, is_negated: bool) -> str:
    """Several `names` stand in parentheses, so that they cannot be confused with the rule's other conditions."""
    if isinstance(feature, features.ChangeIndicatorFeature):
        if len(names) > 1:
            return "neither changed nor stayed" if is_negated else "may have changed"
        return "changed" if bool(names[0]) != is_negated else "did not change"
    is_weekday = isinstance(feature, features.WeekdayFeature)
    texts = sorted(names, key=WEEKDAYS.index) if is_weekday else [f'"{name}"' for name in names]
    if len(texts) > 1:
        verb = "fell on" if is_weekday else "is"
        return f"{verb} {'none' if is_negated else 'one'} of ({', '.join(texts)})"
    if is_weekday:
        return f"{'did not fall' if is_negated else 'fell'} on a {texts[0]}"
    return f"is not {texts[0]}" if is_negated else f"is {texts[0]}"


def _format_membership_predicate(feature: EventFeature, condition: Among) -> str:
    present, missing = ("is known", "is not known") if feature.name else ("exists", "does not exist")
    if not (names := [name for name in condition.names if name is not None]):
        return present if condition.negated else missing
    predicate = _format_names_predicate(feature, names, condition.negated)
    if None not in condition.names:
        return predicate
    return f"{present} but {predicate}" if condition.negated else f"{predicate} (or {missing})"


def _format_clause(condition: Condition, schema: Schema) -> tuple[str, str]:
    """Return the subject and the predicate."""
    value_type = condition.feature.get_value_type(schema)
    if isinstance(value_type, features.TimeLeftFeature):
        return "the case", format_time_left(condition)
    if isinstance(condition, Within):
        assert isinstance(value_type, NumericFeature)
        comparison = _format_interval(value_type, condition.low, condition.below)
        predicate = _format_range_predicate(value_type, comparison)
        if condition.or_missing:
            predicate += " (if there is one)"
    else:
        comparison = ""  # only an event's features have categories or missing values
        predicate = _format_membership_predicate(value_type, condition)
    match condition.feature:
        case features.Count(activity):
            frequency = f"{comparison} times".replace(" 1 times", " once")
            return f'"{activity}"', _OCCURRENCE_PREDICATES.get(comparison, f"has happened {frequency}")
        case features.Length():
            is_single = comparison in ("exactly 1", "at most 1")
            event_count = f"{comparison} events".replace(" 1 events", " 1 event")
            return "the case", "has only 1 event" if is_single else f"has {event_count}"
        case features.IdleTime():
            return "the case", f"has been idle for {comparison}"
        case features.CaseAge():
            return "the case", f"has been open for {comparison}"
        case features.FactAt(source, event, name):
            event_name = (
                f"event {event}" if event > 0 else _RECENT_EVENT_NAMES.get(event, f"event {-event} from the end")
            )
            if not name:
                return event_name, predicate
            return name, predicate if (source, event) == ("attribute", -1) else f"{predicate} at {event_name}"
    return value_type.label, predicate


def format_rule(rule: Rule, schema: Schema, max_conditions: int = MAX_READABLE_CONDITIONS) -> str:
    """Return text such as: the latest event is "Wait" and it came after 3 days or more. A longer rule is abridged."""
    shown = rule.conditions if len(rule.conditions) <= max_conditions else rule.conditions[: max_conditions - 3]
    clauses = []
    previous_subject = None
    for condition in shown:
        subject, predicate = _format_clause(condition, schema)
        clauses.append(f"{'it' if subject == previous_subject else subject} {predicate}")
        previous_subject = subject
    if hidden_count := len(rule.conditions) - len(shown):
        clauses.append(f"{hidden_count} more conditions hold (see the full rule)")
    if len(clauses) < 3:
        return " and ".join(clauses) or "the model says so for every case"
    return f"{', '.join(clauses[:-1])}, and {clauses[-1]}"
