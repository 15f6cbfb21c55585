"""The tasks `reaches`, `late` and `remaining-time`, on a truncated log whose true rates are known."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
import pytest
from support import run_cli
from synthetic_logs import START, make_claims_frame, truncate_frame
lazy from sklearn.metrics import roc_auc_score

import sennbench
from sennbench.models.survival import CaseCompletionModel
from sennbench.models.tasks import TASKS, parse_task
from sennbench.models.tasks.binary_outcome import BinaryOutcomeTask
from sennbench.models.training import build_full_dataset, split_holdout
from sennbench.models.utils import ParameterError

EXPORT = truncate_frame(make_claims_frame(6000, days=200), 200)
NEW_CLAIMS = make_claims_frame(400, seed=1).groupby("case")
RUNNING = NEW_CLAIMS.head(1)
IS_LARGE = (RUNNING["amount"] >= 1000).to_numpy()


@dataclass(frozen=True)
class RejectionTask(BinaryOutcomeTask):
    """A task that has no presenter of its own."""

    name = "rejected"

    def compute_labels(self, completion):
        return parse_task("reaches:Reject").compute_labels(completion)


@cache
def fit_model(task_spec, name="rules"):
    return sennbench.fit(EXPORT, attributes=["amount"], predict=task_spec, model=name, quiet=True)


def explain_with_cli(capsys, model, running, directory, *options):
    model.save(directory / "model")
    running.to_csv(directory / "running.csv", index=False)
    return run_cli(capsys, "explain", directory / "model", directory / "running.csv", *options)


@pytest.mark.parametrize(
    ("spec", "mean"), [("reaches:Reject", 0.25), ("late:30d", 0.25), ("remaining-time", 17 * 86_400)]
)
def test_censoring_weights_remove_the_bias_of_a_truncated_log(spec, mean):
    completion = CaseCompletionModel(sennbench.read_log(EXPORT))
    task = parse_task(spec)
    labels = task.compute_labels(completion)
    is_observed = (completion.log.positions == 1) & np.isfinite(labels.observation_times)
    assert labels.values[is_observed].mean() < 0.92 * mean  # without weights, it is outside the tolerance below
    dataset = build_full_dataset(completion, task)
    first_events = dataset.train.ends[dataset.train.lengths == 1]
    for weights in (dataset.weights, dataset.get_recency_weights(2)):
        assert np.average(dataset.labels[first_events], weights=weights[first_events]) == pytest.approx(mean, rel=0.08)


@pytest.mark.parametrize("name", ["rules", "boosted"])
@pytest.mark.parametrize("spec", ["reaches:reject", "late:30d"])
def test_probabilities_are_the_true_rates_and_rules_name_the_amount(spec, name):
    rows = fit_model(spec, name).explain(RUNNING, as_of="last-event")
    assert rows["probability"][IS_LARGE].mean() == pytest.approx(0.6, abs=0.05)
    assert rows["probability"][~IS_LARGE].mean() == pytest.approx(0.1, abs=0.05)
    assert (rows["risk"] == np.where(IS_LARGE, "high", "low")).mean() > 0.9
    assert np.mean([any(condition.get("name") == "amount" for condition in rule) for rule in rows["rule"]]) >= 0.95
    assert "high risk (" in rows["explanation"][IS_LARGE].iloc[0] and ", usually 2" in rows["explanation"].iloc[0]
    # Evidence weighs a case by how long it matched. Only a rule list limits its rule to the case's idle time.
    assert 0.54 < rows["past_share"][IS_LARGE].mean() < (0.66 if name == "rules" else 0.9)
    assert fit_model(spec, name).held_out["beats_floor"]


def test_new_binary_task_gets_generic_text_in_every_format(capsys, monkeypatch, small_holdout, tmp_path):
    monkeypatch.setitem(TASKS, "rejected", f"{__name__}:RejectionTask")
    model = sennbench.fit(make_claims_frame(600), attributes="amount", predict="rejected", quiet=True)
    for name in ("text", "json", "csv", "html"):
        result = explain_with_cli(capsys, model, RUNNING[:9], tmp_path, "--as-of", "last-event", "--format", name)
        assert result.exit_code == 0 and "has the outcome" in result.stdout


def test_no_training_label_depends_on_events_after_the_first_test_case_began():
    def get_training_data(frame):
        log = sennbench.read_log(frame)
        dataset = split_holdout(CaseCompletionModel(log), parse_task("reaches:Reject"))
        assert dataset.overlap_reason is None
        ends = dataset.train_and_validation.ends
        cutoff = log.to_frame()["timestamp"][log.case_offsets[dataset.first_test_case]]
        return cutoff, dataset.labels[ends].tolist(), dataset.weights[ends].tolist()

    frame = make_claims_frame(1000)
    expected = get_training_data(frame)
    swapped = frame["activity"].replace({"Reject": "Pay", "Pay": "Reject"})
    activities = swapped.where(frame["timestamp"] > expected[0], frame["activity"])
    assert get_training_data(frame.assign(activity=activities)) == expected


def test_overlap_of_training_and_test_periods_is_reported_without_timestamps(small_holdout):
    model = sennbench.fit(make_claims_frame(300).drop(columns="timestamp"), predict="reaches:Reject", quiet=True)
    assert "used the earlier cases to their ends" in model.describe()


def test_log_that_is_too_short_for_a_backtest_gives_an_unmeasured_model(capsys):
    model = sennbench.fit(make_claims_frame(300, days=2), predict="reaches:Reject")
    assert "too short for a backtest" in capsys.readouterr().err
    assert model.held_out == {} and "has not been measured" in model.describe()


def test_every_output_starts_with_the_baseline_warning(capsys, small_holdout, tmp_path):
    model = sennbench.fit(EXPORT, predict="reaches:Reject", quiet=True)
    warning = "This model is no better than"
    assert explain_with_cli(capsys, model, RUNNING[:3], tmp_path).stdout.startswith(warning)
    assert explain_with_cli(capsys, model, RUNNING[:3], tmp_path, "--format", "csv").stderr.startswith(warning)


def test_known_outcomes_replace_the_forecast():
    last_events = {"rejected": ("Reject", 50), "paid": ("Pay", 2), "waiting": ("Check", 1)}
    rows = [(case_id, "Submit", START, 50) for case_id in last_events]
    rows += [(case_id, name, START + pd.Timedelta(days=day), 50) for case_id, (name, day) in last_events.items()]
    running = pd.DataFrame(rows, columns=["case", "activity", "timestamp", "amount"])
    reaches, late = (fit_model(spec, "rules").explain(running) for spec in ("reaches:reject", "late:30d"))
    assert reaches["explanation"][0] == 'has already reached "Reject".'
    assert reaches["probability"][:2].tolist() == [1, 0]
    assert late["probability"][:2].tolist() == [1, 0] and late["explanation"][0].startswith("already late")
    assert late["probability"][2] == late["move_probability"][2] > 0.9  # past the deadline, but no event proves it
    assert "already late" not in late["explanation"][2]


def test_text_lists_the_riskiest_cases_first(capsys, tmp_path):
    model = fit_model("reaches:reject", "rules")
    text = explain_with_cli(capsys, model, RUNNING[:30], tmp_path, "--as-of", "last-event").stdout
    is_high = ["high risk" in line for line in text.splitlines() if line.startswith("Case ")]
    assert is_high == sorted(is_high, reverse=True) and 0 < sum(is_high) < 30 and "high above" in text


def test_remaining_time_interval_covers_80_percent_and_has_no_past_date():
    model = fit_model("remaining-time")
    rows = model.predict(RUNNING, as_of="last-event")
    observed = (NEW_CLAIMS["timestamp"].last() - NEW_CLAIMS["timestamp"].first())[RUNNING["case"]].to_numpy()
    assert 0.7 <= ((rows["remaining_low"] <= observed) & (observed <= rows["remaining_high"])).mean() <= 0.9
    assert rows["remaining_time"][~IS_LARGE].median() < pd.Timedelta(days=4) < rows["remaining_time"][IS_LARGE].median()
    as_of = START + pd.Timedelta(days=302)
    rows = model.explain(NEW_CLAIMS.head(2), as_of=as_of).query("status in ('running', 'overdue')")
    assert len(rows) > 80
    assert (rows["expected_end"] >= as_of).all() and (rows["last_event"] + rows["remaining_low"] >= as_of).all()


@pytest.mark.parametrize(
    ("spec", "problem"),
    [
        ("reaches:Rejct", "names an activity that is not in the log.*'Reject'"),
        ("reaches:Check", r"has [1-9]\d+ positive and 0 negative"),
        ("reaches:Submit", "has 0 positive and 0 negative.*every case begins with it"),
        ("late:900d", r"has 0 positive and [1-9]\d+ negative"),
        ("late:78d", "has [1-9] positive"),
        ("late:30", "is not a duration"),
        ("late:3m", "is not a duration"),
        ("late", "is not one of"),
    ],
)
def test_unlearnable_task_is_rejected(spec, problem):
    with pytest.raises(ParameterError, match=f"predict='{spec}' {problem}"):
        sennbench.fit(make_claims_frame(200), predict=spec)


def test_binary_metrics_match_scikit_learn_and_a_known_calibration_error():
    rng = np.random.default_rng(0)
    risks = rng.integers(1, 8, 20_000) / 10
    weights = rng.uniform(1, 3, 20_000)
    labels = (rng.random(20_000) < risks + 0.1).astype(float)
    scores = parse_task("late:1d").metrics.compute(np.column_stack([1 - risks, risks]), labels, weights)
    assert scores["auc"] == pytest.approx(roc_auc_score(labels, risks, sample_weight=weights))
    assert scores["calibration_error"] == pytest.approx(0.1, abs=0.01)
    assert scores["caught_in_riskiest_tenth"] == pytest.approx(0.1 * 0.8 / 0.5, abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "spec"), [("senn-plus", "late:30d"), ("transformer", "remaining-time")])
def test_networks_learn_these_tasks(fast_training, name, spec):
    model = sennbench.fit(make_claims_frame(700), attributes="amount", predict=spec, model=name, quiet=True)
    rows = model.explain(RUNNING[:40], as_of="last-event")
    predictions = rows["probability" if "probability" in rows else "remaining_time"]
    assert predictions[IS_LARGE[:40]].mean() > 2 * predictions[~IS_LARGE[:40]].mean() and rows["verified"].all()


@pytest.mark.parametrize("name", ["rules", "boosted"])
def test_attribute_that_correlates_with_start_date_does_not_bias_recent_cases(small_holdout, name):
    frame = EXPORT.assign(form=(EXPORT.groupby("case")["timestamp"].transform("first") - START).dt.days // 25)
    model = sennbench.fit(frame, attributes=["form:number"], predict="reaches:Reject", model=name, quiet=True)
    rows = model.predict(RUNNING.assign(form=7), as_of="last-event")
    assert rows["probability"].mean() == pytest.approx(0.25, abs=0.06)
