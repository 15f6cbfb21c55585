"""`sennbench.backtest` and `bench backtest`."""

import io
import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from support import run_cli
from synthetic_logs import START, make_claims_frame, make_escalations_frame, make_frame, truncate_frame
lazy from sklearn.tree import DecisionTreeClassifier

import sennbench
from sennbench import InputError
from sennbench.forecasting import TrainingRequest, run_backtests
from sennbench.forecasting import render_backtest as render_results
from sennbench.forecasting.backtest_report import build_calibration_plots
from sennbench.models.utils import ParameterError
from sennbench.settings import Settings
from sennbench.workers.progress import Progress

ESCALATIONS = make_escalations_frame(600)
CUTOFF = START + pd.Timedelta(days=100)
COLUMNS = ["cutoff", "metric", "value", "baseline", "cases", "unknown"]
HOSTILE_NAME = "<img src=x>\x1b[31m.csv"


def run_on_frame(frame, task_spec, cutoffs=(), model="rules", log_name="", **options):
    request = TrainingRequest.parse(log_name, task_spec, model, Settings(), job_count=1)
    return run_backtests(sennbench.read_log(frame, **options), request, Progress(quiet=True), cutoffs)[task_spec]


def render_backtest(result, output_format):
    return render_results({result.pooled.task.spec: result}, output_format)


@cache
def get_result(task_spec):
    return run_on_frame(ESCALATIONS, task_spec, log_name=HOSTILE_NAME)


@pytest.fixture
def run_command(capsys, tmp_path):
    ESCALATIONS.to_csv(path := tmp_path / "log.csv", index=False)
    return lambda *options: run_cli(capsys, "backtest", path, *options)


def test_default_cutoffs_are_quantiles_of_the_case_starts():
    table = get_result("late:18d").to_frame()
    assert list(table) == COLUMNS and not table.duplicated(["cutoff", "metric"]).any()
    assert (table["cutoff"].unique() - START).days.tolist() == [75, 90, 105, 120]
    briers = table.query("metric == 'brier'")
    pooled = table.attrs["pooled"]["brier"]
    assert pooled["cases"] == briers["cases"].sum()
    assert pooled["value"] == pytest.approx(np.average(briers["value"], weights=briers["cases"]))


def test_scores_are_those_of_a_model_that_is_trained_on_the_truncated_log():
    table = sennbench.backtest(ESCALATIONS, predict="late:18d", cutoffs=CUTOFF, quiet=True).set_index("metric")
    export = truncate_frame(ESCALATIONS, 100)
    rows = sennbench.fit(export, predict="late:18d", quiet=True).predict(export).set_index("case")
    rows = rows.query("status in ('running', 'overdue') and last_activity == 'Request'")
    is_late = ESCALATIONS.groupby("case").size()[rows.index] == 3
    assert table.loc["brier", "cases"] == len(rows) and (table["unknown"] == 0).all()
    assert table.loc["brier", "value"] == pytest.approx(((rows["probability"] - is_late) ** 2).mean(), abs=1e-4)
    assert table.loc["real_rate", "value"] == pytest.approx(is_late.mean())
    assert table.loc[["open_precision", "open_recall"], "value"].tolist() == [1, 1]


def test_cases_that_are_still_open_at_the_end_of_the_log_are_counted_as_unknown():
    frame = truncate_frame(make_claims_frame(2000, days=200), 200)
    cutoff = START + pd.Timedelta(days=150)
    table = sennbench.backtest(frame, predict="reaches:Reject", cutoffs=[cutoff], attributes="amount", quiet=True)
    cases = frame.groupby("case").agg(start=("timestamp", "first"), last_activity=("activity", "last"))
    assert set(table["unknown"]) == {len(cases.query("start <= @cutoff and last_activity == 'Check'"))} != {0}


def test_model_beats_the_baseline_where_an_attribute_decides():
    cases = [(day, [("Open", 0), ("Pay" if day % 2 else "Reject", 20.5)], {"desk": day % 2}) for day in range(300)]
    table = sennbench.backtest(make_frame(cases), predict="reaches:Reject", attributes="desk:known", quiet=True)
    brier = table.attrs["pooled"]["brier"]
    assert brier["value"] < 0.05 and brier["baseline"] == pytest.approx(0.25, abs=0.01)


