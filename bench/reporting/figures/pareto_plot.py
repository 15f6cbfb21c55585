"""Scatter plots of each dataset's systems: accuracy against faithfulness, with the Pareto front marked."""

import math

lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure
lazy from matplotlib.lines import Line2D

from sennbench.models.tasks import parse_task
from sennbench.reporting.conclusions.pareto_front import DOMINATED, ON_FRONT, System, compare_systems
from sennbench.reporting.figures.dot_plot import MAX_LABEL_LENGTH, truncate_label
from sennbench.reporting.summary import ResultSummary
from sennbench.reporting.tables.columns import get_columns

FIGURE_WIDTH = 7.6  # inches, which a README shows at full size
MIN_PANEL_HEIGHT = 1.9  # inches
LEGEND_ROW_HEIGHT = 0.19  # inches
_MARKERS = "osD^vP<>Xph*"
_COLORS = {ON_FRONT: ("#0b5cad", "#0b5cad"), DOMINATED: ("#c2570c", "none")}  # the edge and the face
_UNRANKED_COLORS = ("#6b7280", "none")


def _draw_system_panel(axes: Axes, summary: ResultSummary, title: str, systems: list[System]) -> None:
    handles: list[Line2D] = []
    ranked_systems = sorted(systems, key=lambda system: -system.holds_pct)
    for index, system in enumerate(ranked_systems):
        edge_color, face_color = _COLORS.get(system.status, _UNRANKED_COLORS)
        size = "no" if math.isnan(system.condition_count) else f"{system.condition_count:.1f}"
        handles += axes.plot(
            system.model_score,
            system.holds_pct,
            _MARKERS[index % len(_MARKERS)],
            markeredgecolor=edge_color,
            markerfacecolor=face_color,
            markersize=7,
            label=f"{truncate_label(system.result.title)} ({size} conditions): {system.status}",
        )
    task_metrics = parse_task(summary.datasets[title].task_spec).metrics
    heading = f"{truncate_label(title, 2 * MAX_LABEL_LENGTH)} (n = {systems[0].result.instance_count:,})"
    axes.set_title(heading, weight="bold", loc="left")
    axes.set(xlabel=get_columns(task_metrics.primary_name)[0].title, ylabel="Holds, %", ylim=(-7, 107))
    axes.xaxis.set_inverted(not task_metrics.higher_is_better)
    axes.locator_params(axis="x", nbins=4)
    axes.margins(x=0.1)
    axes.grid()
    legend = axes.legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1.06), frameon=False, labelspacing=0.4)
    for text, system in zip(legend.get_texts(), ranked_systems, strict=True):
        text.set_color(_COLORS[ON_FRONT][0] if system.status == ON_FRONT else "#1b1f24")


def draw_pareto_plot(summary: ResultSummary) -> Figure | None:
    """Draw one panel per dataset that has a system on the front, with its legend on the right."""
    systems_by_title = {title: compare_systems(summary, title) for title in summary.datasets}
    panels = {
        title: systems
        for title, systems in systems_by_title.items()
        if any(system.status == ON_FRONT for system in systems)
    }
    if not panels:
        return None
    heights = [max(MIN_PANEL_HEIGHT, 0.4 + LEGEND_ROW_HEIGHT * len(systems)) for systems in panels.values()]
    figure = Figure(figsize=(FIGURE_WIDTH, total_height := sum(heights)))
    bottom = total_height
    for height, (title, systems) in zip(heights, panels.items(), strict=True):
        bottom -= height
        rectangle = 0.08, (bottom + 0.48) / total_height, 0.38, (height - 0.75) / total_height
        _draw_system_panel(figure.add_axes(rectangle), summary, title, systems)
    return figure
