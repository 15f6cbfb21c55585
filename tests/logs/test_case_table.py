"""Case attributes from a second table, and the source system's status of each case."""

import json

import pandas as pd
import pytest
from log_helpers import get_values, round_trip_options
from support import run_cli

from sennbench import InputError, read_log
from sennbench.logs.read import load_log
from sennbench.models.data import LogOptions

EVENTS = pd.DataFrame(
    {"Case ID": [1, 2, 1, 3], "activity": list("aaba"), "time": pd.date_range("2024-05-20", periods=4)}
)
CASES = pd.DataFrame({"Case ID": [3, 2, 1, 9], "Amount": [30, 20.5, 10, 90], "Status": ["Open", "Done", "open", ""]})


def write_workbook(path):
    with pd.ExcelWriter(path) as writer:
        CASES.to_excel(writer, sheet_name="Orders", index=False, startrow=2)
        EVENTS.to_excel(writer, sheet_name="Events", index=False)
    return path


@pytest.fixture
def events_path(tmp_path):
    EVENTS.to_csv(tmp_path / "events.csv", index=False)
    CASES.to_csv(tmp_path / "cases.csv", index=False, sep=";")
    return tmp_path / "events.csv"


def test_all_case_table_sources_give_same_log(events_path, tmp_path):
    workbook_path = write_workbook(tmp_path / "book.xlsx")
    CASES.rename(columns={"Case ID": "case"}).to_parquet(tmp_path / "cases.parquet")
    sources = [
        *((events_path, table) for table in (tmp_path / "cases.csv", tmp_path / "cases.parquet", workbook_path)),
        *((workbook_path, table) for table in ("orders", str(workbook_path))),
        (EVENTS, pd.concat([CASES, CASES]).set_index("Case ID")),
    ]
    for source, table in sources:
        log = read_log(source, case_table=table, attributes="amount", open_if="status=OPEN")
        assert get_values(log, "Amount") == [10, 10, 20.5, 30] and log.attributes[0].attribute.scope == "case"
        assert list(log.is_case_open) == [True, False, True]


def test_model_remembers_file_name_and_finds_it_beside_running_log(events_path, tmp_path):
    log = read_log(events_path, case_table=tmp_path / "cases.csv", attributes="Amount", open_if="Status=Open")
    training_options = round_trip_options(log)
    assert training_options.case_table == "cases.csv"
    running_log = load_log(events_path, training_options=training_options)
    assert running_log.digest == log.digest and list(running_log.is_case_open) == list(log.is_case_open)
    assert load_log(events_path, LogOptions(open_if="none"), training_options).is_case_open is None
    frame_log = load_log(log.to_frame(), training_options=training_options)
    assert frame_log.is_case_open is None and "'Status' is not in this log" in frame_log.notes[0]
    (tmp_path / "cases.csv").unlink()
    with pytest.raises(InputError, match=r"attribute 'Amount'.*--case-table"):
        load_log(events_path, training_options=training_options)


def test_model_remembers_sheet_of_workbook(tmp_path):
    path = write_workbook(tmp_path / "may.xlsx")
    log = read_log(path, case_table=path, attributes="Amount")
    running_path = path.rename(tmp_path / "june.xlsx")
    assert load_log(running_path, training_options=round_trip_options(log)).digest == log.digest
    with pytest.raises(InputError, match="the sheets are 'Orders', 'Events'"):
        read_log(running_path, case_table="Cases")


def test_case_missing_from_table_has_missing_values_and_note():
    log = read_log(EVENTS, case_table=CASES[1:], attributes="Amount")
    assert get_values(log, "Amount")[-1] is None and "not in the case table: 1, such as '3'" in log.notes[0]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (CASES.assign(**{"Case ID": [1, 2, 1, 3]}), "row 3: the case '1' has a different 'Amount' on row 1"),
        (CASES.assign(**{"Case ID": list("wxyz")}), "none of the log's case ids, such as '1'; its first is 'w'"),
        (CASES.rename(columns={"Case ID": "Key"}), "no case column was found; rename it to 'Case ID'"),
        (CASES.assign(Amount=["1", "x", "3", "4"]), "the case table, row 2: 'x'"),
        ("absent.csv", "--case-table absent.csv: No such file"),
        (3, "not a int"),
    ],
)
def test_invalid_case_table_is_rejected(table, message):
    with pytest.raises(InputError, match=message):
        read_log(EVENTS, case_table=table, attributes="Amount")


STATUS_EVENTS = EVENTS.assign(state=["New", "Waiting", "Done", None], closed=[None, None, "2024-05-22", "NULL"])


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        ("state=waiting", [False, True, False]),
        (["state=Waiting", "state="], [False, True, True]),
        (["state != Done", "state!=Cancelled"], [False, True, True]),
        ("closed=", [False, True, True]),
        ("activity!=b", [False, True, True]),
    ],
)
def test_open_if_tests_last_value_of_each_case(conditions, expected):
    assert list(read_log(STATUS_EVENTS, open_if=conditions).is_case_open) == expected


@pytest.mark.parametrize(
    ("condition", "message"),
    [("state", "COLUMN=VALUE"), ("phase=New", "no column 'phase'"), ("state=Waitng", "no case has.*'Waiting'")],
)
def test_invalid_condition_is_rejected(condition, message):
    with pytest.raises(InputError, match=message):
        read_log(STATUS_EVENTS, open_if=condition)


def test_status_follows_kept_cases_and_is_dropped_by_truncation():
    log = read_log(STATUS_EVENTS, open_if="state=Waiting")
    assert log.digest == read_log(STATUS_EVENTS).digest
    assert list(log.keep_cases(["2", "3"]).is_case_open) == [True, False]
    assert log.truncate(log.timestamps.max()).is_case_open is not None
    assert log.truncate(log.timestamps.max() - 1).is_case_open is None


def test_commands_accept_case_table_and_open_if(capsys, events_path, tmp_path):
    options = ["--case-table", tmp_path / "cases.csv", "--open-if", "Status=Open", "--skip-checks", "order"]
    description = json.loads(run_cli(capsys, "inspect", events_path, *options, "--json").stdout)
    assert description["open_cases"] == 2
    assert [profile["name"] for profile in description["attributes"]] == ["Amount", "Status"]
