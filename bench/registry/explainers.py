"""The explainers. A new built-in one is a file and a line in `EXPLAINERS`; a user's own needs neither."""

import inspect
import re
from dataclasses import dataclass, field
from typing import Any, Literal

from sennbench.baselines.explainers.anchors import matched, tabular
from sennbench.baselines.explainers.precedent import settings as precedent
from sennbench.models.explainers import Explainer, Subject
from sennbench.models.utils import ParameterError, check_choice, import_object, translate_import_errors
from sennbench.registry import plugins

ANCHORS_METHODS = ("anchors", "anchors-matched")  # the references of speed ratios, in order of preference
REFERENCE_CONTROL = "last-activity"


@dataclass(frozen=True)
class ExplainerSpec:
    name: str
    implementation: str | bytes  # module:Class, or a user's class from `pack_plugin`
    category: Literal["intrinsic", "control", "anchors", "posthoc"] = "posthoc"
    settings: dict[str, Any] = field(default_factory=dict)  # part of its results' cache key
    default_model: str = "senn-plus"  # the model that it explains unless another is named
    companion_models: tuple[str, ...] = ()  # the models that it is then compared with
    uses_complements: bool = True  # it draws from them, so a model file must hold their background samples
    matches_size: bool = False  # it receives another explainer's mask, and matches that size
    is_fast: bool = False  # a post-hoc explainer that is as fast as an intrinsic one
    default_instance_count: int | None = None  # a limit below the profile's, which `Settings.instances` replaces

    @property
    def takes_every_instance(self) -> bool:
        return self.is_fast or self.category in ("intrinsic", "control")

    @property
    def is_replicated(self) -> bool:
        """Whether it runs on every seed of a model in the paper profile."""
        return self.name == REFERENCE_CONTROL if self.category == "control" else self.takes_every_instance

    @property
    def has_paired_timing(self) -> bool:
        """Whether it is also timed immediately before each Anchors search, in the same worker."""
        return self.takes_every_instance and self.category != "control"

    def get_timing_column(self, weights_digest: str) -> str:
        """Name the column of Anchors' record for the paired times. Aliases on the same weights share the column."""
        assert isinstance(self.implementation, str)
        return f"seconds_{self.implementation.rpartition(':')[2]}_{weights_digest[:8]}"

    @property
    def is_builtin(self) -> bool:
        return isinstance(self.implementation, str)

    def build(self, subject: Subject) -> Explainer:
        if isinstance(self.implementation, bytes):
            return plugins.unpack_plugin(self.implementation)(subject)
        with translate_import_errors():
            return import_object(self.implementation)(subject)


_SELECTOR = "sennbench.models.explainers.selector_head:SelectorHeadExplainer"
_CERTIFIED_SELECTOR = "sennbench.models.explainers.selector_head:CertifiedSelectorExplainer"
_ABDUCTIVE = "sennbench.models.estimators.rule_tree.abductive_explainer:AbductiveExplainer"
_BASELINES = "sennbench.baselines.explainers."
_PRECEDENT = _BASELINES + "precedent.explainer:PrecedentExplainer"
_SENNS = ("senn", "senn-small-xi", "senn-by-loss", "senn-small-xi-by-loss")
EXPLAINERS = {
    spec.name: spec
    for spec in [
        ExplainerSpec("anchors", f"{tabular.__name__}:AnchorsExplainer", "anchors", tabular.SETTINGS, "tax", _SENNS),
        *(ExplainerSpec(name, _SELECTOR, "intrinsic") for name in (*_SENNS, "senn-ste", "senn-plus")),
        ExplainerSpec("senn-plus-verified", _CERTIFIED_SELECTOR, "intrinsic"),
        ExplainerSpec("transformer", _SELECTOR, "intrinsic"),
        ExplainerSpec("transformer-verified", _CERTIFIED_SELECTOR, "intrinsic"),
        ExplainerSpec("rules", _ABDUCTIVE, "intrinsic", uses_complements=False),
        ExplainerSpec("anchors-matched", f"{matched.__name__}:MatchedAnchorsExplainer", settings=matched.SETTINGS),
        ExplainerSpec("greedy", _BASELINES + "greedy:GreedyExplainer"),
        ExplainerSpec("sis", _BASELINES + "sis:SufficientInputSubsetExplainer"),
        ExplainerSpec("shap", _BASELINES + "attribution:ShapExplainer"),
        ExplainerSpec("lime", _BASELINES + "attribution:LimeExplainer"),
        ExplainerSpec("precedent", _PRECEDENT, settings=precedent.SETTINGS, uses_complements=False, is_fast=True),
        ExplainerSpec("index-only", _BASELINES + "controls:IndexOnlyExplainer", "control"),
        ExplainerSpec("last-activity", _BASELINES + "controls:LastActivityExplainer", "control"),
        ExplainerSpec("random", _BASELINES + "controls:RandomMaskExplainer", "control", matches_size=True),
    ]
}


def _make_custom_spec(explainer_class: type, name: str) -> ExplainerSpec:
    if not inspect.isclass(explainer_class) or not callable(getattr(explainer_class, "explain", None)):
        raise ParameterError("method", name, "is not a class with an explain(instance, rng) method")
    packed = plugins.pack_plugin(explainer_class, "method", name)
    return ExplainerSpec(name, packed, settings={"source": plugins.compute_plugin_version(explainer_class, packed)})


def find_explainer(method: str | type) -> ExplainerSpec:
    """Return the spec of a registered name, a "module:Class" path, or a class."""
    if not isinstance(method, str):
        name = f"{getattr(method, '__module__', '')}:{getattr(method, '__name__', method)}"
        return _make_custom_spec(method, re.sub(r"[^\w.:]", "_", name))
    if ":" not in method:
        check_choice("method", method.lower(), [*EXPLAINERS, "my_module:MyExplainer"])
        return EXPLAINERS[method.lower()]
    return _make_custom_spec(plugins.import_plugin("method", method), method)
