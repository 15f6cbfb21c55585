"""Artifacts that export tools introduce: split timestamps, sort columns, float ids, archives and encodings."""

import csv
import gzip
import io
import zipfile

import pandas as pd
import pytest
from log_helpers import format_traces, round_trip_options

from sennbench import InputError, read_log
from sennbench.logs import limits
from sennbench.logs.read import load_log
from sennbench.models.data import normalize_name

CSV = "case,activity,timestamp\n1,b,2024-05-20 15:00\n1,a,2024-05-20 09:05\n"


def format_times(log):
    return [f"{time:%d %H:%M}" for time in log.to_frame()["timestamp"]]


def get_attributes(log):
    return [column.attribute for column in log.attributes]


def make_zip(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def test_collected_exports_have_expected_traces(data_dir):
    directory = data_dir.parent / "exports"
    if not directory.exists():
        pytest.skip("the directory exports is not beside SENNBENCH_DATA")
    for row in csv.DictReader((directory / "expected.csv").read_text("utf-8").splitlines()):
        try:
            log = read_log(directory / row["file"], encoding=row["encoding"] or None)
        except InputError as error:
            assert row["or_a_refusal_naming"] and row["or_a_refusal_naming"] in str(error)
        else:
            assert format_traces(log) == row["cases"], row["file"]


@pytest.mark.parametrize(
    ("header", "second_time", "first_time", "options"),
    [
        ("Date,Time", "2024-05-20,15:00", "2024-05-20,9:05", {}),
        ("Time,Event Date", "3:00 PM,5/20/2024", "9:05 AM,5/20/2024", {}),
        ("Date,Event Time", "2024-05-20 00:00:00,15:00", "2024-05-20 00:00:00,09:05", {}),
        ("Date,Start Time", "2024-05-20,15:00", "2024-05-20,09:05", {}),
        ("Start Date,Start Time,End Date,End Time", *(f"19.5.2024,8:00,20.5.2024,{t}" for t in ("15:00", "9:05")), {}),
        ("Datum,Uhrzeit", "20.05.2024,15:00", "20.05.2024,09:05", {"timestamp": "Datum"}),
        ("UDATE,UTIME", "20240520,150000", "20240520,90500", {"timestamp": "udate"}),
        ("on,at", "2024-05-20,15:00", "2024-05-20,09:05", {"timestamp": "on+at"}),
    ],
)
def test_date_and_time_columns_are_joined(read_content, tmp_path, header, second_time, first_time, options):
    log = read_content(f"case,activity,{header}\n1,b,{second_time}\n1,a,{first_time}\n", **options)
    assert (format_traces(log), format_times(log)) == ("a b", ["20 09:05", "20 15:00"])
    assert load_log(tmp_path / "log.csv", training_options=round_trip_options(log)).digest == log.digest


def test_typed_date_and_time_columns_are_joined(tmp_path):
    times = pd.Series(pd.to_datetime(["2024-05-20 15:00", "2024-05-20 09:05"]))
    frame = pd.DataFrame({"case": 1, "activity": ["b", "a"], "Date": times.dt.normalize(), "Time": times.dt.time})
    frame.to_excel(tmp_path / "log.xlsx", index=False)
    assert format_times(read_log(frame)) == format_times(read_log(tmp_path / "log.xlsx")) == ["20 09:05", "20 15:00"]


def test_duration_column_is_not_used_as_time_of_day(read_content):
    assert format_times(read_content("case,activity,Date,Handling Time\n1,a,2024-05-20,00:15:00\n")) == ["20 00:00"]


def test_sort_column_only_breaks_ties(read_content):
    content = "case,activity,time,_SORTING\n1,d,2024-05-21,1\n1,c,2024-05-20,\n1,b,2024-05-20,100\n1,a,2024-05-20,20\n"
    assert format_traces(read_content(content)) == "a b c d"
    assert format_traces(read_content(content.replace("_SORTING", "step"), sort_by="step")) == "a b c d"
    assert format_traces(read_content(content, sort_by="none")) == "c b a d"
    assert format_traces(read_content(content, timestamp="none")) == "d c b a"
    assert read_content("case,activity,sequence\n1,a,a then b\n").unused_columns == ("sequence",)
    with pytest.raises(InputError, match=r"line 4: 'x' in the sort column .*--sort-by none"):
        read_content(content.replace("100", "x"))


DUE_DATE_CSV = "case,activity,{},End Date\n1,c,2024-05-22,2024-12-31\n1,b,2024-05-21,2024-12-31\n1,a,2024-05-20,{}\n"


def test_case_level_date_is_not_used_as_timestamp(read_content):
    for name in ("timestamp", "Start Date"):
        assert format_traces(read_content(DUE_DATE_CSV.format(name, "2024-12-31"))) == "a b c"


@pytest.mark.parametrize(("name", "due_date"), [("changed", "2024-12-31"), ("timestamp", "2024-11-30")])
def test_possible_due_date_requires_explicit_timestamp(read_content, name, due_date):
    with pytest.raises(InputError, match=f"'{name}'.*--timestamp"):
        read_content(DUE_DATE_CSV.format(name, due_date))
    assert format_traces(read_content(DUE_DATE_CSV.format(name, due_date), timestamp=name)) == "a b c"


def test_missing_end_time_falls_back_to_start_time(read_content, tmp_path):
    content = "case,activity,start_time,end_time\n1,b,2024-05-20 15:00,\n1,a,2024-05-20 09:00,2024-05-20 09:05\n"
    log = read_content(content)
    assert format_times(log) == ["20 09:05", "20 15:00"] and "placed at their start time: 1" in log.notes[0]
    frame = pd.read_csv(tmp_path / "log.csv", parse_dates=["start_time", "end_time"])
    assert read_log(frame).digest == log.digest
    assert format_times(
        load_log(frame[:1].assign(end_time=float("nan")), training_options=round_trip_options(log))
    ) == ["20 15:00"]
    with pytest.raises(InputError, match="line 2: the timestamp '' is empty"):
        read_content(content.replace("2024-05-20 15:00", ""))


@pytest.mark.parametrize(
    ("values", "expected_ids"),
    [
        (["71", "71.0", "72,00"], ["71", "72"]),
        (["99999", "1e+05", "100001"], ["99999", "100000", "100001"]),
        (["4.50001234567E+11"], ["450001234567"]),
        ([450001234567.0], ["450001234567"]),
        (["1", "1.0", "1.1"], ["1", "1.0", "1.1"]),
        (["1E5", "a", "A"], ["1E5", "a", "A"]),
    ],
)
def test_float_formatted_case_ids_are_normalized(values, expected_ids):
    assert list(read_log(pd.DataFrame({"case": values, "activity": "a"})).case_ids) == expected_ids


@pytest.mark.parametrize("case_id", ["7.10002E+11", "7,1E+11", 71000200030004001.0])
def test_rounded_case_ids_are_rejected(case_id):
    with pytest.raises(InputError, match=r"row 3: the case id '7.1\d*E\+1\d' was rounded"):
        read_log(pd.DataFrame({"case": [1, 2, case_id], "activity": "a"}))


def test_activity_spellings_merge_into_most_frequent(read_content):
    log = read_content(
        "case,activity\n1,ship  it\n1,Ship it\n1,Ship it\n1,\uff33hip\u3000it\n1,Pru\u0308fen\n1,Prufen\n"
    )
    assert log.activities == ("Prufen", "Pr\u00fcfen", "Ship it")
    assert "'ship  it'" in log.notes[0]
    assert normalize_name("STRASSE\u200b 1") == normalize_name(" Stra\u00dfe\u00a0\uff11") != normalize_name("Strase 1")
    assert normalize_name("\uff25") == normalize_name("E") != normalize_name("e")


def test_zip_archive_is_read_as_its_log_member(read_content):
    expected = read_content(CSV).digest
    workbook = io.BytesIO()
    pd.read_csv(io.StringIO(CSV)).to_excel(workbook, index=False)
    for files in (
        {"out/log.csv": CSV, "__MACOSX/out/._log.csv": "junk", "README.txt": "note"},
        {"log.txt": CSV},
        {"log.csv.gz": gzip.compress(CSV.encode())},
        {"log.xlsx": workbook.getvalue()},
    ):
        assert read_content(make_zip(files), "log.ZIP").digest == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (make_zip({"a.csv": CSV, "b.csv": CSV}), r"several files, \['a.csv', 'b.csv'\]"),
        (make_zip({}), "empty"),
        (make_zip({"a.csv": CSV})[:-30], "truncated or corrupt"),
        (make_zip({"a.csv": CSV * 1000}), "bytes unpacked"),
    ],
    ids=["several", "empty", "truncated", "oversized"],
)
def test_invalid_zip_archive_is_rejected(read_content, monkeypatch, content, message):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 10_000)
    with pytest.raises(InputError, match=message):
        read_content(content, "log.zip")


