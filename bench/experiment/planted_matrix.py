"""The models and explainers of a run on the planted logs, and the savings that keep its default profile short."""

from dataclasses import dataclass, replace
from typing import Any

from sennbench.experiment.run_matrix import RunMatrix, add_controls, build_comparison_matrix
from sennbench.models.persistence import Checkpoint
from sennbench.models.training import Dataset, EstimatorConfig
from sennbench.models.utils import ParameterError
from sennbench.planted import ORACLE_NAME, SUITE_NAME
from sennbench.planted.processes import find_decision_points
from sennbench.registry import BASELINE_MODEL, EXPLAINERS, ExplainerSpec, ModelSpec, find_model
from sennbench.settings import GRIDS, Settings

ORACLE = ModelSpec(ORACLE_NAME, "sennbench.planted.oracle:OracleEstimator", EstimatorConfig(estimator_name=ORACLE_NAME))
# By model: its post-hoc explainers, each with its instance count in the planted profile. None means all.
POSTHOC_INSTANCE_COUNTS: dict[str, dict[str, int | None]] = {
    ORACLE_NAME: {"precedent": None, "greedy": 12, "sis": 12, "anchors": 2}
    | dict.fromkeys(("shap", "lime", "anchors-matched"), 6),
    "rules": {"precedent": None, "greedy": 12},
    "senn-plus": {"precedent": None, "greedy": 12},
    "senn": {"precedent": 12},
    "tax": {"anchors": 1},
}
FULL_CASE_STRIDE = 20  # a padded network trains on every prefix of one case in this many
PADDED_NETWORK_OPTIONS = {"epochs": 10, "batch_size": 64, "anneal": True}  # selected on the validation cases of seed 1


@dataclass(frozen=True)
class SubsampledModelSpec(ModelSpec):
    """A padded network, whose cost is per prefix. It trains on every decision point, and on few other prefixes."""

    def fit_until(
        self,
        dataset: Dataset,
        config: EstimatorConfig,
        last_epoch: int | None = None,
        resume_from: Checkpoint | None = None,
        device: str = "cpu",
    ) -> Checkpoint:
        train, validation = (
            prefixes[find_decision_points(prefixes) | (prefixes.case_indices % FULL_CASE_STRIDE == 0)]
            for prefixes in (dataset.train, dataset.validation)
        )
        subsample = replace(dataset, train=train, validation=validation)
        return super().fit_until(subsample, config, last_epoch, resume_from, device)


def _find_planted_model(model: Any, parameter: str, settings: Settings) -> ModelSpec:
    if settings.task.has_delayed_labels:
        raise ParameterError("predict", settings.predict, "has no planted cause; only next-activity has")
    spec = ORACLE if isinstance(model, str) and model.lower() == ORACLE_NAME else find_model(model, parameter)
    if spec.is_pretrained:
        raise ParameterError(parameter, spec.name, "is a model file, and each planted log needs a model of its own")
    if spec.is_padded and settings.profile == SUITE_NAME and not settings.grid:
        config = spec.list_candidates(settings)[0]  # of the largest ξ
        recipe = config.with_options(learning_rate=GRIDS[SUITE_NAME].learning_rates[0], **PADDED_NETWORK_OPTIONS)
        return SubsampledModelSpec(**vars(replace(spec, recipe=recipe, grid=None, runs_controls=False)))
    return spec


def build_planted_matrix(model_names: list[str], with_anchors: bool, settings: Settings) -> RunMatrix:
    """Build the matrix of `bench run`."""
    matrix: RunMatrix = {}
    for name in model_names or POSTHOC_INSTANCE_COUNTS:
        if name == BASELINE_MODEL:
            continue
        spec = _find_planted_model(name, "models", settings)
        explainers = [EXPLAINERS[method] for method in spec.intrinsic_explainers]
        for method, count in POSTHOC_INSTANCE_COUNTS.get(spec.name, {"precedent": None}).items():
            if with_anchors or not method.startswith("anchors"):
                limit = count if settings.profile == SUITE_NAME else None
                explainers.append(replace(EXPLAINERS[method], default_instance_count=limit))
        matrix[spec] = add_controls(spec, explainers)
    return matrix


def build_planted_comparison_matrix(
    explainers: list[ExplainerSpec], models: list[Any], settings: Settings
) -> RunMatrix:
    """Build the matrix of `bench compare`, in which a post-hoc explainer takes the oracle by default."""
    specs = [_find_planted_model(model, "model", settings) for model in models or [ORACLE_NAME]]
    matrix = build_comparison_matrix(explainers, specs)  # an intrinsic explainer brings its own model
    return {spec if spec in specs else _find_planted_model(spec, "model", settings): matrix[spec] for spec in matrix}
