"""What a representation and a filter share: their common options, their device and warnings."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from types import EllipsisType
from typing import Any, Generic, Literal, TypedDict, TypeVar

from . import _core
from ._backend import Backend, engine_for, gpu_named, name_of, open_engine, this_thread
from ._dlpack import gpu_of
from ._errors import ArgumentError, warn
from ._events import Columns, EventsLike, columns_of
from ._options import Time, sensor_size, text, whole_us
from ._report import describe_repairs
from ._source import Source
from ._transform import Transform, steps_of

_Recipe = TypeVar("_Recipe", _core.Recipe, _core.Filter)


class InputOptions(TypedDict, total=False):
    """The keywords of every call on events."""

    sensor: tuple[int, int] | None
    backend: Backend | str | None
    outside_sensor: Literal["drop", "error"]
    time_jump: Literal["error", "drop", "restart"]
    max_backstep_us: Time | None
    max_gap_us: Time | None


class SharedOptions(InputOptions, total=False):
    """The keywords of the filter and of every representation."""

    start_us: Time | None
    end_us: Time | None
    transform: Transform | None
    convention: Literal["densefold", "tonic", "rvt", "e2vid", "dsec", "spikingjelly"] | None
    device: Any


#: A placeholder for the events, in a call that is given them later.
NO_EVENTS = object()


class Feed(ABC):
    """Events that are not in one array, as in a file. They run a request on themselves."""

    @abstractmethod
    def _make(self, request: Any) -> Any:
        """The request's tensor."""


def refuse_keywords(name: str, unknown: Any) -> None:
    if "augment" in unknown:
        raise TypeError(f"{name}() takes no augment; densefold.batch does, also for one sample")
    if "window_us" in unknown and name not in ("filter", "find_hot_pixels"):
        raise TypeError(f"{name}() takes no window_us; give windows=Windowing(duration_us=...)")
    if unknown:
        raise TypeError(f"{name}() got an unexpected keyword argument {min(unknown)!r}")


def _checked_rules(
    name: str,
    /,
    *,
    outside_sensor: str = "drop",
    time_jump: str = "error",
    max_backstep_us: Time | EllipsisType | None = ...,
    max_gap_us: Time | None = _core.MAX_GAP_US,
    **unknown: object,
) -> tuple[str, str, int | None, int | None]:
    refuse_keywords(name, unknown)
    if max_backstep_us is None:
        max_backstep_us = _core.NO_LIMIT
    return (
        text("outside_sensor", outside_sensor),
        text("time_jump", time_jump),
        None if max_backstep_us is ... else whole_us("max_backstep_us", max_backstep_us),
        whole_us("max_gap_us", max_gap_us),
    )


_DEFAULT_RULES = _checked_rules("")


