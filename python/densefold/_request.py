"""A representation as a value, and how one is run on events."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _core
from ._backend import engine_for
from ._call import NO_EVENTS, Call, Feed, SharedOptions
from ._dlpack import DeviceArray, capsule_of, hold_owners, to_public
from ._errors import ArgumentError
from ._events import EventsLike, columns_of
from ._options import Time, keywords_of, real, whole_us
from ._queue import QueuedCall, leave_queued, start_call
from ._source import Source
from ._windowing import Windowing, set_windows

#: A NumPy array, a `DeviceArray` if the result is on a GPU, or the caller's `out`.
Tensor: TypeAlias = Any
#: A `Representation`, a function such as `voxel_grid`, or a `functools.partial` of either.
RepresentationLike: TypeAlias = Callable[..., Tensor]

_Function = TypeVar("_Function", bound=RepresentationLike)
_FILTERS = frozenset(("denoise_us", "refractory_us", "hot_pixel_hz"))
_functions: dict[str, RepresentationLike] = {}


class Options(SharedOptions, total=False):
    """The keywords that every representation takes."""

    windows: Windowing | ArrayLike | None
    dtype: DTypeLike | None
    out: Any
    denoise_us: Time | None
    refractory_us: Time | None
    hot_pixel_hz: float | None


def representation(function: _Function) -> _Function:
    """Registers the function of the library's representation of the same name."""
    _functions[function.__name__] = function
    return function


@dataclass(frozen=True, init=False, eq=False)
class Representation:
    """A representation with some of its options, as a value that can be kept, called and pickled.

    `Representation(densefold.frames, bins=16)(events)` is `densefold.frames(events, bins=16)`.

    Args:
        kind: A function such as `densefold.frames`, or its name; another `Representation`; or a
            `functools.partial` of either.
        options: The representation's. They replace those that `kind` has.
    """

    name: str
    options: dict[str, Any]

    def __init__(self, kind: RepresentationLike | str, /, **options: Any) -> None:
        inner: Any = kind
        while isinstance(inner, functools.partial) and not inner.args:
            inner, options = inner.func, inner.keywords | options
        if isinstance(inner, Representation):
            inner, options = inner.name, inner.options | options
        name = inner if isinstance(inner, str) else getattr(inner, "__name__", "")
        if name not in _functions or inner not in (name, _functions[name]):
            raise TypeError(
                "expected one of densefold's own representations, such as densefold.frames, or a "
                f"functools.partial of one, not {kind!r}. It is never called on the events, so do "
                "other work before or after"
            )
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "options", options)

    def __call__(self, events: EventsLike, **options: Any) -> Tensor:
        return _functions[self.name](events, **self.options | options)


def compute(name: str, events: EventsLike, options: Any, **own: Any) -> Tensor:
    return Request(name, own, events, options).run(events)


@functools.lru_cache(maxsize=64)
def dtype_name(dtype: Any) -> str:
    """NumPy's name for its own types and their spellings, and for PyTorch's."""
    if str(dtype).startswith("torch."):
        return str(dtype).removeprefix("torch.")
    return str(np.dtype(dtype))


def _take_filters(options: dict[str, Any]) -> _core.EventFilters | None:
    rate = options.pop("hot_pixel_hz", None)
    values = (
        whole_us("denoise_us", options.pop("denoise_us", None)),
        whole_us("refractory_us", options.pop("refractory_us", None)),
        None if rate is None else real("hot_pixel_hz", rate),
    )
    return None if values == (None, None, None) else _core.EventFilters(*values)


def lend(out: Any, engine: _core.Engine) -> object:
    """An output of the caller's, in a form that the core borrows."""
    if isinstance(out, np.ndarray) or not hasattr(out, "__dlpack__"):
        return out
    return capsule_of(out, engine)


