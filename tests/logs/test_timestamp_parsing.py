import re
from datetime import datetime
from zoneinfo import ZoneInfo

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sennbench import InputError, read_log
from sennbench.logs.describe import to_datetime
from sennbench.models.features.types.temporal import compute_time_features


def read_timestamps(values, **options):
    return read_log(pd.DataFrame({"case": 1, "activity": "a", "timestamp": values}), **options)


UNAMBIGUOUS_TIMES = [datetime(2024, 3, day, 15, 7) for day in range(20, 30)]
PATTERNS = [
    *("%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M", "%Y/%m/%d %H:%M:%S.000", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M:%S %p"),
    *("%d.%m.%y %H:%M", "%d-%b-%Y %H:%M", "%B %d, %Y %I:%M %p", "%Y-%m-%d %H:%M:%SZ", "%d/%m/%Y %H:%M +0530"),
]


@given(st.lists(st.datetimes(datetime(1990, 1, 1), datetime(2060, 1, 1)), max_size=5), st.sampled_from(PATTERNS))
def test_common_patterns_give_same_local_timestamps(times, pattern):
    times = sorted(time.replace(second=0, microsecond=0) for time in [*times, *UNAMBIGUOUS_TIMES])
    log = read_timestamps([time.strftime(pattern) for time in times])
    assert list(map(to_datetime, log.local_timestamps)) == times


def test_day_month_order_is_inferred_from_whole_column():
    ambiguous_dates = ["01/02/2024"] * 300
    assert to_datetime(read_timestamps([*ambiguous_dates, "13/02/2024"]).timestamps[0]) == datetime(2024, 2, 1)
    assert to_datetime(read_timestamps([*ambiguous_dates, "02/13/2024"]).timestamps[0]) == datetime(2024, 1, 2)
    assert to_datetime(read_timestamps(ambiguous_dates, date_format="%m/%d/%Y").timestamps[0]) == datetime(2024, 1, 2)
    with pytest.raises(InputError, match=r"row 1: .*'01/02/2024'.*--date-format %d/%m/%Y"):
        read_timestamps(ambiguous_dates)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (["13/01/2024", "14/01/2024", "01/15/2024"], {}, "row 3: .*01/15/2024"),
        (["2024-01-01 10:00", "2024-02-30 10:00"], {}, "row 2: .*2024-02-30"),
        (["2024-01-01 10:00", "2024-01-01 25:00"], {}, "row 2: .*invalid time"),
        (["2024-01-01T10:00+01:00", "2024-01-01T11:00"], {}, "row 2: .*no UTC offset"),
        (["2024-01-01"], {"date_format": "%d/%m/%Y %H:%M"}, "does not match --date-format"),
        (["2024-01-01"], {"date_format": "%Q"}, "not a valid pattern"),
        ([1700000000], {}, "--date-format unix"),
        (["2024-01-01 +01:00 10:00"], {"date_format": "%Y-%m-%d %z %H:%M"}, "not a valid pattern"),
        (["10:00:00"], {}, "has no date; .*--timestamp Date.Time"),
        (["soon"], {}, "'soon'.*--date-format"),
    ],
)
def test_invalid_timestamp_is_rejected(values, options, message):
    with pytest.raises(InputError, match=message):
        read_timestamps(values, **options)


@pytest.mark.parametrize(
    ("text", "offset_hours"),
    [
        ("13/Mar/24 2:05 PM", None),
        ("13-MAR-24 02.05.00.000000 PM", None),
        ("13MAR2024:14:05:00", None),
        ("March 13th, 2024 at 2:05 p.m.", None),
        ("Mar 13, 2024 @ 14:05:00.000", None),
        ("Wednesday, 13 March 2024 14:05", None),
        ("3/13/2024 2:05\u202fPM", None),
        ("\u200e13.03.2024\u00a0 14:05 Uhr", None),
        ("2024年3月13日 14:05", None),
        ("2024. 3. 13. 14:05", None),
        ("20240313140500", None),
        ("2024-03-13-14.05.00.000000", None),
        ("2024-03-13 14:05 IST", None),
        ("20240313T140500Z", 0),
        ("2024-03-13 14:05:00 CET", 1),
        ("3/13/2024 2:05 pm EDT", -4),
        ("Wed Mar 13 14:05:00 PDT 2024", -7),
        ("13/Mar/2024:14:05:00 +0100", 1),
        ("2024-03-13 14:05:00 +0100 CET", 1),
        ("2024-03-13 14:05 GMT+1", 1),
        ("2024-03-13 14:05 UTC+5:30", 5.5),
        ("2024-03-13T14:05:00+01:00[Europe/Berlin]", 1),
        ("Wed Mar 13 2024 14:05:00 GMT+0100 (Central European Standard Time)", 1),
    ],
)
def test_tool_formats_parse_with_inferred_and_stored_format(text, offset_hours):
    inferred_log = read_timestamps([text])
    for log in (inferred_log, read_timestamps([text], date_format=inferred_log.resolved_options.date_format)):
        assert to_datetime(log.local_timestamps[0]) == datetime(2024, 3, 13, 14, 5)
        assert (None if log.utc_offsets is None else log.utc_offsets[0] / 3600) == offset_hours


