"""Prefixes of cases, their features, conditions on those features, and the encoders that estimators read."""

from sennbench.models.features.conditions import Among, Condition, Rule, Within, make_bin_condition
from sennbench.models.features.prefix_features import CaseAge, Count, FactAt, IdleTime, Length, PrefixFeature, TimeLeft
from sennbench.models.features.prefixes import Prefixes
from sennbench.models.features.schema import Schema
from sennbench.models.features.sequence_encoder import SequenceEncoder
from sennbench.models.features.tabular_encoder import TabularEncoder
from sennbench.models.features.types.base import EventFeature
from sennbench.models.features.types.categorical import ActivityFeature, CategoricalFeature, ChangeIndicatorFeature
from sennbench.models.features.types.numeric import CountFeature, NumericFeature
from sennbench.models.features.types.temporal import DurationFeature, TimeOfDayFeature, WeekdayFeature
from sennbench.models.features.types.time_left import TimeLeftFeature
