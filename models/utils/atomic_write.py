"""Atomic replacement of a file's content."""

import contextlib
import os
import stat
import uuid
from collections.abc import Callable
from pathlib import Path

from sennbench.models.utils.errors import InputError

type RenameHook = Callable[[int], None] | None
_DESCRIPTOR_DIRECTORY = Path("/proc/self/fd")


def find_standard_stream(file_status: os.stat_result) -> int | None:
    """Return the descriptor of standard output or standard error if it is that file, else None."""
    for descriptor in (1, 2):
        with contextlib.suppress(OSError):  # the descriptor is closed
            if os.path.samestat(file_status, os.fstat(descriptor)):
                return descriptor
    return None


def _open_unnamed_file(directory: Path) -> int | None:
    """Return the descriptor of a file that disappears if this process is killed; None if that is unsupported."""
    if hasattr(os, "O_TMPFILE") and _DESCRIPTOR_DIRECTORY.is_dir():
        with contextlib.suppress(OSError):
            return os.open(directory, os.O_TMPFILE | os.O_WRONLY, 0o666)
    return None


def _replace_file(path: Path, content: bytes, old_status: os.stat_result | None, before_rename: RenameHook) -> None:
    temporary_path = path.with_name(f".{uuid.uuid4().hex}.partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        descriptor = _open_unnamed_file(path.parent)
        with open(temporary_path if descriptor is None else descriptor, "wb") as file:
            if old_status:  # before writing, so that private content is never readable
                os.chmod(file.fileno(), stat.S_IMODE(old_status.st_mode))
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
            if before_rename:
                before_rename(file.fileno())
            if descriptor is not None:
                os.link(_DESCRIPTOR_DIRECTORY / str(descriptor), temporary_path, follow_symlinks=True)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def encode_content(content: bytes | str) -> bytes:
    """Encode text as UTF-8. A surrogate, as from an undecodable file name, becomes an escape sequence."""
    return content.encode(errors="backslashreplace") if isinstance(content, str) else content


def write_atomically(path: Path, content: bytes | str, before_rename: RenameHook = None) -> None:
    """Write `content` so that readers see the old file or the new one, even if this process dies or the disk fills.

    A symbolic link is followed, and a file keeps its permissions. A pipe, a device and standard output cannot be
    replaced, so they are written to directly. For any other `path`, `before_rename` receives the descriptor of the
    complete new file, and may raise an exception to keep the old one.
    """
    payload = encode_content(content)
    try:
        old_status = None
        with contextlib.suppress(FileNotFoundError):
            old_status = path.stat()
        if old_status and (descriptor := find_standard_stream(old_status)):
            with open(descriptor, "wb", closefd=False) as stream:  # opening it by name would undo a shell's >>
                stream.write(payload)
        elif old_status and not stat.S_ISREG(old_status.st_mode):
            path.write_bytes(payload)
        else:
            _replace_file(Path(os.path.realpath(path)), payload, old_status, before_rename)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; everything saved before is intact") from None
