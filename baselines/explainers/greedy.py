"""The certified search with greedy forward selection: each step scores every feature."""

import numpy as np

from sennbench.models.explainers import CertifiedSearchExplainer, MaskSearch, Ranking, rank_by_score


class GreedyExplainer(CertifiedSearchExplainer):
    def rank_features(self, search: MaskSearch) -> Ranking:
        def rank_by_toggling(mask: np.ndarray) -> np.ndarray:
            # A free feature ranks by the gain from adding it, and a kept one by the loss from removing it.
            scores = search.score_toggles(mask, np.arange(mask.size))
            return rank_by_score(np.where(mask.ravel(), -scores, scores))(mask)

        return rank_by_toggling
