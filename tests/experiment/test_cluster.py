"""A real Dask cluster on the loopback address, whose workers have their own current directories."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import psutil
import pytest
from support import run_cli, start_cli, wait_until

from sennbench.workers.supervisor import terminate_idle_workers

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.slow
LOOPBACK_OPTIONS = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def start_dask(directory, *arguments):
    directory.mkdir()
    command = [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK_OPTIONS]
    return psutil.Popen(command, cwd=directory, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's address, and two Dask workers by directory."""
    path = tmp_path / "scheduler.json"
    processes = [start_dask(tmp_path / "scheduler", "scheduler", "--port", 0, "--scheduler-file", path)]
    try:
        wait_until(lambda: path.exists() and path.read_text().rstrip().endswith("}"))
        address = json.loads(path.read_text())["address"]
        arguments = ["worker", address, "--nthreads", 1, "--no-nanny"]
        dask_workers = {tmp_path / name: start_dask(tmp_path / name, *arguments) for name in "ab"}
        processes += dask_workers.values()
        with distributed.Client(address) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, dask_workers
    finally:
        for process in processes:
            if process.poll() is None:
                process.kill()
                process.wait()


def read_untimed_records(run_directory):
    return {
        path.relative_to(run_directory): pd.read_csv(path).drop(columns="seconds", errors="ignore").to_csv()
        for path in run_directory.glob("records/*/*/*.csv.gz")
    }


def test_cluster_that_loses_a_worker_gives_the_records_of_a_local_run(
    cluster, small_run_options, tmp_path, capsys, monkeypatch
):
    address, dask_workers = cluster
    methods = "faulty_explainers:SlowExplainer,faulty_explainers:HangingExplainer"
    arguments = ["compare", *small_run_options, "--model", "rules", "--method", methods]
    arguments += ["--instances", 4, "--timeout", 1]
    # The plug-ins are importable from this directory only, so they must reach the Dask workers by value.
    run = start_cli(*arguments, "--scheduler", address, "--out", tmp_path / "remote", cwd=Path(__file__).parent)
    busy_worker = dask_workers[wait_until(lambda: [path for path in dask_workers if (path / "started").exists()])[0]]
    orphans = busy_worker.children()
    busy_worker.kill()
    assert run.wait(timeout=180) == 0, run.stderr.read()
    assert orphans and not any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in orphans)
    terminate_idle_workers()  # a warm worker would create `started` in its own current directory
    monkeypatch.chdir(tmp_path)
    assert run_cli(capsys, *arguments, "--out", tmp_path / "local").exit_code == 0
    remote_records = read_untimed_records(tmp_path / "remote")
    assert remote_records == read_untimed_records(tmp_path / "local")
    assert any("timed_out" in rows for rows in remote_records.values())
