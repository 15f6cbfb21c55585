"""From a log to training data: labelled datasets, their splits, sample weights, and the estimators' configs."""

from sennbench.models.training.config import EstimatorConfig, NetworkConfig
from sennbench.models.training.dataset import Dataset
from sennbench.models.training.ngram_counts import count_classes, encode_contexts
from sennbench.models.training.recency_weights import compute_training_weights
from sennbench.models.training.splitters import build_full_dataset, split_for_benchmark, split_holdout
