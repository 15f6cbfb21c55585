"""English text for conditions on the time to a case's deadline."""

import numpy as np

from sennbench.models.features import Among, Condition, FactAt
from sennbench.presentation.formatting import format_exact_duration

_EVENT_NAMES = {1: "its first event", -1: "its latest event"}


def _format_signed(seconds: float) -> str:
    return f"minus {format_exact_duration(-seconds)}" if seconds < 0 else format_exact_duration(seconds)


def _format_range(low: float, below: float) -> str:
    """Format [`low`, `below`) of a time that is negative after the deadline."""
    if below == np.inf:
        return f"{_format_signed(low)} or more" if low else "time"
    upper = f"less than {_format_signed(below)}"
    if low == -np.inf:
        return upper if below else "no time"
    return f"at least {_format_signed(low)} but {upper}" if low else f"some time but {upper}"


def format_time_left(condition: Condition) -> str:
    """Return the predicate of "the case", for a condition on `TimeLeft` or on the event feature to_deadline."""
    if isinstance(condition, Among):
        phrase = "a deadline" if condition.negated else "no deadline"
    elif (condition.low, condition.below) == (-np.inf, np.inf):
        phrase = "a deadline"
    else:
        phrase = f"{_format_range(condition.low, condition.below)} left to its deadline"
        phrase += " (if it has one)" if condition.or_missing else ""
    if not isinstance(condition.feature, FactAt):
        return f"has {phrase}"
    event = condition.feature.event
    return (
        f"had {phrase} at {_EVENT_NAMES.get(event, f'event {event}' if event > 0 else f'event {-event} from the end')}"
    )
