"""The conclusions follow from the records, whether favourable or not."""

import pytest
from record_factories import make_explanation_rows, make_model_record, make_summary

from sennbench.records import GridPointRecord
from sennbench.reporting.conclusions import describe_reproduction, evaluate_claims
from sennbench.reporting.tables import TABLE_BUILDERS


def list_verdicts(summary):
    return [result.verdict for result in evaluate_claims(summary)]


def make_paper_rows(senn_columns, anchors_columns):
    return {
        ("senn", "senn"): make_explanation_rows(20, **senn_columns),
        ("tax", "anchors"): make_explanation_rows(10, **anchors_columns),
    }


REPORTED_ROWS = make_paper_rows(
    {"agreeing_uniform": 120, "cells": 120, "seconds": 0.005},
    {"agreeing_uniform": 20, "cells": 125, "status": ["explained"] + ["timed_out"] * 9},
)


def test_reported_results_reproduce_claims_and_opposite_results_do_not():
    verdicts = list_verdicts(make_summary(REPORTED_ROWS, {"tax": 69, "senn": 71}, "bpi13in"))
    assert verdicts == ["Not reproduced", *["Reproduced"] * 5, "Not run", *["Reproduced"] * 3]  # synthetic log sizes
    opposite_rows = make_paper_rows({"agreeing_uniform": 10, "cells": 900}, {"agreeing_uniform": 20})
    verdicts = list_verdicts(make_summary(opposite_rows, {"tax": 60, "senn": 50}, "bpi13in"))
    assert verdicts == [*["Not reproduced"] * 6, "Not run", *["Not reproduced"] * 3]


def test_table_verdict_follows_its_claims_and_shows_missing_results():
    summary = make_summary({("senn", "senn"): make_explanation_rows()}, {"tax": 69, "senn": 60}, "bpi13in")
    assert TABLE_BUILDERS["table2"](summary).format_verdict(lambda claim: f"claim {claim.number}") == (
        "Reproduced: claim 2 (1 of 1 log). Not reproduced: claim 3 (0 of 1 log); claim 4 (0 of 1 log)."
    )
    assert "Not run: [the sizes are similar](claims.md);" in TABLE_BUILDERS["table4"](summary).format_markdown()


def test_table_verdict_has_no_link_without_a_claims_table():
    markdown = TABLE_BUILDERS["table2"](make_summary({}, {"tax": 69}, "orders")).format_markdown()
    assert "Not run: the baseline's accuracy;" in markdown and "claims.md" not in markdown


def test_claim_with_one_of_two_criteria_met_is_partly_reproduced():
    grid = [
        GridPointRecord(learning_rate=0.1, xi=1e-9, kept_pct=50, agreement_pct=90),
        GridPointRecord(learning_rate=0.1, xi=1e-5, kept_pct=10, agreement_pct=50),
    ]
    rows_by_method = REPORTED_ROWS | {("senn-small-xi", "senn-small-xi"): REPORTED_ROWS["senn", "senn"]}
    summary = make_summary(rows_by_method, models=[make_model_record("senn", grid=grid)])
    assert list_verdicts(summary)[6] == "Partly reproduced"


@pytest.mark.parametrize("fields", [{"profile": "quick"}, {"attributes": ["a"]}, {"name": "bpi17o_untimed"}])
def test_claims_require_full_run_on_paper_log(fields):
    summary = make_summary(REPORTED_ROWS, {"tax": 69, "senn": 71}, **fields)
    assert set(list_verdicts(summary)) == {"Not run"}
    assert ("bpi17o_untimed is not the paper's log" in describe_reproduction(summary)[-1]) == ("name" in fields)
