"""An ablation of senn-plus's training, on validation data: python benchmarks/ablation.py [LOG]"""

import sys

import numpy as np
import torch
from measure import get_data_directory, print_table

from sennbench.evaluation.verifier import verify_by_sampling
from sennbench.logs.catalogue import load_dataset
from sennbench.models.explainers import ComplementSamplers
from sennbench.models.training import Dataset, split_for_benchmark
from sennbench.registry import MODELS

INSTANCE_COUNT = 300
VARIANTS: dict[str, dict[str, float]] = {
    "senn-plus": {},
    "No faithfulness loss": {"faithfulness_weight": 0},
    "Trained against uniform alone": {"observed_rate": 0, "whole_prefix_rate": 0},
    "Trained against observed alone": {"observed_rate": 1, "whole_prefix_rate": 0},
    "No whole prefixes as donors": {"whole_prefix_rate": 0},
    "No calendar swap, no recency weight": {"time_swap_rate": 0, "recency": 0},
    "No shrinking of scores, no caution": {"score_l2_weight": 0, "score_offset": 0},
}
HEADERS = ["Accuracy, with / without end-of-case", "Facts", "Sufficient, uniform, %", "Sufficient, observed, %"]


def evaluate_variant(dataset: Dataset, options: dict[str, float]) -> list[str]:
    spec = MODELS["senn-plus"]
    predictor = spec.load(spec.fit(dataset, spec.recipe.with_options(**options)))
    samplers = ComplementSamplers.fit(dataset.encoder, dataset.train)
    rng = np.random.default_rng(0)
    rows = []
    for index in rng.permutation(len(dataset.validation))[:INSTANCE_COUNT]:
        matrix = predictor.encode_prefix(dataset.validation[[index]])
        feature_mask = predictor.compute_selector_scores(matrix) >= 0
        arguments = (predictor.classes, matrix, dataset.encoder.cells_of(feature_mask))
        results = [verify_by_sampling(*arguments, sampler, rng) for sampler in (samplers.uniform, samplers.observed)]
        rows.append([feature_mask.sum(), *(100 * result.is_sufficient for result in results)])
    is_correct = predictor.decide(dataset.validation) == dataset.targets[dataset.validation.ends]
    accuracy = f"{is_correct.mean():.3f} / {is_correct[dataset.log.has_next_event[dataset.validation.ends]].mean():.3f}"
    return [accuracy, *(f"{mean:.1f}" for mean in np.mean(rows, axis=0))]


def main(log_name: str = "bpi13in") -> None:
    torch.set_num_threads(1)
    dataset = split_for_benchmark(load_dataset(log_name, get_data_directory()))
    print_table(
        ["Variant", *HEADERS], [[name, *evaluate_variant(dataset, options)] for name, options in VARIANTS.items()]
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
