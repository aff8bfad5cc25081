"""tonic's transforms: `import densefold.tonic.transforms as T`.

The classes here take tonic's arguments and give its shapes and types. Any other name, such as
`T.Denoise`, is tonic's own. docs/tonic.md lists where the results differ.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from .. import ArgumentError, frames, time_surface, voxel_grid
from ._fallback import from_tonic, names_in_tonic
from ._render import Array, SensorSize, positive, render, whole


class _Transform:
    """One of ours, which can be given an empty sample."""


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
