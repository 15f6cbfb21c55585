"""The training loop that `bench train` and the experiment share, and its hyperparameter search."""

from sennbench.training.successive_halving import Selection, get_validation_error, get_validation_loss, select_configs
from sennbench.training.trainer import CheckpointCache, Trainer, TrainingRun, count_remaining_steps
