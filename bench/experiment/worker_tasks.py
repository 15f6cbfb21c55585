"""The code that runs in a worker process. Each set-up function returns the function that processes one item."""

import copy
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sennbench.evaluation.verifier import VerificationResult, Verifier, make_rng, verify_by_sampling
from sennbench.experiment.scoring import ScoreColumns, compute_scores
from sennbench.models.explainers import ComplementSamplers, Explainer, Failed, Instance, RuleStatistics, Subject
from sennbench.models.features import Rule
from sennbench.models.persistence import Checkpoint
from sennbench.models.training import Dataset
from sennbench.models.utils import stored
from sennbench.registry import ExplainerSpec, ModelSpec

SURVEY_PREFIX_COUNT = 100
SURVEY_DRAW_COUNT = 10
_latest_objects: dict[str, tuple[tuple, Any]] = {}  # (key, object) by slot


@dataclass(frozen=True, eq=False)
class FittedModel:
    """A model on one dataset. Its seed also determines its explanations and their draws."""

    dataset: Dataset
    spec: ModelSpec
    checkpoint: Checkpoint
    device: str = "cpu"

    @property
    def identity(self) -> tuple:
        dataset_identity = self.dataset.log.digest, self.dataset.task.spec, len(self.dataset.train)
        return *dataset_identity, self.checkpoint.weights_digest, self.checkpoint.seed, self.device


@dataclass(frozen=True, eq=False)
class Predictions:
    decisions: np.ndarray  # (test prefixes,)
    scores: ScoreColumns


@dataclass(frozen=True, eq=False)
class InstanceExplanation:
    decision: int
    rule: Rule
    input_mask: np.ndarray  # (rows, width): the inputs that sampling keeps
    is_rule_based: bool  # sampling also varies the inputs within the rule's intervals


@dataclass(frozen=True, eq=False)
class ExplanationResult:
    status: str  # explained, below_threshold, timed_out, out_of_memory or error
    seconds: float
    detail: str | None = None
    explanation: InstanceExplanation | None = None  # for the first two statuses
    verification_id: str | None = None  # set at the cache's boundary, if the status is "explained"
    paired_seconds: dict[str, float] = field(default_factory=dict)  # of the fast explainers, by timing column


type ExplanationItem = tuple[int, np.ndarray | None]  # an end index and, for `random`, the input mask to match
type PairedMethods = dict[str, tuple[FittedModel, ExplainerSpec]]  # by timing column


def _reuse_latest[T](slot: str, key: tuple, build: Callable[[], T]) -> T:
    """Return the object that this process last built for `slot` if its `key` is the same, else build a new one."""
    if slot not in _latest_objects or _latest_objects[slot][0] != key:
        # Explainers run under a memory limit, so stale objects are freed before, not after, `build`.
        _latest_objects.pop(slot, None)
        _latest_objects.pop("explainer", None)
        _latest_objects[slot] = key, build()
    return _latest_objects[slot][1]


def _build_subject(model: FittedModel) -> Subject:
    predictor = model.spec.load(model.checkpoint, model.device)
    return Subject.from_dataset(predictor, model.dataset, model.checkpoint.seed)


def _load_subject(model: FittedModel) -> Subject:
    subject = _reuse_latest("subject", model.identity, lambda: _build_subject(model))
    return replace(subject, past=copy.copy(subject.past))  # without cached matches, which would bias the timings


def set_up_prediction(model: FittedModel) -> Callable[[None], Predictions]:
    def predict_test_prefixes(_: None) -> Predictions:
        probabilities = model.spec.load(model.checkpoint, model.device).predict_proba(model.dataset.test)
        decisions = model.dataset.task.decision_rule.decide(probabilities)
        return Predictions(decisions, compute_scores(model.dataset, probabilities))

    return predict_test_prefixes


def set_up_explanation(model: FittedModel, spec: ExplainerSpec) -> Callable[[ExplanationItem], ExplanationResult]:
    """A plug-in gets its own copies of the subject and of each instance, so it cannot alter what checks its output."""
    subject = _load_subject(model)

    def build_explainer() -> Explainer:
        return spec.build(subject if spec.is_builtin else _build_subject(copy.deepcopy(model)))

    explainer = _reuse_latest("explainer", (model.identity, spec), build_explainer)
    return _bind_explainer(model, spec, subject, explainer)


