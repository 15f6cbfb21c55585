"""The file that `bench train` writes: a checkpoint, and what reading and explaining running cases needs."""

from sennbench.model_file.as_of_model import AsOfModel, RiskSetBaseline
from sennbench.model_file.bundle import PATH_SPEC, ModelBundle, make_model_output
from sennbench.model_file.file import ModelFile, compute_case_checksums
from sennbench.model_file.holdout_report import ExplanationMetrics, HoldoutReport, WaitingTimeMetrics
