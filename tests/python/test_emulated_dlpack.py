"""Arrays that are lent and borrowed through DLPack, and their streams, on the emulator."""

import ctypes
import gc
import pickle
from typing import Any

import densefold as df
import numpy as np
import pytest
from densefold._backend import engine_for
from emulated import (
    BY_WINDOW,
    CPU,
    CUDA,
    CUDA_HOST,
    EVENTS,
    FRAMES,
    Claimed,
    LateArray,
    address_of,
    contents_of,
    in_cudas_memory,
    on_gpu,
    read_on_another_stream,
    runtime,
    upload,
)
from numpy.testing import assert_array_equal
from samples import SENSOR, columns


@pytest.mark.parametrize("backend", ["cuda", "cpu"])
def test_queued_input_is_waited_for(backend: str) -> None:
    options = {**BY_WINDOW, "backend": backend, "device": "cpu"}
    df.frames(on_gpu(), **options)
    events, x = on_gpu(), columns(EVENTS)["x"]
    assert_array_equal(df.frames({**events, "x": LateArray(x)}, **options), FRAMES)
    # This shows that the test can fail.
    assert (df.frames({**events, "x": LateArray(x, is_honest=False)}, **options) != FRAMES).any()


@pytest.mark.parametrize("backend", ["cuda", "cpu"])
def test_out_is_written_after_what_was_queued_on_it(backend: str) -> None:
    for _ in ("cold", "warm"):
        out = LateArray(np.full_like(FRAMES, 7))
        assert df.frames(EVENTS, **BY_WINDOW, backend=backend, out=out) is out
        runtime.make_wait(engine_for("cuda", 0).cuda_stream, out.stream)
        assert_array_equal(out.array.numpy(), FRAMES)


def test_a_capsule_keeps_the_memory_until_it_goes() -> None:
    df.frames(EVENTS, **BY_WINDOW, device="cuda")
    gc.collect()
    before = runtime.live_allocations()
    capsule = df.frames(EVENTS, **BY_WINDOW, device="cuda").__dlpack__(max_version=(1, 0))
    assert "dltensor_versioned" in repr(capsule) and runtime.live_allocations() == before + 1
    del capsule
    assert runtime.live_allocations() == before


def test_copies_are_made_only_on_request() -> None:
    array = upload(FRAMES)
    assert_array_equal(np.from_dlpack(array, device="cpu"), FRAMES)
    with pytest.raises(BufferError):
        array.__dlpack__(dl_device=(1, 0), copy=False)
    before = runtime.live_allocations()
    _kept = array.__dlpack__(copy=True), array.__dlpack__(copy=False)
    assert runtime.live_allocations() == before + 1
    for implicit_copy in (np.asarray, pickle.dumps):
        with pytest.raises(TypeError, match=r"\.numpy\(\)"):
            implicit_copy(array)


@pytest.mark.parametrize("device", [None, (CPU, 0)])
def test_a_capsule_says_whether_it_is_a_copy(device: tuple[int, int] | None) -> None:
    def is_copied(copy: bool | None) -> bool:
        capsule = upload(FRAMES).__dlpack__(max_version=(1, 0), dl_device=device, copy=copy)
        flags = ctypes.c_uint64.from_address(contents_of(capsule, b"dltensor_versioned") + 24)
        return bool(flags.value & 2)

    assert is_copied(True)
    assert is_copied(None) == (device is not None)
    assert "dltensor_versioned" not in repr(upload(FRAMES).__dlpack__(dl_device=device, copy=True))


def test_the_ambiguous_stream_is_refused() -> None:
    with pytest.raises(ValueError, match="stream is 0"):
        upload(FRAMES).__dlpack__(stream=0)


def borrower_streams() -> list[tuple[int | None, int | None]]:
    """What a borrower tells `__dlpack__`, and the stream that it then works on."""
    own = runtime.new_stream()
    return [(None, None), (1, None), (own, own), (-1, own), (None, own)]


