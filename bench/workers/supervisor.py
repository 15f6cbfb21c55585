"""Execution of one task in a worker process, under a timeout and a memory limit.

A worker that hangs, crashes or exceeds the limit is killed and replaced, and only the current item is lost. Healthy
workers are reused, since importing torch takes seconds. A worker is single-threaded, so no result depends on --jobs.
"""

import contextlib
import math
import os
import pickle
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any

import psutil

from sennbench.models.utils import InputError

GB = 10**9
POLL_SECONDS = 0.02
MEMORY_LIMIT_FRACTION = 0.97  # a worker keeps allocating between two polls
SETUP_TIMEOUT_SECONDS = 60  # added to the timeout of one item
WORKER_ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"),
    # By default glibc returns the LSTM's workspace after every step, and the page faults almost double its time.
    "MALLOC_MMAP_THRESHOLD_": str(2**28),
    "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1),
}


@dataclass(frozen=True)
class TaskResult:
    """The result of one item."""

    status: str  # done, timed_out, out_of_memory or error
    value: Any  # the return value if done, otherwise the cause
    seconds: float

    def get_value(self, description: str) -> Any:
        """Return the value, or raise an InputError that starts with `description` if the item failed."""
        if self.status != "done":
            cause = self.value or f"after {self.seconds:.0f} s"
            raise InputError(f"{description} failed: {self.status.replace('_', ' ')}, {cause}")
        return self.value


class _WorkerProcess:
    def __init__(self) -> None:
        self.process = psutil.Popen(
            [sys.executable, "-P", "-m", "sennbench.workers.worker_process"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | WORKER_ENVIRONMENT,
            start_new_session=True,  # Ctrl-C is for the parent; in a worker it would be recorded as a crash
        )
        self._replies = queue.SimpleQueue[tuple[str, Any]]()
        threading.Thread(target=self._read_replies, daemon=True).start()

    def _read_replies(self) -> None:
        try:
            with self.process.stdout, contextlib.suppress(EOFError, pickle.UnpicklingError):
                while True:
                    self._replies.put(pickle.load(self.process.stdout))
        finally:
            self._replies.put(("exited", None))

    def send_request(self, request: tuple) -> None:
        """Pickle twice, so that the worker deserializes in its main thread, where it can report import errors."""
        with contextlib.suppress(OSError):  # `receive_result` reports a dead worker
            pickle.dump(pickle.dumps(request), self.process.stdin)
            self.process.stdin.flush()

    def receive_result(self, timeout: float, memory_limit: float, cancel_event: threading.Event) -> TaskResult:
        start_time = time.monotonic()
        while not cancel_event.is_set():
            try:
                status, value = self._replies.get(timeout=POLL_SECONDS)
            except queue.Empty:
                if time.monotonic() - start_time > timeout:
                    status, value = "timed_out", None
                elif self._get_resident_bytes() > MEMORY_LIMIT_FRACTION * memory_limit:
                    status, value = "out_of_memory", f"exceeded the limit of {memory_limit / GB:g} GB"
                else:
                    continue
                self.kill()
            if status == "exited":
                if (exit_code := self.kill()) == -9:  # the kernel's OOM killer sends SIGKILL
                    status, value = "out_of_memory", "killed"
                else:
                    status, value = "error", f"crashed, exit code {exit_code}"
            return TaskResult(status, value, time.monotonic() - start_time)
        raise CancelledError

    def _get_resident_bytes(self) -> int:
        try:
            return self.process.memory_info().rss
        except psutil.Error:
            return 0

    def kill(self) -> int:
        """Kill the worker and its descendants, and return its exit code."""
        with contextlib.suppress(psutil.Error):
            for process in [*self.process.children(recursive=True), self.process]:
                process.kill()
        with contextlib.suppress(OSError):
            self.process.stdin.close()
        return self.process.wait()


_idle_workers = queue.LifoQueue[_WorkerProcess]()  # the last one used most likely has the next task's imports


def _acquire_worker() -> _WorkerProcess:
    with contextlib.suppress(queue.Empty):
        while True:
            if (worker := _idle_workers.get_nowait()).process.poll() is None:
                return worker
    return _WorkerProcess()


def terminate_idle_workers() -> None:
    with contextlib.suppress(queue.Empty):
        while True:
            _idle_workers.get_nowait().kill()


@dataclass(frozen=True)
class Task:
    """Work for one worker: the untimed `process_item = setup(*setup_args)`, then `process_item(item)` per item."""

    setup: Callable[..., Callable[[Any], Any]]  # a module-level function, since it is pickled by name
    setup_args: tuple
    items: Sequence
    timeout: float = math.inf  # seconds per item
    memory_limit: float = math.inf  # bytes
    memory_required: float = GB  # bytes; decides how many tasks run concurrently
    is_trusted: bool = True  # a worker that ran a plug-in is not reused
    fail_fast: bool = False  # whether the first failure is also the result of all remaining items

    def run(self, cancel_event: threading.Event | None = None) -> list[tuple[Any, TaskResult]]:
        """Return (item, result) pairs. An InputError from `setup` is re-raised; cancellation raises CancelledError."""
        cancel_event = cancel_event or threading.Event()
        results: list[TaskResult] = []
        while remaining_items := self.items[len(results) :]:
            worker = _acquire_worker()
            is_reusable = False
            try:
                worker.send_request((self.setup, self.setup_args, remaining_items))
                results += self._receive_results(worker, len(remaining_items), cancel_event)
                # After a fail-fast exit the worker is still processing the skipped items.
                is_reusable = self.is_trusted and not (self.fail_fast and results[-1].status != "done")
            finally:
                if is_reusable and worker.process.poll() is None:
                    _idle_workers.put(worker)
                else:
                    worker.kill()
        return list(zip(self.items, results, strict=True))

    def _receive_results(self, worker: _WorkerProcess, count: int, cancel_event: threading.Event) -> list[TaskResult]:
        """Return `count` results, or fewer if the worker dies."""
        result = worker.receive_result(self.timeout + SETUP_TIMEOUT_SECONDS, self.memory_limit, cancel_event)
        if result.status == "input_error":
            raise result.value
        if result.status != "done":
            return [TaskResult("error", f"during set-up: {result.value or result.status}", 0.0)] * count
        results: list[TaskResult] = []
        while len(results) < count and worker.process.returncode is None:
            result = worker.receive_result(self.timeout, self.memory_limit, cancel_event)
            results += [result] * (count - len(results) if self.fail_fast and result.status != "done" else 1)
        return results
