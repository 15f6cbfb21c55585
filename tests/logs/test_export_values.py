"""Values, table layouts and column types in the forms that export tools write."""

import json
from datetime import timedelta

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from log_helpers import format_traces, get_values, make_frame, round_trip_options

from sennbench import InputError, read_log
from sennbench.logs.read import load_log


def test_collected_exports_have_expected_values(data_dir):
    directory = data_dir.parent / "exports" / "values"
    if not directory.exists():
        pytest.skip("the directory exports/values is not beside SENNBENCH_DATA")
    for entry in json.loads((directory / "expected.json").read_text("utf-8")):
        if entry["expected"] is None:
            with pytest.raises(InputError, match=entry["or_a_refusal_naming"]):
                read_log(directory / entry["file"], **entry["options"])
            continue
        values = get_values(read_log(directory / entry["file"], **entry["options"]), entry["column"])
        assert (list(map(str, values)) if entry["column"] == "timestamp" else values) == entry["expected"], entry[
            "file"
        ]


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("x", ["R$ 2.300,50", "R$ 8,00", "-R$ 1,00"], [2300.5, 8, -1]),
        ("x", ["1 200,50 zł", "8,00 zł"], [1200.5, 8]),
        ("x", ["SEK 1.200,50", "SEK 12,-"], [1200.5, 12]),
        ("x", ["12,50 kr.", "8,00 kr."], [12.5, 8]),
        ("x", ["₩1,200,000", "₩80"], [1200000, 80]),
        ("weight", ["12.5 kg", "", "3 kg"], [12.5, None, 3]),
        ("amount", ["R 12.50", "R 3.00"], [12.5, 3]),
        ("x", [" $2,300.00 ", " $-   ", " $ (4.10)", "-"], [2300, 0, -4.1, None]),
        ("x", ["2,50 €", " -   € "], [2.5, 0]),
        ("x", [" 2,300.00 ", " -   "], [2300, 0]),
        ("x", ["'-3.25", "'+1.75", "'12.75", '="4.75"'], [-3.25, 1.75, 12.75, 4.75]),
        ("x", ["1", "<<NULL>>", "(null)", "[NULL]", "(blank)", "nil", "#NULL!", "2"], [1, *[None] * 6, 2]),
        ("Loan", ["215431", "748712"], [215431, 748712]),
        ("Net value", ["215431", "215432"], [215431, 215432]),
        ("x", pd.to_timedelta(["1h", None, "2D"]), [3600, None, 172800]),
        ("x", pd.Series([timedelta(minutes=1), None], dtype=object), [60, None]),
        ("x", ["3 days 00:00:01", ""], [259201, None]),
        ("x", ["'-x", "(none)", "None", "RON7"], ["-x", None, "None", "RON7"]),
        ("Affects Version", ["2.10", "2.1", "2.0"], ["2.10", "2.1", "2.0"]),
        ("ICD code", ["250.10", "250.1"], ["250.10", "250.1"]),
        ("AccountId", ["abc", "ABC", "abc"], ["abc", "ABC", "abc"]),
        ("Owner", ["001Aa000007xYzW", "001Aa000007xyzw"], ["001Aa000007xYzW", "001Aa000007xyzw"]),
        ("Owner", ["User1", "user1", "User1"], ["User1"] * 3),
    ],
)
def test_attribute_values_are_parsed(name, cells, expected):
    assert get_values(read_log(make_frame(name, cells), attributes=name), name) == expected


@pytest.mark.parametrize(
    ("name", "cells", "message"),
    [("x", ["2.9", "2.10", "2.11"], "row 2: '2.10' .*x:category"), ("amount", ["5 CR", "7 DR"], "row 2: '7 DR'")],
)
def test_ambiguous_values_are_rejected(name, cells, message):
    with pytest.raises(InputError, match=message):
        read_log(make_frame(name, cells), attributes=name)


@pytest.mark.parametrize("text_type", [pa.binary(), pa.large_binary(), pa.string_view(), pa.binary_view()])
def test_binary_and_view_columns_are_text(tmp_path, text_type):
    columns = {"case": ["A", "A"], "activity": ["Öl", "b"], "time": ["2024-05-20", "2024-05-21"], "team": ["x", None]}
    table = pa.table({name: pa.array(cells).cast(text_type) for name, cells in columns.items()})
    pyarrow.parquet.write_table(table, tmp_path / "log.parquet")
    expected = read_log(pd.DataFrame(columns), attributes="team")
    for source in (tmp_path / "log.parquet", table.to_pandas(types_mapper=pd.ArrowDtype)):
        log = read_log(source, attributes="team")
        assert (list(log.case_ids), log.digest) == (["A"], expected.digest)


