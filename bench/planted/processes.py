"""The planted functions. Every process has the same control flow, so only its outcomes reveal its cause.

channel → order type → 3 to 5 tasks → route → Customer replies → Assess → Approve or Escalate
"""

from dataclasses import dataclass

import numpy as np

from sennbench.models.data import DAY
from sennbench.models.features import Among, Condition, Count, FactAt, Prefixes, Rule, Within
from sennbench.models.utils import check_choice
from sennbench.planted import PROCESS_NAMES

OPENING_CHOICES = (  # the alternatives for event 1, and for event 2
    ("Order by mail", "Order by phone", "Order online"),
    ("Bulk order", "Express order", "Standard order"),
)
TASKS = ("Check stock", "Request documents", "Update address")
TASK_COUNTS = range(3, 6)
ROUTES = ("Route to desk", "Route to expert")
REPLY_ACTIVITY = "Customer replies"
DECISION_ACTIVITY = "Assess"
OUTCOMES = ("Approve", "Escalate")  # where the planted function is false, and where it is true
NUMERIC_ATTRIBUTES = ("amount", "balance")
REPLY_WAIT = FactAt("since_previous", -2)


@dataclass(frozen=True)
class PlantedProcess:
    causes: tuple[Condition, ...]
    is_disjunction: bool = False  # otherwise the function is the conjunction of `causes`

    def evaluate_causes(self, prefixes: Prefixes) -> np.ndarray:
        """Return (causes, prefixes) bool."""
        return np.array([Rule((cause,)).match_prefixes(prefixes) for cause in self.causes])

    def evaluate_function(self, prefixes: Prefixes) -> np.ndarray:
        """Return (prefixes,) bool. The result decides the outcome only at a decision point."""
        values = self.evaluate_causes(prefixes)
        return values.any(axis=0) if self.is_disjunction else values.all(axis=0)


def find_decision_points(prefixes: Prefixes) -> np.ndarray:
    """Return a mask (prefixes,) of those that end with `DECISION_ACTIVITY`."""
    return prefixes.last_activity_codes == prefixes.schema.activity.code_by_name[DECISION_ACTIVITY]


def select_decision_points(prefixes: Prefixes) -> Prefixes:
    return prefixes[find_decision_points(prefixes)]


def make_process(name: str, seed: int = 0) -> PlantedProcess:
    """`seed` selects the activity, the attribute and the threshold, so that a fixed answer cannot be right."""
    check_choice("process", name, PROCESS_NAMES)
    rng = np.random.default_rng([seed, PROCESS_NAMES.index(name), 0])

    def choose_option[T](*options: T) -> T:
        return options[rng.integers(len(options))]

    event = choose_option(1, 2)
    opening = Among(FactAt("activity", event), (choose_option(*OPENING_CHOICES[event - 1]),))
    attribute = FactAt("attribute", -1, choose_option(*NUMERIC_ATTRIBUTES))
    match name:
        case "count":
            return PlantedProcess((Within(Count(choose_option(*TASKS)), 2),))
        case "wait":
            return PlantedProcess((Within(REPLY_WAIT, choose_option(2, 3, 4) * DAY),))
        case "threshold":
            return PlantedProcess((Within(attribute, choose_option(800, 1000, 1200)),))
        case "conjunction":
            return PlantedProcess((opening, Within(attribute, choose_option(600, 700, 800))))
        case "disjunction":
            return PlantedProcess((opening, Within(REPLY_WAIT, choose_option(4, 5, 6) * DAY)), is_disjunction=True)
    return PlantedProcess((opening,))
