"""The tables of the planted logs, which no other table includes."""

from sennbench.reporting import metrics
from sennbench.reporting.method_results import MethodResult
from sennbench.reporting.planted_results import (
    F1_SCORE,
    describe_planted_verdict,
    estimate_decision_accuracy,
    list_planted_results,
    pool_processes,
)
from sennbench.reporting.summary import ResultSummary
from sennbench.reporting.tables.columns import format_footnote, get_columns
from sennbench.reporting.tables.table import Column, Table

_SCORE_KEYS = [*metrics.CAUSE_COLUMNS, F1_SCORE, "explained_pct", "conditions"]
_NOTE = (
    "The instances are the decision points of generated processes, and an attempt without an explanation scores 0. "
    "Accuracy is the model's at those points. Every model is scored against the cause of the process, so a low score "
    "of an inaccurate model may be the model's fault and not the method's; on the oracle it cannot be."
)


def _compute_cells(result: MethodResult, results: list[MethodResult]) -> list:
    accuracy = estimate_decision_accuracy(result, results)
    return [result.model, result.method, result.instance_count, accuracy, *map(result.estimate_metric, _SCORE_KEYS)]


def build_cause_table(summary: ResultSummary) -> Table:
    results = pool_processes(summary)
    rows = [[*_compute_cells(result, results), result.rows["process"].nunique()] for result in results]
    process_column = Column("processes", "Processes", ".0f")
    columns = get_columns("model", "method", "instances", "accuracy", *_SCORE_KEYS, process_column)
    note = "\n".join([*describe_planted_verdict(summary), f"{_NOTE} {format_footnote(summary)}"])
    return Table("causes", "Table D: does the explanation name the planted cause?", note, columns, rows, 2)


def build_process_table(summary: ResultSummary) -> Table:
    results = list_planted_results(summary)
    rows = [[summary.datasets[result.dataset].label, *_compute_cells(result, results)] for result in results]
    columns = get_columns(Column("process", "Process"), "model", "method", "instances", "accuracy", *_SCORE_KEYS)
    note = "\n".join([*describe_planted_verdict(summary), f"{_NOTE} {format_footnote(summary)}"])
    return Table("table13", "Table 13: the planted causes, by process", note, columns, rows, key_column_count=3)
