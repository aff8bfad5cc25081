"""The compiled part of densefold. Nothing here is public."""

from collections.abc import Iterable, Sequence
from typing import Any, Set


def version() -> str: ...

class Bitmap:
    """
    A fixed number of bits. Writes past the end are ignored, and reads there give False.

    As a writable buffer, bit i is in byte i // 8 with weight 1 << i % 8.
    """

    def __init__(self, size: int, prefix_bits: int = 0) -> None:
        """The first `prefix_bits` bits are set."""

    def copy(self) -> Bitmap:
        """An independent duplicate."""

    def __reduce__(self) -> tuple[Any, ...]: ...

    def __setstate__(self, arg: tuple[bytes, int], /) -> None: ...

    def set(self, index: int) -> None: ...

    def clear(self, index: int) -> None: ...

    def batched_set(self, indices: Iterable[int]) -> None:
        """Sets each of these bits."""

    def set_range(self, start: int, end: int) -> None:
        """Sets the bits from `start` up to, but not including, `end`."""

    def test(self, index: int) -> bool: ...

    def size(self) -> int:
        """The number of bits."""

    def __len__(self) -> int: ...

    def popcount(self) -> int:
        """The number of set bits."""

    def count_leading_zeros(self) -> int:
        """The index of the first set bit, or the size."""

    def count_leading_ones(self) -> int:
        """The index of the first clear bit, or the size."""

    def highest_set_bit(self) -> int:
        """The index of the last set bit, or -1."""

    def get_indices_list(self) -> list[int]:
        """The indices of the set bits, ascending."""

    def get_indices_set(self) -> Set[int]: ...

    def gather(self, items: Sequence[Any]) -> list[Any]:
        """The items whose bits are set."""

    def __repr__(self) -> str: ...

    def __and__(self, other: Bitmap) -> Bitmap: ...

    def __or__(self, other: Bitmap) -> Bitmap: ...

    def __invert__(self) -> Bitmap: ...

    def __eq__(self, other: object, /) -> bool: ...

    def __hash__(self) -> int: ...

def fold(found: Bitmap, num_chunks: int, num_ranks: int, group_windows: Iterable[int], *, layout: str = 'chunk_major') -> Bitmap:
    """A bit for each chunk: bit L - 1 is set if L chunks can be served."""

def unfold(hit_length: int | int, num_chunks: int, num_ranks: int, group_windows: Iterable[int], *, layout: str = 'chunk_major') -> Bitmap:
    """The keys that a prefix of `hit_length` chunks needs."""

def fold_unfold_ranked(found: Bitmap, num_chunks: int, num_ranks: int, group_windows: Iterable[int], *, layout: str = 'chunk_major') -> tuple[int, Bitmap]:
    """The most chunks that can be served, and the keys that they need."""

def fold_unfold(found: Bitmap, num_chunks: int, group_windows: Iterable[int], *, layout: str = 'chunk_major') -> tuple[int, Bitmap]:
    """`fold_unfold_ranked` with one rank."""

def fold_grouped(rows: Iterable[Bitmap], windows: Iterable[int]) -> Bitmap:
    """`fold` for separate rows of one size, with a window each."""

def unfold_grouped(hit_length: int | int, num_chunks: int, windows: Iterable[int]) -> list[Bitmap]:
    """
    For each window, a row of the chunks that a prefix of `hit_length` needs.
    """

def fold_unfold_grouped(rows: Iterable[Bitmap], windows: Iterable[int]) -> tuple[int, list[Bitmap]]: ...

def native_fold(found: Bitmap, num_chunks: int, num_ranks: int, group_windows: Iterable[int], *, layout: str = 'chunk_major') -> Bitmap: ...

def native_unfold(hit_length: int, num_chunks: int, num_ranks: int, group_windows: Iterable[int], *, layout: str = 'chunk_major') -> Bitmap: ...

def native_fold_grouped(rows: Iterable[Bitmap], windows: Iterable[int]) -> Bitmap: ...

def native_unfold_grouped(hit_length: int, num_chunks: int, windows: Iterable[int]) -> list[Bitmap]: ...
