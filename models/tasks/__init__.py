"""The prediction tasks. A new task is a file here and a line in `TASKS`."""

from sennbench.models.tasks.base import KnownOutcome, PredictionTask
from sennbench.models.utils import ParameterError, import_object

# By the form that `predict` takes; the part before the colon is the task's `name`.
TASKS = {
    "next-activity": "sennbench.models.tasks.next_activity:NextActivityTask",
    "reaches:ACTIVITY": "sennbench.models.tasks.activity_occurrence:ActivityOccurrenceTask",
    "repeats:ACTIVITY": "sennbench.models.tasks.activity_occurrence:ActivityRepetitionTask",
    "late:30d": "sennbench.models.tasks.deadline_violation:DeadlineViolationTask",
    "remaining-time": "sennbench.models.tasks.remaining_time:RemainingTimeTask",
}


def parse_task(spec: str) -> PredictionTask:
    """Return the unfitted task that `spec`, such as "late:30d", names."""
    name, _, argument = (part.strip() for part in spec.partition(":"))
    for usage, path in TASKS.items():
        if usage.partition(":")[0] == name.lower() and bool(argument) == (":" in usage):
            return import_object(path)(argument)
    raise ParameterError("predict", spec, f"is not one of {', '.join(TASKS)}")
