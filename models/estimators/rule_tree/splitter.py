"""The search for a node's best split: a numeric threshold, or a subset of categories."""

from dataclasses import dataclass

import numpy as np

from sennbench.models.estimators.rule_tree.config import RuleTreeConfig
from sennbench.models.estimators.rule_tree.histograms import Histograms
from sennbench.models.estimators.rule_tree.regions import is_negatable
from sennbench.models.features import CategoricalFeature, CountFeature, EventFeature, NumericFeature
from sennbench.models.features.conditions import MAX_NAMES_PER_CONDITION, MAX_READABLE_CONDITIONS
from sennbench.models.features.edge_digits import count_edge_digits
from sennbench.models.features.schema import CALENDAR_FEATURES

LAST_ACTIVITY_COLUMN = 0
PENALTY_PER_DIGIT = 0.02  # of a threshold's gain
POWER_ITERATIONS = 3
NAMES_PER_RARE_BIN = 20  # an estimate


@dataclass(frozen=True)
class NodeSamples:
    rows: np.ndarray
    weights: np.ndarray  # (rows,)
    residuals: np.ndarray  # (rows, dimensions): the centred label vectors, times their weights
    variance: float  # of the label vectors
    principal_variance: float  # along their first principal axis
    admitted_bins: dict[int, np.ndarray]  # see `Node`
    rule_count: float  # the effective number of distinct rules, since a rule names its prefix's own categories


@dataclass(frozen=True)
class Split:
    column: int
    goes_right: np.ndarray  # (the column's bins + 1,)
    gain: float  # the reduction in squared error, after the penalties for noise and for longer or narrower rules


