"""Reads options of any fitting type, and names those that do not fit."""

from __future__ import annotations

import datetime
import numbers
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._errors import ArgumentError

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
    """An integer whose magnitude is below `limit`. 1e3 is one too."""
    if type(value) is int and -limit < value < limit:
        return value
    number = _number(name, value, is_time)
    if number % 1 != 0:
        unit = " of microseconds" if is_time else ""
        raise ArgumentError(f"{name} is {value!r}; expected a whole number{unit}")
    if not -limit < number < limit:
        raise ArgumentError(f"{name} is {value!r}; expected less than {limit} in magnitude")
    return int(number)


def count_or_zero(name: str, value: Any) -> int:
    """The library takes 0 for a count that is not given."""
    return 0 if value is None else whole(name, value)


def whole_us(name: str, value: Any) -> int | None:
    if value is None or (type(value) is int and -INT64 < value < INT64):
        return value
    return whole(name, value, is_time=True)


def real(name: str, value: Any, is_time: bool = True) -> float:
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


def _scalar(value: Any) -> Any:
    """Python's own number for NumPy's or PyTorch's, and NumPy's time for any duration."""
    if isinstance(value, datetime.timedelta):  # pandas' own has nanoseconds.
        return value.to_numpy() if hasattr(value, "to_numpy") else np.timedelta64(value)
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "mM":
        return np.asarray(value)[()]
    return value.item() if getattr(value, "ndim", None) == 0 else value


def _number(name: str, value: Any, is_time: bool) -> Any:
    plain = _scalar(value)
    if isinstance(plain, np.timedelta64 | np.datetime64):  # The first passes for an integer.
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
