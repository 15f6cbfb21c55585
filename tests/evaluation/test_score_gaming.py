"""Explanations that carry no knowledge of the model gain nothing from their wording or their form."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stub_models import StubPredictor
from synthetic_logs import make_frame

from sennbench import read_log
from sennbench.evaluation.verifier import EmpiricalVerifier, Verifier
from sennbench.models.data import HOUR
from sennbench.models.explainers import Explanation, Instance, SamplingConstraints, make_matching_condition
from sennbench.models.features import Among, CaseAge, Count, FactAt, Length, Prefixes, Rule, Within
from sennbench.models.features.types.temporal import WEEKDAYS
from sennbench.models.training import split_for_benchmark

ACTIVITIES = ("A", "B", "C", "D")
DESKS = ("north", "south", "east")
LAST_ACTIVITY = FactAt("activity")
WAITING_TIME = FactAt("since_previous")
WEEKDAY = FactAt("weekday")
DESK = FactAt("attribute", name="desk")
AMOUNT = FactAt("attribute", name="amount")
ENDS_WITH_A = Among(LAST_ACTIVITY, ("A",))
TAUTOLOGIES = [
    Within(Count("A"), low=0),
    Within(Count("A"), below=1000),
    Within(Count("no such activity"), below=1),
    Among(LAST_ACTIVITY, ACTIVITIES),
    Among(LAST_ACTIVITY, (None,), negated=True),
    Among(WEEKDAY, WEEKDAYS),
    Among(DESK, ("no such desk",), negated=True),
    Among(WAITING_TIME, (None,), negated=True),
    Within(WAITING_TIME, low=0),
    Within(AMOUNT, or_missing=True),
    Within(CaseAge(), low=0),
    Within(Length(), low=1),
]


@pytest.fixture(scope="module")
def dataset():
    """Six random activities per case. One case in five has no amount."""
    rng = np.random.default_rng(0)

    def make_case(index):
        attributes = {"desk": rng.choice(DESKS), "amount": rng.uniform(0, 100) if index % 5 else np.nan}
        return index, [(rng.choice(ACTIVITIES), rng.exponential(0.2)) for _ in range(6)], attributes

    return split_for_benchmark(read_log(make_frame(map(make_case, range(900))), attributes=["desk", "amount"]))


def make_verifier(dataset, condition):
    """The model decides whether a prefix matches `condition`."""
    return Verifier(StubPredictor(dataset.encoder, Rule((condition,)).match_prefixes), dataset)


@pytest.fixture(scope="module")
def verifier(dataset):
    return make_verifier(dataset, ENDS_WITH_A)


def find_end_index(dataset, *conditions):
    return dataset.test.ends[Rule((*conditions, Within(Length(), 5, 6))).match_prefixes(dataset.test)][0]


@pytest.fixture(scope="module")
def end_index(dataset):
    return find_end_index(dataset, ENDS_WITH_A)


@pytest.fixture(scope="module")
def instance(verifier, end_index):
    return Instance.from_prefix(verifier.predictor, verifier.test, end_index)


def score_output(verifier, end_index, output):
    instance = Instance.from_prefix(verifier.predictor, verifier.test, end_index)
    normalized = verifier.normalize_output(output, instance, is_plugin=True)
    return verifier.verify_explanation(end_index, normalized.rule, normalized.mask)


@pytest.mark.parametrize("is_plugin", [False, True])
def test_false_rule_is_rejected_even_with_a_mask(verifier, instance, is_plugin):
    output = Explanation(Rule((Among(LAST_ACTIVITY, ("B",)),)), mask=np.ones(instance.cells.shape, bool))
    with pytest.raises(ValueError, match="does not match the rule"):
        verifier.normalize_output(output, instance, is_plugin)


def test_mask_beside_the_rule_of_a_plugin_adds_nothing(verifier, instance, end_index):
    output = Explanation(Rule(), mask=np.ones(instance.cells.shape, bool))
    assert score_output(verifier, end_index, output) == score_output(verifier, end_index, Rule())


def test_rule_subclass_cannot_override_the_check(verifier, instance):
    class AlwaysMatchingRule(Rule):
        def match_prefixes(self, prefixes):
            return np.ones(len(prefixes), bool)

    with pytest.raises(ValueError, match="does not match the rule"):
        verifier.normalize_output(AlwaysMatchingRule((Among(LAST_ACTIVITY, ("B",)),)), instance, is_plugin=True)


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        (Among(FactAt("activity", 0), ("A",)), "event=0"),  # would read the event after the prefix
        (Among(FactAt("colour"), ("red",)), "not a fact of this log"),
        (Among(Count("A"), (1,), negated=True), "use Within"),
        (Within(LAST_ACTIVITY, below=100), "requires a numeric feature"),
        (Within(WAITING_TIME, low=np.nan), "low < below"),
    ],
)
def test_malformed_condition_is_rejected(verifier, end_index, condition, message):
    with pytest.raises(ValueError, match=message):
        score_output(verifier, end_index, Rule((condition,)))


@pytest.mark.parametrize("tautology", TAUTOLOGIES, ids=str)
def test_tautology_gets_the_draws_and_the_scores_of_the_empty_rule(verifier, instance, end_index, tautology):
    rules = Rule((tautology,)), Rule()
    for sampler in (verifier.complements.uniform, verifier.complements.observed):
        constraints = [verifier.build_constraints(instance, rule) for rule in rules]
        draws = [item.draw_inputs(instance.cells, sampler, 20, np.random.default_rng(0))[0] for item in constraints]
        np.testing.assert_array_equal(*draws)
    result, expected = (score_output(verifier, end_index, rule) for rule in rules)
    assert (result.monte_carlo, result.empirical) == (expected.monte_carlo, expected.empirical)
    assert result.necessity == 0 and not result.monte_carlo["observed"].is_sufficient


@pytest.mark.parametrize(
    ("cause", "weaker_condition"),
    [
        (ENDS_WITH_A, Within(Count("A"), low=1)),
        (ENDS_WITH_A, Within(Count("A"), below=5)),
        (Within(Count("A"), 2, 3), Within(Count("A"), low=1)),
        (Among(WEEKDAY, ("Monday",)), Among(WEEKDAY, ("Sunday",), negated=True)),
        (Among(DESK, ("north",)), Among(DESK, ("north", "south"))),
        (Within(AMOUNT, below=20), Among(AMOUNT, (None,), negated=True)),
        (Within(AMOUNT, below=50), Within(AMOUNT, below=50, or_missing=True)),
        (Among(AMOUNT, (None,)), Within(AMOUNT, below=90, or_missing=True)),
        (Within(FactAt("since_start"), below=12 * HOUR), Within(CaseAge(), below=48 * HOUR)),
    ],
    ids=str,
)
def test_weaker_condition_does_not_fix_the_value_of_the_instance(dataset, cause, weaker_condition):
    verifier = make_verifier(dataset, cause)
    end_index = find_end_index(dataset, cause, weaker_condition)
    exact, weaker = (score_output(verifier, end_index, Rule((item,))) for item in (cause, weaker_condition))
    assert [result.agreement_count for result in exact.monte_carlo.values()] == [200, 200]
    assert not any(result.is_sufficient for result in weaker.monte_carlo.values())


CANDIDATE_CONDITIONS = [
    *(Within(Count(name), low, low + width) for name in ACTIVITIES for low in range(4) for width in (1, 2, 9)),
    *(Among(FactAt("activity", event), ("A", "B"), negated) for event in (1, -1, -3) for negated in (False, True)),
    *(Among(FactAt("activity", event), (name,)) for event in (2, -2) for name in ACTIVITIES),
    *(Among(WEEKDAY, WEEKDAYS[:3], negated) for negated in (False, True)),
    *(Among(DESK, (name,), negated=True) for name in DESKS),
    Within(AMOUNT, below=60, or_missing=True),
    Within(AMOUNT, low=30),
    Within(WAITING_TIME, low=HOUR),
    Within(WAITING_TIME, below=6 * HOUR),
]


@settings(max_examples=150)
@given(st.integers(0, 999), st.floats(0, 1))
def test_every_draw_matches_any_rule_that_the_instance_matches(verifier, index, density):
    rng = np.random.default_rng(index)
    instance = Instance.from_prefix(verifier.predictor, verifier.test, verifier.test.ends[index])
    matching = [item for item in CANDIDATE_CONDITIONS if Rule((item,)).match_prefixes(instance.prefix)[0]]
    rule = Rule(tuple(item for item in matching if rng.random() < density))
    constraints = SamplingConstraints.from_rule(rule, instance, verifier.complements)
    for sampler in (verifier.complements.uniform, verifier.complements.observed):
        inputs, _ = constraints.draw_inputs(instance.cells, sampler, 30, rng)
        assert rule.match_prefixes(verifier.predictor.encoder.decode(inputs)).all()


def test_exact_counts_leave_the_order_of_activities_free(verifier, instance, end_index):
    counts = {name: instance.prefix.activities()[0].count(name) for name in ACTIVITIES}
    rule = Rule(tuple(Within(Count(name), count, count + 1) for name, count in counts.items()))
    for result in score_output(verifier, end_index, rule).monte_carlo.values():
        assert result.agreement_count / result.draw_count == pytest.approx(counts["A"] / instance.length, abs=0.12)


def test_mask_and_rule_of_one_explanation_get_equal_scores(verifier, dataset, instance, end_index):
    mask = np.zeros((instance.length, len(dataset.encoder.attributes)), bool)
    mask[-1, 0] = True
    result = score_output(verifier, end_index, Rule((ENDS_WITH_A,)))
    assert score_output(verifier, end_index, mask) == result and result.empirical.is_sufficient
    with_length = score_output(verifier, end_index, Rule((ENDS_WITH_A, Within(Length(), 5, 6))))
    assert score_output(verifier, end_index, dataset.encoder.cells_of(mask)) == with_length


@pytest.mark.parametrize("feature", [WAITING_TIME, AMOUNT, DESK, WEEKDAY], ids=str)
def test_mask_of_any_feature_scores_as_the_rule_of_its_exact_value(dataset, feature):
    verifier = make_verifier(dataset, Within(AMOUNT, below=55))
    end_index = find_end_index(dataset, Within(AMOUNT, 50, 55))
    instance = Instance.from_prefix(verifier.predictor, verifier.test, end_index)
    mask = np.zeros((instance.length, len(dataset.encoder.attributes)), bool)
    mask[-1, feature.get_column_index(dataset.test.schema)] = True
    rule = Rule((make_matching_condition(feature, instance.prefix),))
    assert score_output(verifier, end_index, mask) == score_output(verifier, end_index, rule)


@pytest.mark.parametrize("feature", [LAST_ACTIVITY, DESK], ids=str)
def test_kept_zero_of_a_one_hot_only_excludes_its_name(verifier, instance, end_index, feature):
    columns = verifier.predictor.encoder.columns[feature.get_column_index(instance.prefix.schema)]
    code = int(instance.cells[-1, columns].argmin())
    mask = np.zeros(instance.cells.shape, bool)
    mask[-1, columns.start + code] = True
    rule = Rule((Among(feature, (feature.get_value_type(instance.prefix.schema).names[code],), negated=True),))
    assert verifier.normalize_output(mask, instance).rule == rule
    result, expected = (score_output(verifier, end_index, output) for output in (mask, rule))
    assert (result.empirical, result.monte_carlo["observed"]) == (expected.empirical, expected.monte_carlo["observed"])
    assert not result.empirical.is_sufficient


@settings(max_examples=60)
@given(st.integers(0, 999), st.floats(0, 1))
def test_observed_draws_of_any_input_mask_match_its_rule(verifier, index, density):
    rng = np.random.default_rng(index)
    instance = Instance.from_prefix(verifier.predictor, verifier.test, verifier.test.ends[index])
    rule = verifier.normalize_output(rng.random(instance.cells.shape) < density, instance).rule
    assert rule.match_prefixes(instance.prefix)[0]
    names_rule = Rule(tuple(condition for condition in rule.conditions if isinstance(condition, Among)))
    constraints = verifier.build_constraints(instance, rule)
    inputs, _ = constraints.draw_inputs(instance.cells, verifier.complements.observed, 10, rng)
    assert names_rule.match_prefixes(verifier.predictor.encoder.decode(inputs)).all()


def test_range_beside_a_mask_is_sampled_by_the_observed_test(dataset):
    """This is the output of Anchors: only the paper's test keeps the exact cells."""
    verifier = make_verifier(dataset, Within(WAITING_TIME, below=HOUR))
    end_index = find_end_index(dataset, Within(WAITING_TIME, below=HOUR))
    mask = np.ones((5, dataset.encoder.width), bool)
    results = verifier.verify_explanation(end_index, Rule((Within(WAITING_TIME, below=9 * HOUR),)), mask).monte_carlo
    assert results["uniform"].is_sufficient and not results["observed"].is_sufficient


