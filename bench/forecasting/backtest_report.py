"""The result of a backtest as text, a table or HTML."""

from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from sennbench.forecasting.backtest import BacktestResult, Evaluation, tabulate_backtests
from sennbench.forecasting.backtest_evaluation import CutoffEvaluation, MetricScore
from sennbench.forecasting.backtest_scoring import QUANTILE_COLUMNS
from sennbench.forecasting.metric_text import format_metric, get_metric_text
from sennbench.forecasting.table_formats import encode_table
from sennbench.models.survival import INTERVAL_LEVELS
from sennbench.models.tasks.binary_outcome import BinaryOutcomeTask
from sennbench.models.tasks.metrics import CALIBRATION_BIN_COUNT
from sennbench.models.tasks.remaining_time import RemainingTimeTask
from sennbench.presentation.escaping import escape_for_terminal
from sennbench.presentation.html import render_template


class _Cell(NamedTuple):
    value: str
    baseline: str = ""


@dataclass(frozen=True)
class _ScoreTable:
    headers: list[tuple[str, str]]  # the two lines of each column's header
    count_rows: dict[str, list[_Cell]]
    metric_rows: dict[str, list[_Cell]]
    definitions: dict[str, str]


class CalibrationPoint(NamedTuple):
    stated: float
    observed: float
    case_count: int


@dataclass(frozen=True)
class CalibrationPlot:
    title: str
    caption: str
    x_label: str
    y_label: str
    series: dict[str, list[CalibrationPoint]]  # "model" and "baseline"


def _format_cell(name: str, score: MetricScore) -> _Cell:
    has_baseline = score.cases and name not in ("real_rate", "count_range_coverage")
    return _Cell(format_metric(name, score.value), format_metric(name, score.baseline) if has_baseline else "")


def _build_score_table(result: BacktestResult) -> _ScoreTable:
    evaluations = list(result.evaluations.values())
    headers = [(str(cutoff)[:10], str(cutoff)[11:]) for cutoff in result.evaluations]
    if len(evaluations) > 1:
        evaluations.insert(0, result.pooled)
        headers.insert(0, ("All cutoffs", "pooled"))
    counts = {title: [evaluation.counts[title] for evaluation in evaluations] for title in result.pooled.counts}
    texts = {name: get_metric_text(name) for name in result.pooled.scores}
    return _ScoreTable(
        headers=headers,
        count_rows={title: [_Cell(f"{count:,}") for count in row] for title, row in counts.items()},
        metric_rows={
            text.title: [_format_cell(name, evaluation.scores.get(name, MetricScore())) for evaluation in evaluations]
            for name, text in texts.items()
        },
        definitions={text.title: text.definition for text in texts.values()},
    )


def _format_title(result: BacktestResult) -> str:
    source = f", on {result.log_name}" if result.log_name else ""
    model = f"{result.model_name} for " if result.model_name else ""
    return f"Backtest of {model}{result.pooled.subject}{source}"


def _list_caveats(result: BacktestResult) -> list[str]:
    return [*result.notes, *result.pooled.list_caveats()]


def _format_text(result: BacktestResult) -> str:
    table = _build_score_table(result)
    rows = table.count_rows | table.metric_rows
    columns = []
    for header, cells in zip(table.headers, zip(*rows.values(), strict=True), strict=True):
        baselines = [f" ({cell.baseline})" if cell.baseline else "" for cell in cells]
        baseline_width = max(map(len, baselines))
        texts = [
            *header,
            *(cell.value + text.ljust(baseline_width) for cell, text in zip(cells, baselines, strict=True)),
        ]
        columns.append([text.rjust(max(map(len, texts))) for text in texts])
    titles = ["Model (baseline)", "", *rows]
    title_width = max(map(len, titles))
    table_lines = [
        "  ".join([title.ljust(title_width), *cells]).rstrip() for title, *cells in zip(titles, *columns, strict=True)
    ]
    table_lines.insert(2 + len(table.count_rows), "")
    lines = [_format_title(result), *result.pooled.method, "", *table_lines, ""]
    if caveats := _list_caveats(result):
        lines += [*caveats, ""]
    lines += [f"{title:<{title_width}}  {text[0].upper()}{text[1:]}" for title, text in table.definitions.items()]
    return "".join(escape_for_terminal(line) + "\n" for line in lines)


