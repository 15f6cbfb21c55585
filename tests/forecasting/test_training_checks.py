"""Training on filtered exports and on leaking attributes, and with a source status and a case table."""

import io

import numpy as np
import pandas as pd
import pytest
from support import run_cli

import sennbench
from sennbench.forecasting.training_checks import prepare_training_log
from sennbench.logs.demo import generate_demo_export
from sennbench.models.tasks import parse_task
from sennbench.models.utils import InputError

pytestmark = pytest.mark.usefixtures("small_holdout")

EXPORT = generate_demo_export()
CASES = EXPORT.groupby("case")
STARTS = CASES["timestamp"].transform("min")
IS_CLOSED = CASES["activity"].transform("last") == "Close"
WINDOW_START = pd.Timestamp("2024-06-01")
WINDOW = EXPORT[EXPORT["timestamp"] >= WINDOW_START]
DURATION_DAYS = (CASES["timestamp"].transform("max") - STARTS) / pd.Timedelta(days=1)
HAS_FEE = EXPORT["activity"].eq("Charge late fee").groupby(EXPORT["case"]).transform("any")
SECOND_ACTIVITIES = CASES["activity"].shift(-1).groupby(EXPORT["case"]).transform("first")


def prepare_log(frame, task_spec, **options):
    return prepare_training_log(sennbench.read_log(frame, **options), [parse_task(task_spec)], ())


def write_csv(frame, path):
    frame.to_csv(path, index=False)
    return path


def explain_to_frame(capsys, *arguments):
    result = run_cli(capsys, "explain", *arguments, "--format", "csv")
    assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout)).set_index("case"), result.stderr


@pytest.fixture(scope="module")
def clean_model():
    return sennbench.fit(EXPORT, predict="late:15d", quiet=True)


def test_window_is_learned_as_the_cases_that_started_in_it():
    log = prepare_log(WINDOW, "late:15d")
    assert log.digest == sennbench.read_log(EXPORT[STARTS >= WINDOW_START]).digest
    assert len(prepare_log(WINDOW, "late:15d", skip_checks="truncation").case_ids) == WINDOW["case"].nunique()


def test_risks_from_window_are_close_to_those_from_clean_export(clean_model, tmp_path, capsys):
    path = write_csv(WINDOW, tmp_path / "window.csv")
    result = run_cli(capsys, "train", path, "--predict", "late:15d", "--out", tmp_path / "model")
    assert result.exit_code == 0 and "truncated cases are left out" in result.stderr
    models = (sennbench.load(tmp_path / "model"), clean_model)
    risks, expected = (model.predict(EXPORT[~IS_CLOSED])["probability"] for model in models)
    assert risks.mean() == pytest.approx(expected.mean(), abs=0.05)


def test_backtest_leaves_out_truncated_cases():
    options = {"predict": "late:15d", "cutoffs": "2024-08-01", "quiet": True}
    expected = sennbench.backtest(EXPORT[STARTS >= WINDOW_START], **options)
    pd.testing.assert_frame_equal(sennbench.backtest(WINDOW, **options), expected)


def test_window_with_too_few_whole_cases_is_refused():
    whole_case_ids = EXPORT["case"][STARTS >= WINDOW_START].unique()
    frame = WINDOW[~WINDOW["case"].isin([*whole_case_ids[:100], *whole_case_ids[112:]])]
    with pytest.raises(InputError, match=r"too few whole cases remain.*--skip-checks truncation"):
        prepare_log(frame, "late:15d")


def test_explain_warns_of_exactly_the_open_truncated_cases(clean_model, tmp_path, capsys):
    clean_model.save(tmp_path / "model")
    running = EXPORT[EXPORT["timestamp"] >= (start := pd.Timestamp("2024-09-12"))]
    rows, stderr = explain_to_frame(capsys, tmp_path / "model", write_csv(running, tmp_path / "running.csv"))
    expected = set(EXPORT["case"][STARTS.lt(start) & ~IS_CLOSED]) & set(running["case"])
    assert set(rows.index[rows["explanation"].str.contains("older than it seems")]) == expected
    assert f"hardly ever began: {len(expected)}," in stderr
    assert not clean_model.explain(EXPORT)["explanation"].str.contains("older than it seems").any()


@pytest.mark.parametrize("task_spec", ["late:15d", "remaining-time", "reaches:Charge late fee"])
def test_closed_only_export_is_refused_for_task_that_depends_on_duration(task_spec):
    with pytest.raises(InputError, match=r"only closed cases.*Export every case.*--skip-checks selection"):
        prepare_log(EXPORT[IS_CLOSED], task_spec)


@pytest.mark.parametrize("task_spec", ["next-activity", "reaches:Ship by air"])
def test_closed_only_export_gets_a_note_for_other_tasks(task_spec):
    assert "only closed cases" in prepare_log(EXPORT[IS_CLOSED], task_spec).notes[-1]


