"""No stored result is lost: a run extends a record, or adds a variant."""

import json

import pandas as pd
import pytest
from record_factories import make_explanation_rows, write_records
from support import read_record_files, run_cli

from sennbench.records import GridPointRecord, read_records
from sennbench.settings import PROFILES

ONE_TIMEOUT = {"timeout": 1.0, "status": ["explained", "timed_out", "explained", "explained"]}


def make_grid_fields(*curves, **fields):
    grid = [GridPointRecord(learning_rate=0.1, xi=xi, train_losses=curve) for xi, curve in enumerate(curves)]
    return {"grid": grid} | fields


def read_single_table(run_directory):
    (rows,) = read_records(run_directory).explanations.values()
    return rows


@pytest.mark.parametrize(
    ("change", "expected_key"),
    [
        ({"profile": "quick"}, ("orders (quick profile)", "tax", "greedy")),
        ({"seed": 1}, ("orders (seed 1)", "tax", "greedy")),
        ({"draw_count": 20}, ("orders (20 draws)", "tax", "greedy")),
        ({"test_case_count": 7}, ("orders (7 test cases)", "tax", "greedy")),
        ({"seed": 1, "test_case_count": PROFILES["demo"].test_case_count}, ("orders (seed 1)", "tax", "greedy")),
        ({"digest": "b" * 64}, ("orders (log bbbbbbbb)", "tax", "greedy")),
        ({"name": "Orders"}, ("Orders", "tax", "greedy")),
        ({"model_fields": {"weights_digest": "other"}}, ("orders", "tax (weights other)", "greedy")),
        ({"rows": make_explanation_rows(version="2")}, ("orders", "tax", "greedy (version 2)")),
        ({"rows": make_explanation_rows(**ONE_TIMEOUT)}, ("orders", "tax", "greedy (timeout 1 s)")),
        ({"rows": make_explanation_rows(seed=1, **ONE_TIMEOUT)}, ("orders", "tax", "greedy (timeout 1 s)")),
        ({"rows": make_explanation_rows(memory_gb=1.0, status="out_of_memory")}, ("orders", "tax", "greedy (1 GB)")),
        ({"rows": make_explanation_rows(facts=2)}, ("orders", "tax", "greedy (repeat 2)")),
    ],
)
def test_conflicting_record_becomes_variant_labelled_with_its_difference(tmp_path, change, expected_key):
    write_records(tmp_path)
    files_before = read_record_files(tmp_path)
    for _ in range(2):
        write_records(tmp_path, **change)
    assert files_before.items() < read_record_files(tmp_path).items()
    assert set(read_records(tmp_path).explanations) == {("orders", "tax", "greedy"), expected_key}


def test_rows_of_a_newer_verifier_are_never_merged_with_older_rows_and_outrank_them(tmp_path):
    write_records(tmp_path)
    files_before = read_record_files(tmp_path)
    write_records(tmp_path, make_explanation_rows(2, seed=1, verifier=3, necessary_conditions=1))
    assert files_before.items() < read_record_files(tmp_path).items()
    tables = {method: rows for (_, _, method), rows in read_records(tmp_path).explanations.items()}
    assert tables["greedy"]["necessary_conditions"].tolist() == [1, 1]
    assert tables["greedy (verifier 2)"]["necessary_conditions"].isna().tolist() == [True] * 4


def test_selection_by_accuracy_outranks_older_selection_by_loss(tmp_path):
    write_records(tmp_path, model="senn", model_fields=make_grid_fields("1", "1", weights_digest="old"))
    write_records(tmp_path, model="senn", model_fields=make_grid_fields("1", selection_metric="accuracy"))
    labels = {label for _, label in read_records(tmp_path).models}
    assert labels == {"senn", "senn (by loss, 2 grid points, weights old)"}


def test_most_thorough_variant_has_no_suffix_regardless_of_order(tmp_path):
    wide_search = make_grid_fields("1", "1", weights_digest="many")
    write_records(tmp_path, profile="quick")
    write_records(tmp_path, model_fields=make_grid_fields("1", weights_digest="few"))
    write_records(tmp_path, make_explanation_rows(2), model_fields=wide_search)
    write_records(tmp_path, make_explanation_rows(3, version="2"), model_fields=wide_search)
    write_records(tmp_path, profile="quick", draw_count=500)
    assert {key: len(rows) for key, rows in read_records(tmp_path).explanations.items()} == {
        ("orders", "tax", "greedy"): 3,
        ("orders", "tax", "greedy (version 1)"): 2,
        ("orders", "tax (1 grid points, weights few)", "greedy"): 4,
        ("orders (quick profile)", "tax", "greedy"): 4,
        ("orders (quick profile, 500 draws)", "tax", "greedy"): 4,
    }


@pytest.mark.parametrize(
    "change",
    [
        pytest.param({"rows": make_explanation_rows(1)}, id="fewer rows"),
        pytest.param({"rows": make_explanation_rows(seconds=9.0)}, id="slower"),
        pytest.param({"rows": make_explanation_rows(timeout=30.0)}, id="unreached limit"),
        pytest.param({"rows": make_explanation_rows(status="error", facts=None)}, id="errors"),
        pytest.param({"rows": make_explanation_rows().drop(columns="cells")}, id="fewer columns"),
        pytest.param({"rows": make_explanation_rows(facts=1 + 1e-9)}, id="below stored precision"),
        pytest.param({"model_fields": {"config": {"options": [["max_leaves", 64]]}}}, id="same weights, more options"),
    ],
)
def test_redundant_results_change_no_file(tmp_path, change):
    write_records(tmp_path)
    files_before = read_record_files(tmp_path)
    write_records(tmp_path, **change)
    assert read_record_files(tmp_path) == files_before


