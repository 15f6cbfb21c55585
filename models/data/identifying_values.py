"""Detection of the values that a model must not store: case ids and dates."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
lazy import pandas as pd

from sennbench.models.data.attributes import AttributeColumn
from sennbench.models.data.date_detection import DATE_PATTERN, contains_date_numbers
from sennbench.models.data.event_log import Log

MIN_SHARED_CASE_COUNT = 5  # a category of that many cases equals a short case id, such as 3, only by coincidence
_MIN_ID_FRACTION = 0.8
_MIN_SINGLE_CASE_FRACTION = 0.8  # of the categories of a column of ids, such as invoice numbers
_MIN_DISTINCTIVE_NUMBER = 10_000
_MAX_ID_TOKEN_COUNT = 12
_TOKEN = re.compile(r"\d+|[^\W\d_]+")
_DISTINCTIVE_ID = re.compile(r".{5,}|(?=.*\d)(?=.*\D).{3,}", re.DOTALL)


def _parse_numbers(texts: pd.Series) -> np.ndarray:
    return pd.to_numeric(texts, errors="coerce").to_numpy(float, na_value=np.nan)


@dataclass(frozen=True, eq=False)
class IdentifyingValueDetector:
    log: Log

    @cached_property
    def _case_ids(self) -> set[str]:
        return {case_id.lower() for case_id in self.log.case_ids.tolist()}

    @cached_property
    def _case_numbers(self) -> np.ndarray:
        """(cases,) the last digits of each case id; NaN if it has none."""
        return _parse_numbers(pd.Series(self.log.case_ids, dtype=str).str.extract(r"(\d+)\D*$", expand=False))

    def _find_case_id(self, text: str) -> str | None:
        """Return a substring of whole tokens that is a case id, and is too distinctive to be one by coincidence."""
        tokens = list(_TOKEN.finditer(text))
        for index, first in enumerate(tokens):
            for last in tokens[index : index + _MAX_ID_TOKEN_COUNT]:
                for start in (first.start(), max(first.start() - 1, 0)):  # an id may have a prefix such as #
                    candidate = text[start : last.end()]
                    if candidate.lower() in self._case_ids and _DISTINCTIVE_ID.fullmatch(candidate):
                        return candidate
        return text if text.lower() in self._case_ids and _DISTINCTIVE_ID.fullmatch(text) else None

    def is_identifying(self, text: str) -> bool:
        """Return whether `text` contains a date or a distinctive case id."""
        return bool(DATE_PATTERN.search(text) or self._find_case_id(text))

    def redact(self, text: str) -> str:
        """Replace each date and each distinctive case id in `text` with an asterisk."""
        while (case_id := self._find_case_id(text)) and case_id.strip("*"):
            text = text.replace(case_id, "*")
        return DATE_PATTERN.sub("*", text)

    def has_identifying_numbers(self, column: AttributeColumn) -> bool:
        """Return whether a numeric column holds dates, or the numbers of its own cases or of other cases."""
        if contains_date_numbers(column.attribute.name, column.values, self.log.timestamps):
            return True
        is_present = ~np.isnan(column.values)
        unique = np.unique(column.values[is_present])
        if not len(unique):
            return False
        is_own_id = (column.values == self._case_numbers[self.log.event_case_indices])[is_present]
        is_any_id = np.isin(unique, self._case_numbers) & (unique >= _MIN_DISTINCTIVE_NUMBER)
        return bool(max(is_own_id.mean(), is_any_id.mean()) >= _MIN_ID_FRACTION)

    def find_identifying_categories(self, column: AttributeColumn) -> np.ndarray:
        """Return a mask (categories,) of those that contain a date or a case id, or are another id of one case."""
        category_count = len(column.categories)
        if not category_count:
            return np.zeros(0, bool)
        is_present = ~np.isnan(column.values)
        pairs = self.log.event_case_indices[is_present] * category_count + column.values[is_present].astype(np.int64)
        case_counts = np.bincount(pd.unique(pairs) % category_count, minlength=category_count)
        is_single_case = case_counts == 1
        is_id_column = is_single_case.sum() >= _MIN_SINGLE_CASE_FRACTION * np.count_nonzero(case_counts)
        mask = (case_counts == 0) | (is_single_case & is_id_column)
        numbers = _parse_numbers(pd.Series(column.categories, dtype=str))
        if contains_date_numbers(column.attribute.name, numbers, self.log.timestamps):
            mask |= ~np.isnan(numbers)
        for code in np.flatnonzero(~mask):
            name = column.categories[code]
            is_rare_id = case_counts[code] < MIN_SHARED_CASE_COUNT and name.lower() in self._case_ids
            mask[code] = is_rare_id or self.is_identifying(name)
        return mask
