"""Synthetic records for the tests of storage and reporting."""

import pandas as pd

from sennbench.records import NEXT_ACTIVITY, DatasetRecord, ModelRecord, Records, RecordSettings, RecordWriter
from sennbench.records.migrations import add_missing_columns
from sennbench.reporting import summarize_records


def make_dataset_record(profile="standard", seed=0, draw_count=200, test_case_count=200, **fields):
    identity = {"name": "orders", "task_spec": NEXT_ACTIVITY, "attributes": [], "digest": "a" * 64}
    counts = {"case_count": 9, "event_count": 27, "activity_count": 3, "max_case_length": 3}
    settings = RecordSettings(profile, seed, draw_count, test_case_count)
    return DatasetRecord(settings=settings, **identity | counts | fields)


def make_model_record(name, **fields):
    return ModelRecord(name=name, **{"weights_digest": name} | fields)


def make_explanation_rows(case_count=4, **columns):
    keys = {"method": "greedy", "version": "1", "seed": 0, "case": range(case_count), "length": 2, "predicted": "NA"}
    outcome = {"status": "explained", "seconds": 0.5, "timeout": 600.0, "memory_gb": 6.0}
    agreement = {"draws": 200, "agreeing_uniform": 200, "agreeing_observed": 200}
    sizes = dict.fromkeys(("cells", "learned_cells", "facts"), 1)
    return pd.DataFrame(keys | outcome | agreement | sizes | columns)


def make_verified_rows(case_count=60, holding_count=60, **columns):
    """Add the empirical verifier's columns. Every row is testable, and the first `holding_count` rows hold."""
    agreement_counts = [100] * holding_count + [50] * (case_count - holding_count)
    empirical = {"real_meeting": 100, "real_agreeing": agreement_counts, "real_prefixes": 1000}
    evidence = {"weight": 1, "came_true": 1, "past_cases": 30, "past_share": 0.9}
    rule = {"conditions": 2, "rule": "a <b>rule</b>", "predicted": ["AB"[case % 2] for case in range(case_count)]}
    return make_explanation_rows(case_count, **empirical | evidence | rule | columns)


def make_accuracy_rows(correct_count):
    totals = {"prefixes": 100, "correct": correct_count, "prefixes_no_end": 100, "correct_no_end": correct_count}
    return pd.DataFrame({"seed": 0, "case": [0, 1], **totals})


def make_summary(rows_by_method, accuracy_pct=None, name="helpdesk", models=(), **dataset_fields):
    """Summarize one dataset. `rows_by_method` is keyed by (model, method), and `accuracy_pct` by model."""
    records = Records({name: make_dataset_record(name=name, **dataset_fields)})
    for (model, method), rows in rows_by_method.items():
        records.models[name, model] = make_model_record(model, config={"xi": 0, "learning_rate": 0})
        records.explanations[name, model, method] = add_missing_columns(rows.assign(method=method))
    for model, correct_count in (accuracy_pct or {}).items():
        records.models.setdefault((name, model), make_model_record(model))
        records.accuracy[name, model] = make_accuracy_rows(correct_count)
    records.models |= {(name, model.name): model for model in models}
    return summarize_records(records)


def write_records(run_directory, rows=None, model="tax", model_fields=None, **dataset_fields):
    """Write one model with one method, as a run does."""
    writer = RecordWriter(run_directory, make_dataset_record(**dataset_fields), Records())
    writer.write_model(make_model_record(model, **model_fields or {}), make_accuracy_rows(100))
    writer.write_explanations(model, make_explanation_rows() if rows is None else rows)
