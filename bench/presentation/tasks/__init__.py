"""The output columns and the English text of each type of prediction task."""

from sennbench.models.tasks import PredictionTask
from sennbench.models.tasks.activity_occurrence import ActivityOccurrenceTask, ActivityRepetitionTask
from sennbench.models.tasks.binary_outcome import BinaryOutcomeTask
from sennbench.models.tasks.deadline_violation import DeadlineViolationTask
from sennbench.models.tasks.next_activity import NextActivityTask
from sennbench.models.tasks.remaining_time import RemainingTimeTask
from sennbench.presentation.tasks import binary_outcome, next_activity, remaining_time
from sennbench.presentation.tasks.base import DueDates, Forecast, TaskPresenter, describe_overlap

PRESENTERS: dict[type, type[TaskPresenter]] = {
    NextActivityTask: next_activity.NextActivityPresenter,
    BinaryOutcomeTask: binary_outcome.BinaryOutcomePresenter,
    ActivityOccurrenceTask: binary_outcome.ActivityOccurrencePresenter,
    ActivityRepetitionTask: binary_outcome.ActivityRepetitionPresenter,
    DeadlineViolationTask: binary_outcome.DeadlineViolationPresenter,
    RemainingTimeTask: remaining_time.RemainingTimePresenter,
}


def get_presenter(task: PredictionTask) -> TaskPresenter:
    """Return the presenter of the task's nearest base class in `PRESENTERS`."""
    for task_type in type(task).__mro__:
        if task_type in PRESENTERS:
            return PRESENTERS[task_type](task)
    raise TypeError(f"{type(task).__name__} has no presenter; add one to {__name__}.PRESENTERS")
