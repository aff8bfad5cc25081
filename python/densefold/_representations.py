"""The tensors, as typed functions. What each keyword takes is in the library's descriptors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from numpy.typing import ArrayLike

from ._events import EventsLike
from ._options import Time
from ._request import Options, Tensor, compute, representation

if TYPE_CHECKING:
    from typing_extensions import Unpack


@representation
def voxel_grid(
    events: EventsLike,
    *,
    bins: int,
    normalize: bool = False,
    rectify_map: ArrayLike | None = None,
    separate_polarities: bool = False,
    **options: Unpack[Options],
) -> Tensor:
    """A (bins, height, width) float32 grid.

    With t0 the start and D the span, an event lies at (bins - 1)(t - t0) / D, and the two nearest
    bins share its weight linearly: +1 for ON, -1 for OFF. Sums are exact. With a `rectify_map`, or
    float columns x and y, the four nearest pixels share it too.

    Args:
        events: `Events`, a `Recording`, a structured array, a dict of columns on the CPU or a
            GPU, or a Polars or Arrow table. Times are microseconds.
        normalize: Gives the cells that are not 0 a mean of 0 and a deviation of 1.
        rectify_map: A (height, width, 2) array on the host: the fractional x and y to which each
            pixel's events move, before any `transform`. float32 is read in place.
        separate_polarities: Makes the grid (bins, 2, height, width), OFF before ON, and both weigh
            +1. `normalize` takes the two together.
        start_us, end_us: The span, both ends included. By default that of the events.
        windows: (start, end) pairs in microseconds, or a `Windowing`. The tensors of each window's
            events alone are stacked along a new first axis.
        transform: A `Transform`, such as a crop. The result has its `output_size`.
        sensor: (width, height). By default `events.sensor`, else the transform's `input_size`.
        convention: "tonic", "rvt", "e2vid", "dsec" or "spikingjelly" gives what that project does.
        dtype: The result's element type.
        out: A contiguous array of the result's shape, to fill and return.
        backend: A name or a `Backend`.
        device: "cpu", "cuda" or "cuda:N", for the result. By default where the events are.
        outside_sensor: "drop" such events, with a warning, or raise an "error".
        time_jump: For a time more than `max_backstep_us` behind: "error", "drop" or "restart".
        max_backstep_us: An event at most this far behind the latest lands by its own time. By
            default 10 ms. None is no limit. "rvt" instead holds it at the latest time, and by
            default does so for any step, with a warning.
        max_gap_us: A time further ahead than this is an error. None for no limit.
        denoise_us, refractory_us, hot_pixel_hz: For a `Recording`, filters that run as it is read.
            The first two are as for `filter`, and the last is `find_hot_pixels`' rate.

    Returns:
        A NumPy array, a `DeviceArray` if the result is on a GPU, or `out`.
    """
    return compute(
        "voxel_grid",
        events,
        options,
        bins=bins,
        normalize=normalize,
        rectify_map=rectify_map,
        separate_polarities=separate_polarities,
    )


@representation
def frames(
    events: EventsLike,
    *,
    bins: int | None = None,
    window_us: Time | None = None,
    count: int | None = None,
    count_bins: int | None = None,
    overlap: Time = 0,
    keep_partial: bool | None = None,
    merge_polarities: bool = False,
    binary: bool = False,
    **options: Unpack[Options],
) -> Tensor:
    """Event counts, as (frames, 2, height, width) int16, OFF before ON. Counts saturate.

    Give one of `bins`, `window_us`, `count` and `count_bins`. With `windows`, give `bins` or
    `count_bins` to divide each, or nothing. The rest is as for `voxel_grid`.

    Args:
        bins: This many frames of equal duration.
        window_us: Half-open frames of this duration.
        count: Frames of this many events.
        count_bins: This many frames of equally many events.
        overlap: What a frame shares with the next: microseconds with `window_us`, events with
            `count`, and otherwise a fraction. A negative overlap leaves gaps.
        keep_partial: Whether to keep a last, partial window. By default yes, except for tonic.
        merge_polarities: One channel in place of two.
        binary: 1 where a cell has any event, in place of the count.
    """
    return compute(
        "frames",
        events,
        options,
        bins=bins,
        window_us=window_us,
        count=count,
        count_bins=count_bins,
        overlap=overlap,
        keep_partial=keep_partial,
        merge_polarities=merge_polarities,
        binary=binary,
    )


@representation
def time_surface(
    events: EventsLike,
    *,
    tau_us: Time,
    bins: int | None = None,
    window_us: Time | None = None,
    times_us: ArrayLike | None = None,
    overlap: Time = 0,
    keep_partial: bool | None = None,
    merge_polarities: bool = False,
    **options: Unpack[Options],
) -> Tensor:
    """One surface a window, as (windows, 2, height, width) float32, OFF before ON.

    A cell is exp(-age / tau_us), where age runs from its latest event to the window's end, or 0 if
    it has had none. Give one of `bins`, `window_us` and `times_us`. The rest is as for `frames`.

    Args:
        times_us: A surface at each of these times, which never fall, from all events before it.
    """
    return compute(
        "time_surface",
        events,
        options,
        tau_us=tau_us,
        bins=bins,
        window_us=window_us,
        times_us=times_us,
        overlap=overlap,
        keep_partial=keep_partial,
        merge_polarities=merge_polarities,
    )


@representation
def stacked_histogram(
    events: EventsLike,
    *,
    bins: int = 10,
    cutoff: int | None = 10,
    wraps: bool | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """RVT's input: counts, as (2 * bins, height, width) uint8, all OFF bins before all ON bins.

    The rest is as for `voxel_grid`.

    Args:
        cutoff: The greatest count. None, or a value above 255, acts as 255.
        wraps: Whether a count is taken modulo 256 before the cutoff, as in RVT's "fastmode". By
            default it saturates, except for "rvt".
    """
    return compute("stacked_histogram", events, options, bins=bins, cutoff=cutoff, wraps=wraps)


@representation
def mixed_density(
    events: EventsLike,
    *,
    bins: int = 10,
    cutoff: int | None = 32,
    wraps: bool | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """RVT's mixed-density stack, as (bins, height, width) int8.

    Channel k is ON events less OFF events in the first 2^-(bins - 1 - k) of the span. The rest is
    as for `voxel_grid`.

    Args:
        cutoff: From 0 to 127: sums are clamped to plus or minus this. None leaves int8's range.
        wraps: Whether a sum wraps around in 8 bits before the cutoff. By default it saturates,
            except for "rvt".
    """
    return compute("mixed_density", events, options, bins=bins, cutoff=cutoff, wraps=wraps)


@representation
def tore(
    events: EventsLike,
    *,
    depth: int,
    bins: int | None = None,
    window_us: Time | None = None,
    times_us: ArrayLike | None = None,
    keep_partial: bool | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Time-ordered recent events, as (windows, 2 * depth, height, width) float32.

    ON comes before OFF, and within each the newest of a pixel's last `depth` events first. One of
    age A at the window's end gives max(0, ln((min(A, 5e6) + 1) / 151)), and none gives the
    greatest, about 10.41. The rest is as for `time_surface`.
    """
    return compute(
        "tore",
        events,
        options,
        depth=depth,
        bins=bins,
        window_us=window_us,
        times_us=times_us,
        keep_partial=keep_partial,
    )


