"""Anchors against the unmodified anchor-exp library."""

from dataclasses import replace

import numpy as np
import pytest
from anchor.anchor_base import AnchorBaseBeam
from support import make_instance

from sennbench.baselines.explainers.anchors import kl_lucb, tabular
from sennbench.models.estimators.neural import state_cache
from sennbench.models.explainers import DELTA, Failed
from sennbench.models.predictor import Predictor

pytestmark = pytest.mark.slow


class FunctionPredictor(Predictor):
    def __init__(self, encoder, classify):
        self.encoder = encoder
        self.classes = classify


def run_both_searches(subject, instance, seed, max_anchor_size=None):
    """Assert that both searches label the same samples and select the same inputs, and return our output."""
    explainer = tabular.AnchorsExplainer(subject, max_anchor_size)
    library = explainer.library
    classify_batches = explainer.classifier.classify
    actual_samples = []
    expected_samples = []

    def record_batches(batches):
        decisions = classify_batches(batches)
        for batch, batch_decisions in zip(batches, decisions, strict=True):
            rows = library.train[batch.row_indices]
            rows[:, batch.columns] = batch.values.T
            actual_samples.append((hash(rows.tobytes()), batch_decisions.tolist()))
        return decisions

    def record_rows(rows):
        decisions = subject.predictor.classes(rows.reshape(-1, *explainer.input_shape))
        expected_samples.append((hash(rows.tobytes()), decisions.tolist()))
        return decisions

    explainer.classifier.classify = record_batches
    output = explainer.explain(instance, np.random.default_rng(seed))
    np.random.seed(np.random.default_rng(seed).integers(2**32))
    options = {name: tabular.SETTINGS[name] for name in ("min_samples_start", "coverage_samples")}
    expected = library.explain_instance(
        instance.cells.ravel(), record_rows, DELTA, max_anchor_size=max_anchor_size, **options
    )
    assert actual_samples == expected_samples[1:-1]  # the library predicts the instance first and last
    assert np.flatnonzero(output.mask).tolist() == sorted(set(expected.features()))
    assert isinstance(output, Failed) == (expected.precision() < DELTA)
    assert not isinstance(output, Failed) or output.precision == expected.precision()
    return output


@pytest.fixture
def instance(orders_dataset, orders_tax):
    return make_instance(orders_tax, orders_dataset, orders_dataset.test.ends[0])


def replace_model(subject, classify):
    return replace(subject, predictor=FunctionPredictor(subject.encoding, classify))


def test_anchor_of_a_network_equals_the_library_anchor(orders_tax, instance):
    assert run_both_searches(orders_tax, instance, seed=1).mask.any()


def test_search_of_several_rounds_equals_the_library_search(orders_tax, instance):
    def classify(inputs):
        return (inputs == instance.cells)[:, -3:, :5].all(axis=(1, 2)).astype(int)  # the activity columns

    output = run_both_searches(replace_model(orders_tax, classify), instance, seed=0)
    assert not isinstance(output, Failed) and output.mask.sum() >= 3


def test_failed_search_reports_the_most_precise_candidate_of_the_library(orders_tax, instance):
    def classify(inputs):
        return np.isclose(inputs, instance.cells, rtol=0.5)[:, -2:, -4:].sum(axis=(1, 2)) // 7

    output = run_both_searches(replace_model(orders_tax, classify), instance, seed=0, max_anchor_size=8)
    assert isinstance(output, Failed)


def test_constant_model_gets_the_empty_anchor(orders_tax, instance):
    subject = replace_model(orders_tax, lambda inputs: np.zeros(len(inputs), int))
    assert not run_both_searches(subject, instance, seed=0).mask.any()


def test_highest_upper_bound_is_the_first_maximum_of_the_library_bounds():
    rng = np.random.default_rng(0)
    for _ in range(40):
        sample_counts = rng.choice([1, 2, 100, 101, 5000], 30)
        means = np.sort(rng.binomial(sample_counts, rng.random() ** 2) / sample_counts)
        bounds = list(map(AnchorBaseBeam.dup_bernoulli, means, 15 / sample_counts, strict=True))
        index, bound = kl_lucb.find_highest_upper_bound(means, 15 / sample_counts)
        assert (index, bound) == (np.argmax(bounds), max(bounds))


@pytest.mark.parametrize("pass_cost", [0, 80, state_cache.ACCELERATOR_PASS_COST])
def test_variants_resumed_from_cached_states_have_the_logits_of_a_full_pass(orders_tax, monkeypatch, pass_cost):
    monkeypatch.setattr(state_cache, "CPU_PASS_COST", pass_cost)
    rng = np.random.default_rng(0)
    base_inputs = orders_tax.training_inputs(50)
    lengths = orders_tax.encoding.find_event_rows(base_inputs).sum(axis=1)
    cache = state_cache.RecurrentStateCache(orders_tax.predictor.network, base_inputs, lengths, max_batch_rows=32)
    base_indices = rng.integers(len(base_inputs), size=200)
    suffix_lengths = rng.integers(base_inputs.shape[1] + 1, size=200)
    inputs = base_inputs[base_indices]
    (changed_indices,) = suffix_lengths.nonzero()
    inputs[changed_indices, -suffix_lengths[changed_indices]] += 1
    actual = cache.compute_logits(inputs, base_indices, suffix_lengths)
    np.testing.assert_allclose(actual, orders_tax.predictor.logits(inputs), atol=1e-4)
