import io
import re

import numpy as np
import pandas as pd
import pytest
from record_factories import (
    make_dataset_record,
    make_explanation_rows,
    make_model_record,
    make_summary,
    make_verified_rows,
    write_records,
)

from sennbench.evaluation.bootstrap import Estimate
from sennbench.records import GridPointRecord, Records, ScoredCounts, read_records
from sennbench.registry import EXPLAINERS
from sennbench.reporting import build_outcome_table, build_tables, summarize_records
from sennbench.reporting.speed_ratio import round_ratio
from sennbench.reporting.tables import TABLE_BUILDERS, format_latex

EMPIRICAL_METRICS = ["testable_pct", "holds_real_pct", "holds_of_testable_pct", "precision_real_pct", "coverage_pct"]


def read_table_csv(summary, name):
    return pd.read_csv(io.StringIO(TABLE_BUILDERS[name](summary).format_csv()))


def make_attempt_rows(statuses, agreement_counts, sizes, seconds):
    columns = dict.fromkeys(("cells", "learned_cells", "facts"), sizes)
    columns |= dict.fromkeys(("agreeing_uniform", "agreeing_observed"), agreement_counts)
    return make_explanation_rows(status=statuses, seconds=seconds, **columns)


@pytest.fixture(scope="module")
def two_method_summary():
    statuses = ["explained", "explained", "timed_out", "below_threshold"]
    anchors = make_attempt_rows(statuses, [190, 110, None, None], [2, 6, None, None], [10, 30, 600, 50])
    verified = make_attempt_rows("explained", 200, [1, 1, 9, 9], 0.5)
    return make_summary({("tax", "anchors"): anchors, ("senn-plus", "senn-plus-verified"): verified})


@pytest.fixture(scope="module")
def all_approach_summary():
    rows_by_method = {
        ("rules", "rules"): make_verified_rows(100, 80, seconds=[2.0] * 10 + [0.001] * 90),
        ("rules", "last-activity"): make_verified_rows(100, 20),
        ("boosted", "precedent"): make_verified_rows(80, 60, seconds=4.0),
        ("senn-plus", "senn-plus-verified"): make_verified_rows(100, 40),
        ("senn-plus", "senn-plus"): make_verified_rows(100, 0),
        ("senn-plus", "greedy"): make_verified_rows(10, 10, seconds=1.0),
        ("tax", "anchors"): make_explanation_rows(5, seconds=100.0),
        ("mine:Forest", "precedent"): make_verified_rows(100, 0, seconds=9.0),
    }
    return make_summary(rows_by_method, {"rules": 70})


def test_percentages_cover_all_attempts_and_sizes_only_explained_instances(two_method_summary):
    row = two_method_summary.find_row("helpdesk", "tax", "anchors")
    expected = {"instances": 4, "explained_pct": 50, "agreement_uniform_pct": 37.5, "sufficient_uniform_pct": 25}
    expected |= {"agreement_uniform_of_explained_pct": 75, "facts": 4, "seconds": 20}
    assert {key: row[key] for key in expected} == expected


def test_differences_are_paired_by_instance(two_method_summary):
    row = read_table_csv(two_method_summary, "table9").iloc[0]
    assert row[["sufficient_observed_pct", "facts", "seconds"]].tolist() == [-75, 3, 19.5]


def test_reported_values_are_labelled_and_missing_results_are_dashes(two_method_summary):
    cells = TABLE_BUILDERS["table3"](two_method_summary).format_cells()
    measured, reported = ([value for value, _ in row] for row in cells)
    assert measured == ["helpdesk", "ours", "50.0", "75.0", "37.5", "–", "–", "4 / – / –"]
    assert reported[:4] == ["helpdesk", "paper (reported)", "95.26", "16.52"]


def test_reported_values_keep_the_digits_of_the_paper():
    summary = make_summary({("tax", "anchors"): make_explanation_rows()}, name="bpi17o")
    reported = [value for value, _ in TABLE_BUILDERS["table4"](summary).format_cells()[-1]]
    assert reported[2:8] == ["14.26", "6.20", "7.71", "17.96", "0.00040", "0.00039"]


def test_selection_by_loss_gets_second_row_and_note_lists_both_selections():
    rows_by_method = {}
    models = []
    for name, metric, xi, agreement_count in [("senn", "accuracy", 1e-5, 100), ("senn-by-loss", "loss", 1e-9, 200)]:
        config = {"xi": xi, "learning_rate": 0.001}
        models.append(make_model_record(name, selection_metric=metric, config=config, grid=[GridPointRecord(**config)]))
        rows_by_method[name, name] = make_explanation_rows(agreeing_uniform=agreement_count)
    summary = make_summary(rows_by_method, {"senn": 71, "senn-by-loss": 69}, models=models)
    accuracy, agreement = (read_table_csv(summary, name).set_index("source") for name in ("table2", "table3"))
    assert accuracy.loc[["ours", "ours, selected by loss"], "senn"].tolist() == [0.71, 0.69]
    assert agreement.loc[["ours", "ours, selected by loss"], "senn_pct"].tolist() == [50, 100]
    note = TABLE_BUILDERS["table2"](summary).note
    assert "accuracy, ξ 1e-05 at rate 0.001; by validation loss, ξ 1e-09 at rate 0.001" in note


