"""tonic takes times of any unit and type, in any order. densefold takes integers, in order."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core import MAX_BACKSTEP_US
from .._errors import ArgumentError, DataError, warn

Array: TypeAlias = NDArray[Any]


def is_by_count(options: dict[str, Any]) -> bool:
    """Times then do not matter."""
    return "count" in options or "count_bins" in options


def with_times(
    columns: dict[str, Array],
    events: Array,
    options: dict[str, Any],
    start: float | None,
    end: float | None,
) -> dict[str, Array]:
    """`columns` and a column of times. Adds the span to `options`, and changes their unit."""
    if is_by_count(options):
        return {**columns, "t": np.zeros(len(events), np.int8)}

    times = read_times(events)
    given = end if start is None else start
    first, last = times[[0, -1]].tolist() if len(times) > 0 else [given or 0] * 2
    if (times[1:] < times[:-1]).any():
        order = sorting_order(times)
        columns = {name: values[order] for name, values in columns.items()}
        times = times[order] if start is not None else np.maximum(times[order], first)
    start = first if start is None else start
    end = max(last if end is None else end, start)

    if times.dtype.kind == "f" or start % 1 != 0 or end % 1 != 0:
        if {"bins", "overlap"} <= options.keys():
            end = bins_as_windows(start, end, options)
        times, start, end = in_finer_unit(times.astype(np.float64), start, end, options)
    options.update(start_us=int(start), end_us=int(end))
    return {**columns, "t": times}


def read_times(events: Array) -> Array:
    """As integers, if they are whole."""
    if "t" not in (events.dtype.names or ()) or events.dtype["t"].kind not in "biuf":
        raise ArgumentError(f"the events are {events.dtype}; expected a field t of numbers")
    times = events["t"]
    if times.dtype.kind != "f":
        return times.astype(np.uint64 if times.dtype.kind == "u" else np.int64)
    times = times.astype(np.float64)
    is_valid = np.abs(times) <= 2.0**61
    if not is_valid.all():
        index = is_valid.argmin()
        raise DataError(f"event {index} has the time {times[index]}; expected one within ±2^61")
    return times.astype(np.int64) if (times == np.floor(times)).all() else times


def sorting_order(times: Array) -> Array:
    """Holding times back instead, as densefold's own calls do, would undo a TimeJitter."""
    behind = np.maximum.accumulate(times) - times
    index = (behind > MAX_BACKSTEP_US).argmax()
    if behind[index] > MAX_BACKSTEP_US:
        raise DataError(
            f"event {index} is at {times[index]}, which is {behind[index]} before an earlier one; "
            f"the limit is {MAX_BACKSTEP_US}. Sort the events, as TimeJitter(sort_timestamps=True) "
            "does, or drop such events, or split the sample if the clock was reset"
        )
    # Without a count, so that Python shows it once and not for every sample.
    warn("the events are not in order of time, so a copy was sorted")
    return np.argsort(times, kind="stable")


def in_finer_unit(
    times: Array, start: float, end: float, options: dict[str, Any]
) -> tuple[Array, int, int]:
    """Scales all times by a power of two, as far as doubles and exact voxel sums have room."""
    lengths = {"window_us", "overlap"} & options.keys() if "window_us" in options else set()
    largest = max(abs(start), abs(end), *(abs(options[name]) for name in lengths))
    largest = np.abs(times).max(initial=largest)
    shift = min(53 - math.frexp(largest)[1], 61 - math.frexp((end - start) * len(times))[1])

    for name in {*lengths, "tau_us"} & options.keys():
        options[name] = math.ldexp(options[name], shift)
    options["max_gap_us"] = None
    ticks = np.rint(np.ldexp(times, shift)).astype(np.int64)
    return ticks, round(math.ldexp(start, shift)), round(math.ldexp(end, shift))


def bins_as_windows(start: float, end: float, options: dict[str, Any]) -> float:
    """tonic rounds a frame's duration down to a whole unit, which must be the old one.

    Returns an end that gives as many windows as there were bins.
    """
    share = (end - start) // options["bins"]
    if share == 0:  # tonic's frames would all be empty.
        options["convention"] = "densefold"
        return end
    window = share * (1 + options["overlap"])
    overlap = window * options["overlap"]
    options.update(window_us=window, overlap=overlap, keep_partial=False)
    return float(start + window + (options.pop("bins") - 0.5) * (window - overlap))