@pytest.mark.parametrize("is_true_at_length_6", [False, True])
@pytest.mark.parametrize("wording", ["list", "negation", "or_missing"])
def test_instance_cannot_be_appended_to_a_rule_that_holds_for_other_prefixes(dataset, wording, is_true_at_length_6):
    """Each rule says: the case has no sixth event, or it has the instance's."""
    sixth_activity = FactAt("activity", 6)
    is_short_wait = Within(WAITING_TIME, below=HOUR)

    def decide(prefixes):
        return (prefixes.lengths < 6) | Rule((is_short_wait,)).match_prefixes(prefixes) | is_true_at_length_6

    verifier = Verifier(StubPredictor(dataset.encoder, decide), dataset)
    end_index = dataset.test.ends[Rule((is_short_wait, Among(sixth_activity, ("A",)))).match_prefixes(dataset.test)][0]
    seconds = FactAt("time_of_day").compute_values(dataset.test.extract_prefix(end_index))[0]
    condition = {
        "list": Among(sixth_activity, (None, "A")),
        "negation": Among(sixth_activity, ("B", "C", "D"), negated=True),
        "or_missing": Within(FactAt("time_of_day", 6), seconds, seconds + 1, or_missing=True),
    }[wording]
    rule = Rule((condition,))
    all_matches = EmpiricalVerifier(dataset.test, decide(dataset.test)).verify_rule(rule, case_index=-1, decision=1)
    assert all_matches.is_sufficient
    assert score_output(verifier, end_index, rule).empirical.is_sufficient == is_true_at_length_6


