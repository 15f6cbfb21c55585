"""Fitting a model to a log, and assembling its file."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sennbench.forecasting.batch_explanation import BatchExplainer, ExplainOptions
from sennbench.forecasting.rule_adjustments import MIN_EVIDENCE_CASES, merge_rules
from sennbench.model_file import AsOfModel, ModelFile, RiskSetBaseline, compute_case_checksums
from sennbench.model_file.redaction import redact_metadata
from sennbench.models.data import DAY, MICROSECONDS_PER_SECOND, Log
from sennbench.models.explainers import ComplementSamplers, ReferenceDataset
from sennbench.models.landmarking.prediction_points import sample_points
from sennbench.models.landmarking.survival_analysis import SurvivalAnalysis, drop_idle_points, split_validation
from sennbench.models.persistence import Checkpoint
from sennbench.models.survival import CaseCompletionModel, WaitingTimeModel
from sennbench.models.survival.waiting_times import WAITING_TIME_RECENCY
from sennbench.models.training import Dataset
from sennbench.models.utils import InputError
from sennbench.registry import EXPLAINERS, ModelSpec
from sennbench.settings import Settings
from sennbench.training import Trainer
from sennbench.workers.executors import LocalExecutor
from sennbench.workers.progress import Progress

MAX_CHECKSUM_COUNT = 20_000
MAX_REFERENCE_POINTS = 50_000


@dataclass(frozen=True, eq=False)
class TrainingData:
    """A log as of one time, prepared for a task."""

    baseline: SurvivalAnalysis  # stratified by the last activity
    analysis: SurvivalAnalysis
    dataset: Dataset  # of prediction points


@dataclass(frozen=True, eq=False)
class AnalyzedLog:
    """The features and the survival analyses of a log as of one time, which all tasks share."""

    baseline: SurvivalAnalysis
    analysis: SurvivalAnalysis

    @classmethod
    def fit(cls, log: Log, end_activities: Sequence[str], cutoff: int | None = None) -> AnalyzedLog:
        """With `cutoff`, use only what an export at that timestamp would have held."""
        assert log.timestamps is not None
        export_time = int(log.timestamps.max()) if cutoff is None else cutoff
        if cutoff is not None:
            log = log.truncate(cutoff).drop_unused_labels()
        end_codes = [*log.find_activity_codes(name) for name in end_activities]
        baseline = SurvivalAnalysis.fit_by_activity(log, end_codes, export_time)
        return cls(baseline, baseline.refine())

    def prepare_task(self, settings: Settings) -> TrainingData:
        dataset = self.analysis.build_dataset(settings.task, np.random.default_rng(settings.seed))
        return TrainingData(self.baseline, self.analysis, dataset)


@dataclass(frozen=True)
class ModelFitter:
    spec: ModelSpec
    settings: Settings
    progress: Progress
    job_count: int | None = None
    log_name: str = ""

    @contextlib.contextmanager
    def _open_trainer(self) -> Iterator[Trainer]:
        executor = LocalExecutor(self.job_count) if self.spec.is_resumable else None
        try:
            yield Trainer(self.spec, self.settings, executor, self.progress, f"training {self.spec.name}")
        except Exception as error:
            if self.spec.is_builtin:
                raise
            raise InputError(f"training {self.spec.name} failed: {type(error).__name__}: {error}") from error
        finally:
            if executor:
                executor.close()

    def fit_checkpoints(self, selection_dataset: Dataset, datasets: Sequence[Dataset]) -> list[Checkpoint]:
        """Fit each of `datasets`. If validation chooses options, it does so on `selection_dataset`."""
        with self._open_trainer() as trainer:
            checkpoints = {}
            if self.spec.uses_validation:
                checkpoints[selection_dataset] = trainer.select(selection_dataset, [self.spec]).checkpoints[
                    self.spec.name
                ]
                config = self.spec.get_config(checkpoints[selection_dataset], tuned=True)
            else:
                (config,) = self.spec.list_candidates(self.settings)
            pending = [dataset for dataset in dict.fromkeys(datasets) if dataset not in checkpoints]
            checkpoints |= dict(zip(pending, trainer.train([(dataset, config) for dataset in pending]), strict=True))
        return [checkpoints[dataset] for dataset in datasets]

    def _assemble_file(self, checkpoint: Checkpoint, dataset: Dataset, reference: ReferenceDataset) -> ModelFile:
        log = dataset.log
        uses_complements = EXPLAINERS[self.spec.forecast_explainer].uses_complements
        sampled_cases = np.unique(np.linspace(0, dataset.first_test_case - 1, MAX_CHECKSUM_COUNT).astype(int))
        file = ModelFile(
            checkpoint=checkpoint,
            log_options=log.resolved_options,
            labels=log.labels,
            log_name=self.log_name,
            reference_data=reference,
            reference_decisions=self.spec.load(checkpoint, self.settings.device).decide(reference.prefixes),
            complement_samplers=ComplementSamplers.fit(dataset.encoder, dataset.train) if uses_complements else None,
            case_checksums=np.unique(compute_case_checksums(log, sampled_cases)),
        )
        # Serializing quantizes the reference data, and a model must give the same results before and after saving.
        return ModelFile.from_container(*redact_metadata(file, log).to_container())

    def build_file(self, checkpoint: Checkpoint, dataset: Dataset, completion: CaseCompletionModel) -> ModelFile:
        """Assemble the file of a model without risk sets."""
        file = self._assemble_file(checkpoint, dataset, ReferenceDataset.from_dataset(dataset))
        decisions = file.reference_decisions
        assert decisions is not None
        prefixes = dataset.train_and_validation[-len(decisions) :]  # the reference data keeps the latest cases
        weights = dataset.get_recency_weights(WAITING_TIME_RECENCY)[prefixes.ends]
        decision_count = dataset.task.decision_rule.decision_count
        return replace(
            file, waiting_time_model=WaitingTimeModel.fit(completion, prefixes, weights, decisions, decision_count)
        )

    def build_as_of_file(self, checkpoint: Checkpoint, data: TrainingData, with_points: bool = True) -> ModelFile:
        """Assemble the file of a model with risk sets. Without `with_points`, it can predict but not explain."""
        log = data.dataset.log
        assert log.timestamps is not None
        as_of = AsOfModel(
            status_model=data.analysis.status_model,
            outcome_model=data.analysis.fit_outcomes(checkpoint.task),
            baseline=RiskSetBaseline(data.baseline.status_model, data.baseline.fit_outcomes(checkpoint.task)),
            last_training_day=int(log.timestamps.max() // (DAY * MICROSECONDS_PER_SECOND)),
        )
        if not with_points:
            return ModelFile(checkpoint, log.resolved_options, log.labels, self.log_name, as_of_model=as_of)
        file = self._assemble_file(
            checkpoint, drop_idle_points(data.dataset), data.analysis.build_reference_data(data.dataset)
        )
        reference = file.reference_data
        assert reference is not None and reference.open_times is not None
        rng = np.random.default_rng(self.settings.seed)
        points = sample_points(reference.prefixes, reference.open_times, reference.point_spacing, rng)
        points = points.subsample_cases(MAX_REFERENCE_POINTS, self.settings.seed)
        assert points.idle_times is not None
        points = points.with_ends(points.ends, idle_times := points.schema.idle_type.quantize(points.idle_times))
        case_counts = np.bincount(
            np.unique(log.event_case_indices * len(log.labels) + log.activity_codes) % len(log.labels)
        )
        as_of = replace(
            as_of,
            rare_activity_codes=np.flatnonzero(case_counts < MIN_EVIDENCE_CASES),
            point_rows=np.searchsorted(reference.prefixes.ends, points.ends),
            point_idle_times=idle_times,
        )
        predictor = self.spec.load(checkpoint, self.settings.device)
        if not self.spec.is_rule_list:
            decisions = as_of.wrap_predictor(predictor, self.spec.reads_idle_time).decide(points)
            return replace(file, as_of_model=replace(as_of, point_decisions=decisions))
        decisions = predictor.decide(points)
        explainer = BatchExplainer(file, predictor, self.settings.device)
        rule_list = merge_rules(points, decisions, *explainer.find_explanations(points, decisions, ExplainOptions()))
        return replace(file, as_of_model=replace(as_of, point_decisions=decisions, rule_list=rule_list))

    def fit_as_of_checkpoints(self, training_data: Sequence[TrainingData]) -> list[Checkpoint]:
        """Fit a model to each. Validation, if the model uses it, is on cases of the first."""
        datasets = [
            data.dataset if self.spec.reads_idle_time else drop_idle_points(data.dataset) for data in training_data
        ]
        return self.fit_checkpoints(
            split_validation(datasets[0]) if self.spec.uses_validation else datasets[0], datasets
        )
