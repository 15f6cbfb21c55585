"""The rule tree recovers planted rules, and its explanations are proofs."""

import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import fit_checkpoint, fit_predictor, fit_subject, make_instance
from synthetic_logs import make_cyclic_log, make_interacting_log, make_log, make_planted_log

from sennbench import Among, Count, FactAt, Length, Rule, Within
from sennbench.evaluation.verifier import Verifier
from sennbench.models.estimators.rule_tree.abductive_explainer import AbductiveExplainer
from sennbench.models.estimators.rule_tree.config import RuleTreeConfig
from sennbench.models.features import CategoricalFeature, Prefixes, TabularEncoder
from sennbench.models.features.prefix_features import parse_prefix_feature
from sennbench.models.features.types.temporal import SecondsFeature
from sennbench.models.survival import CaseCompletionModel
from sennbench.models.tasks import parse_task
from sennbench.models.training import build_full_dataset, split_for_benchmark
from sennbench.presentation.rule_text import format_rule
from sennbench.presentation.tasks import get_presenter

CONFIG = RuleTreeConfig()
UNREGULARIZED_CONFIG = CONFIG.with_options(price=1e-6, narrow_price=0, leaf_penalty=0).with_options(
    noise_penalty=0, min_leaf_weight=1, prior_weight=0.1, new_feature_factor=1, narrowing_factor=1
)


def explain_prefixes(subject, prefixes):
    explanations, indices = AbductiveExplainer(subject).explain_batch(prefixes, subject.predictor.decide(prefixes))
    return [explanations[index].rule for index in indices]


def select_test_prefixes(dataset, last_activity):
    return dataset.test[dataset.test.last_activity_codes == dataset.test.schema.activity.code_by_name[last_activity]]


def format_decisions_and_rules(subject, prefixes):
    names = get_presenter(subject.predictor.task).decision_names
    pairs = zip(subject.predictor.decide(prefixes), explain_prefixes(subject, prefixes), strict=True)
    return {(names[decision], format_rule(rule, prefixes.schema)) for decision, rule in pairs}


