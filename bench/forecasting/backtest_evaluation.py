"""The interface of the scored forecasts of a backtest, whatever was forecast."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from sennbench.forecasting.holdout import Z_SCORE
from sennbench.presentation.formatting import format_count

MIN_RELIABLE_CASE_COUNT = 100


class MetricScore(NamedTuple):
    value: float = np.nan
    baseline: float = np.nan
    cases: int = 0  # that `value` covers


class CutoffEvaluation(Protocol):
    """The forecasts of one cutoff, or of all cutoffs pooled."""

    @property
    def subject(self) -> str:
        """What was forecast, for a title."""

    @property
    def method(self) -> tuple[str, ...]:
        """Sentences that say what was forecast, and what the baseline is."""

    @property
    def scores(self) -> dict[str, MetricScore]: ...

    @property
    def counts(self) -> dict[str, int]:
        """The numbers of forecasts, by title."""

    @property
    def unknown_count(self) -> int:
        """The number of forecasts whose outcome the log does not show yet."""

    def list_caveats(self) -> list[str]: ...

    def pool(self, parts: Sequence[Any]) -> CutoffEvaluation:
        """Return the union of `parts`, which are of this class."""


class CaseEvaluation:
    """The counts and caveats of an evaluation that has a forecast for each open case."""

    @property
    def truth(self) -> pd.DataFrame:
        """A row per case and as-of time, with the masks `is_forecast` and `is_unknown`, and a `label` or NaN."""
        raise NotImplementedError

    @property
    def forecast_count(self) -> int:
        return int(self.truth["is_forecast"].sum())

    @property
    def scored_count(self) -> int:
        return int((self.truth["is_forecast"] & self.truth["label"].notna()).sum())

    @property
    def unknown_count(self) -> int:
        return int(self.truth["is_unknown"].sum())

    @property
    def counts(self) -> dict[str, int]:
        return {
            "Open cases forecast": self.forecast_count,
            "Scored": self.scored_count,
            "Outcome unknown": self.unknown_count,
        }

    def list_caveats(self) -> list[str]:
        caveats = []
        if self.unknown_count:
            caveats.append(
                f"The outcome is still unknown for {self.unknown_count:,} of "
                f"{format_count(self.forecast_count, 'forecast')}. These are not scored, which leaves out slow cases. "
                "An earlier cutoff has fewer."
            )
        if not self.scored_count:
            caveats.append("No open case has a known outcome. Choose another cutoff.")
        elif self.scored_count < MIN_RELIABLE_CASE_COUNT:
            caveats.append(
                f"With only {format_count(self.scored_count, 'scored forecast')}, a difference can be chance."
            )
        return caveats


def is_significant_gain(gains: pd.Series, cases: pd.Series) -> bool:
    """Test whether the mean gain is positive. A case can be open at several as-of times, so cases are clusters."""
    deviations = (gains - gains.mean()).groupby(cases).sum()
    return bool(gains.sum() > Z_SCORE * np.sqrt((deviations**2).sum()))
