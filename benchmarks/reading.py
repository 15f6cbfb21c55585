"""Reading time against pm4py (XES) and pandas (CSV), and the cost of attributes: python benchmarks/reading.py

The pm4py rows require pm4py. Install r4pm and polars with it, which enable its fastest reader.
Python times exclude imports. Command times are of whole processes: `bench inspect` against a one-line script.
"""

import importlib.util
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measure import BENCH_COMMAND, get_data_directory, measure_command, measure_seconds, print_table

from sennbench import read_log
from sennbench.logs.catalogue import CATALOGUE
from sennbench.logs.demo import generate_demo_frame

PM4PY_SCRIPT = "import pm4py; pm4py.read_xes({path!r})"
PANDAS_SCRIPT = "import pandas; pandas.read_csv({path!r}, parse_dates=[{column!r}], date_format={format!r})"


def _compare_with_peer(label: str, path: Path, peer_name: str, script: str) -> list[str]:
    peer_seconds = measure_seconds(lambda: exec(script), 3)
    read_seconds = measure_seconds(lambda: read_log(path), 3)
    script_seconds, script_gb = measure_command([sys.executable, "-c", script])
    inspect_seconds, inspect_gb = measure_command([*BENCH_COMMAND, "inspect", path])
    python_cells = [f"{read_seconds:.3g} / {peer_seconds:.3g}", f"{peer_seconds / read_seconds:.1f}×"]
    command_cells = [f"{inspect_seconds:.3g} / {script_seconds:.3g}", f"{script_seconds / inspect_seconds:.1f}×"]
    return [label, peer_name, *python_cells, *command_cells, f"{inspect_gb:.2f} / {script_gb:.2f}"]


def _replicate_cases(frame: pd.DataFrame, copy_count: int = 10) -> pd.DataFrame:
    return pd.concat(
        frame.assign(case=frame["case"] + f"-{index}", timestamp=frame["timestamp"] + pd.Timedelta(index, "s"))
        for index in range(copy_count)
    )


def _generate_attributes(frame: pd.DataFrame) -> dict[str, np.ndarray]:
    """Return ten columns: categorical and numeric, event-level and case-level, dense and sparse."""
    rng = np.random.default_rng(0)
    event_count = len(frame)
    case_codes, _ = pd.factorize(frame["case"])
    return {
        "resource": rng.integers(100, 400, event_count),
        "team": rng.choice([f"team {index}" for index in range(20)], event_count),
        "channel": rng.choice(["web", "phone", "mail"], event_count)[case_codes],
        "customer": rng.choice([f"C{index}" for index in range(5000)], event_count)[case_codes],
        "urgent": rng.random(event_count) < 0.1,
        "amount": rng.uniform(1, 5000, event_count).round(2)[case_codes],
        "cost": rng.uniform(1, 500, event_count).round(2),
        "paid": np.where(rng.random(event_count) < 0.2, rng.uniform(1, 500, event_count).round(2), np.nan),
        "quantity": rng.integers(1, 50, event_count),
        "age": rng.integers(18, 90, event_count)[case_codes],
    }


def _measure_attribute_cost(label: str, path: Path, names: list[str]) -> list[str]:
    base_seconds = measure_seconds(lambda: read_log(path), 3)
    full_seconds = measure_seconds(lambda: read_log(path, attributes=names), 3)
    return [label, str(len(names)), f"{base_seconds:.3g}", f"{full_seconds:.3g}", f"{full_seconds / base_seconds:.2f}×"]


def benchmark_attributes(large_frame: pd.DataFrame, csv_path: Path) -> None:
    rows = []
    for name, extra_names in (("helpdesk", ["seriousness"]), ("sepsis", []), ("road-traffic", ["dismissal"])):
        path = get_data_directory() / CATALOGUE[name].file_name
        rows.append(_measure_attribute_cost(path.name, path, [*CATALOGUE[name].safe_attributes, *extra_names][:10]))
    columns = _generate_attributes(large_frame)
    large_frame.assign(**columns).to_csv(csv_path, index=False)
    rows.append(_measure_attribute_cost(f"CSV, {len(large_frame):,} events", csv_path, list(columns)))
    print_table(["File", "Attributes", "None, s", "With them, s", "Ratio"], rows)


def benchmark_peers(small_frame: pd.DataFrame, large_frame: pd.DataFrame, csv_path: Path) -> None:
    rows = []
    helpdesk_path = get_data_directory() / "finale.csv"
    read_log(helpdesk_path)  # excludes the imports from the timings
    if importlib.util.find_spec("pm4py"):
        os.environ["PM4PY_SHOW_PROGRESS_BAR"] = "False"
        importlib.import_module("pm4py")
        for name in ("sepsis", "bpi12", "road-traffic"):
            path = get_data_directory() / CATALOGUE[name].file_name
            rows.append(_compare_with_peer(path.name, path, "pm4py", PM4PY_SCRIPT.format(path=str(path))))
    script = PANDAS_SCRIPT.format(path=str(helpdesk_path), column="Complete Timestamp", format=None)
    rows.append(_compare_with_peer(helpdesk_path.name, helpdesk_path, "pandas", script))
    iso_pattern = "%Y-%m-%d %H:%M:%S"
    for frame, pattern in ((small_frame, iso_pattern), (large_frame, iso_pattern), (large_frame, "%d/%m/%Y %H:%M")):
        frame.to_csv(csv_path, index=False, date_format=pattern)
        script = PANDAS_SCRIPT.format(path=str(csv_path), column="timestamp", format=pattern)
        rows.append(_compare_with_peer(f"CSV, {len(frame):,} events, {pattern}", csv_path, "pandas", script))
    time_headers = ["Python: ours / peer, s", "Ratio", "Command: ours / peer, s", "Ratio"]
    print_table(["File", "Peer", *time_headers, "Peak GB: ours / peer"], rows)


if __name__ == "__main__":
    small_frame = generate_demo_frame(12_000)
    large_frame = _replicate_cases(small_frame)
    with tempfile.TemporaryDirectory() as directory:
        benchmark_peers(small_frame, large_frame, Path(directory) / "log.csv")
        benchmark_attributes(large_frame, Path(directory) / "log.csv")
