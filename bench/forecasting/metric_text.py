"""The title, the number format and the definition of each metric of a backtest or a check."""

import math
from typing import NamedTuple


class MetricText(NamedTuple):
    title: str
    template: str
    definition: str


_PERCENT = "{:.1%}"
_DAYS = "{:#.3g}"
_METRIC_TEXTS = {
    "accuracy": MetricText("Accuracy", _PERCENT, "how often the named next activity came. Higher is better."),
    "stated_probability": MetricText(
        "Stated probability", _PERCENT, "of the named activity, on average. It should equal the accuracy."
    ),
    "brier": MetricText("Brier score", "{:.3f}", "the mean squared error of the risk. Lower is better."),
    "auc": MetricText(
        "AUC", "{:.3f}", "how often a case with the outcome had a higher risk than one without. 0.5 is chance."
    ),
    "calibration_error": MetricText(
        "Calibration error", "{:.3f}", "the mean gap between stated and observed rates, by decile. Lower is better."
    ),
    "caught_in_riskiest_tenth": MetricText(
        "Caught in top 10%", _PERCENT, "the share of the outcomes that were in the riskiest tenth. Higher is better."
    ),
    "stated_rate": MetricText("Stated rate", _PERCENT, "the mean risk. It should equal the observed rate."),
    "real_rate": MetricText("Observed rate", _PERCENT, "the share of the scored cases that had the outcome."),
    "rate_gap": MetricText("Gap between the two rates", _PERCENT, "stated and observed. Lower is better."),
    "pinball_days": MetricText(
        "Pinball loss, days", _DAYS, "the error of the remaining time's 10, 50 and 90% quantiles. Lower is better."
    ),
    "mae_days": MetricText("MAE, days", _DAYS, "the mean absolute error of the remaining time. Lower is better."),
    "range_coverage": MetricText(
        "Range coverage", _PERCENT, "how often the remaining time was in its 80% range. It should be 80%."
    ),
    "wait_pinball_days": MetricText(
        "Wait: pinball loss, days", _DAYS, "the error of the 10, 50 and 90% quantiles of the wait. Lower is better."
    ),
    "wait_mae_days": MetricText(
        "Wait: MAE, days", _DAYS, "the mean absolute error of the wait for the next event. Lower is better."
    ),
    "wait_range_coverage": MetricText(
        "Wait: range coverage", _PERCENT, "how often the next event came in its 80% range. It should be 80%."
    ),
    "wait_over_median": MetricText("Wait: longer than expected", _PERCENT, "than its median. It should be 50%."),
    "similarity": MetricText(
        "Similarity", "{:.3f}", "of the forecast path to the real one, from 0 to 1, by edit distance. Higher is better."
    ),
    "similarity_with_end": MetricText(
        "Similarity with the end", "{:.3f}", "the same, with the end of the case counted as a step of both paths."
    ),
    "exact_path": MetricText("Exact path", _PERCENT, "how often the case took exactly that path. Higher is better."),
    "stated_path_probability": MetricText(
        "Stated probability", _PERCENT, "of the forecast path, on average. It should equal the share of exact paths."
    ),
    "count_error": MetricText(
        "Error", _PERCENT, "the absolute errors of all activities' counts, over the real total. Lower is better."
    ),
    "large_count_error": MetricText(
        "Error, large counts", _PERCENT, "the same, for the activities with 100 or more real events in the horizon."
    ),
    "count_range_coverage": MetricText(
        "Range coverage", _PERCENT, "how often the count was in its 80% range, where 5 or more events were expected."
    ),
    "open_precision": MetricText(
        "Open: precision", _PERCENT, "the share of the cases called open that had another event. Higher is better."
    ),
    "open_recall": MetricText(
        "Open: recall", _PERCENT, "the share of the cases with another event that were called open. Higher is better."
    ),
    "unseen_activity_share": MetricText("Share of unseen activities", _PERCENT, "among the events since training."),
    "unseen_step_share": MetricText(
        "Share of unseen steps", _PERCENT, "from one activity to the next, since training."
    ),
}


def get_metric_text(name: str) -> MetricText:
    return _METRIC_TEXTS.get(name, MetricText(name, "{:.3g}", "a metric that the task defines."))


def format_metric(name: str, value: float) -> str:
    if math.isnan(value):
        return "n/a"
    return f"{value:,.0f}" if value >= 99.95 else get_metric_text(name).template.format(value)
