"""Columns of the source that are copied to the output as text, and that no model reads."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from sennbench.logs.attributes.selection import find_column, format_candidates, get_attribute_name
from sennbench.logs.attributes.values import factorize_nullable
from sennbench.logs.canonical import SortedLog
from sennbench.logs.readers.frames import convert_frame
from sennbench.logs.readers.tabular import make_extra_columns
from sennbench.logs.text_normalization import cast_to_text
from sennbench.models.data import Log
from sennbench.models.utils import ParameterError


@dataclass(frozen=True, eq=False)
class KeptColumns:
    log: Log
    columns: dict[str, pa.Array]  # (events,) text; empty where the event has no value

    @classmethod
    def read(cls, source: SortedLog | Log, names: Sequence[str]) -> KeptColumns:
        """The only other columns of a `Log` are its attributes."""
        if isinstance(source, Log):
            log, row_indices = source, np.arange(len(source.activity_codes))
            available = make_extra_columns(convert_frame(log.to_frame()), (0, 1)) if names else {}
        else:
            log, row_indices, available = source.log, source.row_indices, dict(source.raw_log.extra_columns)
        columns = {}
        for name in names:
            column_name = find_column(name, available, "--keep-column") if isinstance(name, str) else None
            if column_name is None:
                problem = f"is not a column of the log or of its case table; {format_candidates(available)}"
                raise ParameterError("keep_column", name, problem)
            codes, texts = factorize_nullable(cast_to_text(available[column_name].get_values()))
            columns[get_attribute_name(column_name, available)] = texts.take(codes[row_indices])
        return cls(log, columns)

    def get_latest_values(self, subset: Log) -> pd.DataFrame:
        """Return a row for each case of `subset`, which holds a prefix of some cases of `log`."""
        table = pd.DataFrame(index=pd.RangeIndex(len(subset.case_ids)))
        if not self.columns:
            return table
        last_indices = self.log.case_offsets[pd.Index(self.log.case_ids).get_indexer(subset.case_ids)]
        last_indices = last_indices + subset.lengths - 1
        for name, texts in self.columns.items():
            values = pd.Series(texts.to_pandas(), dtype="str")
            latest = values.where(values != "").groupby(self.log.event_case_indices).ffill()
            table[name] = latest.iloc[last_indices].array
        return table
