"""The tables with one row per method and model."""

from dataclasses import replace

from sennbench.reporting import metrics
from sennbench.reporting.method_results import MethodResult
from sennbench.reporting.summary import ResultSummary
from sennbench.reporting.tables import columns as shared
from sennbench.reporting.tables.columns import AVERAGING_NOTE, format_footnote, get_columns
from sennbench.reporting.tables.table import Column, Table

DEFAULT_REFERENCE = ("senn-plus", "senn-plus-verified")  # for a model without an intrinsic explainer
_SUFFICIENCY_KEYS = ["sufficient_uniform_pct", "sufficient_observed_pct"]
_QUALITY_KEYS = ["explained_pct", *shared.REAL_CASE_KEYS, "necessary_pct", "testable_pct", "holds_of_testable_pct"]
_QUALITY_KEYS += [*_SUFFICIENCY_KEYS, "conditions", "facts", "facts_median", "seconds"]
_QUALITY_NOTE = (
    f"{AVERAGING_NOTE} Only the paper's models have padding for uniform to perturb, and a mask of facts keeps it, "
    "which makes that test easier than the paper's: compare across models on real cases, or under observed."
)


def _build_table(summary: ResultSummary, name: str, title: str, note: str, categories: set, keys: list[str]) -> Table:
    results = [result for result in summary.results if result.category in categories]
    keys = ["dataset", "model", "method", "instances", "seeds", *shared.add_empirical_count_key(keys, results)]
    summary_rows = [summary.find_row(result.dataset, result.model, result.method) for result in results]
    rows = [[shared.get_estimate(row, key) for key in keys] for row in summary_rows]
    return Table(name, title, f"{note} {format_footnote(summary)}", get_columns(*keys), rows, key_column_count=3)


def build_control_table(summary: ResultSummary) -> Table:
    keys = [f"{metric}_{name}_pct" for name in ("uniform", "observed") for metric in ("agreement", "sufficient")]
    keys += ["holds_real_pct", "testable_pct", "learned_cells", "facts"]
    title = "Table 3b: controls, or what a score is worth"
    table = _build_table(summary, "table3_controls", title, AVERAGING_NOTE, {"intrinsic", "anchors", "control"}, keys)
    return replace(table, extra_terms=("index-only", "last-activity", "random"))


def build_intrinsic_table(summary: ResultSummary) -> Table:
    title = "Table 5: the self-explaining methods, and Anchors"
    keys = [*_QUALITY_KEYS, "seconds_attempted"]
    return _build_table(summary, "table5", title, _QUALITY_NOTE, {"intrinsic", "anchors"}, keys)


def build_decision_table(summary: ResultSummary) -> Table:
    keys = ["holds_real_pct", *_SUFFICIENCY_KEYS, "conditions", "facts"]
    rows = []
    for result in summary.results:
        if result.category == "intrinsic" and result.approach:
            for decision, group in sorted(result.rows.groupby("predicted"), key=lambda item: -len(item[1])):
                means = [group[key].mean() * (100 if key.endswith("_pct") else 1) for key in keys]
                rows.append([result.dataset, result.title, decision, metrics.count_instances(group), *means])
    columns = get_columns("dataset", "method", "predicted", "instances", *keys)
    title = "Table 7: the self-explaining methods, by decision"
    return Table("table7", title, f"{AVERAGING_NOTE} {format_footnote(summary)}", columns, rows, key_column_count=3)


def build_posthoc_table(summary: ResultSummary) -> Table:
    timeouts = sorted({result.rows["timeout"].max() for result in summary.results if result.category == "posthoc"})
    note = f"{_QUALITY_NOTE} Timeout: {', '.join(f'{timeout:g}' for timeout in timeouts)} s."
    return _build_table(summary, "table8", "Table 8: post-hoc rivals", note, {"posthoc"}, _QUALITY_KEYS)


def _find_reference(summary: ResultSummary, result: MethodResult) -> MethodResult | None:
    for other in summary.list_results(result.dataset):
        if other.model == result.model and other.category == "intrinsic" and other.approach:
            return other
    return summary.find_result(result.dataset, *DEFAULT_REFERENCE)


def build_difference_table(summary: ResultSummary) -> Table:
    keys = ["holds_real_pct", *_SUFFICIENCY_KEYS, "conditions", "facts", "seconds"]
    rows = []
    for result in summary.results:
        if result.category in ("posthoc", "anchors") and (reference := _find_reference(summary, result)):
            pairs = metrics.pair_rows(result.rows, reference.rows)
            cells = [result.dataset, result.model, result.method, metrics.count_instances(pairs), reference.title]
            rows.append([*cells, *(metrics.estimate_difference(pairs, key) for key in keys)])
    columns = get_columns("dataset", "model", "method", "instances", Column("reference", "Minus"))
    columns += [replace(column, number_format="+" + column.number_format) for column in get_columns(*keys)]
    note = (
        f"Each rival minus its model's own method, or else {DEFAULT_REFERENCE[1]}, on the instances and seeds that "
        f"both were given (for sizes and seconds, that both explained). {format_footnote(summary)}"
    )
    return Table("table9", "Table 9: paired differences", note, columns, rows, key_column_count=3)
