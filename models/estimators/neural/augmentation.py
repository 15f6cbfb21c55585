"""The random draws of senn-plus's training: its batches, their augmentation, and the masked pass's complements."""

import numpy as np

from sennbench.models.estimators.neural.config import PlusOptions
from sennbench.models.estimators.neural.ragged import RaggedLayout
from sennbench.models.explainers import ComplementSamplers
from sennbench.models.features import Prefixes
from sennbench.models.training import Dataset

MIN_STEPS, MAX_STEPS = 30, 150  # per epoch, so that a small log is learned and a large one takes bounded time
FULL_RATE_LENGTH = 8  # a longer prefix enters the masked pass less often, in inverse proportion to its length


class BatchAugmenter:
    def __init__(self, dataset: Dataset, config: PlusOptions) -> None:
        self.encoder = dataset.encoder
        self.config = config
        self.samplers = ComplementSamplers.fit(dataset.encoder, dataset.train)
        self.training_by_length = dataset.train[np.argsort(dataset.train.lengths, kind="stable")]
        self.loss_weights = dataset.get_recency_weights(config.recency)  # (events,) of the prediction loss
        swap_rates = dict.fromkeys(("since_start", "time_of_day", "weekday"), config.time_swap_rate)
        swap_rates["attribute"] = config.attribute_swap_rate
        if dataset.task.has_delayed_labels:
            swap_rates["since_start"] = 0  # the elapsed time is a strong predictor of the outcome
        else:
            self.loss_weights[~dataset.log.has_next_event] *= config.end_of_case_weight
        self.swap_rates = np.array([swap_rates.get(feature.source, 0) for feature in self.encoder.schema.features])

    def make_batches(self, prefixes: Prefixes, is_training: bool, rng: np.random.Generator) -> list[Prefixes]:
        """Batch whole cases, since one pass over a case predicts after each of its events."""
        ranks = rng.permutation(prefixes.case_indices.max() + 1)[prefixes.case_indices]
        order = np.argsort(ranks, kind="stable")
        case_starts = np.flatnonzero(np.diff(ranks[order], prepend=-1))
        step_count = max(-(-len(prefixes) // self.config.batch_size), MIN_STEPS if is_training else 1)
        step_count = min(step_count, len(case_starts))
        batches = np.split(order, case_starts[np.arange(1, step_count) * len(case_starts) // step_count])
        return [prefixes[indices] for indices in batches[: MAX_STEPS if is_training else MIN_STEPS]]

    def augment_inputs(self, inputs: np.ndarray, layout: RaggedLayout, rng: np.random.Generator) -> np.ndarray:
        """Zero some activities of `inputs` (tokens, width) in place, and resample features that could date a case."""
        inputs[rng.random(len(inputs)) < self.config.activity_dropout, : self.encoder.position_column] = 0
        is_swapped = rng.random((len(layout.lengths), len(self.swap_rates))) < self.swap_rates
        samples = self.samplers.observed.sample_events(layout.steps + 1, rng)
        return np.where(is_swapped[:, self.encoder.column_feature_indices][layout.sequence_indices], samples, inputs)

    def sample_masked_indices(self, batch: Prefixes, rng: np.random.Generator) -> np.ndarray:
        """Return the indices into `batch` of the prefixes for the masked pass, drawn with replacement."""
        weights = self.loss_weights[batch.ends] * np.minimum(1, FULL_RATE_LENGTH / batch.lengths)
        return rng.choice(len(batch), min(self.config.masked_prefix_count, 4 * len(batch)), p=weights / weights.sum())

    def sample_complements(self, layout: RaggedLayout, rng: np.random.Generator) -> np.ndarray:
        """Return inputs (tokens, width). A sequence gets noise, independent real events, or one whole real prefix.

        Independent events make cases that no process produces, for which a network can learn a shortcut. A whole
        real prefix rules that out.
        """
        count = len(layout.lengths)
        sequences = layout.sequence_indices
        is_observed = rng.random(count) < self.config.observed_rate
        inputs = self.samplers.sample_events(layout.steps + 1, is_observed[sequences], rng)
        training = self.training_by_length
        starts, stops = (np.searchsorted(training.lengths, layout.lengths, side) for side in ("left", "right"))
        is_whole = ((rng.random(count) < self.config.whole_prefix_rate) & (stops > starts))[sequences]
        ends = training.ends.take(starts + (rng.random(count) * (stops - starts)).astype(int), mode="clip")
        inputs[is_whole] = self.encoder.encode_events(training, (ends[sequences] - layout.distances)[is_whole])
        return inputs
