"""Conversion of results to records. Cases are numbered chronologically, and their ids are omitted."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sennbench import records
from sennbench.evaluation import verifier
from sennbench.experiment.cache import compute_fingerprint
from sennbench.experiment.scoring import ScoreColumns
from sennbench.experiment.stages import DatasetExperiment, ExplanationResults
from sennbench.experiment.worker_tasks import ExplanationResult, FittedModel
from sennbench.models.features import Among, Condition, Rule, Schema
from sennbench.models.training import NetworkConfig
from sennbench.planted import CauseScore, CauseScorer, PlantedLog
from sennbench.presentation.rule_text import format_rule
from sennbench.presentation.tasks import describe_overlap, get_presenter
from sennbench.registry import ExplainerSpec
from sennbench.training import Selection

MAX_EXAMPLE_COUNT = 40
EXAMPLE_POOL_SIZE = 100
EXAMPLE_LENGTHS = range(3, 9)
_VERIFICATION_COLUMNS = (
    *("agreeing_uniform", "agreeing_observed", "cells", "learned_cells", "facts", "conditions", "necessary_conditions"),
    *("real_meeting", "real_agreeing", "real_prefixes", "past_cases", "past_share"),
)


def _select_examples(experiment: DatasetExperiment) -> list[records.ExamplePrefix]:
    """Select prefixes for the report from the first instances, which the slow explainers get too."""
    log = experiment.log
    pool = sorted(experiment.instances[:EXAMPLE_POOL_SIZE], key=lambda end: log.positions[end] not in EXAMPLE_LENGTHS)
    return [
        records.ExamplePrefix(
            int(log.event_case_indices[end]),
            [log.activities[code] for code in log.activity_codes[end - log.positions[end] + 1 : end + 1]],
        )
        for end in pool[:MAX_EXAMPLE_COUNT]
        if log.positions[end] < EXAMPLE_LENGTHS.stop
    ]


def build_dataset_record(experiment: DatasetExperiment) -> records.DatasetRecord:
    dataset = experiment.dataset
    settings = experiment.settings
    counts = experiment.log.get_counts()
    test_case_count = experiment.limits.test_case_count
    return records.DatasetRecord(
        name=experiment.name,
        task_spec=settings.task.spec,
        attributes=sorted(column.attribute.name for column in experiment.log.attributes),
        task_description=get_presenter(dataset.task).title,
        split_note=describe_overlap(dataset.overlap_reason),
        scored_counts=records.ScoredCounts(len(np.unique(dataset.test.case_indices)), len(dataset.test)),
        case_count=counts["cases"],
        event_count=counts["events"],
        activity_count=counts["activities"],
        max_case_length=counts["max_case_length"],
        digest=experiment.log.digest,
        settings=records.RecordSettings(settings.profile, settings.seed, settings.draws, test_case_count),
        instance_count=len(experiment.instances),
        examples=_select_examples(experiment),
    )


def _build_grid(
    experiment: DatasetExperiment, model: FittedModel, selection: Selection
) -> list[records.GridPointRecord]:
    """Return the training curves. The points at the selected learning rate also get the ξ trade-off."""
    candidates = model.spec.list_candidates(experiment.settings)
    configs = [config for config in candidates if isinstance(config, NetworkConfig) and selection.histories[config]]
    along_xi = [config for config in configs if config.learning_rate == model.checkpoint.config_json["learning_rate"]]
    surveys = dict(zip(along_xi, experiment.survey(model.spec, along_xi), strict=True)) if len(along_xi) > 1 else {}
    points = []
    for config in configs:
        history = selection.histories[config]
        point = records.GridPointRecord(
            learning_rate=config.learning_rate,
            xi=config.xi,
            validation_accuracy=round(history[-1].validation_accuracy or 0, 4) if model.spec.grid else None,
            train_losses=" ".join(f"{epoch.train_loss:.4f}" for epoch in history),
            validation_losses=" ".join(f"{epoch.validation_loss:.4f}" for epoch in history),
        )
        points.append(replace(point, **vars(surveys[config])) if config in surveys else point)
    return points


def build_model_record(experiment: DatasetExperiment, model: FittedModel, selection: Selection) -> records.ModelRecord:
    return records.ModelRecord(
        name=model.spec.name,
        weights_digest=model.checkpoint.weights_digest,
        config=model.checkpoint.config_json,
        is_exhaustive=experiment.settings.exhaustive if model.spec.is_resumable else None,
        selection_metric=model.spec.selection_metric if model.spec.grid else None,
        grid=_build_grid(experiment, model, selection) or None,
    )


def build_accuracy_rows(scores_by_seed: dict[int, ScoreColumns]) -> pd.DataFrame:
    return pd.concat([pd.DataFrame({"seed": seed, **columns}) for seed, columns in scores_by_seed.items()])


def _anonymize_condition(condition: Condition, schema: Schema) -> Condition:
    """Replace an attribute's categories by their ranks in training: they may be people, and records get published."""
    value_type = condition.feature.get_value_type(schema)
    if not isinstance(condition, Among) or value_type.source != "attribute":
        return condition
    codes = getattr(value_type, "code_by_name", {})
    names = (None if name is None else f"category {codes.get(name, len(codes)) + 1}" for name in condition.names)
    return replace(condition, names=tuple(names))


