"""Assignment of the roles case, activity, lifecycle and sort_by to table columns."""

import re
from collections.abc import Callable, Sequence

from sennbench.models.data import LogOptions, normalize_name
from sennbench.models.utils import InputError

# Space-separated groups of normalized column names for each role, in descending priority.
_NAME_GROUPS = {
    "case": [
        "caseconceptname",
        "caseid casekey caseidentifier casenumber caseno",
        "case traceid trace processinstance processinstanceid",
    ],
    "activity": [
        "conceptname",
        "activity activityname activityen",
        "activityid eventname",
        "event task taskname eventtype",
    ],
    "lifecycle": ["lifecycletransition", "lifecycle lifecycleid transition"],
    "sort_by": [
        "sorting sortingcolumn sort sortorder sortkey sortindex",
        "eventorder eventindex eventsequence sequence sequencenumber sequenceno seq seqno seqnr",
    ],
}
REQUIRED_ROLES = ("case", "activity")

type HeaderScorer = Callable[[Sequence[str]], tuple[bool, int]]


def normalize_column_name(name: str) -> str:
    return re.sub(r"[\W_]", "", normalize_name(name).lower())


def format_header(header: Sequence[str]) -> str:
    return "the columns are " + ", ".join(repr(name.strip()) for name in header if name.strip())


def format_flag(role: str) -> str:
    return "--" + role.replace("_", "-")


def format_role(role: str) -> str:
    return "sort column" if role == "sort_by" else role


def check_unambiguous(names: Sequence[str], role: str, header: Sequence[str]) -> None:
    if len(names) > 1:
        remedy = f"select one with {format_flag(role)}" if len(set(names)) > 1 else "rename one"
        candidates = " and ".join(map(repr, names))
        raise InputError(f"{candidates} could each be the {format_role(role)}; {remedy}; {format_header(header)}")


def find_column_indices(header: Sequence[str], name: str) -> list[int]:
    """Return the exact matches of `name`, or else the matches that ignore letter case and punctuation."""
    for normalize in (str.strip, normalize_column_name):
        if indices := [index for index, column in enumerate(header) if normalize(column) == normalize(name) != ""]:
            return indices
    return []


def match_role(header: Sequence[str], role: str, options: LogOptions, training_options: LogOptions) -> list[int]:
    if explicit_name := getattr(options, role):
        return find_column_indices(header, explicit_name)
    if (training_name := getattr(training_options, role)) and (indices := find_column_indices(header, training_name)):
        return indices
    names = [normalize_column_name(name) for name in header]
    matches = ([index for index, name in enumerate(names) if name in group.split()] for group in _NAME_GROUPS[role])
    return next(filter(None, matches), [])


def score_header(row: Sequence[str], options: LogOptions, training_options: LogOptions) -> tuple[bool, int]:
    """Rank `row` as a header: by whether it has the required roles, and otherwise by its count of non-blank cells."""
    has_roles = all(match_role(row, role, options, training_options) for role in REQUIRED_ROLES)
    return has_roles, 0 if has_roles else sum(bool(cell.strip()) for cell in row)


def map_roles(header: Sequence[str], options: LogOptions, training_options: LogOptions) -> dict[str, int]:
    """Return column indices by role, from `options`, else from `training_options`, else from `_NAME_GROUPS`."""
    role_indices = {}
    for role in _NAME_GROUPS:
        explicit_name = getattr(options, role)
        if explicit_name == "none" and role not in REQUIRED_ROLES and explicit_name not in header:
            continue
        indices = match_role(header, role, options, training_options)
        check_unambiguous([header[index].strip() for index in indices], role, header)
        if indices:
            role_indices[role] = indices[0]
        elif explicit_name:
            raise InputError(f"{format_flag(role)}: there is no column {explicit_name!r}; {format_header(header)}")
        elif role in REQUIRED_ROLES:
            raise InputError(f"no {role} column was found; name it with {format_flag(role)}; {format_header(header)}")
    return role_indices
