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

_kept: dict[Hashable, tuple[_core.TimeIndex, int]] = {}


def index_of(key: Hashable, reader: _core.Reader) -> _core.TimeIndex | None:
    """None for a pipe or a small file."""
    if (reader.size_bytes or 0) < _MIN_FILE_BYTES:
        return None
    index, _ = _kept.get(key, (None, 0))
    if index is None or not index.fits(reader):
        index = _core.TimeIndex(reader)
        _make_room(index.size_bytes)
        _kept[key] = index, index.size_bytes
    return index


def _make_room(needed_bytes: int) -> None:
    """Forgets the oldest."""
    kept = _kept.copy()
    total_bytes = needed_bytes + sum(size_bytes for _, size_bytes in kept.values())
    for key, (_, size_bytes) in kept.items():
        if total_bytes <= _MAX_KEPT_BYTES and len(_kept) < _MAX_KEPT_FILES:
            return
        _kept.pop(key, None)
        total_bytes -= size_bytes
