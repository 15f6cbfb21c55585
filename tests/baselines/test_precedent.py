"""The precedent explainer, on decisions that follow a known rule."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from sennbench.baselines.explainers.precedent import rule_search, settings
from sennbench.baselines.explainers.precedent.explainer import PrecedentExplainer, WeightedPrefixSample
from sennbench.logs.read import read_log
from sennbench.models.data import DAY
from sennbench.models.explainers import Explanation, Failed, Instance, ReferenceDataset, Subject
from sennbench.models.features import Among, Count, FactAt, Length, Prefixes, Rule, Schema, Within
from sennbench.models.training import EstimatorConfig, split_for_benchmark
from sennbench.models.utils import InputError
from sennbench.planted import CauseScorer, OracleEstimator, generate_planted_log, select_decision_points

LAST_ACTIVITY = FactAt("activity")
WAITING_TIME = FactAt("since_previous")
AMOUNT = FactAt("attribute", name="amount")
SLOW_REPLY = Rule.from_conditions([Among(LAST_ACTIVITY, ("reply",)), Within(WAITING_TIME, 3 * DAY)])


@cache
def make_prefixes(case_count=1500, length=4):
    rng = np.random.default_rng(0)
    hours = 24 * np.arange(case_count)[:, None] + rng.uniform(1, 144, (case_count, length)).cumsum(axis=1)
    amounts = np.where(rng.random(case_count) < 0.2, np.nan, rng.integers(1, 10, case_count) * 100)
    columns = {
        "case": np.repeat(np.arange(case_count), length),
        "activity": rng.choice(["ask", "reply", "pay"], case_count * length),
        "timestamp": pd.Timestamp("2020-01-01") + pd.to_timedelta((3600 * hours.ravel()).astype(int), unit="s"),
        "amount": np.repeat(amounts, length),
    }
    log = read_log(pd.DataFrame(columns), attributes=["amount"])
    return Prefixes.from_log(Schema.fit(log, np.arange(case_count * length)), log)


@pytest.fixture
def prefixes():
    return make_prefixes()


def make_subject(prefixes, decisions):
    """The subject has no predictor, since the explainer must not call one."""
    reference = ReferenceDataset.from_prefixes(prefixes, np.ones(len(prefixes)), np.ones(len(prefixes)))
    return Subject(None, None, past=reference, known_decisions=decisions.astype(int))


def explain_prefix(explainer, prefixes, end_index, decision):
    instance = Instance(None, prefixes.positions[end_index], int(decision), prefixes.extract_prefix(end_index))
    return explainer.explain(instance, None)


def explain_positives(prefixes, decisions):
    explainer = PrecedentExplainer(make_subject(prefixes, decisions))
    return [explain_prefix(explainer, prefixes, end_index, 1) for end_index in np.flatnonzero(decisions)[-40:]]


@pytest.mark.parametrize(
    "conditions",
    [
        SLOW_REPLY.conditions,
        (Within(AMOUNT, 300, 600),),
        (Among(AMOUNT, (None,)),),
        (Among(LAST_ACTIVITY, ("reply",), negated=True), Within(AMOUNT, 500)),
        (Within(Count("pay"), below=1), Within(Length(), 3)),
    ],
)
def test_true_rule_is_recovered(prefixes, conditions):
    decisions = Rule(conditions).match_prefixes(prefixes)
    outputs = set(explain_positives(prefixes, decisions))
    assert {(output.guarantee, output.rule.size) for output in outputs} == {("checked", len(conditions))}
    assert all((output.rule.match_prefixes(prefixes) == decisions).all() for output in outputs)


def test_random_decisions_fail(prefixes):
    outputs = explain_positives(prefixes, np.random.default_rng(1).random(len(prefixes)) < 0.5)
    assert all(isinstance(output, Failed) for output in outputs)


def test_rule_that_holds_only_on_the_searched_cases_is_not_certified(prefixes):
    decisions = SLOW_REPLY.match_prefixes(prefixes)
    holdout_ends = PrecedentExplainer(make_subject(prefixes, decisions)).holdout.prefixes.ends
    decisions[holdout_ends] &= np.random.default_rng(0).random(len(holdout_ends)) < 0.9
    holdout = PrecedentExplainer(make_subject(prefixes, decisions)).holdout
    assert holdout.certify_rule(SLOW_REPLY, 1) == Failed(SLOW_REPLY, pytest.approx(0.9, abs=0.04))
    assert all(isinstance(o, Failed) or o.guarantee == "unchecked" for o in explain_positives(prefixes, decisions))


@pytest.mark.parametrize(("case_count", "is_explained"), [(140, True), (30, False)])
def test_true_rule_with_too_few_cases_to_certify_is_unchecked(case_count, is_explained):
    prefixes = make_prefixes(case_count)
    (output,) = set(explain_positives(prefixes, SLOW_REPLY.match_prefixes(prefixes)))
    assert output == (Explanation(SLOW_REPLY, "unchecked") if is_explained else Failed(SLOW_REPLY, 1.0))


def test_negation_is_not_used_for_a_category_that_contradicts_it(prefixes):
    """One prefix in 200 ends with "pay" and has the other decision, so `not reply` is certified for "ask"."""
    reference = replace(prefixes, values=prefixes.values.copy())
    codes = prefixes.schema.activity.code_by_name
    reference.values[reference.values[:, 0] == codes["pay"], 0] = codes["ask"]
    reference.values[::200, 0] = codes["pay"]
    is_pay = reference.last_activity_codes == codes["pay"]
    decisions = (reference.last_activity_codes == codes["ask"]) | (is_pay & (reference.case_indices % 100 == 0))
    explainer = PrecedentExplainer(make_subject(reference, decisions))
    negation = Rule((Among(LAST_ACTIVITY, ("reply",), negated=True),))
    assert explainer.holdout.certify_rule(negation, 1) == Explanation(negation, "checked")
    output = explain_prefix(explainer, reference, 0, 1)
    assert isinstance(output, Failed) or output.guarantee == "unchecked"


@pytest.mark.parametrize("seed", [104, 107])
def test_planted_threshold_is_not_exceeded_for_more_coverage(seed):
    log = generate_planted_log("conjunction", seed)
    dataset = split_for_benchmark(log)
    oracle = OracleEstimator(OracleEstimator.fit(dataset, EstimatorConfig(estimator_name="oracle")))
    points = select_decision_points(dataset.test)
    explainer = PrecedentExplainer(Subject.from_dataset(oracle, dataset))
    explanations, indices = explainer.explain_batch(points, oracle.decide(points))
    scorer = CauseScorer(log.process, dataset.test, dataset.encoder)
    scores = [scorer.score_explanation(end, explanations[i].rule) for end, i in zip(points.ends, indices, strict=True)]
    assert np.mean([min(score.precision, score.recall) for score in scores]) > 0.95


@pytest.mark.parametrize(("case_count", "expected"), [(58, Failed), (59, Explanation)])
def test_certification_counts_cases_and_not_prefixes(case_count, expected):
    """0.95⁵⁹ is the first power below 5%."""
    prefixes = make_prefixes(case_count, length=20)
    sample = WeightedPrefixSample(prefixes, np.zeros(len(prefixes), int), np.ones(len(prefixes)))
    assert isinstance(sample.certify_rule(Rule(), 0), expected)


def test_rule_just_below_delta_is_rarely_certified():
    prefixes = make_prefixes(300, length=10)
    rng = np.random.default_rng(0)

    def is_certified(precision):
        decisions = (rng.random(300) > precision)[prefixes.case_indices]
        return isinstance(WeightedPrefixSample(prefixes, decisions, np.ones(3000)).certify_rule(Rule(), 0), Explanation)

    assert np.mean([is_certified(0.949) for _ in range(400)]) <= settings.SIGNIFICANCE_LEVEL
    assert np.mean([is_certified(0.99) for _ in range(100)]) > 0.9


def test_empty_rule_is_returned_only_for_a_constant_decision(prefixes):
    decisions = np.random.default_rng(2).random(len(prefixes)) > 0.005
    assert all(output.rule.size for output in explain_positives(prefixes, decisions))
    assert set(explain_positives(prefixes, np.ones(len(prefixes), bool))) == {Explanation(Rule(), "checked")}


@pytest.mark.parametrize(("old_feature", "new_feature"), [(LAST_ACTIVITY, AMOUNT), (AMOUNT, LAST_ACTIVITY)])
def test_tie_between_rules_goes_to_the_one_from_recent_cases(prefixes, old_feature, new_feature):
    reference = replace(prefixes, values=prefixes.values.copy())
    prefix = replace(prefixes, values=prefixes.values.copy()).extract_prefix(0)
    is_recent = prefixes.case_indices >= 750
    decisions = np.random.default_rng(3).random(len(prefixes)) < 0.4
    for feature, is_informative in ((old_feature, ~is_recent), (new_feature, is_recent)):
        column = feature.get_column_index(prefixes.schema)
        positive, negative = (0, 1) if feature == LAST_ACTIVITY else (900, 100)
        reference.values[:, column] = np.where(decisions & is_informative, positive, negative)
        prefix.values[0, column] = positive
    output = explain_prefix(PrecedentExplainer(make_subject(reference, decisions)), prefix, 0, 1)
    assert [condition.feature for condition in output.rule.conditions] == [new_feature]


def test_batch_explanations_equal_single_explanations(prefixes, monkeypatch):
    monkeypatch.setattr(rule_search, "MATCHES_PER_BATCH", 500)
    scores = WAITING_TIME.compute_values(prefixes) / DAY + np.nan_to_num(AMOUNT.compute_values(prefixes)) / 200
    decisions = np.digitize(scores + prefixes.last_activity_codes, [4, 8])
    explainer = PrecedentExplainer(make_subject(prefixes, decisions))
    batch = prefixes[::37]
    explanations, indices = explainer.explain_batch(batch, decisions[batch.ends])
    assert len(set(explanations)) == len(explanations) < len(batch)
    assert {explanation.guarantee for explanation in explanations} == {"checked", "unchecked"}
    for end_index, index in zip(batch.ends, indices, strict=True):
        single = explain_prefix(explainer, prefixes, end_index, decisions[end_index])
        assert explanations[index] == (Explanation(single.mask, "unchecked") if isinstance(single, Failed) else single)
        assert explanations[index].rule.match_prefixes(prefixes.extract_prefix(end_index))


def test_quantized_reference_data_gives_the_same_rules(prefixes):
    decisions = (WAITING_TIME.compute_values(prefixes) > 2.4 * DAY).astype(int)
    subject = make_subject(prefixes, decisions)
    restored = replace(subject, past=ReferenceDataset.from_arrays(prefixes.schema, subject.past.to_arrays()))
    expected, expected_indices = PrecedentExplainer(subject).explain_batch(prefixes, decisions)
    explanations, indices = PrecedentExplainer(restored).explain_batch(prefixes, decisions)
    assert explanations == expected and (indices == expected_indices).all()


def test_subsample_preserves_the_total_weight(prefixes):
    weights = np.linspace(1, 5, len(prefixes))
    is_eligible = prefixes.lengths > 1
    sample = WeightedPrefixSample(prefixes, np.zeros(len(prefixes)), weights)
    subsample = sample.subsample(is_eligible, 1500, np.random.default_rng(0))
    assert len(subsample.prefixes) == 1500 and is_eligible[subsample.prefixes.ends].all()
    expected = weights[:3000] @ is_eligible[:3000]
    assert subsample.weights[subsample.prefixes.ends < 3000].sum() == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("case_count", [1, 15])
def test_tiny_reference_dataset_gives_unchecked_rules(case_count):
    prefixes = make_prefixes(case_count)
    decisions = (prefixes.last_activity_codes == 0).astype(int)
    explainer = PrecedentExplainer(make_subject(prefixes, decisions))
    assert {explanation.guarantee for explanation in explainer.explain_batch(prefixes, decisions)[0]} == {"unchecked"}
    assert explainer.explain_batch(prefixes[:0], decisions[:0])[0] == []


def test_decision_absent_from_the_reference_data_fails(prefixes):
    explainer = PrecedentExplainer(make_subject(prefixes, SLOW_REPLY.match_prefixes(prefixes)))
    output = explain_prefix(explainer, prefixes, end_index=5, decision=2)
    assert isinstance(output, Failed) and output.precision == 0


def test_subject_without_reference_data_is_rejected():
    with pytest.raises(InputError, match="past cases"):
        PrecedentExplainer(Subject(None, None))
