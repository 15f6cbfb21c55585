"""Survival analysis of cases: when they complete, how long they wait, and the correction of censored labels."""

from sennbench.models.survival.binned_distribution import INTERVAL_LEVELS, BinnedDistribution
from sennbench.models.survival.case_completion import CaseCompletionModel, CaseState, CaseStatus, classify_status
from sennbench.models.survival.ipcw import CensoredLabels, CensoringWeights
from sennbench.models.survival.waiting_times import WaitingTimeModel
