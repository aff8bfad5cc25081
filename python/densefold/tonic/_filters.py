"""tonic's filters. Each tries the library, and leaves to NumPy the records that it cannot take.

Those have float or further fields, pixels outside the sensor, or times out of order.
"""

import math
from typing import Any

import numpy as np

from .. import ArgumentError
from ._differences import warn_of_bug
from ._order import Array
from ._records import ANY_SENSOR, Size, filtered, glance, hot_pixels

_LATEST = 1 << 61


def require_fields(events: Any, names: str) -> None:
    found = getattr(getattr(events, "dtype", None), "names", None) or ()
    if not set(names) <= set(found):
        raise ArgumentError(
            f"expected a structured array of events with the fields {', '.join(names)}; got "
            + (f"an array of {events.dtype}" if hasattr(events, "dtype") else "no array")
        )


def is_frames(sample: Any) -> bool:
    return isinstance(sample, np.ndarray) and sample.dtype.names is None and sample.ndim > 1


def denoise(events: Array, filter_time: float) -> Array:
    require_fields(events, "txy")
    if (kept := filtered(events, None, denoise_us=_ceil(filter_time))) is not None:
        return kept
    x, y = _pixels(events)
    history, is_kept = _History(events), np.zeros(len(events), bool)
    for near_x, near_y in ((x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1)):
        is_inside = (near_x >= 0) & (near_x <= x.max(initial=0))
        is_inside &= (near_y >= 0) & (near_y <= y.max(initial=0))
        is_kept |= is_inside & (history.ages(near_x, near_y, never=0) < filter_time)
    return events.compress(is_kept)


def refractory_period(events: Array, delta: float) -> Array:
    require_fields(events, "txy")
    if (kept := filtered(events, None, refractory_us=_floor(delta))) is not None:
        return kept
    return events.compress(_History(events).ages(*_pixels(events), never=-delta) > delta)


def crop(events: Array, sensor: Size, corner: Size, size: Size) -> Array:
    require_fields(events, "xy")
    if (kept := filtered(events, sensor, ("crop", corner, size))) is not None:
        return kept
    x, y = events["x"] - np.int64(corner[0]), events["y"] - np.int64(corner[1])
    is_kept = (x >= 0) & (x < size[0]) & (y >= 0) & (y < size[1])
    return _with(events.compress(is_kept), x=x[is_kept], y=y[is_kept])


def crop_time(events: Array, start: float, end: float) -> Array:
    require_fields(events, "t")
    if (kept := filtered(events, ANY_SENSOR, span=(_ceil(start), _floor(end) + 1))) is not None:
        return kept
    return events.compress((events["t"] >= start) & (events["t"] <= end))


def downsample(events: Array, time_factor: float, x_factor: float, y_factor: float) -> Array:
    require_fields(events, "tx")
    step = None if x_factor == y_factor == 1 else ("downsample", x_factor, y_factor)
    kept = filtered(events, None if step else ANY_SENSOR, step, time_factor=float(time_factor))
    if kept is not None:
        return kept
    factors = {"t": time_factor, "x": x_factor, "y": y_factor}
    names = factors.keys() & set(events.dtype.names or ())
    return _with(events.copy(), **{name: events[name] * factors[name] for name in names})


def find_hot_pixels(events: Array, rate_hz: float) -> Array:
    require_fields(events, "txy")
    span = events["t"][-1].item() - events["t"][0].item() if len(events) > 0 else None
    if span is not None and rate_hz * span < 1e6:
        warn_of_bug("takes a pixel with one event for hot when the sample is short")
    if (found := hot_pixels(events, float(rate_hz))) is not None:
        return np.array(found, np.int64).reshape(-1, 2)
    pixels, counts = np.unique(np.stack(_pixels(events), 1), axis=0, return_counts=True)
    hot: Array = pixels[counts > max(rate_hz * (span or 0) * 1e-6, 1)]
    return hot


def drop_pixels(events: Array, pixels: Array) -> Array:
    require_fields(events, "xy")
    if (kept := filtered(events, None, ("drop", tuple(map(tuple, pixels.tolist()))))) is not None:
        return kept
    dropped = pixels[:, 0] + 1j * pixels[:, 1]
    return events.compress(~np.isin(events["x"] + np.complex128(1j) * events["y"], dropped))


def drop_pixels_of_frames(frames: Array, pixels: Array) -> Array:
    x, y = pixels[((pixels >= 0) & (pixels < frames.shape[:-3:-1])).all(axis=1)].T
    result = frames.copy()
    result[..., y, x] = 0
    return result


def flip(events: Array, sensor: Size, axis: str) -> Array:
    require_fields(events, axis)
    step, length = ("flip_left_right", sensor[0]) if axis == "x" else ("flip_up_down", sensor[1])
    if (kept := filtered(events, sensor, (step,))) is not None:
        return kept
    return _with(events.copy(), **{axis: np.int64(length - 1) - events[axis]})


def flip_polarity(events: Array, reverse_time: bool = False) -> Array:
    require_fields(events, "p")
    is_signed = _off_is_negative(events)
    if is_signed:
        warn_of_bug("turns both -1 and +1 into 0 when it flips them")
    options = {"off_is_negative": is_signed, "reverse_time": reverse_time}
    if (kept := filtered(events, None, ("flip_polarity",), None, **options)) is not None:
        return kept
    result = reverse(events) if reverse_time else events.copy()
    return _with(result, p=np.where(result["p"] > 0, -int(is_signed), 1))


def reverse(events: Array) -> Array:
    require_fields(events, "t")
    if (kept := filtered(events, ANY_SENSOR, reverse_time=True)) is not None:
        return kept
    result = events[::-1].copy()
    return _with(result, t=result["t"].max() - result["t"]) if len(events) > 0 else result


class _History:
    """Looks up, for every event at once, the latest one before it at some pixel."""

    def __init__(self, events: Array) -> None:
        times = events["t"]
        self._times = times.astype(np.float64 if times.dtype.kind == "f" else np.int64)
        # Complex numbers sort by their real parts first: here by pixel, and then by index.
        keys = self._keys(*_pixels(events))
        self._order = np.argsort(keys)
        self._sorted = keys[self._order]

    def ages(self, x: Array, y: Array, never: float) -> Array:
        """The time since the latest event at (x, y), or if there was none, since `never`."""
        keys = self._keys(x, y)
        before = np.searchsorted(self._sorted, keys) - 1
        has_fired = (before >= 0) & (self._sorted[before].real == keys.real)
        ages: Array = self._times - np.where(has_fired, self._times[self._order[before]], never)
        return ages

    @staticmethod
    def _keys(x: Array, y: Array) -> Array:
        keys: Array = (x * 2.0**26 + y) + 1j * np.arange(len(x))
        return keys


def _pixels(events: Array) -> tuple[Array, Array]:
    return events["x"].astype(np.int64), events["y"].astype(np.int64)


def _with(events: Array, **fields: Array) -> Array:
    for name, values in fields.items():
        events[name] = values
    return events


def _off_is_negative(events: Array) -> bool:
    """Whether OFF is -1 and not 0. One OFF event decides, so a subsample is tried first."""
    if events.dtype["p"].kind in "bu":
        return False
    lowest = glance(events)["p"].min(initial=1)
    return bool((lowest if lowest <= 0 else events["p"].min(initial=1)) < 0)


def _ceil(time: float) -> int:
    return math.ceil(min(max(time, -_LATEST), _LATEST))


def _floor(time: float) -> int:
    return math.floor(min(max(time, -_LATEST), _LATEST))
