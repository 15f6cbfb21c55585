"""A decision tree over the bins of a tabular encoder's columns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from sennbench.models.features import Length, TabularEncoder
from sennbench.models.utils import stored


@dataclass(eq=False)
class Node:
    """A node of a tree that is being fitted."""

    class_weights: np.ndarray  # (classes,) of its training prefixes
    probabilities: np.ndarray  # (classes,)
    admitted_bins: dict[int, np.ndarray]  # for each column that its ancestors read, a mask of the bins that lead to it
    narrow_weight: float = 0.0  # of its prefixes whose rule would be narrow
    is_forced: bool = False  # pruning must keep its split
    column: int = 0
    goes_right: np.ndarray | None = None  # (the column's bins + 1,)
    children: list[Node] = field(default_factory=list)

    def list_subtree_nodes(self) -> list[Node]:
        """Return this node and its descendants in breadth-first order."""
        nodes = [self]
        for node in nodes:
            nodes += node.children
        return nodes


@dataclass(frozen=True, eq=False)
class Tree:
    """Nodes in breadth-first order, so the root is node 0 and a right child follows its sibling."""

    columns: np.ndarray = stored("measure")  # (nodes,)
    left_children: np.ndarray = stored("left")  # (nodes,); a leaf holds its own index
    goes_right: np.ndarray = stored("goes_right")  # (nodes, bins) bool; all false for a leaf
    probabilities: np.ndarray = stored("chances")  # (nodes, classes)

    @classmethod
    def from_root(cls, root: Node, full_encoder: TabularEncoder) -> tuple[Tree, TabularEncoder, list[int]]:
        """Flatten `root`. Also return an encoder of the length and the columns that it reads, and their indices."""
        nodes = root.list_subtree_nodes()
        kept_columns = sorted(
            {full_encoder.features.index(Length()), *(node.column for node in nodes if node.children)}
        )
        encoder = TabularEncoder(full_encoder.schema, tuple(full_encoder.features[column] for column in kept_columns))
        bin_count = max(value_type.bin_count for value_type in encoder.value_types) + 1
        index_by_node = {node: index for index, node in enumerate(nodes)}
        goes_right = np.zeros((len(nodes), bin_count), bool)
        for row, node in zip(goes_right, nodes, strict=True):
            if node.children and node.goes_right is not None:
                row[: len(node.goes_right)] = node.goes_right
        columns = np.array([kept_columns.index(node.column) if node.children else 0 for node in nodes])
        left_children = np.array([index_by_node[node.children[0] if node.children else node] for node in nodes])
        probabilities = np.array([node.probabilities for node in nodes], np.float32)
        return cls(columns, left_children, goes_right, probabilities), encoder, kept_columns

    @cached_property
    def is_leaf(self) -> np.ndarray:
        return self.left_children == np.arange(len(self.left_children))

    def find_leaf(self, get_bin: Callable[[int], int]) -> int:
        """Return one prefix's leaf. `get_bin` is called only for the columns on its path."""
        node = 0
        while (left_child := self.left_children.item(node)) != node:
            node = left_child + self.goes_right.item(node, get_bin(self.columns.item(node)))
        return node

    def find_leaves(self, bins: np.ndarray) -> np.ndarray:
        """Return the leaf (prefixes,) of each row of `bins` (prefixes, columns)."""
        width = self.goes_right.shape[1]
        flat_bins = bins.T.ravel()
        flat_branches = self.goes_right.ravel()
        offsets = self.columns * len(bins)
        leaves = np.zeros(len(bins), np.int64)
        rows = np.arange(len(bins))
        nodes = leaves.copy()
        while len(rows):
            for _ in range(3):  # a leaf leads to itself, so finished rows need not be filtered out at every level
                nodes = self.left_children[nodes] + flat_branches[nodes * width + flat_bins[offsets[nodes] + rows]]
            leaves[rows] = nodes
            is_active = ~self.is_leaf[nodes]
            rows, nodes = rows[is_active], nodes[is_active]
        return leaves
