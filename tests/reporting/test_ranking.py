"""The two verdicts, and contestants that know nothing and must not win them."""

import pandas as pd
import pytest
from record_factories import make_explanation_rows, make_model_record, make_summary, make_verified_rows

from sennbench.reporting.conclusions import (
    compare_systems,
    describe_best_explainers,
    format_conclusions,
    rank_explainers,
)

ACCURACY_PCT = {"counts": 60, "rules": 70, "boosted": 70}
HONEST_ROWS = {
    ("rules", "rules"): make_verified_rows(60, 54),
    ("rules", "last-activity"): make_verified_rows(60, 20, conditions=1),
}


def rank_boosted(rows_by_method):
    summary = make_summary({("boosted", method): rows for method, rows in rows_by_method.items()}, ACCURACY_PCT)
    (ranking,) = rank_explainers(summary)
    return ranking


def get_statuses(summary):
    return {system.result.title: system.status for system in compare_systems(summary, *summary.datasets)}


@pytest.mark.parametrize(
    ("accuracy_pct", "decisions", "reason"),
    [
        (3, "A", "significantly less accurate than counts"),
        (60, "A", "its decision is nearly constant on these instances"),
        (60, ["A"] * 59 + ["B"], "its decision is nearly constant on these instances"),
        (59, ["A", "B"] * 30, "significantly less accurate than counts"),
    ],
)
def test_uninformed_model_with_empty_rule_is_neither_best_nor_on_the_front(accuracy_pct, decisions, reason):
    cheat_rows = {
        ("mine:Constant", "mine:Empty"): make_verified_rows(conditions=0, predicted=decisions),
        ("mine:Constant", "last-activity"): make_verified_rows(conditions=1, predicted=decisions),
    }
    summary = make_summary(HONEST_ROWS | cheat_rows, ACCURACY_PCT | {"mine:Constant": accuracy_pct}, "orders")
    assert get_statuses(summary) == {"rules": "on the front", "mine:Empty on mine:Constant": "unranked"}
    assert format_conclusions(summary) == [
        "For rules on orders: rules is clearly ahead of last-activity (holds: 90.0% against 33.3%, with 2.0 conditions "
        "against 1.0; n = 60). Note: rules is compared only with controls.",
        f"For mine:Constant on orders: unranked ({reason}).",
        "On orders, the Pareto front of accuracy, faithfulness and size is rules (holds 90.0%, 2.0 conditions).",
    ]


@pytest.mark.parametrize("holding_count", [0, 10])
def test_empty_rule_on_an_accurate_model_does_not_reach_the_front_by_its_size(holding_count):
    rows_by_method = HONEST_ROWS | {("rules", "mine:Empty"): make_verified_rows(60, holding_count, conditions=0)}
    statuses = get_statuses(make_summary(rows_by_method, ACCURACY_PCT))
    assert statuses == {"rules": "on the front", "mine:Empty on rules": "unranked"}


def test_front_keeps_trade_offs_and_drops_dominated_systems():
    rows_by_method = HONEST_ROWS | {
        ("boosted", "precedent"): make_verified_rows(60, 40),
        ("boosted", "shap"): make_verified_rows(60, 40, conditions=12),
    }
    assert get_statuses(make_summary(rows_by_method, ACCURACY_PCT | {"boosted": 75})) == {
        "rules": "on the front",
        "precedent on boosted": "on the front",
        "shap on boosted": "dominated",
    }


@pytest.mark.parametrize(
    ("control_holding_count", "remark"),
    [(50, "no explainer beats the control last-activity"), (39, "not clearly better than the control last-activity")],
)
def test_control_that_is_not_clearly_beaten_is_remarked(control_holding_count, remark):
    control_rows = make_verified_rows(60, control_holding_count)
    assert rank_boosted({"precedent": make_verified_rows(60, 40), "last-activity": control_rows}).remarks[0] == remark


def test_padded_rule_loses_clearly_to_the_same_rule_without_padding():
    ranking = rank_boosted({"mine:Padded": make_verified_rows(conditions=12), "precedent": make_verified_rows()})
    assert (ranking.comparison.best.method, ranking.verdict) == ("precedent", "clear")


@pytest.mark.parametrize("holding_count", [0, 30])
def test_empty_rules_that_do_not_hold_win_no_tie(holding_count):
    sizes = [3] * holding_count + [0] * (60 - holding_count)
    rows_by_method = {"mine:Empty": make_verified_rows(60, holding_count, conditions=sizes)}
    ranking = rank_boosted(rows_by_method | {"precedent": make_verified_rows(60, holding_count)})
    assert ranking.verdict == ("clear" if holding_count else "tie")
    assert not holding_count or ranking.comparison.best.method == "precedent"