def _choose_threshold(value_type: NumericFeature, filled_bins: np.ndarray, gains: np.ndarray) -> int:
    """Return the last bin of the left side. `gains` are those of a split after each of the `filled_bins`."""
    previous = np.searchsorted(filled_bins, np.arange(value_type.bin_count), side="right") - 1
    bin_gains = np.where(previous >= 0, gains[previous], 0)
    if isinstance(value_type, CountFeature):
        return int(bin_gains.argmax())  # the lowest of ties: "has happened" is simpler than "at least 3 times"
    bin_gains *= 1 - PENALTY_PER_DIGIT * count_edge_digits(value_type)[1:]
    ties = np.flatnonzero(bin_gains == bin_gains.max())
    return int(ties[(len(ties) - 1) // 2])


def _find_runs(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the start of each run of equal `columns`, and each element's run."""
    is_start = np.diff(columns, prepend=-1) > 0
    return np.flatnonzero(is_start), np.cumsum(is_start) - 1


def _dot_rows(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", left, right)


class Splitter:
    def __init__(self, value_types: list[EventFeature], bins: np.ndarray, config: RuleTreeConfig) -> None:
        self.value_types = value_types
        self.config = config
        self.histograms = Histograms(value_types, bins)
        self.narrow_weight = config.narrow * len(bins)
        self.is_numeric = np.array([isinstance(value_type, NumericFeature) for value_type in value_types])
        self.is_calendar = np.array([value_type in CALENDAR_FEATURES for value_type in value_types])
        self.is_negatable = np.array([is_negatable(t, np.arange(t.bin_count + 1) > 0) for t in value_types])
        self.missing_bins = np.array([value_type.bin_count for value_type in value_types])
        self.rare_bins = np.array([t.frequent_count if isinstance(t, CategoricalFeature) else -1 for t in value_types])
        self.rare_bins[self.rare_bins == self.missing_bins] = -1

    def compute_narrowness(self, support: np.ndarray) -> np.ndarray:
        """Map the weight of the prefixes that a rule matches to (0, 1]; 1 if it matches none."""
        return 1 / (1 + (support / self.narrow_weight) ** 4)

    def find_best_split(self, samples: NodeSamples) -> Split | None:
        statistics = np.column_stack([samples.weights, samples.residuals])
        columns, bins, sums = self.histograms.compute_sums(samples.rows, statistics)
        if not len(bins):
            return None
        splits = [self._find_ordered_split(samples, columns, bins, sums)]
        if self.is_negatable.any():
            splits.append(self._find_one_vs_rest_split(samples, columns, bins, sums))
        return max(filter(None, splits), key=lambda split: split.gain, default=None)

    def _find_one_vs_rest_split(
        self, samples: NodeSamples, columns: np.ndarray, bins: np.ndarray, sums: np.ndarray
    ) -> Split | None:
        """Separate one category of an attribute. The others then share one rule, which excludes that name."""
        can_exclude = self.is_negatable.copy()
        for column, admitted in samples.admitted_bins.items():
            can_exclude[column] &= len(admitted) - np.count_nonzero(admitted) < MAX_NAMES_PER_CONDITION
        is_candidate = can_exclude[columns] & (bins != self.rare_bins[columns])
        if not is_candidate.any():
            return None
        columns, bins, sums = columns[is_candidate], bins[is_candidate], sums[is_candidate]
        total = float(samples.weights.sum())
        noise_gains = self._estimate_noise_gains(samples, 2 * np.log(np.bincount(columns)[columns]))
        narrowness = self.compute_narrowness(sums[:, 0] / samples.rule_count)
        factors = self._compute_gain_factors(samples, columns, narrowness)
        gains = (self._compute_gains(sums, total) - noise_gains) * factors
        best = gains.argmax()
        goes_right = np.arange(self.missing_bins[columns[best]] + 1) == bins[best]
        return Split(int(columns[best]), goes_right, float(gains[best])) if gains[best] > 0 else None

    def _find_ordered_split(
        self, samples: NodeSamples, columns: np.ndarray, bins: np.ndarray, sums: np.ndarray
    ) -> Split | None:
        """Cut a number at a threshold, or the categories in the order of their mean residuals."""
        sort_keys = bins.astype(float)
        if (is_categorical := ~self.is_numeric[columns]).any():
            sort_keys[is_categorical] = self._project_categories(columns[is_categorical], sums[is_categorical])
        order = np.lexsort((sort_keys, columns))
        bins, sums = bins[order], sums[order]
        total = float(samples.weights.sum())

        # Each bin stands for the split after it. A number's missing values come last, and are tried on the left too.
        left_sums = np.cumsum(sums, axis=0)
        left_sums[:, 0] -= total * _find_runs(columns)[1]
        gains = self._compute_gains(left_sums, total)
        last = np.searchsorted(columns, columns, side="right") - 1
        retried = np.flatnonzero(~is_categorical & (bins[last] == self.missing_bins[columns]) & (bins != bins[last]))
        retried_gains = self._compute_gains(left_sums[retried] + sums[last[retried]], total)
        is_missing_left = np.zeros(len(bins), bool)
        is_missing_left[retried] = retried_gains > gains[retried]
        gains[retried] = np.maximum(gains[retried], retried_gains)

        # Adjacent thresholds correlate, so their log count counts half.
        bin_counts = np.bincount(columns)[columns]
        log_split_counts = np.where(is_categorical, (bin_counts - 2) * np.log(2), np.log(bin_counts - 1))
        supports = sums[:, 0] / np.where(bins == self.rare_bins[columns], NAMES_PER_RARE_BIN, 1) / samples.rule_count
        narrowness = np.bincount(columns, sums[:, 0] * self.compute_narrowness(supports))[columns] / total
        factors = self._compute_gain_factors(samples, columns, narrowness)
        net_gains = (gains - self._estimate_noise_gains(samples, log_split_counts)) * factors
        if (max_gain := float(net_gains.max())) <= 0:
            return None
        best = int(np.argmax(net_gains >= max_gain * (1 - 1e-9)))  # the first of ties
        indices = np.flatnonzero(columns == columns[best])
        value_type = self.value_types[columns[best]]
        goes_right = np.full(value_type.bin_count + 1, left_sums[best, 0] < total / 2)  # unseen bins join the majority
        if isinstance(value_type, NumericFeature):
            if has_missing := bins[indices[-1]] == value_type.bin_count:
                goes_right[-1] = not is_missing_left[best]
            eligible_gains = np.where(is_missing_left[indices] == is_missing_left[best], gains[indices], 0)
            threshold = _choose_threshold(value_type, bins[indices], eligible_gains)
            isolates_missing = has_missing and threshold >= bins[indices[-2]]
            goes_right[:-1] = False if isolates_missing else np.arange(value_type.bin_count) > threshold
        else:
            goes_right[bins[indices]] = indices > best
        return Split(int(columns[best]), goes_right, max_gain)

    def _project_categories(self, columns: np.ndarray, sums: np.ndarray) -> np.ndarray:
        """Return each category's mean residual, projected on the first principal axis of its column's categories."""
        starts, runs = _find_runs(columns)
        residuals = sums[:, 1:]
        means = residuals / (sums[:, :1] + self.config.prior_weight)
        axes = means[np.lexsort((-_dot_rows(means, residuals), runs))[starts]]
        for _ in range(POWER_ITERATIONS):
            axes = np.add.reduceat(residuals * _dot_rows(means, axes[runs])[:, None], starts)
            axes /= np.abs(axes).max(axis=1, keepdims=True) + 1e-300
        return _dot_rows(means, axes[runs])

    def _compute_gains(self, left_sums: np.ndarray, total: float) -> np.ndarray:
        """Return the reduction in squared error, from the sums (splits, 1 + dimensions) of the left side."""
        smaller = np.minimum(left_sums[:, 0], total - left_sums[:, 0])
        is_allowed = smaller >= self.config.min_leaf_weight - 1e-6
        squares = _dot_rows(left_sums[:, 1:], left_sums[:, 1:])
        return np.divide(squares * total, smaller * (total - smaller), out=np.zeros(len(smaller)), where=is_allowed)

    def _estimate_noise_gains(self, samples: NodeSamples, log_split_counts: np.ndarray) -> np.ndarray:
        """Return the best gain on pure noise of a column that offers exp(`log_split_counts`) splits."""
        return self.config.noise_penalty * (samples.variance + samples.principal_variance * (log_split_counts + 2))

    def _compute_gain_factors(self, samples: NodeSamples, columns: np.ndarray, narrowness: np.ndarray) -> np.ndarray:
        """Return the factor on each split's gain that penalizes a longer rule, and its `narrowness` (splits,)."""
        has_room = len(samples.admitted_bins) < MAX_READABLE_CONDITIONS  # a rule has at most one condition per column
        length_factors = np.full(len(self.value_types), self.config.new_feature_factor * has_room, float)
        length_factors[LAST_ACTIVITY_COLUMN] = has_room
        can_narrow = ~self.is_numeric
        can_narrow[LAST_ACTIVITY_COLUMN] = False
        for column, admitted in samples.admitted_bins.items():
            length_factors[column] = 1
            can_narrow[column] &= is_negatable(self.value_types[column], admitted)  # else rules already name a category
        length_factors[self.is_calendar] *= self.config.calendar_factor
        increases = np.maximum(narrowness - self.compute_narrowness(samples.weights.sum() / samples.rule_count), 0)
        return length_factors[columns] / (1 + (1 / self.config.narrowing_factor - 1) * increases * can_narrow[columns])
