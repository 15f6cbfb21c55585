"""Backtests of the default model on five public logs: python benchmarks/exports.py [LOG]...

Each cell is the model's score, then the Kaplan-Meier baseline's in parentheses, pooled over `CUTOFF_FRACTIONS`.
"""

import sys
from collections import defaultdict
from typing import NamedTuple

import pandas as pd
from measure import get_data_directory, print_table

import sennbench
from sennbench.logs.catalogue import load_dataset

CUTOFF_FRACTIONS = (0.5, 0.6, 0.7, 0.8)  # of the cases, that have begun by each cutoff


class LogSpec(NamedTuple):
    deadline: str  # the 75th percentile of the case durations
    target_activity: str | None = None
    case_stride: int = 1


class TableSpec(NamedTuple):
    task_names: tuple[str, ...]
    header_by_metric: dict[str, str]  # the first metric gives the column n


LOG_SPECS = {
    "helpdesk": LogSpec("46d"),
    "bpi12": LogSpec("14d", "A_DECLINED"),
    "road-traffic": LogSpec("605d", "Send for Credit Collection", case_stride=5),
    "sepsis": LogSpec("18d", "Admission IC"),
    "bpic15_1": LogSpec("98d"),
}
# The status and the waiting time do not depend on the task, and next-activity forecasts every open case.
TABLE_SPECS = {
    "Open cases": TableSpec(("next-activity",), {"open_precision": "Precision", "open_recall": "Recall"}),
    "Wait for the next event": TableSpec(
        ("next-activity",),
        {"wait_pinball_days": "Pinball loss, days", "wait_mae_days": "MAE, days", "wait_range_coverage": "Coverage"},
    ),
    "Next activity": TableSpec(
        ("next-activity",), {"accuracy": "Accuracy", "stated_probability": "Stated probability"}
    ),
    "Risk": TableSpec(
        ("late", "reaches"), {"brier": "Brier score", "auc": "AUC", "calibration_error": "Calibration error"}
    ),
    "Remaining time": TableSpec(
        ("remaining-time",),
        {"pinball_days": "Pinball loss, days", "mae_days": "MAE, days", "range_coverage": "Coverage"},
    ),
}


def list_cutoffs(log: sennbench.Log, fractions: tuple[float, ...] = CUTOFF_FRACTIONS) -> list[pd.Timestamp]:
    """Return all four cutoffs. The default of `backtest` would skip those that leave many outcomes unknown."""
    start_times = log.timestamps[log.case_offsets[:-1]]
    zone = None if log.utc_offsets is None else "UTC"
    return [pd.Timestamp(start_times[int(fraction * len(start_times))], unit="us", tz=zone) for fraction in fractions]


def list_tasks(spec: LogSpec) -> list[str]:
    tasks = ["next-activity", f"late:{spec.deadline}", "remaining-time"]
    return [*tasks, f"reaches:{spec.target_activity}"] if spec.target_activity else tasks


def format_score(metric: str, score: dict[str, float]) -> str:
    template = "{:#.3g} ({:#.3g})" if metric.endswith("_days") else "{:.3f} ({:.3f})"
    return template.format(score["value"], score["baseline"]).replace(". ", " ").replace(".)", ")")


def format_row(label: str, table: pd.DataFrame, spec: TableSpec) -> list[str]:
    scores = table.attrs["pooled"]
    first_metric = next(iter(spec.header_by_metric))
    unknown_count = table.drop_duplicates("cutoff")["unknown"].sum()
    cells = [format_score(metric, scores[metric]) for metric in spec.header_by_metric]
    return [label, f"{scores[first_metric]['cases']:,}", f"{unknown_count:,}", *cells]


def print_backtests(log_names: list[str]) -> None:
    rows_by_title = defaultdict(list)
    for log_name in log_names:
        log_spec = LOG_SPECS[log_name]
        log = load_dataset(log_name, get_data_directory())
        log = log.keep_events(log.event_case_indices % log_spec.case_stride == 0)
        for task in list_tasks(log_spec):
            table = sennbench.backtest(log, predict=task, cutoffs=list_cutoffs(log), quiet=True)
            task_name, _, argument = task.partition(":")
            label = f"{log_name}, {task}" if argument else log_name
            for title, table_spec in TABLE_SPECS.items():
                if task_name in table_spec.task_names:
                    rows_by_title[title].append(format_row(label, table, table_spec))
    for title, table_spec in TABLE_SPECS.items():
        print(title, end="\n\n")
        print_table(("Log", "n", "Unknown", *table_spec.header_by_metric.values()), rows_by_title[title])


if __name__ == "__main__":
    if unknown_names := [name for name in sys.argv[1:] if name not in LOG_SPECS]:
        sys.exit(f"unknown log {unknown_names[0]!r}; choose from {', '.join(LOG_SPECS)}")
    print_backtests(sys.argv[1:] or list(LOG_SPECS))
