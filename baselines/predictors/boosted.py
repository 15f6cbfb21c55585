"""The estimator `boosted`: gradient-boosted trees on the tabular encoding. It is the black-box accuracy reference."""

import numpy as np

from sennbench.models.estimators.boosting.booster import Booster
from sennbench.models.estimators.boosting.config import BoostingConfig
from sennbench.models.features import Prefixes
from sennbench.models.persistence import Checkpoint
from sennbench.models.predictor import Predictor
from sennbench.models.training import Dataset


class BoostedEstimator(Predictor):
    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint)
        self.booster = Booster.from_checkpoint(checkpoint)

    @classmethod
    def fit(cls, dataset: Dataset, config: BoostingConfig) -> Checkpoint:
        booster = Booster.fit(dataset, config)
        tuned_options = {"rounds": max(1, booster.trees.current_iteration())}
        return Checkpoint.from_dataset(
            dataset, config, booster.to_arrays(), tabular_encoder=booster.encoder, tuned_options=tuned_options
        )

    def predict_proba(self, prefixes: Prefixes) -> np.ndarray:
        return self.booster.predict_proba(prefixes)
