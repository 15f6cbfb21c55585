"""`bench train`, `explain` and `inspect`: their formats, and what `--out` may replace."""

import io
import json
import os
import threading

import pandas as pd
import pytest
from support import run_cli

import sennbench
from sennbench.forecasting import training_pipeline


@pytest.fixture
def run_explain(capsys, model_path, running_csv):
    return lambda *options: run_cli(capsys, "explain", model_path, running_csv, *options)


@pytest.fixture
def run_train(capsys, orders_csv, small_holdout):
    return lambda *options: run_cli(capsys, "train", orders_csv, *options)


def test_text_has_one_line_per_case_a_summary_and_no_control_characters(run_explain):
    text = run_explain().stdout
    assert text.count("\nCase ") == 4 and "Commonest explanations" in text
    assert r'next "\x1b[31m[red]"' in text and "\x1b" not in text


def test_json_is_a_list_of_rows(run_explain):
    (row,) = json.loads(run_explain("--format", "json", "--case-id", "=cmd").stdout)
    assert list(row)[:6] == ["case", "next_activity", "probability", "expected_time", "facts", "verified"]
    assert row["case"] == "=cmd" and row["verified"] is True
    assert row["facts"][0].keys() == {"event", "attribute", "value"}


def test_csv_escapes_formulas(run_explain):
    table = pd.read_csv(io.StringIO(run_explain("--format", "csv").stdout))
    assert "'=cmd" in set(table["case"]) and "'=1+1" in set(table["next_activity"])
    assert json.loads(table["facts"][0])[0]["event"] == 1


@pytest.mark.parametrize(
    ("name", "ending"), [("json", "[]\n"), ("csv", "model_id,model_age_days\n"), ("text", "no cases.\n\n")]
)
def test_header_only_log_gives_empty_output(run_explain, running, running_csv, name, ending):
    running[:0].to_csv(running_csv, index=False)
    result = run_explain("--format", name)
    assert result.exit_code == 0 and result.stdout.endswith(ending)


def test_unknown_case_id_is_rejected(run_explain):
    assert "no case 'c99'" in run_explain("--case-id", "c99").stderr


@pytest.mark.slow
@pytest.mark.parametrize("name", ["senn-plus", "senn", "tax"])
def test_every_network_trains_reports_and_explains(capsys, request, run_train, tmp_path, name):
    if name != "tax":  # one network suffices to cover training in a worker process
        request.getfixturevalue("fast_training")
    result = run_train("--model", name, "--profile", "quick", "--jobs", 1, "--out", tmp_path / "model")
    assert all(text in result.stdout for text in ("Held-out accuracy", "counts", "Sufficient explanations"))
    assert f"training {name}" in result.stderr
    (tmp_path / "long.csv").write_text("case,activity\n" + "1,check\n" * 5)
    assert run_cli(capsys, "explain", tmp_path / "model", tmp_path / "long.csv").stdout.count("\nCase 1: ") == 1


def test_inspect_shows_the_resolved_options(capsys, history, tmp_path):
    history.to_csv(tmp_path / "log.csv", index=False)
    text = run_cli(capsys, "inspect", tmp_path / "log.csv", "--case", "ticket", "--activity", "step").stdout
    assert "120 cases, 360 events, 5 activities" in text
    assert all(expected in text for expected in ("case = 'Ticket'", "%d/%m/%Y", "Period: 2024-03-0", "120  check"))


@pytest.mark.parametrize("content", ["case,activity\n1,a\n", "<!doctype html><title>Mine</title>", '[{"case": 1}]'])
def test_foreign_file_is_not_overwritten(run_train, run_explain, tmp_path, content):
    (path := tmp_path / "foreign.csv").write_text(content)
    for run_command in (run_train, run_explain):
        result = run_command("--out", path)
        assert result.exit_code == 1 and "would overwrite a file that is not" in result.stderr
        assert path.read_text() == content


def test_explain_overwrites_neither_its_input_nor_a_model(run_explain, running_csv, model, tmp_path):
    assert "overwrite" in run_explain("--out", running_csv).stderr
    model.save(tmp_path / "other.model")
    assert "would overwrite" in run_explain("--out", tmp_path / "other.model", "--format", "text").stderr


@pytest.mark.parametrize("name", ["model", "a.txt", "a.csv", "a.json", "a.html"])
def test_previous_output_is_replaced_through_a_symlink(run_train, run_explain, tmp_path, name):
    run_command = run_train if name == "model" else run_explain
    (link := tmp_path / name).symlink_to(target := tmp_path / "target")
    assert [run_command("--out", link).exit_code for _ in range(2)] == [0, 0]
    assert link.is_symlink() and target.stat().st_size > 100


def test_model_is_written_into_a_fifo(run_train, tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    copy = tmp_path / "copy"
    (reader := threading.Thread(target=lambda: copy.write_bytes(fifo.read_bytes()), daemon=True)).start()
    assert run_train("--out", fifo).exit_code == 0
    reader.join(10)
    assert fifo.is_fifo() and sennbench.load(copy).held_out["accuracy"] == 1


@pytest.mark.parametrize("error_type", [MemoryError, KeyboardInterrupt])
def test_model_is_saved_even_if_its_evaluation_fails(run_train, tmp_path, monkeypatch, orders_csv, error_type):
    def raise_error(*_):
        raise error_type

    monkeypatch.setattr(training_pipeline, "evaluate_holdout", raise_error)
    run_train("--out", tmp_path / "model")
    model = sennbench.load(tmp_path / "model")
    assert len(model.explain(orders_csv)) == 120 and "has not been measured" in model.describe()
