"""Pictures of events, of tensors and of the event rate, drawn as the command draws them."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core
from ._backend import engine_for
from ._dlpack import DeviceArray
from ._errors import ArgumentError
from ._events import EventsLike
from ._recording import Recording, warn_of
from ._request import Representation, RepresentationLike, Request, Tensor
from ._stream import Window
from ._tables import host_source, table_blocks

_DEFAULT_BINS = 16
_SLICING = {"bins", "window_us", "count", "count_bins", "windows"}


class Picture:
    """What `picture` and `plot_rate` give. A notebook shows it, and `np.asarray` gives its pixels,
    as (height, width, 3) bytes of red, green and blue."""

    def __init__(self, drawn: _core.Picture) -> None:
        self._drawn = drawn

    @property
    def size(self) -> tuple[int, int]:
        """(width, height)."""
        return self._drawn.width, self._drawn.height

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a PNG file, which appears whole or not at all."""
        if Path(path).suffix.lower() != ".png":
            raise ArgumentError(f"path is {os.fspath(path)!r}; expected a name that ends in .png")
        self._drawn.save(path)

    def _repr_png_(self) -> bytes:
        return self._drawn.png()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("an array of a picture's pixels is a copy")
        width, height = self.size
        return np.array(np.frombuffer(self._drawn.rgb(), np.uint8), dtype).reshape(height, width, 3)

    def __repr__(self) -> str:
        return f"Picture(size={self.size})"


def picture(
    source: EventsLike | Recording | Tensor,
    representation: RepresentationLike | None = None,
    **options: Any,
) -> Picture:
    """Draws events, a recording or a tensor, as the command's `--png` does: ON orange, OFF blue.

    Args:
        source: Events and recordings are first made into a tensor, by default of 16 frames. A
            tensor alone is taken as planes: in pairs of OFF and ON if its shape ends in
            (2, height, width) and no value is negative, and else each with its own signs.
        representation: What to make of events; or what made the tensor, which a histogram, TORE and
            HATS need, since their cells are not such planes.
        options: The representation's.
    """
    if isinstance(source, Window):
        source = source.values
    if not _is_tensor(source):
        what = _for_events(source, representation, options)
        return _draw(what(source), what)
    if representation is not None:
        return _draw(source, Representation(representation, **options))
    if options:
        raise TypeError(f"picture() takes {min(options)} for a tensor only with its representation")
    values = _on_host(source)
    is_paired = values.ndim > 2 and values.shape[-3] == 2 and not (values < 0).any()
    return Picture(_core.draw_slices(values.reshape(-1, *values.shape[-3 if is_paired else -2 :])))


def plot_rate(events: EventsLike | Recording) -> Picture:
    """Draws the rates of all, ON and OFF events over time, as `densefold info --png` does."""
    return Picture(_core.draw_rate(_summary_of("plot_rate", events)))


def _summary_of(call: str, events: EventsLike | Recording) -> _core.Summary:
    if isinstance(events, Recording):
        reader = events._reader()
        found = reader.summarize()
        warn_of(events.path, reader.warnings())
        return found
    found = _core.Summary()
    for block in table_blocks(host_source(call, events)):
        found.add(block)
    return found


def _is_tensor(source: object) -> bool:
    if isinstance(source, np.ndarray):
        # A long table of four columns is refused as unnamed events, and not drawn as a plane.
        is_list_of_events = source.ndim == 2 and source.shape[1] == 4 and len(source) > 64
        return source.dtype.names is None and not is_list_of_events
    return hasattr(source, "__dlpack__") and not hasattr(source, "columns")


def _for_events(
    events: EventsLike, representation: RepresentationLike | None, options: dict[str, Any]
) -> Representation:
    if representation is None:
        slicing = {"bins": _DEFAULT_BINS} if _SLICING.isdisjoint(options) else {}
        what = Representation("frames", **{"dtype": "float32", **slicing, **options})
    else:
        what = Representation(representation, **options)
    if what.options.get("sensor") is not None or what.options.get("transform") is not None:
        return what
    sensor = getattr(events, "sensor", None) or _summary_of("picture", events).bounds
    return Representation(what, sensor=sensor)


def _draw(tensor: Tensor, what: Representation) -> Picture:
    values = _on_host(tensor)
    sensor: tuple[int, ...] | None = None
    if what.options.get("transform") is None and what.name != "hats":
        sensor = values.shape[-1], values.shape[-2]
    request = Request.of(what, sensor)
    return Picture(_core.draw_tensor(engine_for("cpu"), request.recipe, values))


def _on_host(tensor: Tensor) -> NDArray[Any]:
    if hasattr(tensor, "detach"):  # PyTorch's.
        tensor = tensor.detach().cpu()
    if isinstance(tensor, DeviceArray):
        tensor = tensor.numpy()
    values = np.asarray(tensor) if hasattr(tensor, "__array__") else np.from_dlpack(tensor)
    if values.ndim < 2 or values.size == 0 or values.dtype.kind not in "biuf":
        raise ArgumentError(
            f"the tensor is {values.dtype} {values.shape}; expected numbers, with a shape that "
            "ends in (height, width)"
        )
    return np.require(values, values.dtype.newbyteorder("="), ["C", "A"])
