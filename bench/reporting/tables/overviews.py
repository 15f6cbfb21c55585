"""The tables that compare the approaches: in full, and at the end of a run."""

from collections.abc import Container

from sennbench.presentation.escaping import escape_for_terminal
from sennbench.reporting.distinct_models import list_distinct_models
from sennbench.reporting.summary import ResultSummary
from sennbench.reporting.tables import columns as shared
from sennbench.reporting.tables.columns import RESULT_KEYS, compute_cells, format_footnote, get_columns
from sennbench.reporting.tables.table import Table


def build_approach_table(summary: ResultSummary) -> Table:
    summary = summary.filter_datasets(lambda dataset: dataset.is_next_activity)
    results = shared.list_approaches(summary)
    keys = ["accuracy", *RESULT_KEYS, "seconds", "testable_pct", "precision_real_pct", "coverage_pct"]
    keys = shared.add_empirical_count_key(keys, results)
    rows = []
    for result in results:
        cells = [result.dataset, result.model, result.method, result.instance_count]
        rows.append([*cells, *compute_cells(summary, result, keys), result.rows["seed"].nunique(), result.approach])
    columns = get_columns("dataset", "model", "method", "instances", *keys, "seeds", "approach")
    note = (
        "A log's rows are on the same n instances, and each is beside the control on its own model. Accuracy is the "
        "model's, on all test prefixes with the end of a case scored. "
        f"{shared.AVERAGING_NOTE} {format_footnote(summary)}"
    )
    title = "Table 10: a self-explaining network, a post-hoc explainer, or a readable model?"
    return Table("table10", title, note, columns, rows, key_column_count=3)


def build_outcome_table(summary: ResultSummary, requested_methods: Container[str] = ()) -> Table:
    """Build the table that ends a run: each distinct model once, with its methods. Controls appear on request."""
    model_keys = ["dataset", "model", *shared.list_primary_metrics(summary)]
    keys = ["holds_real_pct", "sufficient_observed_pct", "conditions", "seconds"]
    rows = []
    footer = ""
    for title in summary.datasets:
        for model in list_distinct_models(summary, title):
            results = [
                result for result in model.results if result.category != "control" or result.method in requested_methods
            ]
            scores = [shared.get_estimate(summary.find_row(title, model.label), key) for key in model_keys[2:]]
            rows += shared.build_model_rows(summary, [title, model.label, *scores], results, keys)
            if model.duplicates:
                line = f"Same weights as {model.label} on {title}: {', '.join(model.duplicates)}."
                footer += escape_for_terminal(line) + "\n"
    return Table("outcome", "This run", "", get_columns(*model_keys, "method", "instances", *keys), rows, footer=footer)
