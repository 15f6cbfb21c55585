"""Temporal splits of a log into training, validation and test prefixes."""

import contextlib
import math
from dataclasses import replace

import numpy as np

from sennbench.models.data import Log
from sennbench.models.features import Prefixes, Schema, SequenceEncoder
from sennbench.models.survival import CaseCompletionModel, CensoredLabels, CensoringWeights
from sennbench.models.tasks import PredictionTask, parse_task
from sennbench.models.training.dataset import Dataset, OverlapReason
from sennbench.models.utils import InputError

MIN_CASE_COUNT = 15
PAPER_TEST_FRACTION = 1 / 3
HOLDOUT_TEST_FRACTION = 0.15
DELAYED_LABEL_TEST_FRACTION = 0.2
VALIDATION_STRIDE = 6  # in cases; with delayed labels, too few of the latest cases have a label to validate on
MAX_TEST_CENSORING_RATE = 0.1  # above it, older cases become the test cases
MIN_LABELLED_FRACTION_AT_CUTOFF = 0.5  # of the labelled training cases, once the log is truncated


def check_case_count(log: Log) -> int:
    if (count := len(log.case_ids)) < MIN_CASE_COUNT:
        raise InputError(f"the log is too small to split: it has {count} cases, and training needs {MIN_CASE_COUNT}")
    return count


