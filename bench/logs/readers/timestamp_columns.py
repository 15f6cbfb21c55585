"""Detection of the timestamp in a table: one column, a date and a time column, or an end with a fallback start."""

import re
import shlex
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import filterfalse
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from sennbench.logs.readers.column_mapping import (
    check_unambiguous,
    find_column_indices,
    format_header,
    normalize_column_name,
)
from sennbench.logs.text_normalization import cast_to_text, is_blank, is_missing_date, match_regex
from sennbench.models.utils import InputError

type ColumnIndices = tuple[int, ...]  # (timestamp,) or (date, time); empty if there is no match

# Space-separated groups of normalized column names.
_XES_NAME = "timetimestamp"
_END_TIMES = (
    "completetimestamp completiontimestamp endtimestamp timestampend completiontime completetime endtime "
    "enddatetime finishtime endedat completedat"
)
_END_DATES = "enddate completedate completiondate"
_ENDS = "complete completed end"
_TIMESTAMPS = "timestamp eventtime eventtimestamp datetime timestamputc"
_TIMES = "time date eventdate"
_STARTS = "starttimestamp starttime startdate startdatetime timestampstart startedat start"
_GROUPS_BY_PRIORITY = (_XES_NAME, f"{_END_TIMES} {_END_DATES}", _ENDS, _TIMESTAMPS, _TIMES, _STARTS)

_DATE_OR_TIME_KEYWORD = re.compile("timeofday|clock(time)?|date|day|datum|fecha|time|uhrzeit|zeit|hora|heure|tijd")
_DURATION_KEYWORD = re.compile(
    "duration|dauer|spent|elapsed|effort|length|total|sla|"
    "(handl(e|ing)|wait(ing)?|processing|service|cycle|lead|response|resolution|hold|talk|work|throughput|run)time"
)
_END_KEYWORD = re.compile("end(ed)?|complet(ed?|ion)|finish(ed)?|stop")
POSSIBLE_TIMESTAMP = re.compile(r"\s*(\d{1,4}[-/.]\w{1,3}[-/.]\d{2,4}|.*\d:\d\d)")
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d.*|[0-2]?\d[0-5]\d[0-5]\d")
_MIDNIGHT = r"[T ]0?0:00(:00(\.0+)?)?$"
_SAMPLE_ROW_COUNT = 1000


class TimestampColumns(NamedTuple):
    name: str  # in the syntax of --timestamp
    column_indices: ColumnIndices
    values: pa.Array
    imputed_count: int = 0  # events whose missing end time was replaced by their start time
    get_start_times: Callable[[], pa.Array] | None = None  # missing for those events


def is_timestamp_name(name: str) -> bool:
    return any(normalize_column_name(name) in group.split() for group in _GROUPS_BY_PRIORITY)