def test_merge_adds_instances_seeds_and_columns_and_keeps_stored_timings(tmp_path):
    write_records(tmp_path, make_explanation_rows(3))
    write_records(tmp_path, make_explanation_rows(2, seconds=9.0, conditions=1234567))
    write_records(tmp_path, make_explanation_rows(11, seconds=9.0))
    write_records(tmp_path, make_explanation_rows(1, seconds=9.0, seed=1))
    rows = read_single_table(tmp_path)
    assert rows["case"].tolist() == [*range(11), 0]
    assert rows["seed"].tolist() == [0] * 11 + [1]
    assert rows["seconds"].tolist() == [0.5] * 3 + [9] * 9
    assert set(rows["predicted"]) == {"NA"}
    assert rows["conditions"].dropna().to_dict() == {0: 1234567, 1: 1234567}


def test_merge_takes_all_times_of_a_row_from_the_run_that_paired_them(tmp_path):
    write_records(tmp_path, make_explanation_rows(2, seconds=1.0))
    write_records(tmp_path, make_explanation_rows(1, seconds=2.0, seconds_fast=0.2))
    write_records(tmp_path, make_explanation_rows(3, seconds=3.0, seconds_other=[0.3, None, 0.3]))
    (rows,) = read_records(tmp_path).explanations.values()
    times = rows[["seconds", "seconds_fast", "seconds_other"]].fillna(0).to_numpy().tolist()
    assert times == [[2, 0.2, 0], [1, 0, 0], [3, 0, 0.3]]


def test_result_replaces_error(tmp_path):
    write_records(tmp_path, make_explanation_rows(status="error", facts=None, detail="ValueError"))
    write_records(tmp_path, make_explanation_rows(3))
    rows = read_single_table(tmp_path)
    assert rows["status"].tolist() == ["explained"] * 3 + ["error"]
    assert rows["detail"].count() == 1


def test_truncated_rule_merges_with_and_without_its_reference_to_the_full_rule(tmp_path):
    write_records(tmp_path, make_explanation_rows(rule="4 more conditions hold (see the full rule)"))
    write_records(tmp_path, make_explanation_rows(5, rule="4 more conditions hold"))
    assert read_single_table(tmp_path)["rule"].tolist() == ["4 more conditions hold"] * 5


def test_wider_search_with_same_weights_extends_grid_and_keeps_unknown_keys(tmp_path):
    write_records(tmp_path, model_fields=make_grid_fields("3 2 1"))
    path = tmp_path / "records/orders/tax/model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"seeds": 1}))
    write_records(tmp_path, model_fields=make_grid_fields("3", "4 3"))
    write_records(tmp_path, model_fields=make_grid_fields("3"))
    (model,) = read_records(tmp_path).models.values()
    assert model.grid == make_grid_fields("3 2 1", "4 3")["grid"]
    assert json.loads(path.read_text())["seeds"] == 1


def test_any_string_is_a_valid_model_method_or_task_name(tmp_path):
    run_directory = tmp_path / "runs"
    names = ["my_module:MyModel", "my_module+MyModel", "../../up", "..", "dataset.json", "accuracy", "é" * 300]
    expected_keys = set()
    for name in names:
        write_records(run_directory, make_explanation_rows(method=name), model=name, task_spec=f"reaches:{name}")
        write_records(run_directory, make_explanation_rows(method=name))
        expected_keys |= {(f"orders, reaches:{name}", name, name), ("orders", "tax", name)}
    assert set(read_records(run_directory).explanations) == expected_keys
    depths = {len(path.relative_to(run_directory / "records").parts) for path in read_record_files(run_directory)}
    assert depths == {2, 3}
    assert list(tmp_path.iterdir()) == [run_directory]


def test_other_tasks_and_attributes_are_reported_outside_the_paper_tables(tmp_path, capsys):
    write_records(tmp_path, model="my_module:MyModel", task_spec="reaches:Admission IC")
    assert run_cli(capsys, "tables", tmp_path).exit_code == 0
    assert not (tmp_path / "table1.csv").exists()
    write_records(tmp_path, attributes=["Age", "CRP"], digest="b" * 64)
    write_records(tmp_path)
    assert [run_cli(capsys, command, tmp_path).exit_code for command in ("tables", "report")] == [0, 0]
    for name in ("summary.csv", "accuracy.csv"):
        assert pd.read_csv(tmp_path / name, na_filter=False).iloc[:, :3].to_numpy().tolist() == [
            ["orders", "next-activity", ""],
            ["orders", "next-activity", "Age, CRP"],
            ["orders", "reaches:Admission IC", ""],
        ]
    assert set(pd.read_csv(tmp_path / "table2.csv")["dataset"]) == {"orders"}
    assert "orders, with Age, CRP" in set(pd.read_csv(tmp_path / "table8.csv")["dataset"])


@pytest.mark.parametrize(
    ("file_name", "content", "cause"),
    [("dataset.json", "{", "damaged"), ("tax/model.json", "{}", "damaged"), ("dataset.json", '{"format": 3}', "newer")],
)
def test_unreadable_record_fails_run_before_any_work(tmp_path, capsys, file_name, content, cause):
    write_records(tmp_path)
    (tmp_path / "records/orders" / file_name).write_text(content)
    result = run_cli(capsys, "run", "--models", "counts", "--out", tmp_path)
    assert result.exit_code == 1
    assert cause in result.stderr
    assert not (tmp_path / "store").exists()


def test_damaged_table_is_renamed_and_replaced(tmp_path):
    write_records(tmp_path)
    (tmp_path / "records/orders/tax/greedy.csv.gz").write_bytes(b"truncated")
    write_records(tmp_path)
    assert len(read_single_table(tmp_path)) == 4
    assert b"truncated" in read_record_files(tmp_path).values()
