"""The analyst's commands."""

import json
import sys
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit

from sennbench.cli.options import ComputeOptions, ReadingOptions, TrainingOptions, make_settings, option
from sennbench.models.utils import InputError, ParameterError, check_choice
from sennbench.overwrite_guard import OutputFile
lazy from sennbench import forecasting, registry
lazy from sennbench.forecasting.table_formats import encode_table
lazy from sennbench.logs.demo import generate_demo_export
lazy from sennbench.logs.describe import describe_log, format_log_description
lazy from sennbench.logs.read import load_log, profile_log
lazy from sennbench.logs.sources import make_log_loaders
lazy from sennbench.model_file import ModelBundle, make_model_output
lazy from sennbench.presentation.escaping import escape_for_terminal
lazy from sennbench.workers.progress import Progress

LogPath = Annotated[Path, Argument(metavar="LOG", help="XES, CSV or TSV (also as .gz or .zip), xlsx or Parquet.")]
ModelPath = Annotated[Path, Argument(metavar="MODEL_FILE", help="From bench train.")]
OutputPath = Annotated[Path | None, option("Write to this file instead of printing.", "FILE")]
EndActivities = Annotated[list[str] | None, option("An activity that ends a case. May be repeated.", "NAME")]
OutputFormat = Annotated[
    str | None, option("text, json, csv, xlsx, parquet or html. The default follows --out, or is text.", "NAME")
]
Trust = Annotated[bool, option("Load a model of your own, which is a pickle.", None, "--trust")]
STALE_EXIT_CODE = 3
_BINARY_FORMATS = ("xlsx", "parquet")
_FORMATS = ("text", "json", "csv", *_BINARY_FORMATS, "html")
_FORMAT_BY_SUFFIX = {"": "text", "txt": "text", "log": "text", "htm": "html"}
_SINCE_HELP = "An earlier output, as CSV, JSON, xlsx or Parquet; adds what changed. It may be the file of --out."
_KEEP_HELP = "Copy this column of the log or the case table, with each case's latest value. May be repeated."
_MODEL_HELP = "rules (the default), boosted, senn-plus, transformer, senn, tax, or my_module:MyModel."
_CUTOFF_HELP = "Such as 2024-05-01. May be repeated. The default is when 50, 60, 70 and 80% of the cases had begun."
_AS_OF_HELP = "Such as 2024-05-01, now, or last-event. The default is the log's latest timestamp."


def inspect_log(
    log: LogPath, reading: ReadingOptions, as_json: Annotated[bool, option("Print JSON.", None, "--json")] = False
) -> None:
    """Show how a log is read, and which of its columns could be attributes."""
    description = describe_log(*profile_log(log, reading.to_log_options()))
    print(json.dumps(description, indent=1) if as_json else format_log_description(description))


def _parse_request(
    log: Path | str | None,
    training: TrainingOptions,
    compute: ComputeOptions,
    model: str | None,
    end_activities: list[str] | None,
) -> forecasting.TrainingRequest:
    settings = make_settings(training, compute)
    return forecasting.TrainingRequest.parse(
        log, training.task_specs, model or registry.DEFAULT_MODEL, settings, end_activities or [], compute.jobs
    )


