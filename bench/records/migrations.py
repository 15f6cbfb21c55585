"""Upgrades of older records, applied in memory at load.

They test for keys and columns instead of the format version, because a later run adds to a record in place.
"""

from itertools import groupby

import numpy as np
import pandas as pd

from sennbench.records.schema import NEXT_ACTIVITY

UNRECORDED_VERIFIER_VERSION = 2  # of rows without the column `verifier`; their `real_*` columns count prefixes
_LATER_COLUMNS = (
    *("real_meeting", "real_agreeing", "real_prefixes", "conditions", "necessary_conditions"),
    *("came_true", "weight", "past_cases", "past_share", "rule"),
)


def migrate_dataset(content: dict, directory_name: str) -> dict:
    """Upgrade dataset.json. Format 1 has no name, task or attributes, and its example events include timestamps."""
    examples = [
        example | {"events": [event if isinstance(event, str) else event[0] for event in example["events"]]}
        for example in content.get("examples", [])
    ]
    return {"name": directory_name, "question": NEXT_ACTIVITY, "attributes": []} | content | {"examples": examples}


def migrate_model(content: dict, directory_name: str) -> dict:
    """Upgrade model.json. Format 1 has no name, and always selected by validation loss."""
    return {"name": directory_name, "selected_by": "loss"} | content


def migrate_rows(rows: pd.DataFrame, first_seed: int) -> pd.DataFrame:
    """Upgrade the stored values of a table. Format 1 has no `seed` column, and explained the first seed only."""
    if "rule" in rows:  # A truncated rule may refer to its full form, which no record stores.
        rows = rows.assign(rule=rows["rule"].str.removesuffix(" (see the full rule)"))
    return rows if "seed" in rows else rows.assign(seed=first_seed)


def get_verifier_version(rows: pd.DataFrame) -> int:
    return int(rows["verifier"].max()) if "verifier" in rows else UNRECORDED_VERIFIER_VERSION


def _format_kept_features(kept_features: str) -> str:
    groups = groupby((feature.partition(":") for feature in kept_features.split()), key=lambda parts: parts[0])
    return "; ".join(f"event {event}'s {', '.join(name for *_, name in group)}" for event, group in groups)


def add_missing_columns(rows: pd.DataFrame) -> pd.DataFrame:
    """Add the explanation columns that older records lack. Format 1 has `kept`, a list of `event:feature`, for `rule`.

    The result is for reporting only: a derived `rule` would conflict with the real one in a merge.
    """
    rows = rows.assign(**{name: np.nan for name in _LATER_COLUMNS if name not in rows})
    if "kept" in rows:
        derived_rules = rows["kept"].map(_format_kept_features, na_action="ignore")
        rows["rule"] = rows["rule"].astype(str).fillna(derived_rules.astype(str))
    return rows
