"""The optimized networks against the reference networks: python benchmarks/engine.py [BATCH_COUNT]

Each measurement runs in its own process, with one thread and the workers' allocator settings on both sides.
Epochs are extrapolated from BATCH_COUNT random batches, and the reference's predictions from as many.
"""

import multiprocessing
import os
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from measure import get_data_directory, measure_seconds, print_table
from reference import ReferenceSenn, ReferenceTax

from sennbench.evaluation.verifier import verify_by_sampling
from sennbench.logs.catalogue import load_dataset
from sennbench.models.estimators.neural.optimizer import FusedAdamW
from sennbench.models.estimators.neural.trainer import train_epoch
from sennbench.models.explainers import ComplementSamplers
from sennbench.models.features import Prefixes
from sennbench.models.training import Dataset, split_for_benchmark
from sennbench.models.utils import import_object
from sennbench.registry import MODELS, ModelSpec
from sennbench.workers.supervisor import WORKER_ENVIRONMENT

BATCH_SIZE = 256


def sample_prefixes(prefixes: Prefixes, count: int) -> Prefixes:
    return prefixes[np.random.default_rng(0).permutation(len(prefixes))[:count]]


def encode_padded(dataset: Dataset, prefixes: Prefixes) -> torch.Tensor:
    return torch.from_numpy(dataset.encoder.encode(prefixes, dataset.encoder.max_length))


def fit_small_predictor(dataset: Dataset, spec: ModelSpec):
    """Train on one batch, since the time of a prediction does not depend on the weights."""
    subset = replace(dataset, train=dataset.train[:BATCH_SIZE], validation=dataset.validation[:0])
    return spec.load(spec.fit(subset, spec.recipe.with_options(epochs=1)))


def time_epoch(dataset: Dataset, spec: ModelSpec, is_reference: bool, batch_count: int) -> float:
    sample = sample_prefixes(dataset.train, BATCH_SIZE * batch_count * (1 if is_reference else 3))
    scale = len(dataset.train) / len(sample)
    if not is_reference:
        config = spec.recipe.with_options(learning_rate=1e-3, xi=1e-5) if spec.grid else spec.recipe
        network = import_object(spec.estimator_path).create(dataset, config)
        optimizer = FusedAdamW(network, config.weight_decay)
        return scale * measure_seconds(lambda: train_epoch(network, optimizer, replace(dataset, train=sample), 0), 2)
    reference = (ReferenceTax if spec.name == "tax" else ReferenceSenn)(dataset.encoder)
    adam = torch.optim.Adam(reference.parameters())
    maxima = torch.from_numpy(ComplementSamplers.fit(dataset.encoder, dataset.train).uniform.column_maxima)
    times = (dataset.log.waiting_times[sample.ends] / dataset.encoder.duration_scales[1]).astype(np.float32)
    tensors = (encode_padded(dataset, sample), torch.from_numpy(dataset.targets[sample.ends]), torch.from_numpy(times))

    def run_epoch() -> None:
        for inputs, *targets in zip(*(tensor.tensor_split(batch_count) for tensor in tensors), strict=True):
            noise = None if spec.name == "tax" else torch.rand_like(inputs) * maxima
            adam.zero_grad()
            reference.compute_loss(inputs, *targets, noise).backward()
            adam.step()

    return scale * measure_seconds(run_epoch, 2)


def time_prediction(dataset: Dataset, spec: ModelSpec, is_reference: bool, batch_count: int) -> float:
    if not is_reference:
        predictor = fit_small_predictor(dataset, spec)
        if spec.name == "tax":
            return measure_seconds(lambda: predictor.predict_with_waiting_times(dataset.test), 2)
        run_batches = partial(predictor.iterate_outputs, dataset.test, with_times=True, with_scores=True)
        return measure_seconds(lambda: [output.scores >= 0 for _, output in run_batches()], 2)
    reference = ReferenceSenn(dataset.encoder).eval()
    inputs = encode_padded(dataset, sample_prefixes(dataset.test, BATCH_SIZE * batch_count))

    @torch.inference_mode()
    def run_prediction() -> None:
        for batch in inputs.split(BATCH_SIZE):
            state = reference(batch)[2]
            if spec.name != "tax":
                reference.compute_explanation(state).ge(0.5)

    return measure_seconds(run_prediction, 2) * len(dataset.test) / len(inputs)


def time_verifier(dataset: Dataset, spec: ModelSpec, is_reference: bool, batch_count: int) -> float:
    """Time one instance under `observed`. The reference's cost does not depend on the instance, so it gets fewer."""
    predictor = fit_small_predictor(dataset, spec)
    reference = ReferenceTax(dataset.encoder).eval()

    @torch.inference_mode()
    def classify_by_reference(inputs: np.ndarray) -> np.ndarray:
        padded = np.pad(inputs, ((0, 0), (dataset.encoder.max_length - inputs.shape[1], 0), (0, 0)))
        return reference.compute_logits(torch.from_numpy(padded)).argmax(1).numpy()

    sample = sample_prefixes(dataset.select_first_test_cases(200), batch_count if is_reference else 200)
    matrices = encode_padded(dataset, sample).numpy()
    sampler = ComplementSamplers.fit(dataset.encoder, dataset.train).observed
    arguments = (np.zeros(matrices[0].shape, bool), sampler, np.random.default_rng(0))
    classify = classify_by_reference if is_reference else predictor.classes
    return measure_seconds(lambda: [verify_by_sampling(classify, matrix, *arguments) for matrix in matrices], 2) / len(
        matrices
    )


def time_training(dataset: Dataset, spec: ModelSpec, is_reference: bool, batch_count: int) -> float:
    if is_reference:
        return 2 * time_epoch(dataset, MODELS["senn"], True, batch_count)
    return measure_seconds(lambda: spec.fit(dataset, spec.recipe))


JOBS = {
    "Tax training epoch": (time_epoch, "tax"),
    "Tax prediction, test set": (time_prediction, "tax"),
    "Verifier under observed, one instance": (time_verifier, "tax"),
    "Self-explaining training epoch": (time_epoch, "senn"),
    "senn-plus one pass, test set": (time_prediction, "senn-plus"),
    "senn-plus training, against two plain self-explaining epochs": (time_training, "senn-plus"),
}


def run_job(title: str, dataset: Dataset, is_reference: bool, batch_count: int) -> tuple[float, float]:
    """Return the seconds, and the peak resident GB."""
    time_job, model_name = JOBS[title]
    duration = time_job(dataset, MODELS[model_name], is_reference, batch_count)
    return duration, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def main(batch_count: int = 3) -> None:
    os.environ.update(WORKER_ENVIRONMENT)
    rows = []
    datasets = {
        name: split_for_benchmark(load_dataset(name, get_data_directory()))
        for name in ("helpdesk", "bpi12wc", "bpi13in")
    }
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for title, (_, model_name) in JOBS.items():
            for name in ["bpi13in"] if model_name == "senn-plus" else datasets:
                futures = [pool.submit(run_job, title, datasets[name], flag, batch_count) for flag in (True, False)]
                times, peaks = zip(*(future.result() for future in futures), strict=True)
                ratio = f"{times[0] / times[1]:.1f}×"
                rows.append([title, name, *(f"{time:.3g}" for time in times), ratio, *(f"{gb:.2f}" for gb in peaks)])
    print_table(["Job", "Log", "Plain, s", "Ours, s", "Ratio", "Plain, GB", "Ours, GB"], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
