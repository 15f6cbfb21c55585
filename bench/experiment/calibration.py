"""Runtime estimates for work that the run directory has not timed: the CPU time of small samples, scaled up."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from sennbench.experiment import worker_tasks
from sennbench.experiment.stages import DatasetExperiment
from sennbench.experiment.worker_tasks import FittedModel
from sennbench.models.explainers import Subject
from sennbench.models.persistence import Checkpoint
from sennbench.models.training import Dataset, EstimatorConfig
from sennbench.models.utils import import_object
from sennbench.registry import EXPLAINERS, MODELS, ExplainerSpec, ModelSpec
from sennbench.registry.explainers import REFERENCE_CONTROL
from sennbench.workers.executors import run_task
from sennbench.workers.supervisor import Task

NETWORK_SAMPLE_SIZE = 1000  # training prefixes: a few batches
ESTIMATOR_SAMPLE_SIZE = 20_000  # the same for other estimators, whose cost is far from linear on small samples
WARM_UP_SAMPLE_SIZE = 50
SAMPLE_INSTANCE_COUNT = 8
SAMPLE_SECONDS = 0.3  # an explainer gets no further instance after this CPU time
PREDICTION_BATCH_SIZE = 200
# A barely trained model is nearly constant and ends a search at once, so Anchors' cost is a count of predictions.
ANCHORS_PREDICTIONS_PER_INPUT = 150  # per search and element of the input matrix, including the search's overhead
MAIN_PROCESS_STARTUP_COUNT = 3  # its imports, tables and report take as long as starting this many workers
MEASUREMENT_TIMEOUT = 120  # seconds


@dataclass(frozen=True)
class ExplainerCost:
    """CPU seconds."""

    setup_seconds: float  # per seed
    explanation_seconds: float  # per instance
    verification_seconds: float  # per instance


def _measure_cpu_time[T](function: Callable[..., T], *arguments: Any) -> tuple[T, float]:
    start_time = time.process_time()
    return function(*arguments), time.process_time() - start_time


def _sample_cases(dataset: Dataset, prefix_count: int) -> Dataset:
    """Keep one case in every few, so that about `prefix_count` training prefixes remain."""
    stride = max(1, round(len(dataset.train) / prefix_count))
    train, validation = (
        part[np.unique(part.case_indices, return_inverse=True)[1] % stride == 0]
        for part in (dataset.train, dataset.validation)
    )
    return replace(dataset, train=train, validation=validation)


def _measure_training(
    dataset: Dataset, spec: ModelSpec, config: EstimatorConfig, device: str
) -> tuple[Checkpoint, float]:
    """Return a model that was fitted to a sample, and the seconds of one training step on all of `dataset`."""
    fit: Callable[[Dataset], Checkpoint] = partial(spec.fit, config=config)
    fixed_seconds = 0.0  # of building and exporting a network, which do not grow with the sample
    if spec.is_resumable:
        fit = partial(spec.fit_until, config=config, last_epoch=1, device=device)
        fixed_seconds = min(_measure_cpu_time(fit, _sample_cases(dataset, WARM_UP_SAMPLE_SIZE))[1] for _ in range(2))
    sample = _sample_cases(dataset, NETWORK_SAMPLE_SIZE if spec.is_resumable else ESTIMATOR_SAMPLE_SIZE)
    checkpoint, seconds = _measure_cpu_time(fit, sample)
    seconds += max(0, seconds - fixed_seconds) * (len(dataset.train) / len(sample.train) - 1)
    return replace(checkpoint, resume_state={}), seconds


def _estimate_anchors_seconds(model: FittedModel) -> float:
    subject = Subject.from_dataset(model.spec.load(model.checkpoint, model.device), model.dataset)
    assert subject.training_inputs is not None
    inputs = subject.training_inputs(PREDICTION_BATCH_SIZE)
    seconds = min(_measure_cpu_time(subject.predictor.classes, inputs)[1] for _ in range(3))
    return seconds / len(inputs) * inputs[0].size * ANCHORS_PREDICTIONS_PER_INPUT


def _measure_explainer(
    model: FittedModel, spec: ExplainerSpec, end_indices: list[int], draw_count: int
) -> ExplainerCost:
    explain_item, setup_seconds = _measure_cpu_time(worker_tasks.set_up_explanation, model, spec)
    verify_item = worker_tasks.set_up_verification(model, np.zeros(len(model.dataset.test), int), draw_count)
    samples: list[tuple[float, float]] = []
    for end_index in end_indices:
        result, seconds = _measure_cpu_time(explain_item, (end_index, None))
        assert result.explanation is not None
        samples.append((seconds, _measure_cpu_time(verify_item, (end_index, result.explanation))[1]))
        if np.sum(samples[1:]) > SAMPLE_SECONDS:
            break
    return ExplainerCost(setup_seconds, *np.mean(samples[1:] or samples, axis=0).tolist())  # the first is a warm-up


def _measure_startup() -> float:
    """Return the CPU time of a new worker, up to and including the import of torch."""
    import_object(MODELS["tax"].estimator_path)
    return time.process_time()


def set_up_measurement(measure: Callable[[], object]) -> Callable[[None], object]:
    return lambda _: measure()


class Calibration:
    """Measures on demand, in a worker. A cost is None for a user's own code, and if its measurement fails."""

    def __init__(self, experiment: DatasetExperiment) -> None:
        self._experiment = experiment
        self._results: dict[tuple, Any] = {}

    def _run_once(self, key: tuple, measure: Callable[..., object], *arguments: Any) -> Any:
        if key not in self._results:
            task = Task(set_up_measurement, (partial(measure, *arguments),), [None], MEASUREMENT_TIMEOUT)
            (result,) = run_task(self._experiment.executor, task)
            self._results[key] = result.value if result.status == "done" else None
        return self._results[key]

    def _fit_sample(self, spec: ModelSpec) -> tuple[Checkpoint | None, float | None]:
        if not spec.is_builtin:
            return None, None
        settings = self._experiment.settings
        arguments = self._experiment.dataset, spec, spec.list_candidates(settings)[0], settings.device
        return self._run_once((spec.estimator_path,), _measure_training, *arguments) or (None, None)

    def estimate_step_seconds(self, spec: ModelSpec) -> float | None:
        """Estimate one epoch of a network, or the whole fit of another estimator."""
        return self._fit_sample(spec)[1]

    def estimate_explainer_cost(self, spec: ModelSpec, explainer: ExplainerSpec) -> ExplainerCost | None:
        experiment = self._experiment
        if not (explainer.is_builtin and (checkpoint := self._fit_sample(spec)[0])):
            return None
        model = experiment.make_fitted_model(spec, checkpoint)
        key = spec.estimator_path, explainer.implementation
        if explainer.category != "anchors":
            end_indices = experiment.instances[:SAMPLE_INSTANCE_COUNT]
            return self._run_once(key, _measure_explainer, model, explainer, end_indices, experiment.settings.draws)
        seconds = self._run_once(key, _estimate_anchors_seconds, model)
        cost = self.estimate_explainer_cost(spec, EXPLAINERS[REFERENCE_CONTROL])  # whose rules are about as short
        return cost and seconds and replace(cost, explanation_seconds=min(seconds, experiment.limits.timeout))


def estimate_overhead_seconds(job_count: int) -> float:
    """Estimate the start of every process, the tables and the report. No idle worker may be left to reuse."""
    ((_, result),) = Task(set_up_measurement, (_measure_startup,), [None], is_trusted=False).run()
    return result.get_value("starting a worker") * (job_count + MAIN_PROCESS_STARTUP_COUNT)
