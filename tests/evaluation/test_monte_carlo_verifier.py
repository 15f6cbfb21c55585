"""The Monte Carlo test and the complement samplers, on stub models whose agreement is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sennbench.evaluation.verifier import is_sufficient, verify_by_sampling
from sennbench.models.explainers.complements import ComplementSamplers, EmpiricalSampler, UniformSampler

UNIT_SAMPLER = UniformSampler(np.ones(4, np.float32))
INPUT_MATRIX = np.array([[0, 0, 0, 0], [0.2, 0.2, 0.2, 0.2]], np.float32)


@pytest.fixture(scope="module")
def demo_sampler(demo_dataset):
    return EmpiricalSampler.fit(demo_dataset.encoder, demo_dataset.train)


def measure_agreement(classify, mask, input_matrix=INPUT_MATRIX, sampler=UNIT_SAMPLER):
    result = verify_by_sampling(classify, input_matrix, mask, sampler, np.random.default_rng(0), draw_count=4100)
    return result.agreement_count / result.draw_count


def make_mask(free_index):
    mask = np.ones(INPUT_MATRIX.shape, bool)
    mask[free_index] = False
    return mask


@pytest.mark.parametrize("threshold", [0.5, 0.9])
def test_agreement_is_the_probability_that_a_free_input_stays_below_the_threshold(threshold):
    agreement = measure_agreement(lambda inputs: inputs[:, -1, 3] > threshold, make_mask((1, 3)))
    assert agreement == pytest.approx(threshold, abs=0.03)


def test_keeping_the_only_relevant_input_always_agrees():
    assert measure_agreement(lambda inputs: inputs[:, -1, 3] > 0.5, ~make_mask((1, 3))) == 1


def test_uniform_sampler_perturbs_free_padding():
    assert measure_agreement(lambda inputs: inputs[:, 0, 0] > 0.25, make_mask((0, 0))) == pytest.approx(0.25, abs=0.03)


def test_sufficiency_requires_95_percent_agreement():
    assert is_sufficient(np.array([189, 190]), 200).tolist() == [False, True]


def test_noise_detector_passes_uniform_with_an_empty_mask_and_fails_observed(orders_dataset):
    training = orders_dataset.train
    samplers = ComplementSamplers.fit(orders_dataset.encoder, training)
    input_matrix = orders_dataset.encoder.encode(orders_dataset.test[:1], 3)[0]
    first_activity = input_matrix[1, :5].argmax()

    def classify(inputs):
        return np.where((inputs[:, -2, :5] > 0).sum(axis=1) > 1, first_activity, inputs[:, -2, :5].argmax(axis=1))

    mask = np.zeros(input_matrix.shape, bool)
    assert measure_agreement(classify, mask, input_matrix, samplers.uniform) == 1
    assert (training.lengths == 1).sum() < 100  # so all positions share one pool
    expected = (training.last_activity_codes == first_activity).mean()
    assert measure_agreement(classify, mask, input_matrix, samplers.observed) == pytest.approx(expected, abs=0.03)


@given(st.integers(0, 2000), st.floats(0, 1))
def test_observed_draws_are_valid_prefixes_that_respect_the_mask(demo_dataset, demo_sampler, index, density):
    rng = np.random.default_rng(index)
    encoder = demo_dataset.encoder
    length = demo_dataset.test.lengths[index]
    input_matrix = encoder.encode(demo_dataset.test[[index]], 10)[0]
    mask = rng.random(input_matrix.shape) < density
    draws = demo_sampler.draw(input_matrix, mask, 20, rng)
    assert draws.shape == (20, length, encoder.width)
    assert (draws == input_matrix[-length:])[:, mask[-length:]].all()
    assert (draws[..., encoder.position_column] == np.arange(1, length + 1)).all()
    one_hot = draws[..., encoder.columns[0]]
    assert np.isin(one_hot, (0, 1)).all() and (one_hot.sum(axis=2) == 1).all()


def test_observed_events_are_training_events_from_the_same_position(demo_dataset, demo_sampler):
    encoder = demo_dataset.encoder
    input_matrix = encoder.encode(demo_dataset.test[demo_dataset.test.lengths == 6][:1])[0]
    draws = demo_sampler.draw(input_matrix, np.zeros(input_matrix.shape, bool), 50, np.random.default_rng(0))
    training_rows = {row.tobytes() for row in encoder.encode_events(demo_dataset.train, demo_dataset.train.ends)}
    assert all(row.tobytes() in training_rows for row in draws.reshape(-1, encoder.width))
    assert len({row.tobytes() for row in draws[:, -1]}) > 40
