"""Shared by the benchmarks: the data directory, time and memory measurement, and table output."""

import os
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Sequence
from pathlib import Path

import psutil
from tabulate import tabulate

BENCH_COMMAND = [sys.executable, "-m", "sennbench"]


def get_data_directory() -> Path:
    if "SENNBENCH_DATA" not in os.environ:
        sys.exit("set SENNBENCH_DATA to the directory of the public logs")
    return Path(os.environ["SENNBENCH_DATA"])


def measure_seconds(function: Callable[[], object], repeat_count: int = 1) -> float:
    """Return the shortest of `repeat_count` calls."""
    return min(timeit.repeat(function, "gc.enable()", repeat=repeat_count, number=1))


def measure_command(arguments: Sequence[object], accepted_exit_codes: Sequence[int] = (0,)) -> tuple[float, float]:
    """Return the seconds, and the peak resident GB of the command and all its children together."""
    start_time = time.perf_counter()
    peak_bytes = 0
    process = psutil.Popen(list(map(str, arguments)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while True:
        try:
            process_tree = [process, *process.children(recursive=True)]
            peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in process_tree))
            exit_code = process.wait(0.1)
        except psutil.Error:  # the wait timed out, or a child has just exited
            continue
        if exit_code not in accepted_exit_codes:
            sys.exit(f"exit code {exit_code} from {arguments}")
        return time.perf_counter() - start_time, peak_bytes / 1e9


def print_table(headers: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    print(tabulate(rows, headers, "github", disable_numparse=True), end="\n\n", flush=True)
