"""tonic's transforms: `import densefold.tonic.transforms as T`.

The classes here take tonic's arguments and give its shapes and types. Any other name, such as
`T.DropEvent`, is tonic's own. docs/tonic.md lists where the results differ.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import ArgumentError, frames, time_surface, voxel_grid
from .._backend import engine_for
from .._options import pair, whole_array
from . import _filters
from ._differences import warn_of_bug
from ._fallback import from_tonic, names_in_tonic
from ._hats import averaged_surfaces
from ._order import Array
from ._render import SensorSize, positive, render, whole
from ._times import checked_times


class _Transform:
    """The base of densefold's transforms, which unlike tonic's all take an empty sample."""


class Compose(_Transform):
    """Applies `transforms` in order.

    A step that is not densefold's is skipped while the sample is empty, as in tonic, many of whose
    transforms fail on one. Ours still run, so that an empty sample too comes out as a tensor.
    """

    def __init__(self, transforms: Iterable[Callable[[Any], Any]]) -> None:
        self.transforms = transforms

    def __call__(self, events: Any) -> Any:
        for step in self.transforms:
            if isinstance(step, _Transform) or len(events) > 0:
                events = step(events)
        return events

    def __repr__(self) -> str:
        steps = "".join(f"    {step}\n" for step in self.transforms)
        return f"{type(self).__name__}(\n{steps})"


def _size(name: str, size: Any) -> tuple[int, int]:
    """The width and height from a size, or from a sensor size that also has polarities."""
    width, height = pair(name, size[:2] if hasattr(size, "__len__") else size)
    return whole(f"{name}[0]", width), whole(f"{name}[1]", height)


def _require_probability(p: float) -> None:
    if not 0 <= p <= 1:
        raise ArgumentError(f"p is {p}; expected a probability, from 0 to 1")


def _happens(p: float) -> bool:
    """Draws as tonic does, so that a seed gives the same augmentations."""
    return bool(np.random.rand() <= p)


@dataclass
class CenterCrop(_Transform):
    """Keeps the middle `size`, a number or (width, height), whose corner becomes (0, 0)."""

    sensor_size: SensorSize
    size: int | Sequence[int]

    def __call__(self, events: Array) -> Array:
        sensor = _size("sensor_size", self.sensor_size)
        size = _size("size", self.size if hasattr(self.size, "__len__") else [self.size] * 2)
        corner = (sensor[0] - size[0]) // 2, (sensor[1] - size[1]) // 2
        return _filters.crop(events, sensor, corner, size)


@dataclass
class CropTime(_Transform):
    """Keeps the times from `min` to `max`, both included."""

    min: float = 0
    max: float | None = None

    def __call__(self, events: Array) -> Array:
        if self.max is None and len(events) > 0:
            last = checked_times(events).max()
            if last > vars(self).setdefault("_first_end", last):
                warn_of_bug("cuts every sample at the end of the first")
        return _filters.crop_time(events, self.min, math.inf if self.max is None else self.max)


@dataclass(frozen=True)
class Denoise(_Transform):
    """Keeps an event if one of the four pixels beside it fired less than `filter_time` before.

    As in tonic, every pixel counts as having fired at time 0.
    """

    filter_time: float

    def __call__(self, events: Array) -> Array:
        return _filters.denoise(events, self.filter_time)


@dataclass(frozen=True)
class Downsample(_Transform):
    """Multiplies times and coordinates, and cuts off the fractions. No event is dropped.

    Args:
        spatial_factor: One for both axes, or x's and y's.
        target_size: With `sensor_size`, a (width, height) in place of `spatial_factor`.
    """

    time_factor: float = 1
    spatial_factor: float | tuple[float, float] = 1
    sensor_size: SensorSize | None = None
    target_size: Sequence[int] | None = None

    @staticmethod
    def get_params(spatial_factor: Any) -> tuple[float, float]:
        """The factors of x and y."""
        if hasattr(spatial_factor, "__len__"):
            return pair("spatial_factor", spatial_factor)
        return spatial_factor, spatial_factor

    def __call__(self, events: Array) -> Array:
        if self.target_size is None:
            factors = self.get_params(self.spatial_factor)
        else:
            sensor = _size("sensor_size", self.sensor_size)
            target = _size("target_size", self.target_size)
            factors = target[0] / sensor[0], target[1] / sensor[1]
        return _filters.downsample(events, self.time_factor, *factors)


@dataclass
class DropPixel(_Transform):
    """Drops the events of some pixels, or in frames makes those 0.

    Args:
        coordinates: Their (x, y).
        hot_pixel_frequency: If given, each call sets `coordinates` to the pixels that fire faster,
            in hertz. For frames it is a count, which the pixel's sum must pass.
    """

    coordinates: Any = None
    hot_pixel_frequency: float | None = None

    def __call__(self, events: Array) -> Array:
        if len(events) == 0:
            return events.copy()
        is_frames = _filters.is_frames(events)
        if not self.hot_pixel_frequency:
            pixels = whole_array("coordinates", self.coordinates, is_pairs=True)
        elif is_frames:
            sums = events.sum(axis=tuple(range(events.ndim - 2)))
            self.coordinates = pixels = np.argwhere(sums > self.hot_pixel_frequency)[:, ::-1]
        else:
            self.coordinates = pixels = _filters.find_hot_pixels(events, self.hot_pixel_frequency)
        drop = _filters.drop_pixels_of_frames if is_frames else _filters.drop_pixels
        return drop(events, pixels)


@dataclass(frozen=True)
class RandomCrop(_Transform):
    """Keeps a region of `target_size`, a (width, height), at a random place."""

    sensor_size: SensorSize
    target_size: Sequence[int]

    def __call__(self, events: Array) -> Array:
        sensor, size = (
            _size("sensor_size", self.sensor_size),
            _size("target_size", self.target_size),
        )
        if size[0] > sensor[0] or size[1] > sensor[1]:
            raise ArgumentError(f"target_size is {size}, which is more than the sensor's {sensor}")
        left = int(np.random.rand() * (sensor[0] - size[0]))
        top = int(np.random.rand() * (sensor[1] - size[1]))
        return _filters.crop(events, sensor, (left, top), size)


@dataclass(frozen=True)
class RandomFlipLR(_Transform):
    """With probability `p`, x becomes W - 1 - x."""

    sensor_size: SensorSize
    p: float = 0.5

    def __post_init__(self) -> None:
        _require_probability(self.p)

    def __call__(self, events: Array) -> Array:
        sensor = _size("sensor_size", self.sensor_size)
        return _filters.flip(events, sensor, "x") if _happens(self.p) else events.copy()


@dataclass(frozen=True)
class RandomFlipPolarity(_Transform):
    """With probability `p`, ON and OFF change places."""

    p: float = 0.5

    def __post_init__(self) -> None:
        _require_probability(self.p)

    def __call__(self, events: Array) -> Array:
        return _filters.flip_polarity(events) if _happens(self.p) else events.copy()


@dataclass(frozen=True)
class RandomFlipUD(_Transform):
    """With probability `p`, y becomes H - 1 - y."""

    sensor_size: SensorSize
    p: float = 0.5

    def __post_init__(self) -> None:
        _require_probability(self.p)

    def __call__(self, events: Array) -> Array:
        sensor = _size("sensor_size", self.sensor_size)
        return _filters.flip(events, sensor, "y") if _happens(self.p) else events.copy()


@dataclass(frozen=True)
class RandomTimeReversal(_Transform):
    """With probability `p`, reverses the order, and time t becomes the latest time less t.

    Frames are reversed along their first two axes, as in tonic, whatever `flip_polarities` is.
    """

    p: float = 0.5
    flip_polarities: bool = True

    def __post_init__(self) -> None:
        _require_probability(self.p)

    def __call__(self, events: Array) -> Array:
        if not _happens(self.p):
            return events.copy()
        if _filters.is_frames(events):
            return events[::-1, ::-1].copy()
        if self.flip_polarities:
            return _filters.flip_polarity(events, reverse_time=True)
        return _filters.reverse(events)


@dataclass(frozen=True)
class RefractoryPeriod(_Transform):
    """Drops an event if its pixel fired at most `delta` before, or its time is not above 0.

    A pair is the range from which each call draws a whole `delta`.
    """

    delta: float | tuple[float, float]

    @staticmethod
    def get_params(delta: Any) -> float:
        """The period of one call."""
        if hasattr(delta, "__len__"):
            low, high = pair("delta", delta)
            delta = int(low + np.random.rand() * (high - low))
        period: float = delta
        return period

    def __call__(self, events: Array) -> Array:
        return _filters.refractory_period(events, self.get_params(self.delta))


@dataclass(frozen=True)
class ToAveragedTimesurface(_Transform):
    """HATS: each cell's mean patch, as float32 of shape (cells, P, surface_size, surface_size).

    Args:
        surface_size: Odd, and at most `cell_size`.
        time_window: The greatest age that counts.
        decay: "exp" for exp(-age / tau), or "lin" for 1 - age / (3 tau).
    """

    sensor_size: SensorSize | None
    surface_size: int = 5
    cell_size: int = 10
    time_window: float = 1e3
    tau: float = 100
    decay: str = "exp"

    def __call__(self, events: Array) -> Array:
        if self.decay not in ("exp", "lin"):
            raise ArgumentError(f'decay is {self.decay!r}; expected "exp" or "lin"')
        if not self.time_window >= 0:
            raise ArgumentError(f"time_window is {self.time_window}; expected 0 or more")
        options = {
            "cell_size": whole("cell_size", self.cell_size),
            "patch_size": whole("surface_size", self.surface_size),
            "max_age_us": self.time_window,
            "tau_us": positive("tau", self.tau),
            "decay": "exponential" if self.decay == "exp" else "linear",
        }
        return averaged_surfaces(events, self.sensor_size, options)


@dataclass(frozen=True)
class ToBinaRep(_Transform):
    """Packs each `n_bits` frames into one of float32 from 0 to 1, the oldest the highest bit.

    It takes `n_frames * n_bits` frames, as from `ToFrame`. A cell above 0 is a set bit.
    """

    n_frames: int = 1
    n_bits: int = 8

    def __call__(self, event_frames: Array) -> Array:
        count, bits = whole("n_frames", self.n_frames), whole("n_bits", self.n_bits)
        if not _filters.is_frames(event_frames) or len(event_frames) != count * bits:
            raise ArgumentError(
                f"ToBinaRep: expected an array of n_frames * n_bits = {count * bits} frames; got "
                f"one of shape {np.shape(event_frames)}"
            )
        is_readable = event_frames.dtype.char in "?bBhHiIlLqQfd" and event_frames.dtype.isnative
        counts = np.require(event_frames if is_readable else event_frames > 0, None, ["C", "A"])
        return np.asarray(engine_for(None).pack_frames(counts, bits))


@dataclass(frozen=True)
class ToFrame(_Transform):
    """Event counts, as int16 of shape (frames, P, H, W), or (frames, P, W) for events without y.

    Args:
        sensor_size: (W, H, P), or None for the smallest that holds each sample.
        time_window: The duration of a frame. Set this or one of the next three.
        event_count: The number of events in a frame.
        n_time_bins: This many frames of equal duration.
        n_event_bins: This many frames of equally many events.
        overlap: What a frame shares with the next: a time, a number of events, or for bins a
            fraction.
        include_incomplete: Whether to keep a last, partial `time_window` or `event_count`.
        start_time: Where slicing by time begins. By default at the first event.
        end_time: Where it ends. By default at the last.
    """

    sensor_size: SensorSize | None
    time_window: float | None = None
    event_count: int | None = None
    n_time_bins: int | None = None
    n_event_bins: int | None = None
    overlap: float = 0
    include_incomplete: bool = False
    start_time: float | None = None
    end_time: float | None = None

    def __call__(self, events: Array) -> Array:
        options = self._slicing()
        options.update(overlap=float(self.overlap), keep_partial=bool(self.include_incomplete))
        return render(frames, events, self.sensor_size, options, self.start_time, self.end_time)

    def _slicing(self) -> dict[str, Any]:
        has_span = self.start_time is not None or self.end_time is not None
        match self.time_window, self.n_time_bins, self.event_count, self.n_event_bins:
            case None, None, None, None:
                pass
            case window, None, None, None:
                return {"window_us": positive("time_window", window)}
            case None, bins, None, None:
                return {"bins": whole("n_time_bins", bins)}
            case None, None, _, _ if has_span:
                raise ArgumentError(
                    "ToFrame: start_time and end_time apply only with time_window or n_time_bins"
                )
            case None, None, count, None:
                return {"count": whole("event_count", count)}
            case None, None, None, bins:
                return {"count_bins": whole("n_event_bins", bins)}
        raise ArgumentError(
            "ToFrame: set exactly one of time_window, event_count, n_time_bins and n_event_bins"
        )


@dataclass(frozen=True)
class ToImage(_Transform):
    """All events in one frame: int16 of shape (P, H, W), or (P, W) for events without y."""

    sensor_size: SensorSize | None

    def __call__(self, events: Array) -> Array:
        return render(frames, events, self.sensor_size, {"count_bins": 1}).squeeze(0)


@dataclass(frozen=True)
class ToTimesurface(_Transform):
    """exp(-age / tau) of each cell's latest event, every `dt`: float64, (surfaces, P, H, W)."""

    sensor_size: SensorSize | None
    dt: float
    tau: float

    def __call__(self, events: Array) -> Array:
        options = {"window_us": positive("dt", self.dt), "tau_us": positive("tau", self.tau)}
        return render(time_surface, events, self.sensor_size, options)


@dataclass(frozen=True)
class ToVoxelGrid(_Transform):
    """Polarities, each shared linearly between two bins: float64, (n_time_bins, 1, H, W).

    As in tonic, the last bin's events fade out, and a polarity of type bool always weighs +1.
    """

    sensor_size: SensorSize | None
    n_time_bins: int

    def __call__(self, events: Array) -> Array:
        options = {"bins": whole("n_time_bins", self.n_time_bins)}
        return render(voxel_grid, events, self.sensor_size, options)


def __getattr__(name: str) -> Any:
    # Made on demand, so that `import *` brings tonic's names too, and a plain import is quick.
    return __dir__() if name == "__all__" else from_tonic("tonic.transforms", name)


def __dir__() -> list[str]:
    ours = [each.__name__ for each in _Transform.__subclasses__()]
    return sorted({*ours, *names_in_tonic("tonic.transforms")})
