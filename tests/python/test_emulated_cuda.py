"""Where calls run and where their results go, on the emulator's GPUs."""

import ctypes
from collections.abc import Callable
from typing import Any

import densefold as df
import numpy as np
import pytest
from emulated import (
    BY_WINDOW,
    EVENTS,
    FRAMES,
    LateArray,
    in_cudas_memory,
    on_a_new_thread,
    on_gpu,
    runtime,
    upload,
)
from numpy.testing import assert_array_equal
from samples import SENSOR, Array, columns, expected_frames, random_events


@pytest.mark.parametrize("backend", [None, "cpu", "cuda", "auto"])
def test_any_backend_goes_from_anywhere_to_anywhere(backend: str | None) -> None:
    for events in (EVENTS, on_gpu()):
        assert_array_equal(df.frames(events, **BY_WINDOW, backend=backend, device="cpu"), FRAMES)
        there = df.frames(events, **BY_WINDOW, backend=backend, device="cuda")
        assert_array_equal(there.numpy(), FRAMES)


@pytest.mark.parametrize("gpu", [0, 1])
def test_events_on_a_gpu_stay_there(gpu: int) -> None:
    frames = df.frames(on_gpu(gpu), **BY_WINDOW)
    report = df.last_report()
    assert report is not None and report.backend == "cuda" and report.bytes_to_host < 1024
    assert (frames.device, frames.__dlpack_device__()) == (f"cuda:{gpu}", (2, gpu))
    assert_array_equal(frames.numpy(), FRAMES)


@pytest.mark.parametrize(
    "make",
    [
        lambda: df.Stream(df.frames, **BY_WINDOW, backend="cuda"),
        lambda: df.ChunkFilter(backend="cuda"),
    ],
)
def test_closing_a_backend_does_not_hold_the_gil_while_it_waits(make: Any) -> None:
    owner, is_held = make(), ctypes.c_int(-1)
    owner.push(EVENTS)
    df.frames(EVENTS, **BY_WINDOW)  # The latest report must not keep the backend open.
    runtime.queue_gil_check(ctypes.addressof(is_held), runtime.new_stream())
    del owner
    assert is_held.value == 0


def test_pinned_arrays_are_not_staged() -> None:
    events = random_events(40_000)
    expected = expected_frames(events, 1000)

    def copies_up(place: Callable[[Array], Array]) -> int:
        placed = {name: place(column) for name, column in columns(events).items()}
        out = place(np.zeros_like(expected))
        runtime.start_counting()
        df.frames(placed, **BY_WINDOW, backend="cuda", out=out)
        assert_array_equal(out, expected)
        return runtime.copies_to_device()

    # Ordinary columns are packed into one pinned block, and pinned ones go up from where they are.
    assert (copies_up(np.copy), copies_up(in_cudas_memory)) == (1, 4)


@pytest.mark.parametrize("backend", [None, "cpu", "cuda", "auto"])
def test_cuda_is_the_threads_current_device(backend: str | None) -> None:
    def devices_of_results() -> list[str]:
        found = []
        for gpu in (1, 0, 1):
            runtime.set_device(gpu)
            result = df.frames(EVENTS, **BY_WINDOW, backend=backend, device="cuda")
            assert_array_equal(result.numpy(), FRAMES)
            found.append(result.device)
        return found

    assert on_a_new_thread(devices_of_results) == ["cuda:1", "cuda:0", "cuda:1"]


def test_host_events_are_worked_on_by_the_current_device() -> None:
    def gpus_used(gpu: int) -> list[int]:
        runtime.start_counting()
        runtime.set_device(gpu)
        assert_array_equal(df.frames(EVENTS, **BY_WINDOW, backend="cuda"), FRAMES)
        assert len(df.Stream(df.frames, **BY_WINDOW, backend="cuda").push(EVENTS)) > 0
        return [each for each in (0, 1) if runtime.has_context(each)]

    assert on_a_new_thread(lambda: [gpus_used(gpu) for gpu in (1, 0, 1)]) == [[1], [0], [1]]


