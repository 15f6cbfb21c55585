"""The grouping of a model's rules for the rule page."""

from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from sennbench import Among, FactAt, Length, Rule, Within
from sennbench.forecasting.batch_explanation import RuleExplanation
from sennbench.forecasting.rule_table import ModelRule
from sennbench.forecasting.rule_tree import build_rule_trees

LATEST_ACTIVITY = FactAt("activity")
CONDITIONS = [
    *(Among(LATEST_ACTIVITY, tuple(names), is_negated) for names in ("a", "ab", "c") for is_negated in (False, True)),
    *(Within(Length(), low, low + 2) for low in (1, 3, 5)),
]


def make_rule(conditions, decision=0):
    return ModelRule(RuleExplanation(Rule.from_conditions(conditions), "proved", decision), decision, 10, 0.5, 10)


def list_paths(nodes, ancestor_conditions=()):
    """Yield each leaf's rule, and the conditions on its path other than unions."""
    for node in nodes:
        if node.is_union:
            assert set(node.conditions[-1].names) == {
                name for leaf in node.children for name in leaf.conditions[0].names
            }
        conditions = ancestor_conditions + (node.conditions[:-1] if node.is_union else node.conditions)
        yield from list_paths(node.children, conditions) if node.children else [(node.rules[0], conditions)]


@settings(derandomize=True, max_examples=50, deadline=None)
@given(
    st.lists(st.builds(make_rule, st.lists(st.sampled_from(CONDITIONS), max_size=3), st.integers(0, 1)), unique=True)
)
def test_each_rule_is_one_path_under_its_decision(rules):
    paths = [(decision, *path) for decision, nodes in build_rule_trees(rules).items() for path in list_paths(nodes)]
    assert len(paths) == len(rules) and {rule for _, rule, _ in paths} == set(rules)
    for decision, rule, conditions in paths:
        assert decision == rule.decision and Counter(conditions) == Counter(rule.explanation.rule.conditions)


def test_near_copies_share_one_heading():
    rules = [make_rule([Among(LATEST_ACTIVITY, ("a", name)), Within(Length(), 3)]) for name in "bcd"]
    (root,) = build_rule_trees(rules)[0]
    assert root.conditions == (Within(Length(), 3), Among(LATEST_ACTIVITY, tuple("abcd"))) and len(root.children) == 3
