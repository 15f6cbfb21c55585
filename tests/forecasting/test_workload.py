"""Workload forecasts, on a generated process whose future is known."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from support import FIXTURES, make_orders_frame, run_cli

import sennbench
from sennbench.models.data import DAY
from sennbench.models.simulation.count_ranges import CountMoments, fit_relative_errors
from sennbench.models.simulation.weekly_clocks import WeeklyClocks

CASES_PER_DAY = 8
FRIDAY_EVENING = pd.Timestamp("2024-05-10 18:00")
HOSTILE_TEAM = "<img src=x onerror=alert(1)>"


def make_ticket_frame(holidays=()):
    """A ticket opens on a weekday and is reviewed on the next. Every other one is closed ten business days later."""
    rng = np.random.default_rng(0)
    days = pd.bdate_range("2024-01-01", "2024-06-28", freq="C", holidays=list(holidays)).repeat(CASES_PER_DAY)
    cases = np.arange(len(days))
    is_accepted = cases % 2 == 0
    steps = [("Open", 0, True), ("Review", 1, True), ("Reject", 2, ~is_accepted), ("=Close", 11, is_accepted)]
    parts = []
    for activity, lag, mask in steps:
        dates = pd.DatetimeIndex(np.busday_offset(days.to_numpy("datetime64[D]"), lag, holidays=list(holidays)))
        times = dates + pd.to_timedelta(rng.integers(9 * 60, 17 * 60, len(days)), unit="min")
        teams = np.where(cases % CASES_PER_DAY < 2, HOSTILE_TEAM, "south")
        part = pd.DataFrame({"case": cases, "activity": activity, "timestamp": times, "team": teams})
        parts.append(part[np.broadcast_to(mask, len(part))])
    return pd.concat(parts).sort_values("timestamp", ignore_index=True)


@pytest.fixture(scope="module")
def tickets():
    return make_ticket_frame()


@pytest.fixture(scope="module")
def export(tickets):
    return tickets[tickets["timestamp"] <= FRIDAY_EVENING]


@pytest.fixture(scope="module")
def ticket_model(export):
    return sennbench.fit(export, predict="reaches:Reject", quiet=True)


@pytest.fixture(scope="module")
def files(ticket_model, export, tmp_path_factory):
    directory = tmp_path_factory.mktemp("workload")
    ticket_model.save(directory / "tickets.model")
    export.to_csv(directory / "tickets.csv", index=False)
    return directory / "tickets.model", directory / "tickets.csv"


def get_expected_counts(table):
    return table.groupby("activity")["expected"].sum()


def test_forecast_matches_the_future_of_the_cases_that_have_begun(ticket_model, export, tickets):
    table = ticket_model.forecast(export, horizon="7d", as_of=FRIDAY_EVENING).set_index("activity")
    is_inside = tickets["timestamp"].between(FRIDAY_EVENING, FRIDAY_EVENING + pd.Timedelta(days=7))
    observed = tickets[is_inside & tickets["case"].isin(export["case"])]["activity"].value_counts()
    observed["(end of case)"] = observed["Reject"] + observed["=Close"]
    assert set(table.index) == set(observed.index)  # no "Open": new cases are not counted
    assert table["expected"].to_dict() == pytest.approx(observed.to_dict(), rel=0.15)
    assert observed[table.index].between(table["low"], table["high"]).all()


def test_no_work_is_expected_over_the_weekend(ticket_model, export):
    weekend, monday = (ticket_model.forecast(export, horizon, as_of=FRIDAY_EVENING) for horizon in ("2d", "3d"))
    assert weekend["expected"].sum() < 1
    assert get_expected_counts(monday)["Review"] == pytest.approx(CASES_PER_DAY, abs=1.5)


def test_holiday_postpones_the_work_to_the_next_business_day(ticket_model, export):
    monday, tuesday = (
        ticket_model.forecast(export, horizon, as_of=FRIDAY_EVENING, holidays=["2024-05-13"])
        for horizon in ("3d", "4d")
    )
    expected = get_expected_counts(ticket_model.forecast(export, "3d", as_of=FRIDAY_EVENING))
    assert monday["expected"].sum() < 1
    assert get_expected_counts(tuesday).to_dict() == pytest.approx(expected.to_dict(), abs=1.5)


def test_holidays_of_training_are_saved_and_do_not_lengthen_the_waits(tmp_path):
    holidays = [*pd.date_range("2024-04-01", "2024-05-06", freq="W-MON").strftime("%F"), "2024-05-14"]
    frame = make_ticket_frame(holidays)
    export = frame[frame["timestamp"] <= FRIDAY_EVENING]
    sennbench.fit(export, holidays=holidays, quiet=True).save(tmp_path / "model")
    model = sennbench.load(tmp_path / "model")
    for day_count in (3, 4, 7):
        is_inside = frame["timestamp"].between(FRIDAY_EVENING, FRIDAY_EVENING + pd.Timedelta(days=day_count))
        observed = frame[is_inside & frame["case"].isin(export["case"])]["activity"].value_counts()
        expected = get_expected_counts(model.forecast(export, f"{day_count}d", as_of=FRIDAY_EVENING))
        assert expected[observed.index].to_dict() == pytest.approx(observed.to_dict(), abs=2)


def test_clocks_stop_on_holidays_and_are_invertible_on_other_days():
    rng = np.random.default_rng(0)
    clocks = WeeklyClocks(rng.uniform(0.1, 1, (3, 168)), holidays=(4.0 * DAY, 5.0 * DAY, 12.0 * DAY))
    indices, times = rng.integers(3, size=500), rng.uniform(0, 21 * DAY, 500)
    is_holiday = np.isin(times // DAY, [4, 5, 12])
    operational_times = clocks.to_operational(indices, times)
    resume_times = np.where(times < 12 * DAY, 6.0, 13.0) * DAY
    assert operational_times[is_holiday] == pytest.approx(clocks.to_operational(indices, resume_times)[is_holiday])
    assert clocks.to_local(indices, operational_times)[~is_holiday] == pytest.approx(times[~is_holiday])


def test_idle_time_decides_which_cases_move_within_the_horizon(ticket_model, export):
    reviews = export[export["activity"] == "Review"].set_index("case")["timestamp"]

    def forecast_closures(first_day, last_day):
        cases = reviews.index[reviews.between(first_day, last_day) & (reviews.index % 2 == 0)]
        table = ticket_model.forecast(export[export["case"].isin(cases)], "7d", as_of=FRIDAY_EVENING)
        return get_expected_counts(table).get("=Close", 0) / len(cases)

    assert forecast_closures("2024-04-29", "2024-05-03") > 0.9
    assert forecast_closures("2024-05-07", "2024-05-09") < 0.1


def test_export_of_only_the_open_cases_gives_the_same_forecast(ticket_model, export):
    finished = export.loc[export["activity"].isin(["Reject", "=Close"]), "case"]
    whole, only_open = (
        get_expected_counts(ticket_model.forecast(frame, as_of=FRIDAY_EVENING))
        for frame in (export, export[~export["case"].isin(finished)])
    )
    assert only_open.to_dict() == pytest.approx(whole.to_dict(), abs=0.4)


def test_source_status_excludes_the_closed_cases(ticket_model, export):
    finished = export.loc[export["activity"].isin(["Reject", "=Close"]), "case"]
    statuses = np.where((export["team"] == "south") & ~export["case"].isin(finished), "open", "closed")
    table = ticket_model.forecast(export.assign(state=statuses), by="team", open_if="state=open")
    assert set(table["team"]) == {"south"}


def test_groups_add_up_and_a_saved_model_repeats_the_result(ticket_model, export, files):
    table = ticket_model.forecast(export, by="team", seed=3)
    whole = get_expected_counts(ticket_model.forecast(export, seed=3))
    assert get_expected_counts(table).to_dict() == pytest.approx(whole.to_dict(), abs=0.11)
    assert table.groupby("team")["expected"].sum().pipe(lambda totals: totals["south"] / totals[HOSTILE_TEAM]) > 2.5
    pd.testing.assert_frame_equal(table, sennbench.load(files[0]).forecast(files[1], by="team", seed=3))


def test_open_case_after_an_unseen_activity_is_reported_as_not_counted(ticket_model, export):
    row = {"case": 99_999, "activity": "Escalate", "timestamp": FRIDAY_EVENING, "team": "south"}
    with pytest.warns(UserWarning, match="Not counted: 1 open case, such as '99999'"):
        ticket_model.forecast(pd.concat([export, pd.DataFrame([row])]))


def test_empty_export_gives_an_empty_forecast(ticket_model, export):
    table = ticket_model.forecast(export[:0], by="team")
    assert table.empty and list(table)[:5] == ["team", "activity", "expected", "low", "high"]


def test_command_writes_each_format_and_says_that_new_cases_are_not_counted(capsys, files, tmp_path):
    assert "have not begun yet are not counted" in run_cli(capsys, "forecast", *files).stdout
    result = run_cli(capsys, "forecast", *files, "--format", "json")
    assert "are not counted" in result.stderr
    expected = pd.DataFrame(json.loads(result.stdout))[["activity", "expected", "low", "high"]]
    for suffix, read in (("xlsx", partial(pd.read_excel, engine="openpyxl")), ("parquet", pd.read_parquet)):
        run_cli(capsys, "forecast", *files, "--out", path := tmp_path / f"work.{suffix}")
        pd.testing.assert_frame_equal(read(path)[list(expected)], expected, check_dtype=False)
    assert "'=Close" in run_cli(capsys, "forecast", *files, "--format", "csv").stdout


def test_page_draws_bars_to_scale_and_keeps_names_as_text(capsys, files, tmp_path, open_page):
    run_cli(capsys, "forecast", *files, "--by", "team", "--out", path := tmp_path / "work.html")
    page = open_page(path, 360)
    assert HOSTILE_TEAM in page.locator("h2").last.inner_text() and not page.locator("img").count()
    counts = np.array(page.locator("tbody td:nth-child(2)").all_inner_texts(), float)
    widths = np.array([bar.bounding_box()["width"] for bar in page.locator(".bar").all()])
    assert widths / widths.max() == pytest.approx(counts / counts.max(), abs=0.04)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--horizon soon", "--horizon soon is not a calendar duration"),
        ("--horizon 0d", "shorter than one second"),
        ("--horizon 400d", "longer than the training log"),
        ("--by desk", "--by desk is not a column"),
        ("--as-of last-event", "a horizon needs one start"),
    ],
)
def test_invalid_argument_is_named(capsys, files, arguments, cause):
    result = run_cli(capsys, "forecast", *files, *arguments.split())
    assert result.exit_code == 1 and cause in result.stderr


def test_model_without_a_workload_model_says_why():
    with pytest.raises(sennbench.InputError, match="train it again"):
        sennbench.load(FIXTURES / "format_2" / "rules.model").forecast(FIXTURES / "format_2" / "running.csv")
    untimed = make_orders_frame().drop(columns="timestamp")
    with pytest.raises(sennbench.InputError, match="needs timestamps"):
        sennbench.fit(untimed, quiet=True).forecast(untimed)


def test_backtest_baseline_repeats_the_previous_week_and_so_misses_a_surge(tickets):
    def backtest(frame):
        return sennbench.backtest(frame, horizon="7d", cutoffs=FRIDAY_EVENING, quiet=True).attrs["pooled"]

    assert backtest(tickets)["count_error"]["baseline"] == 0
    opened = tickets[tickets["activity"] == "Open"].set_index("case")["timestamp"]
    surge = tickets[tickets["case"].isin(opened.index[opened.between("2024-05-10", "2024-05-11")])]
    copies = [surge.assign(case=surge["case"] + 10_000 * index) for index in range(1, 9)]
    score = backtest(pd.concat([tickets, *copies]))["count_error"]
    assert score["value"] < 0.15 and score["baseline"] > 0.5


def test_backtest_refuses_a_cutoff_whose_horizon_passes_the_end_of_the_log(tickets):
    with pytest.raises(sennbench.InputError, match="leaves less than the horizon of 7 days"):
        sennbench.backtest(tickets, horizon="7d", cutoffs="2024-07-12", quiet=True)


@pytest.mark.parametrize("shock_deviation", [0, 0.3])
def test_range_covers_new_counts_whatever_the_model_error(shock_deviation):
    rng = np.random.default_rng(0)

    def draw_counts(origin_count):
        means = np.full((origin_count, 20), 400.0)
        return CountMoments(means, means), rng.poisson(means * rng.lognormal(0, shock_deviation, means.shape))

    errors = fit_relative_errors(*draw_counts(16))
    forecasts, observed = draw_counts(200)
    low, high = forecasts.compute_ranges(errors[:, None])
    assert 0.75 < ((low <= observed) & (observed <= high)).mean() < 0.9