XES = """<?xml version="1.0" encoding="{}"?>
<log><trace><event><string key="concept:name" value="{}"/></event></trace></log>"""


@pytest.mark.parametrize(
    ("file_name", "content", "encoding", "activity"),
    [
        ("log.csv", "case,activity\n1,Öl\n", "cp1252", "Öl"),
        ("log.txt", "case\tactivity\n1\tÖl\n", "utf-16", "Öl"),
        ("log.xes", XES.format("Shift_JIS", "受付"), "shift_jis", "受付"),
    ],
)
def test_encoding_suggested_by_error_decodes_file(read_content, file_name, content, encoding, activity):
    with pytest.raises(InputError) as error_info:
        read_content(content.encode(encoding), file_name)
    suggested_encoding = str(error_info.value).rpartition("--encoding ")[2]
    assert format_traces(read_content(content.encode(encoding), file_name, encoding=suggested_encoding)) == activity


@pytest.mark.parametrize(
    ("file_name", "content"), [("log.csv", "case,activity,timestamp,size,team\n"), ("log.xes", "<log></log>")]
)
def test_empty_file_requires_allow_empty(read_content, tmp_path, file_name, content):
    training_log = read_content("case,activity,timestamp,size,team\n1,a,2024-05-20,3,x\n", attributes=["size", "team"])
    with pytest.raises(InputError, match="no events"):
        read_content(content, file_name)
    for source in (tmp_path / file_name, training_log.to_frame()[:0]):
        log = load_log(source, training_options=round_trip_options(training_log), allow_empty=True)
        assert set(log.get_counts().values()) == {0} and log.digest != training_log.digest
        assert get_attributes(log) == get_attributes(training_log)
        assert list(log.to_frame()) == ["case", "activity", "timestamp", "size", "team"] and log.to_frame().empty


def test_running_xes_may_omit_only_attributes_recorded_late(read_content, tmp_path):
    training_log = read_content("case,activity,fee,paid\n1,a,5,\n1,b,,5\n", attributes=["paid", "fee"])
    running_xes = XES.format("UTF-8", "a")
    (tmp_path / "log.xes").write_text(running_xes.replace("</event>", '<int key="fee" value="7"/></event>'))
    frame = load_log(tmp_path / "log.xes", training_options=round_trip_options(training_log)).to_frame()
    assert frame["paid"].isna().all() and list(frame["fee"]) == [7]
    (tmp_path / "log.xes").write_text(running_xes)
    with pytest.raises(InputError, match="trained with the attribute 'fee'"):
        load_log(tmp_path / "log.xes", training_options=round_trip_options(training_log))


def test_frame_of_filtered_log_reads_with_training_options(read_content):
    log = read_content("case,activity,lifecycle\n1,a,start\n1,a,complete\n", only_lifecycle="complete")
    assert load_log(log.to_frame(), training_options=round_trip_options(log)).digest == log.digest
