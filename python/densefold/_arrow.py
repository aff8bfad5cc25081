"""Columns from and for anything with Arrow's PyCapsule interface, such as Polars and pyarrow."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._errors import ArgumentError, DataError
from ._report import counted

_NUMBERS = dict(zip("cCsSiIlLefg", "bBhHiIqQefd", strict=True))  # Arrow's codes, and NumPy's.
_TIME_UNITS = {"s": "s", "m": "ms", "u": "us", "n": "ns"}


@dataclass(frozen=True)
class Bits:
    """Arrow's bools, eight to a byte, unpacked only as they are sliced."""

    packed: NDArray[np.uint8]
    first: int
    length: int
    dtype = np.dtype(bool)

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, part: slice) -> NDArray[Any]:
        start, stop = self.first + part.start, self.first + part.stop
        bits = np.unpackbits(self.packed[start // 8 : (stop + 7) // 8], bitorder="little")
        return bits[start % 8 :][: stop - start].view(bool)


@dataclass(frozen=True)
class ArrowColumn:
    """A column of any type, which is checked only if it is used."""

    name: str
    format: str
    buffers: list[tuple[NDArray[np.uint8], int, int, int]]

    def chunks(self, role: str) -> list[NDArray[Any] | Bits]:
        if nulls := sum(each[3] for each in self.buffers):
            raise DataError(f"the column {role} has {counted(nulls, 'null')}; drop those rows")
        if self.format == "b":
            return [Bits(*each[:3]) for each in self.buffers] or [np.empty(0, bool)]
        if self.format in _NUMBERS:
            dtype = _NUMBERS[self.format]
        elif self.format.startswith(("tD", "ts")):
            dtype = f"m8[{_TIME_UNITS[self.format[2]]}]"
        else:
            raise ArgumentError(
                f"the column {role} has the Arrow format {self.format!r}; expected integers"
            )
        return [data.view(dtype)[first:] for data, first, _, _ in self.buffers] or [
            np.empty(0, dtype)
        ]


def is_arrow(source: object) -> bool:
    return hasattr(source, "__arrow_c_stream__") or hasattr(source, "__arrow_c_array__")


def read_arrow(source: Any) -> list[ArrowColumn]:
    if hasattr(source, "__arrow_c_stream__"):
        columns = _core.read_arrow_stream(source.__arrow_c_stream__())
    else:
        columns = _core.read_arrow_array(*source.__arrow_c_array__())
    return [ArrowColumn(*each) for each in columns]


def to_arrow(name: str, values: NDArray[Any]) -> tuple[str, str, NDArray[Any]]:
    """A column's name, Arrow format and values, copied only if they are strided or swapped."""
    values = np.require(values, values.dtype.newbyteorder("="), ["C", "A"])
    kind = values.dtype.kind
    if kind == "b":  # Arrow's bools are bits.
        return name, "c", values.view(np.int8)
    for code, own in _NUMBERS.items():
        if values.dtype == own:
            return name, code, values
    for code, unit in _TIME_UNITS.items():
        if values.dtype in (f"m8[{unit}]", f"M8[{unit}]"):
            if np.isnat(values).any():
                raise DataError(f"the column {name} has a NaT")
            return name, f"tD{code}" if kind == "m" else f"ts{code}:", values.view(np.int64)
    raise ArgumentError(f"the column {name} is {values.dtype}, which has no Arrow format here")
