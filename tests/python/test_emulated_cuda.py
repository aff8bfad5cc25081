"""The CUDA side of the package, in a build of the module that runs on the emulator."""

import ctypes
import gc
import pickle
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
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
POINTER = ctypes.c_void_p
runtime.new_stream.restype = runtime.allocate.restype = POINTER
runtime.destroy_stream.argtypes = runtime.wait_for_stream.argtypes = [POINTER]
runtime.queue_copy.argtypes = [POINTER, POINTER, ctypes.c_size_t, POINTER]
runtime.make_wait.argtypes = runtime.queue_gil_check.argtypes = [POINTER, POINTER]
runtime.allocate.argtypes = [ctypes.c_size_t, ctypes.c_bool]
runtime.has_context.restype = ctypes.c_bool

CPU, CUDA, CUDA_HOST, CUDA_MANAGED = 1, 2, 3, 13  # DLPack's device types.
EVENTS = random_events(3000)
FRAMES = expected_frames(EVENTS, 1000)
BY_WINDOW: dict[str, Any] = {"sensor": SENSOR, "window_us": 1000}


def upload(values: Array, gpu: int = 0) -> df.DeviceArray:
    return df.DeviceArray(engine_for("cuda", gpu).copy(values, to_device=True))  # type: ignore[arg-type]


def on_gpu(gpu: int = 0) -> dict[str, df.DeviceArray]:
    return {name: upload(column, gpu) for name, column in columns(EVENTS).items()}


def contents_of(capsule: object, name: bytes = b"dltensor") -> int:
    get_pointer = ctypes.PYFUNCTYPE(POINTER, ctypes.py_object, ctypes.c_char_p)
    return get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)


def address_of(array: df.DeviceArray, stream: int | None = None) -> int:
    """Borrows the array as another library would."""
    capsule = array.__dlpack__(stream=stream)
    return ctypes.c_size_t.from_address(contents_of(capsule)).value


def in_cudas_memory(values: Array, is_managed: bool = False) -> Array:
    """A NumPy array in pinned or managed memory, which is never freed."""
    room = (ctypes.c_char * values.nbytes).from_address(runtime.allocate(values.nbytes, is_managed))
    array = np.frombuffer(room, values.dtype).reshape(values.shape)
    array[...] = values
    return array


def on_a_new_thread(function: Callable[[], Any]) -> Any:
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


class Claimed:
    """A NumPy array whose producer says that it is on a DLPack device of this type."""

    def __init__(self, values: Array, kind: int) -> None:
        self.values, self.kind, self.dtype = values, kind, values.dtype

    def __array__(self, dtype: object = None, copy: object = None) -> Array:
        return self.values

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.kind, 0

    def __dlpack__(self, stream: int | None = None) -> Any:
        capsule = self.values.__dlpack__()
        ctypes.c_int32.from_address(contents_of(capsule) + 8).value = self.kind
        return capsule


class LateArray:
    """Holds zeros, with a copy of the real values still queued on its own stream."""

    def __init__(self, values: Array, is_honest: bool = True) -> None:
        self.source, self.array = upload(values), upload(np.zeros_like(values))
        self.dtype, self.is_honest = values.dtype, is_honest
        self.stream = runtime.new_stream()
        runtime.queue_copy(*map(address_of, (self.array, self.source)), values.nbytes, self.stream)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.array.__dlpack_device__()

    def __dlpack__(self, stream: int) -> Any:
        assert stream > 2
        if self.is_honest:
            assert runtime.make_wait(stream, self.stream) == 0
        return self.array.__dlpack__(stream=-1)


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


def read_on_another_stream(array: df.DeviceArray) -> Array:
    stream, values = runtime.new_stream(), np.zeros(array.shape, array.dtype)
    runtime.queue_copy(values.ctypes.data, address_of(array, stream), values.nbytes, stream)
    runtime.wait_for_stream(stream)
    return values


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
    def allocations_of(events: Any, out: Array) -> int:
        df.frames(events, **BY_WINDOW, backend="cuda", out=out)
        assert_array_equal(out, FRAMES)
        return df.last_report().allocations

    pinned = in_cudas_memory(EVENTS), in_cudas_memory(np.zeros_like(FRAMES))
    staged = on_a_new_thread(lambda: allocations_of(EVENTS, np.zeros_like(FRAMES)))
    # Ordinary memory needs a pinned ring for each direction.
    assert on_a_new_thread(lambda: allocations_of(*pinned)) == staged - 2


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


@pytest.mark.parametrize("kind", [CUDA, CUDA_MANAGED])
def test_managed_arrays_are_prefetched(kind: int) -> None:
    events = {
        name: Claimed(in_cudas_memory(column, is_managed=True), kind)
        for name, column in columns(EVENTS).items()
    }
    runtime.start_counting()
    frames = df.frames(events, **BY_WINDOW, backend=df.Backend("cuda", memory="managed"))
    assert runtime.page_faults() == 0
    assert_array_equal(frames.numpy(), FRAMES)


@pytest.mark.parametrize("backend", ["cuda", "auto", "cpu"])
def test_a_producer_that_is_wrong_about_its_memory_gets_an_error(backend: str) -> None:
    events = {name: Claimed(column, CUDA) for name, column in columns(EVENTS).items()}
    with pytest.raises(df.ArgumentError, match="but is in host memory"):
        df.frames(events, **BY_WINDOW, backend=backend)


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
