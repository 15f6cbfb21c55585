"""The verification of rules, and the certified search that must pass it, on stub models."""

from dataclasses import replace

import numpy as np
import pytest
from stub_models import StubPredictor
from support import fit_subject, make_instance
from synthetic_logs import make_experts_frame

from sennbench import read_log
from sennbench.baselines.explainers.anchors.conditions import convert_threshold
from sennbench.baselines.explainers.greedy import GreedyExplainer
from sennbench.evaluation.verifier import Verifier
from sennbench.models.data import HOUR
from sennbench.models.estimators.neural.config import PlusOptions
from sennbench.models.explainers import SamplingConstraints, Subject, certified_search
from sennbench.models.explainers.selector_head import CertifiedSelectorExplainer
from sennbench.models.features import Among, Count, FactAt, Length, Rule, Within
from sennbench.models.training import split_for_benchmark
from sennbench.presentation.rule_text import format_rule

WAITING_TIME = FactAt("since_previous")
IS_REVIEW = Among(FactAt("activity"), ("Review",))


@pytest.fixture(scope="module")
def dataset():
    return split_for_benchmark(read_log(make_experts_frame()))


@pytest.fixture(scope="module")
def review_ends(dataset):
    """The test prefixes that Close follows."""
    return dataset.test.ends[dataset.targets[dataset.test.ends] == dataset.task.activities.index("Close")]


@pytest.fixture(scope="module")
def adversary(dataset):
    """A model that escalates only if all six events are expert work, which independent draws almost never produce."""
    predictor = StubPredictor(dataset.encoder, lambda prefixes: Count("Expert work").compute_values(prefixes) == 6)
    return Subject.from_dataset(predictor, dataset)


@pytest.fixture(scope="module")
def verifier(adversary, dataset):
    return Verifier(adversary.predictor, dataset, complements=adversary.complements)


@pytest.fixture(scope="module")
def threshold_model(dataset):
    return StubPredictor(dataset.encoder, lambda prefixes: WAITING_TIME.compute_values(prefixes) >= 6 * HOUR)


def test_adversary_passes_both_monte_carlo_tests_and_fails_the_empirical_test(verifier, dataset, review_ends):
    result = verifier.verify_explanation(review_ends[0], Rule((IS_REVIEW,)))
    assert all(sampled.is_sufficient for sampled in result.monte_carlo.values())
    expected = {"real_meeting": 199, "real_agreeing": len(review_ends) - 1, "real_prefixes": 200}
    assert expected.items() <= result.to_record_columns().items()
    assert result.empirical.is_testable and not result.empirical.is_sufficient


def test_correct_rule_is_sufficient_and_narrow_rule_is_not_testable(verifier, dataset, review_ends):
    conditions = (IS_REVIEW, Within(Count("Expert work"), below=1))
    assert verifier.verify_explanation(review_ends[0], Rule(conditions)).empirical.is_sufficient
    seconds = dataset.test.values[review_ends[0], 2]
    narrow_rule = Rule((*conditions, Within(WAITING_TIME, seconds, seconds + 1)))
    result = verifier.verify_explanation(review_ends[0], narrow_rule).empirical
    assert result.match_count == 0  # the instance's case is excluded
    assert not result.is_testable and not result.is_sufficient


def test_interval_is_resampled_within_its_bounds_so_a_too_wide_one_fails(threshold_model, dataset):
    verifier = Verifier(threshold_model, dataset)
    end_index = dataset.test.ends[WAITING_TIME.compute_values(dataset.test) < HOUR][0]
    rules = [Rule((Within(WAITING_TIME, below=hours * HOUR),)) for hours in (6, 12)]
    exact, too_wide = (verifier.verify_explanation(end_index, rule).monte_carlo for rule in rules)
    assert [result.agreement_count for result in exact.values()] == [200, 200]
    assert too_wide["uniform"].agreement_count == pytest.approx(100, abs=25) and not too_wide["observed"].is_sufficient


@pytest.mark.parametrize(
    "condition",
    [
        Within(Count("Expert work"), below=1),
        Within(Count("Standard work"), low=6),
        Among(FactAt("activity", 3), ("Expert work", "Open"), negated=True),
        Among(FactAt("activity", -2), ("Standard work", "Review")),
        Within(FactAt("since_start", -3), low=1),
    ],
)
def test_every_draw_matches_the_rule_and_the_draws_differ(adversary, dataset, review_ends, condition):
    rule = Rule((condition,))
    instance = make_instance(adversary, dataset, review_ends[0])
    constraints = SamplingConstraints.from_rule(rule, instance, adversary.complements)
    for sampler in (adversary.complements.uniform, adversary.complements.observed):
        draws = adversary.encoding.decode(
            constraints.draw_inputs(instance.cells, sampler, 50, np.random.default_rng(0))[0]
        )
        assert rule.match_prefixes(draws).all() and len(set(WAITING_TIME.compute_values(draws))) > 40


