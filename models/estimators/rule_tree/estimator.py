"""The estimator `rules`: a tree, and a tabular encoder of only the columns that it reads."""

import numpy as np

from sennbench.models.estimators.rule_tree.config import RuleTreeConfig
from sennbench.models.estimators.rule_tree.pruning import prune_tree
from sennbench.models.estimators.rule_tree.targets import build_targets
from sennbench.models.estimators.rule_tree.tree import Tree
from sennbench.models.features import Length, Prefixes, TabularEncoder
from sennbench.models.persistence import Checkpoint
from sennbench.models.predictor import Predictor
from sennbench.models.training import Dataset
from sennbench.models.utils import deserialize, serialize
lazy from sennbench.models.estimators.rule_tree.builder import TreeBuilder  # prediction does not need scipy

SAMPLE_COUNT = 4000


class RuleTreeEstimator(Predictor):
    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint)
        assert checkpoint.tabular_encoder
        self.tabular_encoder = checkpoint.tabular_encoder
        self.sample_bins = checkpoint.weights["examples"]  # of training prefixes, to estimate a rule's support
        self.tree = deserialize(Tree, checkpoint.weights)
        self.node_probabilities = self.tree.probabilities.astype(float)
        self.node_decisions = self.task.decision_rule.decide(self.node_probabilities)

    @classmethod
    def fit(cls, dataset: Dataset, config: RuleTreeConfig) -> Checkpoint:
        targets = build_targets(dataset, config)
        full_encoder = TabularEncoder.fit(targets.prefixes)
        bins = full_encoder.compute_bins(targets.prefixes)
        root = TreeBuilder(full_encoder.value_types, bins, targets, config).build_tree()
        prune_tree(root, targets, config)

        split_columns = {node.column for node in root.list_subtree_nodes() if node.children}
        columns = sorted({full_encoder.features.index(Length()), *split_columns})
        encoder = TabularEncoder(full_encoder.schema, tuple(full_encoder.features[column] for column in columns))
        tree = Tree.from_root(root, columns, max(value_type.bin_count for value_type in encoder.value_types) + 1)
        rows = np.random.default_rng(config.seed).choice(len(bins), SAMPLE_COUNT, p=targets.weights / len(bins))
        weights = serialize(tree) | {"examples": bins[rows][:, columns]}
        return Checkpoint.from_dataset(dataset, config, weights, tabular_encoder=encoder)

    def predict_proba(self, prefixes: Prefixes) -> np.ndarray:
        return self.node_probabilities[self.tree.find_leaves(self.tabular_encoder.compute_bins(prefixes))]

    def decide(self, prefixes: Prefixes) -> np.ndarray:
        return self.node_decisions[self.tree.find_leaves(self.tabular_encoder.compute_bins(prefixes))]
