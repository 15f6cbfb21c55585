from pathlib import Path

import pytest
from worker_setups import make_denormal_probe, make_sleeper, raise_error, raise_unpicklable_error

from sennbench.models.utils import InputError, ParameterError
from sennbench.workers.supervisor import Task, terminate_idle_workers


@pytest.fixture(autouse=True)
def fresh_workers(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=":")
    terminate_idle_workers()
    yield
    terminate_idle_workers()


def get_values(task):
    return [result.get_value("the task") for _, result in task.run()]


def test_torch_is_imported_only_on_use_and_denormals_are_flushed_within_that_item():
    assert get_values(Task(make_denormal_probe, (), [False, True])) == [
        {"has_torch": False, "is_flushed": False},
        {"has_torch": True, "is_flushed": True},
    ]


@pytest.mark.parametrize(("fail_fast", "last_status"), [(False, "done"), (True, "timed_out")])
def test_fail_fast_skips_items_after_a_failure(fail_fast, last_status):
    task = Task(make_sleeper, (), [0, 60, 0], timeout=1, fail_fast=fail_fast)
    assert [result.status for _, result in task.run()] == ["done", "timed_out", last_status]


def test_replies_to_skipped_items_do_not_reach_the_next_task():
    failing_task = Task(make_sleeper, (), ["not a number", 0.01, 0.02], fail_fast=True)
    assert [result.status for _, result in failing_task.run()] == ["error"] * 3
    assert [seconds for seconds, _ in get_values(Task(make_sleeper, (), [0]))] == [0]


@pytest.mark.parametrize("is_trusted", [True, False])
def test_worker_is_reused_only_after_a_trusted_task(is_trusted):
    task = Task(make_sleeper, (), [0], is_trusted=is_trusted)
    assert (get_values(task) == get_values(task)) == is_trusted


@pytest.mark.parametrize("expected", [InputError("invalid input"), ParameterError("device", "abacus", "is unknown")])
def test_input_error_in_setup_keeps_its_type_and_attributes(expected):
    with pytest.raises(InputError) as raised:
        Task(raise_error, (type(expected), *expected.args), [0]).run()
    assert (raised.type, str(raised.value), vars(raised.value)) == (type(expected), str(expected), vars(expected))


def test_unpicklable_input_error_keeps_its_message():
    with pytest.raises(InputError, match="invalid input"):
        Task(raise_unpicklable_error, (), [0]).run()


def test_other_error_in_setup_is_the_result_of_every_item():
    (_, first), (_, second) = Task(raise_error, (RuntimeError, "defect"), [0, 1]).run()
    assert first == second and first.status == "error"
    assert first.value.startswith("during set-up: RuntimeError: defect")
