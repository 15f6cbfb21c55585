"""The xlsx and Parquet outputs, and the choice of a format."""

import io

import openpyxl
import pandas as pd
import pytest
from support import run_cli

import sennbench
from sennbench.forecasting import table_formats
from sennbench.forecasting.table_formats import encode_table
from sennbench.logs.readers.spreadsheets import load_sheets

TEXTS = ["=1+1", "007", "{=A1}", "https://example.org", "<r><t>x</t></r>", "a\x1b[31m", "_x0041_", "TRUE"]


def read_workbook(path):
    return pd.read_excel(path, engine="openpyxl")


def read_sheet(content):
    return openpyxl.load_workbook(io.BytesIO(content)).active


def test_xlsx_keeps_text_as_text():
    content = encode_table(pd.DataFrame({"=header": TEXTS}), "xlsx")
    assert {(cell.data_type, cell.hyperlink) for (cell,) in read_sheet(content)} == {("s", None)}
    assert load_sheets(io.BytesIO(content))["Sheet1"] == [[text] for text in ["=header", *TEXTS]]


def test_times_durations_and_lists_are_typed():
    times = [pd.Timestamp("2024-03-01 10:00+09:00"), pd.Timestamp("2024-03-02 11:30-03:00"), None]
    table = pd.DataFrame(
        {
            "time": pd.Series(times, dtype=object),
            "wait": pd.to_timedelta(["36h", "90s", None]),
            "is_late": pd.array([True, False, None]),
            "count": pd.array([1, 2, None]),
            "path": [["a", "é"], [], None],
        }
    )
    assert list(read_sheet(encode_table(table, "xlsx")).values)[1:] == [
        (pd.Timestamp("2024-03-01 10:00"), pd.Timedelta("36h"), True, 1, '["a", "é"]'),
        (pd.Timestamp("2024-03-02 11:30"), pd.Timedelta("90s"), False, 2, "[]"),
    ]
    restored = pd.read_parquet(io.BytesIO(encode_table(table, "parquet")))
    assert restored["time"].tolist()[:2] == times[:2] and restored["path"][0] == '["a", "é"]'
    assert restored[["wait", "is_late", "count"]].equals(table[["wait", "is_late", "count"]])
    assert encode_table(table, "csv").splitlines()[2:] == ["2024-03-02T11:30:00-03:00,90,False,2,[]", ",,,,"]


def test_table_beyond_the_limits_of_xlsx_is_rejected():
    with pytest.raises(sennbench.InputError, match=r"1,048,576 rows.*at most 1,048,575"):
        encode_table(pd.DataFrame({"row": range(table_formats.MAX_SHEET_ROWS)}), "xlsx")
    with pytest.raises(sennbench.InputError, match="'note' has a value of 32,768 characters"):
        encode_table(pd.DataFrame({"note": ["x" * 32_768]}), "xlsx")


@pytest.mark.parametrize(("suffix", "read_table"), [("xlsx", read_workbook), ("parquet", pd.read_parquet)])
def test_commands_write_the_format_and_keep_an_edited_file(
    capsys, model, model_path, running_csv, tmp_path, suffix, read_table
):
    path = tmp_path / f"cases.{suffix}"
    assert [run_cli(capsys, "explain", model_path, running_csv, "--out", path).exit_code for _ in range(2)] == [0, 0]
    columns = ["case", "probability", "last_event", "model_age_days"]
    assert read_table(path)[columns].to_dict() == model.explain(running_csv)[columns].to_dict()
    path.write_bytes(edited := path.read_bytes() + b" ")
    assert "was edited" in run_cli(capsys, "explain", model_path, running_csv, "--out", path).stderr
    assert path.read_bytes() == edited
    run_cli(capsys, "rules", model_path, "--out", rule_path := tmp_path / f"rules.{suffix}")
    assert read_table(rule_path)["past_cases"].tolist() == model.rules()["past_cases"].tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--out", "a.xls"], "--out a.xls has a suffix that this command cannot write"),
        (["--out", "a.xlsx", "--format", "csv"], "--format csv contradicts the suffix of a.xlsx"),
        (["--format", "parquet"], "--format parquet cannot be printed"),
    ],
)
def test_format_that_would_mislead_is_rejected(capsys, model_path, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    result = run_cli(capsys, "rules", model_path, *options)
    assert result.exit_code == 1 and message in result.stderr and not list(tmp_path.iterdir())
