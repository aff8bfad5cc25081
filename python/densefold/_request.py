"""A representation with all its options, and how one is run on events."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, Literal, TypeAlias, TypedDict

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._backend import Backend, engine_for, gpu_named, open_engine, this_thread
from ._dlpack import capsule_of, gpu_of, to_public
from ._errors import ArgumentError, warn
from ._events import Columns, EventsLike, columns_of
from ._options import Time, sensor_size, text, whole_us
from ._report import describe_repairs
from ._source import Source

#: A NumPy array, a `DeviceArray` if the result is on a GPU, or the caller's `out`.
Tensor: TypeAlias = Any
#: `voxel_grid`, `frames` or `time_surface`, or a `functools.partial` of one.
Representation: TypeAlias = Callable[..., Tensor]


class Options(TypedDict, total=False):
    """The keywords that every representation takes."""

    sensor: tuple[int, int] | None
    convention: Literal["densefold", "tonic"] | None
    dtype: DTypeLike | None
    out: Any
    backend: Backend | str | None
    device: Any
    outside_sensor: Literal["drop", "error"]
    time_jump: Literal["error", "drop", "restart"]
    max_backstep_us: Time | None
    max_gap_us: Time | None


@functools.lru_cache(maxsize=64)
def _name_of(dtype: Any) -> str:
    """NumPy's name for its own types and their spellings, and for PyTorch's."""
    if str(dtype).startswith("torch."):
        return str(dtype).removeprefix("torch.")
    return str(np.dtype(dtype))


class Feed:
    """Given in place of events, this takes over the request: a file does, for one."""

    sensor: tuple[int, int] | None = None

    def _take(self, request: Request) -> Any:
        return request


class Request:
    """What a call on a representation asks for."""

    __slots__ = ("backend", "device", "name", "out", "recipe", "sensor", "warns_of_held_times")

    def __init__(
        self,
        name: str,
        recipe: _core.Recipe,
        events: EventsLike,
        *,
        sensor: tuple[int, int] | None = None,
        convention: str | None = None,
        dtype: Any = None,
        out: Any = None,
        backend: Backend | str | None = None,
        device: Any = None,
        outside_sensor: str = "drop",
        time_jump: str = "error",
        max_backstep_us: Time | None = _core.MAX_BACKSTEP_US,
        max_gap_us: Time | None = _core.MAX_GAP_US,
        **unknown: object,
    ) -> None:
        if unknown:
            raise TypeError(f"{name}() got an unexpected keyword argument {min(unknown)!r}")
        if sensor is None:
            sensor = getattr(events, "sensor", None)
        if sensor is None:
            if not isinstance(events, Feed) and not hasattr(events, "collect"):
                columns_of(events)  # If these are no events at all, that is the mistake.
            raise ArgumentError(f"{name}: give sensor=(width, height); the events do not say")
        width, height = sensor_size(sensor)
        if dtype is None and out is not None:
            dtype = getattr(out, "dtype", None)
        recipe.configure(
            width,
            height,
            "densefold" if convention is None else text("convention", convention),
            None if dtype is None else _name_of(dtype),
            text("outside_sensor", outside_sensor),
            text("time_jump", time_jump),
            whole_us("max_backstep_us", max_backstep_us),
            whole_us("max_gap_us", max_gap_us),
        )
        self.name = name
        self.recipe = recipe
        self.sensor = (width, height)
        self.out = out
        self.backend = backend
        self.device = device
        self.warns_of_held_times = max_backstep_us is not None

    @staticmethod
    def of(representation: Representation, sensor: Any, options: dict[str, Any]) -> Request:
        """What `representation` would do with these options, and events from this sensor."""
        function = representation
        while isinstance(function, functools.partial):
            function = function.func
        if getattr(function, "__module__", None) != "densefold._representations":
            raise TypeError(
                "expected one of densefold's own representations, such as densefold.frames, or a "
                f"functools.partial of one, not {representation!r}. It is never called on the "
                "events, so do other work before or after"
            )
        feed = Feed()
        feed.sensor = sensor
        request: Request = representation(feed, **options)
        return request

    def check_rows(self, columns: Columns) -> None:
        if columns[2] is None and self.sensor[1] > 1:
            raise ArgumentError(
                f"{self.name}: the events have no column y, but the sensor's height is "
                f"{self.sensor[1]}; give y, or a height of 1"
            )

    def place(self, events_gpu: int | None, is_private: bool = False) -> _core.Engine:
        """Decides where the output goes, and returns an engine that reaches it and the events."""
        out_gpu = events_gpu if self.out is None else gpu_of(self.out)
        if self.device is not None:
            name = str(self.device)
            wanted = (out_gpu or 0) if name == "cuda" else gpu_named(name)
            if wanted is None and name != "cpu":
                raise ArgumentError(f'device is {name!r}; expected "cpu", "cuda" or "cuda:N"')
            if self.out is not None and wanted != out_gpu:
                raise ArgumentError(f"device is {name!r}, but out is elsewhere")
            out_gpu = wanted
        if events_gpu is not None and out_gpu not in (None, events_gpu):
            raise ArgumentError(
                f"the events are on cuda:{events_gpu}, the output on cuda:{out_gpu}"
            )
        self.recipe.place(out_gpu is not None)
        gpu = out_gpu if events_gpu is None else events_gpu
        return (open_engine if is_private else engine_for)(
            self.backend, gpu, events_gpu is not None
        )

    def lend_out(self, engine: _core.Engine) -> object:
        out = self.out
        if isinstance(out, np.ndarray) or not hasattr(out, "__dlpack__"):
            return out
        return capsule_of(out, engine)

    def deliver(self, made: object) -> Tensor:
        return to_public(made) if self.out is None else self.out

    def repairs(self, reports: Sequence[_core.Report]) -> dict[str, str]:
        if not any(report.has_repairs for report in reports):
            return {}
        found = describe_repairs(reports, self.sensor)
        if not self.warns_of_held_times:
            found.pop("time_held", None)
        return found

    def warn_of_repairs(self, *reports: _core.Report) -> None:
        for sentence in self.repairs(reports).values():
            warn(f"{self.name}: {sentence}")

    def conclude(self, report: _core.Report) -> None:
        this_thread.make_report = lambda: report
        self.warn_of_repairs(report)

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
        this_thread.make_report = engine.report
        if engine.has_repairs:
            self.warn_of_repairs(engine.report())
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
