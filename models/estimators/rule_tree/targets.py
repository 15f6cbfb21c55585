"""The training labels of a tree, embedded as vectors whose squared error a split reduces."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sennbench.models.estimators.boosting.config import BoostingConfig
from sennbench.models.estimators.rule_tree.config import RuleTreeConfig
from sennbench.models.features import Prefixes
from sennbench.models.tasks.decision_rules import DecisionRule
from sennbench.models.training import Dataset, compute_training_weights
lazy from sennbench.models.estimators.boosting.booster import Booster

MAX_DIMENSIONS = 16


@dataclass(frozen=True, eq=False)
class Targets:
    """Nominal classes. A label is a class and its vector is one-hot, so the squared error is the Gini impurity."""

    class_count: int
    decision_rule: DecisionRule
    prefixes: Prefixes
    labels: np.ndarray  # a row per prefix
    weights: np.ndarray  # (prefixes,) with mean 1

    def sum_class_weights(self, rows: np.ndarray) -> np.ndarray:
        return np.bincount(self.labels[rows], self.weights[rows], self.class_count)

    def embed_labels(self, rows: np.ndarray, class_weights: np.ndarray) -> np.ndarray:
        """Return (rows, dimensions). Classes are assigned to dimensions round-robin, the most frequent first."""
        present = np.argsort(-class_weights, kind="stable")[: np.count_nonzero(class_weights)]
        dimensions = np.zeros(len(class_weights), np.int64)
        dimensions[present] = np.arange(len(present)) % MAX_DIMENSIONS
        # Scaling up the rarer classes puts the criterion halfway between the Gini impurity and entropy.
        scales = (np.bincount(dimensions, class_weights) / class_weights.sum() + 0.01) ** -0.25
        return np.diag(scales).take(dimensions[self.labels[rows]], axis=0)

    def compute_losses(self, class_weights: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Return each node's loss as a leaf, from two arrays (nodes, classes) whose first row is the root's."""
        correct = class_weights[np.arange(len(class_weights)), self.decision_rule.decide(probabilities)]
        return class_weights.sum(axis=1) - correct


class OrdinalTargets(Targets):
    """Ordinal classes. A label is a distribution, and its vector holds the probability of exceeding each class.

    The squared error is then the ranked probability score, which penalizes a small error less than a large one.
    """

    @cached_property
    def _class_vectors(self) -> np.ndarray:
        return np.tri(self.class_count, self.class_count - 1, -1)

    def sum_class_weights(self, rows: np.ndarray) -> np.ndarray:
        return self.weights[rows] @ self.labels[rows]

    def embed_labels(self, rows: np.ndarray, class_weights: np.ndarray) -> np.ndarray:
        return self.labels[rows] @ self._class_vectors

    def compute_losses(self, class_weights: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        predicted = probabilities @ self._class_vectors
        observed = class_weights @ self._class_vectors
        totals = class_weights.sum(axis=1, keepdims=True)
        errors = (observed * (1 - predicted) ** 2 + (totals - observed) * predicted**2).sum(axis=1)
        root_rates = observed[0] / totals[0]
        return errors / max(root_rates @ (1 - root_rates), 1e-12)


def _distill_soft_labels(dataset: Dataset, training: Prefixes, config: RuleTreeConfig) -> np.ndarray:
    """Return (prefixes, classes). A single outcome is mostly noise, so it is mixed with a teacher's prediction."""
    teacher_config = BoostingConfig(
        seed=config.seed, max_rounds=config.teacher_rounds, recency=config.recency, max_prefixes=len(training)
    )
    labels = config.teacher_weight * Booster.fit(dataset, teacher_config, stop_early=False).predict_proba(training)
    labels[np.arange(len(training)), dataset.targets[training.ends]] += 1 - config.teacher_weight
    return labels


def build_targets(dataset: Dataset, config: RuleTreeConfig) -> Targets:
    training = dataset.train.subsample_cases(config.max_prefixes, config.seed)
    weights = compute_training_weights(dataset, training, config.recency)
    if (task := dataset.task).is_ordinal:
        return OrdinalTargets(
            task.class_count, task.decision_rule, training, _distill_soft_labels(dataset, training, config), weights
        )
    return Targets(task.class_count, task.decision_rule, training, dataset.targets[training.ends], weights)
