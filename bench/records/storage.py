"""The files of a run directory's records, from which all tables and the report are built.

records/DATASET/dataset.json             a `DatasetRecord`
records/DATASET/MODEL/model.json         a `ModelRecord`
records/DATASET/MODEL/accuracy.csv.gz    correct predictions by seed and test case, or scores by seed and resample
records/DATASET/MODEL/METHOD.csv.gz      one row per seed and attempted instance

Names are read from the files' contents. A path is a sanitized name, with the suffix ~2, ~3, ... after a collision.
"""

import gzip
import itertools
import json
import re
import zlib
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from filelock import FileLock

from sennbench.models.utils import InputError, deserialize, write_atomically
from sennbench.records import migrations
from sennbench.records.schema import DatasetRecord, ModelRecord

FORMAT_VERSION = 2
DATASET_FILE = "dataset.json"
MODEL_FILE = "model.json"
TABLE_SUFFIX = ".csv.gz"
ACCURACY_FILE = "accuracy" + TABLE_SUFFIX
LOCK_FILE = ".lock"
MAX_STEM_LENGTH = 50  # characters, of up to four bytes each
_TEXT_DTYPES = dict.fromkeys(("method", "version", "status", "predicted", "kept", "rule", "detail"), str)


def lock_run_directory(run_directory: Path) -> FileLock:
    """Return the lock that guards the records and tables against concurrent runs."""
    return FileLock(run_directory / LOCK_FILE)


def _sanitize_name(name: str) -> str:
    return re.sub(r"[^\w.-]", "+", name)[:MAX_STEM_LENGTH].strip(".") or "+"


def find_unused_path(parent: Path, name: str, suffix: str = "") -> Path:
    def is_unused(path: Path) -> bool:
        return not path.exists() or (not suffix and path.is_dir() and not any(path.iterdir()))

    counters = itertools.chain([""], (f"~{number}" for number in itertools.count(2)))
    return next(filter(is_unused, (parent / f"{_sanitize_name(name)}{counter}{suffix}" for counter in counters)))


def _split_stem(path: Path) -> tuple[str, int]:
    """Return the sanitized name and the collision counter, which sorts the oldest path first."""
    name, _, counter = path.name.removesuffix(TABLE_SUFFIX).partition("~")
    return name, int(counter) if counter.isdecimal() else 1


def list_dataset_directories(run_directory: Path) -> list[Path]:
    return sorted((path.parent for path in run_directory.glob(f"records/*/{DATASET_FILE}")), key=_split_stem)


def list_model_directories(dataset_directory: Path) -> list[Path]:
    return sorted((path.parent for path in dataset_directory.glob(f"*/{MODEL_FILE}")), key=_split_stem)


def list_method_files(model_directory: Path, method: str | None = None) -> list[Path]:
    """List the explanation tables; with `method`, only those whose file name matches it."""
    paths = sorted(set(model_directory.glob(f"*{TABLE_SUFFIX}")) - {model_directory / ACCURACY_FILE}, key=_split_stem)
    return [path for path in paths if method is None or _split_stem(path)[0] == _sanitize_name(method)]


def read_json(path: Path) -> dict:
    return dict(json.loads(path.read_bytes()))


def write_json(path: Path, content: dict) -> None:
    write_atomically(path, json.dumps(content, indent=1, ensure_ascii=False) + "\n")


def _read_record[T](record_type: type[T], path: Path, migrate: Callable[[dict, str], dict]) -> T:
    try:
        content = read_json(path)
        if (version := content.get("format", 0)) <= FORMAT_VERSION:
            return deserialize(record_type, migrate(content, path.parent.name))
    except OSError, ValueError, TypeError, LookupError:
        message = f"the record {path} is damaged; restore it, or move {path.parent} elsewhere and repeat its run"
        raise InputError(message) from None
    raise InputError(f"{path} has format {version}, which is newer than format {FORMAT_VERSION}; upgrade sennbench")


def read_dataset_record(dataset_directory: Path) -> DatasetRecord:
    return _read_record(DatasetRecord, dataset_directory / DATASET_FILE, migrations.migrate_dataset)


def read_model_record(model_directory: Path) -> ModelRecord:
    return _read_record(ModelRecord, model_directory / MODEL_FILE, migrations.migrate_model)


def read_table(path: Path) -> pd.DataFrame:
    key_columns = ["seed"] if path.name == ACCURACY_FILE else ["method", "case", "length", "status"]
    try:
        table = pd.read_csv(path, dtype=_TEXT_DTYPES, keep_default_na=False, na_values=[""])
        if len(table[key_columns]):
            return table
    except OSError, EOFError, ValueError, KeyError, zlib.error:
        pass
    raise InputError(f"the record {path} is damaged or missing; restore it, or repeat the run that wrote it")


def normalize_table(table: pd.DataFrame) -> pd.DataFrame:
    """Convert new rows to the dtypes of `read_table`, and round floats to the stored six significant digits."""

    def normalize_column(column: pd.Series) -> pd.Series:
        if column.name in _TEXT_DTYPES:
            return column.astype(str).where(column != "")
        if (column := pd.to_numeric(column)).dtype.kind == "f":
            column = column.map(lambda value: float(f"{value:.6g}"))
            return column.astype(int) if column.map(float.is_integer).all() else column
        return column

    return pd.DataFrame({name: normalize_column(column) for name, column in table.reset_index(drop=True).items()})


def write_table(path: Path, table: pd.DataFrame) -> None:
    """Write a normalized table. Floats are not rounded again: a merge turns a count column with gaps into floats."""
    text = table.to_csv(index=False, float_format="%.15g", lineterminator="\n")
    write_atomically(path, gzip.compress(text.encode(), mtime=0))
