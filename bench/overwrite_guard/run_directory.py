"""The tables, figures and manifest of a run directory.

Run directories are copied and kept in version control, which drops provenance records. A file without a record is
therefore recognized by its first bytes.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from sennbench.models.utils import InputError, ParameterError, encode_content, write_atomically
from sennbench.overwrite_guard.provenance import Provenance, compute_file_digest, read_provenance, record_provenance

_COMMAND = "bench run"  # also stands for compare, tables and report, which write the same files
_HEAD_BYTE_COUNT = 2**16
_RUN_FILE_PATTERNS = {
    ".csv": rb"claim,verdict,rule,measured|system,\w+,holds_real_pct,necessary_pct,conditions"
    rb"|(process,)?model,method,instances,accuracy,cause_precision_pct,|dataset,("
    rb"source,(cases,events|tax,senn|anchors_[a-z_]+),|end_of_case,.*prefixes,seeds|model,method,instances,"
    rb"|model,seeds,.*method,instances,|method,(predicted,)?instances,"
    rb"|(question,attributes,)?(method,model,instances|model,seeds,accuracy),)",
    ".md": rb"\*\*(Table \w+: .+|Controls for .+|In short)\*\*\s+\| (Dataset|System|Model|Process|Claim +\| Verdict) ",
    ".tex": rb"% Needs the (booktabs and adjustbox|array, booktabs and longtable) packages\.",
    ".json": rb'\{\s+"format": \d+,\s+"settings": \{\s+"profile": ',
    ".html": rb"(?s).{,2000}<title>sennbench report</title>",
    ".svg": rb"(?s).{,2000}<cc:Work>\s*<dc:type [^>]*>\s*<dc:format>[^<]*</dc:format>\s*</cc:Work>",  # no date, creator
    "": rb"\Z",  # the lock file, which is empty
}


def _is_unedited_run_file(path: Path) -> bool:
    if not path.is_file():
        return False
    if records := read_provenance(path):
        return Provenance(compute_file_digest(path), _COMMAND) in records
    with path.open("rb") as file:
        return bool(re.match(_RUN_FILE_PATTERNS[path.suffix], file.read(_HEAD_BYTE_COUNT)))


def check_run_directory(directory: Path, file_names: Iterable[str], parameter: str | None = None) -> None:
    """Raise InputError if any of `file_names` is foreign or edited. `parameter` is the option that set `directory`."""
    existing_names = [name for name in file_names if os.path.lexists(directory / name)]
    if names := [name for name in existing_names if not _is_unedited_run_file(directory / name)]:
        problem = (
            f"contains {', '.join(names)}, which sennbench did not write in this form and would overwrite; "
            "move or delete these files"
        )
        if parameter:
            raise ParameterError(parameter, str(directory), f"{problem}, or specify another directory")
        raise InputError(f"{directory} {problem}")


def write_run_file(path: Path, content: str) -> None:
    """Write a file that `check_run_directory` has accepted, with its provenance record."""
    payload = encode_content(content)
    write_atomically(path, payload, lambda descriptor: record_provenance(path, descriptor, _COMMAND, payload))
