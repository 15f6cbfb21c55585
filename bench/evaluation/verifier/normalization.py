"""Normalization of any explainer output to a rule and an optional input mask."""

from dataclasses import dataclass

import numpy as np

from sennbench.models.explainers import ExplainerOutput, Explanation, Failed, Instance, convert_input_mask_to_rule
from sennbench.models.features import Among, FactAt, NumericFeature, Rule, SequenceEncoder, Within


@dataclass(frozen=True, eq=False)
class NormalizedExplanation:
    rule: Rule
    mask: np.ndarray | None  # the inputs that the `uniform` test keeps; None if it samples within the rule


def _rebuild_rule(rule: Rule, instance: Instance) -> Rule:
    """Return a plug-in's `rule` in the built-in classes, whose methods it cannot have overridden."""
    schema = instance.prefix.schema
    for condition in rule.conditions:
        feature = condition.feature
        if isinstance(feature, FactAt) and (feature.source, feature.name) not in schema.column_indices:
            raise ValueError(f"the rule reads {feature}, which is not a fact of this log")
        is_numeric = isinstance(feature.get_value_type(schema), NumericFeature)
        if isinstance(condition, Within) and not (is_numeric and condition.low < condition.below):
            raise ValueError(f"{condition} requires a numeric feature, and low < below")
        if isinstance(condition, Among) and is_numeric and set(condition.names) != {None}:
            raise ValueError(f"{condition} lists values of a numeric feature; use Within")
    return Rule.from_json([condition.to_json(schema) for condition in rule.conditions], schema)


def _check_rule(rule: Rule, instance: Instance) -> None:
    if any(isinstance(condition.feature, FactAt) and condition.feature.event == 0 for condition in rule.conditions):
        raise ValueError("the rule has a FactAt with event=0; the first event is 1, and the latest is -1")
    if not rule.match_prefixes(instance.prefix)[0]:
        raise ValueError("instance.prefix does not match the rule that the explainer returned for it")


@dataclass(frozen=True, eq=False)
class ExplanationNormalizer:
    encoder: SequenceEncoder

    def _to_input_mask(self, output: object, instance: Instance) -> np.ndarray:
        mask = np.asarray(output)
        shape = (instance.length, len(self.encoder.schema.features))
        if mask.shape not in (shape, instance.cells.shape):
            raise ValueError(f"the mask has shape {mask.shape}, not {shape} (facts) or {instance.cells.shape} (cells)")
        if not (is_boolean := np.isin(mask, (0, 1))).all():
            raise ValueError(f"the mask holds values other than true and false, such as {mask[~is_boolean][0]}")
        mask = mask.astype(bool)
        if mask.shape != shape:
            return mask
        is_case_level = [feature.is_case_level for feature in self.encoder.schema.features]
        return self.encoder.cells_of(mask | (mask.any(axis=0) & is_case_level), len(instance.cells))

    def normalize_output(
        self, output: ExplainerOutput, instance: Instance, is_plugin: bool = False
    ) -> NormalizedExplanation:
        """Raise ValueError if `output` is malformed or does not describe `instance`.

        A mask that a plug-in returns beside a rule is ignored, since it could keep more than the rule states.
        """
        match output.mask if isinstance(output, Failed) else output:
            case Explanation(rule=rule, mask=mask) if mask is not None and not is_plugin:
                _check_rule(rule, instance)
                return NormalizedExplanation(rule, self._to_input_mask(mask, instance))
            case Explanation(rule=rule) | (Rule() as rule):
                rule = _rebuild_rule(rule, instance) if is_plugin else rule
                _check_rule(rule, instance)
                return NormalizedExplanation(rule, None)
            case bare_mask:
                mask = np.asarray(bare_mask)
                input_mask = self._to_input_mask(mask, instance)
                # Only an input mask can state the length: by keeping the position of an event.
                is_input_mask = mask.shape == instance.cells.shape
                fix_length = is_input_mask and bool(mask[-instance.length :, self.encoder.position_column].any())
                rule = convert_input_mask_to_rule(input_mask, instance.prefix, self.encoder, fix_length)
                return NormalizedExplanation(rule, input_mask)
