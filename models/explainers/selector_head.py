"""The intrinsic explainers of a self-explaining network."""

from dataclasses import dataclass

import numpy as np

from sennbench.models.explainers import CertifiedSearchExplainer, Instance, MaskSearch, Ranking, Subject, rank_by_score


def _compute_scores(subject: Subject, instance: Instance) -> np.ndarray:
    scores = subject.predictor.compute_selector_scores(instance.cells)
    if scores is None:
        raise ValueError(f"subject.predictor, a {type(subject.predictor).__name__}, has no explanation head")
    return scores


@dataclass
class SelectorHeadExplainer:
    """The explanation head's mask from one forward pass, uncertified."""

    subject: Subject

    def explain(self, instance: Instance, rng: np.random.Generator) -> np.ndarray:
        return _compute_scores(self.subject, instance) >= 0


class CertifiedSelectorExplainer(CertifiedSearchExplainer):
    """The certified search, starting from the head's mask and ranked by its scores."""

    def rank_features(self, search: MaskSearch) -> Ranking:
        scores = _compute_scores(self.subject, search.instance)
        search.mask = scores >= 0
        return rank_by_score(scores)
