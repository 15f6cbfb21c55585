"""The question `path`, on a generated process in which the first activity and the wait decide the rest."""

import json

import numpy as np
import pandas as pd
import pytest
from support import run_cli

import sennbench
from sennbench.models.features import Prefixes, Rule
from sennbench.models.simulation.path_similarity import compute_similarities, encode_path

START = pd.Timestamp("2024-01-01")
AS_OF = START + pd.Timedelta(days=200)
COMMON_STEPS = ("check", "pack", "weigh", "<b>bill</b>")


def make_frame(rows):
    frame = pd.DataFrame(rows, columns=["case", "activity", "timestamp"])
    return frame.assign(timestamp=START + pd.to_timedelta(frame["timestamp"], unit="D").dt.floor("s"))


def make_shipment_frame():
    """After the bill, 70% pay within a day, and the others get a reminder after three or more."""
    rng = np.random.default_rng(0)
    rows = []
    for case in range(400):
        kind, carrier = [("small", "post"), ("large", "lorry")][rng.integers(2)]
        steps = [(name, rng.uniform(0.1, 0.9)) for name in (kind, *COMMON_STEPS, "pay", carrier)]
        if rng.random() < 0.3:
            steps.insert(5, ("remind", rng.uniform(3, 6)))
        days = case / 4 + np.cumsum([wait for _, wait in steps])
        rows += [(f"c{case}", name, day) for (name, _), day in zip(steps, days, strict=True)]
    return make_frame(rows)


def make_running_frame():
    cases = {
        "fresh": (0.01, ("small", *COMMON_STEPS)),
        "idle": (2.5, ("large", *COMMON_STEPS)),
        "done": (1, ("small", *COMMON_STEPS, "pay", "post")),
        "unseen": (0.01, ("small", "check", "dance")),
    }
    return make_frame(
        (case, name, 200 - idle_days - 0.5 * (len(names) - position))
        for case, (idle_days, names) in cases.items()
        for position, name in enumerate(names, 1)
    )


@pytest.fixture(scope="module")
def path_model():
    return sennbench.fit(make_shipment_frame(), predict="path", quiet=True)


@pytest.fixture(scope="module")
def answers(path_model):
    return path_model.explain(make_running_frame(), as_of=AS_OF).set_index("case")


def test_path_follows_the_early_activity_and_the_idle_time(answers):
    fresh, idle = answers.loc["fresh"], answers.loc["idle"]
    assert fresh["path"] == ["pay", "post"] and 0.5 < fresh["path_probability"] < 0.8
    assert fresh["alternatives"][0]["path"] == ["remind", "pay", "post"]
    assert idle["path"] == ["remind", "pay", "lorry"] and idle["path_probability"] > 0.9
    assert "idle" in {condition["of"] for condition in idle["rule"]} and "has been idle" in idle["explanation"]


def test_finished_case_has_the_empty_path_and_an_unseen_activity_is_flagged(answers):
    assert answers.loc["done", ["path", "path_probability", "rule"]].tolist() == [[], 1, []]
    assert "Do not rely on it" in answers.loc["unseen", "explanation"]


def test_stated_rules_partition_the_prefixes_and_so_determine_the_path(path_model):
    prefixes = Prefixes.from_log(path_model.schema, sennbench.read_log(make_shipment_frame()))
    prefixes = prefixes[prefixes.lengths < 7]
    points = prefixes.with_ends(prefixes.ends, np.random.default_rng(0).exponential(86_400, len(prefixes)))
    rules = [Rule.from_json(conditions, path_model.schema) for conditions in path_model.rules()["rule"]]
    assert (sum(rule.match_prefixes(points).astype(int) for rule in rules) == 1).all()


def test_model_beats_the_medoid_of_the_last_three_activities_and_is_calibrated(path_model):
    scores = sennbench.backtest(make_shipment_frame(), predict="path", quiet=True).attrs["pooled"]
    assert scores["similarity"]["value"] > scores["similarity"]["baseline"] + 0.05
    assert scores["stated_path_probability"]["value"] == pytest.approx(scores["exact_path"]["value"], abs=0.12)
    assert path_model.held_out["beats_floor"] and path_model.questions == ["path"]


def test_command_gives_the_same_paths_among_other_questions_in_each_format(capsys, tmp_path, answers):
    history, running, model_path = (tmp_path / name for name in ("log.csv", "running.csv", "model"))
    make_shipment_frame().to_csv(history, index=False)
    make_running_frame().to_csv(running, index=False)
    run_cli(capsys, "train", history, "--predict", "path", "--predict", "reaches:remind", "--out", model_path)

    def explain(*options):
        return run_cli(capsys, "explain", model_path, running, "--as-of", AS_OF, *options).stdout

    rows = pd.DataFrame(json.loads(explain("--format", "json"))).set_index("case")
    assert rows["path.path"].to_dict() == answers["path"].to_dict() and "reaches:remind.risk" in rows
    assert 'Case idle: then "remind" > "pay" > "lorry" > end' in explain()
    explain("--out", tmp_path / "out.xlsx")
    assert (
        pd.read_excel(tmp_path / "out.xlsx", engine="openpyxl", index_col="case").loc["fresh", "path.path"]
        == '["pay", "post"]'
    )
    assert "<b>bill" not in explain("--format", "html")


def test_log_without_timestamps_has_paths():
    model = sennbench.fit(make_shipment_frame().drop(columns="timestamp"), predict="path", quiet=True)
    table = model.predict(make_running_frame().drop(columns="timestamp")).set_index("case")
    assert table.loc[["idle", "done"], "path"].tolist() == [["pay", "lorry"], []]


def test_similarity_counts_a_transposition_once_and_the_end_on_request():
    predicted, observed = (
        [encode_path(codes) for codes in paths] for paths in ([[0, 1, 2], [], []], [[1, 0, 2], [], [0]])
    )
    assert compute_similarities(predicted, observed) == pytest.approx([2 / 3, 1, 0])
    assert compute_similarities(predicted, observed, with_end=True) == pytest.approx([3 / 4, 1, 1 / 2])
