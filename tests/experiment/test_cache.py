"""The result cache: its keys, and its recovery from damage."""

from dataclasses import fields, replace

import pytest

from sennbench.experiment.cache import ResultCache
from sennbench.experiment.stages import DatasetExperiment
from sennbench.models.persistence import Checkpoint
from sennbench.registry import MODELS
from sennbench.settings import Settings


def test_file_that_was_rewritten_after_damage_survives_later_writes(tmp_path):
    warnings = []
    cache = ResultCache(tmp_path, warnings.append)
    cache.write_rows("verdicts", {}, {"a": {"agreeing": 1}})
    (path,) = tmp_path.glob("*/*.json")
    path.write_text(path.read_text().replace('"agreeing": 1', '"agreeing": 7'))
    assert cache.read_rows("verdicts", {}) == {} and str(path) in warnings[0]
    cache.write_rows("verdicts", {}, {"a": {"agreeing": 1}})
    cache.write_rows("verdicts", {}, {"b": {"agreeing": 2}})
    assert cache.read_rows("verdicts", {}) == {"a": {"agreeing": 1}, "b": {"agreeing": 2}}


@pytest.fixture
def experiment(orders_dataset, tmp_path):
    return DatasetExperiment("orders", orders_dataset.log, Settings(), ResultCache(tmp_path, print), None, None)


@pytest.mark.parametrize("model", ["rules", "boosted"])
def test_changing_any_default_invalidates_the_checkpoint(experiment, model, monkeypatch):
    config = MODELS[model].recipe
    experiment.write_checkpoint(config, Checkpoint.from_dataset(experiment.dataset, config, {}))
    assert experiment.read_checkpoint(config)
    task_defaults = config.get_task_defaults(experiment.dataset.task)
    for name in {field.name for field in fields(config)} - {"estimator_name", "explicit_options"}:
        change = {name: (getattr(config, name) or 0) + 100}
        if name not in task_defaults:
            assert experiment.read_checkpoint(replace(config, **change)) is None, name
        with monkeypatch.context() as patch:
            patch.setattr(type(config), "get_task_defaults", lambda *_, change=change: task_defaults | change)
            assert experiment.read_checkpoint(config) is None, name
