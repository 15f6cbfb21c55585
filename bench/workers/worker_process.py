"""Entry point of a worker process. It reads pickled tasks from standard input and exits when that pipe closes."""

import os
import pickle
import queue
import sys
import threading
import traceback
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import IO, Any

lazy from sennbench.models.utils import InputError


def _flush_denormals() -> None:
    """Flush denormals to zero if torch is loaded: gradients that vanish along the padding slow some CPUs down."""
    if torch := sys.modules.get("torch"):
        torch.set_flush_denormal(True)


class _TorchImportHook:
    """A meta path finder that flushes denormals as soon as torch is imported, even lazily in the middle of an item."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name) if name == "torch" else None
        if spec and spec.origin:
            exec_module = spec.loader.exec_module

            def exec_and_configure(module: ModuleType) -> None:
                exec_module(module)
                _flush_denormals()

            spec.loader.exec_module = exec_and_configure
        return spec


def _read_requests(pipe: IO[bytes], requests: queue.SimpleQueue[bytes]) -> None:
    """Exit at end of file, which follows any death of the parent, SIGKILL included, so no worker outlives it."""
    try:
        while True:
            requests.put(pickle.load(pipe))
    finally:
        os._exit(0)


def _format_error(error: Exception) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} ({os.path.basename(frame.filename)}, line {frame.lineno})"[:500]


def _make_picklable(error: InputError) -> InputError:
    try:
        return pickle.loads(pickle.dumps(error))
    except Exception:  # a plug-in's subclass may be local, or have an incompatible constructor
        return InputError(str(error))


def _serve_request(requests: queue.SimpleQueue[bytes], send_reply: Callable[[str, Any], None]) -> None:
    """Send one reply for the set-up and, if it succeeded, one for every item."""
    try:
        setup, setup_args, items = pickle.loads(requests.get())
        process_item = setup(*setup_args)
    except InputError as error:
        send_reply("input_error", _make_picklable(error))
        return
    except Exception as error:
        send_reply("error", _format_error(error))
        return
    send_reply("done", None)
    for item in items:
        try:
            _flush_denormals()  # the mode is per thread, and another thread may have imported torch
            send_reply("done", process_item(item))
        except MemoryError:
            send_reply("out_of_memory", None)
        except Exception as error:
            send_reply("error", _format_error(error))


def main() -> None:
    # The pipes move to private descriptors, so that a plug-in that prints or reads cannot corrupt the protocol.
    request_pipe = os.fdopen(os.dup(0), "rb")
    reply_pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.meta_path.insert(0, _TorchImportHook())
    requests = queue.SimpleQueue[bytes]()
    threading.Thread(target=_read_requests, args=(request_pipe, requests), daemon=True).start()

    def send_reply(status: str, value: Any) -> None:
        sys.stdout.flush()
        reply_pipe.write(pickle.dumps((status, value)))
        reply_pipe.flush()

    while True:
        _serve_request(requests, send_reply)


if __name__ == "__main__":
    main()
