"""The groups of options that several commands share, each declared once as a dataclass."""

import functools
import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from sennbench.models.utils import ParameterError
from sennbench.settings import Settings, get_default_profile
lazy from sennbench.models.data import LogOptions

DEFAULT_RUN_DIRECTORY = Path("runs")


def option(description: str, metavar: str | None = None, *flags: str, **settings: Any) -> Any:
    return Option(*flags, help=description, metavar=metavar, **settings)


@dataclass(frozen=True)
class ComputeOptions:
    jobs: Annotated[
        int | None, option("Processes at once, memory permitting. The default is one a core.", "N", min=1)
    ] = None
    seed: Annotated[int, option("Decides every random choice.", "N")] = Settings.seed
    device: Annotated[str, option("Where the networks run: cpu, cuda, ...", "NAME")] = Settings.device


@dataclass(frozen=True)
class TrainingOptions:
    predict: Annotated[
        list[str] | None,
        option(
            "next-activity (the default), reaches:ACTIVITY, repeats:ACTIVITY (both also with *), late:30d, late:10bd, "
            "late:COLUMN, remaining-time or path. For train and backtest, it may be repeated.",
            "QUESTION",
        ),
    ] = None
    profile: Annotated[
        str | None, option("quick, demo, planted, standard or paper. By default standard, if there is a log.", "NAME")
    ] = None
    data_dir: Annotated[
        Path | None, option("Read the public logs from here; download nothing.", "DIR", envvar="SENNBENCH_DATA")
    ] = None

    @property
    def task_specs(self) -> list[str]:
        return self.predict or [Settings.predict]

    def get_only_task_spec(self) -> str:
        first, *others = self.task_specs
        if others:
            problem = f"is a second question after {first}, and this command takes one; run it once for each"
            raise ParameterError("predict", others[0], problem)
        return first


@dataclass(frozen=True)
class ExperimentOptions:
    seeds: Annotated[int | None, option("Train each model with this many seeds, not the profile's.", "N")] = None
    datasets: Annotated[
        str | None, option("all, demo (the default), planted, or some of helpdesk,bpi12wc,bpi13in,bpi17o.", "NAMES")
    ] = None
    log: Annotated[list[Path] | None, option("Your own log, named after its file. May be repeated.", "FILE")] = None
    out: Annotated[Path, option("The run directory.", "DIR")] = DEFAULT_RUN_DIRECTORY
    test_cases: Annotated[int | None, option("Explain the prefixes of this many first test cases.", "N")] = None
    instances: Annotated[int | None, option("Instances for Anchors and the other post-hoc methods.", "N")] = None
    timeout: Annotated[float | None, option("For one explanation: 600, or 30 in the quick profile.", "SECONDS")] = None
    grid: Annotated[str | None, option("Search another grid: paper has all 30 points, and xi only two.", "NAME")] = None
    exhaustive: Annotated[bool, option("Train every grid point to the end.", None, "--exhaustive")] = False
    draws: Annotated[int, option("The verifier's draws under each complement.", "N")] = Settings.draws
    memory_gb: Annotated[float, option("The most that one explainer may use.", "GB")] = Settings.memory_gb
    scheduler: Annotated[str | None, option("Run on this Dask cluster.", "ADDRESS")] = None
    dry_run: Annotated[bool, option("Print the remaining work and an estimate, and stop.", None, "--dry-run")] = False


@dataclass(frozen=True)
class ReadingOptions:
    case: Annotated[str | None, option("The column of case ids.", "COLUMN")] = None
    activity: Annotated[str | None, option("The column of activities.", "COLUMN")] = None
    timestamp: Annotated[
        str | None, option("The column of timestamps, DATE+TIME for two, or none to keep the file's order.", "COLUMN")
    ] = None
    lifecycle: Annotated[str | None, option("The column of lifecycle values, or none to ignore it.", "COLUMN")] = None
    sort_by: Annotated[str | None, option("The numeric column that orders equal timestamps, or none.", "COLUMN")] = None
    only_lifecycle: Annotated[str | None, option("Keep only this lifecycle, such as complete.", "VALUE")] = None
    date_format: Annotated[
        str | None, option("Such as %d/%m/%Y or '%d/%m/%Y %H:%M'; or unix, unix-ms or excel.", "FORMAT")
    ] = None
    encoding: Annotated[str | None, option("Of a file that is not UTF-8, such as cp1252.", "NAME")] = None
    attributes: Annotated[
        list[str] | None,
        option(
            "A column for the model to use. Add :category or :number to set its type, and :known to confirm that it "
            "was known at the time. With --datasets, known stands for the log's columns without leakage. "
            "May be repeated.",
            "NAME",
            "--attribute",
        ),
    ] = None
    case_table: Annotated[
        str | None, option("A file, or a sheet of the log's workbook, with one row of attributes per case.", "FILE")
    ] = None
    open_if: Annotated[
        list[str] | None,
        option("The status of an open case, or COLUMN!=VALUE, or none. May be repeated.", "COLUMN=VALUE"),
    ] = None
    holidays: Annotated[str | None, option("The dates that are no business days, one a line.", "FILE")] = None
    skip_checks: Annotated[
        list[str] | None,
        option("Take the log as it is: outliers, overlap, order, truncation or selection. May be repeated.", "NAME"),
    ] = None

    def to_log_options(self) -> LogOptions:
        return LogOptions(**vars(self))


def make_settings(*groups: object, log_names: Collection[str] = (), predict: str = Settings.predict) -> Settings:
    """Return the settings from those options of `groups` that have a setting's name, except for `predict`."""
    values: dict[str, Any] = {**vars(group) for group in groups} | {"predict": predict}
    values["profile"] = values.get("profile") or get_default_profile(log_names)
    return Settings(**{spec.name: values[spec.name] for spec in fields(Settings) if spec.name in values})


def expand_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the fields of each dataclass parameter of `command`, and pass their values as that dataclass."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: parameter.annotation for name, parameter in parameters.items() if is_dataclass(parameter.annotation)
    }

    @functools.wraps(command)
    def call_with_groups(**values: Any) -> None:
        instances = {name: group(*(values.pop(spec.name) for spec in fields(group))) for name, group in groups.items()}
        command(**values, **instances)

    expanded = [parameter for name, parameter in parameters.items() if name not in groups]
    expanded += [*inspect.signature(group).parameters.values() for group in groups.values()]
    signature = inspect.Signature([parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in expanded])
    call_with_groups.__signature__ = signature  # type: ignore[attr-defined]
    call_with_groups.__annotations__ = {parameter.name: parameter.annotation for parameter in expanded}
    return call_with_groups
