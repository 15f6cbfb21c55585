"""Forecasts at an as-of time, by landmarking: a prediction point is a prefix and the time that it has been idle."""

from sennbench.models.landmarking.as_of_predictor import AsOfPredictor
from sennbench.models.landmarking.outcome_model import OutcomeModel
from sennbench.models.landmarking.status_model import StatusModel
lazy from sennbench.models.landmarking.survival_analysis import SurvivalAnalysis
