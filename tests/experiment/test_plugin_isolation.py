"""What a user's model or explainer can read and modify, and the contract check."""

import copy

import numpy as np
import pytest

from sennbench import Among, FactAt, Rule
from sennbench.baselines.predictors.sklearn_adapter import SklearnAdapter, fit_custom_model
from sennbench.experiment import worker_tasks
from sennbench.models.training import EstimatorConfig
from sennbench.registry import MODELS, ExplainerSpec, plugins
from sennbench.testing import check_explainer


class RecordingModel:
    """Keeps a copy of each input, and then overwrites the original."""

    def fit(self, prefixes, labels):
        self.class_count = labels.max() + 1
        self.inputs = []
        self.predict_proba(prefixes)

    def predict_proba(self, prefixes):
        self.inputs.append(copy.deepcopy(prefixes))
        for array in (prefixes.values, prefixes.positions, prefixes.event_case_indices, prefixes.ends):
            array[...] = 0
        return np.ones((len(prefixes), self.class_count))


def test_model_gets_copies_that_end_at_the_prefix_and_no_longer_prefix_before_a_shorter(orders_dataset):
    dataset = copy.deepcopy(orders_dataset)
    config = EstimatorConfig(estimator_name="recording")
    predictor = SklearnAdapter(
        fit_custom_model(RecordingModel(), "recording", dataset, config, plugins.pickle_by_value)
    )
    predictor.predict_proba(dataset.test)
    training, *batches = predictor.model.inputs
    assert training.activities() == dataset.train.activities()
    assert len(training.values) == dataset.train.select_longest_per_case().lengths.sum()
    assert [set(batch.lengths) for batch in batches] == [{2}, {3}]
    for batch in batches:
        assert batch.activities() == dataset.test[dataset.test.lengths == batch.lengths[0]].activities()
        assert len(batch.values) == batch.lengths.sum()
    for name in ("values", "positions", "event_case_indices", "ends"):
        np.testing.assert_array_equal(getattr(dataset.test, name), getattr(orders_dataset.test, name))


class EmptyRuleExplainer:
    def __init__(self, subject):
        self.subject = subject

    def explain(self, instance, rng):
        return Rule()


class InspectingExplainer(EmptyRuleExplainer):
    def explain(self, instance, rng):
        for array in (instance.prefix.values, instance.prefix.positions):
            assert len(array if array.base is None else array.base) == instance.length
        captured = [cell.cell_contents for cell in self.subject.training_inputs.__closure__]
        assert not any(hasattr(item, "labels") for item in captured)
        return Rule()


class MutatingExplainer(EmptyRuleExplainer):
    def explain(self, instance, rng):
        self.subject.predictor.classes = lambda inputs: np.full(len(inputs), instance.predicted)
        self.subject.complements.observed.background[:] = instance.prefix.values[-1]
        self.subject.complements.uniform.column_maxima[:] = 0
        self.subject.past.prefixes.values[:] = 0
        instance.prefix.values[:] = 0
        return Rule()


class FalseRuleExplainer(EmptyRuleExplainer):
    def explain(self, instance, rng):
        instance.prefix.values[-1, 0] = instance.prefix.schema.activity.code_by_name["small"]
        return Rule((Among(FactAt("activity"), ("small",)),))


class UnseededExplainer(EmptyRuleExplainer):
    def explain(self, instance, rng):
        return np.random.default_rng().random(instance.cells.shape) < 0.5


class WrongShapeExplainer(EmptyRuleExplainer):
    def explain(self, instance, rng):
        return np.ones(7, bool)


@pytest.mark.parametrize("explainer", [InspectingExplainer, MutatingExplainer])
def test_explainer_reaches_no_later_event_and_no_state_of_the_verifier(orders_dataset, explainer):
    expected = check_explainer(EmptyRuleExplainer, log=orders_dataset.log)
    assert len(expected) == 20 and expected["agreeing_observed"].max() < 190
    assert check_explainer(explainer, log=orders_dataset.log).equals(expected)


def test_generator_of_an_explainer_does_not_reveal_the_seed_of_the_verifier(orders_dataset):
    class SeedReadingExplainer(EmptyRuleExplainer):
        def explain(self, instance, rng):
            raise RuntimeError(np.size(rng.bit_generator.seed_seq.entropy))

    spec = MODELS["rules"]
    model = worker_tasks.FittedModel(orders_dataset, spec, spec.fit(orders_dataset, spec.recipe))
    explainer = ExplainerSpec("seed", plugins.pack_plugin(SeedReadingExplainer, "method", "seed"))
    with pytest.raises(RuntimeError, match=r"^1$"):
        worker_tasks.set_up_explanation(model, explainer)((orders_dataset.test.ends[0], None))


@pytest.mark.parametrize(
    ("explainer", "message"),
    [
        (FalseRuleExplainer, "does not match the rule"),
        (UnseededExplainer, "a second call gave another output"),
        (WrongShapeExplainer, r"shape \(7,\)"),
    ],
)
def test_contract_check_names_the_violation_and_the_prefix(orders_dataset, explainer, message):
    with pytest.raises(AssertionError, match=f"{explainer.__name__}, on the prefix .*'check'.*{message}"):
        check_explainer(explainer, log=orders_dataset.log)
