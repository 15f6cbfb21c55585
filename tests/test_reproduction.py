"""The committed results: tables follow from records, records from weights, and retraining gives similar networks."""

import contextlib
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import ROOT

from sennbench.baselines.predictors.ngram import predict_baseline
from sennbench.evaluation.verifier import COMPLEMENT_NAMES, DEFAULT_DRAW_COUNT, verification
from sennbench.experiment import worker_tasks
from sennbench.logs.catalogue import load_dataset
from sennbench.models.persistence import Checkpoint, deserialize_config
from sennbench.models.training import split_for_benchmark
from sennbench.records import read_records
from sennbench.registry import EXPLAINERS, MODELS
from sennbench.reporting import open_summary, write_tables
from sennbench.settings import Settings
from sennbench.training import Trainer
from sennbench.workers.executors import LocalExecutor
from sennbench.workers.progress import Progress

RESULTS = ROOT / "results"
SENN_NAMES = ("senn", "senn-small-xi", "senn-by-loss", "senn-small-xi-by-loss")
INSTANCE_COUNT = 150
ANCHORS_INSTANCE_COUNT = 25
TOLERANCE = 0.005  # of a share, and relative for a size
RETRAINING_TOLERANCE = 0.15  # another processor rounds differently, which acts like another seed


def read_tables(directory):
    return {path.name: path.read_text() for path in directory.iterdir() if path.suffix in (".csv", ".md", ".tex")}


@pytest.mark.slow
def test_committed_tables_follow_from_committed_records(tmp_path):
    shutil.copytree(RESULTS / "records", tmp_path / "records")
    with open_summary(tmp_path) as summary:
        write_tables(tmp_path, summary)
    assert read_tables(tmp_path) == read_tables(RESULTS)
    assert (tmp_path / "headline.md").read_text() in (ROOT / "README.md").read_text()


@pytest.mark.parametrize(("directory", "max_bytes"), [(RESULTS, 15e6), (RESULTS / "weights", 5e6)])
def test_results_are_within_their_size_limit(directory, max_bytes):
    assert 0 < sum(path.stat().st_size for path in directory.rglob("*") if "store" not in path.parts) < max_bytes


class Reproduction:
    """Helpdesk, with its committed records and the weights of their first seed."""

    def __init__(self, data_dir):
        self.dataset = split_for_benchmark(load_dataset("helpdesk", data_dir))
        self.records = read_records(RESULTS)
        prefixes = self.dataset.test
        self.end_by_key = dict(
            zip(zip(prefixes.case_indices, prefixes.lengths, strict=True), prefixes.ends, strict=True)
        )

    def load_model(self, name):
        path = RESULTS / "weights" / f"{self.records.models['helpdesk', name].weights_digest}.safetensors"
        return worker_tasks.FittedModel(self.dataset, MODELS[name], Checkpoint.load(path))

    def retrain_model(self, name, **changes):
        record = self.records.models["helpdesk", name]
        config = deserialize_config(type(MODELS[name].recipe), record.config)
        # The committed weights are those of the best epoch. The later epochs only triggered early stopping.
        config = replace(config, epochs=self.load_model(name).checkpoint.tuned_options["epochs"], **changes)
        # A worker trains faster than this process, because of its allocator and denormal settings.
        with contextlib.closing(LocalExecutor(1)) as executor:
            trainer = Trainer(MODELS[name], Settings(), executor, Progress(quiet=True), name)
            return worker_tasks.FittedModel(self.dataset, MODELS[name], *trainer.train([(self.dataset, config)]))

    def compute_accuracy(self, decisions):
        return np.mean(decisions == self.dataset.targets[self.dataset.test.ends])

    def read_accuracies(self, name, suffix=""):
        """Return the recorded accuracy of each seed."""
        totals = self.records.accuracy["helpdesk", name].groupby("seed").sum(numeric_only=True)
        return totals[f"correct{suffix}"] / totals[f"prefixes{suffix}"]

    def has_accuracy_of_tax(self, decisions):
        """Require half of the lead that the worst recorded seed has over the count table."""
        threshold = (self.read_accuracies("tax").min() + self.read_accuracies("counts")[0]) / 2
        return self.compute_accuracy(decisions) > threshold

    def read_rows(self, name, method):
        rows = self.records.explanations["helpdesk", name, method]
        return rows[rows["seed"] == 0]

    def compute_gaps(self, model, method, committed_rows):
        """Explain and verify those instances again, and compare their mean agreement and size with the records."""
        end_indices = [
            self.end_by_key[key] for key in zip(committed_rows["case"], committed_rows["length"], strict=True)
        ]
        explain = worker_tasks.set_up_explanation(model, EXPLAINERS[method])
        verify = worker_tasks.set_up_verification(model, None, DEFAULT_DRAW_COUNT)
        results = [verify((end, explain((end, None)).explanation))[0] for end in map(int, end_indices)]
        rows = pd.DataFrame([result.to_record_columns() for result in results])
        scales = {f"agreeing_{complement}": DEFAULT_DRAW_COUNT for complement in COMPLEMENT_NAMES}
        scales["cells"] = committed_rows["cells"].mean()
        return (rows[[*scales]].mean() - committed_rows[[*scales]].mean()).abs() / pd.Series(scales)


