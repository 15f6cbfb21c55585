"""Generated logs whose causes and rates are known."""

import numpy as np
import pandas as pd

import sennbench

START = pd.Timestamp("2022-01-03")


def make_frame(cases):
    """Each case is (start in days, [(activity, days since the previous event), ...], attributes)."""
    rows = []
    for index, (start, steps, attributes) in enumerate(cases):
        days = start + np.cumsum([wait for _, wait in steps])
        rows += [
            {"case": f"c{index}", "activity": name, "timestamp": day, **attributes}
            for (name, _), day in zip(steps, days, strict=True)
        ]
    frame = pd.DataFrame(rows)
    return frame.assign(timestamp=START + pd.to_timedelta((frame["timestamp"] * 86_400).round(), unit="s"))


def make_experts_frame(case_count=600, seed=0):
    """Open, six times standard or (one in four) expert work, Review, then Close or, for the experts, Escalate."""
    rng = np.random.default_rng(seed)

    def make_case(index):
        work, end = ("Expert work", "Escalate") if rng.random() < 0.25 else ("Standard work", "Close")
        return index, [(name, rng.exponential(0.2)) for name in ("Open", *[work] * 6, "Review", end)], {}

    return make_frame(map(make_case, range(case_count)))


def make_claims_frame(case_count=3000, seed=0, days=300):
    """Claims of 1,000 or more (3 in 10) are rejected 6 times in 10, the others once in 10: a quarter in all.

    Paying takes 1 to 3 days after the check, and rejecting 40 to 80. So a truncated log's closed cases are mostly paid.
    """
    rng = np.random.default_rng(seed)

    def make_case(start):
        is_large = rng.random() < 0.3
        amount = int(rng.uniform(1000, 3000) if is_large else rng.uniform(10, 1000))
        is_rejected = rng.random() < (0.6 if is_large else 0.1)
        end = ("Reject", rng.uniform(40, 80)) if is_rejected else ("Pay", rng.uniform(1, 3))
        return start, [("Submit", 0), ("Check", rng.uniform(0, 2)), end], {"amount": amount}

    return make_frame(map(make_case, np.sort(rng.uniform(0, days, case_count))))


def make_tickets_frame(case_count=1500, seed=0):
    """Three a day. After Remind, a quarter are abandoned; the others are closed within 10 days."""
    rng = np.random.default_rng(seed)

    def make_case(index):
        steps = [("Open", 0), ("Remind", rng.uniform(1, 20))]
        closing = ("Close", rng.uniform(1, 10))
        return index / 3, [*steps, closing] if rng.random() >= 0.25 else steps, {}

    return make_frame(map(make_case, range(case_count)))


def make_escalations_frame(case_count=1200, seed=0):
    """Four a day. 80% are granted within 3 days; the others escalate after 20 to 22 days, and close a day later."""
    rng = np.random.default_rng(seed)

    def make_case(index):
        granting = [("Grant", rng.uniform(0.1, 3))]
        escalation = [("Escalate", rng.uniform(20, 22)), ("Close", rng.uniform(0.5, 1.5))]
        return index / 4, [("Request", 0), *(granting if rng.random() < 0.8 else escalation)], {}

    return make_frame(map(make_case, range(case_count)))


def make_idle_cases_frame(activities, idle_days, as_of):
    """Return a case for each of `idle_days`, with `activities` one day apart."""
    return pd.DataFrame(
        {"case": f"idle {days}", "activity": name, "timestamp": as_of - pd.Timedelta(days=days + offset)}
        for days in idle_days
        for name, offset in zip(activities, reversed(range(len(activities))), strict=True)
    )


def truncate_frame(frame, days):
    return frame[frame["timestamp"] <= START + pd.Timedelta(days=days)]


def make_log(cases, attributes=()):
    """Each case is a list of events (activity, hours since the previous one), and a dict of its attributes."""
    cases_in_days = [
        (50.3 * index / 24, [(name, hours / 24) for name, hours in events], values)
        for index, (events, values) in enumerate(cases)
    ]
    return sennbench.read_log(make_frame(cases_in_days), attributes=attributes)


def make_planted_log(cause, case_count=1500):
    """A claim is rejected 85% of the time if `cause` applies, else 5%. A rejection adds ten days."""
    rng = np.random.default_rng(0)
    cases = []
    for _ in range(case_count):
        amount = round(rng.lognormal(5.8, 0.8))
        is_checked = rng.random() < 0.7
        wait = rng.exponential(40)
        applies = {"amount": amount >= 500, "step": not is_checked, "wait": wait >= 48}[cause]
        is_rejected = rng.random() < (0.85 if applies else 0.05)
        check = ("Check", rng.exponential(40))
        events = [("Open", 0), *([check] if is_checked else []), ("Note", rng.exponential(40)), ("Assess", wait)]
        events.append(("Reject", 240 + rng.exponential(5)) if is_rejected else ("Pay", rng.exponential(5)))
        cases.append((events, {"amount": amount, "region": rng.choice(list("NESW"))}))
    return make_log(cases, ["amount", "region"])


def make_interacting_log(case_count=500):
    """The next activity depends on every type of feature, so that a tree has every type of split."""
    rng = np.random.default_rng(0)
    cases = []
    for _ in range(case_count):
        size = rng.choice([np.nan, *rng.uniform(0, 100, 3)])
        team = rng.choice([None, *"pqrs", f"t{rng.integers(900)}"])
        events = [(rng.choice(list("abc")), 0)]
        for _ in range(rng.integers(1, 8)):
            names = [name for name, _ in events]
            flags = [names.count("a") > 1, names[-2:-1] == ["b"], events[-1][1] > 9, size > 50, team in ("p", None)]
            flags += [names[-3:-2] == ["c"], len(events) > 1 and events[-2][1] < 5]
            events.append(("abcd"[(sum(flags) + (names[-1] == "d")) % 4], rng.exponential(12)))
        cases.append((events, {"size": size, "team": team}))
    return make_log(cases, ["size", "team"])


def make_cyclic_log(activity_count, case_count):
    """Each case takes six steps along one long cycle of activities."""
    starts = np.random.default_rng(0).integers(activity_count, size=case_count)
    return make_log([([(f"a{(start + step) % activity_count}", 1) for step in range(6)], {}) for start in starts])
