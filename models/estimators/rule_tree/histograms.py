"""Sums over the prefixes of a node, for every bin of every column."""

import numpy as np
from scipy import sparse

from sennbench.models.features import EventFeature


class Histograms:
    """The bins of all columns are numbered consecutively, so that one sparse matrix product yields every sum."""

    def __init__(self, value_types: list[EventFeature], bins: np.ndarray) -> None:
        sizes = np.array([value_type.bin_count + 1 for value_type in value_types])
        self.offsets = np.cumsum(sizes) - sizes
        self.bin_columns = np.repeat(np.arange(len(sizes)), sizes)
        # Most counts are 0, so each column's first bin is not stored, and its sums are obtained by subtraction.
        bins = np.ascontiguousarray(bins)
        is_stored = bins > 0
        indices = (bins + self.offsets.astype(np.int32))[is_stored]
        row_offsets = np.append(0, np.cumsum(is_stored.sum(axis=1))).astype(np.int32)
        self.one_hot = sparse.csr_array((np.ones(len(indices)), indices, row_offsets), (len(bins), sizes.sum()))

    def compute_sums(self, rows: np.ndarray, statistics: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the column, the bin and the sums of `statistics` (rows, 1 + dimensions) for each non-empty bin.

        The first statistic is the weight. A column with only one non-empty bin is omitted.
        """
        sums = self.one_hot[rows].T @ statistics
        is_needed = sums[:, 0] > 0
        is_needed[self.offsets] = True
        indices = np.flatnonzero(is_needed)
        sums, columns = sums[indices], self.bin_columns[indices]
        first_indices = np.searchsorted(indices, self.offsets)
        sums[first_indices] = statistics.sum(axis=0) - np.add.reduceat(sums, first_indices)
        is_kept = sums[:, 0] > 1e-6
        is_kept &= (np.bincount(columns, is_kept) > 1)[columns]
        return columns[is_kept], (indices - self.offsets[columns])[is_kept], sums[is_kept]
