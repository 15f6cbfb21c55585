import os
import shutil
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from hypothesis import settings
from support import fit_subject, make_orders_frame, start_cli

import sennbench
lazy from sennbench.logs.catalogue import load_dataset
lazy from sennbench.models.training import split_for_benchmark
lazy from sennbench.registry import MODELS

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)


def pytest_collection_modifyitems(items):
    """Run the longest file first, so that no core waits for it at the end of a parallel run."""
    items.sort(key=lambda item: item.path.name != "test_reproduction.py")


@pytest.fixture(scope="session")
def data_dir():
    if not os.environ.get("SENNBENCH_DATA"):
        pytest.skip("set SENNBENCH_DATA to the directory of the public logs")
    return Path(os.environ["SENNBENCH_DATA"]).absolute()


@pytest.fixture(scope="session")
def demo_dataset():
    return split_for_benchmark(load_dataset("demo"))


@pytest.fixture(scope="session")
def demo_senn_plus(demo_dataset):
    return fit_subject(demo_dataset, MODELS["senn-plus"].recipe)


@pytest.fixture(scope="session")
def orders_dataset():
    return split_for_benchmark(sennbench.read_log(make_orders_frame()))


@pytest.fixture(scope="session")
def orders_tax(orders_dataset):
    return fit_subject(orders_dataset, MODELS["tax"].recipe.with_options(learning_rate=0.005, epochs=6, batch_size=32))


@pytest.fixture(scope="session")
def orders_csv(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "orders.csv"
    make_orders_frame().drop(columns="timestamp").to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def small_run_options(orders_csv):
    return ["--log", orders_csv, "--profile", "quick", "--draws", 20]


@pytest.fixture(scope="session")
def small_run_arguments(small_run_options):
    """An experiment that takes seconds: the paper's two models, and one that is no network."""
    return ["run", *small_run_options, "--models", "tax,senn,rules"]


@pytest.fixture(scope="session")
def finished_run(small_run_arguments, tmp_path_factory):
    """That experiment's run directory, made once for all test processes, with two jobs. Tests must not change it."""
    base = tmp_path_factory.getbasetemp()
    directory = (base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base) / "finished-run"
    with FileLock(directory.with_suffix(".lock")):
        if not (directory / "report.html").exists():
            process = start_cli(*small_run_arguments, "--jobs", 2, "--out", directory)
            assert process.wait() == 0, process.stderr.read()
    return directory


@pytest.fixture
def run_directory(finished_run, tmp_path):
    return shutil.copytree(finished_run, tmp_path / "runs")


@pytest.fixture
def open_page():
    """Open a file in headless Chromium, and check that it requests nothing else and fits the viewport's width."""
    chromium = next(filter(None, map(shutil.which, ("chromium", "google-chrome", "chromium-browser"))), None)
    if not chromium:
        pytest.skip("Chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])

        def open_page(path, width):
            page = browser.new_page(viewport={"width": width, "height": 800})
            events = []
            for event_name in ("request", "pageerror", "dialog"):
                page.on(event_name, lambda event: events.append(getattr(event, "url", event)))
            page.goto(path.as_uri())
            assert [event for event in events if not str(event).startswith("data:")] == [path.as_uri()]
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            return page

        yield open_page
        browser.close()
