"""The paired times of Table 4, and the speed ratios that follow from them."""

from dataclasses import replace

from sennbench.reporting import paper
from sennbench.reporting.speed_ratio import PAIRED_TIMING_NOTE, estimate_paired_timing
from sennbench.reporting.summary import ResultSummary
from sennbench.reporting.tables.table import Column, Table

_TITLES = {"senn": "senn, all ξ", "senn_small_xi": "senn, small ξ"}  # in the order of `paper.METHODS`


def add_paired_times(summary: ResultSummary, table: Table, methods_by_source: dict[str, tuple]) -> Table:
    """Replace the seconds of Table 4 by paired times where those exist, and then append a ratio for each senn."""
    keys = [column.key for column in table.columns]
    rows = []
    for row in table.rows:
        cells = dict(zip(keys, row, strict=True))
        anchors = summary.find_result(cells["dataset"], *paper.ANCHORS)
        for key, method in zip(_TITLES, methods_by_source.get(cells["source"], ())[1:], strict=False):
            if timing := estimate_paired_timing(summary, summary.find_result(cells["dataset"], *method), anchors):
                cells["anchors_seconds"] = timing.anchors_seconds
                cells[f"{key}_seconds"] = timing.seconds
                cells[f"{key}_times_anchors"] = timing.speedup
        rows.append(cells)
    if all(len(cells) == len(keys) for cells in rows):
        return replace(table, note=f"{table.note} The methods were timed apart, so no ratio is stated.")
    index = keys.index("senn_small_xi_seconds")
    ratio_columns = [
        Column(f"{key}_times_anchors", f"{title}, × Anchors", ".12n", ("seconds",), is_rounded=True)
        for key, title in _TITLES.items()
    ]
    columns = [*table.columns[: index + 1], *ratio_columns, *table.columns[index + 1 :]]
    note = f"{table.note} {PAIRED_TIMING_NOTE} Seconds without a ratio were timed apart, on the instances explained."
    return replace(table, note=note, columns=columns, rows=[[cells.get(c.key) for c in columns] for cells in rows])
