"""Transforms that make tensors of events."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from .. import ArgumentError, frames, time_surface, voxel_grid
from .._backend import engine_for
from ._arguments import SensorSize, number, positive, whole
from ._compose import Transform
from ._hats import averaged_surfaces
from ._records import Array, as_records, is_frames
from ._render import render


@dataclass(frozen=True)
class ToAveragedTimesurface(Transform):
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

    def __call__(self, events: Any) -> Array:
        if self.decay not in ("exp", "lin"):
            raise ArgumentError(f'decay is {self.decay!r}; expected "exp" or "lin"')
        if number("time_window", self.time_window) < 0:
            raise ArgumentError(f"time_window is {self.time_window}; expected 0 or more")
        options = {
            "cell_size": whole("cell_size", self.cell_size),
            "patch_size": whole("surface_size", self.surface_size),
            "max_age_us": self.time_window,
            "tau_us": positive("tau", self.tau),
            "decay": "exponential" if self.decay == "exp" else "linear",
        }
        return averaged_surfaces(as_records(events), self.sensor_size, options)


@dataclass(frozen=True)
class ToBinaRep(Transform):
    """Packs each `n_bits` frames into one of float32 from 0 to 1, the oldest the highest bit.

    It takes `n_frames * n_bits` frames, as from `ToFrame`. A cell above 0 is a set bit.
    """

    n_frames: int = 1
    n_bits: int = 8

    def __call__(self, event_frames: Array) -> Array:
        count, bits = whole("n_frames", self.n_frames), whole("n_bits", self.n_bits)
        if not is_frames(event_frames) or len(event_frames) != count * bits:
            raise ArgumentError(
                f"ToBinaRep: expected an array of n_frames * n_bits = {count * bits} frames; got "
                f"one of shape {np.shape(event_frames)}"
            )
        is_readable = event_frames.dtype.char in "?bBhHiIlLqQfd" and event_frames.dtype.isnative
        counts = np.require(event_frames if is_readable else event_frames > 0, None, ["C", "A"])
        return np.asarray(engine_for(None).pack_frames(counts, bits))


@dataclass(frozen=True)
class ToFrame(Transform):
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

    def __call__(self, events: Any) -> Array:
        options = self._slicing()
        options.update(overlap=float(self.overlap), keep_partial=bool(self.include_incomplete))
        span = self.start_time, self.end_time
        return render(frames, as_records(events), self.sensor_size, options, *span)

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
class ToImage(Transform):
    """All events in one frame: int16 of shape (P, H, W), or (P, W) for events without y."""

    sensor_size: SensorSize | None

    def __call__(self, events: Any) -> Array:
        return render(frames, as_records(events), self.sensor_size, {"count_bins": 1}).squeeze(0)


@dataclass(frozen=True)
class ToSparseTensor(Transform):
    """The frames of `ToFrame`, as a sparse tensor of PyTorch's."""

    sensor_size: SensorSize | None
    time_window: float | None = None
    event_count: int | None = None
    n_time_bins: int | None = None
    n_event_bins: int | None = None
    overlap: float = 0
    include_incomplete: bool = False

    def __call__(self, events: Any) -> Any:
        import torch

        options = {each.name: getattr(self, each.name) for each in fields(ToSparseTensor)}
        return torch.from_numpy(ToFrame(**options)(events)).to_sparse()


@dataclass(frozen=True)
class ToTimesurface(Transform):
    """exp(-age / tau) of each cell's latest event, every `dt`: float64, (surfaces, P, H, W)."""

    sensor_size: SensorSize | None
    dt: float
    tau: float

    def __call__(self, events: Any) -> Array:
        options = {"window_us": positive("dt", self.dt), "tau_us": positive("tau", self.tau)}
        return render(time_surface, as_records(events), self.sensor_size, options)


@dataclass(frozen=True)
class ToVoxelGrid(Transform):
    """Polarities, each shared linearly between two bins: float64, (n_time_bins, 1, H, W).

    As in tonic, the last bin's events fade out, and a polarity of type bool always weighs +1.
    """

    sensor_size: SensorSize | None
    n_time_bins: int

    def __call__(self, events: Any) -> Array:
        options = {"bins": whole("n_time_bins", self.n_time_bins)}
        return render(voxel_grid, as_records(events), self.sensor_size, options)
