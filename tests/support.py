"""Small logs, model fitting and ways to run the command, shared by the tests."""

import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

lazy from sennbench.cli import main
lazy from sennbench.models.explainers import Instance, Subject
lazy from sennbench.registry import MODELS

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "fixtures"
BENCH_COMMAND = [sys.executable, "-m", "sennbench"]


def make_orders_frame(case_count=120, names=("small", "large", "check", "post", "lorry")):
    """Three events per case; the first determines the third."""
    rng = np.random.default_rng(1)
    rows = []
    for case in range(case_count):
        variant = int(rng.integers(2))
        activities = (names[variant], names[2], names[3 + variant])
        hours = 5 * case + np.cumsum(rng.uniform(1, 30, 3))
        rows += [(f"c{case}", name, hour) for name, hour in zip(activities, hours, strict=True)]
    frame = pd.DataFrame(rows, columns=["case", "activity", "timestamp"])
    timestamps = pd.Timestamp("2024-03-01") + pd.to_timedelta(frame["timestamp"], unit="h")
    return frame.assign(timestamp=timestamps.dt.floor("s"))


def fit_checkpoint(dataset, config, **resumable_options):
    spec = MODELS[config.estimator_name]
    return spec.fit_until(dataset, config, **resumable_options) if spec.is_resumable else spec.fit(dataset, config)


def fit_predictor(dataset, config):
    return MODELS[config.estimator_name].load(fit_checkpoint(dataset, config))


def fit_subject(dataset, config):
    return Subject.from_dataset(fit_predictor(dataset, config), dataset)


def make_instance(subject, dataset, end_index):
    return Instance.from_prefix(subject.predictor, dataset.test, end_index)


@dataclass
class CliResult:
    exit_code: int
    stdout: str
    stderr: str


def run_cli(capsys, *arguments):
    """Run the command in this process."""
    capsys.readouterr()
    with pytest.raises(SystemExit) as exit_info:
        main([str(argument) for argument in arguments])
    return CliResult(exit_info.value.code or 0, *capsys.readouterr())


def start_cli(*arguments, **options):
    command = [*BENCH_COMMAND, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options)


def wait_until(predicate, timeout=120):
    deadline = time.monotonic() + timeout
    while not (result := predicate()):
        assert time.monotonic() < deadline, f"the predicate was still false after {timeout} s"
        time.sleep(0.02)
    return result


def read_untimed_results(run_directory):
    """Return all results of a run except its timings, as text."""
    summary = pd.read_csv(run_directory / "summary.csv")
    untimed = summary.loc[:, ~summary.columns.str.startswith("seconds")]
    return untimed.to_csv() + (run_directory / "accuracy.csv").read_text()


def read_record_files(run_directory):
    return {path: path.read_bytes() for path in (run_directory / "records").rglob("*") if path.is_file()}


def list_cached_files(run_directory):
    """Return the modification time of each cached result, by path."""
    paths = (run_directory / "store").rglob("*")
    return {path: path.stat().st_mtime_ns for path in paths if path.suffix in (".json", ".safetensors")}
