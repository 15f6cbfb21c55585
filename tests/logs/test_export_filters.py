"""Detection of time windows and of selection by status, and the absence of false alarms."""

import os
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import synthetic_logs
from support import make_orders_frame
from synthetic_logs import START, make_frame

from sennbench import read_log
from sennbench.logs.catalogue import load_dataset
from sennbench.logs.demo import generate_demo_export, generate_demo_frame
from sennbench.logs.filters.left_truncation import find_left_truncated_cases
from sennbench.logs.filters.status_selection import StatusSelection, detect_status_selection
from sennbench.models.survival import CaseCompletionModel

requires_public_logs = pytest.mark.skipif("SENNBENCH_DATA" not in os.environ, reason="SENNBENCH_DATA is not set")


def make_several_starts_frame():
    """Four in ten cases skip the first one or two activities."""
    rng = np.random.default_rng(0)

    def make_case(start):
        return start, [(name, rng.exponential(3)) for name in "ABCDE"[rng.choice(3, p=[0.6, 0.3, 0.1]) :]], {}

    return make_frame(map(make_case, np.sort(rng.uniform(0, 300, 1200))))


def make_new_first_step_frame():
    """After 100 days, an activity is added before the former first one."""
    rng = np.random.default_rng(0)

    def make_case(index):
        first, *others = "BCD" if index < 300 else "ABCD"
        return index / 3, [(first, 0), *((name, rng.exponential(2)) for name in others)], {}

    return make_frame(map(make_case, range(900)))


def make_working_day_frame():
    """Every case ends by the end of its working day."""
    rng = np.random.default_rng(0)
    starts = [(day, offset) for day in range(20) for offset in np.sort(rng.uniform(0, 0.33, 200))]
    return make_frame(
        (day + offset, [("Call", 0), ("Close", min(rng.exponential(0.1), 0.34 - offset))], {}) for day, offset in starts
    )


GENERATORS = {
    "demo": generate_demo_frame,
    "orders": make_orders_frame,
    "claims": synthetic_logs.make_claims_frame,
    "tickets": synthetic_logs.make_tickets_frame,
    "escalations": synthetic_logs.make_escalations_frame,
    "experts": synthetic_logs.make_experts_frame,
    "several starts": make_several_starts_frame,
    "new first step": make_new_first_step_frame,
}


@cache
def get_frame(name):
    return GENERATORS[name]()


def get_case_times(frame, aggregation):
    return frame.groupby("case")["timestamp"].transform(aggregation)


def get_start_quantile(frame, level):
    return frame.groupby("case")["timestamp"].min().quantile(level)


def detect_selection(log):
    return detect_status_selection(CaseCompletionModel(log))


def assert_unfiltered(log):
    assert not find_left_truncated_cases(log).any()
    assert detect_selection(log) is None


def list_cutoffs(log, levels):
    return np.quantile(log.timestamps[log.case_offsets[:-1]], levels).astype(np.int64).tolist()


@pytest.mark.parametrize("name", GENERATORS)
def test_no_filter_is_detected_in_log_selected_by_start_or_truncated_at_cutoff(name):
    log = read_log(get_frame(name))
    starts = log.timestamps[log.case_offsets[:-1]][log.event_case_indices]
    for cutoff in list_cutoffs(log, [0, 0.02, *np.linspace(0.05, 1, 20)]):
        assert_unfiltered(log.truncate(cutoff))
        assert_unfiltered(log.keep_events(starts <= cutoff))
        assert_unfiltered(log.keep_events(starts >= cutoff))


@pytest.mark.parametrize("day_count", [2, 5, 20])
def test_cases_that_end_with_each_working_day_are_not_closed_only(day_count):
    assert_unfiltered(read_log(synthetic_logs.truncate_frame(make_working_day_frame(), day_count)))


@requires_public_logs
@pytest.mark.parametrize("name", ["helpdesk", "sepsis", "bpi12", "bpic15_1", "road-traffic"])
def test_no_filter_is_detected_in_public_log_or_its_truncations(name):
    log = load_dataset(name, Path(os.environ["SENNBENCH_DATA"]))
    assert_unfiltered(log)
    for cutoff in list_cutoffs(log, [0.1, 0.3, 0.5, 0.7, 0.9, 1]):
        assert_unfiltered(log.truncate(cutoff))


@requires_public_logs
def test_bpi13in_is_detected_as_closed_only():
    log = load_dataset("bpi13in", Path(os.environ["SENNBENCH_DATA"]))
    assert detect_selection(log) is StatusSelection.CLOSED_ONLY


@pytest.mark.parametrize("name", ["demo", "claims", "tickets", "escalations"])
@pytest.mark.parametrize("levels", [(0.3, 0.9), (0.6, 1)])
def test_left_truncated_cases_are_exactly_those_that_began_before_the_window(name, levels):
    frame = get_frame(name)
    start, stop = (get_start_quantile(frame, level) for level in levels)
    log = read_log(frame[frame["timestamp"].between(start, stop)])
    expected = set(frame["case"][frame["timestamp"] < start]) & set(log.case_ids)
    assert set(log.case_ids[find_left_truncated_cases(log)]) == expected


def test_later_cases_of_every_start_activity_are_kept_in_a_window():
    frame = get_frame("several starts")
    start = START + pd.Timedelta(days=100)
    log = read_log(frame[frame["timestamp"] >= start])
    is_truncated = np.isin(log.case_ids, frame["case"][frame["timestamp"] < start].to_numpy(object))
    is_detected = find_left_truncated_cases(log)
    assert is_detected[is_truncated].mean() > 0.9
    assert is_detected[~is_truncated].mean() < 0.05


@pytest.mark.parametrize("name", ["demo", "claims", "escalations"])
@pytest.mark.parametrize("first_level", [0, 0.65])
def test_cases_that_closed_in_a_period_are_detected_as_closed_only(name, first_level):
    frame = get_frame(name)
    is_kept = get_case_times(frame, "max").between(*(get_start_quantile(frame, level) for level in (first_level, 0.8)))
    assert detect_selection(read_log(frame[is_kept])) is StatusSelection.CLOSED_ONLY


def test_source_status_reveals_closed_only_export_with_ambiguous_last_activity():
    frame = get_frame("tickets")
    log = read_log(frame[get_case_times(frame, "max") <= get_start_quantile(frame, 0.8)])
    is_case_open = np.zeros(len(log.case_ids), bool)
    assert detect_selection(replace(log, is_case_open=is_case_open)) is StatusSelection.CLOSED_ONLY


def test_source_status_decides_whether_all_cases_are_open():
    log = read_log(generate_demo_export())
    is_case_open = np.ones(len(log.case_ids), bool)
    assert detect_selection(replace(log, is_case_open=is_case_open)) is StatusSelection.OPEN_ONLY
    assert detect_selection(replace(log, is_case_open=is_case_open, timestamps=None)) is StatusSelection.OPEN_ONLY


def test_complete_cases_with_closed_status_are_not_closed_only():
    log = read_log(get_frame("demo"))
    assert detect_selection(replace(log, is_case_open=np.zeros(len(log.case_ids), bool))) is None
