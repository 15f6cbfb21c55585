"""Fitting the path model: a tree for each last activity, and minimum-Bayes-risk decoding in its leaves.

The classes of a tree are the distinct paths that followed its activity. A split separates dissimilar paths. A leaf's
answer is the past path with the highest expected similarity under the leaf's distribution.
"""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from sennbench.models.estimators.rule_tree.builder import TreeBuilder
from sennbench.models.estimators.rule_tree.config import RuleTreeConfig
from sennbench.models.estimators.rule_tree.regions import Regions
from sennbench.models.estimators.rule_tree.targets import Targets
from sennbench.models.estimators.rule_tree.tree import Tree
from sennbench.models.features import (
    Among,
    CategoricalFeature,
    Condition,
    FactAt,
    Prefixes,
    PrefixFeature,
    Rule,
    Schema,
    TabularEncoder,
    Within,
)
from sennbench.models.features.conditions import make_bin_condition
from sennbench.models.simulation.path_model import ALTERNATIVE_COUNT, PathModel, PathRule
from sennbench.models.simulation.path_similarity import CaseFutures, compute_similarity_matrix, decode_path
from sennbench.models.tasks.decision_rules import DecisionRule
from sennbench.models.utils import InputError, compute_recency_weights, group_indices

MAX_POINTS_PER_ACTIVITY = 15_000
MAX_FALLBACK_POINTS = 2000
MAX_CANDIDATE_COUNT = 300
EMBEDDING_DIMENSIONS = 8
DISCOUNT = 0.75  # cases, subtracted from each path's count and left to the paths that were not seen
RECENCIES = (1.0, 3.0, 7.0)  # see `compute_recency_weights`
VALIDATION_START = 0.8  # of the cases; the later ones select the recency
# No split reads the hour or the weekday, which tend to be proxies for the period of a case.
TREE_CONFIG = RuleTreeConfig(max_leaves=32, narrowing_factor=1, min_leaf_weight=15, prior_weight=25, calendar_factor=0)


@dataclass(frozen=True, eq=False)
class _PathTargets(Targets):
    embeddings: np.ndarray  # (paths, dimensions)

    def embed_labels(self, rows: np.ndarray, class_weights: np.ndarray) -> np.ndarray:
        return self.embeddings[self.labels[rows]]


def _embed_paths(similarities: np.ndarray, path_weights: np.ndarray) -> np.ndarray:
    """Return (paths, dimensions): the principal components of each path's similarities to the candidates."""
    centered = similarities.T - np.average(similarities.T, axis=0, weights=path_weights)
    _, axes = np.linalg.eigh((centered.T * path_weights) @ centered)
    return centered @ axes[:, -EMBEDDING_DIMENSIONS:]


def _make_condition(feature: PrefixFeature, schema: Schema, is_admitted: np.ndarray) -> Condition:
    """Return the condition that the feature's bin is admitted. The last element of `is_admitted` means missing."""
    value_type = feature.get_value_type(schema)
    can_be_missing = isinstance(feature, FactAt) and (feature.event != -1 or feature.source == "attribute")
    if isinstance(value_type, CategoricalFeature):
        names = value_type.names[: value_type.frequent_count]
        is_negated = value_type.bin_count > len(names) and bool(is_admitted[len(names)])  # the bin of rare names
        listed = list(compress(names, is_admitted != is_negated))
        missing = [None] if can_be_missing and is_admitted[-1] != is_negated else []
        return Among(feature, (*listed, *missing), is_negated)
    bins = np.flatnonzero(is_admitted[:-1])
    if len(bins) in (0, value_type.bin_count):
        return Among(feature, (None,), negated=bool(len(bins)))
    condition = make_bin_condition(feature, schema, bins[0], bins[-1] + 1)
    assert isinstance(condition, Within)
    return replace(condition, or_missing=can_be_missing and bool(is_admitted[-1]))


