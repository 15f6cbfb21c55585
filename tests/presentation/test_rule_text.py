"""Conditions as text and as JSON."""

import operator
import re

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sennbench import Among, Count, FactAt, Length, Rule, Within
from sennbench.models import features
from sennbench.models.data import DAY
from sennbench.models.features.schema import CALENDAR_FEATURES, Schema
from sennbench.models.features.types.temporal import STANDARD_DURATIONS, WEEKDAYS
from sennbench.presentation.formatting import format_duration, format_durations
from sennbench.presentation.rule_text import format_rule

SCHEMA = Schema(
    (
        features.ActivityFeature("activity", names=("Wait", "Pay"), frequent_count=2),
        features.DurationFeature("since_start"),
        features.DurationFeature("since_previous"),
        *CALENDAR_FEATURES,
        features.NumericFeature("attribute", "amount"),
        features.CategoricalFeature("attribute", "desk", names=("A",)),
        features.ChangeIndicatorFeature("changed", "desk"),
    )
)
WAIT = FactAt("since_previous")
AMOUNT = FactAt("attribute", name="amount")
CASES = [
    (Among(FactAt("activity"), ("Wait",)), 'the latest event is "Wait"', {"event": -1, "in": ["Wait"]}),
    (Among(FactAt("activity", 2), ("Wait", "Pay"), True), 'event 2 is none of ("Wait", "Pay")', {"event": 2}),
    (Within(WAIT, low=3 * DAY), "the latest event came after 3 days or more", {"min": 259200}),
    (Within(WAIT, below=3 * DAY), "the latest event came after less than 3 days", {"max": 259199.999999}),
    (Within(WAIT, 3723, 3723.000001), "the latest event came after exactly 1 h 2 min 3 s", {"min": 3723, "max": 3723}),
    (Within(FactAt("time_of_day", -2), below=43_200), "the second-latest event happened before 12:00", {"event": -2}),
    (Within(Count("Pay"), below=1), '"Pay" has not happened', {"of": "count", "activity": "Pay", "max": 0}),
    (Within(Count("Pay"), 2, 5), '"Pay" has happened 2 to 4 times', {"min": 2, "max": 4}),
    (Within(Length(), 4, 5), "the case has exactly 4 events", {"of": "length", "min": 4, "max": 4}),
    (Within(AMOUNT, 0.7, 500), "amount is at least 0.7 but less than 500", {"name": "amount", "min": 0.7}),
    (Among(AMOUNT, (None,)), "amount is not known", {"in": [None]}),
    (Among(FactAt("changed", name="desk"), (True,)), "desk changed at the latest event", {"in": [True]}),
    (
        Within(features.IdleTime(), low=11 * DAY),
        "the case has been idle for 11 days or more",
        {"of": "idle", "min": 950400},
    ),
    (Within(features.CaseAge(), below=3 * DAY), "the case has been open for less than 3 days", {"of": "age"}),
    (Among(FactAt("weekday"), ("Thursday",), True), "the latest event did not fall on a Thursday", {}),
    (Within(WAIT, low=0.000001), "the latest event came after more than 0 s", {}),
    (Within(WAIT, below=0.000001), "the latest event came with no wait", {"max": 0}),
    (Among(FactAt("since_previous", -3), (None,)), "the third-latest event does not exist", {}),
    (Among(FactAt("attribute", name="desk"), ("A", None), True), 'desk is known but is not "A"', {}),
    (Among(FactAt("changed", name="desk"), (False,), True), "desk changed at the latest event", {}),
]


@pytest.mark.parametrize(("condition", "text", "json_fields"), CASES)
def test_text_and_json_match_the_condition(condition, text, json_fields):
    rule = Rule((condition,))
    assert format_rule(rule, SCHEMA) == text and json_fields.items() <= rule.to_json(SCHEMA)[0].items()
    assert Rule.from_json(rule.to_json(SCHEMA), SCHEMA) == rule


def test_long_list_counts_each_name_and_long_rule_is_abridged():
    assert Rule((Among(FactAt("activity"), tuple("abc")), Among(FactAt("activity", 1), tuple("abcd")))).size == 5
    rule = Rule.from_conditions(case[0] for case in CASES[:12])
    assert format_rule(rule, SCHEMA).endswith("and 8 more conditions hold (see the full rule)")


@given(st.floats(0, 1e9))
def test_rounded_duration_switches_to_the_next_unit(seconds):
    for value in (seconds, 59.7, 3599, 2 * DAY - 60):
        assert format_duration(value) not in ("60 s", "60 min", "48 h", "1 days")


