"""What a call did, and the warnings that follow from it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from . import _core
from ._backend import this_thread
from ._draw import Draw


@dataclass(frozen=True, kw_only=True)
class Report:
    """What a call or a stream did. One event may be counted more than once.

    Attributes:
        backend: The backend that ran: never "auto".
        windows: Each output's [start, end), in microseconds or, by count, in events.
        outside_sensor: Events dropped for their coordinates.
        outside_windows: Events before, between or after the windows.
        odd_polarity: Events with a polarity other than -1, 0 or 1. Read as ON if positive.
        time_reordered: Events that stepped back, and landed by their own time.
        time_held: Events that stepped back, and were given a later time: under the convention
            "rvt", or since they came too late for a window that a stream had handed over.
        time_dropped: Events that jumped back, under `time_jump="drop"`.
        clock_restarts: Jumps back, under `time_jump="restart"`.
        saturated: Events left out of frames of a named `dtype`, since their cell was full.
        filtered: Events that a `Stream`'s filters removed.
        stale_windows, empty_windows: Windows that a `Stream` skipped.
        launches: GPU kernels launched, or rounds of work given to the CPU's threads.
        waits: Times that the host waited for a GPU, or for another process.
        spilled_bytes: Scratch that a GPU had no room for, and used over the bus. That is slow.
        samples: For a batch, each sample's report. The counts are then their sums.
        draws: For an augmented batch, what each sample drew.
    """

    backend: str
    windows: list[tuple[int, int]] = field(repr=False)
    outside_sensor: int
    outside_windows: int
    odd_polarity: int
    time_reordered: int = 0
    time_held: int
    time_dropped: int
    clock_restarts: int
    saturated: int = 0
    filtered: int = 0
    stale_windows: int = 0
    empty_windows: int = 0
    bytes_to_device: int
    bytes_to_host: int
    allocations: int
    launches: int
    waits: int
    spilled_bytes: int = 0
    samples: tuple[Report, ...] = field(default=(), repr=False)
    draws: tuple[Draw, ...] = field(default=(), repr=False)


def to_report(made: _core.Report, samples: Sequence[_core.Report] = ()) -> Report:
    tally = made.events
    live = made if isinstance(made, _core.PushedReport) else None
    return Report(
        backend=made.backend,
        windows=[] if samples else made.windows,
        outside_sensor=tally.outside_sensor,
        outside_windows=tally.outside_windows,
        odd_polarity=tally.odd_polarity,
        time_reordered=tally.time_reordered,
        time_held=tally.time_held,
        time_dropped=tally.time_dropped,
        clock_restarts=tally.clock_restarts,
        saturated=tally.saturated,
        filtered=live.num_filtered if live else 0,
        stale_windows=live.num_stale if live else 0,
        empty_windows=live.num_empty if live else 0,
        bytes_to_device=made.bytes_to_device,
        bytes_to_host=made.bytes_to_host,
        allocations=made.allocations,
        launches=made.launches,
        waits=made.waits,
        spilled_bytes=made.spilled_bytes,
        samples=tuple(map(to_report, samples)),
    )


def last_report() -> Report | None:
    """The report of this thread's latest call on events. None if that failed, or there was none.

    If a GPU is still working on the call, this waits, and raises any error in its events.
    """
    if this_thread.make_report is None:
        return None
    made = this_thread.make_report()
    return made if isinstance(made, Report) else to_report(made)


def counted(count: int, noun: str = "event") -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


_REPAIRS = {
    "outside_sensor": "dropped events outside the {}x{} sensor",
    "odd_polarity": "read a polarity other than -1, 0 or 1 as ON if positive",
    "time_held": "held events that stepped back in time at a later time",
    "time_dropped": "dropped events that jumped back in time by more than max_backstep_us",
    "clock_restarts": "shifted later events past a clock restart",
    "saturated": "left out events where a count saturates in its dtype",
}


def describe_repairs(report: _core.Report, sensor: tuple[int, int]) -> dict[str, str]:
    """A warning for each kind of repair. The text has no count, so that Python shows it once."""
    return {
        kind: f"{sentence.format(*sensor)}; the report's {kind} counts them"
        for kind, sentence in _REPAIRS.items()
        if getattr(report.events, kind)
    }
