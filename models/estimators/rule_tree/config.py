"""The hyperparameters of the rule tree: one set for all logs, selected on validation data."""

from dataclasses import dataclass, replace
from typing import Any, Self

from sennbench.models.tasks import PredictionTask
from sennbench.models.training import EstimatorConfig
from sennbench.models.utils import stored


@dataclass(frozen=True, kw_only=True)
class RuleTreeConfig(EstimatorConfig):
    estimator_name: str = stored("network", "rules")

    # The penalties of pruning.
    price: float = stored("price", 0.016)  # of one more condition in every rule, in accuracy
    small_sample_price: float = stored("small_sample_price", 5.0)  # over the case count; only for prediction points
    narrow: float = stored("narrow", 0.002)  # a rule is narrow if it matches a smaller fraction of the prefixes
    narrow_price: float = stored("narrow_price", 20.0)  # in conditions
    leaf_penalty: float = stored("rule_errors", 2.0)  # the training errors that one more rule must save

    # The factors on a split's gain: if its feature is new on its path (the last activity is exempt), if it reads the
    # hour or the weekday, which tend to be proxies for the period of a case, and if it makes every rule narrow.
    new_feature_factor: float = stored("new_measure", 0.5)
    calendar_factor: float = stored("calendar", 0.25)
    narrowing_factor: float = stored("narrowing", 0.06)

    # Regularization against noise and drift.
    noise_penalty: float = stored("doubt", 1.25)  # this multiple of the gain on pure noise is subtracted from a gain
    prior_weight: float = stored("shrink", 12.0)  # in prefixes; shrinks a node's probabilities towards its parent's
    min_leaf_weight: float = stored("min_leaf", 5.0)  # in prefixes
    recency: float | None = stored("recency", None)  # see `compute_training_weights`
    teacher_weight: float = stored("teacher_share", 0.9)  # of the boosted trees in a soft label, for ordinal tasks
    teacher_rounds: int = stored("teacher_rounds", 60)

    max_leaves: int = stored("max_leaves", 1024)
    max_prefixes: int = stored("max_prefixes", 120_000)  # a larger log is subsampled by case

    def adapt_to_points(self, case_count: int, task: PredictionTask) -> Self:
        """Regularize more: the prediction points of one visit share their label, and a teacher can memorize it."""
        changes: dict[str, Any] = {"price": self.price + self.small_sample_price / case_count}
        if task.is_ordinal:
            changes["price"] += 0.0025
            changes |= {"noise_penalty": 2.0, "teacher_weight": 0.5, "teacher_rounds": 40}
        return replace(self, **{name: value for name, value in changes.items() if name not in self.explicit_options})

    def get_task_defaults(self, task: PredictionTask) -> dict[str, Any]:
        if not task.is_ordinal:
            return {}
        # Here `price` is a fraction of the root's error. Soft labels have little noise, so fewer of them suffice.
        penalties = {"price": 0.0015, "narrow_price": 8.0, "noise_penalty": 1.0}
        factors = {"calendar_factor": 0.5, "narrowing_factor": 0.3}
        return penalties | factors | {"max_leaves": 256, "max_prefixes": 40_000}