@dataclass(frozen=True)
class TimestampColumnDetector:
    header: Sequence[str]  # a column with an empty name is never selected
    get_column: Callable[[int], pa.Array]
    case_index: int
    used_indices: Collection[int]  # columns that have another role

    def detect_columns(self, explicit_name: str | None, training_name: str | None) -> TimestampColumns | None:
        """Select `explicit_name`, else `training_name` if the table has it, else a column with a known name."""
        if explicit_name == "none" and explicit_name not in self.header:
            return None
        indices = self._find_by_name(explicit_name or training_name or "")
        if explicit_name and not indices:
            raise InputError(f"--timestamp: there is no column {explicit_name!r}; {format_header(self.header)}")
        indices = indices or self._infer_columns()
        if not indices:
            return None
        return self._read_with_start_fallback(indices)

    def find_unused_time_of_day(self, indices: ColumnIndices) -> str | None:
        """Return the name of a column that appears to contain the time of day that the dates at `indices` lack."""
        if len(indices) > 1 or not self._is_date_only(indices[0]):
            return None
        for index, name in enumerate(self.header):
            is_candidate = name.strip() and index not in (*self.used_indices, *indices)
            if not is_candidate or _DURATION_KEYWORD.search(normalize_column_name(name)):
                continue
            if ":" not in self._get_first_value(index) or not self._is_time_only(index):
                continue
            belongs_to_other_date = self._pair_date_and_time(index)[0] not in (index, *indices)
            if not belongs_to_other_date and not self._is_case_level((index,)):
                return name.strip()
        return None

    def _format_name(self, indices: ColumnIndices) -> str:
        return "+".join(self.header[index].strip() for index in indices)

    def _sample_values(self, index: int) -> list[str]:
        sample = cast_to_text(self.get_column(index)[:_SAMPLE_ROW_COUNT])
        return pc.utf8_trim_whitespace(sample.fill_null("")).to_pylist()

    def _get_first_value(self, index: int) -> str:
        sample = cast_to_text(self.get_column(index)[:_SAMPLE_ROW_COUNT])
        return (
            pc.first(sample.filter(~is_missing_date(sample) | match_regex(sample, "^00:?00"))).as_py() or ""
        ).strip()

    def _is_time_only(self, index: int) -> bool:
        return bool(_TIME_OF_DAY.fullmatch(self._get_first_value(index))) and not self._is_date_only(index)

    def _is_date_only(self, index: int) -> bool:
        values = set(self._sample_values(index)) - {"", self.header[index]}
        dates = (re.sub(_MIDNIGHT, "", value) for value in values)
        return bool(values) and all(":" not in date and not _TIME_OF_DAY.fullmatch(date) for date in dates)

    def _is_case_level(self, indices: ColumnIndices) -> bool:
        """Return whether the value is constant within each case, in a sample that has cases with several events."""
        rows = [row for row in zip(*map(self._sample_values, (self.case_index, *indices)), strict=True) if all(row)]
        case_count = len({row[0] for row in rows})
        return len(rows) > case_count + 1 and len(set(rows)) == case_count

    def _pair_date_and_time(self, index: int) -> ColumnIndices:
        """Pair a date-only column with a time-only column of a related name, such as End Date with End Time."""
        names = [normalize_column_name(name) for name in self.header]
        stems = {
            other: _DATE_OR_TIME_KEYWORD.sub("", name)
            for other, name in enumerate(names)
            if _DATE_OR_TIME_KEYWORD.search(name) and other not in self.used_indices
        }
        stem = stems.pop(index, names[index])
        related_indices = [other for expected in (stem, "") for other in stems if stems[other] == expected]
        if not stem:
            related_indices += [other for other in stems if stems[other] in ("event", "start")]
        if related_indices and self._is_time_only(index):
            return next(((other, index) for other in related_indices if self._is_date_only(other)), (index,))
        if related_indices and self._is_date_only(index):
            return next(((index, other) for other in related_indices if self._is_time_only(other)), (index,))
        return (index,)

    def _select_unique(self, candidates: Sequence[ColumnIndices]) -> ColumnIndices:
        check_unambiguous([self._format_name(candidate) for candidate in candidates], "timestamp", self.header)
        return candidates[0] if candidates else ()

    def _find_by_name(self, name: str) -> ColumnIndices:
        if indices := find_column_indices(self.header, name):
            return self._select_unique([self._pair_date_and_time(index) for index in indices])
        matches = [find_column_indices(self.header, part) for part in name.split("+")]
        return tuple(match[0] for match in matches) if list(map(len, matches)) == [1, 1] else ()

    def _find_in_group(self, group: str) -> list[ColumnIndices]:
        indices = [index for index, name in enumerate(self.header) if normalize_column_name(name) in group.split()]
        candidates = [self._pair_date_and_time(index) for index in indices if index not in self.used_indices]
        return list(dict.fromkeys(candidates))

    def _infer_columns(self) -> ColumnIndices:
        if xes_candidates := self._find_in_group(_XES_NAME):
            return self._select_unique(xes_candidates)
        groups = list(filter(None, map(self._find_in_group, _GROUPS_BY_PRIORITY)))
        if sum(map(len, groups)) > 1:
            event_level_groups = [list(filterfalse(self._is_case_level, group)) for group in groups]
            groups = list(filter(None, event_level_groups)) or groups
        indices = self._select_unique(groups[0]) if groups else ()
        starts = self._find_in_group(_STARTS)
        if not starts and indices in self._find_in_group(f"{_END_DATES} {_ENDS}"):  # possibly a due date
            alternatives = [other for other in self._find_in_group(f"{_TIMESTAMPS} {_TIMES}") if [other] in groups]
            self._select_unique(list(dict.fromkeys([indices, *alternatives])))
        self._check_unrecognized_columns(indices, is_uncertain=not indices or indices in starts)
        if indices and (time_name := self.find_unused_time_of_day(indices)):
            date_name = self._format_name(indices)
            raise InputError(
                f"{date_name!r} has no time of day, and {time_name!r} may contain it; pass --timestamp "
                f"{shlex.quote(f'{date_name}+{time_name}')} if it does, or else --timestamp {shlex.quote(date_name)}"
            )
        return indices

    def _check_unrecognized_columns(self, indices: ColumnIndices, is_uncertain: bool) -> None:
        """Reject ordering by file position, start time or due date if another column appears to contain timestamps."""
        if not is_uncertain and not self._is_case_level(indices):
            return
        for index, name in enumerate(self.header):
            if index in (*self.used_indices, *indices) or not name.strip():
                continue
            has_time_name = is_uncertain and re.search("time|date", normalize_column_name(name))
            is_candidate = has_time_name or POSSIBLE_TIMESTAMP.match(self._get_first_value(index))
            if is_candidate and not (indices and self._is_case_level((index,))):
                alternative = shlex.quote(self._format_name(indices)) if indices else "none to keep the file's order"
                raise InputError(
                    f"the timestamp column is ambiguous, and {name.strip()!r} is a candidate; name it with "
                    f"--timestamp, or pass --timestamp {alternative}; {format_header(self.header)}"
                )

    def _read_values(self, indices: ColumnIndices) -> pa.Array:
        if len(indices) == 1:
            column = self.get_column(indices[0])
            return column if pa.types.is_timestamp(column.type) else cast_to_text(column)
        dates, times = (pc.utf8_trim_whitespace(cast_to_text(self.get_column(index))) for index in indices)
        if ":" in self._get_first_value(indices[0]):
            dates = pc.replace_substring_regex(dates, _MIDNIGHT, "")
        if self._get_first_value(indices[1]).isdigit():  # HHMMSS, possibly without leading zeros
            times = pc.if_else(pc.ascii_is_decimal(times), pc.utf8_lpad(times, 6, "0"), times)
            times = pc.replace_substring_regex(times, r"^(\d\d)(\d\d)(\d\d)$", r"\1:\2:\3")
        return pc.if_else(is_missing_date(dates) | is_blank(times), "", pc.binary_join_element_wise(dates, times, " "))

    def _find_start_columns(self, end_indices: ColumnIndices) -> ColumnIndices:
        end_name = normalize_column_name(self.header[end_indices[-1]])
        if not _END_KEYWORD.search(end_name) and end_name != _XES_NAME:
            return ()
        start_names = " ".join(_END_KEYWORD.sub(keyword, end_name) for keyword in ("start", "started", "begin"))
        starts = self._find_in_group(start_names) + self._find_in_group(_STARTS)
        return next((start for start in starts if start != end_indices and not self._is_case_level(start)), ())

    def _read_with_start_fallback(self, indices: ColumnIndices) -> TimestampColumns:
        """Read the values, with the start time in place of each missing end time."""
        columns = TimestampColumns(self._format_name(indices), indices, self._read_values(indices))
        if not (start_indices := self._find_start_columns(indices)):
            return columns
        end_times = columns.values
        is_unfinished = is_missing_date(end_times)
        columns = columns._replace(
            get_start_times=lambda: pc.if_else(is_unfinished, None, self._read_values(start_indices))
        )
        if not is_unfinished.any():
            return columns
        start_times = self._read_values(start_indices)
        imputed_count = int((is_unfinished & ~is_missing_date(start_times)).sum())
        if is_unfinished.all():
            return columns._replace(values=start_times, imputed_count=imputed_count)
        if start_times.type != end_times.type:
            start_times, end_times = map(cast_to_text, (start_times, end_times))
        return columns._replace(values=pc.if_else(is_unfinished, start_times, end_times), imputed_count=imputed_count)
