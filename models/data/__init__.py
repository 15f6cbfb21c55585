"""The event log, its attributes, and the options with which it was read."""

from sennbench.models.data.attributes import Attribute, AttributeColumn, AttributeKind, AttributeParseOptions
from sennbench.models.data.event_log import Log
from sennbench.models.data.log_options import COLUMN_ROLES, SKIPPABLE_CHECKS, LogOptions
from sennbench.models.data.names import INVISIBLE_CHARACTERS, normalize_name
from sennbench.models.data.time_units import DAY, HOUR, MICROSECONDS_PER_SECOND, MINUTE, WEEKDAYS, to_zoned_series
from sennbench.models.data.working_days import WorkingWeek
