"""Recordings in files."""

from __future__ import annotations

import functools
import os
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._backend import chosen_output_limit, engine_for, this_thread
from ._call import Feed
from ._errors import ArgumentError, warn
from ._events import Events
from ._indexes import index_of, known_index
from ._options import Time, flag, sensor_size, text, whole_us
from ._queue import start_call
from ._report import to_report
from ._request import RepresentationLike, Request, Tensor
from ._stream import RepairWatch, Window, request_windows, to_triggers, to_windows

TimeUnit = Literal["s", "ms", "us", "ns"]  # In the order of the library's `time_unit`.
_TIME_UNITS = get_args(TimeUnit)


def checked_open_options(
    columns: str | None = None,
    time_unit: str | None = None,
    sensor: Any = None,
    stream: str | int | None = None,
    shift_time: bool = False,
    input_format: str | None = None,
    one_based: bool = False,
) -> tuple[Any, ...]:
    """The arguments of `_core.OpenOptions`. Pickles hold them, so new ones go at the end."""
    if time_unit is not None and time_unit not in _TIME_UNITS:
        raise ArgumentError(f"time_unit is {time_unit!r}; expected one of {_TIME_UNITS}")
    if isinstance(stream, int | np.integer):
        stream = str(stream)
    return (
        "" if columns is None else text("columns", columns),
        "" if stream is None else text("stream", stream),
        None if time_unit is None else _TIME_UNITS.index(time_unit),
        None if sensor is None else sensor_size(sensor),
        flag("shift_time", shift_time),
        "" if input_format is None else text("input_format", input_format),
        flag("one_based", one_based),
    )


def _open_reader(path: Path, options: _core.OpenOptions) -> _core.Reader:
    path.stat()  # For Python's own errors, such as FileNotFoundError.
    return _core.Reader(path, options)


def warn_of(path: Path, warnings: Iterable[str]) -> None:
    for warning in warnings:
        warn(f"{path}: {warning}")


@dataclass(frozen=True)
class Info:
    """A recording's figures, as `densefold info` gives them. Times are None without events.

    Attributes:
        width, height: The sensor's, or else the smallest that holds the events.
        t_first, t_last: Microseconds of the first and the last event in the file.
        positive: How many events are ON.
        inversions: How many are earlier than the one before.
        out_of_range: How many are outside the sensor.
        triggers: How many edges of external signals there are.
        duration_us: From the earliest time to the latest.
        rate_hz: The count over the duration, or None if that is 0.
    """

    format: str
    width: int
    height: int
    count: int
    t_first: int | None
    t_last: int | None
    positive: int
    inversions: int
    out_of_range: int
    triggers: int
    duration_us: int | None
    rate_hz: float | None


class _Pass(NamedTuple):
    """What a pass over a file finds."""

    info: Info
    span_us: tuple[int, int] | None
    warnings: list[str]


class _Windows(Iterator[Window]):
    """Warns outside the generator. Inside, a warning that raises would end the iteration."""

    def __init__(self, windows_and_warnings: Iterator[Window | str]) -> None:
        self._steps = windows_and_warnings

    def __next__(self) -> Window:
        while isinstance(step := next(self._steps), str):
            warn(step)
        return step


