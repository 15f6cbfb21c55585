"""The Kaplan-Meier estimator, with SciPy as the oracle."""

import numpy as np
import pytest
from scipy import stats

from sennbench.models.survival.kaplan_meier import fit_kaplan_meier


@pytest.mark.parametrize("censor_first", [False, True])
def test_weighted_curve_equals_scipy_on_repeated_observations(censor_first):
    rng = np.random.default_rng(0)
    durations = rng.integers(1, 30, 200).astype(float)
    event_observed = rng.random(200) < 0.6
    weights = rng.integers(1, 4, 200)
    times, survival = fit_kaplan_meier(durations, event_observed, weights.astype(float), censor_first)
    shifted = durations - 0.5 * censor_first * ~event_observed
    sample = stats.CensoredData.right_censored(np.repeat(shifted, weights), np.repeat(~event_observed, weights))
    np.testing.assert_allclose(survival[1:], stats.ecdf(sample).sf.evaluate(times))