def test_empirical_metrics_cover_all_attempts_and_use_verifier_thresholds():
    counts = {"real_meeting": [20, 20, 19, None], "real_agreeing": [19, 18, 19, None], "real_prefixes": 100}
    rows = make_verified_rows(4, 4, status=["explained"] * 3 + ["timed_out"], **counts)
    row = make_summary({("boosted", "precedent"): rows}).methods.iloc[0]
    assert row[EMPIRICAL_METRICS].tolist() == pytest.approx([50, 25, 50, 92.5, 59 / 3])


def test_rows_without_empirical_verification_are_missing_instead_of_zero():
    unverified_rows = make_explanation_rows(10, seed=1, status=["explained"] * 5 + ["timed_out"] * 5)
    mixed_rows = pd.concat([make_verified_rows(4, 3), unverified_rows], ignore_index=True)
    summary = make_summary({("tax", "greedy"): mixed_rows, ("tax", "sis"): unverified_rows})
    table = read_table_csv(summary, "table8")
    assert table.loc[0, ["instances", "real_instances", "holds_real_pct"]].tolist() == [10, 4, 75]
    assert table.loc[1, "real_instances"] == 0
    assert summary.methods.loc[1, [*EMPIRICAL_METRICS, "conditions"]].isna().all()


def test_approaches_and_controls_are_compared_on_shared_instances(all_approach_summary):
    table = read_table_csv(all_approach_summary, "table10").set_index("model")
    assert table["holds_real_pct"].to_dict() == {"senn-plus": 50, "rules": 100, "boosted": 75, "mine:Forest": 0}
    assert table["approach"].tolist() == ["self-explaining network", "readable model", "post-hoc", "post-hoc"]
    assert set(table["instances"]) == {80}
    assert table["control_holds_real_pct"].dropna().to_dict() == {"rules": 25}


def test_speed_ratio_comes_only_from_paired_times_of_the_same_weights():
    def make_anchors_rows(weights_digest):
        paired_times = {EXPLAINERS["precedent"].get_timing_column(weights_digest): [2.0] * 8 + [None] * 2}
        statuses = ["timed_out"] * 4 + ["explained"] * 6
        return make_verified_rows(10, 10, status=statuses, seconds=[600.0] * 4 + [200.0] * 6, **paired_times)

    rows_by_method = {
        ("tax", "anchors"): make_anchors_rows("tax"),
        ("tax", "precedent"): make_verified_rows(seconds=0.001),
        ("boosted", "anchors"): make_anchors_rows("retrained"),
        ("boosted", "precedent"): make_verified_rows(seconds=0.001),
    }
    table = read_table_csv(make_summary(rows_by_method, {"tax": 70, "boosted": 70}), "deploy")
    timings = table.set_index("model")[["seconds", "anchors_seconds", "times_anchors"]]
    assert timings.loc["tax"].tolist() == [2, 400, 200] and timings.loc["boosted"].isna().all()


def test_table_4_shows_the_paired_times_that_give_its_ratio_once_for_each_set_of_weights():
    paired_times = {EXPLAINERS["senn"].get_timing_column("shared"): 0.002}
    rows_by_method = {
        ("tax", "anchors"): make_explanation_rows(seconds=8.0, **paired_times),
        ("senn", "senn"): make_explanation_rows(20, seconds=0.001),
        ("senn-small-xi", "senn-small-xi"): make_explanation_rows(20, seconds=0.003),
    }
    fields = {"weights_digest": "shared", "config": {"xi": 0, "learning_rate": 0}}
    summary = make_summary(
        rows_by_method, models=[make_model_record(name, **fields) for name in ("senn", "senn-small-xi")]
    )
    keys = ["anchors_seconds", "senn_seconds", "senn_small_xi_seconds", "senn_times_anchors"]
    assert read_table_csv(summary, "table4").iloc[0][keys].tolist() == [8, 0.002, 0.002, 4000]


@pytest.mark.parametrize(
    ("ratio", "expected"),
    [
        ((3721, 3650, 3790), 3700),
        ((3721, 2900, 4600), 4000),
        ((0.0438, 0.043, 0.045), 0.044),
        ((87, np.nan, np.nan), 90),
    ],
)
def test_speed_ratio_is_rounded_to_what_its_interval_supports(ratio, expected):
    assert round_ratio(Estimate(*ratio)).value == expected


def test_three_shares_partition_all_attempts():
    counts = {"real_meeting": [20, 20, 19, None], "real_agreeing": [19, 18, 19, None]}
    rows = make_verified_rows(4, 4, status=["explained"] * 3 + ["timed_out"], **counts)
    row = make_summary({("boosted", "precedent"): rows}).methods.iloc[0]
    assert row[["holds_real_pct", "contradicted_pct", "untestable_pct"]].tolist() == [25, 25, 50]


