"""The states of the semi-Markov model: variable-length contexts of a prefix."""

from dataclasses import dataclass

import numpy as np

from sennbench.models.features import FactAt, Prefixes
from sennbench.models.utils import stored

MIN_VISIT_COUNT = 75  # of a context, for it to be a state; the rarer ones share the state of a shorter context
AGE_BIN_COUNT = 5
FIELD_BITS = 15  # a key has four fields: the last activity, the stratum, the activity before, and the age
CONTEXT_SHIFTS = tuple(FIELD_BITS * field_count for field_count in (3, 2, 1, 0))  # from the shortest context


def _compute_keys(prefixes: Prefixes, strata: np.ndarray, age_edges: np.ndarray) -> np.ndarray:
    previous_codes = np.nan_to_num(FactAt("activity", -2).compute_values(prefixes) + 1).astype(np.int64)
    age_bins = np.searchsorted(age_edges, FactAt("since_start").compute_values(prefixes))
    fields = (prefixes.last_activity_codes, strata.astype(np.int64), previous_codes, age_bins)
    return sum(
        np.minimum(field, 2**FIELD_BITS - 1) << shift for field, shift in zip(fields, CONTEXT_SHIFTS, strict=True)
    )


@dataclass(frozen=True, eq=False)
class StateMap:
    age_edges: np.ndarray = stored("age_edges")  # seconds
    keys: np.ndarray = stored("keys")  # (contexts,) ascending
    states: np.ndarray = stored("states")  # (contexts,)

    @classmethod
    def fit(cls, prefixes: Prefixes, strata: np.ndarray) -> StateMap:
        ages = FactAt("since_start").compute_values(prefixes)
        quantiles = np.quantile(ages, np.arange(1, AGE_BIN_COUNT) / AGE_BIN_COUNT)
        age_edges = prefixes.schema.age_type.quantize(quantiles)
        keys, visit_counts = np.unique(_compute_keys(prefixes, strata, age_edges), return_counts=True)
        states = np.zeros(len(keys), np.int64)
        for shift in CONTEXT_SHIFTS:
            contexts = np.unique(keys >> shift, return_inverse=True)[1]
            is_state = (np.bincount(contexts, visit_counts)[contexts] >= MIN_VISIT_COUNT) | (shift == CONTEXT_SHIFTS[0])
            states = np.where(is_state, states.max() + 1 + contexts, states)
        return cls(age_edges, keys, np.unique(states, return_inverse=True)[1].astype(np.int32))

    def get_activity_codes(self) -> np.ndarray:
        """Return the last activity (states,) of each state."""
        codes = np.zeros(self.states.max() + 1, np.int64)
        codes[self.states] = self.keys >> CONTEXT_SHIFTS[0]
        return codes

    def find_states(self, prefixes: Prefixes, strata: np.ndarray) -> np.ndarray:
        """Return the state of the known context that shares the most leading fields; -1 after an unseen activity."""
        keys = _compute_keys(prefixes, strata, self.age_edges)
        right = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        left = np.maximum(right - 1, 0)
        nearest = np.where(self.keys[left] ^ keys < self.keys[right] ^ keys, left, right)
        return np.where((self.keys[nearest] ^ keys) >> CONTEXT_SHIFTS[0] == 0, self.states[nearest], -1).astype(
            np.int64
        )
