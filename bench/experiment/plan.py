"""The remaining work of a run. Its duration is estimated from the run directory's timings, or else a calibration."""

from dataclasses import dataclass, replace
from typing import Self

from sennbench.experiment.cache_rows import compute_verification_id
from sennbench.experiment.calibration import Calibration
from sennbench.experiment.run_matrix import RunMatrix, get_size_reference, group_by_estimator
from sennbench.experiment.stages import DatasetExperiment
from sennbench.models.persistence import Checkpoint
from sennbench.models.training import EstimatorConfig, NetworkConfig
from sennbench.presentation.formatting import format_count, format_duration
from sennbench.registry import ExplainerSpec, ModelSpec
from sennbench.training import count_remaining_steps, select_configs

# Rounded means of the training histories on the paper's logs.
EXPECTED_EPOCHS = 10  # of a run that ends by early stopping
EXPECTED_EPOCHS_UNDER_HALVING = 6  # per grid point, in addition to one complete run


@dataclass(frozen=True)
class PlannedStep:
    description: str
    seconds: float | None  # of one core; None without a measurement

    def scale(self, factor: float) -> Self:
        return self if self.seconds is None else replace(self, seconds=self.seconds * factor)


type Plan = dict[DatasetExperiment, list[PlannedStep]]


class _CheckpointMissingError(Exception):
    pass


def _read_trained(experiment: DatasetExperiment, config: EstimatorConfig, epoch: int | None) -> Checkpoint | None:
    checkpoint = experiment.read_checkpoint(config)
    return checkpoint if checkpoint and checkpoint.has_reached(epoch) else None


def _select_from_cache(
    experiment: DatasetExperiment, candidates: dict[ModelSpec, list[EstimatorConfig]]
) -> dict[str, EstimatorConfig]:
    """Return each model's grid point, or nothing if the selection needs more training."""

    def read_checkpoints(configs: list[EstimatorConfig], epoch: int | None) -> list[Checkpoint]:
        checkpoints = [checkpoint for config in configs if (checkpoint := _read_trained(experiment, config, epoch))]
        if len(checkpoints) < len(configs):
            raise _CheckpointMissingError
        return checkpoints

    try:
        return select_configs(candidates, read_checkpoints, experiment.settings.exhaustive).configs
    except _CheckpointMissingError:
        return {}


def _count_expected_steps(configs: list[EstimatorConfig], remaining_counts: list[int], is_halving: bool) -> float:
    """Return the training steps that are expected to be left after early stopping and successive halving."""
    config = configs[0]
    if not isinstance(config, NetworkConfig) or config.anneal:
        return sum(remaining_counts)
    run_epochs = min(config.epochs, EXPECTED_EPOCHS)
    expected_count = len(configs) * run_epochs
    if is_halving:
        expected_count = min(expected_count, len(configs) * EXPECTED_EPOCHS_UNDER_HALVING + run_epochs)
    finished_count = len(configs) * config.epochs - sum(remaining_counts)  # with the epochs that early stopping saved
    return min(sum(remaining_counts), max(expected_count - finished_count, run_epochs / 2))


def _plan_training(
    experiment: DatasetExperiment,
    spec: ModelSpec,
    configs: list[EstimatorConfig],
    is_grid: bool,
    calibration: Calibration | None,
) -> list[PlannedStep]:
    counts = [count_remaining_steps(config, experiment.read_checkpoint(config)) for config in configs]
    if not any(counts):
        return []
    name = configs[0].estimator_name
    description = f"train {name}: {format_count(sum(map(bool, counts)), 'grid point' if is_grid else 'more seed')}"
    if isinstance(configs[0], NetworkConfig):
        description += f", at most {format_count(sum(counts), 'epoch')}"
    seconds = experiment.runtime_estimator.estimate_seconds(("training", name), 1)
    if seconds is None and calibration:
        seconds = calibration.estimate_step_seconds(spec)
    step_count = _count_expected_steps(configs, counts, is_grid and not experiment.settings.exhaustive)
    return [PlannedStep(description, seconds).scale(step_count)]


def _count_remaining_instances(
    experiment: DatasetExperiment, explainer: ExplainerSpec, checkpoints: list[Checkpoint | None]
) -> tuple[int, int, int]:
    """Return the counts of all instances, of those to explain, and of those to verify, over the explainer's seeds."""
    end_indices = experiment.select_instances(explainer)
    checkpoints = experiment.select_seeds(explainer, checkpoints)
    miss_count = total_count = len(end_indices) * len(checkpoints)
    unverified_count = 0
    for checkpoint in filter(None, checkpoints):
        rows = experiment.read_explanation_rows(explainer, checkpoint)
        row_ids = [compute_verification_id(end, rows[end]) for end in end_indices if end in rows]
        verified_ids = experiment.read_verification_rows(checkpoint)
        miss_count -= len(row_ids)
        unverified_count += sum(row_id not in verified_ids for row_id in row_ids if row_id)
    return total_count, miss_count, unverified_count + miss_count