def test_necessary_share_skips_empty_rules_and_is_missing_without_its_column():
    rows = make_verified_rows(3, 3, conditions=[4, 2, 0], necessary_conditions=[1, 2, 0])
    summary = make_summary({("tax", "greedy"): rows, ("tax", "sis"): make_verified_rows()})
    assert summary.methods["necessary_pct"].fillna(-1).tolist() == [62.5, -1]


def test_substitute_log_is_labelled_in_every_export():
    rows_by_method = {("rules", "rules"): make_verified_rows(), ("rules", "precedent"): make_verified_rows()}
    summary = make_summary(rows_by_method, {"counts": 60, "rules": 70}, "bpi17o_untimed")
    tables = [table for table in build_tables(summary) if table.rows]
    assert {"best", "deploy", "table1"} <= {table.name for table in tables}
    for table in tables:
        for text in (table.format_csv(), table.format_markdown(), format_latex(table), table.format_text()):
            assert "not the paper's log" in text, table.name
    assert set(summary.expand_dataset_column(summary.methods)["dataset_note"]) == {"not the paper's log"}


def test_calibration_errors_of_opposite_sign_do_not_cancel():
    rows = make_verified_rows(5, 5, past_share=[0.25, 0.25, 0.75, 0.75, None], came_true=[1, 1, 0, 0, 1])
    row = read_table_csv(make_summary({("rules", "rules"): rows}), "table12").iloc[0]
    assert row[["instances", "promised_pct", "came_true_pct", "gap", "gap_by_promise"]].tolist() == [4, 50, 50, 0, 75]


def test_lead_over_baseline_is_paired_by_resample_and_positive_for_lower_error():
    errors = 10 + np.append(0, np.random.default_rng(0).normal(size=200))
    baseline_rows = pd.DataFrame({"seed": 0, "resample": range(201), "mae_days": errors})
    seeds = [baseline_rows.assign(seed=seed, mae_days=errors - 1 - seed) for seed in range(2)]
    accuracy = {("a", "counts"): baseline_rows, ("a", "rules"): pd.concat(seeds, ignore_index=True)}
    dataset = make_dataset_record(name="a", task_spec="remaining-time", scored_counts=ScoredCounts(3, 9))
    records = Records({"a": dataset}, {key: make_model_record(key[1]) for key in accuracy}, accuracy)
    table = read_table_csv(summarize_records(records), "table11")
    assert table.loc[0, "mae_days_high"] - table.loc[0, "mae_days_low"] == pytest.approx(2 * 1.96, rel=0.15)
    assert table.loc[1, ["mae_days", "lead", "lead_low", "lead_high"]].tolist() == [8.5, 1.5, 1, 2]


def test_long_attribute_list_is_replaced_by_its_length_unless_ambiguous():
    def list_titles(*attribute_lists):
        datasets = [make_dataset_record(name="a", attributes=list(attributes)) for attributes in attribute_lists]
        return list(summarize_records(Records({dataset.format_title(): dataset for dataset in datasets})).datasets)

    assert list_titles("xyz", "x") == ["a, with 3 attributes", "a, with x"]
    assert list_titles("xyz", "uvw") == ["a, with u, v, w", "a, with x, y, z"]


def test_latex_labels_are_unique(all_approach_summary):
    tables = build_tables(all_approach_summary)
    assert len({re.search(r"\\label\{(.+)\}", format_latex(table))[1] for table in tables}) == len(tables)


def test_category_follows_method_name_instead_of_label(tmp_path):
    for columns in ({"method": "rules"}, {"method": "rules", "version": "2"}, {"method": "rules (custom)"}):
        write_records(tmp_path, make_explanation_rows(**columns), "rules")
    categories = {result.method: result.category for result in summarize_records(read_records(tmp_path)).results}
    assert categories == {"rules": "intrinsic", "rules (version 2)": "intrinsic", "rules (custom)": "posthoc"}


def test_outcome_table_shows_each_distinct_model_once_without_hiding_a_posthoc_method():
    digests = {"counts": None, "senn": "a", "senn-small-xi": "a", "senn-by-loss": "a", "senn-ste": "b"}
    keys = [*((name, name) for name in list(digests)[1:]), ("senn-small-xi", "greedy"), ("senn", "random")]
    models = [make_model_record(name, weights_digest=digest) for name, digest in digests.items()]
    summary = make_summary(dict.fromkeys(keys, make_verified_rows()), dict.fromkeys(digests, 70), models=models)
    table = build_outcome_table(summary)
    expected_rows = [("counts", None), ("senn", "senn"), ("senn", "greedy"), ("senn-ste", "senn-ste")]
    assert [(model, method) for _, model, _, method, *_ in table.rows] == expected_rows
    assert table.format_text().endswith("\nSame weights as senn on helpdesk: senn-small-xi, senn-by-loss.\n")
    assert "random" in build_outcome_table(summary, ["random"]).format_text()
