"""The rest of a case's path, given that it has another event: a list of rules, each with its likeliest paths."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sennbench.models.explainers.reference_data import RuleMatcher
from sennbench.models.features import Prefixes, Rule, Schema
from sennbench.models.utils import deserialize, serialize, stored

ALTERNATIVE_COUNT = 3


@dataclass(frozen=True, kw_only=True)
class PathRule:
    rule: Rule = field(default_factory=Rule)
    paths: tuple[tuple[int, ...], ...] = stored("paths")  # activity codes: the answer, then its alternatives
    probabilities: tuple[float, ...] = stored("probabilities")  # that exactly this path follows
    case_count: int = stored("cases")  # of the training cases that met the rule and had another event
    hit_rate: float = stored("share")  # the weighted fraction of them that took exactly the first path
    similarity: float = stored("similarity")  # the mean similarity of their paths to the first


@dataclass(frozen=True, eq=False)
class PathModel:
    rules: tuple[PathRule, ...]  # disjoint but for the last, which is empty and answers after an unseen activity

    def find_rules(self, prefixes: Prefixes) -> np.ndarray:
        """Return the index (prefixes,) of each prefix's rule."""
        matcher = RuleMatcher(prefixes)
        indices = np.full(len(prefixes), len(self.rules) - 1)
        for index, path_rule in enumerate(self.rules[:-1]):
            indices[matcher.find_matches(path_rule.rule)] = index
        return indices

    def to_json(self, schema: Schema) -> list[dict[str, Any]]:
        return [serialize(path_rule) | {"rule": path_rule.rule.to_json(schema)} for path_rule in self.rules]

    @classmethod
    def from_json(cls, rows: list[dict[str, Any]], schema: Schema) -> PathModel:
        return cls(tuple(replace(deserialize(PathRule, row), rule=Rule.from_json(row["rule"], schema)) for row in rows))
