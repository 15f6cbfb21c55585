"""Hill climbing for short rules under which a sample of prefixes has one decision."""

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from sennbench.baselines.explainers.precedent import settings
from sennbench.models import features
from sennbench.models.features import Among, CategoricalFeature, FactAt, Prefixes, Rule, TabularEncoder
from sennbench.models.features.edge_digits import count_edge_digits
from sennbench.models.utils import compute_wilson_lower_bound, pack_bits

MATCHES_PER_BATCH = 2**22  # prefixes × literals
CACHE_SIZE = 4096  # in rules

type Literals = tuple[int, ...]  # a rule, as columns of `RuleSearch.bitsets`
type Branches = Iterator[tuple[Literals, np.ndarray]]  # rules, each with the indices of the prefixes that reached it


def _list_literals(
    encoder: TabularEncoder, column: int, bin_sizes: np.ndarray, max_negation_count: int
) -> list[tuple[int, int, bool]]:
    """List (start bin, stop bin, is negated) for each category or side of a bin edge, and for a missing attribute."""
    feature = encoder.features[column]
    value_type = encoder.value_types[column]
    bin_count = value_type.bin_count
    category_count = value_type.frequent_count if isinstance(value_type, CategoricalFeature) else 0
    literals = [(code, code + 1, False) for code in range(category_count)]
    if not isinstance(value_type, CategoricalFeature):
        literals += [(0, stop, False) for stop in range(1, bin_count + 1)]
        literals += [(start, bin_count, False) for start in range(1, bin_count)]
    if isinstance(feature, FactAt) and feature.source == "attribute":
        literals.append((bin_count, bin_count + 1, False))
    negated_codes = np.argsort(-bin_sizes[:category_count], kind="stable")[:max_negation_count]
    return literals + [(code, code + 1, True) for code in negated_codes]


class _Rankings(NamedTuple):
    """The literals that improve a rule, the best first."""

    by_gain: np.ndarray  # for a rule that is still growing
    by_objective: np.ndarray  # for a finished rule
    is_precise: np.ndarray  # (literals + 1,): the rule reaches the target precision with that literal


def _count_extra_digits(value_type: features.EventFeature, start: int, stop: int) -> float:
    """Return the digits beyond the first of a numeric literal's threshold; 0 for any other literal."""
    if not isinstance(value_type, features.NumericFeature) or start == value_type.bin_count:
        return 0
    return max(0, count_edge_digits(value_type)[start or stop] - 1)


def _rank_improvements(scores: np.ndarray) -> np.ndarray:
    """Return the literals that score above the last of `scores`, which is the unchanged rule's."""
    improving = np.flatnonzero(scores[:-1] > scores[-1]).astype(np.int32)
    return improving[np.argsort(-scores[improving], kind="stable")]


def _extend_rule(rule: Literals, is_match: np.ndarray, indices: np.ndarray, ranked: np.ndarray) -> Branches:
    """Give each of the rows `indices` of `is_match` the first of the `ranked` literals that it satisfies, if any."""
    satisfied = np.ones((len(indices), len(ranked) + 1), bool)  # the last column stands for no literal
    satisfied[:, :-1] = is_match.take(indices, axis=0).take(ranked, axis=1)
    ranks = satisfied.argmax(axis=1)
    for rank in set(ranks.tolist()):
        yield (*rule, *ranked[rank : rank + 1].tolist()), indices[ranks == rank]


