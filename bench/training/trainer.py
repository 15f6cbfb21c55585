"""Training of grid points in resumable steps, in worker processes or in this process."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

from sennbench.models.persistence import Checkpoint
from sennbench.models.training import Dataset, EstimatorConfig, NetworkConfig
from sennbench.models.utils import InputError
from sennbench.registry import ModelSpec
from sennbench.settings import Settings
from sennbench.training.successive_halving import Selection, select_configs
from sennbench.workers.executors import Executor
from sennbench.workers.progress import Progress
from sennbench.workers.supervisor import GB, Task

EPOCHS_PER_TASK = 5  # bounds the interval between progress updates, and the work that a killed run loses
type TrainingRun = tuple[Dataset, EstimatorConfig]


class CheckpointCache:
    """The latest checkpoint of each run, in memory."""

    def __init__(self) -> None:
        self._checkpoints: dict[TrainingRun, Checkpoint] = {}

    def get(self, run: TrainingRun) -> Checkpoint | None:
        return self._checkpoints.get(run)

    def put(self, run: TrainingRun, checkpoint: Checkpoint, step_count: int, seconds: float) -> None:
        """Store `checkpoint`, whose latest `step_count` steps took `seconds`."""
        self._checkpoints[run] = checkpoint


def _count_epochs(checkpoint: Checkpoint | None) -> int:
    return len(checkpoint.history) if checkpoint else 0


def count_remaining_steps(config: EstimatorConfig, checkpoint: Checkpoint | None, last_epoch: int | None = None) -> int:
    """Count the steps to `last_epoch` (None: the end). A step is a network's epoch, or another estimator's only fit."""
    if checkpoint and checkpoint.has_reached(last_epoch):
        return 0
    if not isinstance(config, NetworkConfig):
        return 1
    return min(last_epoch or config.epochs, config.epochs) - _count_epochs(checkpoint)


def _fit_steps(spec: ModelSpec, run: TrainingRun, latest: Checkpoint | None, count: int, device: str) -> Checkpoint:
    if not spec.is_resumable:
        return spec.fit(*run)
    return spec.fit_until(*run, count + _count_epochs(latest), latest, device)


def set_up_training(fit: Callable[[], Checkpoint]) -> Callable[[object], Checkpoint | InputError]:
    def train_item(_: object) -> Checkpoint | InputError:
        try:
            return fit()
        except InputError as error:  # returned, because a worker reports a raised error only as text
            return error

    return train_item


@dataclass(frozen=True)
class Trainer:
    spec: ModelSpec
    settings: Settings
    executor: Executor | None  # None: train in this process
    progress: Progress
    title: str
    cache: CheckpointCache = field(default_factory=CheckpointCache)
    priority: int = 0

    def _run_fits(self, fits: Mapping[int, Callable[[], Checkpoint]]) -> Iterator[tuple[int, Checkpoint, float]]:
        """Yield each fit's index, checkpoint and seconds, in completion order."""
        if self.executor is None:
            yield from ((index, fit(), 0) for index, fit in fits.items())
            return
        is_trusted = self.spec.is_builtin
        timeout = math.inf if is_trusted else self.settings.get_limits().timeout
        make_task = partial(Task, set_up_training, timeout=timeout, memory_required=2 * GB, is_trusted=is_trusted)
        tasks = [make_task((fit,), [index]) for index, fit in fits.items()]
        for ((index, result),) in self.executor.map(tasks, self.priority):
            if isinstance(checkpoint := result.get_value(self.title), InputError):
                raise checkpoint
            yield index, checkpoint, result.seconds

    def train(self, runs: list[TrainingRun], last_epoch: int | None = None) -> list[Checkpoint]:
        """Continue each run from its cached checkpoint to `last_epoch` (None: to the end)."""
        latest = [self.cache.get(run) for run in runs]

        def count_steps(index: int) -> int:
            return count_remaining_steps(runs[index][1], latest[index], last_epoch)

        with self.progress.stage(self.title, sum(map(count_steps, range(len(runs))))) as advance:
            while counts := {i: min(count_steps(i), EPOCHS_PER_TASK) for i in range(len(runs)) if count_steps(i)}:
                device = self.settings.device
                fits = {i: partial(_fit_steps, self.spec, runs[i], latest[i], counts[i], device) for i in counts}
                for index, checkpoint, seconds in self._run_fits(fits):
                    remaining_count = count_steps(index)
                    epoch_count = _count_epochs(checkpoint) - _count_epochs(latest[index])
                    self.cache.put(runs[index], checkpoint, max(1, epoch_count), seconds)
                    latest[index] = checkpoint
                    note = f", epoch {len(checkpoint.history)}" if checkpoint.history else ""
                    advance(remaining_count - count_steps(index), f"seed {runs[index][1].seed}{note}")
        return [checkpoint for checkpoint in latest if checkpoint]

    def select(self, dataset: Dataset, specs: list[ModelSpec]) -> Selection:
        """Select a grid point for each of `specs`, which all have the estimator of `self.spec`."""

        def train_configs(configs: list[EstimatorConfig], last_epoch: int | None) -> list[Checkpoint]:
            return self.train([(dataset, config) for config in configs], last_epoch)

        candidates = {spec: spec.list_candidates(self.settings) for spec in specs}
        return select_configs(candidates, train_configs, self.settings.exhaustive)
