"""Transforms that drop, jitter or add events at random.

What is drawn once a sample comes from `np.random`, as in tonic. What is drawn for each event comes
from a counter-based generator, whose key is one more draw from `np.random`.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import ArgumentError
from ._arguments import (
    Range,
    SensorSize,
    Size,
    checked_sensor,
    drawn,
    finite,
    is_range,
    not_negative,
    probability,
    random_key,
    ratio,
    size_of,
)
from ._compose import EventStep, Transform
from ._differences import warn_of_bug
from ._filters import without_pixels
from ._records import Array, as_records, copy_of, is_frames, require_fields, sort_by_time
from ._sample import Sample


@dataclass(frozen=True)
class DropEvent(EventStep):
    """Drops floor(p N + 1/2) of the N events, chosen at random.

    A pair is the range from which each call draws `p`.
    """

    p: Range

    @staticmethod
    def get_params(p: Any) -> float:
        """The share that one call drops."""
        share: float = drawn("p", p, probability)
        return share

    def _add_to(self, sample: Sample) -> None:
        share = float(self.get_params(self.p))
        sample.drop_at_random(random_key(), share)


@dataclass(frozen=True)
class DropEventByArea(EventStep):
    """Drops the events in a box at a random place. Its sides are `area_ratio` of the sensor's.

    A pair is the range from which each call draws the ratio. As in tonic, the box never reaches the
    last row or column.
    """

    sensor_size: SensorSize | None
    area_ratio: Range = 0.2

    def _add_to(self, sample: Sample) -> None:
        share = drawn("area_ratio", self.area_ratio, ratio)
        if is_range(self.area_ratio):
            warn_of_bug("draws area_ratio from outside the range that it is given")
        _drop_by_area(sample, self.sensor_size, share)


@dataclass(frozen=True)
class DropEventByTime(EventStep):
    """Drops the events in an interval at a random time. It is `duration_ratio` of the sample.

    A pair is the range from which each call draws the ratio. As in tonic, the sample counts from
    time 0, and not from its first event.
    """

    duration_ratio: Range = 0.2

    def _add_to(self, sample: Sample) -> None:
        _drop_by_time(sample, drawn("duration_ratio", self.duration_ratio, ratio))


@dataclass(frozen=True)
class EventDrop(EventStep):
    """With equal odds, drops nothing, or drops by time, by area or at random.

    The ratio is drawn too: a multiple of 0.1 up to 0.9, or for an area of 0.05 up to 0.25.
    """

    sensor_size: SensorSize | None

    def _add_to(self, sample: Sample) -> None:
        if self.sensor_size is not None:  # A wrong size is refused whatever is drawn.
            size_of("sensor_size", self.sensor_size)
        match np.random.randint(4):
            case 1:
                _drop_by_time(sample, np.random.randint(1, 10) / 10)
            case 2:
                _drop_by_area(sample, self.sensor_size, np.random.randint(1, 6) / 20)
            case 3:
                share = np.random.randint(1, 10) / 10
                sample.drop_at_random(random_key(), share)


@dataclass
class RandomDropPixel(EventStep):
    """With probability `p` for each pixel, drops its events, or in frames makes it 0."""

    p: float
    sensor_size: SensorSize | None = None

    def _add_to(self, sample: Sample) -> None:
        sample.require("xy")
        sample.drop_pixels(self._draw(_sensor_of(sample, self.sensor_size)))

    def _on_other(self, sample: Any) -> Array:
        if not is_frames(sample):
            return super()._on_other(sample)
        return without_pixels(sample, self._draw((sample.shape[-1], sample.shape[-2])))

    def _draw(self, sensor: Size) -> Array:
        odds = probability("p", self.p)
        return np.argwhere(np.random.rand(*sensor) < odds)


@dataclass(frozen=True)
class SpatialJitter(EventStep):
    """Moves each event by a draw from a Gaussian in two dimensions.

    Integer coordinates lose their fractions, as in tonic, which is a bias of about -1/2 pixel.

    Args:
        var_x, var_y: The variances.
        sigma_xy: The covariance.
        clip_outliers: Whether to drop the events that land outside the sensor.
    """

    sensor_size: SensorSize
    var_x: float = 1
    var_y: float = 1
    sigma_xy: float = 0
    clip_outliers: bool = False

    def _add_to(self, sample: Sample) -> None:
        sample.require("xy")
        var_x, var_y = not_negative("var_x", self.var_x), not_negative("var_y", self.var_y)
        covariance = finite("sigma_xy", self.sigma_xy)
        largest = math.sqrt(var_x) * math.sqrt(var_y)
        if abs(covariance) > largest * (1 + 1e-9):
            raise ArgumentError(
                f"sigma_xy is {self.sigma_xy}; expected a covariance of at most "
                f"sqrt(var_x * var_y) = {largest:g} in magnitude"
            )
        # The weights are the Cholesky factor of the covariance matrix.
        shared = covariance / math.sqrt(var_x) if var_x > 0 else 0
        own = math.sqrt(max(var_y - shared * shared, 0))
        kept = {}
        if self.clip_outliers:
            width, height = size_of("sensor_size", self.sensor_size)
            kept = {"x": (0, sample.below("x", width)), "y": (0, sample.below("y", height))}
        sample.jitter(random_key(), {"x": (math.sqrt(var_x), 0), "y": (shared, own)}, kept)


@dataclass(frozen=True)
class TimeJitter(EventStep):
    """Adds a draw from a Gaussian to each time.

    Args:
        std: The standard deviation.
        clip_negative: Whether to drop the events that land before time 0.
        sort_timestamps: Whether to sort by the new times. Equal ones keep their order.
    """

    std: float
    clip_negative: bool = True
    sort_timestamps: bool = False

    def _add_to(self, sample: Sample) -> None:
        sample.require("t")
        weights = {"t": (not_negative("std", self.std), 0)}
        sample.jitter(random_key(), weights, {"t": (0, math.inf)} if self.clip_negative else {})
        if self.sort_timestamps:
            sample.sort()


@dataclass(frozen=True)
class UniformNoise(Transform):
    """Adds `n` events, uniform over the sensor and the sample's times, and sorts by time.

    A pair is the range from which each call draws `n`. An empty sample stays empty. As in tonic,
    the noise is all ON if polarities are of type bool.
    """

    sensor_size: SensorSize
    n: int | tuple[int, int]

    @staticmethod
    def get_params(n: Any) -> int:
        """The number of events that one call adds."""
        count = drawn("n", n, not_negative)
        if not is_range(n) and count % 1 != 0:
            raise ArgumentError(f"n is {n}; expected a whole number")
        return int(count)

    def __call__(self, events: Any) -> Array:
        records: Array = as_records(events)
        require_fields(records, "t")
        width, height = size_of("sensor_size", self.sensor_size)
        _, _, polarities = checked_sensor(self.sensor_size)
        if len(records) == 0:
            return records.copy()
        ranges = {"x": (0, width), "y": (0, height), "p": (0, polarities)}
        sample = Sample(records)
        sample.require("t")
        [ranges["t"]] = sample.limits("t")
        noise = np.zeros(self.get_params(self.n), records.dtype)
        for name in records.dtype.names or ():
            # A field that stays 0 has its draws too, so that the later ones are still tonic's.
            values = np.random.uniform(*ranges.get(name, (0, 0)), len(noise))
            if name in ranges:
                noise[name] = values
            else:
                warn_of_bug("fills a noise event's other fields with random numbers")
        result = copy_of(records, noise)
        sort_by_time(result)
        return result


def _drop_by_time(sample: Sample, share: float) -> None:
    sample.require("t")
    [(_, latest)] = sample.limits("t")
    duration = latest * float(share)
    start = np.random.uniform(0, latest - duration)
    sample.drop_within(t=(start, start + duration))


def _drop_by_area(sample: Sample, sensor_size: SensorSize | None, share: float) -> None:
    sample.require("xy")
    limits = {}
    for name, length in zip("xy", _sensor_of(sample, sensor_size), strict=True):
        side = int(length * share)
        start = np.random.randint(length - side)
        limits[name] = start, start + side - 1
    sample.drop_within(**limits)


def _sensor_of(sample: Sample, sensor_size: SensorSize | None) -> Size:
    """The given size, or else the smallest that holds the events."""
    if sensor_size is not None:
        return size_of("sensor_size", sensor_size)
    _, (right, bottom) = sample.bounds()
    return size_of("the events' sensor_size", (right + 1, bottom + 1))