def test_bare_mask_is_normalized_to_its_length_categories_and_exact_numbers(adversary, verifier, dataset, review_ends):
    instance = make_instance(adversary, dataset, review_ends[0])
    mask = np.zeros((8, 5), bool)
    mask[-1, [0, 3]] = True
    input_mask = dataset.encoder.cells_of(mask)  # keeps the positions, and so states the length
    activity, time_of_day, length = verifier.normalize_output(input_mask, instance).rule.conditions
    assert verifier.normalize_output(mask, instance).rule == Rule((activity, time_of_day))
    assert (activity, length) == (IS_REVIEW, Within(Length(), 8, 9))
    assert time_of_day.low == instance.prefix.values[-1, 3] == pytest.approx(time_of_day.below, abs=1e-5)
    with pytest.raises(ValueError, match="does not match the rule"):
        verifier.normalize_output(Rule((Within(Length(), below=3),)), instance)


def test_anchor_conditions_on_prefixes_equal_their_thresholds_on_padded_inputs(dataset):
    prefixes = dataset.test[:300]
    inputs = dataset.encoder.encode(prefixes, dataset.encoder.max_length)
    for lag, column, is_above in np.ndindex(4, dataset.encoder.width, 2):
        values = inputs[:, -1 - lag, column]
        threshold = 0.5 if column < dataset.encoder.position_column else float(np.quantile(values, 0.6, method="lower"))
        rule = Rule((convert_threshold(dataset.encoder, lag, column, bool(is_above), threshold),))
        np.testing.assert_array_equal(rule.match_prefixes(prefixes), (values > threshold) == is_above)


def find_rules(explainer, dataset, end_indices):
    rng = np.random.default_rng(0)
    return [explainer.explain(make_instance(explainer.subject, dataset, end), rng).rule for end in end_indices]


def test_search_widens_an_interval_to_the_threshold_of_the_model(threshold_model, dataset):
    end_indices = dataset.test.ends[WAITING_TIME.compute_values(dataset.test) > 10 * HOUR][:10]
    rules = find_rules(GreedyExplainer(Subject.from_dataset(threshold_model, dataset)), dataset, end_indices)
    assert set(rules) == {Rule((Within(WAITING_TIME, low=6 * HOUR),))}
    assert format_rule(rules[0], dataset.test.schema) == "the latest event came after 6 h or more"


def test_search_keeps_the_length_range_that_the_model_reads(dataset):
    cause = Rule((Within(Length(), 3, 6),))
    subject = Subject.from_dataset(StubPredictor(dataset.encoder, cause.match_prefixes), dataset)
    assert find_rules(GreedyExplainer(subject), dataset, dataset.test.ends[dataset.test.lengths == 4][:1]) == [cause]


@pytest.fixture
def peeling_explainer(dataset, monkeypatch):
    """An explainer of a model that reads one count. Every rule is below its support target, so it always peels."""
    monkeypatch.setattr(certified_search, "TARGET_SUPPORT", np.inf)
    cause = Rule((Within(Count("Expert work"), low=2),))
    return GreedyExplainer(Subject.from_dataset(StubPredictor(dataset.encoder, cause.match_prefixes), dataset))


def find_expert_ends(dataset):
    return dataset.test.ends[(Count("Expert work").compute_values(dataset.test) == 6) & (dataset.test.lengths == 8)][:3]


def test_peeling_replaces_the_activities_of_single_events_by_a_count(peeling_explainer, dataset):
    rules = find_rules(peeling_explainer, dataset, find_expert_ends(dataset))
    assert set(rules) == {Rule((Within(Count("Expert work"), low=2),))}


def test_peeled_rule_is_returned_only_if_it_is_certified(peeling_explainer, dataset, monkeypatch):
    """The peeler proposes the empty rule, which has the highest support and is not sufficient."""
    monkeypatch.setattr(certified_search.RulePeeler, "add_conditions", lambda *_: [])
    end_indices = find_expert_ends(dataset)
    verifier = Verifier(peeling_explainer.subject.predictor, dataset)
    for end_index, rule in zip(end_indices, find_rules(peeling_explainer, dataset, end_indices), strict=True):
        assert all(result.is_sufficient for result in verifier.verify_explanation(end_index, rule).monte_carlo.values())
    assert len(end_indices)


def measure_empirical_pass_rate(explainer, dataset, end_indices):
    verifier = Verifier(explainer.subject.predictor, dataset, draw_count=1)
    results = map(verifier.verify_explanation, end_indices, find_rules(explainer, dataset, end_indices), strict=True)
    return np.mean([result.empirical.is_sufficient for result in results])


def test_search_needs_the_reference_data_to_detect_the_adversary(adversary, dataset, review_ends):
    assert measure_empirical_pass_rate(GreedyExplainer(adversary), dataset, review_ends[:20]) == 1
    assert measure_empirical_pass_rate(GreedyExplainer(replace(adversary, past=None)), dataset, review_ends[:20]) < 0.5


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_senn_plus_verified_passes_the_empirical_test(dataset, review_ends, seed):
    explainer = CertifiedSelectorExplainer(fit_subject(dataset, PlusOptions(seed=seed, epochs=10)))
    assert measure_empirical_pass_rate(explainer, dataset, review_ends[:20]) >= 0.95
