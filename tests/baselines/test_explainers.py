"""The contract of every explainer, and the ground-truth explanations of the demo log."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from support import fit_subject, make_instance

from sennbench.baselines.predictors.ngram import predict_baseline
from sennbench.evaluation.verifier import Verifier, verify_by_sampling
from sennbench.models.explainers.selector_head import CertifiedSelectorExplainer
from sennbench.models.features import Rule
from sennbench.registry import EXPLAINERS, MODELS
from sennbench.settings import Settings

pytestmark = pytest.mark.slow

PAIRS = [(name, model) for model, spec in MODELS.items() for name in spec.intrinsic_explainers]
POSTHOC_NAMES = [name for name, spec in EXPLAINERS.items() if spec.category != "intrinsic"]
PAIRS += [(name, model) for name in POSTHOC_NAMES for model in ("tax", "senn-plus", "boosted")]


@pytest.fixture(scope="module")
def get_subject(orders_dataset, orders_tax):
    @cache
    def get_subject(model):
        spec = MODELS[model]
        config = spec.list_candidates(Settings(profile="quick"))[0]
        if spec.is_resumable:
            config = replace(config, epochs=1 if spec.is_padded else min(8, spec.recipe.epochs))
        return orders_tax if model == "tax" else fit_subject(orders_dataset, config)

    return get_subject


@pytest.mark.parametrize(("name", "model"), PAIRS)
def test_explainer_is_deterministic_and_a_search_finds_the_deciding_feature(get_subject, orders_dataset, name, model):
    subject = get_subject(model)
    spec = EXPLAINERS[name]
    verifier = Verifier(subject.predictor, orders_dataset, complements=subject.complements)
    instance = make_instance(subject, orders_dataset, orders_dataset.test.ends[0])
    instance = replace(instance, reference_mask=np.random.default_rng(0).random(instance.cells.shape) < 0.3)
    original_inputs = instance.cells.copy()
    explainer = spec.build(subject)
    outputs = [explainer.explain(instance, np.random.default_rng(3)) for _ in range(2)]
    first, second = (verifier.normalize_output(output, instance) for output in outputs)
    assert first.rule == second.rule and np.array_equal(first.mask, second.mask)
    assert first.rule.match_prefixes(instance.prefix).all()
    np.testing.assert_array_equal(instance.cells, original_inputs)
    result = verifier.verify_explanation(orders_dataset.test.ends[0], first.rule, first.mask)
    if spec.category == "posthoc" or name == MODELS[model].forecast_explainer:
        assert first.rule.get_feature_mask(instance.prefix)[0, 0] and result.feature_count < 10
        assert result.empirical.agreement_count == result.empirical.match_count
        assert result.monte_carlo["observed"].is_sufficient or not spec.uses_complements
    if name == "random" and model == "tax":
        assert result.learned_input_count == np.delete(instance.reference_mask, 5, axis=1).sum()
    if name == "random" and model == "senn-plus":
        assert result.feature_count == subject.encoding.to_feature_mask(instance.reference_mask, 2).sum()


@pytest.mark.parametrize(
    ("last_activity", "row", "label"), [("Pack", 1, "activity"), ("Customer replies", -1, "since_previous")]
)
def test_certified_explanations_contain_the_true_cause(demo_dataset, demo_senn_plus, last_activity, row, label):
    rng = np.random.default_rng(0)
    encoder = demo_dataset.encoder
    is_selected = demo_dataset.test.last_activity_codes == encoder.schema.activities.index(last_activity)
    end_indices = demo_dataset.test.ends[is_selected][:100]
    instances = [make_instance(demo_senn_plus, demo_dataset, end_index) for end_index in end_indices]
    explainer = CertifiedSelectorExplainer(demo_senn_plus)
    masks = [explainer.explain(instance, rng).rule.get_feature_mask(instance.prefix) for instance in instances]
    assert np.mean([mask[row, encoder.attributes.index(label)] for mask in masks]) >= 0.95
    assert np.mean([mask.sum() for mask in masks]) <= 4
    assert np.mean([instance.predicted for instance in instances] == demo_dataset.targets[end_indices]) >= 0.95
    classify = demo_senn_plus.predictor.classes
    for instance in instances[:20]:
        positions_only = encoder.cells_of(Rule().get_feature_mask(instance.prefix))
        result = verify_by_sampling(classify, instance.cells, positions_only, demo_senn_plus.complements.observed, rng)
        assert not result.is_sufficient


def test_ngram_baseline_uses_the_context_length_that_predicts_best(orders_dataset):
    probabilities = predict_baseline(orders_dataset, orders_dataset.test)
    assert (probabilities.argmax(axis=1) == orders_dataset.targets[orders_dataset.test.ends]).all()


def test_padded_batch_of_mixed_lengths_gets_the_logits_of_single_inputs(demo_dataset):
    subject = fit_subject(demo_dataset, MODELS["tax"].recipe.with_options(learning_rate=0.005, epochs=1))
    inputs = subject.training_inputs(100)
    lengths = inputs.any(axis=2).sum(axis=1)
    assert lengths.min() < 4 and lengths.max() >= 8
    expected = np.concatenate([subject.predictor.logits(input_matrix[None]) for input_matrix in inputs])
    np.testing.assert_allclose(subject.predictor.logits(inputs), expected, atol=1e-4)
