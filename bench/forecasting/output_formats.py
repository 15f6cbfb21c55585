"""Explained forecasts, and a model's rules, as text, a table or HTML."""

from pathlib import Path

import pandas as pd

from sennbench.forecasting.batch_explanation import ExplainOptions
from sennbench.forecasting.case_table import build_case_table
from sennbench.forecasting.explanation_text import STATUS_LABELS
from sennbench.forecasting.forecaster import Forecaster
from sennbench.forecasting.model import CaseQuery, Model
from sennbench.forecasting.model_age import ModelAge
from sennbench.forecasting.table_formats import TABLE_FORMATS, encode_table
from sennbench.forecasting.unusual_starts import find_unusual_starts, format_unusual_start_note
from sennbench.models.data import LogOptions
from sennbench.models.utils import ParameterError
from sennbench.presentation.escaping import escape_for_terminal
from sennbench.presentation.formatting import format_count
lazy from sennbench.forecasting.worklist import render_rule_page, render_worklist


def _join_lines(lines: list[str]) -> str:
    return "".join(escape_for_terminal(line) + "\n" for line in lines)


def _format_section(forecaster: Forecaster, model_age: ModelAge, body_lines: list[str]) -> str:
    quality = filter(None, [forecaster.warning, *forecaster.format_quality()])
    return _join_lines([*quality, model_age.warning or str(model_age), f"Predicted: {forecaster.title}", *body_lines])


def render_predictions(
    model: Model,
    log_path: Path,
    log_options: LogOptions,
    query: CaseQuery,
    output_format: str,
    options: ExplainOptions,
    model_filename: str = "",
) -> str | bytes:
    """Return the output of `bench explain`. The reader's notes, and a warning that it has no room for, are logged."""
    assert options.progress
    is_table = output_format in TABLE_FORMATS
    cases = model.read_cases(log_path, log_options, query)
    notes = [*cases.log.notes, *(cases.changes.notes if cases.changes else ())]
    if is_table:
        for spec, forecaster in model.forecasters.items():
            if forecaster.warning:
                notes.append(f"{spec}: {forecaster.warning}" if len(model.forecasters) > 1 else forecaster.warning)
        notes.append(cases.model_age.warning)
    predictions = cases.predict(model.explainer)
    if (has_unusual_start := find_unusual_starts(predictions, model.file.reference_data)).any():
        notes.append(format_unusual_start_note(cases.log.case_ids[has_unusual_start]))
    for note in filter(None, notes):
        options.progress.log(note)
    answers = {spec: task.explain(cases, options, only_open=not is_table) for spec, task in model.forecasters.items()}
    if is_table:
        tables = {spec: answer.build_table() for spec, answer in answers.items()}
        return encode_table(build_case_table(tables, cases, model.bundle.model_id, query.open_only), output_format)
    if output_format == "html":
        return render_worklist(
            [answer.to_page_input() for answer in answers.values()],
            cases.model_age,
            log_path.name,
            model_filename,
            kept_columns=cases.kept_columns if len(cases.kept_columns.columns) else None,
            changes=cases.changes.labels if cases.changes else None,
            absent_ids=cases.changes.absent_ids if cases.changes else (),
        )
    status_counts = predictions.count_statuses().items()
    counts = ", ".join(f"{count:,} {STATUS_LABELS[name]}" for name, count in status_counts if count)
    header = [f"As of {cases.reference_time}: {counts or 'no cases'}.", ""]
    sections = [
        _format_section(model.forecasters[spec], cases.model_age, header + answer.format_lines())
        for spec, answer in answers.items()
    ]
    if cases.changes:
        sections.append(_join_lines(cases.changes.format_lines(cases.log.case_ids)))
    return "\n".join(sections)


def _format_rule_lines(table: pd.DataFrame) -> list[str]:
    rows = table[["past_cases", "past_share", "explanation"]].itertuples(index=False)
    return [
        f"{format_count(len(table), 'rule')}, the commonest first. A case can meet several.",
        "",
        f"{'Past cases':>10}  {'Hits':>4}  Rule",
        *(f"{case_count:>10,}  {hit_rate:>4.0%}  {text}" for case_count, hit_rate, text in rows),
    ]


def render_rules(model: Model, output_format: str) -> str | bytes:
    """Return the output of `bench rules`."""
    if output_format == "html":
        if not (
            explainers := [task.explainer for spec, task in model.classifiers.items() if spec in model.forecasters]
        ):
            raise ParameterError("format", output_format, "has no page for the rules of paths; choose text or a table")
        return render_rule_page(explainers, omits_paths=model.bundle.paths is not None)
    table = model.rules()
    if output_format in TABLE_FORMATS:
        return encode_table(table, output_format)
    parts = dict(list(table.groupby("question"))) if "question" in table else dict.fromkeys(model.forecasters, table)
    age = ModelAge.measure(model.file)
    return "\n".join(
        _format_section(task, age, _format_rule_lines(parts[spec])) for spec, task in model.forecasters.items()
    )
