"""The output table with a row per case."""

import pandas as pd

from sennbench.forecasting.changes import ABSENT_STATUS, OPEN_STATUSES
from sennbench.forecasting.running_cases import RunningCases
from sennbench.forecasting.task_tables import join_task_tables


def _append_absent_cases(table: pd.DataFrame, case_ids: list[str]) -> pd.DataFrame:
    boolean_types = dict.fromkeys(table.select_dtypes("bool").columns, "boolean")
    extended = table.astype(boolean_types | {"case": "str", "status": "str"}).reindex(range(len(table) + len(case_ids)))
    for name, values in (("case", case_ids), ("status", ABSENT_STATUS), ("change", "closed")):
        extended.loc[len(table) :, name] = values
    return extended.assign(as_of=extended["as_of"].ffill())


def build_case_table(
    tables: dict[str, pd.DataFrame], cases: RunningCases, model_id: str, open_only: bool
) -> pd.DataFrame:
    """Join the tables of the task specs. `open_only` keeps the open cases, and those that have just closed."""
    table = cases.model_age.add_column(join_task_tables(tables))
    for index, (name, column) in enumerate(cases.kept_columns.items(), 1):
        table.insert(index, f"{name} (log)" if name in (*table.columns, "change") else name, column)
    is_listed = table["status"].isin(OPEN_STATUSES)
    if cases.changes:
        table.insert(1, "change", pd.Series(cases.changes.labels, dtype="str"))
        is_listed |= table["change"].notna()
    if open_only:
        table = table[is_listed].reset_index(drop=True)
    if cases.changes and cases.changes.absent_ids:
        table = cases.model_age.add_column(_append_absent_cases(table, cases.changes.absent_ids))
    return table.assign(model_id=model_id)
