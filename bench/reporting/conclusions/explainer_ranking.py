"""Which explainer is best for a model: paired comparisons within that model."""

from dataclasses import dataclass, replace
from functools import cmp_to_key

import numpy as np
import pandas as pd

from sennbench.evaluation.bootstrap import Estimate
from sennbench.reporting.distinct_models import ELIGIBILITY_RULE, DistinctModel, list_distinct_models
from sennbench.reporting.method_results import MIN_INSTANCE_COUNT, MethodResult, sort_by_metric, split_by_sample_size
from sennbench.reporting.metrics import ATTEMPT_COLUMNS, estimate_difference, get_instance_ids, pair_rows
from sennbench.reporting.summary import ResultSummary, is_conclusive

RANKING_VERDICTS = CLEAR, NOT_CLEAR, TIE, UNRANKED = "clear", "not clear", "tie", "unranked"
SCORE = "score_pct"
MIN_CASE_COUNT = 10  # with fewer cases, the bootstrap interval is too narrow to support a clear verdict
RANKING_RULE = (
    "A model's explainers and controls are compared two at a time, on the instances and seeds that both were given. "
    "An explanation scores 0 unless it holds on real cases, and otherwise the share of its conditions that are "
    "necessary. Where the records lack necessity, it scores 1 if it holds; where they lack real cases, 1 if it is "
    "sufficient under observed. Between equal scores, fewer conditions win. The verdict is clear if the paired 95% "
    f"interval of the lead over every other method excludes zero, on {MIN_CASE_COUNT} cases or more. It is a tie if "
    "the scores are equal and the sizes do not clearly differ. The runner-up is the first method that is not clearly "
    "behind, or else the second; n is what it shares with the best. An explainer is left out if it has fewer than "
    f"{MIN_INSTANCE_COUNT} instances where others have more. {ELIGIBILITY_RULE}"
)


@dataclass(frozen=True)
class PairedComparison:
    """Two results of one model, restricted to their shared attempts. `lead` is in points of `SCORE`."""

    best: MethodResult
    runner_up: MethodResult
    lead: Estimate
    verdict: str


@dataclass(frozen=True)
class ExplainerRanking:
    dataset: str
    model: str
    remarks: list[str]  # if the model is unranked, the first is the reason
    comparison: PairedComparison | None = None
    basis: str | None = None  # what `SCORE` measures
    ranked_count: int | None = None  # of explainers and controls
    is_uncontested: bool = False  # the sole explainer is compared only with controls
    is_duplicate: bool = False  # another model with the same weights is ranked in its place

    @property
    def verdict(self) -> str:
        return self.comparison.verdict if self.comparison else UNRANKED


def _align_attempts(first: MethodResult, second: MethodResult) -> list[MethodResult]:
    shared_attempts = first.rows[ATTEMPT_COLUMNS].merge(second.rows[ATTEMPT_COLUMNS])
    return [replace(result, rows=result.rows.merge(shared_attempts)) for result in (first, second)]


def _select_scoring_pairs(pairs: pd.DataFrame) -> pd.DataFrame:
    """Select the pairs whose sizes can break a tie. An explanation that scores 0 gains nothing by being short."""
    return pairs[(pairs[SCORE] > 0) & (pairs[f"{SCORE}_reference"] > 0)]


def _compare_pair(best: MethodResult, other: MethodResult) -> PairedComparison:
    pairs = pair_rows(best.rows, other.rows)
    lead = estimate_difference(pairs, SCORE)
    is_equal = bool(np.isclose(lead.value, 0))
    size_difference = estimate_difference(_select_scoring_pairs(pairs), "conditions")
    is_significant = size_difference.high < 0 if is_equal else lead.low > 0
    verdict = TIE if is_equal else NOT_CLEAR
    if is_significant and pairs["case"].nunique() >= MIN_CASE_COUNT:
        verdict = CLEAR
    aligned_best, aligned_other = _align_attempts(best, other)
    return PairedComparison(aligned_best, aligned_other, lead, verdict)


def _weight_by_necessity(rows: pd.DataFrame) -> pd.Series:
    """Return holds × necessary per row. An empty rule has no unnecessary condition, and a failure scores 0 anyway."""
    holds = rows["holds_real_pct"]
    return holds * rows["necessary_pct"].mask((rows["conditions"] == 0) | (holds == 0), 1)


