"""The constraints that an explanation puts on complement sampling, for both the verifier and the search."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from sennbench.models.explainers.activity_counts import ActivityCountConstraint, CountBound
from sennbench.models.explainers.base import Instance
from sennbench.models.explainers.complements import ComplementSampler, ComplementSamplers
from sennbench.models.features import (
    CaseAge,
    CategoricalFeature,
    Condition,
    Count,
    FactAt,
    NumericFeature,
    Rule,
    SequenceEncoder,
    TimeLeft,
    Within,
)


@dataclass(frozen=True)
class SamplingInterval:
    """A numeric feature that is resampled within [`low`, `high`]."""

    feature: FactAt
    encoder: SequenceEncoder
    rows: list[int]  # negative indices into the input matrix
    low: float
    high: float

    def resample_values(self, inputs: np.ndarray, sampler: ComplementSampler, rng: np.random.Generator) -> np.ndarray:
        """Overwrite the feature in `inputs` (draws, rows, width), and return its new values (draws,)."""
        index = self.feature.get_column_index(self.encoder.schema)
        value_type = self.encoder.schema.features[index]
        values = sampler.sample_interval(index, self.low, self.high, rng.random(len(inputs)))
        encoded = np.zeros((len(inputs), value_type.width), inputs.dtype)
        value_type.encode(values, encoded)
        inputs[:, self.rows, self.encoder.columns[index]] = encoded[:, None]
        return values


@dataclass(frozen=True, eq=False)
class ValueSetConstraint:
    """A feature that is drawn as if it were free, and replaced where the drawn value is not allowed."""

    encoder: SequenceEncoder
    feature_index: int
    rows: list[int]  # negative indices into the input matrix
    is_allowed: Callable[[np.ndarray], np.ndarray]
    replacements: np.ndarray  # allowed values, each as often as it should be drawn

    def repair_inputs(self, inputs: np.ndarray, rng: np.random.Generator) -> None:
        value_type = self.encoder.schema.features[self.feature_index]
        columns = self.encoder.columns[self.feature_index]
        block = inputs[:, self.rows, columns].reshape(-1, value_type.width)
        is_violation = ~self.is_allowed(value_type.decode(block))
        encoded = np.zeros((int(is_violation.sum()), value_type.width), inputs.dtype)
        value_type.encode(rng.choice(self.replacements, len(encoded)), encoded)
        block[is_violation] = encoded
        if isinstance(value_type, CategoricalFeature) and value_type.width > 1:  # no noise in excluded categories
            block *= self.is_allowed(np.arange(float(value_type.width)))
        inputs[:, self.rows, columns] = block.reshape(len(inputs), len(self.rows), -1)


@dataclass(frozen=True, eq=False)
class SamplingConstraints:
    input_mask: np.ndarray  # (rows, width): the inputs that are kept or restricted
    intervals: tuple[SamplingInterval, ...] = ()
    repairs: tuple[ValueSetConstraint | ActivityCountConstraint, ...] = ()
    fixed_mask: np.ndarray | None = None  # `input_mask` without the inputs that only `repairs` restrict

    @classmethod
    def from_rule(
        cls, rule: Rule, instance: Instance, complements: ComplementSamplers, keep_vacuous_intervals: bool = False
    ) -> Self:
        """Make every draw match `rule`, at the length and with the padding of `instance`, and restrict nothing else.

        A condition that every draw matches has no effect, except an interval with `keep_vacuous_intervals`.
        """
        builder = _ConstraintBuilder(instance, complements, keep_vacuous_intervals)
        builder.add_rule(rule)
        masks = builder.fixed_mask | builder.repaired_mask, builder.fixed_mask
        input_mask, fixed_mask = (builder.encoder.pad_mask(mask, len(instance.cells)) for mask in masks)
        return cls(input_mask, tuple(builder.intervals), tuple(builder.repairs), fixed_mask)

    def draw_inputs(
        self, input_matrix: np.ndarray, sampler: ComplementSampler, draw_count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return inputs (draws, rows, width), and the values (draws, intervals) that were sampled for them."""
        fixed_mask = self.input_mask if self.fixed_mask is None else self.fixed_mask
        inputs = sampler.draw(input_matrix, fixed_mask, draw_count, rng)
        for repair in self.repairs:
            repair.repair_inputs(inputs, rng)
        values = np.zeros((draw_count, len(self.intervals)))
        for index, interval in enumerate(self.intervals):
            values[:, index] = interval.resample_values(inputs, sampler, rng)
        return inputs, values


