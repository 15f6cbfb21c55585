"""The quality report of `bench train`: a backtest with one cutoff."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from sennbench.evaluation.verifier import EmpiricalVerifier
from sennbench.forecasting import backtest_scoring
from sennbench.forecasting.backtest_evaluation import is_significant_gain
from sennbench.forecasting.backtest_scoring import Outcomes, ScoredCases
from sennbench.forecasting.batch_explanation import BatchExplainer, ExplainOptions
from sennbench.forecasting.holdout import MAX_EXPLAINED_EVENTS, MAX_EXPLAINED_PREFIXES, compute_recall
from sennbench.forecasting.predictions import CasePredictions
from sennbench.model_file import ExplanationMetrics, HoldoutReport, WaitingTimeMetrics
from sennbench.models.data import DAY, Log
from sennbench.presentation.tasks import get_presenter

MAX_AS_OF_COUNT = 12
TARGET_CASE_COUNT = 1000  # further as-of times are scored until this many open cases have been


def _evaluate_explanations(
    explainer: BatchExplainer, log: Log, truth: pd.DataFrame, options: ExplainOptions
) -> ExplanationMetrics:
    """Explain a sample of the forecasts in `truth`, and test each rule on the others."""
    points = explainer.file.make_prefixes(log).with_ends(truth["event"].to_numpy(), truth["idle_time"].to_numpy())
    decisions = truth["stated_decision"].to_numpy()
    sample = np.random.default_rng(options.seed).permutation(len(points))[:MAX_EXPLAINED_PREFIXES]
    sample = sample[np.cumsum(points.lengths[sample]) - points.lengths[sample] < MAX_EXPLAINED_EVENTS]
    explanations, indices = explainer.explain_prefixes(points[sample], decisions[sample], options)
    verifier = EmpiricalVerifier(points, decisions)
    results, expected_hits, observed_hits = [], [], []
    for row, index in zip(sample, indices, strict=True):
        explanation = explanations[index]
        results.append(verifier.verify_rule(explanation.rule, points.case_indices[row], decisions[row]))
        label = truth["label"].iat[row]
        if explanation.statistics and explanation.has_enough_evidence and not np.isnan(label):
            expected_hits.append(explanation.statistics.hit_rate)
            observed_hits.append(explainer.predictor.task.decision_rule.is_hit(decisions[row], label))
    return ExplanationMetrics(
        prefix_count=len(sample),
        condition_count=float(np.mean([explanations[index].rule.size for index in indices])),
        testable_rate=float(np.mean([result.is_testable for result in results])),
        empirical_pass_rate=float(np.mean([result.is_sufficient for result in results])),
        expected_hit_rate=float(np.mean(expected_hits)) if expected_hits else None,
        observed_hit_rate=float(np.mean(observed_hits)) if observed_hits else None,
    )


def _count_decision_hits(parts: list[tuple[ScoredCases, CasePredictions]]) -> dict[str, list[int]]:
    """Return [forecast count, hit count] by decision name. A case past its deadline is too easy to count."""
    task = parts[0][1].task
    truth = pd.concat(
        scored.truth[scored.is_scored & ~(predictions.deadline_offsets < predictions.state.idle_times)]
        for scored, predictions in parts
    )
    names = get_presenter(task).decision_names
    return {
        names[decision]: [len(labels), int(task.decision_rule.is_hit(decision, labels.to_numpy()).sum())]
        for decision, labels in truth.groupby("stated_decision")["label"]
    }


def evaluate_on_open_cases(
    outcomes: Outcomes,
    explainer: BatchExplainer,
    as_of_times: list[int],
    options: ExplainOptions,
    get_reference: Callable[[], BatchExplainer] | None,
) -> HoldoutReport | None:
    """Score a model whose training log ends by the first of `as_of_times`.

    Return None if no open case has a known outcome.
    """
    parts = [backtest_scoring.score_open_cases(outcomes, explainer, as_of_times[0])]
    while len(parts) < len(as_of_times) and sum(part.is_scored.sum() for part, _ in parts) < TARGET_CASE_COUNT:
        parts.append(backtest_scoring.score_open_cases(outcomes, explainer, as_of_times[len(parts)]))
    scored = ScoredCases.concatenate([part for part, _ in parts])
    if not scored.is_scored.any():
        return None
    task, truth = explainer.predictor.task, scored.truth
    scores, baseline_scores = (
        {name: value for name, (value, count) in backtest_scoring.compute_metrics(task, truth, table).items() if count}
        for table in (scored.model, scored.baseline)
    )
    if len(waits := truth["wait"][truth["is_forecast"]].dropna()):  # the reference of `bench check`
        scores["wait_over_median"] = float((waits > scored.model["wait_median"][waits.index]).mean())
    primary = next(iter(scores))
    model_terms, baseline_terms = (
        backtest_scoring.compute_metric_terms(task, truth, table)[primary] for table in (scored.model, scored.baseline)
    )
    gains = (model_terms - baseline_terms) * (1 if primary == "accuracy" else -1)
    reference_score = None
    if get_reference:
        reference = get_reference()
        references = [
            backtest_scoring.score_open_cases(outcomes, reference, time)[0] for time in as_of_times[: len(parts)]
        ]
        reference_score = backtest_scoring.compute_metrics(task, truth, ScoredCases.concatenate(references).model)[
            primary
        ][0]
    waiting_time = None
    if "wait_mae_days" in scores:
        errors = (DAY * table["wait_mae_days"] for table in (scores, baseline_scores))
        waiting_time = WaitingTimeMetrics(*errors, interval_coverage=scores["wait_range_coverage"])  # type: ignore[misc]
    recall = None
    if not task.is_ordinal:
        rows = scored.is_scored & (truth["label"] >= 0)
        recall = compute_recall(task, truth["label"][rows].to_numpy(int), scored.model["decision"][rows].to_numpy())
    return HoldoutReport(
        prefix_count=int(scored.is_scored.sum()),
        case_count=truth["case"][gains.index].nunique(),
        as_of_count=len(parts),
        unknown_count=int(truth["is_unknown"].sum()),
        scores=scores,
        baseline_scores=baseline_scores,
        beats_baseline=is_significant_gain(gains, truth["case"]),
        recall=recall,
        decision_hits=_count_decision_hits(parts),
        waiting_time=waiting_time,
        reference_score=reference_score,
        explanations=_evaluate_explanations(explainer, outcomes.log, truth[truth["is_forecast"]], options),
    )


def choose_as_of_times(outcomes: Outcomes) -> list[int]:
    """Return the training cutoff, then later as-of times that still leave time for outcomes."""
    assert outcomes.log.timestamps is not None
    cutoffs = outcomes.list_cutoffs()
    starts = outcomes.log.timestamps[outcomes.log.case_offsets[:-1]]
    first, last = np.searchsorted(starts, [cutoffs[-2:][0], cutoffs[-1]])
    return list(dict.fromkeys(starts[np.linspace(first, last, MAX_AS_OF_COUNT).astype(int)].tolist()))
