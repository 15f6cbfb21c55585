"""Evaluation on the prefixes of held-out cases: for a log without timestamps, and for the paper's split."""

from dataclasses import replace

import numpy as np

from sennbench.baselines.predictors.ngram import predict_baseline
from sennbench.evaluation.bootstrap import resample_case_weights
from sennbench.evaluation.verifier import Verifier
from sennbench.forecasting.batch_explanation import BatchExplainer, ExplainOptions
from sennbench.model_file import ExplanationMetrics, HoldoutReport, WaitingTimeMetrics
from sennbench.models.tasks import PredictionTask
from sennbench.models.training import Dataset
from sennbench.presentation.tasks import describe_overlap, get_presenter
from sennbench.registry import REFERENCE_MODEL

MAX_EXPLAINED_PREFIXES = 200
MAX_EXPLAINED_EVENTS = 3000  # of those prefixes together, which bounds the time for long cases
RESAMPLE_COUNT = 40
MAX_RESAMPLED_ELEMENTS = 200_000  # of the probability matrix
Z_SCORE = 1.645  # one-sided 95%


def _estimate_difference_error(dataset: Dataset, probabilities: np.ndarray, baseline: np.ndarray, seed: int) -> float:
    """Return the bootstrap standard error of the difference in the primary metric, from a subsample if it is large."""
    metrics = dataset.task.metrics
    _, cases = np.unique(dataset.test.case_indices, return_inverse=True)
    rows = np.flatnonzero(cases % -(-probabilities.size // MAX_RESAMPLED_ELEMENTS) == 0)
    differences = []
    for draw_counts in resample_case_weights(cases[rows], RESAMPLE_COUNT, np.random.default_rng(seed)):
        drawn = rows[draw_counts > 0]
        ends = dataset.test.ends[drawn]
        weights = dataset.weights[ends] * draw_counts[draw_counts > 0]
        score, baseline_score = (
            metrics.compute(matrix[drawn], dataset.labels[ends], weights)[metrics.primary_name]
            for matrix in (probabilities, baseline)
        )
        if not np.isnan(score):  # the AUC is undefined for a resample with one class
            differences.append(score - baseline_score)
    return float(np.std(differences or [np.nan]) * np.sqrt(len(rows) / len(cases)))


def compute_recall(task: PredictionTask, targets: np.ndarray, decisions: np.ndarray) -> dict[str, list[float]]:
    names = get_presenter(task).decision_names
    counts = np.bincount(targets)
    hits = np.bincount(targets, decisions == targets)
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    return {names[target]: [int(counts[target]), float(hits[target] / counts[target])] for target in order}


def _evaluate_waiting_times(
    dataset: Dataset, decisions: np.ndarray, intervals: np.ndarray
) -> WaitingTimeMetrics | None:
    """Evaluate the test prefixes for which a next event was both predicted and observed."""
    log = dataset.log
    is_scored = log.has_next_event[dataset.test.ends] & (decisions < len(log.labels))
    training_ends = dataset.train.ends[log.has_next_event[dataset.train.ends]]
    if log.timestamps is None or not is_scored.any() or not len(training_ends):
        return None
    ends = dataset.test.ends[is_scored]
    low, median, high = intervals[is_scored].T
    observed = log.waiting_times[ends]
    baseline = np.median(log.waiting_times[training_ends])
    terms = (np.abs(median - observed), np.abs(baseline - observed), (low <= observed) & (observed <= high))
    return WaitingTimeMetrics(*(float(np.average(values, weights=dataset.weights[ends])) for values in terms))


def _evaluate_explanations(
    explainer: BatchExplainer, dataset: Dataset, decisions: np.ndarray, options: ExplainOptions
) -> ExplanationMetrics:
    sample = np.random.default_rng(options.seed).permutation(len(dataset.test))[:MAX_EXPLAINED_PREFIXES]
    lengths = dataset.test.lengths[sample]
    sample = sample[np.cumsum(lengths) - lengths < MAX_EXPLAINED_EVENTS]
    explanations, indices = explainer.explain_prefixes(dataset.test[sample], decisions[sample], options)
    verifier = Verifier(
        explainer.predictor, dataset, decisions, options.seed, complements=explainer.complement_samplers
    )
    results = []
    expected_hits = []
    observed_hits = []
    for index, end_index, decision in zip(indices, dataset.test.ends[sample], decisions[sample], strict=True):
        results.append(verifier.verify_explanation(end_index, explanations[index].rule))
        if (statistics := explanations[index].statistics) and statistics.case_count:
            expected_hits.append(statistics.hit_rate)
            observed_hits.append(dataset.task.decision_rule.is_hit(decision, dataset.labels[end_index]))
    is_sufficient = [all(test.is_sufficient for test in result.monte_carlo.values()) for result in results]
    return ExplanationMetrics(
        prefix_count=len(sample),
        sufficient_rate=float(np.mean(is_sufficient)),
        feature_count=float(np.mean([result.feature_count for result in results])),
        condition_count=float(np.mean([result.condition_count for result in results])),
        testable_rate=float(np.mean([result.empirical.is_testable for result in results])),
        empirical_pass_rate=float(np.mean([result.empirical.is_sufficient for result in results])),
        expected_hit_rate=float(np.mean(expected_hits)) if expected_hits else None,
        observed_hit_rate=float(np.mean(observed_hits)) if observed_hits else None,
    )


def evaluate_holdout(explainer: BatchExplainer, dataset: Dataset, options: ExplainOptions) -> HoldoutReport:
    """Evaluate the model of `explainer`, which must not have been trained on `dataset.test`."""
    task = dataset.task
    probabilities, point_estimates = explainer.predictor.predict_with_waiting_times(dataset.test)
    decisions = task.decision_rule.decide(probabilities)
    baseline = predict_baseline(dataset, dataset.test)
    scores = dataset.compute_test_metrics(probabilities)
    baseline_scores = dataset.compute_test_metrics(baseline)
    difference = scores[task.metrics.primary_name] - baseline_scores[task.metrics.primary_name]
    margin = Z_SCORE * _estimate_difference_error(dataset, probabilities, baseline, options.seed)
    report = HoldoutReport(
        prefix_count=len(dataset.test),
        case_count=len(np.unique(dataset.test.case_indices)),
        scores=scores,
        baseline_scores=baseline_scores,
        beats_baseline=(difference if task.metrics.higher_is_better else -difference) > margin,
        note=describe_overlap(dataset.overlap_reason),
        explanations=_evaluate_explanations(explainer, dataset, decisions, options),
    )
    if task.has_delayed_labels:
        return report
    waiting_time_model = explainer.file.waiting_time_model
    assert waiting_time_model
    intervals = waiting_time_model.predict_intervals(dataset.test, decisions, task.class_count, point_estimates)
    waiting_time = _evaluate_waiting_times(dataset, decisions, intervals)
    return replace(
        report, recall=compute_recall(task, dataset.targets[dataset.test.ends], decisions), waiting_time=waiting_time
    )


def compute_reference_score(dataset: Dataset, seed: int) -> float:
    """Train the black-box reference model, and return its primary metric on `dataset.test`."""
    predictor = REFERENCE_MODEL.load(REFERENCE_MODEL.fit(dataset, replace(REFERENCE_MODEL.recipe, seed=seed)))
    return dataset.compute_test_metrics(predictor.predict_proba(dataset.test))[dataset.task.metrics.primary_name]
