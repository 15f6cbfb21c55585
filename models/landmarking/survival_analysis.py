"""From an export with running cases to a status model, and to labelled training data for any task."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from sennbench.models.data import Log
from sennbench.models.explainers import ReferenceDataset
from sennbench.models.features import Prefixes, Schema, SequenceEncoder
from sennbench.models.landmarking import prediction_points
from sennbench.models.landmarking.imputation import impute_futures
from sennbench.models.landmarking.outcome_model import OutcomeModel
from sennbench.models.landmarking.risk_sets import NEVER, RiskSets, Visits
from sennbench.models.landmarking.status_model import StatusModel, SurvivalCurves
from sennbench.models.landmarking.stratifier import Stratifier
from sennbench.models.survival import CaseCompletionModel, CaseState, CensoredLabels, CensoringWeights
from sennbench.models.tasks import PredictionTask
from sennbench.models.tasks.binary_outcome import BinaryOutcomeTask
from sennbench.models.training import Dataset, compute_training_weights
from sennbench.models.training.splitters import VALIDATION_STRIDE, check_case_count
from sennbench.models.utils import InputError


@dataclass(frozen=True, eq=False)
class SurvivalAnalysis:
    """Nothing here depends on the task or on a seed, so all models of one log agree on each case's status."""

    log: Log
    prefixes: Prefixes  # every prefix of the log
    stratifier: Stratifier
    risk_sets: RiskSets
    _labels: dict[str, CensoredLabels] = field(default_factory=dict, init=False)  # by task spec
    _outcome_models: dict[PredictionTask, OutcomeModel] = field(default_factory=dict, init=False)

    @classmethod
    def fit_by_activity(cls, log: Log, end_activity_codes: list[int], export_time: int) -> SurvivalAnalysis:
        """Stratify by the last activity alone. This is the Kaplan-Meier baseline."""
        check_case_count(log)
        prefixes = Prefixes.from_log(Schema.fit(log, np.arange(len(log.activity_codes))), log)
        stratifier = Stratifier.from_activities(len(log.labels), end_activity_codes)
        visits = Visits.from_log(log, export_time)
        risk_sets = RiskSets.fit(visits, stratifier.find_strata(prefixes), stratifier.stratum_count)
        return cls(log, prefixes, stratifier, risk_sets)

    def refine(self) -> SurvivalAnalysis:
        """Stratify by a survival tree on the whole prefix."""
        stratifier = self.stratifier.fit_tree(self.prefixes, self.risk_sets)
        risk_sets = RiskSets.fit(self.risk_sets.visits, stratifier.find_strata(self.prefixes), stratifier.stratum_count)
        return replace(self, stratifier=stratifier, risk_sets=risk_sets)

    @cached_property
    def status_model(self) -> StatusModel:
        return StatusModel(self.stratifier, SurvivalCurves.fit(self.risk_sets), self.log.fit_working_week())

    @cached_property
    def state_at_export(self) -> CaseState:
        ends = self.log.last_event_indices
        prefixes = self.prefixes.with_ends(ends, self.risk_sets.visits.follow_up_times[ends])
        return self.status_model.get_state(prefixes, self.log.is_case_open)

    @cached_property
    def open_times(self) -> np.ndarray:
        """(events,) the seconds for which each visit was open before the export."""
        durations = self.risk_sets.visits.durations
        return np.where(durations < NEVER, np.minimum(durations, self.risk_sets.timeouts[self.risk_sets.strata]), 0)

    @cached_property
    def completed_log(self) -> tuple[Log, np.ndarray]:
        """See `impute_futures`."""
        return impute_futures(self.risk_sets, self.prefixes, np.random.default_rng(0))

    def compute_labels(self, task: PredictionTask) -> CensoredLabels:
        """Label every prefix, through the imputed future where its case is still running."""
        if task.spec not in self._labels:
            completed, is_real = self.completed_log
            labels = task.compute_labels(CaseCompletionModel(completed, assume_completed=True))
            times = np.zeros(len(self.prefixes))
            self._labels[task.spec] = CensoredLabels(labels.values[is_real], times, labels.is_applicable[is_real])
        return self._labels[task.spec]

    def build_dataset(self, task: PredictionTask, rng: np.random.Generator) -> Dataset:
        """Fit `task`, and return every prediction point as training data."""
        labels = self.compute_labels(task)
        is_used = labels.is_applicable
        if task.has_delayed_labels:  # a finished case is predicted by its risk set
            is_used = is_used & (self.risk_sets.timeouts[self.risk_sets.strata] > 0)
        open_times = self.open_times[is_used]
        spacing = prediction_points.compute_point_spacing(open_times)
        schema = task.extend_schema(self.prefixes.schema, self.log, self.prefixes.ends)
        prefixes = self.prefixes if schema is self.prefixes.schema else Prefixes.from_log(schema, self.log)
        points = prediction_points.sample_points(prefixes[is_used], open_times, spacing, rng)
        weights = np.ones(len(points))
        if isinstance(task, BinaryOutcomeTask):  # its base rate is a fraction of cases
            weights /= np.bincount(points.case_indices)[points.case_indices]
        task = task.fit(self.log, labels.values[points.ends], weights, points.case_indices)
        if not len(points):
            raise InputError("the log holds no prefix to learn from")
        points = prediction_points.fit_time_bins(points, task)
        case_count = len(self.log.case_ids)
        return Dataset(
            log=self.log,
            encoder=SequenceEncoder(points.schema, int(self.log.lengths.max())),
            task=task,
            labels=labels.values,
            weights=is_used.astype(float),
            censoring=CensoringWeights(
                replace(labels, is_applicable=is_used), np.zeros(case_count), self.log.case_offsets
            ),
            train=points,
            validation=points[:0],
            test=points[:0],
            first_test_case=case_count,
        )

    def build_reference_data(self, dataset: Dataset) -> ReferenceDataset:
        """Return the visits of `dataset`, weighted as its points are in training."""
        visits = drop_idle_points(dataset).train
        weights = np.zeros(len(self.prefixes))
        weights[visits.ends] = compute_training_weights(dataset, visits)
        spacing = prediction_points.compute_point_spacing(self.open_times[visits.ends])
        return ReferenceDataset.from_prefixes(visits, dataset.labels, weights, self.open_times, spacing)

    def fit_outcomes(self, task: PredictionTask) -> OutcomeModel:
        """`task` must be fitted."""
        if task in self._outcome_models:
            return self._outcome_models[task]
        completed, is_real = self.completed_log
        remaining_times = completed.elapsed_times[completed.last_event_indices][completed.event_case_indices]
        outcomes = task.encode_outcomes(self.compute_labels(task), (remaining_times - completed.elapsed_times)[is_real])
        self._outcome_models[task] = OutcomeModel.fit(self.risk_sets, self.status_model.curves.times, outcomes)
        return self._outcome_models[task]


def drop_idle_points(dataset: Dataset) -> Dataset:
    """Keep the points at idle time 0, as plain prefixes, for a model without an idle input."""
    assert dataset.train.idle_times is not None
    prefixes = dataset.train.with_ends(dataset.train.ends[dataset.train.idle_times == 0])
    return replace(dataset, train=prefixes, validation=prefixes[:0], test=prefixes[:0])


def split_validation(dataset: Dataset) -> Dataset:
    """Move evenly spaced cases from training to validation. The latest would have too many imputed labels."""
    cases = dataset.train.case_indices
    is_validation = np.isin(cases, np.unique(cases)[1::VALIDATION_STRIDE])
    return replace(dataset, train=dataset.train[~is_validation], validation=dataset.train[is_validation])
