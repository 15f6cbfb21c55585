"""The English text of a holdout report. A warning comes first."""

from sennbench.model_file import ExplanationMetrics, HoldoutReport
from sennbench.models.tasks import PredictionTask
from sennbench.presentation.formatting import format_count, format_duration
from sennbench.presentation.tasks import get_presenter

MAX_RECALL_ROWS = 12
_SCORE_TEMPLATES = {  # of the reference model's score, then this model's
    "accuracy": "{:.1%}",
    "brier": "a Brier score of {:.3f}, against this model's {:.3f} (lower is better)",
    "pinball_days": "a pinball loss of {:.3g} days, against this model's {:.3g} (lower is better)",
}
BACKTEST_BASELINE = "a guess from the last activity and the idle time"


def format_baseline_warning(report: HoldoutReport | None) -> str:
    """Return an empty string unless the model failed to beat its baseline."""
    if report is None or report.beats_baseline is not False:
        return ""
    if report.as_of_count:
        baseline = BACKTEST_BASELINE
    elif "accuracy" in report.scores:
        baseline = "a plain table of what usually comes next"
    else:
        baseline = "a guess from the last activity alone"
    return f"This model is no better than {baseline}, within the margin of error."


def format_quality(report: HoldoutReport | None, task: PredictionTask) -> list[str]:
    """Return the lines that every output has after the warning."""
    if report is None:
        return ["This model has not been measured on held-out cases."]
    baseline = "a guess from the last activity alone"
    if report.as_of_count:
        baseline = BACKTEST_BASELINE
    elif not task.is_ordinal:
        baseline = "counts, a table of what usually follows the last few activities,"
    scores = get_presenter(task).format_scores(report.scores, report.baseline_scores, baseline)
    return [scores, report.note] if report.note else [scores]


def _format_explanation_metrics(metrics: ExplanationMetrics) -> str:
    if metrics.sufficient_rate is None:
        text = f"A sample of {format_count(metrics.prefix_count, 'case')} was explained"
    else:
        text = f"Sufficient explanations: {metrics.sufficient_rate:.1%} of {metrics.prefix_count} held-out prefixes"
    if metrics.condition_count is None:
        return f"{text}, with {metrics.feature_count:.1f} facts on average."
    text += (
        f", with {metrics.condition_count:.1f} conditions on average. {metrics.testable_rate:.0%} could be tested on "
        f"other held-out cases, and {metrics.empirical_pass_rate:.0%} held there."
    )
    if (expected := metrics.expected_hit_rate) is not None:
        text += f" Their past cases promised {expected:.0%} hits, and {metrics.observed_hit_rate:.0%} came."
    return text


def format_backtest_size(report: HoldoutReport) -> str:
    unknown = f" {report.unknown_count:,} more have no outcome yet." if report.unknown_count else ""
    return (
        f"That is a backtest: {format_count(report.prefix_count, 'forecast')} for the cases that were open on "
        f"{format_count(report.as_of_count or 0, 'past date')}, by a model that knew nothing later.{unknown}"
    )


def format_report(report: HoldoutReport | None, task: PredictionTask) -> list[str]:
    lines = list(filter(None, [format_baseline_warning(report), *format_quality(report, task)]))
    if report is None:
        return lines
    cases = "the latest cases" if report.case_count is None else format_count(report.case_count, "later case")
    if report.as_of_count:
        lines.append(format_backtest_size(report))
    else:
        lines.append(f"That is over {report.prefix_count:,} prefixes of {cases}, which the model had not seen.")
    if report.reference_score is not None:
        metric = next(iter(report.scores)) if report.as_of_count else task.metrics.primary_name
        score = _SCORE_TEMPLATES.get(metric, "{:.3g}").format(report.reference_score, report.scores[metric])
        lines.append(f"boosted, a black box of many trees, gets {score}.")
    if wait := report.waiting_time:
        baseline = BACKTEST_BASELINE if report.as_of_count else "the median wait alone"
        lines.append(
            f"The time to the next event is off by {format_duration(wait.error)} on average; {baseline} is "
            f"off by {format_duration(wait.baseline_error)}. Its 80% ranges covered {wait.interval_coverage:.0%}."
        )
    if report.recall:
        rows = [f"  {recall:>4.0%} of {count:>7,}  {name}" for name, (count, recall) in report.recall.items()]
        lines += ["How often each real next step was predicted:", *rows[:MAX_RECALL_ROWS]]
        if len(rows) > MAX_RECALL_ROWS:
            lines.append(f"  and {len(rows) - MAX_RECALL_ROWS} rarer ones")
    if report.explanations:
        lines.append(_format_explanation_metrics(report.explanations))
    return lines
