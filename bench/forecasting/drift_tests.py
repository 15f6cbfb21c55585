"""Tests of whether a metric is worse since training, by more than a margin and more than chance."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

MIN_CASE_COUNT = 20
CRITICAL_Z_SCORE = 2.33  # 1% for each test, since a model has several


@dataclass(frozen=True)
class Tolerance:
    """How much worse a metric may become."""

    absolute: float = 0
    relative: float = 0  # of its value at training
    is_higher_better: bool = False
    is_two_sided: bool = False


TOLERANCES = {
    "accuracy": Tolerance(0.05, is_higher_better=True),
    "brier": Tolerance(0.03),
    "rate_gap": Tolerance(0.05),
    "pinball_days": Tolerance(relative=0.25),
    "range_coverage": Tolerance(0.10, is_higher_better=True),
    "wait_range_coverage": Tolerance(0.10, is_higher_better=True),
    "wait_over_median": Tolerance(0.05, is_two_sided=True),
    "unseen_activity_share": Tolerance(0.02),
    "unseen_step_share": Tolerance(0.05),
}


def detect_deterioration(
    metric: str, terms: pd.Series, case_indices: pd.Series, reference: float, reference_case_count: float = np.inf
) -> bool | None:
    """Test the mean of `terms` against `reference`. Return None if there is too little to test.

    The standard error is clustered by case. A reference that was measured on `reference_case_count` cases is taken to
    have the same variance per case.
    """
    deviations = (terms - terms.mean()).groupby(case_indices).sum()
    if len(deviations) < MIN_CASE_COUNT or np.isnan(reference):
        return None
    tolerance = TOLERANCES[metric]
    standard_error = np.sqrt((deviations**2).sum() * (1 + len(deviations) / reference_case_count)) / len(terms)
    loss = (reference - terms.mean()) if tolerance.is_higher_better else (terms.mean() - reference)
    loss = abs(loss) if tolerance.is_two_sided else loss
    return bool(loss - tolerance.absolute - tolerance.relative * reference > CRITICAL_Z_SCORE * standard_error)
