"""The whole future of open cases: the events that they will produce by a date, and the rest of their paths."""

from sennbench.models.simulation.path_model import PathModel, PathRule
from sennbench.models.simulation.workload_model import Workload, WorkloadModel