@representation
def bina_rep(
    events: EventsLike, *, frames: int = 1, bits: int = 8, **options: Unpack[Options]
) -> Tensor:
    """Bina-Rep, as (frames, 2, height, width) float32.

    The span is cut into frames * bits bins. A cell has a bit for each of its bins, set if that has
    an event, the oldest highest; their number is divided by 2^bits - 1. The rest is as for
    `voxel_grid`.
    """
    return compute("bina_rep", events, options, frames=frames, bits=bits)


@representation
def hats(
    events: EventsLike,
    *,
    cell_size: int = 10,
    patch_size: int = 5,
    max_age_us: Time = 1000,
    tau_us: Time = 100,
    decay: Literal["exponential", "linear"] = "exponential",
    only_last_quadrant: bool = False,
    **options: Unpack[Options],
) -> Tensor:
    """Histograms of averaged time surfaces, as (cells, 2, patch_size, patch_size) float32.

    Each event has a patch centred on it: 1 in the middle, plus the decayed weight of every earlier
    event there of its cell and polarity. The result is the mean patch of each cell, row by row, and
    polarity. The rest is as for `voxel_grid`.

    Args:
        cell_size: Pixels on a side.
        patch_size: Odd, and at most `cell_size`.
        max_age_us: The greatest age that counts.
        decay: exp(-age / tau_us), or 1 - age / (3 tau_us), which stops at 0 except for tonic.
        only_last_quadrant: Leaves out earlier events above or to the left, as tonic does by
            mistake when its coordinates are unsigned.
    """
    return compute(
        "hats",
        events,
        options,
        cell_size=cell_size,
        patch_size=patch_size,
        max_age_us=max_age_us,
        tau_us=tau_us,
        decay=decay,
        only_last_quadrant=only_last_quadrant,
    )
