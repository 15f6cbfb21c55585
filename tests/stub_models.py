"""Predictors whose decisions are known functions of their input."""

from types import SimpleNamespace

import numpy as np

from sennbench.models.predictor import Predictor
from sennbench.models.tasks.next_activity import NextActivityTask


class StubPredictor(Predictor):
    """Decides 0 or 1 by a function of raw prefixes, or of input matrices."""

    def __init__(self, encoder, decide_prefixes=None, decide_inputs=None):
        super().__init__(SimpleNamespace(encoder=encoder, task=NextActivityTask(activities=("no",))))
        self.decide_prefixes = decide_prefixes or (lambda prefixes: decide_inputs(encoder.encode(prefixes)))
        self.decide_inputs = decide_inputs

    def predict_proba(self, prefixes):
        return np.eye(2)[np.asarray(self.decide_prefixes(prefixes), int)]

    def logits(self, inputs):
        return np.eye(2)[self.decide_inputs(inputs).astype(int)] if self.decide_inputs else super().logits(inputs)
