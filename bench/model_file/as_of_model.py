"""The part of a model file that forecasts at an as-of time need."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sennbench.models.data import WorkingWeek
from sennbench.models.features import Rule, Schema
from sennbench.models.landmarking import AsOfPredictor, OutcomeModel, StatusModel
from sennbench.models.landmarking.status_model import SurvivalCurves
from sennbench.models.landmarking.stratifier import Stratifier
from sennbench.models.persistence import Arrays, add_group_prefix, select_group
from sennbench.models.predictor import Predictor
from sennbench.models.utils import deserialize, serialize


def _make_empty_array() -> np.ndarray:
    return np.zeros(0, np.int64)


@dataclass(frozen=True, eq=False)
class RiskSetBaseline:
    """The Kaplan-Meier estimates for each last activity, beside which a model is scored."""

    status_model: StatusModel  # without a tree
    outcome_model: OutcomeModel

    def to_arrays(self) -> Arrays:
        arrays = serialize(self.status_model.curves) | {"strata": self.status_model.stratifier.activity_strata}
        return arrays | add_group_prefix("outcomes", serialize(self.outcome_model))

    @classmethod
    def from_arrays(cls, arrays: Arrays, week: WorkingWeek) -> RiskSetBaseline:
        status_model = StatusModel(Stratifier(arrays["strata"]), deserialize(SurvivalCurves, arrays), week)
        return cls(status_model, deserialize(OutcomeModel, select_group(arrays, "outcomes")))


@dataclass(frozen=True, eq=False)
class AsOfModel:
    status_model: StatusModel
    outcome_model: OutcomeModel
    last_training_day: int  # days since 1970 in UTC
    baseline: RiskSetBaseline | None = None
    rare_activity_codes: np.ndarray = field(default_factory=_make_empty_array)  # too rare to give evidence
    # A sample of prediction points of the reference data, and the model's decisions for them.
    point_rows: np.ndarray = field(default_factory=_make_empty_array)  # indices of reference prefixes
    point_idle_times: np.ndarray = field(default_factory=_make_empty_array)
    point_decisions: np.ndarray = field(default_factory=_make_empty_array)
    rule_list: tuple[tuple[int, Rule], ...] = ()  # of a rule list: each rule after its decision, the widest first

    def wrap_predictor(self, model: Predictor, reads_idle_time: bool) -> AsOfPredictor:
        return AsOfPredictor(model, self.status_model, self.outcome_model, reads_idle_time)

    def to_container(self, schema: Schema) -> tuple[dict[str, Any], Arrays]:
        features, status_arrays = self.status_model.to_container()
        header = {
            "status_features": features,
            "last_training_day": self.last_training_day,
            "rules": [{"decision": decision, "rule": rule.to_json(schema)} for decision, rule in self.rule_list],
        }
        arrays = {
            "rare_activities": self.rare_activity_codes,
            "point_rows": self.point_rows.astype(np.uint32),
            "point_idle_times": self.point_idle_times.astype(np.float32),
            "point_decisions": self.point_decisions.astype(np.uint16),
        }
        arrays |= add_group_prefix("status", status_arrays) | add_group_prefix(
            "outcomes", serialize(self.outcome_model)
        )
        if self.baseline:
            arrays |= add_group_prefix("baseline", self.baseline.to_arrays())
        return header, arrays

    @classmethod
    def from_container(cls, schema: Schema, header: dict[str, Any], arrays: Arrays) -> AsOfModel:
        status_model = StatusModel.from_container(schema, header["status_features"], select_group(arrays, "status"))
        baseline = select_group(arrays, "baseline")
        return cls(
            status_model=status_model,
            baseline=RiskSetBaseline.from_arrays(baseline, status_model.working_week) if baseline else None,
            outcome_model=deserialize(OutcomeModel, select_group(arrays, "outcomes")),
            last_training_day=header["last_training_day"],
            rare_activity_codes=arrays["rare_activities"],
            point_rows=arrays["point_rows"].astype(np.int64),
            point_idle_times=arrays["point_idle_times"].astype(float),
            point_decisions=arrays["point_decisions"].astype(np.int64),
            rule_list=tuple((row["decision"], Rule.from_json(row["rule"], schema)) for row in header["rules"]),
        )
