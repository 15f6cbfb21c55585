"""The file that a command or a method writes on request."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from sennbench.models.utils import ParameterError, encode_content, find_standard_stream, write_atomically
from sennbench.overwrite_guard.provenance import compute_file_digest, read_provenance, record_provenance


@dataclass(frozen=True)
class OutputFile:
    """Pipes, devices, standard streams and empty files are always accepted. Symbolic links are followed."""

    path: Path
    command: str  # such as "bench explain"
    input_paths: tuple[Path | None, ...] = ()
    parameter: str = "out"  # the name of `path` in error messages
    # Recognizes an unedited output by its content alone. Such an output needs no provenance record.
    verify_content: Callable[[Path], bool] | None = None

    @property
    def is_standard_stream(self) -> bool:
        return self.path.exists() and find_standard_stream(self.path.stat()) is not None

    @property
    def is_replaceable(self) -> bool:
        """Whether a second write replaces the first. A pipe or a stream would receive both."""
        return not self.path.exists() or (self.path.is_file() and not self.is_standard_stream)

    def _describe_conflict(self) -> str | None:
        """Describe the existing regular file; return None if it is the unedited output of `command`."""
        foreign = f"a file that is not an unedited output of {self.command}"
        if self.verify_content:
            return None if self.verify_content(self.path) else foreign
        if not (records := read_provenance(self.path)):
            return (
                f"{foreign}, or has no checksum to prove it (the checksum is absent after a copy, after a save by "
                "another program, and in the output of an older sennbench)"
            )
        digest = compute_file_digest(self.path)
        if not (commands := [record.command for record in records if record.digest == digest]):
            return f"a file that was edited after {records[0].command} wrote it"
        return None if self.command in commands else f"the output of {commands[0]}, which is not {self.command}"

    def _find_problem(self) -> str | None:
        path = self.path
        if path.is_dir():
            return "is a directory; specify a file"
        if path.exists():
            if any(input_path and input_path.exists() and path.samefile(input_path) for input_path in self.input_paths):
                return "would overwrite an input of this command; specify another file"
            if not self.is_replaceable:
                return None
            if not os.access(path, os.R_OK):
                return "would overwrite a file that cannot be read; specify another file, or delete it"
            if path.stat().st_size and (conflict := self._describe_conflict()):
                return f"would overwrite {conflict}; specify another file, or move or delete it"
        ancestor = next(parent for parent in Path(os.path.realpath(path)).parents if parent.exists())
        if not ancestor.is_dir() or not os.access(ancestor, os.W_OK):
            return f"cannot be written: {ancestor} is not a writable directory"
        return None

    def check(self) -> None:
        """Raise ParameterError unless `path` may be written. Call it before any slow work."""
        if problem := self._find_problem():
            raise ParameterError(self.parameter, str(self.path), problem)

    def write(self, content: bytes | str) -> None:
        """Write atomically. The check is repeated, because the file may have been edited in the meantime."""
        payload = encode_content(content)

        def record(descriptor: int) -> None:
            record_provenance(self.path, descriptor, self.command, payload)

        self.check()
        write_atomically(self.path, payload, None if self.verify_content else record)
