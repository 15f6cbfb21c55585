"""Only files that sennbench generated are overwritten or removed."""

import shutil

import pytest
from record_factories import write_records
from support import run_cli

FOREIGN_FILES = {
    "report.html": "<title>My report</title>",
    "table8.csv": "dataset,rows\nmine,3\n",
    "table1.md": "**Table 1: mine**\n\n| Year |",
    "table2.tex": r"\begin{table}",
    "manifest.json": '{"format": 1}',
    "figures/training.svg": "<svg/>",
    "claims.csv": "claim,amount\n1,20\n",
    ".lock": "1234",
}


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def write_file(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize("name", FOREIGN_FILES)
def test_run_is_refused_before_it_starts(tmp_path, capsys, name):
    write_file(tmp_path / name, FOREIGN_FILES[name])
    result = run_cli(capsys, "run", "--models", "counts", "--out", tmp_path)
    assert result.exit_code == 1 and f"contains {name}, which sennbench did not write" in result.stderr
    assert read_files(tmp_path) == {tmp_path / name: FOREIGN_FILES[name].encode()}


def test_input_log_with_the_name_of_a_table_is_not_overwritten(tmp_path, orders_csv, capsys):
    log_path = shutil.copy(orders_csv, tmp_path / "summary.csv")
    assert run_cli(capsys, "run", "--models", "counts", "--log", log_path, "--out", tmp_path).exit_code == 1
    assert read_files(tmp_path) == {log_path: orders_csv.read_bytes()}


def test_other_files_may_share_the_run_directory(tmp_path, orders_csv, capsys):
    log_path = shutil.copy(orders_csv, tmp_path)
    for name in ("store/.gitignore", "records/orders", "figures/mine.svg", "table99.csv"):
        write_file(tmp_path / name, "mine")
    files_before = read_files(tmp_path)
    for _ in range(2):
        assert run_cli(capsys, "run", "--models", "counts", "--log", log_path, "--out", tmp_path).exit_code == 0
    assert files_before.items() < read_files(tmp_path).items()


@pytest.mark.parametrize(
    ("command", "name"),
    [("tables", "table8.csv"), ("tables", "table1.md"), ("report", "report.html"), ("report", "figures/training.svg")],
)
def test_foreign_file_in_a_run_directory_is_not_overwritten(tmp_path, capsys, command, name):
    write_records(tmp_path)
    assert [run_cli(capsys, command, tmp_path).exit_code for _ in range(2)] == [0, 0]
    write_file(tmp_path / name, FOREIGN_FILES[name])
    files_before = read_files(tmp_path)
    result = run_cli(capsys, command, tmp_path)
    assert result.exit_code == 1 and name in result.stderr and read_files(tmp_path) == files_before


@pytest.mark.parametrize(("command", "name"), [("tables", "summary.csv"), ("report", "report.html")])
def test_edited_file_in_a_run_directory_is_not_overwritten(tmp_path, capsys, command, name):
    write_records(tmp_path)
    assert run_cli(capsys, command, tmp_path).exit_code == 0
    write_file(tmp_path / name, (tmp_path / name).read_text() + "my note\n")
    files_before = read_files(tmp_path)
    result = run_cli(capsys, command, tmp_path)
    assert result.exit_code == 1 and name in result.stderr and read_files(tmp_path) == files_before
