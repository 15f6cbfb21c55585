import threading
from pathlib import Path

import pytest
from worker_setups import make_sleeper, raise_error

from sennbench.models.utils import ParameterError
from sennbench.workers.executors import DaskExecutor, LocalExecutor, run_in_threads, run_task
from sennbench.workers.memory import get_available_memory
from sennbench.workers.supervisor import GB, Task, terminate_idle_workers

CGROUP_V1_FILES = {
    "proc/self/cgroup": "5:cpu,cpuacct:/other\n4:memory:/docker/abc\n",
    "sys/fs/cgroup/memory/memory.limit_in_bytes": "5000\n",
    "sys/fs/cgroup/memory/memory.usage_in_bytes": "3000\n",
    "sys/fs/cgroup/memory/memory.stat": "cache 900\ntotal_inactive_file 500\n",
}
CGROUP_V2_FILES = {
    "proc/self/cgroup": "0::/pod/job\n",
    "sys/fs/cgroup/pod/job/memory.max": "max\n",
    "sys/fs/cgroup/pod/memory.max": "5000\n",
    "sys/fs/cgroup/pod/memory.current": "3000\n",
    "sys/fs/cgroup/pod/memory.stat": "anon 2000\ninactive_file 500\n",
}


@pytest.fixture(params=["local", "dask"])
def executor(request, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=":")
    terminate_idle_workers()
    request.addfinalizer(terminate_idle_workers)
    if request.param == "local":
        executor = LocalExecutor(2)
    else:
        cluster = pytest.importorskip("distributed").LocalCluster(
            n_workers=1,
            threads_per_worker=2,
            processes=False,
            protocol="tcp",
            dashboard_address="127.0.0.1:0",
            host="127.0.0.1",
        )
        request.addfinalizer(cluster.close)
        executor = DaskExecutor(cluster.scheduler_address)
    yield executor
    executor.close()


def test_executor_runs_every_task_once_and_propagates_parameter_errors(executor):
    assert list(executor.map([])) == []
    durations = [index / 1000 for index in range(12)]
    item_results = executor.map([Task(make_sleeper, (), [seconds]) for seconds in durations])
    assert sorted(result.value[0] for ((_, result),) in item_results) == durations
    with pytest.raises(ParameterError, match="device='abacus' is unknown"):
        run_task(executor, Task(raise_error, (ParameterError, "device", "abacus", "is unknown"), [0]))


@pytest.mark.parametrize("executor", ["local"], indirect=True)
def test_abandoning_results_emits_no_warning(executor, recwarn):
    item_results = executor.map([Task(make_sleeper, (), [0.01])] * 6)
    next(item_results)
    item_results.close()
    assert not recwarn.list


@pytest.mark.parametrize("files", [CGROUP_V1_FILES, CGROUP_V2_FILES], ids=["v1", "v2"])
def test_cgroup_limit_bounds_available_memory(tmp_path, files):
    assert get_available_memory(tmp_path) > 5000
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert get_available_memory(tmp_path) == 2500


def test_default_job_count_is_bounded_by_available_memory(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    monkeypatch.setattr("sennbench.workers.executors.get_available_memory", lambda: 3.5 * GB)
    assert LocalExecutor().job_count == 3


def test_run_in_threads_runs_functions_concurrently_and_returns_their_exceptions():
    barrier = threading.Barrier(2, timeout=10)
    errors = run_in_threads([barrier.wait, lambda: 1 / 0, barrier.wait])
    assert [type(error) for error in errors] == [ZeroDivisionError]
