"""The comparison with the paper: its claims, and its Tables 1-4 with the reported values below the measured ones."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from sennbench.presentation.formatting import format_count
from sennbench.reporting import paper
from sennbench.reporting.conclusions.paper_claims import (
    CLAIMS,
    VERDICT_RULE,
    VERDICTS,
    evaluate_claims,
    is_paper_dataset,
)
from sennbench.reporting.metrics import STATUSES
from sennbench.reporting.summary import ResultSummary
from sennbench.reporting.tables.columns import SEED_LIST_COLUMN, format_footnote, get_columns, get_estimate, join_values
from sennbench.reporting.tables.model_tables import build_accuracy_cells
from sennbench.reporting.tables.paired_times import add_paired_times
from sennbench.reporting.tables.table import ClaimLink, Column, Table

MEASURED_SOURCE = "ours"
_METHODS_BY_SOURCE = {MEASURED_SOURCE: paper.METHODS, f"{MEASURED_SOURCE}, selected by loss": paper.METHODS_BY_LOSS}
REPORTED_SOURCE = "paper (reported)"
_FOOTNOTE_MARKS = {", selected by loss": "*", ", without end-of-case": "†", " (reported)": "‡"}


def build_claims_table(summary: ResultSummary) -> Table:
    """Build Table A, which has no rows unless one of the paper's logs was run."""
    summary = summary.filter_datasets(is_paper_dataset)
    rows = []
    for result in evaluate_claims(summary) if summary.datasets else []:
        lines = [f"{log}: {values} ({'met' if is_met else 'not met'})." for log, is_met, values in result.findings]
        rows.append([result.claim.text, result.verdict, result.claim.criterion, "\n".join(lines) or None])
    columns = [Column("claim", "Claim"), Column("verdict", "Verdict")]
    columns += [Column("rule", "Rule of judgement", is_prose=True), Column("measured", "Measured", is_prose=True)]
    note = f'The claims of "{paper.TITLE}". {VERDICT_RULE} {format_footnote(summary)}'
    return Table("claims", "Table A: the paper, claim by claim", note, columns, rows, extra_terms=("agreement", "ξ"))


def _add_verdict(summary: ResultSummary, table: Table) -> Table:
    """Attach the verdicts on the claims that `table` supports, each with the count of logs that meet its criterion."""
    has_claims_table = bool(summary.filter_datasets(is_paper_dataset).datasets)
    claims_by_verdict: dict[str, list[ClaimLink]] = {verdict: [] for verdict in VERDICTS}
    for result in evaluate_claims(summary, table.name):
        logs = {log for log, _, _ in result.findings}
        met_logs = logs - {log for log, is_met, _ in result.findings if not is_met}
        detail = f" ({len(met_logs)} of {format_count(len(logs), 'log')})" if logs else ""
        number = CLAIMS.index(result.claim) + 1 if has_claims_table else 0
        claims_by_verdict[result.verdict].append(ClaimLink(number, result.claim.label, detail))
    claims_by_verdict = {verdict: claims for verdict, claims in claims_by_verdict.items() if claims}
    return replace(table, claims_by_verdict=claims_by_verdict, footnote_marks=_FOOTNOTE_MARKS)


def _get_sources(summary: ResultSummary, dataset: str) -> dict[str, tuple[tuple[str, str], ...]]:
    """Return the (model, method) of each column, for each measured row of `dataset`."""
    if any(summary.find_row(dataset, model) for model, _ in paper.METHODS_BY_LOSS[1:]):
        return _METHODS_BY_SOURCE
    return {MEASURED_SOURCE: paper.METHODS}


def _describe_selection(summary: ResultSummary, dataset: str, methods: Iterable[tuple[str, str]]) -> str:
    models = [record for model, _ in methods if (record := summary.records.models.get((dataset, model)))]
    points = dict.fromkeys("ξ {xi:g} at rate {learning_rate:g}".format(**model.config or {}) for model in models)
    return f"by validation {models[0].selection_metric}, {' and '.join(points)}" if models else ""


def _format_selection_footnote(summary: ResultSummary) -> str:
    text = ""
    for title in summary.datasets:
        if senn := summary.records.models.get((title, "senn")):
            sources = _get_sources(summary, title).values()
            selections = "; ".join(_describe_selection(summary, title, methods[1:]) for methods in sources)
            text += f"On {title}, of {format_count(len(senn.grid or []), 'grid point')}: {selections}. "
    return (f"What senn selected, for all ξ and then small ξ. {text}" if text else "") + format_footnote(summary)


def _compare_with_paper(
    summary: ResultSummary, columns: list[Column], build_rows: Callable[[str], Iterable[list]], reported: dict
) -> tuple[list[Column], list[list]]:
    """Return the columns and rows. `build_rows` yields a dataset's measured rows, each starting with its source."""
    rows = []
    for title in summary.datasets:
        rows += [[title, *row] for row in build_rows(title)]
        if title in reported:
            rows.append([title, REPORTED_SOURCE, *reported[title], *[None] * (len(columns) - len(reported[title]))])
    return get_columns("dataset", "source", *columns), rows


