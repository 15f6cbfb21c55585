import numpy as np
import pandas as pd
import pytest

from sennbench.evaluation.bootstrap import estimate_mean, estimate_percentage, resample_case_weights


def test_interval_resamples_cases_instead_of_prefixes():
    units = pd.DataFrame({"case": np.repeat(np.arange(100), 25), "seed": 0})
    _, low, high = estimate_mean(units["case"] % 2, units)
    assert high - low == pytest.approx(2 * 1.96 * 0.5 / 10, rel=0.15)


def test_interval_includes_between_seed_variance():
    """Ten seeds score 0 to 9 on every case, so the standard error of 0.908 is due to the seeds alone."""
    units = pd.DataFrame({"case": np.repeat(np.arange(50), 10), "seed": np.tile(np.arange(10), 50)})
    value, low, high = estimate_mean(units["seed"], units)
    assert value == 4.5
    assert high - low == pytest.approx(2 * 1.96 * 0.908, rel=0.1)


def test_identical_seeds_do_not_narrow_interval():
    one_seed = pd.DataFrame({"case": range(100), "seed": 0})
    three_seeds = pd.concat([one_seed.assign(seed=seed) for seed in range(3)], ignore_index=True)
    assert estimate_mean(three_seeds["case"], three_seeds) == pytest.approx(estimate_mean(one_seed["case"], one_seed))


def test_perfect_score_gets_wilson_interval():
    estimate = estimate_percentage(pd.Series([True] * 4), pd.DataFrame({"case": range(4), "seed": 0}))
    assert estimate == pytest.approx((100, 51.0, 100), abs=0.1)


def test_rows_of_one_case_share_its_resampled_weight():
    weights = np.array(list(resample_case_weights(np.array([7, 3, 7, 9]), 50, np.random.default_rng(0))))
    assert weights.shape == (50, 4)
    assert (weights[:, 0] == weights[:, 2]).all()
    assert (weights[:, 1:].sum(axis=1) == 3).all()
    assert weights.std(axis=0).min() > 0
