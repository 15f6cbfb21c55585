"""No control character of a log reaches the terminal."""

import re

import pytest
from support import make_orders_frame, run_cli

import sennbench
from sennbench.workers.progress import Progress

SEQUENCE = "\x1b]0;title\x07\x9b31m\u202e"
RAW_CONTROL_CHARACTER = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")


def test_no_command_prints_a_control_character(capsys, tmp_path):
    frame = make_orders_frame(60, [f"{name}{SEQUENCE}" for name in "abcde"])[:-1]
    column = f"tier{SEQUENCE}"
    frame = frame.assign(case=frame["case"] + SEQUENCE, **{column: f"gold{SEQUENCE}", f"unused{SEQUENCE}": 1})
    frame.to_csv(log_path := tmp_path / f"log{SEQUENCE}.csv", index=False)
    model_path = tmp_path / f"model{SEQUENCE}"
    run_directory = tmp_path / f"run{SEQUENCE}"
    training = ["--attribute", column, "--jobs", 1]
    run_arguments = ["run", "--models", "counts", "--log", log_path, "--out", run_directory]
    successful_commands = [
        ["example", "--out", tmp_path / f"example{SEQUENCE}.csv"],
        *(["inspect", log_path, *options] for options in ([], ["--json"])),
        ["train", log_path, *training, "--out", model_path],
        ["backtest", log_path, *training, "--cutoff", "2024-03-10"],
        *(["explain", model_path, log_path, "--format", name] for name in ("text", "csv", "json", "html")),
        *(["rules", model_path, "--format", name] for name in ("text", "json", "html")),
        [*run_arguments, "--dry-run"],
        run_arguments,
        ["tables", run_directory],
        ["report", run_directory],
    ]
    failing_commands = [
        ["inspect", tmp_path / f"missing{SEQUENCE}.csv"],
        ["inspect", log_path, "--timestamp", column],
        ["inspect", log_path, f"--unknown{SEQUENCE}"],
        ["train", log_path, "--predict", f"reaches:x{SEQUENCE}", "--out", model_path],
        ["explain", log_path, log_path],
        ["rules", model_path, "--out", log_path],
    ]
    for arguments in [*successful_commands, *failing_commands]:
        result = run_cli(capsys, *arguments)
        assert (result.exit_code == 0) == (arguments in successful_commands), result.stderr
        assert not RAW_CONTROL_CHARACTER.search(result.stdout + result.stderr), arguments


def test_python_error_message_is_escaped(tmp_path):
    with pytest.raises(sennbench.InputError) as error_info:
        sennbench.read_log(tmp_path / f"missing{SEQUENCE}.csv")
    assert r"\x1b]0;title" in str(error_info.value) and not RAW_CONTROL_CHARACTER.search(str(error_info.value))


def test_progress_note_is_escaped(capsys):
    Progress().log(f"Sheet {SEQUENCE}")
    assert capsys.readouterr().err == r"Sheet \x1b]0;title\x07\x9b31m\u202e" + "\n"
