"""Cost-complexity pruning, in which the complexity is the number of conditions in the prefixes' rules.

A subtree is *collapsed* if all its leaves give one decision. Its prefixes then pay only for the columns above its root:
the splits inside it refine the probabilities, and need no condition.
"""

import numpy as np

from sennbench.models.estimators.rule_tree.config import RuleTreeConfig
from sennbench.models.estimators.rule_tree.targets import OrdinalTargets, Targets
from sennbench.models.estimators.rule_tree.tree import Node
from sennbench.models.tasks.decision_rules import DecisionRule

BISECTION_STEPS = 8


def _stack_nodes(nodes: list[Node]) -> tuple[np.ndarray, np.ndarray]:
    return np.array([node.class_weights for node in nodes]), np.array([node.probabilities for node in nodes])


class NominalPruner:
    """Collapses a subtree by removing each split that would change the decision."""

    def __init__(self, nodes: list[Node], targets: Targets, config: RuleTreeConfig) -> None:
        class_weights, probabilities = _stack_nodes(nodes)
        self.decisions = dict(zip(nodes, targets.decision_rule.decide(probabilities), strict=True))
        losses = targets.compute_losses(class_weights, probabilities) / config.price
        self.losses = dict(zip(nodes, losses + config.leaf_penalty / config.price, strict=True))

    def collapse_subtree(self, root: Node) -> None:
        for node in root.list_subtree_nodes():
            if any(self.decisions[child] != self.decisions[root] for child in node.children):
                node.children = []


def _project_into_band(band: int, probabilities: np.ndarray, rule: DecisionRule) -> np.ndarray:
    """Move each row of `probabilities` towards the mean of the rows in `band`, just far enough to enter the band."""
    is_inside = rule.decide(probabilities) == band
    directions = np.where(is_inside[:, None], 0, probabilities[is_inside].mean(axis=0) - probabilities)
    fractions = np.ones((len(probabilities), 1))
    for step in 0.5 ** np.arange(1, BISECTION_STEPS + 1):
        fractions -= step * (rule.decide(probabilities + (fractions - step) * directions) == band)[:, None]
    return probabilities + fractions * directions


class OrdinalPruner:
    """Collapses a subtree by projecting its probabilities into one band. Every split is kept."""

    def __init__(self, nodes: list[Node], targets: Targets, config: RuleTreeConfig) -> None:
        class_weights, probabilities = _stack_nodes(nodes)
        rule = targets.decision_rule
        projections = [_project_into_band(band, probabilities, rule) for band in np.unique(rule.decide(probabilities))]
        self.projections = dict(zip(nodes, np.stack(projections, axis=1), strict=True))
        losses = np.array([targets.compute_losses(class_weights, projection) for projection in projections])
        self.band_losses = dict(zip(nodes, losses.T / config.price, strict=True))
        for node in reversed(nodes):
            if node.children:
                self.band_losses[node] = sum(self.band_losses[child] for child in node.children)
        self.losses = {node: band_losses.min() for node, band_losses in self.band_losses.items()}

    def collapse_subtree(self, root: Node) -> None:
        band = self.band_losses[root].argmin()
        for node in root.list_subtree_nodes():
            node.probabilities = self.projections[node][band]


def prune_tree(root: Node, targets: Targets, config: RuleTreeConfig) -> None:
    """Minimize the loss, in units of `config.price`, plus the number of conditions of all training prefixes."""
    nodes = root.list_subtree_nodes()
    pruner = (OrdinalPruner if isinstance(targets, OrdinalTargets) else NominalPruner)(nodes, targets, config)
    costs: dict[Node, float] = {}
    is_collapsed: dict[Node, bool] = {}
    for node in reversed(nodes):
        condition_count = node.class_weights.sum() * len(node.admitted_bins)
        collapsed_cost = pruner.losses[node] + condition_count + config.narrow_price * node.narrow_weight
        if node.is_forced:
            collapsed_cost = np.inf
        split_cost = sum(costs[child] for child in node.children) if node.children else np.inf
        costs[node] = min(collapsed_cost, split_cost)
        is_collapsed[node] = collapsed_cost <= split_cost
    queue = [root]
    for node in queue:
        if is_collapsed[node]:
            pruner.collapse_subtree(node)
        else:
            queue += node.children
