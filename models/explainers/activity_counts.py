"""Repair of sampled inputs, so that their activity counts lie within the bounds of a rule."""

from dataclasses import dataclass

import numpy as np

from sennbench.models.features import SequenceEncoder

MAX_REPAIR_PASS_COUNT = 4
FREQUENCY_SMOOTHING = 0.01  # in draws; gives every allowed activity a positive probability at every position
PRIORITY_STEP = 1e3  # exceeds any difference between two perturbed log frequencies


@dataclass(frozen=True)
class CountBound:
    code: int  # of the activity; the encoder's activity count stands for an unseen one
    minimum: int
    maximum: int


def _select_top_events(priorities: np.ndarray, counts: np.ndarray | int) -> np.ndarray:
    """Return a mask (draws, events) of each draw's `counts` highest finite `priorities`."""
    ranks = np.argsort(np.argsort(-priorities, axis=1), axis=1)
    return (ranks < np.reshape(counts, (-1, 1))) & np.isfinite(priorities)


@dataclass(frozen=True, eq=False)
class ActivityCountConstraint:
    """Changes as few activities of a draw as `bounds` require, at positions where the new activity is frequent."""

    encoder: SequenceEncoder
    bounds: tuple[CountBound, ...]
    is_allowed: np.ndarray  # (events, activities + 1), by the rule's other conditions
    fallback_codes: np.ndarray  # (events,) a solution, for a draw that the greedy repair cannot solve

    def _enforce_minima(self, codes: np.ndarray, log_frequencies: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Update `codes` (draws, events) in place, and return the mask of the events that a minimum depends on."""
        is_locked = np.zeros(codes.shape, bool)
        is_fixed = self.is_allowed.sum(axis=1) == 1
        for bound in self.bounds:
            if bound.minimum:
                priorities = log_frequencies[:, bound.code] + rng.gumbel(size=codes.shape)
                priorities += PRIORITY_STEP * (codes == bound.code) + PRIORITY_STEP * is_fixed
                is_selected = _select_top_events(np.where(is_locked, -np.inf, priorities), bound.minimum)
                codes[is_selected] = bound.code
                is_locked |= is_selected
        return is_locked | is_fixed

    def _enforce_maxima(
        self, codes: np.ndarray, is_locked: np.ndarray, log_frequencies: np.ndarray, rng: np.random.Generator
    ) -> None:
        for bound in self.bounds:
            is_match = codes == bound.code
            if (surpluses := is_match.sum(axis=1) - bound.maximum).max() <= 0:
                continue
            priorities = np.where(is_match & ~is_locked, rng.random(codes.shape), -np.inf)
            draws, events = np.nonzero(_select_top_events(priorities, surpluses))
            scores = log_frequencies[events, :-1] + rng.gumbel(size=(len(events), self.encoder.position_column))
            for other in self.bounds:
                if other.code < self.encoder.position_column:
                    is_full = (codes == other.code).sum(axis=1) >= other.maximum
                    scores[is_full[draws], other.code] = -np.inf
            has_replacement = np.isfinite(scores).any(axis=1)
            codes[draws[has_replacement], events[has_replacement]] = scores[has_replacement].argmax(axis=1)

    def _find_violations(self, codes: np.ndarray) -> np.ndarray:
        is_violation = np.zeros(len(codes), bool)
        for bound in self.bounds:
            counts = (codes == bound.code).sum(axis=1)
            is_violation |= (counts < bound.minimum) | (counts > bound.maximum)
        return is_violation

    def repair_inputs(self, inputs: np.ndarray, rng: np.random.Generator) -> None:
        """Update `inputs` (draws, rows, width) in place. The column of a counted activity becomes binary."""
        length, code_count = self.is_allowed.shape
        one_hot = inputs[:, -length:, self.encoder.columns[0]]
        drawn_codes = np.where(one_hot.any(axis=2), one_hot.argmax(axis=2), code_count - 1)
        flat_codes = (drawn_codes + code_count * np.arange(length)).ravel()
        frequencies = np.bincount(flat_codes, minlength=self.is_allowed.size).reshape(self.is_allowed.shape)
        log_frequencies = np.where(self.is_allowed, np.log(frequencies + FREQUENCY_SMOOTHING), -np.inf)
        codes = drawn_codes.copy()
        is_locked = self._enforce_minima(codes, log_frequencies, rng)
        for _ in range(MAX_REPAIR_PASS_COUNT):
            self._enforce_maxima(codes, is_locked, log_frequencies, rng)
            if not (is_violation := self._find_violations(codes)).any():
                break
        codes[is_violation] = self.fallback_codes
        counted_codes = [bound.code for bound in self.bounds if bound.code < code_count - 1]
        one_hot[..., counted_codes] = 0
        is_rewritten = (codes != drawn_codes) | np.isin(codes, counted_codes)
        one_hot[is_rewritten] = codes[is_rewritten, None] == np.arange(code_count - 1)
