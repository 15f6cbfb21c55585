"""The boosted trees fit every task, with calibrated probabilities."""

from dataclasses import replace

import numpy as np
import pytest
from support import fit_checkpoint, fit_predictor
from synthetic_logs import make_cyclic_log, make_interacting_log, make_log, make_planted_log

from sennbench.baselines.predictors.boosted import BoostedEstimator
from sennbench.baselines.predictors.ngram import predict_baseline
from sennbench.models.estimators.boosting.config import BoostingConfig
from sennbench.models.persistence import Checkpoint
from sennbench.models.survival import CaseCompletionModel
from sennbench.models.tasks import parse_task
from sennbench.models.training import build_full_dataset, split_for_benchmark

CONFIG = BoostingConfig()


def score_model_and_baseline(dataset, config=CONFIG):
    probabilities = fit_predictor(dataset, config).predict_proba(dataset.test)
    assert probabilities.min() >= 0
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    return map(dataset.compute_test_metrics, (probabilities, predict_baseline(dataset, dataset.test)))


def test_binary_probability_is_calibrated():
    dataset = split_for_benchmark(make_planted_log("amount"), parse_task("reaches:Reject"))
    scores, baseline = score_model_and_baseline(dataset)
    assert scores["auc"] > 0.85 > 0.55 > baseline["auc"] and scores["calibration_error"] < 0.05


def test_remaining_time_interval_has_nominal_coverage():
    dataset = split_for_benchmark(make_planted_log("amount"), parse_task("remaining-time"))
    scores, baseline = score_model_and_baseline(dataset)
    assert scores["mae_days"] < 0.6 * baseline["mae_days"] and 0.72 < scores["range_coverage"] < 0.88


def test_hundreds_of_classes_need_few_trees_per_round():
    dataset = split_for_benchmark(make_cyclic_log(300, 1500))
    scores, baseline = score_model_and_baseline(dataset, CONFIG.with_options(max_rounds=20))
    assert scores["accuracy"] > 0.95 > baseline["accuracy"]
    assert fit_predictor(dataset, CONFIG.with_options(max_rounds=1)).booster.trees.num_trees() == 13


def test_predictions_are_equal_after_saving_decoding_and_refitting_with_tuned_config(tmp_path):
    dataset = split_for_benchmark(make_interacting_log())
    checkpoint = fit_checkpoint(dataset, CONFIG)
    expected = BoostedEstimator(checkpoint).predict_proba(dataset.test)
    checkpoint.save(tmp_path / "model")
    loaded = BoostedEstimator(Checkpoint.load(tmp_path / "model"))
    decoded = loaded.encoder.decode(loaded.encoder.encode(dataset.test))
    np.testing.assert_array_equal(loaded.predict_proba(decoded), expected)
    tuned_config = checkpoint.get_config(BoostingConfig, tuned=True)
    refitted = fit_predictor(replace(dataset, validation=dataset.validation[:0]), tuned_config)
    np.testing.assert_array_equal(refitted.predict_proba(dataset.test), expected)


@pytest.mark.parametrize(("length", "expected"), [(1, [1]), (3, [0, 0, 1])])
def test_minimal_log_with_one_activity_and_no_timestamps(length, expected):
    log = replace(make_log([([("step", 1)] * length, {})] * 15), timestamps=None)
    dataset = build_full_dataset(CaseCompletionModel(log, assume_completed=True), parse_task("next-activity"))
    assert fit_predictor(dataset, CONFIG).decide(dataset.train).tolist() == expected * 15
