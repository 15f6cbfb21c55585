"""Reading of deadlines and holidays, and the business-day calendar."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

import sennbench
from sennbench.models.data import DAY, HOUR, WorkingWeek
from sennbench.models.data.durations import parse_duration

START = "2024-05-17 10:00"  # a Friday


def make_frame(deadlines, start=START):
    return pd.DataFrame({"case": range(len(deadlines)), "activity": "Open", "timestamp": start, "due": deadlines})


def read_deadline_hours(source, name="due", **options):
    return (sennbench.read_log(source, deadlines=name, **options).compute_deadlines(name) / HOUR).tolist()


@pytest.mark.parametrize(
    ("values", "expected_hours"),
    [
        (["3 days", "48h", "1,5 Hours", "1w", "90 min", "4h 30m"], [72, 48, 1.5, 168, 1.5, 4.5]),
        (["04:30:00", "120:00", "2 days 06:00:00", "1 day, 0:00:00", "PT4H30M", "P2D"], [4.5, 120, 54, 24, 4.5, 48]),
        (["1bd", "5 business days", "0.25 working days"], [72, 168, 6]),
        ([timedelta(hours=30), None], [30, np.nan]),
        (["2024-05-18 12:00", "2024-05-18", "2 days"], [26, 38, 48]),
        (["18.05.2024", "01.06.2024"], [38, 374]),
        (["5/18/2024 2:30 PM"], [28.5]),
        (["18 May 2024"], [38]),
        ([20240518], [38]),
        ([date(2024, 5, 18), None], [38, np.nan]),
        (pd.to_datetime(["2024-05-18 00:00", "2024-05-18 12:00", None]), [38, 26, np.nan]),
        (
            ["2024-05-18", "", "NULL", "n/a", "0000-00-00", "9999-12-31", "1900-01-01", "2099-12-31"],
            [38] + 7 * [np.nan],
        ),
        (["18.05.2024", "31.12.9999"], [38, np.nan]),
        ([None, None], [np.nan, np.nan]),
    ],
)
def test_deadline_spellings_are_read(values, expected_hours):
    assert read_deadline_hours(make_frame(values)) == pytest.approx(expected_hours, abs=1.01 / HOUR, nan_ok=True)


@pytest.mark.parametrize(
    ("name", "values", "expected_hours"),
    [
        ("due:h", [48, 1.5, None], [48, 1.5, np.nan]),
        ("Due:bd", ["1", "2 h"], [72, 2]),
        ("due:excel", [45430.5], [26]),
        ("due:%d/%m/%Y", ["01/06/2024 10:00"], [360]),
    ],
)
def test_suffix_gives_unit_or_date_format(name, values, expected_hours):
    assert read_deadline_hours(make_frame(values), name) == pytest.approx(expected_hours, nan_ok=True)


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("due", ["1 day", "48"], "row 2: the deadline '48' .* without a unit; .* late:due:h"),
        ("due:h", [-4], "'-4.*not a duration of 0 or more"),
        ("due", ["2024-05-18", "soon"], "row 2: the deadline 'soon' .* neither a date nor a duration"),
        ("due", ["3m"], "neither a date nor a duration"),
        ("due", ["01/06/2024"], "ambiguous.* late:due:%d/%m/%Y or late:due:%m/%d/%Y"),
        ("dew", ["1 day"], "names no column; the candidates are 'due'"),
    ],
)
def test_invalid_deadline_is_rejected_with_its_cause(name, values, message):
    with pytest.raises(sennbench.InputError, match=message):
        read_deadline_hours(make_frame(values), name)


@pytest.mark.parametrize("text", ["", "p", "3", "3m", "1,000 min", "2 bd 4 h", "5 May", "12:60"])
def test_ambiguous_text_is_no_duration(text):
    assert parse_duration(text) is None


def test_deadline_without_zone_is_on_the_clock_of_the_log():
    start = f"{START}:00+02:00"
    assert read_deadline_hours(make_frame(["2024-05-17 12:00"], start)) == [2]
    assert read_deadline_hours(make_frame(["2024-05-17 12:00Z"], start)) == [4]
    assert read_deadline_hours(make_frame(pd.to_datetime(["2024-05-17 12:00Z"]), start)) == [4]


def test_changed_deadline_applies_from_the_event_that_records_it():
    frame = make_frame([None, "1 day", None, "3 days", None]).assign(case=[1, 1, 1, 1, 2], activity=list("abcda"))
    assert read_deadline_hours(frame) == pytest.approx([np.nan, 24, 24, 72, np.nan], nan_ok=True)


def test_deadline_is_read_from_case_table():
    frame = make_frame(["1 h", "2 h"])
    assert read_deadline_hours(frame.drop(columns="due"), case_table=frame[["case", "due"]][::-1]) == [1, 2]


@pytest.mark.parametrize(
    ("start", "holidays", "expected"),
    [
        (START, None, "2024-05-21 10:00"),
        (START, [date(2024, 5, 20)], "2024-05-22 10:00"),
        ("2024-05-18 10:00", None, "2024-05-22 00:00"),  # the clock starts on Monday
        ("2024-05-16 10:00", ["Friday", "Saturday"], "2024-05-20 10:00"),
    ],
)
def test_business_days_skip_weekend_and_holidays(start, holidays, expected):
    (seconds,) = sennbench.read_log(make_frame([""], start), holidays=holidays).compute_deadlines("2bd")
    assert pd.Timestamp(start) + pd.Timedelta(seconds=seconds) == pd.Timestamp(expected)


@pytest.mark.parametrize(
    "content", ["2024-05-20\n2024-12-25\n", "# Office\nName;Date\nWhit Monday;20.05.2024\n\nChristmas;25.12.2024"]
)
def test_holiday_file_is_resolved_to_iso_dates(tmp_path, content):
    (path := tmp_path / "holidays.csv").write_text(content)
    assert sennbench.read_log(make_frame([""]), holidays=path).holidays == ("2024-05-20", "2024-12-25")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no date"),
        ("2024-05-20\nEaster", "'Easter' has no date"),
        ("01/05/2024", "'01/05/2024' is ambiguous"),
    ],
)
def test_invalid_holiday_file_is_rejected(tmp_path, content, message):
    (path := tmp_path / "holidays.txt").write_text(content)
    with pytest.raises(sennbench.InputError, match=message):
        sennbench.read_log(make_frame([""]), holidays=path)


def test_working_week_observes_only_the_days_off_that_the_events_show():
    times = pd.date_range("2024-01-01", "2024-03-31", freq="h")
    seconds = times.to_numpy("datetime64[s]").astype(float)
    holiday = seconds[times.date == date(2024, 2, 5)]
    assert WorkingWeek.fit(seconds, ["2024-02-05"]).is_working_day(seconds).all()
    is_worked = ~times.day_of_week.isin([4, 5]) & ~np.isin(seconds, holiday)
    assert (WorkingWeek.fit(seconds[is_worked], ["2024-02-05"]).is_working_day(seconds) == is_worked).all()


def test_time_on_day_off_moves_to_nearest_working_time_after_lower_bound():
    week = WorkingWeek((True,) * 5 + (False,) * 2, (9 * HOUR, 17 * HOUR))
    friday = np.array([DAY])  # 2 January 1970
    offsets = HOUR * np.array([12, 26, 60])
    assert (week.move_to_working_days(friday, offsets, np.zeros(1)) / HOUR).tolist() == [12, 17, 81]
    assert (week.move_to_working_days(friday, offsets[1:], np.array([18 * HOUR])) / HOUR).tolist() == [81, 81]
