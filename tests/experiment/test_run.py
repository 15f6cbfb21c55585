"""A complete run: what it writes, what it reuses, and what survives damage."""

import errno
import json
import os
import shutil
from collections import ChainMap
from dataclasses import replace

import pandas as pd
import pytest
from run_fixtures import skip_fixed_costs  # noqa: F401
from support import ROOT, list_cached_files, read_record_files, read_untimed_results, run_cli, start_cli, wait_until

import sennbench
from sennbench.models.persistence import Checkpoint
from sennbench.registry import MODELS

pytestmark = pytest.mark.slow


@pytest.fixture
def rerun(small_run_arguments, small_run_options, run_directory, capsys):
    """Return a function that repeats the finished run in its copy, with more options."""

    def run_again(*options):
        arguments = ["run", *small_run_options] if "--models" in options else small_run_arguments
        return run_cli(capsys, *arguments, *options, "--out", run_directory)

    return run_again


@pytest.fixture
def run_compare(small_run_options, run_directory, capsys):
    return lambda *options: run_cli(capsys, "compare", *small_run_options, *options, "--out", run_directory)


def list_written_files(run_directory, cached_before):
    return {path for path, _ in list_cached_files(run_directory).items() - cached_before.items()}


def read_model_json(run_directory, model):
    return json.loads((run_directory / "records/orders" / model / "model.json").read_text())


def test_run_writes_every_table_for_every_model_and_method(finished_run):
    summary = pd.read_csv(finished_run / "summary.csv")
    assert list(pd.read_csv(finished_run / "accuracy.csv")["model"]) == ["counts", "tax", "senn", "rules"]
    assert list(summary.columns[:7]) == ["dataset", "question", "attributes", "method", "model", "instances", "seeds"]
    assert (summary["explained_pct"] == 100).all()
    instances = summary.set_index(["model", "method"])["instances"]
    assert (instances["tax", "anchors"], instances["senn", "senn"], instances["rules", "rules"]) == (2, 40, 40)
    assert summary.groupby("method")["model"].nunique()[["index-only", "last-activity", "random"]].tolist() == [3, 3, 3]
    for name in ("table1", "table2", "table3", "table3_controls", "table4", "table5", "table10", "table12"):
        assert all("orders" in (finished_run / f"{name}.{suffix}").read_text() for suffix in ("csv", "md", "tex"))
    manifest = json.loads((finished_run / "manifest.json").read_text())
    assert manifest["methods"]["anchors"]["min_samples_start"] == 100
    assert len(manifest["datasets"]["orders"]["digest"]) == 64


def test_second_run_does_no_work(rerun, run_directory):
    def read_state():
        return list_cached_files(run_directory), read_record_files(run_directory), summary_path.read_text()

    summary_path = run_directory / "summary.csv"
    state_before = read_state()
    result = rerun()
    assert "nothing left to do" in result.stderr and "anchors" in result.stdout
    assert read_state() == state_before


def test_changing_the_draw_count_reruns_only_the_verifier(rerun, run_directory):
    cached_before = list_cached_files(run_directory)
    assert rerun("--models", "tax", "--draws", 30).exit_code == 0
    assert {path.parent.name.split("-")[0] for path in list_written_files(run_directory, cached_before)} == {"verdicts"}
    model_counts = pd.read_csv(run_directory / "summary.csv").groupby("dataset")["model"].nunique()
    assert model_counts.to_dict() == {"orders": 1, "orders (20 draws)": 3}


def test_changing_a_default_of_rules_retrains_only_that_model(rerun, run_directory, monkeypatch):
    spec = MODELS["rules"]
    monkeypatch.setitem(MODELS, "rules", replace(spec, recipe=replace(spec.recipe, max_leaves=2)))
    cached_before = list_cached_files(run_directory)
    assert rerun().exit_code == 0
    (path,) = [path for path in list_written_files(run_directory, cached_before) if path.suffix == ".safetensors"]
    assert spec.get_config(Checkpoint.load(path)).max_leaves == 2


def test_models_with_the_same_weights_share_every_cached_result(rerun, run_directory):
    alias = "senn-small-xi" if read_model_json(run_directory, "senn")["recipe"]["xi"] == 1e-9 else "senn-by-loss"
    cached_before = list_cached_files(run_directory)
    result = rerun("--models", alias)
    assert "nothing left to do" in result.stderr and not list_written_files(run_directory, cached_before)
    sizes = pd.read_csv(run_directory / "summary.csv").set_index(["model", "method"])["cells"]
    assert sizes[alias, alias] == sizes["senn", "senn"]


