"""A synthetic order process whose ground-truth explanations are known.

    Receive order → Standard or Express order → Check stock → [Reorder stock] → Pack → Ship by road or air
    → Send invoice → Customer replies → [Charge late fee] → Close

1. After Pack, an express order (event 2) ships by air and a standard order by road.
2. After Customer replies, a late fee follows if the reply came more than three days after the invoice.
"""

import numpy as np
import pandas as pd

_LATE_FEE_HOURS = 72


def generate_demo_frame(case_count: int = 900, seed: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    rows = []
    for case_index in range(case_count):
        is_express, is_reordered, is_late = rng.random(3) < (0.45, 0.25, 0.45)
        reply_hours = rng.uniform(_LATE_FEE_HOURS + 12, 200) if is_late else rng.uniform(2, _LATE_FEE_HOURS - 12)
        # (activity, hours since the previous event, whether it occurs). Skipped steps also consume a random draw.
        steps = [
            ("Receive order", 0.0, True),
            ("Express order" if is_express else "Standard order", rng.exponential(1), True),
            ("Check stock", rng.exponential(6), True),
            ("Reorder stock", rng.exponential(12), is_reordered),
            ("Pack", rng.uniform(1, 240), True),
            ("Ship by air" if is_express else "Ship by road", rng.exponential(8), True),
            ("Send invoice", rng.uniform(1, 120), True),
            ("Customer replies", reply_hours, True),
            ("Charge late fee", rng.exponential(4), is_late),
            ("Close", rng.exponential(24), True),
        ]
        delays = {activity: delay_hours for activity, delay_hours, is_included in steps if is_included}
        hours = 7.0 * case_index + rng.uniform(0, 7) + np.cumsum(list(delays.values()))
        for activity, hour in zip(delays, hours, strict=True):
            rows.append((f"order-{case_index + 1}", activity, round(hour * 3600)))
    frame = pd.DataFrame(rows, columns=["case", "activity", "timestamp"])
    return frame.assign(timestamp=pd.Timestamp("2024-01-01") + pd.to_timedelta(frame["timestamp"], unit="s"))


def generate_demo_export() -> pd.DataFrame:
    """Return the demo log truncated at the start of its last case, so that some cases are still running."""
    frame = generate_demo_frame()
    return frame[frame["timestamp"] <= frame.groupby("case")["timestamp"].min().max()]
