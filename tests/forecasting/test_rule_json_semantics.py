"""A rule's JSON is evaluated here by an independent interpreter, on the table of events."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from support import run_cli
from synthetic_logs import make_frame

import sennbench
from sennbench import InputError
from sennbench.forecasting import batch_explanation

pytestmark = pytest.mark.usefixtures("fast_training")


def make_loans_frame(case_count, seed):
    """After Check: a large loan is reviewed, a slow check is chased, and a new clerk calls."""
    rng = np.random.default_rng(seed)

    def make_case(index):
        amount = rng.choice([np.nan, 200, 450.5, 500, 9000])
        wait = rng.choice([0.5, 2, 3, 8])
        last = "Review" if amount >= 500 else "Chase" if wait >= 3 else "Call" if index % 2 else "Pay"
        return index, [("Apply", 0), ("Check", wait), (last, 1)], {"amount": amount}

    frame = make_frame(map(make_case, range(case_count)))
    is_reassigned = (frame.index // 3 % 2 == 1) & (frame["activity"] != "Apply")
    return frame.assign(desk=np.where(is_reassigned, "east", rng.choice(["north", "south"], case_count).repeat(3)))


def is_match(events, condition, idle_time=0):
    seconds = (events["timestamp"] - events["timestamp"].iloc[0]).dt.total_seconds()
    attribute = events[condition["name"]].ffill() if "name" in condition else None
    values = {
        "activity": lambda: events["activity"],
        "since_start": lambda: seconds,
        "since_previous": lambda: seconds.diff().fillna(0),
        "time_of_day": lambda: (events["timestamp"] - events["timestamp"].dt.normalize()).dt.total_seconds(),
        "weekday": lambda: events["timestamp"].dt.day_name(),
        "idle": lambda: [idle_time],
        "age": lambda: [seconds.iloc[-1] + idle_time],
        "length": lambda: [len(events)],
        "count": lambda: [(events["activity"] == condition["activity"]).sum()],
        "attribute": lambda: attribute,
        "changed": lambda: attribute.shift().notna() & (attribute != attribute.shift()),
    }[condition["of"]]()
    event = condition.get("event", -1)
    value = list(values)[event - (event > 0)] if abs(event) <= len(events) else None
    value = None if pd.isna(value) else value
    if "in" in condition or "not_in" in condition:
        return (value in condition.get("in", condition.get("not_in"))) == ("in" in condition)
    return value is not None and condition.get("min", -np.inf) <= value <= condition.get("max", np.inf)


HISTORY = make_loans_frame(600, 0)
RUNNING = make_loans_frame(24, 1).groupby("case").head(2)
PREFIXES_AND_LABELS = [(events[:2], events["activity"].iloc[2]) for _, events in HISTORY.groupby("case")]


@cache
def fit_model(name):
    return sennbench.fit(HISTORY, attributes=["amount", "desk"], model=name, quiet=True)


@pytest.mark.parametrize("name", ["rules", "boosted", pytest.param("senn-plus", marks=pytest.mark.slow)])
def test_each_case_matches_its_rule_and_statistics_count_the_matching_past_cases(name):
    rows = fit_model(name).explain(RUNNING, as_of="last-event")
    assert rows["next_activity"].tolist() == make_loans_frame(24, 1)["activity"][2::3].tolist()
    assert rows["guarantee"].mode()[0] == ("proved" if name == "rules" else "checked")
    assert (rows["verified"] == (rows["guarantee"] != "unchecked")).all()
    for row in rows.itertuples():
        assert all(is_match(RUNNING[RUNNING["case"] == row.case], condition) for condition in row.rule)
    for row in rows[~rows["rule"].map(json.dumps).duplicated()][:2].itertuples():
        labels = [label for events, label in PREFIXES_AND_LABELS if all(is_match(events, term) for term in row.rule)]
        assert row.past_cases == len(labels) and f"In {len(labels)} past case" in row.explanation
        assert row.past_share == pytest.approx(np.mean(np.array(labels) == row.next_activity), abs=0.01)


def test_sentence_states_the_rule_and_facts_are_the_values_that_it_reads():
    rows = fit_model("rules").explain(RUNNING, as_of="last-event")
    row = rows[rows["next_activity"] == "Review"].iloc[0]
    assert {"of": "attribute", "name": "amount", "min": 500} in row["rule"]
    assert "amount is 500 or more" in row["explanation"]
    amount = RUNNING.set_index("case")["amount"][row["case"]].iloc[0]
    assert {"event": 1, "attribute": "amount", "value": amount} in row["facts"]


def test_missing_attribute_is_rejected_and_unseen_category_is_accepted():
    with pytest.raises(InputError, match="amount"):
        fit_model("rules").predict(RUNNING.drop(columns="amount"))
    assert len(fit_model("rules").explain(RUNNING.assign(desk="new desk"))) == 24


def test_rules_command_prints_every_rule_most_frequent_first(capsys, tmp_path):
    fit_model("rules").save(tmp_path / "model")
    rows = json.loads(run_cli(capsys, "rules", tmp_path / "model", "--format", "json").stdout)
    assert [row["past_cases"] for row in rows] == sorted((row["past_cases"] for row in rows), reverse=True)
    explained = fit_model("rules").explain(RUNNING, as_of="last-event")
    assert all(rule in [row["rule"] for row in rows] for rule in explained["rule"])
    assert 'next "Review", because' in run_cli(capsys, "rules", tmp_path / "model").stdout
    with pytest.raises(InputError, match="--model rules"):
        fit_model("boosted").rules()


@pytest.mark.slow
def test_search_that_exceeds_its_budget_is_unchecked_and_deterministic(monkeypatch):
    file = fit_model("senn-plus").file
    monkeypatch.setattr(batch_explanation, "COST_BUDGET_PER_CASE", 500)
    first, second = (sennbench.Model(file).explain(RUNNING[:2], as_of="last-event") for _ in range(2))
    assert (first["verified"][0], first["guarantee"][0]) == (False, "unchecked")
    assert "may not hold for other cases" in first["explanation"][0]
    pd.testing.assert_frame_equal(first, second)
