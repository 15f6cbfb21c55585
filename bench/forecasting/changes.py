"""What changed for each case since an earlier output."""

import json
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sennbench.forecasting.previous_output import parse_local_times
from sennbench.forecasting.task_tables import prefix_column
from sennbench.presentation.tasks.binary_outcome import RISK_BANDS

CHANGE_NAMES = ("newly late", "risk up", "new", "risk down", "closed")  # the most urgent first
OPEN_STATUSES = ("running", "overdue")
ABSENT_STATUS = "absent"  # of a case that has left the export
_CSV_ESCAPE = re.compile(r"^'(?= *[=+\-@\\])|\\(?:u[0-9a-f]{4}|[btnfr])")


@dataclass(frozen=True, eq=False)
class Changes:
    labels: np.ndarray  # (cases,) one of `CHANGE_NAMES`, or None
    absent_ids: list[str]  # of the cases that were open, and have left the export
    notes: list[str]

    def format_lines(self, case_ids: np.ndarray) -> list[str]:
        lines = []
        for name in CHANGE_NAMES:
            if ids := [*case_ids[self.labels == name], *(self.absent_ids if name == "closed" else ())]:
                lines.append(f"  {name} ({len(ids):,}): {', '.join(ids)}")
        return ["Changes", *lines] if lines else ["No case has changed."]


def _is_among(ids: pd.Series, distinct_ids: pd.Series) -> np.ndarray:
    """On text, `Series.isin` converts its argument one value at a time."""
    return pd.Index(distinct_ids).get_indexer(ids) >= 0


def _restore_case_ids(previous_ids: pd.Series, current_ids: pd.Series) -> pd.Series:
    """Undo the escaping of a CSV file, and the loss of leading zeros in a numeric column."""
    ids = previous_ids.astype("str")
    if pd.api.types.is_numeric_dtype(previous_ids):
        padded_ids = current_ids[current_ids.str.fullmatch(r"0\d+")]
        restored = ids.map({str(int(case_id)): case_id for case_id in padded_ids})
    else:
        escaped_ids = ids[ids.str.contains(r"^'|\\")]
        restored = escaped_ids.str.replace(
            _CSV_ESCAPE, lambda match: json.loads(f'"{match[0]}"').strip("'"), regex=True
        )
        restored = restored[_is_among(restored, current_ids) | escaped_ids.str.startswith("'")].reindex(ids.index)
    return ids.where(_is_among(ids, current_ids) | restored.isna(), restored)


def _find_late_cases(table: pd.DataFrame) -> np.ndarray:
    """Return the mask of the rows whose deadline has passed. An older output has only the probability."""
    if "deadline" in table and "as_of" in table:
        return (parse_local_times(table["deadline"]) < parse_local_times(table["as_of"])).to_numpy()
    return (pd.to_numeric(table["probability"], errors="coerce") == 1).to_numpy()


def _select_task_columns(previous: pd.DataFrame, task_spec: str, is_only_task: bool) -> pd.DataFrame:
    prefix = prefix_column(task_spec, "")
    names = {name: name.removeprefix(prefix) for name in map(str, previous.columns) if name.startswith(prefix)}
    if not names and is_only_task:
        return previous
    return previous.filter([*names, "as_of"]).rename(columns=names)


def find_changes(
    previous: pd.DataFrame | None, tables: dict[str, pd.DataFrame], is_only_task: bool, model_id: str
) -> Changes:
    """Compare `previous` with today's table of each task spec. Without `previous`, every open case is new."""
    current = next(iter(tables.values()))
    is_open = current["status"].isin(OPEN_STATUSES).to_numpy()
    if previous is None:
        note = "There is no earlier output to compare with yet, so every open case is new."
        return Changes(np.where(is_open, "new", None), [], [note])
    current_ids = current["case"].astype("str")
    previous = previous.assign(case=_restore_case_ids(previous["case"], current_ids)).drop_duplicates("case")
    aligned = previous.set_index("case").reindex(current_ids).reset_index(drop=True)
    was_open = aligned["status"].isin(OPEN_STATUSES).to_numpy()
    previous_time = parse_local_times(previous["as_of"]).max() if "as_of" in previous else pd.NaT
    # An output of only the open cases omits the finished ones. Those without a later event had closed before.
    is_recent = aligned["status"].isna() & (parse_local_times(current["last_event"]) > previous_time)
    masks = {name: np.zeros(len(current), bool) for name in CHANGE_NAMES}
    notes = []
    for task_spec, table in tables.items():
        if "risk" not in table:
            continue
        earlier = _select_task_columns(aligned, task_spec, is_only_task)
        if "risk" in earlier and "probability" in earlier:
            band, earlier_band = (pd.Index(RISK_BANDS).get_indexer(part["risk"]) for part in (table, earlier))
            masks["risk up"] |= (band > earlier_band) & (earlier_band >= 0)
            masks["risk down"] |= (band < earlier_band) & (band >= 0)
            if "deadline" in table:
                masks["newly late"] |= _find_late_cases(table) & ~_find_late_cases(earlier)
        elif len(previous):
            notes.append(f"The earlier output has no risk of {task_spec}, so that risk is not compared.")
    masks = {name: mask & is_open & was_open for name, mask in masks.items()}
    has_other_model = "model_id" in previous and (previous["model_id"].dropna() != model_id).any()
    if has_other_model and (masks["risk up"] | masks["risk down"]).any():
        notes.append("The earlier output is from another model, so a risk may have changed although its case has not.")
    masks |= {"new": is_open & ~was_open, "closed": ~is_open & (was_open | is_recent.to_numpy())}
    labels = np.select(list(masks.values()), list(masks), None)
    absent_statuses = [*OPEN_STATUSES]
    current_time = parse_local_times(current["as_of"]).max()
    if current_time == previous_time and "change" in previous:  # a repeated run must not erase the day's changes
        earlier_labels = aligned["change"].astype(object).where(aligned["change"].isin(CHANGE_NAMES), None)
        labels = np.where(pd.isna(labels), earlier_labels.to_numpy(), labels)
        absent_statuses.append(ABSENT_STATUS)
    elif current_time < previous_time:
        notes.append(f"The earlier output is as of {previous_time}, which is later than this one.")
    is_absent = previous["status"].isin(absent_statuses) & ~_is_among(previous["case"], current_ids)
    return Changes(labels, previous["case"][is_absent].tolist(), notes)
