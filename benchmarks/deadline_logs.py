"""A generated log of tickets, each with a deadline of its own."""

import numpy as np
import pandas as pd

ALLOWED_DAYS = np.array([2, 5, 10, 20])


def make_deadline_frame(case_count=800, seed=0, is_five_day_week=False):
    """A ticket with a short deadline is handled faster, but not in proportion. Rework takes long.

    The columns `allowed` and `due` hold the same deadline. The export ends when the last ticket is opened.
    """
    rng = np.random.default_rng(seed)
    rows = []
    for case, start in enumerate(np.sort(rng.uniform(0, 200, case_count))):
        allowed = rng.choice(ALLOWED_DAYS)
        is_complex = rng.random() < 0.4
        activities = ["Open", "Assess [complex]" if is_complex else "Assess", "Fix"]
        activities += ["Review", "Fix"] * (rng.random() < (0.6 if is_complex else 0.1))
        rejections = ["Rejected by legal", "Finance REJECTED it"]
        activities += [rng.choice(rejections) if rng.random() < (0.6 if is_complex else 0.1) else "Approve", "Close"]
        waits = rng.gamma(2, 0.2 * allowed**0.6, len(activities) - 1)
        days = start + np.append(0, np.cumsum(waits))
        rows += [(f"T{case}", name, day, start, allowed) for name, day in zip(activities, days, strict=True)]
    frame = pd.DataFrame(rows, columns=["case", "activity", "day", "start", "allowed"]).query("day <= 200")

    def to_timestamps(days):
        days = days + 2 * (days // 5) * is_five_day_week
        return (pd.Timestamp("2024-01-01") + pd.to_timedelta(days, unit="D")).dt.floor("s")

    due = to_timestamps(frame["start"]) + pd.to_timedelta(frame["allowed"], unit="D")
    frame = frame.assign(timestamp=to_timestamps(frame["day"]), allowed=frame["allowed"].astype(str) + " days", due=due)
    return frame.drop(columns=["day", "start"]).reset_index(drop=True)