class RuleSearch:
    """Stores each literal's matches as a bitset, so that a few array operations score every extension of a rule.

    Literal i holds if the bin in `columns[i]` is in [`starts[i]`, `stops[i]`) or, if `is_negated[i]`, outside it.
    """

    def __init__(
        self,
        encoder: TabularEncoder,
        sample: Prefixes,
        decisions: np.ndarray,
        weights: np.ndarray,
        max_negation_count: int,
    ) -> None:
        self.encoder = encoder
        # In this order the 64 prefixes of a word mostly share their age, so they can share a weight.
        # They also share their decision and last activity, so that a rule's matches lie in few words.
        order = np.lexsort((sample.ends, sample.last_activity_codes, decisions))
        sample = sample[order]
        word_indices = np.arange(len(order)) // 64
        mean_weights = np.bincount(word_indices, weights[order]) / np.bincount(word_indices)
        # Multiples of 1/64 make sums exact in any order.
        self.word_weights = (np.ceil(mean_weights * weights.sum() / (weights @ weights) * 64) / 64).astype(np.float32)
        literals = []
        bitsets = []
        digit_counts = []
        for column, (feature, value_type) in enumerate(zip(encoder.features, encoder.value_types, strict=True)):
            bins = value_type.to_bins(feature.compute_values(sample))
            bin_sizes = np.bincount(bins, minlength=value_type.bin_count + 1)
            for start, stop, is_negated in _list_literals(encoder, column, bin_sizes, max_negation_count):
                if 0 < bin_sizes[start:stop].sum() < len(sample):
                    literals.append((column, start, stop, is_negated))
                    digit_counts.append(_count_extra_digits(value_type, start, stop))
                    bitsets.append(pack_bits(((bins >= start) & (bins < stop)) ^ is_negated))
        self.columns, self.starts, self.stops, negations = np.array(literals, np.int16).reshape(-1, 4).T.copy()
        self.digit_penalties = settings.DIGIT_PENALTY * np.array(digit_counts)
        self.is_negated = negations.astype(bool)
        bitsets.append(pack_bits(np.ones(len(sample), bool)))  # the empty rule's
        self.bitsets = np.column_stack(bitsets)  # (words, literals + 1)
        self._get_decision_bitset = cache(lambda decision: pack_bits(decisions[order] == decision))
        self._get_rankings = lru_cache(CACHE_SIZE)(self._rank_extensions)
        self._get_rule = lru_cache(CACHE_SIZE)(self._build_rule)

    def _match_literals(self, bins: np.ndarray) -> np.ndarray:
        """Map `bins` (prefixes, features) to a mask (prefixes, literals)."""
        values = bins.take(self.columns, axis=1)
        return ((values >= self.starts) & (values < self.stops)) ^ self.is_negated

    def _build_rule(self, literals: frozenset[int]) -> Rule:
        conditions = []
        for column in {self.columns[literal] for literal in literals}:
            group = [literal for literal in literals if self.columns[literal] == column]
            feature = self.encoder.features[column]
            if positive := [literal for literal in group if not self.is_negated[literal]]:
                bin_range = (int(self.starts[positive].max()), int(self.stops[positive].min()))
                conditions.append(features.make_bin_condition(feature, self.encoder.schema, *bin_range))
            else:
                names = map(self.encoder.value_types[column].to_json_value, sorted({*self.starts[group]}))
                conditions.append(Among(feature, tuple(names), negated=True))
        return Rule.from_conditions(conditions)

    def _sum_weights(self, bitset: np.ndarray) -> np.ndarray:
        """Return, per literal, the total weight of the prefixes in `bitset` that satisfy it."""
        word_indices = bitset.nonzero()[0]
        intersections = self.bitsets[word_indices]
        intersections &= bitset[word_indices, None]
        return (self.word_weights[word_indices] @ np.bitwise_count(intersections).astype(np.float32)).astype(float)

    def _rank_extensions(self, rule: frozenset[int], decision: int) -> _Rankings:
        """Score `rule` with each literal added. No score depends on the explained prefix, so the result is cached."""
        matches = np.bitwise_and.reduce(self.bitsets[:, [*rule, -1]], axis=1)
        is_agreeing = self._get_decision_bitset(decision)
        agreeing = self._sum_weights(matches & is_agreeing)  # the last element is for the unchanged rule
        disagreeing = self._sum_weights(matches & ~is_agreeing)
        bounds = np.maximum(compute_wilson_lower_bound(agreeing, disagreeing, settings.Z_SCORE), 1e-9)
        penalties = np.full(len(self.encoder.features), settings.CONDITION_PENALTY)
        penalties[self.columns[list(rule)]] = 0
        objectives = np.minimum(bounds, settings.TARGET_PRECISION) + settings.COVERAGE_WEIGHT * np.log(agreeing + 1e-9)
        objectives += settings.EXACTNESS_BONUS * (disagreeing == 0)
        objectives[:-1] -= penalties[self.columns] + self.digit_penalties
        if not rule and disagreeing[-1]:
            objectives[-1] = -np.inf  # the empty rule asserts that the model never decides otherwise
        gains = np.sqrt(agreeing) * np.log(bounds / bounds[-1])
        is_precise = bounds >= settings.TARGET_PRECISION
        growth_scores = np.where(is_precise, gains.max() + 1 + objectives, gains)
        return _Rankings(_rank_improvements(growth_scores), _rank_improvements(objectives), is_precise)

    def _grow_rule(self, rule: Literals, is_match: np.ndarray, indices: np.ndarray, decision: int) -> Branches:
        """Add the literal with the largest gain, until the target precision is reached or no literal gains."""
        rankings = self._get_rankings(frozenset(rule), decision)
        for grown, group in _extend_rule(rule, is_match, indices, rankings.by_gain):
            if len(grown) in (len(rule), settings.MAX_LITERALS) or rankings.is_precise[grown[-1]]:
                yield grown, group
            else:
                yield from self._grow_rule(grown, is_match, group, decision)

    def _revise_rule(
        self, rule: Literals, is_match: np.ndarray, indices: np.ndarray, decision: int, step_count: int
    ) -> Branches:
        """Replace each literal in turn by the best one given the others, or by none: it was selected before them."""
        if not step_count:
            yield rule, indices
            return
        ranked = self._get_rankings(frozenset(rule[1:]), decision).by_objective
        for revised, group in _extend_rule(rule[1:], is_match, indices, ranked):
            yield from self._revise_rule(revised, is_match, group, decision, step_count - 1)

    def find_rules(self, bins: np.ndarray, decision: int) -> Iterator[tuple[Rule, np.ndarray]]:
        """Yield rules for `bins` (prefixes, features) of one `decision`, each with indices that it explains.

        Each prefix gets the rule that it would get alone; prefixes that take the same steps share the computation.
        """
        batch_size = 1 + MATCHES_PER_BATCH // self.bitsets.shape[1]
        for start in range(0, len(bins), batch_size):
            is_match = self._match_literals(bins[start : start + batch_size])
            for grown, group in self._grow_rule((), is_match, np.arange(len(is_match)), decision):
                for literals, indices in self._revise_rule(grown, is_match, group, decision, len(grown)):
                    yield self._get_rule(frozenset(literals)), start + indices
