"""The event logs of the planted processes."""

from dataclasses import dataclass, replace

import numpy as np

from sennbench.models.data import DAY, HOUR, MICROSECONDS_PER_SECOND, AttributeColumn, Log
from sennbench.models.data.attributes import Attribute
from sennbench.models.features import Prefixes, Schema
from sennbench.planted import PROCESS_NAMES, processes
from sennbench.planted.processes import PlantedProcess

CASE_COUNT = 1200
DECOY_AGREEMENT = 0.95  # the probability that the route equals the planted function
REGIONS = ("east", "north", "south")
_START_SECONDS = 1_704_067_200  # 1 January 2024
_CLOSING_STEPS = (processes.ROUTES, (processes.REPLY_ACTIVITY,), (processes.DECISION_ACTIVITY,), processes.OUTCOMES)
_ACTIVITIES = sorted([*step for step in (*processes.OPENING_CHOICES, processes.TASKS, *_CLOSING_STEPS)])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PlantedLog(Log):
    """A log with its ground truth. An explainer or a plug-in model receives `Prefixes`, and never the log."""

    process: PlantedProcess


def _get_codes(names: tuple[str, ...]) -> np.ndarray:
    return np.array([_ACTIVITIES.index(name) for name in names])


def _draw_activity_codes(task_count: int, rng: np.random.Generator) -> list[int]:
    steps = [*processes.OPENING_CHOICES, *[processes.TASKS] * task_count, *_CLOSING_STEPS]
    return [
        _ACTIVITIES.index(step[int(draw * len(step))]) for step, draw in zip(steps, rng.random(len(steps)), strict=True)
    ]


def _draw_timestamps(codes: np.ndarray, offsets: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Every wait is log-normal, and the others together vary as much as the wait for the reply."""
    medians = np.where(codes == _ACTIVITIES.index(processes.REPLY_ACTIVITY), 3 * DAY, DAY)
    totals = np.cumsum(np.ceil(medians * rng.lognormal(0, 0.8, len(codes))))
    starts = _START_SECONDS + np.cumsum(np.ceil(rng.exponential(7 * HOUR, len(offsets) - 1)))
    seconds = totals + np.repeat(starts - totals[offsets[:-1]], np.diff(offsets))
    return seconds.astype(np.int64) * MICROSECONDS_PER_SECOND


def _draw_attributes(lengths: np.ndarray, rng: np.random.Generator) -> tuple[AttributeColumn, ...]:
    columns = []
    for name in processes.NUMERIC_ATTRIBUTES:
        values = np.round(1000 * rng.lognormal(0, 0.8, len(lengths)))
        columns.append(AttributeColumn(Attribute(name, "case", "number"), np.repeat(values, lengths)))
    regions = np.repeat(rng.integers(len(REGIONS), size=len(lengths)).astype(float), lengths)
    return *columns, AttributeColumn(Attribute("region", "case", "category"), regions, REGIONS)


def generate_planted_log(process_name: str, seed: int = 0, case_count: int = CASE_COUNT) -> PlantedLog:
    """Every choice, wait and attribute is independent. Only the outcome, and the route of `decoy`, are not."""
    process = processes.make_process(process_name, seed)
    rng = np.random.default_rng([seed, PROCESS_NAMES.index(process_name), 1])
    cases = [_draw_activity_codes(task_count, rng) for task_count in rng.choice(processes.TASK_COUNTS, case_count)]
    codes = np.concatenate(cases)
    offsets = np.cumsum([0, *map(len, cases)])
    log = PlantedLog(
        case_ids=np.array([f"order-{number}" for number in range(1, case_count + 1)], object),
        case_offsets=offsets,
        labels=tuple((name, "") for name in _ACTIVITIES),
        activity_codes=codes.copy(),
        timestamps=_draw_timestamps(codes, offsets, rng),
        utc_offsets=None,
        attributes=_draw_attributes(np.diff(offsets), rng),
        process=process,
    )
    points = processes.select_decision_points(Prefixes.from_log(Schema.fit(log, np.arange(len(codes))), log))
    is_positive = process.evaluate_function(points)
    codes[points.ends + 1] = _get_codes(processes.OUTCOMES)[is_positive.astype(int)]
    if process_name == "decoy":
        is_flipped = rng.random(case_count) >= DECOY_AGREEMENT
        codes[points.ends - 2] = _get_codes(processes.ROUTES)[(is_positive ^ is_flipped).astype(int)]
    return replace(log, activity_codes=codes)
