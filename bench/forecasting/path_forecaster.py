"""The `Forecaster` of the question `path`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sennbench.forecasting.batch_explanation import BatchExplainer, ExplainOptions
from sennbench.forecasting.evaluation_summary import format_backtest_size
from sennbench.forecasting.explanation_text import format_closed_cases
from sennbench.forecasting.forecaster import MAX_SUMMARY_ROWS
from sennbench.forecasting.predictions import CasePredictions
from sennbench.forecasting.rule_adjustments import MIN_EVIDENCE_CASES
from sennbench.forecasting.running_cases import RunningCases
from sennbench.forecasting.worklist_inputs import PathAnswers
from sennbench.model_file import HoldoutReport
from sennbench.models.features import Schema
from sennbench.models.simulation import PathModel, PathRule
from sennbench.models.simulation.path_model import ALTERNATIVE_COUNT
from sennbench.models.utils import map_unique, to_object_array
from sennbench.presentation.formatting import format_count, format_hit_rate, format_percent
from sennbench.presentation.rule_text import format_rule

MAX_NAMED_ACTIVITIES = 8  # in a sentence
_BASELINE = "the typical past path after the same last three activities"


def _format_path(names: Sequence[str]) -> str:
    steps = [f'"{name}"' for name in names]
    if len(steps) > MAX_NAMED_ACTIVITIES:
        steps[MAX_NAMED_ACTIVITIES - 2 : -1] = [f"{len(steps) - MAX_NAMED_ACTIVITIES + 1} more"]
    return " > ".join([*steps, "end"])


def _format_reason(path_rule: PathRule, schema: Schema) -> str:
    if not path_rule.rule.conditions:
        return "no past case went on after its latest activity, and this path is the most typical of all"
    return format_rule(path_rule.rule, schema)


def _format_evidence(path_rule: PathRule) -> str:
    cases = format_count(path_rule.case_count, "past case")
    if not path_rule.rule.conditions:
        return "Do not rely on it."
    if path_rule.case_count < MIN_EVIDENCE_CASES:
        return f"Only {cases} like this went on: too few to tell."
    return (
        f"Of {cases} like this that went on, {format_hit_rate(path_rule.hit_rate)} took exactly this path, and on "
        f"average their paths were {path_rule.similarity:.0%} similar to it."
    )


@dataclass(frozen=True, eq=False)
class _CasePaths:
    """Every array has an element per case. A case that is not open has the empty path, and no rule."""

    forecaster: PathForecaster
    cases: RunningCases

    @property
    def predictions(self) -> CasePredictions:
        return self.cases.predict(self.forecaster.explainer)

    @cached_property
    def rule_indices(self) -> np.ndarray:
        return self.forecaster.model.find_rules(self.predictions.state.prefixes)

    @cached_property
    def move_probabilities(self) -> np.ndarray:
        state = self.predictions.state
        return np.where(np.isnan(state.move_probabilities), state.is_open, state.move_probabilities).round(3)

    def _expand(self, values: list[Any], closed_value: Any) -> np.ndarray:
        """Map a value per rule to the cases."""
        return to_object_array([*values, closed_value])[np.where(self.predictions.state.is_open, self.rule_indices, -1)]

    @cached_property
    def paths(self) -> np.ndarray:
        return self._expand([paths[0] for paths in self.forecaster.named_paths], [])

    @cached_property
    def probabilities(self) -> np.ndarray:
        conditional = np.array([rule.probabilities[0] for rule in self.forecaster.model.rules])[self.rule_indices]
        moves = self.move_probabilities
        return np.where(self.predictions.state.is_open, moves * conditional, 1 - moves).round(4)

    @cached_property
    def alternatives(self) -> np.ndarray:
        def list_alternatives(index: int, move_probability: float, is_open: bool) -> list[dict[str, Any]]:
            probabilities = (move_probability * value for value in self.forecaster.model.rules[index].probabilities)
            pairs = list(zip(self.forecaster.named_paths[index], probabilities, strict=True))
            pairs = [*pairs[1:], ([], 1 - move_probability)] if is_open else pairs
            rows = [{"path": path, "probability": round(value, 4)} for path, value in pairs if value >= 0.01]
            return sorted(rows, key=lambda row: -row["probability"])[:ALTERNATIVE_COUNT]  # type: ignore[operator]

        return map_unique(list_alternatives, self.rule_indices, self.move_probabilities, self.predictions.state.is_open)

    @cached_property
    def reasons(self) -> np.ndarray:
        schema = self.forecaster.schema
        rules = self.forecaster.model.rules
        return self._expand([f"{_format_reason(rule, schema)}. {_format_evidence(rule)}" for rule in rules], "")

    @cached_property
    def sentences(self) -> np.ndarray:
        is_open = self.predictions.state.is_open
        paths = self._expand([_format_path(paths[0]) for paths in self.forecaster.named_paths], "")
        percents = map_unique(format_percent, self.probabilities)
        sentences = "then " + paths + " (exactly so: " + percents + "), because " + self.reasons
        sentences[~is_open] = format_closed_cases(self.predictions, ~is_open)
        return sentences

    def build_table(self, with_explanations: bool = True) -> pd.DataFrame:
        columns = {
            "case": self.cases.log.case_ids,
            "path": self.paths,
            "path_probability": self.probabilities,
            "alternatives": self.alternatives,
        }
        if with_explanations:
            rules = self.forecaster.model.rules
            columns |= {
                "explanation": self.sentences,
                "rule": self._expand([rule.rule.to_json(self.forecaster.schema) for rule in rules], []),
                "past_cases": pd.array(self._expand([rule.case_count for rule in rules], None), "Int64"),
                "past_share": self._expand([rule.hit_rate for rule in rules], np.nan).astype(float),
            }
        status_columns = self.predictions.build_columns()[1]
        columns |= {name: status_columns[name] for name in ("status", "last_event")}
        return pd.DataFrame(columns | self.predictions.build_context_columns())

    def format_lines(self) -> list[str]:
        open_cases = np.flatnonzero(self.predictions.state.is_open)
        listed = [0] if len(self.paths) == 1 else open_cases  # a single case is shown even if it is not open
        lines = []
        for label, index in zip(self.cases.format_labels(listed), listed, strict=True):
            others = [
                f"{_format_path(row['path'])} ({format_percent(row['probability'])})"
                for row in self.alternatives[index]
            ]
            lines.append(f"{label}: {self.sentences[index]}" + (f" Or: {'; '.join(others)}." if others else ""))
        if len(open_cases):
            lines += ["", "Commonest explanations"]
        counts = pd.Series(self.rule_indices[open_cases]).value_counts().head(MAX_SUMMARY_ROWS)
        return lines + [f"  {count:>7,}  {self.forecaster.format_rule(index)}" for index, count in counts.items()]

    def to_page_input(self) -> PathAnswers:
        quality = " ".join(filter(None, [self.forecaster.warning, *self.forecaster.format_quality()]))
        file = self.forecaster.explainer.file
        rules = [rule.rule for rule in self.forecaster.model.rules]
        return PathAnswers(
            file, self.predictions, self.paths, self.probabilities, self.alternatives, self.reasons, quality, rules
        )


class PathForecaster:
    """`explainer` is any classifier of the same model file; it supplies the schema and the statuses."""

    title = "the rest of the path"

    def __init__(self, model: PathModel, report: HoldoutReport | None, explainer: BatchExplainer) -> None:
        self.model = model
        self.report = report
        self.explainer = explainer
        self.schema = explainer.file.checkpoint.encoder.schema
        names = self.schema.activities
        self.named_paths = [[[names[code] for code in path] for path in rule.paths] for rule in model.rules]

    @property
    def held_out(self) -> dict[str, Any]:
        return self.report.to_json() if self.report else {}

    @property
    def warning(self) -> str:
        if self.report is None or self.report.beats_baseline:
            return ""
        return f"This model is no better than a simple guess: {_BASELINE} is as good, within the margin of error."

    def format_quality(self) -> list[str]:
        if self.report is None:
            return ["This model has not been measured on held-out cases."]
        scores, baseline_scores = self.report.scores, self.report.baseline_scores
        return [
            f"In a backtest, its paths were {scores['similarity']:.0%} similar to the real ones, and "
            f"{scores['exact_path']:.0%} were exactly right; {_BASELINE} gets {baseline_scores['similarity']:.0%} and "
            f"{baseline_scores['exact_path']:.0%}."
        ]

    def format_report(self) -> list[str]:
        size = format_backtest_size(self.report) if self.report else ""
        return list(filter(None, [self.warning, *self.format_quality(), size]))

    def format_rule(self, index: int) -> str:
        reason = _format_reason(self.model.rules[index], self.schema)
        return f"then {_format_path(self.named_paths[index][0])}, because {reason}"

    def build_rule_table(self) -> pd.DataFrame:
        """Return the rules in the columns of a classifier's, the most frequent first."""
        table = pd.DataFrame(
            {
                "prediction": " > ".join(self.named_paths[index][0]),
                "rule": rule.rule.to_json(self.schema),
                "conditions": rule.rule.size,
                "past_cases": rule.case_count,
                "past_share": rule.hit_rate,
                "explanation": self.format_rule(index),
            }
            for index, rule in enumerate(self.model.rules[:-1])
        )
        return table.sort_values("past_cases", ascending=False, kind="stable", ignore_index=True)

    def predict(self, cases: RunningCases) -> pd.DataFrame:
        return _CasePaths(self, cases).build_table(with_explanations=False)

    def explain(self, cases: RunningCases, options: ExplainOptions, only_open: bool) -> _CasePaths:
        return _CasePaths(self, cases)