def _build_cause_columns(scorer: CauseScorer, end_index: int, result: ExplanationResult) -> dict[str, float]:
    score = CauseScore()
    if (explanation := result.explanation) and result.status == "explained":
        mask = None if explanation.is_rule_based else explanation.input_mask
        score = scorer.score_explanation(end_index, explanation.rule, mask)
    return {"cause_precision_pct": 100 * score.precision, "cause_recall_pct": 100 * score.recall}


def build_explanation_rows(
    experiment: DatasetExperiment,
    explainer: ExplainerSpec,
    model: FittedModel,
    decisions: np.ndarray,
    results: ExplanationResults,
    verification_rows: dict[int, dict],
) -> list[dict]:
    dataset = model.dataset
    schema = dataset.test.schema
    decision_names = get_presenter(dataset.task).decision_names
    version = compute_fingerprint(explainer.settings)[: records.SHORT_DIGEST_LENGTH]
    log = experiment.log
    scorer = CauseScorer(log.process, dataset.test, dataset.encoder) if isinstance(log, PlantedLog) else None
    rows = []
    for end, result in sorted(results.items()):
        explanation = result.explanation
        decision = explanation.decision if explanation else decisions[np.searchsorted(dataset.test.ends, end)]
        detail = result.detail
        if detail and result.status == "error" and experiment.log.attributes:
            detail = detail.partition(":")[0]  # only the exception's type, since its message may quote a category
        row = {
            "method": explainer.name,
            "version": version,
            "verifier": verifier.VERSION,
            "seed": model.checkpoint.seed,
            "case": dataset.test.event_case_indices[end],
            "length": dataset.test.positions[end],
            "weight": round(dataset.weights[end], 2),
            "predicted": decision_names[decision],
            "came_true": int(dataset.task.decision_rule.is_hit(decision, dataset.labels[end])),
            "status": result.status,
            "seconds": float(f"{result.seconds:.3g}"),
            **{column: float(f"{seconds:.3g}") for column, seconds in result.paired_seconds.items()},
            "timeout": experiment.limits.timeout,
            "memory_gb": experiment.settings.memory_gb,
            "draws": experiment.settings.draws,
            **dict.fromkeys(_VERIFICATION_COLUMNS),
            "detail": detail,
            **verification_rows.get(end, {}),
        }
        if scorer:
            row |= _build_cause_columns(scorer, end, result)
        # The text of random masks would be most of a run's bytes.
        if explanation and end in verification_rows and not explainer.matches_size:
            conditions = tuple(_anonymize_condition(condition, schema) for condition in explanation.rule.conditions)
            row["rule"] = format_rule(Rule(conditions), schema)
        rows.append(row)
    return rows
