"""The command line's start-up imports, and its errors."""

import subprocess
import sys

import pytest
from support import run_cli


@pytest.mark.parametrize(
    ("arguments", "library"), [(["--help"], "numpy"), (["run", "--help"], "numpy"), (["tables", "nowhere"], "torch")]
)
def test_help_and_tables_skip_slow_imports(arguments, library):
    command = [sys.executable, "-X", "importtime", "-m", "sennbench", *arguments]
    import_log = subprocess.run(command, capture_output=True, text=True).stderr
    assert " typer" in import_log and f" {library}" not in import_log and " torch" not in import_log


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run --nonsense", "--nonsense"),
        ("run --profile fast", "quick, demo, planted, standard, paper"),
        ("run --datasets helpdsk", "helpdsk"),
        ("run --jobs 0", "--jobs"),
        ("run --seed -1", "--seed"),
        ("run --timeout nan", "--timeout"),
        ("run --log missing.csv", "missing.csv: No such file"),
        ("run --case id", "--log"),
        ("run --out file.txt", "file.txt"),
        ("run --device abacus", "--device abacus"),
        ("compare --method oracle", "oracle"),
        ("compare --method nowhere:Mine", "No module named 'nowhere'"),
        ("compare --method anchors --model oracle", "oracle"),
        ("compare --method shap --method lime", "--method is given 2 times; separate its names with commas"),
        ("inspect file.txt --case-table a --case-table=b", "--case-table is given 2 times; it takes one value"),
        ("run --predict soon", "reaches:ACTIVITY"),
        ("tables nowhere", "no records"),
        ("report nowhere", "no records"),
        ("inspect .", "directory"),
        ("inspect file.txt --encoding klingon", "klingon"),
        ("train file.txt", "--out"),
        ("train file.txt --out file.txt", "overwrite"),
        ("train file.txt --out m", "too small"),
        ("explain file.txt file.txt", "not a sennbench model"),
        ("explain m file.txt --format pdf", "pdf"),
    ],
)
def test_invalid_argument_gives_one_error_line(capsys, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file.txt").write_text("case,activity\n1,a\n")
    result = run_cli(capsys, *arguments.split())
    (error,) = [line for line in result.stderr.splitlines() if line.startswith("error: ")]
    assert result.exit_code != 0 and cause in error
