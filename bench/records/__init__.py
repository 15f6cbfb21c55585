"""The records of a run directory. The experiment writes them, and reporting reads them."""

from sennbench.records.reading import Records, check_has_records, read_records
from sennbench.records.schema import (
    NEXT_ACTIVITY,
    SHORT_DIGEST_LENGTH,
    DatasetRecord,
    ExamplePrefix,
    GridPointRecord,
    ModelRecord,
    RecordSettings,
    ScoredCounts,
)
from sennbench.records.writing import RecordWriter, check_records_readable