def make_random_prefixes(schema, count, rng):
    """Return arbitrary events, whose numbers lie at or just below a threshold."""
    lengths = rng.choice([1, 2, 3, 4, 5, 6, 8, 14], count)

    def draw_values(feature):
        if isinstance(feature, CategoricalFeature):
            choices = [*range(len(feature.names))] + [*range(feature.frequent_count)] * (len(feature.names) // 5)
        else:
            lowest = 0 if isinstance(feature, SecondsFeature) else -1e9
            choices = [lowest, *feature.edges, *map(feature.get_previous_value, feature.edges)]
        missing_count = len(choices) // 5 if feature.source == "attribute" else 0
        return rng.choice(choices + [np.nan] * missing_count, lengths.sum())

    return Prefixes.from_cases(schema, np.array(list(map(draw_values, schema.features)), float).T, lengths)


@cache
def fit_unregularized(task_spec):
    dataset = split_for_benchmark(make_interacting_log(), parse_task(task_spec))
    return dataset, fit_subject(dataset, UNREGULARIZED_CONFIG)


@pytest.mark.parametrize("task_spec", ["next-activity", "remaining-time"])
@given(seed=st.integers(0, 2**32))
def test_every_prefix_that_matches_a_rule_gets_its_decision(task_spec, seed):
    dataset, subject = fit_unregularized(task_spec)
    prefixes = make_random_prefixes(dataset.test.schema, 3000, np.random.default_rng(seed))
    decisions = dataset.task.decision_rule.decide(subject.predictor.predict_proba(prefixes))
    for index, rule in enumerate(explain_prefixes(subject, prefixes[:25])):
        is_match = rule.match_prefixes(prefixes)
        assert is_match[index] and (decisions[is_match] == decisions[index]).all()
        assert rule.size <= 7 and len({condition.feature for condition in rule.conditions}) == rule.size


def test_rules_negate_only_attributes_and_do_not_depend_on_the_batch():
    dataset, subject = fit_unregularized("next-activity")
    schema = dataset.test.schema
    rules = explain_prefixes(subject, dataset.test)
    conditions = {condition for rule in rules for condition in rule.conditions}
    assert max(rule.size for rule in rules) == 7
    assert {c.feature.name for c in conditions if isinstance(c, Among) and None in c.names} == {"size", "team"}
    assert {c.feature.name for c in conditions if (c.negated if isinstance(c, Among) else c.or_missing)} == {"team"}
    assert all(Rule.from_json(rule.to_json(schema), schema) == rule for rule in set(rules))
    explainer = AbductiveExplainer(subject)
    instances = [make_instance(subject, dataset, end_index) for end_index in dataset.test.ends[::9]]
    assert [explainer.explain(instance, None).rule for instance in instances] == rules[::9]


def test_every_condition_is_necessary():
    dataset = split_for_benchmark(make_planted_log("step"))
    subject = fit_subject(dataset, CONFIG)
    prefixes = make_random_prefixes(dataset.test.schema, 20_000, np.random.default_rng(0))
    decisions = subject.predictor.decide(prefixes)
    rules = set(explain_prefixes(subject, dataset.test))
    assert max(rule.size for rule in rules) > 1
    for rule in rules:
        for omitted in rule.conditions:
            shorter_rule = Rule.from_conditions(set(rule.conditions) - {omitted})
            assert len(set(decisions[shorter_rule.match_prefixes(prefixes)])) > 1


def test_verifier_finds_proofs_sufficient():
    dataset, subject = fit_unregularized("next-activity")
    verifier = Verifier(subject.predictor, dataset)
    explainer = AbductiveExplainer(subject)
    for end_index in dataset.test.ends[:200:20]:
        instance = make_instance(subject, dataset, end_index)
        explanation = verifier.normalize_output(explainer.explain(instance, None), instance)
        results = verifier.verify_explanation(end_index, explanation.rule, explanation.mask).monte_carlo
        assert all(result.agreement_count == result.draw_count for result in results.values())


def test_both_planted_rules_of_the_demo_are_recovered(demo_dataset):
    subject = fit_subject(demo_dataset, CONFIG)
    assert format_decisions_and_rules(subject, select_test_prefixes(demo_dataset, "Customer replies")) == {
        ("Charge late fee", 'the latest event is "Customer replies" and it came after 3 days or more'),
        ("Close", 'the latest event is "Customer replies" and it came after less than 3 days'),
    }
    assert format_decisions_and_rules(subject, select_test_prefixes(demo_dataset, "Pack")) == {
        ("Ship by air", 'the latest event is "Pack" and "Express order" has happened'),
        ("Ship by road", 'the latest event is "Pack" and "Express order" has not happened'),
    }


def test_majority_decision_is_not_explained_by_last_activity_alone():
    rng = np.random.default_rng(0)
    paths = [("Expert work", "Escalate") if expert else ("Standard work", "Close") for expert in rng.random(300) < 0.25]
    cases = [["Open", *[work] * 6, "Review", end] for work, end in paths]
    dataset = split_for_benchmark(make_log([([(name, rng.exponential(3)) for name in case], {}) for case in cases]))
    assert format_decisions_and_rules(fit_subject(dataset, CONFIG), select_test_prefixes(dataset, "Review")) == {
        ("Close", 'the latest event is "Review" and "Expert work" has not happened'),
        ("Escalate", 'the latest event is "Review" and "Expert work" has happened'),
    }


@pytest.mark.parametrize(
    ("cause", "task_spec", "expected"),
    [
        ("amount", "reaches:Reject", Within(FactAt("attribute", -1, "amount"), 500)),
        ("step", "reaches:Reject", Within(Count("Check"), below=1)),
        ("wait", "reaches:Reject", Within(FactAt("since_previous"), 2 * 86_400)),
        ("amount", "remaining-time", Within(FactAt("attribute", -1, "amount"), 500)),
    ],
)
def test_planted_cause_is_recovered(cause, task_spec, expected):
    dataset = split_for_benchmark(make_planted_log(cause), parse_task(task_spec))
    subject = fit_subject(dataset, CONFIG)
    assessed = select_test_prefixes(dataset, "Assess")
    affected = assessed[Rule((expected,)).match_prefixes(assessed)]
    bounds = pytest.approx((expected.low, expected.below), rel=0.03)  # noise can select the adjacent round threshold

    def has_cause(rule):
        return any(c.feature == expected.feature and (c.low, c.below) == bounds for c in rule.conditions)

    assert np.mean([has_cause(rule) for rule in explain_prefixes(subject, affected)]) >= 0.95
    if dataset.task.class_count == 2:
        assert subject.predictor.predict_proba(affected)[:, 1].mean() == pytest.approx(0.85, abs=0.07)


def test_rule_matches_unseen_category_and_bounds_length_of_short_prefix():
    dataset, subject = fit_unregularized("next-activity")
    log = make_log([([("brand new", 0)], {"size": 3.5, "team": "unheard of"})], ["size", "team"])
    prefixes = Prefixes.from_log(dataset.test.schema, log)
    (rule,) = explain_prefixes(subject, prefixes)
    assert rule.match_prefixes(prefixes).all() and "team" in format_rule(rule, prefixes.schema)
    assert Within(Length(), below=2) in rule.conditions


def test_one_exceptional_category_among_many_gives_two_rules():
    teams = [f"team {number}" for number in np.random.default_rng(0).integers(40, size=900)]
    outcomes = ["Escalate" if team == "team 7" else "Close" for team in teams]
    cases = [
        ([("Open", 1), ("Review", 1), (end, 1)], {"team": team}) for team, end in zip(teams, outcomes, strict=True)
    ]
    dataset = split_for_benchmark(make_log(cases, ["team"]))
    assert format_decisions_and_rules(fit_subject(dataset, CONFIG), select_test_prefixes(dataset, "Review")) == {
        ("Close", 'the latest event is "Review" and team is not "team 7"'),
        ("Escalate", 'the latest event is "Review" and team is "team 7"'),
    }


def test_minimal_log_with_one_activity_and_no_timestamps():
    log = replace(make_log([([("step", 1)] * 3, {})] * 15), timestamps=None)
    dataset = build_full_dataset(CaseCompletionModel(log, assume_completed=True), parse_task("next-activity"))
    assert format_decisions_and_rules(fit_subject(dataset, CONFIG), dataset.train) == {
        ("step", "the case has at most 2 events"),
        ("(end of case)", 'the third-latest event is "step"'),
    }


def test_hundreds_of_activities_are_distinguished():
    dataset = split_for_benchmark(make_cyclic_log(300, 1500))
    unfinished = dataset.test[dataset.test.lengths < 6]
    assert (fit_predictor(dataset, CONFIG).decide(unfinished) == dataset.targets[unfinished.ends]).mean() > 0.95


def test_fit_is_deterministic_and_explaining_imports_no_large_library(tmp_path):
    dataset = split_for_benchmark(make_planted_log("amount", 300), parse_task("reaches:Reject"))
    checkpoint = fit_checkpoint(dataset, CONFIG.with_options(max_prefixes=400))
    assert checkpoint.weights_digest == fit_checkpoint(dataset, checkpoint.get_config(RuleTreeConfig)).weights_digest
    checkpoint.save(tmp_path / "model")
    program = """if True:
        import pathlib, sys, types, numpy
        from sennbench.models.persistence import Checkpoint
        from sennbench.models.estimators.rule_tree.abductive_explainer import AbductiveExplainer, RuleTreeEstimator
        model = RuleTreeEstimator(Checkpoint.load(pathlib.Path(sys.argv[1])))
        prefix = model.encoder.decode(numpy.ones((1, 2, model.encoder.width)))
        AbductiveExplainer(types.SimpleNamespace(predictor=model)).explain_batch(prefix, model.decide(prefix))
        print(*{"lightgbm", "scipy", "sklearn", "torch"} & set(sys.modules))
    """
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path / "model"], text=True) == "\n"


