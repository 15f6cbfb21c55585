"""Irregular tables give the same log as regular ones, or an error with the line and the cause."""

import gzip

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from log_helpers import format_traces, get_fingerprint

from sennbench import InputError, read_log
from sennbench.logs import limits
from sennbench.models.data import normalize_name

CSV = """case,activity,timestamp
007,Open,2024-03-13 09:00:00
NA,Open,2024-03-13 10:30:00
007,Check,2024-03-14 09:00:00
7,Open,2024-03-15 17:45:00
007,Close,2024-03-15 18:00:00
"""
TIED_CSV = "case,activity,time\n2,b,2024-01-01\n1,z,2024-01-01\n2,a,2024-01-01\n"
HEADERS = [
    "case:concept:name,concept:name,time:timestamp",
    "Case ID,Activity,Complete Timestamp",
    "CASE_ID,ACTIVITY_ID,TIMESTAMP",
    "_CASE_KEY,ACTIVITY_EN,EVENTTIME",
]
LINES = CSV.splitlines()
UNPADDED_CSV = "case,activity,timestamp\n1,a,12/13/2024 9:00:00 AM\n1,b,12/13/2024 10:30:00 PM\n1,c,"


def test_numeric_and_null_like_case_ids_stay_distinct(read_content):
    log = read_content(CSV)
    assert list(log.case_ids) == ["007", "NA", "7"]
    assert [log.activities[code] for code in log.activity_codes] == ["Open", "Check", "Close", "Open", "Open"]


@pytest.mark.parametrize(
    "content",
    [
        *(CSV.replace(",", delimiter) for delimiter in (";", "\t", "|", ", ", " , ")),
        *(CSV.replace("\n", ending) for ending in ("\r\n", "\r", "\n\n", ",\n", "\n,,\n", "\n   \n")),
        "\ufeff" + CSV,
        CSV.rstrip(),
        f"```csv\n{CSV}```\n",
        "Orders, March; exported by finance\n\n" + CSV,
        "sep=;\n" + CSV.replace(",", ";"),
        "\n".join([LINES[0], *(line + "," for line in LINES[1:])]),
        "\n".join([LINES[0], *reversed(LINES[1:])]),
        "\n".join(",".join(f'"{cell}"' for cell in line.split(",")) for line in LINES),
        "\n".join(", ".join(f'"{cell}"' for cell in line.split(",")) for line in LINES),
        "\n".join([*LINES[:3], *LINES[:1], *LINES[3:]]),
        *("\n".join([header, *LINES[1:]]) for header in HEADERS),
    ],
)
def test_csv_dialects_give_same_log(read_content, content):
    assert get_fingerprint(read_content(content)) == get_fingerprint(read_content(CSV))


def test_all_tabular_formats_give_same_log(read_content, tmp_path):
    expected = get_fingerprint(read_content(CSV))
    frame = pd.read_csv(tmp_path / "log.csv", dtype=str, keep_default_na=False)
    typed_frame = frame.assign(timestamp=pd.to_datetime(frame["timestamp"]))
    typed_frame.to_excel(tmp_path / "log.xlsx", index=False, startrow=2)
    typed_frame.to_parquet(tmp_path / "log.parquet")
    sources = [frame, typed_frame, typed_frame.set_index("case"), typed_frame.astype({"activity": "category"})]
    for source in [*sources, tmp_path / "log.xlsx", tmp_path / "log.parquet"]:
        assert get_fingerprint(read_log(source)) == expected
    assert get_fingerprint(read_content(gzip.compress(CSV.replace(",", "\t").encode()), "log.TSV.gz")) == expected
    assert get_fingerprint(read_content(CSV.encode("utf-16"), encoding="utf-16")) == expected


def test_unicode_variants_of_activity_are_merged(read_content):
    assert read_content("case,activity\n1,caf\u00e9 open\n1,cafe\u0301\u00a0open \n").activities == ("caf\u00e9 open",)


def test_end_time_is_preferred_to_start_time(read_content):
    content = "Case ID,Activity,Start Date,End Date\n1,long,2024-01-01,2024-01-09\n1,short,2024-01-02,2024-01-03\n"
    assert format_traces(read_content(content)) == "short long"


@pytest.mark.parametrize("content", [TIED_CSV, "case,activity\n2,b\n1,z\n2,a\n"])
def test_ties_and_untimed_logs_keep_file_order(read_content, content):
    log = read_content(content)
    assert (list(log.case_ids), format_traces(log)) == (["2", "1"], "b a|z")