def _bind_explainer(
    model: FittedModel, spec: ExplainerSpec, subject: Subject, explainer: Explainer
) -> Callable[[ExplanationItem], ExplanationResult]:
    """Return the function that explains one item. Only `explainer.explain` is timed."""
    verifier = Verifier(subject.predictor, model.dataset, complements=subject.complements)

    def explain_item(item: ExplanationItem) -> ExplanationResult:
        end_index, reference_mask = item
        instance = Instance.from_prefix(subject.predictor, model.dataset.test, end_index)
        instance_copy = replace(instance, reference_mask=reference_mask, cells=instance.cells.copy())
        rng = make_rng(model.checkpoint.seed, f"explain {spec.name}", end_index)
        if not spec.is_builtin:
            instance_copy = copy.deepcopy(instance_copy)  # the prefix is a view of the whole log
            rng = np.random.default_rng(rng.integers(2**63))  # the original seed also determines the verifier's draws
        start_time = time.perf_counter()
        output = explainer.explain(instance_copy, rng)
        seconds = time.perf_counter() - start_time
        normalized = verifier.normalize_output(output, instance, is_plugin=not spec.is_builtin)
        input_mask = verifier.build_constraints(instance, normalized.rule, normalized.mask).input_mask
        explanation = InstanceExplanation(instance.predicted, normalized.rule, input_mask, normalized.mask is None)
        if isinstance(output, Failed):
            return ExplanationResult("below_threshold", seconds, f"precision {output.precision:.3f}", explanation)
        return ExplanationResult("explained", seconds, None, explanation)

    return explain_item


def _build_timer(model: FittedModel, spec: ExplainerSpec) -> Callable[[int], float]:
    subject = _build_subject(model)
    explain_item = _bind_explainer(model, spec, subject, spec.build(subject))
    first_end, last_end = model.dataset.test.ends[[0, -1]].tolist()

    def measure_seconds(end_index: int) -> float:
        explain_item((first_end if end_index == last_end else last_end, None))  # a warm-up on another prefix
        return explain_item((end_index, None)).seconds

    return measure_seconds


def set_up_paired_explanation(
    model: FittedModel, spec: ExplainerSpec, paired_methods: PairedMethods
) -> Callable[[ExplanationItem | int], ExplanationResult | dict[str, float]]:
    """Extend `set_up_explanation`: an item that is only an end index gives the seconds of each of `paired_methods`.

    The times are an item of their own, since a search that exceeds the timeout is killed without a reply.
    """
    key = tuple((other.identity, method) for other, method in paired_methods.values())
    timers = _reuse_latest(  # a slot per model, since the searches on several models alternate in one worker
        f"timers {model.spec.name}",
        key,
        lambda: {column: _build_timer(*method) for column, method in paired_methods.items()},
    )
    explain_item = set_up_explanation(model, spec)

    def process_item(item: ExplanationItem | int) -> ExplanationResult | dict[str, float]:
        if isinstance(item, tuple):
            return explain_item(item)
        return {column: measure_seconds(item) for column, measure_seconds in timers.items()}

    return process_item


def set_up_verification(
    model: FittedModel, decisions: np.ndarray | None, draw_count: int
) -> Callable[[tuple[int, InstanceExplanation]], tuple[VerificationResult, RuleStatistics]]:
    """An item is a prefix's end index and its explanation. `decisions` are those for the test prefixes."""
    subject = _load_subject(model)
    seed = model.checkpoint.seed
    verifier = Verifier(subject.predictor, model.dataset, decisions, seed, draw_count, subject.complements)

    def verify_item(item: tuple[int, InstanceExplanation]) -> tuple[VerificationResult, RuleStatistics]:
        end_index, explanation = item
        assert subject.past is not None
        statistics = subject.past.compute_statistics(explanation.rule, model.dataset.task, explanation.decision)
        mask = None if explanation.is_rule_based else explanation.input_mask
        return verifier.verify_explanation(end_index, explanation.rule, mask), statistics

    return verify_item


@dataclass(frozen=True)
class SurveyResult:
    """The trade-off that ξ makes at one grid point, on validation prefixes."""

    surveyed_epoch_count: int = stored("surveyed_after_epochs")
    kept_pct: float = stored("kept_pct")
    agreement_pct: float = stored("agreement_pct")  # under the complement `uniform`


def set_up_survey(dataset: Dataset, spec: ModelSpec, seed: int, device: str) -> Callable[[Checkpoint], SurveyResult]:
    end_indices = make_rng(seed, "survey").permutation(dataset.validation.ends)[:SURVEY_PREFIX_COUNT]
    sampler = ComplementSamplers.fit(dataset.encoder, dataset.train).uniform

    def survey_checkpoint(checkpoint: Checkpoint) -> SurveyResult:
        predictor = spec.load(checkpoint, device)
        rng = make_rng(seed, "survey")
        kept_fractions = []
        agreement_counts = []
        for end_index in end_indices:
            input_matrix = predictor.encode_prefix(dataset.validation.extract_prefix(end_index))
            mask = np.asarray(predictor.compute_selector_scores(input_matrix)) >= 0
            kept_fractions.append(np.delete(mask, dataset.encoder.position_column, axis=1).mean())
            result = verify_by_sampling(predictor.classes, input_matrix, mask, sampler, rng, SURVEY_DRAW_COUNT)
            agreement_counts.append(result.agreement_count)
        agreement_pct = round(100 * float(np.mean(agreement_counts)) / SURVEY_DRAW_COUNT, 2)
        return SurveyResult(len(checkpoint.history), round(100 * float(np.mean(kept_fractions)), 2), agreement_pct)

    return survey_checkpoint
