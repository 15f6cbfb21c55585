"""Attributes whose value at a case's first event determines its label."""

import numpy as np
import pytest

from sennbench import read_log
from sennbench.logs.attributes.leakage import find_leaking_attributes
from sennbench.logs.catalogue import CATALOGUE, load_dataset
from sennbench.logs.demo import generate_demo_frame

LOG = read_log(generate_demo_frame(300))
DURATIONS = LOG.elapsed_times[LOG.last_event_indices]
IS_LATE = np.quantile(DURATIONS, 0.8) < DURATIONS
ALL_KNOWN = np.ones(len(DURATIONS), bool)


def add_case_columns(suffix="", **columns):
    frame = LOG.to_frame().assign(**{name: values[LOG.event_case_indices] for name, values in columns.items()})
    return read_log(frame, attributes=[name + suffix for name in columns])


def test_only_columns_that_determine_class_are_returned():
    rng = np.random.default_rng(0)
    leaking_columns = {
        "result": np.where(IS_LATE, "late", "on time"),
        "noisy": np.where(IS_LATE ^ (np.arange(300) % 100 == 0), "x", "y"),
        "penalty": np.where(IS_LATE, rng.uniform(1, 99, 300), np.nan),
        "comment": np.where(IS_LATE, np.char.add("ref ", np.arange(300).astype(str)), ""),
        "days": DURATIONS,
    }
    log = add_case_columns(
        **leaking_columns,
        reference=np.char.add("R", np.arange(300).astype(str)),
        estimate=DURATIONS + rng.normal(0, DURATIONS.std(), 300),
        team=rng.choice(list("abc"), 300),
        constant=np.ones(300),
    )
    assert find_leaking_attributes(log, IS_LATE, ALL_KNOWN) == list(leaking_columns)
    assert find_leaking_attributes(log, DURATIONS, ALL_KNOWN) == ["days"]


def test_unknown_labels_and_small_samples_are_ignored():
    log = add_case_columns(result=np.where(IS_LATE, "late", "on time"))
    is_known = np.arange(300) < 200
    assert find_leaking_attributes(log, IS_LATE & is_known, is_known) == ["result"]
    assert find_leaking_attributes(log, IS_LATE, np.arange(300) < 25) == []


def test_value_written_at_last_event_is_not_leakage():
    frame = LOG.to_frame()
    frame["result"] = np.where(LOG.has_next_event, "", np.where(IS_LATE, "late", "on time")[LOG.event_case_indices])
    assert find_leaking_attributes(read_log(frame, attributes="result"), IS_LATE, ALL_KNOWN) == []


@pytest.mark.parametrize("suffix", [":known", ":number:known", ":KNOWN:number"])
def test_confirmed_attribute_is_not_tested(suffix):
    log = add_case_columns(suffix, days=DURATIONS)
    for source in (
        log,
        read_log(log, attributes="days"),
        read_log(add_case_columns(days=DURATIONS), attributes="days:known"),
    ):
        assert find_leaking_attributes(source, IS_LATE, ALL_KNOWN) == []


@pytest.mark.parametrize("name", ["helpdesk", "sepsis"])
def test_known_attributes_of_public_logs_pass(data_dir, name):
    if not (data_dir / CATALOGUE[name].file_name).exists():
        pytest.skip(f"{CATALOGUE[name].file_name} is not in SENNBENCH_DATA")
    log = load_dataset(name, data_dir, "known")
    durations = log.elapsed_times[log.last_event_indices]
    reached = [np.bincount(log.event_case_indices, log.activity_codes == code) > 0 for code in range(len(log.labels))]
    for labels in (durations, durations > np.median(durations), *reached):
        assert find_leaking_attributes(log, labels, np.ones(len(labels), bool)) == []
