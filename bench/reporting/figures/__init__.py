"""The report's figures, in order, with their captions."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

lazy import matplotlib
lazy from matplotlib.figure import Figure

from sennbench.records import DatasetRecord
from sennbench.reporting.figures.dot_plot import draw_dot_plot
from sennbench.reporting.figures.pareto_plot import draw_pareto_plot
from sennbench.reporting.figures.training_curves import draw_loss_curves, draw_xi_trade_off
from sennbench.reporting.method_results import MIN_INSTANCE_COUNT, REFERENCE_CONTROL
from sennbench.reporting.summary import ResultSummary, is_paper_task
from sennbench.reporting.tables.columns import format_settings

MAX_PART_HEIGHT = 6.4  # inches; a taller image would not fit a landscape page at its natural size
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "sennbench",
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e3e6ea",
    "grid.linewidth": 0.6,
}
_DOT_PLOT_CAPTION = (
    "A log's methods are on the same n instances, the highest first. They explain different models, so the order is no "
    "ranking. Blue diamonds explain their own model, and orange "
    f"circles are post-hoc. Lines are 95% intervals. The grey bar is the control {REFERENCE_CONTROL} on the same "
    f"model. A method is left out if its record lacks the first measure, or has under {MIN_INSTANCE_COUNT} instances "
    "where others have more."
)
_PARETO_CAPTION = (
    "Each mark is a model with an explainer; up and to the right is better. Filled blue marks are on the Pareto front "
    "of accuracy, faithfulness and size, orange ones are dominated, and grey ones are unranked. Table C has the "
    "intervals. A log with no ranked system has no panel."
)
# An alias is evaluated lazily, whereas a dataclass field's annotation would import matplotlib.
type DrawFunction = Callable[[ResultSummary], Figure | None]


@dataclass(frozen=True)
class FigureSpec:
    title: str
    draw: DrawFunction
    dataset_filter: Callable[[DatasetRecord], bool] = is_paper_task
    caption: str = _DOT_PLOT_CAPTION


_draw_empirical = partial(draw_dot_plot, metrics=["holds_real_pct", "conditions", "seconds"])
FIGURES = {
    "pareto": FigureSpec("which system to deploy, for the next activity", draw_pareto_plot, caption=_PARETO_CAPTION),
    "pareto_other": FigureSpec(
        "which system to deploy, with attributes and for other questions",
        draw_pareto_plot,
        lambda dataset: not is_paper_task(dataset),
        _PARETO_CAPTION,
    ),
    "real_cases": FigureSpec("explanations of the next activity, on real cases", _draw_empirical),
    "real_cases_attributes": FigureSpec(
        "the next activity with attributes, on real cases",
        _draw_empirical,
        lambda dataset: dataset.is_next_activity and bool(dataset.attributes),
    ),
    "real_cases_questions": FigureSpec(
        "other questions, on real cases", _draw_empirical, lambda dataset: not dataset.is_next_activity
    ),
    "sufficiency_size": FigureSpec(
        "explanations of the next activity, on the verifier's draws",
        partial(draw_dot_plot, metrics=["sufficient_observed_pct", "sufficient_uniform_pct", "facts", "seconds"]),
    ),
    "xi_trade_off": FigureSpec(
        "what ξ trades off in senn",
        draw_xi_trade_off,
        caption="At the selected learning rate, on 100 validation prefixes with 10 draws each. A grid point that was "
        "dropped early has trained for fewer epochs.",
    ),
    "training": FigureSpec(
        "training the networks",
        draw_loss_curves,
        caption="Training (dotted) and validation (solid) loss of the selected grid points. The models' losses have "
        "different terms, so their heights do not compare. Two models that selected the same point share one line.",
    ),
}


@dataclass(frozen=True)
class RenderedFigure:
    name: str
    title: str
    caption: str
    svg: str
    part_svgs: list[str]  # the same content, split by dataset so that each part fits a printed page


def _format_svg(figure: Figure) -> str:
    svg = io.StringIO()
    figure.savefig(svg, format="svg", bbox_inches="tight", metadata={"Date": None, "Creator": None})
    return svg.getvalue()


def _split_figure(figure: Figure | None, summary: ResultSummary, draw: DrawFunction) -> list[Figure]:
    """Bisect the datasets of `summary` until each figure is at most `MAX_PART_HEIGHT` high or has one dataset."""
    if figure is None:
        return []
    datasets = list(summary.datasets.values())
    if figure.get_figheight() <= MAX_PART_HEIGHT or len(datasets) == 1:
        return [figure]
    first_half = datasets[: (len(datasets) + 1) // 2]
    halves = (
        summary.filter_datasets(first_half.__contains__),
        summary.filter_datasets(lambda item: item not in first_half),
    )
    return [*_split_figure(draw(half), half, draw) for half in halves]


def render_figures(summary: ResultSummary) -> list[RenderedFigure]:
    figures: list[RenderedFigure] = []
    with matplotlib.rc_context(_STYLE):
        for name, spec in FIGURES.items():
            if figure := spec.draw(subset := summary.filter_datasets(spec.dataset_filter)):
                svg = _format_svg(figure)
                parts = _split_figure(figure, subset, spec.draw)
                part_svgs = [svg if part is figure else _format_svg(part) for part in parts]
                title = f"Figure {len(figures) + 1}: {spec.title}"
                figures.append(RenderedFigure(name, title, f"{spec.caption} {format_settings(subset)}", svg, part_svgs))
    return figures
