"""The result of `bench check`, as text and as a table."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
lazy from tabulate import tabulate

from sennbench.forecasting.metric_text import format_metric, get_metric_text
from sennbench.forecasting.model_age import ModelAge
from sennbench.presentation.escaping import escape_for_terminal
from sennbench.presentation.formatting import format_count

MAX_LISTED_ACTIVITIES = 10


class MetricCheck(NamedTuple):
    question: str | None  # None for a metric of the log
    metric: str
    value: float = np.nan
    baseline: float = np.nan
    at_training: float = np.nan
    cases: int = 0  # that `value` covers; a case that was open at several as-of times counts at each
    is_worse: bool | None = None  # None if it was not tested

    def describe(self) -> str:
        value, reference = (format_metric(self.metric, number) for number in (self.value, self.at_training))
        task = f" ({self.question})" if self.question else ""
        return f"{get_metric_text(self.metric).title}{task} is {value}, against {reference} at training."


@dataclass(frozen=True, repr=False)
class CheckResult:
    model_age: ModelAge
    new_event_count: int
    unseen_activities: dict[str, int]  # event counts, the highest first
    checks: tuple[MetricCheck, ...] = ()
    notes: tuple[str, ...] = ()
    mismatch: str = ""  # the evidence that the log is of another process

    @property
    def reasons(self) -> list[str]:
        """Why the model is stale."""
        if self.mismatch:
            return [f"It was trained on another process: {self.mismatch}."]
        return [check.describe() for check in self.checks if check.is_worse]

    @property
    def is_stale(self) -> bool:
        return bool(self.reasons)

    def to_frame(self) -> pd.DataFrame:
        """Return a row per question and metric, after one for the number of events since training."""
        first = MetricCheck(None, "new_events", self.new_event_count)
        table = pd.DataFrame([first, *self.checks]).astype({"question": "str", "value": float, "is_worse": "boolean"})
        unseen = [list(self.unseen_activities)] * len(table)
        return self.model_age.add_column(table.assign(unseen_activities=unseen, is_stale=self.is_stale))

    def _format_verdict(self) -> list[str]:
        if self.is_stale:
            return ["The model is stale. Train it again.", *(f"  {reason}" for reason in self.reasons)]
        if not self.new_event_count:
            return ["There is nothing to check: the log has no event after the model's last day of training."]
        is_scored = any(check.question and check.is_worse is not None for check in self.checks)
        return [
            "There is no sign that the model is stale."
            if is_scored
            else "It cannot be said yet whether the model is stale."
        ]

    def _format_table(self, checks: list[MetricCheck]) -> list[str]:
        rows = [
            [
                get_metric_text(check.metric).title,
                *(format_metric(check.metric, value) for value in (check.value, check.baseline, check.at_training)),
                f"{check.cases:,}",
                {True: "worse", False: "passed", None: ""}[check.is_worse],
            ]
            for check in checks
        ]
        headers = [
            escape_for_terminal(checks[0].question or "The log"),
            "Since training",
            "Baseline",
            "At training",
            "Cases",
            "Test",
        ]
        alignments = ("left", "right", "right", "right", "right", "left")
        return ["", *tabulate(rows, headers, "plain", disable_numparse=True, colalign=alignments).split("\n")]

    def __repr__(self) -> str:
        lines = [*self._format_verdict(), *self.notes]
        noun = "event" if self.model_age.days is None else "later event"
        lines.append(f"{self.model_age} The log has {format_count(self.new_event_count, noun)}.")
        for question in dict.fromkeys(check.question for check in self.checks):
            lines += self._format_table([check for check in self.checks if check.question == question])
        if counts := list(self.unseen_activities.items()):
            lines += ["", "Activities that the model has never seen, with their events"]
            lines += [f"  {count:>7,}  {name}" for name, count in counts[:MAX_LISTED_ACTIVITIES]]
            if len(counts) > MAX_LISTED_ACTIVITIES:
                lines.append(f"  and {len(counts) - MAX_LISTED_ACTIVITIES} rarer ones")
        return "\n".join(map(escape_for_terminal, lines))
