"""Runs densefold's filter from records to records, where it gives just what tonic's would."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, TypeAlias, TypeVar

import numpy as np

from .. import ArgumentError, DataError, LimitError, Transform, _core
from .._backend import engine_for, this_thread
from .._queue import start_call
from ._order import Array

Size: TypeAlias = tuple[int, int]
#: The name of a method of `Transform`, and its arguments.
Step: TypeAlias = tuple[Any, ...]
_Result = TypeVar("_Result")

#: For a filter that looks at no pixel.
ANY_SENSOR = (0, 0)
_GLANCE_EVENTS = 1024
_MAX_PIXELS = 1 << 26


def glance(events: Array) -> Array:
    """Some of the events, from all over the sample."""
    return events[:: len(events) // _GLANCE_EVENTS + 1]


def filtered(
    events: Array,
    sensor: Size | None,
    step: Step | None = None,
    span: tuple[int | None, int | None] | None = None,
    **options: Any,
) -> Array | None:
    """The records that pass. None if they need NumPy: see `_attempt`.

    `sensor` is None where tonic is not told it. `options` are those of `_core.Filter`.
    """

    def run(engine: _core.Engine, recipe: _core.Filter, view: _core.View, size: Size) -> Array:
        if step is not None:
            recipe.set_transform(_transform(size, step))
        if span is not None:
            recipe.set_span(*span)
        kept: Any = _core.filter_records(engine, recipe, view, events.itemsize, offsets or ())
        # Copy a small result, so that it does not keep a buffer of the input's size alive.
        records: Array = (kept.copy() if 4 * kept.size < events.nbytes else kept).view(events.dtype)
        return records

    offsets = _offsets(events.dtype)
    return _attempt(events, sensor, _core.Filter(**options), run)


def hot_pixels(events: Array, rate_hz: float) -> list[tuple[int, int]] | None:
    def run(engine: _core.Engine, recipe: _core.Filter, view: _core.View, _: Size) -> Any:
        return _core.hot_pixels(engine, recipe, view, rate_hz)

    return _attempt(events, None, _core.Filter(), run)


def _attempt(
    events: Array,
    sensor: Size | None,
    recipe: _core.Filter,
    run: Callable[[_core.Engine, _core.Filter, _core.View, Size], _Result],
) -> _Result | None:
    """None unless the fields are integer t, x, y and p, and nothing is repaired or refused."""
    if _offsets(events.dtype) is None or len(events) == 0:
        return None
    view = _core.borrow(events["t"], events["x"], events["y"], events["p"])
    if view is None:
        return None
    engine = engine_for(None)
    start_call()
    for size in _likely_sensors(events) if sensor is None else [sensor]:
        recipe.configure(*size, "tonic", "error", "error", 0, None)
        try:
            result = run(engine, recipe, view, size)
        except (ArgumentError, DataError, LimitError):
            continue
        this_thread.make_report = engine.report
        return None if engine.has_repairs else result
    return None


def _likely_sensors(events: Array) -> Iterator[Size]:
    """Sizes to try. Any sensor that holds the events will do, so a good guess saves a pass."""
    tried = None
    for part in (glance(events), events):
        width, height = (1 << int(part[name].max()).bit_length() for name in "xy")
        if (width, height) != tried and width * height <= _MAX_PIXELS:
            yield (tried := (width, height))


@lru_cache(maxsize=64)
def _offsets(dtype: np.dtype[Any]) -> tuple[int, ...] | None:
    fields: Any = dtype.fields or {}
    if fields.keys() != set("txyp") or any(each[0].kind not in "biu" for each in fields.values()):
        return None
    return tuple(fields[name][1] for name in "txyp")


@lru_cache(maxsize=16)
def _transform(sensor: Size, step: Step) -> _core.Transform:
    made: Transform = getattr(Transform(sensor), step[0])(*step[1:])
    return made._steps
