"""Backtests of deadlines, patterns and rework: python benchmarks/deadlines.py [generated|LOG]...

Each cell is the model's score, then the Kaplan-Meier baseline's in parentheses, pooled over four cutoffs. The public
logs have no deadline column, so each case gets a due date: the fixed deadline times a random one of `FACTORS`.
"""

import sys

import numpy as np
import pandas as pd
from deadline_logs import make_deadline_frame
from exports import TABLE_SPECS, format_row, list_cutoffs
from measure import get_data_directory, print_table

import sennbench
from sennbench.logs.catalogue import load_dataset
from sennbench.models.data.durations import parse_duration

FACTORS = (0.5, 0.75, 1, 1.25, 1.5)
GENERATED_CASE_COUNT = 8000
TASK_SPECS = {  # the first is the fixed deadline
    "generated": (
        *("late:7d", "late:due", "late:5bd"),
        *("reaches:Rejected by legal", "reaches:*rejected*", "repeats:Fix"),
    ),
    "helpdesk": ("late:46d", "late:due", "late:33bd", "reaches:Wait", "repeats:Take in charge ticket"),
    "bpi12": ("late:14d", "late:due", "late:10bd", "reaches:A_CANCELLED", "reaches:*CANCELLED", "repeats:O_SENT"),
}


def add_due_dates(log: sennbench.Log, fixed_deadline: str) -> pd.DataFrame:
    frame = log.to_frame()
    factors = np.random.default_rng(0).choice(FACTORS, len(log.case_ids))
    starts = log.local_timestamps[log.case_offsets[:-1]].astype("datetime64[us]")
    due_times = starts + pd.to_timedelta(factors * parse_duration(fixed_deadline).seconds, unit="s").to_numpy()
    return frame.assign(due=np.datetime_as_string(due_times, "D")[log.event_case_indices])


def load_events(log_name: str) -> pd.DataFrame:
    if log_name == "generated":
        return make_deadline_frame(GENERATED_CASE_COUNT, seed=1, is_five_day_week=True)
    fixed_deadline = TASK_SPECS[log_name][0].removeprefix("late:")
    return add_due_dates(load_dataset(log_name, get_data_directory()), fixed_deadline)


def print_backtests(log_names: list[str]) -> None:
    table_spec = TABLE_SPECS["Risk"]
    rows = []
    for log_name in log_names:
        log = sennbench.read_log(load_events(log_name), deadlines="due")
        task_specs = list(TASK_SPECS[log_name])
        table = sennbench.backtest(log, predict=task_specs, cutoffs=list_cutoffs(log), jobs=1, quiet=True)
        for task_spec in task_specs:
            task_table = table[table["question"] == task_spec]
            task_table.attrs["pooled"] = table.attrs["pooled"][task_spec]
            rows.append(format_row(f"{log_name}, `{task_spec}`", task_table, table_spec))
    print_table(("Log", "n", "Unknown", *table_spec.header_by_metric.values()), rows)


if __name__ == "__main__":
    if unknown_names := [name for name in sys.argv[1:] if name not in TASK_SPECS]:
        sys.exit(f"unknown log {unknown_names[0]!r}; choose from {', '.join(TASK_SPECS)}")
    print_backtests(sys.argv[1:] or list(TASK_SPECS))
