"""Explanations of many prefixes: equal prefixes once, and slow searches in worker processes if there are enough."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from sennbench.forecasting.rule_adjustments import (
    MIN_EVIDENCE_CASES,
    IdleTimeChecker,
    apply_rule_list,
    name_rare_activities,
    split_by_idle_time,
)
from sennbench.model_file import ModelFile
from sennbench.models.explainers import Explanation, Instance, ReferenceDataset, RuleStatistics, Subject
from sennbench.models.features import Prefixes, Rule
from sennbench.models.predictor import Predictor
from sennbench.models.utils import find_unique_rows
from sennbench.registry import EXPLAINERS, get_model_spec
lazy from sennbench.workers.executors import LocalExecutor
lazy from sennbench.workers.progress import Progress
lazy from sennbench.workers.supervisor import Task

COST_BUDGET_PER_CASE = 2e6  # about two seconds; see `Predictor.estimate_cost`
MIN_EVENTS_FOR_WORKERS = 8_000  # below it, starting the processes takes longer than they save
EVENTS_PER_TASK = 2_000
IDLE_TIME_SPLIT_DEPTH = 2  # a second split narrows the first one's condition, and adds none


@dataclass(frozen=True)
class ExplainOptions:
    seed: int = 0
    job_count: int | None = None
    progress: Progress | None = None


@dataclass(frozen=True)
class RuleExplanation:
    """What several cases can share: the explanation of a decision, or the proof of a known outcome."""

    rule: Rule
    guarantee: str
    decision: int | None = None
    statistics: RuleStatistics | None = None  # of a decision, if the model file has reference data
    known_label: float | None = None
    is_from_idle_time: bool = False  # the idle time overrode the decision of a model that has no rule for that
    is_postponed: bool = False  # with `is_from_idle_time`: the idle time will last through days off

    @property
    def has_enough_evidence(self) -> bool:
        return self.statistics is not None and self.statistics.case_count >= MIN_EVIDENCE_CASES


class _SearchItem(NamedTuple):
    item_index: int
    prefix: Prefixes
    decision: int


@dataclass(frozen=True, eq=False)
class BatchExplainer:
    """The explainer that the registry names for a model file's forecasts."""

    file: ModelFile
    predictor: Predictor
    device: str

    @property
    def complement_samplers(self) -> Any:
        """None if the explainer does not sample."""
        samplers = self.file.complement_samplers
        return samplers and samplers.with_encoder(self.predictor.encoder)

    @cached_property
    def _explainer(self) -> Any:
        subject = Subject(
            self.predictor,
            self.complement_samplers,
            past=self.file.reference_data,
            known_decisions=self.file.reference_decisions,
            cost_budget=COST_BUDGET_PER_CASE,
        )
        return EXPLAINERS[get_model_spec(self.file.checkpoint).forecast_explainer].build(subject)

    @cached_property
    def reference_points(self) -> tuple[Prefixes, np.ndarray]:
        """Past prediction points, and the model's decisions for them."""
        reference = self.file.reference_data
        assert reference is not None and self.file.reference_decisions is not None
        if not (as_of := self.file.as_of_model):
            return reference.prefixes, self.file.reference_decisions
        end_indices = reference.prefixes.ends[as_of.point_rows]
        return reference.prefixes.with_ends(end_indices, as_of.point_idle_times), as_of.point_decisions

    @cached_property
    def _precedent(self) -> Any:
        """An explainer of the decisions at an idle time, which the sampled searches cannot vary."""
        points, decisions = self.reference_points
        past = ReferenceDataset(points, np.zeros(len(points)), np.ones(len(points)))
        return EXPLAINERS["precedent"].build(Subject(self.predictor, self.complement_samplers, None, past, decisions))

    @cached_property
    def _find_idle_time_split(self) -> Callable[[Rule, int], float | None]:
        reference = self.file.reference_data
        assert reference is not None
        return cache(lambda rule, decision: reference.find_idle_time_split(rule, self.predictor.task, decision))

    def explain_item(self, seed: int, item: _SearchItem) -> Explanation:
        instance = Instance.from_prefix(self.predictor, item.prefix, int(item.prefix.ends[0]), item.decision)
        # Seeded by the prefix's inputs, so that its explanation depends neither on its id nor on the other cases.
        digest = hashlib.sha256(instance.events.tobytes()).digest()
        return self._explainer.explain(instance, np.random.default_rng([seed, *digest[:8]]))

    def _search_items(self, items: list[_SearchItem], options: ExplainOptions) -> list[Explanation]:
        explanations: dict[int, Explanation] = {}
        event_count = sum(len(item.prefix.values) for item in items)
        with (options.progress or Progress(quiet=True)).stage("explaining", len(items)) as advance:
            if event_count < MIN_EVENTS_FOR_WORKERS or (executor := LocalExecutor(options.job_count)).job_count == 1:
                for item in items:
                    explanations[item.item_index] = self.explain_item(options.seed, item)
                    advance(1, "")
                return list(explanations.values())
            task_count = max(4 * executor.job_count, event_count // EVENTS_PER_TASK)
            setup_args = (self.file.to_container(), self.device, options.seed)
            tasks = [Task(set_up_search, setup_args, items[start::task_count]) for start in range(task_count)]
            try:
                for results in executor.map(tasks):
                    explanations |= {item.item_index: result.get_value("explaining") for item, result in results}
                    advance(len(results), "")
            finally:
                executor.close()
        return [explanations[item.item_index] for item in items]

    def _search_prefixes(
        self, prefixes: Prefixes, decisions: np.ndarray, options: ExplainOptions
    ) -> tuple[list[Explanation], np.ndarray]:
        """Do what `explain_batch` does, for an explainer that takes one prefix at a time."""
        items: list[_SearchItem] = []
        index_by_values: dict[bytes, int] = {}
        item_indices = np.zeros(len(prefixes), np.int64)
        for index, end_index in enumerate(prefixes.ends):
            item_indices[index] = index_by_values.setdefault(prefixes.get_event_values(end_index).tobytes(), len(items))
            if len(index_by_values) > len(items):
                items.append(_SearchItem(len(items), prefixes.extract_prefix(end_index), int(decisions[index])))
        index_by_result: dict[tuple[Explanation, int], int] = {}
        results = zip(self._search_items(items, options), (item.decision for item in items), strict=True)
        result_indices = np.array([index_by_result.setdefault(result, len(index_by_result)) for result in results])
        return [explanation for explanation, _ in index_by_result], result_indices[item_indices]

    def _search_points(
        self, points: Prefixes, decisions: np.ndarray, options: ExplainOptions
    ) -> tuple[list[Explanation], np.ndarray]:
        """Keep a network's own rule where it also holds at the point's idle time; else fall back to `precedent`."""
        prefixes = points.with_ends(points.ends)
        searched = np.flatnonzero(self.predictor.decide(prefixes) == decisions)
        results: list[Explanation | None] = [None] * len(points)
        if len(searched):
            explanations, indices = self._search_prefixes(prefixes[searched], decisions[searched], options)
            checker = IdleTimeChecker(*self.reference_points)
            for row, index in zip(searched, indices, strict=True):
                results[row] = checker.adapt_explanation(explanations[index], points[[row]], int(decisions[row]))
        if missing := [row for row, result in enumerate(results) if result is None]:
            explanations, indices = self._precedent.explain_batch(points[missing], decisions[missing])
            for row, index in zip(missing, indices, strict=True):
                results[row] = explanations[index]
        index_by_result: dict[Any, int] = {}
        indices = np.array([index_by_result.setdefault(result, len(index_by_result)) for result in results])
        return list(index_by_result), indices

    def find_explanations(
        self, prefixes: Prefixes, decisions: np.ndarray, options: ExplainOptions
    ) -> tuple[list[Explanation], np.ndarray]:
        """Return the distinct explanations, and each prefix's index into them."""
        spec = get_model_spec(self.file.checkpoint)
        as_of = self.file.as_of_model
        if as_of and spec.forecast_explainer == "precedent":
            return self._precedent.explain_batch(prefixes, decisions)
        if not hasattr(self._explainer, "explain_batch"):
            return (self._search_points if as_of else self._search_prefixes)(prefixes, decisions, options)
        explanations, indices = self._explainer.explain_batch(prefixes, decisions)
        return (
            apply_rule_list(as_of.rule_list, prefixes, decisions, explanations, indices)
            if as_of
            else (explanations, indices)
        )

    def explain_prefixes(
        self, prefixes: Prefixes, decisions: np.ndarray, options: ExplainOptions
    ) -> tuple[list[RuleExplanation], np.ndarray]:
        """Return the distinct explanations with their evidence, and each prefix's index into them."""
        if not len(prefixes):
            return [], np.zeros(0, np.int64)
        explanations, indices = self.find_explanations(prefixes, decisions, options)
        if self.file.as_of_model:
            if get_model_spec(self.file.checkpoint).is_rule_list:  # a narrower rule is still a proof
                for _ in range(IDLE_TIME_SPLIT_DEPTH):
                    explanations, indices = split_by_idle_time(
                        self._find_idle_time_split, prefixes, decisions, explanations, indices
                    )
            rare_codes = self.file.as_of_model.rare_activity_codes
            explanations, indices = name_rare_activities(rare_codes, prefixes, explanations, indices)
        reference = self.file.reference_data
        first_indices, pair_indices = find_unique_rows(indices, decisions)
        results = []
        for index, decision in zip(indices[first_indices], decisions[first_indices].tolist(), strict=True):
            rule = explanations[index].rule
            statistics = reference.compute_statistics(rule, self.predictor.task, decision) if reference else None
            results.append(RuleExplanation(rule, explanations[index].guarantee, decision, statistics))
        return results, pair_indices


def set_up_search(container: tuple[dict, dict], device: str, seed: int) -> Callable[[_SearchItem], Explanation]:
    """Rebuild the explainer in a worker. The container is a model file's most compact form."""
    file = ModelFile.from_container(*container)
    predictor = get_model_spec(file.checkpoint).load(file.checkpoint, device)
    return partial(BatchExplainer(file, predictor, device).explain_item, seed)
