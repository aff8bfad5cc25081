"""tonic takes times of any unit and type, in any order. densefold takes integers, in order."""

import math
from typing import Any

import numpy as np

from .._errors import ArgumentError, DataError
from ._records import Array


def is_by_count(options: dict[str, Any]) -> bool:
    """Whether slicing is by the number of events, in which case times do not matter."""
    return "count" in options or "count_bins" in options


def with_times(
    columns: dict[str, Array],
    events: Array,
    options: dict[str, Any],
    start: float | None,
    end: float | None,
) -> dict[str, Array]:
    """`columns` and the times, which are in order. Adds the span to `options`, in a new unit."""
    if is_by_count(options):
        return {**columns, "t": np.zeros(len(events), np.int8)}

    times = widened(events["t"])
    given = end if start is None else start
    first, last = times[[0, -1]].tolist() if len(times) > 0 else [given or 0] * 2
    start = first if start is None else start
    end = max(last if end is None else end, start)

    if start > last or end < first:  # densefold would suspect another clock. tonic gives zeros.
        columns, times = {name: values[:0] for name, values in columns.items()}, times[:0]

    if times.dtype.kind == "f" or start % 1 != 0 or end % 1 != 0:
        if {"bins", "overlap"} <= options.keys():
            end = bins_as_windows(start, end, options)
        times, start, end = in_finer_unit(times.astype(np.float64), start, end, options)
    elif "bins" in options and "overlap" not in options:
        times, start, end = in_unit_for_voxels(times, int(start), int(end))
    options.update(start_us=int(start), end_us=int(end))
    return {**columns, "t": times}


def checked_times(events: Array) -> Array:
    if "t" not in (events.dtype.names or ()) or events.dtype["t"].kind not in "biuf":
        raise ArgumentError(f"the events are {events.dtype}; expected a field t of numbers")
    times = events["t"]
    if times.dtype.kind == "f" and not (is_valid := np.abs(times) <= np.float64(2**61)).all():
        index = is_valid.argmin()
        raise DataError(f"event {index} has the time {times[index]}; expected one within ±2^61")
    return times


def widened(times: Array) -> Array:
    """The times as 64-bit integers if they are all whole, or else as float64."""
    if times.dtype.kind != "f":
        return times.astype(np.uint64 if times.dtype.kind == "u" else np.int64)
    times = times.astype(np.float64)
    return times.astype(np.int64) if (times == np.floor(times)).all() else times


def span_of_unsorted(times: Array) -> tuple[float, float]:
    """From the first event to the last, as in tonic, unless that is no time at all."""
    first, last = times[[0, -1]].tolist()
    return (first, last) if first < last else (times.min().item(), times.max().item())


def in_finer_unit(
    times: Array, start: float, end: float, options: dict[str, Any]
) -> tuple[Array, int, int]:
    """Scales all times by a power of two, as far as doubles and exact voxel sums have room."""
    lengths = {"window_us", "overlap"} & options.keys() if "window_us" in options else set()
    largest = max(abs(start), abs(end), *(abs(options[name]) for name in lengths))
    largest = np.abs(times).max(initial=largest)
    shift = min(53 - math.frexp(largest)[1], 61 - math.frexp((end - start) * len(times))[1])

    for name in {*lengths, "tau_us", "max_age_us"} & options.keys():
        options[name] = math.ldexp(options[name], shift)
    ticks = np.rint(np.ldexp(times, shift)).astype(np.int64)
    return ticks, round(math.ldexp(start, shift)), round(math.ldexp(end, shift))


def in_unit_for_voxels(times: Array, start: int, end: int) -> tuple[Array, int, int]:
    """Drops the lowest bits of times so fine, such as nanoseconds, that exact sums lack room."""
    shift = ((end - start) * len(times)).bit_length() - 63
    if shift <= 0:
        return times, start, end
    return (times.astype(np.int64) - start) >> shift, 0, (end - start) >> shift


def bins_as_windows(start: float, end: float, options: dict[str, Any]) -> float:
    """Turns bins into windows before times are rescaled, since tonic rounds in the original unit.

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
