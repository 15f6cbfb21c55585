"""The training loop, which can pause after any epoch and resumes to exactly the same weights."""

import math
from typing import ClassVar, Self

import numpy as np
import torch

from sennbench.models.estimators.neural.inference import NeuralPredictor
from sennbench.models.estimators.neural.network import Network
from sennbench.models.estimators.neural.optimizer import FusedAdamW
from sennbench.models.persistence import Checkpoint, EpochMetrics, add_group_prefix, select_group
from sennbench.models.training import Dataset, NetworkConfig
from sennbench.models.utils import ParameterError

MAX_PADDED_INPUTS = 60_000  # k × width; the paper's widest log has 2,214
MAX_GRADIENT_NORM = 5.0
WARM_UP_FRACTION = 0.03  # of an annealed schedule
DIVERGED_LOSS = 1e9  # replaces a loss that is not finite


def check_device(name: str) -> torch.device:
    try:
        return torch.zeros(1, device=name).cpu().new_empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ParameterError("device", name, f"cannot be used: {str(error).splitlines()[0][:120]}") from None


def train_epoch(network: Network, optimizer: FusedAdamW, dataset: Dataset, epoch_index: int) -> float:
    """Return the mean training loss."""
    config = network.config
    has_foreach_kernel = network.device.type in ("cpu", "cuda")  # MPS has none
    rng = np.random.default_rng([config.seed, epoch_index + 1])
    batches = network.train().make_batches(dataset.train, rng)
    total_loss = 0.0
    for step, batch in enumerate(batches):
        loss = network.compute_loss(dataset, batch, rng)
        loss.backward()
        learning_rate = config.learning_rate
        if config.anneal:
            progress = (epoch_index + (step + 0.5) / len(batches)) / config.epochs
            learning_rate *= min(progress / WARM_UP_FRACTION, 1 - progress)
            torch.nn.utils.clip_grad_norm_(optimizer.parameters, MAX_GRADIENT_NORM, foreach=has_foreach_kernel)
        optimizer.apply_gradients(learning_rate)
        total_loss += loss.item()
    return total_loss / len(batches)


@torch.no_grad()
def _compute_validation_loss(network: Network, dataset: Dataset) -> float:
    rng = np.random.default_rng([network.config.seed, 0])  # the same draws after every epoch
    batches = network.eval().make_batches(dataset.validation, rng)
    losses = [network.compute_loss(dataset, batch, rng).item() for batch in batches]
    loss = float(np.average(losses, weights=[len(batch) for batch in batches]))
    return loss if math.isfinite(loss) else DIVERGED_LOSS


class NetworkEstimator(Network):
    """A network whose class is a `ResumableEstimator`."""

    config_type: ClassVar[type[NetworkConfig]]

    @classmethod
    def create(cls, dataset: Dataset, config: NetworkConfig, device: str = "cpu") -> Self:
        """Return an untrained network, initialized from `config.seed`."""
        input_count = dataset.encoder.max_length * dataset.encoder.width
        if cls.is_padded and input_count > MAX_PADDED_INPUTS:
            problem = f"would pad every prefix to {input_count:,} cells, and the limit is {MAX_PADDED_INPUTS:,}"
            raise ParameterError("model", config.estimator_name, f"{problem}; use senn-plus, which does not pad")
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(config.seed)
            network = cls(dataset.encoder, dataset.task, config)
        network.prepare_training(dataset)
        return network.to(check_device(device))

    @classmethod
    def load(cls, checkpoint: Checkpoint, device: str = "cpu") -> NeuralPredictor:
        with torch.random.fork_rng(devices=[]):
            network = cls(checkpoint.encoder, checkpoint.task, checkpoint.get_config(cls.config_type))
        network.load_weights(checkpoint.weights)
        return NeuralPredictor(network.to(check_device(device)))

    @classmethod
    def fit(cls, dataset: Dataset, config: NetworkConfig) -> Checkpoint:
        return cls.fit_until(dataset, config)

    @classmethod
    def fit_until(
        cls,
        dataset: Dataset,
        config: NetworkConfig,
        last_epoch: int | None = None,
        resume_from: Checkpoint | None = None,
        device: str = "cpu",
    ) -> Checkpoint:
        """Keep the weights of the lowest validation loss, or the last ones if annealing or without validation."""
        network = cls.create(dataset, config, device)
        optimizer = FusedAdamW(network, config.weight_decay)
        history = list(resume_from.history) if resume_from else []
        weights = resume_from.weights if resume_from else {}
        if resume_from:
            network.load_weights(select_group(resume_from.resume_state, "last"))
            optimizer.load_state(resume_from.resume_state)
        uses_early_stopping = len(dataset.validation) > 0 and not config.anneal
        tuned_options = dict(resume_from.tuned_options) if resume_from else {}
        is_finished = False
        while not is_finished and len(history) < (last_epoch or config.epochs):
            train_loss = train_epoch(network, optimizer, dataset, len(history))
            validation_loss = _compute_validation_loss(network, dataset) if len(dataset.validation) else None
            epoch = best_epoch = len(history) + 1
            if uses_early_stopping:
                losses = np.array([*(metrics.validation_loss for metrics in history), validation_loss])
                best_epoch = tuned_options["epochs"] = 1 + int(losses.argmin())
            accuracy = None if best_epoch == epoch else history[-1].validation_accuracy
            if best_epoch == epoch:
                weights = network.export_weights()
            if uses_early_stopping and accuracy is None:
                predictor = cls.load(Checkpoint.from_dataset(dataset, config, weights), device)
                accuracy = dataset.compute_validation_accuracy(predictor.decide(dataset.validation))
            history.append(EpochMetrics(train_loss, validation_loss, accuracy))
            is_finished = epoch == config.epochs or epoch - best_epoch >= config.patience
        state = {} if is_finished else add_group_prefix("last", network.export_weights()) | optimizer.export_state()
        fields = {"history": tuple(history), "is_finished": is_finished, "tuned_options": tuned_options}
        return Checkpoint.from_dataset(dataset, config, weights, resume_state=state, **fields)
