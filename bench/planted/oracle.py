"""The model `oracle`: the planted function at the decision point, and transition frequencies elsewhere."""

import json
from collections.abc import Callable

import numpy as np

from sennbench.models.features import Prefixes, Rule
from sennbench.models.persistence import Checkpoint
from sennbench.models.predictor import Predictor
from sennbench.models.training import Dataset, EstimatorConfig, count_classes
from sennbench.models.utils import ParameterError
from sennbench.planted import ORACLE_NAME, SUITE_NAME
from sennbench.planted.generator import PlantedLog
from sennbench.planted.processes import OUTCOMES, PlantedProcess, find_decision_points

SMOOTHING = 0.01  # the probability that is spread over all classes, which keeps the logits moderate


def _load_function(checkpoint: Checkpoint) -> Callable[[Prefixes], np.ndarray]:
    """Return a closure, so that no attribute of `subject.predictor` holds the causes."""
    content = json.loads(checkpoint.weights["function"].tobytes())
    causes = Rule.from_json(content["causes"], checkpoint.encoder.schema).conditions
    process = PlantedProcess(causes, content["is_disjunction"])
    return lambda prefixes: process.evaluate_function(prefixes)


class OracleEstimator(Predictor):
    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint)
        self._evaluate_function = _load_function(checkpoint)
        self._transitions = checkpoint.weights["transitions"]
        self._outcome_codes = np.array([self.encoder.schema.activity.code_by_name[name] for name in OUTCOMES])

    @classmethod
    def fit(cls, dataset: Dataset, config: EstimatorConfig) -> Checkpoint:
        if not isinstance(dataset.log, PlantedLog) or dataset.task.has_delayed_labels:
            raise ParameterError("model", ORACLE_NAME, f"predicts only the next activity of the {SUITE_NAME} logs")
        process = dataset.log.process
        causes = Rule(process.causes).to_json(dataset.encoder.schema)
        function = json.dumps({"causes": causes, "is_disjunction": process.is_disjunction}).encode()
        ends = dataset.train.ends
        shape = (dataset.task.class_count,) * 2  # the last row is for an unseen activity
        counts = count_classes(dataset.train.last_activity_codes, dataset.targets[ends], dataset.weights[ends], shape)
        counts[counts.sum(axis=1) == 0, dataset.task.terminal_class] = 1
        transitions = counts / counts.sum(axis=1, keepdims=True)
        weights = {"function": np.frombuffer(function, np.uint8), "transitions": transitions}
        return Checkpoint.from_dataset(dataset, config, weights)

    def predict_proba(self, prefixes: Prefixes) -> np.ndarray:
        probabilities = self._transitions.take(prefixes.last_activity_codes, axis=0, mode="clip")
        rows = np.flatnonzero(find_decision_points(prefixes))
        probabilities[rows] = 0
        probabilities[rows, self._outcome_codes[self._evaluate_function(prefixes[rows]).astype(int)]] = 1
        return (1 - SMOOTHING) * probabilities + SMOOTHING / self.task.class_count
