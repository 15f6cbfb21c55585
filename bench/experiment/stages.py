"""The stages of the experiment on one dataset. Each reads the cache first, and sends only the misses to workers."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import batched
from typing import Any

import numpy as np

from sennbench.evaluation import verifier
from sennbench.experiment import cache_rows, worker_tasks
from sennbench.experiment.cache import ResultCache
from sennbench.experiment.runtime_estimates import RuntimeEstimator
from sennbench.experiment.scoring import RECORDED_RESAMPLE_COUNT
from sennbench.experiment.worker_tasks import ExplanationResult, FittedModel, PairedMethods, Predictions, SurveyResult
from sennbench.models.data import Log
from sennbench.models.persistence import Checkpoint, serialize_config
from sennbench.models.training import Dataset, EstimatorConfig, split_for_benchmark
from sennbench.models.utils import deserialize, serialize
from sennbench.planted import PlantedLog, select_decision_points
from sennbench.registry import EXPLAINERS, MODELS, ExplainerSpec, ModelSpec
from sennbench.settings import Profile, Settings
from sennbench.training import CheckpointCache, Trainer, TrainingRun
from sennbench.workers.executors import Executor, ItemResults, run_task
from sennbench.workers.progress import Progress
from sennbench.workers.supervisor import GB, Task, TaskResult

# A task's set-up may predict every reference prefix, so a task holds seconds of work at least.
FAST_INSTANCES_PER_TASK = 2000
SLOW_INSTANCES_PER_TASK = {"posthoc": 50, "anchors": 1}
VERIFICATIONS_PER_TASK = 1000
ANCHORS_BYTES_PER_INPUT = 1e6  # the peak memory of one search, per element of the padded input matrix
EXPLANATION_ROW_VERSION = 2  # increment it when the cached row of an explanation gains a key
TRAINING_PRIORITY_COUNT = 100  # within a dataset, the priorities below this are for training
type ExplanationResults = dict[int, ExplanationResult]  # by end index


@dataclass(frozen=True, eq=False)
class DatasetExperiment:
    name: str
    log: Log
    settings: Settings
    cache: ResultCache
    executor: Executor
    progress: Progress
    index: int = 0  # the tasks of an earlier dataset run first
    is_dry_run: bool = False
    _survey_lock: threading.Lock = field(default_factory=threading.Lock, init=False)
    _validation_accuracies: dict[str, float] = field(default_factory=dict, init=False)  # by weights digest

    @cached_property
    def limits(self) -> Profile:
        return self.settings.get_limits()

    @cached_property
    def dataset(self) -> Dataset:
        return split_for_benchmark(self.log, self.settings.task, self.limits.max_train_cases)

    @cached_property
    def instances(self) -> list[int]:
        """End indices in one seeded order. A slow explainer takes the first few, so a larger run extends a smaller."""
        prefixes = self.dataset.select_first_test_cases(self.limits.test_case_count)
        end_indices = (select_decision_points(prefixes) if isinstance(self.log, PlantedLog) else prefixes).ends
        return np.random.default_rng(self.settings.seed).permutation(end_indices).tolist()

    @cached_property
    def runtime_estimator(self) -> RuntimeEstimator:
        return RuntimeEstimator(self.cache.directory / "timings", self._make_key(device=self.settings.device))

    @property
    def _evaluation_priority(self) -> int:
        """After all training, whose dependency chains are longest. Evaluation then fills the cores that it leaves."""
        return (self.index + 1) * TRAINING_PRIORITY_COUNT - 1

    def select_instances(self, explainer: ExplainerSpec) -> list[int]:
        if explainer.default_instance_count:
            return self.instances[: self.settings.instances or explainer.default_instance_count]
        if explainer.takes_every_instance:
            return self.instances
        is_anchors = explainer.category == "anchors"
        return self.instances[: self.limits.max_anchors_instances if is_anchors else self.limits.max_posthoc_instances]

    def list_seeded_configs(self, spec: ModelSpec, config: EstimatorConfig) -> list[EstimatorConfig]:
        seed_count = self.settings.seeds or (self.limits.replicated_seed_count if spec.is_replicated else 1)
        return [replace(config, seed=self.settings.seed + offset) for offset in range(seed_count)]

    def select_seeds[T](self, explainer: ExplainerSpec, models: list[T]) -> list[T]:
        """Return the part of `models`, one per seed, on which `explainer` runs."""
        return models if explainer.is_replicated or self.limits.replicates_every_explainer else models[:1]

    def _make_key(self, **fields: Any) -> dict:
        key = {"log": self.log.digest, "max_train_cases": self.limits.max_train_cases, **fields}
        return key | {"question": self.settings.task.spec} if self.settings.task.has_delayed_labels else key

    def _make_checkpoint_key(self, config: EstimatorConfig) -> dict:
        return self._make_key(recipe=serialize_config(config.resolve_defaults(self.dataset.task)))

    def write_checkpoint(self, config: EstimatorConfig, checkpoint: Checkpoint) -> None:
        self.cache.write_checkpoint(config.estimator_name, self._make_checkpoint_key(config), checkpoint)

    def read_checkpoint(self, config: EstimatorConfig) -> Checkpoint | None:
        """A grid point of format 1 has no validation accuracy: all its epochs get that of its kept weights."""
        checkpoint = self.cache.read_checkpoint(config.estimator_name, self._make_checkpoint_key(config))
        spec = MODELS.get(config.estimator_name)
        if not (checkpoint and spec and spec.grid) or checkpoint.history[0].validation_accuracy is not None:
            return checkpoint
        if getattr(config, "anneal", False):  # it keeps its last weights, and is not selected among others
            return checkpoint
        if (accuracy := self._validation_accuracies.get(checkpoint.weights_digest)) is None:
            accuracy = self.dataset.compute_validation_accuracy(spec.load(checkpoint).decide(self.dataset.validation))
            self._validation_accuracies[checkpoint.weights_digest] = accuracy
        history = tuple(replace(epoch, validation_accuracy=accuracy) for epoch in checkpoint.history)
        checkpoint = replace(checkpoint, history=history)
        if not self.is_dry_run:
            self.write_checkpoint(config, checkpoint)
        return checkpoint

    def make_trainer(self, spec: ModelSpec, rank: int = 0) -> Trainer:
        """The tasks of a trainer with a lower `rank` run first."""
        title = f"{self.name}: training {spec.recipe.estimator_name}"
        priority = min(self.index * TRAINING_PRIORITY_COUNT + rank, self._evaluation_priority)
        return Trainer(spec, self.settings, self.executor, self.progress, title, DiskCheckpointCache(self), priority)

    def make_fitted_model(self, spec: ModelSpec, checkpoint: Checkpoint) -> FittedModel:
        return FittedModel(spec.align_dataset(self.dataset, checkpoint), spec, checkpoint, self.settings.device)

    def fit_models(self, spec: ModelSpec, configs: list[EstimatorConfig]) -> list[FittedModel]:
        checkpoints = self.make_trainer(spec).train([(self.dataset, config) for config in configs])
        return [self.make_fitted_model(spec, checkpoint) for checkpoint in checkpoints]

    def _make_fail_fast_task(self, setup: Callable, model: FittedModel, items: Sequence, *arguments: Any) -> Task:
        timeout = math.inf if model.spec.is_builtin else self.limits.timeout
        return Task(setup, (model, *arguments), items, timeout, is_trusted=model.spec.is_builtin, fail_fast=True)

    def _record_runtime(self, work_type: tuple, unit_count: int, item_results: ItemResults) -> None:
        self.runtime_estimator.add_measurement(work_type, unit_count, sum(result.seconds for _, result in item_results))

    def predict(self, model: FittedModel) -> Predictions:
        key = self._make_key(weights=model.checkpoint.weights_digest, resamples=RECORDED_RESAMPLE_COUNT)
        if not model.spec.is_builtin:  # what a custom model can read depends on the verifier's version
            key["verifier"] = verifier.VERSION
        if row := self.cache.read_rows("predictions", key).get("test"):
            return Predictions(np.array(row["decisions"]), row["scores"])
        task = self._make_fail_fast_task(worker_tasks.set_up_prediction, model, [None])
        (result,) = run_task(self.executor, task, self._evaluation_priority)
        predictions = result.get_value(f"predicting with {model.spec.name}")
        row = {"decisions": predictions.decisions.tolist(), "scores": predictions.scores}
        self.cache.write_rows("predictions", key, {"test": row})
        return predictions

    def survey(self, spec: ModelSpec, configs: Sequence[EstimatorConfig]) -> list[SurveyResult]:
        """Measure the ξ trade-off of each grid point, as far as it has been trained."""
        key = self._make_key(seed=self.settings.seed, verifier=verifier.VERSION)
        checkpoints = self.make_trainer(spec).train([(self.dataset, config) for config in configs], 1)
        with self._survey_lock:  # models that selected different points may survey the same ones
            rows = self.cache.read_rows("surveys", key)
            if misses := {point.weights_digest: point for point in checkpoints if point.weights_digest not in rows}:
                arguments = (self.dataset, spec, self.settings.seed, self.settings.device)
                task = Task(worker_tasks.set_up_survey, arguments, list(misses.values()))
                results = zip(misses, run_task(self.executor, task, self._evaluation_priority), strict=True)
                new_rows = {digest: serialize(result.get_value("surveying the grid")) for digest, result in results}
                self.cache.write_rows("surveys", key, new_rows)
                rows |= new_rows
        return [deserialize(SurveyResult, rows[point.weights_digest]) for point in checkpoints]

    def _make_explanation_keys(self, explainer: ExplainerSpec, checkpoint: Checkpoint) -> tuple[dict, dict]:
        """Return the keys of completed explanations, and of those that hit this run's timeout or memory limit."""
        key = self._make_key(weights=checkpoint.weights_digest, method=explainer.name, seed=checkpoint.seed)
        key |= {"settings": explainer.settings, "verifier": verifier.VERSION, "rows": EXPLANATION_ROW_VERSION}
        return key, key | {"timeout": self.limits.timeout, "memory_gb": self.settings.memory_gb}

    def read_explanation_rows(self, explainer: ExplainerSpec, checkpoint: Checkpoint) -> dict[int, dict]:
        """Return the encoded explanations that are valid under this run's limits, by end index."""
        rows: dict[str, dict] = {}
        # Models that select the same weights have one deterministic intrinsic explainer, under each model's name.
        aliases = [other for other in EXPLAINERS.values() if other.implementation == explainer.implementation]
        for alias in [*(other for other in aliases if other.name != explainer.name), explainer]:
            rows |= self.cache.read_rows("explanations", self._make_explanation_keys(alias, checkpoint)[0])
        rows = {row_id: row for row_id, row in rows.items() if row["seconds"] <= self.limits.timeout}
        rows |= self.cache.read_rows("cut-off", self._make_explanation_keys(explainer, checkpoint)[1])
        return {int(row_id): row for row_id, row in rows.items()}

    def _make_explanation_tasks(
        self, explainer: ExplainerSpec, model: FittedModel, items: Sequence, paired_methods: PairedMethods | None
    ) -> list[Task]:
        is_slow = not explainer.takes_every_instance
        memory_limit = self.settings.memory_gb * GB
        input_count = model.dataset.encoder.max_length * model.dataset.encoder.width
        search_memory = ANCHORS_BYTES_PER_INPUT * input_count if explainer.category == "anchors" else 0
        task = Task(
            worker_tasks.set_up_explanation,
            (model, explainer),
            items,
            self.limits.timeout,
            memory_limit=memory_limit,
            memory_required=min(memory_limit, GB + search_memory),
            is_trusted=explainer.is_builtin and model.spec.is_builtin,
            # If a fast built-in explainer fails on a custom model, the model is at fault.
            fail_fast=not is_slow and not model.spec.is_builtin,
        )
        size = SLOW_INSTANCES_PER_TASK[explainer.category] if is_slow else FAST_INSTANCES_PER_TASK
        if paired_methods:
            setup_args = (model, explainer, paired_methods)
            task = replace(task, setup=worker_tasks.set_up_paired_explanation, setup_args=setup_args)
            items = [*(item[0], item) for item in items]
            size *= 2
        return [replace(task, items=batch) for batch in batched(items, size, strict=False)]

    def _to_explanation_result(self, result: TaskResult) -> ExplanationResult:
        if result.status != "done":
            return ExplanationResult(result.status, result.seconds, result.value or "")
        is_late = result.value.seconds > self.limits.timeout
        return ExplanationResult("timed_out", result.value.seconds) if is_late else result.value

    def _collect_explanations(self, item_results: ItemResults) -> ExplanationResults:
        """Attach the paired times, whose item is a bare end index, to the result of that instance."""
        paired_seconds = {
            item: result.value for item, result in item_results if isinstance(item, int) and result.status == "done"
        }
        return {
            item[0]: replace(self._to_explanation_result(result), paired_seconds=paired_seconds.get(item[0], {}))
            for item, result in item_results
            if isinstance(item, tuple)
        }

    def _write_explanations(self, explainer: ExplainerSpec, model: FittedModel, results: ExplanationResults) -> None:
        """Cache `results` and set their verification ids. Errors are not cached, so the next run retries them."""
        completed_rows = {}
        cut_off_rows = {}
        for end_index, result in results.items():
            row = cache_rows.encode_explanation(result, model.dataset.test.schema)
            results[end_index] = replace(result, verification_id=cache_rows.compute_verification_id(end_index, row))
            if result.explanation:
                completed_rows[str(end_index)] = row
            elif result.status != "error":
                cut_off_rows[str(end_index)] = row
        completed_key, cut_off_key = self._make_explanation_keys(explainer, model.checkpoint)
        self.cache.write_rows("explanations", completed_key, completed_rows)
        self.cache.write_rows("cut-off", cut_off_key, cut_off_rows)

    def explain(
        self,
        explainer: ExplainerSpec,
        model: FittedModel,
        size_references: ExplanationResults | None = None,
        paired_methods: PairedMethods | None = None,
    ) -> ExplanationResults:
        """Return a result per attempted instance. `size_references` holds the masks whose sizes `random` matches.

        `paired_methods` are timed before each search that is not cached, and their times are cached with it.
        """
        masks: dict[int, np.ndarray | None] = dict.fromkeys(self.select_instances(explainer))
        if size_references is not None:
            masks = {end: explanation.input_mask for end, explanation, _ in _list_explained(size_references)}
        rows = self.read_explanation_rows(explainer, model.checkpoint)
        layout = model.dataset.test.schema, model.dataset.encoder.width
        results = {end: cache_rows.decode_explanation(end, rows[end], *layout) for end in masks if end in rows}
        misses = [(end, mask) for end, mask in masks.items() if end not in rows]
        tasks = self._make_explanation_tasks(explainer, model, misses, paired_methods)
        with self.progress.stage(f"{self.name}: {explainer.name} on {model.spec.name}", len(misses)) as advance:
            for item_results in self.executor.map(tasks, self._evaluation_priority):
                if tasks[0].fail_fast:
                    item_results[-1][1].get_value(f"explaining {model.spec.name} with {explainer.name}")
                batch = self._collect_explanations(item_results)
                self._write_explanations(explainer, model, batch)
                self._record_runtime(("explaining", model.spec.name, explainer.name), len(batch), item_results)
                results |= batch
                first, *others = batch.values()
                advance(len(batch), "" if others else f"{first.status.replace('_', ' ')}, {first.seconds:.0f} s")
        return {end: results[end] for end in masks}

    def _make_verification_key(self, checkpoint: Checkpoint) -> dict:
        key = self._make_key(weights=checkpoint.weights_digest, seed=checkpoint.seed)
        return key | {"draws": self.settings.draws, "verifier": verifier.VERSION}

    def read_verification_rows(self, checkpoint: Checkpoint) -> dict[str, dict]:
        """Return the verifier's record columns, by verification id."""
        return self.cache.read_rows("verdicts", self._make_verification_key(checkpoint))

    def verify(
        self, explainer: ExplainerSpec, model: FittedModel, decisions: np.ndarray, results: ExplanationResults
    ) -> dict[int, dict]:
        """Return the verifier's record columns for each explained instance, by end index."""
        name = model.spec.name
        rows = self.read_verification_rows(model.checkpoint)
        row_ids = {end: row_id for end, _, row_id in _list_explained(results)}
        misses = [(end, explanation) for end, explanation, row_id in _list_explained(results) if row_id not in rows]
        # A padded model is slow to verify, so even a few explanations are split between two cores.
        size = min(VERIFICATIONS_PER_TASK, len(misses) // 2 + 1) if model.spec.is_padded else VERIFICATIONS_PER_TASK
        tasks = [
            self._make_fail_fast_task(worker_tasks.set_up_verification, model, batch, decisions, self.settings.draws)
            for batch in batched(misses, size, strict=False)
        ]
        with self.progress.stage(f"{self.name}: verifying {explainer.name} on {name}", len(misses)) as advance:
            for item_results in self.executor.map(tasks, self._evaluation_priority):
                new_rows = {
                    row_ids[end]: cache_rows.encode_verification(*result.get_value(f"verifying {name}"))
                    for (end, _), result in item_results
                }
                self.cache.write_rows("verdicts", self._make_verification_key(model.checkpoint), new_rows)
                self._record_runtime(("verifying", name), len(new_rows) * self.settings.draws, item_results)
                rows |= new_rows
                advance(len(new_rows), "")
        return {end: rows[row_id] for end, row_id in row_ids.items()}


def _list_explained(results: ExplanationResults) -> list[tuple[int, worker_tasks.InstanceExplanation, str]]:
    """List the end index, explanation and verification id of each result with the status "explained"."""
    return [
        (end_index, result.explanation, result.verification_id)
        for end_index, result in results.items()
        if result.explanation and result.verification_id
    ]


@dataclass(frozen=True)
class DiskCheckpointCache(CheckpointCache):
    experiment: DatasetExperiment

    def get(self, run: TrainingRun) -> Checkpoint | None:
        return self.experiment.read_checkpoint(run[1])

    def put(self, run: TrainingRun, checkpoint: Checkpoint, step_count: int, seconds: float) -> None:
        self.experiment.write_checkpoint(run[1], checkpoint)
        self.experiment.runtime_estimator.add_measurement(("training", run[1].estimator_name), step_count, seconds)
