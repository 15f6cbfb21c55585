"""The figures on training, with one panel per dataset."""

import math
import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure
lazy from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from sennbench.presentation.escaping import escape_for_terminal
from sennbench.records import GridPointRecord, ModelRecord
from sennbench.registry import MODELS
from sennbench.reporting import paper
from sennbench.reporting.figures.dot_plot import FIGURE_WIDTH, format_tick
from sennbench.reporting.summary import ResultSummary, get_rank

MAX_COLUMN_COUNT = 4
TITLE_WIDTH = 28  # characters
DIVERGED_LOSS = 1e6


def _draw_panels[T](contents: dict[str, T], draw_panel: Callable[[Axes, T], None]) -> Figure | None:
    if not contents:
        return None
    column_count = min(len(contents), MAX_COLUMN_COUNT)
    row_count = math.ceil(len(contents) / column_count)
    size = FIGURE_WIDTH * max(column_count, 2) / MAX_COLUMN_COUNT, 2.3 * row_count + 0.5
    figure = Figure(figsize=size, layout="constrained")
    legend: dict[str, Any] = {}
    for index, (dataset, content) in enumerate(contents.items()):
        title = textwrap.fill(escape_for_terminal(paper.format_dataset_title(dataset)), TITLE_WIDTH)
        axes = figure.add_subplot(row_count, column_count, index + 1, title=title)
        draw_panel(axes, content)
        axes.grid()
        if index % column_count:
            axes.set_ylabel("")
        handles, labels = axes.get_legend_handles_labels()
        legend |= dict(zip(labels, handles, strict=True))
    location: Any = "outside lower center"  # missing from matplotlib's type hints
    figure.legend(legend.values(), legend, loc=location, ncols=max(3, 2 * column_count - 1), frameon=False)
    return figure


def _draw_trade_off_panel(axes: Axes, model: ModelRecord) -> None:
    points = model.list_surveyed_points()
    xis, agreement, kept = np.array([(point.xi, point.agreement_pct, point.kept_pct) for point in points]).T
    axes.plot(xis, agreement, "o-", color="C0", label="Agreement, uniform")
    axes.plot(xis, kept, "s--", color="0.35", label="Cells kept")
    axes.axvline((model.config or {})["xi"], color="0.8", linewidth=5, zorder=1, label="Selected")
    axes.set(xscale="log", xlim=(3e-11, 3e-5), xticks=[1e-10, 1e-8, 1e-6], xlabel="ξ", ylabel="%", ylim=(-4, 104))
    axes.xaxis.set(major_formatter=format_tick, minor_formatter=NullFormatter())


def draw_xi_trade_off(summary: ResultSummary) -> Figure | None:
    models = {title: summary.records.models.get((title, "senn")) for title in summary.datasets}
    surveyed_models = {title: model for title, model in models.items() if model and model.list_surveyed_points()}
    return _draw_panels(surveyed_models, _draw_trade_off_panel)


def _draw_loss_panel(axes: Axes, curves: list[tuple[str, str, GridPointRecord]]) -> None:
    for label, model_name, point in curves:
        color = f"C{get_rank(model_name, MODELS)}"
        for text, style, name in (
            (point.validation_losses, "-", escape_for_terminal(label)),
            (point.train_losses, ":", ""),
        ):
            losses = np.array(text.split(), float)
            losses[losses >= DIVERGED_LOSS] = np.nan
            axes.plot(1 + np.arange(len(losses)), losses, style, color=color, label=name)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.set(xlabel="Epoch", ylabel="Loss", yscale="log")
    axes.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter=format_tick)
    axes.yaxis.set_minor_formatter(NullFormatter())


def draw_loss_curves(summary: ResultSummary) -> Figure | None:
    curves: dict[str, list] = {}
    for (title, label), model in summary.records.models.items():
        config = model.config or {}
        for point in model.grid or []:
            is_selected = (point.learning_rate, point.xi) == (config.get("learning_rate"), config.get("xi"))
            if is_selected and len(point.train_losses.split()) > 1:
                curves.setdefault(title, []).append((label, model.name, point))
    return _draw_panels({title: curves[title] for title in summary.datasets if title in curves}, _draw_loss_panel)
