"""The tables. Each is a pure function of the summary."""

from sennbench.reporting.summary import ResultSummary, exclude_planted, is_paper_task, is_planted
from sennbench.reporting.tables import (
    headline,
    method_tables,
    model_tables,
    overviews,
    paper_tables,
    planted_tables,
    verdict_tables,
)
from sennbench.reporting.tables.latex import format_latex
from sennbench.reporting.tables.overviews import build_outcome_table
from sennbench.reporting.tables.paper_tables import REPORTED_SOURCE
from sennbench.reporting.tables.table import Table

TABLE_BUILDERS = {  # by file name, in reading order
    "claims": paper_tables.build_claims_table,
    "best": verdict_tables.build_best_explainer_table,
    "deploy": verdict_tables.build_system_table,
    "causes": planted_tables.build_cause_table,
    "table1": paper_tables.build_log_table,
    "table2": paper_tables.build_accuracy_table,
    "table3": paper_tables.build_faithfulness_table,
    "table3_controls": method_tables.build_control_table,
    "table4": paper_tables.build_size_table,
    "table5": method_tables.build_intrinsic_table,
    "table6": model_tables.build_next_activity_table,
    "table7": method_tables.build_decision_table,
    "table8": method_tables.build_posthoc_table,
    "table9": method_tables.build_difference_table,
    "table10": overviews.build_approach_table,
    "table11": model_tables.build_task_table,
    "table12": model_tables.build_calibration_table,
    "table13": planted_tables.build_process_table,
    "headline": headline.build_headline_table,
}
TABLE_FORMATTERS = {"csv": Table.format_csv, "md": Table.format_markdown, "tex": format_latex}  # by file extension
_PAPER_TASK_TABLES = ("table1", "table2", "table3", "table3_controls", "table4")
_PLANTED_TABLES = ("causes", "table13")


def build_tables(summary: ResultSummary) -> list[Table]:
    """Build every table, including those without rows."""
    real_summary = exclude_planted(summary)
    subsets = dict.fromkeys(_PAPER_TASK_TABLES, real_summary.filter_datasets(is_paper_task))
    subsets |= dict.fromkeys(_PLANTED_TABLES, summary.filter_datasets(is_planted))
    return [build(subsets.get(name, real_summary)) for name, build in TABLE_BUILDERS.items()]
