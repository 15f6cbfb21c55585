"""Trivial masks, which calibrate the verifier's scores. Like the paper's masks, they leave padding free."""

from dataclasses import dataclass

import numpy as np

from sennbench.models.explainers import Explanation, Instance, Subject, make_matching_condition
from sennbench.models.features import FactAt, Rule


@dataclass
class _Control:
    subject: Subject

    def _make_position_mask(self, instance: Instance) -> np.ndarray:
        mask = np.zeros(instance.cells.shape, bool)
        mask[:, self.subject.encoding.position_column] = True
        return mask


class IndexOnlyExplainer(_Control):
    """Only the event positions, which every self-explaining mask is forced to keep."""

    def explain(self, instance: Instance, rng: np.random.Generator) -> np.ndarray:
        return self._make_position_mask(instance)


class LastActivityExplainer(_Control):
    """The positions and the last activity. Its rule has no length condition."""

    def explain(self, instance: Instance, rng: np.random.Generator) -> Explanation:
        mask = self._make_position_mask(instance)
        mask[-1, self.subject.encoding.columns[0]] = True
        return Explanation(Rule((make_matching_condition(FactAt("activity"), instance.prefix),)), mask=mask)


class RandomMaskExplainer(_Control):
    """A permutation of `instance.reference_mask`: of its learned inputs, or for an unpadded model of its features."""

    def explain(self, instance: Instance, rng: np.random.Generator) -> np.ndarray:
        assert instance.reference_mask is not None
        if not self.subject.predictor.is_padded:
            feature_mask = self.subject.encoding.to_feature_mask(instance.reference_mask, instance.length)
            permuted = rng.permutation(feature_mask.ravel()).reshape(feature_mask.shape)
            return self.subject.encoding.cells_of(permuted)  # with the positions, so it states the length
        mask = self._make_position_mask(instance)
        mask[~mask] = rng.permutation(instance.reference_mask[~mask])
        return mask
