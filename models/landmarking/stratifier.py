"""The partition of prefixes into strata with similar waiting times: the leaves of a survival tree."""

from dataclasses import dataclass

import numpy as np

from sennbench.models.estimators.rule_tree.config import RuleTreeConfig
from sennbench.models.estimators.rule_tree.targets import OrdinalTargets
from sennbench.models.estimators.rule_tree.tree import Tree
from sennbench.models.features import Prefixes, TabularEncoder
from sennbench.models.landmarking.risk_sets import END_STRATUM, UNSEEN_STRATUM, RiskSets
from sennbench.models.tasks.decision_rules import DecisionRule
from sennbench.models.utils import compute_weighted_quantiles
lazy from sennbench.models.estimators.rule_tree.builder import TreeBuilder

FIRST_STRATUM = 2  # after `END_STRATUM` and `UNSEEN_STRATUM`
WAITING_CLASS_COUNT = 8
END_DIMENSION_SCALE = 3  # of "no event follows" in the split criterion, against each waiting-time threshold
MIN_END_VISIT_COUNT = 10  # of an activity that no event has followed, for it to end a case whatever the prefix
MAX_VISIT_COUNT = 40_000
MAX_LEAF_SIZE_LIMIT = 100  # the minimum leaf size is one visit in 200, up to this


class _WaitingTimeTargets(OrdinalTargets):
    def embed_labels(self, rows: np.ndarray, class_weights: np.ndarray) -> np.ndarray:
        vectors = super().embed_labels(rows, class_weights)
        vectors[:, -1] *= END_DIMENSION_SCALE
        return vectors


@dataclass(frozen=True, eq=False)
class Stratifier:
    activity_strata: np.ndarray  # (activities + 1,) by last activity, the last for unseen ones; -1 defers to the tree
    encoder: TabularEncoder | None = None
    tree: Tree | None = None

    @classmethod
    def from_activities(cls, activity_count: int, end_activity_codes: list[int]) -> Stratifier:
        """Return one stratum per last activity."""
        strata = np.append(FIRST_STRATUM + np.arange(activity_count), UNSEEN_STRATUM)
        strata[end_activity_codes] = END_STRATUM
        return cls(strata)

    def fit_tree(self, prefixes: Prefixes, risk_sets: RiskSets) -> Stratifier:
        """Return a finer stratifier, from all `prefixes` of a log and their `risk_sets` under this one.

        The tree predicts the class of the waiting time, or that no event follows. A censored visit takes a donor's.
        """
        log = risk_sets.visits.log
        training = prefixes.subsample_cases(MAX_VISIT_COUNT, seed=0)
        sources = training.ends.copy()
        is_censored = ~log.has_next_event[sources]
        sources[is_censored] = risk_sets.draw_donors(sources[is_censored], np.random.default_rng(0))[:, 0]
        waits = np.append(log.waiting_times[sources[sources >= 0]], 0)
        levels = np.arange(1, WAITING_CLASS_COUNT) / WAITING_CLASS_COUNT
        # Open cases are mostly in long waits, so those get narrower classes.
        edges = np.unique(compute_weighted_quantiles(waits, np.sqrt(waits) + 1e-9, levels))
        class_count = len(edges) + 2
        classes = np.where(sources >= 0, np.searchsorted(edges, log.waiting_times[sources]), class_count - 1)
        weights = risk_sets.visits.weights[training.ends]
        labels = np.eye(class_count)[classes]
        targets = _WaitingTimeTargets(
            class_count, DecisionRule(class_count), training, labels, weights / weights.mean()
        )
        config = RuleTreeConfig(
            max_leaves=64,
            min_leaf_weight=float(np.clip(len(training) / 200, 5, MAX_LEAF_SIZE_LIMIT)),
            noise_penalty=2,
            new_feature_factor=1,
            calendar_factor=0.5,
            narrowing_factor=1,
        )
        encoder = TabularEncoder.fit(training)
        root = TreeBuilder(encoder.value_types, encoder.compute_bins(training), targets, config).build_tree()
        tree, encoder, _ = Tree.from_root(root, encoder)
        # The tree can isolate such an activity by a proxy, such as the length, which a new case need not share.
        visit_counts = np.bincount(risk_sets.strata, minlength=self.stratum_count)
        is_end = (risk_sets.cure_fractions == 1) & (visit_counts >= MIN_END_VISIT_COUNT)
        strata = np.where(is_end[self.activity_strata], END_STRATUM, self.activity_strata)
        return Stratifier(np.where(strata < FIRST_STRATUM, strata, -1), encoder, tree)

    @property
    def stratum_count(self) -> int:
        return FIRST_STRATUM + (int(self.tree.is_leaf.sum()) if self.tree else len(self.activity_strata) - 1)

    def find_strata(self, prefixes: Prefixes) -> np.ndarray:
        strata = self.activity_strata.take(prefixes.last_activity_codes, mode="clip")
        if self.tree is None or self.encoder is None:
            return strata
        leaves = self.tree.find_leaves(self.encoder.compute_bins(prefixes))
        return np.where(strata < 0, FIRST_STRATUM - 1 + np.cumsum(self.tree.is_leaf)[leaves], strata)
