"""Run directories that earlier releases wrote, in formats 1 and 2."""

import shutil

import pandas as pd
import pytest
from support import FIXTURES, read_record_files, run_cli

from sennbench.records import Records, RecordWriter, read_records, storage

REDEFINED_TABLES = {"headline.csv"}  # its speed ratios crossed models
VERIFIER_COLUMNS = ["contradicted_pct", "untestable_pct", "necessary_pct"]
ADDED_COLUMNS = {
    "summary.csv": [*VERIFIER_COLUMNS, "cause_precision_pct", "cause_recall_pct"],
    "table5.csv": VERIFIER_COLUMNS,
    "table8.csv": VERIFIER_COLUMNS,
}


@pytest.fixture(params=["format_1", "format_2"])
def fixture_directory(request):
    return FIXTURES / request.param


@pytest.fixture
def stored_run(fixture_directory, tmp_path):
    return shutil.copytree(fixture_directory / "run", tmp_path / "run")


def read_header(path, omitted_metrics):
    omitted_columns = [metric + suffix for metric in omitted_metrics for suffix in ("", "_low", "_high")]
    return pd.read_csv(path).columns.drop(omitted_columns).tolist()


def read_point_estimates(path):
    """Omit the interval bounds, which the earlier releases drew from another random stream."""
    table = pd.read_csv(path, dtype=str)
    return table.loc[:, ~table.columns.str.endswith(("_low", "_high"))]


def test_rebuilt_tables_equal_those_of_the_release(fixture_directory, stored_run, capsys):
    pattern = "table[1-4].csv" if fixture_directory.name == "format_1" else "*.csv"
    paths = [path for path in stored_run.glob(pattern) if path.name not in REDEFINED_TABLES]
    for path in paths:
        path.unlink()
    assert run_cli(capsys, "tables", stored_run).exit_code == 0
    assert len(paths) >= 4
    for path in paths:
        expected_path = fixture_directory / "run" / path.name
        added_columns = ADDED_COLUMNS.get(path.name, [])
        assert read_header(path, added_columns) == read_header(expected_path, [])
        estimates = read_point_estimates(path).drop(columns=added_columns)
        pd.testing.assert_frame_equal(estimates, read_point_estimates(expected_path))


def test_format_1_is_migrated_at_load():
    records = read_records(FIXTURES / "format_1/run")
    assert records.datasets["orders"].examples[1].activities == ["Order", "Standard", "Prüfen"]
    assert records.models["orders", "tax"].selection_metric == "loss"
    row = records.explanations["orders", "senn-plus", "senn-plus-verified"].iloc[1]
    assert row[["seed", "rule"]].tolist() == [0, "event 3's activity, since_previous"]


def test_rewriting_stored_records_changes_no_file(stored_run):
    files_before = read_record_files(stored_run)
    records = read_records(stored_run)
    for (title, model), accuracy in records.accuracy.items():
        writer = RecordWriter(stored_run, records.datasets[title], Records())
        writer.write_model(records.models[title, model], accuracy)
        if title == "orders":
            for path in storage.list_method_files(stored_run / "records" / title / model):
                writer.write_explanations(model, storage.read_table(path))
    assert read_record_files(stored_run) == files_before


def test_stored_record_gains_a_seed(stored_run):
    key = ("orders", "tax", "last-activity")
    records = read_records(stored_run)
    rows_before = records.explanations[key]
    writer = RecordWriter(stored_run, records.datasets["orders"], Records())
    writer.write_model(records.models[key[:2]], records.accuracy[key[:2]])
    writer.write_explanations("tax", rows_before.assign(seed=1, version=rows_before.get("version", "1")))
    rows = read_records(stored_run).explanations[key]
    assert rows["seed"].tolist() == [0] * len(rows_before) + [1] * len(rows_before)
    pd.testing.assert_frame_equal(rows[rows_before.columns][: len(rows_before)], rows_before)


@pytest.mark.slow
def test_run_extends_stored_records_and_loses_no_row(fixture_directory, stored_run, capsys):
    records_before = read_records(stored_run)
    tables_before = {path: storage.read_table(path) for path in stored_run.glob("records/*/*/*.csv.gz")}
    arguments = ["--log", fixture_directory / "orders.csv", "--profile", "quick", "--instances", 1, "--jobs", 1]
    result = run_cli(capsys, "compare", "--method", "greedy", "--model", "rules", *arguments, "--out", stored_run)
    assert result.exit_code == 0
    records = read_records(stored_run)
    assert list(records.datasets) == list(records_before.datasets)
    assert set(records.models) == {*records_before.models, ("orders", "rules")}
    assert set(records.explanations) >= {*records_before.explanations, ("orders", "rules", "greedy")}
    for path, rows in tables_before.items():
        pd.testing.assert_frame_equal(storage.read_table(path)[rows.columns], rows)
