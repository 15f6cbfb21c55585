"""The cases that a model is asked about, read once for all of its tasks."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from sennbench.forecasting.batch_explanation import BatchExplainer
from sennbench.forecasting.changes import Changes
from sennbench.forecasting.model_age import ModelAge
from sennbench.forecasting.predictions import CasePredictions, predict_cases
from sennbench.forecasting.reference_time import ReferenceTime
from sennbench.model_file import ModelFile
from sennbench.models.data import Log
from sennbench.models.features import EventFeature, Prefixes


@dataclass(frozen=True, eq=False)
class RunningCases:
    log: Log  # as of `reference_time`
    reference_time: ReferenceTime
    model_age: ModelAge
    kept_columns: pd.DataFrame  # a row per case
    changes: Changes | None = None  # set if there is a `since`
    _predictions: dict[BatchExplainer, CasePredictions] = field(default_factory=dict)
    _prefixes: dict[tuple[EventFeature, ...], Prefixes] = field(default_factory=dict)

    def format_labels(self, case_indices: Sequence[int]) -> list[str]:
        """Return the start of each case's line of text, with its kept values."""
        labels = []
        rows = self.kept_columns.iloc[list(case_indices)].fillna("").to_numpy().tolist()
        for case_id, row in zip(self.log.case_ids[list(case_indices)], rows, strict=True):
            values = "; ".join(f"{name}: {value}" for name, value in zip(self.kept_columns, row, strict=True) if value)
            label = case_id if case_id.lower().startswith("case ") else f"Case {case_id}"
            labels.append(f"{label} ({values})" if values else label)
        return labels

    def _get_prefixes(self, file: ModelFile) -> Prefixes:
        """Tasks with the same event features share their values, and differ only in the bins of two times."""
        schema = file.checkpoint.encoder.schema
        if schema.features not in self._prefixes:
            self._prefixes[schema.features] = file.make_prefixes(self.log)
        prefixes = self._prefixes[schema.features]
        return replace(prefixes, schema=replace(schema, features=prefixes.schema.features))

    def predict(self, explainer: BatchExplainer) -> CasePredictions:
        """Return the forecasts of the model of `explainer`, computed once."""
        if explainer not in self._predictions:
            prefixes = self._get_prefixes(explainer.file)
            self._predictions[explainer] = predict_cases(explainer, self.log, self.reference_time, prefixes)
        return self._predictions[explainer]
