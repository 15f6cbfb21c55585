"""The sharing of cores and memory among tasks."""

import time
from types import SimpleNamespace

import pytest

from sennbench.workers.executors import LocalExecutor, run_in_threads


@pytest.mark.parametrize(("job_count", "memory_budget", "expected_concurrency"), [(3, 100, 3), (3, 5, 2), (3, 1, 1)])
def test_tasks_of_many_callers_share_cores_and_memory(job_count, memory_budget, expected_concurrency):
    executor = LocalExecutor(job_count, memory_budget)
    running_tasks = []
    concurrencies = []

    def run_stub_task(cancel_event):
        running_tasks.append(1)
        concurrencies.append(len(running_tasks))
        time.sleep(0.05)
        running_tasks.pop()

    tasks = [SimpleNamespace(memory_required=2, run=run_stub_task)] * 4
    assert not run_in_threads([lambda: list(executor.map(tasks))] * 3)
    assert (len(concurrencies), max(concurrencies)) == (12, expected_concurrency)