def build_log_table(summary: ResultSummary) -> Table:
    def build_rows(title: str) -> Iterator[list]:
        log = summary.datasets[title]
        mean_length = round(log.event_count / log.case_count, 2)
        yield [MEASURED_SOURCE, log.case_count, log.event_count, log.activity_count, mean_length, log.max_case_length]

    columns = [Column(key, key.capitalize(), ".0f") for key in ("cases", "events", "activities")]
    columns += [Column("mean_case_length", "Avg. case length", ".2f")]
    columns += [Column("max_case_length", "Max case length", ".0f")]
    columns, rows = _compare_with_paper(
        summary, columns, build_rows, paper.add_trailing_zeros(paper.TABLE_1, (0, 0, 0, 2, 0))
    )
    note = "Ours are counted from the whole logs as read."
    return Table("table1", "Table 1: the logs", note, columns, rows, key_column_count=2)


def build_accuracy_table(summary: ResultSummary) -> Table:
    def build_rows(title: str) -> Iterator[list]:
        for source, methods in _get_sources(summary, title).items():
            for label, suffix in ((source, ""), (f"{source}, without end-of-case", "_no_end")):
                yield [label, *build_accuracy_cells(summary, title, [model for model, _ in methods], suffix)]

    columns = [Column("tax", "Tax et al.", ".3f"), Column("senn", "senn, all ξ", ".3f", ("ξ",))]
    columns += get_columns(Column("senn_small_xi", "senn, small ξ", ".3f"), "prefixes", SEED_LIST_COLUMN)
    columns, rows = _compare_with_paper(summary, columns, build_rows, paper.add_trailing_zeros(paper.TABLE_2, (3,) * 3))
    note = "Over all test prefixes of two events or more; the mean over seeds. "
    note += f"The paper does not say whether it scores the end of a case. {_format_selection_footnote(summary)}"
    return _add_verdict(summary, Table("table2", "Table 2: accuracy", note, columns, rows, key_column_count=2))


def _format_method_footnote(summary: ResultSummary) -> str:
    parts_by_timeout: dict[float, list[str]] = {}
    for title in summary.datasets:
        if row := summary.find_row(title, *paper.ANCHORS):
            counts = ", ".join(f"{row[status]} {status.replace('_', ' ')}" for status in STATUSES if row[status])
            parts_by_timeout.setdefault(row["timeout"], []).append(f"{title}: {counts}")
    text = "".join(
        f"Anchors, timeout {timeout:g} s, on {'; '.join(parts)}. " for timeout, parts in parts_by_timeout.items()
    )
    return f"{text}The accuracy table's notes give the selected grid points. {format_footnote(summary)}"


def _compare_methods(
    summary: ResultSummary, metrics: dict[Column, tuple[int, str]], reported: dict
) -> tuple[list[Column], list[list]]:
    """Return the columns and rows. `metrics` maps each column to an index into `paper.METHODS` and a metric."""

    def build_rows(title: str) -> Iterator[list]:
        for source, methods in _get_sources(summary, title).items():
            rows = [summary.find_row(title, *method) for method in methods]
            estimates = [get_estimate(rows[index], metric) for index, metric in metrics.values()]
            yield [source, *estimates, join_values(rows, "instances")]

    columns = [*metrics, Column("instances", "n (Anchors / ξ / small ξ)", is_group_property=True)]
    return _compare_with_paper(summary, columns, build_rows, reported)


def build_faithfulness_table(summary: ResultSummary) -> Table:
    column = Column("anchors_of_existing_pct", "Anchors, agreement of explained, %", ".1f", ("agreement", "uniform"))
    metrics = {
        Column("anchors_existing_pct", "Anchors, explained, %", ".1f", ("explained",)): (0, "explained_pct"),
        column: (0, "agreement_uniform_of_explained_pct"),
        Column("anchors_overall_pct", "Anchors, agreement overall, %", ".1f"): (0, "agreement_uniform_pct"),
        Column("senn_pct", "senn, all ξ, agreement, %", ".1f", ("ξ",)): (1, "agreement_uniform_pct"),
        Column("senn_small_xi_pct", "senn, small ξ, agreement, %", ".1f"): (2, "agreement_uniform_pct"),
    }
    columns, rows = _compare_methods(summary, metrics, paper.add_trailing_zeros(paper.TABLE_3, (2,) * 5))
    note = "Agreement is under uniform. It is the expected score of a check with one draw. "
    note += _format_method_footnote(summary)
    return _add_verdict(
        summary,
        Table("table3", "Table 3: faithfulness", note, columns, rows, key_column_count=2, extra_terms=("anchors",)),
    )


def build_size_table(summary: ResultSummary) -> Table:
    titles = {"anchors": "Anchors", "senn": "senn, all ξ", "senn_small_xi": "senn, small ξ"}
    metrics = {
        Column(f"{key}_{metric}", f"{title}, {metric}", number_format, (term,)): (index, metric)
        for metric, number_format, term in (("cells", ".1f", "cell"), ("seconds", ".3g", "seconds"))
        for index, (key, title) in enumerate(titles.items())
    }
    columns, rows = _compare_methods(summary, metrics, paper.add_trailing_zeros(paper.TABLE_4, (2, 2, 2, 2, 5, 5)))
    note = "Means over the instances explained. senn's cells include the forced event indices. "
    note += _format_method_footnote(summary)
    table = Table("table4", "Table 4: size and time", note, columns, rows, key_column_count=2)
    return _add_verdict(summary, add_paired_times(summary, table, _METHODS_BY_SOURCE))