class Request(Call[_core.Recipe]):
    """What a call on a representation asks for."""

    __slots__ = ("filters",)

    def __init__(self, name: str, own: dict[str, Any], events: EventsLike, options: Any) -> None:
        """`own` has the representation's own keywords, and `options` the rest. Both are used up."""
        keywords = keywords_of(name)
        recipe = _core.Recipe(name, own, keywords.convert)
        windows, dtype = options.pop("windows", None), options.pop("dtype", None)
        out = options.pop("out", None)
        self.filters = None if _FILTERS.isdisjoint(options) else _take_filters(options)
        Call.__init__(self, name, recipe, events, **options)
        if keywords.maps:
            keywords.check_maps(own, self.sensor)
        if windows is not None:
            set_windows(recipe, windows)
        if out is not None:
            self.out = out
            dtype = getattr(out, "dtype", None) if dtype is None else dtype
        if dtype is not None:
            recipe.set_dtype(dtype_name(dtype))

    @staticmethod
    def of(what: Representation, sensor: Any) -> Request:
        """A request for events that come later. `sensor` is used unless `what` has one."""
        options = dict(what.options)
        if options.get("sensor") is None:
            options["sensor"] = sensor
        return Request(what.name, keywords_of(what.name).take(options), NO_EVENTS, options)

    def refuse_filters(self) -> None:
        if self.filters is not None:
            raise ArgumentError(
                f"{self.name}: only a Recording takes denoise_us, refractory_us and hot_pixel_hz, "
                "and a Stream the first two; for other events, use densefold.filter and "
                "densefold.find_hot_pixels"
            )

    def lend_out(self, engine: _core.Engine) -> object:
        return lend(self.out, engine)

    def deliver(self, made: object) -> Tensor:
        if isinstance(self.out, DeviceArray):
            self.out._writer = None
        return to_public(made) if self.out is None else self.out

    def queue(
        self, engine: _core.Engine, events: _core.View | _core.Batch, gpu_arrays: Iterable[Any]
    ) -> Tensor:
        """Leaves the work on the GPU that the result is for. `gpu_arrays` hold the events."""
        if is_batch := isinstance(events, _core.Batch):
            made, pending = engine.queue_batch(self.recipe, events, self.lend_out(engine))
        else:
            made, pending = engine.queue(self.recipe, events, self.lend_out(engine))
        result = self.deliver(made)
        call = QueuedCall(pending, self, events, is_batch)
        must_wait = pending.should_be_waited_for or not hold_owners(
            (result, *gpu_arrays), call, engine
        )
        if isinstance(result, DeviceArray):
            result._writer = call
        leave_queued(call, must_wait)
        return result

    def run(self, events: EventsLike) -> Tensor:
        if isinstance(events, Feed):
            return events._make(self)
        start_call(may_queue=True)
        self.refuse_filters()
        columns = columns_of(events)
        self.check_rows(columns)
        view = _core.borrow(*columns)
        if view is not None and self.out is None and self.device is None:  # Host to host.
            return self._run_at_once(engine_for(self.backend), view)
        if view is not None:
            return self._run_at_once(self.place(None), view)

        source = Source(columns)
        engine = self.place(source.gpu)
        source.open(engine)
        if source.is_one_block:
            result = self._run_at_once(engine, source.view(0, source.size), source.gpu_arrays)
        else:
            start_call()
            result = self._run_in_blocks(engine, source)
        source.warn_of_rounding()
        return result

    def run_on_parts(self, parts: Sequence[EventsLike]) -> Tensor:
        """What `run` would give for the parts end to end. They must be on the host."""
        start_call()
        engine = self.place(None)
        sources = [Source(columns_of(part)) for part in parts]
        for source in sources:
            source.open(engine)
        return self._run_in_blocks(engine, *sources)

    def _run_at_once(
        self, engine: _core.Engine, view: _core.View, gpu_arrays: Iterable[Any] = ()
    ) -> Tensor:
        if self.is_for_gpu:
            return self.queue(engine, view, gpu_arrays)
        start_call()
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
