"""The tables and the verdict of the planted logs."""

import pytest
from record_factories import make_verified_rows, write_records

from sennbench.records import read_records
from sennbench.reporting import build_tables, summarize_records, write_report
from sennbench.reporting.planted_results import describe_planted_verdict


def write_planted_records(directory, precisions_by_method, name="planted-wait", case_count=20, **fields):
    for method, precision in precisions_by_method.items():
        scores = {"cause_precision_pct": precision, "cause_recall_pct": 100 if precision else 0}
        rows = make_verified_rows(case_count, case_count, method=method, **scores)
        write_records(directory, rows, "rules", name=name, **fields)
    return summarize_records(read_records(directory))


@pytest.mark.parametrize(
    ("precision", "case_count", "expected"),
    [
        (100, 20, "rules is clearly ahead of greedy (100% against 67%, n = 20,"),
        (50, 20, "rules ties with greedy"),
        (0, 20, "rules is clearly behind greedy (0% against 67%"),
        (100, 5, "rules is not clearly different from greedy"),
    ],
)
def test_verdict_compares_with_the_best_posthoc_method_and_no_control(tmp_path, precision, case_count, expected):
    precisions = {"rules": precision, "greedy": 50, "shap": 10, "random": 100}
    (sentence,) = describe_planted_verdict(write_planted_records(tmp_path, precisions, case_count=case_count))
    assert expected in sentence


def test_quick_profile_gives_no_verdict(tmp_path):
    assert (
        describe_planted_verdict(write_planted_records(tmp_path, {"rules": 100, "greedy": 50}, profile="quick")) == []
    )


def test_planted_records_fill_their_own_tables_and_change_no_other(tmp_path):
    write_records(tmp_path, make_verified_rows(method="rules"), "rules", name="helpdesk")
    tables_before = {
        table.name: table.format_markdown() for table in build_tables(summarize_records(read_records(tmp_path)))
    }
    write_planted_records(tmp_path, {"rules": 100, "greedy": 50})
    summary = write_planted_records(tmp_path, {"rules": 50, "greedy": 50}, "planted-count")
    tables = {table.name: table for table in build_tables(summary)}
    changed = {name for name, table in tables.items() if table.format_markdown() != tables_before[name]}
    assert changed == {"causes", "table13"} and len(tables["table13"].rows) == 4
    _, method, instance_count, accuracy, precision, *_, process_count = tables["causes"].rows[0]
    assert (method, instance_count, accuracy.value, precision.value, process_count) == ("rules", 40, 1, 75, 2)
    assert summary.methods["cause_recall_pct"].isna().tolist() == [True, False, False, False, False]


def test_report_of_planted_records_has_only_their_verdict(tmp_path):
    summary = write_planted_records(tmp_path, {"rules": 100, "greedy": 50})
    page = write_report(tmp_path, summary, build_tables(summary)).read_text()
    assert "rules is clearly ahead of greedy" in page and "Which system should I deploy?" not in page
