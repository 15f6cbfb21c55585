"""The presenter of the next-activity task."""

from functools import cached_property

import numpy as np

from sennbench.models.survival import CaseState
from sennbench.models.tasks.next_activity import NextActivityTask
from sennbench.models.utils import map_unique
from sennbench.presentation.formatting import format_percent
from sennbench.presentation.tasks.base import Forecast, TaskPresenter

END_OF_CASE = "(end of case)"
RUNNER_UP_MARGIN = 0.15  # the second class is named if its probability is this close to the first's


class NextActivityPresenter(TaskPresenter[NextActivityTask]):
    title = "The next activity of each case."
    hit_phrase = "did"
    legend_phrase = "went on as predicted"

    @cached_property
    def decision_names(self) -> tuple[str, ...]:
        return (*self.task.activities, END_OF_CASE)

    @property
    def column_titles(self) -> dict[str, str]:
        return {"question": "Next activity", "prediction": "Next activity", "certainty": "Chance", "hits": "Came true"}

    def format_decision(self, decision: int, prefix: str = "next ") -> str:
        activities = self.task.activities
        return "the case ends" if decision == len(activities) else f'{prefix}"{activities[decision]}"'

    def format_scores(self, scores: dict[str, float], baseline_scores: dict[str, float], baseline_name: str) -> str:
        return f"Held-out accuracy: {scores['accuracy']:.1%}; {baseline_name} gets {baseline_scores['accuracy']:.1%}."

    def build_forecast(self, probabilities: np.ndarray, decisions: np.ndarray, state: CaseState) -> Forecast:
        columns = {
            "next_activity": np.array(self.decision_names, object)[decisions],
            "probability": probabilities[np.arange(len(decisions)), decisions].astype(float).round(4),
        }
        return Forecast(probabilities, decisions, columns, np.zeros(len(decisions)))

    def _format_case(self, decision: int, probability: float, runner_up: int, runner_up_probability: float) -> str:
        percentages = format_percent(probability)
        if runner_up >= 0:
            percentages += f"; or {self.format_decision(runner_up, prefix='')}, {format_percent(runner_up_probability)}"
        return f"{self.format_decision(decision)} ({percentages})"

    def format_forecast(self, forecast: Forecast, last_event_times: np.ndarray) -> np.ndarray:
        alternatives = forecast.probabilities.copy()
        alternatives[np.arange(len(alternatives)), forecast.decisions] = 0
        first = forecast.columns["probability"]
        second = alternatives.max(axis=1).round(4)
        is_close = first - second < RUNNER_UP_MARGIN
        runners_up = np.where(is_close, alternatives.argmax(axis=1), -1)
        return map_unique(
            self._format_case, forecast.decisions, first.round(2), runners_up, (second * is_close).round(2)
        )
