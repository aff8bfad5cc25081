"""Transforms that crop, scale or flip a whole sample, in space, time or polarity."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import ArgumentError
from .._options import pair
from ._arguments import Range, SensorSize, Size, drawn, finite, happens, probability, size_of
from ._compose import EventStep
from ._records import Array, is_frames
from ._sample import Sample


@dataclass
class CenterCrop(EventStep):
    """Keeps the middle `size`, a number or (width, height), whose corner becomes (0, 0)."""

    sensor_size: SensorSize
    size: int | Sequence[int]

    def _add_to(self, sample: Sample) -> None:
        sensor = size_of("sensor_size", self.sensor_size)
        size = size_of("size", self.size if hasattr(self.size, "__len__") else [self.size] * 2)
        _crop(sample, ((sensor[0] - size[0]) // 2, (sensor[1] - size[1]) // 2), size)


@dataclass(frozen=True)
class Downsample(EventStep):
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

    def _add_to(self, sample: Sample) -> None:
        sample.require("tx")
        if self.target_size is None:
            factors = self.get_params(self.spatial_factor)
        else:
            sensor = size_of("sensor_size", self.sensor_size)
            target = size_of("target_size", self.target_size)
            factors = tuple(np.divide(target, sensor))
        for name, factor in zip("txy", (self.time_factor, *factors), strict=True):
            argument = "time_factor" if name == "t" else "spatial_factor"
            if finite(argument, factor) != 1 and sample.has(name):
                sample.scale(name, factor)


@dataclass(frozen=True)
class MergePolarities(EventStep):
    """Every polarity becomes 0."""

    def _add_to(self, sample: Sample) -> None:
        sample.require("p")
        sample.scale("p", 0)


@dataclass(frozen=True)
class RandomCrop(EventStep):
    """Keeps a region of `target_size`, a (width, height), at a random place."""

    sensor_size: SensorSize
    target_size: Sequence[int]

    def _add_to(self, sample: Sample) -> None:
        sensor = size_of("sensor_size", self.sensor_size)
        size = size_of("target_size", self.target_size)
        if size[0] > sensor[0] or size[1] > sensor[1]:
            raise ArgumentError(f"target_size is {size}, which is more than the sensor's {sensor}")
        left = int(np.random.rand() * (sensor[0] - size[0]))
        top = int(np.random.rand() * (sensor[1] - size[1]))
        _crop(sample, (left, top), size)


@dataclass(frozen=True)
class RandomFlipLR(EventStep):
    """With probability `p`, x becomes W - 1 - x."""

    sensor_size: SensorSize
    p: float = 0.5

    def __post_init__(self) -> None:
        probability("p", self.p)

    def _add_to(self, sample: Sample) -> None:
        width, _ = size_of("sensor_size", self.sensor_size)
        if happens(self.p):
            sample.require("x")
            sample.scale("x", -1, width - 1)


@dataclass(frozen=True)
class RandomFlipPolarity(EventStep):
    """With probability `p`, ON and OFF change places."""

    p: float = 0.5

    def __post_init__(self) -> None:
        probability("p", self.p)

    def _add_to(self, sample: Sample) -> None:
        if happens(self.p):
            sample.flip_polarity()


@dataclass(frozen=True)
class RandomFlipUD(EventStep):
    """With probability `p`, y becomes H - 1 - y."""

    sensor_size: SensorSize
    p: float = 0.5

    def __post_init__(self) -> None:
        probability("p", self.p)

    def _add_to(self, sample: Sample) -> None:
        _, height = size_of("sensor_size", self.sensor_size)
        if happens(self.p):
            sample.require("y")
            sample.scale("y", -1, height - 1)


@dataclass(frozen=True)
class RandomTimeReversal(EventStep):
    """With probability `p`, reverses the order, and time t becomes the latest time less t.

    Frames are reversed along their first two axes, as in tonic, whatever `flip_polarities` is.
    """

    p: float = 0.5
    flip_polarities: bool = True

    def __post_init__(self) -> None:
        probability("p", self.p)

    def _add_to(self, sample: Sample) -> None:
        if happens(self.p):
            sample.require("t")
            [(_, latest)] = sample.limits("t")
            sample.reverse()
            if self.flip_polarities:
                sample.flip_polarity()
            sample.scale("t", -1, latest)

    def _on_other(self, sample: Any) -> Array:
        if not is_frames(sample):
            return super()._on_other(sample)
        frames: Array = sample[::-1, ::-1] if happens(self.p) else sample
        return frames.copy()


@dataclass
class TimeAlignment(EventStep):
    """Shifts the times, so that the earliest is 0."""

    def _add_to(self, sample: Sample) -> None:
        sample.require("t")
        [(earliest, _)] = sample.limits("t")
        sample.scale("t", 1, -np.asarray(earliest).item())


@dataclass(frozen=True)
class TimeSkew(EventStep):
    """Time t becomes `coefficient` t + `offset`, less the fraction if times are integers.

    Either may be a pair: the range from which each call draws it.
    """

    coefficient: Range
    offset: Range = 0

    def _add_to(self, sample: Sample) -> None:
        sample.require("t")
        sample.scale("t", drawn("coefficient", self.coefficient), drawn("offset", self.offset))


def _crop(sample: Sample, corner: Size, size: Size) -> None:
    sample.require("xy")
    (left, top), (width, height) = corner, size
    sample.keep_within(
        x=(left, sample.below("x", left + width)), y=(top, sample.below("y", top + height))
    )
    sample.scale("x", 1, -left)
    sample.scale("y", 1, -top)
