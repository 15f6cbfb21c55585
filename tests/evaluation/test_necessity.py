"""The false positive rate and the power of the necessity test, by seeded simulation."""

import numpy as np
import pytest
from synthetic_logs import make_experts_frame

from sennbench import read_log
from sennbench.evaluation.verifier import EmpiricalVerifier
from sennbench.models.features import FactAt, Prefixes, Rule, Within
from sennbench.models.training import split_for_benchmark

RULE = Rule((Within(FactAt("since_previous"), below=1),))
TRIAL_COUNT = 300


@pytest.fixture(scope="module")
def schema():
    return split_for_benchmark(read_log(make_experts_frame())).test.schema


def compute_necessity(schema, lengths, is_violation, is_flip):
    """`is_violation` and `is_flip` have an element per prefix."""
    values = np.zeros((lengths.sum(), len(schema.features)))
    values[:, RULE.conditions[0].feature.get_column_index(schema)] = is_violation
    prefixes = Prefixes.from_cases(schema, values, lengths).with_ends(np.arange(len(values)))
    return EmpiricalVerifier(prefixes, is_flip.astype(int)).compute_necessity(RULE, case_index=-1, decision=0)


def draw_flags(rng, lengths, rate, is_case_level):
    return np.repeat(rng.random(len(lengths)) < rate, lengths) if is_case_level else rng.random(lengths.sum()) < rate


@pytest.mark.parametrize("is_case_level", [False, True])
@pytest.mark.parametrize("violation_rate", [0.02, 0.5])
@pytest.mark.parametrize(("case_count", "flip_rate"), [(80, 0.04), (600, 0.04), (200, 0.3)])
def test_independent_condition_is_rarely_necessary(schema, case_count, flip_rate, violation_rate, is_case_level):
    rng = np.random.default_rng(0)
    necessities = []
    for _ in range(TRIAL_COUNT):
        lengths = rng.geometric(0.4, case_count)
        flags = [draw_flags(rng, lengths, rate, is_case_level) for rate in (violation_rate, flip_rate)]
        necessities.append(compute_necessity(schema, lengths, *flags))
    assert np.mean(necessities) <= 0.05


def test_independent_condition_is_rarely_necessary_when_only_long_cases_flip(schema):
    rng = np.random.default_rng(0)
    lengths = np.repeat([1, 40], [360, 40])
    flip_rates = np.repeat(0.3 * (lengths > 1), lengths)
    trials = [[draw_flags(rng, lengths, rate, False) for rate in (0.05, flip_rates)] for _ in range(TRIAL_COUNT)]
    assert np.mean([compute_necessity(schema, lengths, *flags) for flags in trials]) <= 0.06


@pytest.mark.parametrize(
    ("match_count", "flip_rate", "violation_count", "violation_flip_rate", "min_power"),
    [(20, 0, 1, 1, 1), (200, 0, 5, 0.6, 0.95), (200, 0.03, 3, 1, 0.99), (200, 0.03, 100, 0.2, 0.95)],
)
def test_condition_that_changes_the_decision_is_necessary(
    schema, match_count, flip_rate, violation_count, violation_flip_rate, min_power
):
    rng = np.random.default_rng(0)
    is_violation = np.repeat([False, True], [match_count, violation_count])
    lengths = np.ones(len(is_violation), int)
    flips = rng.random((TRIAL_COUNT, len(lengths))) < np.where(is_violation, violation_flip_rate, flip_rate)
    assert np.mean([compute_necessity(schema, lengths, is_violation, is_flip) for is_flip in flips]) >= min_power
