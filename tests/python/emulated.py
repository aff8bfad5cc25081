"""What the tests of the emulated module share: its CUDA runtime, and arrays on its GPUs."""

import ctypes
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import densefold as df
import numpy as np
import pytest
from densefold import _core
from densefold._backend import engine_for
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


def read_on_another_stream(array: df.DeviceArray) -> Array:
    stream, values = runtime.new_stream(), np.zeros(array.shape, array.dtype)
    runtime.queue_copy(values.ctypes.data, address_of(array, stream), values.nbytes, stream)
    runtime.wait_for_stream(stream)
    return values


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
