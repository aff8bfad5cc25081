"""Many samples in one call."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import numpy as np

from . import _core
from ._augment import Augment, BatchDraws
from ._backend import this_thread
from ._draw import Draw
from ._errors import ArgumentError, Error
from ._events import Columns, EventsLike, columns_of
from ._options import flag, sensor_size, whole
from ._queue import start_call
from ._report import to_report
from ._request import Representation, RepresentationLike, Request, Tensor
from ._source import Source
from ._transform import steps_of

_Result = TypeVar("_Result")
_OWN_OPTIONS = ("start_us", "end_us", "transform")


def batch(
    representation: RepresentationLike,
    samples: Iterable[EventsLike] | EventsLike,
    *,
    offsets: Any = None,
    time_first: bool = False,
    augment: Augment | Draw | Sequence[Draw] | None = None,
    seed: int | None = None,
    **options: Any,
) -> Tensor:
    """Stacks each sample's tensor along a new first axis.

    The CPU's threads share the samples, and a GPU takes all at once. Samples with fewer windows
    than the longest are padded with zeros. `last_report().samples` has each one's windows.

    Args:
        representation: Such as `densefold.voxel_grid`.
        samples: Each sample's events. With `offsets`, the events of all, end to end.
        offsets: Sample i is the events from `offsets[i]` up to `offsets[i + 1]`.
        time_first: Makes the samples the second axis, as in (frames, samples, 2, height, width).
        augment: Random steps, of which each sample draws its own. Or one `Draw` for all samples, or
            a list with one for each. `last_report().draws` has them, to move labels with.
        seed: For those steps. By default a new one from `np.random`.
        options: The representation's keywords. `start_us`, `end_us` and `transform` may also be
            lists, with a value for each sample.
    """
    start_call(may_queue=True)
    if offsets is None and (_is_one_table(samples) or not isinstance(samples, Iterable)):
        raise TypeError("batch: give a list of samples, or one set of events with offsets")
    parts = list(samples) if offsets is None else [samples]
    if not parts:
        raise ArgumentError("batch: there are no samples")
    columns = _for_each_sample(columns_of, parts)
    what = Representation(representation, **options)
    starts, ends, transforms = (_take_list(what, name) for name in _OWN_OPTIONS)
    request = Request.of(
        what, _common_sensor(parts) if what.options.get("sensor") is None else None
    )
    request.refuse_filters()
    _for_each_sample(request.check_rows, columns)

    borrowed = _for_each_sample(_borrow, columns)
    gpus = {each.gpu if isinstance(each, Source) else None for each in borrowed}
    if len(gpus) > 1:
        raise ArgumentError("batch: the samples are on several devices; put all on one")
    engine = request.place(gpus.pop())
    views = []
    for index, each in enumerate(borrowed):
        if isinstance(each, Source):
            with _blaming_sample(index):
                each.open(engine)
                views.append(each.view(0, each.size))
            each.warn_of_rounding()
        else:
            views.append(each)
    if offsets is not None:
        views = _split(views[0], offsets)

    drawn = BatchDraws(augment, seed, len(views))
    job = _core.Batch(
        views,
        _for_each_sample(partial(whole, "start_us", is_time=True), starts),
        _for_each_sample(partial(whole, "end_us", is_time=True), ends),
        _for_each_sample(steps_of, transforms),
        flag("time_first", time_first),
        drawn.steps,
        drawn.seed,
        drawn.draws,
    )
    if request.is_for_gpu:
        sources = (each for each in borrowed if isinstance(each, Source))
        result = request.queue(engine, job, [one for each in sources for one in each.gpu_arrays])
    else:
        start_call()
        made = engine.compute_batch(request.recipe, job, request.lend_out(engine))
        whole_report, reports = engine.report(), engine.sample_reports()
        this_thread.make_report = lambda: to_report(whole_report, reports)
        request.warn_of_repairs(whole_report)
        result = request.deliver(made)
    if augment is not None:
        pictures = transforms or [what.options.get("transform") or request.sensor] * len(views)
        _report_draws(partial(drawn.listed, pictures))
    return result


def _report_draws(list_draws: Callable[[], tuple[Draw, ...]]) -> None:
    """Adds them to the latest call's report, which is made only if it is asked for."""
    make_report: Any = this_thread.make_report
    this_thread.make_report = lambda: dataclasses.replace(make_report(), draws=list_draws())


def _take_list(what: Representation, name: str) -> list[Any]:
    """An option's value for each sample, or nothing if all share one. `what` keeps the first."""
    given: Any = what.options.get(name)
    if not isinstance(given, list | tuple) and getattr(given, "ndim", 0) == 0:
        return []
    # NumPy's `tolist` would turn times in nanoseconds into plain integers.
    values = list(given) if isinstance(given, list | tuple | np.ndarray) else given.tolist()
    if not values or any(each is None for each in values):
        raise ArgumentError(f"batch: {name} lacks a value; expected one for each sample")
    what.options[name] = values[0]
    return values


def _is_one_table(samples: object) -> bool:
    if isinstance(samples, np.ndarray):
        return samples.ndim == 1 and samples.dtype != object
    return any(hasattr(samples, name) for name in ("keys", "t", "__arrow_c_stream__"))


def _common_sensor(samples: list[EventsLike]) -> tuple[int, int] | None:
    said = [getattr(each, "sensor", None) for each in samples]
    sensors = {None if each is None else sensor_size(each) for each in said}
    if len(sensors) > 1:
        raise ArgumentError("batch: the samples' sensors differ; give sensor=(width, height)")
    return sensors.pop()


def _for_each_sample(function: Callable[[Any], _Result], samples: list[Any]) -> list[_Result]:
    results: list[_Result] = []
    try:
        for each in samples:
            results.append(function(each))
    except Error:
        with _blaming_sample(len(results)):
            raise
    return results


def _borrow(columns: Columns) -> _core.View | Source:
    view = _core.borrow(*columns)
    return Source(columns) if view is None else view


def _split(events: _core.View, offsets: Any) -> list[_core.View]:
    listed = offsets.tolist() if hasattr(offsets, "tolist") else offsets
    if not isinstance(listed, Iterable):
        raise ArgumentError(f"batch: offsets is {offsets!r}; expected a list or an array")
    edges = [whole("an offset", each) for each in listed]
    if len(edges) < 2 or edges[0] != 0 or edges[-1] != len(events) or edges != sorted(edges):
        raise ArgumentError(
            f"batch: offsets must rise from 0 to the number of events, {len(events)}"
        )
    return [events.part(start, stop) for start, stop in itertools.pairwise(edges)]


@contextmanager
def _blaming_sample(index: int) -> Iterator[None]:
    try:
        yield
    except Error as error:
        error.args = (f"sample {index}: {error}",)
        raise
