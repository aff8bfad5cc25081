"""The CUDA side of the package, in a build of the module that runs on the emulator."""

import ctypes
import gc
import pickle
from typing import Any

import densefold as df
import numpy as np
import pytest
from densefold import _core
from densefold._backend import engine_for
from numpy.testing import assert_array_equal
from samples import SENSOR, Array, columns, expected_frames, random_events

runtime = ctypes.CDLL(_core.__file__)
if not hasattr(runtime, "queue_copy"):
    pytest.skip("this is not the emulated module", allow_module_level=True)
runtime.queue_copy.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t]
runtime.queue_copy.restype = ctypes.c_void_p
runtime.make_wait.argtypes = [ctypes.c_void_p, ctypes.c_void_p]

EVENTS = random_events(3000)
FRAMES = expected_frames(EVENTS, 1000)
BY_WINDOW: dict[str, Any] = {"sensor": SENSOR, "window_us": 1000}


def upload(values: Array, gpu: int = 0) -> df.DeviceArray:
    return df.DeviceArray(engine_for("cuda", gpu).copy(values, to_device=True))  # type: ignore[arg-type]


def on_gpu(gpu: int = 0) -> dict[str, df.DeviceArray]:
    return {name: upload(column, gpu) for name, column in columns(EVENTS).items()}


def address_of(array: df.DeviceArray) -> int:
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    capsule = array.__dlpack__()
    tensor = get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    return ctypes.c_size_t.from_address(tensor).value


class LateArray:
    """Holds zeros, with a copy of the real values still queued on its own stream."""

    def __init__(self, values: Array, is_honest: bool = True) -> None:
        self.source, self.array = upload(values), upload(np.zeros_like(values))
        self.dtype, self.is_honest = values.dtype, is_honest
        self.stream = runtime.queue_copy(*map(address_of, (self.array, self.source)), values.nbytes)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.array.__dlpack_device__()

    def __dlpack__(self, stream: int) -> Any:
        assert stream > 2
        if self.is_honest:
            assert runtime.make_wait(stream, self.stream) == 0
        return self.array.__dlpack__()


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
    before = runtime.live_objects()
    capsule = df.frames(EVENTS, **BY_WINDOW, device="cuda").__dlpack__(max_version=(1, 0))
    assert "dltensor_versioned" in repr(capsule) and runtime.live_objects() == before + 1
    del capsule
    assert runtime.live_objects() == before


def test_copies_are_made_only_on_request() -> None:
    array = upload(FRAMES)
    assert_array_equal(np.from_dlpack(array, device="cpu"), FRAMES)
    with pytest.raises(BufferError):
        array.__dlpack__(dl_device=(1, 0), copy=False)
    before = runtime.live_objects()
    _kept = array.__dlpack__(copy=True), array.__dlpack__(copy=False)
    assert runtime.live_objects() == before + 1
    for implicit_copy in (np.asarray, pickle.dumps):
        with pytest.raises(TypeError, match=r"\.numpy\(\)"):
            implicit_copy(array)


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
