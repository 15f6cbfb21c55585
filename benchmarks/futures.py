"""Workload forecasts and paths on the public logs: python benchmarks/futures.py [workload|paths|published] [--tuning]

`workload` and `paths` are backtests, pooled over the cutoffs of exports.py. `published` trains on the first 80% of the
cases and scores every prefix of the others. `--tuning` takes the cutoffs and the cases on which the defaults were
chosen. Each cell is the model's score, then the baseline's in parentheses.
"""

import sys
from dataclasses import replace

import numpy as np
from exports import CUTOFF_FRACTIONS, LOG_SPECS, list_cutoffs
from measure import get_data_directory, print_table

import sennbench
from sennbench.baselines.predictors.medoid_path import MedoidPathBaseline
from sennbench.forecasting.model_fitting import AnalyzedLog
from sennbench.forecasting.path_training import PathTrainingData
from sennbench.logs.catalogue import load_dataset
from sennbench.models.features import Prefixes
from sennbench.models.simulation.path_similarity import CaseFutures, compute_similarities, encode_path

TUNING_CUTOFF_FRACTIONS = (0.45, 0.55, 0.65, 0.75)
HORIZONS = ("7d", "28d")
PUBLISHED_SIMILARITIES = {"helpdesk": 0.881, "bpi13in": 0.667, "sepsis": 0.419}


def format_score(score: dict[str, float], template: str) -> str:
    return f"{template.format(score['value'])} ({template.format(score['baseline'])})" if score["cases"] else "none"


def backtest_log(name: str, is_tuning: bool, case_stride: int = 1, **question: str) -> dict[str, dict[str, float]]:
    log = load_dataset(name, get_data_directory())
    log = log.keep_events(log.event_case_indices % case_stride == 0)
    cutoffs = list_cutoffs(log, TUNING_CUTOFF_FRACTIONS if is_tuning else CUTOFF_FRACTIONS)
    return sennbench.backtest(log, cutoffs=cutoffs, quiet=True, **question).attrs["pooled"]


def print_workload_backtests(is_tuning: bool) -> None:
    rows = []
    for name in LOG_SPECS:
        for horizon in HORIZONS:
            scores = backtest_log(name, is_tuning, horizon=horizon)
            large, coverage = scores["large_count_error"], scores["count_range_coverage"]
            errors = (format_score(score, "{:.1%}") for score in (scores["count_error"], large))
            rows.append([name, horizon, *errors, large["cases"], f"{coverage['value']:.0%}", coverage["cases"]])
    print_table(["Log", "Horizon", "Error", "Error, 100 or more", "n", "Coverage", "n"], rows)


def print_path_backtests(is_tuning: bool) -> None:
    rows = []
    for name, spec in LOG_SPECS.items():
        scores = backtest_log(name, is_tuning, spec.case_stride, predict="path")
        cells = [format_score(score, "{:.3f}") for score in scores.values()]
        rows.append([name, f"{scores['similarity']['cases']:,}", *cells])
    print_table(["Log", "n", "Similarity", "With the end", "Exact path", "Stated probability"], rows)


def predict_held_out_paths(training: sennbench.Log, test: sennbench.Log) -> tuple[list[str], list[str], list[str]]:
    """Return the model's, the baseline's and the real path after each event of `test`. Every case counts as closed."""
    training = replace(training, is_case_open=np.zeros(len(training.case_ids), bool))
    data = PathTrainingData(AnalyzedLog.fit(training, ()).analysis, seed=0)
    prefixes = Prefixes.from_log(data.analysis.prefixes.schema, test)
    is_open = data.analysis.status_model.get_state(prefixes).is_open
    paths = [encode_path(data.model.rules[index].paths[0]) for index in data.model.find_rules(prefixes)]
    baseline_paths, _ = MedoidPathBaseline(data.analysis.prefixes, data.futures).predict(prefixes)
    real_paths = CaseFutures(test, np.ones(len(test.case_ids), bool)).get_paths(prefixes)
    return [path if flag else "" for path, flag in zip(paths, is_open, strict=True)], baseline_paths, real_paths


def print_published_protocol(is_tuning: bool) -> None:
    start, stop = (0.64, 0.8) if is_tuning else (0.8, 1)
    rows = []
    for name, published in PUBLISHED_SIMILARITIES.items():
        log = load_dataset(name, get_data_directory())
        ranks = log.event_case_indices / len(log.case_ids)
        test = log.keep_events((ranks >= start) & (ranks < stop))
        *predicted, real_paths = predict_held_out_paths(log.keep_events(ranks < start), test)
        row = [name, f"{len(test.case_ids):,}", f"{len(real_paths):,}", f"{published:.3f}"]
        for weights in (1 / test.lengths[test.event_case_indices], None):
            for with_end in (False, True):
                similarities = (compute_similarities(paths, real_paths, with_end) for paths in predicted)
                row.append("{:.3f} ({:.3f})".format(*(np.average(values, weights=weights) for values in similarities)))
        rows.append(row)
    print_table(["Log", "Cases", "Prefixes", "Published", "By case", "with the end", "By prefix", "with the end"], rows)


if __name__ == "__main__":
    parts = {"workload": print_workload_backtests, "paths": print_path_backtests, "published": print_published_protocol}
    for part in [argument for argument in sys.argv[1:] if argument != "--tuning"] or parts:
        parts[part]("--tuning" in sys.argv)
