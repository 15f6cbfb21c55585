"""The results of one method on one model, and their comparison on shared instances."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np
import pandas as pd

from sennbench.evaluation.bootstrap import Estimate
from sennbench.registry import EXPLAINERS, MODELS
from sennbench.registry.explainers import REFERENCE_CONTROL as REFERENCE_CONTROL
from sennbench.reporting import metrics

MIN_INSTANCE_COUNT = 50  # a method with fewer instances would shrink the shared set of a whole comparison


@dataclass(frozen=True, eq=False)
class MethodResult:
    """`dataset`, `model` and `method` are keys of `Records`. The two names omit the variant suffix."""

    dataset: str
    model: str
    method: str
    model_name: str
    method_name: str
    rows: pd.DataFrame  # from `metrics.add_instance_metrics`

    @property
    def category(self) -> str:
        return EXPLAINERS[self.method_name].category if self.method_name in EXPLAINERS else "posthoc"

    @property
    def title(self) -> str:
        is_model_implied = self.category == "intrinsic" and self.model in MODELS
        return self.method if is_model_implied else f"{self.method} on {self.model}"

    @property
    def instance_count(self) -> int:
        return metrics.count_instances(self.rows)

    @property
    def approach(self) -> str:
        """The approach of Table 10 that this result represents, or an empty string."""
        model = MODELS.get(self.model_name)
        if model and model.intrinsic_explainers:
            if self.category == "intrinsic" and self.method_name == model.forecast_explainer:
                return "readable model" if model.is_rule_list else "self-explaining network"
            return ""
        explainer = EXPLAINERS.get(self.method_name)
        return "post-hoc" if explainer and explainer.category == "posthoc" and explainer.takes_every_instance else ""

    def estimate_metric(self, metric: str) -> Estimate:
        return metrics.estimate_metric(self.rows, metric)

    def drop_missing(self, metric: str) -> Self:
        return replace(self, rows=self.rows[self.rows[metric].notna()])


def align_instances(results: list[MethodResult]) -> list[MethodResult]:
    """Restrict the results to the instances that all of them attempted. Each keeps its seeds."""
    instance_ids = {result: metrics.get_instance_ids(result.rows) for result in results}
    shared_ids = reduce(np.intersect1d, instance_ids.values()) if results else np.empty(0)
    return [replace(result, rows=result.rows[np.isin(instance_ids[result], shared_ids)]) for result in results]


def split_by_sample_size(results: list[MethodResult], metric: str) -> tuple[list[MethodResult], list[MethodResult]]:
    """Return the non-control results that have `metric` on enough instances, restricted to those, and the rest."""
    measured = {result: result.drop_missing(metric) for result in results if result.category != "control"}
    min_count = min(MIN_INSTANCE_COUNT, max([1, *(result.instance_count for result in measured.values())]))
    included = {result: subset for result, subset in measured.items() if subset.instance_count >= min_count}
    return list(included.values()), [result for result in measured if result not in included]


def find_control(result: MethodResult, candidates: list[MethodResult], metric: str) -> MethodResult | None:
    """Return the reference control on the model and instances of `result`, if it has `metric` on all of them."""
    for other in candidates:
        if (other.dataset, other.model, other.method_name) == (result.dataset, result.model, REFERENCE_CONTROL):
            control, _ = align_instances([other.drop_missing(metric), result])
            if control.instance_count == result.instance_count:
                return control
    return None


def sort_by_metric(results: list[MethodResult], metric: str) -> list[MethodResult]:
    """Sort by decreasing `metric`, breaking ties by size. The sort is stable."""

    def get_sort_key(result: MethodResult) -> list[float]:
        means = np.array([result.rows[name].mean() for name in (metric, "conditions", "facts")])
        return np.nan_to_num(means * [-1, 1, 1], nan=np.inf).round(9).tolist()

    return sorted(results, key=get_sort_key)