@pytest.mark.parametrize(
    ("task_spec", "name"),
    [
        ("next-activity", "rules"),
        ("late:30d", "rules"),
        ("remaining-time", "boosted"),
        ("reaches:Reject", "scikit-learn"),
    ],
)
def test_events_after_the_cutoff_change_no_forecast(task_spec, name):
    frame = make_claims_frame(700, days=200)
    frame["desk"] = np.where(frame["amount"] < 1000, "north", "south")
    cutoff = START + pd.Timedelta(days=140)
    is_later = frame["timestamp"] > cutoff
    changed = frame.copy()
    changed.loc[is_later, "activity"] = frame["activity"].replace(
        {"Pay": "Reject", "Reject": "Appeal", "Check": "Audit"}
    )
    changed.loc[is_later, "timestamp"] += pd.Timedelta(days=37)
    is_new_case = frame.groupby("case")["timestamp"].transform("first") > cutoff
    changed.loc[is_new_case, "desk"] = "east"
    changed.loc[is_new_case, "amount"] *= 100
    model = DecisionTreeClassifier(min_samples_leaf=30) if name == "scikit-learn" else name
    expected, actual = (
        run_on_frame(events, task_spec, [cutoff], model, attributes=["amount:known", "desk:known"]).pooled.scored
        for events in (frame, changed)
    )
    pd.testing.assert_frame_equal(actual.model, expected.model, check_exact=True)
    pd.testing.assert_frame_equal(actual.baseline, expected.baseline, check_exact=True)
    assert not actual.truth["label"].equals(expected.truth["label"])


@pytest.mark.parametrize(
    ("cutoff", "problem"),
    [
        ("01/02/2022", "is not a time such as 2024-05-01 or '2024-05-01 14:30'$"),
        ("last-event", "is not a time"),
        (5, "is not a time"),
        ("2022-03-01T00:00+01:00", "has a time zone"),
        ("2021-01-01", "is too early to train on: the log runs from 2022-01-03"),
        ("2022-01-03 12:00", "is too early to train on: by then, .* 3 cases"),
        ("2022-01-20", "is too early to train on: by then, .*0 positive"),
        ("2030-01-01", "leaves no later event"),
    ],
)
def test_bad_cutoff_is_rejected(cutoff, problem):
    with pytest.raises(ParameterError, match=f"cutoffs=.* {problem}"):
        sennbench.backtest(ESCALATIONS, predict="late:18d", cutoffs=[cutoff], quiet=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"timestamp": "none"}, "a backtest needs timestamps"),
        ({"predict": "reaches:Escalat"}, "^predict='reaches:Escalat' names an activity that is not in the log"),
        ({"end_activities": "Clos"}, "^end_activities='Clos' is not in the log"),
    ],
)
def test_error_that_no_cutoff_causes_is_reported_as_such(options, message):
    with pytest.raises(InputError, match=message):
        sennbench.backtest(ESCALATIONS, quiet=True, **options)


def test_default_cutoff_that_is_too_early_is_skipped_with_a_note():
    def rename_until(days):
        is_early = ESCALATIONS["timestamp"] < START + pd.Timedelta(days=days)
        return ESCALATIONS.assign(
            activity=ESCALATIONS["activity"].mask(is_early & (ESCALATIONS["activity"] == "Grant"), "Allow")
        )

    result = run_on_frame(rename_until(110), "reaches:Grant")
    assert len(result.evaluations) == 1 and len(result.notes) == 3
    assert "Skipped the cutoff 2022-03-19 00:00, which is too early" in render_backtest(result, "text")
    with pytest.raises(InputError, match="no default cutoff has enough training data; name a later one"):
        run_on_frame(rename_until(130), "reaches:Grant")


