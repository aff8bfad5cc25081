"""Arrays to and from other libraries, as the array API standard exchanges them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._backend import engine_for

_CPU, _CUDA, _CUDA_MANAGED = 1, 2, 13  # DLPack's device types.


def gpu_of(array: Any) -> int | None:
    """The number of the GPU that holds `array`, or None for the host."""
    if isinstance(array, np.ndarray) or not hasattr(array, "__dlpack__"):
        return None
    try:
        kind, number = array.__dlpack_device__()
    except TypeError:  # pyarrow's answer for the types that DLPack lacks.
        return None
    return int(number) if kind in (_CUDA, _CUDA_MANAGED) else None


def capsule_of(array: Any, engine: _core.Engine | None = None) -> object:
    """Asks for `array`'s own memory. Work queued on it will end before any of `engine`'s starts."""
    stream = None if engine is None or gpu_of(array) is None else engine.cuda_stream
    try:
        return array.__dlpack__(stream=stream, max_version=(1, 0), copy=False)
    except TypeError:  # A producer from before the 2023 standard.
        return array.__dlpack__(stream=stream)


class DeviceArray:
    """A result on a GPU. `torch.from_dlpack` and `cupy.from_dlpack` take it without a copy.

    Its values are complete, so any stream may read them at once. Its memory is freed when it, and
    every array made from it, are gone.
    """

    __slots__ = ("_tensor",)

    def __init__(self, tensor: _core.DeviceTensor) -> None:
        self._tensor = tensor

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._tensor.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self._tensor.dtype)

    @property
    def device(self) -> str:
        return f"cuda:{self._tensor.device}"

    def numpy(self) -> NDArray[Any]:
        """A copy on the host. Work that others have queued on this memory must have ended."""
        return np.asarray(self._copy(to_device=False))

    def __len__(self) -> int:
        return self.shape[0]

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CUDA, self._tensor.device

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        source: Any
        if dl_device is None or tuple(dl_device) == self.__dlpack_device__():
            source = (self._copy(to_device=True) if copy else self._tensor).exporter()
        elif tuple(dl_device) == (_CPU, 0) and copy is not False:
            return self.numpy().__dlpack__()
        else:
            raise BufferError(f"an array on {self.device} cannot go to DLPack device {dl_device}")
        return source.__dlpack__(max_version=max_version)

    def __array__(self, dtype: object = None, copy: object = None) -> NDArray[Any]:
        raise TypeError(f"the array is on {self.device}; call .numpy() for a copy on the host")

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError(f"the array is on {self.device}; pickle its .numpy() instead")

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self.dtype}, device={self.device!r})"

    def _copy(self, to_device: bool) -> Any:
        engine = engine_for("cuda", self._tensor.device)
        return engine.copy(capsule_of(self), to_device)


def to_public(result: object) -> Any:
    return DeviceArray(result) if type(result) is _core.DeviceTensor else result
