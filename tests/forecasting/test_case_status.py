"""Forecasts for an export that holds finished, dormant and running cases."""

import json

import numpy as np
import pandas as pd
import pytest
from support import make_orders_frame, run_cli
from synthetic_logs import make_tickets_frame, truncate_frame

import sennbench
from sennbench.models.utils import ParameterError

TICKETS = make_tickets_frame()
EXPORT = truncate_frame(TICKETS, 400)


@pytest.fixture(scope="module")
def ticket_model():
    return sennbench.fit(EXPORT, quiet=True)


def make_case(*events):
    return pd.DataFrame([("x", *event) for event in events], columns=["case", "activity", "timestamp"])


def test_open_cases_are_those_that_continue(ticket_model):
    statuses = ticket_model.predict(EXPORT).set_index("case")["status"]
    has_next_event = (TICKETS.groupby("case").size() - EXPORT.groupby("case").size()).dropna() > 0
    is_open = statuses.isin(["running", "overdue"])
    true_positive_count = (is_open & has_next_event).sum()
    assert true_positive_count >= 0.9 * has_next_event.sum() > 30
    assert true_positive_count >= 0.75 * is_open.sum()  # a quarter are abandoned, at first indistinguishably
    last_activities = EXPORT.groupby("case")["activity"].last()
    assert set(statuses[last_activities == "Close"]) == {"finished"}
    assert (statuses[last_activities == "Remind"] == "dormant").mean() > 0.9


@pytest.mark.parametrize("end_activities", [[], ["close"]])
def test_dormant_case_is_labelled_as_ended_and_running_case_is_censored(small_holdout, end_activities):
    model = sennbench.fit(EXPORT, end_activities=end_activities, quiet=True)
    probabilities = model.probabilities(make_tickets_frame(60, seed=1).groupby("case").head(2), as_of="last-event")
    assert probabilities["(end of case)"].mean() == pytest.approx(0.25, abs=0.06)
    assert model.probabilities(EXPORT.groupby("case").head(1), as_of="last-event")["(end of case)"].max() < 0.02
    np.testing.assert_allclose(probabilities.drop(columns="case").sum(axis=1), 1, atol=1e-4)


@pytest.mark.parametrize(("name", "problem"), [("Clos", "is not in the log"), ("Open", "ends no case")])
def test_end_activity_that_ends_no_case_is_rejected(name, problem):
    with pytest.raises(ParameterError, match=f"end_activities='{name}' {problem}"):
        sennbench.fit(make_tickets_frame(60), end_activities=name)


@pytest.mark.parametrize(
    ("as_of", "status", "expected_text"),
    [
        ("last-event", "running", "80% range: 2024-05-0"),
        ("2024-05-05", "running", "Expected around 2024-05-1"),
        (
            "2024-05-20T10:00",
            "overdue",
            "It is stalled: it has waited longer than nine in ten like it. Expected around",
        ),
        ("2027-05-01", "dormant", 'dormant: nothing has happened for 1,095 days, since "Open" on 2024-05-01'),
    ],
)
def test_as_of_determines_status_and_sentence(ticket_model, as_of, status, expected_text):
    row = ticket_model.explain(make_case(("Open", "2024-05-01")), as_of=as_of).iloc[0]
    assert (row["status"], row["last_event"]) == (status, pd.Timestamp("2024-05-01"))
    assert expected_text in row["explanation"] and ("%" in row["explanation"]) == (status != "dormant")


def test_events_after_as_of_are_ignored(ticket_model):
    case = make_case(("Open", "2024-05-01"), ("Remind", "2024-05-09"))
    assert ticket_model.predict(case, as_of=pd.Timestamp("2024-05-03"))["next_activity"].tolist() == ["Remind"]
    for as_of, problem in [("2020-01-01", "no case had begun"), ("01/02/2024", "not a time"), (5, "not a time")]:
        with pytest.raises(ParameterError, match=f"as_of=.*{problem}"):
            ticket_model.predict(case, as_of=as_of)


def test_as_of_without_a_zone_takes_the_zone_of_the_log(ticket_model):
    case = make_case(("Open", "2024-05-01T12:00+09:00"), ("Remind", "2024-05-01T14:00+09:00"))
    row = ticket_model.predict(case, as_of="2024-05-01 13:00").iloc[0]
    assert row["last_event"] == pd.Timestamp("2024-05-01T12:00+09:00") and row["last_event"].hour == 12


def test_waiting_time_interval_covers_80_percent(ticket_model):
    cases = make_tickets_frame(500, seed=2).groupby("case")
    waits = cases["timestamp"].nth(1).to_numpy() - cases["timestamp"].nth(0).to_numpy()
    rows = ticket_model.predict(cases.head(1), as_of="last-event")
    assert ((rows["expected_low"] <= waits) & (waits <= rows["expected_high"])).mean() == pytest.approx(0.8, abs=0.06)
    assert ticket_model.held_out["wait"]["coverage"] == pytest.approx(0.8, abs=0.08)


def test_summary_starts_with_the_baseline_warning_and_scores_open_cases(ticket_model):
    assert ticket_model.describe().startswith("This model is no better than")
    assert ticket_model.held_out["recall"]["Remind"][1] == 1  # it follows prefixes of one event
    assert "That is a backtest" in ticket_model.describe()


def test_text_lists_only_open_cases_and_json_lists_all(capsys, ticket_model, tmp_path):
    EXPORT.to_csv(log_path := tmp_path / "export.csv", index=False)
    ticket_model.save(model_path := tmp_path / "model")
    rows = json.loads(run_cli(capsys, "explain", model_path, log_path, "--format", "json").stdout)
    counts = pd.Series([row["status"] for row in rows]).value_counts()
    text = run_cli(capsys, "explain", model_path, log_path).stdout
    assert len(rows) == EXPORT["case"].nunique() and f"{counts['dormant']} dormant" in text
    assert text.count("\nCase ") == counts["running"] + counts["overdue"]


def test_activity_that_only_ends_a_running_case_is_not_unseen():
    frame = make_orders_frame(40)
    frame.loc[len(frame)] = ["new", "audit", frame["timestamp"].max()]
    assert sennbench.fit(frame, quiet=True).explain(frame.tail(1))["unseen_activities"].tolist() == [[]]


def test_next_activity_probability_is_conditioned_on_idle_time(ticket_model):
    """Three quarters close, uniformly over 1 to 10 days. After 5.5 days, 3/8 still will, against 1/4 that will not."""
    case = make_case(("Open", "2024-04-20"), ("Remind", "2024-05-01"))
    as_of = "2024-05-06 12:00"
    prior, posterior = (ticket_model.predict(case, as_of=time)["probability"][0] for time in ("last-event", as_of))
    assert (prior, posterior) == pytest.approx((0.75, 0.6), abs=0.07) and prior - posterior > 0.1
    assert ticket_model.probabilities(case, as_of=as_of)["Close"][0] == pytest.approx(posterior, abs=1e-4)


def test_without_timestamps_frequent_ending_keeps_its_rate_and_truncation_is_censored(small_holdout):
    frame = make_tickets_frame(600).drop(columns="timestamp")
    frame = frame[(frame["case"].str[1:].astype(int) < 500) | (frame["activity"] == "Open")]
    model = sennbench.fit(frame, quiet=True)
    end_probabilities = [model.probabilities(frame[:length])["(end of case)"][0] for length in (1, 2)]
    assert end_probabilities == pytest.approx([0, 0.25], abs=0.05)
