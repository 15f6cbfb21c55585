"""Training and explaining with the default model: python benchmarks/analyst.py [commands|futures|daily|growth]

`commands` times whole processes, imports included, on the road-traffic log. Its running cases are the log's own, each
truncated after a random event. The baseline is reading the same file. `futures` does the same for paths and the
workload, with the cases moved in time so that all are open. `daily` does it for several questions at once, the output
formats, `--since` and `check`, with a model of the log's first years. `growth` scales a generated log by ten.
"""

import contextlib
import sys
import tempfile
import tracemalloc
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from deadlines import add_due_dates
from measure import BENCH_COMMAND, get_data_directory, measure_command, measure_seconds, print_table

import sennbench
from sennbench.logs.catalogue import load_dataset

TASK_SPECS = (
    *("next-activity", "reaches:Send for Credit Collection", "reaches:*Appeal*", "repeats:Payment"),
    *("late:365d", "late:260bd", "late:due", "remaining-time"),
)
REPEAT_COUNT = 1  # the fastest is reported
PYTHON_COMMAND = [sys.executable, "-c"]
READ_SCRIPT = "import sennbench, sys; sennbench.read_log(sys.argv[1])"
TRAIN_SCRIPT = "import sennbench, sys; sennbench.fit(sys.argv[1], predict=sys.argv[2]).save(sys.argv[3])"
EXPLAIN_SCRIPT = "import sennbench, sys; sennbench.load(sys.argv[1]).explain(sys.argv[2], as_of='last-event')"
FORECAST_SCRIPT = "import sennbench, sys; sennbench.load(sys.argv[1]).forecast(sys.argv[2], '28d')"
JOB_HEADERS = ["Job", "Question", "Reading, s", "Command, s", "Python, s", "Peak GB", "Command / reading"]


