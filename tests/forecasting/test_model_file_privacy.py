"""A model file holds no case id and no date, except the last day of its training period."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from sklearn.tree import DecisionTreeClassifier
from support import make_orders_frame, run_cli

import sennbench
from sennbench.models.data.date_detection import DATE_PATTERN, contains_date_numbers

FIRST_CASE_NUMBER = 7_310_001
FIRST_DAY = 19_783  # 2024-03-01, in days since 1970
DAY_RANGE = np.array([FIRST_DAY - 1, FIRST_DAY + 60])
# Case numbers, YYYYMMDD, day serials since 1970 and since 1900, and Unix times in seconds to nanoseconds.
FORBIDDEN_RANGES = [
    (FIRST_CASE_NUMBER - 100, FIRST_CASE_NUMBER + 200),
    (20_240_000, 20_250_000),
    DAY_RANGE,
    DAY_RANGE + 25_569,
    *(DAY_RANGE * 86_400.0 * 1000**exponent for exponent in range(4)),
]


def make_identifying_frame():
    frame = make_orders_frame()
    numbers = FIRST_CASE_NUMBER + frame["case"].str[1:].astype(int)
    due = frame.groupby("case")["timestamp"].transform("min").dt.normalize() + pd.Timedelta(days=7)
    days = (due - pd.Timestamp("1970-01-01")).dt.days
    return frame.assign(
        case="ZQ-" + numbers.astype(str),
        copy="ZQ-" + numbers.astype(str),
        parent="see zq-" + (numbers - (numbers - 1) % 10).astype(str),
        invoice="INV" + numbers.astype(str),
        serial=numbers,
        iso=due.dt.strftime("%Y-%m-%d"),
        prose=due.dt.strftime("due on %d %B %Y"),
        typed=due,
        compact=due.dt.strftime("%Y%m%d").astype(int),
        excel=days + 25_569,
        excel_code=days + 25_569,
        unix=(frame["timestamp"] - pd.Timestamp("1970-01-01")).dt.total_seconds(),
        millis=days * 86_400_000,
        tier=np.where(numbers % 2, "gold", "silver"),
        amount=numbers % 7 * 10,
    )


ATTRIBUTES = [
    *("copy", "parent", "invoice", "iso", "prose", "typed", "tier", "excel_code:category"),
    *(f"{name}:number" for name in ("serial", "compact", "excel", "unix", "millis", "amount")),
]


def assert_no_identifying_values(path):
    content = path.read_bytes()
    assert not re.search(rb"(?i)zq-|inv7|2024-0|(March|April) 2024", content)
    with safetensors.safe_open(path, "numpy") as file:
        header = json.loads(file.metadata()["about"])
        arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
    header["model"].get("as_of", {}).pop("last_training_day", None)
    texts = [
        json.dumps(header["model"] | {"held_out": None}),
        *(json.dumps(feature) for feature in header["schema"][5:]),
    ]
    arrays["header"] = np.array(re.findall(r"(?<![\d.])\d+", " ".join(texts)), float)
    for name, array in arrays.items():
        # Durations in seconds can equal a day serial by coincidence.
        is_duration = not re.fullmatch(r"header|past/values([5-9]|\d\d)", name)
        values = array[:, 5:] if name == "complements/donors" else array
        for low, high in FORBIDDEN_RANGES:
            if low > 1e6 or not is_duration or name == "complements/donors":
                assert not ((low <= values.astype(float)) & (values.astype(float) <= high)).any(), (name, low)


@pytest.mark.parametrize(
    ("model_name", "task_spec"),
    [
        ("rules", "next-activity"),
        ("rules", "late:30h"),
        ("boosted", "remaining-time"),
        (DecisionTreeClassifier(), "next-activity"),
        pytest.param("senn-plus", "next-activity", marks=pytest.mark.slow),
    ],
)
def test_attributes_leave_no_case_id_and_no_date(tmp_path, fast_training, model_name, task_spec):
    frame = make_identifying_frame()
    model = sennbench.fit(
        frame, model=model_name, predict=task_spec, attributes=ATTRIBUTES, profile="quick", jobs=1, quiet=True
    )
    model.save(path := tmp_path / "model")
    assert_no_identifying_values(path)
    assert b"gold" in path.read_bytes()
    running = frame[:30].groupby("case").head(2)
    table = sennbench.load(path, trust=True).explain(running, as_of="last-event", jobs=1)
    assert len(table) == 10
    if model_name == "rules" and task_spec == "next-activity":
        assert dict(table[["case", "next_activity"]].values) == dict(frame[["case", "activity"]][2:30:3].values)


def test_file_names_and_options_leave_no_case_id_and_no_date(tmp_path, capsys, small_holdout):
    frame = make_identifying_frame()
    frame[["case", "activity", "timestamp"]].to_csv(log_path := tmp_path / "ZQ-7310005 to 2024-03-28.csv", index=False)
    cases = frame[["case", "iso", "tier"]].drop_duplicates()
    cases.to_csv(table_path := tmp_path / "cases_20240328.csv", index=False)
    options = ["--case-table", table_path, "--open-if", f"iso={cases['iso'].max()}"]
    attributes = ["--attribute", "tier", "--attribute", "iso"]
    result = run_cli(capsys, "train", log_path, *options, *attributes, "--out", path := tmp_path / "model")
    assert result.exit_code == 0
    assert "--open-if has a date" in result.stderr and "'iso' holds ids or dates" in result.stderr
    assert_no_identifying_values(path)
    assert sennbench.load(path).file.log_name == "* to *.csv"
    assert run_cli(capsys, "explain", path, log_path, *options).exit_code == 0


def test_categories_that_identify_no_case_are_kept():
    frame = make_orders_frame()
    numbers = frame["case"].str[1:].astype(int)
    frame = frame.assign(case=numbers, priority=(numbers % 3 + 1).astype(str).mask(numbers == 7, "urgent"))
    model = sennbench.fit(frame.drop(columns="timestamp"), attributes="priority:category", quiet=True)
    assert sorted(model.schema.features[1].names) == ["1", "2", "3", "urgent"]


@pytest.mark.parametrize(
    "text",
    [
        *("2024-03-01T10:00:00Z", "01.03.2024", "3/1/24", "01.03.24", "1-Mar-24", "March 1st, 2024", "01MAR2024"),
        *("1. März 2024", "1 de marzo de 2024", "2024年3月1日", "20240301", "batch_20240301", "2024-03", "2024-W09"),
        *("/Date(1709251200000)/", "1709251200"),
    ],
)
def test_date_is_recognized_in_text(text):
    assert DATE_PATTERN.search(text)


@pytest.mark.parametrize(
    "text", ["1.2.10", "4.10", "Marketing", "Team 12", "560872", "9999-12-31", "31.12.9999", "2 Marketing", "1 decline"]
)
def test_other_text_is_not_a_date(text):
    assert not DATE_PATTERN.search(text)


@pytest.mark.parametrize(
    ("name", "numbers", "expected"),
    [
        ("amount", np.arange(1000, 90_000, 500), False),
        ("duration", np.arange(1000, 90_000, 500), False),
        ("birthDate", np.arange(21_000, 36_000, 500), True),
        ("x", np.array([1_032_024, 15_032_024, 0]), True),
    ],
)
def test_date_is_recognized_in_numbers(name, numbers, expected):
    timestamps = DAY_RANGE * 86_400_000_000
    assert contains_date_numbers(name, numbers.astype(float), timestamps) == expected
