"""The models that a run trains, and the explainers that it runs on each."""

from collections import Counter
from dataclasses import replace
from typing import Any

from sennbench.models.utils import InputError
from sennbench.registry import BASELINE_MODEL, EXPLAINERS, MODELS, ExplainerSpec, ModelSpec, find_model
from sennbench.registry.explainers import ANCHORS_METHODS

type RunMatrix = dict[ModelSpec, list[ExplainerSpec]]  # the explainers are in execution order


def get_size_reference(spec: ModelSpec) -> str:
    """Return the name of the explainer whose size `random` matches, instance by instance."""
    return spec.intrinsic_explainers[-1] if spec.intrinsic_explainers else spec.default_posthoc_explainer


def add_controls(spec: ModelSpec, explainers: list[ExplainerSpec]) -> list[ExplainerSpec]:
    """A control that matches a size comes last, and runs only if its size reference does."""
    if any(explainer.matches_size for explainer in explainers):
        explainers = [EXPLAINERS[get_size_reference(spec)], *explainers]
    by_name = {explainer.name: explainer for explainer in explainers if explainer.category != "control"}
    if not spec.runs_controls and all(explainer.category != "control" for explainer in explainers):
        return list(by_name.values())
    controls = [explainer for explainer in EXPLAINERS.values() if explainer.category == "control"]
    ordered = [*(control for control in controls if not control.matches_size), *by_name.values()]
    if reference := by_name.get(get_size_reference(spec)):  # its settings decide the sizes, so the cache key has them
        ordered += [replace(control, settings=reference.settings) for control in controls if control.matches_size]
    return ordered


def _list_intrinsic_explainers(spec: ModelSpec) -> list[ExplainerSpec]:
    return [EXPLAINERS[name] for name in spec.intrinsic_explainers]


def build_full_matrix(model_names: list[str], with_anchors: bool = True, has_delayed_labels: bool = False) -> RunMatrix:
    """Build the matrix of `bench run`: each model's intrinsic or default explainer, and the controls.

    For a task with delayed labels, the paper's padded models run only if `model_names` lists them.
    """
    specs = [find_model(name, "models") for name in model_names if name != BASELINE_MODEL]
    if not model_names:
        specs = [spec for spec in MODELS.values() if spec.runs_by_default]
        specs = [spec for spec in specs if not (has_delayed_labels and spec.is_padded)]
    matrix: RunMatrix = {}
    for spec in specs:
        explainers = _list_intrinsic_explainers(spec) or [EXPLAINERS[spec.default_posthoc_explainer]]
        explainers = [explainer for explainer in explainers if with_anchors or explainer.category != "anchors"]
        matrix[spec] = add_controls(spec, explainers)
    return matrix


def build_comparison_matrix(explainers: list[ExplainerSpec], models: list[Any]) -> RunMatrix:
    """Build the matrix of `bench compare`: `explainers`, beside the intrinsic ones of the explained models."""
    specs = [find_model(model) for model in models]
    if duplicates := [name for name, count in Counter(spec.name for spec in set(specs)).items() if count > 1]:
        raise InputError(f"two models would both be named {duplicates[0]}; compare them in two runs, or rename one")
    matrix: RunMatrix = {}
    for explainer in explainers:
        owners = [spec for spec in specs if explainer.name in spec.intrinsic_explainers]
        owners = owners or [spec for spec in MODELS.values() if explainer.name in spec.intrinsic_explainers]
        for spec in owners or specs or [MODELS[explainer.default_model]]:
            matrix.setdefault(spec, _list_intrinsic_explainers(spec)).append(explainer)
        for name in () if specs else explainer.companion_models:
            matrix.setdefault(MODELS[name], _list_intrinsic_explainers(MODELS[name]))
    return {spec: add_controls(spec, requested) for spec, requested in matrix.items()}


def list_paired_methods(
    matrix: RunMatrix, spec: ModelSpec, explainer: ExplainerSpec
) -> list[tuple[ModelSpec, ExplainerSpec]]:
    """List the fast methods of `matrix` that a speed ratio compares with `explainer` on the model `spec`."""
    if explainer.name not in ANCHORS_METHODS:
        return []
    companion_names = explainer.companion_models if spec.name == explainer.default_model else ()
    specs = [spec, *(other for other in matrix if other.name in companion_names)]
    return [(other, method) for other in specs for method in matrix[other] if method.has_paired_timing]


def group_by_estimator(matrix: RunMatrix) -> list[RunMatrix]:
    """Group the models that share their training, and select from one grid."""
    groups: dict[str, RunMatrix] = {}
    for spec, explainers in matrix.items():
        groups.setdefault(spec.recipe.estimator_name, {})[spec] = explainers
    return list(groups.values())
