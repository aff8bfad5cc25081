"""Tensors from event cameras and bitmap folds for KV caches, on the CPU or a GPU.

The fold is in `densefold.bitmap`. `densefold.tonic.transforms` and `densefold.lmcache` stand in for
those projects' own, and `densefold.spikingjelly` makes frames for that project's data sets.
"""

from . import _core, bitmap
from ._augment import Augment
from ._backend import Backend, BackendInfo, backends
from ._batch import batch
from ._boxes import filter_boxes
from ._dlpack import DeviceArray
from ._draw import Draw
from ._errors import ArgumentError, BackendError, DataError, DataWarning, Error, LimitError
from ._events import Events
from ._filters import ChunkFilter, find_hot_pixels
from ._filters import filter as filter  # Not in __all__, where it would hide the built-in.
from ._managed import empty_managed, to_managed
from ._pictures import Picture, picture, plot_rate
from ._preprocess import PreprocessOutcome, preprocess
from ._queue import synchronize
from ._recording import Info, Recording, info, read
from ._recording import open as open  # Not in __all__ either, for the same reason.
from ._report import Report, last_report
from ._representations import (
    bina_rep,
    frames,
    hats,
    mixed_density,
    stacked_histogram,
    time_surface,
    tore,
    voxel_grid,
)
from ._request import Representation
from ._stream import Stream, Window
from ._transform import Transform
from ._windowing import Windowing
from ._write import write

__version__ = _core.version()

__all__ = [
    "ArgumentError",
    "Augment",
    "Backend",
    "BackendError",
    "BackendInfo",
    "ChunkFilter",
    "DataError",
    "DataWarning",
    "DeviceArray",
    "Draw",
    "Error",
    "Events",
    "Info",
    "LimitError",
    "Picture",
    "PreprocessOutcome",
    "Recording",
    "Report",
    "Representation",
    "Stream",
    "Transform",
    "Window",
    "Windowing",
    "backends",
    "batch",
    "bina_rep",
    "bitmap",
    "empty_managed",
    "filter_boxes",
    "find_hot_pixels",
    "frames",
    "hats",
    "info",
    "last_report",
    "mixed_density",
    "picture",
    "plot_rate",
    "preprocess",
    "read",
    "stacked_histogram",
    "synchronize",
    "time_surface",
    "to_managed",
    "tore",
    "voxel_grid",
    "write",
]
