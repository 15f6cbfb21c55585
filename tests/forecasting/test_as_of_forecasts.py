"""Forecasts for idle cases, on generated logs whose answers are known."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from support import run_cli
from synthetic_logs import (
    START,
    make_escalations_frame,
    make_frame,
    make_idle_cases_frame,
    make_tickets_frame,
    truncate_frame,
)
lazy from sklearn.tree import DecisionTreeClassifier

import sennbench
from sennbench import Rule
from sennbench.models.data import LogOptions
from sennbench.models.utils import ParameterError

AS_OF = START + pd.Timedelta(days=600)
EXPORTS = {
    "escalations": truncate_frame(make_escalations_frame(), 280),
    "tickets": truncate_frame(make_tickets_frame(), 400),
}
TICKET_TASKS = ("next-activity", "reaches:Close", "late:20d", "remaining-time")
RUNNING_TICKETS = truncate_frame(make_tickets_frame(300, seed=1), 60)
IS_OPEN = "status in ('running', 'overdue')"

pytestmark = pytest.mark.usefixtures("fast_training")


@cache
def fit_model(log_name, task_spec, name="rules"):
    model = DecisionTreeClassifier(min_samples_leaf=100) if name == "scikit-learn" else name
    profile = "quick" if name == "senn-plus" else "standard"
    return sennbench.fit(EXPORTS[log_name], predict=task_spec, model=model, profile=profile, quiet=True)


def explain_idle_cases(model, activities, idle_days):
    """Return a row for each of `idle_days`, in that order."""
    rows = model.explain(make_idle_cases_frame(activities, idle_days, AS_OF), as_of=AS_OF)
    return rows.set_index("case").loc[[f"idle {days}" for days in idle_days]].reset_index()


@cache
def explain_tickets(task_spec, name="rules"):
    return fit_model("tickets", task_spec, name).explain(RUNNING_TICKETS)


@pytest.mark.parametrize(
    "name", ["rules", "boosted", "scikit-learn", pytest.param("senn-plus", marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("task_spec", ["next-activity", "reaches:Escalate", "late:18d"])
def test_case_that_is_idle_for_12_days_escalates_and_is_late(task_spec, name):
    fresh, idle = explain_idle_cases(fit_model("escalations", task_spec, name), ["Request"], [0, 12]).itertuples()
    assert idle.probability > 0.9 and idle.past_share > 0.9 and idle.status == "running"
    assert {"idle", "age"} & {condition["of"] for condition in idle.rule}
    if task_spec == "next-activity":
        assert (fresh.next_activity, idle.next_activity) == ("Grant", "Escalate")
        assert fresh.probability == pytest.approx(0.8, abs=0.1)
        assert pd.Timedelta(days=19.5) < idle.expected_low < idle.expected_high < pd.Timedelta(days=22.5)
    else:
        assert fresh.probability == pytest.approx(0.2, abs=0.1) and idle.risk == "high"


@pytest.mark.parametrize("name", ["rules", "boosted"])
def test_late_risk_rises_with_age(name):
    """Remind follows Open within 1 to 20 days. Then three quarters close within 1 to 10 days."""
    rows = explain_idle_cases(fit_model("tickets", "late:20d", name), ["Open"], [0, 12, 17.5])
    assert rows["probability"].tolist() == pytest.approx([0.22, 0.48, 0.73], abs=0.13)
    assert (rows["probability"].diff()[1:] > 0.1).all()


def test_dormant_case_is_not_already_late():
    model = fit_model("tickets", "late:20d")
    rows = explain_idle_cases(model, ["Open", "Remind"], [9, 25, 300])
    assert set(rows["status"]) == {"dormant"} and rows["explanation"].str.startswith("dormant").all()
    assert (rows["probability"] <= rows["move_probability"]).all() and rows["probability"][1:].max() < 0.02
    assert rows["rule"].tolist() == [[]] * 3


@pytest.mark.parametrize("name", ["rules", "boosted"])
def test_risk_is_at_most_the_move_probability_unless_an_event_proves_the_outcome(name):
    rows = explain_tickets("late:20d", name)
    is_late = rows["last_event"] - rows["started"] > pd.Timedelta(days=20)
    assert is_late.any() and (rows["explanation"].str.startswith("already late") == is_late).all()
    assert (rows["probability"][is_late] == 1).all()
    assert (rows["probability"] <= rows["move_probability"])[~is_late].all()


def test_every_task_and_model_gives_a_case_the_same_status():
    expected = explain_tickets("late:20d", "boosted")[["case", "status", "move_probability"]]
    assert set(expected["status"]) >= {"running", "dormant", "finished"}
    for task_spec in TICKET_TASKS:
        pd.testing.assert_frame_equal(explain_tickets(task_spec)[list(expected)], expected)


@pytest.mark.parametrize("name", ["rules", "boosted", "scikit-learn"])
def test_named_activity_is_the_likeliest(name):
    model = fit_model("escalations", "next-activity", name)
    running = make_idle_cases_frame(["Request"], np.arange(0, 60, 0.125), AS_OF)
    rows = model.predict(running, as_of=AS_OF)
    probabilities = model.probabilities(running, as_of=AS_OF).drop(columns="case")
    assert set(rows["next_activity"]) >= {"Grant", "Escalate"}
    named = probabilities.to_numpy()[rows.index, probabilities.columns.get_indexer(rows["next_activity"])]
    np.testing.assert_array_equal(named, probabilities.max(axis=1))
    np.testing.assert_allclose(rows["probability"], named, atol=1e-4)


def test_band_contains_the_stated_remaining_time():
    model = fit_model("tickets", "remaining-time")
    for rows in (explain_tickets("remaining-time"), model.predict(RUNNING_TICKETS, as_of="last-event")):
        bands = np.searchsorted(model.task.band_edges, rows["remaining_time"].dt.total_seconds())
        assert rows["band"].tolist() == [model.presenter.decision_names[band] for band in bands]
        assert rows["remaining_time"].between(rows["remaining_low"], rows["remaining_high"]).all()
        assert (rows["remaining_time"] >= rows["idle_time"]).loc[rows.query(IS_OPEN).index].all()
        assert rows["band"].nunique() > 1


@pytest.mark.parametrize(
    "task_spec",
    [
        "next-activity",
        "late:20d",
        pytest.param(
            "reaches:Close", marks=pytest.mark.xfail(reason="move_probability caps the risk below past_share")
        ),
    ],
)
def test_probability_is_within_5_points_of_its_evidence(task_spec):
    rows = explain_tickets(task_spec).query(IS_OPEN).dropna(subset="past_share")
    assert len(rows) > 30 and ((rows["probability"] - rows["past_share"]).abs() <= 0.05).mean() >= 0.9


@pytest.mark.parametrize("task_spec", ["next-activity", "late:20d", "remaining-time"])
def test_every_open_case_that_matches_a_rule_gets_its_decision(task_spec):
    model = fit_model("tickets", task_spec)
    running = make_tickets_frame(2000, seed=2)
    starts = running.groupby("case")["timestamp"].transform("first")
    running["timestamp"] += AS_OF - starts - (starts - START) / 20  # ages from 0 to 33 days
    predictions = model.predict_cases(running, LogOptions(), AS_OF)
    state = predictions.state
    is_forecast = state.is_open.copy()
    for outcome in model.task.find_known_outcomes(state):
        is_forecast &= ~outcome.mask
    decisions = np.array(model.presenter.decision_names)[predictions.forecast.decisions]
    rules = model.rules()
    assert task_spec == "next-activity" or {"idle", "age"} & {term["of"] for rule in rules["rule"] for term in rule}
    is_covered = ~is_forecast
    for row in rules.itertuples():
        is_match = Rule.from_json(row.rule, model.schema).match_prefixes(state.prefixes) & is_forecast
        assert set(decisions[is_match]) <= {row.prediction}, row.explanation
        is_covered |= is_match
    assert is_covered[is_forecast].mean() > 0.95


@pytest.mark.parametrize("name", ["rules", "boosted"])
def test_rare_or_unseen_activity_gets_no_evidence_from_other_activities(name):
    audits = make_frame((day, [("Audit", 0), ("Grant", 1)], {}) for day in (50, 100, 150))
    history = pd.concat([make_escalations_frame(300), audits.assign(case="audit " + audits["case"])])
    model = sennbench.fit(history, model=name, quiet=True)
    rare, unseen = (explain_idle_cases(model, [activity], [0]).iloc[0] for activity in ("Audit", "Appeal"))
    assert rare["past_cases"] == 3 and "Only 3 past cases were like this: too few to tell." in rare["explanation"]
    assert unseen["past_cases"] == 0 and np.isnan(unseen["past_share"])
    assert "No past case was like this." in unseen["explanation"] and unseen["unseen_activities"] == ["Appeal"]


def test_attribute_that_decides_the_outcome_is_not_diluted_by_censored_cases():
    cases = [(day / 4, [("Open", 0), ("Pay" if day % 2 else "Reject", 80.5)], {"desk": day % 2}) for day in range(1200)]
    export = truncate_frame(make_frame(cases), 300)
    model = sennbench.fit(export, predict="reaches:Reject", attributes="desk:known", quiet=True)
    risks = model.predict(export[:4].groupby("case").head(1), as_of="last-event")["probability"]
    assert risks.tolist() == pytest.approx([1, 0], abs=0.05)


def test_range_holds_a_fixed_waiting_time():
    cases = [(day, [("Notify", 0), ("Add penalty", 60)], {}) for day in range(300)]
    model = sennbench.fit(truncate_frame(make_frame(cases), 299), quiet=True)
    rows = explain_idle_cases(model, ["Notify"], [1, 30, 59])
    assert ((rows["expected_low"] <= pd.Timedelta(days=60)) & (pd.Timedelta(days=60) <= rows["expected_high"])).all()
    assert (rows["expected_high"] - rows["expected_low"] < pd.Timedelta(days=3)).all()


def test_base_rate_is_a_fraction_of_cases():
    """A fifth of the cases are rejected. They have five prefixes in six, and most of the open time."""
    rejection = [*[("Review", 1)] * 19, ("Reject", 1)]
    cases = [(day, [("Open", 0), *([("Pay", 1)] if day % 5 else rejection)], {}) for day in range(300)]
    model = sennbench.fit(make_frame(cases), predict="reaches:Reject", quiet=True)
    assert "usually 20%" in model.presenter.title
    assert fit_model("escalations", "late:18d").task.base_rate == pytest.approx(0.2, abs=0.03)


def test_as_of_inside_the_training_period_is_refused_for_training_cases(capsys, tmp_path):
    model = fit_model("tickets", "next-activity")
    export = EXPORTS["tickets"]
    with pytest.raises(ParameterError, match=r"as_of=.*inside the training period.*sennbench\.backtest"):
        model.predict(export, as_of="2022-06-01")
    model.save(tmp_path / "model")
    export.to_csv(tmp_path / "log.csv", index=False)
    result = run_cli(capsys, "explain", tmp_path / "model", tmp_path / "log.csv", "--as-of", "2022-06-01")
    assert result.exit_code == 1 and "--as-of" in result.stderr and "bench backtest" in result.stderr
    for as_of in (None, "last-event", export["timestamp"].max(), AS_OF):
        assert len(model.predict(export, as_of=as_of)) == export["case"].nunique()
    other_cases = RUNNING_TICKETS.assign(case="new " + RUNNING_TICKETS["case"])
    assert len(model.predict(other_cases, as_of="2022-02-01")) > 50


def test_context_columns_describe_the_prediction_point():
    row = explain_idle_cases(fit_model("tickets", "next-activity"), ["Open", "Remind"], [2]).iloc[0]
    assert (row["last_activity"], row["idle_time"], row["as_of"]) == ("Remind", pd.Timedelta(days=2), AS_OF)
    assert row["started"] == AS_OF - pd.Timedelta(days=3)
    assert len({explain_tickets(task_spec)["model_id"][0] for task_spec in TICKET_TASKS}) == len(TICKET_TASKS)
