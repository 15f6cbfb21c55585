"""The runtime estimate of `--dry-run`."""

import pytest
from support import run_cli

from sennbench.experiment.plan import _count_expected_steps
from sennbench.registry import MODELS
from sennbench.settings import Settings


@pytest.mark.slow
def test_empty_directory_gets_an_estimate_of_all_but_plugins(small_run_options, tmp_path, capsys):
    options = ["--method", "anchors,faulty_explainers:RaisingExplainer", "--model", "tax,rules", "--out", tmp_path]
    result = run_cli(capsys, "compare", *small_run_options, *options, "--dry-run")
    _, *steps, total = result.stdout.splitlines()
    assert len(steps) == 13 and all(("(about " in step) != ("Raising" in step) for step in steps)
    assert total.startswith("Estimate: ") and "not counting 2 steps" in total
    assert result.exit_code == 0 and not list(tmp_path.iterdir())


def test_expected_epochs_follow_halving_annealing_and_finished_work():
    grid = MODELS["senn"].list_candidates(Settings(profile="paper"))
    assert _count_expected_steps(grid, [20] * 30, is_halving=True) == 190
    assert _count_expected_steps(grid, [20] * 30, is_halving=False) == 300
    assert _count_expected_steps(grid, [17] * 30, is_halving=True) == 100
    assert _count_expected_steps(grid, [0] * 29 + [2], is_halving=True) == 2
    assert _count_expected_steps([MODELS["senn-plus"].recipe], [20], is_halving=True) == 20
