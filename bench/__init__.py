"""Forecast running cases with rules that say why, and judge any explainer or model by one independent verifier."""

lazy from sennbench.experiment.runner import compare
lazy from sennbench.forecasting import Model, fit, load
lazy from sennbench.forecasting.backtest import backtest
lazy from sennbench.logs.read import read_log
lazy from sennbench.models.data import Log
lazy from sennbench.models.explainers import Failed, Instance, Subject
lazy from sennbench.models.features import Among, Count, FactAt, Length, Rule, Within
lazy from sennbench.models.utils import InputError, ParameterError

__all__ = [
    *("Among", "Count", "FactAt", "Length", "Rule", "Within"),
    *("Failed", "Instance", "Subject"),
    *("InputError", "ParameterError"),
    *("Log", "Model", "backtest", "compare", "fit", "load", "read_log"),
]
