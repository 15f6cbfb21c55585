"""Generated processes whose causes are known, the model that computes them, and the score of an explanation."""

from collections.abc import Iterable

lazy from sennbench.planted.cause_scoring import CauseScore, CauseScorer
lazy from sennbench.planted.generator import PlantedLog, generate_planted_log
lazy from sennbench.planted.oracle import OracleEstimator
lazy from sennbench.planted.processes import PlantedProcess, make_process, select_decision_points

SUITE_NAME = "planted"
ORACLE_NAME = "oracle"
PROCESS_NAMES = ("early", "count", "wait", "threshold", "conjunction", "disjunction", "decoy")
PLANTED_DATASETS = {f"{SUITE_NAME}-{name}": name for name in PROCESS_NAMES}  # the process of each dataset


def is_planted_run(log_names: Iterable[str]) -> bool:
    return not PLANTED_DATASETS.keys().isdisjoint(log_names)
