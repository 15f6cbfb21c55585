"""Anchors as the paper runs it: anchor-exp's tabular explainer on the flattened, padded input matrix."""

from collections.abc import Sequence

import numpy as np
lazy from anchor.anchor_tabular import AnchorTabularExplainer

from sennbench.baselines.explainers.anchors import beam_search
from sennbench.baselines.explainers.anchors.conditions import convert_threshold
from sennbench.baselines.explainers.anchors.sampling import Predicate, SampleClassifier, Samples, TrainingSampler
from sennbench.models.explainers import DELTA, Explanation, Failed, Instance, Subject, make_matching_condition
from sennbench.models.features import Condition, Rule

MAX_TRAINING_ROWS = 10_000
SETTINGS = {
    "min_samples_start": beam_search.INITIAL_SAMPLE_COUNT,
    "coverage_samples": beam_search.COVERAGE_SAMPLE_COUNT,
    "batch_size": beam_search.BATCH_SIZE,
    "training_rows": MAX_TRAINING_ROWS,
    "one_hot_columns": "categorical",
    "search": "reimplemented, with the library's samples",
}


class AnchorsExplainer:
    def __init__(self, subject: Subject, max_anchor_size: int | None = None) -> None:
        assert subject.training_inputs is not None
        self.predictor = subject.predictor
        self.encoder = subject.encoding
        self.max_anchor_size = max_anchor_size
        inputs = subject.training_inputs(MAX_TRAINING_ROWS)
        self.input_shape = inputs.shape[1:]
        is_binary = np.zeros(self.input_shape, bool)
        for feature, columns in zip(self.encoder.schema.features, self.encoder.columns, strict=True):
            is_binary[:, columns] = feature.has_binary_inputs
        self.library = AnchorTabularExplainer(
            class_names=[],  # only for the library's HTML output
            feature_names=[f"input{index}" for index in range(is_binary.size)],
            train_data=inputs.reshape(len(inputs), -1),
            categorical_names={index: ["0", "1"] for index in np.flatnonzero(is_binary).tolist()},
        )
        self.sampler = TrainingSampler(self.library)
        self.classifier = SampleClassifier(self.predictor, inputs, self.sampler)

    def _convert_predicate(self, flat_index: int, operator: str, value: float) -> Condition:
        row, column = divmod(flat_index, self.encoder.width)
        is_above = bool(value) if operator == "eq" else operator == "geq"
        threshold = 0.5 if operator == "eq" else float(self.library.disc.maxs[flat_index][value])
        return convert_threshold(self.encoder, self.input_shape[0] - 1 - row, column, is_above, threshold)

    def _list_predicates(self, row: np.ndarray) -> list[Predicate]:
        """List the candidate predicates of the flat input `row`. Given a label, the library calls no model."""
        return list(self.library.get_sample_fn(row, None, desired_label=0)[1].values())

    def explain(self, instance: Instance, rng: np.random.Generator) -> Explanation | Failed:
        inputs = self.encoder.encode(instance.prefix, self.input_shape[0])
        (decision,) = self.predictor.classes(inputs)
        predicates = self._list_predicates(inputs.ravel())

        def find_agreements(batches: Sequence[Samples]) -> list[np.ndarray]:
            return [decisions == decision for decisions in self.classifier.classify(batches)]

        self.classifier.decision_by_hash.clear()  # so that a search's time does not depend on earlier searches
        legacy_rng = np.random.RandomState(rng.integers(2**32))  # the library's generator
        search = beam_search.BeamSearch(self.sampler, predicates, find_agreements, legacy_rng)
        anchor = search.find_anchor(DELTA, self.max_anchor_size)
        selected = [predicates[index] for index in anchor.predicate_indices]
        mask = np.zeros(self.input_shape, bool)
        mask.flat[[flat_index for flat_index, _, _ in selected]] = True
        mask = mask[-len(instance.cells) :]
        if anchor.precision < DELTA:
            return Failed(mask, float(anchor.precision))
        rule = Rule.from_conditions(self._convert_predicate(*predicate) for predicate in selected)
        # Float32 rounding, or a category that training lacks, can put the instance outside a converted predicate.
        conditions = (
            condition
            if Rule((condition,)).match_prefixes(instance.prefix)[0]
            else make_matching_condition(condition.feature, instance.prefix)
            for condition in rule.conditions
        )
        return Explanation(Rule.from_conditions(conditions), mask=mask)