def train_model(
    out: Annotated[Path, option("The model file to write.", "MODEL_FILE")],
    training: TrainingOptions,
    compute: ComputeOptions,
    reading: ReadingOptions,
    log: Annotated[Path | None, Argument(metavar="[LOG]", help="The log to learn from.")] = None,
    datasets: Annotated[str | None, option("Instead of LOG, a public log, split as in the paper.", "NAME")] = None,
    model: Annotated[str | None, option(_MODEL_HELP, "NAME")] = None,
    end_activity: EndActivities = None,
) -> None:
    """Train a model, measure it on the cases that were open on past dates, and save it."""
    request = _parse_request(log or datasets, training, compute, model, end_activity)
    log_options = request.configure_reading(reading.to_log_options())
    loaders = make_log_loaders(datasets, [log] if log else [], training.data_dir, log_options)
    if len(loaders) != 1:
        raise InputError("a model is trained on one log: give LOG, or one name with --datasets")
    output = make_model_output(out, "out", log)
    output.check()

    def save_before_evaluation(bundle: ModelBundle) -> None:
        if output.is_replaceable:
            bundle.save(output)

    ((name, load_training_log),) = loaders.items()
    with Progress() as progress:
        event_log = load_training_log()
        counts = "{cases:,} cases, {events:,} events, {activities} activities".format(**event_log.get_counts())
        progress.log(f"{name}: {counts}")
        pipeline = forecasting.TrainingPipeline(event_log, request, progress, uses_paper_split=not log)
        trained = pipeline.run(progress.log, save_before_evaluation)
    trained.bundle.save(output)
    saved = f"Saved {out}, which has also learned from the held-out cases." if log else f"Saved {out}"
    titles = [f"Predicted: {forecaster.title}" for forecaster in trained.forecasters.values()]
    lines = [*trained.describe().split("\n"), *titles, saved]
    print(*map(escape_for_terminal, lines), sep="\n", file=sys.stderr if output.is_standard_stream else sys.stdout)


def _choose_format(requested: str | None, output_path: Path | None, formats: Collection[str] = _FORMATS) -> str:
    """Return `requested`, or the format that the suffix of `output_path` names."""
    suffix = output_path.suffix[1:].lower() if output_path else ""
    suffix_format = _FORMAT_BY_SUFFIX.get(suffix, suffix)
    if requested is None and suffix_format not in formats:
        suffixes = ", ".join(".txt" if name == "text" else f".{name}" for name in formats)
        problem = f"has a suffix that this command cannot write; use one of {suffixes}, or choose with --format"
        raise ParameterError("out", str(output_path), problem)
    output_format = (requested or suffix_format).lower()
    check_choice("format", output_format, formats)
    if output_format in _BINARY_FORMATS and output_path is None:
        raise ParameterError("format", output_format, "cannot be printed; name a file with --out")
    if suffix in _BINARY_FORMATS and output_format != suffix:
        raise ParameterError("format", output_format, f"contradicts the suffix of {output_path}; change one of them")
    return output_format


def _open_output(path: Path | None, command: str, *input_paths: Path) -> Callable[[Any], object]:
    """Check now that `path` may be written, and return the function that writes to it, or to standard output."""
    if path is None:
        return sys.stdout.write
    output = OutputFile(path, command, input_paths)
    output.check()
    return output.write


def backtest_model(
    log: LogPath,
    training: TrainingOptions,
    compute: ComputeOptions,
    reading: ReadingOptions,
    cutoff: Annotated[list[str] | None, option(_CUTOFF_HELP, "DATE")] = None,
    horizon: Annotated[str | None, option("Score bench forecast for this horizon, such as 7d.", "DURATION")] = None,
    model: Annotated[str | None, option(_MODEL_HELP, "NAME")] = None,
    end_activity: EndActivities = None,
    format: OutputFormat = None,
    out: OutputPath = None,
) -> None:
    """Score the forecasts that a model would have made on past dates."""
    request = _parse_request(log, training, compute, model, end_activity)
    output_format = _choose_format(format, out)
    write_output = _open_output(out, "bench backtest", log)
    with Progress() as progress:
        event_log = load_log(log, request.configure_reading(reading.to_log_options()))
        with_tasks = bool(training.predict) or horizon is None
        results = forecasting.run_backtests(event_log, request, progress, cutoff or [], horizon, with_tasks)
    write_output(forecasting.render_backtest(results, output_format))