class _ConstraintBuilder:
    """Derives constraints from the set of values that a rule allows, so that its wording has no effect."""

    def __init__(self, instance: Instance, complements: ComplementSamplers, keep_vacuous_intervals: bool) -> None:
        self.prefix = instance.prefix
        self.length = instance.length
        self.complements = complements
        self.keep_vacuous_intervals = keep_vacuous_intervals
        self.encoder = complements.observed.encoder
        self.fixed_mask = self.encoder.cells_of(Rule().get_feature_mask(self.prefix))
        self.repaired_mask = np.zeros_like(self.fixed_mask)
        self.is_activity_allowed = np.ones((self.length, self.encoder.position_column + 1), bool)  # last: unseen
        self.intervals: list[SamplingInterval] = []
        self.repairs: list[ValueSetConstraint | ActivityCountConstraint] = []

    def add_rule(self, rule: Rule) -> None:
        """The length and the idle time are the same in every draw, so their conditions need no constraint."""
        by_element: dict[tuple[int, int], list[Condition]] = defaultdict(list)
        by_activity: dict[str, list[Condition]] = defaultdict(list)
        for condition in map(self._convert_as_of_time, rule.conditions):
            feature = condition.feature
            if isinstance(feature, Count):
                by_activity[feature.activity].append(condition)
            elif isinstance(feature, FactAt) and abs(feature.event) <= self.length:
                row = feature.event - 1 - self.length if feature.event > 0 else feature.event
                is_case_level = feature.get_value_type(self.prefix.schema).is_case_level
                by_element[-1 if is_case_level else row, feature.get_column_index(self.prefix.schema)].append(condition)
        for (row, index), conditions in by_element.items():
            value_type = self.prefix.schema.features[index]
            rows = list(range(-self.length, 0)) if value_type.is_case_level else [row]
            if isinstance(value_type, NumericFeature):
                self._add_numeric_conditions(conditions, value_type, rows, index)
            else:
                assert isinstance(value_type, CategoricalFeature)
                self._add_categorical_conditions(conditions, value_type, rows, index)
        self._add_activity_conditions(by_activity)

    def _convert_as_of_time(self, condition: Condition) -> Condition:
        if not (isinstance(condition, Within) and condition.feature in (CaseAge(), TimeLeft())):
            return condition
        idle_time = 0.0 if self.prefix.idle_times is None else float(self.prefix.idle_times[0])
        if condition.feature == TimeLeft():
            return Within(FactAt("to_deadline"), condition.low + idle_time, condition.below + idle_time)
        return Within(FactAt("since_start"), condition.low - idle_time, condition.below - idle_time)

    def _match_values(self, conditions: Sequence[Condition], values: np.ndarray) -> np.ndarray:
        return np.logical_and.reduce([condition.match_values(values, self.prefix.schema) for condition in conditions])

    def _add_value_set(
        self, rows: list[int], index: int, is_allowed: Callable[[np.ndarray], np.ndarray], extra_values: np.ndarray
    ) -> None:
        values = np.append(self.complements.observed.background[:, index], extra_values)
        self.repairs.append(ValueSetConstraint(self.encoder, index, rows, is_allowed, values[is_allowed(values)]))
        self.repaired_mask[rows, self.encoder.columns[index]] = True

    def _add_categorical_conditions(
        self, conditions: list[Condition], value_type: CategoricalFeature, rows: list[int], index: int
    ) -> None:
        is_attribute = value_type.source == "attribute"
        codes = np.arange(float(len(value_type.names)))
        if is_attribute:
            codes = np.append(codes, [len(codes), np.nan])  # an unnamed category, and a missing value
        elif index == 0:
            codes = np.append(codes, len(codes))
        # Rare categories share one input, which is allowed if any of them is.
        bins = value_type.to_bins(codes)
        is_bin_allowed = np.bincount(bins, self._match_values(conditions, codes)) > 0
        if index == 0:
            self.is_activity_allowed[rows] &= is_bin_allowed
        elif is_bin_allowed.sum() <= 1:
            self.fixed_mask[rows, self.encoder.columns[index]] = True
        elif not is_bin_allowed.all():
            bin_values = codes[np.unique(bins, return_index=True)[1]]
            self._add_value_set(rows, index, lambda values: is_bin_allowed[value_type.to_bins(values)], bin_values)

    def _get_free_extremes(self, value_type: NumericFeature, index: int) -> np.ndarray:
        """Return the least and the greatest value that each complement draws for a free feature."""
        inputs = np.ones((2, value_type.width))
        inputs[:, -1] = 0, self.complements.uniform.column_maxima[self.encoder.columns[index].stop - 1]
        background = self.complements.observed.sorted_values[index]
        missing = [np.nan] if value_type.source == "attribute" else []
        return np.concatenate([value_type.decode(inputs), background[:1], background[-1:], missing])

    def _add_numeric_conditions(
        self, conditions: list[Condition], value_type: NumericFeature, rows: list[int], index: int
    ) -> None:
        feature = conditions[0].feature
        assert isinstance(feature, FactAt)
        is_vacuous = self._match_values(conditions, self._get_free_extremes(value_type, index)).all()
        if is_vacuous and not self.keep_vacuous_intervals:
            return
        value = float(feature.compute_values(self.prefix)[0])
        intervals = [condition for condition in conditions if isinstance(condition, Within)]
        if value_type.source == "attribute" and self._match_values(conditions, np.array([np.nan]))[0]:
            if intervals:
                self._add_value_set(rows, index, lambda values: self._match_values(conditions, values), np.array(value))
            else:
                self.fixed_mask[rows, self.encoder.columns[index]] = True
            return
        self.fixed_mask[rows, self.encoder.columns[index]] = True
        background = self.complements.observed.sorted_values[index]
        low = max([background[:1].min(initial=value), *(interval.low for interval in intervals)])
        highs = (value_type.get_previous_value(interval.below) for interval in intervals)
        high = min([background[-1:].max(initial=value), *highs])
        if low < high:
            self.intervals.append(SamplingInterval(feature, self.encoder, rows, low, high))

    def _find_count_bounds(self, conditions_by_activity: dict[str, list[Condition]]) -> list[CountBound]:
        """Return the bounds that some draw could violate. A maximum of 0 excludes the activity at every event."""
        unseen_code = self.encoder.position_column
        bounds = []
        for activity, conditions in conditions_by_activity.items():
            counts = np.flatnonzero(self._match_values(conditions, np.arange(self.length + 1.0)))
            code = min(self.prefix.schema.activity.code_by_name.get(activity, unseen_code), unseen_code)
            if not len(counts):
                raise ValueError(f"no count of {activity!r} in {self.length} events matches the rule")
            maximum = self.length if code == unseen_code else int(counts[-1])
            if maximum == 0:
                self.is_activity_allowed[:, code] = False
            else:
                bounds.append(CountBound(code, int(counts[0]), maximum))
        possible_counts = self.is_activity_allowed.sum(axis=0)
        certain_counts = self.is_activity_allowed[self.is_activity_allowed.sum(axis=1) == 1].sum(axis=0)
        return [
            bound
            for bound in bounds
            if bound.minimum > certain_counts[bound.code] or bound.maximum < possible_counts[bound.code]
        ]

    def _add_activity_conditions(self, conditions_by_activity: dict[str, list[Condition]]) -> None:
        bounds = self._find_count_bounds(conditions_by_activity)
        unseen_code = self.encoder.position_column
        codes = np.minimum(self.prefix.values[:, 0], unseen_code).astype(np.int64)
        is_excluded = ~self.is_activity_allowed[:, :unseen_code]
        is_determined = is_excluded.any(axis=1) & ((~is_excluded).sum(axis=1) == 1) & (codes < unseen_code)
        is_determined |= self.is_activity_allowed.sum(axis=1) == 1
        self.fixed_mask[:, :unseen_code] = is_excluded | is_determined[:, None]
        if bounds:
            self.repairs.append(ActivityCountConstraint(self.encoder, tuple(bounds), self.is_activity_allowed, codes))
            self.repaired_mask[:, [bound.code for bound in bounds]] = True
