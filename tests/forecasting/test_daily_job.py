"""Several questions, changes since an earlier output, kept columns, the model's age, and `bench check`."""

import json
import time
from datetime import UTC, datetime

import pandas as pd
import pytest
from staleness import DRIFTS, generate_ticket_frame
from support import FIXTURES, run_cli

import sennbench
from sennbench.forecasting.changes import find_changes
from sennbench.forecasting.table_formats import encode_table
from sennbench.logs.demo import generate_demo_frame

QUESTIONS = ["late:14d", "next-activity"]
TRAINING_END = pd.Timestamp("2024-03-01")
YESTERDAY = pd.Timestamp("2024-03-20")
TODAY = pd.Timestamp("2024-03-23")
ODD_IDS = {"order-255": "007", "order-256": "=cmd", "order-257": "NA", "order-258": "a\tb"}
ORDERS = generate_demo_frame(330).replace({"case": ODD_IDS})


def make_export(as_of, frame=ORDERS):
    return frame[frame["timestamp"] <= as_of]


def save_csv(frame, path):
    frame.to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def joint_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("joint") / "joint.model"
    sennbench.fit(make_export(TRAINING_END), predict=QUESTIONS, jobs=1, quiet=True).save(path)
    return path


@pytest.fixture(scope="module")
def joint_model(joint_path):
    return sennbench.load(joint_path)


@pytest.mark.parametrize("question", QUESTIONS)
def test_joint_model_gives_the_answers_of_the_separate_model(joint_model, question):
    separate = sennbench.fit(make_export(TRAINING_END), predict=question, jobs=1, quiet=True)
    expected = separate.explain(make_export(TODAY)).drop(columns="model_id")
    table = joint_model.explain(make_export(TODAY)).rename(columns=lambda name: name.removeprefix(f"{question}."))
    pd.testing.assert_frame_equal(table[expected.columns], expected)
    assert joint_model.held_out[question] == separate.held_out
    rules = joint_model.rules().query("question == @question")
    assert rules["explanation"].tolist() == separate.rules()["explanation"].tolist()


def test_as_of_time_centuries_after_the_log_is_refused(joint_model):
    with pytest.raises(sennbench.InputError, match="more than 200 years after the log's latest event"):
        joint_model.predict(make_export(TODAY), as_of="3024-03-23")


def test_joint_backtest_has_the_rows_of_the_separate_backtest(capsys, tmp_path):
    path = save_csv(make_export(TODAY), tmp_path / "log.csv")
    options = ["--cutoff", "2024-02-20", "--predict", "remaining-time", "--predict", "late:14d"]
    run_cli(capsys, "backtest", path, *options, "--out", tmp_path / "scores.parquet")
    rows = pd.read_parquet(tmp_path / "scores.parquet").groupby("question")
    expected = sennbench.backtest(path, predict="late:14d", cutoffs="2024-02-20", quiet=True)
    assert len(rows) == 2
    pd.testing.assert_frame_equal(rows.get_group("late:14d").iloc[:, 1:].reset_index(drop=True), expected)


@pytest.mark.parametrize("command", ["run", "compare"])
def test_experiment_rejects_a_second_question(capsys, command):
    result = run_cli(capsys, command, "--predict", "late:3d", "--predict", "remaining-time")
    assert result.exit_code == 1 and "--predict remaining-time is a second question" in result.stderr


def make_late_table(rows, as_of):
    table = pd.DataFrame(rows, columns=["case", "status", "risk", "probability", "deadline"])
    return table.assign(as_of=as_of, last_event=YESTERDAY, deadline=pd.to_datetime(table["deadline"]))


def test_each_transition_gets_its_change():
    soon, later = "2024-03-22", "2024-04-01"
    transitions = {
        "same": (("running", "low", 0.1, later), ("overdue", "low", 0.2, later), None),
        "up": (("running", "low", 0.1, later), ("running", "usual", 0.4, later), "risk up"),
        "down": (("running", "high", 0.9, later), ("running", "low", 0.1, later), "risk down"),
        "late": (("running", "usual", 0.4, soon), ("running", "high", 0.9, soon), "newly late"),
        "certain, then late": (("running", "high", 1, soon), ("running", "high", 1, soon), "newly late"),
        "certain": (("running", "high", 0.9, later), ("running", "high", 1, later), None),
        "still late": (("running", "high", 1, "2024-03-01"), ("running", "high", 1, "2024-03-01"), None),
        "closed late": (("running", "low", 0.1, soon), ("finished", "high", 1, soon), "closed"),
        "reopened": (("finished", "low", 0, later), ("running", "high", 0.9, later), "new"),
        "long closed": (("finished", "low", 0, later), ("finished", "low", 0, later), None),
    }
    earlier_rows = [(case, *states[0]) for case, states in transitions.items()]
    previous = make_late_table([*earlier_rows, ("gone", "running", "low", 0.1, later)], YESTERDAY)
    current = make_late_table([(case, *states[1]) for case, states in transitions.items()], TODAY)
    changes = find_changes(previous, {"late:14d": current}, is_only_task=True, model_id="a")
    assert changes.labels.tolist() == [states[2] for states in transitions.values()]
    assert changes.absent_ids == ["gone"]


