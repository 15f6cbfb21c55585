"""An interrupted run leaves no process behind, and resumes to the same tables."""

import contextlib
import shutil
import signal
from functools import partial

import psutil
import pytest
from run_fixtures import skip_fixed_costs  # noqa: F401
from support import list_cached_files, read_untimed_results, run_cli, start_cli, wait_until

pytestmark = pytest.mark.slow


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def find_worker(run):
    """Identify it by its command: the first child may be the resource tracker that importing joblib starts."""
    assert run.poll() is None, run.stderr.read()
    for child in psutil.Process(run.pid).children():
        with contextlib.suppress(psutil.NoSuchProcess):
            if "sennbench.workers.worker_process" in child.cmdline():
                return child
    return None


def has_started_anchors(worker):
    """Of a worker's tasks in this run, only Anchors loads scikit-learn."""
    return any("sklearn" in region.path for region in worker.memory_maps())


@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGTERM", "SIGKILL"])
@pytest.mark.parametrize("stage", ["training", "anchors"])
def test_signal_leaves_no_worker_and_the_run_resumes(
    run_directory, finished_run, small_run_arguments, capsys, stage, signal_name
):
    shutil.rmtree(run_directory / "records")
    for path in run_directory.glob("store/models/*" if stage == "training" else "store/explanations-*/*.json"):
        if stage == "training" or '"method": "anchors"' in path.read_text():
            path.unlink()
    arguments = [*small_run_arguments, "--jobs", 1, "--out", run_directory]
    run = start_cli(*arguments, preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL))
    worker = wait_until(partial(find_worker, run))
    if stage == "training":
        wait_until(lambda: any(run_directory.glob("store/models/*.safetensors")))
    else:
        wait_until(partial(has_started_anchors, worker))
    descendants = psutil.Process(run.pid).children(recursive=True)
    assert worker in descendants and not has_exited(worker)
    run.send_signal(signal.Signals[signal_name])
    stderr = run.communicate(timeout=30)[1]
    assert run.returncode == (-9 if signal_name == "SIGKILL" else 130) and "Traceback" not in stderr
    wait_until(lambda: all(map(has_exited, descendants)), timeout=10)
    cached_before = list_cached_files(run_directory)
    assert run_cli(capsys, *arguments).exit_code == 0
    assert cached_before.items() < list_cached_files(run_directory).items()
    assert read_untimed_results(run_directory) == read_untimed_results(finished_run)
