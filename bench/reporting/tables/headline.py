"""The table for a first-time reader: a few systems of Table C averaged over the logs, and the verdicts."""

import numpy as np

from sennbench.evaluation.verifier import DELTA, MIN_SUPPORT
from sennbench.registry import MODELS
from sennbench.reporting import conclusions, paper
from sennbench.reporting.conclusions.pareto_front import FAITHFULNESS, ON_FRONT, System, compare_systems
from sennbench.reporting.method_results import MethodResult, find_control
from sennbench.reporting.summary import ResultSummary, is_conclusive, is_paper_task
from sennbench.reporting.tables import columns as shared
from sennbench.reporting.tables.table import Column, Table

_MODEL_DESCRIPTIONS = {
    "rules": "a readable set of rules",
    "boosted": "boosted trees",
    "senn": "the paper's self-explaining network",
    "senn-plus": "our self-explaining network",
    "tax": "the paper's plain network",
}
_COLUMNS = [
    Column(FAITHFULNESS, "Explanations that hold, %", ".1f"),
    Column("necessary_pct", "Conditions that are necessary, %", ".1f"),
    Column("conditions", "Conditions per explanation", ".1f"),
]
_NOTE = (
    f"An explanation holds if {MIN_SUPPORT} or more other real cases meet it, and the model decides the same for at "
    f"least {DELTA:.0%} of them. A condition is necessary if the explanation is significantly less precise without it; "
    "a dash means not recorded."
)


def _select_datasets(summary: ResultSummary) -> ResultSummary:
    """Select the explained logs of one task, preferring conclusive runs and the paper's task."""
    summary = summary.filter_datasets(
        lambda dataset: not dataset.variant_suffix and not paper.is_substitute_log(dataset.name)
    )
    explained = [summary.datasets[result.dataset] for result in summary.results if result.category != "control"]
    for predicate in (is_conclusive, is_paper_task):
        explained = list(filter(predicate, explained)) or explained
    tasks = [(dataset.task_spec, dataset.attributes) for dataset in explained[:1]]
    return summary.filter_datasets(
        lambda dataset: (dataset.task_spec, dataset.attributes) in tasks and any(dataset is item for item in explained)
    )


def _is_headline_system(system: System) -> bool:
    """Accept the front, the paper's method, users' models, and the default models with their default explainer."""
    result = system.result
    spec = MODELS.get(result.model_name)
    is_main_model = spec is None or (spec.runs_by_default and not spec.is_padded)
    is_paper_method = (result.model, result.method) == paper.SENN
    return system.status == ON_FRONT or is_paper_method or (is_main_model and bool(result.approach))


def _describe_system(result: MethodResult) -> str:
    if result.category == "control":
        return f"{result.title}: a control that names only the latest activity"
    if not (description := _MODEL_DESCRIPTIONS.get(result.model)):
        return result.title
    return f"{result.title}: {description}{'' if result.category == 'intrinsic' else ', explained post hoc'}"


def _build_row(summary: ResultSummary, results: list[MethodResult], keys: list[str]) -> list:
    """Average one system over its logs. A value that is missing on one of them is missing in the mean."""
    values = [[getattr(cell, "value", cell) for cell in shared.compute_cells(summary, item, keys)] for item in results]
    label = _describe_system(results[0])
    if len(results) < len(summary.datasets):
        label += f" (only on {', '.join(result.dataset for result in results)}, so not comparable)"
    return [label, *np.array(values, float).mean(axis=0).tolist()]


def _group_headline_systems(summary: ResultSummary) -> list[list[System]]:
    """Return each system's entries by log. Complete systems come first, then those most often on the front."""
    groups: dict[tuple[str, str], list[System]] = {}
    for title in summary.datasets:
        for system in compare_systems(summary, title):
            groups.setdefault((system.result.model, system.result.method), []).append(system)

    def get_sort_key(group: list[System]) -> tuple:
        front_count = sum(system.status == ON_FRONT for system in group)
        return -len(group), -front_count, -sum(system.holds_pct for system in group)

    return sorted((group for group in groups.values() if any(map(_is_headline_system, group))), key=get_sort_key)


def _describe_front(groups: list[list[System]]) -> str:
    parts = [
        f"{group[0].result.title} ({', '.join(logs)})"
        for group in groups
        if (logs := [system.result.dataset for system in group if system.status == ON_FRONT])
    ]
    if not parts:
        return "No verdict: every system is unranked."
    definition = "no other system matches them in accuracy, holding and size while beating them in one"
    return f"These are on the Pareto front, since {definition}: {'; '.join(parts)}."


def _list_verdicts(summary: ResultSummary, subset: ResultSummary, groups: list[list[System]]) -> list[str]:
    models = {group[0].result.model for group in groups}
    rankings = [ranking for ranking in conclusions.rank_explainers(subset) if ranking.model in models]
    # A sole explainer that beats the controls has won no comparison of explainers.
    contested_models = {
        ranking.model
        for ranking in rankings
        if ranking.comparison and (not ranking.is_uncontested or ranking.comparison.best.category == "control")
    }
    rankings = [ranking for ranking in rankings if ranking.model in contested_models]
    winners = conclusions.describe_winners(rankings) or ["No verdict: no ranked model has two explainers."]
    return [
        f"Which system should I deploy? {_describe_front(groups)}",
        f"Which explainer is best for each model? {' '.join(winners)}",
        f"Was the paper reproduced? {' '.join(conclusions.describe_reproduction(summary)[:2])}",
    ]


def build_headline_table(summary: ResultSummary) -> Table:
    subset = _select_datasets(summary)
    columns = shared.get_columns(Column("system", "System"), *shared.list_primary_metrics(subset), *_COLUMNS)
    if not (groups := _group_headline_systems(subset)):
        return Table("headline", "In short", "", columns, [])
    result_groups = [[system.result for system in group] for group in groups]
    instance_counts = {result.dataset: result.instance_count for results in result_groups for result in results}
    logs = [f"{title} (n = {instance_counts[title]:,})" for title in subset.datasets if title in instance_counts]
    seed_note = shared.format_seed_note([*results for results in result_groups])
    controls = (find_control(result, subset.results, FAITHFULNESS) for result in result_groups[0])
    result_groups.append(list(filter(None, controls)))
    rows = [_build_row(subset, results, [column.key for column in columns[1:]]) for results in result_groups if results]
    settings = f"Means over {', '.join(logs)}, where n counts the explained prefixes. {seed_note}"
    paragraphs = [_NOTE, f"{settings} {shared.format_settings(subset)}", *_list_verdicts(summary, subset, groups)]
    return Table("headline", "In short", "\n".join(paragraphs), columns, rows)
