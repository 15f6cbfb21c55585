"""A workload forecast as text, a table or HTML."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from sennbench.forecasting.table_formats import TABLE_FORMATS, encode_table
from sennbench.forecasting.workload_forecast import NO_VALUE, WorkloadForecast
from sennbench.presentation.escaping import escape_for_terminal
from sennbench.presentation.html import render_template

RANGE_NOTE = (
    "The real number should be inside the range about 8 times in 10. The range includes chance, and the errors that "
    "such forecasts made in the training period."
)
EMPTY_NOTE = "No event is expected."


class _Section(NamedTuple):
    title: str  # empty without groups
    rows: pd.DataFrame  # with the texts `expected_text` and `range_text`


def _format_expected(count: float) -> str:
    return f"{count:.1f}" if count < 9.95 else f"{count:,.0f}"


def _list_sections(forecast: WorkloadForecast) -> list[_Section]:
    rows = forecast.rows
    rows = rows.assign(
        expected_text=[_format_expected(count) for count in rows["expected"]],
        range_text=[f"{low:,} to {high:,}" for low, high in zip(rows["low"], rows["high"], strict=True)],
    )
    sections = []
    for value, part in rows.groupby("group", sort=False, dropna=False):
        total = _format_expected(part["expected"][~part["is_end"]].sum())
        title = f"{forecast.group_column}: {NO_VALUE if pd.isna(value) else value}, {total} events"
        sections.append(_Section(title if forecast.group_column else "", part))
    return sections


def _format_text(forecast: WorkloadForecast) -> str:
    lines = [forecast.title, forecast.scope, *forecast.warnings]
    if not forecast.cases.model_age.warning:
        lines.append(str(forecast.cases.model_age))
    width = max(len("80% range"), len(f"{forecast.rows['high'].max():,}") * 2 + 4)
    for title, rows in _list_sections(forecast):
        lines += ["", *filter(None, [title]), f"{'Expected':>9}  {'80% range':>{width}}  Activity"]
        lines += [f"{row.expected_text:>9}  {row.range_text:>{width}}  {row.activity}" for row in rows.itertuples()]
    lines += ["", RANGE_NOTE if len(forecast.rows) else EMPTY_NOTE]
    return "".join(escape_for_terminal(line) + "\n" for line in lines)


def _choose_ticks(maximum: int) -> list[int]:
    """Return at most five round whole numbers, from 0 to `maximum` or more."""
    magnitude = 10 ** max(0, int(np.log10(max(maximum, 1) / 4) // 1))
    step = next(factor * magnitude for factor in (1, 2, 5, 10) if 4 * factor * magnitude >= maximum)
    return list(range(0, max(maximum, 1) + step, step))


def render_workload(forecast: WorkloadForecast, output_format: str, source: str = "") -> str | bytes:
    """Return the output of `bench forecast`. `source` names the files, for the page."""
    if output_format in TABLE_FORMATS:
        return encode_table(forecast.to_frame(), output_format)
    if output_format == "text":
        return _format_text(forecast)
    maximum = int(np.ceil(forecast.rows[["expected", "high"]].to_numpy(float).max(initial=1)))
    return render_template(
        "workload.html",
        forecast=forecast,
        sections=_list_sections(forecast),
        ticks=_choose_ticks(maximum),
        note=RANGE_NOTE if len(forecast.rows) else EMPTY_NOTE,
        source=source,
    )
