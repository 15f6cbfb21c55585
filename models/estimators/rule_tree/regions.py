"""The partition of a tree into regions of one decision each, and the bins that are feasible in each region."""

from dataclasses import dataclass

import numpy as np

from sennbench.models.estimators.rule_tree.tree import Tree
from sennbench.models.features import CategoricalFeature, EventFeature, FactAt, Length, PrefixFeature, TabularEncoder
from sennbench.models.features.conditions import MAX_NAMES_PER_CONDITION
from sennbench.models.features.prefix_features import COUNT_TYPE


def get_min_length(feature: PrefixFeature) -> int:
    """Return the length below which a prefix has no value of `feature`."""
    return abs(feature.event) if isinstance(feature, FactAt) else 1


def is_negatable(value_type: EventFeature, admitted: np.ndarray) -> bool:
    """Return whether one condition that excludes a few names describes the bins `admitted` (bins + 1,).

    Only an attribute qualifies. An activity is always named, and so is one of only a few admitted categories.
    """
    if not isinstance(value_type, CategoricalFeature) or value_type.source != "attribute":
        return False
    rare_bin = value_type.frequent_count  # it has no name to exclude
    excluded_count = len(admitted) - np.count_nonzero(admitted)
    named_count = np.count_nonzero(admitted[:rare_bin])
    return bool(admitted[rare_bin] and excluded_count <= MAX_NAMES_PER_CONDITION < named_count)


@dataclass(frozen=True, eq=False)
class Regions:
    """A region is a maximal subtree whose leaves all give the same decision."""

    node_regions: np.ndarray  # (nodes,); -1 above the regions
    decisions: np.ndarray  # (regions,)
    paths: list[list[int]]  # the columns that each region's ancestors read
    admitted_bins: list[np.ndarray]  # per column, a mask (regions, its bins + 1) of the bins that lead to the region

    @classmethod
    def from_tree(cls, tree: Tree, node_decisions: np.ndarray, encoder: TabularEncoder) -> Regions:
        left_children, columns, is_leaf = tree.left_children.tolist(), tree.columns.tolist(), tree.is_leaf.tolist()
        decisions = node_decisions.tolist()  # becomes -1 where the leaves below differ
        for node in reversed(range(len(columns))):
            if not is_leaf[node]:
                child = left_children[node]
                decisions[node] = decisions[child] if decisions[child] == decisions[child + 1] else -1

        node_regions = [-1] * len(columns)
        roots: list[int] = []
        boxes: dict[int, dict[int, np.ndarray]] = {0: {}}  # by node, then by column: the admitted bins
        for node, child in enumerate(left_children):
            if decisions[node] < 0:
                is_admitted = boxes[node].get(columns[node], True)
                boxes[child] = boxes[node] | {columns[node]: is_admitted & ~tree.goes_right[node]}
                boxes[child + 1] = boxes[node] | {columns[node]: is_admitted & tree.goes_right[node]}
                continue
            if node_regions[node] < 0:
                node_regions[node] = len(roots)
                roots.append(node)
            if not is_leaf[node]:
                node_regions[child] = node_regions[child + 1] = node_regions[node]

        admitted = [np.ones((len(roots), value_type.bin_count + 1), bool) for value_type in encoder.value_types]
        for region, root in enumerate(roots):
            for column, bins in boxes[root].items():
                admitted[column][region] = bins[: admitted[column].shape[1]]
        return cls(np.array(node_regions), np.array(decisions)[roots], [sorted(boxes[r]) for r in roots], admitted)

    def find_feasible_bins(self, encoder: TabularEncoder) -> list[np.ndarray]:
        """Return `admitted_bins` without the bins that contradict a region's constraints on other columns.

        Only invariants of every event sequence are used: how the length, the counts and the last activities bound
        each other. Below 12, the bin of a count or of the length equals its value.
        """
        feasible = [bins.copy() for bins in self.admitted_bins]
        lengths = feasible[encoder.features.index(Length())]
        lengths[:, [0, -1]] = False
        min_lengths = np.ones(len(lengths))
        if encoder.count_columns:
            lowest_bins = [self.admitted_bins[column].argmax(axis=1) for column in encoder.count_columns.values()]
            min_lengths = np.maximum(COUNT_TYPE.bounds[lowest_bins], 0).sum(axis=0)
        lengths[:, :-1] &= COUNT_TYPE.bounds[1:] > min_lengths[:, None]
        for feature, admitted in zip(encoder.features, self.admitted_bins, strict=True):
            if (min_length := get_min_length(feature)) > 1:
                lengths[:, :min_length] &= admitted[:, -1:]
                lengths[:, min_length:] &= admitted[:, :-1].any(axis=1, keepdims=True)
        is_reachable = np.logical_or.accumulate(lengths[:, ::-1], axis=1)[:, ::-1]

        for column in encoder.count_columns.values():
            feasible[column] &= is_reachable
        for feature, bins, admitted in zip(encoder.features, feasible, self.admitted_bins, strict=True):
            if (min_length := get_min_length(feature)) > 1:
                bins[:, :-1] &= is_reachable[:, min_length, None]
            if isinstance(feature, FactAt) and feature.source == "activity":
                choice_counts = admitted[:, : -1 if min_length == 1 else None].sum(axis=1)
                for activity, column in encoder.count_columns.items():
                    code = encoder.schema.activity.code_by_name[activity]
                    bins[:, code] &= self.admitted_bins[column][:, 1:-1].any(axis=1)
                    feasible[column][:, 0] &= choice_counts > admitted[:, code]
        return feasible
