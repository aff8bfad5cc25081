"""The indexes of the files that this process has sliced.

They are kept here and not in a `Recording`, so that opening a file for each slice, or unpickling
it, does not index it again. There is no lock, which a fork could leave held: each step on the
dictionary is atomic, and at worst two threads index one file.
"""

from collections.abc import Hashable

from . import _core

# A smaller file is read about as quickly as an index of it is used.
_MIN_FILE_BYTES = 1 << 18
_MAX_KEPT_BYTES = 1 << 28
_MAX_KEPT_FILES = 1 << 14

_kept: dict[Hashable, _core.TimeIndex] = {}
# Races between threads may make this inexact, so it is recounted before any index is evicted.
_kept_bytes = 0


def known_index(key: Hashable) -> _core.TimeIndex | None:
    """The cached index, if any. The file may have changed since it was made."""
    return _kept.get(key)


def index_of(key: Hashable, reader: _core.Reader) -> _core.TimeIndex | None:
    """The file's index, from the cache or newly made. None for a pipe or a small file."""
    if (reader.size_bytes or 0) < _MIN_FILE_BYTES:
        return None
    index = _kept.get(key)
    if index is None or not index.fits(reader):
        index = _core.TimeIndex(reader)
        _make_room(index.size_bytes)
        _kept[key] = index
    return index


def _make_room(needed_bytes: int) -> None:
    """Past a limit, evicts the oldest indexes down to 90% of it, so that evicting is rare."""
    global _kept_bytes
    _kept_bytes += needed_bytes
    if _kept_bytes <= _MAX_KEPT_BYTES and len(_kept) < _MAX_KEPT_FILES:
        return
    kept = _kept.copy()
    _kept_bytes = needed_bytes + sum(index.size_bytes for index in kept.values())
    for key, index in kept.items():
        if _kept_bytes <= 0.9 * _MAX_KEPT_BYTES and len(_kept) < 0.9 * _MAX_KEPT_FILES:
            return
        _kept.pop(key, None)
        _kept_bytes -= index.size_bytes
