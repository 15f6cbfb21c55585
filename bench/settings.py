"""The profiles, the hyperparameter grids, and the settings of one run. The CLI takes its defaults from here."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace

from sennbench.evaluation.verifier import DEFAULT_DRAW_COUNT
from sennbench.models.utils import ParameterError, check_choice
from sennbench.planted import is_planted_run
lazy from sennbench.models.tasks import PredictionTask, parse_task

MAX_SMALL_XI = 1e-9  # the paper's "small ξ" column selects among the grid points at or below this


@dataclass(frozen=True)
class Grid:
    learning_rates: tuple[float, ...]
    xis: tuple[float, ...]
    straight_through_xis: tuple[float, ...]  # larger, because there ξ competes with the faithfulness gradient

    def get_xis(self) -> tuple[float, ...]:
        return self.xis

    def get_small_xis(self) -> tuple[float, ...]:
        return tuple(xi for xi in self.xis if xi <= MAX_SMALL_XI)

    def get_straight_through_xis(self) -> tuple[float, ...]:
        return self.straight_through_xis


GRIDS = {
    "quick": Grid((1e-2,), (1e-5, 1e-9), (1e-2,)),
    "demo": Grid((1e-3,), (1e-5, 1e-9), (1e-2,)),
    "planted": Grid((5e-3,), (1e-5, 1e-9), (1e-2,)),
    "xi": Grid((1e-3,), (1e-5, 1e-9), (1e-2,)),  # half of standard, for large logs
    "standard": Grid((1e-2, 1e-3), (1e-5, 1e-9), (1e-2,)),
    "paper": Grid((1e-2, 1e-3, 1e-4, 1e-5, 1e-6), (1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 1e-10), (1e-2, 1e-3)),
}


@dataclass(frozen=True, kw_only=True)
class Profile:
    """The limits of a run. None means unlimited."""

    max_train_cases: int | None = None
    max_epochs: int | None = None
    test_case_count: int = 200  # the instances are the prefixes of this many first test cases
    max_anchors_instances: int | None = None
    max_posthoc_instances: int | None = None
    timeout: float = 600  # seconds per explanation
    replicated_seed_count: int = 1  # of the models with `is_replicated`; the others have one seed
    replicates_every_explainer: bool = True  # if not, those without `is_replicated` run on the first seed only


PROFILES = {  # from the least thorough
    "quick": Profile(
        max_train_cases=600,
        max_epochs=4,
        test_case_count=20,
        max_anchors_instances=2,
        max_posthoc_instances=10,
        timeout=30,
    ),
    "demo": Profile(max_epochs=6, test_case_count=6, max_anchors_instances=2, max_posthoc_instances=50, timeout=15),
    "planted": Profile(test_case_count=24, timeout=30),
    "standard": Profile(max_anchors_instances=30, max_posthoc_instances=100),
    "paper": Profile(
        max_anchors_instances=200, max_posthoc_instances=100, replicated_seed_count=3, replicates_every_explainer=False
    ),
}


def get_default_profile(log_names: Collection[str]) -> str:
    """Return the profile of a run that names none."""
    if is_planted_run(log_names):
        return "planted"
    return "demo" if list(log_names) == ["demo"] else Settings.profile


@dataclass(frozen=True)
class Settings:
    """A setting that is None comes from the profile."""

    profile: str = "standard"
    predict: str = "next-activity"
    seed: int = 0
    seeds: int | None = None
    grid: str | None = None
    exhaustive: bool = False
    test_cases: int | None = None
    instances: int | None = None
    timeout: float | None = None
    draws: int = DEFAULT_DRAW_COUNT  # of the verifier, under each complement
    memory_gb: float = 6.0  # for one explainer
    device: str = "cpu"

    def __post_init__(self) -> None:
        check_choice("profile", self.profile, PROFILES)
        check_choice("grid", self.grid or self.profile, GRIDS)
        if not isinstance(self.predict, str):
            raise ParameterError("predict", self.predict, "is not one question; an experiment takes one, as text")
        parse_task(self.predict)
        if not 0 <= self.seed < 2**32:
            raise ParameterError("seed", self.seed, f"must be from 0 to {2**32 - 1}")
        for name in ("seeds", "test_cases", "instances", "timeout", "draws", "memory_gb"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise ParameterError(name, value, "must be above 0")

    @property
    def task(self) -> PredictionTask:
        return parse_task(self.predict)

    def get_limits(self) -> Profile:
        """Return the profile's limits, with the explicit settings applied."""
        limits = PROFILES[self.profile]
        return replace(
            limits,
            test_case_count=self.test_cases or limits.test_case_count,
            max_anchors_instances=self.instances or limits.max_anchors_instances,
            max_posthoc_instances=self.instances or limits.max_posthoc_instances,
            timeout=float(self.timeout or limits.timeout),
        )
