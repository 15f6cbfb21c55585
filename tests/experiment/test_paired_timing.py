"""The fast methods are timed beside each Anchors search, and the paper profile limits seeds and instances."""

from dataclasses import replace

import pandas as pd
import pytest
from run_fixtures import skip_fixed_costs  # noqa: F401
from support import run_cli

from sennbench.experiment.run_matrix import build_comparison_matrix, list_paired_methods
from sennbench.registry import EXPLAINERS, MODELS, find_explainer


def read_paired_times(path):
    return pd.read_csv(path).filter(regex="^seconds_")


def test_anchors_is_paired_with_the_fast_methods_of_its_model_and_on_tax_with_senn():
    explainers = [EXPLAINERS[name] for name in ("anchors", "shap", "precedent", "senn")]
    matrix = build_comparison_matrix(explainers, ["tax", "rules"])

    def list_names(model, method):
        pairs = list_paired_methods(matrix, MODELS[model], EXPLAINERS[method])
        return [(spec.name, explainer.name) for spec, explainer in pairs]

    assert list_names("tax", "anchors") == [("tax", "precedent"), ("senn", "senn")]
    assert list_names("rules", "anchors") == [("rules", "rules"), ("rules", "precedent")]
    assert list_names("rules", "shap") == []


@pytest.mark.slow
def test_table_4_is_computed_from_the_times_in_the_record_of_anchors(finished_run):
    path = finished_run / "records/orders/tax/anchors.csv.gz"
    (senn_seconds,) = read_paired_times(path).mean()
    row = pd.read_csv(finished_run / "table4.csv").iloc[0]
    expected = [senn_seconds, pd.read_csv(path)["seconds"].mean()]
    assert row[["senn_seconds", "anchors_seconds"]].tolist() == pytest.approx(expected, rel=0.01)
    assert row["senn_times_anchors"] == pytest.approx(row["anchors_seconds"] / row["senn_seconds"], rel=0.35)


@pytest.mark.slow
def test_search_that_times_out_keeps_its_paired_times(small_run_options, run_directory, capsys, monkeypatch):
    slow_spec = replace(find_explainer("faulty_explainers:HangingExplainer"), name="anchors", category="anchors")
    monkeypatch.setitem(EXPLAINERS, "anchors", slow_spec)
    options = ["--model", "rules", "--instances", 3, "--timeout", 2, "--out", run_directory]
    assert run_cli(capsys, "compare", *small_run_options, *options).exit_code == 0
    path = run_directory / "records/orders/rules/anchors.csv.gz"
    assert set(pd.read_csv(path).query("seconds >= 2")["status"]) == {"timed_out"}
    assert read_paired_times(path).count().tolist() == [3]


@pytest.mark.parametrize(("options", "seed_count"), [([], 3), (["--seeds", 2], 2)])
def test_paper_profile_replicates_the_networks_and_not_anchors(orders_csv, tmp_path, capsys, options, seed_count):
    options = [*options, "--log", orders_csv, "--profile", "paper", "--out", tmp_path, "--dry-run"]
    plan = run_cli(capsys, "run", "--models", "tax,senn,senn-ste", *options).stdout
    assert "train senn: 30 grid points" in plan and "train senn-ste: 2 grid points" in plan
    assert f"train tax: {seed_count - 1} more seed" in plan and f"train senn: {seed_count - 1} more seed" in plan
    assert ("train senn-ste: 1 more seed" in plan) == (seed_count == 2)
    counts = {line.split(":")[0].strip(): int(line.split()[3]) for line in plan.splitlines() if " instances" in line}
    assert counts["last-activity on tax"] == seed_count * counts["index-only on tax"]
    assert counts["anchors on tax"] == min(200, counts["index-only on tax"])
