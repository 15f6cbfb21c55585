"""Explanation metrics: per instance, and aggregated with confidence intervals."""

import numpy as np
import pandas as pd

from sennbench.evaluation.bootstrap import Estimate, estimate_mean, estimate_percentage
from sennbench.evaluation.verifier import COMPLEMENT_NAMES, MIN_SUPPORT, is_sufficient

STATUSES = ("explained", "below_threshold", "timed_out", "out_of_memory", "error")
INSTANCE_COLUMNS = ["case", "length"]
ATTEMPT_COLUMNS = ["seed", *INSTANCE_COLUMNS]
CAUSE_COLUMNS = ["cause_precision_pct", "cause_recall_pct"]  # recorded in percent, on the planted logs only


def _compute_empirical_metrics(rows: pd.DataFrame) -> dict[str, pd.Series]:
    """Score a failed attempt as 0, unless its run had no empirical verification at all."""
    support = rows["real_meeting"]
    is_scored = support.notna() | ((rows["status"] != "explained") & rows["came_true"].notna())
    is_testable = support >= MIN_SUPPORT
    holds = (is_testable & is_sufficient(rows["real_agreeing"], support)).astype(float)
    necessary_counts = rows.get("necessary_conditions", np.nan)
    return {
        "testable_pct": is_testable.astype(float).where(is_scored),
        "holds_real_pct": holds.where(is_scored),
        "holds_of_testable_pct": holds.where(is_testable),
        "precision_real_pct": (rows["real_agreeing"] / support).where(is_testable),
        "coverage_pct": support / rows["real_prefixes"],
        "contradicted_pct": (is_testable - holds).where(is_scored),
        "untestable_pct": (~is_testable).astype(float).where(is_scored),
        "necessary_pct": (necessary_counts / rows["conditions"].where(rows["conditions"] > 0)).astype(float),
    }


def add_instance_metrics(rows: pd.DataFrame) -> pd.DataFrame:
    """Add the metric columns; `*_pct` are fractions from 0 to 1 here. A failed attempt scores 0 and has no size."""
    is_explained = rows["status"] == "explained"
    metrics = {"explained_pct": is_explained, "seconds": rows["seconds"].where(is_explained)}
    for complement in COMPLEMENT_NAMES:
        agreement_counts = rows[f"agreeing_{complement}"].fillna(0)
        metrics[f"agreement_{complement}_pct"] = agreement_counts / rows["draws"]
        metrics[f"sufficient_{complement}_pct"] = is_sufficient(agreement_counts, rows["draws"])
    metrics["sufficient_both_pct"] = metrics["sufficient_uniform_pct"] & metrics["sufficient_observed_pct"]
    metrics["agreement_uniform_of_explained_pct"] = metrics["agreement_uniform_pct"].where(is_explained)
    metrics |= {"seconds_attempted": rows["seconds"], **_compute_empirical_metrics(rows)}
    metrics |= dict(rows.reindex(columns=CAUSE_COLUMNS) / 100)
    return pd.concat([rows.drop(columns=["seconds", *CAUSE_COLUMNS], errors="ignore"), pd.DataFrame(metrics)], axis=1)


def get_instance_ids(rows: pd.DataFrame) -> np.ndarray:
    return (rows["case"].to_numpy(np.int64) << 32) + rows["length"].to_numpy(np.int64)


def count_instances(rows: pd.DataFrame) -> int:
    return len(np.unique(get_instance_ids(rows)))


def estimate_metric(rows: pd.DataFrame, metric: str) -> Estimate:
    return (estimate_percentage if metric.endswith("_pct") else estimate_mean)(rows[metric], rows)


def pair_rows(rows: pd.DataFrame, reference_rows: pd.DataFrame) -> pd.DataFrame:
    return rows.merge(reference_rows, on=ATTEMPT_COLUMNS, suffixes=("", "_reference"))


def estimate_difference(pairs: pd.DataFrame, metric: str) -> Estimate:
    """Estimate a method's metric minus its reference's, from `pair_rows`."""
    scale = 100 if metric.endswith("_pct") else 1
    return estimate_mean(scale * (pairs[metric].astype(float) - pairs[f"{metric}_reference"]), pairs)


def flatten_estimates(estimates: dict[str, Estimate]) -> dict[str, float]:
    suffixes = ("", "_low", "_high")
    return {name + suffix: estimates[name][index] for name in estimates for index, suffix in enumerate(suffixes)}


def aggregate_metrics(rows: pd.DataFrame) -> dict:
    """Return one row of summary.csv, from `add_instance_metrics`."""
    names = [name for name in rows.columns if name.endswith("_pct")]
    names += ["cells", "learned_cells", "facts", "conditions", "seconds"]
    empirical_rows = rows[rows["holds_real_pct"].notna()]
    return {
        "instances": count_instances(rows),
        "seeds": rows["seed"].nunique(),
        "real_instances": count_instances(empirical_rows),
        "real_seeds": empirical_rows["seed"].nunique(),
        **flatten_estimates({name: estimate_metric(rows, name) for name in names}),
        "facts_median": rows["facts"].dropna().median(),
        "seconds_median": rows["seconds"].dropna().median(),
        "seconds_attempted": rows["seconds_attempted"].mean(),
        **{status: int((rows["status"] == status).sum()) for status in STATUSES},
        "timeout": rows["timeout"].max(),
    }