def test_tabular_encoder_matches_its_features(demo_dataset, monkeypatch):
    monkeypatch.setattr("sennbench.models.features.tabular_encoder.ELEMENTS_PER_BATCH", 1000)
    prefixes = demo_dataset.test[np.random.default_rng(0).choice(len(demo_dataset.test), 200)]
    features = [parse_prefix_feature(feature.to_json()) for feature in TabularEncoder.fit(demo_dataset.train).features]
    encoder = TabularEncoder(prefixes.schema, tuple(features))
    values = [feature.compute_values(prefixes) for feature in features]
    np.testing.assert_array_equal(encoder.compute_values(prefixes).T, values)
    bins = [value_type.to_bins(column) for value_type, column in zip(encoder.value_types, values, strict=True)]
    np.testing.assert_array_equal(encoder.compute_bins(prefixes).T, bins)


def test_large_log_is_subsampled_by_whole_cases(demo_dataset):
    prefixes = Prefixes.from_log(demo_dataset.train.schema, demo_dataset.log)
    sample = prefixes.subsample_cases(1000, seed=0)
    kept_counts = np.bincount(sample.case_indices, minlength=len(demo_dataset.log.case_ids))
    assert len(sample) == 1000 and ((kept_counts > 0) & (kept_counts < demo_dataset.log.lengths)).sum() <= 1
    assert sample.case_indices.mean() == pytest.approx(prefixes.case_indices.mean(), rel=0.2)