def sample_running_cases(events: pd.DataFrame, case_count: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    lengths = events.groupby("case").size()
    lengths = lengths.iloc[rng.permutation(len(lengths))[:case_count]]
    prefix_lengths = pd.Series(rng.integers(1, lengths + 1), lengths.index)
    return events[events.groupby("case").cumcount() < events["case"].map(prefix_lengths)]


def measure_job(title: str, task_spec: str, log_path: Path, cli_arguments: list, script: list) -> list[str]:
    commands = ([*PYTHON_COMMAND, READ_SCRIPT, log_path], [*BENCH_COMMAND, *cli_arguments], [*PYTHON_COMMAND, *script])
    repeats = [[measure_command(command) for command in commands] for _ in range(REPEAT_COUNT)]
    (read_seconds, _), (cli_seconds, peak_gb), (python_seconds, _) = map(min, zip(*repeats, strict=True))
    cells = [f"{value:.2f}" for value in (read_seconds, cli_seconds, python_seconds, peak_gb)]
    return [title, task_spec, *cells, f"{cli_seconds / read_seconds:.1f}×"]


def benchmark_commands() -> None:
    log = load_dataset("road-traffic", get_data_directory())
    all_events = add_due_dates(log, "365d").assign(timestamp=pd.to_datetime(log.local_timestamps, unit="us"))
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        history, model, output = (Path(directory) / name for name in ("log.csv", "model", "out.csv"))
        running_paths = {case_count: Path(directory) / f"{case_count}.csv" for case_count in (1, 100_000)}
        for spec in TASK_SPECS:
            events = all_events if spec == "late:due" else all_events.drop(columns="due")
            events.to_csv(history, index=False)
            arguments = ["train", history, "--predict", spec, "--out", model]
            script = [TRAIN_SCRIPT, history, spec, model]
            rows.append(measure_job(f"Train on {len(events):,} events", spec, history, arguments, script))
            for case_count, path in running_paths.items():
                sample_running_cases(events, case_count).to_csv(path, index=False)
                arguments = ["explain", model, path, "--as-of", "last-event", "--out", output]
                rows.append(
                    measure_job(f"Explain {case_count:,} to CSV", spec, path, arguments, [EXPLAIN_SCRIPT, model, path])
                )
    rows.sort(key=lambda row: row[0], reverse=True)
    print_table(JOB_HEADERS, rows)


def benchmark_futures() -> None:
    log = load_dataset("road-traffic", get_data_directory())
    events = log.to_frame().assign(timestamp=pd.to_datetime(log.local_timestamps, unit="us"))
    with tempfile.TemporaryDirectory() as directory:
        history, model, path, output = (Path(directory) / name for name in ("log.csv", "model", "open.csv", "out.csv"))
        events.to_csv(history, index=False)
        arguments = ["train", history, "--predict", "path", "--out", model]
        script = [TRAIN_SCRIPT, history, "path", model]
        rows = [measure_job(f"Train on {len(events):,} events", "path", history, arguments, script)]
        for case_count in (10_000, 100_000):
            running = sample_running_cases(events, case_count)
            last_times = running.groupby("case")["timestamp"].transform("max")
            idle_times = pd.to_timedelta(pd.factorize(running["case"])[0] % 60, unit="D")
            shifts = events["timestamp"].max() - idle_times - last_times
            running.assign(timestamp=running["timestamp"] + shifts).to_csv(path, index=False)
            arguments = ["explain", model, path, "--out", output]
            rows.append(
                measure_job(f"Explain {case_count:,} to CSV", "path", path, arguments, [EXPLAIN_SCRIPT, model, path])
            )
            arguments = ["forecast", model, path, "--horizon", "28d"]
            rows.append(
                measure_job(f"Forecast {case_count:,}", "workload", path, arguments, [FORECAST_SCRIPT, model, path])
            )
    print_table(JOB_HEADERS, rows)


def measure_fastest(*arguments: object) -> float:
    """`bench check` exits with 3 for a stale model, which is a result."""
    return min(measure_command(arguments, accepted_exit_codes=(0, 3))[0] for _ in range(REPEAT_COUNT))


def benchmark_daily(case_counts: Sequence[int] = (10_000, 100_000)) -> None:
    log = load_dataset("road-traffic", get_data_directory())
    events = log.to_frame().assign(timestamp=pd.to_datetime(log.local_timestamps, unit="us"))
    case_ids = np.random.default_rng(0).permutation(log.case_ids)
    task_specs = ("next-activity", "late:365d", "remaining-time")
    rows = []
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        for case_count in case_counts:
            export = events[events["case"].isin(case_ids[:case_count])]
            export.to_csv("log.csv", index=False)
            export[export["timestamp"] <= export["timestamp"].quantile(0.7)].to_csv("history.csv", index=False)
            separate, joint = [[spec] for spec in task_specs], [task_specs]
            jobs = {}
            for title, groups in (("separately", separate), ("at once", joint)):
                jobs[f"Train for 3 questions {title}"] = [
                    ["train", "history.csv", *(f"--predict={spec}" for spec in specs), "--out", f"{len(specs)}-{index}"]
                    for index, specs in enumerate(groups)
                ]
                jobs[f"Explain 3 questions {title}, to CSV"] = [
                    ["explain", f"{len(specs)}-{index}", "log.csv", "--out", "out.csv"]
                    for index, specs in enumerate(groups)
                ]
            explain_late = ["explain", "1-1", "log.csv", "--out"]
            for suffix in ("csv", "parquet", "xlsx"):
                jobs[f"Explain late, to {suffix}"] = [[*explain_late, f"out.{suffix}"]]
                jobs["The same with --since, " + suffix] = [
                    [*explain_late, f"out.{suffix}", "--since", f"out.{suffix}"]
                ]
            jobs["Explain late, to xlsx with --open-only"] = [[*explain_late, "out.xlsx", "--open-only"]]
            jobs["Check late"] = [["check", "1-1", "log.csv"]]
            read_seconds = measure_fastest(*PYTHON_COMMAND, READ_SCRIPT, "log.csv")
            for title, commands in jobs.items():
                seconds = sum(measure_fastest(*BENCH_COMMAND, *command) for command in commands)
                rows.append(
                    [
                        f"{case_count:,}",
                        title,
                        f"{read_seconds:.2f}",
                        f"{seconds:.2f}",
                        f"{seconds / read_seconds:.1f}×",
                    ]
                )
    print_table(["Cases", "Job", "Reading, s", "Command, s", "Command / reading"], rows)


def generate_log(cases: int = 2000, length: int = 10, activities: int = 12, attributes: int = 2) -> sennbench.Log:
    """Each activity has three successors. The first attribute and the waiting time mostly determine which follows."""
    rng = np.random.default_rng(0)
    values = rng.integers(20, size=(attributes, cases, length))
    waits = rng.exponential(24, (cases, length))
    is_noise = rng.random(waits.shape) < 0.2
    successors = np.where(is_noise, rng.integers(3, size=waits.shape), 2 * (waits > 24) * (values[0] > 9))
    codes = rng.integers(activities, size=(cases, 1)) + np.cumsum(np.roll(successors + 1, 1, axis=1), axis=1)
    hours = np.arange(cases)[:, None] * 10_000 / cases + np.cumsum(waits, axis=1)
    columns = {f"x{index}": matrix.ravel() for index, matrix in enumerate(values)}
    times = (pd.Timestamp("2020-01-01") + pd.to_timedelta(hours.ravel(), unit="h")).floor("s")
    events = {"case": np.arange(cases).repeat(length), "activity": (codes % activities).ravel(), "timestamp": times}
    return sennbench.read_log(pd.DataFrame(columns | events), attributes=list(columns))


def measure_costs(log: sennbench.Log) -> np.ndarray:
    """Return the seconds and peak bytes of training, then of explaining every case."""
    file = sennbench.fit(log, quiet=True).file
    costs = []
    for function in (lambda: sennbench.fit(log, quiet=True), lambda: sennbench.Model(file).explain(log)):
        costs.append(measure_seconds(function))
        tracemalloc.start()
        function()
        costs.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    return np.array(costs)


def benchmark_growth() -> None:
    base_costs = measure_costs(generate_log())
    sizes = {"cases": 20_000, "length": 100, "activities": 120, "attributes": 20}
    ratios = {name: measure_costs(generate_log(**{name: size})) / base_costs for name, size in sizes.items()}
    rows = [[name, *(f"{ratio:.1f}×" for ratio in row)] for name, row in ratios.items()]
    print_table(["Ten times the", "Training: time", "memory", "Explaining: time", "memory"], rows)


if __name__ == "__main__":
    parts = {
        "commands": benchmark_commands,
        "futures": benchmark_futures,
        "daily": benchmark_daily,
        "growth": benchmark_growth,
    }
    for part in sys.argv[1:] or parts:
        parts[part]()
