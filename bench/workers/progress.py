"""Progress reporting on standard error: bars on a terminal, otherwise a periodic heartbeat line."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from typing import Self

import rich.progress
from rich.console import Console

from sennbench.models.utils import escape_lines

HEARTBEAT_SECONDS = 30.0
MAX_HEARTBEAT_STAGES = 3


class Progress:
    def __init__(self, quiet: bool = False, heartbeat_seconds: float = HEARTBEAT_SECONDS) -> None:
        self._console = Console(stderr=True, quiet=quiet, markup=False, emoji=False, highlight=False, soft_wrap=True)
        self._bars = rich.progress.Progress(
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(),
            rich.progress.MofNCompleteColumn(),
            rich.progress.TimeElapsedColumn(),
            rich.progress.TextColumn("{task.fields[note]}", markup=False),
            console=self._console,
            transient=True,
            disable=quiet or not self._console.is_terminal,
            refresh_per_second=2,
        )
        self._heartbeat_seconds = heartbeat_seconds
        self._last_log_time = time.monotonic()
        self._exit_event = threading.Event()
        self._has_logged_stage = False

    def __enter__(self) -> Self:
        if self._bars.disable:
            threading.Thread(target=self._run_heartbeat_loop, daemon=True).start()
        else:
            self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._exit_event.set()
        if not self._bars.disable:
            self._bars.stop()

    def _run_heartbeat_loop(self) -> None:
        while not self._exit_event.wait(self._heartbeat_seconds / 10):
            self.log_heartbeat_if_due()

    def log_heartbeat_if_due(self) -> None:
        """Log the stages, most recently updated first, if nothing was logged for `heartbeat_seconds`."""
        bars = sorted((bar for bar in self._bars.tasks if bar.visible), key=lambda bar: -bar.fields["update_time"])
        if bars and time.monotonic() - self._last_log_time >= self._heartbeat_seconds:
            parts = [f"{bar.description}: {bar.completed:.0f}/{bar.total}" for bar in bars[:MAX_HEARTBEAT_STAGES]]
            if len(bars) > MAX_HEARTBEAT_STAGES:
                parts.append(f"and {len(bars) - MAX_HEARTBEAT_STAGES} more")
            self.log("; ".join(parts))

    def log(self, message: str) -> None:
        self._last_log_time = time.monotonic()
        self._console.print(escape_lines(message))

    @contextlib.contextmanager
    def stage(self, title: str, total: int) -> Iterator[Callable[[int, str], None]]:
        """Yield `advance(count, note)`. A terminal shows the latest note beside the bar."""
        if total and self._bars.disable and not self._has_logged_stage:  # a log file shows at once that work started
            self._has_logged_stage = True
            self.log(f"{title}: 0/{total}")
        bar = self._bars.add_task(escape_lines(title), total=total, visible=total > 0, note="", update_time=0.0)

        def advance(count: int, note: str) -> None:
            self._bars.update(bar, advance=count, note=escape_lines(note), update_time=time.monotonic())

        try:
            yield advance
        finally:
            self._bars.remove_task(bar)
