"""The mask search and rule refinement, on stub models whose true agreement is known."""

import numpy as np
import pytest
from scipy.stats import binom
from stub_models import StubPredictor

from sennbench.models import features
from sennbench.models.explainers import Instance, MaskSearch, Subject, certified_search, mask_search, rank_by_score
from sennbench.models.explainers.complements import ComplementSamplers, EmpiricalSampler, UniformSampler
from sennbench.models.explainers.rule_refinement import refine_rule
from sennbench.models.features import Among, FactAt, Prefixes, Rule, Schema, Within

# One activity, and four time features whose inputs equal their values.
ACTIVITY = features.ActivityFeature("activity", names=("a",), frequent_count=1)
TIME_SOURCES = ("since_start", "since_previous", "time_of_day", "weekday")
SCHEMA = Schema((ACTIVITY, *(features.DurationFeature(source, edges=(0.25, 0.5, 0.75)) for source in TIME_SOURCES)))
BACKGROUND = np.random.default_rng(0).permuted(np.tile(np.arange(10_000)[:, None] / 10_000, 5), axis=0)
BACKGROUND[:, 0] = 0


def make_problem(is_flip, length):
    """Every time input is uniform from 0 to 1 under both complements, and 0 in the instance."""
    encoder = features.SequenceEncoder(SCHEMA, 1)
    observed = EmpiricalSampler(encoder, BACKGROUND.copy(), np.array([0, 10_000]))
    predictor = StubPredictor(encoder, decide_inputs=lambda inputs: is_flip(inputs[..., 2:]))
    prefix = Prefixes.from_cases(SCHEMA, np.zeros((length, 5)), np.array([length]))
    subject = Subject(predictor, ComplementSamplers(UniformSampler(np.ones(6, np.float32)), observed))
    return subject, Instance.from_prefix(predictor, prefix, length - 1)


def find_mask(subject, instance, seed=0, start_full=False):
    search = MaskSearch(subject, instance, np.random.default_rng(seed))
    search.mask[:] = start_full
    return search.find_mask(rank_by_score(np.zeros(search.mask.shape)))


def measure_false_acceptance_rate(run_count):
    """Every mask without one particular feature has an agreement of 0.949, and that feature is ranked last."""
    subject, instance = make_problem(lambda times: times[:, 0, 0] > 0.949, length=3)
    subject.complements.observed.background[:] = 0  # the worst case: only one complement can cause a flip
    return np.mean([not find_mask(subject, instance, seed)[0, 1] for seed in range(run_count)])


@pytest.mark.parametrize("max_flip_count", [mask_search.MAX_FLIP_COUNT, certified_search.MAX_PEELED_FLIP_COUNT])
def test_false_acceptance_probabilities_sum_to_less_than_one_percent(max_flip_count):
    draw_counts = [mask_search.compute_certification_size(attempt, max_flip_count) for attempt in range(1, 60)]
    assert 0.005 < binom.cdf(max_flip_count, draw_counts, 0.05).sum() < 0.01


def test_mask_just_below_delta_is_rarely_certified_despite_repeated_testing():
    assert measure_false_acceptance_rate(1000) <= 0.01


def test_mask_just_below_delta_is_often_accepted_without_certification(monkeypatch):
    monkeypatch.setattr(MaskSearch, "_certify_mask", lambda _: True)
    assert measure_false_acceptance_rate(100) > 0.1


@pytest.mark.parametrize("start_full", [False, True])
def test_search_finds_exactly_the_relevant_features(start_full):
    subject, instance = make_problem(lambda times: (times[:, 1, 2] > 0.5) | (times[:, 9, 0] > 0.7), length=12)
    assert np.argwhere(find_mask(subject, instance, start_full=start_full)).tolist() == [[1, 3], [9, 1]]


def test_constant_decision_gets_an_empty_mask():
    assert not find_mask(*make_problem(lambda times: times[:, 0, 0] > 2, length=2)).any()


def test_not_missing_condition_is_refined_to_an_interval():
    schema = Schema((ACTIVITY, features.NumericFeature("attribute", "amount", edges=(10, 100))))
    amount = FactAt("attribute", name="amount")
    prefix = Prefixes.from_cases(schema, np.array([[0, 5.0]]), np.array([1]))
    values = np.array([[3.0], [50], [200], [300]])
    refined = refine_rule(
        Rule((Among(amount, (None,), negated=True),)), prefix, [amount], values, values[:, 0] > 100, 0
    )
    assert refined == Rule((Within(amount, below=100),))
