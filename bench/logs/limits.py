"""Upper bounds on the input size."""

from sennbench.models.utils import InputError

MAX_EVENTS = 20_000_000
MAX_CASE_LENGTH = 10_000
MAX_ACTIVITIES = 2_000
MAX_UNPACKED_BYTES = 4 * 2**30


def check_limit(unit: str, count: int, limit: int, remedy: str) -> None:
    if count > limit:
        raise InputError(f"the log has more than {limit:,} {unit}, which is the limit; {remedy}")


def check_event_count(event_count: int) -> None:
    check_limit("events", event_count, MAX_EVENTS, "export a shorter period")
