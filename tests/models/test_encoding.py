"""The input matrix, and the benchmark's split."""

import numpy as np
import pandas as pd
import pytest
from support import make_orders_frame

from sennbench import InputError, read_log
from sennbench.models.explainers import ComplementSamplers
from sennbench.models.features import Prefixes, Schema, SequenceEncoder
from sennbench.models.training import split_for_benchmark
from sennbench.presentation.tasks import get_presenter


def test_encoding_matches_a_manual_calculation():
    rows = [
        *(("x", "b", "2024-01-01 06:00"), ("x", "a", "2024-01-01 12:00"), ("x", "b", "2024-01-02 18:00")),
        *(("later", "c", f"2024-02-0{day} 00:00") for day in range(1, 5)),
    ]
    log = read_log(pd.DataFrame(rows, columns=["case", "activity", "timestamp"]))
    schema = Schema.fit(log, np.arange(3))
    # In case x, the hours since the start are 0, 6, 36 (mean 14) and since the previous event 0, 6, 30 (mean 12).
    expected = [
        [0, 0, 0, 0, 0, 0, 0, 0],
        [0, 1, 0, 1, 0, 0, 6 / 24, 0],
        [1, 0, 0, 2, 6 / 14, 6 / 12, 12 / 24, 0],
        [0, 1, 0, 3, 36 / 14, 30 / 12, 18 / 24, 1 / 6],
    ]
    inputs = SequenceEncoder(schema, 4).encode(Prefixes.from_log(schema, log)[[2]], 4)
    np.testing.assert_allclose(inputs[0], expected, rtol=1e-6)


def test_split_is_chronological_and_by_case(orders_dataset):
    parts = orders_dataset.train, orders_dataset.validation, orders_dataset.test
    assert [set(part.case_indices) for part in parts] == [set(range(72)), set(range(72, 80)), set(range(80, 120))]
    assert [part.lengths.min() for part in parts] == [1, 2, 2]


def test_test_cases_change_neither_the_scales_nor_the_complements(orders_dataset):
    frame = make_orders_frame()
    frame.loc[len(frame) - 1, "timestamp"] += pd.Timedelta(days=900)
    changed = split_for_benchmark(read_log(frame, skip_checks="outliers"))
    assert changed.encoder == orders_dataset.encoder
    arrays = ComplementSamplers.fit(changed.encoder, changed.train).to_arrays()
    for name, expected in ComplementSamplers.fit(orders_dataset.encoder, orders_dataset.train).to_arrays().items():
        np.testing.assert_array_equal(arrays[name], expected)


def test_log_without_timestamps_has_no_time_inputs():
    encoder = split_for_benchmark(read_log(make_orders_frame().drop(columns="timestamp"))).encoder
    assert (encoder.width, encoder.attributes) == (6, ("activity",))


def test_prefix_is_labelled_with_the_next_activity_and_its_waiting_time(orders_dataset):
    first_case = read_log(make_orders_frame()).to_frame()[:3]
    names = get_presenter(orders_dataset.task).decision_names
    assert [names[target] for target in orders_dataset.targets[:3]] == [*first_case["activity"][1:], "(end of case)"]
    assert orders_dataset.log.waiting_times[:3].tolist() == [*first_case["timestamp"].diff().dt.total_seconds()[1:], 0]


def test_feature_mask_includes_any_kept_input_and_excludes_padding(orders_dataset):
    input_mask = np.zeros((3, orders_dataset.encoder.width), bool)
    input_mask[0] = input_mask[1, [0, 1, 5]] = input_mask[2, 7] = True
    assert np.argwhere(orders_dataset.encoder.to_feature_mask(input_mask, 2)).tolist() == [[0, 0], [1, 2]]


def test_small_log_is_refused():
    with pytest.raises(InputError, match="too small to split: it has 6 cases"):
        split_for_benchmark(read_log(make_orders_frame(6)))
