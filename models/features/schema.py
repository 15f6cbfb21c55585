"""The list of event features that a model reads."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from sennbench.models.data import AttributeColumn, Log
from sennbench.models.data.identifying_values import IdentifyingValueDetector
from sennbench.models.features.types import categorical, numeric, temporal, time_left
from sennbench.models.features.types.base import EventFeature

# By the name that a model file holds. An attribute's `kind` is one of these names.
FEATURE_TYPES: dict[str, type[EventFeature]] = {
    "activity": categorical.ActivityFeature,
    "duration": temporal.DurationFeature,
    "clock": temporal.TimeOfDayFeature,
    "weekday": temporal.WeekdayFeature,
    "category": categorical.CategoricalFeature,
    "number": numeric.NumericFeature,
    "changed": categorical.ChangeIndicatorFeature,
    "time_left": time_left.TimeLeftFeature,
}
DURATION_SOURCES = ("since_start", "since_previous")
CALENDAR_FEATURES = (temporal.TimeOfDayFeature("time_of_day"), temporal.WeekdayFeature("weekday"))


def _fit_attribute_feature(
    column: AttributeColumn, training_indices: np.ndarray, detector: IdentifyingValueDetector
) -> EventFeature:
    """Case ids and dates are treated as unseen categories, so that no model depends on them or stores them."""
    attribute = column.attribute
    if attribute.kind == "category":
        is_excluded = detector.find_identifying_categories(column)
        return categorical.CategoricalFeature.fit(column, training_indices, is_excluded)
    if detector.has_identifying_numbers(column):
        return categorical.CategoricalFeature("attribute", attribute.name, attribute.scope == "case")
    return FEATURE_TYPES[attribute.kind].fit(column, training_indices)


@dataclass(frozen=True)
class Schema:
    """The features of every event: its activity, four time features if the log has timestamps, then the attributes.

    A task may append its own; see `PredictionTask.extend_schema`.
    """

    features: tuple[EventFeature, ...]
    # The bins of the two times that run until the as-of time. They belong to no event.
    idle_type: temporal.DurationFeature = field(default=temporal.DurationFeature("idle"))
    age_type: temporal.DurationFeature = field(default=temporal.DurationFeature("age"))

    @classmethod
    def fit(cls, log: Log, training_indices: np.ndarray) -> Schema:
        """Fit on the events `training_indices`. As in the paper, the activity names come from the whole log."""
        activity = categorical.ActivityFeature("activity", names=log.activities, frequent_count=len(log.activities))
        features: list[EventFeature] = [activity]
        if log.timestamps is not None:
            durations = temporal.compute_time_features(log)[training_indices][:, :2]
            for source, seconds, mean in zip(DURATION_SOURCES, durations.T, durations.mean(axis=0), strict=True):
                edges = temporal.compute_duration_edges(seconds)
                features.append(temporal.DurationFeature(source, edges=edges, scale=float(mean) or 1.0))
            features += CALENDAR_FEATURES
        detector = IdentifyingValueDetector(log)
        for column in log.attributes:
            features.append(_fit_attribute_feature(column, training_indices, detector))
            if column.attribute.scope == "event":
                features.append(categorical.ChangeIndicatorFeature("changed", column.attribute.name))
        return cls(tuple(features))

    @cached_property
    def column_indices(self) -> dict[tuple[str, str], int]:
        """By a feature's `source` and `name`."""
        return {(feature.source, feature.name): column for column, feature in enumerate(self.features)}

    @property
    def activity(self) -> categorical.ActivityFeature:
        assert isinstance(self.features[0], categorical.ActivityFeature)
        return self.features[0]

    @property
    def activities(self) -> tuple[str, ...]:
        """Those that the model was trained with."""
        return self.activity.names[: self.activity.frequent_count]

    @property
    def has_timestamps(self) -> bool:
        return ("since_start", "") in self.column_indices

    @property
    def attribute_names(self) -> list[str]:
        return [feature.name for feature in self.features if feature.source == "attribute"]