def explain_cases(
    model_file: ModelPath,
    log: LogPath,
    compute: ComputeOptions,
    reading: ReadingOptions,
    as_of: Annotated[str | None, option(_AS_OF_HELP, "TIME")] = None,
    case_id: Annotated[list[str] | None, option("Only this case. May be repeated.", "ID")] = None,
    since: Annotated[Path | None, option(_SINCE_HELP, "FILE")] = None,
    open_only: Annotated[
        bool, option("In a table, only open cases and those that just closed.", None, "--open-only")
    ] = False,
    keep_column: Annotated[list[str] | None, option(_KEEP_HELP, "NAME")] = None,
    format: OutputFormat = None,
    out: OutputPath = None,
    trust: Trust = False,
) -> None:
    """Forecast each open case, with a short rule that says why."""
    settings = make_settings(compute)
    output_format = _choose_format(format, out)
    write_output = _open_output(out, "bench explain", model_file, log)
    model = forecasting.load(model_file, settings.device, trust)
    with Progress() as progress:
        query = forecasting.CaseQuery(as_of, since, open_only, keep_column or (), case_id)
        options = forecasting.ExplainOptions(settings.seed, compute.jobs, progress)
        content = forecasting.render_predictions(
            model, log, reading.to_log_options(), query, output_format, options, model_file.name
        )
    write_output(content)


def check_model(
    model_file: ModelPath,
    log: LogPath,
    reading: ReadingOptions,
    format: Annotated[
        str | None, option("text, json, csv, xlsx or parquet. The default follows --out.", "NAME")
    ] = None,
    out: OutputPath = None,
    trust: Trust = False,
) -> None:
    """Score a model on the events since its training. Exit with 3 if it is stale."""
    output_format = _choose_format(format, out, [name for name in _FORMATS if name != "html"])
    write_output = _open_output(out, "bench check", model_file, log)
    result = forecasting.load(model_file, trust=trust).check(log, **vars(reading))
    write_output(f"{result}\n" if output_format == "text" else encode_table(result.to_frame(), output_format))
    if result.is_stale:
        if out or output_format != "text":
            print(escape_for_terminal(" ".join(["The model is stale.", *result.reasons])), file=sys.stderr)
        raise Exit(STALE_EXIT_CODE)


def forecast_workload(
    model_file: ModelPath,
    log: LogPath,
    reading: ReadingOptions,
    horizon: Annotated[str, option("How far ahead, such as 7d, 48h or 4w.", "DURATION")] = "7d",
    by: Annotated[str | None, option("Split by each case's latest value of this column.", "COLUMN")] = None,
    as_of: Annotated[str | None, option(_AS_OF_HELP.replace(", now, or last-event", ", or now"), "TIME")] = None,
    seed: Annotated[int, option("Decides the simulation's random draws.", "N", min=0)] = 0,
    format: OutputFormat = None,
    out: OutputPath = None,
    trust: Trust = False,
) -> None:
    """Forecast the events that the open cases will produce, by activity. New cases are not counted."""
    output_format = _choose_format(format, out)
    write_output = _open_output(out, "bench forecast", model_file, log)
    model = forecasting.load(model_file, trust=trust)
    with Progress() as progress:
        forecast = model.simulate_workload(log, reading.to_log_options(), horizon, by, as_of, seed)
        table_notes = () if output_format in ("text", "html") else (forecast.scope, *forecast.warnings)
        for note in (*forecast.cases.log.notes, *table_notes):
            progress.log(note)
    write_output(forecasting.render_workload(forecast, output_format, f"From {model_file.name} and {log.name}."))


def print_rules(
    model_file: ModelPath,
    format: OutputFormat = None,
    out: OutputPath = None,
) -> None:
    """Print a whole rules model, commonest rule first."""
    output_format = _choose_format(format, out)
    write_output = _open_output(out, "bench rules", model_file)
    write_output(forecasting.render_rules(forecasting.load(model_file), output_format))


def write_example(out: Annotated[Path, option("The file to write.", "FILE")] = Path("orders.csv")) -> None:
    """Write a made-up export, to try train, explain and rules on."""
    export = generate_demo_export()
    content = export.to_csv(index=False, lineterminator="\n").encode()

    def is_example(path: Path) -> bool:
        return path.stat().st_size == len(content) and path.read_bytes() == content

    OutputFile(out, "bench example", verify_content=is_example).write(content)
    message = f"Wrote {export['case'].nunique()} made-up orders to {out}; some are still running."
    print(escape_for_terminal(message), file=sys.stderr)
