"""The models of a dataset with identical weights merged, and whether each is eligible for a verdict."""

from dataclasses import dataclass

import pandas as pd

from sennbench.evaluation.bootstrap import estimate_mean
from sennbench.evaluation.verifier import DELTA
from sennbench.registry import BASELINE_MODEL
from sennbench.reporting import paper
from sennbench.reporting.method_results import MethodResult
from sennbench.reporting.metrics import ATTEMPT_COLUMNS
from sennbench.reporting.summary import ResultSummary, is_conclusive, list_model_labels

ELIGIBILITY_RULE = (
    f"A model is unranked if it is significantly less accurate than {BASELINE_MODEL}, paired by case, or if it gives "
    f"one decision to {DELTA:.0%} of the instances, since an empty rule would then hold. Models with the same weights "
    "count once."
)


@dataclass(frozen=True)
class DistinctModel:
    dataset: str
    label: str
    duplicates: list[str]  # the labels of the other models with the same weights
    results: list[MethodResult]  # one per method, including the post-hoc methods and controls of `duplicates`
    exclusion_reason: str  # empty if the model is eligible


def _is_nearly_constant(results: list[MethodResult]) -> bool:
    attempts = pd.concat([result.rows[[*ATTEMPT_COLUMNS, "predicted"]] for result in results]).dropna()
    shares = attempts.drop_duplicates(ATTEMPT_COLUMNS).groupby("seed")["predicted"].value_counts(normalize=True)
    return bool(shares.groupby("seed").max().min() >= DELTA)


def _is_below_baseline(summary: ResultSummary, title: str, label: str) -> bool:
    """Test whether the 95% interval of the model's lead over the baseline, paired by case, is below zero."""
    rows, baseline_rows = (summary.records.accuracy.get((title, name)) for name in (label, BASELINE_MODEL))
    if rows is None or baseline_rows is None:
        return False
    if "resample" in rows:
        return (summary.find_row(title, label) or {}).get("lead_high", 0) < 0
    baseline_counts = rows["case"].map(baseline_rows.groupby("case")["correct"].mean())
    return estimate_mean(rows["correct"] - baseline_counts, rows, rows["prefixes"]).high < 0


def _find_exclusion_reason(summary: ResultSummary, title: str, label: str, results: list[MethodResult]) -> str:
    if paper.is_substitute_log(title):
        return "the log counts toward no verdict"
    if not is_conclusive(summary.datasets[title]):
        return "the run counts toward no verdict"
    if _is_below_baseline(summary, title, label):
        return f"significantly less accurate than {BASELINE_MODEL}"
    if results and _is_nearly_constant(results):
        return "its decision is nearly constant on these instances"
    return ""


def list_distinct_models(summary: ResultSummary, title: str) -> list[DistinctModel]:
    labels_by_weights: dict[str, list[str]] = {}
    for label in list_model_labels(summary.records, [title]):
        labels_by_weights.setdefault(summary.records.models[title, label].weights_digest or label, []).append(label)
    models = []
    for label, *duplicates in labels_by_weights.values():
        results_by_method: dict[str, MethodResult] = {}
        for result in summary.list_results(title):
            # The intrinsic explainer of a duplicate is that of `label` under another name.
            if result.model == label or (result.model in duplicates and result.category != "intrinsic"):
                results_by_method.setdefault(result.method, result)
        results = list(results_by_method.values())
        reason = _find_exclusion_reason(summary, title, label, results)
        models.append(DistinctModel(title, label, duplicates, results, reason))
    return models
