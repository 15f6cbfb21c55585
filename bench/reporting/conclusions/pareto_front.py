"""Which system to deploy: the Pareto front of accuracy, faithfulness and size. A system is a model and an explainer."""

from dataclasses import dataclass, replace

import numpy as np

from sennbench.models.tasks import parse_task
from sennbench.reporting.conclusions.explainer_ranking import UNRANKED
from sennbench.reporting.distinct_models import ELIGIBILITY_RULE, DistinctModel, list_distinct_models
from sennbench.reporting.method_results import MethodResult, align_instances, find_control, split_by_sample_size
from sennbench.reporting.summary import ResultSummary

ON_FRONT = "on the front"
DOMINATED = "dominated"
FAITHFULNESS = "holds_real_pct"
FRONT_RULE = (
    "A system is a model with one of the explainers that were given most of its instances. A log's systems are on the "
    "same n instances. A system is on the Pareto front unless another is at least as good in accuracy, in how often it "
    "holds and in conditions, and better in one. That compares means, so a small difference can decide it. A system "
    f"that never holds, or holds less often than last-activity on its model, is unranked. {ELIGIBILITY_RULE}"
)


@dataclass(frozen=True)
class System:
    result: MethodResult  # restricted to the instances that the dataset's systems share
    model_score: float  # the task's primary metric
    holds_pct: float
    condition_count: float
    exclusion_reason: str
    status: str = UNRANKED


def _list_most_complete_explainers(model: DistinctModel) -> list[MethodResult]:
    results = [result.drop_missing(FAITHFULNESS) for result in model.results if result.category != "control"]
    max_count = max((result.instance_count for result in results), default=0)
    return [replace(result, model=model.label) for result in results if result.instance_count == max_count]


def _measure_system(summary: ResultSummary, model: DistinctModel, result: MethodResult, metric: str) -> System:
    model_score = (summary.find_row(result.dataset, result.model) or {}).get(metric, np.nan)
    holds_pct = 100 * result.rows[FAITHFULNESS].mean()
    control = find_control(result, model.results, FAITHFULNESS)
    if model.exclusion_reason:
        reason = model.exclusion_reason
    elif np.isnan(model_score):
        reason = "its accuracy is not recorded"
    elif holds_pct == 0:
        reason = "it never holds"
    elif control and holds_pct < 100 * control.rows[FAITHFULNESS].mean():
        reason = f"it holds less often than {control.method}"
    else:
        reason = ""
    return System(result, model_score, holds_pct, result.rows["conditions"].mean(), reason)


def compare_systems(summary: ResultSummary, title: str) -> list[System]:
    """Return the systems of the dataset `title`, each with its status."""
    models = {model.label: model for model in list_distinct_models(summary, title)}
    candidates = [*_list_most_complete_explainers(model) for model in models.values()]
    results = align_instances(split_by_sample_size(candidates, FAITHFULNESS)[0])
    task_metrics = parse_task(summary.datasets[title].task_spec).metrics
    systems = [
        _measure_system(summary, models[result.model], result, task_metrics.primary_name)
        for result in results
        if result.instance_count
    ]

    def get_objectives(system: System) -> np.ndarray:
        model_score = system.model_score if task_metrics.higher_is_better else -system.model_score
        return np.round([model_score, system.holds_pct, -system.condition_count], 9)

    eligible_objectives = [get_objectives(system) for system in systems if not system.exclusion_reason]

    def get_status(system: System) -> str:
        if system.exclusion_reason:
            return UNRANKED
        own = get_objectives(system)
        is_dominated = any((other >= own).all() and (other > own).any() for other in eligible_objectives)
        return DOMINATED if is_dominated else ON_FRONT

    return [replace(system, status=get_status(system)) for system in systems]
