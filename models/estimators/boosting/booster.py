"""LightGBM on the tabular encoding of a prefix."""

from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np

from sennbench.models.estimators.boosting.config import BoostingConfig
from sennbench.models.estimators.boosting.objectives import Objective, OrdinalRegressionObjective, get_objective_type
from sennbench.models.features import CategoricalFeature, Prefixes, TabularEncoder
from sennbench.models.persistence import Arrays, Checkpoint
from sennbench.models.training import Dataset, compute_training_weights
from sennbench.models.utils import deserialize, serialize


def _make_parameters(config: BoostingConfig, prefix_count: int) -> dict[str, Any]:
    return {
        "learning_rate": config.learning_rate,
        "num_leaves": int(np.clip(config.leaf_count_scale * prefix_count**0.5, 6, 48)),
        "min_data_in_leaf": min(30, 1 + prefix_count // 20),
        "lambda_l2": config.l2_penalty,
        "feature_fraction_bynode": config.feature_fraction,
        "cat_smooth": 20,
        "max_bin": 63,
        "seed": config.seed,
        "num_threads": 1,
        "deterministic": True,
        "force_row_wise": True,
        "verbosity": -1,
    }


def _predict_scores(trees: lightgbm.Booster, table: np.ndarray) -> np.ndarray:
    return np.asarray(trees.predict(table, raw_score=True, num_threads=1))


@dataclass(frozen=True, eq=False)
class Booster:
    encoder: TabularEncoder
    objective: Objective
    trees: lightgbm.Booster

    @classmethod
    def fit(cls, dataset: Dataset, config: BoostingConfig, stop_early: bool = True) -> Booster:
        """Fit on `dataset.train`. Early stopping also requires validation prefixes."""
        training = dataset.train.subsample_cases(config.max_prefixes, config.seed)
        encoder = TabularEncoder.fit(training)
        weights = compute_training_weights(dataset, training, config.recency)
        table = encoder.encode_ordinal(training)
        objective = get_objective_type(dataset.task).fit(table, dataset, training.ends, weights)
        labels = objective.make_labels(table, dataset, training.ends)
        categorical_columns = np.flatnonzero([isinstance(t, CategoricalFeature) for t in encoder.value_types]).tolist()
        training_set = lightgbm.Dataset(table, weight=weights, categorical_feature=categorical_columns, **labels)

        early_stopping: dict[str, Any] = {}
        if stop_early and len(dataset.validation):
            validation = dataset.validation.subsample_cases(1 + config.max_prefixes // 4, config.seed)
            inputs = encoder.encode_ordinal(validation)
            targets = objective.make_labels(inputs, dataset, validation.ends)
            validation_set = training_set.create_valid(inputs, weight=dataset.weights[validation.ends], **targets)
            callback = lightgbm.early_stopping(config.patience, verbose=False)
            early_stopping = {"valid_sets": [validation_set], "callbacks": [callback]}
        parameters = objective.get_parameters() | _make_parameters(config, len(training))
        trees = lightgbm.train(parameters, training_set, config.max_rounds, **early_stopping)
        if isinstance(objective, OrdinalRegressionObjective):
            objective = objective.fit_residuals(_predict_scores(trees, table), labels["label"])
        return cls(encoder, objective, trees)

    def to_arrays(self) -> Arrays:
        return serialize(self.objective) | {"trees": np.frombuffer(self.trees.model_to_string().encode(), np.uint8)}

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> Booster:
        assert checkpoint.tabular_encoder
        trees = lightgbm.Booster(model_str=checkpoint.weights["trees"].tobytes().decode())
        return cls(
            checkpoint.tabular_encoder, deserialize(get_objective_type(checkpoint.task), checkpoint.weights), trees
        )

    def predict_proba(self, prefixes: Prefixes) -> np.ndarray:
        table = self.encoder.encode_ordinal(prefixes)
        return self.objective.to_probabilities(table, _predict_scores(self.trees, table))
