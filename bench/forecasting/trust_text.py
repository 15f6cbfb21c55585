"""How far to trust a model, in plain words, for the top of a page."""

from dataclasses import dataclass

from sennbench.forecasting.rule_adjustments import MIN_EVIDENCE_CASES
from sennbench.model_file import HoldoutReport
from sennbench.models.data import DAY
from sennbench.presentation.formatting import format_count, format_duration, format_hit_rate
from sennbench.presentation.tasks import TaskPresenter


@dataclass(frozen=True)
class TrustStatement:
    headline: str
    detail: str = ""
    bars: tuple[tuple[str, float], ...] = ()  # each rate after its label


def _describe_risk_bands(decision_hits: dict[str, list[int]], hit_phrase: str) -> TrustStatement:
    total_count, total_hits = map(sum, zip(*decision_hits.values(), strict=True))
    usual_rate = f"{format_hit_rate(total_hits / total_count)} of all open cases"
    high_count, high_hits = decision_hits.get("high", (0, 0))
    if high_count < MIN_EVIDENCE_CASES:
        high_cases = f"only {format_count(high_count, 'case')}" if high_count else "no case"
        return TrustStatement(f"it called {high_cases} high risk, too few to judge it; {usual_rate} {hit_phrase}.")
    headline = (
        f"{format_hit_rate(high_hits / high_count)} of the cases that it called high risk {hit_phrase} "
        f"({high_hits:,} of {high_count:,}), against {usual_rate}."
    )
    details = []
    bars = [("High risk", high_hits / high_count), ("All cases", total_hits / total_count)]
    if total_hits:
        details.append(
            f"The high-risk cases made up {format_hit_rate(high_hits / total_hits)} of all that {hit_phrase}."
        )
    low_count, low_hits = decision_hits.get("low", (0, 0))
    if low_count >= MIN_EVIDENCE_CASES:
        details.append(f"Of those that it called low risk, {format_hit_rate(low_hits / low_count)} {hit_phrase}.")
        bars.append(("Low risk", low_hits / low_count))
    return TrustStatement(headline, " ".join(details), tuple(bars))


def _describe_scores(report: HoldoutReport, presenter: TaskPresenter) -> TrustStatement:
    """Return a headline that completes "In a test, ..."."""
    scores, baseline_scores = report.scores, report.baseline_scores
    if "accuracy" in scores:
        accuracy, baseline_accuracy = scores["accuracy"], baseline_scores["accuracy"]
        return TrustStatement(
            f"it named the right next activity {format_hit_rate(accuracy)} of the time, "
            f"against {format_hit_rate(baseline_accuracy)} for a simple guess.",
            bars=(("This model", accuracy), ("Simple guess", baseline_accuracy)),
        )
    if "mae_days" in scores:
        error, baseline_error = (format_duration(DAY * table["mae_days"]) for table in (scores, baseline_scores))
        return TrustStatement(
            f"its end dates were off by {error} on average, against {baseline_error} for a simple guess.",
            f"{format_hit_rate(scores['range_coverage'])} of the cases ended within its range, which aims at 80%.",
        )
    if report.decision_hits:
        return _describe_risk_bands(report.decision_hits, presenter.hit_phrase)
    usual_rate = f"{format_hit_rate(scores['real_rate'])} of all cases {presenter.hit_phrase}"
    if scores["real_rate"] in (0, 1):
        return TrustStatement(f"{usual_rate}, so the test cannot show how well it ranks them.")
    return TrustStatement(
        f"the tenth that it called riskiest held {format_hit_rate(scores['caught_in_riskiest_tenth'])} of the cases "
        f"that {presenter.hit_phrase}, against 10% for a random pick.",
        f"{usual_rate}.",
    )


def describe_trust(report: HoldoutReport | None, presenter: TaskPresenter) -> TrustStatement:
    if report is None:
        return TrustStatement("This model has not been tested, so it is not known how often it is right.")
    statement = _describe_scores(report, presenter)
    test = "In a test on past dates" if report.as_of_count else "In a test on cases that it had not seen"
    return TrustStatement(f"{test}, {statement.headline}", statement.detail, statement.bars)
