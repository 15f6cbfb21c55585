"""The inputs and outputs of an explainer. Timing, timeouts and scoring are the caller's."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Protocol, Self

import numpy as np

from sennbench.models.explainers.complements import ComplementSamplers
from sennbench.models.explainers.reference_data import ReferenceDataset
from sennbench.models.features import Prefixes, Rule, SequenceEncoder
from sennbench.models.predictor import Predictor
from sennbench.models.training import Dataset

DELTA = 0.95  # δ of Eq. 1: the fraction of draws, or of matching prefixes, that must get the same decision


@dataclass(frozen=True, eq=False)
class Subject:
    """The model to explain, and the training data that an explainer may read."""

    predictor: Predictor
    complements: ComplementSamplers
    training_inputs: Callable[[int], np.ndarray] | None = None  # n -> up to n padded training inputs (n, k, width)
    past: ReferenceDataset | None = None
    known_decisions: np.ndarray | None = None  # for `past`; a model file stores them, since it quantizes the values
    cost_budget: float | None = None  # of a sampled search on one instance; see `Predictor.estimate_cost`

    @classmethod
    def from_dataset(cls, predictor: Predictor, dataset: Dataset, seed: int = 0) -> Self:
        training = dataset.train.copy_events()  # so that the closure holds no reference to the test cases

        def sample_training_inputs(count: int) -> np.ndarray:
            indices = np.random.default_rng([seed, 1]).permutation(len(training))[:count]
            return predictor.encoder.encode(training[indices], predictor.encoder.max_length)

        complements = ComplementSamplers.fit(dataset.encoder, dataset.train).with_encoder(predictor.encoder)
        return cls(predictor, complements, sample_training_inputs, ReferenceDataset.from_dataset(dataset))

    @property
    def encoding(self) -> SequenceEncoder:
        return self.predictor.encoder

    @cached_property
    def past_decisions(self) -> np.ndarray:
        """The model's decision for each of `past.prefixes`."""
        if self.known_decisions is not None:
            return self.known_decisions
        return np.zeros(0, int) if self.past is None else self.predictor.decide(self.past.prefixes)


@dataclass(frozen=True)
class Instance:
    cells: np.ndarray  # (rows, width): the input matrix, with padding if the model is padded
    length: int  # in events
    predicted: int  # the decision to explain
    prefix: Prefixes  # the raw values, as a batch of one
    reference_mask: np.ndarray | None = None  # the input mask whose size the `random` control matches

    @classmethod
    def from_prefix(
        cls, predictor: Predictor, prefixes: Prefixes, end_index: int, predicted: int | None = None
    ) -> Self:
        """Build the instance of the prefix that ends at the event `end_index`."""
        prefix = prefixes.extract_prefix(end_index)
        decision = int(predictor.decide(prefix)[0]) if predicted is None else predicted
        return cls(predictor.encode_prefix(prefix), int(prefix.lengths[0]), decision, prefix)

    @property
    def events(self) -> np.ndarray:
        """The input matrix without padding: (length, width)."""
        return self.cells[-self.length :]


@dataclass(frozen=True)
class Explanation:
    rule: Rule
    guarantee: Literal["proved", "checked", "unchecked"] = "unchecked"
    mask: np.ndarray | None = None  # the inputs that sampling keeps, for a built-in method that is evaluated as a mask


@dataclass(frozen=True)
class Failed:
    """The best candidate of a search that did not reach its precision threshold."""

    mask: np.ndarray | Rule
    precision: float


type ExplainerOutput = np.ndarray | Rule | Explanation | Failed


class Explainer(Protocol):
    """Constructed once as `Explainer(subject)`. Only `explain` is timed."""

    def explain(self, instance: Instance, rng: np.random.Generator) -> ExplainerOutput:
        """Return a rule, a feature mask (length, features), or an input mask in the shape of `instance.cells`.

        A feature mask implicitly keeps the positions and any padding. An input mask is used unchanged.
        On real cases, a mask states the length only if it is an input mask that keeps a position.
        """