@pytest.mark.parametrize("backend", ["cuda", "auto", "cpu"])
def test_a_lent_array_is_not_overwritten_under_its_reader(backend: str) -> None:
    for told, used in borrower_streams():
        out = df.frames(EVENTS, **BY_WINDOW, backend=backend, device="cuda")
        read = np.zeros_like(FRAMES)
        runtime.queue_copy(read.ctypes.data, address_of(out, told), read.nbytes, used)
        flipped = df.Transform(SENSOR).flip_polarity()
        df.frames(EVENTS, **BY_WINDOW, transform=flipped, backend=backend, out=out)
        runtime.wait_for_stream(used)
        assert_array_equal(read, FRAMES)
        assert_array_equal(out.numpy(), FRAMES[:, ::-1])


@pytest.mark.parametrize(
    "read",
    [
        df.DeviceArray.numpy,
        lambda x: np.from_dlpack(x, device="cpu"),
        lambda x: df.filter({**on_gpu(), "x": x}).x.numpy(),
        lambda x: df.filter({**on_gpu(), "x": x}, backend="cpu", device="cpu").x,
        read_on_another_stream,
    ],
)
def test_a_lent_array_is_read_after_its_borrower_has_written_it(read: Any) -> None:
    x = columns(EVENTS)["x"]
    read(upload(x))
    for told, used in borrower_streams():
        array = upload(np.zeros_like(x))
        runtime.queue_copy(address_of(array, told), x.ctypes.data, x.nbytes, used)
        assert_array_equal(read(array), x)


def test_a_dropped_result_waits_for_nothing_and_outlasts_its_reader() -> None:
    df.frames(EVENTS, **BY_WINDOW, device="cuda")
    gc.collect()
    for told, used in borrower_streams():
        waits = runtime.device_waits()
        result, read = df.frames(EVENTS, **BY_WINDOW, device="cuda"), np.zeros_like(FRAMES)
        runtime.queue_copy(read.ctypes.data, address_of(result, told), read.nbytes, used)
        del result
        assert runtime.device_waits() == waits and not read.any()
        runtime.wait_for_stream(used)
        assert_array_equal(read, FRAMES)


def test_a_borrowers_stream_may_end_before_the_array() -> None:
    result, stream = df.frames(EVENTS, **BY_WINDOW, device="cuda"), runtime.new_stream()
    address_of(result, stream)
    runtime.destroy_stream(stream)
    assert_array_equal(df.frames(EVENTS, **BY_WINDOW, out=result).numpy(), FRAMES)


@pytest.mark.parametrize("backend", ["cuda", "auto", "cpu"])
def test_pinned_tensors_are_waited_for(backend: str) -> None:
    x = columns(EVENTS)["x"]
    df.frames(columns(EVENTS), **BY_WINDOW, backend=backend)
    late, out = in_cudas_memory(np.zeros_like(x)), in_cudas_memory(np.zeros_like(FRAMES))
    runtime.queue_copy(late.ctypes.data, x.ctypes.data, x.nbytes, None)
    events = {**columns(EVENTS), "x": Claimed(late, CUDA_HOST)}
    assert_array_equal(df.frames(events, **BY_WINDOW, backend=backend), FRAMES)

    read = np.ones_like(FRAMES)
    runtime.queue_copy(read.ctypes.data, out.ctypes.data, out.nbytes, None)
    df.frames(EVENTS, **BY_WINDOW, backend=backend, out=Claimed(out, CUDA_HOST))
    runtime.wait_for_stream(None)
    assert not read.any()
    assert_array_equal(out, FRAMES)


@pytest.mark.parametrize("backend", ["cuda", "auto", "cpu"])
def test_a_producer_that_is_wrong_about_its_memory_gets_an_error(backend: str) -> None:
    events = {name: Claimed(column, CUDA) for name, column in columns(EVENTS).items()}
    with pytest.raises(df.ArgumentError, match="but is in host memory"):
        df.frames(events, **BY_WINDOW, backend=backend)
