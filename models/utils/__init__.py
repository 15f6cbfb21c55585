"""General helpers that know nothing of event logs. Imports are lazy, so that `bench --help` does not load NumPy."""

lazy from sennbench.models.utils.atomic_write import encode_content, find_standard_stream, write_atomically
lazy from sennbench.models.utils.bitsets import pack_bits, pack_rows_as_integers, unpack_indices
lazy from sennbench.models.utils.control_characters import CONTROL_CHARACTERS, escape_control_characters, escape_lines
lazy from sennbench.models.utils.errors import InputError, ParameterError, check_choice, format_names
lazy from sennbench.models.utils.grouping import find_unique_rows, group_indices, map_unique, to_object_array
lazy from sennbench.models.utils.optional_imports import import_object, translate_import_errors
lazy from sennbench.models.utils.serialization import deserialize, get_stored_keys, serialize, stored
lazy from sennbench.models.utils.statistics import (
    compute_recency_weights,
    compute_weighted_quantiles,
    compute_wilson_lower_bound,
)
