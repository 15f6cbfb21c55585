"""Predictions at an as-of time, for any model."""

import numpy as np

from sennbench.models.features import Prefixes
from sennbench.models.landmarking.outcome_model import OutcomeModel
from sennbench.models.landmarking.status_model import StatusModel
from sennbench.models.predictor import Predictor
from sennbench.models.survival import CaseState

MIN_LIKELIHOOD_WEIGHT = 1e-3  # of the risk set in the posterior, in case the model rules out every remaining class


class AsOfPredictor(Predictor):
    """Predicts open cases by `model`, and the others by their risk set."""

    def __init__(self, model: Predictor, status_model: StatusModel, outcome_model: OutcomeModel, reads_idle_time: bool):
        self.encoder = model.encoder
        self.task = model.task
        self.model = model
        self.status_model = status_model
        self.outcome_model = outcome_model
        self.reads_idle_time = reads_idle_time

    def _predict_open_cases(self, state: CaseState) -> np.ndarray:
        """Condition a model without an idle input by Bayes' rule, with the risk sets' likelihood ratio."""
        if self.reads_idle_time:
            return self.model.predict_proba(state.prefixes)
        end_indices, inverse = np.unique(state.prefixes.ends, return_inverse=True)
        priors = self.model.predict_proba(state.prefixes.with_ends(end_indices)).astype(float)[inverse]
        current = self.outcome_model.predict_proba(self.task, state)
        initial_state = self.status_model.get_state(state.prefixes.with_ends(state.prefixes.ends))
        initial = self.outcome_model.predict_proba(self.task, initial_state)
        posteriors = current * (priors / np.maximum(initial, 1e-9) + MIN_LIKELIHOOD_WEIGHT)
        return np.where(state.idle_times[:, None] > 0, posteriors / posteriors.sum(axis=1, keepdims=True), priors)

    def predict_state(self, state: CaseState) -> tuple[np.ndarray, np.ndarray]:
        """Return the probabilities, and the decisions before the task constrained them."""
        probabilities = np.zeros((len(state.statuses), self.task.class_count))
        probabilities[~state.is_open] = self.outcome_model.predict_proba(self.task, state[~state.is_open])
        if state.is_open.any():
            probabilities[state.is_open] = self._predict_open_cases(state[state.is_open])
        decisions = self.task.decision_rule.decide(probabilities)
        return self.task.constrain_probabilities(probabilities, state), decisions

    def predict_proba(self, prefixes: Prefixes) -> np.ndarray:
        return self.predict_state(self.status_model.get_state(prefixes))[0]
