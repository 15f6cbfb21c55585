"""The paper's claims, each with the criterion that the records must meet."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from sennbench.evaluation.bootstrap import Estimate
from sennbench.models.utils import serialize
from sennbench.records import DatasetRecord
from sennbench.reporting import metrics, paper
from sennbench.reporting.method_results import MethodResult, align_instances
from sennbench.reporting.paper import ANCHORS, SENN, SMALL_XI
from sennbench.reporting.speed_ratio import estimate_paired_timing
from sennbench.reporting.summary import ResultSummary, is_conclusive, is_paper_task

VERDICTS = REPRODUCED, PARTLY, NOT_REPRODUCED, NOT_RUN = "Reproduced", "Partly reproduced", "Not reproduced", "Not run"
VERDICT_RULE = (
    "A claim is reproduced if its rule is met on every log of the paper that was run, partly if on some, and not "
    "reproduced if on none. The quick profile, attributes and other questions count for no claim."
)
ACCURACY_TOLERANCE = 2  # percentage points
MAX_ACCURACY_LOSS = max(100 * (tax - senn) for tax, senn, _ in paper.TABLE_2.values())
MAX_SIZE_RATIO = 3
MIN_SPEEDUP = 100
MAX_EXPLAINED_PCT = 50
MIN_AGREEMENT_PCT, *_, MAX_AGREEMENT_PCT = sorted([*row[3:] for row in paper.TABLE_3.values()])

# Per criterion on one log: whether it is met, and the measured values. Empty if the required records are missing.
type Findings = Iterator[tuple[bool, str]]
type ClaimCheck = Callable[[ResultSummary, str], Findings]


@dataclass(frozen=True)
class PaperClaim:
    text: str
    criterion: str
    table_name: str  # the table that shows the evidence
    label: str  # for that table's verdict
    check: ClaimCheck


@dataclass(frozen=True)
class PaperClaimResult:
    claim: PaperClaim
    findings: list[tuple[str, bool, str]]  # the log, whether the criterion is met, and the measured values

    @property
    def verdict(self) -> str:
        if not (outcomes := [is_met for _, is_met, _ in self.findings]):
            return NOT_RUN
        return REPRODUCED if all(outcomes) else PARTLY if any(outcomes) else NOT_REPRODUCED


CLAIMS: list[PaperClaim] = []


def _register_claim(text: str, criterion: str, table_name: str, label: str) -> Callable[[ClaimCheck], None]:
    return lambda check: CLAIMS.append(PaperClaim(text, criterion, table_name, label, check))


def _compute_accuracy_gain(summary: ResultSummary, log: str) -> float | None:
    tax, senn = (summary.find_row(log, model) for model in ("tax", "senn"))
    return 100 * (senn["accuracy"] - tax["accuracy"]) if tax and senn else None


def _find_aligned_pair(summary: ResultSummary, log: str, *methods: tuple[str, str]) -> list[MethodResult]:
    pair = align_instances([result for method in methods if (result := summary.find_result(log, *method))])
    return pair if len(pair) == 2 and pair[0].instance_count else []


def _estimate_agreement_gain(pair: list[MethodResult], complement: str) -> Estimate:
    return metrics.estimate_difference(metrics.pair_rows(pair[0].rows, pair[1].rows), f"agreement_{complement}_pct")


@_register_claim("The logs' sizes (Table 1)", "Every count is equal.", "table1", "the logs' sizes")
def _check_log_sizes(summary: ResultSummary, log: str) -> Findings:
    measured = serialize(summary.datasets[log])
    cases, events, activities, _, max_length = paper.TABLE_1[log]
    reported = {"cases": cases, "events": events, "activities": activities, "max_case_length": max_length}
    mismatches = [
        f"{name} {measured[name]}, not {count}" for name, count in reported.items() if measured[name] != count
    ]
    yield not mismatches, ", ".join(mismatches) or "equal"


@_register_claim(
    "The baseline's accuracy (Table 2)",
    f"Within {ACCURACY_TOLERANCE} points of the reported one, with or without the end of a case scored.",
    "table2",
    "the baseline's accuracy",
)
def _check_baseline_accuracy(summary: ResultSummary, log: str) -> Findings:
    if tax := summary.find_row(log, "tax"):
        reported = paper.TABLE_2[log][0]
        is_met = any(100 * abs(tax[name] - reported) <= ACCURACY_TOLERANCE for name in ("accuracy", "accuracy_no_end"))
        yield is_met, f"{tax['accuracy']:.3f} or {tax['accuracy_no_end']:.3f} against {reported:.3f}"


@_register_claim(
    "Self-explaining training costs little accuracy",
    f"senn is at most {MAX_ACCURACY_LOSS:.1f} points behind the baseline, the largest loss that the paper reports.",
    "table2",
    "senn loses little accuracy",
)
def _check_accuracy_loss(summary: ResultSummary, log: str) -> Findings:
    if (gain := _compute_accuracy_gain(summary, log)) is not None:
        yield gain >= -MAX_ACCURACY_LOSS, f"{gain:+z.1f} points"


@_register_claim(
    "It sometimes improves accuracy",
    "Where the paper reports a gain over the baseline, senn gains at least half of it.",
    "table2",
    "senn gains accuracy",
)
def _check_accuracy_gain(summary: ResultSummary, log: str) -> Findings:
    tax, senn, _ = paper.TABLE_2[log]
    if senn > tax and (gain := _compute_accuracy_gain(summary, log)) is not None:
        yield gain >= 100 * (senn - tax) / 2, f"{gain:+z.1f} points against {100 * (senn - tax):+z.1f}"


@_register_claim(
    "Its explanations are more faithful than Anchors' (Table 3)",
    "senn's agreement under uniform is higher on the same instances, with a 95% interval that excludes zero.",
    "table3",
    "senn beats Anchors on this test",
)
def _check_agreement_gain(summary: ResultSummary, log: str) -> Findings:
    if pair := _find_aligned_pair(summary, log, SENN, ANCHORS):
        uniform, observed = (_estimate_agreement_gain(pair, complement) for complement in ("uniform", "observed"))
        gains = f"{uniform.value:+z.0f} points ({observed.value:+z.0f} under observed)"
        yield uniform.low > 0, f"{gains}, n = {pair[0].instance_count}"


@_register_claim(
    f"They score {MIN_AGREEMENT_PCT:.0f} to {MAX_AGREEMENT_PCT:.0f}% on its test",
    "senn's agreement under uniform is in that range, neither lower nor higher.",
    "table3",
    "senn's range of scores",
)
def _check_agreement_range(summary: ResultSummary, log: str) -> Findings:
    if senn := summary.find_row(log, *SENN):
        agreement = senn["agreement_uniform_pct"]
        yield MIN_AGREEMENT_PCT <= agreement <= MAX_AGREEMENT_PCT, f"{agreement:.1f}%, n = {senn['instances']}"


@_register_claim(
    "Smaller ξ gives larger, more faithful explanations",
    "The grid's smallest ξ keeps more cells than its largest, with more agreement; and the column for small ξ "
    "has more agreement than the other, where the paper's has.",
    "table3",
    "small ξ scores higher",
)
def _check_xi_trade_off(summary: ResultSummary, log: str) -> Findings:
    if (model := summary.records.models.get((log, "senn"))) and len(points := model.list_surveyed_points()) > 1:
        kept = (points[0].kept_pct or 0) - (points[-1].kept_pct or 0)
        gain = (points[0].agreement_pct or 0) - (points[-1].agreement_pct or 0)
        yield kept > 0 and gain > 0, f"along the grid, {kept:+z.0f} points of cells and {gain:+z.0f} of agreement"
    *_, senn_pct, small_xi_pct = paper.TABLE_3[log]
    if small_xi_pct > senn_pct and (pair := _find_aligned_pair(summary, log, SMALL_XI, SENN)):
        gain = _estimate_agreement_gain(pair, "uniform").value
        yield gain > 0, f"between the columns, {gain:+z.1f} points of agreement"


@_register_claim(
    "Anchors explains few instances of the wide logs",
    f"Under {MAX_EXPLAINED_PCT}% are explained, where the paper reports so.",
    "table3",
    "Anchors often fails",
)
def _check_explained_rate(summary: ResultSummary, log: str) -> Findings:
    if (reported := paper.TABLE_3[log][0]) < MAX_EXPLAINED_PCT and (anchors := summary.find_row(log, *ANCHORS)):
        measured = anchors["explained_pct"]
        yield measured < MAX_EXPLAINED_PCT, f"{measured:.0f}% against {reported:.0f}%, n = {anchors['instances']}"


@_register_claim(
    "The two methods' explanations are of similar size (Table 4)",
    f"senn's and Anchors' cells are within a factor of {MAX_SIZE_RATIO}, on the same instances.",
    "table4",
    "the sizes are similar",
)
def _check_size_ratio(summary: ResultSummary, log: str) -> Findings:
    if (pair := _find_aligned_pair(summary, log, SENN, ANCHORS)) and pair[1].rows["cells"].count():
        senn, anchors = (result.rows["cells"].mean() for result in pair)
        is_met = max(senn, anchors) <= MAX_SIZE_RATIO * min(senn, anchors)
        yield is_met, f"{senn:.0f} cells against {anchors:.1f}, n = {pair[0].instance_count}"


@_register_claim(
    "It is faster than Anchors by orders of magnitude",
    f"senn takes at most 1/{MIN_SPEEDUP} of the time that Anchors takes on tax, on the same instances. As in the "
    "paper, these are two models. A ratio is stated only if one run timed the two in turn.",
    "table4",
    "senn is far faster",
)
def _check_speedup(summary: ResultSummary, log: str) -> Findings:
    if timing := estimate_paired_timing(summary, summary.find_result(log, *SENN), summary.find_result(log, *ANCHORS)):
        senn, anchors = timing.seconds.value, timing.anchors_seconds.value
        values = f"{senn:.3g} s against {anchors:.3g} s, or {timing.speedup.value:,.12g}×, n = {timing.instance_count}"
        yield anchors >= MIN_SPEEDUP * senn, values
    elif pair := _find_aligned_pair(summary, log, SENN, ANCHORS):
        senn, anchors = (result.rows["seconds_attempted"].mean() for result in pair)
        values = f"{senn:.2g} s against {anchors:.3g} s, timed apart, n = {pair[0].instance_count}"
        yield anchors >= MIN_SPEEDUP * senn, values


def is_paper_dataset(dataset: DatasetRecord) -> bool:
    return is_conclusive(dataset) and is_paper_task(dataset) and dataset.name in paper.TABLE_1


def evaluate_claims(summary: ResultSummary, table_name: str | None = None) -> list[PaperClaimResult]:
    """Evaluate every claim, or only those of the table `table_name`."""
    logs = summary.filter_datasets(is_paper_dataset).datasets
    return [
        PaperClaimResult(claim, [(log, *finding) for log in logs for finding in claim.check(summary, log)])
        for claim in CLAIMS
        if table_name in (None, claim.table_name)
    ]