@pytest.mark.parametrize(("model_id", "note_count"), [("old", 0), ("new", 1)])
def test_change_of_risk_after_retraining_gets_a_note(model_id, note_count):
    previous = make_late_table([("a", "running", "low", 0.1, "2024-04-01")], YESTERDAY).assign(model_id="old")
    current = make_late_table([("a", "running", "high", 0.9, "2024-04-01")], TODAY)
    changes = find_changes(previous, {"late:14d": current}, is_only_task=True, model_id=model_id)
    assert changes.labels.tolist() == ["risk up"]
    assert sum("from another model" in note for note in changes.notes) == note_count


@pytest.mark.parametrize("suffix", ["csv", "json", "xlsx", "parquet"])
def test_every_format_gives_the_changes_of_the_dataframe(joint_model, tmp_path, suffix):
    zoned = ORDERS.assign(timestamp=ORDERS["timestamp"].dt.tz_localize("Asia/Tokyo"))
    yesterday, today = (zoned[ORDERS["timestamp"] <= as_of] for as_of in (YESTERDAY, TODAY))
    previous = joint_model.explain(yesterday, open_only=True)
    assert set(previous["case"]) >= set(ODD_IDS.values()) and set(previous["status"]) <= {"running", "overdue"}
    content = encode_table(previous, suffix)
    (path := tmp_path / f"previous.{suffix}").write_bytes(content.encode() if isinstance(content, str) else content)
    expected = joint_model.predict(today, since=joint_model.predict(yesterday)).set_index("case")["change"]
    assert set(expected.dropna()) >= {"new", "closed", "newly late"}
    assert joint_model.predict(today, since=path).set_index("case")["change"].equals(expected)


def test_daily_job_reads_and_replaces_one_file(capsys, joint_path, tmp_path):
    output = tmp_path / "worklist.xlsx"

    def run_job(export, *options):
        log_path = save_csv(export, tmp_path / "log.csv")
        result = run_cli(capsys, "explain", joint_path, log_path, "--since", output, *options)
        assert result.exit_code == 0
        return result, pd.read_excel(output, engine="openpyxl", dtype=object, keep_default_na=False).set_index("case")

    options = ("--open-only", "--out", output)
    result, first = run_job(make_export(YESTERDAY), *options)
    assert set(first["change"]) == {"new"} and "every open case is new" in result.stderr
    export = make_export(TODAY).query("case != '007'")
    assert "  closed (" in run_job(export)[0].stdout
    _, second = run_job(export, *options)
    assert second.loc["007", ["status", "change"]].tolist() == ["absent", "closed"]
    assert set(second.index) >= set(first.index) and set(second.query("status == 'finished'")["change"]) == {"closed"}
    assert run_job(export, *options)[1].equals(second)  # a repeated run keeps the day's changes
    _, third = run_job(make_export(TODAY + pd.Timedelta("1D")).query("case != '007'"), *options)
    assert not set(third.index) & set(second.query("change == 'closed'").index)
    _, empty = run_job(export[:0], *options)
    assert set(empty["status"]) == {"absent"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("page.html", "<html>", "does not end in one of"),
        ("log.csv", "case,activity\n1,a\n", "has no column 'status'"),
        ("old.xlsx", "Case 1: next", "cannot be read as .xlsx"),
        ("old.parquet", "Case 1: next", "cannot be read as .parquet"),
        ("old.json", "[{", "cannot be read as .json"),
    ],
)
def test_file_that_is_no_earlier_output_is_rejected(joint_model, tmp_path, name, content, message):
    (path := tmp_path / name).write_text(content)
    with pytest.raises(sennbench.InputError, match=message):
        joint_model.predict(make_export(TODAY), since=path)


def test_kept_columns_hold_the_latest_text_at_the_as_of_time(capsys, joint_model, joint_path, tmp_path):
    log = ORDERS[ORDERS["case"] == "order-280"][:4].assign(desk=["01", "002", "", "later"], status="=open")
    path = save_csv(log, tmp_path / "log.csv")
    case_table = save_csv(pd.DataFrame({"case": ["order-280"], "zip": ["01234"]}), tmp_path / "cases.csv")
    names = ["desk", "zip", "status"]
    table = joint_model.predict(path, as_of=log["timestamp"].iloc[2], keep_column=names, case_table=case_table)
    assert table.iloc[0, 1:4].to_dict() == {"desk": "002", "zip": "01234", "status (log)": "=open"}
    assert (
        "Case order-280 (desk: later): " in run_cli(capsys, "explain", joint_path, path, "--keep-column", "desk").stdout
    )
    result = run_cli(capsys, "explain", joint_path, path, "--keep-column", "team")
    assert "--keep-column team is not a column" in result.stderr and "'desk'" in result.stderr


