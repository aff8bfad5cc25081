"""Events of any form, as blocks with the types that a file's events have."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._backend import engine_for
from ._errors import ArgumentError, DataError
from ._events import EventsLike, columns_of
from ._source import BLOCK_EVENTS, Source

TABLE_TYPES = (np.int64, np.uint16, np.uint16, np.int8)
_RANGES = {"t": (-(1 << 63), (1 << 63) - 1), "x": (0, 65_535), "y": (0, 65_535), "p": (-1, 1)}


def host_source(call: str, events: EventsLike) -> Source:
    """The events' columns, opened."""
    source = Source(columns_of(events))
    if source.gpu is not None:
        raise ArgumentError(
            f"{call}: the events are on cuda:{source.gpu}; "
            'densefold.filter(events, device="cpu") copies them to the host'
        )
    source.open(engine_for("cpu"))
    return source


def table_blocks(source: Source) -> Iterator[_core.View]:
    """A value that those types cannot hold is an error. A missing y is 0, and so is OFF."""
    for start in range(0, source.size, BLOCK_EVENTS):
        stop = min(start + BLOCK_EVENTS, source.size)
        t, x, y, p = (
            np.zeros(stop - start, np.uint16) if values is None else _checked(role, values, start)
            for role, values in zip("txyp", source.host_block(start, stop), strict=True)
        )
        columns = zip((t, x, y, p > 0), TABLE_TYPES, strict=True)
        view = _core.borrow(*(np.require(values, dtype, ["C", "A"]) for values, dtype in columns))
        assert view is not None
        yield view
    source.warn_of_rounding()


def _checked(role: str, values: NDArray[Any], start: int) -> NDArray[Any]:
    least, most = _RANGES[role]
    is_whole = values.dtype.kind != "f" or (values == np.floor(values)).all()
    if is_whole and least <= values.min().item() and values.max().item() <= most:
        return values
    row, value = next(
        (row, value)
        for row, value in enumerate(values.tolist(), start)
        if not least <= value <= most or value % 1 != 0
    )
    raise DataError(
        f"event {row} has {role} = {value}; expected a whole number from {least} to {most}"
    )
