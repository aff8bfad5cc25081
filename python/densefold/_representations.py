"""The tensors. Each takes its own options here, and leaves the common ones to `Request`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import _core
from ._events import EventsLike
from ._options import Time, count_or_zero, flag, real, whole, whole_us
from ._request import Options, Request, Tensor

if TYPE_CHECKING:
    from typing_extensions import Unpack


def voxel_grid(
    events: EventsLike,
    *,
    bins: int,
    start_us: Time | None = None,
    end_us: Time | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """A (bins, height, width) float32 grid.

    With t0 the start and D the span, an event lies at (bins - 1)(t - t0) / D, and the two nearest
    bins share its weight linearly: +1 for ON, -1 for OFF. Sums are exact.

    Args:
        events: `Events`, a `Recording`, a structured array, a dict of columns on the CPU or a
            GPU, or a Polars or Arrow table. Times are microseconds.
        start_us, end_us: The span, both ends included. By default that of the events.
        sensor: (width, height). By default `events.sensor`.
        convention: "tonic" gives tonic's shape, type and slicing.
        dtype: Of the result.
        out: A contiguous array of the result's shape, to fill and return.
        backend: A name or a `Backend`.
        device: "cpu", "cuda" or "cuda:N", for the result. By default where the events are.
        outside_sensor: "drop" such events, with a warning, or raise an "error".
        time_jump: For a time more than `max_backstep_us` behind: "error", "drop" or "restart".
        max_backstep_us: A time at most this far behind is held at the latest so far, with a
            warning. None holds any, with no warning.
        max_gap_us: A time further ahead than this is an error. None for no limit.

    Returns:
        A NumPy array, a `DeviceArray` if the result is on a GPU, or `out`.
    """
    recipe = _core.voxel_grid(
        whole("bins", bins), whole_us("start_us", start_us), whole_us("end_us", end_us)
    )
    return Request("voxel_grid", recipe, events, **options).run(events)


def frames(
    events: EventsLike,
    *,
    bins: int | None = None,
    window_us: Time | None = None,
    count: int | None = None,
    count_bins: int | None = None,
    overlap: Time = 0,
    keep_partial: bool | None = None,
    start_us: Time | None = None,
    end_us: Time | None = None,
    merge_polarities: bool = False,
    **options: Unpack[Options],
) -> Tensor:
    """Event counts, as (frames, 2, height, width) int16, OFF before ON. Counts saturate.

    Give one of `bins`, `window_us`, `count` and `count_bins`. The rest is as for `voxel_grid`.

    Args:
        bins: This many frames of equal duration.
        window_us: Half-open frames of this duration.
        count: Frames of this many events.
        count_bins: This many frames of equally many events.
        overlap: What a frame shares with the next: microseconds with `window_us`, events with
            `count`, and otherwise a fraction. A negative overlap leaves gaps.
        keep_partial: Whether to keep a last, partial window. By default yes, except for tonic.
        merge_polarities: One channel in place of two.
    """
    recipe = _core.frames(
        count_or_zero("bins", bins),
        0 if window_us is None else real("window_us", window_us),
        count_or_zero("count", count),
        count_or_zero("count_bins", count_bins),
        real("overlap", overlap, window_us is not None),
        None if keep_partial is None else flag("keep_partial", keep_partial),
        whole_us("start_us", start_us),
        whole_us("end_us", end_us),
        flag("merge_polarities", merge_polarities),
    )
    return Request("frames", recipe, events, **options).run(events)


def time_surface(
    events: EventsLike,
    *,
    tau_us: Time,
    bins: int | None = None,
    window_us: Time | None = None,
    overlap: Time = 0,
    keep_partial: bool | None = None,
    start_us: Time | None = None,
    end_us: Time | None = None,
    merge_polarities: bool = False,
    **options: Unpack[Options],
) -> Tensor:
    """One surface a window, as (windows, 2, height, width) float32, OFF before ON.

    A cell is exp(-age / tau_us), where age runs from its latest event to the window's end, or 0 if
    it has had none. Give one of `bins` and `window_us`. The rest is as for `frames`.
    """
    recipe = _core.time_surface(
        real("tau_us", tau_us),
        count_or_zero("bins", bins),
        0 if window_us is None else real("window_us", window_us),
        real("overlap", overlap, window_us is not None),
        None if keep_partial is None else flag("keep_partial", keep_partial),
        whole_us("start_us", start_us),
        whole_us("end_us", end_us),
        flag("merge_polarities", merge_polarities),
    )
    return Request("time_surface", recipe, events, **options).run(events)
