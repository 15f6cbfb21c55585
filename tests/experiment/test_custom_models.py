"""A user's model and a model file, in the experiment and in forecasting."""

import time

import pandas as pd
import pytest
from run_fixtures import skip_fixed_costs  # noqa: F401
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from support import make_orders_frame, run_cli

import sennbench

pytestmark = pytest.mark.slow


class RaisingModel:
    def fit(self, prefixes, labels):
        raise RuntimeError("injected fault")

    def predict_proba(self, prefixes): ...


class HangingModel:
    def fit(self, prefixes, labels): ...

    def predict_proba(self, prefixes):
        time.sleep(600)


def read_accuracies(run_directory):
    return pd.read_csv(run_directory / "accuracy.csv").set_index("model")["accuracy"].to_dict()


def test_classifiers_need_no_adapter_and_a_failing_model_affects_no_other(orders_csv, tmp_path):
    models = [RaisingModel, HangingModel(), DecisionTreeClassifier(), LinearSVC()]
    options = {"profile": "quick", "draws": 20, "instances": 4, "timeout": 5, "quiet": True}
    with pytest.raises(sennbench.InputError, match="injected fault") as error:
        sennbench.compare("greedy", model=models, log=orders_csv, out=tmp_path, **options)
    assert "timed out" in str(error.value)
    assert read_accuracies(tmp_path) == {"counts": 1, "DecisionTreeClassifier": 1, "LinearSVC": 1}
    summary = pd.read_csv(tmp_path / "summary.csv")
    assert summary.loc[summary["method"] == "greedy", "sufficient_observed_pct"].tolist() == [100, 100]


def test_model_file_is_refitted_only_if_it_has_seen_the_test_cases(capsys, orders_csv, small_run_options, tmp_path):
    frame = make_orders_frame(60, ("small", "large", "check", "lorry", "post")).drop(columns="timestamp")
    sennbench.fit(frame.assign(case="other " + frame["case"]), quiet=True).save(tmp_path / "swapped.model")
    sennbench.fit(orders_csv, quiet=True).save(tmp_path / "same.model")
    paths = f"{tmp_path / 'swapped.model'},{tmp_path / 'same.model'}"
    options = ["--model", paths, *small_run_options, "--out", tmp_path / "runs"]
    result = run_cli(capsys, "compare", "--method", "precedent", *options)
    assert result.exit_code == 0 and result.stderr.count("is fitted again") == 1
    assert read_accuracies(tmp_path / "runs") == {"counts": 1, "same.model": 1, "swapped.model": 0.5}
    result = run_cli(capsys, "compare", "--method", "rules", *options, "--predict", "reaches:post")
    assert "add --predict 'next-activity'" in result.stderr


def test_custom_model_file_is_loaded_only_with_trust(tmp_path):
    frame = make_orders_frame()
    sennbench.fit(frame, model=DecisionTreeClassifier(), predict="reaches:post", quiet=True).save(tmp_path / "model")
    with pytest.raises(sennbench.InputError, match="--trust"):
        sennbench.load(tmp_path / "model")
    first_events = frame.groupby("case").head(1)
    rows = sennbench.load(tmp_path / "model", trust=True).explain(first_events, as_of="last-event")
    is_small = first_events.set_index("case")["activity"][rows["case"]].to_numpy() == "small"
    assert ((rows["risk"] == "high") == is_small).all()
