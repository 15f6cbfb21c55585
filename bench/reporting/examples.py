"""The report's examples: per dataset, one prefix on which the methods' results differ."""

from dataclasses import dataclass

import pandas as pd

from sennbench.evaluation.verifier import COMPLEMENT_NAMES
from sennbench.records import ExamplePrefix
from sennbench.reporting.summary import ResultSummary

_FAILURE_REASONS = {
    "below_threshold": "it found none that met its own standard",
    "timed_out": "it ran out of time",
    "out_of_memory": "it ran out of memory",
    "error": "it raised an error",
}


@dataclass(frozen=True)
class CheckResult:
    status: str  # pass, fail, untestable, or empty if the check is not recorded
    counts: str


@dataclass(frozen=True)
class ExampleExplanation:
    method: str
    decision: str
    text: str
    is_explained: bool
    checks: list[CheckResult]  # the empirical check, then one per complement


@dataclass(frozen=True)
class Example:
    dataset: str
    prefix: ExamplePrefix
    explanations: list[ExampleExplanation]

    def find_disagreements(self) -> list[bool]:
        """Return, per check, whether one method passes it and another does not."""
        columns = zip(*(explanation.checks for explanation in self.explanations), strict=True)
        return [len({check.status == "pass" for check in checks if check.status}) > 1 for checks in columns]

    def get_priority(self) -> tuple[bool, int]:
        return self.find_disagreements()[0], sum(explanation.is_explained for explanation in self.explanations)


def _build_check(has_passed: float, agreement_count: float, total: float, is_untestable: bool = False) -> CheckResult:
    if pd.isna(has_passed):
        return CheckResult("", "")
    status = "untestable" if is_untestable else "pass" if has_passed else "fail"
    return CheckResult(status, "" if pd.isna(agreement_count) else f"{agreement_count:,.0f} of {total:,.0f}")


def _build_explanation(method: str, row: pd.Series) -> ExampleExplanation:
    is_explained = row["explained_pct"]
    text = row["rule"] if isinstance(row["rule"], str) else f"It keeps {row['facts']:.0f} facts."
    if not is_explained:
        text = f"No explanation: {_FAILURE_REASONS.get(row['status'], row['status'])}."
    is_untestable = is_explained and not row["testable_pct"]
    checks = [_build_check(row["holds_real_pct"], row["real_agreeing"], row["real_meeting"], is_untestable)]
    for name in COMPLEMENT_NAMES:
        checks.append(_build_check(row[f"sufficient_{name}_pct"], row[f"agreeing_{name}"], row["draws"]))
    return ExampleExplanation(method, row["predicted"], text, is_explained, checks)


def select_examples(summary: ResultSummary) -> list[Example]:
    """Prefer a disagreement on the empirical check, then the prefix that the most methods explained."""
    examples = []
    for title, dataset in summary.datasets.items():
        candidates = [Example(title, prefix, []) for prefix in dataset.examples]
        for result in (result for result in summary.list_results(title) if result.category != "control"):
            cases, lengths = result.rows[["case", "length"]].to_numpy().T
            for example in candidates:
                is_match = (cases == example.prefix.case_index) & (lengths == len(example.prefix.activities))
                if is_match.any():
                    example.explanations.append(_build_explanation(result.title, result.rows.iloc[is_match.argmax()]))
        if candidates := [example for example in candidates if any(example.find_disagreements())]:
            examples.append(max(candidates, key=Example.get_priority))
    return examples
