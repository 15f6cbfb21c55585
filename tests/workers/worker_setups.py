"""Set-up functions for worker tests. This module imports little, so that a worker starts quickly."""

import os
import sys
import time

lazy import torch

from sennbench.models.utils import InputError


def make_sleeper():
    """Return a function that sleeps for an item's seconds and returns the item and the worker's process ID."""
    return lambda seconds: time.sleep(seconds) or (seconds, os.getpid())


def make_denormal_probe():
    """Return a function that reports the floating-point mode, after a lazy import of torch if the item is True."""

    def probe_denormals(uses_torch, tiny=1e-300):
        if uses_torch:
            torch.get_num_threads()
        return {"has_torch": "torch" in sys.modules, "is_flushed": tiny * 1e-10 == 0}

    return probe_denormals


def raise_error(error_type, *arguments):
    raise error_type(*arguments)


def raise_unpicklable_error():
    class LocalError(InputError):
        pass

    raise LocalError("invalid input")
