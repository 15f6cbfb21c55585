"""Dot plots of methods on shared instances. Each method has a labelled row, so no point can hide another."""

import math
from dataclasses import dataclass

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure
lazy from matplotlib.ticker import NullLocator

from sennbench.presentation.escaping import escape_for_terminal
from sennbench.reporting import paper
from sennbench.reporting.method_results import (
    MethodResult,
    align_instances,
    find_control,
    sort_by_metric,
    split_by_sample_size,
)
from sennbench.reporting.summary import ResultSummary
from sennbench.reporting.tables.columns import COLUMNS
from sennbench.reporting.tables.table import format_number

FIGURE_WIDTH = 10.0  # inches
ROW_HEIGHT = 0.19  # inches
MARGIN = 0.5  # inches
LABEL_WIDTH_FRACTION = 0.22
VALUE_WIDTH_FRACTION = 0.065
MAX_TIME_TICK_COUNT = 3
MAX_LABEL_LENGTH = 36


@dataclass(frozen=True)
class DotPlotRow:
    y: float  # in rows from the top
    result: MethodResult
    control: MethodResult | None


def format_tick(value: float, _position: int) -> str:
    return f"{value:g}"


def truncate_label(label: str, max_length: int = MAX_LABEL_LENGTH) -> str:
    label = escape_for_terminal(label)
    return label if len(label) <= max_length else label[: max_length - 1] + "…"


def _lay_out_rows(summary: ResultSummary, metric: str) -> tuple[dict[float, str], list[DotPlotRow]]:
    """Return the dataset headings by y coordinate, and the rows with each dataset's highest value first."""
    headings = {}
    rows = []
    y = 0.0
    for title in summary.datasets:
        results = summary.list_results(title)
        aligned = align_instances(split_by_sample_size(results, metric)[0])
        if aligned and aligned[0].instance_count:
            heading = truncate_label(paper.format_dataset_title(title), 3 * MAX_LABEL_LENGTH)
            headings[y] = f"{heading} (n = {aligned[0].instance_count:,})"
            for result in sort_by_metric(aligned, metric):
                rows.append(DotPlotRow(y := y + 1, result, find_control(result, results, metric)))
            y += 1.5
    return headings, rows


def _set_x_scale(axes: Axes, metric: str, max_value: float) -> None:
    if metric.endswith("_pct"):
        axes.set(xlim=(-4, 104), xticks=[0, 25, 50, 75, 100])
    elif metric == "seconds":
        axes.set_xscale("log")
        low, high = np.log10(axes.get_xlim())
        powers = 10 ** np.arange(np.floor(low), np.ceil(high) + 1)
        axes.set(xlim=powers[[0, -1]], xticks=powers[:: math.ceil(len(powers) / MAX_TIME_TICK_COUNT)])
    else:
        x_max = 1.3 * max(max_value, 3)
        axes.set_xscale("symlog", linthresh=3, linscale=1)
        axes.set(xticks=[tick for tick in (0, 1, 3, 10, 30, 100, 300) if tick <= x_max], xlim=(-0.2, x_max))
    axes.xaxis.set(major_formatter=format_tick, minor_locator=NullLocator())


def _draw_metric_panel(axes: Axes, rows: list[DotPlotRow], metric: str, show_controls: bool) -> None:
    estimates = [row.result.estimate_metric(metric) for row in rows]
    for row, (value, low, high) in zip(rows, estimates, strict=True):
        color, marker = ("#0b5cad", "D") if row.result.category == "intrinsic" else ("#c2570c", "o")
        axes.plot([low, high], [row.y] * 2, color=color, linewidth=1)
        axes.plot(value, row.y, marker, color=color, markersize=4.5)
        if show_controls and row.control:
            axes.plot(row.control.estimate_metric(metric).value, row.y, "|", color="#6b7280", markersize=11, mew=1.5)
        text = format_number(value, ".2g" if metric == "seconds" else COLUMNS[metric].number_format)
        axes.text(1.03, row.y, text, transform=axes.get_yaxis_transform(), va="center", size=8.5)
    _set_x_scale(axes, metric, np.nanmax([0, *(estimate.value for estimate in estimates)]))
    axes.set_title(COLUMNS[metric].title, size=9, pad=17)
    axes.set_yticks([row.y for row in rows], [""] * len(rows))
    axes.tick_params(left=False, bottom=False, labeltop=True, labelsize=8.5, pad=1)
    axes.spines[:].set_visible(False)
    axes.grid()


def draw_dot_plot(summary: ResultSummary, metrics: list[str]) -> Figure | None:
    """Draw one panel per metric. The first metric orders the methods, and its panel shows the controls."""
    headings, rows = _lay_out_rows(summary, metrics[0])
    if not rows:
        return None
    bottom, top = y_limits = rows[-1].y + 0.7, -0.7
    height = ROW_HEIGHT * (bottom - top) + 1.5 * MARGIN
    figure = Figure(figsize=(FIGURE_WIDTH, height))
    panel_width = (1 - LABEL_WIDTH_FRACTION) / len(metrics)
    for index, metric in enumerate(metrics):
        left = LABEL_WIDTH_FRACTION + index * panel_width
        rectangle = left, MARGIN / 2 / height, panel_width - VALUE_WIDTH_FRACTION, 1 - 1.5 * MARGIN / height
        _draw_metric_panel(figure.add_axes(rectangle, ylim=y_limits), rows, metric, show_controls=index == 0)
    figure.axes[0].set_yticklabels([truncate_label(row.result.title) for row in rows], size=8.5)
    for y, heading in headings.items():
        _, figure_y = figure.transFigure.inverted().transform(figure.axes[0].transData.transform((0, y)))
        figure.text(0.005, figure_y, heading, va="center", weight="bold", bbox={"fc": "white", "ec": "none", "pad": 1})
    return figure
