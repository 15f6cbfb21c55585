"""A command replaces only its own, unedited output."""

import errno
import os
import shutil

import pytest
from support import FIXTURES, run_cli

import sennbench
from sennbench import forecasting
from sennbench.overwrite_guard import OutputFile
from sennbench.overwrite_guard.provenance import SIDECAR_DIRECTORY

EDITS = {
    "added column": lambda lines: [line + b",notes" for line in lines],
    "edited cell": lambda lines: [*lines[:2], lines[2].replace(b"e", b"a", 1), *lines[3:]],
    "sorted rows": lambda lines: [lines[0], *reversed(lines[1:])],
    "deleted row": lambda lines: lines[:-1],
    "spreadsheet line endings": lambda lines: [line + b"\r" for line in lines],
}


@pytest.fixture(params=["extended attribute", "sidecar"])
def provenance_storage(request, monkeypatch):
    def raise_unsupported(*_):
        raise OSError(errno.ENOTSUP, "Operation not supported")

    if request.param == "sidecar":
        monkeypatch.setattr(os, "setxattr", raise_unsupported, raising=False)


@pytest.fixture
def run_explain(capsys, model_path, running_csv):
    return lambda *options: run_cli(capsys, "explain", model_path, running_csv, *options)


def assert_refused(run_command, path, cause=""):
    content = path.read_bytes()
    result = run_command("--out", path)
    assert result.exit_code == 1 and f"--out {path} would overwrite" in result.stderr and cause in result.stderr
    assert path.read_bytes() == content


@pytest.mark.parametrize("name", ["list.csv", "list.json", "list.html", "list.txt"])
def test_output_is_replaced_until_it_is_edited(run_explain, running, running_csv, tmp_path, provenance_storage, name):
    path = tmp_path / name
    for event_count in (8, 6, 4):
        running[:event_count].to_csv(running_csv, index=False)
        assert run_explain("--out", path).exit_code == 0
    path.write_bytes(path.read_bytes() + b"call the customer\n")
    assert_refused(run_explain, path, "edited after bench explain wrote it")
    path.unlink()
    assert run_explain("--out", path).exit_code == 0


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("is_saved_by_rename", [False, True])
def test_edited_worklist_is_refused_before_the_model_loads(
    run_explain, tmp_path, monkeypatch, edit, is_saved_by_rename
):
    run_explain("--out", path := tmp_path / "list.csv")
    edited_path = tmp_path / "saved" if is_saved_by_rename else path
    edited_path.write_bytes(b"\n".join(EDITS[edit](path.read_bytes().splitlines())) + b"\n")
    edited_path.replace(path)
    monkeypatch.setattr(forecasting, "load", None)
    assert_refused(run_explain, path)


def test_output_without_provenance_is_refused_with_the_cause(run_explain, tmp_path):
    (path := tmp_path / "list.csv").write_text(run_explain("--format", "csv").stdout)
    assert_refused(run_explain, path, "older sennbench")


@pytest.mark.parametrize("name", ["a.json", "a.html", "a.txt"])
def test_output_of_another_command_is_refused(run_explain, capsys, model_path, tmp_path, name):
    def run_rules(*options):
        return run_cli(capsys, "rules", model_path, *options)

    run_explain("--out", worklist_path := tmp_path / name)
    assert_refused(run_rules, worklist_path, "the output of bench explain")
    rules_path = tmp_path / f"rules-{name}"
    assert [run_rules("--out", rules_path).exit_code for _ in range(2)] == [0, 0]
    assert_refused(run_explain, rules_path, "the output of bench rules")


def test_example_replaces_only_an_unedited_example(capsys, tmp_path):
    def run_example(*options):
        return run_cli(capsys, "example", *options)

    path = tmp_path / "orders.csv"
    assert [run_example("--out", path).exit_code for _ in range(2)] == [0, 0]
    path.write_bytes(path.read_bytes().replace(b"order-800,", b"order-80X,"))
    assert_refused(run_example, path)


def test_save_replaces_only_an_intact_model_file(model, model_path, running_csv, tmp_path):
    (damaged_path := tmp_path / "damaged").write_bytes(model_path.read_bytes()[:-1] + b"?")
    model.file.checkpoint.save(checkpoint_path := tmp_path / "checkpoint")
    for path in (running_csv, damaged_path, checkpoint_path):
        content = path.read_bytes()
        with pytest.raises(sennbench.InputError, match=r"^path='.*' would overwrite") as error_info:
            model.save(path)
        assert path.read_bytes() == content and "--out" not in str(error_info.value)


def test_save_replaces_model_files_of_released_formats(model, model_path, tmp_path):
    released_paths = list(FIXTURES.rglob("*.model"))
    assert released_paths
    for released_path in released_paths:
        model.save(path := shutil.copyfile(released_path, tmp_path / "model"))
        assert path.stat().st_size == model_path.stat().st_size


def test_edit_between_the_check_and_the_write_is_kept(tmp_path):
    output = OutputFile(tmp_path / "list.csv", "bench explain")
    output.write("first")
    output.check()
    output.path.write_text("notes")
    with pytest.raises(sennbench.InputError, match="edited"):
        output.write("second")
    assert output.path.read_text() == "notes"


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize("function_name", ["fsync", "replace"])
def test_failed_write_leaves_a_replaceable_output(tmp_path, monkeypatch, provenance_storage, function_name, error):
    original_function = getattr(os, function_name)

    def raise_error(*arguments):
        if SIDECAR_DIRECTORY in str(arguments):
            return original_function(*arguments)
        raise error

    output = OutputFile(tmp_path / "list.csv", "bench explain")
    output.write("first")
    with monkeypatch.context() as patch, pytest.raises((sennbench.InputError, KeyboardInterrupt)):
        patch.setattr(os, function_name, raise_error)
        output.write("second")
    assert {path.name for path in tmp_path.rglob("*")} <= {"list.csv", SIDECAR_DIRECTORY}
    assert output.path.read_text() == "first"
    output.write("third")
