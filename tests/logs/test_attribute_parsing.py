"""Selection and parsing of attributes, across formats and between training and running cases."""

import shlex
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from log_helpers import get_values, make_frame, round_trip_options

from sennbench import InputError, read_log
from sennbench.logs.read import load_log
from sennbench.models.data import Attribute, LogOptions
from sennbench.models.utils import deserialize

CSV = """case,activity,timestamp,case:Amount,org:resource,urgent,paid,note
2,Open,2024-03-15 09:00:00,80.5,10629,False,,
1,Pay,2024-03-14 09:00:00,1200,,,1.125,
1,Open,2024-03-13 09:00:00,1200,112,True,,
"""
XES = """<log><trace><string key="concept:name" value="1"/><string key="Amount" value="1200"/>
<event><string key="concept:name" value="Open"/><date key="time:timestamp" value="2024-03-13T09:00:00"/>
<string key="org:resource" value="112"/><boolean key="urgent" value="true"/><string key="note" value=""/></event>
<event><string key="concept:name" value="Pay"/><date key="time:timestamp" value="2024-03-14T09:00:00"/>
<float key="paid" value="1.125"/></event></trace>
<trace><event><string key="concept:name" value="Open"/><date key="time:timestamp" value="2024-03-15T09:00:00"/>
<string key="org:resource" value="10629"/><boolean key="urgent" value="false"/></event>
<string key="concept:name" value="2"/><string key="Amount" value="80.5"/></trace></log>
"""
ATTRIBUTE_NAMES = ["amount", "ORG:RESOURCE", "urgent", "paid:number-point"]


def test_selected_columns_have_expected_kind_scope_and_values(read_content):
    log = read_content(CSV, attributes=ATTRIBUTE_NAMES)
    assert [column.attribute for column in log.attributes] == [
        Attribute("Amount", "case", "number"),
        Attribute("org:resource", "event", "category"),
        Attribute("urgent", "event", "category"),
        Attribute("paid", "event", "number"),
    ]
    assert get_values(log, "Amount") == [1200, 1200, 80.5]
    assert get_values(log, "org:resource") == ["112", None, "10629"]
    assert get_values(log, "urgent") == ["true", None, "false"]
    assert get_values(log, "paid") == [None, 1.125, None]
    assert log.unused_columns == ("note",)


def test_only_selected_attributes_are_read_and_affect_digest(read_content):
    log = read_content(CSV)
    assert (log.attributes, log.unused_columns) == ((), ("Amount", "org:resource", "urgent", "paid", "note"))
    assert log.digest == "a60d9395d121dfe169608a8dbd1783a3629b79c4735c3def438b851142b83055"
    modified_log = read_content(CSV.replace("80.5", "80.6"), attributes="amount")
    assert read_content(CSV, attributes="amount").digest not in (log.digest, modified_log.digest)


def test_all_formats_give_same_attributes(read_content, tmp_path):
    log = read_content(CSV, attributes=ATTRIBUTE_NAMES)
    frame = pd.read_csv(tmp_path / "log.csv")
    frame.to_excel(tmp_path / "log.xlsx", index=False)
    frame.to_parquet(tmp_path / "log.parquet")
    (tmp_path / "log.xes").write_text(XES)
    frames = [frame, frame.convert_dtypes(), frame.astype(object), log.to_frame()]
    for source in [*frames, *(tmp_path / f"log.{suffix}" for suffix in ("xlsx", "parquet", "xes"))]:
        converted_log = read_log(source, attributes=["case:amount", "org:resource", "Urgent", "paid"])
        assert converted_log.digest == log.digest


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "", "1.200,25", "12.500"], [1.5, None, 1200.25, 12500]),
        (["1,200.25", "NULL", "12,500", "n/a"], [1200.25, None, 12500, None]),
        (["1,234,567", "12,34,567"], [1234567, 1234567]),
        (["0.125", "1.250"], [0.125, 1.25]),
        (["1\u202f200,5", "1'200"], [1200.5, 1200]),
        (["$1,200.00", "($5.50)", "-$2"], [1200, -5.5, -2]),
        (["12,5 €", "3,00- €"], [12.5, -3]),
        (["\uff11\uff12\uff0e\uff15", "#DIV/0!"], [12.5, None]),
        (pd.arrays.SparseArray([1.5, np.nan]), [1.5, None]),
        ([Decimal("1.250"), None], [1.25, None]),
        (pd.array([Decimal("1.250"), None], pd.ArrowDtype(pa.decimal128(6, 3))), [1.25, None]),
        (["1e3", "+2", "−3", ".5"], [1000, 2, -3, 0.5]),
        (["1,5"] * 300 + ["1.250"], [1.5] * 300 + [1250]),
        (["1.5"] * 300 + ["1,250", "inf"], [1.5] * 300 + [1250, None]),
    ],
)
def test_localized_numbers_are_parsed(cells, expected):
    assert get_values(read_log(make_frame("x", cells), attributes="x"), "x") == expected


@pytest.mark.parametrize(
    ("name", "cells", "expected_kind"),
    [
        ("AMOUNT_REQ", ["5000", "20000"], "number"),
        ("points", [0, 2], "number"),
        ("number of users", [3, 4], "number"),
        ("customer_age", [31, 45], "number"),
        ("salary", [123456, 234567], "number"),
        ("x", [250000, 300000], "number"),
        ("monitoringResource", [112.0, np.nan], "category"),
        ("Cost Center", [4100, 4200], "category"),
        ("x", ["007", "12"], "category"),
        ("x", ["560872", "560890"], "category"),
        ("x", [True, False], "category"),
        ("x", ["1", "2", "High"], "category"),
        ("x", pd.Categorical([1, 2]), "category"),
    ],
)
def test_codes_are_categories_and_quantities_are_numbers(name, cells, expected_kind):
    assert read_log(make_frame(name, cells), attributes=name).attributes[0].attribute.kind == expected_kind


