"""Transforms that drop events by a rule."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._options import whole_array
from ._arguments import Range, drawn, finite, is_range, number, positive
from ._compose import EventStep
from ._differences import warn_of_bug
from ._records import Array, is_frames
from ._sample import Sample

#: Longer periods count as this, so that sums of them stay finite.
_LONGEST = 2.0**64


@dataclass
class CropTime(EventStep):
    """Keeps the times from `min` to `max`, both included."""

    min: float = 0
    max: float | None = None

    def _add_to(self, sample: Sample) -> None:
        sample.require("t")
        end = math.inf if self.max is None else self.max
        number("min", self.min)
        number("max", end)
        if self.max is None and sample.count() > 0:
            [(_, last)] = sample.limits("t")
            if last > vars(self).setdefault("_first_end", last):
                warn_of_bug("cuts every sample at the end of the first")
        sample.keep_within(t=(self.min, end))


@dataclass
class Decimation(EventStep):
    """Keeps every `n`th event of each pixel."""

    n: int

    def _add_to(self, sample: Sample) -> None:
        sample.require("x")
        positive("n", finite("n", self.n))
        sample.decimate(self.n)


@dataclass(frozen=True)
class Denoise(EventStep):
    """Keeps an event if one of the four pixels beside it fired less than `filter_time` before.

    As in tonic, every pixel counts as having fired at time 0.
    """

    filter_time: float

    def _add_to(self, sample: Sample) -> None:
        sample.require("txy")
        sample.denoise(_period("filter_time", self.filter_time))


@dataclass
class DropPixel(EventStep):
    """Drops the events of some pixels, or in frames makes those 0.

    Args:
        coordinates: Their (x, y).
        hot_pixel_frequency: If given, each call sets `coordinates` to the pixels that fire faster,
            in hertz. For frames it is a count, which the pixel's sum must pass.
    """

    coordinates: Any = None
    hot_pixel_frequency: float | None = None

    def _add_to(self, sample: Sample) -> None:
        sample.require("txy" if self.hot_pixel_frequency else "xy")
        if not self.hot_pixel_frequency:
            if self.coordinates is not None or sample.count() > 0:
                sample.drop_pixels(whole_array("coordinates", self.coordinates, is_pairs=True))
        elif sample.count() > 0:
            rate_hz = number("hot_pixel_frequency", self.hot_pixel_frequency)
            limit = rate_hz * sample.duration() * 1e-6
            if not limit >= 1:
                warn_of_bug("takes a pixel with one event for hot when the sample is short")
            self.coordinates = pixels = sample.busy_pixels(limit if limit >= 1 else 1)
            sample.drop_pixels(pixels)

    def _on_other(self, sample: Any) -> Array:
        if not is_frames(sample):
            return super()._on_other(sample)
        if not self.hot_pixel_frequency:
            return without_pixels(sample, whole_array("coordinates", self.coordinates, True))
        sums = sample.sum(axis=tuple(range(sample.ndim - 2)))
        self.coordinates = pixels = np.argwhere(sums > self.hot_pixel_frequency)[:, ::-1]
        return without_pixels(sample, pixels)


@dataclass(frozen=True)
class RefractoryPeriod(EventStep):
    """Drops an event if its pixel fired at most `delta` before, or its time is not above 0.

    A pair is the range from which each call draws a whole `delta`.
    """

    delta: Range

    @staticmethod
    def get_params(delta: Any) -> float:
        """The period of one call."""
        period: float = int(drawn("delta", delta)) if is_range(delta) else delta
        return period

    def _add_to(self, sample: Sample) -> None:
        sample.require("txy")
        sample.refractory_period(_period("delta", self.get_params(self.delta)))


def without_pixels(frames: Array, pixels: Array) -> Array:
    x, y = pixels[((pixels >= 0) & (pixels < frames.shape[:-3:-1])).all(axis=1)].T
    result = frames.copy()
    result[..., y, x] = 0
    return result


def _period(name: str, value: Any) -> float:
    return min(max(number(name, value), -_LONGEST), _LONGEST)
