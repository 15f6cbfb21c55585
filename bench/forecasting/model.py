"""The public interface of a trained model."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from sennbench.forecasting.batch_explanation import ExplainOptions
from sennbench.forecasting.case_table import build_case_table
from sennbench.forecasting.changes import find_changes
from sennbench.forecasting.check_result import CheckResult
from sennbench.forecasting.forecaster import Classifier, Forecaster
from sennbench.forecasting.model_age import ModelAge
from sennbench.forecasting.model_check import check_model
from sennbench.forecasting.path_forecaster import PathForecaster
from sennbench.forecasting.predictions import CasePredictions
from sennbench.forecasting.previous_output import PreviousOutput, read_previous_output
from sennbench.forecasting.process_match import describe_process_mismatch
from sennbench.forecasting.reference_time import AsOf, ReferenceTime, check_after_training
from sennbench.forecasting.running_cases import RunningCases
from sennbench.forecasting.task_tables import stack_task_tables
from sennbench.forecasting.workload_forecast import Horizon, WorkloadForecast, forecast_workload, get_workload_model
from sennbench.logs.kept_columns import KeptColumns
from sennbench.logs.read import Source, load_log_with_columns
from sennbench.model_file import PATH_SPEC, ModelBundle, ModelFile, make_model_output
from sennbench.models.data import Log, LogOptions
from sennbench.models.utils import InputError, ParameterError
from sennbench.presentation.escaping import escape_for_terminal
from sennbench.registry import load_model_file


@dataclass(frozen=True)
class CaseQuery:
    """Which cases of a log to forecast, when, and what to add to the forecasts. See `Model`."""

    as_of: AsOf = None
    since: PreviousOutput | None = None
    open_only: bool = False
    keep_column: str | Sequence[str] = ()
    case_ids: list[str] | None = None  # None means every case


class Model:
    """A trained model, from `sennbench.fit` or `sennbench.load`.

    `running` is a log, a DataFrame or a file, read as the training log was unless `options` (see `read_log`) differ.
    `as_of` is a time, "now", or "last-event" for each case's own; by default it is the latest timestamp in `running`.
    `since` is an earlier result, or its file, and adds the column `change`. `open_only` leaves out the cases that are
    not open, unless they closed since then. `keep_column` names columns of the log to copy.
    """

    def __init__(self, content: ModelBundle | ModelFile, device: str = "cpu") -> None:
        self.bundle = content if isinstance(content, ModelBundle) else ModelBundle.from_file(content)
        self.classifiers = {file.checkpoint.task.spec: Classifier(file, device) for file in self.bundle.files}
        # The first classifier's. The classifiers agree on how to read a log, and on each case's status.
        first = next(iter(self.classifiers.values()))
        self.file = first.file
        self.task = first.task
        self.schema = first.file.checkpoint.encoder.schema
        self.presenter = first.presenter
        self.spec = first.spec
        self.explainer = first.explainer
        available: dict[str, Forecaster] = {**self.classifiers}
        if self.bundle.paths:
            available[PATH_SPEC] = PathForecaster(self.bundle.paths, self.bundle.path_report, first.explainer)
        self.forecasters = {spec: available[spec] for spec in self.bundle.task_specs}

    @property
    def questions(self) -> list[str]:
        """What the model predicts, as `predict` of `fit` takes it."""
        return list(self.forecasters)

    @property
    def held_out(self) -> dict[str, Any]:
        """The metrics of a model that was trained without the latest events; for several questions, by question."""
        metrics = {spec: forecaster.held_out for spec, forecaster in self.forecasters.items()}
        return metrics if len(metrics) > 1 else metrics[self.questions[0]]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file. An existing file is replaced only if it is an intact model file."""
        self.bundle.save(make_model_output(Path(path), "path"))

    def describe(self) -> str:
        """Return `held_out` as English text."""
        sections = []
        for spec, forecaster in self.forecasters.items():
            heading = [f"Question: {spec}"] if len(self.forecasters) > 1 else []
            sections.append("\n".join(map(escape_for_terminal, heading + forecaster.format_report())))
        return "\n\n".join(sections)

    def _read_log(self, source: Source, options: LogOptions, kept_names: Sequence[str] = ()) -> tuple[Log, KeptColumns]:
        log, kept_columns = load_log_with_columns(source, options, self.file.log_options, True, kept_names)
        if self.schema.has_timestamps and log.timestamps is None and len(log.case_ids):
            raise InputError(
                "the model was trained with timestamps, and these cases have none; name them with --timestamp"
            )
        return log, kept_columns

    def read_cases(self, running: Source, options: LogOptions, query: CaseQuery) -> RunningCases:
        """Raise InputError if `running` is of another process."""
        previous = None if query.since is None else read_previous_output(query.since)
        kept_names = [query.keep_column] if isinstance(query.keep_column, str) else list(query.keep_column or ())
        log, kept_columns = self._read_log(running, options, kept_names)
        if evidence := describe_process_mismatch(self.bundle, log):
            raise InputError(
                f"the model was trained on another process: {evidence}. Use the model of this process, or train one; "
                "if the wrong column was read as the activity, name the right one with --activity"
            )
        reference_time = ReferenceTime.resolve(query.as_of, log)
        if query.as_of is not None:
            check_after_training(reference_time, self.file, log)
        log = reference_time.truncate_log(log.keep_cases(query.case_ids) if query.case_ids else log)
        age = ModelAge.measure(self.file, reference_time.timestamp or log)
        cases = RunningCases(log, reference_time, age, kept_columns.get_latest_values(log))
        if query.since is None:
            return cases
        tables = {spec: classifier.predict(cases) for spec, classifier in self.classifiers.items()}
        changes = find_changes(previous, tables, is_only_task=len(self.forecasters) == 1, model_id=self.bundle.model_id)
        return replace(cases, changes=replace(changes, absent_ids=[]) if query.case_ids else changes)

    def predict_cases(self, running: Source, options: LogOptions, as_of: AsOf = None) -> CasePredictions:
        """Return the first classifier's forecasts."""
        return self.read_cases(running, options, CaseQuery(as_of)).predict(self.explainer)

    def _build_table(self, tables: dict[str, pd.DataFrame], cases: RunningCases, open_only: bool) -> pd.DataFrame:
        for note in cases.changes.notes if cases.changes else ():
            warnings.warn(note, stacklevel=3)
        return build_case_table(tables, cases, self.bundle.model_id, open_only)

    def predict(
        self,
        running: Source,
        *,
        as_of: AsOf = None,
        since: PreviousOutput | None = None,
        open_only: bool = False,
        keep_column: str | Sequence[str] = (),
        **options: Any,
    ) -> pd.DataFrame:
        """Return a row per case: its forecast, `status` and times, without an explanation."""
        cases = self.read_cases(running, LogOptions(**options), CaseQuery(as_of, since, open_only, keep_column))
        tables = {spec: forecaster.predict(cases) for spec, forecaster in self.forecasters.items()}
        return self._build_table(tables, cases, open_only)

    def probabilities(self, running: Source, *, as_of: AsOf = None, **options: Any) -> pd.DataFrame:
        """Return a row per case: `case`, then the probability of each activity and of the end of the case."""
        classifier = next((model for model in self.classifiers.values() if not model.task.is_ordinal), None)
        if classifier is None:
            raise InputError(f"this model answers {', '.join(self.questions)}, not the next activity; use predict")
        cases = self.read_cases(running, LogOptions(**options), CaseQuery(as_of))
        predictions = cases.predict(classifier.explainer)
        names = list(classifier.presenter.decision_names)
        table = pd.DataFrame(predictions.forecast.probabilities.astype(float), columns=names)
        table.insert(0, "case", predictions.log.case_ids, allow_duplicates=True)
        table.attrs["model_age_days"] = cases.model_age.days
        return table

    def explain(
        self,
        running: Source,
        *,
        as_of: AsOf = None,
        since: PreviousOutput | None = None,
        open_only: bool = False,
        keep_column: str | Sequence[str] = (),
        seed: int = 0,
        jobs: int | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """Return the columns of `predict`, and for each forecast its rule, the rule's evidence and a sentence."""
        cases = self.read_cases(running, LogOptions(**options), CaseQuery(as_of, since, open_only, keep_column))
        tables = {
            spec: forecaster.explain(cases, ExplainOptions(seed, jobs), only_open=False).build_table()
            for spec, forecaster in self.forecasters.items()
        }
        return self._build_table(tables, cases, open_only)

    def check(self, log: Source, **options: Any) -> CheckResult:
        """Score the model on the events of `log` after its training. Print the result, or read its `is_stale`."""
        event_log, _ = self._read_log(log, LogOptions(**options))
        return check_model(self.bundle, list(self.classifiers.values()), event_log)

    def simulate_workload(
        self, running: Source, options: LogOptions, horizon: Horizon, by: str | None, as_of: AsOf, seed: int
    ) -> WorkloadForecast:
        get_workload_model(self.bundle, horizon)  # fails before a large log is read
        try:
            cases = self.read_cases(running, options, CaseQuery(as_of, keep_column=() if by is None else [by]))
        except ParameterError as error:
            if error.parameter == "keep_column":
                raise ParameterError("by", by, error.problem) from None
            raise
        return forecast_workload(self.bundle, cases, horizon, seed)

    def forecast(
        self,
        running: Source,
        horizon: Horizon = "7d",
        *,
        by: str | None = None,
        as_of: AsOf = None,
        seed: int = 0,
        **options: Any,
    ) -> pd.DataFrame:
        """Return a row per activity: the `expected` number of events within `horizon`, and its 80% range.

        Only the cases of `running` count, and none that begins later. `by` names a column of the log, and splits the
        rows by each case's latest value of it.
        """
        forecast = self.simulate_workload(running, LogOptions(**options), horizon, by, as_of, seed)
        if forecast.skipped_note:
            warnings.warn(forecast.skipped_note, stacklevel=2)
        return forecast.to_frame()

    def rules(self) -> pd.DataFrame:
        """Return every rule, the one with the most past cases first, with its hit rate."""
        tables = {spec: forecaster.build_rule_table() for spec, forecaster in self.forecasters.items()}
        return ModelAge.measure(self.file).add_column(stack_task_tables(tables))

    def __repr__(self) -> str:
        return escape_for_terminal(
            f"Model({self.spec.name}, {', '.join(self.questions)}, {len(self.schema.activities)} activities)"
        )


def load(path: str | os.PathLike[str], device: str = "cpu", trust: bool = False) -> Model:
    """Load a model file. A custom model is a pickle, which can run any code, so it requires `trust`."""
    return Model(load_model_file(Path(path), trust), device)