def test_padding_lowers_the_score_where_necessity_is_recorded():
    padded_rows = make_verified_rows(conditions=12, necessary_conditions=2)
    ranking = rank_boosted(
        {"mine:Padded": padded_rows, "precedent": make_verified_rows(60, 45, necessary_conditions=2)}
    )
    assert (ranking.comparison.best.method, ranking.verdict) == ("precedent", "clear")
    assert ranking.comparison.lead.value == pytest.approx(75 - 100 * 2 / 12)


def test_necessity_is_ignored_unless_every_method_has_it():
    ranking = rank_boosted({"shap": make_verified_rows(necessary_conditions=1), "lime": make_verified_rows(60, 45)})
    assert (ranking.basis, ranking.comparison.lead.value) == ("holds", 25)


def test_failures_count_although_the_random_control_has_no_rows_for_them():
    rows_by_method = {
        "precedent": make_verified_rows(60, 30),
        "random": make_verified_rows(30, 25),
        "last-activity": make_verified_rows(60, 10),
    }
    comparison = rank_boosted(rows_by_method).comparison
    assert (comparison.runner_up.method, comparison.best.instance_count) == ("last-activity", 60)


@pytest.mark.parametrize(
    ("case_count", "holding_count", "expected"),
    [(60, 60, "tie"), (60, 59, "not clear"), (60, 30, "clear"), (4, 0, "not clear")],
)
def test_verdict_follows_the_paired_interval(case_count, holding_count, expected):
    rows_by_method = {
        "shap": make_verified_rows(case_count, case_count),
        "lime": make_verified_rows(case_count, holding_count),
    }
    assert rank_boosted(rows_by_method).verdict == expected


def test_explainers_are_ranked_on_shared_instances():
    """`shap` scores higher on all of its 200 instances, and lower on the 100 shared ones."""
    rows_by_method = {
        "shap": make_verified_rows(200, 170).assign(case=range(199, -1, -1)),
        "precedent": make_verified_rows(100, 80),
        "anchors": make_verified_rows(12, 12),
        "sis": make_explanation_rows(200),
    }
    ranking = rank_boosted(rows_by_method)
    assert (ranking.comparison.best.method, ranking.comparison.lead.value) == ("precedent", 10)
    assert ranking.remarks == ["too little is recorded of anchors, sis"]


def test_method_with_few_instances_does_not_shrink_comparison_of_two_others():
    """On the first 60 instances, `precedent` would equal `shap` and win by its size."""
    rows_by_method = {
        "shap": make_verified_rows(200, 200),
        "precedent": make_verified_rows(200, 150, conditions=1),
        "anchors": make_verified_rows(60, 30),
    }
    comparison = rank_boosted(rows_by_method).comparison
    assert (comparison.best.method, comparison.best.instance_count, comparison.lead.value) == ("shap", 200, 25)


def test_seed_that_only_one_method_explained_is_not_compared():
    two_seeds = pd.concat([make_verified_rows(), make_verified_rows(holding_count=30, seed=1)], ignore_index=True)
    assert rank_boosted({"shap": make_verified_rows(), "precedent": two_seeds}).verdict == "tie"


def test_models_with_the_same_weights_are_ranked_once():
    names = ["senn", "senn-by-loss"]
    rows_by_method = {(name, name): make_verified_rows() for name in names}
    rows_by_method["senn-by-loss", "shap"] = make_verified_rows(60, 30)
    models = [make_model_record(name, weights_digest="same") for name in names]
    summary = make_summary(rows_by_method, dict.fromkeys(names, 70), models=models)
    first, second = rank_explainers(summary)
    assert (first.verdict, first.comparison.runner_up.method) == ("clear", "shap")
    assert (second.verdict, second.remarks) == ("unranked", ["same weights as senn"])
    assert len(describe_best_explainers(summary, max_dataset_count=1)) == 1
    assert get_statuses(summary) == {"senn": "on the front", "shap on senn": "dominated"}


@pytest.mark.parametrize(
    ("fields", "expected"), [({"name": "bpi17o_untimed"}, ["unranked"]), ({"profile": "quick"}, [])]
)
def test_substitute_log_and_quick_profile_count_toward_no_verdict(fields, expected):
    summary = make_summary(HONEST_ROWS, ACCURACY_PCT, **fields)
    assert [ranking.verdict for ranking in rank_explainers(summary)] == expected
    assert get_statuses(summary) == {"rules": "unranked"}
    assert not any("Pareto" in sentence for sentence in format_conclusions(summary))
