"""The values that the paper reports, by log. None of them is measured here."""

from decimal import Decimal

lazy import pandas as pd

# Cases, events, activities, mean and maximum case length.
TABLE_1 = {
    "helpdesk": (4580, 21348, 14, 4.66, 15),
    "bpi12wc": (9658, 72413, 6, 7.50, 74),
    "bpi13in": (7554, 65533, 13, 8.68, 123),
    "bpi17o": (42995, 193849, 8, 4.51, 5),
}
# Accuracy of tax, senn and senn-small-xi.
TABLE_2 = {
    "helpdesk": (0.669, 0.799, 0.730),
    "bpi12wc": (0.779, 0.771, 0.771),
    "bpi13in": (0.692, 0.709, 0.689),
    "bpi17o": (0.755, 0.718, 0.714),
}
# Percentages. Anchors: existing, sufficient of existing, sufficient overall. Then senn and senn-small-xi.
TABLE_3 = {
    "helpdesk": (95.26, 16.52, 15.74, 41.36, 73.68),
    "bpi12wc": (25.60, 16.22, 4.15, 63.54, 63.54),
    "bpi13in": (4.26, 52.17, 2.22, 48.01, 60.59),
    "bpi17o": (100.00, 8.78, 8.78, 67.35, 80.80),
}
# Cells, then seconds, each for anchors, senn and senn-small-xi.
TABLE_4 = {
    "helpdesk": (30.78, 16.08, 22.61, 80.57, 0.00081, 0.00081),
    "bpi12wc": (78.73, 102.97, 102.97, 290.79, 0.00352, 0.00352),
    "bpi13in": (126.85, 125.05, 164.08, 31.10, 0.00526, 0.00496),
    "bpi17o": (14.26, 6.20, 7.71, 17.96, 0.00040, 0.00039),
}
TITLE = "Self-Explaining Neural Networks for Business Process Monitoring"
# The (model, method) of each column: Anchors, all ξ, and small ξ.
METHODS = ANCHORS, SENN, SMALL_XI = ("tax", "anchors"), ("senn", "senn"), ("senn-small-xi", "senn-small-xi")
METHODS_BY_LOSS = (ANCHORS, *((f"{model}-by-loss", f"{method}-by-loss") for model, method in METHODS[1:]))
SUBSTITUTE_LOGS = {"bpi17o_untimed": "it has the activity sequences of bpi17o without their timestamps"}
SUBSTITUTE_LABEL = "not the paper's log"


def add_trailing_zeros(table: dict, decimal_counts: tuple[int, ...]) -> dict[str, list[Decimal]]:
    """Return the values of `table` as the paper prints them, with `decimal_counts` decimals by column."""
    return {
        log: [Decimal(f"{value:.{count}f}") for value, count in zip(row, decimal_counts, strict=True)]
        for log, row in table.items()
    }


def is_substitute_log(title: str) -> bool:
    """Test the log name with which a dataset's title or label starts."""
    return title.partition(" ")[0].removesuffix(",") in SUBSTITUTE_LOGS


def format_dataset_title(title: str) -> str:
    return f"{title} ({SUBSTITUTE_LABEL})" if is_substitute_log(title) else title


def add_dataset_note(table: pd.DataFrame) -> pd.DataFrame:
    """Append the column `dataset_note` if the column `dataset` names a substitute log."""
    notes = [SUBSTITUTE_LABEL if is_substitute_log(title) else None for title in table.get("dataset", [])]
    return table.assign(dataset_note=notes) if any(notes) else table
