"""`bench inspect` profiles the columns that could be attributes, and flags ids and leakage."""

import json
from operator import itemgetter

import numpy as np
import pandas as pd
import pytest
from support import run_cli

from sennbench.logs.demo import generate_demo_frame


def inspect_columns(capsys, path, *options):
    result = run_cli(capsys, "inspect", path, "--json", *options)
    assert result.exit_code == 0, result.stderr
    return {profile["name"]: profile for profile in json.loads(result.stdout)["attributes"]}


@pytest.fixture(scope="module")
def orders_file(tmp_path_factory):
    frame = generate_demo_frame(150)
    rng = np.random.default_rng(0)
    frame = frame[(frame["activity"] != "Close") | (frame["case"].str[-1] < "6")]
    cases = frame.groupby("case")
    case_numbers = frame["case"].str[6:].astype(int)
    start_times = cases["timestamp"].transform("min")
    end_times = cases["timestamp"].transform("max")
    frame.assign(
        price=rng.uniform(1, 99, 151).round(2)[case_numbers],
        clerk=rng.choice(["Ann", "Bo"], len(frame)),
        fee=np.where(frame["activity"] == "Receive order", "1.250", ""),
        row=range(len(frame)),
        ref="R" + frame["case"],
        due=start_times + pd.Timedelta(days=30),
        a=cases["activity"].transform(" ".join),
        b=cases["activity"].transform("last").str.len().astype(str) + "x",
        c=(end_times - start_times).dt.total_seconds(),
        d=end_times.dt.date,
        status=rng.choice(["x", "y"], 151)[case_numbers],
    ).to_csv(path := tmp_path_factory.mktemp("inspect") / "orders.csv", index=False)
    return path, len(frame)


def test_profiles_report_kind_scope_and_warnings(capsys, orders_file):
    path, event_count = orders_file
    profiles = inspect_columns(capsys, path)
    summaries = [itemgetter("kind", "scope", "filled")(profiles[name]) for name in ("price", "clerk", "fee")]
    assert summaries == [("number", "case", 1), ("category", "event", 1), ("number", "event", 150 / event_count)]
    assert [name for name in profiles if profiles[name]["is_id"]] == ["row", "ref"]
    assert [name for name in profiles if profiles[name]["is_date"]] == ["due", "d"]
    assert [name for name in profiles if profiles[name]["hindsight"]] == ["a", "b", "c", "d", "status"]
    assert "fee:number-point" in profiles["fee"]["problem"]
    assert inspect_columns(capsys, path, "--attribute", "fee:number-point")["fee"]["problem"] is None


def test_text_output_omits_category_values_and_states_limitation(capsys, orders_file):
    text = run_cli(capsys, "inspect", orders_file[0]).stdout
    assert ["clerk", "category", "event", "100%", "2"] in [line.split() for line in text.splitlines()]
    assert "Ann" not in text and "Not all hindsight can be found" in text


@pytest.mark.parametrize(
    ("file_name", "expected_names"),
    [
        ("finale.csv", ["Variant", "Variant index", "Variant (2)"]),
        ("BPIC15_1.xes.gz", ["endDate", "caseStatus", "last_phase", "endDatePlanned"]),
    ],
)
def test_leakage_in_public_logs_is_detected(capsys, data_dir, file_name, expected_names):
    if not (data_dir / file_name).exists():
        pytest.skip(f"{file_name} is not in SENNBENCH_DATA")
    profiles = inspect_columns(capsys, data_dir / file_name)
    assert [name for name in profiles if profiles[name]["hindsight"]] == expected_names