SEEDED = settings(derandomize=True, max_examples=150, deadline=None)
UNIT_SECONDS = {"day": DAY, "h": 3600, "min": 60, "s": 1}
DURATION_PATTERN = r"(?:[\d,.]+ (?:days?|h|min|s)\b ?)+"
COMPARISONS = {
    "exactly {}": operator.eq,
    "{} or more": operator.ge,
    "at least {}": operator.ge,
    "more than {}": operator.gt,
    "at most {}": operator.le,
    "less than {}": operator.lt,
}
round_durations = st.sampled_from((0, *STANDARD_DURATIONS)) | st.integers(0, 90 * DAY)
thresholds = st.builds(lambda seconds, step: round(seconds + step, 6), round_durations, st.sampled_from([0, 1e-6]))


def parse_duration(text):
    parts = re.findall(r"([\d,.]+) (day|h|min|s)", text)
    return round(sum(float(amount.replace(",", "")) * UNIT_SECONDS[unit] for amount, unit in parts), 6)


def evaluate_duration_text(text, seconds):
    """Apply the comparisons in `text` to `seconds`, as a reader would."""
    return all(
        compare(seconds, parse_duration(match))
        for template, compare in COMPARISONS.items()
        for match in re.findall(template.format(f"({DURATION_PATTERN})").replace(") or", ")or"), text)
    )


@SEEDED
@given(st.lists(thresholds, min_size=2, max_size=2, unique=True).map(sorted), st.sampled_from(["low", "below", "both"]))
@example([0.000001, 3 * DAY], "both")
def test_duration_text_matches_the_same_values_as_its_condition_even_when_they_are_rounded(bounds, sides):
    low, below = (-np.inf if sides == "below" else bounds[0]), (np.inf if sides == "low" else bounds[1])
    condition = Within(features.IdleTime(), low, below)
    text = format_rule(Rule((condition,)), SCHEMA)
    assert not re.search(r"\.\d{3}", text)
    near_bounds = np.outer(bounds, [0.9, 0.99, 0.9999, 1, 1.0001, 1.01, 1.1])[..., None] + [-1e-6, 0, 1e-6]
    values = np.maximum(near_bounds.ravel().round(6), 0)
    expected = condition.match_values(values, SCHEMA).tolist()
    assert [evaluate_duration_text(text, value) for value in values] == expected
    displayed = [parse_duration(value_text) for value_text in format_durations(values, bounds)]
    assert [evaluate_duration_text(text, value) for value in displayed] == expected
    assert displayed == pytest.approx(values, rel=0.1, abs=0.05)


def test_duration_gets_a_second_unit_only_beside_a_threshold():
    seconds = np.array([2.99 * DAY, 3.01 * DAY, 4.99 * DAY, np.nan])
    assert format_durations(seconds, [3 * DAY]).tolist() == ["2 days 23 h", "3 days", "5 days", ""]


def make_membership_conditions(feature, names):
    name_lists = st.lists(st.sampled_from([*names, None]), min_size=1, unique=True).map(tuple)
    return st.builds(Among, st.just(feature), name_lists, st.booleans())


membership_conditions = st.one_of(
    make_membership_conditions(FactAt("activity", -2), ["Wait", "Pay", "Close"]),
    make_membership_conditions(FactAt("weekday", -3), WEEKDAYS),
    make_membership_conditions(FactAt("attribute", name="desk"), "ABC"),
    make_membership_conditions(FactAt("changed", 2, "desk"), [True]),
    make_membership_conditions(FactAt("changed", 3, "desk"), [False]),
    *(make_membership_conditions(FactAt(source, 4), []) for source in ("since_start", "time_of_day")),
)


@SEEDED
@given(st.lists(membership_conditions, min_size=1, max_size=3))
def test_alternatives_are_grouped_and_negations_are_grammatical(conditions):
    text = format_rule(Rule(tuple(conditions)), SCHEMA)
    assert not re.search(
        r"\ba (not|neither|None)|not (not|did)|nor not|None|True|False|(after|came|happened) not", text
    )
    assert not re.search(r"\b(or|nor)\b", re.sub(r"\([^)]*\)", "", text))
    first = conditions[0]
    negation = Among(first.feature, first.names, not first.negated)
    assert format_rule(Rule((negation, *conditions[1:])), SCHEMA) != text
    assert all(name in text for condition in conditions for name in condition.names if isinstance(name, str))
