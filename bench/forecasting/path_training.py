"""Fitting the path model to a log, and scoring its paths for the cases that were open at an as-of time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from sennbench.baselines.predictors.medoid_path import MedoidPathBaseline
from sennbench.forecasting.backtest_evaluation import CaseEvaluation, MetricScore, is_significant_gain
from sennbench.forecasting.training_backtest import TARGET_CASE_COUNT
from sennbench.model_file import HoldoutReport
from sennbench.models.data import MICROSECONDS_PER_SECOND, Log
from sennbench.models.features import Prefixes
from sennbench.models.landmarking import SurvivalAnalysis
from sennbench.models.simulation import PathModel
from sennbench.models.simulation.path_fitting import fit_path_model
from sennbench.models.simulation.path_similarity import CaseFutures, compute_similarities, encode_path
from sennbench.models.survival import CaseCompletionModel, CaseStatus
from sennbench.models.tasks.next_activity import NextActivityTask


@dataclass(frozen=True, eq=False)
class PathTrainingData:
    analysis: SurvivalAnalysis
    seed: int

    @cached_property
    def futures(self) -> CaseFutures:
        log = self.analysis.log
        completed, _ = self.analysis.completed_log
        return CaseFutures(completed, is_observed=completed.lengths == log.lengths)

    @cached_property
    def model(self) -> PathModel:
        points = self.analysis.build_dataset(NextActivityTask(), np.random.default_rng(self.seed)).train
        return fit_path_model(points, self.futures)

    @cached_property
    def baseline(self) -> MedoidPathBaseline:
        """It is scored on open cases, so it learns only from the prefixes that an event followed."""
        prefixes = self.analysis.prefixes
        return MedoidPathBaseline(
            prefixes[prefixes.lengths < self.futures.log.lengths[prefixes.case_indices]], self.futures
        )


def fit_paths_without_timestamps(prefixes: Prefixes, completion: CaseCompletionModel) -> PathModel:
    """Learn from the finished cases. `prefixes` are all those of the log of `completion`."""
    is_finished = completion.get_statuses() == CaseStatus.FINISHED
    return fit_path_model(prefixes[is_finished[prefixes.case_indices]], CaseFutures(completion.log, is_finished))


@dataclass(frozen=True, eq=False)
class PathEvaluation(CaseEvaluation):
    rows: pd.DataFrame  # one per open case and as-of time; a path is as `encode_path` gives it

    subject = "the rest of the path"
    method = (
        "At each cutoff, a model was trained on the events up to then, and forecast the paths of the open cases.",
        "The baseline is the medoid of the past paths that followed the same last three activities.",
    )

    @property
    def truth(self) -> pd.DataFrame:
        return self.rows

    @cached_property
    def terms(self) -> dict[str, pd.DataFrame]:
        """By metric, the terms (scored forecasts, 2) of its mean: `model` and `baseline`."""
        scored = self.rows.dropna(subset="label")
        paths = scored[["model", "baseline"]]

        def tabulate_similarities(with_end: bool) -> pd.DataFrame:
            columns = {name: compute_similarities(paths[name], scored["label"], with_end) for name in paths}
            return pd.DataFrame(columns, scored.index)

        return {
            "similarity": tabulate_similarities(False),
            "similarity_with_end": tabulate_similarities(True),
            "exact_path": paths.eq(scored["label"], axis=0),
            "stated_path_probability": scored[["model_probability", "baseline_probability"]],
        }

    @cached_property
    def scores(self) -> dict[str, MetricScore]:
        means = {name: terms.astype(float).mean().tolist() for name, terms in self.terms.items()}
        return {name: MetricScore(model, baseline, self.scored_count) for name, (model, baseline) in means.items()}

    def pool(self, parts: Sequence[PathEvaluation]) -> PathEvaluation:
        return PathEvaluation(pd.concat([part.rows for part in parts], ignore_index=True))


def score_paths(data: PathTrainingData, log: Log, is_open_at_end: np.ndarray, as_of: int) -> PathEvaluation:
    """Forecast the open cases of `log` at the timestamp `as_of`, by which `data` must end."""
    assert log.timestamps is not None
    prefixes = Prefixes.from_log(data.analysis.prefixes.schema, log)
    futures = CaseFutures(replace(log, activity_codes=prefixes.values[:, 0].astype(np.int64)), ~is_open_at_end)
    is_past = log.timestamps <= as_of
    ends = np.flatnonzero(is_past & ~(np.roll(is_past, -1) & log.has_next_event))
    idle_times = (as_of - log.timestamps[ends]) / MICROSECONDS_PER_SECOND
    state = data.analysis.status_model.get_state(prefixes.with_ends(ends, idle_times))
    state = state[state.is_open]
    cases = state.prefixes.case_indices
    rules = [data.model.rules[index] for index in data.model.find_rules(state.prefixes)]
    baseline_paths, baseline_shares = data.baseline.predict(state.prefixes)
    columns = {
        "case": cases,
        "is_forecast": True,
        "is_unknown": is_open_at_end[cases],
        "label": pd.Series(futures.get_paths(state.prefixes), dtype=object).mask(is_open_at_end[cases]),
        "model": pd.Series([encode_path(rule.paths[0]) for rule in rules], dtype=object),
        "model_probability": state.move_probabilities * [rule.probabilities[0] for rule in rules],
        "baseline": pd.Series(baseline_paths, dtype=object),
        "baseline_probability": state.move_probabilities * baseline_shares,
    }
    return PathEvaluation(pd.DataFrame(columns))


def report_path_backtest(
    data: PathTrainingData, log: Log, is_open_at_end: np.ndarray, as_of_times: list[int]
) -> HoldoutReport | None:
    """Return None if no open case has a known path."""
    parts: list[PathEvaluation] = []
    while len(parts) < len(as_of_times) and sum(part.scored_count for part in parts) < TARGET_CASE_COUNT:
        parts.append(score_paths(data, log, is_open_at_end, as_of_times[len(parts)]))
    pooled = parts[0].pool(parts)
    if not pooled.scored_count:
        return None
    similarities = pooled.terms["similarity"]
    cases = pooled.rows["case"][similarities.index]
    return HoldoutReport(
        prefix_count=pooled.scored_count,
        case_count=cases.nunique(),
        as_of_count=len(parts),
        unknown_count=pooled.unknown_count,
        scores={name: score.value for name, score in pooled.scores.items()},
        baseline_scores={name: score.baseline for name, score in pooled.scores.items()},
        beats_baseline=is_significant_gain(similarities["model"] - similarities["baseline"], cases),
    )
