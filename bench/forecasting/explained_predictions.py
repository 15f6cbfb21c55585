"""Forecasts together with their rules."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sennbench.forecasting.batch_explanation import BatchExplainer, ExplainOptions, RuleExplanation
from sennbench.forecasting.predictions import CasePredictions
from sennbench.forecasting.unusual_starts import find_unusual_starts
from sennbench.models.features import Rule
from sennbench.models.utils import group_indices, to_object_array

_SKIPPED = RuleExplanation(Rule(), "unchecked")
_FROM_STATUS = RuleExplanation(Rule(), "proved")  # of a case that is not open: its status is the explanation


@dataclass(frozen=True, eq=False)
class ExplainedPredictions:
    predictions: CasePredictions
    explanations: list[RuleExplanation]
    explanation_indices: np.ndarray  # (cases,)
    has_unusual_start: np.ndarray  # (cases,) it may be left-truncated

    def expand_to_cases(self, values: list) -> np.ndarray:
        """Turn a value per explanation into an object array (cases,)."""
        return to_object_array(values)[self.explanation_indices]

    @cached_property
    def has_known_outcome(self) -> np.ndarray:
        is_known = np.array([explanation.known_label is not None for explanation in self.explanations])
        return is_known[self.explanation_indices]

    @cached_property
    def unseen_activities(self) -> np.ndarray:
        """(cases,) lists of the activities that the training log did not have."""
        prefixes = self.predictions.state.prefixes
        activity = prefixes.schema.activity
        unseen = to_object_array([[]]).repeat(len(prefixes))
        for event_index in np.flatnonzero(prefixes.values[:, 0] >= activity.frequent_count):
            case_index = prefixes.event_case_indices[event_index]
            name = activity.names[int(prefixes.values[event_index, 0])]
            if name not in unseen[case_index]:
                unseen[case_index] = [*unseen[case_index], name]
        return unseen

    def rank_open_cases(self) -> np.ndarray:
        """Return their indices by urgency. Known outcomes cannot change, and come last."""
        keys = (self.has_known_outcome, -self.predictions.forecast.urgency)
        indices = np.flatnonzero(self.predictions.state.is_open)
        return indices[np.lexsort([key[indices] for key in reversed(keys)])]


def explain_predictions(
    predictions: CasePredictions, explainer: BatchExplainer, options: ExplainOptions, only_open: bool = False
) -> ExplainedPredictions:
    """With `only_open`, skip the search for the other cases, which text and HTML only count."""
    state = predictions.state
    explanations = [_SKIPPED, _FROM_STATUS]
    indices = np.where(state.is_open | predictions.has_rule, 0, 1)
    is_pending = predictions.has_rule & (state.is_open | (not only_open))
    for outcome in predictions.task.find_known_outcomes(state):
        indices[outcome.mask] = len(explanations)
        is_pending &= ~outcome.mask
        explanations.append(RuleExplanation(outcome.rule, "proved", known_label=outcome.label))
    overridden = np.flatnonzero((indices == 0) & ~predictions.has_rule)
    keys = 2 * predictions.forecast.decisions + predictions.forecast.is_postponed
    for group in group_indices(keys[overridden]):
        indices[overridden[group]] = len(explanations)
        decision, is_postponed = divmod(int(keys[overridden[group[0]]]), 2)
        explanations.append(
            RuleExplanation(Rule(), "unchecked", decision, is_from_idle_time=True, is_postponed=bool(is_postponed))
        )
    pending = np.flatnonzero(is_pending)
    decisions = predictions.forecast.decisions[pending]
    results, result_indices = explainer.explain_prefixes(state.prefixes[pending], decisions, options)
    indices[pending] = len(explanations) + result_indices
    has_unusual_start = find_unusual_starts(predictions, explainer.file.reference_data)
    return ExplainedPredictions(predictions, explanations + results, indices, has_unusual_start)
