"""The error that timestamp parsing raises for a row. `parse_timestamps` adds the location and the value."""

import numpy as np


class TimestampParseError(Exception):
    def __init__(self, row_index: int, problem: str) -> None:
        self.row_index = row_index
        self.problem = problem  # completes the sentence "the timestamp '...'"


def raise_if_any(is_invalid: np.ndarray, problem: str) -> None:
    if is_invalid.any():
        raise TimestampParseError(int(np.argmax(is_invalid)), problem)
