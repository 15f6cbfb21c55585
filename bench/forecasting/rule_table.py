"""The complete list of a rule model's rules."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from sennbench.forecasting.batch_explanation import BatchExplainer, ExplainOptions, RuleExplanation
from sennbench.forecasting.explanation_text import format_decision_with_reason
from sennbench.models.features import Schema
from sennbench.models.utils import InputError
from sennbench.presentation.tasks import TaskPresenter
from sennbench.registry import get_model_spec


@dataclass(frozen=True)
class ModelRule:
    explanation: RuleExplanation
    decision: int
    case_count: int  # of the reference cases that match the rule
    hit_rate: float
    prefix_count: int  # of the reference prefixes that it explains


def list_rules(explainer: BatchExplainer) -> list[ModelRule]:
    """Return every rule that explains a reference prefix, the most frequent first."""
    file = explainer.file
    spec = get_model_spec(file.checkpoint)
    if not spec.is_rule_list or file.reference_data is None or file.reference_decisions is None:
        raise InputError(f"a {spec.name} model is no list of rules; train one with --model rules")
    explanations, indices = explainer.explain_prefixes(*explainer.reference_points, ExplainOptions())
    rules = []
    for explanation, prefix_count in zip(explanations, np.bincount(indices).tolist(), strict=True):
        assert explanation.decision is not None and explanation.statistics is not None
        hit_rate = round(explanation.statistics.hit_rate, 4)
        rules.append(
            ModelRule(explanation, explanation.decision, explanation.statistics.case_count, hit_rate, prefix_count)
        )
    return sorted(rules, key=lambda rule: (-rule.case_count, -rule.prefix_count))


def build_rule_table(rules: list[ModelRule], presenter: TaskPresenter, schema: Schema) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "prediction": presenter.decision_names[rule.decision],
            "rule": rule.explanation.rule.to_json(schema),
            "conditions": rule.explanation.rule.size,
            "past_cases": rule.case_count,
            "past_share": rule.hit_rate,
            "prefixes": rule.prefix_count,
            "explanation": format_decision_with_reason(rule.explanation, presenter, schema),
        }
        for rule in rules
    )
