"""The arguments that training and the backtest share."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from sennbench.forecasting.model_fitting import ModelFitter
from sennbench.forecasting.training_checks import prepare_training_log
from sennbench.model_file import PATH_SPEC
from sennbench.models.data import Log, LogOptions
from sennbench.models.tasks import parse_task
from sennbench.models.utils import ParameterError
from sennbench.registry import DEFAULT_MODEL, ModelSpec, find_model
from sennbench.settings import Settings
from sennbench.workers.progress import Progress


def _parse_task_spec(text: str) -> str:
    if text.strip().lower() == PATH_SPEC:
        return PATH_SPEC
    try:
        return parse_task(text).spec
    except ParameterError as error:
        if error.problem.startswith("is not one of"):
            raise ParameterError("predict", text, f"{error.problem}, {PATH_SPEC}") from None
        raise


def _parse_task_specs(predict: str | Sequence[str]) -> tuple[str, ...]:
    """Return the distinct tasks of `predict`, each in its canonical spelling."""
    texts = list(predict) if isinstance(predict, list | tuple) else [predict]
    if not texts or not all(isinstance(text, str) for text in texts):
        raise ParameterError("predict", predict, "is neither a question, such as late:30d, nor a list of questions")
    return tuple(dict.fromkeys(_parse_task_spec(str(text)) for text in texts))


@dataclass(frozen=True)
class TrainingRequest:
    task_specs: tuple[str, ...]
    spec: ModelSpec
    settings: Settings  # its `predict` is not read
    end_activities: tuple[str, ...] = ()
    job_count: int | None = None
    log_name: str = ""

    @classmethod
    def parse(
        cls,
        source: object,
        predict: str | Sequence[str],
        model: Any,
        settings: Settings,
        end_activities: str | Sequence[str] = (),
        job_count: int | None = None,
    ) -> TrainingRequest:
        """Validate the arguments of `fit`, `backtest` or their commands. The log `source` is named, but not read."""
        task_specs = _parse_task_specs(predict)
        spec = find_model(model)
        if spec.is_pretrained:
            raise ParameterError("model", spec.name, "is a trained model; name a kind of model, such as rules")
        if task_specs == (PATH_SPEC,):  # no output shows its classifier, so the fastest will do
            spec = find_model(DEFAULT_MODEL)
        names = (end_activities,) if isinstance(end_activities, str) else tuple(end_activities)
        log_name = os.path.basename(source) if isinstance(source, str | os.PathLike) else ""
        return cls(task_specs, spec, settings, names, job_count, log_name)

    @property
    def task_settings(self) -> list[Settings]:
        """The settings of each classification task. A model file needs at least one, for the schema and statuses."""
        task_specs = [task_spec for task_spec in self.task_specs if task_spec != PATH_SPEC]
        return [replace(self.settings, predict=task_spec) for task_spec in task_specs or [Settings.predict]]

    def make_fitters(self, progress: Progress) -> list[ModelFitter]:
        return [
            ModelFitter(self.spec, settings, progress, self.job_count, self.log_name) for settings in self.task_settings
        ]

    def configure_reading(self, options: LogOptions) -> LogOptions:
        """Return `options` with the columns that the tasks read."""
        for settings in self.task_settings:
            options = settings.task.configure_reading(options)
        return options

    def prepare_log(self, log: Log) -> Log:
        return prepare_training_log(log, [settings.task for settings in self.task_settings], self.end_activities)
