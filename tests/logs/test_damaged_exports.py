"""A mistyped year, joined overlapping exports and newest-first files give the clean log or a refusal."""

import numpy as np
import pandas as pd
import pytest
from log_helpers import format_traces, get_fingerprint, round_trip_options

from sennbench import InputError, read_log
from sennbench.logs.demo import generate_demo_frame
from sennbench.logs.read import load_log

ORDERS = generate_demo_frame(300).reset_index(drop=True)
LAST_START = ORDERS.groupby("case")["timestamp"].min().max()
ORDERS = ORDERS[ORDERS["timestamp"] <= LAST_START].reset_index(drop=True)
DAILY_ORDERS = ORDERS.assign(timestamp=ORDERS["timestamp"].dt.normalize())


def sort_by_time(frame, ascending=True):
    return frame.sort_values("timestamp", kind="stable", ascending=ascending)


def change_year(frame, row_index, year):
    frame = frame.copy()
    frame.loc[row_index, "timestamp"] = frame.loc[row_index, "timestamp"].replace(year=year)
    return frame


@pytest.mark.parametrize("year", [2042, 2025, 2004])
def test_mistyped_year_is_rejected_with_its_line(read_content, year):
    with pytest.raises(InputError, match=f"line 502: the timestamp '{year}-.*--skip-checks outliers"):
        read_content(change_year(ORDERS, 500, year).to_csv(index=False))


def test_mistyped_year_is_rejected_in_small_running_file():
    with pytest.raises(InputError, match="row 3: the timestamp '2042"):
        read_log(change_year(ORDERS[:12], 2, 2042))


def test_skipped_check_is_remembered():
    frame = change_year(ORDERS, 500, 2042)
    log = read_log(frame, skip_checks="outliers")
    assert load_log(frame, training_options=round_trip_options(log)).digest == log.digest
    with pytest.raises(InputError, match="skip_checks='dates' is not one of outliers, overlap, order"):
        read_log(frame, skip_checks="dates")


def test_old_case_and_slow_case_are_not_outliers():
    old_case = pd.DataFrame({"case": "old", "activity": ["a", "b"], "timestamp": pd.Timestamp("2015-03-01")})
    slow_event = ORDERS[-1:].assign(activity="Close", timestamp=LAST_START + pd.Timedelta(days=100))
    assert read_log(pd.concat([old_case, ORDERS, slow_event])).get_counts()["events"] == len(ORDERS) + 3


def split_by_event_time(frame, first_end="2024-02-20", second_start="2024-02-10"):
    return [frame[frame["timestamp"] <= first_end], frame[frame["timestamp"] >= second_start]]


def split_by_case_start(frame):
    start_times = frame.groupby("case")["timestamp"].transform("min")
    return [frame[start_times <= "2024-02-20"], frame[start_times >= "2024-02-10"]]


def split_into_snapshots(frame):
    end_times = frame.groupby("case")["timestamp"].transform("max")
    return [frame[frame["timestamp"] <= "2024-02-20"], frame[end_times >= "2024-02-10"]]


def split_into_three(frame):
    times = frame["timestamp"]
    return [
        frame[times <= "2024-02-20"],
        frame[times.between("2024-02-01", "2024-03-01")],
        frame[times >= "2024-02-10"],
    ]


SPLITS = [split_by_event_time, split_by_case_start, split_into_snapshots, split_into_three, lambda frame: [frame] * 2]


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("layout", ["by case", "by time", "sorted after the join", "shuffled after the join"])
def test_overlapping_exports_give_clean_log(split, layout):
    joined = pd.concat(split(sort_by_time(ORDERS) if layout == "by time" else ORDERS))
    if layout == "sorted after the join":
        joined = joined.sort_values(["case", "timestamp"])
    if layout == "shuffled after the join":
        joined = joined.sample(frac=1, random_state=0)
    log = read_log(joined)
    assert get_fingerprint(log) == get_fingerprint(read_log(ORDERS))
    assert "copies from overlapping exports" in log.notes[0]
    assert read_log(joined, skip_checks="overlap").get_counts()["events"] == len(joined)


@pytest.mark.parametrize("frame", [DAILY_ORDERS, sort_by_time(DAILY_ORDERS)], ids=["by case", "by time"])
@pytest.mark.parametrize("second_start", ["2024-02-10", "2024-02-20"])
def test_overlap_of_dates_without_times_is_removed(frame, second_start):
    joined = pd.concat(split_by_event_time(frame, second_start=second_start))
    assert get_fingerprint(read_log(joined)) == get_fingerprint(read_log(frame))


def test_true_repeats_stay_with_and_without_overlap():
    is_repeated = (ORDERS["activity"] == "Check stock") | (np.random.default_rng(0).random(len(ORDERS)) < 0.05)
    frame = ORDERS.loc[ORDERS.index.repeat(1 + is_repeated)]
    log = read_log(frame)
    assert log.get_counts()["events"] == len(frame) and not log.notes
    joined = pd.concat(split_by_event_time(frame))
    for source in (sort_by_time(frame), frame.sample(frac=1, random_state=0), joined, sort_by_time(joined)):
        assert read_log(source).digest == log.digest


def test_line_items_are_not_copies():
    frame = pd.concat([ORDERS.assign(item=1), ORDERS.assign(item=2)]).sort_values(["case", "timestamp"])
    assert read_log(frame).get_counts()["events"] == len(frame)


def test_later_export_supplies_changed_attribute():
    first, second = split_by_case_start(ORDERS)
    log = read_log(pd.concat([first.assign(export="a"), second.assign(export="b")]), attributes="export")
    assert (log.to_frame()["export"] == "b").sum() == len(second) and len(log.activity_codes) == len(ORDERS)


@pytest.mark.parametrize("frame", [DAILY_ORDERS, sort_by_time(DAILY_ORDERS)], ids=["by case", "by time"])
def test_newest_first_file_gives_log_of_ascending_file(frame):
    expected = get_fingerprint(read_log(frame))
    assert get_fingerprint(read_log(frame[::-1])) == expected
    assert get_fingerprint(read_log(sort_by_time(frame, ascending=False))) == expected  # ties stay ascending
    assert get_fingerprint(read_log(frame[::-1], skip_checks="order")) != expected


def test_cases_that_are_each_newest_first_keep_their_order():
    frame = pd.concat([case[::-1] for _, case in DAILY_ORDERS.groupby("case", sort=False)])
    assert get_fingerprint(read_log(frame)) == get_fingerprint(read_log(DAILY_ORDERS))


def test_small_newest_first_file_is_reversed(read_content):
    log = read_content("case,activity,date\n1,d,2024-05-22\n1,c,2024-05-21\n1,b,2024-05-20\n1,a,2024-05-20\n")
    assert format_traces(log) == "a b c d" and "newest first" in log.notes[0]


def test_sepsis_keeps_its_true_repeats(data_dir):
    if not (path := data_dir / "Sepsis.xes.gz").exists():
        pytest.skip("Sepsis.xes.gz is not in SENNBENCH_DATA")
    log = read_log(path)
    frame = log.to_frame()
    assert log.get_counts()["events"] == 15214
    joined = pd.concat([frame[frame["timestamp"] < "2014-08-01"], frame[frame["timestamp"] >= "2014-06-01"]])
    for source in (frame, sort_by_time(frame), joined, sort_by_time(joined)):
        assert read_log(source).digest == log.digest
