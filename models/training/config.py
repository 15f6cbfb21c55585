"""The base classes of the estimators' configs. Every field is declared with `stored`, and is part of the cache key."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from sennbench.models.tasks import PredictionTask
from sennbench.models.utils import stored


@dataclass(frozen=True, kw_only=True)
class EstimatorConfig:
    estimator_name: str = stored("network")  # models with the same name here share their training
    seed: int = stored("seed", 0)
    explicit_options: frozenset[str] = field(default=frozenset(), repr=False, compare=False)

    def with_options(self, **options: Any) -> Self:
        """Return a copy with these fields set. `resolve_defaults` leaves them alone."""
        return replace(self, explicit_options=self.explicit_options.union(options), **options)

    def get_task_defaults(self, task: PredictionTask) -> dict[str, Any]:
        """Return the fields whose default differs for the fitted `task`."""
        return {}

    def resolve_defaults(self, task: PredictionTask) -> Self:
        defaults = self.get_task_defaults(task)
        return replace(self, **{name: value for name, value in defaults.items() if name not in self.explicit_options})


@dataclass(frozen=True, kw_only=True)
class NetworkConfig(EstimatorConfig):
    learning_rate: float = stored("learning_rate", 0.0)
    xi: float = stored("xi", 0.0)  # weight of the cardinality loss (Eq. 5)
    faithfulness_weight: float = stored("faithfulness", 1.0)  # λ
    epochs: int = stored("epochs", 20)
    patience: int = stored("patience", 4)  # epochs without a lower validation loss before early stopping
    batch_size: int = stored("batch_size", 256)  # prefixes
    anneal: bool = stored("anneal", False)  # decay the learning rate to zero over `epochs`, and keep the last weights
    weight_decay: float = stored("weight_decay", 0.0)
