"""A run with attributes and a task with delayed labels: what it records, and what it omits from the records."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest
from support import make_orders_frame, read_record_files, run_cli, start_cli

import sennbench
from sennbench.baselines.predictors.ngram import predict_baseline
from sennbench.experiment.scoring import compute_scores
from sennbench.models.tasks import parse_task
from sennbench.models.training import split_for_benchmark

TASK_SPEC = "reaches:lorry"


@pytest.fixture(scope="module")
def clerks_csv(tmp_path_factory):
    """A log in which only the attribute `clerk` determines whether an order goes by lorry."""
    frame = make_orders_frame(300, names=("order", "order", "check", "post", "lorry"))
    is_by_lorry = frame.groupby("case")["activity"].transform("last") == "lorry"
    path = tmp_path_factory.mktemp("clerks") / "orders.csv"
    frame.assign(clerk=np.where(is_by_lorry, "Adalberta", "Bartholomew")).to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def clerks_run(clerks_csv, tmp_path_factory):
    directory = tmp_path_factory.mktemp("clerks-run")
    options = ["--attribute", "clerk", "--predict", TASK_SPEC, "--profile", "quick", "--draws", 20, "--jobs", 1]
    process = start_cli("run", "--log", clerks_csv, "--models", "rules,boosted", *options, "--out", directory)
    assert process.wait() == 0, process.stderr.read()
    return directory


@pytest.mark.slow
def test_table_shows_every_model_beside_the_baseline_with_its_explainer(clerks_run):
    rows = pd.read_csv(clerks_run / "table11.csv").set_index("model")
    assert rows["auc"].to_dict() == {"counts": 0.5, "rules": 1, "boosted": 1} and rows.loc["rules", "lead_low"] == 0.5
    assert rows["method"].dropna().to_dict() == {"rules": "rules", "boosted": "precedent"}
    assert rows.loc["boosted", "instances"] == 40
    assert rows.loc["rules", ["holds_real_pct", "control_holds_real_pct"]].tolist() == [100, 0]
    (path,) = clerks_run.glob("records/*/dataset.json")
    assert "The risk is low up to" in json.loads(path.read_text())["predicted"]


@pytest.mark.slow
def test_rule_statistics_are_recorded_beside_the_outcome(clerks_run):
    rows = pd.read_csv(next(clerks_run.glob("records/*/rules/rules.csv.gz")))
    combinations = set(zip(rows["predicted"], rows["past_share"], rows["came_true"], strict=True))
    assert combinations == {("high", 1, 1), ("low", 0, 0)}


@pytest.mark.slow
def test_no_category_name_is_published(clerks_run):
    files = read_record_files(clerks_run)
    records = [gzip.decompress(content) if path.suffix == ".gz" else content for path, content in files.items()]
    published = b"".join([*records, *(path.read_bytes() for path in clerks_run.glob("*.*"))])
    assert b'clerk is ""category 1""' in published
    assert b"Adalberta" not in published and b"Bartholomew" not in published


def test_resampled_scores_have_the_variance_of_whole_cases(clerks_csv):
    """A case's two prefixes share their label, so the standard error is that of 60 cases, not of 120 prefixes."""
    dataset = split_for_benchmark(sennbench.read_log(clerks_csv), parse_task(TASK_SPEC))
    rate, *resampled_rates = compute_scores(dataset, predict_baseline(dataset, dataset.test))["real_rate"]
    assert rate == pytest.approx(dataset.labels[dataset.test.ends].mean(), abs=1e-4)
    assert np.std(resampled_rates) == pytest.approx(np.sqrt(rate * (1 - rate) / 60), rel=0.15)


@pytest.mark.parametrize(("options", "has_tax"), [([], True), (["--predict", TASK_SPEC], False)])
def test_padded_models_run_by_default_only_for_next_activity(clerks_csv, tmp_path, capsys, options, has_tax):
    plan = run_cli(capsys, "run", "--log", clerks_csv, *options, "--out", tmp_path, "--dry-run").stdout
    assert ("train tax" in plan) == has_tax and "precedent on boosted" in plan and "train senn-plus" in plan


def test_degenerate_task_is_reported_with_its_flag_and_its_log(clerks_csv, tmp_path, capsys):
    result = run_cli(capsys, "run", "--log", clerks_csv, "--predict", "reaches:order", "--out", tmp_path)
    assert result.exit_code == 1 and "error: --predict reaches:order on orders " in result.stderr
