"""Events to files."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Literal, TypeAlias, get_args

from . import _core
from ._errors import ArgumentError, warn
from ._events import EventsLike
from ._options import sensor_size
from ._recording import Recording, warn_of
from ._tables import host_source, table_blocks

Format: TypeAlias = Literal["npy", "csv", "hdf5", "evt3"]


def write(
    path: str | os.PathLike[str],
    events: EventsLike | Recording,
    *,
    format: Format | None = None,
    sensor: tuple[int, int] | None = None,
) -> None:
    """Writes events in their order, as `densefold convert` does, whole or not at all.

    Args:
        events: Any form of events on the host; or a `Recording`, which is copied in bounded memory,
            to HDF5 and EVT3 with its triggers.
        format: By default the name decides: .npy, .csv, .h5 or .hdf5, or .raw for EVT3.
        sensor: (width, height), which HDF5 and EVT3 keep. By default `events.sensor`.

    Raises:
        DataError: The format cannot hold an event, such as one with a negative or fractional x.
    """
    path = Path(path)
    chosen = _chosen_format(path, format)
    size = getattr(events, "sensor", None) if sensor is None else sensor
    if size is not None:
        size = sensor_size(size)
        if not all(1 <= side <= 65_535 for side in size):
            raise ArgumentError(f"sensor is {size}; expected sides from 1 to 65535")
    if isinstance(events, Recording):
        return _copy(events, path, chosen, size)
    source = host_source("write", events)
    writer = _core.RecordingWriter(path, chosen, size)
    try:
        writer.expect(source.size)
        for block in table_blocks(source):
            writer.append(block)
        warn_of(path, writer.commit())
    finally:
        del writer  # A traceback would keep it, and with it the unfinished file.


def _chosen_format(path: Path, given: str | None) -> str:
    by_name = _core.output_format_of(path)
    if given is not None and given not in get_args(Format):
        raise ArgumentError(f"format is {given!r}; expected one of {get_args(Format)}")
    if given is not None and by_name not in (None, given):
        raise ArgumentError(f"format is {given!r}, but the name {path.name!r} says {by_name!r}")
    if chosen := given or by_name:
        return chosen
    raise ArgumentError(
        f"the name {path.name!r} is not that of a .npy, .csv, .h5, .hdf5 or .raw file; give format"
    )


def _copy(recording: Recording, path: Path, format: str, size: tuple[int, int] | None) -> None:
    recording._refuse_to_replace(path)
    writer = _core.RecordingWriter(path, format, size)
    try:
        if writer.needs_count:
            writer.expect(recording.count)
        reader = recording._reader()
        writer.append_file(reader)
        warn_of(path, writer.commit())
    finally:
        del writer
    warn_of(recording.path, reader.warnings())
    if reader.num_triggers > 0 and not _core.keeps_metadata(format):
        warn("write: left out the triggers, which only HDF5 and EVT3 keep")
