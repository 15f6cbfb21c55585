"""The headline reports whichever system wins, and shows what is missing."""

import pytest
from record_factories import make_summary, make_verified_rows, write_records

from sennbench.records import read_records
from sennbench.reporting import summarize_records, write_tables
from sennbench.reporting.tables.headline import build_headline_table


@pytest.mark.parametrize(("winner", "loser"), [("rules", "senn-ste"), ("senn-ste", "rules")])
def test_winner_is_the_first_row_and_is_named_in_the_verdict(winner, loser):
    rows_by_method = {
        (winner, winner): make_verified_rows(necessary_conditions=1),
        (winner, "last-activity"): make_verified_rows(holding_count=15, conditions=1),
        (loser, loser): make_verified_rows(holding_count=30),
    }
    table = build_headline_table(make_summary(rows_by_method, {winner: 70, loser: 70}))
    first_row, *_, control_row = ([value for value, _ in row] for row in table.format_cells())
    assert first_row[0].startswith(winner) and first_row[1:] == ["0.700", "100.0", "50.0", "2.0"]
    assert control_row[0].startswith(f"last-activity on {winner}") and control_row[2:] == ["25.0", "–", "1.0"]
    assert f": {winner} (helpdesk).\n" in table.note


def test_logs_are_averaged_and_missing_results_are_marked(tmp_path):
    write_records(tmp_path, make_verified_rows(method="rules", necessary_conditions=2), "rules", name="a")
    write_records(tmp_path, make_verified_rows(holding_count=30, method="rules"), "rules", name="b")
    write_records(tmp_path, make_verified_rows(method="precedent"), "boosted", name="b")
    table = build_headline_table(summarize_records(read_records(tmp_path)))
    rules_row, boosted_row = ([value for value, _ in row] for row in table.format_cells())
    assert rules_row[2:4] == ["75.0", "–"]
    assert "only on b" in boosted_row[0]
    assert "a (n = 60), b (n = 60)" in table.note


def test_copied_headline_and_planted_tables_are_overwritten(tmp_path):
    scores = {"cause_precision_pct": 100, "cause_recall_pct": 100}
    for name in ("helpdesk", "planted-wait"):
        write_records(tmp_path, make_verified_rows(method="rules", **scores), "rules", name=name)
    summary = summarize_records(read_records(tmp_path))
    tables = write_tables(tmp_path, summary)
    assert {"headline", "causes", "table13"} <= {table.name for table in tables}
    (copy_directory := tmp_path / "copy").mkdir()
    for path in tmp_path.glob("[!.]*.*"):
        (copy_directory / path.name).write_bytes(path.read_bytes())  # without the provenance record
    assert len(write_tables(copy_directory, summary)) == len(tables)
