"""Best-first growth of a tree."""

import heapq
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from sennbench.models.estimators.rule_tree.config import RuleTreeConfig
from sennbench.models.estimators.rule_tree.regions import is_negatable
from sennbench.models.estimators.rule_tree.splitter import LAST_ACTIVITY_COLUMN, NodeSamples, Split, Splitter
from sennbench.models.estimators.rule_tree.targets import Targets
from sennbench.models.estimators.rule_tree.tree import Node
from sennbench.models.features import EventFeature
from sennbench.models.features.conditions import MAX_NAMES_PER_CONDITION

MIN_RELATIVE_GAIN = 1e-4  # of the root's split
# A pure leaf whose weight exceeds PURE_LEAF_MIN_RATIO times its prior's has that prior scaled by PURE_LEAF_PRIOR_SCALE.
# This sharpens its probabilities, and leaves its predicted class unchanged.
PURE_LEAF_MIN_RATIO = 2
PURE_LEAF_PRIOR_SCALE = 0.25


class SplitCandidate(NamedTuple):
    priority: tuple[float, int]  # the negated gain, then the order of insertion
    node: Node
    rows: np.ndarray
    split: Split
    design_effect: float  # this many of its prefixes are as informative as one independent prefix


def _compute_variances(residuals: np.ndarray, total_weight: float) -> tuple[float, float]:
    """Return the total variance, and the variance along the first principal axis."""
    eigenvalues = np.linalg.eigvalsh(residuals.T @ residuals) / total_weight
    return float(eigenvalues.sum()), float(eigenvalues[-1])


class TreeBuilder:
    def __init__(self, value_types: list[EventFeature], bins: np.ndarray, targets: Targets, config: RuleTreeConfig):
        self.bins = bins
        self.targets = targets
        self.config = config
        self.splitter = Splitter(value_types, bins, config)
        self.candidates: list[SplitCandidate] = []  # a heap
        self.counter = count()
        self.rule_ids = bins[:, LAST_ACTIVITY_COLUMN].astype(int)  # equal in a leaf if the path's categories are equal

    def build_tree(self, forced_splits: Sequence[Split] = ()) -> Node:
        """Each of `forced_splits` divides the right side of the one before, from the root on."""
        class_count = self.targets.class_count
        prior = np.full(class_count, 1 / class_count)
        rows = np.arange(len(self.bins))
        root = node = self._add_leaf(rows, {}, prior)
        for split in forced_splits:
            is_right = split.goes_right[self.bins[rows, split.column]]
            if is_right.any() and not is_right.all():
                self.candidates = [candidate for candidate in self.candidates if candidate.node is not node]
                self._apply_split(SplitCandidate((0, 0), node, rows, split, design_effect=0))
                heapq.heapify(self.candidates)
                node.is_forced = True
                node, rows = node.children[1], rows[is_right]
        min_gain = MIN_RELATIVE_GAIN * self.candidates[0].split.gain if self.candidates else 0
        for _ in range(self.config.max_leaves - 1):
            if not self.candidates or self.candidates[0].split.gain < min_gain:
                break
            self._apply_split(heapq.heappop(self.candidates))
        return root

    def _apply_split(self, candidate: SplitCandidate) -> None:
        _, node, rows, split, design_effect = candidate
        node.column, node.goes_right = split.column, split.goes_right
        bins = self.bins[:, node.column][rows]
        prior = self.config.prior_weight * design_effect * node.probabilities
        is_categorical = not self.splitter.is_numeric[node.column] and node.column != LAST_ACTIVITY_COLUMN
        for is_side in (~split.goes_right, split.goes_right):
            admitted = is_side & node.admitted_bins.get(node.column, True)
            is_child = is_side[bins]
            child_rows = rows[is_child]
            if is_categorical and not is_negatable(self.splitter.value_types[node.column], admitted):
                rule_keys = self.rule_ids[child_rows] * len(admitted) + bins[is_child]
                self.rule_ids[child_rows] = np.unique(rule_keys, return_inverse=True)[1]
            node.children.append(self._add_leaf(child_rows, node.admitted_bins | {node.column: admitted}, prior))

    def _add_leaf(self, rows: np.ndarray, admitted_bins: dict[int, np.ndarray], prior: np.ndarray) -> Node:
        """Return a leaf of the prefixes `rows`, and queue its best split if it has one."""
        class_weights = self.targets.sum_class_weights(rows)
        weights = self.targets.weights[rows]
        total = class_weights.sum()
        supports = np.bincount(self.rule_ids[rows], weights)
        supports = supports[supports > 0]
        if np.count_nonzero(class_weights) == 1 and total > PURE_LEAF_MIN_RATIO * prior.sum():
            prior = prior * PURE_LEAF_PRIOR_SCALE
        # The explainer widens a narrow rule by other categories, at best by the most frequent ones.
        widened_supports = np.minimum(supports + np.sort(supports)[1 - MAX_NAMES_PER_CONDITION :].sum(), total)
        narrow_weight = supports @ self.splitter.compute_narrowness(widened_supports)
        node = Node(class_weights, (class_weights + prior) / (total + prior.sum()), admitted_bins, narrow_weight)
        if np.count_nonzero(class_weights) < 2 or total < 2 * self.config.min_leaf_weight:
            return node

        residuals = self.targets.embed_labels(rows, class_weights)
        residuals -= weights @ residuals / total
        residuals *= weights[:, None]
        independent = _compute_variances(residuals, total)
        if independent[0] < 1e-12:
            return node
        # The prefixes of one case often share their outcome, so the variance is also estimated with cases as clusters.
        case_starts = np.flatnonzero(np.diff(self.targets.prefixes.case_indices[rows], prepend=-1))
        variances = max(independent, _compute_variances(np.add.reduceat(residuals, case_starts), total))
        rule_count = total / np.exp(supports @ np.log(supports) / total)
        samples = NodeSamples(rows, weights, residuals, *variances, admitted_bins, rule_count)
        if split := self.splitter.find_best_split(samples):
            priority = (-split.gain, next(self.counter))
            heapq.heappush(self.candidates, SplitCandidate(priority, node, rows, split, variances[0] / independent[0]))
        return node
