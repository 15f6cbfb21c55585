"""The interface of one task's model within a `Model`, and its implementation for classification tasks."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd

from sennbench.forecasting.batch_explanation import BatchExplainer, ExplainOptions
from sennbench.forecasting.evaluation_summary import format_baseline_warning, format_quality, format_report
from sennbench.forecasting.explained_predictions import ExplainedPredictions, explain_predictions
from sennbench.forecasting.explanation_table import build_explanation_table
from sennbench.forecasting.explanation_text import format_decision_with_reason, format_sentences
from sennbench.forecasting.rule_table import build_rule_table, list_rules
from sennbench.forecasting.running_cases import RunningCases
from sennbench.forecasting.worklist_inputs import PathAnswers, RuleAnswers
from sennbench.model_file import ModelFile
from sennbench.presentation.tasks import get_presenter
from sennbench.registry import get_model_spec

MAX_SUMMARY_ROWS = 10


class Answers(Protocol):
    """One task's explained forecasts for the cases of a log."""

    def build_table(self) -> pd.DataFrame:
        """Return a row for each case of the log, in order."""

    def format_lines(self) -> list[str]:
        """Return the text about the open cases, not yet escaped."""

    def to_page_input(self) -> RuleAnswers | PathAnswers: ...


class Forecaster(Protocol):
    @property
    def held_out(self) -> dict[str, Any]: ...

    @property
    def warning(self) -> str:
        """Empty unless the model failed to beat its baseline."""

    @property
    def title(self) -> str: ...

    def format_quality(self) -> list[str]:
        """Return the lines that every text output has after `warning`."""

    def format_report(self) -> list[str]:
        """Return `held_out` as lines of text."""

    def build_rule_table(self) -> pd.DataFrame:
        """Return a row per rule, the most frequent first. Raise InputError if the model is no list of rules."""

    def predict(self, cases: RunningCases) -> pd.DataFrame:
        """Return a row for each case of the log, in order."""

    def explain(self, cases: RunningCases, options: ExplainOptions, only_open: bool) -> Answers:
        """With `only_open`, the explanations of the other cases are not read."""


@dataclass(frozen=True, eq=False)
class ClassifierAnswers:
    file: ModelFile
    explained: ExplainedPredictions
    cases: RunningCases

    def build_table(self) -> pd.DataFrame:
        return build_explanation_table(self.explained)

    def format_lines(self) -> list[str]:
        explained = self.explained
        predictions = explained.predictions
        open_cases = explained.rank_open_cases()
        sentences = format_sentences(explained)
        listed = [0] if len(sentences) == 1 else open_cases  # a single case is shown even if it is not open
        labels = self.cases.format_labels(listed)
        lines = [f"{label}: {sentences[index]}" for label, index in zip(labels, listed, strict=True)]
        if len(open_cases):
            lines += ["", "Commonest explanations"]
        counts = np.bincount(explained.explanation_indices[open_cases])
        presenter = get_presenter(predictions.task)
        schema = predictions.state.prefixes.schema
        for index in np.argsort(-counts, kind="stable")[: min(MAX_SUMMARY_ROWS, np.count_nonzero(counts))]:
            text = format_decision_with_reason(explained.explanations[index], presenter, schema)
            lines.append(f"  {counts[index]:>7,}  {text}")
        return lines

    def to_page_input(self) -> RuleAnswers:
        return RuleAnswers(self.file, self.explained)


class Classifier:
    """The `Forecaster` of a `PredictionTask`."""

    def __init__(self, file: ModelFile, device: str = "cpu") -> None:
        self.file = file
        self.task = file.checkpoint.task
        self.presenter = get_presenter(self.task)
        self.spec = get_model_spec(file.checkpoint)
        self.explainer = BatchExplainer(file, self.spec.load(file.checkpoint, device), device)

    @property
    def held_out(self) -> dict[str, Any]:
        return self.file.holdout_report.to_json() if self.file.holdout_report else {}

    @property
    def warning(self) -> str:
        return format_baseline_warning(self.file.holdout_report)

    @property
    def title(self) -> str:
        return self.presenter.title

    def format_quality(self) -> list[str]:
        return format_quality(self.file.holdout_report, self.task)

    def format_report(self) -> list[str]:
        return format_report(self.file.holdout_report, self.task)

    def build_rule_table(self) -> pd.DataFrame:
        return build_rule_table(list_rules(self.explainer), self.presenter, self.file.checkpoint.encoder.schema)

    def predict(self, cases: RunningCases) -> pd.DataFrame:
        predictions = cases.predict(self.explainer)
        forecast_columns, status_columns = predictions.build_columns()
        return pd.DataFrame(forecast_columns | status_columns | predictions.build_context_columns())

    def explain(self, cases: RunningCases, options: ExplainOptions, only_open: bool) -> ClassifierAnswers:
        explained = explain_predictions(cases.predict(self.explainer), self.explainer, options, only_open)
        return ClassifierAnswers(self.file, explained, cases)
