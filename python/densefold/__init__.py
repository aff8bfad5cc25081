"""Tensors from event cameras and bitmap folds for KV caches, on the CPU or a GPU.

The fold is in `densefold.bitmap`. `densefold.tonic.transforms` and `densefold.lmcache` stand in for
those projects' own.
"""

from . import _core, bitmap
from ._backend import Backend, BackendInfo, backends
from ._batch import batch
from ._dlpack import DeviceArray
from ._errors import ArgumentError, BackendError, DataError, DataWarning, Error, LimitError
from ._events import Events
from ._recording import Recording, read
from ._recording import open as open  # Not in __all__, where it would hide the built-in.
from ._report import Report, last_report
from ._representations import frames, time_surface, voxel_grid
from ._stream import Stream, Window

__version__ = _core.version()

__all__ = [
    "ArgumentError",
    "Backend",
    "BackendError",
    "BackendInfo",
    "DataError",
    "DataWarning",
    "DeviceArray",
    "Error",
    "Events",
    "LimitError",
    "Recording",
    "Report",
    "Stream",
    "Window",
    "backends",
    "batch",
    "bitmap",
    "frames",
    "last_report",
    "read",
    "time_surface",
    "voxel_grid",
]
