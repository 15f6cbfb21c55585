"""The sampled search for a sufficient feature mask: grow it until it passes, prune it, and certify it.

Guarantee: with probability at least 1 - ALPHA, a certified mask has a true agreement of DELTA under both complements.
Growing and pruning reuse their draws and prove nothing; only a certification, on fresh draws, accepts. The j-th has a
false acceptance rate of at most ALPHA / 2^j, and these sum to less than ALPHA. An insufficient mask must pass under
the complement for which it is insufficient, so testing two complements needs no further correction.
"""

import itertools
import math
from collections.abc import Callable
from functools import cache, cached_property

import numpy as np
lazy from scipy.special import bdtr

from sennbench.models.explainers.base import DELTA, Instance, Subject

ALPHA = 0.01
MAX_FLIP_COUNT = 2  # per complement in a certification; a flip is a draw that changes the decision
INITIAL_DRAW_COUNT = 32  # per complement
RANKING_DRAW_COUNT = 16
MAX_SEARCH_FLIP_RATE = 0.004  # stricter than a certification, so that most certifications succeed
MAX_PRUNING_ROUNDS = 8  # after this many failed certifications the mask only grows
ABLATED_MASK_SIZES = range(5, 100)  # for a larger mask, ablating each feature costs too much
ELEMENTS_PER_BATCH = 2**22

type Ranking = Callable[[np.ndarray], np.ndarray]  # the current mask -> all flat indices, most important first


class BudgetExceededError(Exception):
    """The search would exceed `Subject.cost_budget`."""


@cache
def compute_certification_size(attempt: int, max_flip_count: int = MAX_FLIP_COUNT) -> int:
    """Return the fewest draws at which an agreement of DELTA passes with probability at most ALPHA / 2^`attempt`."""
    return next(n for n in itertools.count(max_flip_count) if bdtr(max_flip_count, n, 1 - DELTA) <= ALPHA / 2**attempt)


def is_certified(is_flip: np.ndarray, max_flip_count: int = MAX_FLIP_COUNT) -> bool:
    """Return whether `is_flip` (draws, complements) passes a certification."""
    return bool(is_flip.sum(axis=0).max() <= max_flip_count)


def rank_by_score(scores: np.ndarray) -> Ranking:
    """Rank by descending score. Ties go to the later event."""
    order = scores.size - 1 - np.argsort(-scores.ravel()[::-1], kind="stable")
    return lambda _: order


