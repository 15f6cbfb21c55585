"""Successive halving against the exhaustive 30-point grid on Helpdesk, in epochs: python benchmarks/halving.py"""

from contextlib import closing

from measure import get_data_directory, print_table

from sennbench.logs.catalogue import load_dataset
from sennbench.models.training import split_for_benchmark
from sennbench.registry import EXPLAINERS, MODELS
from sennbench.settings import Settings
from sennbench.training import CheckpointCache, Trainer, get_validation_error, get_validation_loss
from sennbench.workers.executors import LocalExecutor
from sennbench.workers.progress import Progress


def main() -> None:
    dataset = split_for_benchmark(load_dataset("helpdesk", get_data_directory()))
    specs = [MODELS[name] for name in EXPLAINERS["anchors"].companion_models]
    cache = CheckpointCache()  # the exhaustive search resumes the runs that halving paused
    rows = []
    with closing(LocalExecutor()) as executor, Progress() as progress:
        for search in ("halving", "exhaustive"):
            settings = Settings(grid="paper", exhaustive=search == "exhaustive")
            selection = Trainer(specs[0], settings, executor, progress, search, cache).select(dataset, specs)
            epoch_count = sum(map(len, selection.histories.values()))
            for name, config in selection.configs.items():
                checkpoint = selection.checkpoints[name]
                scores = (f"{1 - get_validation_error(checkpoint):.3f}", f"{get_validation_loss(checkpoint):.3f}")
                rows.append([search, epoch_count, name, f"{config.learning_rate:g}", f"{config.xi:g}", *scores])
    print_table(["Search", "Epochs in all", "Model", "Rate", "ξ", "Validation accuracy", "Validation loss"], rows)


if __name__ == "__main__":
    main()
