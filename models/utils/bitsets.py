"""Boolean masks as bitsets: arrays of 64-bit words for vectorized code, and Python integers for scalar code."""

import numpy as np


def pack_bits(mask: np.ndarray) -> np.ndarray:
    """Pack a mask of shape (n,) into uint64 words. The last word is padded with zeros."""
    return np.packbits(np.append(mask, np.zeros(-len(mask) % 64, bool))).view(np.uint64)


def unpack_indices(words: np.ndarray) -> np.ndarray:
    """Return the ascending indices of the true elements of the mask that `pack_bits` packed."""
    return np.flatnonzero(np.unpackbits(words.view(np.uint8)).view(bool))


def pack_rows_as_integers(masks: np.ndarray) -> list[int]:
    """Pack each row of a 2-D mask into an integer, whose bit i is the row's element i."""
    return [int.from_bytes(row, "little") for row in map(bytes, np.packbits(masks, axis=1, bitorder="little"))]
