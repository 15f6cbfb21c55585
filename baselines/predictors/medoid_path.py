"""The baseline for paths: the medoid of the past paths that followed the same last three activities."""

from collections import Counter, defaultdict

import numpy as np

from sennbench.models.features import Prefixes
from sennbench.models.simulation.path_similarity import CaseFutures, compute_similarity_matrix

CONTEXT_LENGTH = 3  # an unseen context is shortened until it has been seen
MAX_TRAINING_PREFIXES = 200_000
MAX_CANDIDATE_COUNT = 300  # the most frequent paths
MAX_PATH_COUNT = 3000


def _list_contexts(prefixes: Prefixes) -> list[tuple[int, ...]]:
    """Return each prefix's last activity codes, the latest first. -1 stands before the first event."""
    codes = prefixes.values[:, 0].astype(np.int64)
    columns = [
        np.where(prefixes.lengths > lag, codes[np.maximum(prefixes.ends - lag, 0)], -1) for lag in range(CONTEXT_LENGTH)
    ]
    return list(zip(*(column.tolist() for column in columns), strict=True))


class MedoidPathBaseline:
    def __init__(self, training: Prefixes, futures: CaseFutures) -> None:
        training = training.subsample_cases(MAX_TRAINING_PREFIXES, seed=0)
        self._path_counts: dict[tuple[int, ...], Counter[str]] = defaultdict(Counter)
        pairs = Counter(zip(_list_contexts(training), futures.get_paths(training), strict=True))
        for (context, path), count in pairs.items():
            for length in range(CONTEXT_LENGTH + 1):
                self._path_counts[context[:length]][path] += count
        self._medoids: dict[tuple[int, ...], tuple[str, float]] = {}

    def _find_medoid(self, context: tuple[int, ...]) -> tuple[str, float]:
        while context not in self._path_counts:
            context = context[:-1]
        if context not in self._medoids:
            paths, counts = zip(*self._path_counts[context].most_common(MAX_PATH_COUNT), strict=True)
            best = int((compute_similarity_matrix(paths[:MAX_CANDIDATE_COUNT], paths) @ np.array(counts)).argmax())
            self._medoids[context] = (paths[best], counts[best] / self._path_counts[context].total())
        return self._medoids[context]

    def predict(self, prefixes: Prefixes) -> tuple[list[str], np.ndarray]:
        """Return each prefix's path, and the fraction of the past paths that were exactly that."""
        medoids = [self._find_medoid(context) for context in _list_contexts(prefixes)]
        return [path for path, _ in medoids], np.array([share for _, share in medoids])