def test_suffix_overrides_kind_unless_part_of_column_name():
    assert get_values(read_log(make_frame("x", [1.0, 2.0]), attributes="x:category"), "x") == ["1", "2"]
    assert get_values(read_log(make_frame("x", ["007", "12"]), attributes="x:Number"), "x") == [7, 12]
    assert get_values(read_log(make_frame("po:number", ["A", "B"]), attributes="po:number"), "po:number") == ["A", "B"]


def test_category_spellings_are_merged():
    log = read_log(make_frame("x", ["gold", "Gold", "Gold ", "NA", "112", "112.0"]), attributes="x")
    assert get_values(log, "x") == ["Gold", "Gold", "Gold", "NA", "112", "112"]


@pytest.mark.parametrize(
    ("cells", "message", "expected"),
    [
        (["1.250", "12"], "row 1: '1.250' in 'my x' is ambiguous: .*decimals or thousands", [[1.25, 12], [1250, 12]]),
        (["1.25", "2,5"], "row 2: '2,5' in 'my x' is not a number in the column's format", [["1.25", "2,5"]]),
        (["$5", "€6"], "row 2: '€6' in 'my x' is not a number in the column's format", [["$5", "€6"]]),
        (["1", "2", "3", "4", "5O"], "row 5: '5O' in 'my x' is not a number", [["1", "2", "3", "4", "5O"]]),
    ],
)
def test_invalid_number_error_suggests_working_options(cells, message, expected):
    frame = make_frame("my x", cells)
    with pytest.raises(InputError, match=message) as error_info:
        read_log(frame, attributes="my x")
    suggestions = [shlex.split(part)[0] for part in str(error_info.value).split("--attribute")[1:]]
    assert [get_values(read_log(frame, attributes=text), "my x") for text in suggestions] == expected


@pytest.mark.parametrize(("content", "file_name"), [(CSV, "log.csv"), (XES, "log.xes")])
def test_unknown_or_role_column_error_lists_candidates(read_content, content, file_name):
    with pytest.raises(InputError, match=r"no column 'amont'; the candidates are 'Amount', 'org:resource'"):
        read_content(content, file_name, attributes="amont")
    options = read_content(content, file_name).resolved_options
    for role in ("case", "activity", "timestamp"):
        with pytest.raises(InputError, match=f"is the {role}, .*the candidates are 'Amount'"):
            read_content(content, file_name, attributes=getattr(options, role))


def test_running_cases_are_parsed_with_training_options():
    frame = make_frame("total", ["1.200,5", "3"]).assign(grade=["1", "High"], size=[1, 2])
    training_options = round_trip_options(read_log(frame, attributes=["total", "grade", "size"]))
    running_log = load_log(make_frame("TOTAL", ["12.500"]).assign(grade=1, size=None), LogOptions(), training_options)
    assert [get_values(running_log, name) for name in ("total", "grade", "size")] == [[12500], ["1"], [None]]
    assert [column.attribute.kind for column in running_log.attributes] == ["number", "category", "number"]
    assert {column.attribute.scope for column in running_log.attributes} == {"event"}
    with pytest.raises(InputError, match="trained with the attribute 'grade'"):
        load_log(frame.drop(columns="grade"), training_options=training_options)
    with pytest.raises(InputError, match="row 1: 'big' in 'size' is not a number"):
        load_log(frame.assign(size="big"), training_options=training_options)
    with pytest.raises(InputError, match="trained with it as a number"):
        load_log(frame, LogOptions(attributes="size:category"), training_options)


def test_options_accept_string_list_none_and_json_without_attributes():
    assert LogOptions(attributes="ab") == LogOptions(attributes=["ab"]) == LogOptions(attributes=("ab",))
    assert LogOptions(attributes=None) == deserialize(LogOptions, {"case": None, "encoding": None})
    with pytest.raises(InputError, match=r"attributes=\['amount'\]"):
        LogOptions(attributes=3)


def test_attributes_are_selected_from_parsed_log(read_content):
    log = read_content(CSV, attributes=ATTRIBUTE_NAMES)
    assert read_log(log) is log
    for names in (["urgent", "amount"], ["amount:category"], ["org:resource:number"]):
        assert read_log(log, attributes=names).digest == read_content(CSV, attributes=names).digest
    with pytest.raises(InputError, match="no column 'note'"):
        read_log(log, attributes="note")


@pytest.mark.parametrize(
    ("offsets", "zone"),
    [(["", ""], "None"), (["+05:30"] * 2, "UTC+05:30"), (["+01:00", "+02:00"], "CET"), (["+09:00", "-03:00"], None)],
)
def test_to_frame_round_trips(offsets, zone):
    times = [f"2024-0{month}-10 09:00:00.000123{offset}" for month, offset in zip((1, 7), offsets, strict=True)]
    table = make_frame("when", times).assign(**{"End Date": ["x", "y"], "Activity": "b"})
    names = ["End Date", "Activity"]
    log = read_log(table, activity="activity", timestamp="when", attributes=names)
    frame = log.to_frame()
    assert list(frame) == ["case", "activity", "timestamp", *names]
    assert [time.hour for time in frame["timestamp"]] == [9, 9]
    assert zone is None or str(frame["timestamp"].dt.tz) == zone
    assert read_log(frame, attributes=names).digest == log.digest