@pytest.mark.parametrize("backend", [None, "cpu", "cuda", "auto"])
def test_any_backend_reaches_any_gpu_and_leaves_the_first_alone(backend: str | None) -> None:
    def work() -> None:
        runtime.start_counting()
        for events in (EVENTS, on_gpu(1)):
            result = df.frames(events, **BY_WINDOW, backend=backend, device="cuda:1")
            assert result.device == "cuda:1"
            assert_array_equal(result.numpy(), FRAMES)
        assert runtime.current_device() == 0

    on_a_new_thread(work)
    assert not runtime.has_context(0)


def test_a_producer_is_asked_with_its_device_current() -> None:
    class Fussy:
        """As PyTorch's tensors are."""

        def __init__(self, array: df.DeviceArray) -> None:
            self.array, self.__dlpack_device__ = array, array.__dlpack_device__

        def __dlpack__(self, stream: int) -> Any:
            if runtime.current_device() != 1:
                raise BufferError("the tensor is not on the current device")
            return self.array.__dlpack__(stream=stream)

    events = {name: Fussy(column) for name, column in on_gpu(1).items()}
    assert_array_equal(df.frames(events, **BY_WINDOW).numpy(), FRAMES)
    assert runtime.current_device() == 0


def test_mixed_devices_are_refused() -> None:
    with pytest.raises(df.ArgumentError, match="on cpu and cuda:0"):
        df.frames({**on_gpu(), "t": EVENTS["t"]}, **BY_WINDOW)
    with pytest.raises(df.ArgumentError, match="cannot reach cuda:1"):
        df.frames(on_gpu(1), **BY_WINDOW, backend="cuda:0")


def test_filtered_events_stay_on_the_gpu() -> None:
    kept = df.filter(on_gpu(), transform=df.Transform(SENSOR).crop((0, 0), (8, 24)))
    expected = EVENTS[EVENTS["x"] < 8]
    assert repr(kept) == f"Events(size={len(expected)}, sensor=(8, 24))"
    assert_array_equal(kept.t.numpy(), expected["t"])
    frames = df.frames(kept, window_us=1000, dtype="float16")
    assert_array_equal(frames.numpy(), expected_frames(expected, 1000, (8, 24)))
    assert len(df.filter(on_gpu(), end_us=0)) == 0

    chunks = df.ChunkFilter(refractory_us=500, sensor=SENSOR, backend="cuda", device="cuda")
    expected_times = df.filter(EVENTS, refractory_us=500, sensor=SENSOR).t
    assert_array_equal(chunks.push(on_gpu()).t.numpy(), expected_times)


def test_batches_and_streams() -> None:
    expected = np.zeros((2, *expected_frames(EVENTS[500:], 1000).shape), np.int16)
    expected[0, :1] = expected_frames(EVENTS[:500], 1000)
    expected[1] = expected_frames(EVENTS[500:], 1000)
    for events in (EVENTS, on_gpu()):
        made = df.batch(df.frames, events, offsets=[0, 500, 3000], **BY_WINDOW, device="cuda")
        assert_array_equal(made.numpy(), expected)
    stream = df.Stream(df.frames, **BY_WINDOW, backend="cuda", device="cuda")
    assert_array_equal([w.values.numpy() for w in stream.push(on_gpu()) + stream.flush()], FRAMES)


@pytest.mark.parametrize("backend", [None, "cpu", "cuda", "auto"])
def test_prompts_are_folded_wherever_their_bits_are(backend: str | None) -> None:
    model = df.bitmap.Model([df.bitmap.Full(16), df.bitmap.Mamba(16)])
    found = [[1, 1, 1], [1, 0, 1]]
    batch = df.bitmap.PromptBatch(model, [48, 48], cap_tokens=[48, 47])
    for place in (np.asarray, upload, LateArray):
        assert model.find_hit(place(model.pack(found, 48)), 48, backend=backend) == 48
        assert batch.find_hits(place(batch.pack([found] * 2)), backend=backend).tolist() == [48, 16]
    assert model.explain(upload(model.pack(found, 48)), 48).servable_tokens == [16, 48]


@pytest.mark.parametrize("cells", ["automatic", "narrow", "wide"])
def test_any_cells_give_the_same_counts(cells: Any) -> None:
    assert_array_equal(
        df.frames(EVENTS, **BY_WINDOW, backend=df.Backend("cuda", cells=cells)), FRAMES
    )