def _plan_evaluation(
    experiment: DatasetExperiment,
    spec: ModelSpec,
    explainers: list[ExplainerSpec],
    checkpoints: list[Checkpoint | None],
    calibration: Calibration | None,
) -> list[PlannedStep]:
    """`checkpoints` has the model of each seed, or None where it is still to be trained."""
    estimate_seconds = experiment.runtime_estimator.estimate_seconds
    size_control = next((explainer for explainer in explainers if explainer.matches_size), None)
    steps = []
    verification_count = 0
    verification_durations = []
    for explainer in explainers:
        if explainer.matches_size:  # it is counted with its size reference
            continue
        total_count, miss_count, unverified_count = _count_remaining_instances(experiment, explainer, checkpoints)
        seed_count = len(experiment.select_seeds(explainer, checkpoints))
        if size_control and explainer.name == get_size_reference(spec):
            control_seed_count = min(seed_count, len(experiment.select_seeds(size_control, checkpoints)))
            unverified_count += unverified_count * control_seed_count // seed_count
        if not unverified_count:
            continue
        seconds = estimate_seconds(("explaining", spec.name, explainer.name), miss_count) if miss_count else 0
        verification_seconds = estimate_seconds(("verifying", spec.name), unverified_count * experiment.settings.draws)
        is_untimed = seconds is None or verification_seconds is None
        if is_untimed and calibration and (cost := calibration.estimate_explainer_cost(spec, explainer)):
            seconds = seconds or cost.setup_seconds * seed_count + cost.explanation_seconds * miss_count
            verification_seconds = verification_seconds or cost.verification_seconds * unverified_count
        if miss_count:
            description = f"{explainer.name} on {spec.name}: {miss_count:,} of {format_count(total_count, 'instance')}"
            steps.append(PlannedStep(description, seconds))
        verification_count += unverified_count
        verification_durations.append(verification_seconds)
    if verification_count:
        description = f"verify {format_count(verification_count, 'explanation')} on {spec.name}"
        steps.append(PlannedStep(description, sum(filter(None, verification_durations)) or None))
    return steps


def list_remaining_steps(
    experiment: DatasetExperiment, run_matrix: RunMatrix, calibration: Calibration | None = None
) -> list[PlannedStep]:
    """`calibration` estimates the work that the run directory has not timed."""
    steps: list[PlannedStep] = []
    for group in group_by_estimator(run_matrix):
        first_spec = next(iter(group))
        candidates = {spec: spec.list_candidates(experiment.settings) for spec in group}
        grid_points = list(dict.fromkeys([*configs for configs in candidates.values()]))
        if not (selected := _select_from_cache(experiment, candidates)):
            steps += _plan_training(experiment, first_spec, grid_points, True, calibration)
        seeded = {spec: experiment.list_seeded_configs(spec, selected.get(spec.name, grid_points[0])) for spec in group}
        # Models that select one point share its seeds and its results.
        more_seeds = list({*configs[1:] for configs in seeded.values()})
        steps += _plan_training(experiment, first_spec, more_seeds, False, calibration)
        distinct_fraction = min(1, len(set(selected.values()) or grid_points) / len(group))
        for spec, explainers in group.items():
            checkpoints = [_read_trained(experiment, config, None) if selected else None for config in seeded[spec]]
            evaluation_steps = _plan_evaluation(experiment, spec, explainers, checkpoints, calibration)
            steps += [step.scale(distinct_fraction) for step in evaluation_steps]
    return steps


def _format_estimate(steps: list[PlannedStep], job_count: int, overhead_seconds: float) -> str:
    durations = [step.seconds for step in steps if step.seconds is not None]
    if not durations:
        return "No estimate: this run directory has not timed such work yet."
    seconds = sum(durations) + overhead_seconds
    text = f"Estimate: {format_duration(max(seconds, 1))} of one core's time"
    if job_count > 1:
        text += f", or {format_duration(max(seconds / job_count, 1))} with {job_count} jobs"
    if untimed_count := len(steps) - len(durations):
        text += f", not counting {format_count(untimed_count, 'step')} that this run directory has not timed"
    return text + "."


def format_plan(plan: Plan, job_count: int, is_brief: bool = False, overhead_seconds: float = 0) -> str:
    """With `is_brief`, count the steps instead of listing them. `overhead_seconds` is added to the total."""
    lines = []
    for experiment, steps in plan.items():
        count = format_count(len(steps), "step") if steps else "nothing left to do"
        lines.append(f"Plan for {experiment.name} ({experiment.settings.profile} profile): {count}")
        for step in [] if is_brief else steps:
            estimate = "" if step.seconds is None else f" (about {format_duration(max(step.seconds, 1))})"
            lines.append(f"  {step.description}{estimate}")
    all_steps = [*steps for steps in plan.values()]
    if any(not is_brief or step.seconds is not None for step in all_steps):
        lines.append(_format_estimate(all_steps, job_count, overhead_seconds))
    return "\n".join(lines)