@dataclass(frozen=True, eq=False)
class _PathSample:
    """Prediction points with the paths that followed them."""

    points: Prefixes
    case_ranks: np.ndarray  # (points,) from 0 for the first case of the log to 1
    paths: list[str]  # distinct
    labels: np.ndarray  # (points,) indices into `paths`
    candidates: np.ndarray  # indices into `paths`
    similarities: np.ndarray  # (candidates, paths)

    @classmethod
    def build(cls, points: Prefixes, futures: CaseFutures) -> _PathSample:
        index_by_path: dict[str, int] = {}
        labels = np.array([index_by_path.setdefault(path, len(index_by_path)) for path in futures.get_paths(points)])
        case_ranks = points.case_indices / len(futures.is_observed)
        # An imputed path joins parts of several cases, so it is a candidate only if no path was observed to its end.
        is_observed = futures.is_observed[points.case_indices]
        scores = np.bincount(labels, (1 + case_ranks) * (is_observed | ~is_observed.any()))
        candidates = np.argsort(-scores, kind="stable")[: min(MAX_CANDIDATE_COUNT, np.count_nonzero(scores))]
        paths = list(index_by_path)
        similarities = compute_similarity_matrix([paths[index] for index in candidates], paths)
        return cls(points, case_ranks, paths, labels, candidates, similarities)

    def compute_weights(self, recency: float) -> np.ndarray:
        weights = compute_recency_weights(self.case_ranks, 1, recency)
        return weights / weights.mean()

    def decode(self, path_weights: np.ndarray) -> np.ndarray:
        """Return the index of the candidate with the highest expected similarity, for each row of `path_weights`."""
        return (path_weights @ self.similarities.T).argmax(axis=-1)

    def score_recency(self, recency: float) -> float:
        """Return the total similarity of the latest cases' paths to the medoid of the earlier ones."""
        is_early = self.case_ranks < VALIDATION_START
        medoid = self.decode(np.bincount(self.labels, self.compute_weights(recency) * is_early))
        return float(self.similarities[medoid, self.labels[~is_early]].sum())

    def summarize(self, rule: Rule, rows: np.ndarray, weights: np.ndarray, decision: int | None = None) -> PathRule:
        """Return the answer for the points `rows`, which meet `rule`. `decision` is the index of a candidate."""
        path_count = len(self.paths)
        shares = np.bincount(self.labels[rows], weights[rows], path_count) / weights[rows].sum()
        decision = int(self.decode(shares)) if decision is None else decision
        answer = self.candidates[decision]
        cases = self.points.case_indices[rows]
        case_counts = np.bincount(np.unique(cases * path_count + self.labels[rows]) % path_count, minlength=path_count)
        probabilities = shares * (1 - DISCOUNT / np.maximum(case_counts, 1))
        others = self.candidates[(self.candidates != answer) & (case_counts[self.candidates] > 1)]
        indices = [answer, *others[np.argsort(-probabilities[others], kind="stable")[:ALTERNATIVE_COUNT]]]
        return PathRule(
            rule=rule,
            paths=tuple(tuple(decode_path(self.paths[index])) for index in indices),
            probabilities=tuple(probabilities[indices].round(4).tolist()),
            case_count=len(np.unique(cases)),
            hit_rate=round(float(shares[answer]), 4),
            similarity=round(float(self.similarities[decision] @ shares), 4),
        )


def _fit_rules(sample: _PathSample, full_encoder: TabularEncoder, recency: float) -> list[PathRule]:
    """Return rules that partition the prefixes with the last activity of `sample`."""
    points, labels, weights = sample.points, sample.labels, sample.compute_weights(recency)
    activity_condition = Among(FactAt("activity"), (points.schema.activities[points.last_activity_codes[0]],))
    if len(sample.candidates) == 1 or len(points) < 2 * TREE_CONFIG.min_leaf_weight:
        return [sample.summarize(Rule((activity_condition,)), np.arange(len(points)), weights)]
    embeddings = _embed_paths(sample.similarities, np.bincount(labels, weights))
    targets = _PathTargets(len(embeddings), DecisionRule(len(embeddings)), points, labels, weights, embeddings)
    bins = full_encoder.compute_bins(points)
    root = TreeBuilder(full_encoder.value_types, bins, targets, TREE_CONFIG).build_tree()
    tree, encoder, columns = Tree.from_root(root, full_encoder)
    regions = Regions.from_tree(tree, sample.decode(tree.probabilities), encoder)
    rules = []
    for region, rows in enumerate(group_indices(regions.node_regions[tree.find_leaves(bins[:, columns])])):
        conditions = [
            _make_condition(encoder.features[column], encoder.schema, regions.admitted_bins[column][region])
            for column in regions.paths[region]
        ]
        rule = Rule.from_conditions([activity_condition, *conditions])
        rules.append(sample.summarize(rule, rows, weights, int(regions.decisions[region])))
    return rules


def fit_path_model(points: Prefixes, futures: CaseFutures) -> PathModel:
    """`points` are prefixes of the cases of `futures`, in order. Raise InputError if no event follows any."""
    points = points[points.lengths < futures.log.lengths[points.case_indices]]
    if not len(points):
        raise InputError("the log holds no case with a second event, so there is no path to learn")
    samples = [
        _PathSample.build(points[rows].subsample_cases(MAX_POINTS_PER_ACTIVITY, seed=0), futures)
        for rows in group_indices(points.last_activity_codes)
    ]
    recency = max(RECENCIES, key=lambda candidate: sum(sample.score_recency(candidate) for sample in samples))
    encoder = TabularEncoder.fit(points)
    rules = [rule for sample in samples for rule in _fit_rules(sample, encoder, recency)]
    pooled = _PathSample.build(points.subsample_cases(MAX_FALLBACK_POINTS, seed=0), futures)
    return PathModel((*rules, pooled.summarize(Rule(), np.arange(len(pooled.points)), pooled.compute_weights(recency))))
