"""What densefold raises, and how it warns."""

import sys
import warnings


class Error(Exception):
    """The base of densefold's errors. A file that cannot be read is an `OSError` instead.

    Attributes:
        parameter: The option that is at fault, or that would fix the error, if that is known.
    """

    __module__ = "densefold"
    parameter: str | None = None


class ArgumentError(Error, ValueError):
    """The call is wrong whatever the data: an option, a shape or a type."""

    __module__ = "densefold"


class DataError(Error, ValueError):
    """The data is wrong: a damaged file, or a time that jumps."""

    __module__ = "densefold"


class LimitError(Error, ValueError):
    """A size is past a stated limit, or memory ran out."""

    __module__ = "densefold"


class BackendError(Error, RuntimeError):
    """A backend is unavailable, or has failed."""

    __module__ = "densefold"


class DataWarning(UserWarning):
    """Events were dropped or repaired, or a file looks damaged."""

    __module__ = "densefold"


def wrong_option(name: str, value: object, expected: str) -> ArgumentError:
    """The error for an option's value, with that option as its `parameter`."""
    error = ArgumentError(f"{name} is {value!r}; expected {expected}")
    error.parameter = name
    return error


_CONTROL_CODES = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160))}


def printable(text: str) -> str:
    """Escapes control characters, so that a file's name cannot steer a terminal."""
    return text.translate(_CONTROL_CODES)


def warn(message: str, category: type[Warning] = DataWarning) -> None:
    """Warns, blaming the first caller outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "densefold":
        frame, level = frame.f_back, level + 1
    warnings.warn(printable(message), category, stacklevel=level)
