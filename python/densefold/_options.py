"""Reads options of any fitting type, and names those that do not fit."""

from __future__ import annotations

import datetime
import functools
import numbers
from collections.abc import Callable
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._errors import ArgumentError, wrong_option

#: Microseconds, or a time with a unit of its own.
Time: TypeAlias = "float | datetime.timedelta | np.timedelta64 | np.datetime64"

INT32, INT64, UINT64 = 1 << 31, 1 << 63, 1 << 64
_MICROSECONDS_IN: dict[str, int | Fraction] = {
    "W": 604_800 * 10**6,
    "D": 86_400 * 10**6,
    "h": 3_600 * 10**6,
    "m": 60 * 10**6,
    "s": 10**6,
    "ms": 10**3,
    "us": 1,
    "ns": Fraction(1, 10**3),
    "ps": Fraction(1, 10**6),
}


def whole(name: str, value: Any, limit: int = INT64, is_time: bool = False) -> int:
    """An integer whose magnitude is below `limit`. A whole float, such as 1e3, is accepted."""
    if type(value) is int and -limit < value < limit:
        return value
    number = _number(name, value, is_time)
    if number % 1 != 0:
        unit = " of microseconds" if is_time else ""
        raise ArgumentError(f"{name} is {value!r}; expected a whole number{unit}")
    if not -limit < number < limit:
        raise ArgumentError(f"{name} is {value!r}; expected less than {limit} in magnitude")
    return int(number)


def positive_whole(name: str, value: Any, is_time: bool = False) -> int:
    number = whole(name, value, is_time=is_time)
    if number < 1:
        raise wrong_option(name, value, "at least 1")
    return number


def count_or_zero(name: str, value: Any) -> int:
    """The library takes 0 for a count that is not given."""
    return 0 if value is None else whole(name, value)


def whole_us(name: str, value: Any) -> int | None:
    if value is None or (type(value) is int and -INT64 < value < INT64):
        return value
    return whole(name, value, is_time=True)


def real(name: str, value: Any, is_time: bool = False) -> float:
    try:
        return float(value if type(value) in (int, float) else _number(name, value, is_time))
    except OverflowError:
        raise ArgumentError(f"{name} is too large for a float") from None


def flag(name: str, value: Any) -> bool:
    if type(value) is bool:
        return value
    plain = _scalar(value)
    if not isinstance(plain, int) or plain not in (0, 1):
        raise ArgumentError(f"{name} is {value!r}; expected True or False")
    return bool(plain)