def _add_scores(results: list[MethodResult]) -> tuple[str, list[MethodResult]]:
    """Return the most informative basis that the records allow, and the results with the column `SCORE`."""
    tables = [result.rows for result in results]
    scores = [rows["holds_real_pct"] for rows in tables]
    weighted_scores = list(map(_weight_by_necessity, tables))
    is_complete = sum(map(pd.Series.count, weighted_scores)) == sum(map(pd.Series.count, scores))
    if is_complete and any(rows["necessary_pct"].count() for rows in tables):
        basis, scores = "holds × necessary", weighted_scores
    elif any(result.rows["holds_real_pct"].count() for result in results if result.category != "control"):
        basis = "holds"
    else:
        basis, scores = "sufficient, observed", [rows["sufficient_observed_pct"].astype(float) for rows in tables]
    pairs = zip(results, scores, strict=True)
    return basis, [replace(result, rows=result.rows.assign(**{SCORE: score})) for result, score in pairs]


def _sort_pairwise(results: list[MethodResult]) -> list[MethodResult]:
    """Sort best first. Pairwise comparison keeps a method with few instances from shrinking the sample of others."""

    def get_order(first: MethodResult, second: MethodResult) -> int:
        pair = _align_attempts(first, second)
        scoring_attempts = _select_scoring_pairs(pair_rows(first.rows, second.rows))[ATTEMPT_COLUMNS]
        if len(scoring_attempts) and np.isclose(*(result.rows[SCORE].mean() for result in pair)):
            pair = [replace(result, rows=result.rows.merge(scoring_attempts).assign(**{SCORE: 0})) for result in pair]
        return -1 if sort_by_metric(pair, SCORE)[0] is pair[0] else 1

    return sorted(sort_by_metric(results, SCORE), key=cmp_to_key(get_order))


def _list_complete_controls(results: list[MethodResult], explainers: list[MethodResult]) -> list[MethodResult]:
    """List the controls that cover every instance of some explainer.

    `random` has no row where its explainer failed, so a comparison with it would drop that explainer's failures.
    """
    controls = [result.drop_missing(SCORE) for result in results if result.category == "control"]
    return [
        control
        for control in controls
        if any(np.isin(get_instance_ids(other.rows), get_instance_ids(control.rows)).all() for other in explainers)
    ]


def _list_remarks(best: MethodResult, undecided: list[PairedComparison]) -> list[str]:
    close_results = [comparison.runner_up for comparison in undecided]
    remarks = []
    if best.category == "control":
        remarks.append(f"no explainer beats the control {best.method}")
    elif controls := [result.method for result in close_results if result.category == "control"]:
        remarks.append(f"not clearly better than the control {', '.join(controls)}")
    if others := [result.method for result in close_results[1:] if result.category != "control"]:
        remarks.append(f"also not clearly behind: {', '.join(others)}")
    return remarks


def _rank_model(model: DistinctModel) -> ExplainerRanking:
    if model.exclusion_reason:
        return ExplainerRanking(model.dataset, model.label, [model.exclusion_reason])
    basis, results = _add_scores(model.results)
    explainers, excluded = split_by_sample_size(results, SCORE)
    remarks = [f"too little is recorded of {', '.join(result.method for result in excluded)}"] if excluded else []
    ranked = _sort_pairwise([*explainers, *_list_complete_controls(results, explainers)])
    comparisons = [_compare_pair(ranked[0], other) for other in ranked[1:]]
    comparisons = [comparison for comparison in comparisons if comparison.best.instance_count]
    if not comparisons:
        return ExplainerRanking(model.dataset, model.label, ["no explainer has a method to compare with", *remarks])
    undecided = [comparison for comparison in comparisons if comparison.verdict != CLEAR]
    remarks = _list_remarks(ranked[0], undecided) + remarks
    if is_uncontested := len(explainers) == 1:
        remarks.append(f"{explainers[0].method} is compared only with controls")
    comparison = (undecided or comparisons)[0]
    return ExplainerRanking(model.dataset, model.label, remarks, comparison, basis, len(ranked), is_uncontested)


def rank_explainers(summary: ResultSummary) -> list[ExplainerRanking]:
    """Return one ranking per explained model of each conclusive dataset."""
    rankings = []
    for title in summary.filter_datasets(is_conclusive).datasets:
        for model in list_distinct_models(summary, title):
            if model.results:
                rankings.append(_rank_model(model))
                reason = f"same weights as {model.label}"
                rankings += [ExplainerRanking(title, label, [reason], is_duplicate=True) for label in model.duplicates]
    return rankings
