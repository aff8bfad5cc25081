"""Managed memory from Python, at four times the size of an emulated card."""

import ctypes
import gc
import os
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import densefold as df
import numpy as np
import pytest
from densefold._backend import this_thread
from emulated import CUDA, CUDA_MANAGED, Claimed, in_cudas_memory, runtime
from numpy.testing import assert_allclose, assert_array_equal
from samples import evt2_words

CARD_BYTES = 1 << 19
SIZE = 4 * CARD_BYTES // 13 + 1
SENSOR = (16, 12)
MANAGED = df.Backend("cuda", memory="managed")
runtime.start_counting_on_card.argtypes = [ctypes.c_size_t]

_random = np.random.default_rng(1)
EVENTS = df.Events(
    np.cumsum(_random.integers(0, 20, SIZE)),
    _random.integers(0, SENSOR[0], SIZE).astype(np.uint16),
    _random.integers(0, SENSOR[1], SIZE).astype(np.uint16),
    _random.integers(0, 2, SIZE).astype(np.int8),
    SENSOR,
)
MAP = _random.uniform(-1, 12, (SENSOR[1], SENSOR[0], 2)).astype(np.float32)


def filtered(events: Any, **options: Any) -> Any:
    kept = df.filter(events, **options)
    return np.stack([kept.t, kept.x, kept.y, kept.p])


def in_samples(events: Any, **options: Any) -> Any:
    return df.batch(df.frames, [events[i : i + 5000] for i in range(0, SIZE, 5000)], **options)


CALLS: dict[str, tuple[Callable[..., Any], dict[str, Any]]] = {
    "voxel_grid": (df.voxel_grid, {"bins": 5}),
    "rectified": (df.voxel_grid, {"bins": 5, "normalize": True, "rectify_map": MAP}),
    "frames": (df.frames, {"window_us": 100_000}),
    "time_surface": (df.time_surface, {"bins": 3, "tau_us": 5000}),
    "tore": (df.tore, {"depth": 2, "bins": 2}),
    "mixed_density": (df.mixed_density, {"bins": 4}),
    "bina_rep": (df.bina_rep, {"frames": 2, "bits": 4}),
    "hats": (df.hats, {"cell_size": 4, "patch_size": 3, "max_age_us": 500}),
    "windows": (df.stacked_histogram, {"bins": 2, "windows": df.Windowing(duration_us=40_000)}),
    "batch": (in_samples, {"bins": 2, "sensor": SENSOR}),
    "time_crop": (filtered, {"start_us": 1000}),
    "denoising": (filtered, {"denoise_us": 1000}),
}


@pytest.fixture(autouse=True)
def small_card() -> Iterator[None]:
    """Engines are opened anew, so that their budgets are of this card."""
    this_thread.engines.clear()
    this_thread.make_report = None
    gc.collect()
    before = runtime.live_allocations()
    runtime.start_counting_on_card(CARD_BYTES)
    yield
    this_thread.engines.clear()
    this_thread.make_report = None
    gc.collect()
    runtime.start_counting()
    assert runtime.live_allocations() == before


def assert_one_passage(size_bytes: int = 13 * SIZE) -> None:
    assert 0.7 * size_bytes < runtime.bytes_paged_up() < 1.2 * size_bytes
    assert runtime.bytes_copied_up() + runtime.bytes_paged_down() < 0.05 * size_bytes
    assert runtime.page_faults() == 0


@pytest.mark.parametrize("backend", ["cuda", MANAGED], ids=["device", "managed"])
@pytest.mark.parametrize("name", CALLS)
def test_every_call_takes_four_cards_of_events(name: str, backend: df.Backend | str) -> None:
    call, options = CALLS[name]
    managed = df.to_managed(EVENTS)
    runtime.start_counting_on_card(CARD_BYTES)
    made = call(managed, **options, backend=backend)
    assert_one_passage()
    rtol = 1e-6 if name in ("time_surface", "tore", "hats") else 0
    assert_allclose(made, call(EVENTS, **options, backend="cpu"), rtol=rtol)