@pytest.mark.parametrize("time_name", ["Time of day", "Clock time"])
def test_time_of_day_is_joined_with_date(read_content, time_name):
    content = f"case,activity,Date,{time_name}\n1,b,2024-05-20,15:00\n1,a,2024-05-20,00:00:00\n"
    assert format_traces(read_content(content)) == "a b"


def test_unrecognized_time_of_day_requires_explicit_timestamp(read_content):
    content = "case,activity,Date,Logged at\n1,b,2024-05-20,15:00\n1,a,2024-05-20,09:00\n"
    with pytest.raises(InputError, match=r"--timestamp 'Date\+Logged at'"):
        read_content(content)
    assert format_traces(read_content(content, timestamp="Date+Logged at")) == "a b"
    assert "'Logged at' is not used" in read_content(content, timestamp="Date").notes[0]


@pytest.mark.parametrize("marker", ["", "NA", "NULL", "N/A", "NaT", "\\N", "-", "0000-00-00 00:00:00"])
def test_event_without_end_time_follows_event_that_ends_at_its_start(read_content, marker):
    content = f"case,activity,start,end\n1,b,2024-05-21 09:00,{marker}\n1,a,2024-05-20 09:00,2024-05-21 09:00\n"
    assert format_traces(read_content(content)) == "a b"


def test_equal_end_times_are_ordered_by_start_time(read_content):
    content = "case,activity,start,end\n1,b,2024-05-21 09:00,2024-05-21 09:00\n1,a,2024-05-20 09:00,2024-05-21 09:00\n"
    assert format_traces(read_content(content)) == "a b"


@pytest.mark.parametrize(
    ("header", "value", "date_format"),
    [
        ("time", "2024-05-20T24:00:00", None),
        ("time", "20/05/2024 24:00", "%d/%m/%Y %H:%M"),
        ("date,time", "20240520,240000", None),
    ],
)
def test_hour_24_is_next_midnight(read_content, header, value, date_format):
    log = read_content(f"case,activity,{header}\n1,a,{value}\n", date_format=date_format)
    assert get_values(log, "timestamp") == [pd.Timestamp("2024-05-21")]
    with pytest.raises(InputError, match="line 2"):
        read_content(f"case,activity,{header}\n1,a,{value[:-1]}1\n", date_format=date_format)


def test_transition_column_is_lifecycle_only_with_standard_values(read_content):
    content = "case,activity,Transition\n1,a,Start\n1,a,{}\n"
    assert read_content(content.format("complete")).activities == ("a+Start", "a+complete")
    assert read_content(content.format("Reopen")).unused_columns == ("Transition",)
    assert read_content(content.format("Reopen"), lifecycle="Transition").activities == ("a+Reopen", "a+Start")


@pytest.mark.parametrize(
    "content",
    [
        "List 1\n---\n|Case|Activity|\n|---|\n|1   |a       |\n---\nList 2\n|Case|Activity|\n|1   |b   |\n---\n",
        "| case | activity |\n|:-----|---------:|\n| 1 | a |\n| 1 | b |\n",
        " case | activity\n------+---------\n 1 | a\n 1 | b\n(2 rows)\n",
        "case,activity\n----,--------\n1,a\n1,b\n\n(2 rows affected)\n",
    ],
    ids=["SAP", "Markdown", "psql", "sqlcmd"],
)
def test_rulers_and_footers_are_skipped(read_content, content):
    assert format_traces(read_content(content)) == "a b"


@pytest.mark.parametrize(
    ("file_name", "content", "message"),
    [
        ("log.csv", "Order,Created,Packed,Sent\n1,13/05/2024,14/05/2024,15/05/2024\n", "one row per case.*'Packed'"),
        ("log.csv", "ocel:eid,ocel:activity,ocel:type:order\ne1,a,['o1']\n", "object-centric"),
        ("log.csv", "case,activity\n\"['o1', 'o2']\",a\n[],b\n", "object-centric"),
        ("log.json", '{"objectTypes": [], "events": []}', "object-centric"),
        ("log.xml", "<log><object-types/><events><event/></events></log>", "object-centric"),
    ],
)
def test_table_without_one_case_per_event_is_rejected(read_content, file_name, content, message):
    with pytest.raises(InputError, match=message):
        read_content(content, file_name)


def test_running_cases_keep_kind_of_training_log():
    training_options = round_trip_options(read_log(make_frame("x", ["2.9", "2.10"]), attributes="x:category"))
    assert get_values(load_log(make_frame("x", ["2.10"]), training_options=training_options), "x") == ["2.10"]
