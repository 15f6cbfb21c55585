"""The stored formats of trained models: the file container, the serializers, and migrations from older versions."""

from sennbench.models.persistence.checkpoint import Checkpoint, EpochMetrics
from sennbench.models.persistence.container import (
    Arrays,
    add_group_prefix,
    read_container,
    select_group,
    write_container,
)
from sennbench.models.persistence.serializers import deserialize_config, serialize_config
