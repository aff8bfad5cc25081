"""The `windows` of a representation."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from . import _core
from ._errors import ArgumentError
from ._options import Time, count_or_zero, times, whole_us


@dataclass(frozen=True, kw_only=True, eq=False)
class Windowing:
    """Windows of one length, for `windows=`. Give one of `duration_us` and `count`.

    Attributes:
        duration_us: Windows this long.
        count: Windows of this many events, or of as many as there are.
        ends_us: A list or array of where they end, such as RVT's timestamps_us.npy. By default they
            follow one another from the first event, or `start_us`, and a last, partial one is kept.
        step: From one such window's start to the next, in microseconds or events. By default its
            length.
    """

    duration_us: Time | None = None
    count: int | None = None
    ends_us: Any = None
    step: Time | None = None


def set_windows(recipe: _core.Recipe, windows: Any) -> None:
    if not isinstance(windows, Windowing):
        recipe.set_windows(times("windows", windows, is_pairs=True), 0, 0, None, 0)
        return
    duration_us = whole_us("duration_us", windows.duration_us) or 0
    count = count_or_zero("count", windows.count)
    if bool(duration_us) == bool(count):
        raise ArgumentError(f"windows is {windows}; give one of duration_us and count, above 0")
    recipe.set_windows(
        None,
        duration_us,
        count,
        None if windows.ends_us is None else times("ends_us", windows.ends_us),
        count_or_zero("step", windows.step) if count else whole_us("step", windows.step) or 0,
    )
