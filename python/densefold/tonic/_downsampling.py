"""Downsampling by integrate-and-fire pixels, after Ghosh et al. (2023)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import ArgumentError, DataError
from ._arguments import SensorSize, finite, positive, size_of, whole
from ._compose import Transform
from ._moves import Downsample
from ._records import Array, as_records, require_fields
from ._tensors import ToFrame

_RECORD = np.dtype([(name, np.int32) for name in "xypt"])


@dataclass(frozen=True)
class EventDownsampling(Transform):
    """Makes new events on a smaller sensor: records of int32 x, y, p and t, with times from 0.

    In each step of `dt`, a pixel adds its ON events to its level and subtracts its OFF events. If
    the level has reached `noise_threshold` in either direction, the pixel fires and returns to 0.

    Args:
        target_size: The new (width, height).
        downsampling_method: "integrator" gives those firings. "differentiator" takes
            `differentiator_time_bins` steps in each `dt`, and gives an event where a pixel fires
            more often in the next `dt` than in this one.
        dt: In thousands of the time unit, so usually in ms. For float times, in their own unit.
        noise_threshold: By default 0.
        differentiator_time_bins: By default 2.
    """

    sensor_size: SensorSize
    target_size: Sequence[int]
    downsampling_method: str
    dt: float | None = None
    noise_threshold: int | None = None
    differentiator_time_bins: int | None = None

    def __call__(self, events: Any) -> Array:
        records = as_records(events)
        require_fields(records, "txyp")
        dt = positive("dt", finite("dt", self.dt))
        unit = 1 if records.dtype["t"].kind == "f" else 1000
        if self.downsampling_method == "integrator":
            # ON comes first within a step.
            step, is_off, y, x = np.nonzero(self._firings(records, dt * unit)[:, ::-1])
            return _to_records(x, y, 1 - is_off, step * (dt * unit))
        if self.downsampling_method != "differentiator":
            raise ArgumentError(
                f"downsampling_method is {self.downsampling_method!r}; "
                'expected "integrator" or "differentiator"'
            )
        bins = 2 if self.differentiator_time_bins is None else self.differentiator_time_bins
        short_dt = dt / whole("differentiator_time_bins", bins) * unit
        firings = self._firings(records, short_dt)
        frames = (np.arange(len(firings)) * short_dt // (dt * unit)).astype(np.intp)
        counts = np.zeros((frames[-1] + 1, *firings.shape[1:]), np.int32)
        for frame, fired in zip(frames, firings, strict=True):
            counts[frame] += fired
        step, y, x, p = np.nonzero(np.moveaxis(counts[1:] > counts[:-1], 1, -1))
        return _to_records(x, y, p, step * (dt * unit))

    def _firings(self, events: Array, step: float) -> Array:
        """Whether each pixel fires OFF and ON in each step: bool of shape (steps, 2, H, W)."""
        width, height = size_of("target_size", self.target_size)
        threshold = finite("noise_threshold", self.noise_threshold or 0)
        smaller = Downsample(sensor_size=self.sensor_size, target_size=(width, height))(events)
        if len(smaller) == 0:
            return np.zeros((1, 2, height, width), bool)
        frames = ToFrame((width, height, 2), time_window=step)(smaller)
        firings, level = np.empty(frames.shape, bool), np.zeros((height, width), np.int64)
        for (off, on), (fires_off, fires_on) in zip(frames, firings, strict=True):
            level += on - off
            np.less_equal(level, -threshold, out=fires_off)
            np.greater_equal(level, threshold, out=fires_on)
            level[fires_off | fires_on] = 0
        return firings


def _to_records(x: Array, y: Array, p: Array, t: Array) -> Array:
    if len(t) > 0 and t[-1] >= 2**31:
        raise DataError(f"EventDownsampling: the time {t[-1]:.0f} is too large for its int32")
    records = np.empty(len(t), _RECORD)
    for name, values in zip("xypt", (x, y, p, t), strict=True):
        records[name] = values
    return records