class Call(Generic[_Recipe]):
    """Completes `recipe` with the `SharedOptions`."""

    __slots__ = (
        "backend",
        "device",
        "is_for_gpu",
        "name",
        "out",
        "recipe",
        "sensor",
        "warns_of_held_times",
    )

    def __init__(
        self,
        name: str,
        recipe: _Recipe,
        events: EventsLike,
        /,
        *,
        sensor: tuple[int, int] | None = None,
        start_us: Time | None = None,
        end_us: Time | None = None,
        transform: Transform | None = None,
        convention: str | None = None,
        backend: Backend | str | None = None,
        device: Any = None,
        **rules: Any,
    ) -> None:
        checked_rules = _checked_rules(name, **rules) if rules else _DEFAULT_RULES
        if sensor is None:
            sensor = getattr(events, "sensor", None)
        if transform is not None:
            recipe.set_transform(steps_of(transform))
            sensor = transform.input_size if sensor is None else sensor
        if sensor is None:
            if not (events is NO_EVENTS or isinstance(events, Feed) or hasattr(events, "collect")):
                columns_of(events)  # If these are not events at all, report that instead.
            raise ArgumentError(f"{name}: give sensor=(width, height); the events do not say")
        self.sensor = width, height = sensor_size(sensor)
        convention = "densefold" if convention is None else text("convention", convention)
        recipe.configure(width, height, convention, *checked_rules)
        if start_us is not None or end_us is not None:
            recipe.set_span(whole_us("start_us", start_us), whole_us("end_us", end_us))
        self.name = name
        self.recipe: _Recipe = recipe
        self.out: Any = None
        self.backend = backend
        self.device = device
        self.is_for_gpu = False
        self.warns_of_held_times = checked_rules[2] != _core.NO_LIMIT

    def check_rows(self, columns: Columns) -> None:
        if columns[2] is None and self.sensor[1] > 1:
            raise ArgumentError(
                f"{self.name}: the events have no column y, but the sensor's height is "
                f"{self.sensor[1]}; give y, or a height of 1"
            )

    def place(self, events_gpu: int | None, is_private: bool = False) -> _core.Engine:
        """Decides where the output goes, and returns an engine that reaches it and the events.

        A private engine is a new one for the caller to keep, and not the thread's.
        """
        out_gpu = events_gpu if self.out is None else gpu_of(self.out)
        if self.device is not None:
            name = str(self.device)
            wanted = self._any_gpu(out_gpu) if name == "cuda" else gpu_named(name)
            if wanted is None and name != "cpu":
                raise ArgumentError(f'device is {name!r}; expected "cpu", "cuda" or "cuda:N"')
            if self.out is not None and wanted != out_gpu:
                raise ArgumentError(f"device is {name!r}, but out is elsewhere")
            out_gpu = wanted
        if events_gpu is not None and out_gpu not in (None, events_gpu):
            raise ArgumentError(
                f"the events are on cuda:{events_gpu}, the output on cuda:{out_gpu}"
            )
        self.is_for_gpu = out_gpu is not None
        self.recipe.place(self.is_for_gpu)
        gpu = out_gpu if events_gpu is None else events_gpu
        return (open_engine if is_private else engine_for)(
            self.backend, gpu, events_gpu is not None
        )

    def _any_gpu(self, data_gpu: int | None) -> int:
        """What the device "cuda" stands for: the data's GPU, the backend's, or the current one."""
        gpu = gpu_named(name_of(self.backend) or "") if data_gpu is None else data_gpu
        return (_core.current_gpu() or 0) if gpu is None else gpu

    def borrow_whole(
        self, events: EventsLike, engine: _core.Engine | None = None
    ) -> tuple[_core.Engine, _core.View]:
        """All the events at once, converted if need be, and an engine that reads them."""
        columns = columns_of(events)
        self.check_rows(columns)
        if (view := _core.borrow(*columns)) is not None:
            return engine or self.place(None), view
        source = Source(columns)
        engine = engine or self.place(source.gpu)
        source.open(engine)
        view = source.view(0, source.size)
        source.warn_of_rounding()
        return engine, view

    def blocks_of(self, events: EventsLike, engine: _core.Engine) -> Iterator[_core.View]:
        """The events in turn, for a stream that has an engine of its own."""
        columns = columns_of(events)
        self.check_rows(columns)
        if (view := _core.borrow(*columns)) is not None:
            yield view
            return
        source = Source(columns)
        source.open(engine)
        yield from source.blocks()
        source.warn_of_rounding()

    def repairs(self, report: _core.Report) -> dict[str, str]:
        if not report.has_repairs:
            return {}
        found = describe_repairs(report, self.sensor)
        if not self.warns_of_held_times:
            found.pop("time_held", None)
        return found

    def warn_of_repairs(self, report: _core.Report) -> None:
        for sentence in self.repairs(report).values():
            warn(f"{self.name}: {sentence}")

    def conclude(self, report: _core.Report) -> None:
        this_thread.make_report = lambda: report
        self.warn_of_repairs(report)

    def conclude_on(self, engine: _core.Engine) -> None:
        """As `conclude`, with the engine's latest report, which is copied only if it is needed."""
        this_thread.make_report = engine.report
        if engine.has_repairs:
            self.warn_of_repairs(engine.report())
