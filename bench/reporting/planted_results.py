"""The results on the planted logs: pooled over the processes, and compared within each model."""

from dataclasses import replace

import pandas as pd

from sennbench.evaluation.bootstrap import Estimate, estimate_mean
from sennbench.planted import ORACLE_NAME, SUITE_NAME
from sennbench.reporting import metrics
from sennbench.reporting.conclusions.explainer_ranking import MIN_CASE_COUNT
from sennbench.reporting.method_results import MethodResult
from sennbench.reporting.summary import ResultSummary, is_conclusive, is_planted

F1_SCORE = "cause_f1_pct"


def list_planted_results(summary: ResultSummary) -> list[MethodResult]:
    """List each process's results, the oracle's first, with the column `F1_SCORE`."""
    results = []
    for title in summary.filter_datasets(is_planted).datasets:
        for result in sorted(summary.list_results(title), key=lambda result: result.model_name != ORACLE_NAME):
            precision, recall = (result.rows[name] for name in metrics.CAUSE_COLUMNS)
            scores = (2 * precision * recall / (precision + recall)).mask(precision + recall == 0, 0)
            results.append(replace(result, rows=result.rows.assign(**{F1_SCORE: scores})))
    return results


def pool_processes(summary: ResultSummary) -> list[MethodResult]:
    """Return one result per model and method, over the most thorough run of each process."""
    summary = summary.filter_datasets(lambda dataset: not dataset.variant_suffix)
    titles = list(summary.datasets)
    groups: dict[tuple[str, str], list[MethodResult]] = {}
    for result in list_planted_results(summary):
        cases = result.rows["case"] * len(titles) + titles.index(result.dataset)  # distinct between processes
        rows = result.rows.assign(case=cases, process=result.dataset)
        groups.setdefault((result.model, result.method), []).append(replace(result, rows=rows))
    return [
        replace(group[0], dataset=SUITE_NAME, rows=pd.concat([result.rows for result in group], ignore_index=True))
        for group in groups.values()
    ]


def estimate_decision_accuracy(result: MethodResult, results: list[MethodResult]) -> Estimate:
    """Estimate the accuracy of the model of `result`, on the decision points that any of `results` was given."""
    tables = [other.rows for other in results if (other.dataset, other.model) == (result.dataset, result.model)]
    attempts = pd.concat([rows[[*metrics.ATTEMPT_COLUMNS, "came_true"]] for rows in tables]).drop_duplicates()
    return estimate_mean(attempts["came_true"], attempts)


def _describe_comparison(result: MethodResult, rivals: list[MethodResult]) -> str:
    """Compare with the rival that has the highest mean, on the attempts that the two share."""
    rival = max(rivals, key=lambda rival: (rival.rows[F1_SCORE].mean(), rival.instance_count))
    pairs = metrics.pair_rows(result.rows, rival.rows)
    lead = metrics.estimate_difference(pairs, F1_SCORE)
    relation = "ties with" if abs(lead.value) < 1e-9 else "is not clearly different from"
    if pairs["case"].nunique() >= MIN_CASE_COUNT and (lead.low > 0 or lead.high < 0):
        relation = "is clearly ahead of" if lead.low > 0 else "is clearly behind"
    scores = " against ".join(f"{pairs[name].mean():.0%}" for name in (F1_SCORE, f"{F1_SCORE}_reference"))
    accuracy = estimate_decision_accuracy(result, [result]).value
    figures = f"{scores}, n = {metrics.count_instances(pairs):,}, accuracy {accuracy:.2f}"
    return f"{result.method} {relation} {rival.method} ({figures})"


def describe_planted_verdict(summary: ResultSummary) -> list[str]:
    """Return one sentence on self-explaining against post-hoc, or none if no model has both on a planted log."""
    results = pool_processes(summary.filter_datasets(is_conclusive))
    parts = []
    for result in results:
        rivals = [
            other for other in results if other.model == result.model and other.category in ("posthoc", "anchors")
        ]
        rivals = [rival for rival in rivals if len(metrics.pair_rows(result.rows, rival.rows))]
        if result.category == "intrinsic" and rivals:
            parts.append(_describe_comparison(result, rivals))
    subject = "Self-explaining against the best post-hoc method on the same model, by cause F1"
    return [f"{subject}: {'; '.join(parts)}."] if parts else []
