"""What the harness knows about a type of model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from typing import Literal

from sennbench.models.persistence import Checkpoint
from sennbench.models.predictor import Predictor, ResumableEstimator
from sennbench.models.training import Dataset, EstimatorConfig, NetworkConfig
from sennbench.models.utils import import_object, translate_import_errors
from sennbench.settings import GRIDS, Grid, Settings


@dataclass(frozen=True)
class ModelSpec:
    name: str
    estimator_path: str  # module:Class, imported only when it is needed
    recipe: EstimatorConfig  # the default config
    grid: Callable[[Grid], tuple[float, ...]] | None = None  # picks the ξ values to search, if there is a search
    paper_profile_grid: str = "paper"  # the grid that the paper profile searches
    is_replicated: bool = False  # the paper profile trains it with several seeds
    selection_metric: Literal["accuracy", "loss"] = "accuracy"  # on validation
    runs_controls: bool = True  # the controls run on it without being requested
    intrinsic_explainers: tuple[str, ...] = ()  # the control `random` matches the size of the last
    default_posthoc_explainer: str = "precedent"  # for `bench run`, if it has no intrinsic explainer
    forecast_explainer: str = "precedent"  # for `bench explain`
    is_padded: bool = False  # its input is the paper's matrix
    runs_by_default: bool = True  # in `bench run`
    is_builtin: bool = True  # a user's code runs under the timeout, in a process that is not reused
    is_rule_list: bool = False  # its explanations are the whole model, which `bench rules` prints
    reads_idle_time: bool = False  # `bench train` fits it on prediction points; else risk sets condition its output
    uses_validation: bool = True  # validation decides an option, so the final fit must wait for it
    is_pretrained: bool = False

    @property
    def is_resumable(self) -> bool:
        """Whether it is a `ResumableEstimator`: slow enough to train in worker processes, some epochs at a time."""
        return isinstance(self.recipe, NetworkConfig)

    def list_candidates(self, settings: Settings) -> list[EstimatorConfig]:
        """Return the configs among which the model is selected."""
        config = replace(self.recipe, seed=settings.seed)
        if not isinstance(config, NetworkConfig):
            return [config]
        config = replace(config, epochs=min(config.epochs, settings.get_limits().max_epochs or config.epochs))
        if not self.grid:
            return [config]
        grid = GRIDS[settings.grid or (self.paper_profile_grid if settings.profile == "paper" else settings.profile)]
        return [
            replace(config, learning_rate=rate, xi=xi) for rate, xi in product(grid.learning_rates, self.grid(grid))
        ]

    def get_config(self, checkpoint: Checkpoint, tuned: bool = False) -> EstimatorConfig:
        return checkpoint.get_config(type(self.recipe), tuned)

    def fit(self, dataset: Dataset, config: EstimatorConfig) -> Checkpoint:
        return import_object(self.estimator_path).fit(dataset, config.resolve_defaults(dataset.task))

    def fit_until(
        self,
        dataset: Dataset,
        config: EstimatorConfig,
        last_epoch: int | None = None,
        resume_from: Checkpoint | None = None,
        device: str = "cpu",
    ) -> Checkpoint:
        estimator: ResumableEstimator = import_object(self.estimator_path)
        return estimator.fit_until(dataset, config.resolve_defaults(dataset.task), last_epoch, resume_from, device)

    def load(self, checkpoint: Checkpoint, device: str = "cpu") -> Predictor:
        with translate_import_errors():  # a custom model's pickle may import scikit-learn
            return import_object(self.estimator_path).load(checkpoint, device)

    def align_dataset(self, dataset: Dataset, checkpoint: Checkpoint) -> Dataset:
        """Return `dataset` in the schema of `checkpoint`, which differs only for a model trained on another log."""
        return dataset

    def get_notice(self, dataset: Dataset) -> str:
        """Return what a user should be told before this model is evaluated on `dataset`."""
        return ""
