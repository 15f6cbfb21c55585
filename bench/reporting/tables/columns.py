"""The columns, cell values and notes that several tables share."""

from typing import Any

from sennbench.evaluation.bootstrap import Estimate
from sennbench.models.tasks import parse_task
from sennbench.models.utils import serialize
from sennbench.presentation.formatting import format_count
from sennbench.records.migrations import UNRECORDED_VERIFIER_VERSION, get_verifier_version
from sennbench.reporting.conclusions import QUICK_PROFILE_WARNING
from sennbench.reporting.method_results import REFERENCE_CONTROL, MethodResult, align_instances, find_control
from sennbench.reporting.summary import ResultSummary, is_quick_profile
from sennbench.reporting.tables.table import MISSING_VALUE, Column

COLUMNS = {
    column.key: column
    for column in [
        *(Column(key, key.capitalize()) for key in ("dataset", "source", "model", "method", "predicted", "approach")),
        Column("instances", "n", ".0f"),
        Column("prefixes", "n", ".0f"),
        Column("seeds", "Seeds", ".0f"),
        Column("explained_pct", "Explained, %", ".1f", ("explained",)),
        Column("holds_real_pct", "Holds on real cases, %", ".1f", ("holds",)),
        Column("control_holds_real_pct", f"{REFERENCE_CONTROL} holds, %", ".1f", (REFERENCE_CONTROL,)),
        Column("contradicted_pct", "Contradicted, %", ".1f", ("contradicted",)),
        Column("untestable_pct", "Untestable, %", ".1f", ("untestable",)),
        Column("necessary_pct", "Necessary, %", ".1f", ("necessary",)),
        Column("cause_precision_pct", "Cause precision, %", ".1f", ("cause precision",)),
        Column("cause_recall_pct", "Cause recall, %", ".1f", ("cause recall",)),
        Column("cause_f1_pct", "Cause F1, %", ".1f", ("cause F1",)),
        Column("testable_pct", "Testable, %", ".1f", ("testable",)),
        Column("holds_of_testable_pct", "Holds, of testable, %", ".1f", ("holds", "testable")),
        Column("precision_real_pct", "Precision, %", ".1f", ("precision",)),
        Column("coverage_pct", "Coverage, %", ".1f", ("coverage",)),
        Column("real_instances", "n on real cases", ".0f"),
        Column("agreement_uniform_pct", "Agreement, uniform, %", ".1f", ("agreement", "uniform")),
        Column("sufficient_uniform_pct", "Sufficient, uniform, %", ".1f", ("sufficient", "uniform")),
        Column("agreement_observed_pct", "Agreement, observed, %", ".1f", ("agreement", "observed")),
        Column("sufficient_observed_pct", "Sufficient, observed, %", ".1f", ("sufficient", "observed")),
        Column("conditions", "Conditions", ".2f", ("condition",)),
        Column("learned_cells", "Learned cells", ".1f", ("cell",)),
        Column("facts", "Facts", ".2f", ("fact",)),
        Column("facts_median", "Facts, median", ".1f"),
        Column("seconds", "Seconds", ".3g", ("seconds",)),
        Column("seconds_attempted", "Seconds, all attempts", ".3g"),
        Column("accuracy", "Accuracy", ".3f"),
        Column("auc", "AUC", ".3f", ("AUC",)),
        Column("mae_days", "MAE, days", ".3g", ("MAE",)),
        Column("lead", "Lead over the floor", "+z.3f", ("floor",)),
        Column("calibration_error", "Calibration error", ".3f", ("calibration error",)),
        Column("caught_in_riskiest_tenth", "Caught in the riskiest tenth", ".3f"),
        Column("stated_rate", "Stated rate", ".3f"),
        Column("real_rate", "Real rate", ".3f"),
        Column("range_coverage", "Within the 80% range", ".3f"),
    ]
}
SEED_LIST_COLUMN = Column("seeds", "Seeds")
REAL_CASE_KEYS = ["holds_real_pct", "contradicted_pct", "untestable_pct"]
RESULT_KEYS = ["holds_real_pct", "control_holds_real_pct", "sufficient_observed_pct", "conditions"]
AVERAGING_NOTE = "Percentages that pass a test are of all instances; sizes and seconds are means over those explained."


def get_columns(*keys: str | Column) -> list[Column]:
    """Look up each key. An unknown key, such as a new task's metric, gets a generic numeric column."""
    return [
        key if isinstance(key, Column) else COLUMNS.get(key) or Column(key, key.replace("_", " ").capitalize(), ".3g")
        for key in keys
    ]


def list_primary_metrics(summary: ResultSummary, titles: list[str] | None = None) -> list[str]:
    """List the primary metric of each task of the datasets `titles`, by default of all."""
    specs = [dataset.task_spec for title, dataset in summary.datasets.items() if titles is None or title in titles]
    return list(dict.fromkeys(parse_task(spec).metrics.primary_name for spec in specs))