def predict_decisions(model):
    return worker_tasks.set_up_prediction(model)(None).decisions


@pytest.fixture(scope="module")
def reproduction(data_dir):
    return Reproduction(data_dir)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tax", *SENN_NAMES])
def test_committed_weights_reproduce_the_accuracy(reproduction, name):
    scores = pd.DataFrame(worker_tasks.set_up_prediction(reproduction.load_model(name))(None).scores).sum()
    for suffix in ("", "_no_end"):
        expected = reproduction.read_accuracies(name, suffix)[0]
        assert scores[f"correct{suffix}"] / scores[f"prefixes{suffix}"] == pytest.approx(expected, abs=TOLERANCE)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["senn", "senn-by-loss"])  # the small-ξ models selected the same weights
def test_committed_weights_reproduce_the_agreement_and_size_of_senn(reproduction, name):
    rows = reproduction.read_rows(name, name).sample(INSTANCE_COUNT, random_state=0)
    assert reproduction.compute_gaps(reproduction.load_model(name), name, rows).max() <= TOLERANCE


@pytest.mark.slow
def test_committed_weights_reproduce_the_agreement_and_size_of_the_fastest_anchors(reproduction):
    rows = reproduction.read_rows("tax", "anchors").nsmallest(ANCHORS_INSTANCE_COUNT, "seconds")
    assert reproduction.compute_gaps(reproduction.load_model("tax"), "anchors", rows).max() <= TOLERANCE


@pytest.mark.slow
@pytest.mark.parametrize("keeps_every_input", [True, False], ids=["perturbs nothing", "ignores the mask"])
def test_reproduction_fails_with_a_broken_verifier(reproduction, monkeypatch, keeps_every_input):
    verify_by_sampling = verification.verify_by_sampling

    def verify_with_constant_mask(classify, input_matrix, _, *arguments):
        return verify_by_sampling(classify, input_matrix, np.full(input_matrix.shape, keeps_every_input), *arguments)

    monkeypatch.setattr(verification, "verify_by_sampling", verify_with_constant_mask)
    rows = reproduction.read_rows("senn", "senn").sample(20, random_state=0)
    assert reproduction.compute_gaps(reproduction.load_model("senn"), "senn", rows).max() > TOLERANCE


@pytest.mark.slow
def test_retrained_tax_has_the_recorded_accuracy_and_the_count_table_has_not(reproduction):
    dataset = reproduction.dataset
    assert reproduction.has_accuracy_of_tax(predict_decisions(reproduction.retrain_model("tax")))
    assert not reproduction.has_accuracy_of_tax(predict_baseline(dataset, dataset.test).argmax(1))


@pytest.mark.slow
@pytest.mark.parametrize("faithfulness_weight", [1.0, 0.0])
def test_retrained_senn_has_the_recorded_agreement_only_with_its_faithfulness_loss(reproduction, faithfulness_weight):
    model = reproduction.retrain_model("senn", faithfulness_weight=faithfulness_weight)
    rows = reproduction.read_rows("senn", "senn").sample(INSTANCE_COUNT, random_state=0)
    gap = reproduction.compute_gaps(model, "senn", rows)["agreeing_uniform"]
    assert (gap <= RETRAINING_TOLERANCE) == bool(faithfulness_weight)
