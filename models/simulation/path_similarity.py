"""Paths as strings with a character per activity, and the similarity between them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
lazy from rapidfuzz import distance, process

from sennbench.models.data import Log
from sennbench.models.features import Prefixes

END_TOKEN = "\0"


def encode_path(activity_codes: Iterable[int]) -> str:
    return "".join(chr(code + 1) for code in activity_codes)


def decode_path(path: str) -> list[int]:
    return [ord(character) - 1 for character in path]


@dataclass(frozen=True, eq=False)
class CaseFutures:
    log: Log  # with every case to its end
    is_observed: np.ndarray  # (cases,) false where the end of the case is imputed, or missing

    @cached_property
    def _events(self) -> str:
        return encode_path(self.log.activity_codes.tolist())

    def get_paths(self, prefixes: Prefixes) -> list[str]:
        """Return the path that follows each of `prefixes`, whose cases have the same indices in `log`."""
        starts = self.log.case_offsets[prefixes.case_indices] + prefixes.lengths
        stops = self.log.case_offsets[prefixes.case_indices + 1]
        return [self._events[start:stop] for start, stop in zip(starts.tolist(), stops.tolist(), strict=True)]


def compute_similarities(predicted: Sequence[str], observed: Sequence[str], with_end: bool = False) -> np.ndarray:
    """Return, for each pair, 1 − Damerau-Levenshtein distance / the greater length. Two empty paths score 1."""
    end = END_TOKEN if with_end else ""
    measure = distance.DamerauLevenshtein.normalized_similarity
    return np.array([measure(left + end, right + end) for left, right in zip(predicted, observed, strict=True)])


def compute_similarity_matrix(candidates: Sequence[str], paths: Sequence[str]) -> np.ndarray:
    """Return (candidates, paths) by optimal string alignment: a bit-parallel approximation of the same measure."""
    return process.cdist(candidates, paths, scorer=distance.OSA.normalized_similarity, dtype=np.float32)
