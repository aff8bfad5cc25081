"""Events in CUDA's managed memory, which NumPy fills and a GPU reads, even if it has less."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._backend import engine_for
from ._errors import ArgumentError, DataError
from ._events import Events, EventsLike, columns_of
from ._options import UINT64, sensor_size, whole
from ._recording import Recording
from ._source import BLOCK_EVENTS, Source
from ._tables import TABLE_TYPES

_MAX_EVENTS = 1 << 48


def _allocate(size: int, dtype: DTypeLike) -> NDArray[Any]:
    if size == 0:
        return np.empty(0, dtype)
    room = engine_for("cuda").allocate_managed(size * np.dtype(dtype).itemsize)
    return np.asarray(room).view(dtype)


def empty_managed(size: int, *, sensor: tuple[int, int] | None = None) -> Events:
    """Room for `size` events in managed memory, as NumPy arrays for you to fill.

    They have the types of a file's events, and are not initialised. Give them to any number of
    calls with `backend="cuda"`, and write to them between calls if you like. Never use managed
    memory on a GPU that others share, or in a forked child.
    """
    size = whole("size", size, UINT64)
    if not 0 <= size <= _MAX_EVENTS:
        raise ArgumentError(f"size is {size}; expected 0 to 2^48")
    checked_sensor = None if sensor is None else sensor_size(sensor)
    t, x, y, p = (_allocate(size, dtype) for dtype in TABLE_TYPES)
    return Events(t, x, y, p, checked_sensor)


def to_managed(events: EventsLike | Recording) -> Events:
    """Copies events from the host, or reads a recording, into managed memory.

    The result is as that of `empty_managed`, but columns keep their types. A file is read twice,
    first to count its events, so that the host never holds them twice.
    """
    if isinstance(events, Recording):
        return _read_managed(events)
    source = Source(columns_of(events))
    if source.gpu is not None:
        raise ArgumentError(f"to_managed: the events are on cuda:{source.gpu} already")
    source.open(engine_for("cpu"))
    targets = [
        None if column is None else _allocate(source.size, column.dtype)
        for column in source.host_block(0, 0)
    ]
    for start in range(0, source.size, BLOCK_EVENTS):
        block = source.host_block(start, min(start + BLOCK_EVENTS, source.size))
        for target, column in zip(targets, block, strict=True):
            if target is not None:
                target[start : start + BLOCK_EVENTS] = column
    source.warn_of_rounding()
    t, x, y, p = targets
    return Events(t, x, y, p, getattr(events, "sensor", None))


def _read_managed(recording: Recording) -> Events:
    chunks: Iterator[Events] = recording.chunks()
    if recording._pipe is None:
        size = recording.count
    else:  # It can be read only once.
        kept = list(chunks)
        size, chunks = sum(map(len, kept)), iter(kept)
    room = empty_managed(size)
    start, sensor = 0, recording.sensor
    for chunk in chunks:
        start, sensor = start + len(chunk), chunk.sensor
        if start > size:
            break
        for name in "txyp":
            room[name][start - len(chunk) : start] = chunk[name]
    if start != size:
        raise DataError(f"{recording.path} changed while it was read")
    return Events(room.t, room.x, room.y, room.p, sensor)
