"""The workload forecast: the events that the cases of a log will produce within a horizon."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from sennbench.forecasting.reference_time import LAST_EVENT
from sennbench.forecasting.running_cases import RunningCases
from sennbench.model_file import ModelBundle
from sennbench.models.data.durations import parse_duration
from sennbench.models.simulation import WorkloadModel
from sennbench.models.utils import InputError, ParameterError
from sennbench.presentation.formatting import format_count, format_duration, format_exact_duration
from sennbench.presentation.tasks.next_activity import END_OF_CASE

type Horizon = str | timedelta

NO_VALUE = "(no value)"


def parse_horizon(horizon: Horizon) -> float:
    """Return seconds."""
    if isinstance(horizon, timedelta):
        seconds = horizon.total_seconds()
    elif isinstance(horizon, str) and (duration := parse_duration(horizon)) and not duration.counts_business_days:
        seconds = duration.seconds
    else:
        raise ParameterError("horizon", horizon, "is not a calendar duration such as 7d, 48h or 4w")
    if seconds < 1:
        raise ParameterError("horizon", horizon, "is shorter than one second")
    return seconds


def get_workload_model(bundle: ModelBundle, horizon: Horizon) -> WorkloadModel:
    """Raise InputError unless `bundle` can forecast as far as `horizon`."""
    seconds = parse_horizon(horizon)
    if not bundle.files[0].checkpoint.encoder.schema.has_timestamps:
        raise InputError("a workload forecast needs timestamps, and the model was trained without them")
    if bundle.workload is None:
        raise InputError(
            "the model file has no workload model, because it is from an older version or from --datasets; "
            "train it again on an export, with bench train LOG"
        )
    if seconds > bundle.workload.period:
        period = format_duration(bundle.workload.period)
        raise ParameterError("horizon", horizon, f"is longer than the training log, which spans about {period}")
    return bundle.workload


@dataclass(frozen=True, eq=False)
class WorkloadForecast:
    cases: RunningCases
    model_id: str
    horizon: float  # seconds
    open_case_count: int
    skipped_case_ids: np.ndarray  # of the open cases whose future the model cannot tell
    rows: pd.DataFrame  # `group`, `activity`, `expected`, `low`, `high`, `is_end`; the largest group and row first

    @property
    def group_column(self) -> str | None:
        return next(iter(self.cases.kept_columns), None)

    @property
    def start(self) -> datetime | None:
        """None if the log has no case."""
        return self.cases.reference_time.local_time

    @property
    def end(self) -> datetime | None:
        return self.start and self.start + timedelta(seconds=self.horizon)

    @property
    def title(self) -> str:
        return f"Work from open cases in the next {format_exact_duration(self.horizon)}"

    @property
    def scope(self) -> str:
        period = f", from {self.start:%a %Y-%m-%d %H:%M} to {self.end:%a %Y-%m-%d %H:%M}" if self.start else ""
        return (
            f"Events expected from {format_count(self.open_case_count, 'open case')}{period}. "
            "Cases that have not begun yet are not counted."
        )

    @property
    def skipped_note(self) -> str:
        if not len(self.skipped_case_ids):
            return ""
        return (
            f"Not counted: {format_count(len(self.skipped_case_ids), 'open case')}, such as "
            f"{self.skipped_case_ids[0]!r}, because no training case went on from such a point."
        )

    @property
    def warnings(self) -> list[str]:
        return list(filter(None, [self.cases.model_age.warning, self.skipped_note]))

    def to_frame(self) -> pd.DataFrame:
        table = self.rows[["activity", "expected", "low", "high"]]
        table = self.cases.model_age.add_column(
            table.assign(as_of=pd.Timestamp(self.start), until=pd.Timestamp(self.end))
        )
        table["model_id"] = self.model_id
        if name := self.group_column:
            table.insert(0, f"{name} (log)" if name in table else name, self.rows["group"])
        return table


def forecast_workload(bundle: ModelBundle, cases: RunningCases, horizon: Horizon, seed: int) -> WorkloadForecast:
    """The cases are grouped by their kept column, if they have one."""
    model, file, log = get_workload_model(bundle, horizon), bundle.files[0], cases.log
    if cases.reference_time.local_time is None and len(log.case_ids):
        raise ParameterError("as_of", LAST_EVENT, "is another time for each case, and a horizon needs one start")
    assert file.as_of_model
    idle_times = log.get_idle_times(cases.reference_time.timestamp)
    prefixes = file.make_prefixes(log).with_ends(log.last_event_indices, idle_times)
    status_model = file.as_of_model.status_model
    state = status_model.get_state(prefixes, log.is_case_open)
    model = model.with_holidays(status_model.working_week.with_holidays(log.holidays))
    values = cases.kept_columns.iloc[:, 0] if len(cases.kept_columns.columns) else pd.Series("", range(len(prefixes)))
    groups, group_names = pd.factorize(values, sort=True, use_na_sentinel=False)
    as_of = cases.reference_time.local_seconds
    seconds = parse_horizon(horizon)
    workload = model.predict(log, state, as_of, seconds, groups, np.random.default_rng(seed))
    names = np.array([*file.checkpoint.encoder.schema.activities, END_OF_CASE], object)
    is_end = workload.activity_codes == len(names) - 1
    rows = pd.DataFrame(
        {
            "group": pd.Series(group_names[workload.groups], dtype="str"),
            "activity": pd.Series(names[workload.activity_codes], dtype="str"),
            "expected": workload.expected.round(1),
            "low": workload.low,
            "high": workload.high,
            "is_end": is_end,
        }
    )
    group_totals = np.bincount(workload.groups, workload.expected * ~is_end)[workload.groups]
    order = np.lexsort((-workload.expected, is_end, workload.groups, -group_totals))
    rows = rows.iloc[order].query("expected > 0").reset_index(drop=True)
    return WorkloadForecast(
        cases, bundle.model_id, seconds, int(state.is_open.sum()), log.case_ids[workload.is_skipped], rows
    )
