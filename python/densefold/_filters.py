"""Filters, which return events, and the search for hot pixels."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._backend import this_thread
from ._call import NO_EVENTS, Call, InputOptions, SharedOptions, refuse_keywords
from ._dlpack import to_public
from ._errors import ArgumentError, warn
from ._events import Events, EventsLike
from ._options import Time, flag, real, whole_us
from ._queue import start_call
from ._recording import Recording
from ._report import Report, to_report
from ._stream import RepairWatch

if TYPE_CHECKING:
    from typing_extensions import Unpack

_ANY_SENSOR = (0, 0)


class FilterOptions(SharedOptions, total=False):
    denoise_us: Time | None
    refractory_us: Time | None
    off_is_negative: bool
    reverse_time: bool
    time_factor: float


class _FilterCall(Call[_core.Filter]):
    __slots__ = ("output_size",)

    def __init__(
        self,
        events: EventsLike,
        /,
        *,
        denoise_us: Time | None = None,
        refractory_us: Time | None = None,
        off_is_negative: bool = False,
        reverse_time: bool = False,
        time_factor: float = 1,
        **options: Any,
    ) -> None:
        recipe = _core.Filter(
            whole_us("denoise_us", denoise_us),
            whole_us("refractory_us", refractory_us),
            flag("off_is_negative", off_is_negative),
            flag("reverse_time", reverse_time),
            real("time_factor", time_factor),
        )
        transform = options.get("transform")
        sensors = options.get("sensor"), getattr(events, "sensor", None)
        if all(each is None for each in (denoise_us, refractory_us, transform, *sensors)):
            options["sensor"] = _ANY_SENSOR
        super().__init__("filter", recipe, events, **options)
        size = self.sensor if transform is None else transform.output_size
        self.output_size = None if size == _ANY_SENSOR else size

    def to_events(self, columns: list[Any]) -> Events:
        t, x, y, p = map(to_public, columns)
        return Events(t, x, y, p, self.output_size)


def filter(events: EventsLike, **options: Unpack[FilterOptions]) -> Events:
    """The events that pass, with the sensor that is left. The steps are taken in this order.

    For another order, or for both `denoise_us` and `refractory_us`, filter twice. The other options
    are as for `voxel_grid`. Only steps that look at pixels need a sensor, and only the first two
    need times in order.

    Args:
        denoise_us: Keeps an event if one of the four pixels beside it had an earlier one, kept or
            not, less than this long before.
        refractory_us: Drops an event if its pixel had an earlier one, kept or not, at most this
            long before.
        start_us, end_us: Keeps the times from the first to before the second.
        transform: A `Transform`.
        off_is_negative: Whether a flipped ON becomes -1, and not 0.
        reverse_time: Reverses the order. Time t becomes T - t, where T is the input's latest.
        time_factor: Above 0 and at most 1. Time t becomes int(t * time_factor).

    Returns:
        New columns of the types that `read` gives: NumPy arrays, or on a GPU `DeviceArray`s.
    """
    start_call()
    call = _FilterCall(events, **options)
    if isinstance(events, Recording):
        if not options.get("reverse_time") and call.device is None:
            return _filter_file(events, call)
        events = events.read()
    engine, view = call.borrow_whole(events)
    kept = _core.filter_columns(engine, call.recipe, view)
    call.conclude_on(engine)
    return call.to_events(kept)


def _filter_file(recording: Recording, call: _FilterCall) -> Events:
    engine, chunks = call.place(None), _core.ChunkFilter(call.recipe, True)
    parts = [[np.empty(0, dtype) for dtype in (np.int64, np.uint16, np.uint16, np.int8)]]
    parts += [chunks.push(*call.borrow_whole(each, engine)) for each in recording.chunks()]
    parts.append(chunks.flush(engine))
    call.conclude(chunks.report(engine))
    return call.to_events([np.concatenate(column) for column in zip(*parts, strict=True)])


class ChunkFilter:
    """`filter`, for events that come in chunks. However they are cut, it keeps the same ones,
    unless some are held.

    After an error in the events, `reset` it. Threads may share one, and take turns.

    Args:
        late_events: What denoising or a refractory period does about an event that steps back past
            a chunk's start. "hold" gives it the latest time before the chunk. With "wait" it lands
            by its own time: each push keeps the last `max_backstep_us` back, until `flush`.
        options: Those of `filter`, except `reverse_time`. Results are on the host, unless `device`
            says otherwise.
    """

    def __init__(
        self, *, late_events: Literal["hold", "wait"] = "hold", **options: Unpack[FilterOptions]
    ) -> None:
        if late_events not in ("hold", "wait"):
            raise ArgumentError(f'late_events is {late_events!r}; expected "hold" or "wait"')
        self._call = _FilterCall(NO_EVENTS, **options)
        self._engine = self._call.place(None, is_private=True)
        self._chunks = _core.ChunkFilter(self._call.recipe, late_events == "wait")
        self._watch = RepairWatch(self._call)
        self._lock = threading.RLock()

    def push(self, events: EventsLike) -> Events:
        """Filters the next chunk, and returns the kept events in new arrays."""
        start_call()
        with self._lock:
            kept = self._chunks.push(*self._call.borrow_whole(events, self._engine))
            report = self._chunks.report(self._engine)
            this_thread.make_report = lambda: report
            for sentence in self._watch.news(report):
                warn(sentence)
        return self._call.to_events(kept)

    def flush(self) -> Events:
        """The kept events among those that were waiting."""
        with self._lock:
            return self._call.to_events(self._chunks.flush(self._engine))

    def reset(self) -> None:
        """Forgets the events so far."""
        with self._lock:
            self._chunks.reset()
            self._watch = RepairWatch(self._call)

    def report(self) -> Report:
        """What was dropped or repaired as awkward since the filter was made or reset."""
        with self._lock:
            return to_report(self._chunks.report(self._engine))


def find_hot_pixels(
    events: EventsLike, *, max_rate_hz: float, **options: Unpack[InputOptions]
) -> NDArray[np.int32]:
    """The pixels that fire faster than the rate over the events' whole span, and more than once.

    Returns:
        Their (x, y), row by row, as an (N, 2) array on the host, for `Transform.drop`.
    """
    start_call()
    refuse_keywords("find_hot_pixels", options.keys() - InputOptions.__optional_keys__)
    rate = real("max_rate_hz", max_rate_hz)
    call = Call("find_hot_pixels", _core.Filter(), events, **options)
    engine, view = call.borrow_whole(events.read() if isinstance(events, Recording) else events)
    found = _core.hot_pixels(engine, call.recipe, view, rate)
    call.conclude_on(engine)
    return np.array(found, np.int32).reshape(-1, 2)