@pytest.mark.parametrize("task_spec", ["next-activity", "late:15d", "remaining-time", "reaches:Ship by air"])
def test_open_only_export_is_refused(task_spec):
    with pytest.raises(InputError, match=r"only open cases.*Export every case.*--skip-checks selection"):
        prepare_log(EXPORT[~IS_CLOSED], task_spec)


@pytest.mark.parametrize("command", ["train", "backtest"])
def test_commands_refuse_closed_only_export(command, tmp_path, capsys):
    path = write_csv(EXPORT[IS_CLOSED], tmp_path / "closed.csv")
    result = run_cli(capsys, command, path, "--predict", "late:15d", "--out", tmp_path / "output")
    assert result.exit_code == 1 and "error: --predict late:15d would be biased" in result.stderr
    assert not (tmp_path / "output").exists()


def test_skip_checks_applies_to_a_parsed_log():
    log = sennbench.read_log(EXPORT[IS_CLOSED])
    with pytest.raises(InputError, match="only closed cases"):
        sennbench.fit(log, predict="late:15d", quiet=True)
    assert sennbench.fit(log, predict="late:15d", skip_checks="selection", quiet=True).task.spec == "late:15d"


@pytest.mark.parametrize(
    ("task_spec", "values"),
    [
        ("reaches:Charge late fee", HAS_FEE),
        ("reaches:Charge late fee", HAS_FEE.map({True: 25.0, False: np.nan})),
        ("late:15d", (DURATION_DAYS > 15).where(IS_CLOSED)),
        ("late:15d", DURATION_DAYS.where(IS_CLOSED)),
        ("remaining-time", DURATION_DAYS.where(IS_CLOSED)),
        ("next-activity", SECOND_ACTIVITIES),
    ],
)
def test_leaking_attribute_is_refused_until_confirmed(task_spec, values):
    frame = EXPORT.assign(**{"final note": values, "region": CASES.ngroup() % 4})
    for function in (sennbench.fit, sennbench.backtest):
        with pytest.raises(InputError, match=r"of 'final note' at.*--attribute 'final note:known'$"):
            function(frame, predict=task_spec, attributes=["region", "final note"], quiet=True)
    assert len(prepare_log(frame, task_spec, attributes=["region", "final note:known"]).attributes) == 2


def test_leaking_attribute_is_refused_without_timestamps():
    frame = EXPORT.assign(fee=HAS_FEE).drop(columns="timestamp")
    with pytest.raises(InputError, match="--attribute fee:known"):
        sennbench.fit(frame, predict="reaches:Charge late fee", attributes="fee", quiet=True)


@pytest.mark.parametrize(
    ("task_spec", "has_timestamps"),
    [("next-activity", True), ("late:15d", True), ("next-activity", False), ("reaches:Charge late fee", False)],
)
def test_case_table_and_status_hold_through_train_and_explain(task_spec, has_timestamps, tmp_path, capsys):
    is_open = (~IS_CLOSED).groupby(EXPORT["case"]).first()
    is_open[is_open.index[is_open][:5]] = False  # cancelled without an event
    is_open["order-800"] = True  # reopened without an event
    cases = pd.DataFrame({"Status": np.where(is_open, "Open", "Done"), "Amount": range(len(is_open))}, is_open.index)
    events_path = write_csv(EXPORT if has_timestamps else EXPORT.drop(columns="timestamp"), tmp_path / "events.csv")
    cases_path = write_csv(cases.reset_index(), tmp_path / "cases.csv")
    options = ["--case-table", cases_path, "--attribute", "Amount", "--open-if", "Status=Open", "--predict", task_spec]
    result = run_cli(capsys, "train", events_path, *options, "--out", tmp_path / "model")
    assert result.exit_code == 0 and f"and {is_open.sum()} still open" in result.stderr
    rows, _ = explain_to_frame(capsys, tmp_path / "model", events_path)
    assert rows["status"].isin(["running", "overdue"]).to_dict() == is_open.to_dict()
    rows = sennbench.load(tmp_path / "model").explain(pd.read_csv(events_path), case_table=cases.reset_index())
    assert set(rows["case"][rows["status"].isin(["running", "overdue"])]) == set(is_open.index[is_open])
    rows, _ = explain_to_frame(capsys, tmp_path / "model", events_path, "--open-if", "none")
    assert rows["status"]["order-800"] == "finished"


def test_model_trained_with_case_table_frame_reads_it_again_after_loading(tmp_path):
    cases = pd.DataFrame({"case": EXPORT["case"], "Express": SECOND_ACTIVITIES.eq("Express order")}).drop_duplicates()
    options = {"predict": "reaches:Ship by air", "attributes": "Express:known", "quiet": True}
    sennbench.fit(EXPORT, case_table=cases, **options).save(tmp_path / "model")
    model = sennbench.load(tmp_path / "model")
    rows = model.explain(EXPORT[:40].groupby("case").head(1), case_table=cases, as_of="last-event")
    assert (rows["probability"] > 0.5).tolist() == cases["Express"][: len(rows)].tolist()
    with pytest.raises(InputError, match="Express"):
        model.explain(EXPORT)
