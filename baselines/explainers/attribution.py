"""SHAP and LIME through Captum: the certified search, ranked by their attributions."""

from collections.abc import Callable

import numpy as np
import torch
from captum.attr import KernelShap, Lime
from sklearn.linear_model import Ridge

from sennbench.models.explainers import CertifiedSearchExplainer, MaskSearch, Ranking, rank_by_score

BASE_SAMPLE_COUNT = 200
SAMPLES_PER_FEATURE = 10


class _RidgeSurrogate:
    """The `interpretable_model` of LIME's own package. Captum's default, a lasso, ties most features at zero."""

    def fit(self, loader: torch.utils.data.DataLoader) -> None:
        masks, scores, weights = (torch.cat(batches).numpy() for batches in zip(*loader, strict=True))
        self._coefficients = Ridge(alpha=1.0).fit(masks, scores, sample_weight=weights).coef_

    def representation(self) -> torch.Tensor:
        return torch.tensor(self._coefficients, dtype=torch.float32).view(1, -1)


class ShapExplainer(CertifiedSearchExplainer):
    def build_method(self, score_masks: Callable) -> Lime:
        return KernelShap(score_masks)

    def rank_features(self, search: MaskSearch) -> Ranking:
        if (feature_count := search.mask.size) == 1:
            return rank_by_score(np.zeros(1))

        def score_masks(masks: torch.Tensor) -> torch.Tensor:
            return torch.from_numpy(search.score_masks(masks.numpy().reshape(-1, *search.mask.shape) > 0.5))

        torch.manual_seed(int(search.rng.integers(2**32)))  # Captum draws from torch's global generator
        sample_count = BASE_SAMPLE_COUNT + SAMPLES_PER_FEATURE * feature_count
        attributions = self.build_method(score_masks).attribute(
            torch.ones(1, feature_count), baselines=0, n_samples=sample_count, perturbations_per_eval=256
        )
        return rank_by_score(attributions.numpy())


class LimeExplainer(ShapExplainer):
    def build_method(self, score_masks: Callable) -> Lime:
        return Lime(score_masks, interpretable_model=_RidgeSurrogate())
