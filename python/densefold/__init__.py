"""Tensors from event cameras and bitmap folds for KV caches, on the CPU or a GPU."""

from . import _core
from ._errors import ArgumentError, BackendError, DataError, DataWarning, Error, LimitError

__version__ = _core.version()

__all__ = ["ArgumentError", "BackendError", "DataError", "DataWarning", "Error", "LimitError"]