def test_more_instances_extend_a_smaller_run_as_the_dry_run_reports(run_compare, run_directory):
    cached_before = list_cached_files(run_directory)
    plan = run_compare("--model", "tax", "--instances", 3, "--dry-run").stdout
    assert "anchors on tax: 1 of 3 instances (about " in plan and "Estimate: " in plan and "train" not in plan
    assert list_cached_files(run_directory) == cached_before
    assert run_compare("--model", "tax", "--instances", 3).exit_code == 0
    assert "3 / 40 / –" in (run_directory / "table3.md").read_text()


def test_plan_counts_the_seeds_of_a_shared_grid_point_once(tmp_path, capsys):
    result = run_cli(capsys, "run", "--models", "senn,senn-small-xi", "--seeds", 3, "--out", tmp_path, "--dry-run")
    assert result.stdout.count("2 more seeds") == 1


def test_grid_point_with_the_highest_validation_accuracy_is_selected(finished_run):
    record = read_model_json(finished_run, "senn")
    best_point = max(record["grid"], key=lambda point: point["validation_accuracy"])
    assert (record["selected_by"], record["recipe"]["xi"]) == ("accuracy", best_point["xi"])


def test_only_resumable_estimators_have_training_curves(finished_run):
    assert len(read_model_json(finished_run, "tax")["grid"][0]["train"].split()) == 4
    assert "grid" not in read_model_json(finished_run, "rules")
    assert Checkpoint.load(next(finished_run.glob("store/models/rules-*"))).history == ()


def test_grid_point_without_accuracy_is_scored_once_and_not_retrained(rerun, run_directory):
    paths = set(run_directory.glob("store/models/senn-*"))
    expected_accuracies = {}
    for path in paths:
        checkpoint = Checkpoint.load(path)
        expected_accuracies[path] = checkpoint.history[-1].validation_accuracy
        history = tuple(replace(epoch, validation_accuracy=None) for epoch in checkpoint.history)
        replace(checkpoint, history=history).save(path)
    cached_before = list_cached_files(run_directory)
    records_before = read_record_files(run_directory)
    assert "nothing left to do" in rerun("--dry-run").stdout and list_cached_files(run_directory) == cached_before
    assert "nothing left to do" in rerun().stderr and read_record_files(run_directory) == records_before
    assert list_written_files(run_directory, cached_before) == paths
    assert {path: Checkpoint.load(path).history[0].validation_accuracy for path in paths} == expected_accuracies


def test_smaller_run_reports_its_own_rows_and_shrinks_no_record(run_directory, orders_csv):
    records_before = read_record_files(run_directory)
    options = {"log": orders_csv, "out": run_directory, "profile": "quick", "draws": 20, "quiet": True}
    rows = sennbench.compare("anchors", model="tax", instances=1, **options)
    assert rows.set_index("method").loc["anchors", "instances"] == 1
    assert read_record_files(run_directory) == records_before
    assert "2 / 40 / –" in (run_directory / "table3.md").read_text()


def test_more_seeds_for_one_model_extend_its_records(run_compare, run_directory):
    path = run_directory / "records/orders/tax/anchors.csv.gz"
    rows_before = pd.read_csv(path)
    assert run_compare("--model", "tax", "--seeds", 2).exit_code == 0
    first_rows, second_rows = (rows for _, rows in pd.read_csv(path).groupby("seed"))
    pd.testing.assert_frame_equal(first_rows, rows_before)
    assert second_rows[["case", "length"]].to_numpy().tolist() == first_rows[["case", "length"]].to_numpy().tolist()
    summary = pd.read_csv(run_directory / "summary.csv").set_index(["model", "method"])[["instances", "seeds"]]
    assert summary.loc["tax", "anchors"].tolist() == [2, 2] and summary.loc["senn", "senn"].tolist() == [40, 1]
    assert len(list(run_directory.glob("store/models/tax-*"))) == 2


def test_quick_run_joins_the_published_results_and_displaces_nothing(orders_csv, tmp_path, capsys, monkeypatch):
    ignored = shutil.ignore_patterns("store", "bpi*", "*+*")
    directory = shutil.copytree(ROOT / "results", tmp_path / "results", ignore=ignored)
    records_before = read_record_files(directory)
    settings_before = json.loads((directory / "manifest.json").read_text())["settings"]
    monkeypatch.setattr("sennbench.logs.sources.load_dataset", lambda *_: sennbench.read_log(orders_csv))
    options = ["--datasets", "helpdesk", "--profile", "quick", "--models", "counts", "--out", directory]
    result = run_cli(capsys, "run", *options)
    assert result.exit_code == 0 and "quick profile)" in result.stdout
    assert records_before.items() < read_record_files(directory).items()
    tables = [pd.read_csv(path / "deploy.csv") for path in (directory, ROOT / "results")]
    actual, expected = (table.query("dataset == 'helpdesk'").dropna(axis=1, how="all") for table in tables)
    pd.testing.assert_frame_equal(actual, expected, check_exact=True, check_dtype=False)
    assert json.loads((directory / "manifest.json").read_text())["earlier_runs"][-1]["settings"] == settings_before


