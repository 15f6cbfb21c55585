"""Sufficient Input Subsets (Carter et al., 2019): the certified search, ranked by backward selection.

The original replaces a masked feature by its mean. Here it is drawn from the complements that the verifier uses.
"""

import numpy as np

from sennbench.models.explainers import CertifiedSearchExplainer, MaskSearch, Ranking, rank_by_score

MAX_SINGLE_STEP_SIZE = 20  # a larger mask loses a tenth per step, since the cost is otherwise cubic in the length


class SufficientInputSubsetExplainer(CertifiedSearchExplainer):
    def rank_features(self, search: MaskSearch) -> Ranking:
        mask = np.ones_like(search.mask)
        removal_ranks = np.zeros(mask.size)
        while len(kept := np.flatnonzero(mask)):
            order = np.argsort(-search.score_toggles(mask, kept), kind="stable")
            removed = kept[order[: len(kept) // 10 if len(kept) > MAX_SINGLE_STEP_SIZE else 1]]
            removal_ranks[removed] = np.arange(len(removed)) - len(kept)
            mask.flat[removed] = False
        return rank_by_score(removal_ranks)
