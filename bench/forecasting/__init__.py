"""Training a model on an export, and forecasting running cases with it. Imports are lazy, for a fast start."""

lazy from sennbench.forecasting.backtest import run_backtests
lazy from sennbench.forecasting.backtest_report import render_backtest
lazy from sennbench.forecasting.batch_explanation import ExplainOptions
lazy from sennbench.forecasting.model import CaseQuery, Model, load
lazy from sennbench.forecasting.output_formats import render_predictions, render_rules
lazy from sennbench.forecasting.training_pipeline import TrainingPipeline, fit
lazy from sennbench.forecasting.training_request import TrainingRequest
lazy from sennbench.forecasting.workload_formats import render_workload