def text(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise ArgumentError(f"{name} is {value!r}; expected a string")
    return value


def sensor_size(sensor: Any) -> tuple[int, int]:
    try:
        width, height = sensor
    except (TypeError, ValueError):
        raise ArgumentError(f"give sensor=(width, height); it is {sensor!r}") from None
    if type(width) is int is type(height) and 0 <= width < INT32 and 0 <= height < INT32:
        return width, height
    return whole("the sensor's width", width, INT32), whole("the sensor's height", height, INT32)


def pair(name: str, value: Any) -> tuple[Any, Any]:
    try:
        first, second = value
    except (TypeError, ValueError):
        raise ArgumentError(f"{name} is {value!r}; expected two numbers") from None
    return first, second


def whole_array(
    name: str, values: Any, is_pairs: bool = False, is_time: bool = False
) -> NDArray[np.int64]:
    """A copy of a list of integers, or of pairs of them."""
    expected = "a list of pairs" if is_pairs else "a list of numbers"
    try:
        array = np.asarray(values)
    except ValueError:
        raise ArgumentError(f"{name} is ragged; expected {expected}") from None
    if array.shape == (0,) and is_pairs:
        array = array.reshape(0, 2)
    if array.ndim == 0 or array.shape[1:] != ((2,) if is_pairs else ()):
        raise ArgumentError(f"{name} has the shape {array.shape}; expected {expected}")
    if np.can_cast(array.dtype, np.int64):
        return array.astype(np.int64, order="C")
    numbers = [whole(f"a value in {name}", each, is_time=is_time) for each in array.flat]
    return np.array(numbers, np.int64).reshape(array.shape)


def times(name: str, values: Any, is_pairs: bool = False) -> NDArray[np.int64]:
    array = whole_array(name, values, is_pairs, is_time=True)
    if len(array) == 0:  # The library would take that for an option that is not given.
        raise ArgumentError(f"{name} is empty; expected at least one")
    return array


def pixel_map(name: str, values: Any) -> NDArray[np.float32]:
    try:
        return np.require(values, np.float32, ["C_CONTIGUOUS", "ALIGNED", "ENSUREARRAY"])
    except (TypeError, ValueError) as failure:
        raise ArgumentError(f"{name} is no array of numbers on the host: {failure}") from None


class Keywords:
    """A representation's own keywords, as its descriptor in the library lists them."""

    def __init__(self, representation: str) -> None:
        listed = _core.parameters(representation)
        self._representation = representation
        self._readers = {name: _reader_for(name, kind) for name, kind, _ in listed}
        self._required = [name for name, _, is_required in listed if is_required]
        self.maps = [name for name, kind, _ in listed if kind == "map"]

    def __contains__(self, name: str) -> bool:
        return name in self._readers

    def take(self, options: dict[str, Any]) -> dict[str, Any]:
        """Removes these keywords from `options`, and returns them."""
        for name in self._required:
            if name not in options:
                raise TypeError(
                    f"{self._representation}() missing a required keyword-only argument: {name!r}"
                )
        return {name: options.pop(name) for name in self._readers if name in options}

    def convert(self, own: dict[str, Any], name: str) -> Any:
        """Gives `own[name]` the type that the library takes, and returns it."""
        try:
            if name == "overlap":  # It has the unit of the windows.
                own[name] = real(name, own[name], is_time=own.get("window_us") is not None)
            else:
                own[name] = self._readers[name](name, own[name])
        except ArgumentError as wrong:
            wrong.parameter = name
            raise
        return own[name]

    def check_maps(self, own: dict[str, Any], sensor: tuple[int, int]) -> None:
        expected = (sensor[1], sensor[0], 2)
        for name in self.maps:
            if own.get(name) is not None and own[name].shape != expected:
                raise ArgumentError(f"{name} has the shape {own[name].shape}; expected {expected}")


keywords_of = functools.cache(Keywords)


def _reader_for(name: str, kind: str) -> Callable[[str, Any], Any]:
    is_time = name.endswith("_us")
    readers: dict[str, Callable[[str, Any], Any]] = {
        "flag": flag,
        "choice": text,
        "int32": lambda name, value: whole(name, value, INT32, is_time),
        "int64": lambda name, value: whole(name, value, INT64, is_time),
        "real": lambda name, value: real(name, value, is_time),
        "times": times,
        "map": pixel_map,
    }
    return readers[kind]


def _scalar(value: Any) -> Any:
    """Turns a NumPy or PyTorch scalar into a Python number, and a duration into NumPy's."""
    if isinstance(value, datetime.timedelta):  # pandas' Timedelta has nanoseconds.
        return value.to_numpy() if hasattr(value, "to_numpy") else np.timedelta64(value)
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "mM":
        return np.asarray(value)[()]
    return value.item() if getattr(value, "ndim", None) == 0 else value


def _number(name: str, value: Any, is_time: bool) -> Any:
    plain = _scalar(value)
    if isinstance(plain, np.timedelta64 | np.datetime64):  # A timedelta64 counts as Real.
        if not is_time:
            raise ArgumentError(f"{name} is {value!r}; expected a number, not a time")
        unit, multiple = np.datetime_data(plain.dtype)
        if unit not in _MICROSECONDS_IN or np.isnat(plain):
            raise ArgumentError(f"{name} is {value!r}, which cannot be read as microseconds")
        return int(plain.astype(np.int64)) * multiple * _MICROSECONDS_IN[unit]
    if not isinstance(plain, numbers.Real):
        unit = " of microseconds" if is_time else ""
        raise ArgumentError(f"{name} is {value!r}; expected a number{unit}")
    return plain