class MaskSearch:
    """The state of one instance's search. Its masks are feature masks (length, features)."""

    def __init__(self, subject: Subject, instance: Instance, rng: np.random.Generator) -> None:
        self.subject = subject
        self.instance = instance
        self.rng = rng
        self.mask = np.zeros((instance.length, len(subject.encoding.schema.features)), bool)  # the current candidate
        self.certification_count = 0
        self.remaining_budget = subject.cost_budget or math.inf  # estimated, not timed, to stay deterministic

    def _check_budget(self, input_count: int) -> float:
        """Return the cost of evaluating `input_count` inputs. Call it before allocating them."""
        if (cost := self.subject.predictor.estimate_cost(input_count, self.instance.length)) > self.remaining_budget:
            raise BudgetExceededError
        return cost

    def charge_budget(self, input_count: int) -> None:
        self.remaining_budget -= self._check_budget(input_count)

    @cached_property
    def _search_draws(self) -> np.ndarray:
        return self.sample_draws(INITIAL_DRAW_COUNT)

    def sample_draws(self, count: int) -> np.ndarray:
        """Return (2 × count, length, width) with every feature free; `uniform` and `observed` alternate."""
        self._check_budget(2 * count)
        draw_indices, rows = np.indices((2 * count, self.instance.length))
        return self.subject.complements.sample_events(rows + 1, draw_indices % 2 == 1, self.rng)

    def start_certification(self, max_flip_count: int = MAX_FLIP_COUNT) -> int:
        """Count a certification attempt, and return the number of draws that it needs per complement."""
        self.certification_count += 1
        return compute_certification_size(self.certification_count, max_flip_count)

    def _compute_logits(self, masks: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """Return (masks, draws, decisions)."""
        self.charge_budget(len(masks) * len(draws))
        inputs = np.where(self.subject.encoding.cells_of(masks)[:, None], self.instance.events, draws)
        return self.subject.predictor.logits(inputs.reshape(-1, *draws.shape[1:])).reshape(len(masks), len(draws), -1)

    def find_flips(self, mask: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """Return whether each of `draws` changes the decision."""
        return self._compute_logits(mask[None], draws)[0].argmax(1) != self.instance.predicted

    def score_masks(self, masks: np.ndarray) -> np.ndarray:
        """Return (masks,) a smooth surrogate of the agreement: the mean sigmoid of the decision's margin."""
        draws = self._search_draws[:RANKING_DRAW_COUNT]
        batch_size = max(1, ELEMENTS_PER_BATCH // draws.size)
        scores = []
        for start in range(0, len(masks), batch_size):
            logits = self._compute_logits(masks[start : start + batch_size], draws)
            margins = logits[..., self.instance.predicted] - np.delete(logits, self.instance.predicted, 2).max(2)
            scores.append((1 + np.tanh(2 * margins)).mean(1) / 2)
        return np.concatenate(scores)

    def score_toggles(self, mask: np.ndarray, flat_indices: np.ndarray) -> np.ndarray:
        """Return the score of `mask` with each of `flat_indices` toggled in turn."""
        self._check_budget(len(flat_indices))
        masks = np.tile(mask.ravel(), (len(flat_indices), 1))
        masks[np.arange(len(flat_indices)), flat_indices] ^= True
        return self.score_masks(masks.reshape(-1, *mask.shape))

    def _is_passing(self) -> bool:
        """Test the search draws in growing batches, known flips first, so that a poor mask is rejected cheaply."""
        flip_allowance = MAX_SEARCH_FLIP_RATE * len(self._search_draws)
        batch = slice(0, max(16, 256 // self.instance.length))
        while batch.start < len(self._search_draws) and flip_allowance >= 0 and not self.mask.all():
            flip_allowance -= self.find_flips(self.mask, self._search_draws[batch]).sum()
            batch = slice(batch.stop, 4 * batch.stop)
        return flip_allowance >= 0

    def _certify_mask(self) -> bool:
        draws = self.sample_draws(self.start_certification())
        is_flip = self.find_flips(self.mask, draws)
        if is_certified(is_flip.reshape(-1, 2)):
            return True
        self._search_draws = np.concatenate([draws[is_flip], self._search_draws, draws[~is_flip]])
        return False

    def _grow_mask(self, ranking: Ranking) -> None:
        is_known_to_fail = self.certification_count > 0
        while is_known_to_fail or not self._is_passing():
            order = ranking(self.mask)
            self.mask.flat[order[~self.mask.flat[order]][: max(1, int(self.mask.sum()) // 4)]] = True
            is_known_to_fail = False

    def _prune_mask(self, flat_indices: np.ndarray) -> None:
        """Remove as many of `flat_indices` as possible, in order, by recursive bisection."""
        if len(flat_indices) == 1 or len(flat_indices) > 3:
            self.mask.flat[flat_indices] = False
            if self._is_passing():
                return
            self.mask.flat[flat_indices] = True
        if len(flat_indices) > 1:
            for half in np.array_split(flat_indices, 2):
                self._prune_mask(half)

    def _get_pruning_order(self, ranking: Ranking) -> np.ndarray:
        """Return the kept indices, least important first. In a large mask the order decides how many remain."""
        order = ranking(self.mask)
        kept = order[self.mask.flat[order]][::-1]
        if len(kept) not in ABLATED_MASK_SIZES:
            return kept
        return kept[np.argsort(-self.score_toggles(self.mask, kept), kind="stable")]

    def find_mask(self, ranking: Ranking) -> np.ndarray:
        """Return a certified mask, starting from `self.mask`. A full mask leaves nothing to sample."""
        while True:
            self._grow_mask(ranking)
            if self.certification_count < MAX_PRUNING_ROUNDS:
                self._prune_mask(self._get_pruning_order(ranking))
            if self.mask.all() or self._certify_mask():
                return self.mask
