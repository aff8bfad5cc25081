"""Checks the arguments of tonic's transforms, and makes the draws that happen once a sample."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from .. import ArgumentError
from .._options import INT32, pair, real

Size: TypeAlias = tuple[int, int]
#: Width, height and the number of polarities.
SensorSize: TypeAlias = Sequence[int]
#: A number, or the range that each call draws it from.
Range: TypeAlias = float | tuple[float, float]


def checked_sensor(sensor_size: SensorSize) -> tuple[int, int, int]:
    if not hasattr(sensor_size, "__len__") or len(sensor_size) != 3 or min(sensor_size) < 1:
        raise ArgumentError(
            f"sensor_size is {sensor_size}; expected (width, height, polarities), all above 0"
        )
    width, height, channels = sensor_size
    return int(width), int(height), int(channels)


def size_of(name: str, size: Any) -> Size:
    """The width and height from a size, or from a sensor size that also has polarities."""
    width, height = pair(name, size[:2] if hasattr(size, "__len__") else size)
    return _length(f"{name}[0]", width), _length(f"{name}[1]", height)


def _length(name: str, value: Any) -> int:
    if number(name, value) >= INT32:
        raise ArgumentError(f"{name} is {value}; expected less than {INT32}")
    return whole(name, value)


def number(name: str, value: Any) -> float:
    """It may be infinite."""
    if math.isnan(result := real(name, value)):
        raise ArgumentError(f"{name} is {value}; expected a number")
    return result


def finite(name: str, value: Any) -> float:
    if math.isinf(result := number(name, value)):
        raise ArgumentError(f"{name} is {value}; expected a finite number")
    return result


def positive(name: str, value: Any) -> float:
    if (result := number(name, value)) <= 0:
        raise ArgumentError(f"{name} is {value}; expected a number above 0")
    return result


def whole(name: str, value: Any) -> int:
    """Takes 1e3 too, as tonic does."""
    if (result := number(name, value)) < 1 or not result.is_integer():
        raise ArgumentError(f"{name} is {value}; expected a whole number above 0")
    return int(value)


def not_negative(name: str, value: Any) -> float:
    if (result := finite(name, value)) < 0:
        raise ArgumentError(f"{name} is {value}; expected 0 or more")
    return result


def probability(name: str, value: Any) -> float:
    if not 0 <= (result := number(name, value)) <= 1:
        raise ArgumentError(f"{name} is {value}; expected a probability, from 0 to 1")
    return result


def ratio(name: str, value: Any) -> float:
    if not 0 <= (result := number(name, value)) < 1:
        raise ArgumentError(f"{name} is {value}; expected a ratio, at least 0 and below 1")
    return result


def is_range(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str) and np.ndim(value) > 0


def drawn(name: str, value: Any, check: Any = finite) -> Any:
    """A number as it is, or one that is drawn from a range. `check` sees all that was given."""
    if not is_range(value):
        check(name, value)
        return value
    low, high = pair(name, value)
    check(name, low)
    check(name, high)
    return low + np.random.rand() * (high - low)


def happens(p: float) -> bool:
    """Draws as tonic does, so that a seed gives the same augmentations."""
    return bool(np.random.rand() <= p)


def random_key() -> int:
    """The one draw from `np.random` that decides a step's draws for all events."""
    return int(np.random.randint(1 << 63, dtype=np.int64))
