"""The exceptions that are reported to users without a traceback."""

from collections.abc import Collection, Sequence

from sennbench.models.utils.control_characters import escape_lines


class InputError(ValueError):
    """An invalid file, option or machine state. The message names the cause, its location and the fix."""

    def __str__(self) -> str:
        return escape_lines(super().__str__())  # a message may quote a log, and Python prints it in a traceback


class ParameterError(InputError):
    """An invalid argument. It reads "parameter='value' problem"; the command line substitutes its own flag."""

    def __init__(self, parameter: str, value: object, problem: str) -> None:
        super().__init__(parameter, value, problem)
        self.parameter = parameter
        self.value = value
        self.problem = problem

    def __str__(self) -> str:
        return escape_lines(f"{self.parameter}={self.value!r} {self.problem}")


def format_names(names: Sequence[str], max_count: int = 30) -> str:
    return ", ".join([*map(repr, names[:max_count]), *(["..."] if len(names) > max_count else [])])


def check_choice(parameter: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise ParameterError(parameter, value, f"is not one of {', '.join(choices)}")
