"""The models and the explainers, by name, and the loading of users' own."""

lazy from sennbench.registry.custom_models import find_model, get_model_spec, load_model_file
lazy from sennbench.registry.explainers import EXPLAINERS, ExplainerSpec, find_explainer
lazy from sennbench.registry.model_spec import ModelSpec
lazy from sennbench.registry.models import BASELINE_MODEL, DEFAULT_MODEL, MODELS, REFERENCE_MODEL
