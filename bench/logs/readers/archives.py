"""Opening of optionally compressed files. Sizes are checked first, to reject decompression bombs."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, cast

from sennbench.logs import limits
from sennbench.models.utils import InputError

XES_SUFFIXES = (".xes", ".xml", ".xmlocel")
PARQUET_SUFFIXES = (".parquet", ".pq")
_ZIPPED_SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".ods")
SPREADSHEET_SUFFIXES = (*_ZIPPED_SPREADSHEET_SUFFIXES, ".xls")
_LOG_SUFFIXES = (".xes", ".csv", ".tsv", ".gz", *PARQUET_SUFFIXES, *SPREADSHEET_SUFFIXES)
_MAX_DEFLATE_RATIO = 1032


def _check_size(byte_count: int) -> None:
    remedy = "export a shorter period or fewer columns"
    limits.check_limit("bytes unpacked", byte_count, limits.MAX_UNPACKED_BYTES, remedy)


def _find_log_member(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    """Return the only member that is a log, ignoring hidden files, and other file types if a log type is present."""
    members = [member for member in archive.infolist() if not member.is_dir()]
    members = [member for member in members if not PurePosixPath(member.filename).name.startswith(".")]
    members = [member for member in members if member.filename.lower().endswith(_LOG_SUFFIXES)] or members
    if not members:
        raise InputError("the archive is empty")
    if len(members) > 1:
        names = [member.filename for member in members[:10]]
        raise InputError(f"the archive contains several files, {names}; extract it and pass the log file")
    return members[0]


def _open_stream(path: Path, stack: ExitStack) -> tuple[IO[bytes], str]:
    name = path.name.lower()
    byte_count = path.stat().st_size
    stream: IO[bytes] = stack.enter_context(path.open("rb"))
    if name.endswith(".zip"):
        archive = stack.enter_context(zipfile.ZipFile(stream))
        member = _find_log_member(archive)
        name = member.filename.lower()
        byte_count = member.file_size
        try:
            stream = stack.enter_context(archive.open(member))
        except RuntimeError:
            raise InputError("the archive needs a password or an unsupported codec; extract the log file") from None
    _check_size(byte_count)
    if name.endswith(".gz"):
        name = name.removesuffix(".gz")
        stream = cast(IO[bytes], stack.enter_context(gzip.GzipFile(fileobj=stream)))
        if byte_count * _MAX_DEFLATE_RATIO > limits.MAX_UNPACKED_BYTES:
            _check_size(stream.seek(limits.MAX_UNPACKED_BYTES + 1))
            stream.seek(0)
    suffix = PurePosixPath(name).suffix
    if suffix in _ZIPPED_SPREADSHEET_SUFFIXES:
        with zipfile.ZipFile(stream) as workbook:
            _check_size(sum(member.file_size for member in workbook.infolist()))
        stream.seek(0)
    return stream, suffix


@contextmanager
def open_log_file(path: Path) -> Iterator[tuple[IO[bytes], str]]:
    """Yield the decompressed stream and the suffix of the inner file. Convert read errors to InputError."""
    try:
        with ExitStack() as stack:
            yield _open_stream(path, stack)
    except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"the file is truncated or corrupt ({error})") from None
    except OSError as error:
        raise InputError(error.strerror or str(error)) from None
