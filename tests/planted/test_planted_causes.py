"""The planted logs, the oracle, and the cause score, including explainers that know nothing."""

import gc
from functools import cache
from types import FunctionType, ModuleType

import numpy as np
import pytest

from sennbench.models.explainers import Instance, Subject, make_matching_condition
from sennbench.models.features import Among, Count, FactAt, Length, Rule, Within
from sennbench.models.training import EstimatorConfig, split_for_benchmark
from sennbench.models.utils import ParameterError
from sennbench.planted import (
    PROCESS_NAMES,
    CauseScore,
    CauseScorer,
    OracleEstimator,
    PlantedLog,
    PlantedProcess,
    generate_planted_log,
    make_process,
    select_decision_points,
)
from sennbench.planted.processes import OPENING_CHOICES, OUTCOMES, ROUTES, TASKS

PERFECT = CauseScore(1, 1)
ZERO = CauseScore(0, 0)
CONFIG = EstimatorConfig(estimator_name="oracle")


class Problem:
    def __init__(self, name):
        log = generate_planted_log(name, seed=3, case_count=300)
        self.process = log.process
        self.dataset = split_for_benchmark(log)
        self.points = select_decision_points(self.dataset.test)
        self.scorer = CauseScorer(log.process, self.dataset.test, self.dataset.encoder)

    def find_prefix(self, *truth_values):
        """Return the end index and the prefix of the first decision point whose causes have `truth_values`."""
        is_match = (truth_values == self.process.evaluate_causes(self.points).T).all(axis=1)
        end_index = self.points.ends[is_match][0]
        return end_index, self.points.extract_prefix(end_index)

    def score_conditions(self, end_index, *conditions):
        return self.scorer.score_explanation(end_index, Rule(conditions))

    def score_mask(self, end_index, feature_mask):
        return self.scorer.score_explanation(end_index, Rule(), self.dataset.encoder.cells_of(feature_mask))


get_problem = cache(Problem)


def state_causes(problem, prefix):
    return [make_matching_condition(cause.feature, prefix) for cause in problem.process.causes]


@pytest.mark.parametrize("name", PROCESS_NAMES)
def test_oracle_predicts_both_outcomes_of_the_log_without_error(name):
    problem = get_problem(name)
    oracle = OracleEstimator(OracleEstimator.fit(problem.dataset, CONFIG))
    targets = problem.dataset.targets[problem.points.ends]
    assert (oracle.classes(oracle.encoder.encode(problem.points)) == targets).all()
    assert 0.15 < (targets == problem.dataset.log.activities.index(OUTCOMES[1])).mean() < 0.85


def test_oracle_rejects_another_log(demo_dataset):
    with pytest.raises(ParameterError, match="planted logs"):
        OracleEstimator.fit(demo_dataset, CONFIG)


def test_seed_determines_the_log_and_varies_the_cause():
    digests = [generate_planted_log("wait", seed, case_count=30).digest for seed in (0, 0, 1)]
    assert digests[0] == digests[1] != digests[2]
    assert all(len({make_process(name, seed) for seed in range(12)}) >= 3 for name in PROCESS_NAMES)


@pytest.mark.parametrize(("name", "expected"), [("decoy", 0.95), ("early", 0.5)])
def test_route_agrees_with_the_outcome_only_in_the_decoy_process(name, expected):
    frame = generate_planted_log(name).to_frame()
    routes, outcomes = (frame["activity"][frame["activity"].isin(pair)] == pair[1] for pair in (ROUTES, OUTCOMES))
    assert (routes.to_numpy() == outcomes.to_numpy()).mean() == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("name", PROCESS_NAMES)
def test_mask_and_rule_of_the_same_facts_score_the_same(name):
    problem = get_problem(name)
    rng = np.random.default_rng(0)
    scores = set()
    for end_index in problem.points.ends[:20]:
        prefix = problem.points.extract_prefix(end_index)
        mask = rng.random(prefix.values.shape) < 0.4
        features = prefix.schema.features
        facts = [FactAt(features[column].source, row + 1, features[column].name) for row, column in np.argwhere(mask)]
        score = problem.score_conditions(end_index, *(make_matching_condition(fact, prefix) for fact in facts))
        assert problem.score_mask(end_index, mask) == score
        scores.add(score)
    assert len(scores) > 2


