"""The losses and augmentations of senn-plus's training."""

import numpy as np
import pandas as pd
import pytest
import torch
from support import fit_predictor
from torch.nn import functional as F

from sennbench import read_log
from sennbench.models.estimators.neural.augmentation import BatchAugmenter
from sennbench.models.estimators.neural.config import PlusOptions
from sennbench.models.estimators.neural.ragged import PackedPrefixes
from sennbench.models.estimators.neural.senn_plus import compute_ordinal_loss
from sennbench.models.tasks import parse_task
from sennbench.models.training import split_for_benchmark


@pytest.fixture(scope="module")
def ticket_frame():
    """Open, six standard or expert work events, Review, then Close or Escalate. `desk` is noise."""
    rng = np.random.default_rng(0)
    rows = []
    for case in range(400):
        work, outcome = ("Expert work", "Escalate") if rng.random() < 0.25 else ("Standard work", "Close")
        hours = 50 * case + np.cumsum(rng.integers(1, 30, 9))
        desk = f"desk {rng.integers(20)}"
        activities = ["Open", *[work] * 6, "Review", outcome]
        rows += [(case, activity, hour, desk, work[0]) for activity, hour in zip(activities, hours, strict=True)]
    frame = pd.DataFrame(rows, columns=["case", "activity", "timestamp", "desk", "tier"])
    return frame.assign(timestamp=pd.Timestamp("2024-01-01") + pd.to_timedelta(frame["timestamp"], unit="h"))


def test_ordinal_loss_of_two_classes_is_the_cross_entropy():
    arguments = (torch.tensor([[0.3, -1.0], [90.0, -90.0]]), torch.tensor([[0.2, 0.8], [0.0, 1.0]]))
    torch.testing.assert_close(compute_ordinal_loss(*arguments), F.cross_entropy(*arguments, reduction="none"))


def test_ordinal_loss_grows_with_class_distance_and_is_minimal_at_the_true_probabilities():
    assert (compute_ordinal_loss(5 * torch.eye(4), torch.eye(4)[[0] * 4]).diff() > 0).all()
    probabilities = torch.tensor([[0.1, 0.5, 0.15, 0.25]])
    logits = probabilities.log().requires_grad_()
    compute_ordinal_loss(logits, probabilities).backward()
    torch.testing.assert_close(logits.grad, torch.zeros(1, 4))


@pytest.mark.parametrize("rate", [0, 0.25, 1])
def test_whole_prefix_rate_of_the_complements_are_training_prefixes(ticket_frame, rate):
    dataset = split_for_benchmark(read_log(ticket_frame))
    prefixes = dataset.train[np.tile(np.flatnonzero(dataset.train.lengths == 8), 4)]
    layout = PackedPrefixes(prefixes).layout
    augmenter = BatchAugmenter(dataset, PlusOptions(whole_prefix_rate=rate))
    inputs = augmenter.sample_complements(layout, np.random.default_rng(0))
    training_inputs = {matrix.tobytes() for matrix in dataset.encoder.encode(prefixes)}
    is_whole = [matrix.tobytes() in training_inputs for matrix in inputs[layout.token_grid]]
    assert np.mean(is_whole) == pytest.approx(rate, abs=0.04)


def test_mask_for_close_selects_a_work_event(ticket_frame):
    """Against independent events alone, the network learns to close every mixed case, and selects only Review."""
    dataset = split_for_benchmark(read_log(ticket_frame))
    predictor = fit_predictor(dataset, PlusOptions(epochs=10))
    prefixes = dataset.test[dataset.labels[dataset.test.ends] == dataset.log.activities.index("Close")]
    scores = np.array([predictor.compute_selector_scores(matrix) for matrix in dataset.encoder.encode(prefixes)])
    assert (scores[:, 1:7, 0] >= 0).any(axis=1).mean() > 0.9


@pytest.mark.parametrize(("task_spec", "is_preserved"), [("next-activity", False), ("remaining-time", True)])
def test_augmentation_preserves_since_start_only_for_delayed_labels(ticket_frame, task_spec, is_preserved):
    dataset = split_for_benchmark(read_log(ticket_frame), parse_task(task_spec))
    cases = PackedPrefixes(dataset.train.select_longest_per_case())
    inputs = dataset.encoder.encode_events(dataset.train, cases.event_indices)
    augmenter = BatchAugmenter(dataset, PlusOptions())
    is_unchanged = (augmenter.augment_inputs(inputs.copy(), cases.layout, np.random.default_rng(0)) == inputs).all(0)
    since_start, _, time_of_day, _ = is_unchanged[dataset.encoder.position_column + 1 :]
    assert (since_start, time_of_day) == (is_preserved, False)


def test_lasso_shrinks_a_noise_attribute_and_not_a_predictive_one(ticket_frame):
    frame = ticket_frame[ticket_frame["activity"].isin(["Open", "Close", "Escalate"])]
    dataset = split_for_benchmark(read_log(frame, attributes=["desk", "tier"]))
    network = fit_predictor(dataset, PlusOptions(epochs=6)).network
    norms = network.channel_embedding.weight.detach().norm(dim=0)  # about 0.8 before training
    labels = np.array(network.encoder.attributes)[network.transform.feature_indices]
    assert norms[labels == "desk"].mean() < 0.4 and norms[labels == "tier"].max() > 1
