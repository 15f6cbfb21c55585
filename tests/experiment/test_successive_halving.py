"""Successive halving, replayed on the recorded curves of `senn` at the paper's 30 grid points on Helpdesk."""

import csv
from itertools import combinations
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from sennbench.models.persistence import EpochMetrics
from sennbench.registry import MODELS
from sennbench.settings import GRIDS, Settings
from sennbench.training import select_configs, successive_halving

CURVES_PATH = Path(__file__).parents[1] / "fixtures/helpdesk_senn_curves.csv"
SPECS = [MODELS[name] for name in ("senn", "senn-small-xi", "senn-by-loss", "senn-small-xi-by-loss")]
PAPER_CANDIDATES = {spec: spec.list_candidates(Settings(grid="paper")) for spec in SPECS}
EXHAUSTIVE_POINTS = [(1e-4, 1e-5), (1e-3, 1e-10), (1e-3, 1e-10), (1e-3, 1e-10)]


def load_histories(rng=None):
    """Only the accuracy of the final weights is recorded. Earlier ones fall with the loss, or are drawn from `rng`."""
    histories = {}
    for row in csv.DictReader(CURVES_PATH.read_text().splitlines()):
        losses = np.array(row["validation_losses"].split(), float)
        lowest_losses = np.minimum.accumulate(losses)
        final_accuracy = float(row["final_validation_accuracy"])
        early_accuracies = rng.random(len(losses)) if rng else np.exp(-lowest_losses / 5)
        accuracies = np.where(lowest_losses == losses.min(), final_accuracy, early_accuracies)
        history = [EpochMetrics(0, loss, accuracy) for loss, accuracy in zip(losses, accuracies, strict=True)]
        histories[float(row["learning_rate"]), float(row["xi"])] = history
    return histories


def replay_search(histories, candidates=PAPER_CANDIDATES, is_exhaustive=False):
    """Return each model's (learning rate, ξ), and the number of epochs trained."""

    def train(configs, last_epoch):
        return [SimpleNamespace(history=histories[config.learning_rate, config.xi][:last_epoch]) for config in configs]

    selection = select_configs(candidates, train, is_exhaustive)
    points = [(config.learning_rate, config.xi) for config in selection.configs.values()]
    return points, sum(map(len, selection.histories.values()))


def test_halving_selects_the_exhaustive_points_with_at_most_half_of_the_epochs():
    histories = load_histories()
    assert replay_search(histories, is_exhaustive=True) == (EXHAUSTIVE_POINTS, 385)
    points, epoch_count = replay_search(histories)
    assert points == EXHAUSTIVE_POINTS and epoch_count <= 385 / 2


def test_halving_without_extrapolation_drops_the_most_accurate_point(monkeypatch):
    monkeypatch.setattr(successive_halving, "extrapolate_validation_loss", lambda *_: np.inf)
    assert replay_search(load_histories())[0][0] != EXHAUSTIVE_POINTS[0]


@pytest.mark.parametrize("seed", range(10))
def test_selection_is_independent_of_grid_order_and_of_early_accuracies(seed):
    rng = np.random.default_rng(seed)
    candidates = {spec: list(rng.permutation(configs)) for spec, configs in PAPER_CANDIDATES.items()}
    assert replay_search(load_histories(rng), candidates)[0] == EXHAUSTIVE_POINTS


def test_halving_stays_close_to_the_exhaustive_search_on_subgrids():
    histories = load_histories()
    for learning_rates in combinations(GRIDS["paper"].learning_rates, 4):
        for xis in combinations(GRIDS["paper"].xis, 5):
            candidates = {
                spec: [config for config in configs if config.learning_rate in learning_rates and config.xi in xis]
                for spec, configs in PAPER_CANDIDATES.items()
            }
            points = replay_search(histories, candidates)[0]
            expected_points = replay_search(histories, candidates, is_exhaustive=True)[0]
            for spec, point, expected_point in zip(SPECS, points, expected_points, strict=True):
                actual, expected = (SimpleNamespace(history=histories[key]) for key in (point, expected_point))
                by_loss = spec.selection_metric == "loss"
                get_cost = (
                    successive_halving.get_validation_loss if by_loss else successive_halving.get_validation_error
                )
                assert get_cost(actual) <= get_cost(expected) + 0.01
