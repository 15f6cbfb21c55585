"""Speed ratios. Each comes from paired times: those of one worker on one instance, stored in Anchors' record."""

import math
from dataclasses import dataclass

from sennbench.evaluation.bootstrap import Estimate, estimate_mean
from sennbench.registry import EXPLAINERS
from sennbench.registry.explainers import ANCHORS_METHODS
from sennbench.reporting.method_results import MethodResult
from sennbench.reporting.metrics import count_instances
from sennbench.reporting.summary import ResultSummary

PAIRED_TIMING_NOTE = (
    "× Anchors is Anchors' seconds divided by the method's, rounded to what its interval supports. Both are means over "
    "all of Anchors' instances, timed in turn in one process; a search that timed out counts as the timeout."
)
SPEED_RATIO_NOTE = (
    f"{PAIRED_TIMING_NOTE} Anchors (or else anchors-matched) explains the same model. A dash: no run timed the two in "
    "turn."
)


@dataclass(frozen=True)
class PairedTiming:
    seconds: Estimate
    anchors_seconds: Estimate
    speedup: Estimate  # rounded
    instance_count: int


def round_ratio(ratio: Estimate) -> Estimate:
    """Round the value to two significant digits, or to one if the interval is as wide as the first digit's unit."""
    first_digit_unit = 10 ** math.floor(math.log10(ratio.value))
    digit_count = 2 if ratio.high - ratio.low < first_digit_unit else 1
    return Estimate(*(float(f"{number:.{digit_count}g}") for number in ratio))


def estimate_paired_timing(
    summary: ResultSummary, result: MethodResult | None, anchors: MethodResult | None
) -> PairedTiming | None:
    """Return None unless the method and weights of `result` were timed beside the searches of `anchors`."""
    if not (result and anchors and (explainer := EXPLAINERS.get(result.method))):  # a variant's label is not a key
        return None
    column = explainer.get_timing_column(summary.records.models[result.dataset, result.model].weights_digest or "")
    if column not in anchors.rows:
        return None
    rows = anchors.rows[anchors.rows[column].notna() & (anchors.rows["status"] != "error")]
    if rows.empty:
        return None
    seconds, anchors_seconds = rows[column], rows["seconds_attempted"]
    speedup = round_ratio(estimate_mean(anchors_seconds, rows, seconds))
    return PairedTiming(
        estimate_mean(seconds, rows), estimate_mean(anchors_seconds, rows), speedup, count_instances(rows)
    )


def find_timing_on_same_model(summary: ResultSummary, result: MethodResult) -> PairedTiming | None:
    references = (summary.find_result(result.dataset, result.model, method) for method in ANCHORS_METHODS)
    return next(filter(None, (estimate_paired_timing(summary, result, anchors) for anchors in references)), None)
