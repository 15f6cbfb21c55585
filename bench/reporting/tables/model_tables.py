"""The tables on the models' predictive performance, and on the calibration of their evidence."""

import numpy as np
import pandas as pd

from sennbench.evaluation.bootstrap import estimate_mean
from sennbench.registry import BASELINE_MODEL
from sennbench.reporting.metrics import count_instances
from sennbench.reporting.summary import ResultSummary, get_rank, list_model_labels
from sennbench.reporting.tables import columns as shared
from sennbench.reporting.tables.columns import RESULT_KEYS, format_footnote, get_columns, get_estimate
from sennbench.reporting.tables.table import Column, Table

CALIBRATION_BIN_COUNT = 5


def build_accuracy_cells(summary: ResultSummary, dataset: str, models: list[str], suffix: str) -> list:
    """Return each model's accuracy, the prefix count and the seed counts. `suffix` is "" or "_no_end"."""
    rows = [summary.find_row(dataset, model) for model in models]
    prefix_count = get_estimate(summary.find_row(dataset, BASELINE_MODEL), "prefixes" + suffix)
    return [*(get_estimate(row, "accuracy" + suffix) for row in rows), prefix_count, shared.join_values(rows, "seeds")]


def build_next_activity_table(summary: ResultSummary) -> Table:
    summary = summary.filter_datasets(lambda dataset: dataset.is_next_activity)
    models = list_model_labels(summary.records, summary.datasets)
    columns = get_columns("dataset", Column("end_of_case", "End-of-case"))
    columns += get_columns(*(Column(model, model, ".3f") for model in models), "prefixes", shared.SEED_LIST_COLUMN)
    rows = [
        [title, label, *build_accuracy_cells(summary, title, models, suffix)]
        for title in summary.datasets
        for label, suffix in (("scored", ""), ("left out", "_no_end"))
    ]
    note = f"The mean over seeds, on all n test prefixes. {format_footnote(summary)}"
    return Table("table6", "Table 6: next-activity accuracy of every model", note, columns, rows, key_column_count=2)


def _describe_tasks(summary: ResultSummary) -> str:
    lines = [
        f"{title}: {text} Scored on {counts.prefix_count:,} prefixes of {counts.case_count:,} cases."
        for title, dataset in summary.datasets.items()
        if (text := dataset.task_description) and (counts := dataset.scored_counts)
    ]
    lines += shared.group_notes({title: dataset.split_note for title, dataset in summary.datasets.items()})
    return "\n".join(lines)


def build_task_table(summary: ResultSummary) -> Table:
    summary = summary.filter_datasets(lambda dataset: not dataset.is_next_activity)
    scores = [key for key in summary.accuracy.dropna(axis=1, how="all").columns if f"{key}_low" in summary.accuracy]
    score_order = [*shared.list_primary_metrics(summary), *shared.COLUMNS]
    scores.sort(key=lambda key: get_rank(key, score_order))
    keys = ["dataset", "model", "seeds", *scores]
    approaches = shared.list_approaches(summary)
    rows = []
    for model_row in summary.accuracy.to_dict("records"):
        cells = [get_estimate(model_row, key) for key in keys]
        results = [result for result in approaches if [result.dataset, result.model] == cells[:2]]
        rows += shared.build_model_rows(summary, cells, results, RESULT_KEYS)
    note = (
        f"{BASELINE_MODEL} is the floor. The lead over it is in AUC or MAE, paired by case, and above zero where the "
        "model is better. A task's methods are compared on the same n instances. "
        f"{format_footnote(summary)}\n{_describe_tasks(summary)}"
    )
    columns = get_columns(*keys, "method", "instances", *RESULT_KEYS)
    return Table("table11", "Table 11: other questions", note, columns, rows, key_column_count=2)


def _compute_calibration_error(rows: pd.DataFrame) -> float:
    bins = np.minimum(rows["past_share"] * CALIBRATION_BIN_COUNT, CALIBRATION_BIN_COUNT - 1).astype(int)
    errors = np.bincount(bins, rows["weight"] * (rows["came_true"] - rows["past_share"]))
    return 100 * np.abs(errors).sum() / rows["weight"].sum()


def build_calibration_table(summary: ResultSummary) -> Table:
    table_rows = []
    for result in summary.results:
        if result.approach and len(rows := result.drop_missing("past_share").rows):
            rates = rows["past_share"], rows["came_true"], rows["came_true"] - rows["past_share"]
            estimates = [estimate_mean(100 * rate * rows["weight"], rows, rows["weight"]) for rate in rates]
            cells = [result.dataset, result.model, result.method, count_instances(rows), rows["past_cases"].median()]
            table_rows.append([*cells, *estimates, _compute_calibration_error(rows)])
    columns = get_columns(
        *("dataset", "model", "method", "instances", Column("past_cases_median", "Past cases, median", ".0f")),
        *(Column("promised_pct", "Promised, %", ".1f", ("evidence",)), Column("came_true_pct", "Came true, %", ".1f")),
        *(Column("gap", "Came true minus promised", "+z.1f"), Column("gap_by_promise", "Mean gap, by promise", ".1f")),
    )
    note = (
        "Over the n instances whose explanation some past case met. Promised is the evidence's share; for a risk, it "
        "is the share in which the outcome happened, whatever the band. The last column sorts the instances into "
        f"{CALIBRATION_BIN_COUNT} equal spans of promise, so that gaps of opposite sign do not cancel. "
    )
    title = "Table 12: does the evidence foretell the hit rate?"
    return Table("table12", title, note + format_footnote(summary), columns, table_rows, key_column_count=3)
