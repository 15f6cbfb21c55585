"""Reading of an earlier output of `bench explain`, for `--since`."""

import json
import os
from pathlib import Path

import pandas as pd

from sennbench.forecasting.table_formats import TABLE_FORMATS, to_local_times
from sennbench.logs.readers.spreadsheets import load_sheets
from sennbench.models.utils import InputError, ParameterError

type PreviousOutput = str | os.PathLike[str] | pd.DataFrame
_COMPARED_COLUMNS = ("case", "status", "change", "as_of", "model_id", "risk", "probability", "deadline")
_ISO_LOCAL_TIME_LENGTH = len("2024-05-01T14:30:00")


def _is_compared(name: object) -> bool:
    return str(name).rpartition(".")[2] in _COMPARED_COLUMNS


def _read_file(path: Path) -> pd.DataFrame:
    """Keep text as it is, so that the ids 007 and NA survive."""
    match path.suffix[1:].lower():
        case "csv":
            return pd.read_csv(path, dtype=str, usecols=_is_compared, keep_default_na=False, na_values=[""])
        case "xlsx":
            with path.open("rb") as stream:
                header, *rows = next(iter(load_sheets(stream).values())) or [[]]
            return pd.DataFrame(rows, columns=header).filter(list(filter(_is_compared, header))).replace("", None)
        case "parquet":
            return pd.read_parquet(path)
    return pd.DataFrame(json.loads(path.read_bytes()) or {"case": [], "status": []})


def parse_local_times(column: pd.Series) -> pd.Series:
    """Return the wall-clock times of a column of any output format, in whole seconds."""
    if pd.api.types.is_datetime64_any_dtype(column):
        return to_local_times(column).dt.floor("s")
    return pd.to_datetime(column.astype("str").str[:_ISO_LOCAL_TIME_LENGTH], format="ISO8601", errors="coerce")


def read_previous_output(since: PreviousOutput) -> pd.DataFrame | None:
    """Return None if the file does not exist yet, or is empty."""
    if isinstance(since, pd.DataFrame):
        argument, table = "(a DataFrame)", since.reset_index() if since.index.name == "case" else since
    elif isinstance(since, str | os.PathLike):
        argument, path = str(since), Path(since)
        if path.suffix[1:].lower() not in TABLE_FORMATS:
            raise ParameterError("since", argument, f"does not end in one of .{', .'.join(TABLE_FORMATS)}")
        if not path.exists() or not path.stat().st_size:
            return None
        try:
            table = _read_file(path)
        except (InputError, ValueError, TypeError) as error:
            raise ParameterError("since", argument, f"cannot be read as {path.suffix}: {error}") from None
    else:
        raise ParameterError("since", since, "is neither a path nor a pandas DataFrame")
    for name in ("case", "status"):
        if name not in table:
            raise ParameterError("since", argument, f"is not an output of bench explain: it has no column {name!r}")
    return table.dropna(subset="case").drop_duplicates("case", keep="last").reset_index(drop=True)