def _thin_cases(log: Log, case_count: int, max_case_count: int | None) -> np.ndarray:
    """Return an event mask that keeps evenly spaced cases: at most `max_case_count` of the first `case_count`."""
    return log.event_case_indices % max(1, -(-case_count // (max_case_count or max(case_count, 1)))) == 0


def _label_cases(completion: CaseCompletionModel, task: PredictionTask) -> CensoringWeights:
    return CensoringWeights(task.compute_labels(completion), completion.follow_up_times, completion.log.case_offsets)


def build_dataset(
    log: Log,
    task: PredictionTask,
    censoring: CensoringWeights,
    test_weights: np.ndarray | float,
    event_masks: dict[str, np.ndarray],
    first_test_case: int,
) -> Dataset:
    """`event_masks` has the parts by name. The task and the schema are fitted on the training part alone."""
    if task.has_delayed_labels:
        censoring = censoring.exclude_censored_cohorts(first_test_case)
    labels = censoring.labels.values
    weights = censoring.compute_weights(np.arange(len(log.case_ids)) < first_test_case) + test_weights
    ends = {name: np.flatnonzero(mask & (weights > 0)) for name, mask in event_masks.items()}
    task = task.fit(log, *(array[ends["training"]] for array in (labels, weights, log.event_case_indices)))
    for name, end_indices in ends.items():
        if not len(end_indices):
            raise InputError(f"the log is too small to split: its {name} cases hold no prefix that can be scored")
    training_indices = np.flatnonzero(event_masks["training"])
    schema = task.extend_schema(Schema.fit(log, training_indices), log, training_indices)
    encoder = SequenceEncoder(schema, int(log.lengths.max()))
    prefixes = Prefixes.from_log(encoder.schema, log)
    no_ends = np.zeros(0, np.int64)
    train, validation, test = (prefixes.with_ends(ends.get(n, no_ends)) for n in ("training", "validation", "test"))
    return Dataset(log, encoder, task, labels, weights, censoring, train, validation, test, first_test_case)


def _split_chronologically(
    completion: CaseCompletionModel, task: PredictionTask, fraction: float, max_cases: int | None, min_length: int
) -> Dataset:
    """Test on the latest `fraction` of the cases, and validate on the latest tenth of the rest."""
    log = completion.log
    case_numbers = np.arange(check_case_count(log))
    cases = log.event_case_indices
    censoring = _label_cases(completion, task)
    labelled_count = 1 + int(np.flatnonzero(censoring.has_label).max(initial=0))  # the newest may have only begun
    first_test = labelled_count - math.ceil(labelled_count * fraction)
    first_validation = round(first_test * 0.9)
    is_sampled = _thin_cases(log, first_validation, max_cases)
    is_scored = log.positions >= min_length
    masks = {
        "training": (cases < first_validation) & is_sampled,
        "validation": (cases >= first_validation) & (cases < first_test) & is_sampled & is_scored,
        "test": (cases >= first_test) & is_scored,
    }
    return build_dataset(log, task, censoring, censoring.compute_weights(case_numbers >= first_test), masks, first_test)


def _choose_test_cases(is_censored: np.ndarray) -> tuple[int, int]:
    """Return the start and stop of the latest cases that mostly have a label. At most the later half is skipped."""
    for stop in np.ceil(np.linspace(1, 0.5, 11) * len(is_censored)).astype(int).tolist():
        start = stop - math.ceil(stop * DELAYED_LABEL_TEST_FRACTION)
        if is_censored[start:stop].mean() <= MAX_TEST_CENSORING_RATE:
            break
    return start, stop


def _split_at_cutoff(completion: CaseCompletionModel, task: PredictionTask, max_cases: int | None) -> Dataset:
    """Train on the log as of the first test case's start, so that no delayed label leaks from the test period."""
    log = completion.log
    case_numbers = np.arange(check_case_count(log))
    cases = log.event_case_indices
    full = _label_cases(completion, task)
    first_test, stop = _choose_test_cases(full.is_censored)
    is_test = (case_numbers >= first_test) & (case_numbers < stop)

    def build(censoring: CensoringWeights, is_visible: np.ndarray) -> Dataset:
        is_sampled = is_visible & _thin_cases(log, first_test, max_cases)
        validation_cases = np.unique(cases[is_sampled])[VALIDATION_STRIDE - 1 :: VALIDATION_STRIDE]
        is_validation = is_sampled & np.isin(cases, validation_cases)
        masks = {"training": is_sampled & ~is_validation, "validation": is_validation, "test": is_test[cases]}
        return build_dataset(log, task, censoring, full.compute_weights(is_test), masks, first_test)

    if log.timestamps is not None:
        cutoff = int(log.timestamps[log.case_offsets[first_test]])
        is_visible = (log.timestamps <= cutoff) & (cases < first_test)
        truncated = _label_cases(replace(completion, log=log.keep_events(is_visible), export_time=cutoff), task)
        labels = CensoredLabels(full.labels.values.copy(), np.zeros(len(cases)), np.zeros(len(cases), bool))
        for name, array in vars(labels).items():
            array[is_visible] = getattr(truncated.labels, name)
        follow_up_times = np.append(truncated.follow_up_times, np.zeros(len(case_numbers) - first_test))
        censoring = CensoringWeights(labels, follow_up_times, log.case_offsets)
        if censoring.has_label.sum() >= MIN_LABELLED_FRACTION_AT_CUTOFF * full.has_label[:first_test].sum():
            with contextlib.suppress(InputError):  # an error that the full log has too is raised below
                return build(censoring, is_visible)
    reason: OverlapReason = "no_timestamps" if log.timestamps is None else "too_few_completed_cases"
    return replace(build(full, cases < first_test), overlap_reason=reason)


def split_for_benchmark(log: Log, task: PredictionTask | None = None, max_train_cases: int | None = None) -> Dataset:
    """Split for an experiment. For the next activity, the default, it is the paper's split of complete cases."""
    task = task or parse_task("next-activity")
    if task.has_delayed_labels:
        return _split_at_cutoff(CaseCompletionModel(log), task, max_train_cases)
    completion = CaseCompletionModel(log, assume_completed=True)
    return _split_chronologically(completion, task, PAPER_TEST_FRACTION, max_train_cases, min_length=2)


def split_holdout(completion: CaseCompletionModel, task: PredictionTask, max_train_cases: int | None = None) -> Dataset:
    """Split an export, whose cases may still be running. Prefixes of one event are scored too."""
    if task.has_delayed_labels:
        return _split_at_cutoff(completion, task, max_train_cases)
    return _split_chronologically(completion, task, HOLDOUT_TEST_FRACTION, max_train_cases, min_length=1)


def build_full_dataset(completion: CaseCompletionModel, task: PredictionTask) -> Dataset:
    """Use every case for training."""
    log = completion.log
    masks = {"training": np.ones(len(log.activity_codes), bool)}
    return build_dataset(log, task, _label_cases(completion, task), 0, masks, len(log.case_ids))
