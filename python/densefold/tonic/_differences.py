"""Where tonic and densefold's functions differ, on input that tonic accepts."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core, frames, voxel_grid
from .._errors import DataError, warn
from .._options import keywords_of
from .._request import Request
from ._records import Array


def warn_of_bug(what_tonic_does: str) -> None:
    """The text has no numbers, so that Python shows it once."""
    warn(f"the result differs from that of tonic, which {what_tonic_does}")


def warn_of_bugs(
    function: Callable[..., Any], events: Array, options: dict[str, Any], has_span: bool
) -> None:
    """Warns of each bug that tonic would meet in making this tensor."""
    if len(events) == 0:
        if function is frames:
            warn_of_bug("swaps the width and the height of a sample without events")
        return
    if function is voxel_grid:
        if events.dtype["p"].kind == "u":
            warn_of_bug("cannot make OFF negative in an unsigned polarity")
    elif "merge_polarities" not in options:
        warn_of_minus_one(events)
    is_too_short = options.get("count_bins", 0) > len(events)
    if "bins" in options and has_span:
        warn_of_bug("ignores start_time and end_time with n_time_bins")
    elif "bins" in options and "t" in (events.dtype.names or ()):
        span = events["t"][-1].item() - events["t"][0].item()
        is_too_short = span == 0 or (function is frames and 0 < span < options["bins"])
    if is_too_short:
        warn_of_bug("loses the events of a sample that is too short for its bins")


def warn_of_minus_one(events: Array) -> None:
    """Looks only at the first few events, since all would take as long as making the tensor."""
    if -1 in events["p"][:64].tolist():
        warn_of_bug("puts the polarities -1 and +1 in one channel")


def has_weights(polarities: Array) -> bool:
    """Whether any is not -1, 0 or 1. In a voxel grid tonic takes them for weights."""
    if polarities.dtype.kind == "f":
        return not np.isin(polarities, (-1, 0, 1)).all()
    polarities = np.ascontiguousarray(polarities)  # One pass over the records, and not two.
    is_signed = polarities.dtype.kind == "i"
    return bool(polarities.max(initial=0) > 1 or (is_signed and polarities.min(initial=0) < -1))


class _UnweightedRequest(Request):
    __slots__ = ()

    def warn_of_repairs(self, report: _core.Report) -> None:
        if report.events.odd_polarity:
            raise DataError("the polarities are weights")
        super().warn_of_repairs(report)


def unweighted_grid(events: Any, **options: Any) -> Any:
    """`voxel_grid`, or `DataError` if `has_weights`. The call counts those as it reads them."""
    own = keywords_of("voxel_grid").take(options)
    return _UnweightedRequest("voxel_grid", own, events, options).run(events)


def pixels_of(columns: dict[str, Array], sensor: tuple[int, int]) -> tuple[Array, Array]:
    """Which events are inside the sensor, and the pixel of each of those."""
    x = columns["x"].astype(np.int64)
    y = columns["y"].astype(np.int64) if "y" in columns else np.zeros_like(x)
    is_inside = (x >= 0) & (x < sensor[0]) & (y >= 0) & (y < sensor[1])
    return is_inside, (y * sensor[0] + x)[is_inside]


def weighted_grid(columns: dict[str, Array], events: Array, options: dict[str, Any]) -> Array:
    """A voxel grid in which each polarity is a weight, and 0 stands for -1."""
    bins, (width, height) = options["bins"], options["sensor"]
    is_inside, pixels = pixels_of(columns, options["sensor"])
    if not is_inside.all():
        warn("voxel_grid: dropped events outside the sensor")
    times = (events["t"] - events["t"][0]).astype(np.float64)
    shares, earlier = np.modf((bins * times / (times[-1] or 1))[is_inside])
    weights = np.where(events["p"] == 0, -1, events["p"].astype(np.float64))[is_inside]
    grid = np.zeros((bins + 2, width * height))
    np.add.at(grid, (earlier.astype(np.int64), pixels), weights * (1 - shares))
    np.add.at(grid, (earlier.astype(np.int64) + 1, pixels), weights * shares)
    return grid[:bins]


def with_whole_times(
    surfaces: Array, columns: dict[str, Array], times: Array, options: dict[str, Any]
) -> Array:
    """tonic cuts an event's time down to a whole number, once it has found its window."""
    width, height = options["sensor"]
    is_inside, cells = pixels_of(columns, options["sensor"])
    if "merge_polarities" not in options:
        cells += (columns["p"][is_inside] > 0) * (width * height)
    ends = times[0] + options["window_us"] * np.arange(1, len(surfaces) + 1)
    times = times[is_inside]
    latest = np.full(surfaces[0].size, -np.inf)
    stops = np.searchsorted(times, ends)
    for surface, end, first, stop in zip(surfaces, ends, [0, *stops], stops, strict=False):
        latest[cells[first:stop]] = np.trunc(times[first:stop])
        surface.flat = np.exp((latest - end) / options["tau_us"])
    return surfaces


def count_windows(span: float, options: dict[str, Any]) -> int:
    """In floats, as tonic does. With a fractional length that may lose the last window."""
    length = options["window_us"]
    return max(int((span - length) / (length - options.get("overlap", 0)) + 1), 1)
