import threading
from types import SimpleNamespace

import pytest

from sennbench.workers.progress import HEARTBEAT_SECONDS, Progress


@pytest.fixture
def clock(monkeypatch):
    """Return a fake clock whose `seconds` the test sets. Tests do not enter Progress, so no thread reads it."""
    clock = SimpleNamespace(seconds=0.0, monotonic=lambda: clock.seconds)
    monkeypatch.setattr("sennbench.workers.progress.time", clock)
    return clock


def test_without_terminal_logs_first_stage_and_one_heartbeat_per_interval(clock, capsys):
    progress = Progress()
    with progress.stage("short", 50) as advance:
        for _ in range(50):
            advance(1, "a note")
            progress.log_heartbeat_if_due()
    assert capsys.readouterr().err == "short: 0/50\n"
    with progress.stage("long", 5) as advance:
        advance(2, "")
        for interval_count, expected in [(0.9, ""), (1, "long: 2/5\n"), (1.9, ""), (2, "long: 2/5\n")]:
            clock.seconds = interval_count * HEARTBEAT_SECONDS
            progress.log_heartbeat_if_due()
            assert capsys.readouterr().err == expected


def test_heartbeat_lists_most_recently_updated_stage_first(clock, capsys):
    progress = Progress()
    with progress.stage("waiting", 5) as advance_waiting, progress.stage("busy", 5) as advance_busy:
        advance_waiting(3, "")
        clock.seconds = HEARTBEAT_SECONDS
        advance_busy(1, "")
        progress.log_heartbeat_if_due()
    assert capsys.readouterr().err.splitlines() == ["waiting: 0/5", "busy: 1/5; waiting: 3/5"]


def test_entering_progress_starts_the_heartbeat_thread(monkeypatch):
    heartbeat_event = threading.Event()
    progress = Progress(heartbeat_seconds=0.01)
    monkeypatch.setattr(progress, "log_heartbeat_if_due", heartbeat_event.set)
    with progress:
        assert heartbeat_event.wait(timeout=10)
