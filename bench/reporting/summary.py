"""Aggregation of records into the estimates from which every table is built."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import pandas as pd

from sennbench.evaluation.bootstrap import estimate_from_resamples, estimate_mean
from sennbench.evaluation.verifier import COMPLEMENT_NAMES
from sennbench.models.tasks import parse_task
from sennbench.planted import PLANTED_DATASETS
from sennbench.records import DatasetRecord, Records
from sennbench.records.variants import get_method_name
from sennbench.registry import BASELINE_MODEL, EXPLAINERS, MODELS
from sennbench.reporting import metrics, paper
from sennbench.reporting.method_results import MethodResult

MAX_LISTED_ATTRIBUTES = 2
_ACCURACY_COLUMNS = ["dataset", "model", "seeds", "accuracy", "accuracy_no_end"]
_METHOD_COLUMNS = [
    *("dataset", "method", "model", "instances", "seeds", "explained_pct"),
    *(f"{metric}_{complement}_pct" for complement in COMPLEMENT_NAMES for metric in ("agreement", "sufficient")),
    *("cells", "learned_cells", "facts", "seconds", "conditions", "testable_pct", "holds_real_pct"),
    *("holds_of_testable_pct", "precision_real_pct", "coverage_pct", "real_instances", "real_seeds"),
    *("contradicted_pct", "untestable_pct", "necessary_pct", *metrics.CAUSE_COLUMNS),
]


@dataclass(frozen=True)
class ResultSummary:
    """The aggregated results of `datasets`, which maps each title to its record in display order."""

    records: Records
    datasets: dict[str, DatasetRecord]
    results: list[MethodResult]
    accuracy: pd.DataFrame  # one row per model
    methods: pd.DataFrame  # one row per result

    @cached_property
    def _rows_by_key(self) -> dict[tuple, dict]:
        rows = [*self.accuracy.to_dict("records"), *self.methods.to_dict("records")]
        return {(row["dataset"], row["model"], row.get("method")): row for row in rows}

    def find_row(self, dataset: str, model: str, method: str | None = None) -> dict | None:
        """Return a row of `methods`, or without `method` a row of `accuracy`."""
        return self._rows_by_key.get((dataset, model, method))

    def list_results(self, dataset: str) -> list[MethodResult]:
        return [result for result in self.results if result.dataset == dataset]

    def find_result(self, *key: str) -> MethodResult | None:
        """Return the result of a (dataset, model, method)."""
        return next((result for result in self.results if (result.dataset, result.model, result.method) == key), None)

    def filter_datasets(self, predicate: Callable[[DatasetRecord], bool]) -> Self:
        datasets = {title: dataset for title, dataset in self.datasets.items() if predicate(dataset)}
        accuracy, methods = (table[table["dataset"].isin(datasets)] for table in (self.accuracy, self.methods))
        results = [result for result in self.results if result.dataset in datasets]
        return replace(self, datasets=datasets, results=results, accuracy=accuracy, methods=methods)

    def expand_dataset_column(self, table: pd.DataFrame) -> pd.DataFrame:
        """Split the dataset titles of `accuracy` or `methods` into the columns dataset, question and attributes."""
        datasets = [self.datasets[title] for title in table["dataset"]]
        expanded = table.assign(dataset=[dataset.label for dataset in datasets])
        expanded.insert(1, "question", [dataset.task_spec for dataset in datasets])
        expanded.insert(2, "attributes", [", ".join(dataset.attributes) for dataset in datasets])
        return paper.add_dataset_note(expanded)


def is_paper_task(dataset: DatasetRecord) -> bool:
    return dataset.is_next_activity and not dataset.attributes


def is_planted(dataset: DatasetRecord) -> bool:
    return dataset.name in PLANTED_DATASETS


def exclude_planted(summary: ResultSummary) -> ResultSummary:
    """Return the part of `summary` from which all but the planted tables and verdict are computed."""
    return summary.filter_datasets(lambda dataset: not is_planted(dataset))


def is_quick_profile(dataset: DatasetRecord) -> bool:
    return dataset.settings.profile == "quick"


def is_conclusive(dataset: DatasetRecord) -> bool:
    """Accept only a log's most thorough run, and never the quick profile."""
    return not dataset.variant_suffix and not is_quick_profile(dataset)


def get_rank(name: str, known_names: Iterable[str]) -> int:
    return [*known_names, name].index(name)


def list_model_labels(records: Records, datasets: Iterable[str]) -> list[str]:
    """List the model labels of `datasets` in registry order. Variants follow their primary record."""
    names = {label: model.name for (title, label), model in records.models.items() if title in datasets}
    return sorted(names, key=lambda label: (get_rank(names[label], (BASELINE_MODEL, *MODELS)), label))


