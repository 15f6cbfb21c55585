"""The output of `bench inspect`, as a JSON object and as text."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from sennbench.logs.column_profiling import ColumnProfile
from sennbench.models.data import COLUMN_ROLES, Log
from sennbench.models.utils import get_stored_keys
from sennbench.presentation.escaping import escape_for_terminal

_TOP_ACTIVITY_COUNT = 10


def to_datetime(microseconds: int) -> datetime:
    return datetime(1970, 1, 1) + timedelta(microseconds=int(microseconds))


def _count_top_activities(log: Log, activity_codes: np.ndarray) -> dict[str, int]:
    counts = np.bincount(activity_codes)
    top_codes = np.argsort(-counts, kind="stable")[:_TOP_ACTIVITY_COUNT]
    return {log.activities[code]: int(counts[code]) for code in top_codes if counts[code]}


def describe_log(log: Log, profiles: Sequence[ColumnProfile]) -> dict[str, Any]:
    """Return the JSON object that `bench inspect --json` prints."""
    column_names = {role: getattr(log.resolved_options, role) for role in COLUMN_ROLES}
    profile_keys = get_stored_keys(ColumnProfile)
    period = None
    if (timestamps := log.local_timestamps) is not None:
        period = [to_datetime(bound).isoformat(" ", "seconds") for bound in (timestamps.min(), timestamps.max())]
    return {
        **log.get_counts(),
        "columns": {role: None if name == "none" else name for role, name in column_names.items()},
        "date_format": log.resolved_options.date_format,
        "period": period,
        "commonest_activities": _count_top_activities(log, log.activity_codes),
        "commonest_last_activities": _count_top_activities(log, log.activity_codes[log.last_event_indices]),
        **({} if log.is_case_open is None else {"open_cases": int(log.is_case_open.sum())}),
        "notes": list(log.notes),
        "attributes": [{key: getattr(profile, name) for name, key in profile_keys.items()} for profile in profiles],
    }


def _format_profile_cells(profile: dict[str, Any]) -> list[str]:
    fill_rate = profile["filled"]
    warnings = {
        f"hindsight: {profile['hindsight']}": profile["hindsight"],
        "an id": profile["is_id"],
        "dates": profile["is_date"],
        "never varies": profile["distinct"] == 1 and fill_rate == 1,
        profile["problem"]: profile["problem"],
    }
    # Rounding must not turn a partly filled column into 0% or 100%.
    percent = "<1%" if 0 < fill_rate < 0.01 else f"{fill_rate if fill_rate == 1 else min(fill_rate, 0.99):.0%}"
    warning_text = "; ".join(warning for warning, is_applicable in warnings.items() if is_applicable)
    return [profile["name"], profile["kind"], profile["scope"], percent, f"{profile['distinct']:,}", warning_text]


def format_log_description(description: dict[str, Any]) -> str:
    """Format the result of `describe_log` for a terminal."""
    columns = {role: name for role, name in description["columns"].items() if name or role != "sort_by"}
    lines = [
        "{cases:,} cases, {events:,} events, {activities:,} activities; "
        "the longest case has {max_case_length:,} events".format(**description),
        "Columns: " + ", ".join(f"{role} = {name!r}" if name else f"no {role}" for role, name in columns.items()),
    ]
    if description["period"]:
        lines.append("Period: {} to {}".format(*description["period"]))
    else:
        order = "the sort column's" if "sort_by" in columns else "file"
        lines.append(f"No timestamps: events are in {order} order")
    if description["date_format"]:
        lines.append(f"Date format: {description['date_format']}")
    if "open_cases" in description:
        lines.append(f"Open cases, by --open-if: {description['open_cases']:,}")
    lines += description["notes"]
    for key in ("commonest_activities", "commonest_last_activities"):
        lines.append(key.replace("_", " ").capitalize() + ":")
        lines += [f"{count:>10,}  {name}" for name, count in description[key].items()]
    if profiles := description["attributes"]:
        rows = [["Name", "Kind", "Scope", "Filled", "Values", ""], *map(_format_profile_cells, profiles)]
        name_width = max(len(row[0]) for row in rows)
        lines += [
            "Other columns, each used only if named with --attribute:",
            *("  {:<{width}}  {:<8}  {:<5}  {:>6}  {:>7}  {}".format(*row, width=name_width).rstrip() for row in rows),
            "Not all hindsight can be found. Name a column only if its value was known when the event happened.",
        ]
    return "\n".join(map(escape_for_terminal, lines))
