"""Tables, figures and the HTML report, as pure functions of a run directory's records."""

lazy from sennbench.reporting.conclusions import format_conclusions
lazy from sennbench.reporting.html_report import write_report
lazy from sennbench.reporting.publish import check_can_publish, open_summary, write_manifest, write_tables
lazy from sennbench.reporting.summary import ResultSummary, summarize_records
lazy from sennbench.reporting.tables import Table, build_outcome_table, build_tables
