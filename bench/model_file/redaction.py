"""Removal of case ids and dates from the file names and options that a model file records."""

from collections.abc import Callable
from dataclasses import replace

from sennbench.model_file.file import ModelFile
from sennbench.models.data import Log
from sennbench.models.data.identifying_values import IdentifyingValueDetector

_OPTION_FLAGS = {"case_table": "--case-table", "open_if": "--open-if"}


def _list_identifying_options(detector: IdentifyingValueDetector) -> list[str]:
    options = detector.log.resolved_options
    texts = {"case_table": [str(options.case_table or "")], "open_if": list(options.open_if or ())}
    return [name for name in _OPTION_FLAGS if any(map(detector.is_identifying, texts[name]))]


def redact_metadata(file: ModelFile, log: Log) -> ModelFile:
    """Mask the log's file name, and drop each option that names a date or a case id of `log`."""
    detector = IdentifyingValueDetector(log)
    options = file.log_options
    for name in _list_identifying_options(detector):
        options = replace(options, **{name: None})  # type: ignore[arg-type]
    return replace(file, log_name=detector.redact(file.log_name), log_options=options)


def report_redactions(log: Log, report: Callable[[str], None]) -> None:
    """Tell the user what a model of `log` will not remember, and what it has to store."""
    detector = IdentifyingValueDetector(log)
    for name in _list_identifying_options(detector):
        report(
            f"{_OPTION_FLAGS[name]} has a date or a case id, so the model does not store it; pass it to explain too."
        )
    for column in log.attributes:
        if column.attribute.kind == "number":
            is_unused = detector.has_identifying_numbers(column)
        else:
            is_unused = bool(column.categories) and bool(detector.find_identifying_categories(column).all())
        if is_unused:
            report(
                f"The attribute {column.attribute.name!r} holds ids or dates, which a model does not store. "
                "It learns only whether the attribute has a value, and whether that changed."
            )
    if activities := list(filter(detector.is_identifying, log.activities)):
        report(
            f"The activity name {activities[0]!r} has a date or a case id, and the model file stores every activity "
            "name; rename such activities in the log to keep them out of it."
        )