def test_cutoffs_are_sorted_and_take_the_zone_of_the_log():
    frame = ESCALATIONS.assign(timestamp=ESCALATIONS["timestamp"].dt.tz_localize("+09:00"))
    table = sennbench.backtest(frame, cutoffs=["2022-04-02", "2022-04-01", "2022-03-31T15:00Z"], quiet=True)
    assert [cutoff.isoformat() for cutoff in table["cutoff"].unique()] == [
        f"2022-04-0{day}T00:00:00+09:00" for day in (1, 2)
    ]


@pytest.mark.parametrize("task_spec", ["next-activity", "late:18d", "remaining-time"])
def test_cutoff_without_open_cases_gives_empty_scores_in_every_format(task_spec):
    later = make_escalations_frame(5, seed=1)
    later = later.assign(case="later " + later["case"], timestamp=later["timestamp"] + pd.Timedelta(days=300))
    result = run_on_frame(pd.concat([ESCALATIONS, later]), task_spec, [START + pd.Timedelta(days=250)])
    assert all("No open case has a known outcome" in render_backtest(result, name) for name in ("text", "html"))
    assert {(row["value"], row["cases"]) for row in json.loads(render_backtest(result, "json"))} == {(None, 0)}


@pytest.mark.parametrize("task_spec", ["next-activity", "late:18d", "remaining-time"])
def test_text_defines_every_metric_and_json_and_csv_hold_the_table(task_spec):
    result = get_result(task_spec)
    text = render_backtest(result, "text")
    assert "\x1b" not in text and "the task defines" not in text and "Outcome unknown" in text
    assert "All cutoffs" in text and text.count("\nWait: range coverage") == 2
    expected = result.to_frame()
    for table in (
        pd.read_csv(io.StringIO(render_backtest(result, "csv"))),
        pd.DataFrame(json.loads(render_backtest(result, "json"))),
    ):
        assert list(table) == COLUMNS and pd.to_datetime(table["cutoff"]).tolist() == expected["cutoff"].tolist()
        np.testing.assert_allclose(table[COLUMNS[2:]], expected[COLUMNS[2:]], rtol=1e-5)


def test_calibration_points_agree_with_the_metrics():
    pooled = get_result("late:18d").pooled
    score = pooled.scores["calibration_error"]
    for points, expected in zip(build_calibration_plots(pooled)[0].series.values(), score[:2], strict=True):
        stated, observed, counts = np.array(points).T
        assert counts.sum() == score.cases and np.average(abs(stated - observed), weights=counts) == pytest.approx(
            expected
        )
    pooled = get_result("remaining-time").pooled
    low, median, high = build_calibration_plots(pooled)[0].series["model"]
    assert (low.stated, median.stated, high.stated) == (0.1, 0.5, 0.9)
    assert high.observed - low.observed == pytest.approx(pooled.scores["range_coverage"].value, abs=0.02)


def test_page_is_self_contained_escaped_and_fits_a_phone(open_page, tmp_path):
    (path := tmp_path / "page.html").write_text(render_backtest(result := get_result("late:18d"), "html"))
    page = open_page(path, 380)
    assert r"<img src=x>\x1b[31m.csv" in page.inner_text("h1") and page.locator("img").count() == 0
    brier = result.pooled.scores["brier"]
    assert f"{brier.value:.3f} ({brier.baseline:.3f})" in page.inner_text(".scores")
    assert (
        page.locator("svg").count() == 2
        and page.locator("svg .point").count() == page.locator("figure tbody tr").count()
    )


@pytest.mark.parametrize(
    ("name", "start"), [("a.txt", "Backtest of"), ("a.csv", "cutoff,"), ("a.json", "["), ("a.html", "<!")]
)
def test_previous_output_is_replaced_and_a_foreign_file_is_not(run_command, tmp_path, name, start):
    options = ["--cutoff", "2022-03-01", "--out", path := tmp_path / name]
    assert [run_command(*options).exit_code for _ in range(2)] == [0, 0] and path.read_text().startswith(start)
    path.write_text(content := start + " my notes\n")
    assert "would overwrite" in run_command(*options).stderr and path.read_text() == content


def test_command_names_its_flag_in_an_error(run_command):
    result = run_command("--cutoff", "2022-03-01", "--cutoff", "soon")
    assert result.exit_code == 1 and result.stderr.startswith("error: --cutoff soon is not a time")
