"""Detection of tables that do not have one row per event and one case per row."""

import pyarrow.compute as pc

from sennbench.logs.readers.raw_log import Table
from sennbench.logs.readers.timestamp_columns import POSSIBLE_TIMESTAMP
from sennbench.logs.text_normalization import cast_to_text, is_blank, match_regex
from sennbench.models.utils import InputError, format_names

OBJECT_CENTRIC_PROBLEM = (
    "the log is object-centric (OCEL): an event belongs to any number of objects, not to one case; flatten it on one "
    "object type, as pm4py.ocel_flattening does, and read the result"
)
_OBJECT_LIST = r"""^\s*[\[{(]\s*(['"].*['"],?|[^,]+(,[^,]+)+)\s*[\]})]\s*$"""  # ['o1'] or {o1, o2}
_OBJECT_LIST_PREFIXES = ("ocel:type:", "ocel:omap")
_SAMPLE_ROW_COUNT = 1000


def check_not_object_centric(table: Table, case_index: int | None) -> None:
    """Reject a case column that contains lists of objects or, without a case column, a table with OCEL's columns."""
    if case_index is None:
        is_object_centric = any(name.strip().startswith(("ocel:", "ocel_")) for name in table.header)
    else:
        case_ids = cast_to_text(table.get_column(case_index)[:_SAMPLE_ROW_COUNT])
        is_list = match_regex(case_ids, _OBJECT_LIST)
        is_object_centric = bool(is_list.any() and (is_list | match_regex(case_ids, r"^\W*$|^\[.*\]$")).all())
        is_object_centric |= table.header[case_index].startswith(_OBJECT_LIST_PREFIXES) and any(is_blank(case_ids))
    if is_object_centric:
        raise InputError(OBJECT_CENTRIC_PROBLEM)


def describe_wide_table(table: Table, case_index: int | None) -> str:
    """Return a suffix for an error message if the table has one row per case and a date column per activity."""
    samples = [cast_to_text(table.get_column(index)[:_SAMPLE_ROW_COUNT]) for index in range(len(table.header))]
    date_names = [
        name.strip()
        for name, sample in zip(table.header, samples, strict=True)
        if POSSIBLE_TIMESTAMP.match(pc.first(sample.filter(~is_blank(sample))).as_py() or "")
    ]
    # Without a known case column, two date columns are more likely the start and the end of an event.
    if len(date_names) < (3 if case_index is None else 2):
        return ""
    case_ids = samples[case_index or 0]
    if len(case_ids.unique()) < len(case_ids):
        return ""
    return (
        f"; the table appears to have one row per case, with dates in {format_names(date_names)}, but a log has one "
        "row per event; unpivot those columns into an activity and a timestamp column (Excel: Unpivot Columns; "
        "pandas: melt)"
    )
