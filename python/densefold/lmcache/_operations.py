"""The functions that are a few calls of the compiled ones."""

import enum
import functools
import operator
from collections.abc import Iterable, Sequence

from .. import _core
from .._core import Bitmap
from .._errors import ArgumentError

FULL_ATTENTION_WINDOW = -1
"""The window of a group that needs the whole prefix. Any of 0 or less means the same."""


class TrimPolicy(enum.Enum):
    """What `select_retained` keeps."""

    PREFIX = 1
    SEGMENTED_PREFIX = 2
    SPARSE = 3


def highest_set_bit(servable: Bitmap) -> int:
    """The index of the last set bit, or -1. For the result of `fold`, that is the hit less 1."""
    return servable.highest_set_bit()


def unfold_range(prefix_len: int, window: int) -> tuple[int, int]:
    """The half-open range of chunks that a group with this window needs of a prefix."""
    end = max(prefix_len, 0)
    return (end - window if 0 < window < end else 0), end


def merge_bitmaps(bitmaps: Iterable[Bitmap], num_keys: int) -> Bitmap:
    """The union. It has `num_keys` bits, or as many as the shortest input if that has fewer."""
    return functools.reduce(operator.or_, bitmaps, Bitmap(num_keys))


def select_retained(found: Bitmap, num_keys: int, policy: enum.Enum = TrimPolicy.PREFIX) -> Bitmap:
    """Under PREFIX, ours or LMCache's, the keys before the first miss. Otherwise `found` itself."""
    if getattr(policy, "name", None) != "PREFIX":
        return found
    return Bitmap(num_keys, found.count_leading_ones())


def all_grouped(rows: Sequence[Bitmap]) -> list[Bitmap]:
    """The chunks that every row has: one bitmap, listed once for each row."""
    return [functools.reduce(operator.and_, rows[1:], rows[0])] * len(rows)


def fold_unfold_grouped(
    rows: Sequence[Bitmap], windows: Sequence[int], optional: Sequence[bool] | None = None
) -> tuple[int, list[Bitmap]]:
    """The most chunks that can be served, and for each row those that it needs.

    Rows flagged in `optional` have no say in the hit. They keep their windows if each of them has
    the whole of its own, and otherwise they all keep nothing.
    """
    if optional is None:
        return _core.fold_unfold_grouped(rows, windows)

    if not len(rows) == len(windows) == len(optional):
        raise ArgumentError(
            f"there are {len(rows)} rows, {len(windows)} windows and {len(optional)} optional "
            "flags; expected lists of the same length"
        )
    if all(optional):
        raise ArgumentError("no row is required; at least one must decide the hit")
    extras = [i for i, flag in enumerate(optional) if flag]
    if any(windows[i] <= 0 for i in extras):
        raise ArgumentError("an optional row has full attention; expected a window of at least 1")

    # A row that lacks nothing has no say in the hit.
    deciding = list(rows)
    for i in extras:
        deciding[i] = Bitmap(len(rows[i]), len(rows[i]))
    hit, kept = _core.fold_unfold_grouped(deciding, windows)
    if any((rows[i] & kept[i]).popcount() < windows[i] for i in extras):
        for i in extras:
            kept[i] = Bitmap(len(rows[i]))
    return hit, kept


def _fold_python(
    found: Bitmap, num_chunks: int, num_ranks: int, group_windows: Sequence[int]
) -> Bitmap:
    """`fold` for chunk-major, a key at a time and without checks: each miss rules out lengths."""
    ruled_out = Bitmap(num_chunks)
    for key in range(num_chunks * len(group_windows) * num_ranks):
        if not found.test(key):
            chunk, group = divmod(key // num_ranks, len(group_windows))
            window = group_windows[group]
            ruled_out.set_range(chunk, chunk + window if window > 0 else num_chunks)
    return ~ruled_out


def _unfold_python(
    hit_length: int, num_chunks: int, num_ranks: int, group_windows: Sequence[int]
) -> Bitmap:
    """`unfold` for chunk-major, a chunk at a time and without checks."""
    kept = Bitmap(num_chunks * len(group_windows) * num_ranks)
    for group, window in enumerate(group_windows):
        for chunk in range(*unfold_range(min(hit_length, num_chunks), window)):
            first_key = (chunk * len(group_windows) + group) * num_ranks
            kept.set_range(first_key, first_key + num_ranks)
    return kept
