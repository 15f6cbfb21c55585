"""Imports by name, and the error for a library that the analysts' light install leaves out."""

import contextlib
import pkgutil
from collections.abc import Iterator
from typing import Any

from sennbench.models.utils.errors import InputError

OPTIONAL_LIBRARIES = ("anchor", "captum", "matplotlib", "sklearn", "torch")


@contextlib.contextmanager
def translate_import_errors() -> Iterator[None]:
    """Raise an InputError that says what to install in place of an optional library's ModuleNotFoundError."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (library := (error.name or "").partition(".")[0]) not in OPTIONAL_LIBRARIES:
            raise
        raise InputError(
            f"this needs {library}, which is not installed; run 'pip install .' in a clone for the full sennbench"
        ) from None


def import_object(path: str) -> Any:
    """Return the object that `path` names as "module:Name"."""
    with translate_import_errors():
        return pkgutil.resolve_name(path)
