"""The interfaces of estimators, and of the predictors that they fit."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from sennbench.models.features import Prefixes
from sennbench.models.persistence import Checkpoint
from sennbench.models.training import Dataset

type VariantClassifier = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


class Predictor:
    """A fitted, deterministic model. One that reads raw feature values implements only `predict_proba`."""

    is_padded = False  # its input is the paper's matrix of k rows, whose padding can be perturbed too
    cost_per_event = 1.0  # microseconds; see `estimate_cost`

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.encoder = replace(checkpoint.encoder, dtype="float64")
        self.task = checkpoint.task

    @classmethod
    def load(cls, checkpoint: Checkpoint, device: str = "cpu") -> Predictor:
        return cls(checkpoint)

    def predict_proba(self, prefixes: Prefixes) -> np.ndarray:
        """Return (prefixes, the task's classes)."""
        raise NotImplementedError

    def predict_with_waiting_times(self, prefixes: Prefixes) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the probabilities, and the seconds to the next event if the model estimates them."""
        return self.predict_proba(prefixes), None

    def decide(self, prefixes: Prefixes) -> np.ndarray:
        return self.task.decision_rule.decide(self.predict_proba(prefixes))

    def encode_prefix(self, prefix: Prefixes) -> np.ndarray:
        """Return the input matrix (rows, width) of a batch of one: k rows for a padded model, else one per event."""
        length = int(prefix.lengths[0])
        return self.encoder.encode(prefix, max(length, self.encoder.max_length) if self.is_padded else length)[0]

    def logits(self, inputs: np.ndarray) -> np.ndarray:
        """Map (inputs, rows, width) to (inputs, decisions). `inputs` may be left-padded with rows of zeros."""
        return self.task.decision_rule.compute_margins(self.predict_proba(self.encoder.decode(inputs)))

    def classes(self, inputs: np.ndarray) -> np.ndarray:
        return self.logits(inputs).argmax(axis=1)

    def make_variant_classifier(self, base_inputs: np.ndarray) -> VariantClassifier:
        """Return `classes` as a function of (inputs, base_indices, suffix_lengths), which lets a model reuse work.

        Input i equals `base_inputs[base_indices[i]]`, except in its last `suffix_lengths[i]` rows.
        """
        return lambda inputs, _base_indices, _suffix_lengths: self.classes(inputs)

    def estimate_cost(self, input_count: int, length: int) -> float:
        """Return roughly the microseconds that one core needs to sample and evaluate `input_count` inputs."""
        return 200 + input_count * length * (self.cost_per_event + 0.01 * self.encoder.width)

    def compute_selector_scores(self, input_matrix: np.ndarray) -> np.ndarray | None:
        """Return a self-explaining network's scores for one input, where 0 or more means kept; else None."""
        return None


class Estimator(Protocol):
    """The class that a `ModelSpec` names. Both methods are class methods."""

    def fit(self, dataset: Dataset, config: Any) -> Checkpoint:
        """Fit on `dataset.train`. `config` is of the estimator's own type."""

    def load(self, checkpoint: Checkpoint, device: str) -> Predictor: ...


class ResumableEstimator(Estimator, Protocol):
    """An estimator that trains in epochs, with a `NetworkConfig`."""

    def fit_until(
        self, dataset: Dataset, config: Any, last_epoch: int | None, resume_from: Checkpoint | None, device: str
    ) -> Checkpoint:
        """Train to `last_epoch` (None: to the end). A resumed run gives the weights of an uninterrupted one."""
