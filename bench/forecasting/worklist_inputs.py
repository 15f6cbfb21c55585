"""The inputs of the worklist. Every array has an element per case of the log."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sennbench.forecasting.explained_predictions import ExplainedPredictions
from sennbench.forecasting.predictions import CasePredictions
from sennbench.model_file import ModelFile
from sennbench.models.features import Rule


@dataclass(frozen=True, eq=False)
class RuleAnswers:
    """The answers to a question that has a rule for each case."""

    file: ModelFile
    explained: ExplainedPredictions

    @property
    def predictions(self) -> CasePredictions:
        return self.explained.predictions

    @property
    def rules(self) -> Sequence[Rule]:
        return [explanation.rule for explanation in self.explained.explanations]


@dataclass(frozen=True, eq=False)
class PathAnswers:
    """The rest of each case's path. Those of cases that are not open are ignored."""

    file: ModelFile
    predictions: CasePredictions  # of any task: only its log, reference time and state are read
    paths: np.ndarray  # lists of activity names, without the end
    probabilities: np.ndarray
    alternatives: np.ndarray  # lists of {"path": [...], "probability": ...}
    reasons: np.ndarray  # the rule and its evidence, as the text that follows "because"
    quality: str = ""  # the backtest's result as a sentence
    rules: Sequence[Rule] = ()  # those of `reasons`


type Answers = RuleAnswers | PathAnswers
