"""The JSON rows in which the cache stores explanations and verification results."""

import base64
import zlib

import numpy as np

from sennbench.evaluation.verifier import VerificationResult
from sennbench.experiment.cache import compute_fingerprint
from sennbench.experiment.worker_tasks import ExplanationResult, InstanceExplanation
from sennbench.models.explainers import RuleStatistics
from sennbench.models.features import Rule, Schema


def encode_explanation(result: ExplanationResult, schema: Schema) -> dict:
    row: dict = {"status": result.status, "seconds": result.seconds}
    if explanation := result.explanation:
        row["decision"] = explanation.decision
        row["rule"] = explanation.rule.to_json(schema)
        row["mask"] = base64.b64encode(zlib.compress(explanation.input_mask.astype(bool).tobytes())).decode()
        row["by_rule"] = explanation.is_rule_based
    if result.paired_seconds:
        row["paired_seconds"] = result.paired_seconds
    return row if result.detail is None else row | {"detail": result.detail}


def compute_verification_id(end_index: int, row: dict) -> str | None:
    """Identify an encoded explanation by its content, so that explainers that agree share one verification."""
    if row["status"] != "explained":
        return None
    return compute_fingerprint(end_index, {name: row[name] for name in ("decision", "rule", "mask", "by_rule")})


def decode_explanation(end_index: int, row: dict, schema: Schema, width: int) -> ExplanationResult:
    explanation = None
    if "mask" in row:
        mask = np.frombuffer(zlib.decompress(base64.b64decode(row["mask"])), bool).reshape(-1, width)
        explanation = InstanceExplanation(row["decision"], Rule.from_json(row["rule"], schema), mask, row["by_rule"])
    verification_id = compute_verification_id(end_index, row)
    paired_seconds = row.get("paired_seconds", {})
    return ExplanationResult(
        row["status"], row["seconds"], row.get("detail"), explanation, verification_id, paired_seconds
    )


def encode_verification(result: VerificationResult, statistics: RuleStatistics) -> dict:
    """Return the row, whose keys are the record's columns."""
    hit_rate = round(statistics.hit_rate, 2) if statistics.case_count else None
    return result.to_record_columns() | {"past_cases": statistics.case_count, "past_share": hit_rate}
