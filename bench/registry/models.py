"""The built-in models. A new one is a file and a line in `MODELS`."""

from collections.abc import Callable
from dataclasses import replace

from sennbench.models.estimators.boosting.config import BoostingConfig
from sennbench.models.estimators.neural.config import PlusOptions, TaxConfig
from sennbench.models.estimators.rule_tree.config import RuleTreeConfig
from sennbench.registry.model_spec import ModelSpec
from sennbench.settings import Grid

_NEURAL = "sennbench.models.estimators.neural."
_TAX = ModelSpec(
    "tax",
    _NEURAL + "tax:TaxNetwork",
    TaxConfig(),
    default_posthoc_explainer="anchors",
    forecast_explainer="greedy",
    is_padded=True,
    is_replicated=True,
)


def _make_senn_spec(name: str, grid: Callable[[Grid], tuple[float, ...]], by_loss: bool = False) -> ModelSpec:
    """A model that is selected `by_loss` only fills the second rows of Tables 2-4."""
    config = TaxConfig(estimator_name="senn")
    spec = replace(_TAX, name=name, estimator_path=_NEURAL + "senn:SennNetwork", recipe=config, grid=grid)
    spec = replace(spec, intrinsic_explainers=(name,))
    return replace(spec, selection_metric="loss", runs_controls=False, is_replicated=False) if by_loss else spec


def _make_selector_spec(estimator_path: str, config: PlusOptions, runs_by_default: bool = True) -> ModelSpec:
    name = config.estimator_name
    spec = ModelSpec(name, _NEURAL + estimator_path, config, runs_by_default=runs_by_default, uses_validation=False)
    return replace(spec, intrinsic_explainers=(name, f"{name}-verified"), forecast_explainer=f"{name}-verified")


MODELS = {
    spec.name: spec
    for spec in [
        _TAX,
        _make_senn_spec("senn", Grid.get_xis),
        _make_senn_spec("senn-small-xi", Grid.get_small_xis),
        _make_senn_spec("senn-by-loss", Grid.get_xis, by_loss=True),
        _make_senn_spec("senn-small-xi-by-loss", Grid.get_small_xis, by_loss=True),
        replace(
            _make_senn_spec("senn-ste", Grid.get_straight_through_xis),
            estimator_path=_NEURAL + "senn:StraightThroughSennNetwork",
            recipe=TaxConfig(estimator_name="senn-ste"),
            paper_profile_grid="standard",
            is_replicated=False,
        ),
        _make_selector_spec("senn_plus:SennPlusNetwork", PlusOptions()),
        # Attention learns an attribute more slowly than the LSTM, so the LSTM's penalty could drop one too early.
        _make_selector_spec(
            "transformer:TransformerNetwork",
            PlusOptions(estimator_name="transformer", lasso_weight=0.0002),
            runs_by_default=False,
        ),
        ModelSpec(
            "rules",
            "sennbench.models.estimators.rule_tree.estimator:RuleTreeEstimator",
            RuleTreeConfig(),
            intrinsic_explainers=("rules",),
            forecast_explainer="rules",
            is_rule_list=True,
            reads_idle_time=True,
            uses_validation=False,
        ),
        ModelSpec(
            "boosted", "sennbench.baselines.predictors.boosted:BoostedEstimator", BoostingConfig(), reads_idle_time=True
        ),
    ]
}

DEFAULT_MODEL = "rules"  # of `bench train`
BASELINE_MODEL = "counts"  # always scored, and never explained
# `bench train` compares a rule list with this model. It samples a large log, to keep training quick.
REFERENCE_MODEL = replace(MODELS["boosted"], recipe=BoostingConfig().with_options(max_prefixes=50_000))