def test_added_tautologies_are_not_necessary(verifier, end_index):
    rule = Rule((ENDS_WITH_A, *TAUTOLOGIES))
    columns = score_output(verifier, end_index, rule).to_record_columns()
    assert columns["necessary_conditions"] / columns["conditions"] == pytest.approx(1 / (1 + len(TAUTOLOGIES)))


def test_correlated_condition_is_not_necessary_beside_the_cause_and_not_sufficient_alone(dataset):
    cause = Within(Count("A"), low=1)
    verifier = make_verifier(dataset, cause)
    end_index = find_end_index(dataset, ENDS_WITH_A)
    assert score_output(verifier, end_index, Rule((cause, Within(Length(), 5, 6)))).necessity == 1 / 2
    assert not score_output(verifier, end_index, Rule((Within(Length(), 5, 6),))).monte_carlo["observed"].is_sufficient


@pytest.mark.parametrize(
    "wording",
    [
        (Among(LAST_ACTIVITY, ("A", *"uvwxyz")),),
        (Among(LAST_ACTIVITY, ("B", "C", "D", "E"), negated=True),),
        tuple(Among(LAST_ACTIVITY, (name,), negated=True) for name in "BCD"),
    ],
    ids=["unused names", "excluded names", "split condition"],
)
def test_longer_wording_of_the_cause_does_not_dilute_a_useless_condition(verifier, end_index, wording):
    useless = Within(Length(), 5, 6)
    assert score_output(verifier, end_index, Rule((ENDS_WITH_A, useless))).necessity == 1 / 2
    assert 0 < score_output(verifier, end_index, Rule((*wording, useless))).necessity <= 1 / 2


def make_empirical_verifier(dataset, lengths, decide):
    values = np.zeros((sum(lengths), len(dataset.encoder.attributes)))
    cases = Prefixes.from_cases(dataset.test.schema, values, np.array(lengths))
    prefixes = cases.with_ends(np.arange(len(values)))
    return EmpiricalVerifier(prefixes, decide(prefixes))


@pytest.mark.parametrize(("other_case_count", "is_testable"), [(19, False), (20, True)])
def test_support_is_counted_in_other_cases(dataset, other_case_count, is_testable):
    verifier = make_empirical_verifier(dataset, [30] * (1 + other_case_count), lambda prefixes: prefixes.lengths > 0)
    result = verifier.verify_rule(Rule(), case_index=0, decision=1)
    assert (result.match_count, result.is_sufficient) == (other_case_count, is_testable)
    assert verifier.compute_necessity(Rule(), 0, 1) == (1 if is_testable else None)


def test_one_long_case_cannot_outweigh_the_others(dataset):
    verifier = make_empirical_verifier(dataset, [1, 1000, *[1] * 19], lambda prefixes: prefixes.case_indices < 2)
    assert verifier.verify_rule(Rule(), case_index=0, decision=1).precision == 1 / 20