def test_room_is_filled_from_numpy_and_filled_again() -> None:
    room = df.empty_managed(1000, sensor=SENSOR)
    for part in (EVENTS[:1000], EVENTS[1000:2000]):
        for name in "txyp":
            room[name][:] = part[name]
        for bytes_up in (range(13_000, 30_000), [0]):
            runtime.start_counting_on_card(CARD_BYTES)
            assert_array_equal(df.frames(room, bins=2, backend="cuda"), df.frames(part, bins=2))
            assert runtime.bytes_paged_up() in bytes_up


def test_columns_keep_their_types_and_bad_input_is_named() -> None:
    times = np.array([1000, 2000], "m8[ns]")
    copy = df.to_managed({"t": times, "x": np.array([1.5, 2], np.float32), "p": [True, False]})
    assert (copy.t.tolist(), copy.x.dtype, copy.y, copy.p.dtype) == ([1, 2], np.float32, None, bool)
    assert len(df.to_managed(EVENTS[:0])) == len(df.empty_managed(0)) == 0
    with pytest.raises(df.ArgumentError, match="size"):
        df.empty_managed(-1)
    with pytest.raises(df.ArgumentError, match="cuda:0 already"):
        df.to_managed({name: Claimed(copy.t, CUDA_MANAGED) for name in "txyp"})


class WithArrayInterface:
    """As RMM's, cuDF's and Numba's arrays, it has no DLPack."""

    def __init__(self, values: Any) -> None:
        self.values = values
        self.__cuda_array_interface__ = {**values.__array_interface__, "stream": None}


@pytest.mark.parametrize(
    "dress",
    [lambda v: Claimed(v, CUDA), lambda v: Claimed(v, CUDA_MANAGED), WithArrayInterface],
    ids=["called device memory", "called managed", "array interface"],
)
def test_other_libraries_managed_arrays_are_recognised(dress: Callable[[Any], Any]) -> None:
    columns = {name: in_cudas_memory(EVENTS[name], is_managed=True) for name in "txyp"}
    runtime.start_counting_on_card(CARD_BYTES)
    grid = df.voxel_grid({k: dress(v) for k, v in columns.items()}, sensor=SENSOR, bins=5).numpy()
    assert runtime.bytes_paged_up() < 1.2 * 13 * SIZE
    assert runtime.bytes_paged_down() < 0.1 * 13 * SIZE
    assert runtime.page_faults() == 0
    assert_array_equal(grid, df.voxel_grid(EVENTS, bins=5))
    for each in columns.values():
        runtime.release(ctypes.c_void_p(each.ctypes.data))


@pytest.fixture(params=["npy", "raw"])
def path(request: pytest.FixtureRequest, tmp_path: Path) -> Path:
    if request.param == "npy":
        np.save(tmp_path / "events.npy", EVENTS)
        return tmp_path / "events.npy"
    (tmp_path / "events.raw").write_bytes(b"% evt 2.0\n% end\n" + evt2_words(EVENTS))
    return tmp_path / "events.raw"


def test_a_file_or_a_pipe_is_read_into_managed_memory(path: Path) -> None:
    pipe = path.with_name("pipe")
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_bytes, args=[path.read_bytes()], daemon=True).start()
    for source in (path, pipe):
        managed = df.to_managed(df.open(source, sensor=SENSOR))
        runtime.start_counting_on_card(CARD_BYTES)
        grid = df.voxel_grid(managed, bins=5, backend=MANAGED)
        assert_one_passage()
        assert_array_equal(grid, df.voxel_grid(EVENTS, bins=5))


# The first takes one pass. The second needs a preview, whose blocks it uses again.
@pytest.mark.parametrize(("options", "passes"), [({"window_us": 100_000}, 1), ({"bins": 3}, 2)])
def test_the_mode_managed_streams_a_file_through_managed_memory(
    path: Path, options: dict[str, int], passes: int
) -> None:
    windows = df.open(path, sensor=SENSOR).windows(df.frames, **options, backend=MANAGED)
    assert_array_equal(np.stack([each.values for each in windows]), df.frames(EVENTS, **options))
    assert path.stat().st_size * 0.9 < runtime.bytes_paged_up() < path.stat().st_size * 1.1 * passes
    assert runtime.bytes_copied_up() + runtime.bytes_paged_down() < 1000
