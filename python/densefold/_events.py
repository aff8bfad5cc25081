"""Finds the columns t, x, y and p in whatever holds events."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core
from ._arrow import is_arrow, read_arrow, to_arrow
from ._errors import ArgumentError, DataError
from ._report import counted

#: `Events`, a structured array, a mapping of columns, or a Polars, Arrow or pandas table.
EventsLike: TypeAlias = Any
Columns: TypeAlias = tuple[Any, Any, Any, Any]

_NAMES = {
    "t": ("t", "timestamp", "ts", "time"),
    "x": ("x",),
    "y": ("y",),
    "p": ("p", "polarity", "on"),
}
_UNNAMED = 'which does not say which column is which; give {"t": ..., "x": ..., "y": ..., "p": ...}'


@dataclass(frozen=True, eq=False, repr=False)
class Events:
    """Columns of events, with their sensor's (width, height) if that is known.

    From a file they are NumPy arrays, as stored: `t` int64 microseconds, `x` and `y` uint16, and
    `p` int8, 0 or 1. A slice or a mask selects events, and a name selects a column.

    `np.asarray(events)` copies them into a structured array. `polars.DataFrame(events)` and
    `pyarrow.table(events)` share their memory.
    """

    t: Any
    x: Any
    y: Any
    p: Any
    sensor: tuple[int, int] | None = None

    def __len__(self) -> int:
        return len(self.t)

    def __getitem__(self, which: Any) -> Any:
        if isinstance(which, str):
            return {"t": self.t, "x": self.x, "y": self.y, "p": self.p}[which]
        if not isinstance(which, slice) and np.ndim(which) != 1:
            raise TypeError(
                f"Events take a slice, a mask, indices or a column's name, not {which!r}; "
                "one event is events[i : i + 1]"
            )
        y = None if self.y is None else self.y[which]
        return Events(self.t[which], self.x[which], y, self.p[which], self.sensor)

    def __repr__(self) -> str:
        return f"Events(size={np.size(self.t):,}, sensor={self.sensor})"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        """A `dtype` must have fields, which take the columns of their names, in any order."""
        if copy is False:
            raise ValueError("the events are separate columns, so an array of them is a copy")
        columns = self._on_host()
        fields = [(name, values.dtype) for name, values in columns.items()]
        records = np.empty(len(self), fields if dtype is None else dtype)
        names = records.dtype.names
        if not names or not columns.keys() >= set(names):
            raise TypeError(f"dtype is {records.dtype}; expected fields among {list(columns)}")
        for name in names:
            records[name] = columns[name]
        return records

    # The protocol lets a producer pass over the schema that is requested.
    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return _core.write_arrow_array([to_arrow(*each) for each in self._on_host().items()])

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return _core.write_arrow_stream([to_arrow(*each) for each in self._on_host().items()])

    def _on_host(self) -> dict[str, NDArray[Any]]:
        given = zip("txyp", columns_of(self), strict=True)
        columns = {name: np.asarray(values) for name, values in given if values is not None}
        shapes = {name: values.shape for name, values in columns.items()}
        if set(shapes.values()) != {(len(self),)}:
            raise ArgumentError(f"the columns must have one axis and one length, not {shapes}")
        return columns


@functools.lru_cache(maxsize=64)
def _choose_names(names: tuple[str, ...]) -> tuple[str, str, str | None, str]:
    def find(role: str) -> str:
        for name in _NAMES[role]:
            if name in names:
                return name
        raise ArgumentError(
            f"the events have no column {' or '.join(_NAMES[role])}, only {list(names)}"
        )

    # Audio has no rows. But beside other columns, a missing y is more likely misnamed.
    return find("t"), find("x"), find("y") if len(names) > 3 or "y" in names else None, find("p")


def _select(table: Any, names: Collection[str]) -> Columns:
    t, x, y, p = _choose_names(tuple(names))
    return table[t], table[x], None if y is None else table[y], table[p]


def columns_of(events: EventsLike) -> Columns:
    """The columns as they are, with None for a missing y."""
    columns = _find_columns(events)
    # A masked array's buffer lacks its mask. There can be one only if numpy.ma was imported.
    if masked_array := getattr(sys.modules.get("numpy.ma"), "MaskedArray", None):
        for column in columns:
            if isinstance(column, masked_array) and (count := np.count_nonzero(column.mask)):
                role = next(r for r, each in zip("txyp", columns, strict=True) if each is column)
                raise DataError(
                    f"the column {role} has {counted(int(count), 'masked value')}; drop those rows"
                )
    return columns


def _find_columns(events: EventsLike) -> Columns:
    if isinstance(events, np.ndarray):
        names = events.dtype.names
        if names is None:
            raise TypeError(f"the events are a plain array of shape {events.shape}, {_UNNAMED}")
        return _select(events, names)
    if isinstance(events, Events):
        return events.t, events.x, events.y, events.p
    if hasattr(events, "keys"):
        return _select(events, events.keys())
    if hasattr(events, "collect_schema") and not is_arrow(events):  # Polars' LazyFrame.
        names = _choose_names(tuple(events.collect_schema().names()))
        events = events.select([name for name in names if name]).collect()
    if hasattr(events, "get_column"):  # Exporting a whole Polars table may join its chunks.
        return _select(events, events.columns)
    if is_arrow(events):
        table = {column.name: column for column in read_arrow(events)}
        return _select(table, table)
    if all(hasattr(events, name) for name in "txyp"):
        return events.t, events.x, events.y, events.p
    if isinstance(events, str | os.PathLike):
        raise TypeError(
            f"the events are a {type(events).__name__}; for a file, give densefold.open(path)"
        )
    if isinstance(events, tuple | list):
        raise TypeError(f"the events are a {type(events).__name__}, {_UNNAMED}")
    raise TypeError(
        f"the events are a {type(events).__name__}; expected densefold.Events, a structured array, "
        "a dict of columns, or a Polars or Arrow table"
    )
