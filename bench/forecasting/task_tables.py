"""One table from the tables of several tasks. The table of a single task is returned as it is."""

import pandas as pd

# The columns that do not depend on the task.
LEADING_COLUMNS = ("case", "status")
TRAILING_COLUMNS = (
    *("unseen_activities", "last_event", "move_probability", "idle_time", "last_activity", "started", "as_of"),
    "model_id",
)


def prefix_column(task_spec: str, name: str) -> str:
    return f"{task_spec}.{name}"


def join_task_tables(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Join tables with a row per case, by task spec. A column that depends on the task gets that spec as a prefix."""
    if len(tables) == 1:
        return next(iter(tables.values()))
    shared: dict[str, pd.Series] = {}
    prefixed = {}
    for task_spec, table in tables.items():
        for name in table.columns:
            if name in LEADING_COLUMNS + TRAILING_COLUMNS:
                shared.setdefault(name, table[name])
            else:
                prefixed[prefix_column(task_spec, name)] = table[name]
    leading, trailing = (
        {name: shared[name] for name in names if name in shared} for names in (LEADING_COLUMNS, TRAILING_COLUMNS)
    )
    return pd.DataFrame(leading | prefixed | trailing)


def stack_task_tables(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Concatenate the rows, with each row's task spec in a first column `question`."""
    if len(tables) == 1:
        return next(iter(tables.values()))
    return pd.concat(tables, names=["question"]).reset_index(0).reset_index(drop=True)
