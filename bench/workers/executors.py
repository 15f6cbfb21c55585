"""Scheduling of tasks onto cores and memory: locally through joblib, or on a Dask cluster."""

import contextlib
import heapq
import itertools
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any, Protocol

lazy import distributed
lazy import joblib

from sennbench.models.utils import InputError
from sennbench.workers.memory import get_available_memory
from sennbench.workers.supervisor import GB, Task, TaskResult, terminate_idle_workers

type ItemResults = list[tuple[Any, TaskResult]]


class Executor(Protocol):
    def map(self, tasks: Sequence[Task], priority: int = 0) -> Iterator[ItemResults]:
        """Yield every task's (item, result) pairs in completion order. Thread-safe; lower `priority` runs first."""

    def close(self) -> None: ...


def run_task(executor: Executor, task: Task, priority: int = 0) -> list[TaskResult]:
    """Run one task and return the result of every item."""
    (item_results,) = executor.map([task], priority)
    return [result for _, result in item_results]


def _acquire_interruptibly(semaphore: threading.Semaphore) -> None:
    while not semaphore.acquire(timeout=1):  # Windows does not deliver Ctrl-C during a wait without a timeout
        pass


def run_in_threads(functions: Sequence[Callable[[], object]]) -> list[Exception]:
    """Call the functions concurrently and return their exceptions. Daemon threads let Ctrl-C end the process."""
    errors: list[Exception] = []
    completions = threading.Semaphore(0)

    def call_function(function: Callable[[], object]) -> None:
        try:
            function()
        except Exception as error:
            errors.append(error)
        finally:
            completions.release()

    for function in functions:
        threading.Thread(target=call_function, args=(function,), daemon=True).start()
    for _ in functions:
        _acquire_interruptibly(completions)
    return errors


class LocalExecutor:
    """joblib threads that supervise one worker process each. A task starts when a core and its memory are free."""

    def __init__(self, job_count: int | None = None, memory_budget: float | None = None) -> None:
        self._memory_budget = memory_budget or get_available_memory()
        self.job_count = job_count or max(1, min(joblib.cpu_count(), int(self._memory_budget // GB)))
        self._reservations: list[float] = []  # bytes per running task
        self._wait_heap: list[tuple[int, int]] = []  # (priority, sequence number)
        self._sequence_numbers = itertools.count()
        self._state_changed = threading.Condition()
        self._cancel_event = threading.Event()

    @contextlib.contextmanager
    def _reserve_resources(self, priority: int, memory: float) -> Iterator[None]:
        def is_startable() -> bool:
            has_memory = not self._reservations or sum(self._reservations) + memory <= self._memory_budget
            return self._wait_heap[0] == heap_key and len(self._reservations) < self.job_count and has_memory

        with self._state_changed:
            heap_key = (priority, next(self._sequence_numbers))
            heapq.heappush(self._wait_heap, heap_key)
            self._state_changed.wait_for(lambda: self._cancel_event.is_set() or is_startable())
            if self._cancel_event.is_set():
                raise CancelledError
            heapq.heappop(self._wait_heap)
            self._reservations.append(memory)
            self._state_changed.notify_all()
        try:
            yield
        finally:
            with self._state_changed:
                self._reservations.remove(memory)
                self._state_changed.notify_all()

    def map(self, tasks: Sequence[Task], priority: int = 0) -> Iterator[ItemResults]:
        completions = threading.Semaphore(0)

        def run_reserved(task: Task) -> ItemResults:
            try:
                with self._reserve_resources(priority, task.memory_required):
                    return task.run(self._cancel_event)
            finally:
                completions.release()

        if not tasks:
            return
        # A caller stops reading at the first failure, and joblib's warning about the rest would obscure that error.
        warnings.filterwarnings("ignore", r"\d+ tasks ", UserWarning, "joblib")
        # The extra thread keeps one task in the heap, so that a caller of lower priority cannot overtake this one.
        parallel = joblib.Parallel(self.job_count + 1, "threading", return_as="generator_unordered", batch_size=1)
        results = parallel(map(joblib.delayed(run_reserved), tasks))
        for _ in tasks:
            _acquire_interruptibly(completions)  # joblib would poll at 100 Hz in every calling thread
            yield next(results)
        yield from results  # already empty, but exhausting the generator releases joblib's threads

    def close(self) -> None:
        with self._state_changed:
            self._cancel_event.set()
            self._state_changed.notify_all()
            self._state_changed.wait_for(lambda: not self._reservations, timeout=10)
        terminate_idle_workers()


class DaskExecutor:
    """Dask threads that supervise one worker process each. The scheduler reruns the tasks of a lost Dask worker."""

    def __init__(self, address: str) -> None:
        try:
            self._client = distributed.Client(address, timeout=10, set_as_default=False)
        except ImportError:
            raise InputError("--scheduler requires Dask; install the extra with: pip install '.[dask]'") from None
        except (OSError, ValueError) as error:
            raise InputError(f"--scheduler: no Dask scheduler responds at {address} ({error})") from None

    def map(self, tasks: Sequence[Task], priority: int = 0) -> Iterator[ItemResults]:
        # Every task carries a copy of its dataset, so submitting all at once could exhaust the scheduler's memory.
        unsubmitted = (self._client.submit(task.run, priority=-priority, pure=False) for task in tasks)
        futures = distributed.as_completed(loop=self._client.loop)
        while True:
            max_pending_count = 2 * max(2, sum(self._client.nthreads().values()))  # the cluster may grow
            futures.update(list(itertools.islice(unsubmitted, max(0, max_pending_count - futures.count()))))
            if futures.is_empty():
                return
            yield next(futures).result()

    def close(self) -> None:
        self._client.close()
