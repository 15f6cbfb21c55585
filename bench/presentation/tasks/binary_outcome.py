"""The presenters of tasks with a binary outcome."""

from dataclasses import replace

import numpy as np

from sennbench.models.data import DAY
from sennbench.models.data.names import WILDCARD
from sennbench.models.features import FactAt
from sennbench.models.survival import CaseState
from sennbench.models.tasks.activity_occurrence import ActivityOccurrenceTask
from sennbench.models.tasks.base import NOT_APPLICABLE
from sennbench.models.tasks.binary_outcome import BinaryOutcomeTask
from sennbench.models.tasks.deadline_violation import DeadlineViolationTask
from sennbench.models.utils import map_unique
from sennbench.presentation.formatting import format_exact_duration, format_percent
from sennbench.presentation.tasks.base import DueDates, Forecast, OutcomeText, TaskPresenter

RISK_BANDS = ("low", "usual", "high")
MAX_CALIBRATION_ERROR = 0.05


class BinaryOutcomePresenter[T: BinaryOutcomeTask](TaskPresenter[T]):
    """Generic text, from the task's `spec`. A subclass overrides only the phrases."""

    shows_risk = True
    decision_names = RISK_BANDS
    hit_phrase = "had it"

    @property
    def outcome_phrase(self) -> str:
        """The end of "The chance that a case ..."."""
        return f'has the outcome "{self.task.spec}"'

    @property
    def title(self) -> str:
        low, high = (f"{100 * edge:g}%" for edge in self.task.band_edges)
        return (
            f"The chance that a case {self.outcome_phrase}, usually {format_percent(self.task.base_rate)}. "
            f"The risk is low up to {low}, and high above {high}."
        )

    @property
    def column_titles(self) -> dict[str, str]:
        hits = self.hit_phrase.capitalize()
        return {
            "question": f"Risk that it {self.outcome_phrase}",
            "prediction": "Risk",
            "certainty": "Chance",
            "hits": hits,
        }

    def format_decision(self, decision: int) -> str:
        return f"{RISK_BANDS[decision]} risk"

    def format_scores(self, scores: dict[str, float], baseline_scores: dict[str, float], baseline_name: str) -> str:
        rates = f"It states {scores['stated_rate']:.0%} on average, and it happened in {scores['real_rate']:.0%}"
        if np.isnan(scores["auc"]):
            return f"The held-out cases all ended the same way, so they cannot show how well it ranks. {rates}."
        caveat = ", so they are not to be taken at face value: the process has drifted, or the log is small"
        return (
            f"On held-out cases, the tenth that it called riskiest held {scores['caught_in_riskiest_tenth']:.0%} of "
            f"the real ones; {baseline_name} caught "
            f"{baseline_scores['caught_in_riskiest_tenth']:.0%}. Its AUC is {scores['auc']:.2f} against "
            f"{baseline_scores['auc']:.2f}, where 0.5 is chance and 1 is perfect. {rates}. "
            f"Its stated chances were off by {100 * scores['calibration_error']:.1f} points (calibration error)"
            f"{caveat if scores['calibration_error'] > MAX_CALIBRATION_ERROR else ''}."
        )

    def format_known_outcome(self, label: float) -> OutcomeText:
        return OutcomeText(f'{"already has" if label else "can no longer have"} the outcome "{self.task.spec}"')

    def build_forecast(self, probabilities: np.ndarray, decisions: np.ndarray, state: CaseState) -> Forecast:
        risks = probabilities[:, 1].astype(float).round(4)
        bands = np.array(RISK_BANDS, object)[decisions]
        for outcome in self.task.find_known_outcomes(state):
            risks[outcome.mask] = outcome.label == 1
            bands[outcome.mask] = "high" if outcome.label == 1 else "low"
        return Forecast(probabilities, decisions, {"probability": risks, "risk": bands}, risks)

    def _format_case(self, decision: int, risk: float) -> str:
        percentages = f"{format_percent(risk)}, usually {format_percent(self.task.base_rate)}"
        return f"{self.format_decision(decision)} ({percentages}) that it {self.outcome_phrase}"

    def format_forecast(self, forecast: Forecast, last_event_times: np.ndarray) -> np.ndarray:
        risks = forecast.probabilities[:, 1].astype(float).round(4)  # as in the column, so that both round alike
        return map_unique(self._format_case, forecast.decisions, risks.round(2))


class ActivityOccurrencePresenter(BinaryOutcomePresenter[ActivityOccurrenceTask]):
    hit_phrase = "reached it"

    @property
    def _target_phrase(self) -> str:
        task = self.task
        if task.is_pattern:
            return f'an activity like "{task.argument}"' if task.argument.strip(WILDCARD) else "an activity"
        return f'"{task.activities[0] if len(task.activities) == 1 else task.argument}"'

    @property
    def outcome_phrase(self) -> str:
        return f"reaches {self._target_phrase}"

    def format_known_outcome(self, label: float) -> OutcomeText:
        return OutcomeText(f"{'has already reached' if label else 'ended without reaching'} {self._target_phrase}")


class ActivityRepetitionPresenter(ActivityOccurrencePresenter):
    hit_phrase = "repeated it"

    @property
    def outcome_phrase(self) -> str:
        return f"repeats {self._target_phrase}"

    def format_known_outcome(self, label: float) -> OutcomeText:
        return OutcomeText(f"{'has already repeated' if label else 'ended without repeating'} {self._target_phrase}")


class DeadlineViolationPresenter(BinaryOutcomePresenter[DeadlineViolationTask]):
    hit_phrase = "were late"

    @property
    def _allowed_time(self) -> str | None:
        """None if each case has its own."""
        if (duration := self.task.duration) is None:
            return None
        if duration.counts_business_days:
            return f"{duration.seconds / DAY:g} business {'day' if duration.seconds == DAY else 'days'}"
        return format_exact_duration(duration.seconds)

    @property
    def outcome_phrase(self) -> str:
        if self._allowed_time:
            return f"takes longer than {self._allowed_time}"
        return f'misses its deadline ("{self.task.argument}")'

    def format_known_outcome(self, label: float) -> OutcomeText:
        if label == NOT_APPLICABLE:
            return OutcomeText("has no deadline")
        if not label:
            return OutcomeText(f"ended within {self._allowed_time or 'its deadline'}")
        if self._allowed_time:
            return OutcomeText("already late", f"it has taken longer than {self._allowed_time}")
        return OutcomeText("already late", "its latest event came after its deadline")

    def build_forecast(self, probabilities: np.ndarray, decisions: np.ndarray, state: CaseState) -> Forecast:
        offsets = self.task.compute_deadline_offsets(state.prefixes)
        return replace(super().build_forecast(probabilities, decisions, state), date_offsets={"deadline": offsets})

    def get_due_dates(self, forecast: Forecast, state: CaseState) -> DueDates:
        offsets = forecast.date_offsets["deadline"]
        return DueDates("Deadline", offsets, offsets + FactAt("since_start").compute_values(state.prefixes))
