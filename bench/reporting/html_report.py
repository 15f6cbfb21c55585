"""The self-contained HTML report: conclusions, figures, tables, examples and a glossary."""

import base64
import re
from pathlib import Path

from sennbench.overwrite_guard import check_run_directory, write_run_file
from sennbench.presentation.html import pack_json, render_template
from sennbench.reporting import conclusions, glossary, paper
from sennbench.reporting.examples import select_examples
from sennbench.reporting.figures import FIGURES, render_figures
from sennbench.reporting.planted_results import describe_planted_verdict
from sennbench.reporting.summary import ResultSummary, exclude_planted
from sennbench.reporting.tables import REPORTED_SOURCE, TABLE_FORMATTERS, Table

MAX_DESCRIBED_DATASETS = 2
_FIGURE_FILES = {name: f"figures/{name}.svg" for name in FIGURES}
REPORT_FILES = ["report.html", *_FIGURE_FILES.values()]


def _select_definitions(summary: ResultSummary) -> dict[str, dict[str, str]]:
    names = {model.name for model in summary.records.models.values()}
    names |= {result.method_name for result in summary.results}
    models = {name: text for name, text in glossary.MODELS.items() if name in names}
    methods = {name: text for name, text in glossary.METHODS.items() if name in names}
    return {"Terms": glossary.TERMS, "Models": models, "Methods": methods}


def _encode_image(svg: str) -> tuple[str, str]:
    """Return the data URL of `svg`, without its indentation, and its width in points."""
    (width,) = re.findall(r'<svg [^>]*?width="([\d.]+)pt"', svg)
    payload = base64.b64encode(re.sub(r">\s*\n\s*<", "><", svg).encode()).decode()
    return f"data:image/svg+xml;base64,{payload}", width


def write_report(run_directory: Path, summary: ResultSummary, tables: list[Table]) -> Path:
    """Write the figures and report.html, and return the path of the latter."""
    check_run_directory(run_directory, REPORT_FILES)
    real_summary = exclude_planted(summary)
    figures = render_figures(real_summary)
    for name in FIGURES.keys() - {figure.name for figure in figures}:
        (run_directory / _FIGURE_FILES[name]).unlink(missing_ok=True)
    for figure in figures:
        write_run_file(run_directory / _FIGURE_FILES[figure.name], figure.svg)
    tables_by_name = {table.name: table for table in tables if table.rows and table.name != "headline"}
    files = {
        f"{table.name}.{extension}": format_table(table)
        for table in tables_by_name.values()
        for extension, format_table in TABLE_FORMATTERS.items()
    }
    files |= {f"{figure.name}.svg": figure.svg for figure in figures}
    page = render_template(
        "report.html",
        packed_files=pack_json(files),
        reproduction_sentences=conclusions.describe_reproduction(real_summary),
        ranking_sentences=conclusions.describe_best_explainers(real_summary, MAX_DESCRIBED_DATASETS),
        front_sentences=conclusions.describe_pareto_fronts(real_summary, MAX_DESCRIBED_DATASETS),
        has_other_logs=bool(real_summary.datasets),
        planted_sentences=describe_planted_verdict(summary),
        cause_table=tables_by_name.pop("causes", None),
        claims_table=tables_by_name.pop("claims", None),
        best_explainer_table=tables_by_name.pop("best", None),
        system_table=tables_by_name.pop("deploy", None),
        format_dataset_title=paper.format_dataset_title,
        tables=list(tables_by_name.values()),
        reported_source=REPORTED_SOURCE,
        figures=[(figure, list(map(_encode_image, figure.part_svgs))) for figure in figures],
        examples=select_examples(real_summary),
        glossary=_select_definitions(summary),
        attributes={
            title: dataset.attributes for title, dataset in real_summary.datasets.items() if dataset.attributes
        },
    )
    write_run_file(path := run_directory / "report.html", page)
    return path
