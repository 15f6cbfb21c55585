"""The presenter of the remaining-time task."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from sennbench.models.data import WorkingWeek
from sennbench.models.survival import CaseState
from sennbench.models.survival.case_completion import COMPLETION_THRESHOLD
from sennbench.models.tasks.remaining_time import RemainingTimeTask
from sennbench.models.utils import map_unique
from sennbench.presentation.formatting import format_dates, format_duration, round_seconds, to_timedeltas
from sennbench.presentation.tasks.base import DueDates, Forecast, OutcomeText, TaskPresenter


def _get_interval(forecast: Forecast) -> list[np.ndarray]:
    """Return the lower end, the median and the upper end, each (cases,) in seconds."""
    names = ("remaining_low", "remaining_time", "remaining_high")
    return [forecast.columns[name] / np.timedelta64(1, "s") for name in names]


class RemainingTimePresenter(TaskPresenter[RemainingTimeTask]):
    hit_phrase = "were in that band"

    @cached_property
    def decision_names(self) -> tuple[str, ...]:
        edges = [format_duration(edge) for edge in self.task.band_edges]
        inner_bands = [f"{low.removesuffix(' ' + high.split()[1])} to {high}" for low, high in pairwise(edges)]
        return (f"up to {edges[0]}", *inner_bands, f"over {edges[-1]}")

    @cached_property
    def _band_bounds(self) -> np.ndarray:
        """Band i is (`bounds[i]`, `bounds[i + 1]`]."""
        return np.array([-1, *self.task.band_edges, np.inf])

    @property
    def title(self) -> str:
        return f"The time from a case's last event to its end. The bands are: {'; '.join(self.decision_names)}."

    @property
    def column_titles(self) -> dict[str, str]:
        return {
            "question": "Time to the end",
            "prediction": "End after last event",
            "certainty": "Came true",
            "hits": "Came true",
        }

    def format_decision(self, decision: int) -> str:
        return f"ends {self.decision_names[decision]} after its last event"

    def format_scores(self, scores: dict[str, float], baseline_scores: dict[str, float], baseline_name: str) -> str:
        caveat = "" if 0.7 <= scores["range_coverage"] <= 0.9 else ", so they are not to be taken at face value"
        return (
            f"On held-out cases it was off by {scores['mae_days']:.3g} days on average (MAE); "
            f"{baseline_name}, by {baseline_scores['mae_days']:.3g} days. "
            f"The 80% ranges covered {scores['range_coverage']:.0%}{caveat}."
        )

    def format_known_outcome(self, label: float) -> OutcomeText:
        return OutcomeText("has ended")

    def build_forecast(self, probabilities: np.ndarray, decisions: np.ndarray, state: CaseState) -> Forecast:
        low, median, high = map(round_seconds, self.task.predict_interval(probabilities, state.idle_times))
        # Waiting can move the median out of the band that the model decided on.
        bounds = self._band_bounds
        is_idle = state.idle_times > 0
        decisions = np.maximum(decisions, np.searchsorted(self.task.band_edges, state.idle_times, side="right"))
        median = np.where(is_idle, np.clip(median, bounds[decisions] + 1, bounds[decisions + 1]), median)
        is_over = state.is_completed | (state.move_probabilities <= COMPLETION_THRESHOLD)
        return self._assemble_forecast(probabilities, decisions, np.where(is_over, 0, [low, median, high]), state)

    def _assemble_forecast(
        self, probabilities: np.ndarray, decisions: np.ndarray, interval: Sequence | np.ndarray, state: CaseState
    ) -> Forecast:
        low, median, high = interval
        columns = {
            "remaining_time": to_timedeltas(median),
            "remaining_low": to_timedeltas(np.minimum(low, median)),
            "remaining_high": to_timedeltas(np.maximum(high, median)),
            "band": np.array(self.decision_names, object)[np.where(median == 0, 0, decisions)],
        }
        return Forecast(probabilities, decisions, columns, median - state.idle_times, {"expected_end": median})

    def move_to_working_days(
        self, forecast: Forecast, state: CaseState, week: WorkingWeek, last_event_times: np.ndarray
    ) -> Forecast:
        low, median, high = _get_interval(forecast)
        low, high = (week.move_to_working_days(last_event_times, bound, state.idle_times) for bound in (low, high))
        band_starts = np.maximum(self._band_bounds[forecast.decisions], state.idle_times)
        band_stops = self._band_bounds[forecast.decisions + 1]
        moved = week.move_to_working_days(last_event_times, median, band_starts, band_stops)
        is_postponed = moved > np.maximum(band_stops, median)
        decisions = np.where(is_postponed, np.searchsorted(self.task.band_edges, moved), forecast.decisions)
        moved_forecast = self._assemble_forecast(forecast.probabilities, decisions, (low, moved, high), state)
        return replace(moved_forecast, is_postponed=is_postponed)

    def format_forecast(self, forecast: Forecast, last_event_times: np.ndarray) -> np.ndarray:
        interval = _get_interval(forecast)
        low, median, high = (format_dates(last_event_times + seconds, interval[2]) for seconds in interval)
        bands = map_unique(lambda band: f"It {self.format_decision(band)}", forecast.decisions)
        return "ends around " + median + " (80% range: " + low + " to " + high + "). " + bands

    def get_due_dates(self, forecast: Forecast, state: CaseState) -> DueDates:
        _, median, high = _get_interval(forecast)
        return DueDates("Ends around", median, high, is_case_end=True)
