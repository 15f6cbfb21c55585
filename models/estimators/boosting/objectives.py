"""Objectives: the labels that the boosted trees are fitted to, and the map from their raw scores to probabilities.

`table` is always the result of `TabularEncoder.encode_ordinal`, and `ends` are the end indices of its prefixes.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sennbench.models.tasks import PredictionTask
from sennbench.models.training import Dataset, count_classes
from sennbench.models.utils import stored

CANDIDATE_COUNT = 12  # the classes that the trees score, if there are more than twice as many
ABSOLUTE_DISCOUNT = 0.75
MAX_RESIDUAL_GROUPS = 8
RESIDUALS_PER_GROUP = 100
QUANTILE_LEVELS = np.linspace(0, 1, 41)


def _get_last_activities(table: np.ndarray) -> np.ndarray:
    return table[:, 0].astype(np.int64)


@dataclass(frozen=True, eq=False)
class MulticlassObjective:
    """Nominal classes. The trees correct a bigram prior over the last activity's candidates and one catch-all class."""

    candidates: np.ndarray = stored("listed")  # (last activities, candidates) classes
    priors: np.ndarray = stored("chances")  # (last activities, candidates + 1); the last is the catch-all's
    marginals: np.ndarray = stored("overall")  # (classes,) by which the catch-all's probability is divided

    @classmethod
    def fit(cls, table: np.ndarray, dataset: Dataset, ends: np.ndarray, weights: np.ndarray) -> Self:
        class_count = dataset.task.class_count
        row_count = dataset.encoder.schema.activity.bin_count
        counts = count_classes(_get_last_activities(table), dataset.targets[ends], weights, (row_count, class_count))
        marginals = (counts.sum(axis=0) + 1 / class_count) / (counts.sum() + 1)
        # Without discounting, a transition that was seen once would be overestimated.
        discounted = np.maximum(counts - ABSOLUTE_DISCOUNT, 0)
        priors = discounted + (1 + (counts - discounted).sum(axis=1, keepdims=True)) * marginals
        priors /= priors.sum(axis=1, keepdims=True)
        candidates = np.tile(np.arange(class_count - 1), (row_count, 1))
        if class_count > 2 * CANDIDATE_COUNT:
            candidates = np.argsort(-priors, axis=1, kind="stable")[:, :CANDIDATE_COUNT]
        priors = np.take_along_axis(priors, candidates, axis=1)
        return cls(candidates, np.column_stack([priors, np.maximum(1 - priors.sum(axis=1), 1e-12)]), marginals)

    def get_parameters(self) -> dict[str, Any]:
        return {"objective": "multiclass", "num_class": self.priors.shape[1]}

    def make_labels(self, table: np.ndarray, dataset: Dataset, ends: np.ndarray) -> dict[str, Any]:
        rows = _get_last_activities(table)
        is_target = np.column_stack([self.candidates[rows] == dataset.targets[ends, None], np.ones(len(ends), bool)])
        return {"label": is_target.argmax(axis=1), "init_score": np.log(self.priors)[rows]}

    def to_probabilities(self, table: np.ndarray, scores: np.ndarray) -> np.ndarray:
        rows = _get_last_activities(table)
        candidates = self.candidates[rows]
        scores = scores.reshape(len(table), self.priors.shape[1])
        posteriors = self.priors[rows] * np.exp(scores - scores.max(axis=1, keepdims=True))
        posteriors /= posteriors.sum(axis=1, keepdims=True)
        probabilities = self.marginals * (posteriors[:, -1] / (1 - self.marginals[candidates].sum(axis=1)))[:, None]
        np.put_along_axis(probabilities, candidates, posteriors[:, :-1], axis=1)
        return probabilities


@dataclass(frozen=True, eq=False)
class BinaryObjective:
    """Two classes. The trees predict the log odds."""

    @classmethod
    def fit(cls, table: np.ndarray, dataset: Dataset, ends: np.ndarray, weights: np.ndarray) -> Self:
        return cls()

    def get_parameters(self) -> dict[str, Any]:
        return {"objective": "binary"}

    def make_labels(self, table: np.ndarray, dataset: Dataset, ends: np.ndarray) -> dict[str, Any]:
        return {"label": dataset.targets[ends]}

    def to_probabilities(self, table: np.ndarray, scores: np.ndarray) -> np.ndarray:
        positive = (1 + np.tanh(scores / 2)) / 2
        return np.column_stack([1 - positive, positive])


@dataclass(frozen=True, eq=False)
class OrdinalRegressionObjective:
    """Ordinal classes. The trees predict the median on a scale where class i is the interval [i, i + 1)."""

    knots: np.ndarray = stored("knots")  # (classes + 1,) the label at each integer of the scale
    group_edges: np.ndarray = stored("groups")  # (groups - 1,) scores; each group has its own residual distribution
    residual_quantiles: np.ndarray = stored("spreads")  # (groups, levels)

    @classmethod
    def fit(cls, table: np.ndarray, dataset: Dataset, ends: np.ndarray, weights: np.ndarray) -> Self:
        knots = np.full(dataset.task.class_count + 1, dataset.labels[ends].max())
        np.minimum.at(knots, dataset.targets[ends], dataset.labels[ends])
        return cls(np.minimum.accumulate(knots[::-1])[::-1], np.zeros(0), np.zeros(0))

    def get_parameters(self) -> dict[str, Any]:
        return {"objective": "l1"}

    def make_labels(self, table: np.ndarray, dataset: Dataset, ends: np.ndarray) -> dict[str, Any]:
        targets = dataset.targets[ends]
        fractions = (dataset.labels[ends] - self.knots[targets]) / np.maximum(np.diff(self.knots), 1e-9)[targets]
        return {"label": targets + np.clip(fractions, 0, 1)}

    def fit_residuals(self, scores: np.ndarray, labels: np.ndarray) -> Self:
        group_count = min(MAX_RESIDUAL_GROUPS, 1 + len(scores) // RESIDUALS_PER_GROUP)
        groups = np.array_split(np.argsort(scores, kind="stable"), group_count)
        quantiles = np.array([np.quantile((labels - scores)[group], QUANTILE_LEVELS) for group in groups])
        quantiles += 1e-3 * QUANTILE_LEVELS  # interpolation needs strictly increasing knots
        quantiles -= quantiles[:, [len(QUANTILE_LEVELS) // 2]]
        return replace(self, group_edges=scores[[group[0] for group in groups[1:]]], residual_quantiles=quantiles)

    def to_probabilities(self, table: np.ndarray, scores: np.ndarray) -> np.ndarray:
        groups = np.searchsorted(self.group_edges, scores)
        cdf = np.arange(len(self.knots)) - scores[:, None]
        for group, quantiles in enumerate(self.residual_quantiles):
            cdf[groups == group] = np.interp(cdf[groups == group], quantiles, QUANTILE_LEVELS)
        cdf[:, [0, -1]] = 0, 1
        return np.diff(cdf)


type Objective = MulticlassObjective | BinaryObjective | OrdinalRegressionObjective


def get_objective_type(task: PredictionTask) -> type[Objective]:
    if not task.is_ordinal:
        return MulticlassObjective
    return BinaryObjective if task.class_count == 2 else OrdinalRegressionObjective
