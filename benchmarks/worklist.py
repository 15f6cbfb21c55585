"""The size of the worklist, and its response times in Chromium: python benchmarks/worklist.py [DATASET]

The open cases are the log's own, each truncated after a random event and moved so that it ends after the training log.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from analyst import sample_running_cases
from measure import BENCH_COMMAND, get_data_directory, print_table
from playwright.sync_api import sync_playwright

import sennbench
from sennbench.logs.catalogue import load_dataset

CASE_COUNTS = (1_000, 10_000)
TASK_SPECS = ["late:14d", "next-activity"]
ACTIONS = {  # JavaScript, each run after the one before
    "Open filters": "document.querySelector('#toggle-filters').click()",
    "Sort": "document.querySelector('th.case button').click()",
    "Search": "{ const input = document.querySelector('[name=search]'); input.value = '17';"
    "input.dispatchEvent(new Event('input', { bubbles: true })); }",
    "Switch question": "document.querySelector('#questions button:last-child').click()",
}


def make_open_cases(events: pd.DataFrame, case_count: int) -> pd.DataFrame:
    running = sample_running_cases(events, case_count)
    last_times = running.groupby("case")["timestamp"].max()
    delays = pd.to_timedelta(np.random.default_rng(0).uniform(1, 8, len(last_times)), unit="D")
    shifts = events["timestamp"].max() + delays - last_times
    return running.assign(timestamp=running["timestamp"] + running["case"].map(shifts), state="open")


def measure_page(path: Path) -> list[str]:
    """Return the milliseconds until the first row, and those of each action with its layout."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page()
        page.goto(path.as_uri())
        page.wait_for_selector("tr.row")
        milliseconds = [page.evaluate("performance.now()")]
        for action in ACTIONS.values():
            script = f"const start = performance.now(); {action}; document.body.offsetHeight;"
            milliseconds.append(page.evaluate(f"() => {{ {script} return performance.now() - start; }}"))
        browser.close()
    return [f"{value:,.0f}" for value in milliseconds]


def main(dataset: str = "bpi12") -> None:
    log = load_dataset(dataset, get_data_directory())
    events = log.to_frame().assign(timestamp=pd.to_datetime(log.local_timestamps, unit="us"))
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        model, running_path, page = (Path(directory) / name for name in ("model", "running.csv", "page.html"))
        sennbench.fit(events, predict=TASK_SPECS, jobs=1, quiet=True).save(model)
        for case_count in CASE_COUNTS:
            running = make_open_cases(events, case_count)
            running.to_csv(running_path, index=False)
            options = ["--open-if", "state=open", "--out", page]
            subprocess.run([*BENCH_COMMAND, "explain", model, running_path, *options], check=True)
            sizes = [f"{running['case'].nunique():,}", f"{len(running):,}", f"{page.stat().st_size / 1e6:.2f}"]
            rows.append(sizes + measure_page(page))
    print_table(["Open cases", "Events", "MB", *(f"{name} (ms)" for name in ("Load", *ACTIONS))], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