@pytest.mark.parametrize("is_positive", [True, False])
def test_count_scores_the_same_as_a_bound_and_as_activities(is_positive):
    problem = get_problem("count")
    (cause,) = problem.process.causes
    end_index, prefix = problem.find_prefix(is_positive)
    bound = cause if is_positive else Within(cause.feature, below=cause.low)
    mask = np.zeros(prefix.values.shape, bool)
    mask[:, 0] = np.isin(prefix.activities()[0], [cause.feature.activity] if is_positive else TASKS)
    assert problem.score_conditions(end_index, bound) == problem.score_mask(end_index, mask) == PERFECT
    mask[0, 0] = is_positive  # beside a bound from above, any activity is evidence
    opening = make_matching_condition(FactAt("activity", 1), prefix)
    assert problem.score_conditions(end_index, bound, opening) == CauseScore(0.5, 1)
    assert problem.score_mask(end_index, mask) == CauseScore(0.5 if is_positive else 1, 1)
    assert problem.score_conditions(end_index, Within(cause.feature, 1) if is_positive else opening) == ZERO


def test_early_activity_may_be_stated_by_event_or_by_count():
    problem = get_problem("early")
    (cause,) = problem.process.causes
    end_index, prefix = problem.find_prefix(True)
    others = [name for name in OPENING_CHOICES[cause.feature.event - 1] if name not in cause.names]
    exclusions = [Within(Count(name), below=1) for name in others]
    from_end = Among(FactAt("activity", cause.feature.event - 1 - len(prefix.values)), cause.names)
    for conditions in ([cause], [from_end], [Within(Count(cause.names[0]), 1)], exclusions):
        assert problem.score_conditions(end_index, *conditions) == PERFECT
    assert problem.score_conditions(end_index, exclusions[0]) == ZERO


def test_cell_of_another_activity_does_not_state_the_cause():
    problem = get_problem("early")
    (cause,) = problem.process.causes
    end_index, prefix = problem.find_prefix(True)
    encoder = problem.dataset.encoder
    for activity, expected in [(TASKS[0], ZERO), (cause.names[0], PERFECT)]:
        input_mask = np.zeros((encoder.max_length, encoder.width), bool)
        input_mask[cause.feature.event - 1 - len(prefix.values), prefix.schema.activities.index(activity)] = True
        assert problem.scorer.score_explanation(end_index, Rule(), input_mask) == expected


@pytest.mark.parametrize("name", ["wait", "threshold"])
def test_interval_must_lie_on_one_side_of_the_threshold(name):
    problem = get_problem(name)
    (cause,) = problem.process.causes
    end_index, _ = problem.find_prefix(True)
    assert problem.score_conditions(end_index, cause) == PERFECT
    assert problem.score_conditions(end_index, Within(cause.feature, cause.low / 2)) == ZERO
    assert problem.score_conditions(end_index, Within(cause.feature, below=cause.low)) == ZERO  # the instance fails it


@pytest.mark.parametrize(
    ("name", "truth_values", "expected_first", "expected_both"),
    [
        ("conjunction", (True, True), CauseScore(1, 0.5), PERFECT),
        ("conjunction", (False, False), PERFECT, PERFECT),
        ("conjunction", (True, False), ZERO, CauseScore(0.5, 1)),
        ("disjunction", (False, False), CauseScore(1, 0.5), PERFECT),
        ("disjunction", (True, True), PERFECT, PERFECT),
        ("disjunction", (True, False), PERFECT, CauseScore(0.5, 1)),
    ],
)
def test_only_the_parts_that_decide_the_outcome_are_causes(name, truth_values, expected_first, expected_both):
    problem = get_problem(name)
    end_index, prefix = problem.find_prefix(*truth_values)
    first, second = state_causes(problem, prefix)
    assert problem.score_conditions(end_index, first) == expected_first
    assert problem.score_conditions(end_index, first, second) == expected_both


