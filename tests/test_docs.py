"""The examples in the docs run as printed, and their links resolve."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from support import ROOT, fit_subject, make_instance, make_orders_frame, run_cli

import sennbench
from sennbench.logs.demo import generate_demo_frame
from sennbench.models.tasks import TASKS
from sennbench.models.training import EstimatorConfig
from sennbench.registry import MODELS, ExplainerSpec, ModelSpec


@pytest.fixture(autouse=True)
def change_to_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_examples(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def read_example(page, index=0):
    return read_examples(page, "python")[index]


def read_summary_row(method):
    return pd.read_csv("runs/summary.csv").set_index("method").loc[method]


def list_anchors(path):
    """Return the fragment identifiers that GitHub generates for the headings of `path`."""
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_name_existing_files_and_headings():
    broken_links = []
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md")]:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text()):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in list_anchors(target)):
                broken_links.append(f"{page.name}: {link}")
    assert broken_links == []


def test_analyst_python_example(capsys):
    make_orders_frame(30).to_csv("orders.csv", index=False)
    make_orders_frame(3).groupby("case").head(1).to_csv("running.csv", index=False)
    exec(read_example("analysts.md"))
    assert "[3 rows x 23 columns]" in capsys.readouterr().out


def test_backtest_python_example(capsys):
    run_cli(capsys, "example")
    exec(read_example("analysts.md", 1))
    assert re.fullmatch(r"\{'value': 0\.\d+, 'baseline': 0\.\d+, 'cases': \d+\}\n", capsys.readouterr().out)


def test_daily_job_of_the_tutorial_marks_the_changes_of_the_second_day(capsys):
    commands = [shlex.split(line)[1:] for line in read_examples("analysts.md", "sh")[-1].splitlines()]
    orders = generate_demo_frame(250)
    sennbench.fit(orders[orders["timestamp"] < "2024-02-20"], predict="late:14d", quiet=True).save("late.model")
    for day in ("2024-03-10", "2024-03-14"):
        orders[orders["timestamp"] < day].to_csv("orders.csv", index=False)
        assert [run_cli(capsys, *command).exit_code for command in commands] == [0, 0, 0]
    table = pd.read_excel("worklist.xlsx", engine="openpyxl").set_index("case")
    spans = orders.groupby("case")["timestamp"].agg(["min", "max"])
    yesterday, today = (orders["timestamp"][orders["timestamp"] < day].max() for day in ("2024-03-10", "2024-03-14"))
    is_open = spans["max"] > today
    expected = {
        "new": is_open & spans["min"].between(yesterday, today, "right"),
        "closed": spans["max"].between(yesterday, today, "right"),
        "newly late": is_open & (spans["min"] + pd.Timedelta("14D")).between(yesterday, today),
    }
    for change, mask in expected.items():
        assert set(table.index[table["change"] == change]) == set(spans.index[mask]) != set()


def test_analyst_commands_run_on_the_built_in_example(capsys):
    lines = "".join(read_examples("analysts.md", "sh") + read_examples("questions.md", "sh")).splitlines()
    results = [run_cli(capsys, *shlex.split(line, comments=True)[1:]) for line in lines]
    assert len(results) >= 13 and [result.stderr for result in results if result.exit_code] == []
    rules = next(result.stdout for line, result in zip(lines, results, strict=True) if line.startswith("bench rules"))
    assert 'the latest event is "Customer replies" and it came after 3 days or more' in rules


@pytest.mark.slow
def test_custom_explainer_example(tmp_path, capsys, orders_csv):
    (tmp_path / "my_module.py").write_text(read_example("custom.md"))
    options = ["--log", orders_csv, "--profile", "quick"]
    assert run_cli(capsys, "compare", "--method", "my_module:MyExplainer", *options).exit_code == 0
    row = read_summary_row("my_module:MyExplainer")
    assert (row["instances"], row["sufficient_observed_pct"]) == (10, 100) and row["facts"] < 3


@pytest.mark.slow
@pytest.mark.parametrize("model", ["tax", "senn-plus"])
def test_gradient_explainer_example(tmp_path, capsys, model):
    make_orders_frame().to_csv("orders.csv", index=False)
    (tmp_path / "gradients.py").write_text(read_example("custom.md", 1))
    options = ["--model", model, "--log", "orders.csv", "--profile", "quick", "--draws", 20]
    assert "gradients:Gradients" in run_cli(capsys, "compare", "--method", "gradients:Gradients", *options).stdout
    row = read_summary_row("gradients:Gradients")
    assert (row["explained_pct"], row["facts"]) == (100, 2)


def test_contract_check_example(tmp_path, monkeypatch):
    (tmp_path / "my_module.py").write_text(read_example("custom.md"))
    monkeypatch.syspath_prepend(tmp_path)
    namespace = {}
    exec(read_example("custom.md", 2), namespace)
    namespace["test_my_explainer"]()  # holds the assertion


@pytest.mark.slow
def test_custom_model_example(tmp_path, capsys, orders_csv):
    (tmp_path / "my_model.py").write_text(read_example("custom.md", 3))
    options = ["--model", "my_model:MyModel", "--log", orders_csv, "--profile", "quick"]
    assert run_cli(capsys, "compare", "--method", "greedy", *options).exit_code == 0
    assert pd.read_csv("runs/accuracy.csv").set_index("model")["accuracy"]["my_model:MyModel"] == 1
    assert read_summary_row("greedy")["sufficient_observed_pct"] == 100


@pytest.fixture
def extension_modules(tmp_path, monkeypatch):
    for index, name in enumerate(["new_model", "new_task", "new_explainer"]):
        (tmp_path / f"{name}.py").write_text(read_example("development.md", index))
    monkeypatch.syspath_prepend(tmp_path)


def test_new_model_needs_one_file_and_one_registry_line(extension_modules, monkeypatch):
    spec = ModelSpec("prior", "new_model:ClassPriorEstimator", EstimatorConfig(estimator_name="prior"))
    monkeypatch.setitem(MODELS, "prior", spec)
    sennbench.fit(make_orders_frame(), model="prior", quiet=True).save("prior.model")
    running = make_orders_frame(3).groupby("case").head(1)
    probabilities = sennbench.load("prior.model").probabilities(running, as_of="last-event")
    assert probabilities["check"].tolist() == pytest.approx([1 / 3] * 3, abs=0.02)


def test_new_task_needs_one_file_and_one_registry_line(extension_modules, monkeypatch, capsys):
    monkeypatch.setitem(TASKS, "longer:EVENTS", "new_task:LongCaseTask")
    run_cli(capsys, "example")
    sennbench.fit("orders.csv", predict="longer:8", quiet=True).save("longer.model")
    explained = sennbench.load("longer.model").explain("orders.csv").query("status == 'running'")
    assert set(explained["risk"]) >= {"low", "high"} and "longer:8" in explained["explanation"].iloc[0]


def test_new_explainer_needs_one_file_and_one_registry_line(extension_modules, orders_dataset):
    subject = fit_subject(orders_dataset, MODELS["rules"].recipe)
    explainer = ExplainerSpec("latest-first", "new_explainer:LatestFirstExplainer").build(subject)
    instance = make_instance(subject, orders_dataset, orders_dataset.test.ends[0])
    explanation = explainer.explain(instance, np.random.default_rng(0))
    assert explanation.guarantee == "checked" and explanation.rule.match_prefixes(instance.prefix).all()
