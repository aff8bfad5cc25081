"""Calls that are left queued on a GPU, and their errors, on the emulator."""

import contextlib
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import densefold as df
import numpy as np
import pytest
from emulated import (
    BY_WINDOW,
    EVENTS,
    FRAMES,
    address_of,
    in_cudas_memory,
    on_a_new_thread,
    on_gpu,
    read_on_another_stream,
    runtime,
    upload,
)
from numpy.testing import assert_array_equal
from samples import SENSOR, Array

# Calls that only queue: the options fix the shape, and the result stays on the GPU.
SPANNED: dict[str, Any] = {
    **BY_WINDOW,
    "start_us": int(EVENTS["t"][0]),
    "end_us": int(EVENTS["t"][0]) + 1000 * len(FRAMES),
    "backend": "cuda",
    "device": "cuda",
}


def with_a_jump() -> Array:
    faulty = EVENTS.copy()
    faulty["t"][2000] -= 90_000
    return faulty


def warm_up(call: Callable[[], Any], depth: int = 2) -> None:
    """A call that has to allocate scratch waits, and is not left queued."""
    for _ in range(depth + 1):
        call()
    df.synchronize()


@pytest.mark.parametrize("is_resident", [False, True])
def test_a_result_on_the_gpu_is_ordered_on_its_borrowers_stream(is_resident: bool) -> None:
    events = on_gpu() if is_resident else EVENTS.copy()
    warm_up(lambda: df.frames(events, **SPANNED))
    waits = runtime.host_waits()
    results = [df.frames(events, **SPANNED) for _ in range(3)]
    if not is_resident:
        events["x"] = 0
    streams = [runtime.new_stream() for _ in results]
    reads = [in_cudas_memory(np.zeros_like(FRAMES)) for _ in results]
    for result, stream, read in zip(results, streams, reads, strict=True):
        runtime.queue_copy(read.ctypes.data, address_of(result, stream), read.nbytes, stream)
    assert runtime.host_waits() == waits
    for stream, read in zip(streams, reads, strict=True):
        runtime.wait_for_stream(stream)
        assert_array_equal(read, FRAMES)
    assert df.last_report().waits == 0 and len(df.last_report().windows) == len(FRAMES)


def test_a_known_librarys_stream_follows_the_call_and_any_other_makes_the_host_wait(
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    stream = runtime.new_stream()

    class Foreign:
        device = contextlib.nullcontext()

        def __init__(self, array: df.DeviceArray) -> None:
            self.array, self.dtype = array, array.dtype
            self.__dlpack_device__ = array.__dlpack_device__

        def __dlpack__(self, stream: int) -> Any:
            return self.array.__dlpack__(stream=-1)

    class LikeCupy(Foreign):
        pass

    cuda = SimpleNamespace(get_current_stream=lambda: SimpleNamespace(ptr=stream))
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(ndarray=LikeCupy, cuda=cuda))
    warm_up(lambda: df.frames(on_gpu(), **SPANNED))
    for kind in (LikeCupy, Foreign):
        events, out = on_gpu(), upload(np.zeros_like(FRAMES))
        zeros, read = upload(np.zeros_like(EVENTS["x"])), in_cudas_memory(np.zeros_like(FRAMES))
        x, x_at, out_at = events["x"], address_of(events["x"]), address_of(out)
        waits = runtime.host_waits()
        df.frames({**events, "x": kind(x)}, **SPANNED, out=kind(out))
        assert (runtime.host_waits() == waits) == (kind is LikeCupy)
        runtime.queue_copy(x_at, address_of(zeros), x.size * x.dtype.itemsize, stream)
        runtime.queue_copy(read.ctypes.data, out_at, read.nbytes, stream)
        runtime.wait_for_stream(stream)
        assert_array_equal(read, FRAMES)


def test_pinned_events_have_been_read_when_the_call_returns() -> None:
    pinned = in_cudas_memory(EVENTS)
    warm_up(lambda: df.frames(pinned, **SPANNED))
    result = df.frames(pinned, **SPANNED)
    pinned["x"] = 0
    assert_array_equal(result.numpy(), FRAMES)


@pytest.mark.parametrize(
    "wait",
    [
        df.DeviceArray.numpy,
        lambda _: df.synchronize(),
        lambda _: df.last_report(),
        lambda _: df.frames(EVENTS, **BY_WINDOW),
        lambda _: df.filter(EVENTS),
        lambda result: (read_on_another_stream(result), df.frames(EVENTS, **SPANNED)),
        lambda _: [df.frames(EVENTS, **SPANNED) for _ in range(100)],
    ],
)
def test_a_queued_calls_error_is_raised_once_and_never_lost(wait: Any) -> None:
    warm_up(lambda: df.frames(EVENTS, **SPANNED))
    result = df.frames(with_a_jump(), **SPANNED)
    with pytest.raises(df.DataError, match="event 2000"):
        wait(result)
    df.synchronize()
    with pytest.raises(df.DataError, match="event 2000"):
        result.numpy()


def test_a_later_error_does_not_hide_an_earlier_one() -> None:
    warm_up(lambda: df.frames(EVENTS, **SPANNED))
    df.frames(with_a_jump(), **SPANNED)
    with pytest.raises(df.DataError, match="event 2000"):
        df.frames(in_cudas_memory(with_a_jump()[500:]), **SPANNED)
    with pytest.raises(df.DataError, match="event 1500"):
        df.synchronize()


def test_a_queued_calls_warning_comes_with_its_wait() -> None:
    stray = EVENTS.copy()
    stray["x"][5] = SENSOR[0]
    warm_up(lambda: df.batch(df.frames, [EVENTS, EVENTS], **SPANNED))
    df.batch(df.frames, [EVENTS, stray], **SPANNED)
    with pytest.warns(df.DataWarning, match="outside"):
        df.synchronize()
    assert [each.outside_sensor for each in df.last_report().samples] == [0, 1]


def test_an_error_that_is_left_when_its_thread_ends_is_printed(
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    printed: list[Any] = []
    monkeypatch.setattr(sys, "unraisablehook", printed.append)

    def work() -> None:
        warm_up(lambda: df.frames(EVENTS, **SPANNED))
        df.frames(with_a_jump(), **SPANNED)

    on_a_new_thread(work)
    assert [each.exc_type for each in printed] == [df.DataError]