def _shorten_titles(records: Records) -> Records:
    """Replace a long attribute list by its length, unless two datasets would then share a title."""
    short_titles = {
        title: dataset.format_title(f"{len(dataset.attributes)} attributes")
        for title, dataset in records.datasets.items()
        if len(dataset.attributes) > MAX_LISTED_ATTRIBUTES
    }
    counts = Counter([*short_titles.values(), *records.datasets])
    titles = {title: short_title for title, short_title in short_titles.items() if counts[short_title] == 1}

    def rekey(values: dict) -> dict:
        return {(titles.get(title, title), *labels): value for (title, *labels), value in values.items()}

    datasets = {titles.get(title, title): dataset for title, dataset in records.datasets.items()}
    tables = rekey(records.models), rekey(records.accuracy), rekey(records.explanations)
    return Records(datasets, *tables, records.labels_by_path)


def _aggregate_accuracy(rows: pd.DataFrame) -> dict:
    totals = rows.groupby("seed").sum()
    suffixes = ("", "_no_end")
    estimates = {
        f"accuracy{suffix}": estimate_mean(rows[f"correct{suffix}"], rows, rows[f"prefixes{suffix}"])
        for suffix in suffixes
    }
    counts = {f"prefixes{suffix}": int(totals[f"prefixes{suffix}"].iloc[0]) for suffix in suffixes}
    return metrics.flatten_estimates(estimates) | {"accuracy_sd": (totals.correct / totals.prefixes).std()} | counts


def _aggregate_resamples(rows: pd.DataFrame, baseline_rows: pd.DataFrame | None, dataset: DatasetRecord) -> dict:
    """Estimate each score. `lead` is the improvement of the primary metric over the baseline, paired by resample."""
    scores = {name: rows[name] for name in rows.columns.drop(["seed", "resample"])}
    if baseline_rows is not None and baseline_rows is not rows:
        task_metrics = parse_task(dataset.task_spec).metrics
        baseline_scores = baseline_rows.groupby("resample")[task_metrics.primary_name].first()
        differences = rows[task_metrics.primary_name] - rows["resample"].map(baseline_scores)
        scores["lead"] = differences if task_metrics.higher_is_better else -differences
    estimates = {name: estimate_from_resamples(column, rows) for name, column in scores.items()}
    prefix_count = dataset.scored_counts and dataset.scored_counts.prefix_count
    return metrics.flatten_estimates(estimates) | {"prefixes": prefix_count}


def _aggregate_model(records: Records, title: str, model: str) -> dict:
    rows = records.accuracy[title, model]
    if "resample" in rows:
        scores = _aggregate_resamples(rows, records.accuracy.get((title, BASELINE_MODEL)), records.datasets[title])
    else:
        scores = _aggregate_accuracy(rows)
    return {"dataset": title, "model": model, "seeds": rows["seed"].nunique(), **scores}


def _build_frame(rows: list[dict], leading_columns: list[str]) -> pd.DataFrame:
    frame = pd.DataFrame(rows)
    return frame.reindex(columns=list(dict.fromkeys([*leading_columns, *frame.columns])))


def summarize_records(records: Records) -> ResultSummary:
    records = _shorten_titles(records)

    def get_dataset_key(title: str) -> tuple:
        dataset = records.datasets[title]
        log_rank = get_rank(dataset.name, (*paper.TABLE_1, *PLANTED_DATASETS))
        return not dataset.is_next_activity, log_rank, dataset.name, bool(dataset.attributes), title

    datasets = {title: records.datasets[title] for title in sorted(records.datasets, key=get_dataset_key)}
    model_keys = [(title, model) for title in datasets for model in list_model_labels(records, [title])]
    results = [
        MethodResult(*key, records.models[key[:2]].name, get_method_name(rows), metrics.add_instance_metrics(rows))
        for key, rows in records.explanations.items()
    ]
    results.sort(key=lambda result: (get_rank(result.method_name, EXPLAINERS), result.method))
    results.sort(key=lambda result: model_keys.index((result.dataset, result.model)))
    method_rows = [
        {"dataset": result.dataset, "method": result.method, "model": result.model}
        | metrics.aggregate_metrics(result.rows)
        for result in results
    ]
    model_rows = [_aggregate_model(records, *key) for key in model_keys if key in records.accuracy]
    accuracy = _build_frame(model_rows, _ACCURACY_COLUMNS)
    return ResultSummary(records, datasets, results, accuracy, _build_frame(method_rows, _METHOD_COLUMNS))