@pytest.fixture
def set_time_zone(monkeypatch):
    def set_zone(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()

    yield set_zone
    monkeypatch.undo()
    time.tzset()


def test_now_is_on_the_clock_of_the_log(joint_model, set_time_zone):
    def get_idle_hours(timestamp, **options):
        log = pd.DataFrame({"case": ["a"], "activity": "Receive order", "timestamp": timestamp})
        return joint_model.predict(log, as_of="now", **options)["idle_time"][0] / pd.Timedelta("1h")

    event_time = (pd.Timestamp(datetime.now(UTC)) - pd.Timedelta("2h")).floor("s").tz_convert("Asia/Tokyo")
    set_time_zone("JST-9")
    timestamps = [event_time.tz_convert("America/Lima"), event_time.tz_localize(None)]
    assert list(map(get_idle_hours, timestamps)) == pytest.approx([2, 2], abs=0.05)
    assert get_idle_hours(int(event_time.timestamp()), date_format="unix") == pytest.approx(2, abs=0.05)
    set_time_zone("UTC")
    with pytest.raises(sennbench.InputError, match="set the environment variable TZ"):
        get_idle_hours(event_time.tz_localize(None))


def test_every_output_states_the_age(capsys, joint_model, joint_path, tmp_path):
    path = save_csv(make_export(TODAY), tmp_path / "log.csv")
    assert set(joint_model.predict(path, as_of="2024-03-30")["model_age_days"]) == {30}
    arguments = ["explain", joint_path, path, "--as-of", "2026-02-28"]
    assert "The model is 730 days old: it learned from events up to 2024-02-29" in run_cli(capsys, *arguments).stdout
    result = run_cli(capsys, *arguments, "--format", "json")
    assert json.loads(result.stdout)[0]["model_age_days"] == 730 and "bench check" in result.stderr
    assert "730 days" in run_cli(capsys, *arguments, "--format", "html").stdout
    assert "events up to 2024-02-29" in run_cli(capsys, "rules", joint_path).stdout
    assert "2024-02-29" in run_cli(capsys, "rules", joint_path, "--format", "html").stdout
    assert joint_model.rules()["model_age_days"].min() > 730


def test_model_of_another_process_is_refused_and_stale(capsys, joint_model, joint_path, tmp_path):
    tickets = save_csv(generate_ticket_frame(30, 0), tmp_path / "tickets.csv")
    result = run_cli(capsys, "explain", joint_path, tickets)
    assert (result.exit_code, result.stdout) == (1, "") and "trained on another process" in result.stderr
    result = run_cli(capsys, "check", joint_path, tickets)
    assert result.exit_code == 3 and "another process" in result.stdout and "Assign" in result.stdout
    reversed_steps = ORDERS.assign(
        activity=ORDERS.groupby("case")["activity"].transform(lambda steps: steps.values[::-1])
    )
    with pytest.raises(sennbench.InputError, match="100% of the log's steps"):
        joint_model.predict(reversed_steps)


@pytest.mark.parametrize(
    ("drift", "metric"),
    [
        ("None (false alarms)", None),
        ("Waits twice as long", "wait_over_median"),
        ("Two steps swapped", "accuracy"),
        ("One step renamed", "unseen_activity_share"),
    ],
)
def test_check_flags_only_a_planted_drift(capsys, joint_path, tmp_path, drift, metric):
    path = save_csv(make_export("2024-04-05", DRIFTS[drift](ORDERS, TRAINING_END)), tmp_path / "log.csv")
    result = run_cli(capsys, "check", joint_path, path, "--format", "json")
    rows = {row["metric"]: row for row in json.loads(result.stdout)}
    assert result.exit_code == (3 if metric else 0)
    assert rows[metric]["is_worse"] if metric else rows["brier"]["is_worse"] is False
    assert min(rows["brier"][name] for name in ("value", "baseline", "at_training")) > 0
    assert rows["brier"]["unseen_activities"] == (["Box"] if "renamed" in drift else [])


def test_check_says_when_it_cannot_score(joint_model):
    export = make_export(TODAY)
    only_open = export[~export["case"].isin(export.query("activity == 'Close'")["case"])]
    old_model = sennbench.load(FIXTURES / "format_2" / "rules.model")
    results = {
        "no event after": joint_model.check(make_export(TRAINING_END)),
        "0 later events": joint_model.check(export[:0]),
        "Export the finished cases too": joint_model.check(only_open),
        "older sennbench": old_model.check(FIXTURES / "format_2" / "running.csv"),
    }
    assert [message for message, result in results.items() if result.is_stale or message not in str(result)] == []
    assert "later event" not in str(results["older sennbench"])  # it has no training date
