"""densefold.lmcache by itself: LMCache's recorded outputs, and what it has beyond LMCache."""

import copy
import json
import pickle
import random
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pytest
from densefold import lmcache
from densefold.lmcache import Bitmap
from support import data_path


def from_text(text: str) -> Bitmap:
    made = Bitmap(len(text))
    made.batched_set(i for i, bit in enumerate(text) if bit == "1")
    return made


def from_bytes(data: bytes, size: int) -> Bitmap:
    made = Bitmap(size)
    memoryview(made)[:] = data
    return made


def check_flat_case(case: dict[str, Any]) -> None:
    chunks, ranks, windows = shape = case["num_chunks"], case["num_ranks"], case["windows"]
    size, layout = chunks * ranks * len(windows), case["layout"]
    found = from_bytes(bytes.fromhex(case["found_hex"]), size)
    kept = from_bytes(bytes.fromhex(case["retain_hex"]), size)

    servable = lmcache.fold(found, *shape, layout=layout)
    assert (len(servable), bytes(servable).hex()) == (chunks, case["servable_hex"])
    assert lmcache.highest_set_bit(servable) + 1 == case["hit"]
    assert bytes(lmcache.unfold(case["hit"], *shape, layout=layout)).hex() == case["retain_hex"]
    assert lmcache.fold_unfold_ranked(found, *shape, layout=layout) == (case["hit"], kept)
    if ranks == 1:
        assert lmcache.fold_unfold(found, chunks, windows, layout=layout) == (case["hit"], kept)
    if layout == "chunk_major":
        assert lmcache._fold_python(found, *shape) == servable
        assert lmcache._unfold_python(case["hit"], *shape) == kept
    assert bytes(found).hex() == case["found_hex"]


def check_rows_case(case: dict[str, Any]) -> None:
    chunks = case["num_chunks"]
    windows = [window for window in case["windows"] for _ in range(case["num_ranks"])]

    def rows_of(field: str) -> list[Bitmap]:
        data, step = bytes.fromhex(case[field]), (chunks + 7) // 8
        return [from_bytes(data[i * step :][:step], chunks) for i in range(len(windows))]

    rows, kept = rows_of("found_hex"), rows_of("retain_hex")
    assert bytes(lmcache.fold_grouped(rows, windows)).hex() == case["servable_hex"]
    assert lmcache.unfold_grouped(case["hit"], chunks, windows) == kept
    assert lmcache.fold_unfold_grouped(rows, windows) == (case["hit"], kept)


def test_outputs_recorded_from_lmcache() -> None:
    cases = [json.loads(line) for line in data_path("fold/cases.jsonl").read_text().splitlines()]
    assert len(cases) == 405
    for case in cases:
        (check_rows_case if case["layout"] == "rows" else check_flat_case)(case)


def test_the_default_layout_is_chunk_major() -> None:
    assert repr(lmcache.unfold(1, 2, 1, [-1, -1])) == "1100"
    assert repr(lmcache.unfold(1, 2, 1, [-1, -1], layout="group_major")) == "1010"
    with pytest.raises(ValueError, match="layout is 'rows'"):
        lmcache.unfold(1, 2, 1, [-1, -1], layout="rows")


def test_checks_come_in_lmcaches_order() -> None:
    for shape, culprit in [
        ((-1, 0, []), "num_ranks"),
        ((-1, 1, []), "group_windows"),
        ((-1, 1, [1]), "num_chunks"),
    ]:
        with pytest.raises(ValueError, match=culprit):
            lmcache.fold_unfold_ranked(Bitmap(1), *shape)


def test_sizes_that_overflow_are_refused() -> None:
    with pytest.raises(ValueError, match="limit"):
        lmcache.fold(Bitmap(8), 2**62, 2**62, [1])
    with pytest.raises(ValueError, match="limit"):
        Bitmap(2**64 - 1)