def test_zone_abbreviations_give_correct_durations_across_daylight_saving():
    for winter, summer in (("CET", "CEST"), ("CST", "CDT"), ("GMT", "BST")):
        start, end = read_timestamps([f"2024-03-01 12:00 {winter}", f"2024-04-01 12:00 {summer}"]).timestamps
        assert (end - start) / 3600e6 == 31 * 24 - 1
    with pytest.raises(InputError, match=r"row 2: .*replace IST with its UTC offset"):
        read_timestamps(["2024-03-01 12:00 GMT", "2024-04-01 12:00 IST"])


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["24/03/13 09:05", "24/03/14 10:00"], datetime(2024, 3, 13, 9, 5)),
        (["45364.378472", "45365"], datetime(2024, 3, 13, 9, 5)),
        (["45364,378472"], datetime(2024, 3, 13, 9, 5)),
        ([45364.37847800926], datetime(2024, 3, 13, 9, 5, 0, 500_000)),
        *(([1710320700 * 1000**power], datetime(2024, 3, 13, 9, 5)) for power in range(4)),
    ],
)
def test_last_format_suggested_by_error_parses_column(values, expected):
    with pytest.raises(InputError) as error_info:
        read_timestamps(values)
    suggested_format = re.findall(r"--date-format (\S+)", str(error_info.value))[-1]
    assert to_datetime(read_timestamps(values, date_format=suggested_format).timestamps[0]) == expected


def test_two_digit_year_is_last_if_that_spans_fewer_years():
    assert to_datetime(read_timestamps(["13/03/24", "14/03/24"]).timestamps[0]) == datetime(2024, 3, 13)
    with pytest.raises(InputError, match=r"row 3: .*31/02/24"):  # must not parse as 2031-02-24
        read_timestamps(["13/03/24", "14/03/24", "31/02/24"])


@pytest.mark.parametrize("day", ["9999-12-31", "0001-01-01", "1899-12-30", "1900-01-01", "1970-01-01", "2099-12-31"])
def test_placeholder_date_is_rejected(day):
    for values in (["2024-03-13", day], [datetime(2024, 3, 13), datetime.fromisoformat(day)]):
        with pytest.raises(InputError, match=f"row 2: the timestamp '{day}.*placeholder"):
            read_timestamps(pd.Series(values, dtype=object))


def test_simulated_and_anonymized_years_are_accepted():
    for dates in (["1970-01-01", "1970-01-02"], ["2100-01-01", "2103-05-01"]):
        assert len(read_timestamps(dates).activity_codes) == 2


def test_unix_time_is_parsed_with_explicit_format():
    assert to_datetime(read_timestamps([864_000_000], date_format="unix").timestamps[0]) == datetime(1997, 5, 19)


BERLIN_TIMES = [datetime(2024, 3, day, hour, 30, tzinfo=ZoneInfo("Europe/Berlin")) for day, hour in ((30, 23), (31, 3))]


@pytest.mark.parametrize(
    "values", [[time.isoformat() for time in BERLIN_TIMES], BERLIN_TIMES, pd.Series(BERLIN_TIMES, dtype=object)]
)
def test_durations_use_utc_and_time_of_day_is_local_across_daylight_saving(values):
    features = compute_time_features(read_timestamps(values))
    assert features.tolist() == [[0, 0, 23.5 * 3600, 5], [3 * 3600, 3 * 3600, 3.5 * 3600, 6]]


def test_mixed_offsets_are_sorted_by_utc():
    log = read_timestamps(["2024-01-01T09:00:00Z", "2024-01-01T10:00:00+05:00", "2024-01-01T02:00:00-0800"])
    assert [to_datetime(time).hour for time in log.local_timestamps] == [10, 9, 2]


def test_typed_timestamps_observe_daylight_saving_after_2037():
    start_times = pd.Series([datetime(2044, 7, 13, 9)] * 2, dtype="datetime64[ns, Europe/Berlin]")
    end_times = pd.Series([datetime(2044, 7, 13, 10), None], dtype="datetime64[us, Europe/Berlin]")
    frame = pd.DataFrame({"case": 1, "activity": "a", "start_time": start_times, "end_time": end_times})
    assert list(read_log(frame).utc_offsets) == list(read_timestamps(start_times).utc_offsets) == [7200, 7200]
