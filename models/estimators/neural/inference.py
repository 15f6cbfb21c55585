"""A trained network behind NumPy arrays. It is deterministic, and computes in float32."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from sennbench.models.estimators.neural.network import Network, NetworkOutput
from sennbench.models.estimators.neural.state_cache import RecurrentStateCache
from sennbench.models.features import Prefixes
from sennbench.models.predictor import Predictor, VariantClassifier
from sennbench.models.utils import group_indices

MAX_BATCH_ROWS = 8192  # over all inputs of a batch; bounds the working memory of a call


@contextmanager
def _use_one_thread() -> Iterator[None]:
    """Batches are too small to gain from more threads, which spin at each barrier when the cores are busy."""
    if (thread_count := torch.get_num_threads()) == 1:
        yield
        return
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)


def _count_unpadded_rows(inputs: np.ndarray) -> np.ndarray:
    """Return the number of rows after each input's padding; at least 1."""
    is_nonzero = np.asarray(inputs.any(axis=2))
    is_nonzero[:, -1] = True
    return inputs.shape[1] - is_nonzero.argmax(axis=1)


class NeuralPredictor(Predictor):
    def __init__(self, network: Network) -> None:
        self.network = network.eval()
        self.encoder = network.encoder
        self.task = network.task
        self.is_padded = network.is_padded

    def estimate_cost(self, input_count: int, length: int) -> float:
        extra_cost = input_count * length * self.network.estimate_extra_cost(length)
        return super().estimate_cost(input_count, length) + extra_cost

    @torch.inference_mode()
    def _run_network(self, inputs: np.ndarray, **flags: bool) -> NetworkOutput:
        if not inputs[:, 0].any():  # skip the padding that all inputs share
            inputs = inputs[:, -_count_unpadded_rows(inputs).max() :]
        with _use_one_thread():
            return self.network.compute_output(self.network.to_tensor(inputs.astype(np.float32, copy=False)), **flags)

    def _compute_logits_in_batches(self, inputs: np.ndarray) -> torch.Tensor:
        size = max(1, MAX_BATCH_ROWS // inputs.shape[1])
        batches = [self._run_network(inputs[start : start + size]).logits for start in range(0, len(inputs), size)]
        return batches[0] if len(batches) == 1 else torch.cat(batches)

    def _compute_logits_by_length(self, inputs: np.ndarray) -> torch.Tensor:
        """Bucket `inputs` by length, so that one long input does not pad all the others."""
        lengths = _count_unpadded_rows(inputs)
        buckets = group_indices(np.log2(np.maximum(lengths, 4)).astype(int))
        logits = [self._compute_logits_in_batches(inputs[bucket, -lengths[bucket].max() :]) for bucket in buckets]
        return torch.cat(logits)[np.argsort(np.concatenate(buckets))]

    def logits(self, inputs: np.ndarray) -> np.ndarray:
        has_padding = self.is_padded and not inputs[:, 0].any(axis=1).all()
        logits = self._compute_logits_by_length(inputs) if has_padding else self._compute_logits_in_batches(inputs)
        return self._to_decision_scores(logits)

    def _to_decision_scores(self, logits: torch.Tensor) -> np.ndarray:
        if self.task.is_ordinal:
            return self.task.decision_rule.compute_margins(logits.softmax(1).cpu().numpy())
        return logits.cpu().numpy()

    def make_variant_classifier(self, base_inputs: np.ndarray) -> VariantClassifier:
        if not self.is_padded:
            return super().make_variant_classifier(base_inputs)
        with _use_one_thread():
            cache = RecurrentStateCache(self.network, base_inputs, _count_unpadded_rows(base_inputs), MAX_BATCH_ROWS)

        def classify_variants(inputs: np.ndarray, base_indices: np.ndarray, suffix_lengths: np.ndarray) -> np.ndarray:
            with _use_one_thread():
                logits = cache.compute_logits(inputs, base_indices, suffix_lengths)
            return self._to_decision_scores(logits).argmax(axis=1)

        return classify_variants

    def compute_selector_scores(self, input_matrix: np.ndarray) -> np.ndarray | None:
        scores = self._run_network(input_matrix[None], with_scores=True).scores
        return None if scores is None else scores[0].cpu().numpy()

    def iterate_outputs(self, prefixes: Prefixes, **flags: bool) -> Iterator[tuple[np.ndarray, NetworkOutput]]:
        """Yield prefix indices and their output, in unpadded batches. `flags` are those of `compute_output`."""
        for group in group_indices(prefixes.lengths):
            size = max(1, MAX_BATCH_ROWS // int(prefixes.lengths[group[0]]))
            for indices in np.split(group, range(size, len(group), size)):
                yield indices, self._run_network(self.encoder.encode(prefixes[indices]), **flags)

    def _predict(self, prefixes: Prefixes, with_times: bool) -> tuple[np.ndarray, np.ndarray | None]:
        probabilities = np.empty((len(prefixes), self.task.class_count), np.float32)
        seconds = np.zeros(len(prefixes))
        for indices, output in self.iterate_outputs(prefixes, with_times=with_times):
            probabilities[indices] = output.logits.softmax(1).cpu().numpy()
            if output.waiting_times is not None:
                seconds[indices] = output.waiting_times.clamp(min=0).cpu().numpy() * self.encoder.duration_scales[1]
        return probabilities, seconds if with_times else None

    def predict_with_waiting_times(self, prefixes: Prefixes) -> tuple[np.ndarray, np.ndarray | None]:
        return self._predict(prefixes, self.network.predicts_waiting_time)

    def predict_proba(self, prefixes: Prefixes) -> np.ndarray:
        return self._predict(prefixes, with_times=False)[0]
