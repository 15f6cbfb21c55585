"""The columns of a log besides the case, the activity and the timestamp."""

import re
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from sennbench.models.data.names import normalize_name
from sennbench.models.utils import stored

type AttributeKind = Literal["category", "number"]
_ID_NAME = re.compile(r"(?:^|[\W_])(?i:id|[ug]uid|token|hash)s?$|[a-z](?:Id|ID)s?$")
# One token with a digit and a capital letter after a lower-case one, as in 005Zz000009kLmN; or a long one with digits.
_ID_VALUE = re.compile(r"(?=.*\d)(?=.*[a-z].*[A-Z])[A-Za-z\d]{5,}|(?=(?:.*\d){3})[A-Za-z\d]{12,}")


@dataclass(frozen=True)
class Attribute:
    name: str = stored("name")
    scope: Literal["event", "case"] = stored("scope")  # a case attribute is known from the case's first event
    kind: AttributeKind = stored("kind")

    def normalize_category(self, category: str) -> str:
        """Return a key that is equal for the spellings of one category. Identifiers are case-sensitive."""
        return category if _ID_NAME.search(self.name) or _ID_VALUE.fullmatch(category) else normalize_name(category)


@dataclass(frozen=True)
class AttributeParseOptions(Attribute):
    """How an attribute of the training log was parsed, so that running cases are parsed identically."""

    decimal_mark: str | None = stored("decimal_mark", None)
    is_recorded_late: bool = stored("comes_later", False)  # the first event of most cases has no value
    is_confirmed: bool | None = stored("known", None)  # NAME:known: the user confirms that it is free of leakage


@dataclass(frozen=True, eq=False)
class AttributeColumn:
    """One attribute's value at each event of a log. A case attribute is repeated at every event of its case."""

    attribute: Attribute
    values: np.ndarray  # (events,) float64: the number, or an index into `categories`; NaN if missing
    categories: tuple[str, ...] = ()

    def to_categorical(self) -> AttributeColumn:
        """Return this column with a category for each distinct number, if it is numeric."""
        if self.attribute.kind == "category":
            return self
        is_missing = np.isnan(self.values)
        numbers = np.unique(self.values[~is_missing])
        codes = np.where(is_missing, np.nan, np.searchsorted(numbers, self.values))
        categories = tuple(repr(number).removesuffix(".0") for number in numbers.tolist())
        return AttributeColumn(replace(self.attribute, kind="category"), codes, categories)
