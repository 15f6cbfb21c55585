"""The `bench` command. Its modules import lazily, so that `--help` answers at once."""

import io
import signal
import sys
import warnings
from collections import Counter
from collections.abc import Callable
from typing import Any, NoReturn
lazy import traceback

import typer
from typer.core import TyperCommand

from sennbench.cli import analyst, research
from sennbench.cli.options import expand_option_groups
from sennbench.models.utils import InputError, ParameterError, escape_lines, translate_import_errors

INTERRUPTED_EXIT_CODE = 130
# By Python parameter.
_IRREGULAR_FLAGS = {"attributes": "--attribute", "cutoffs": "--cutoff", "end_activities": "--end-activity"}
_COMMANDS: dict[str, Callable[..., None]] = {
    "run": research.run_experiment,
    "compare": research.compare_explainers,
    "tables": research.rebuild_tables,
    "report": research.rebuild_report,
    "example": analyst.write_example,
    "inspect": analyst.inspect_log,
    "train": analyst.train_model,
    "backtest": analyst.backtest_model,
    "explain": analyst.explain_cases,
    "check": analyst.check_model,
    "forecast": analyst.forecast_workload,
    "rules": analyst.print_rules,
}


class _StrictCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Reject a repeated option that a user may expect to accumulate. Typer would discard its earlier values."""
        for parameter, count in Counter(self.make_parser(ctx).parse_args(list(args))[2]).items():
            if count > 1 and parameter.metavar in ("NAMES", "COLUMN", "FILE") and not parameter.multiple:
                advice = "separate its names with commas" if parameter.metavar == "NAMES" else "it takes one value"
                ctx.fail(f"{parameter.opts[0]} is given {count} times; {advice}")
        return super().parse_args(ctx, args)


app = typer.Typer(
    help="Forecast running cases with rules that say why, and judge explainers by one verifier.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for name, command in _COMMANDS.items():
    app.command(name, cls=_StrictCommand)(expand_option_groups(command))


def _exit_with_error(message: str, exit_code: int) -> NoReturn:
    for line in escape_lines(message).splitlines():
        print(f"error: {line}", file=sys.stderr)
    sys.exit(exit_code)


def _print_traceback(_: object, error: BaseException, __: object) -> None:
    sys.stderr.write(escape_lines("".join(traceback.format_exception(error))))


def _format_warning(message: Warning | str, *_: object, **__: object) -> str:
    return escape_lines(f"warning: {message}\n")


def main(arguments: list[str] | None = None) -> NoReturn:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # stop as on Ctrl-C
    sys.excepthook = _print_traceback
    warnings.formatwarning = _format_warning
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        with translate_import_errors():
            exit_code = app(arguments or ["--help"], prog_name="bench", standalone_mode=False)
    except ParameterError as error:
        flag = _IRREGULAR_FLAGS.get(error.parameter) or "--" + error.parameter.replace("_", "-")
        value = error.value if str(error.value).isprintable() and " " not in str(error.value) else repr(error.value)
        _exit_with_error(f"{flag} {value} {error.problem}", 1)
    except InputError as error:
        _exit_with_error(str(error), 1)
    except OSError as error:
        _exit_with_error(f"{error.filename or 'output'}: {error.strerror}", 1)
    except Exception as error:
        if not hasattr(error, "format_message"):  # a usage error, of a class that typer does not export
            raise
        _exit_with_error(f"{error.format_message()} (see bench --help)", 2)
    if exit_code == INTERRUPTED_EXIT_CODE:
        hint = "; finished work is saved, and the same command resumes it" if arguments[0] in ("run", "compare") else ""
        _exit_with_error(f"interrupted{hint}", exit_code)
    sys.exit(exit_code)
