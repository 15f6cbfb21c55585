"""Model files of released formats give the answers that were stored with them."""

import json
import pickle
import sys
import types
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
from support import FIXTURES

import sennbench
from sennbench import InputError, Rule
from sennbench.baselines.predictors.sklearn_adapter import SklearnAdapter
from sennbench.model_file import ModelBundle
from sennbench.models.persistence.pickle_migration import BYTECODE_VERSION, load_pickle

FORMAT_1 = FIXTURES / "format_1"
FORMAT_2 = FIXTURES / "format_2"
DECISION_COLUMNS = ("case", "next_activity", "risk", "band")
DURATION_COLUMNS = ("expected_time", "remaining_time", "remaining_low", "remaining_high")
OTHER_BYTECODE_VERSION = b"\xa7\r\r\n"
USER_MODULE = """
import collections, dataclasses, enum, functools

class Level(enum.Enum):
    HIGH = 2

@dataclasses.dataclass(frozen=True)
class Key:
    level: Level

def scale(value, factor=3):
    return value * factor

class Model:
    class Options:
        offset = 1

    def __init__(self, start):
        self.options = self.Options()
        self.counts = collections.defaultdict(lambda: start, {Key(Level.HIGH): 7})
        self.transform = functools.partial(scale)
"""


@pytest.fixture(autouse=True)
def isolated_imports(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    for name in ("lookup_model", "user_module"):
        sys.modules.pop(name, None)


def assert_stored_answers(path, as_of):
    """Check the file `path`, and a copy that is saved in the current format. Return the model from that copy."""
    records = json.loads(path.with_suffix(".json").read_text())
    expected = {name: [record[name] for record in records] for name in records[0]}
    sennbench.load(path, trust=True).save("resaved.model")
    for model_path in (path, "resaved.model"):
        model = sennbench.load(model_path, trust=True)
        actual = model.predict(path.with_name("running.csv"), as_of=as_of)
        for name in expected.keys() & DECISION_COLUMNS:
            assert actual[name].astype(object).where(actual[name].notna(), None).tolist() == expected[name]
        if "probability" in expected:
            np.testing.assert_allclose(actual["probability"], np.array(expected["probability"], float), 0, 2e-4)
        for name in expected.keys() & DURATION_COLUMNS:
            np.testing.assert_allclose(actual[name].dt.total_seconds(), np.array(expected[name], float), 0.011)
    return model


def find_released_file(request, committed_directory, released_subdirectory, name):
    """Return a committed model file, or one that is too large to commit and lies beside the public logs."""
    path = committed_directory / name
    if not path.exists():
        path = request.getfixturevalue("data_dir").parent / "released" / released_subdirectory / name
    if not path.exists():
        pytest.skip(f"{path} is missing")
    return path


@pytest.mark.parametrize("name", [*sorted(path.name for path in FORMAT_1.glob("*.model")), "tax.model"])
def test_format_1_model_gives_stored_answers(request, name):
    model = assert_stored_answers(find_released_file(request, FORMAT_1, "", name), as_of=None)
    explained = model.explain(sennbench.read_log(FORMAT_1 / "running.csv").keep_cases(["0300"])).iloc[0]
    assert explained["verified"] and {"of": "length", "min": 4, "max": 4} in explained["rule"]
    assert "Held-out accuracy" in model.describe()


@pytest.mark.parametrize("name", [*sorted(path.name for path in FORMAT_2.glob("*.model")), "transformer.model"])
def test_format_2_model_gives_stored_answers(request, name):
    if name == "custom-python311.model":  # only this one needs its source
        Path("lookup_model.py").write_text((FORMAT_2 / "custom_source" / "lookup_model.py").read_text())
    model = assert_stored_answers(path := find_released_file(request, FORMAT_2, "format-2", name), "last-event")
    if name.startswith("rules"):
        expected_rules = [record["rule"] for record in json.loads(path.with_suffix(".json").read_text())]
        assert model.explain(FORMAT_2 / "running.csv", as_of="last-event")["rule"].tolist() == expected_rules


@pytest.mark.parametrize(
    "path", [FORMAT_1 / "senn-plus.model", *sorted(FORMAT_2.glob("rules*.model"))], ids=lambda path: path.name
)
def test_released_model_gives_the_context_columns_at_any_as_of_time(path):
    model = sennbench.load(path)
    rows = model.explain(path.with_name("running.csv"), as_of="last-event")
    assert (rows["idle_time"].dt.total_seconds() == 0).all() and (rows["as_of"] == rows["last_event"]).all()
    later = model.predict(path.with_name("running.csv"), as_of=rows["last_event"].max())
    assert (later["as_of"] == rows["last_event"].max()).all() and set(later["model_id"]) == set(rows["model_id"])


def test_custom_model_holds_migrated_objects():
    model = SklearnAdapter(ModelBundle.load(FORMAT_2 / "custom-python315.model").files[0].checkpoint).model
    assert model.schema == model.training.schema and model.schema.attribute_names == ["amount", "desk"]
    assert len(model.training.to_frame()) == model.training.lengths.sum()
    for rule in list(model.counts):
        assert Rule.from_json(rule.to_json(model.schema), model.schema) in model.counts
        assert rule.match_prefixes(model.training).any()


def test_pickled_encoders_lose_stale_cached_properties():
    prefixes, expected_by_encoder = load_pickle((FORMAT_2 / "encoders.pickle").read_bytes(), None)
    tabular_encoder, sequence_encoder = expected_by_encoder
    assert set(vars(tabular_encoder)) == {"schema", "features"}
    np.testing.assert_array_equal(tabular_encoder.compute_bins(prefixes), expected_by_encoder[tabular_encoder])
    np.testing.assert_array_equal(sequence_encoder.encode(prefixes), expected_by_encoder[sequence_encoder])


@pytest.mark.parametrize(
    ("source", "cause"), [(None, "No module named"), ("", "no such class"), ("1 / 0", "ZeroDivisionError")]
)
def test_foreign_bytecode_without_importable_class_raises_input_error(source, cause):
    if source is not None:
        Path("lookup_model.py").write_text(source)
    with pytest.raises(InputError, match=f"another Python version.*lookup_model:LookupModel.*{cause}.*train the model"):
        sennbench.load(FORMAT_2 / "custom-python311.model", trust=True).predict(FORMAT_2 / "running.csv")


def pickle_user_object(expression):
    """Evaluate `expression` in a module that is not imported, so that cloudpickle stores its code by value."""
    module = types.ModuleType("user_module")
    exec(USER_MODULE, vars(module))
    return cloudpickle.dumps(eval(expression, vars(module)))


def test_foreign_bytecode_is_replaced_by_source_and_keeps_fitted_state():
    payload = pickle_user_object("Model(5)")
    Path("user_module.py").write_text(USER_MODULE)
    model = load_pickle(payload, OTHER_BYTECODE_VERSION)
    module = sys.modules["user_module"]
    assert type(model) is module.Model and type(model.options) is module.Model.Options
    assert (model.counts[module.Key(module.Level.HIGH)], model.counts["unseen"], model.transform(2)) == (7, 5, 6)


def test_foreign_function_without_source_raises_input_error():
    with pytest.raises(InputError, match="user_module:scale was pickled by another Python version"):
        load_pickle(pickle_user_object("scale"), OTHER_BYTECODE_VERSION)(2)


@pytest.mark.parametrize("bytecode_version", [None, BYTECODE_VERSION, OTHER_BYTECODE_VERSION])
@pytest.mark.parametrize("payload", [b"cmissing_library\nModel\n.", pickle.dumps([1, 2])[:-3]])
def test_unreadable_pickle_raises_input_error(payload, bytecode_version):
    with pytest.raises(InputError, match="cannot be unpickled"):
        load_pickle(payload, bytecode_version)


def test_dataclass_sentinel_of_older_python_is_loaded():
    assert load_pickle(b"cdataclasses\n_MISSING_TYPE\n)\x81.", OTHER_BYTECODE_VERSION) is not None
