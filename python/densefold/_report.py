"""What a call did, and the warnings that follow from it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from . import _core
from ._backend import this_thread


@dataclass(frozen=True, kw_only=True)
class Report:
    """What a call or a stream did. One event may be counted more than once.

    Attributes:
        backend: The one that ran: never "auto".
        windows: Each output's [start, end), in microseconds or, by count, in events.
        outside_sensor: Events dropped for their coordinates.
        outside_windows: Events before, between or after the windows.
        odd_polarity: Events with a polarity other than -1, 0 or 1. Read as ON if positive.
        time_held: Events that stepped back, and were held at the latest time so far.
        time_dropped: Events that jumped back, under `time_jump="drop"`.
        clock_restarts: Jumps back, under `time_jump="restart"`.
        samples: For a batch, each sample's report. The counts are then their sums.
    """

    backend: str
    windows: list[tuple[int, int]] = field(repr=False)
    outside_sensor: int
    outside_windows: int
    odd_polarity: int
    time_held: int
    time_dropped: int
    clock_restarts: int
    bytes_to_device: int
    bytes_to_host: int
    allocations: int
    samples: tuple[Report, ...] = field(default=(), repr=False)


def to_report(parts: Sequence[_core.Report], is_batch: bool = False) -> Report:
    tallies = [part.events for part in parts]
    return Report(
        backend=parts[0].backend,
        windows=[] if is_batch else parts[0].windows,
        outside_sensor=sum(each.outside_sensor for each in tallies),
        outside_windows=sum(each.outside_windows for each in tallies),
        odd_polarity=sum(each.odd_polarity for each in tallies),
        time_held=sum(each.time_held for each in tallies),
        time_dropped=sum(each.time_dropped for each in tallies),
        clock_restarts=sum(each.clock_restarts for each in tallies),
        bytes_to_device=sum(part.bytes_to_device for part in parts),
        bytes_to_host=sum(part.bytes_to_host for part in parts),
        allocations=sum(part.allocations for part in parts),
        samples=tuple(to_report([part]) for part in parts) if is_batch else (),
    )


def last_report() -> Report | None:
    """The report of this thread's latest call on events. None if that failed, or there was none."""
    if this_thread.make_report is None:
        return None
    made = this_thread.make_report()
    return made if isinstance(made, Report) else to_report([made])


def counted(count: int, noun: str = "event") -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def describe_repairs(parts: Sequence[_core.Report], sensor: tuple[int, int]) -> dict[str, str]:
    """A sentence for each of the report's counts that deserves a warning."""
    sentences = {
        "outside_sensor": f"dropped {{events}} outside the {sensor[0]}x{sensor[1]} sensor",
        "odd_polarity": "read {events} with a polarity other than -1, 0 or 1 as ON if positive",
        "time_held": "held {events} that stepped back in time at the latest time so far",
        "time_dropped": "dropped {events} that jumped back in time by more than max_backstep_us",
        "clock_restarts": "shifted later events past {restarts}",
    }
    tallies = [part.events for part in parts]
    return {
        kind: sentence.format(events=counted(count), restarts=counted(count, "clock restart"))
        for kind, sentence in sentences.items()
        if (count := sum(getattr(each, kind) for each in tallies))
    }
