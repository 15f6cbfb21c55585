"""The hyperparameters of the boosted trees: one set for all logs, selected on validation data."""

from dataclasses import dataclass
from typing import Any

from sennbench.models.tasks import PredictionTask
from sennbench.models.training import EstimatorConfig
from sennbench.models.utils import stored


@dataclass(frozen=True, kw_only=True)
class BoostingConfig(EstimatorConfig):
    estimator_name: str = stored("network", "boosted")
    max_rounds: int = stored("rounds", 200)
    patience: int = stored("patience", 15)  # rounds without a lower validation loss before early stopping
    learning_rate: float = stored("learning_rate", 0.1)
    leaf_count_scale: float = stored("leaves", 0.09)  # leaves per tree, over the square root of the prefix count
    l2_penalty: float = stored("l2", 10.0)
    feature_fraction: float = stored("measure_share", 0.5)  # sampled for each split
    recency: float | None = stored("recency", None)  # see `compute_training_weights`
    max_prefixes: int = stored("max_prefixes", 200_000)  # a larger log is subsampled by case

    def get_task_defaults(self, task: PredictionTask) -> dict[str, Any]:
        if task.has_delayed_labels:  # the validation cases are not the latest, so early stopping cannot detect drift
            return {"max_rounds": 80, "leaf_count_scale": 0.06}
        return {"l2_penalty": max(BoostingConfig.l2_penalty, task.class_count / 4)}
