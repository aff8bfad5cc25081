"""A representation with all its options, and how one is run on events."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _core
from ._backend import engine_for, this_thread
from ._call import Call, Feed, SharedOptions
from ._dlpack import capsule_of, to_public
from ._events import EventsLike, columns_of
from ._source import Source
from ._windowing import Windowing, set_windows

#: A NumPy array, a `DeviceArray` if the result is on a GPU, or the caller's `out`.
Tensor: TypeAlias = Any
#: A function such as `voxel_grid`, or a `functools.partial` of one.
Representation: TypeAlias = Callable[..., Tensor]


class Options(SharedOptions, total=False):
    """The keywords that every representation takes."""

    windows: Windowing | ArrayLike | None
    dtype: DTypeLike | None
    out: Any


@functools.lru_cache(maxsize=64)
def _name_of(dtype: Any) -> str:
    """NumPy's name for its own types and their spellings, and for PyTorch's."""
    if str(dtype).startswith("torch."):
        return str(dtype).removeprefix("torch.")
    return str(np.dtype(dtype))


def function_of(representation: Representation) -> Representation:
    """The function inside any partials. Raises `TypeError` unless it is one of ours."""
    function = representation
    while isinstance(function, functools.partial):
        function = function.func
    if getattr(function, "__module__", None) != "densefold._representations":
        raise TypeError(
            "expected one of densefold's own representations, such as densefold.frames, or a "
            f"functools.partial of one, not {representation!r}. It is never called on the "
            "events, so do other work before or after"
        )
    return function


class Request(Call[_core.Recipe]):
    """What a call on a representation asks for."""

    __slots__ = ()

    def __init__(self, name: str, recipe: _core.Recipe, events: EventsLike, options: Any) -> None:
        """Takes `options` for its own."""
        windows, dtype = options.pop("windows", None), options.pop("dtype", None)
        out = options.pop("out", None)
        Call.__init__(self, name, recipe, events, **options)
        if windows is not None:
            set_windows(recipe, windows)
        if out is not None:
            self.out = out
            dtype = getattr(out, "dtype", None) if dtype is None else dtype
        if dtype is not None:
            recipe.set_dtype(_name_of(dtype))

    @staticmethod
    def of(representation: Representation, sensor: Any, options: dict[str, Any]) -> Request:
        """What `representation` would do with these options, and events from this sensor."""
        function_of(representation)
        feed = Feed()
        feed.sensor = sensor
        request: Request = representation(feed, **options)
        return request

    def lend_out(self, engine: _core.Engine) -> object:
        out = self.out
        if isinstance(out, np.ndarray) or not hasattr(out, "__dlpack__"):
            return out
        return capsule_of(out, engine)

    def deliver(self, made: object) -> Tensor:
        return to_public(made) if self.out is None else self.out

    def run(self, events: EventsLike) -> Tensor:
        if isinstance(events, Feed):
            return events._take(self)
        this_thread.make_report = None
        columns = columns_of(events)
        self.check_rows(columns)
        view = _core.borrow(*columns)
        if view is not None and self.out is None and self.device is None:
            return self._run_at_once(engine_for(self.backend), view)
        if view is not None:
            return self._run_at_once(self.place(None), view)

        source = Source(columns)
        engine = self.place(source.gpu)
        source.open(engine)
        if source.is_one_block:
            result = self._run_at_once(engine, source.view(0, source.size))
        else:
            result = self._run_in_blocks(engine, source)
        source.warn_of_rounding()
        return result

    def run_on_parts(self, parts: Sequence[EventsLike]) -> Tensor:
        """As `run` on the parts joined, which are on the host."""
        this_thread.make_report = None
        engine = self.place(None)
        sources = [Source(columns_of(part)) for part in parts]
        for source in sources:
            source.open(engine)
        return self._run_in_blocks(engine, *sources)

    def _run_at_once(self, engine: _core.Engine, view: _core.View) -> Tensor:
        if self.out is None:
            result = to_public(engine.compute(self.recipe, view))
        else:
            engine.compute_into(self.recipe, view, self.lend_out(engine))
            result = self.out
        self.conclude_on(engine)
        return result

    def _run_in_blocks(self, engine: _core.Engine, *sources: Source) -> Tensor:
        stream = _core.PushedStream(engine, self.recipe)
        for block in chain(*map(Source.blocks, sources)):
            stream.preview(block)
        made = stream.stack(self.lend_out(engine))
        for block in chain(*map(Source.blocks, sources)):
            stream.push(block)
        stream.flush()
        self.conclude(stream.report())
        return self.deliver(made)
