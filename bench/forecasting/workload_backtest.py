"""Scoring of a workload forecast against the events that the log shows within its horizon."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from sennbench.forecasting.backtest_evaluation import MetricScore
from sennbench.models.data import MICROSECONDS_PER_SECOND, Log
from sennbench.models.landmarking import SurvivalAnalysis
from sennbench.models.simulation import WorkloadModel
from sennbench.models.simulation.weekly_clocks import WEEK
from sennbench.presentation.formatting import format_exact_duration

MIN_LARGE_COUNT = 100  # of an activity's real events within the horizon
MIN_RANGE_COUNT = 5  # of its expected events; nearly any range covers a smaller count


@dataclass(frozen=True, eq=False)
class WorkloadEvaluation:
    horizon: float  # seconds
    rows: pd.DataFrame  # one per activity and cutoff: `observed`, `expected`, `low`, `high` and `baseline`
    open_case_count: int

    unknown_count = 0
    method = (
        "At each cutoff, a model was trained on the events up to then, and forecast the work from the open cases.",
        "The baseline repeats the latest such figure: the events that the cases open whole weeks earlier produced.",
    )

    @property
    def subject(self) -> str:
        return f"the workload of the next {format_exact_duration(self.horizon)}"

    @property
    def counts(self) -> dict[str, int]:
        return {
            "Open cases": self.open_case_count,
            "Events that came": int(self.rows["observed"].sum()),
            f"Activities with {MIN_LARGE_COUNT} or more": self.scores["large_count_error"].cases,
            "Ranges scored": self.scores["count_range_coverage"].cases,
        }

    @cached_property
    def scores(self) -> dict[str, MetricScore]:
        rows = self.rows

        def score_errors(part: pd.DataFrame) -> MetricScore:
            if not (total := part["observed"].sum()):
                return MetricScore()
            model, baseline = (
                float((part[name] - part["observed"]).abs().sum() / total) for name in ("expected", "baseline")
            )
            return MetricScore(model, baseline, len(part))

        ranges = rows[rows["expected"] >= MIN_RANGE_COUNT]
        coverage = float(ranges["observed"].between(ranges["low"], ranges["high"]).mean())
        return {
            "count_error": score_errors(rows[rows[["observed", "expected", "baseline"]].any(axis=1)]),
            "large_count_error": score_errors(rows[rows["observed"] >= MIN_LARGE_COUNT]),
            "count_range_coverage": MetricScore(coverage, np.nan, len(ranges)),
        }

    def list_caveats(self) -> list[str]:
        if self.scores["large_count_error"].cases:
            return []
        return [f"No activity had {MIN_LARGE_COUNT} events within the horizon, so much of the error is chance."]

    def pool(self, parts: Sequence[WorkloadEvaluation]) -> WorkloadEvaluation:
        rows = pd.concat([part.rows for part in parts], ignore_index=True)
        return WorkloadEvaluation(self.horizon, rows, sum(part.open_case_count for part in parts))


def _count_events(log: Log, is_ended: np.ndarray, as_of: float, horizon: float) -> np.ndarray:
    """Return (activities + 1,): the events and the ends within `horizon`, of the cases that had begun by `as_of`."""
    assert log.local_timestamps is not None
    times = log.local_timestamps / MICROSECONDS_PER_SECOND
    has_begun = (times[log.case_offsets[:-1]] <= as_of)[log.event_case_indices]
    is_counted = has_begun & (times > as_of) & (times <= as_of + horizon)
    counts = np.bincount(log.activity_codes[is_counted], minlength=len(log.labels))
    return np.append(counts, is_counted[log.last_event_indices[is_ended]].sum())


def find_cutoff_problem(log: Log, timestamp: int, horizon: float) -> str:
    """Return why the cutoff `timestamp` cannot be scored, or an empty string."""
    assert log.timestamps is not None
    span = horizon * MICROSECONDS_PER_SECOND
    if timestamp + span > log.timestamps.max():
        return f"leaves less than the horizon of {format_exact_duration(horizon)} before the end of the log"
    if timestamp - span < log.timestamps.min():
        return f"has less than the horizon of {format_exact_duration(horizon)} to train on"
    return ""


def score_workload(
    analysis: SurvivalAnalysis, log: Log, is_open_at_end: np.ndarray, as_of: float, horizon: float, seed: int
) -> WorkloadEvaluation:
    """`analysis` is of `log` up to `as_of`, which is in local seconds since 1970."""
    state = analysis.state_at_export
    groups = np.zeros(len(state.statuses), np.int64)
    workload = WorkloadModel.fit(analysis).predict(
        analysis.log, state, as_of, horizon, groups, np.random.default_rng(seed)
    )
    lag = np.ceil(horizon / WEEK) * WEEK  # so that the baseline covers the same weekdays, and ends by the cutoff
    codes = np.array([*map(log.labels.index, analysis.log.labels), len(log.labels)])
    rows = pd.DataFrame(0.0, range(len(log.labels) + 1), ["expected", "low", "high", "baseline"])
    rows.iloc[codes[workload.activity_codes], :3] = np.column_stack([workload.expected, workload.low, workload.high])
    rows.loc[codes, "baseline"] = _count_events(analysis.log, ~state.is_open, as_of - lag, horizon)
    rows["observed"] = _count_events(log, ~is_open_at_end, as_of, horizon)
    return WorkloadEvaluation(horizon, rows, int(state.is_open.sum()))
