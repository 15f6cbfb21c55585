"""The worklist and the rule list, driven in headless Chromium."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from support import FIXTURES, run_cli

import sennbench
from sennbench.forecasting import worklist_payload
from sennbench.forecasting.batch_explanation import ExplainOptions
from sennbench.forecasting.explained_predictions import explain_predictions
from sennbench.forecasting.model_age import ModelAge
from sennbench.forecasting.output_formats import render_rules
from sennbench.forecasting.predictions import predict_cases
from sennbench.forecasting.reference_time import ReferenceTime
from sennbench.forecasting.worklist import render_worklist
from sennbench.forecasting.worklist_inputs import PathAnswers, RuleAnswers
from sennbench.models.data import DAY
from sennbench.models.features import FactAt, IdleTime, Rule, Within
from sennbench.models.utils import to_object_array

AS_OF = "2024-08-01 12:00"
HOSTILE_ID = "</script><img src=x>\u202e\x07"
HOSTILE_TEAM = "<script>alert(1)</script>"


def make_history(case_count):
    """A large claim is rejected, after a slow check."""
    rng = np.random.default_rng(0)
    rows = []
    for index in range(case_count):
        amount = int(rng.choice([100, 900]))
        team = ("north", HOSTILE_TEAM)[index % 2]
        activities = ["Open", "Check", "Reject" if amount > 500 else "Pay", "Close"]
        hours = 12 * index + np.cumsum(rng.uniform(20, 30, 4) * [1, 1, 1 + amount // 200, 1])
        rows += [(f"Case {index}", name, hour, amount, team) for name, hour in zip(activities, hours, strict=True)]
    frame = pd.DataFrame(rows, columns=["case", "activity", "timestamp", "amount", "team"])
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(frame["timestamp"], unit="h")
    return frame.assign(timestamp=times.dt.floor("s"))


def make_case(case_id, amount, activities, end_time, team="north"):
    times = pd.date_range(end=end_time, periods=len(activities), freq="D")
    return pd.DataFrame({"case": case_id, "activity": activities, "timestamp": times, "amount": amount, "team": team})


RUNNING = pd.concat(
    [
        make_case("Case 9", 100, ["Open", "Check"], "2024-08-01 08:00"),
        make_case("Case 10", 900, ["Open", "Check"], "2024-07-31 08:00"),
        make_case("=1+1", 900, ["Open", "Check"], "2024-08-01 09:00"),
        make_case(HOSTILE_ID, 100, ["Open", "Check"], "2024-08-01 10:00", HOSTILE_TEAM),
        make_case("rejected", 900, ["Open", "Check", "Reject"], "2024-08-01 11:00"),
        make_case("closed", 100, ["Open", "Check", "Pay", "Close"], "2024-07-20"),
        make_case("forgotten", 100, ["Open"], "2023-01-01"),
    ]
)


@cache
def fit_model(task_spec):
    return sennbench.fit(make_history(240), predict=task_spec, attributes=["amount:known", "team"], quiet=True)


@pytest.fixture
def write_page(capsys, tmp_path):
    def write_page(model, running, *options):
        model.save(model_path := tmp_path / "claims.model")
        running.to_csv(log_path := tmp_path / "today.csv", index=False)
        result = run_cli(capsys, "explain", model_path, log_path, "--out", tmp_path / "page.html", *options)
        assert result.exit_code == 0, result.stderr
        return tmp_path / "page.html"

    return write_page


@pytest.fixture
def open_worklist(write_page, open_page):
    def open_worklist(task_spec, running=RUNNING, width=1200):
        page = open_page(write_page(fit_model(task_spec), running, "--as-of", AS_OF), width)
        page.wait_for_selector("tr.row")
        return page

    return open_worklist


def read_column(page, name="case"):
    return page.locator(f"tr.row > td.{name}{' button' if name == 'case' else ''}").all_text_contents()


def read_groups(page):
    buttons = page.locator("#groups button").all()
    return {button.get_attribute("data-group"): int(button.locator("b").inner_text()) for button in buttons}


def read_sections(page):
    return [text.partition(")")[0] + ")" for text in page.locator("tr.section").all_text_contents()]


def save_csv(page):
    with page.expect_download() as download:
        page.click("#save")
    return pd.read_csv(download.value.path())


def open_case(page, name):
    page.get_by_role("button", name=name, exact=True).press("Enter")
    return page.locator("tr.detail").last


def test_riskiest_cases_come_first_and_filters_combine(open_worklist):
    page = open_worklist("reaches:Reject")
    page.get_by_text("Details").click()
    header = page.inner_text("header")
    for expected in (AS_OF, 'reaches "Reject"', "today.csv", "claims.model"):
        assert expected in header
    assert read_groups(page) == {"chase": 2, "watch": 2, "known": 1, "dormant": 1, "finished": 1}
    assert read_column(page, "prediction") == ["high", "high", "low", "low", 'has already reached "Reject"']

    page.get_by_role("button", name="Case", exact=True).click()
    page.fill("[name=search]", "case NORTH")
    assert read_column(page) == ["Case 9", "Case 10"]
    page.click("#toggle-filters")
    page.select_option("[name=prediction]", "high")
    assert read_column(page) == ["Case 10"]
    page.fill("[name=from]", "2024-08-01")
    assert read_column(page) == []
    page.fill("[name=search]", "")
    page.fill("[name=certainty-from]", "90")
    page.reload()  # the URL holds the filters
    page.wait_for_selector("tr.row")
    assert read_column(page) == ["=1+1"]
    assert save_csv(page)[["case", "prediction", "amount"]].to_numpy().tolist() == [["'=1+1", "high", 900]]

    page.click("#clear")
    page.click("#show-rules")
    assert read_column(page, "count") == ["2 cases", "2 cases", "1 case"]
    saved_rules = save_csv(page)
    assert saved_rules["cases"].tolist() == [2, 2, 1] and "case" not in saved_rules
    page.locator("tr.row", has_text="low").click()
    assert read_column(page, "prediction") == ["low", "low"]
    page.go_back()
    page.wait_for_selector("td.count")


def test_row_expands_to_highlighted_facts_and_user_text_is_escaped(open_worklist):
    page = open_worklist("next-activity", width=380)
    detail = open_case(page, r"</script><img src=x>\u202e\x07")
    assert detail.locator("mark bdi").all_text_contents() == ["100", "Check"]
    assert detail.locator("ol li").count() == 2
    for expected in (
        'Next "Pay"',
        "past cases like this, 100% did",
        "every case that meets",
        HOSTILE_TEAM,
        "Thu 2024-08-01 10:00",
    ):
        assert expected in detail.inner_text()
    assert page.locator("img").count() == 0 and page.evaluate("document.documentElement.scrollWidth") <= 380
    page.reload()
    assert HOSTILE_TEAM in page.inner_text("tr.detail")
    page.goto(page.url.partition("#")[0] + "#case=closed")
    page.get_by_text('Finished: it stopped at "Close" on 2024-07-20').wait_for()
    page.goto(page.url.partition("#")[0] + "#case=absent")
    page.get_by_text('"absent" is not in this export').wait_for()


def test_date_column_shows_the_deadline_or_the_expected_end(open_worklist):
    page = open_worklist(
        "late:5d", pd.concat([RUNNING[:4], make_case("slow", 900, ["Open", *["Check"] * 6], "2024-08-01")])
    )
    assert read_column(page) == ["Case 10", "Case 9", "slow"]
    assert read_column(page, "date") == ["2024-08-04", "2024-08-05", "2024-07-31"]
    assert read_column(page, "left") == ["2.8 days", "3.8 days", "36 h late"]
    assert read_column(page, "idle") == ["28 h", "4 h", "12 h"]
    assert read_sections(page) == ["Chase first (1)", "Lower risk (1)", "Already late (1)"]
    assert "Already late" in open_case(page, "slow").inner_text()
    page.click("#groups [data-group=late]")
    assert read_column(page) == ["slow"]

    page = open_worklist("remaining-time")
    assert read_column(page)[0] == "=1+1" and read_column(page, "left")[0].endswith(" days")
    assert f"Ends around {read_column(page, 'date')[0]} (80% range" in open_case(page, "=1+1").inner_text()


def test_long_case_is_collapsed_and_lists_unseen_activities(open_worklist):
    page = open_worklist("next-activity", make_case("long", 900, ["Open", *["Phone"] * 998, "Check"], "2024-08-01"))
    detail = open_case(page, "long")
    assert 'Never seen in training: "Phone"' in detail.inner_text()
    detail.get_by_text("Show 990 more events").click()
    assert detail.locator(".events tbody tr").count() == 1000


def test_large_worklist_is_compact_paginated_and_printed_as_filtered(open_worklist, tmp_path):
    running = pd.DataFrame(
        {"case": range(10_000), "activity": "Open", "timestamp": AS_OF, "amount": 100, "team": "north"}
    )
    running.loc[:249, "team"] = "south"
    page = open_worklist("next-activity", running)
    assert (tmp_path / "page.html").stat().st_size < 500_000 and len(read_column(page)) == 50
    page.goto(page.url + "#case=9876")
    page.wait_for_selector("tr.detail")
    assert "9876" in read_column(page)
    page.fill("[name=search]", "south")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert len(read_column(page)) == 250


def test_baseline_warning_comes_first_and_page_works_without_timestamps_or_cases(write_page, open_page):
    frame = make_history(120)[["case", "activity"]]
    model = sennbench.fit(frame, quiet=True)
    page = open_page(write_page(model, frame[:6]), 1200)
    assert '"Check"' in open_case(page, "Case 1").inner_text()
    assert page.inner_text(".trust").startswith("This model is no better than")
    assert page.locator("[type=date]").count() == 0 and read_column(page, "date") == []
    assert "No case is open" in open_page(write_page(model, frame[:0]), 380).inner_text("main")


def test_phone_page_states_trust_in_plain_words_above_the_first_case(open_worklist):
    page = open_worklist("late:5d", width=380)
    hits = fit_model("late:5d").held_out["by_prediction"]
    high_count, late_count = hits["high"]
    usual_rate = sum(row[1] for row in hits.values()) / sum(row[0] for row in hits.values())
    header = page.inner_text("header")
    assert f"high risk were late ({late_count} of {high_count}), against {usual_rate:.0%} of all" in header
    assert re.search(r"\d+ days old", header)
    assert page.locator("tr.row").first.bounding_box()["y"] < 450
    page.click("#toggle-filters")
    page.locator("tr.row").first.click()
    assert not re.search("floor|proved|overdue|guarantee", page.inner_text("body"), re.IGNORECASE)


def test_exact_id_comes_first_whatever_its_status_and_the_filters(open_worklist, monkeypatch):
    monkeypatch.setattr(worklist_payload, "MAX_CLOSED_EVENTS", 2)
    running = pd.concat(
        [
            make_case("T-112", 900, ["Open", "Check"], "2024-08-01"),
            make_case("T-012", 100, ["Open", "Check", "Pay", "Close"], "2024-07-20"),
            make_case("T-120", 100, ["Open"], "2023-01-01"),
        ]
    )
    page = open_worklist("late:5d", running)
    assert read_column(page) == ["T-112"]
    page.fill("[name=search]", "12")
    assert read_column(page) == ["T-012", "T-112", "T-120"]
    assert read_sections(page) == ["Exact match (1)", "Other matches (2)"]
    assert open_case(page, "T-012").locator(".events tbody td").all_text_contents()[:2] == ["4", "Close"]
    page.click("#groups [data-group=chase]")
    page.fill("[name=search]", " t-120")
    assert read_column(page) == ["T-120"] and "Dormant" in open_case(page, "T-120").inner_text()


def explain_cases(task_spec, running):
    model = fit_model(task_spec)
    log = sennbench.read_log(running, attributes=["amount:known", "team"])
    predictions = predict_cases(model.explainer, log, ReferenceTime.resolve(AS_OF, log))
    return RuleAnswers(model.file, explain_predictions(predictions, model.explainer, ExplainOptions(), only_open=True))


def test_times_just_below_a_threshold_are_not_rounded_up_to_it(open_page, tmp_path):
    running = make_case("case", 900, ["Open", "Check"], "2024-07-29 12:10")
    running.loc[0, "timestamp"] += pd.Timedelta(minutes=1)
    answers = explain_cases("next-activity", running)
    rule = Rule((Within(IdleTime(), below=3 * DAY), Within(FactAt("since_previous"), below=DAY)))
    explanations = [replace(explanation, rule=rule) for explanation in answers.explained.explanations]
    answers = replace(answers, explained=replace(answers.explained, explanations=explanations))
    (tmp_path / "page.html").write_text(render_worklist([answers], ModelAge(), "", ""))
    detail = open_case(open_page(tmp_path / "page.html", 1200), "case")
    assert detail.locator("mark bdi").all_text_contents() == ["23 h", "2 days 23 h"]


def test_one_page_has_every_answer_with_kept_columns_changes_and_paths(open_page, tmp_path):
    questions = [explain_cases(task_spec, RUNNING) for task_spec in ("next-activity", "late:5d")]
    predictions = questions[0].predictions
    ids = pd.Series(predictions.log.case_ids)
    paths = to_object_array([["Pay", HOSTILE_TEAM]] * len(ids))
    alternatives = to_object_array([[{"path": [], "probability": 0.25}]] * len(ids))
    reasons = np.full(len(ids), "it is <b>new</b>.", object)
    questions.append(PathAnswers(questions[0].file, predictions, paths, np.full(len(ids), 0.6), alternatives, reasons))
    kept_columns = pd.DataFrame({"=owner": ids.map({"Case 9": "Ann", "Case 10": HOSTILE_TEAM})})
    changes = ids.map({"Case 10": "risk up", "closed": "closed"}).fillna("").to_numpy()
    html = render_worklist(questions, ModelAge(), "", "", kept_columns=kept_columns, changes=changes)
    (tmp_path / "page.html").write_text(html)
    page = open_page(tmp_path / "page.html", 1200)
    page.click("#changes [data-change=closed]")
    assert read_column(page) == ["closed"]
    page.click("#clear")
    page.click("#toggle-filters")
    page.select_option("[name='field:=owner']", HOSTILE_TEAM)
    assert read_column(page) == ["Case 10"] and read_column(page, "prediction") == ["high"]
    assert read_column(page, "answer-0")[0].startswith("Reject") and page.inner_text("td.case .change") == "risk up"
    detail = open_case(page, "Case 10").inner_text()
    for expected in (
        "High risk",
        'Next "Reject"',
        f"Pay → {HOSTILE_TEAM} → (end) (exactly so: 60%)",
        "because it is <b>new</b>.",
        "(end) (25%)",
    ):
        assert expected in detail
    saved = save_csv(page)
    assert saved[["'=owner", "change", "Next activity.prediction"]].to_numpy().tolist() == [
        [HOSTILE_TEAM, "risk up", "Reject"]
    ]
    page.locator("#questions button").first.click()
    assert read_column(page, "prediction") == ["Reject"] and "right next activity" in page.inner_text("header")

    (tmp_path / "paths.html").write_text(render_worklist(questions[2:], ModelAge(), "", ""))
    page = open_page(tmp_path / "paths.html", 380)
    assert "(end) (25%)" in open_case(page, "Case 9").inner_text() and read_column(page, "certainty") == ["60%"] * 5


@pytest.fixture(scope="module")
def joint_model():
    history = make_history(120)
    rechecks = history.query("activity == 'Check' and amount > 500")
    history = pd.concat([history, rechecks.assign(timestamp=rechecks["timestamp"] + pd.Timedelta("5h"))])
    return sennbench.fit(history, predict=["late:5d", "repeats:*", "path"], attributes=["amount:known"], quiet=True)


def test_three_questions_fit_the_page_and_absent_cases_are_listed(joint_model, write_page, open_page, tmp_path):
    reworked = make_case("reworked", 900, ["Open", "Check", "Check"], "2024-08-01")
    pd.DataFrame({"case": [HOSTILE_TEAM], "status": "running"}).to_csv(since := tmp_path / "since.csv", index=False)
    options = ("--as-of", AS_OF, "--since", since, "--keep-column", "team")
    page = open_page(write_page(joint_model, pd.concat([RUNNING, reworked]), *options), 1300)
    page.wait_for_selector("tr.row")
    assert page.locator(".scroller").evaluate("element => element.scrollWidth <= element.clientWidth")
    reason = page.locator("td.why").first.bounding_box()
    assert reason["width"] > 600 and reason["x"] + reason["width"] <= 1300
    page.get_by_text("1 of the earlier list's open cases has left the export").click()
    assert page.inner_text("#absent p") == HOSTILE_TEAM
    page.get_by_role("navigation").get_by_text("Risk that it repeats an activity").click()
    predictions = dict(zip(read_column(page), read_column(page, "prediction"), strict=True))
    assert (predictions["Case 9"], predictions["reworked"]) == ("low", "has already repeated an activity")


def test_rule_page_says_that_it_omits_the_rules_of_paths(joint_model):
    note = "leaves out the rules for the rest of the path"
    assert note in render_rules(joint_model, "html") and note not in render_rules(fit_model("late:5d"), "html")


def test_rule_page_groups_searches_and_saves_every_rule_and_names_unused_attributes(capsys, open_page, tmp_path):
    fit_model("next-activity").save(tmp_path / "model")
    run_cli(capsys, "rules", tmp_path / "model", "--out", tmp_path / "rules.html")
    page = open_page(tmp_path / "rules.html", 380)
    rules = fit_model("next-activity").rules()
    rules["rule"] = rules["explanation"].str.partition(", because ")[2]
    columns = ["prediction", "rule", "past_cases", "past_share"]
    assert sorted(save_csv(page)[columns].to_numpy().tolist()) == sorted(rules[columns].to_numpy().tolist())
    assert page.locator(".tree > .branch").count() == rules["prediction"].nunique()
    assert page.locator(".attribute-use").all_inner_texts() == [
        "Attributes that the rules use: amount.",
        "Named in training, but used by no rule: team.",
    ]
    page.fill("[name=search]", "AMOUNT")
    expected_rules = rules["rule"][rules["rule"].str.contains("amount")]
    assert page.locator("[data-rule]:visible").count() == len(expected_rules) < len(rules)
    assert sorted(save_csv(page)["rule"]) == sorted(expected_rules)
    page.click("#toggle-groups")
    assert page.locator("[data-rule]:visible").count() == 0


def test_format_1_model_has_no_past_cases_and_no_intervals(write_page, open_page):
    model = sennbench.load(FIXTURES / "format_1" / "senn-plus.model")
    page = open_page(write_page(model, pd.read_csv(FIXTURES / "format_1" / "running.csv")), 1200)
    page.locator("tr.row").first.click()
    assert "holds no past cases" in page.inner_text("tr.detail") and page.inner_text("th.date") == "Expected around"
