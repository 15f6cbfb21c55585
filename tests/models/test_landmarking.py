"""Risk sets, imputation, prediction points and the status model, on waits whose distribution is known."""

import numpy as np
import pytest
from synthetic_logs import make_frame, make_tickets_frame, truncate_frame

import sennbench
from sennbench.models.data import DAY
from sennbench.models.landmarking import SurvivalAnalysis
from sennbench.models.landmarking.imputation import impute_futures
from sennbench.models.landmarking.prediction_points import sample_points
from sennbench.models.survival import CaseStatus
from sennbench.models.tasks import parse_task


def fit_analysis(frame):
    log = sennbench.read_log(frame)
    return SurvivalAnalysis.fit_by_activity(log, [], int(log.timestamps.max()))


@pytest.fixture(scope="module")
def censored():
    """The wait after Open is uniform over 0 to 60 days, and the export is after 100 days: 30% are censored."""
    rng = np.random.default_rng(100)  # with the imputation's seed, a case's donor would correlate with its wait
    cases = [(index / 30, [("Open", 0), ("Close", rng.uniform(0, 60))], {}) for index in range(3000)]
    return fit_analysis(truncate_frame(make_frame(cases), 100))


@pytest.fixture(scope="module")
def tickets():
    return fit_analysis(truncate_frame(make_tickets_frame(), 400))


def make_points(analysis, activity, idle_days):
    (code,) = analysis.log.find_activity_codes(activity)
    end_index = np.flatnonzero(analysis.log.activity_codes == code)[0]
    return analysis.prefixes.with_ends(np.full(len(idle_days), end_index), DAY * np.array(idle_days, float))


def test_masses_are_the_weighted_kaplan_meier_estimate(censored):
    first_events = censored.log.case_offsets[:-1]
    durations = censored.risk_sets.visits.durations[first_events]
    weights = censored.risk_sets.visits.weights[first_events]
    is_observed = censored.log.has_next_event[first_events]
    for limit in DAY * np.array([10, 30, 50]):
        times = np.unique(durations[is_observed & (durations <= limit)])
        hazards = [weights[is_observed & (durations == t)].sum() / weights[durations >= t].sum() for t in times]
        mass = censored.risk_sets.masses[first_events][durations <= limit].sum()
        assert mass == pytest.approx(1 - np.prod(1 - np.array(hazards)))
        assert mass == pytest.approx(limit / (60 * DAY), abs=0.03)
    assert (durations[is_observed] <= 30 * DAY).mean() > 0.57  # without the censored visits, it is biased


def test_imputation_reproduces_the_kaplan_meier_estimate(censored):
    first_events = censored.log.case_offsets[:-1]
    visits = censored.risk_sets.visits
    logs = [impute_futures(censored.risk_sets, censored.prefixes, np.random.default_rng(seed))[0] for seed in range(10)]
    waits = np.array([np.where(log.lengths > 1, log.waiting_times[log.case_offsets[:-1]], np.inf) for log in logs])
    for limit in DAY * np.array([10, 30, 50]):
        expected = censored.risk_sets.masses[first_events][visits.durations[first_events] <= limit].sum()
        actual = np.average((waits <= limit).mean(axis=0), weights=visits.weights[first_events])
        assert actual == pytest.approx(expected, abs=0.01)


def test_imputation_keeps_real_events_and_adds_events_only_after_the_export(tickets):
    log = tickets.log
    completed, is_real = impute_futures(tickets.risk_sets, tickets.prefixes, np.random.default_rng(0))
    np.testing.assert_array_equal(completed.timestamps[is_real], log.timestamps)
    np.testing.assert_array_equal(completed.activity_codes[is_real], log.activity_codes)
    assert (~is_real).sum() > 40 and completed.timestamps[~is_real].min() > log.timestamps.max()
    variants = set(completed.to_frame().groupby("case")["activity"].agg(tuple))
    assert variants == {("Open", "Remind"), ("Open", "Remind", "Close")}


def test_points_are_uniform_over_the_open_time_after_one_at_idle_time_zero(tickets):
    prefixes = tickets.prefixes[:3000]
    open_times = np.tile([0.0, 5, 25], 1000)
    points = sample_points(prefixes, open_times, 10, np.random.default_rng(0))
    np.testing.assert_array_equal(points.ends[points.idle_times == 0], prefixes.ends)
    rows = np.searchsorted(prefixes.ends, points.ends)[points.idle_times > 0]
    fractions = points.idle_times[points.idle_times > 0] / open_times[rows]
    assert np.bincount(rows % 3) / 1000 == pytest.approx([0, 0.5, 2.5], abs=0.05)
    assert fractions.max() <= 1 and np.quantile(fractions, [0.1, 0.5, 0.9]) == pytest.approx([0.1, 0.5, 0.9], abs=0.03)


@pytest.mark.parametrize("is_refined", [False, True])
def test_move_probability_and_status_follow_the_mixture_cure_model(tickets, is_refined):
    """After Remind, three quarters close uniformly over 1 to 10 days, so the odds are even after 7 days."""
    status_model = (tickets.refine() if is_refined else tickets).status_model
    state = status_model.get_state(make_points(tickets, "Remind", [0, 5.5, 8.5, 30]))
    assert state.move_probabilities == pytest.approx([0.75, 0.6, 1 / 3, 0], abs=0.06)
    assert list(state.statuses) == [CaseStatus.RUNNING] * 2 + [CaseStatus.DORMANT] * 2
    assert status_model.get_state(make_points(tickets, "Close", [0])).is_completed.all()


def test_waiting_interval_is_conditioned_on_the_idle_time_and_extrapolated(censored):
    state = censored.status_model.get_state(make_points(censored, "Open", [0, 40, 100, 10_000]))
    intervals = censored.status_model.curves.predict_intervals(state.strata, state.idle_times) / DAY
    np.testing.assert_allclose(intervals[:2], [[6, 30, 54], [42, 50, 58]], atol=2)
    assert (np.diff(np.column_stack([state.idle_times / DAY, intervals])) > 0).all()


def test_late_risk_of_a_risk_set_is_the_conditional_survival(censored):
    task = censored.build_dataset(parse_task("late:45d"), np.random.default_rng(0)).task
    state = censored.status_model.get_state(make_points(censored, "Open", [0, 30, 40]))
    risks = censored.fit_outcomes(task).predict_proba(task, state)[:, 1]
    assert risks == pytest.approx([15 / 60, 15 / 30, 15 / 20], abs=0.05)
    assert task.base_rate == pytest.approx(0.25, abs=0.03)
