"""Categorical event features."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from sennbench.models.data import AttributeColumn
from sennbench.models.features.types.base import EventFeature
from sennbench.models.utils import ParameterError, stored

MAX_FREQUENT_CATEGORIES = 50
MIN_FREQUENT_EVENT_COUNT = 5
MAX_CATEGORIES = 10_000
OTHER_CATEGORY = "(other)"


@dataclass(frozen=True)
class CategoricalFeature(EventFeature):
    """A model distinguishes the first `frequent_count` names. Rare and unseen ones share one input and one bin."""

    names: tuple[Any, ...] = stored("names", ())
    frequent_count: int = stored("common", 0)
    fitted_count: int | None = field(default=None, compare=False, kw_only=True)  # of `names`, if unseen ones follow

    has_binary_inputs: ClassVar[bool] = True

    @classmethod
    def fit(cls, column: AttributeColumn, training_indices: np.ndarray, is_excluded: np.ndarray | None = None) -> Self:
        """The categories in the mask `is_excluded` (categories,) are treated as unseen."""
        values = column.values[training_indices]
        counts = np.bincount(values[~np.isnan(values)].astype(int), minlength=len(column.categories))
        order = sorted(np.flatnonzero(counts), key=lambda code: (-counts[code], column.categories[code]))
        if len(order) > MAX_CATEGORIES:
            problem = f"has {len(order):,} different values, and the limit is {MAX_CATEGORIES:,}; it looks like an id"
            raise ParameterError("attributes", column.attribute.name, f"{problem}, from which nothing can be learned")
        if is_excluded is not None:
            order = [code for code in order if not is_excluded[code]]
        frequent_count = min(MAX_FREQUENT_CATEGORIES, int((counts[order] >= MIN_FREQUENT_EVENT_COUNT).sum()))
        names = tuple(column.categories[code] for code in order)
        return cls("attribute", column.attribute.name, column.attribute.scope == "case", names, frequent_count)

    @cached_property
    def code_by_name(self) -> dict[Any, int]:
        return {name: code for code, name in enumerate(self.names)}

    def read_column(self, column: AttributeColumn) -> tuple[Self, np.ndarray]:
        column = column.to_categorical()
        normalize = column.attribute.normalize_category
        code_by_key = {normalize(name): code for code, name in enumerate(self.names)}
        unseen = [name for name in column.categories if normalize(name) not in code_by_key]
        code_by_key |= {normalize(name): code for code, name in enumerate(unseen, len(self.names))}
        codes = np.array([*(code_by_key[normalize(name)] for name in column.categories), np.nan])
        extended = replace(self, names=(*self.names, *unseen), fitted_count=len(self.names[: self.fitted_count]))
        return extended, codes[np.nan_to_num(column.values, nan=-1).astype(int)]

    def drop_unseen_values(self) -> Self:
        return replace(self, names=self.names[: self.fitted_count], fitted_count=None)

    def quantize(self, values: np.ndarray) -> np.ndarray:
        return values if self.fitted_count is None else np.minimum(values, self.fitted_count)

    @property
    def bin_count(self) -> int:
        return self.frequent_count + 1

    def to_bins(self, values: np.ndarray) -> np.ndarray:
        return np.fmin(np.minimum(values, self.frequent_count), self.bin_count).astype(np.int16)

    @property
    def width(self) -> int:
        return self.bin_count

    def encode(self, values: np.ndarray, inputs: np.ndarray) -> None:
        bins = self.to_bins(values)
        rows = np.flatnonzero(bins < self.width)
        inputs[rows, bins[rows]] = 1

    def decode(self, inputs: np.ndarray) -> np.ndarray:
        return np.where(inputs.any(axis=1), inputs.argmax(axis=1), np.nan)

    def to_json_value(self, value: float) -> Any:
        return self.names[int(value)] if value < len(self.names) else OTHER_CATEGORY


class ActivityFeature(CategoricalFeature):
    """The activity. As in the paper, an unseen one is encoded as all zeros."""

    @property
    def width(self) -> int:
        return self.frequent_count

    def decode(self, inputs: np.ndarray) -> np.ndarray:
        return np.where(inputs.any(axis=1), inputs.argmax(axis=1), self.frequent_count).astype(float)


@dataclass(frozen=True)
class ChangeIndicatorFeature(CategoricalFeature):
    """Whether an event changed an attribute's value."""

    names: tuple[Any, ...] = stored("names", (False, True))
    frequent_count: int = stored("common", 2)

    bin_count = 2
    width = 1

    @property
    def label(self) -> str:
        return f"{self.name} changed"

    def encode(self, values: np.ndarray, inputs: np.ndarray) -> None:
        inputs[:, 0] = values

    def decode(self, inputs: np.ndarray) -> np.ndarray:
        return (inputs[:, 0] > 0.5).astype(float)