class Recording(Feed):
    """A file of events, of any length. `densefold.open` makes one.

    It holds no open file, so it pickles, and threads and forked workers may share it. The exception
    is a pipe, which can be read once. A representation takes it in place of events, and then reads
    it in bounded memory; with a start, an end or a list of windows, only the part that it needs.

    Attributes:
        path: The file's, absolute.
        sensor: (width, height), or None if neither the file nor the caller says.
        format: Such as "evt3", "dat" or "text".
    """

    # The latest pass, with the sizes and times that the files had then.
    _known: tuple[Hashable, _Pass] | None = None

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        columns: str | None = None,
        time_unit: TimeUnit | None = None,
        sensor: tuple[int, int] | None = None,
        stream: str | int | None = None,
        shift_time: bool = False,
        input_format: str | None = None,
        one_based: bool = False,
    ) -> None:
        self._options = checked_open_options(
            columns, time_unit, sensor, stream, shift_time, input_format, one_based
        )
        self.path = Path(path).absolute()
        reader = _open_reader(self.path, _core.OpenOptions(*self._options))
        self.sensor = reader.sensor
        self.format = reader.format
        # A pipe's one reader waits in a list, which is empty once it has been used.
        self._pipe = [reader] if reader.size_bytes is None else None

    @property
    def count(self) -> int:
        """The number of events. It takes the pass of `info`."""
        return self._pass().info.count

    @property
    def span_us(self) -> tuple[int, int] | None:
        """From the earliest time to just past the latest, as `slice` takes them; or None without
        events. It takes the pass of `info`."""
        return self._pass().span_us

    def info(self) -> Info:
        """The figures of `densefold info`, from one pass that is kept until the file changes."""
        found = self._pass()
        warn_of(self.path, found.warnings)
        if self.sensor is None:
            warn(f"{self.path} does not give the sensor's size; it was inferred from the events")
        return found.info

    def read(self) -> Events:
        """All the events, in the file's order and as stored."""
        return self.slice(None, None)

    def slice(self, start_us: Time | None, end_us: Time | None) -> Events:
        """The events with `start_us <= t < end_us`, in the file's order, sorted or not.

        None leaves an end open. A process's first slice of a file indexes it; later ones, through
        any `Recording`, cost in proportion to their length.
        """
        start_us, end_us = whole_us("start_us", start_us), whole_us("end_us", end_us)
        if start_us is not None and end_us is not None and start_us > end_us:
            raise ArgumentError(f"slice: start_us is {start_us}, which is after end_us, {end_us}")
        key, sensor = self._key(), self.sensor
        known = known_index(key)
        found = known.held_slice(self.path, start_us, end_us) if known else None
        if found is None:
            reader = self._reader()
            is_whole = start_us is None and end_us is None
            found = reader.read(start_us, end_us, None if is_whole else index_of(key, reader))
            sensor = reader.sensor
        t, x, y, p, warnings = found
        warn_of(self.path, warnings)
        return Events(t, x, y, p, sensor)

    def chunks(self) -> Iterator[Events]:
        """All the events in turn, in bounded memory, as for a `ChunkFilter`."""
        reader = self._reader()
        while True:
            t, x, y, p = reader.next_chunk(engine_for("cpu"))
            if len(t) == 0:
                break
            yield Events(t, x, y, p, reader.sensor)
        warn_of(self.path, reader.warnings())

    def triggers(self) -> NDArray[np.void]:
        """The edges of external signals, as records of `t`, `channel` and `is_rising`."""
        records, warnings = self._reader().triggers()
        warn_of(self.path, warnings)
        return to_triggers(records)

    def windows(self, representation: RepresentationLike, **options: Any) -> Iterator[Window]:
        """Each window of `representation(self, **options)` in turn, in bounded memory."""
        start_call()
        request = request_windows(representation, self.sensor, options)
        engine = request.place(None, is_private=True)
        stream = self._pipeline(engine, request, may_end_early=True)
        return _Windows(self._pull(stream, RepairWatch(request)))

    def write_windows(
        self, path: str | os.PathLike[str], representation: RepresentationLike, **options: Any
    ) -> None:
        """Writes `representation(self, **options)` to a file, in bounded memory.

        A name in .h5 or .hdf5 gives HDF5, with the dataset "data", and any other gives .npy. The
        file appears whole or not at all. Its limit is that of `densefold.preprocess`.
        """
        start_call()
        request = request_windows(representation, self.sensor, options)
        self._refuse_to_replace(Path(path))
        stream = self._pipeline(request.place(None), request)
        stream.write(path, chosen_output_limit(request.backend))
        self._conclude(request, stream)

    def __enter__(self) -> Recording:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pipe:
            self._pipe.clear()

    def __repr__(self) -> str:
        return f"Recording({str(self.path)!r}, format={self.format!r}, sensor={self.sensor})"

    def _files(self) -> list[Path]:
        return _core.parts_of_recording(self.path) or [self.path]

    def _refuse_to_replace(self, output: Path) -> None:
        if output.exists() and any(map(output.samefile, (self.path, *self._files()))):
            raise ArgumentError(f"{output} is the recording; choose another name")

    def _pass(self) -> _Pass:
        stamp = None
        if self._pipe is None:
            stamp = tuple(
                (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
                for status in map(Path.stat, self._files())
            )
        if self._known is None or self._known[0] != stamp:
            reader = self._reader()
            found = reader.summarize()
            width, height = reader.sensor or found.bounds
            has_events = found.count > 0
            figures = Info(
                format=reader.format,
                width=width,
                height=height,
                count=found.count,
                t_first=found.first_us if has_events else None,
                t_last=found.last_us if has_events else None,
                positive=found.positive,
                inversions=found.inversions,
                out_of_range=found.out_of_range,
                triggers=reader.num_triggers,
                duration_us=found.duration_us if has_events else None,
                rate_hz=found.rate_hz,
            )
            span = (found.earliest_us, found.latest_us + 1) if has_events else None
            self._known = stamp, _Pass(figures, span, reader.warnings())
        return self._known[1]

    def _reader(self) -> _core.Reader:
        if self._pipe is None:
            return _core.Reader(self.path, _core.OpenOptions(*self._options))
        if not self._pipe:
            raise OSError(f"cannot read {self.path} a second time: it is not a file")
        return self._pipe.pop()

    def _pull(self, stream: _core.FileStream, watch: RepairWatch) -> Iterator[Window | str]:
        while True:
            this_thread.make_report = None
            made = stream.next()
            report = stream.report()
            this_thread.make_report = functools.partial(to_report, report)
            yield from watch.news(report)
            if not made:
                break
            yield from to_windows(made)
        for warning in stream.warnings():
            yield f"{self.path}: {warning}"

    def _pipeline(
        self, engine: _core.Engine, request: Request, may_end_early: bool = False
    ) -> _core.FileStream:
        """A small file or a pipe has no index, and is read to its end unless `may_end_early`."""
        reader, filters = self._reader(), request.filters or _core.EventFilters()
        index = index_of(self._key(), reader) if request.recipe.places_windows else None
        seeks = may_end_early or index is not None
        return _core.FileStream(engine, request.recipe, reader, filters, index, seeks)

    def _key(self) -> Hashable:
        """The key of this recording's index in the process's cache."""
        return self.path, self._options

    def _make(self, request: Request) -> Tensor:
        start_call()
        engine = request.place(None)
        stream = self._pipeline(engine, request)
        made = stream.stack(request.lend_out(engine))
        self._conclude(request, stream)
        return request.deliver(made)

    def _conclude(self, request: Request, stream: _core.FileStream) -> None:
        request.conclude(stream.report())
        warn_of(self.path, stream.warnings())


def open(
    path: str | os.PathLike[str],
    *,
    columns: str | None = None,
    time_unit: TimeUnit | None = None,
    sensor: tuple[int, int] | None = None,
    stream: str | int | None = None,
    shift_time: bool = False,
    input_format: str | None = None,
    one_based: bool = False,
) -> Recording:
    """Reads a recording's header. The content decides the format.

    Args:
        columns: For a table, what each column holds, as in "x,y,p,t". "_" skips one.
            For HDF5 also four datasets, as in "t=/a/when,x=/a/u,y=/a/v,p=/a/s".
        time_unit: For a table: text, NumPy, MATLAB or HDF5.
        sensor: (width, height), for a file that does not say.
        stream: For a file with several recordings: "left", "right", a topic, an id or a name.
        shift_time: For Prophesee's files, gives times on the clock that Metavision shows by
            default, which starts near the first event.
        input_format: For bytes with no header: "evt2", "evt21", "evt3", "evt4" or "atis-bin".
        one_based: For a table whose x and y count from 1, as MATLAB's often do.
    """
    return Recording(
        path,
        columns=columns,
        time_unit=time_unit,
        sensor=sensor,
        stream=stream,
        shift_time=shift_time,
        input_format=input_format,
        one_based=one_based,
    )


def read(
    path: str | os.PathLike[str],
    *,
    columns: str | None = None,
    time_unit: TimeUnit | None = None,
    sensor: tuple[int, int] | None = None,
    stream: str | int | None = None,
    shift_time: bool = False,
    input_format: str | None = None,
    one_based: bool = False,
) -> Events:
    """Reads a whole recording, at 13 bytes an event. The options are those of `open`."""
    # A `Recording` would open the file twice, and opening takes as long as reading a small sample.
    options = checked_open_options(
        columns, time_unit, sensor, stream, shift_time, input_format, one_based
    )
    path = Path(path).absolute()
    reader = _open_reader(path, _core.OpenOptions(*options))
    t, x, y, p, warnings = reader.read(None, None, None)
    warn_of(path, warnings)
    return Events(t, x, y, p, reader.sensor)


def info(path: str | os.PathLike[str], **options: Any) -> Info:
    """A recording's figures, in one pass and bounded memory. The options are those of `open`."""
    return open(path, **options).info()