def test_run_logs_few_lines_and_prints_one_table_with_the_requested_method(run_compare):
    result = run_compare("--method", "faulty_explainers:KeepAllExplainer", "--model", "rules")
    assert len(result.stderr.splitlines()) == 4 and result.stdout.count("Dataset") == 1
    assert "faulty_explainers:KeepAllExplainer" in result.stdout and "anchors" not in result.stdout
    *_, heading, conclusion = result.stdout.splitlines()
    assert heading == "Verdict" and "gives no verdict" in conclusion


def test_compare_accepts_the_options_of_read_log(run_directory, orders_csv):
    frame = pd.read_csv(orders_csv).set_axis(["x", "y"], axis="columns")
    options = {"log": frame, "out": run_directory, "profile": "quick", "draws": 20, "quiet": True}
    assert set(sennbench.compare("rules", case="x", activity="y", **options)["instances"]) == {40}
    with pytest.raises(sennbench.InputError, match="no option 'cases'"):
        sennbench.compare("rules", cases="x", **options)


def test_tables_are_rebuilt_from_the_records_alone(finished_run, tmp_path, capsys):
    shutil.copytree(finished_run / "records", tmp_path / "records")
    assert run_cli(capsys, "tables", tmp_path).exit_code == 0
    for path in [*finished_run.glob("table*"), finished_run / "summary.csv", finished_run / "accuracy.csv"]:
        assert (tmp_path / path.name).read_bytes() == path.read_bytes()


def test_missing_dataset_does_not_stop_the_others(rerun, tmp_path):
    result = rerun("--datasets", "bpi17o", "--data-dir", tmp_path)
    assert result.exit_code == 1 and "anchors" in result.stdout
    assert "https://data.4tu.nl/" in result.stderr and str(tmp_path / "BPI Challenge 2017") in result.stderr


def test_damaged_files_are_named_and_only_their_results_are_recomputed(rerun, run_directory, finished_run, capsys):
    record_path = run_directory / "records/orders/tax/anchors.csv.gz"
    rows_path = next(run_directory.glob("store/verdicts-*/*.json"))
    checkpoint_path = next(run_directory.glob("store/models/tax-*"))
    expected_rows = json.loads(rows_path.read_text())["rows"]
    for path in (record_path, rows_path, checkpoint_path):
        path.write_bytes(path.read_bytes()[:-30])
    result = run_cli(capsys, "tables", run_directory)
    assert result.exit_code == 1 and f"{record_path} is damaged" in result.stderr
    cached_before = list_cached_files(run_directory)
    result = rerun()
    assert result.exit_code == 0 and all(f"{path} is damaged" in result.stderr for path in (rows_path, checkpoint_path))
    written_paths = list_written_files(run_directory, cached_before)
    recomputed_rows = [json.loads(path.read_text())["rows"] for path in written_paths - {checkpoint_path}]
    assert checkpoint_path in written_paths and dict(ChainMap(*recomputed_rows)) == expected_rows
    assert read_untimed_results(run_directory) == read_untimed_results(finished_run)


@pytest.mark.parametrize("successful_write_count", [0, 3])
def test_full_disk_is_reported_and_loses_nothing(rerun, run_directory, finished_run, successful_write_count):
    shutil.rmtree(next(run_directory.glob("store/verdicts-*")))
    cached_before = list_cached_files(run_directory)
    successful_writes = iter(range(successful_write_count))

    def fail_when_full(_):
        if next(successful_writes, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", fail_when_full)
        result = rerun()
    assert result.exit_code == 1 and "No space left on device" in result.stderr
    assert cached_before.items() <= list_cached_files(run_directory).items()
    assert not list(run_directory.rglob("*.partial"))
    assert rerun().exit_code == 0
    assert read_untimed_results(run_directory) == read_untimed_results(finished_run)


def test_two_concurrent_runs_with_one_job_match_one_run_with_two(finished_run, small_run_arguments, tmp_path, capsys):
    arguments = [*small_run_arguments, "--jobs", 1, "--out", tmp_path]
    other_run = start_cli(*arguments)
    wait_until(lambda: (tmp_path / "store").exists() or other_run.poll() is not None)
    result = run_cli(capsys, *arguments)
    assert "nothing left to do" not in result.stderr
    assert [result.exit_code, other_run.wait()] == [0, 0], [result.stderr, other_run.stderr.read()]
    assert read_untimed_results(tmp_path) == read_untimed_results(finished_run)
