"""False alarms and detections of `bench check`: python benchmarks/staleness.py [FIRST_SEED [SEED_COUNT]]

Each seed generates a log, trains one model for three questions on its first 300 cases' period, and checks it on an
export from 150 cases later: once unchanged, and once for each drift that is planted at the end of training.
The thresholds were chosen on seeds from 1000.
"""

import sys
from collections.abc import Callable

import numpy as np
import pandas as pd
from measure import print_table

import sennbench
from sennbench.logs.demo import generate_demo_frame

TRAINING_CASE_COUNT = 300
LATER_CASE_COUNT = 150
QUESTIONS = ["next-activity", "late:14d", "remaining-time"]


def generate_ticket_frame(case_count: int, seed: int) -> pd.DataFrame:
    """Tickets with Poisson arrivals, log-normal waits and a loop. After each question, 15% are abandoned."""
    rng = np.random.default_rng(seed)
    rows = []
    for index, start in enumerate(np.cumsum(rng.exponential(0.5, case_count))):
        steps = [("Open", 0.0), ("Assign", 1)]
        while rng.random() < 0.4 and steps[-1][0] != "Ask customer":
            steps += [("Ask customer", 2)] if rng.random() < 0.15 else [("Ask customer", 2), ("Reply", 3)]
        if steps[-1][0] != "Ask customer":
            steps += [("Resolve", 3), ("Close", 2)]
        days = start + np.cumsum([median * rng.lognormal(0, 0.8) for _, median in steps])
        rows += [(f"t{index}", name, day) for (name, _), day in zip(steps, days, strict=True)]
    frame = pd.DataFrame(rows, columns=["case", "activity", "timestamp"])
    return frame.assign(timestamp=(pd.Timestamp("2024") + pd.to_timedelta(frame["timestamp"], unit="D")).dt.floor("s"))


def scale_time(frame: pd.DataFrame, cutoff: pd.Timestamp, factor: float) -> pd.DataFrame:
    """Multiply each case's time after `cutoff` by `factor`. Arrivals do not change."""
    origins = frame.groupby("case")["timestamp"].transform("min").clip(lower=cutoff)
    scaled = (origins + (frame["timestamp"] - origins) * factor).dt.floor("s")
    return frame.assign(timestamp=scaled.where(frame["timestamp"] > cutoff, frame["timestamp"]))


def replace_activities(frame: pd.DataFrame, cutoff: pd.Timestamp, names: dict[str, str]) -> pd.DataFrame:
    return frame.assign(
        activity=frame["activity"].where(frame["timestamp"] <= cutoff, frame["activity"].replace(names))
    )


SWAPS = {"Pack": "Send invoice", "Send invoice": "Pack", "Assign": "Resolve", "Resolve": "Assign"}
DRIFTS: dict[str, Callable[[pd.DataFrame, pd.Timestamp], pd.DataFrame]] = {
    "None (false alarms)": lambda frame, _: frame,
    "Waits twice as long": lambda frame, cutoff: scale_time(frame, cutoff, 2),
    "Waits half as long": lambda frame, cutoff: scale_time(frame, cutoff, 0.5),
    "Two steps swapped": lambda frame, cutoff: replace_activities(frame, cutoff, SWAPS),
    "One step renamed": lambda frame, cutoff: replace_activities(frame, cutoff, {"Pack": "Box", "Resolve": "Fix"}),
}
PROCESSES = {"orders": generate_demo_frame, "tickets": generate_ticket_frame}


def check_seed(seed: int) -> list[tuple[str, str, bool]]:
    """Even seeds are of one process, and odd seeds of the other."""
    name, other_name = list(PROCESSES)[:: -1 if seed % 2 else 1]
    frame = PROCESSES[name](TRAINING_CASE_COUNT + LATER_CASE_COUNT, seed)
    starts = frame.groupby("case")["timestamp"].min().sort_values()
    cutoff = starts.iloc[TRAINING_CASE_COUNT]
    model = sennbench.fit(frame[frame["timestamp"] <= cutoff], predict=QUESTIONS, jobs=1, quiet=True)
    logs = {drift: plant(frame, cutoff) for drift, plant in DRIFTS.items()}
    logs["Another process"] = PROCESSES[other_name](LATER_CASE_COUNT, seed)
    return [(drift, name, model.check(log[log["timestamp"] <= starts.max()]).is_stale) for drift, log in logs.items()]


def measure_alarms(first_seed: int = 0, seed_count: int = 60) -> None:
    results = [row for seed in range(first_seed, first_seed + seed_count) for row in check_seed(seed)]
    alarms = pd.DataFrame(results, columns=["drift", "process", "is_stale"]).groupby(["drift", "process"], sort=False)
    cells = alarms["is_stale"].agg(lambda flags: f"{flags.sum()} of {len(flags)}").unstack(sort=False)
    print_table(["Drift", *(f"Stale: {name}" for name in cells.columns)], cells.reset_index().to_numpy().tolist())


if __name__ == "__main__":
    measure_alarms(*map(int, sys.argv[1:]))