def _compute_decile_points(probabilities: pd.Series, is_hit: pd.Series) -> list[CalibrationPoint]:
    """Bin by the stated probability as the calibration error does: equal probabilities share a bin."""
    bins = (CALIBRATION_BIN_COUNT * (probabilities.rank() - 0.5) / len(probabilities)).astype(int)
    return [
        CalibrationPoint(float(group.mean()), float(is_hit[group.index].mean()), len(group))
        for _, group in probabilities.groupby(bins)
    ]


def _compute_quantile_points(observed: pd.Series, forecasts: pd.DataFrame, prefix: str) -> list[CalibrationPoint]:
    return [
        CalibrationPoint(level, float((observed <= forecasts[prefix + name][observed.index]).mean()), len(observed))
        for level, name in zip(INTERVAL_LEVELS, QUANTILE_COLUMNS, strict=True)
    ]


def build_calibration_plots(evaluation: CutoffEvaluation) -> list[CalibrationPlot]:
    """Return the plots of the task's forecast and of the wait. One that has no scored case is left out."""
    if not isinstance(evaluation, Evaluation):
        return []
    scored = evaluation.scored
    tables = {"model": scored.model, "baseline": scored.baseline}

    def build_quantile_plot(title: str, observed: pd.Series, prefix: str) -> CalibrationPlot:
        caption = (
            "The 10, 50 and 90% quantiles, against the share of the cases that took at most that long. "
            "Below the diagonal, cases took longer than forecast."
        )
        series = {name: _compute_quantile_points(observed, table, prefix) for name, table in tables.items()}
        return CalibrationPlot(title, caption, "Nominal level", "Observed level", series)

    def build_decile_plot(labels: pd.Series) -> CalibrationPlot:
        is_binary = isinstance(evaluation.task, BinaryOutcomeTask)
        series = {}
        for name, table in tables.items():
            forecasts = table.loc[labels.index]
            is_hit = labels == (1 if is_binary else forecasts["decision"])
            series[name] = _compute_decile_points(forecasts["probability"], is_hit)
        caption = (
            "Each point is a decile of the forecasts, by stated probability; equal probabilities share a point. "
            "Below the diagonal, the stated probability was too high."
        )
        title = "Risk" if is_binary else "Probability of the next activity"
        return CalibrationPlot(title, caption, "Stated probability", "Observed rate", series)

    plots = []
    if len(labels := scored.truth["label"][scored.is_scored]):
        is_duration = isinstance(evaluation.task, RemainingTimeTask)
        plots.append(build_quantile_plot("Remaining time", labels, "") if is_duration else build_decile_plot(labels))
    if len(waits := scored.truth["wait"][scored.truth["is_forecast"]].dropna()):
        plots.append(build_quantile_plot("Wait for the next event", waits, "wait_"))
    return plots


def _build_page_section(result: BacktestResult) -> dict[str, object]:
    return {
        "title": _format_title(result),
        "method": result.pooled.method,
        "caveats": _list_caveats(result),
        "table": _build_score_table(result),
        "plots": build_calibration_plots(result.pooled),
    }


def render_backtest(results: dict[str, BacktestResult], output_format: str) -> str | bytes:
    """Return the output of `bench backtest`, from the results by task spec."""
    if output_format == "text":
        return "\n".join(map(_format_text, results.values()))
    if output_format == "html":
        return render_template("backtest.html", sections=[*map(_build_page_section, results.values())])
    return encode_table(tabulate_backtests(results), output_format)
