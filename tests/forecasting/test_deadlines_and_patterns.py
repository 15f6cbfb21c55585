"""late:COLUMN, business days, activity patterns, rework and the working week, from training to the output."""

import json

import numpy as np
import pandas as pd
import pytest
from deadline_logs import make_deadline_frame
from support import run_cli

import sennbench
from sennbench.models.data import DAY
from sennbench.models.features import Among, FactAt, Rule, TimeLeft, Within
from sennbench.models.survival import CaseCompletionModel
from sennbench.models.tasks import parse_task
from sennbench.presentation.rule_text import format_rule

HOLIDAY = "2024-10-08"  # the second business day after the export
TASK_SPECS = ["late:due", "late:5bd", "reaches:*rejected*", "repeats:Fix", "remaining-time", "next-activity"]


@pytest.fixture(scope="module")
def frame():
    return make_deadline_frame(is_five_day_week=True)


@pytest.fixture(scope="module")
def model(frame, tmp_path_factory):
    path = tmp_path_factory.mktemp("deadlines") / "tickets.model"
    sennbench.fit(frame, predict=TASK_SPECS, holidays=[HOLIDAY], jobs=1, quiet=True).save(path)
    return sennbench.load(path)


def make_cases(activities, **columns):
    """Return one case whose events are an hour apart, from Monday 7 October 2024 at 09:00."""
    times = pd.date_range("2024-10-07 09:00", periods=len(activities), freq="h")
    return pd.DataFrame({"case": "new", "activity": activities, "timestamp": times, "due": None} | columns)


def compute_labels(task_spec, activities, **columns):
    task = parse_task(task_spec)
    log = sennbench.read_log(make_cases(activities, **columns), deadlines="due")
    labels = task.compute_labels(CaseCompletionModel(log, assume_completed=True))
    return labels.values[labels.is_applicable].tolist()


def test_risk_falls_with_time_left_and_rule_names_it(model):
    cases = pd.concat(make_cases(["Open", "Assess"], case=due, due=due) for due in ("12 h", "5 days", "20 days"))
    table = model.explain(cases, as_of="2024-10-07 12:00")
    assert table["late:due.risk"].tolist()[::2] == ["high", "low"]
    assert table["late:due.probability"].is_monotonic_decreasing
    assert ((table["late:due.deadline"] - table["started"]) == pd.to_timedelta(["12h", "5D", "20D"])).all()
    (condition,) = (condition for condition in table["late:due.rule"][0] if condition["of"] == "time_left")
    assert condition.get("min", -np.inf) <= 9 * 3600 <= condition["max"]
    assert "left to its deadline" in table["late:due.explanation"][0]


def test_later_change_of_deadline_does_not_affect_earlier_forecast(model):
    unchanged = make_cases(["Open", "Assess", "Fix"], due=["12 h", None, None])
    changed = unchanged.assign(due=["12 h", None, "20 days"])
    pd.testing.assert_frame_equal(*(model.explain(cases, as_of="2024-10-07 10:30") for cases in (unchanged, changed)))
    assert model.predict(changed)["late:due.risk"].item() == "low"


def test_label_refers_to_deadline_in_force():
    assert compute_labels("late:due", list("abcd"), due=[None, "90 min", "5 h", None]) == [1, 0, 0]


@pytest.mark.parametrize(
    ("due", "probability", "text"),
    [(None, 0, "has no deadline."), ("30 min", 1, "already late"), ("2 h", 1, "high risk")],
)
def test_missing_and_passed_deadlines_are_stated(model, due, probability, text):
    row = model.explain(make_cases(["Open", "Assess"], due=due), as_of="2024-10-07 12:00").iloc[0]
    assert row["late:due.probability"] == pytest.approx(probability, abs=0.05)
    assert row["late:due.explanation"].startswith(text)
    assert pd.isna(row["late:due.deadline"]) == (due is None)


def test_running_cases_without_deadline_column_are_rejected(model):
    with pytest.raises(sennbench.InputError, match="answers late:due, but this log has no such column"):
        model.predict(make_cases(["Open"]).drop(columns="due"))


def test_stored_holidays_apply_and_can_be_extended(model):
    cases = make_cases(["Open"])
    assert model.predict(cases)["late:5bd.deadline"].item() == pd.Timestamp("2024-10-15 09:00")
    assert model.predict(cases, holidays=["2024-10-09"])["late:5bd.deadline"].item() == pd.Timestamp("2024-10-16 09:00")


