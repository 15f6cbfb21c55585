"""Runs on the planted logs."""

import numpy as np
import pandas as pd
import pytest
from run_fixtures import skip_fixed_costs  # noqa: F401
from support import run_cli

import sennbench
from sennbench.experiment.planted_matrix import SubsampledModelSpec, build_planted_matrix
from sennbench.settings import Settings


class GivingUpExplainer:
    """Keeps everything, and gives up at odd lengths."""

    def __init__(self, subject):
        pass

    def explain(self, instance, rng):
        mask = np.ones(instance.cells.shape, bool)
        return sennbench.Failed(mask, 0.5) if instance.length % 2 else mask


@pytest.mark.slow
def test_plugin_explains_the_oracle_at_decision_points_and_a_failure_scores_zero(tmp_path):
    options = {"datasets": "planted-wait", "test_cases": 8, "jobs": 1, "out": tmp_path, "quiet": True}
    summary = sennbench.compare(GivingUpExplainer, **options).set_index("method")
    assert set(summary["model"]) == {"oracle"} and summary.loc["last-activity", "cause_recall_pct"] == 0
    (path,) = tmp_path.glob("records/planted-wait/oracle/*GivingUpExplainer.csv.gz")
    rows = pd.read_csv(path)
    assert len(rows) == 8 and set(rows["predicted"]) == {"Approve", "Escalate"}
    assert dict(rows.groupby("status")["cause_recall_pct"].mean()) == {"below_threshold": 0, "explained": 100}
    assert 0 < rows["cause_precision_pct"].max() < 5
    assert summary.loc[rows["method"][0], "cause_recall_pct"] == pytest.approx(rows["cause_recall_pct"].mean())
    assert {path.stem for path in tmp_path.glob("*.md")} == {"causes", "table13"}


def test_only_the_planted_profile_limits_training_and_instances():
    for profile, is_limited in [("planted", True), ("standard", False)]:
        ((spec, explainers),) = build_planted_matrix(["tax"], True, Settings(profile=profile)).items()
        assert isinstance(spec, SubsampledModelSpec) == is_limited
        assert any(explainer.default_instance_count for explainer in explainers) == is_limited


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--datasets", "planted,demo"], "run the other logs separately"),
        (["run", "--datasets", "planted", "--attribute", "amount"], "always read all its attributes"),
        (["run", "--datasets", "planted", "--predict", "remaining-time"], "has no planted cause"),
        (["train", "--datasets", "planted-wait"], "bench run and bench compare only"),
        (["compare", "--method", "greedy", "--model", "oracle"], "is not one of"),
    ],
)
def test_unsupported_combination_is_rejected(capsys, tmp_path, arguments, message):
    result = run_cli(capsys, *arguments, "--out", tmp_path / "out")
    assert result.exit_code and message in result.stderr and not (tmp_path / "out").exists()
