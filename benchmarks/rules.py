"""The test scores of `rules` and `boosted`, and the speed of `rules`: python benchmarks/rules.py

The comparison with PyXAI is skipped unless that library is installed.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from importlib.util import find_spec

import numpy as np
from measure import get_data_directory, print_table
lazy from pyxai import Explaining, Learning, Tools
lazy from sklearn.tree import DecisionTreeClassifier

from sennbench.evaluation.verifier import EmpiricalVerifier
from sennbench.logs.catalogue import load_dataset
from sennbench.models.data import Log
from sennbench.models.estimators.rule_tree.abductive_explainer import AbductiveExplainer
from sennbench.models.estimators.rule_tree.estimator import RuleTreeEstimator
from sennbench.models.explainers import ComplementSamplers, Subject
from sennbench.models.features import Prefixes, TabularEncoder
from sennbench.models.persistence import Checkpoint
from sennbench.models.survival import CaseCompletionModel
from sennbench.models.tasks import parse_task
from sennbench.models.training import Dataset, build_full_dataset, split_for_benchmark
from sennbench.registry import MODELS

LOG_NAMES = ("helpdesk", "bpi12wc", "bpi13in", "sepsis", "bpic15_1")
COLLECTION_TASK = "reaches:Send for Credit Collection"
OUTCOME_TASKS = (
    ("sepsis", "reaches:Admission IC"),
    ("road-traffic", COLLECTION_TASK),
    ("bpi12", "reaches:A_DECLINED"),
    ("helpdesk", "late:46d"),
    ("bpi13in", "late:12d"),
    *((name, "remaining-time") for name in LOG_NAMES[:3]),
)
RULE_HEADERS = ("Conditions", "Most", "Holds", "Necessary")
VERIFIED_PREFIX_COUNT = 1000
TIMED_PREFIX_COUNT = 3000


@cache
def load_public_log(name: str) -> Log:
    return load_dataset(name, get_data_directory(), attributes=("known",))


def measure_cpu_time[T](function: Callable[[], T]) -> tuple[T, float]:
    start = time.process_time()
    return function(), time.process_time() - start


def fit_model(name: str, dataset: Dataset) -> Checkpoint:
    return MODELS[name].fit(dataset, MODELS[name].recipe)


def score_model(checkpoint: Checkpoint, dataset: Dataset) -> dict[str, float]:
    return dataset.compute_test_metrics(MODELS[checkpoint.estimator_name].load(checkpoint).predict_proba(dataset.test))


def format_rule_metrics(checkpoint: Checkpoint, dataset: Dataset) -> list[str]:
    """Return the mean and the maximum rule size, the fraction of rules that hold, and that of necessary conditions."""
    model = RuleTreeEstimator(checkpoint)
    decisions = model.decide(test := dataset.test)
    explanations, indices = AbductiveExplainer(Subject.from_dataset(model, dataset)).explain_batch(test, decisions)
    sizes = np.array([explanation.rule.size for explanation in explanations])[indices]
    verifier = EmpiricalVerifier(test, decisions)
    sample = np.random.default_rng(0).permutation(len(test))[:VERIFIED_PREFIX_COUNT]
    claims = [(explanations[indices[i]].rule, test.case_indices[i], decisions[i]) for i in sample]
    holds = np.mean([verifier.verify_rule(*claim).is_sufficient for claim in claims])
    necessities = np.array([verifier.compute_necessity(*claim) for claim in claims], float)  # NaN if not testable
    necessary = np.nanmean(necessities)
    return [f"{sizes.mean():.2f}", str(sizes.max()), f"{holds:.1%}", f"{necessary:.1%}"]


def measure_seconds_per_prefix(checkpoint: Checkpoint, dataset: Dataset, prefixes: Prefixes) -> float:
    """Time loading, predicting and explaining."""
    complements = ComplementSamplers.fit(dataset.encoder, dataset.train)

    def explain_prefixes() -> None:
        model = RuleTreeEstimator(checkpoint)
        AbductiveExplainer(Subject(model, complements)).explain_batch(prefixes, model.decide(prefixes))

    return measure_cpu_time(explain_prefixes)[1] / len(prefixes)


def benchmark_next_activity() -> None:
    rows = []
    for name in LOG_NAMES:
        for label, log in {
            "none": replace(load_public_log(name), attributes=()),
            "known": load_public_log(name),
        }.items():
            dataset = split_for_benchmark(log)
            rules = fit_model("rules", dataset)
            accuracies = [f"{score_model(c, dataset)['accuracy']:.3f}" for c in (rules, fit_model("boosted", dataset))]
            seconds = measure_seconds_per_prefix(rules, dataset, dataset.test[:TIMED_PREFIX_COUNT])
            rows.append([name, label, *accuracies, *format_rule_metrics(rules, dataset), f"{1e6 * seconds:.0f}"])
    print_table(["Log", "Attributes", "`rules`", "`boosted`", *RULE_HEADERS, "µs a case"], rows)


def benchmark_outcome_tasks() -> None:
    rows = []
    for name, task_spec in OUTCOME_TASKS:
        dataset = split_for_benchmark(load_public_log(name), parse_task(task_spec))
        rules = fit_model("rules", dataset)
        metric = dataset.task.metrics.primary_name
        scores = [score_model(checkpoint, dataset) for checkpoint in (rules, fit_model("boosted", dataset))]
        calibration = " / ".join(f"{s.get('calibration_error', s.get('range_coverage')):.2f}" for s in scores)
        primary_scores = [f"{score[metric]:.3f}" for score in scores]
        rows.append([name, task_spec, metric, *primary_scores, calibration, *format_rule_metrics(rules, dataset)])
    headers = ["Log", "Question", "Score", "`rules`", "`boosted`", "Calibration error or range coverage, of each"]
    print_table([*headers, *RULE_HEADERS], rows)


def benchmark_large_log(task_spec: str) -> list[str]:
    log = load_public_log("road-traffic")
    dataset = build_full_dataset(CaseCompletionModel(log), parse_task(task_spec))
    rules, fit_seconds = measure_cpu_time(lambda: fit_model("rules", dataset))
    seconds = measure_seconds_per_prefix(rules, dataset, dataset.train.with_ends(log.last_event_indices[:100_000]))
    return [task_spec, f"{len(dataset.train):,}", f"{fit_seconds:.1f} s", f"{100_000 * seconds:.2f} s"]


def benchmark_pyxai() -> None:
    """Time PyXAI on a scikit-learn tree with as many leaves, fitted to the same tabular encoding of BPI12wc."""
    Tools.set_verbose(0)
    dataset = split_for_benchmark(replace(load_public_log("bpi12wc"), attributes=()))
    rules = fit_model("rules", dataset)
    test = dataset.test[:TIMED_PREFIX_COUNT]
    encoder = TabularEncoder.fit(dataset.train)
    leaf_count = int(RuleTreeEstimator(rules).tree.is_leaf.sum())
    tree = DecisionTreeClassifier(max_leaf_nodes=leaf_count, random_state=0)
    tree.fit(encoder.compute_bins(dataset.train), dataset.targets[dataset.train.ends])
    explainer = Explaining.initialize(Learning.ModelIO.import_models(tree, instances_type="tabular")[1])

    def explain_prefixes() -> None:
        for row in encoder.compute_bins(test):
            explainer.set_instance(row)
            explainer.sufficient_reason()

    pyxai_time = 1e6 * measure_cpu_time(explain_prefixes)[1] / len(test)
    rules_time = 1e6 * measure_seconds_per_prefix(rules, dataset, test)
    row = [leaf_count, f"{pyxai_time:.0f} µs", f"{rules_time:.1f} µs", f"{pyxai_time / rules_time:.0f}×"]
    print_table(["Leaves", "PyXAI, a case", "`rules`, a case", "Ratio"], [row])


if __name__ == "__main__":
    benchmark_next_activity()
    benchmark_outcome_tasks()
    timings = [benchmark_large_log(spec) for spec in ("next-activity", COLLECTION_TASK, "remaining-time")]
    print_table(["Road traffic", "Prefixes", "One fit", "Explaining 100,000 cases"], timings)
    if find_spec("pyxai"):
        benchmark_pyxai()
