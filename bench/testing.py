"""A contract check for a researcher's own explainer. It runs in the calling process, so a debugger works."""

from typing import Any

import pandas as pd

from sennbench.evaluation.verifier import DEFAULT_DRAW_COUNT, make_rng
from sennbench.experiment import cache_rows, worker_tasks
from sennbench.logs.catalogue import load_dataset
from sennbench.models.data import Log
from sennbench.models.training import split_for_benchmark
from sennbench.models.utils import ParameterError
from sennbench.registry import find_explainer, find_model
from sennbench.settings import Settings


def _fit_model(model: Any, log: Log) -> worker_tasks.FittedModel:
    dataset = split_for_benchmark(log)
    spec = find_model(model)
    config = spec.list_candidates(Settings(profile="quick"))[0]
    checkpoint = spec.fit_until(dataset, config) if spec.is_resumable else spec.fit(dataset, config)
    return worker_tasks.FittedModel(spec.align_dataset(dataset, checkpoint), spec, checkpoint)


def check_explainer(
    explainer: type | str, model: Any = "rules", log: Log | None = None, instance_count: int = 20
) -> pd.DataFrame:
    """Explain `instance_count` test prefixes of `log` (default: the demo) twice, and return the verifier's columns.

    Raise AssertionError if `explain` raises, returns an invalid output, or gives another output the second time.
    """
    if instance_count < 1:
        raise ParameterError("instance_count", instance_count, "must be at least 1")
    spec = find_explainer(explainer)
    fitted = _fit_model(model, load_dataset("demo") if log is None else log)
    test = fitted.dataset.test
    end_indices = make_rng(0, "check explainer").permutation(test.ends)[:instance_count].tolist()
    explain_item = worker_tasks.set_up_explanation(fitted, spec)

    def describe_call(end_index: int) -> str:
        return f"{spec.name}, on the prefix {test.extract_prefix(end_index).activities()[0]}"

    def explain_prefix(end_index: int) -> worker_tasks.ExplanationResult:
        try:
            return explain_item((end_index, None))
        except Exception as error:
            raise AssertionError(f"{describe_call(end_index)}: {type(error).__name__}: {error}") from error

    results = {end_index: explain_prefix(end_index) for end_index in end_indices}
    for end_index, result in reversed(results.items()):
        repeated = explain_prefix(end_index)
        first, second = (
            cache_rows.encode_explanation(item, test.schema) | {"seconds": 0} for item in (result, repeated)
        )
        if first != second:
            problem = "a second call gave another output; draw only from rng, and keep no state that changes outputs"
            raise AssertionError(f"{describe_call(end_index)}: {problem}")
    verify_item = worker_tasks.set_up_verification(fitted, None, DEFAULT_DRAW_COUNT)
    rows = []
    for end_index, result in results.items():
        row = {"length": test.positions[end_index], "status": result.status, "draws": DEFAULT_DRAW_COUNT}
        if result.explanation and result.status == "explained":
            row |= verify_item((end_index, result.explanation))[0].to_record_columns()
        rows.append(row)
    return pd.DataFrame(rows)
