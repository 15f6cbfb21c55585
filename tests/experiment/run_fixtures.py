"""A fixture for the modules that run many experiments in the test process."""

import pytest


@pytest.fixture(autouse=True)
def skip_fixed_costs(monkeypatch):
    """Keep idle workers between runs, so that torch is imported once, and skip the report and the calibration.

    The workers exit with this process. A run in a subprocess, such as `finished_run`, is not affected.
    """
    monkeypatch.setattr("sennbench.workers.executors.terminate_idle_workers", lambda: None)
    monkeypatch.setattr("sennbench.reporting.write_report", lambda *_: None)
    monkeypatch.setattr("sennbench.experiment.pipeline.Calibration", lambda _: None)
    monkeypatch.setattr("sennbench.experiment.pipeline.estimate_overhead_seconds", lambda _: 0)
