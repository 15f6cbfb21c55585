"""A user's explainer: every type of failure is recorded, and affects no other instance."""

import faulty_explainers
import pandas as pd
import pytest
from run_fixtures import skip_fixed_costs  # noqa: F401
from support import run_cli

import sennbench

pytestmark = pytest.mark.slow


@pytest.fixture
def compare_plugin(capsys, small_run_options, run_directory):
    """Return a function that runs one faulty explainer, and returns its record and the standard error."""

    def run_comparison(name, *options):
        options = ["--model", "rules", "--method", f"faulty_explainers:{name}", "--instances", 4, *options]
        result = run_cli(capsys, "compare", *small_run_options, *options, "--out", run_directory)
        assert result.exit_code == 0, result.stderr
        return pd.read_csv(run_directory / f"records/orders/rules/faulty_explainers+{name}.csv.gz"), result.stderr

    return run_comparison


@pytest.mark.parametrize(
    ("name", "status", "detail"),
    [
        ("RaisingExplainer", "error", "RuntimeError: injected fault"),
        ("WrongShapeExplainer", "error", "shape (7,)"),
        ("MalformedRuleExplainer", "error", "Error"),
        ("CrashingExplainer", "error", "exit code 3"),
        ("KilledExplainer", "out_of_memory", "killed"),
        ("MemoryExhaustingExplainer", "out_of_memory", "limit of 0.9 GB"),
    ],
)
def test_failure_is_recorded_and_other_instances_are_explained(compare_plugin, run_directory, name, status, detail):
    rows, _ = compare_plugin(name, "--memory-gb", 0.9)
    failed_rows = rows[rows["length"] == 2]
    other_rows = rows[rows["length"] == 3]
    assert set(failed_rows["status"]) == {status} and all(detail in text for text in failed_rows["detail"])
    assert set(other_rows["status"]) == {"explained"} and set(other_rows["agreeing_observed"]) == {20}
    row = pd.read_csv(run_directory / "summary.csv").set_index("method").loc[f"faulty_explainers:{name}"]
    assert row["explained_pct"] == row["sufficient_observed_pct"] == 100 * len(other_rows) / 4


@pytest.mark.parametrize("job_count", [1, 2])
def test_hang_is_terminated_within_two_seconds_and_not_retried(compare_plugin, job_count):
    rows, _ = compare_plugin("HangingExplainer", "--timeout", 0.5, "--jobs", job_count)
    assert set(zip(rows["length"], rows["status"], strict=True)) == {(2, "timed_out"), (3, "explained")}
    assert rows.loc[rows["length"] == 2, "seconds"].between(0.5, 2.5).all()
    assert "nothing left to do" in compare_plugin("HangingExplainer", "--timeout", 0.5)[1]


def test_class_can_be_passed_from_python_and_other_results_are_kept(orders_csv, run_directory, finished_run):
    options = {"log": orders_csv, "out": run_directory, "profile": "quick", "draws": 20, "quiet": True}
    rows = sennbench.compare([faulty_explainers.KeepAllExplainer, "greedy"], model="tax", **options).set_index("method")
    assert rows.loc["faulty_explainers:KeepAllExplainer", "sufficient_uniform_pct"] == 100
    assert rows.loc["greedy", "facts"] < rows.loc["faulty_explainers:KeepAllExplainer", "facts"]
    assert (run_directory / "accuracy.csv").read_text() == (finished_run / "accuracy.csv").read_text()
    assert set(rows["model"]) == {"tax"}
    assert len(pd.read_csv(run_directory / "summary.csv")) == len(pd.read_csv(finished_run / "summary.csv")) + 2