def test_lifecycle_is_appended_only_if_log_has_several(read_content):
    content = "case,activity,lifecycle\n1,a,start\n1,a,COMPLETE\n1,b,complete\n"
    assert read_content(content).activities == ("a+COMPLETE", "a+start", "b+COMPLETE")
    assert read_content(content, only_lifecycle="Complete").activities == ("a", "b")
    assert read_content(content, lifecycle="none").get_counts()["activities"] == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CSV.replace("007,Check", "007, "), "line 4: the activity .* is empty"),
        ("title\n\n" + CSV.replace("NA,", "\n,"), "line 6: the case id .* is empty"),
        (CSV.replace("2024-03-14", "2024-19-14"), "line 4: the timestamp '2024-19-14 09:00:00'"),
        (CSV.replace("2024-03-14 09:00:00", ""), "line 4: the timestamp '' is empty"),
        (CSV[:-11], "line 6: .*truncated inside the timestamp '2024-03-1'"),
        (UNPADDED_CSV + "12/14/2024 6:05", "line 4: .*truncated inside the timestamp '12/14/2024 6:05'"),
        (UNPADDED_CSV + "12/14/2024", "line 4: .*truncated inside the timestamp"),
        (CSV[:-24], "line 6: 2 values where the header has 3"),
        (CSV.replace("Check", "Check, twice"), "line 4: 4 values"),
        ('case,activity\n1,a\n1,"b\n2,a\n2,b\n', "never closed"),
        (CSV.replace("case", "ticket"), "--case; the columns are 'ticket', 'activity', 'timestamp'"),
        (CSV.replace("timestamp", "when"), "'when' is a candidate; name it with --timestamp"),
        ("case,Activity,activity name\n1,a,b\n", "could each be the activity"),
        (CSV.replace("Open", "Öffnen").encode("cp1252"), "--encoding"),
        (CSV.encode("utf-16-le"), "--encoding"),
        (CSV.replace("Check", "Ch\0eck"), "line 4 has a NUL"),
        ("", "empty"),
        (LINES[0], "no events"),
    ],
)
def test_invalid_file_error_reports_line_and_cause(read_content, content, message):
    with pytest.raises(InputError, match=message):
        read_content(content)


def test_short_complete_last_timestamp_needs_no_line_break(read_content):
    content = UNPADDED_CSV.replace(" 9:", " 11:") + "1/2/2025 6:05:00 PM"
    assert get_fingerprint(read_content(content)) == get_fingerprint(read_content(content + "\n"))


@pytest.mark.parametrize("file_name", ["log.csv.gz", "log.xlsx", "log.parquet"])
def test_corrupt_file_is_rejected(read_content, file_name):
    with pytest.raises(InputError, match=file_name):
        read_content(gzip.compress(CSV.encode())[:-9], file_name)


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ("MAX_EVENTS", "events"),
        ("MAX_CASE_LENGTH", "case '007'"),
        ("MAX_ACTIVITIES", "activities"),
        ("MAX_UNPACKED_BYTES", "bytes"),
    ],
)
def test_input_above_limit_is_rejected(read_content, monkeypatch, limit, message):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match=f"more than 2 .*{message}"):
        read_content(CSV)


def test_decompression_bomb_is_rejected(read_content, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 100_000)
    with pytest.raises(InputError, match="bytes unpacked"):
        read_content(gzip.compress(CSV.encode() * 5000), "log.csv.gz")


CHARACTERS = st.characters(codec="utf-8", exclude_categories=["Cc", "Zs", "Zl", "Zp"]) | st.sampled_from(',;"\n ')
NAMES = st.text(CHARACTERS, min_size=1, max_size=6).filter(normalize_name)


@given(st.lists(st.tuples(NAMES, NAMES), min_size=1, max_size=8), st.sampled_from(",;\t"))
def test_arbitrary_text_round_trips_through_csv(tmp_path_factory, rows, delimiter):
    frame = pd.DataFrame(rows, columns=["case", "activity"])
    path = tmp_path_factory.getbasetemp() / "any.csv"
    frame.to_csv(path, index=False, sep=delimiter)
    events = read_log(path).to_frame()
    assert sorted(events.map(normalize_name).values.tolist()) == sorted(frame.map(normalize_name).values.tolist())
