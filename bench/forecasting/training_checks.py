"""Checks that a log's labels can be right for a task: for filtered exports, and for target leakage."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from sennbench.logs.attributes.leakage import find_leaking_attributes
from sennbench.logs.filters.left_truncation import find_left_truncated_cases
from sennbench.logs.filters.status_selection import StatusSelection, detect_status_selection
from sennbench.models.data import Log
from sennbench.models.survival import CaseCompletionModel
from sennbench.models.tasks import PredictionTask
from sennbench.models.tasks.binary_outcome import BinaryOutcomeTask
from sennbench.models.training.splitters import MIN_CASE_COUNT
from sennbench.models.utils import InputError, ParameterError, format_names

MAX_DURATION_RANK_GAP = 0.1  # between the two classes of an outcome that does not depend on the duration
_EXPORT_ADVICE = "Export every case that started in a period, open or closed, with all its events"
_CAUSES = {
    StatusSelection.CLOSED_ONLY: "the log seems to hold only closed cases, so it lacks the slow ones that were open",
    StatusSelection.OPEN_ONLY: "the log seems to hold only open cases, so it does not show how or when cases end",
    StatusSelection.MOSTLY_OPEN: (
        "the log seems to hold only open cases, or too short a period, so it does not show how or when cases end"
    ),
}


def _add_note(log: Log, note: str) -> Log:
    return replace(log, notes=(*log.notes, note))


def _drop_left_truncated_cases(log: Log) -> Log:
    """Whether a case is dropped depends only on its first event, so the other cases remain an unbiased sample."""
    is_truncated = find_left_truncated_cases(log)
    if not is_truncated.any():
        return log
    finding = (
        f"{is_truncated.sum():,} of {len(is_truncated):,} cases, such as {log.case_ids[is_truncated.argmax()]!r}, seem "
        "to have begun before the log's first event, as in an export of a time window"
    )
    if (~is_truncated).sum() < MIN_CASE_COUNT:
        raise InputError(
            f"{finding}, and too few whole cases remain. {_EXPORT_ADVICE}; or pass --skip-checks truncation"
        )
    return _add_note(
        log.keep_events(~is_truncated[log.event_case_indices]).drop_unused_labels(),
        f"{finding}. These truncated cases are left out; --skip-checks truncation keeps them",
    )


def _compute_first_event_labels(completion: CaseCompletionModel, task: PredictionTask) -> tuple[np.ndarray, np.ndarray]:
    """Return each case's label (cases,) at its first event, and the mask of those that are observed."""
    first_indices = completion.log.case_offsets[:-1]
    labels = task.compute_labels(completion)
    values = labels.values[first_indices]
    is_known = labels.is_observed[first_indices]
    return (values if task.is_ordinal else task.to_classes(values)), is_known


def _is_biased(selection: StatusSelection, completion: CaseCompletionModel, task: PredictionTask) -> bool:
    if not task.has_delayed_labels:
        return selection is StatusSelection.OPEN_ONLY
    if selection is not StatusSelection.CLOSED_ONLY or not isinstance(task, BinaryOutcomeTask):
        return True
    # Closed cases are selected by their duration, so an outcome that is independent of it keeps its rate.
    labels, is_known = _compute_first_event_labels(replace(completion, assume_completed=True), task)
    mean_ranks = pd.Series(completion.durations[is_known]).rank(pct=True).groupby(labels[is_known]).mean()
    return len(mean_ranks) < 2 or bool(np.ptp(mean_ranks) > MAX_DURATION_RANK_GAP)


def _check_leakage(completion: CaseCompletionModel, task: PredictionTask) -> None:
    log = completion.log
    if log.attributes and (names := find_leaking_attributes(log, *_compute_first_event_labels(completion, task))):
        confirmations = " ".join(f"--attribute {shlex.quote(f'{name}:known')}" for name in names)
        raise InputError(
            f"the value of {format_names(names)} at a case's first event gives away the answer to {task.spec}, so it "
            f"was probably filled in later. Leave it out or, if it was known then, confirm that with {confirmations}"
        )


def prepare_training_log(log: Log, tasks: Sequence[PredictionTask], end_activities: Sequence[str]) -> Log:
    """Return `log` without its left-truncated cases. Raise InputError if the labels of a task are biased or leaked."""
    skipped_checks = log.resolved_options.skip_checks or ()
    if "truncation" not in skipped_checks:
        log = _drop_left_truncated_cases(log)
    completion = CaseCompletionModel.from_end_activities(log, end_activities)
    if selection := detect_status_selection(completion):
        for task in tasks:
            if "selection" not in skipped_checks and _is_biased(selection, completion, task):
                advice = f"{_EXPORT_ADVICE}; or pass --skip-checks selection to train anyway"
                raise ParameterError("predict", task.spec, f"would be biased: {_CAUSES[selection]}. {advice}")
        log = _add_note(log, f"The forecasts may be biased: {_CAUSES[selection]}. {_EXPORT_ADVICE}")
    for task in tasks:
        _check_leakage(completion, task)
    return log
