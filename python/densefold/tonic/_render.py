"""From tonic's samples and sensor sizes to a call of densefold's, and back to tonic's shapes."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from .. import ArgumentError, DataError, LimitError, frames, time_surface, voxel_grid
from ._arguments import SensorSize, checked_sensor
from ._differences import (
    count_windows,
    has_weights,
    unweighted_grid,
    warn_of_bugs,
    weighted_grid,
    with_whole_times,
)
from ._order import Parts, sorted_parts, steps_back
from ._records import Array
from ._times import checked_times, is_by_count, span_of_unsorted, with_times


def render(
    function: Callable[..., Any],
    events: Array,
    sensor_size: SensorSize | None,
    options: dict[str, Any],
    start: float | None = None,
    end: float | None = None,
) -> Array:
    """`function(events, **options)` in tonic's convention. It may change `options`."""
    has_y, is_plain = inspect_fields(getattr(events, "dtype", None))
    width, height, channels = sensor_for(events, sensor_size)
    height = height if has_y else 1
    if function is voxel_grid:
        if channels != 2 and sensor_size is not None:
            raise ArgumentError(f"sensor_size is {sensor_size}; a voxel grid needs 2 polarities")
        channels = 1
    elif channels != 2:
        options["merge_polarities"] = True
        if channels == 1:
            require_one_polarity(events["p"])
    options.update(sensor=(width, height * (channels if channels > 2 else 1)), convention="tonic")
    if function is frames:
        options["dtype"] = "int16"  # Named, so that it saturates where tonic wraps.
    options.update(max_backstep_us=0, max_gap_us=None)

    warn_of_bugs(function, events, options, start is not None or end is not None)

    # Try the records as they are, then sorted, and only then convert them.
    is_direct = is_plain and channels <= 2 and (start or 0) % 1 == 0 and (end or 0) % 1 == 0
    direct = unweighted_grid if function is voxel_grid else function
    result = from_records(direct, [events], options, start, end) if is_direct else None
    if result is None:
        parts = [events]
        if not is_by_count(options):
            parts, start, end = in_order(events, start, end)
        if is_direct and parts[0] is not events:
            result = from_records(direct, parts, options, start, end)
    if result is None:
        events = parts[0] if len(parts) == 1 else np.concatenate(parts)
        columns = {name: as_integers(name, events[name]) for name in ("xyp" if has_y else "xp")}
        if channels > 2:
            stack_polarities(columns, height)
        result = from_columns(function, columns, events, options, start, end)

    if options.get("window_us", 0) % 1 != 0 and len(events) > 0 and not options.get("keep_partial"):
        first, last = events["t"][[0, -1]].tolist()
        span = (last if end is None else end) - (first if start is None else start)
        result = result[: count_windows(span, options)]
    shape = (-1, channels, height, width) if has_y else (-1, channels, width)
    return np.asarray(result).reshape(shape)


def from_records(
    function: Callable[..., Any],
    parts: list[Array],
    options: dict[str, Any],
    start: float | None,
    end: float | None,
) -> Any:
    """The usual way, without a copy. None if the times or the polarities need work first."""
    if start is not None or end is not None:
        if len(parts[0]) == 0:
            return None
        first = int(parts[0]["t"][0] if start is None else start)
        options = {**options, "start_us": first}
        if end is not None:
            options["end_us"] = max(int(end), first)
    tables = [part if "y" in (part.dtype.names or ()) else as_sound(part) for part in parts]
    try:
        return function(tables[0] if len(tables) == 1 else Parts(tables), **options)
    except (DataError, LimitError):
        return None


def from_columns(
    function: Callable[..., Any],
    columns: dict[str, Array],
    events: Array,
    options: dict[str, Any],
    start: float | None,
    end: float | None,
) -> Any:
    """The general way, for times of any type and polarities that are weights."""
    if function is voxel_grid and has_weights(events["p"]):
        return weighted_grid(columns, events, options)
    rescaled = dict(options)
    result = function(with_times(columns, events, rescaled, start, end), **rescaled)
    if function is time_surface and (events["t"] % 1 != 0).any():
        times = events["t"].astype(np.float64)
        return with_whole_times(np.asarray(result), columns, times, options)
    return result


def as_sound(events: Array) -> dict[str, Array]:
    """Only t, x and p: with more fields, densefold would take a missing y for a misnamed one."""
    return {name: events[name] for name in "txp"}


def in_order(
    events: Array, start: float | None, end: float | None
) -> tuple[list[Array], float | None, float | None]:
    """The events, in parts, and the span that they had before they were sorted."""
    times = checked_times(events)
    steps = steps_back(times)
    if len(steps) == 0:
        return [events], start, end
    first, last = span_of_unsorted(times)
    parts = sorted_parts(events, steps, first if start is None else None)
    return parts, first if start is None else start, last if end is None else end


@lru_cache(maxsize=64)
def inspect_fields(dtype: np.dtype[Any] | None) -> tuple[bool, bool]:
    """Whether there is a y, and whether densefold can read such records as they are."""
    if dtype is None or dtype.names is None or not {"x", "p"} <= set(dtype.names):
        raise ArgumentError(
            "expected a structured array of events, with fields x, t, p and, for a camera, y; got "
            + ("no array" if dtype is None else f"an array of {dtype}")
        )
    types = [dtype[name] for name in "txyp" if name in dtype.names]
    is_plain = "t" in dtype.names and all(each.kind in "biu" for each in types)
    return "y" in dtype.names, is_plain


def sensor_for(events: Array, sensor_size: SensorSize | None) -> tuple[int, int, int]:
    """The given size, or else the smallest that holds the events."""
    if sensor_size is not None:
        return checked_sensor(sensor_size)
    if len(events) == 0:
        raise DataError("an empty sample does not tell the sensor's size: give sensor_size")
    height = int(events["y"].max()) + 1 if "y" in (events.dtype.names or ()) else 1
    polarities = events["p"]
    spread = int(polarities.max()) - int(polarities.min())
    channels = spread + 1 if spread < 2 else len(np.unique(polarities))
    return int(events["x"].max()) + 1, height, channels


def require_one_polarity(polarities: Array) -> None:
    if len(polarities) > 0 and (polarities != polarities[0]).any():
        raise DataError(
            "sensor_size has one polarity, but the events have several: "
            "give it 2, or use MergePolarities first"
        )


def as_integers(name: str, values: Array) -> Array:
    """Fractions are cut off, as tonic cuts them. What is not finite lands outside the sensor."""
    if values.dtype.kind in "biu":
        return values
    if values.dtype.kind != "f":
        raise ArgumentError(f"the events' field {name} is {values.dtype}; expected numbers")
    finite = np.nan_to_num(values.astype(np.float64), nan=-2)
    return np.clip(finite, -2, 2**31).astype(np.int64)


def stack_polarities(columns: dict[str, Array], height: int) -> None:
    """Gives each polarity `height` rows of its own, for sensors with more than our two."""
    p = np.clip(columns["p"].astype(np.int64), -1, 2**31)
    y = columns["y"].astype(np.int64) if "y" in columns else np.zeros_like(p)
    columns["y"] = np.where((y >= 0) & (y < height), p * height + y, -1)
    columns["p"] = np.zeros(len(p), np.int8)