def test_evidence_of_time_left_condition_matches_count_on_the_log(model, frame):
    classifier = model.forecasters["late:due"]
    rule = Rule((Among(FactAt("activity"), ("Open",)), Within(TimeLeft(), 3 * DAY, 12 * DAY)))
    statistics = classifier.explainer.file.reference_data.compute_statistics(rule, classifier.task, 0)
    allowed = frame.groupby("case")["allowed"].first()
    first_waits = frame.groupby("case")["timestamp"].agg(lambda times: times.head(2).diff().max())
    is_match = allowed.isin(["5 days", "10 days"]) | ((allowed == "20 days") & (first_waits > pd.Timedelta(days=8)))
    assert statistics.case_count == pytest.approx(is_match.sum(), abs=2)  # stored times are rounded


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        (Within(TimeLeft(), below=2 * DAY), "has less than 2 days left to its deadline"),
        (Within(TimeLeft(), below=0), "has no time left to its deadline"),
        (Within(TimeLeft(), 0, 2 * DAY), "has some time but less than 2 days left to its deadline"),
        (Within(FactAt("to_deadline", 1), 3 * DAY), "had 3 days or more left to its deadline at its first event"),
    ],
)
def test_time_left_condition_has_text_and_json(model, condition, expected):
    schema = model.file.checkpoint.encoder.schema
    rule = Rule((condition,))
    assert format_rule(rule, schema) == f"the case {expected}"
    assert Rule.from_json(rule.to_json(schema), schema) == rule


@pytest.mark.parametrize("as_of", [None, "2024-10-05 12:00"])
def test_expected_dates_fall_on_working_days_after_as_of_time(model, frame, as_of):
    table = model.predict(frame, as_of=as_of).query("status in ['running', 'overdue']")
    durations = table.filter(regex=r"\.(remaining_|expected_(time|low|high))")
    dates = pd.concat([table["last_event"] + durations[name] for name in durations]).dropna()
    assert len(dates) > 100
    assert np.is_busday(dates.to_numpy("datetime64[D]"), holidays=[HOLIDAY]).all()
    assert (dates > table["as_of"].max()).all()
    presenter = model.forecasters["remaining-time"].presenter
    bands = np.searchsorted(presenter.task.band_edges, table["remaining-time.remaining_time"].dt.total_seconds())
    assert (table["remaining-time.band"] == np.array(presenter.decision_names)[bands]).all()


@pytest.mark.parametrize(
    ("task_spec", "expected"),
    [
        ("reaches:*REJECT*", [1]),
        ("reaches:Check [2*", [1, 1, 1]),
        ("reaches:Check [2]", [1, 1, 1]),
        ("reaches:*ed?", [1, 1, 1, 1]),
        ("reaches:Check*", [1, 1]),  # an exact name wins over the pattern, which the first event would match
        ("repeats:*", [1, 1, 1, 1, 1]),
        ("repeats:Check [*", [0, 0, 0, 0, 0, 0]),  # two matching activities are no repetition
    ],
)
def test_pattern_labels_prefixes_before_outcome(task_spec, expected):
    activities = ["Check [1]", "Rejected", "Check*", "Check [2]", "Approved?", "Rejected"]
    assert compute_labels(task_spec, activities) == expected


def test_pattern_without_match_lists_similar_names():
    with pytest.raises(sennbench.InputError, match=r"matches no activity .* The closest: 'Claim REJECTED by clerk'$"):
        compute_labels("reaches:*rejcted*", ["Open", "Claim REJECTED by clerk", "Close"])


def test_outcome_that_has_happened_is_proved_by_its_activity(model):
    row = model.explain(make_cases(["Open", "Assess", "Fix", "Review", "Fix", "Rejected by a new team"])).iloc[0]
    assert row["reaches:*rejected*.rule"] == [{"of": "count", "activity": "Rejected by a new team", "min": 1}]
    assert row["repeats:Fix.rule"] == [{"of": "count", "activity": "Fix", "min": 2}]
    assert row["repeats:Fix.explanation"].startswith('has already repeated "Fix"')


def test_pattern_and_rework_risks_match_generating_probabilities(model):
    cases = pd.concat(make_cases(["Open", name], case=name) for name in ("Assess", "Assess [complex]"))
    table = model.predict(cases)
    for task_spec in ("reaches:*rejected*", "repeats:Fix"):
        assert table[f"{task_spec}.probability"].tolist() == pytest.approx([0.1, 0.6], abs=0.07)


def test_backtest_command_scores_deadlines_from_case_table(frame, tmp_path, capsys):
    frame.drop(columns=["due", "allowed"]).to_csv(log_path := tmp_path / "tickets.csv", index=False)
    frame[["case", "allowed"]].drop_duplicates().to_csv(table_path := tmp_path / "sla.csv", index=False)
    (holiday_path := tmp_path / "holidays.txt").write_text(HOLIDAY)
    options = ["--case-table", table_path, "--holidays", holiday_path, "--cutoff", "2024-08-01", "--format", "json"]
    result = run_cli(capsys, "backtest", log_path, "--predict", "late:allowed", "--jobs", 1, *options)
    (auc,) = (row for row in json.loads(result.stdout) if row["metric"] == "auc")
    assert auc["value"] > 0.75
