"""Hyperparameter selection by successive halving: all grid points train briefly, and only the best to the end.

Early ranks favour high learning rates, so a point outside its rung's quota continues if its extrapolated loss is
competitive. Only a model's largest and smallest ξ get this exemption: the early curves of a low learning rate barely
differ in ξ, so they cannot be ranked, and the two extremes represent the range.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from sennbench.models.persistence import Checkpoint, EpochMetrics
from sennbench.models.training import EstimatorConfig, NetworkConfig
from sennbench.registry import ModelSpec

# (epoch, fraction of a model's grid that continues after it, minimum number of points that continue)
RUNGS = ((1, 1 / 3, 8), (3, 1 / 6, 2), (6, 1 / 15, 1))


@dataclass(frozen=True)
class Selection:
    configs: dict[str, EstimatorConfig]  # the selected grid point, by model name
    checkpoints: dict[str, Checkpoint]  # by model name
    histories: dict[EstimatorConfig, tuple[EpochMetrics, ...]]  # the epochs of each point that were compared


def get_validation_loss(checkpoint: Checkpoint, last_epoch: int | None = None) -> float:
    """Return the lowest validation loss up to `last_epoch`."""
    return min(epoch.validation_loss for epoch in checkpoint.history[:last_epoch] if epoch.validation_loss is not None)


def get_validation_error(checkpoint: Checkpoint, last_epoch: int | None = None) -> float:
    """Return the validation error rate of the weights that were kept after `last_epoch`."""
    return 1 - (checkpoint.history[:last_epoch][-1].validation_accuracy or 0)


def extrapolate_validation_loss(checkpoint: Checkpoint, epoch: int, final_epoch: int) -> float:
    """Return the loss at `final_epoch` under the power law through the lowest losses at `epoch // 2` and `epoch`."""
    if epoch < 2:
        return 0  # one epoch gives no slope, and so no reason to stop
    earlier_epoch = epoch // 2
    loss = get_validation_loss(checkpoint, epoch)
    ratio = loss / get_validation_loss(checkpoint, earlier_epoch) if loss else 1
    return loss * ratio ** math.log(final_epoch / epoch, epoch / earlier_epoch)


def _find_exempt_configs(
    configs: list[EstimatorConfig], checkpoints: Mapping[EstimatorConfig, Checkpoint], epoch: int
) -> list[EstimatorConfig]:
    """Return the points of extreme ξ whose extrapolated loss reaches the lowest loss at that ξ.

    Losses at different ξ are those of different objectives, so they are not compared.
    """
    networks = [config for config in configs if isinstance(config, NetworkConfig)]
    xis = sorted(config.xi for config in networks)
    exempt_configs: list[EstimatorConfig] = []
    for xi in xis[:1] + xis[-1:]:
        rivals = [config for config in networks if config.xi == xi]
        lowest_loss = min(get_validation_loss(checkpoints[config], epoch) for config in rivals)
        for config in rivals:
            if extrapolate_validation_loss(checkpoints[config], epoch, max(epoch, config.epochs)) <= lowest_loss:
                exempt_configs.append(config)
    return exempt_configs


def select_configs(
    candidates: dict[ModelSpec, list[EstimatorConfig]],
    train: Callable[[list[EstimatorConfig], int | None], list[Checkpoint]],
    is_exhaustive: bool = False,
) -> Selection:
    """Select each model's grid point. `train(configs, last_epoch)` trains at least to that epoch (None: to the end)."""

    def rank_configs(spec: ModelSpec, configs: list[EstimatorConfig], last_epoch: int | None) -> list[EstimatorConfig]:
        """Sort best first; ties keep the grid order. The loss includes ξ and so favours a small one."""
        get_cost = get_validation_loss if spec.selection_metric == "loss" else get_validation_error
        return sorted(configs, key=lambda config: get_cost(checkpoints[config], last_epoch)) if configs[1:] else configs

    histories: dict[EstimatorConfig, tuple[EpochMetrics, ...]] = {}
    survivors = dict(candidates)
    for epoch, fraction, min_count in (*(() if is_exhaustive else RUNGS), (None, 0, 1)):
        quotas = {spec: max(min_count, round(fraction * len(configs))) for spec, configs in candidates.items()}
        contested_specs = [spec for spec in survivors if len(survivors[spec]) > quotas[spec] or epoch is None]
        configs = list(dict.fromkeys(config for spec in contested_specs for config in survivors[spec]))
        checkpoints = dict(zip(configs, train(configs, epoch), strict=True))
        histories |= {config: checkpoint.history[:epoch] for config, checkpoint in checkpoints.items()}
        if epoch is None:
            break
        for spec in contested_specs:
            leaders = rank_configs(spec, survivors[spec], epoch)[: quotas[spec]]
            survivors[spec] = list(dict.fromkeys(leaders + _find_exempt_configs(survivors[spec], checkpoints, epoch)))
    # A point that was trained to the end for one model is a finalist of every model whose grid contains it.
    best_configs = {
        spec.name: rank_configs(spec, [config for config in configs if config in checkpoints], None)[0]
        for spec, configs in candidates.items()
    }
    return Selection(best_configs, {name: checkpoints[config] for name, config in best_configs.items()}, histories)
