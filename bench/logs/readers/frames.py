"""Readers for DataFrames and Parquet files."""

from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
lazy from pyarrow.parquet import ParquetFile

from sennbench.logs import limits
from sennbench.logs.readers.raw_log import Table
from sennbench.logs.text_normalization import format_cells
from sennbench.models.utils import InputError

_VIEW_TYPES = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}  # pandas lacks their kernels


def _convert_series(series: pd.Series) -> pa.Array:
    """Keep timestamps, durations, numbers and categoricals typed. The rest becomes text, which keeps UTC offsets."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes = series.cat.codes.to_numpy()
        return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), format_cells(series.cat.categories))
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    if isinstance(series.dtype, pd.ArrowDtype) and series.dtype.pyarrow_dtype in _VIEW_TYPES:
        series = pd.Series(pa.array(series).to_pylist(), dtype=object)
    inferred_type = pd.api.types.infer_dtype(series)
    is_fractional = inferred_type in ("floating", "mixed-integer-float", "decimal")
    if series.dtype.kind in "Mmiuf" or inferred_type == "timedelta":
        array = pa.array(series, from_pandas=True)
    elif inferred_type == "string":
        array = pa.array(series, from_pandas=True).cast(pa.string())
    elif is_fractional and all(abs(value) < 2**53 for value in series.dropna()):  # float64 keeps every integer digit
        array = pa.array(series.to_numpy(object, na_value=np.nan).astype(float), from_pandas=True)
    else:
        array = format_cells(series)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def convert_frame(frame: pd.DataFrame) -> Table:
    if any(frame.index.names):
        frame = frame.reset_index([name for name in frame.index.names if name and name not in frame.columns])
    header = [str(name) for name in frame.columns]

    def get_column(index: int) -> pa.Array:
        try:
            return _convert_series(frame.iloc[:, index])
        except UnicodeError as error:
            raise InputError(f"the column {header[index]!r} contains incorrectly decoded text ({error})") from None

    return Table(header, get_column, lambda row_index: f"row {row_index + 1}")


def parse_parquet(stream: IO[bytes]) -> Table:
    try:
        parquet_file = ParquetFile(stream)
        limits.check_event_count(parquet_file.metadata.num_rows)
        table = parquet_file.read()
        fields = [field.with_type(_VIEW_TYPES.get(field.type, field.type)) for field in table.schema]
        has_views = any(field.type in _VIEW_TYPES for field in table.schema)
        table = table.cast(pa.schema(fields)) if has_views else table  # the pandas metadata would restore the views
        frame = table.to_pandas(integer_object_nulls=True)
    except InputError:
        raise
    except (pa.ArrowException, ValueError, LookupError, TypeError) as error:  # the last three: corrupt pandas metadata
        raise InputError(f"the file is not a readable Parquet file ({error})") from None
    return convert_frame(frame)
