"""The tables that answer the two questions: the best explainer of each model, and the system to deploy."""

from sennbench.reporting.conclusions.explainer_ranking import RANKING_RULE, SCORE, rank_explainers
from sennbench.reporting.conclusions.pareto_front import FRONT_RULE, System, compare_systems
from sennbench.reporting.speed_ratio import SPEED_RATIO_NOTE, find_timing_on_same_model
from sennbench.reporting.summary import ResultSummary, is_conclusive
from sennbench.reporting.tables import columns as shared
from sennbench.reporting.tables.columns import REAL_CASE_KEYS, compute_cells, format_footnote, get_columns
from sennbench.reporting.tables.table import Column, Table

_EXPLAINER_COLUMN = Column("method", "Explainer")
_TIMING_COLUMNS = [Column("seconds", "Seconds, paired", ".3g"), Column("anchors_seconds", "Anchors, seconds", ".3g")]
_TIMING_COLUMNS += [Column("times_anchors", "× Anchors", ".12n")]
_VERDICT_COLUMN = Column("verdict", "Verdict")
_REMARK_COLUMN = Column("remark", "Remark")


def build_best_explainer_table(summary: ResultSummary) -> Table:
    keys = [SCORE, "control_holds_real_pct", "conditions"]
    rows = []
    for ranking in rank_explainers(summary):
        verdict_cells = [ranking.verdict, "; ".join(ranking.remarks) or None]
        if comparison := ranking.comparison:
            best = comparison.best
            cells = [best.method, best.instance_count, *verdict_cells, *compute_cells(summary, best, keys)]
            cells += [comparison.runner_up.method, comparison.lead]
        else:
            cells = [None, None, *verdict_cells, *[None] * (len(keys) + 2)]
        rows.append([ranking.dataset, ranking.model, *cells, ranking.ranked_count, ranking.basis])
    columns = get_columns("dataset", "model", Column("method", "Best method"), "instances", _VERDICT_COLUMN)
    columns += get_columns(_REMARK_COLUMN, Column(SCORE, "Score, %", ".1f", ("holds", "necessary")), *keys[1:])
    columns += [Column("runner_up", "Runner-up"), Column("lead", "Lead, points", "+z.1f")]
    columns += [Column("ranked", "Methods ranked", ".0f"), Column("basis", "Scored by")]
    note = f"{RANKING_RULE}\n{format_footnote(summary.filter_datasets(is_conclusive))}"
    return Table("best", "Table B: which explainer is best for each model?", note, columns, rows, key_column_count=2)


def _build_system_row(summary: ResultSummary, system: System, keys: list[str]) -> list:
    result = system.result
    cells = [result.dataset, result.model, result.method, result.instance_count]
    timing = find_timing_on_same_model(summary, result)
    timing_cells = [timing.seconds, timing.anchors_seconds, timing.speedup] if timing else [None] * 3
    return [*cells, *compute_cells(summary, result, keys), *timing_cells]


def build_system_table(summary: ResultSummary) -> Table:
    summary = summary.filter_datasets(is_conclusive)
    keys = [*shared.list_primary_metrics(summary), *REAL_CASE_KEYS, "conditions", "necessary_pct"]
    rows = []
    for title in summary.datasets:
        for system in compare_systems(summary, title):
            row = _build_system_row(summary, system, keys)
            rows.append([*row[:4], system.status, *row[4:], system.exclusion_reason or None])
    columns = get_columns("dataset", "model", _EXPLAINER_COLUMN, "instances", _VERDICT_COLUMN, *keys)
    columns += [*_TIMING_COLUMNS, _REMARK_COLUMN]
    note = f"{FRONT_RULE}\n{SPEED_RATIO_NOTE} {format_footnote(summary)}"
    return Table("deploy", "Table C: which system should I deploy?", note, columns, rows, key_column_count=3)