def get_estimate(row: dict | None, key: str) -> Any:
    """Return a value of a summary row, as an `Estimate` if it has an interval."""
    if row is None or key not in row:
        return None
    return Estimate(row[key], row[f"{key}_low"], row[f"{key}_high"]) if f"{key}_low" in row else row[key]


def compute_cells(summary: ResultSummary, result: MethodResult, keys: list[str]) -> list[Any]:
    """Evaluate each key on the instances of `result`. A key that is not a metric refers to its model's scores."""

    def compute_cell(key: str) -> Any:
        if key == "control_holds_real_pct":
            control = find_control(result, summary.results, "holds_real_pct")
            return control and control.estimate_metric("holds_real_pct")
        if key == "real_instances":
            return result.drop_missing("holds_real_pct").instance_count
        if key in result.rows:
            return result.estimate_metric(key)
        return get_estimate(summary.find_row(result.dataset, result.model), key)

    return [compute_cell(key) for key in keys]


def build_model_rows(summary: ResultSummary, cells: list, results: list[MethodResult], keys: list[str]) -> list[list]:
    """Return one row per result, starting with the model's `cells`; without results, one row that has only those."""
    rows = [[*cells, result.method, result.instance_count, *compute_cells(summary, result, keys)] for result in results]
    return rows or [[*cells, *[None] * (2 + len(keys))]]


def add_empirical_count_key(keys: list[str], results: list[MethodResult]) -> list[str]:
    """Append `real_instances` if only part of a result was verified empirically."""
    is_partial = any(0 < result.rows["holds_real_pct"].count() < len(result.rows) for result in results)
    return [*keys, "real_instances"] if is_partial else keys


def list_approaches(summary: ResultSummary) -> list[MethodResult]:
    """List the results that represent an approach, restricted to the shared instances of each dataset."""
    groups = ([result for result in summary.list_results(title) if result.approach] for title in summary.datasets)
    return [*align_instances(results) for results in groups]


def join_values(rows: list[dict | None], key: str) -> str:
    return " / ".join(str(row[key]) if row else MISSING_VALUE for row in rows)


def group_notes(notes_by_dataset: dict[str, str]) -> list[str]:
    """Return each distinct note once, prefixed by its datasets unless it applies to all."""
    groups: dict[str, list[str]] = {}
    for title, note in notes_by_dataset.items():
        groups.setdefault(note, []).append(title)
    return [note if len(groups) == 1 else f"On {'; '.join(titles)}: {note}" for note, titles in groups.items() if note]


def format_seed_note(results: list[MethodResult]) -> str:
    counts = [result.rows["seed"].nunique() for result in results] or [0]
    range_start = f"{min(counts)} to " if min(counts) < max(counts) else ""
    return f"Each result is the mean over {range_start}{format_count(max(counts), 'seed')}."


def _list_seed_exceptions(summary: ResultSummary) -> list[str]:
    """Name the methods that the paper profile ran on fewer seeds than their model has."""
    names = {
        result.method_name
        for result in summary.results
        if summary.datasets[result.dataset].settings.profile == "paper"
        and result.rows["seed"].nunique() == 1 < (summary.find_row(result.dataset, result.model) or {}).get("seeds", 1)
    }
    return [f"On the first seed only: {', '.join(sorted(names))}."] if names else []


def format_settings(summary: ResultSummary) -> str:
    text = "{profile} profile, seeds from {seed}, instances from the first {test_cases} test cases, {draws} draws each."
    notes = {title: text.format(**serialize(dataset.settings)) for title, dataset in summary.datasets.items()}
    common_note = max(notes.values(), key=list(notes.values()).count, default="")

    def format_differences(note: str) -> str:
        common_parts = common_note.removesuffix(".").split(", ")
        parts = [part for part in note.removesuffix(".").split(", ") if part not in common_parts]
        return ", ".join(parts) + "." if parts else ""

    other_notes = group_notes({title: format_differences(note) for title, note in notes.items()})
    warnings = [QUICK_PROFILE_WARNING] if any(map(is_quick_profile, summary.datasets.values())) else []
    warnings += _list_seed_exceptions(summary)
    if any(get_verifier_version(result.rows) == UNRECORDED_VERIFIER_VERSION for result in summary.results):
        warnings.append(f"Rows of verifier {UNRECORDED_VERIFIER_VERSION} count each test prefix as a case of its own.")
    return " ".join(["Settings:", common_note, *other_notes, *warnings])


def format_footnote(summary: ResultSummary) -> str:
    legend = "Brackets: 95% intervals from resampling cases and seeds. A dash: not recorded, or nothing to average."
    return f"{format_settings(summary)} {legend}"
