"""Sorts events by time, at a cost that follows the disorder and not the sample's length."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._call import Feed
from .._errors import warn
from .._request import Request
from ._records import Array, copy_of, sort_by_time

#: A shorter stretch is sorted with its neighbours, which is cheaper than a part of its own.
MIN_STRETCH = 4096
_PROBE_EVENTS = 32


@dataclass
class Parts(Feed):
    """Sets of events that follow one another, for a representation to take as one."""

    parts: list[Any]

    def _make(self, request: Request) -> Any:
        return request.run_on_parts(self.parts)


def steps_back(times: Array) -> Array:
    """The index of each event that is earlier than the one before it.

    If such events are all over the sample, it gives only enough to leave no long stretch between.
    """
    spacing = MIN_STRETCH // 4
    probes = times[: len(times) // spacing * spacing].reshape(-1, spacing)[:, :_PROBE_EVENTS]
    rows, columns = np.nonzero(probes[:, 1:] < probes[:, :-1])
    steps: Array = rows * spacing + columns + 1
    if len(steps) > 0 and np.diff(steps, prepend=0, append=len(times)).max() < MIN_STRETCH:
        return steps
    return np.flatnonzero(times[1:] < times[:-1]) + 1


def sorted_parts(events: Array, steps: Array, earliest: float | None) -> list[Array]:
    """The sorted events: views where they are in place already, and copies in between.

    Only the times before `earliest` are changed, up to it.
    """
    # Without a count, so that Python shows it once and not for every sample.
    warn("the events are not in order of time, so a copy was sorted")
    parts, done = [], 0
    for begin, end in settled_stretches(events["t"], steps):
        parts += [sorted_copy(events[done:begin], earliest), events[begin:end]]
        done = end
    parts.append(sorted_copy(events[done:], earliest))
    return [part for part in parts if len(part) > 0]


def settled_stretches(times: Array, steps: Array) -> list[tuple[int, int]]:
    """The long ranges of events that a stable sort would not move."""
    edges = np.concatenate([[0], steps, [len(times)]])
    latest_before = np.maximum.accumulate(times[steps - 1])
    earliest_after = np.minimum.accumulate(times[steps][::-1])[::-1]
    stretches = []
    for run in np.flatnonzero(np.diff(edges) >= MIN_STRETCH):
        begin, end = edges[run : run + 2].tolist()
        # np.searchsorted would copy a field that is not aligned.
        if run > 0:
            begin = bisect_left(times, latest_before[run - 1], begin, end)
        if run < len(steps):
            end = bisect_right(times, earliest_after[run], begin, end)
        if end - begin >= MIN_STRETCH:
            stretches.append((begin, end))
    return stretches


def sorted_copy(events: Array, earliest: float | None) -> Array:
    copy = copy_of(events)
    sort_by_time(copy)
    if earliest is not None:
        times = copy["t"]
        times[: bisect_left(times, earliest)] = earliest
    return copy
