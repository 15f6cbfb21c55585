"""The optimized networks against the reference networks, their training loop, and their stored formats."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from reference import ReferenceSenn, ReferenceTax, to_reference_key
from support import fit_checkpoint, fit_predictor

from sennbench import read_log
from sennbench.models.estimators.neural.config import PlusOptions, TaxConfig
from sennbench.models.estimators.neural.optimizer import FusedAdamW
from sennbench.models.estimators.neural.ragged import RaggedLayout
from sennbench.models.estimators.neural.segments import run_lstm_segments
from sennbench.models.estimators.neural.trainer import check_device
from sennbench.models.persistence import serialize_config
from sennbench.models.training import split_for_benchmark
from sennbench.models.utils import ParameterError, import_object
from sennbench.registry import MODELS

TAX_MODULES = "shared_1 shared_2 activity_lstm time_lstm shared_norm activity_norm time_norm activity_head time_head"
SELECTOR_MODULES = """seen centre spread log_sharpness embed_facts embed_index activity_head.0 activity_head.1
activity_head.3 time_head.0 time_head.2 event_key distance_key query.0 query.2 score_head"""
ATTENTION_MODULES = ["project.0", "project.1", "merge", "feed.0", "feed.1", "feed.3"]
STORED_MODULES = {
    "tax": TAX_MODULES.split(),
    "senn": [*TAX_MODULES.split(), "explanation_head"],
    "senn-plus": [*SELECTOR_MODULES.split(), "lstm"],
    "transformer": [*SELECTOR_MODULES.split(), *(f"attention.{name}" for name in ATTENTION_MODULES)],
}


@pytest.fixture(scope="module")
def dataset():
    """Cases of 1 to 30 events, so that a batch has several segments."""
    rng = np.random.default_rng(0)
    cases = np.repeat(np.arange(90), np.minimum(rng.geometric(0.12, 90), 30))
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.cumsum(rng.integers(1, 900, len(cases))), unit="min")
    frame = pd.DataFrame({"case": cases, "activity": rng.choice(list("abcd"), len(cases)), "timestamp": times})
    return split_for_benchmark(read_log(frame))


def create_network(dataset, name, **options):
    return import_object(MODELS[name].estimator_path).create(dataset, MODELS[name].recipe.with_options(**options))


def copy_to_reference(network):
    name = network.config.estimator_name
    arguments = () if name == "tax" else (network.config.xi, name == "senn-ste")
    reference = (ReferenceTax if name == "tax" else ReferenceSenn)(network.encoder, 0, *arguments)
    reference.load_state_dict({to_reference_key(key): value for key, value in network.state_dict().items()})
    return reference


@pytest.mark.parametrize("name", ["tax", "senn", "senn-ste"])
def test_loss_gradients_and_batch_norm_statistics_equal_the_reference(dataset, name):
    network = create_network(dataset, name, xi=1e-3, dropout=0.0, bfloat16=False)
    reference = copy_to_reference(network)
    batch = dataset.train[np.random.default_rng(0).permutation(len(dataset.train))[:70]]
    loss = network.compute_loss(dataset, batch, np.random.default_rng(5))
    inputs = dataset.encoder.encode(batch, dataset.encoder.max_length)
    noise = create_network(dataset, "senn").uniform_sampler.sample_noise(inputs.shape[:2], np.random.default_rng(5))
    times = (dataset.log.waiting_times[batch.ends] / dataset.encoder.duration_scales[1]).astype(np.float32)
    expected_loss = reference.compute_loss(*map(torch.from_numpy, (inputs, dataset.targets[batch.ends], times, noise)))
    torch.testing.assert_close(loss, expected_loss)
    (loss + expected_loss).backward()
    for key, parameter in network.named_parameters():
        expected_gradient = reference.get_parameter(to_reference_key(key)).grad
        torch.testing.assert_close(parameter.grad, expected_gradient, atol=2e-4, rtol=2e-3, msg=key)
    for key, buffer in network.named_buffers():
        if "running" in key:
            torch.testing.assert_close(buffer, reference.get_buffer(key))


def test_predictions_and_explanations_equal_the_reference(dataset):
    predictor = fit_predictor(dataset, TaxConfig(estimator_name="senn", learning_rate=0.01, xi=1e-5, epochs=1))
    reference = copy_to_reference(predictor.network).eval()
    inputs = dataset.encoder.encode(dataset.test, dataset.encoder.max_length)
    with torch.no_grad():
        logits, waiting_times, state = reference(torch.from_numpy(inputs))
        explanation = reference.compute_explanation(state)[0].numpy()
    probabilities, seconds = predictor.predict_with_waiting_times(dataset.test)
    np.testing.assert_allclose(probabilities, logits.softmax(1), atol=1e-5)
    np.testing.assert_allclose(seconds / dataset.encoder.duration_scales[1], waiting_times.clamp(min=0), atol=1e-4)
    np.testing.assert_allclose(predictor.logits(inputs[:9]), logits[:9], atol=1e-4)
    scores = predictor.compute_selector_scores(inputs[0])
    assert (scores[:, dataset.encoder.position_column] > 0).all()
    np.testing.assert_allclose(1 / (1 + np.exp(-scores[:, reference.learned_columns])), explanation, atol=1e-5)


@pytest.mark.parametrize(("name", "has_gradient"), [("senn", False), ("senn-ste", True)])
def test_faithfulness_trains_the_head_only_through_the_straight_through_mask(dataset, name, has_gradient):
    network = create_network(dataset, name, xi=0)
    network.compute_loss(dataset, dataset.train[:40], np.random.default_rng(0)).backward()
    assert bool(network.explanation_head.weight.grad.any()) == has_gradient


def test_dropout_zeroes_its_rate_and_preserves_the_mean(dataset):
    values = create_network(dataset, "tax").apply_dropout(torch.ones(100_000), np.random.default_rng(0))
    assert ((values == 0).float().mean().item(), values.mean().item()) == pytest.approx((0.2, 1), abs=0.01)


def test_ragged_sequences_end_in_the_state_of_separate_runs():
    layout = RaggedLayout.from_lengths(np.random.default_rng(0).integers(1, 20, 30))
    lstm = torch.nn.LSTM(3, 4)
    inputs = torch.rand(30, 20, 3)
    expected = torch.stack([lstm(inputs[index, :length])[0][-1] for index, length in enumerate(layout.lengths)])
    outputs = run_lstm_segments(layout.segments, lstm, inputs[layout.sequence_indices, layout.steps])
    torch.testing.assert_close(outputs[layout.last_tokens], expected)


@pytest.mark.parametrize("name", ["tax", "senn-ste", "senn-plus", "transformer"])
def test_weights_depend_on_the_seed_and_not_on_resuming(orders_dataset, name):
    dataset = replace(orders_dataset, train=orders_dataset.train[:20])
    config = MODELS[name].recipe.with_options(epochs=3, xi=0.01)
    digest = fit_checkpoint(dataset, config).weights_digest
    paused = fit_checkpoint(dataset, config, last_epoch=1)
    assert fit_checkpoint(dataset, config, resume_from=paused).weights_digest == digest
    assert fit_checkpoint(dataset, config.with_options(seed=1)).weights_digest != digest


def test_early_stopping_keeps_the_best_epoch(dataset):
    dataset = replace(dataset, train=dataset.train[:128])
    config = TaxConfig(learning_rate=0.02, patience=2, batch_size=64)
    stopped = fit_checkpoint(dataset, config)
    best_epoch = stopped.get_config(TaxConfig, tuned=True).epochs
    assert best_epoch == 1 + np.argmin([epoch.validation_loss for epoch in stopped.history])
    assert len(stopped.history) == best_epoch + 2 < config.epochs
    assert stopped.weights_digest == fit_checkpoint(dataset, config, last_epoch=best_epoch).weights_digest


def test_optimizer_equals_torch_adamw_and_skips_parameters_without_a_gradient():
    actual, expected = (torch.nn.ParameterList([torch.arange(5.0), torch.ones(2)]) for _ in range(2))
    optimizer = FusedAdamW(actual, weight_decay=0.2)
    reference = torch.optim.AdamW(expected, 0.01, weight_decay=0.2, fused=True)
    for _ in range(3):
        reference.zero_grad()
        (actual[0].sin() + expected[0].sin()).sum().backward()
        optimizer.apply_gradients(0.01)
        reference.step()
    assert all(map(torch.equal, actual, expected, strict=True))


def test_errors_name_the_parameter(orders_dataset):
    wide_dataset = replace(orders_dataset, encoder=replace(orders_dataset.encoder, max_length=7000))
    with pytest.raises(ParameterError, match=r"^model='tax' .* 70,000 cells.*senn-plus"):
        create_network(wide_dataset, "tax")
    with pytest.raises(ParameterError, match=r"^device='abacus' cannot be used"):
        check_device("abacus")


@pytest.mark.parametrize("name", ["tax", "senn-plus", "transformer"])
def test_padding_does_not_change_logits_and_gradients_reach_the_inputs(dataset, name):
    predictor = fit_predictor(replace(dataset, train=dataset.train[:128]), MODELS[name].recipe.with_options(epochs=1))
    padded = dataset.encoder.encode(dataset.test[:60], dataset.encoder.max_length)
    expected = np.concatenate([predictor.logits(predictor.encode_prefix(dataset.test[[i]])[None]) for i in range(60)])
    np.testing.assert_allclose(predictor.logits(padded), expected, atol=1e-4)
    inputs = torch.tensor(padded, requires_grad=True)
    logits = predictor.network(inputs)
    np.testing.assert_allclose(logits.detach(), expected, atol=1e-4)
    logits[:, 0].sum().backward()
    assert inputs.grad[:, -1].abs().sum(1).min() > 0


@pytest.mark.parametrize("name", STORED_MODULES)
def test_stored_weight_keys_are_those_of_released_files(orders_dataset, name):
    """The part of a key after its module's name is torch's own."""
    keys = create_network(orders_dataset, name).export_weights()
    assert {key.rpartition(".")[0] or key for key in keys} == set(STORED_MODULES[name])


def test_default_configs_serialize_to_the_released_cache_keys():
    common = {"epochs": 20, "patience": 4, "seed": 0}
    tax = {"network": "tax", "learning_rate": 0.002, "xi": 0.0, "faithfulness": 1.0, "batch_size": 256}
    assert serialize_config(TaxConfig()) == common | tax | {"anneal": False, "weight_decay": 0.0, "options": []}
    config_json = serialize_config(PlusOptions())
    assert " ".join(f"{key}={value}" for key, value in config_json.pop("options")) == (
        "hidden=64 whole_cases=0.25 explained=128 observed=0.65 unknown=0.02 swap=0.3 swap_attributes=0.1 lasso=0.001 "
        "recency=2.0 end_weight=0.75 ordered_xi=0.25 time_weight=0.3 shrink=0.002 caution=1.0"
    )
    plus = {"network": "senn-plus", "learning_rate": 0.01, "xi": 0.004, "faithfulness": 0.5, "batch_size": 512}
    assert config_json == common | plus | {"anneal": True, "weight_decay": 0.2}
