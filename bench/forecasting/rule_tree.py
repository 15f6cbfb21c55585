"""A model's rules as a tree for each decision, in which the conditions that several rules share stand once."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace

from sennbench.forecasting.rule_table import ModelRule
from sennbench.models.features import Among, Condition, FactAt, PrefixFeature, Within

type _Remainder = tuple[ModelRule, tuple[Condition, ...]]  # a rule, and its conditions that no ancestor has


@dataclass(frozen=True)
class RuleNode:
    """A leaf has one rule. The conditions on the path to it match the same cases as that rule."""

    conditions: tuple[Condition, ...]
    rules: list[ModelRule]  # of all its leaves
    children: list[RuleNode]
    is_union: bool = False  # its last condition is the union of those of its children

    @property
    def features(self) -> tuple[PrefixFeature, ...]:
        return tuple(condition.feature for condition in self.conditions)

    @property
    def max_case_count(self) -> int:
        return max(rule.case_count for rule in self.rules)


def _choose_split_condition(remainders: list[_Remainder]) -> Condition | None:
    """Return a condition that several rules have: one on the latest activity if any, else the most frequent."""
    counts = Counter(condition for _, conditions in remainders for condition in conditions)
    shared = [condition for condition, count in counts.items() if count > 1]
    return max(shared, key=lambda condition: (condition.feature == FactAt("activity"), counts[condition]), default=None)


def _sort_nodes(nodes: list[RuleNode]) -> list[RuleNode]:
    """Put the most frequent first, but keep the ranges of the same features together, from low to high."""
    nodes = sorted(nodes, key=lambda node: -node.max_case_count)
    feature_lists = list(dict.fromkeys(node.features for node in nodes))

    def get_key(node: RuleNode) -> tuple[int, list[float]]:
        lows = [condition.low if isinstance(condition, Within) else 0 for condition in node.conditions]
        return feature_lists.index(node.features), lows

    return sorted(nodes, key=get_key)


def _merge_name_lists(leaves: list[RuleNode]) -> list[RuleNode]:
    """Put the leaves that differ only in the names that they list for one feature under one node."""
    nodes = []
    similar_leaves: defaultdict[PrefixFeature, list[tuple[RuleNode, tuple]]] = defaultdict(list)
    for leaf in leaves:
        match leaf.conditions:
            case (Among(feature, names, False),):
                similar_leaves[feature].append((leaf, names))
            case _:
                nodes.append(leaf)
    for feature, pairs in similar_leaves.items():
        members = [leaf for leaf, _ in pairs]
        union = Among(feature, tuple(dict.fromkeys(name for _, names in pairs for name in names)))
        parent = RuleNode((union,), [leaf.rules[0] for leaf in members], _sort_nodes(members), is_union=True)
        nodes.append(parent if len(members) > 1 else members[0])
    return nodes


def _build_nodes(remainders: list[_Remainder]) -> list[RuleNode]:
    nodes = []
    while (split := _choose_split_condition(remainders)) is not None:
        members = [(rule, conditions) for rule, conditions in remainders if split in conditions]
        remainders = [(rule, conditions) for rule, conditions in remainders if split not in conditions]
        shared = tuple(c for c in members[0][1] if all(c in conditions for _, conditions in members))
        children = _build_nodes([(rule, tuple(c for c in rest if c not in shared)) for rule, rest in members])
        if len(children) == 1:  # a union, which needs no level of its own
            nodes.append(replace(children[0], conditions=shared + children[0].conditions))
        else:
            nodes.append(RuleNode(shared, [rule for rule, _ in members], children))
    return _sort_nodes(nodes + _merge_name_lists([RuleNode(conditions, [rule], []) for rule, conditions in remainders]))


def build_rule_trees(rules: list[ModelRule]) -> dict[int, list[RuleNode]]:
    """Return the top-level nodes by decision, in the order in which `rules` first have each decision."""
    remainders = defaultdict(list)
    for rule in rules:
        remainders[rule.decision].append((rule, rule.explanation.rule.conditions))
    return {decision: _build_nodes(members) for decision, members in remainders.items()}
