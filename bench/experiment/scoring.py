"""A model's test scores, in a form from which reporting computes confidence intervals."""

import numpy as np

from sennbench.evaluation.verifier import make_rng
from sennbench.models.training import Dataset
lazy from sennbench.evaluation.bootstrap import resample_case_weights  # spares most workers the import of pandas

RECORDED_RESAMPLE_COUNT = 200
SIGNIFICANT_DIGITS = 4
type ScoreColumns = dict[str, list]


def _count_correct_by_case(dataset: Dataset, probabilities: np.ndarray) -> ScoreColumns:
    is_correct = dataset.task.decision_rule.decide(probabilities) == dataset.targets[dataset.test.ends]
    has_next = dataset.log.has_next_event[dataset.test.ends]
    cases, case_indices = np.unique(dataset.test.case_indices, return_inverse=True)
    masks = {"prefixes": None, "correct": is_correct}
    masks |= {"prefixes_no_end": has_next, "correct_no_end": is_correct & has_next}
    totals = {name: np.bincount(case_indices, mask).astype(int).tolist() for name, mask in masks.items()}
    return {"case": cases.tolist(), **totals}


def _score_resamples(dataset: Dataset, probabilities: np.ndarray) -> ScoreColumns:
    """Resample 0 is the original sample. Every model and seed gets the same resamples, so comparisons are paired."""
    labels = dataset.labels[dataset.test.ends]
    weights = dataset.weights[dataset.test.ends]
    rng = make_rng(0, "resample cases")
    rows = [dataset.compute_test_metrics(probabilities)]
    for counts in resample_case_weights(dataset.test.case_indices, RECORDED_RESAMPLE_COUNT, rng):
        drawn = np.flatnonzero(counts)
        rows.append(dataset.task.metrics.compute(probabilities[drawn], labels[drawn], (weights * counts)[drawn]))
    scores = {name: [float(f"{row[name]:.{SIGNIFICANT_DIGITS}g}") for row in rows] for name in rows[0]}
    return {"resample": list(range(len(rows))), **scores}


def compute_scores(dataset: Dataset, probabilities: np.ndarray) -> ScoreColumns:
    """Return the columns of one seed's accuracy record, from `probabilities` (test prefixes, classes).

    Correct predictions add up over cases. Metrics such as AUC do not, so their cases are resampled here.
    """
    return (_score_resamples if dataset.task.is_ordinal else _count_correct_by_case)(dataset, probabilities)
