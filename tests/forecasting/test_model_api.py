"""`fit`, `load` and the methods of `Model`."""

import pandas as pd
import pytest
import safetensors
from support import make_orders_frame

import sennbench
from sennbench import InputError
from sennbench.forecasting import batch_explanation
from sennbench.models.persistence import container
from sennbench.training import Trainer

SUCCESSORS = {"<script>alert(1)</script>": "=1+1", "a|b": "\x1b[31m[red]"}


def test_each_case_gets_its_next_activity_and_the_deciding_fact(model, running):
    explained = model.explain(running, as_of="last-event").set_index("case")
    for case_id, activity in running.groupby("Ticket")["Step"].first().items():
        row = explained.loc[case_id]
        assert row["next_activity"] == SUCCESSORS[activity] and row["probability"] > 0.9 and row["verified"]
        assert {"event": 1, "attribute": "activity", "value": activity} in row["facts"]
        assert pd.Timedelta(hours=1) < row["expected_time"] < pd.Timedelta(hours=30)
    predicted = model.predict(running, as_of="last-event")
    assert list(predicted)[:4] == ["case", "next_activity", "probability", "expected_time"]
    assert list(predicted)[4:8] == ["status", "last_event", "expected_low", "expected_high"]
    assert list(predicted)[8:-1] == ["move_probability", "idle_time", "last_activity", "started", "as_of", "model_id"]
    pd.testing.assert_frame_equal(predicted, explained.reset_index()[list(predicted)])
    assert model.held_out["accuracy"] == 1


def test_rules_hold_on_real_cases_once_20_held_out_cases_match_them(model):
    assert model.held_out["testable"] == 0
    held_out = sennbench.fit(make_orders_frame(600), seed=0, quiet=True).held_out
    assert held_out["holds_real"] == held_out["testable"] > 0


@pytest.mark.parametrize("name", ["rules", "boosted", pytest.param("senn-plus", marks=pytest.mark.slow)])
def test_result_is_independent_of_other_cases_and_of_workers(history, monkeypatch, fast_training, name):
    model = sennbench.fit(history, case="Ticket", activity="Step", model=name, profile="quick", quiet=True)
    cases = history[history.groupby("Ticket").cumcount() <= history.index // 3 % 3][:30]
    expected = model.explain(cases, jobs=1, as_of="last-event")
    rows = [model.explain(cases[cases["Ticket"] == case_id], as_of="last-event") for case_id in expected["case"]]
    pd.testing.assert_frame_equal(pd.concat(rows, ignore_index=True), expected)
    monkeypatch.setattr(batch_explanation, "MIN_EVENTS_FOR_WORKERS", 0)
    pd.testing.assert_frame_equal(model.explain(cases, jobs=2, as_of="last-event"), expected)


def test_network_is_refitted_for_its_best_epoch_count(orders_csv, monkeypatch, fast_training):
    select = Trainer.select

    def select_with_two_best_epochs(*arguments):
        selection = select(*arguments)
        assert "epochs" in selection.checkpoints["tax"].tuned_options
        selection.checkpoints["tax"].tuned_options["epochs"] = 2
        return selection

    monkeypatch.setattr(Trainer, "select", select_with_two_best_epochs)
    assert len(sennbench.fit(orders_csv, model="tax", profile="quick", quiet=True).file.checkpoint.history) == 2


def test_short_long_and_unseen_cases_are_explained(model):
    cases = {"one": ["a|b"], "long": ["a|b", *["check"] * 40], "new": ["a|b", "audit"]}
    rows = [(case_id, name, "13/03/2024 10:00") for case_id, names in cases.items() for name in names]
    explained = model.explain(pd.DataFrame(rows, columns=["Ticket", "Step", "timestamp"])).set_index("case")
    assert explained["unseen_activities"].to_dict() == {"one": [], "long": [], "new": ["audit"]}
    assert explained.loc["one", "next_activity"] == "check"
    assert 'never seen in training: "audit"' in explained.loc["new", "explanation"]


def test_model_with_timestamps_rejects_cases_without_them(model, running):
    with pytest.raises(InputError, match="trained with timestamps"):
        model.predict(running.drop(columns="timestamp"))


def test_saved_model_gives_equal_results_and_holds_no_other_log_data(model, model_path, running):
    loaded = sennbench.load(model_path)
    pd.testing.assert_frame_equal(loaded.explain(running), model.explain(running))
    assert loaded.file.holdout_report == model.file.holdout_report
    with safetensors.safe_open(model_path, "numpy") as file:
        header = str(file.metadata())
    assert "Secret" not in header and "customer" not in header and '"c17"' not in header


def test_corrupt_model_file_is_rejected(model_path, tmp_path):
    content = model_path.read_bytes()
    for corrupt in (content[:-5], content[:-5] + b"xxxxx", content.replace(b"check", b"chock"), b""):
        (tmp_path / "corrupt").write_bytes(corrupt)
        with pytest.raises(InputError, match="damaged"):
            sennbench.load(tmp_path / "corrupt")


def test_newer_format_and_bare_checkpoint_are_rejected(model, tmp_path, monkeypatch):
    model.file.checkpoint.save(tmp_path / "checkpoint")
    with pytest.raises(InputError, match="is a checkpoint from a run's store"):
        sennbench.load(tmp_path / "checkpoint")
    with monkeypatch.context() as patch:
        patch.setattr(container, "FORMAT_VERSION", container.FORMAT_VERSION + 1)
        model.save(tmp_path / "newer")
    with pytest.raises(InputError, match="newer sennbench"):
        sennbench.load(tmp_path / "newer")


def test_lifecycles_are_joined_as_in_training_even_if_the_running_log_has_only_one():
    frame = make_orders_frame(30).drop(columns="timestamp")
    frame = frame.loc[frame.index.repeat(2)].assign(lifecycle=["start", "complete"] * len(frame))
    model = sennbench.fit(frame, profile="quick", quiet=True)
    row = model.explain(pd.DataFrame({"case": [1], "activity": "small", "lifecycle": "START"})).iloc[0]
    assert (row["next_activity"], row["unseen_activities"]) == ("small+complete", [])
    assert row["expected_time"] is pd.NaT
