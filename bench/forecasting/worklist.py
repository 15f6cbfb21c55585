"""The worklist and the rule list as HTML pages."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from sennbench.forecasting.batch_explanation import BatchExplainer
from sennbench.forecasting.evaluation_summary import format_baseline_warning, format_quality
from sennbench.forecasting.model_age import ModelAge
from sennbench.forecasting.rule_table import list_rules
from sennbench.forecasting.rule_tree import RuleNode, build_rule_trees
from sennbench.forecasting.trust_text import TrustStatement, describe_trust
from sennbench.forecasting.worklist_inputs import Answers, PathAnswers
from sennbench.forecasting.worklist_payload import PATH_TITLE, build_payload
from sennbench.model_file import ModelFile
from sennbench.models.features import Condition, Rule, Schema
from sennbench.models.tasks.deadline_violation import DeadlineViolationTask
from sennbench.presentation.formatting import format_hit_rate
from sennbench.presentation.html import pack_json, render_template
from sennbench.presentation.rule_text import format_rule
from sennbench.presentation.tasks import get_presenter
from sennbench.registry import get_model_spec


def _summarize_model(file: ModelFile) -> dict[str, Any]:
    """Return what `worklist/base.html` shows of one question."""
    report, task = file.holdout_report, file.checkpoint.task
    presenter = get_presenter(task)
    return {
        "title": presenter.column_titles["question"],
        "predicted": presenter.title,
        "warning": format_baseline_warning(report),
        "trust": describe_trust(report, presenter),
        "report": report,
        "has_deadline": isinstance(task, DeadlineViolationTask),
        "quality": " ".join(format_quality(report, task)),
    }


def _summarize_answers(answers: Answers) -> dict[str, Any]:
    if not isinstance(answers, PathAnswers):
        return _summarize_model(answers.file)
    return {
        "title": PATH_TITLE,
        "predicted": "The activities that each case will still go through.",
        "warning": "",
        "trust": TrustStatement(answers.quality or "These paths have not been tested."),
        "report": None,
        "quality": "",
    }


def _render_page(template_name: str, file: ModelFile, model_age: ModelAge, **values: object) -> str:
    """Render a template that extends `worklist/base.html`."""
    return render_template(
        template_name,
        model=get_model_spec(file.checkpoint).name,
        model_age=model_age,
        training_log=file.log_name,
        format_hit_rate=format_hit_rate,
        **values,
    )


def render_worklist(
    questions: Sequence[Answers],
    model_age: ModelAge,
    log_filename: str,
    model_filename: str,
    *,
    kept_columns: pd.DataFrame | None = None,
    changes: np.ndarray | None = None,
    absent_ids: Sequence[str] = (),
) -> str:
    """Render one page for all `questions`. `kept_columns` and `changes` have a row per case of their log.

    `absent_ids` are those of the cases that were open in the earlier output, and have left the export.
    """
    predictions = questions[0].predictions
    has_cases = len(predictions.log.case_ids) > 0
    return _render_page(
        "cases.html",
        questions[0].file,
        model_age,
        questions=[_summarize_answers(answers) for answers in questions],
        as_of=str(predictions.reference_time),
        log_file=log_filename,
        model_file=model_filename,
        absent_ids=absent_ids,
        data=pack_json(build_payload(questions, kept_columns, changes)) if has_cases else None,
    )


def _serialize_node(node: RuleNode, schema: Schema) -> dict[str, Any]:
    def format_conditions(conditions: tuple[Condition, ...]) -> str:
        return format_rule(Rule(conditions), schema, len(conditions))

    content = {
        "words": format_conditions(node.conditions) if node.conditions else "",
        "is_union": node.is_union,
        "children": [_serialize_node(child, schema) for child in node.children],
    }
    if node.children:
        return content
    (rule,) = node.rules
    return content | {
        "rule": format_conditions(rule.explanation.rule.conditions),
        "past_cases": rule.case_count,
        "past_share": rule.hit_rate if rule.case_count else None,
    }


def _summarize_rules(explainer: BatchExplainer) -> dict[str, Any]:
    checkpoint = explainer.file.checkpoint
    presenter, schema = get_presenter(checkpoint.task), checkpoint.encoder.schema
    rules = list_rules(explainer)
    conditions = {condition for rule in rules for condition in rule.explanation.rule.conditions}
    used_names = {condition.feature.get_value_type(schema).name for condition in conditions}
    trees = build_rule_trees(rules)
    decisions = sorted(trees, reverse=presenter.shows_risk) if checkpoint.task.is_ordinal else list(trees)
    return _summarize_model(explainer.file) | {
        "spec": checkpoint.task.spec,
        "presenter": presenter,
        "rule_count": len(rules),
        "trees": {decision: [_serialize_node(node, schema) for node in trees[decision]] for decision in decisions},
        "used_attributes": [name for name in schema.attribute_names if name in used_names],
        "unused_attributes": [name for name in schema.attribute_names if name not in used_names],
    }


def render_rule_page(explainers: Sequence[BatchExplainer], omits_paths: bool) -> str:
    """Render one page for the rules of each question's explainer."""
    questions = [_summarize_rules(explainer) for explainer in explainers]
    file = explainers[0].file
    age = ModelAge.measure(file)
    return _render_page("rules.html", file, age, questions=questions, model_file="", omits_paths=omits_paths)