@pytest.mark.parametrize(
    ("first", "second", "windows", "are_kept"),
    [
        ("00110", "00010", [2, 1], True),
        ("00010", "00010", [2, 1], False),  # One lacks a chunk, so neither keeps any.
        ("11111", "11111", [5, 1], False),  # A window is longer than the hit.
    ],
)
def test_optional_rows(first: str, second: str, windows: list[int], are_kept: bool) -> None:
    rows = [from_text(first), from_text("11110"), from_text(second)]
    hit, kept = lmcache.fold_unfold_grouped(rows, [windows[0], -1, windows[1]], [True, False, True])
    expected = ["00110", "11110", "00010"] if are_kept else ["00000", "11110", "00000"]
    assert (hit, list(map(repr, kept))) == (4, expected)


@pytest.mark.parametrize(
    ("windows", "optional", "message"),
    [
        ([1, 1], [True], "same length"),
        ([1, 1], [True, True], "no row is required"),
        ([0, 1], [True, False], "full attention"),
    ],
)
def test_bad_optional_rows(windows: list[int], optional: list[bool], message: str) -> None:
    with pytest.raises(ValueError, match=message):
        lmcache.fold_unfold_grouped([Bitmap(3), Bitmap(3)], windows, optional)


def test_select_retained() -> None:
    found = from_text("1101")
    assert repr(lmcache.select_retained(found, 5)) == "11000"
    assert lmcache.select_retained(found, 5, lmcache.TrimPolicy.SPARSE) is found
    assert lmcache.select_retained(found, 5, lmcache.TrimPolicy.SEGMENTED_PREFIX) is found


def test_the_buffer_is_the_bitmap_and_keeps_it_alive() -> None:
    bitmap = from_text("110000000100")
    assert bytes(bitmap) == b"\x03\x02"
    array = np.frombuffer(bitmap, np.uint8)
    array[0] = 0b101
    assert bitmap.get_indices_list() == [0, 2, 9]

    alive = weakref.ref(bitmap)
    del bitmap
    assert alive() is not None
    del array
    assert alive() is None
    assert bytes(Bitmap(0)) == b""


def test_spare_bits_written_through_the_buffer_are_ignored() -> None:
    dirty = from_bytes(b"\xfb", 3)
    assert dirty == from_text("110")
    assert (dirty.popcount(), dirty.highest_set_bit(), repr(dirty)) == (2, 1, "110")
    for clean in (dirty.copy(), dirty | dirty, dirty & Bitmap(9, 9), copy.copy(dirty)):
        assert bytes(clean) == b"\x03"
    assert lmcache.fold_unfold(dirty, 8, [1]) == (2, from_text("01000000"))


def test_equality_is_of_size_and_bits() -> None:
    assert Bitmap(70, 65) == Bitmap(70, 65)
    with pytest.raises(TypeError, match="unhashable"):
        hash(Bitmap(1))
    for other in (Bitmap(70, 66), Bitmap(71, 65), repr(Bitmap(70, 65)), None):
        assert Bitmap(70, 65) != other


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_pickling(protocol: int) -> None:
    for text in ("", "1", "0110" * 33):
        pickled = pickle.dumps(from_text(text), protocol)
        assert b"_core" not in pickled
        assert repr(pickle.loads(pickled)) == text


def test_a_damaged_pickle_is_refused() -> None:
    blank = Bitmap.__new__(Bitmap)
    with pytest.raises(ValueError, match="9 bits has 1 bytes"):
        blank.__setstate__((b"\x01", 9))
    with pytest.raises(BufferError):
        memoryview(blank)


def test_threads_with_different_models_do_not_disturb_each_other() -> None:
    class Yielding:
        """Lets other threads run while a call converts its arguments."""

        def __init__(self, value: int) -> None:
            self.value = value

        def __index__(self) -> int:
            time.sleep(0)
            return self.value

    def work(seed: int) -> None:
        draw = random.Random(seed)
        windows = [-1, *(draw.randint(1, 5) for _ in range(seed))]
        slow_windows: Any = [Yielding(window) for window in windows]
        stride = len(windows) * seed
        for _ in range(200):
            hit = draw.randrange(20)
            result = lmcache.fold_unfold_ranked(
                Bitmap(20 * stride, hit * stride), 20, seed, slow_windows
            )
            assert result == (hit, lmcache._unfold_python(hit, 20, seed, windows))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(1, 5)))