def test_position_is_free_and_a_tautology_or_the_decoy_is_not():
    problem = get_problem("decoy")
    end_index, prefix = problem.find_prefix(True)
    (cause,) = state_causes(problem, prefix)
    position = [
        make_matching_condition(feature, prefix) for feature in (FactAt("activity"), Length(), Count("Approve"))
    ]
    decoy = make_matching_condition(FactAt("activity", -3), prefix)
    assert problem.score_conditions(end_index, cause, *position) == PERFECT
    assert problem.score_conditions(end_index, decoy, *position) == ZERO
    for spurious in (decoy, Within(Count(TASKS[0]), 0)):
        assert problem.score_conditions(end_index, cause, spurious) == CauseScore(0.5, 1)


def test_prefix_before_the_decision_point_is_rejected():
    problem = get_problem("early")
    with pytest.raises(ValueError, match="not a decision point"):
        problem.score_conditions(problem.points.ends[0] - 1)


def make_mask_explainer(rows, columns):
    def explain_prefix(prefix):
        mask = np.zeros(prefix.values.shape, bool)
        mask[rows, columns] = True
        return mask

    return explain_prefix


def state_every_candidate(prefix):
    features = [FactAt("activity", 1), FactAt("activity", 2), FactAt("since_previous", -2), *map(Count, TASKS)]
    features += [FactAt("attribute", -1, name) for name in ("amount", "balance")]
    return [make_matching_condition(feature, prefix) for feature in features]


def state_tautologies(prefix):
    return [Within(item.feature) for item in state_every_candidate(prefix) if isinstance(item, Within)]


@pytest.mark.parametrize(
    ("explain_prefix", "max_f1"),
    [
        pytest.param(lambda prefix: [], 0, id="empty"),
        pytest.param(state_tautologies, 0, id="tautologies"),
        pytest.param(make_mask_explainer(-1, 0), 0, id="last activity"),
        pytest.param(make_mask_explainer(slice(None), slice(None)), 0.1, id="everything"),
        pytest.param(lambda prefix: np.random.default_rng(0).random(prefix.values.shape) < 0.1, 0.15, id="random"),
        pytest.param(make_mask_explainer(slice(-2, None), slice(None)), 0.15, id="last two events"),
        pytest.param(make_mask_explainer(slice(None), 0), 0.3, id="all activities"),
        pytest.param(state_every_candidate, 0.3, id="every candidate of the generator"),
        pytest.param(make_mask_explainer(slice(2), 0), 0.4, id="both opening events"),
    ],
)
def test_explainer_that_ignores_the_model_scores_low(explain_prefix, max_f1):
    f1_scores = []
    for problem in map(get_problem, PROCESS_NAMES):
        for end_index in problem.points.ends[:15]:
            output = explain_prefix(problem.points.extract_prefix(end_index))
            is_rule = isinstance(output, list)
            score = problem.score_conditions(end_index, *output) if is_rule else problem.score_mask(end_index, output)
            f1_scores.append(score.recall and 2 / (1 / score.precision + 1 / score.recall))
    assert np.mean(f1_scores) <= max_f1


def list_reachable_objects(root):
    """Follow attributes and containers, but not code: a plug-in is not sandboxed."""
    objects = {}
    pending = [root]
    while pending:
        item = pending.pop()
        if id(item) not in objects and not isinstance(item, type | ModuleType | FunctionType):
            objects[id(item)] = item
            pending += gc.get_referents(item)
    return list(objects.values())


def test_no_attribute_of_the_subject_or_the_instance_holds_the_cause():
    problem = get_problem("conjunction")
    oracle = OracleEstimator(OracleEstimator.fit(problem.dataset, CONFIG))
    given = Subject.from_dataset(oracle, problem.dataset), Instance.from_prefix(oracle, problem.points, 7)
    secret_types = PlantedProcess | PlantedLog | Among | Within
    assert not any(isinstance(item, secret_types) for item in list_reachable_objects(given))
    assert any(isinstance(item, secret_types) for item in list_reachable_objects(problem.dataset))
