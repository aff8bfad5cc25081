"""HDF5, against files that h5py and hdf5plugin write and read."""

import os
import re
import signal
import subprocess
import threading
from pathlib import Path
from typing import Any

import densefold as df
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import data_path, missing, peer

h5py, hdf5plugin = peer("h5py"), peer("hdf5plugin")
pytestmark = pytest.mark.filterwarnings("error::densefold.DataWarning")

COUNT = 100_003
random = np.random.default_rng(5)
T = np.cumsum(random.integers(0, 20, COUNT)) + 7_000
X, Y, P = (random.integers(0, size, COUNT) for size in (640, 480, 2))
COLUMNS = {"t": T, "x": X.astype("u2"), "y": Y.astype("u2"), "p": P.astype("u1")}
UNIX_US = 1_600_000_000_000_000
MATRIX = np.column_stack([X, Y, (T + UNIX_US) / 1e6, 2.0 * P - 1])


@pytest.fixture
def path(tmp_path: Path) -> Path:
    return tmp_path / "recording"


def save(path: Path, arrays: dict[str, Any], group: str = "events", **storage: Any) -> Path:
    with h5py.File(path, "a") as file:
        for name, values in arrays.items():
            file.create_dataset(f"{group}/{name}", data=values, **storage)
    return path


def expect(events: df.Events, t: Any = T, rows: Any = slice(None)) -> None:
    for name, values in (COLUMNS | {"t": t}).items():
        assert_array_equal(events[name], values[rows], name)


def as_records(columns: dict[str, Any], layout: Any) -> Any:
    records = np.zeros(len(columns["t"]), layout)
    for name, values in columns.items():
        records[name] = values
    return records


def convert(*arguments: object) -> str:
    build = os.environ.get("DENSEFOLD_BUILD_DIR") or missing("DENSEFOLD_BUILD_DIR")
    command = [f"{build}/bin/densefold", "convert", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stderr


STORAGES = {
    "contiguous": {},
    "chunked": {"chunks": (999,)},
    "one chunk": {"chunks": (COUNT,), "compression": "gzip"},
    "gzip": {"compression": "gzip", "shuffle": True, "fletcher32": True},
    "odd checksum": {"chunks": (1001,), "fletcher32": True},
    "lzf": {"compression": "lzf"},  # It skips the chunks that would not shrink.
    "zstd": hdf5plugin.Zstd(),
    "lz4": {**hdf5plugin.LZ4(nbytes=1000), "shuffle": True},
    "blosc zstd": hdf5plugin.Blosc("zstd", clevel=1),
    "blosc bits": hdf5plugin.Blosc("lz4", shuffle=hdf5plugin.Blosc.BITSHUFFLE),
    "blosclz": hdf5plugin.Blosc("blosclz"),
    "scale and offset": {"scaleoffset": 0, "compression": "gzip"},
}


@pytest.mark.parametrize("storage", STORAGES)
def test_columns_in_any_storage(path: Path, storage: str) -> None:
    expect(df.read(save(path, COLUMNS, **STORAGES[storage])))


def test_columns_with_chunks_and_types_of_their_own(path: Path) -> None:
    save(path, {"timestamp": T.astype(">i8")}, chunks=(70_001,), compression="gzip")
    save(path, {"x": X.astype("f4")[:, None]}, chunks=(17, 1))
    save(path, {"y": Y.astype(">u2")[None]})
    save(path, {"polarity": (2 * P - 1).astype("i1")}, chunks=(4096,), compression="lzf")
    expect(df.read(path))


@pytest.mark.parametrize("count", [0, 1, 50])
def test_small_datasets_inside_their_headers(path: Path, count: int) -> None:
    compact = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    compact.set_layout(h5py.h5d.COMPACT)
    save(path, {name: each[:count] for name, each in COLUMNS.items()}, dcpl=compact)
    expect(df.read(path), rows=slice(count))


@pytest.mark.parametrize("chunks", [None, (5000, 4), (3000, 1), (3000, 3)])
@pytest.mark.parametrize("is_transposed", [False, True])
def test_a_matrix(path: Path, chunks: tuple[int, int] | None, is_transposed: bool) -> None:
    turned = slice(None, None, -1 if is_transposed else 1)
    matrix = MATRIX.T if is_transposed else MATRIX
    save(path, {"event_list": matrix}, "a/b", chunks=chunks and chunks[turned])
    expect(df.read(path), T + UNIX_US)


def test_dsec_adds_its_offset_and_rvt_gives_the_size(path: Path) -> None:
    save(path, COLUMNS | {"t": T.astype("u4")})
    assert df.read(path).sensor is None
    save(save(path, {"t_offset": 2**40}, ""), {"width": 1280, "height": 720})
    expect(events := df.read(path), T + 2**40)
    assert events.sensor == (1280, 720)


def test_event_utils(path: Path) -> None:
    save(path, {"ts": T / 1e6, "xs": X.astype("i2"), "ys": Y.astype("i2"), "ps": P > 0})
    with h5py.File(path, "a") as file:
        file.attrs["sensor_resolution"] = [480, 640]
    expect(events := df.read(path))
    assert events.sensor == (640, 480)


def test_mvsec_and_m3ed_have_two_sides(tmp_path: Path) -> None:
    mvsec, m3ed = tmp_path / "mvsec", tmp_path / "m3ed"
    for side, rows in ("left", slice(None)), ("right", slice(10)):
        save(mvsec, {"events": MATRIX[rows]}, f"davis/{side}")
        columns = {name: each[rows] for name, each in COLUMNS.items()}
        save(
            m3ed,
            columns | {"calib/resolution": [1280, 720]},
            f"prophesee/{side}",
            compression="lzf",
        )
    for path, t in (mvsec, T + UNIX_US), (m3ed, T):
        expect(df.read(path, stream="left"), t)
        expect(df.read(path, stream="right"), t, slice(10))
        with pytest.warns(df.DataWarning, match="left.* and not .*right.*stream"):
            expect(df.read(path), t)
        with pytest.raises(df.ArgumentError, match=r"middle.*left.*right"):
            df.read(path, stream="middle")
    assert df.read(m3ed, stream="/prophesee/right").sensor == (1280, 720)


def test_options_name_what_has_other_names(path: Path) -> None:
    save(path, {"when": T * 1000, "u": X, "v": Y, "s": P}, "cam")
    with pytest.raises(df.DataError, match=r'no events.*"cam".*stream.*columns'):
        df.read(path)
    expect(df.read(path, columns="t=/cam/when, x=cam/u,y=/cam/v,p=/cam/s", time_unit="ns"))
    expect(df.read(path, stream="cam", columns="p=s,t=when,x=u,y=v", time_unit="ns"))
    with pytest.raises(df.DataError, match='nothing at "cam/w"'):
        df.read(path, stream="cam", columns="p=s,t=when,x=u,y=w")
    with pytest.raises(df.ArgumentError, match="a dataset for each"):
        df.read(path, columns="t=when,t=u,y=v,p=s")
    save(path, {"table": np.column_stack([Y, P, P, T, X])}, "")
    expect(df.read(path, stream="table", columns="y,_,p,t,x"))


def save_prophesee(path: Path, t: Any, trigger_times: Any) -> Any:
    """Without ECF, which is optional. The index is as OpenEB's writer makes it."""
    event = np.dtype([("x", "u2"), ("y", "u2"), ("p", "i2"), ("t", "i8")], align=True)
    trigger = np.dtype([("p", "i2"), ("t", "i8"), ("id", "i2")], align=True)
    numbers = np.arange(len(trigger_times))
    triggers = as_records({"t": trigger_times, "p": numbers % 2, "id": numbers % 3}, trigger)
    _, firsts = np.unique((np.maximum.accumulate(t) - t[0]) // 2000, return_index=True)
    index = np.array([(0, -1), *((i, t[i] - t[0]) for i in firsts)], [("id", "u8"), ("ts", "i8")])
    ecf = {"compression": 36559, "allow_unknown_filter": True, "chunks": (16384,)}
    save(path, {"events": as_records(COLUMNS | {"t": t}, event)}, "CD", **ecf)
    save(save(path, {"indexes": index}, "CD"), {"events": triggers}, "EXT_TRIGGER", chunks=(100,))
    with h5py.File(path, "a") as file:
        file.attrs["geometry"] = "640x480"
        file["CD/indexes"].attrs["offset"] = str(-t[0])
    return triggers


def test_prophesee_has_triggers(path: Path) -> None:
    triggers = save_prophesee(path, T, np.arange(0, T[-1] + 9000, 3000))
    expect(events := df.read(path))
    assert events.sensor == (640, 480)
    assert df.open(path).triggers().tolist() == triggers[["t", "id", "p"]].tolist()


def millisecond_index(t: Any) -> Any:
    return np.maximum.accumulate(t).searchsorted(np.arange(0, t.max(), 1000))


JITTERED = T + random.integers(-3000, 3000, COUNT)
RESET = np.where(np.arange(COUNT) < 60_000, T, T - 400_000)


@pytest.mark.parametrize(
    ("t", "index"),
    [
        (T, None),
        (RESET, None),
        (T, millisecond_index(T)),
        (JITTERED, millisecond_index(JITTERED)),
        (T + 300_000, millisecond_index(T)),
        (T, millisecond_index(T + 300_000)),
        (T, millisecond_index(T)[::-1]),
        (JITTERED, "prophesee"),
        (JITTERED, "converted"),
        (RESET, "converted"),
    ],
)
def test_slices_are_exact_whatever_the_index(path: Path, t: Any, index: Any) -> None:
    if not isinstance(index, str):
        save(path, COLUMNS | {"t": t - 5}, chunks=(5000,), compression="lzf")
        save(path, {"t_offset": 5} | ({} if index is None else {"ms_to_idx": index}), "")
    else:
        save_prophesee(path, t, np.arange(0, 900_000, 3000))
        if index == "converted":
            convert(path, "-o", path := path.with_suffix(".h5"))
    recording = df.open(path)
    for start in range(-20_000, int(t.max()) + 20_000, 13_001):
        expect(recording.slice(start, start + 15_000), t, (t >= start) & (t < start + 15_000))


def test_a_slice_reads_only_its_chunks_of_a_file_with_an_index(path: Path) -> None:
    save(path, COLUMNS, chunks=(1000,), fletcher32=True)
    save(path, {"ms_to_idx": millisecond_index(T), "t_offset": 0}, "")
    spoil(path, "events/t", 5)
    start = int(T[90_000])
    expect(df.open(path).slice(start, None), rows=start <= T)


def spoil(path: Path, dataset: str, chunk: int) -> int:
    with h5py.File(path) as file:
        offset: int = file[dataset].id.get_chunk_info(chunk).byte_offset
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xee" * 16)
    return offset


@pytest.mark.parametrize("storage", ["gzip", "odd checksum", "lzf", "zstd", "lz4", "blosc zstd"])
def test_a_damaged_chunk_is_named(path: Path, storage: str) -> None:
    offset = spoil(save(path, COLUMNS, **STORAGES[storage]), "events/t", 2)
    with pytest.raises(df.DataError, match=f"damaged at byte {offset}: the chunk of /events/t"):
        df.read(path)


def test_a_damaged_structure_is_an_error_and_prints_nothing(path: Path, capfd: Any) -> None:
    whole = save(path, COLUMNS, chunks=(5000,)).read_bytes()
    for mark in re.finditer(b"TREE|SNOD|HEAP", whole):
        path.write_bytes(whole[: mark.start()] + b"????" + whole[mark.end() :])
        with pytest.raises(df.DataError, match=f"damaged at byte {mark.start()}: "):
            df.read(path)
    assert capfd.readouterr() == ("", "")


def test_a_matrix_that_was_cut_short(path: Path) -> None:
    whole = save(path, {"events": MATRIX}, "davis/left").read_bytes()
    path.write_bytes(whole[: -3 * 32 - 1])
    with pytest.warns(df.DataWarning, match=f"cut short: it holds {COUNT - 4} of its {COUNT}"):
        expect(df.read(path), T + UNIX_US, slice(-4))


@pytest.mark.parametrize(
    ("x", "storage", "error", "message"),
    [
        (X, hdf5plugin.BZip2(), df.DataError, "/events/x needs the HDF5 filter 307"),
        (X[1:], {}, df.DataError, "/events/t has 100003 rows, but /events/x has 100002"),
        (X + 0.5, {}, df.DataError, "row 0 of /events/x .* is not a whole number"),
        (X.astype("f2"), {}, df.DataError, "/events/x is of another type"),
        (MATRIX, {}, df.DataError, r"shape \(100003, 4\)"),
        (None, {"shape": COUNT, "dtype": "u2"}, df.DataError, "never written"),
        (None, {"shape": COUNT, "dtype": "u2", "chunks": 99}, df.DataError, "never written"),
        (None, {"shape": 2**40, "dtype": "u2", "chunks": 2**28}, df.LimitError, "limit is"),
        (None, {"shape": COUNT, "dtype": "u2", "external": "x.bin"}, df.DataError, "other files"),
    ],
)
def test_refusals(path: Path, x: Any, storage: Any, error: type[Exception], message: str) -> None:
    save(save(path, {name: COLUMNS[name] for name in "typ"}), {"x": x}, **storage)
    with pytest.raises(error, match=message):
        df.read(path)


def test_links_lead_only_within_the_file(path: Path, tmp_path: Path) -> None:
    other = save(tmp_path / "other", COLUMNS)
    with h5py.File(path, "w") as file:
        file["outside"] = h5py.ExternalLink(other, "/events")
        file["events"] = h5py.SoftLink("/outside")
        file["circle"] = file
    with pytest.raises(df.DataError, match="link to another file"):
        df.read(path)
    with h5py.File(path, "a") as file:
        del file["events"]
        file["events"] = h5py.SoftLink("/events")
    with pytest.raises(df.DataError, match="found no events"):
        df.read(path)


def test_strays_are_counted(path: Path) -> None:
    save(path, {"t": [1, 2], "x": [-1, 70_000], "y": [0, 1], "p": [1, 0]})
    with pytest.warns(df.DataWarning, match="set 2 coordinates"):
        assert df.read(path).x.tolist() == [65535, 65535]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_reads_though_it_was_forked_while_a_thread_did(path: Path) -> None:
    save(path, {name: each[:2000] for name, each in COLUMNS.items()}, chunks=(10,))
    is_done = threading.Event()

    def keep_reading() -> None:
        while not is_done.is_set():
            df.read(path)

    (thread := threading.Thread(target=keep_reading)).start()
    try:
        for _ in range(10):
            if (child := os.fork()) == 0:
                signal.alarm(20)
                try:
                    os._exit(0 if np.array_equal(df.read(path).t, T[:2000]) else 1)
                finally:
                    os._exit(2)
            assert os.waitpid(child, 0)[1] == 0
    finally:
        is_done.set()
        thread.join()


def test_h5py_reads_what_convert_writes(tmp_path: Path) -> None:
    source = data_path("recordings/vga_triggers.evt3.raw")
    assert convert(source, "-o", tmp_path / "a.h5") == ""
    events, triggers = df.read(source), df.open(source).triggers()
    with h5py.File(tmp_path / "a.h5") as file:
        t, offset = file["events/t"][:], file["t_offset"][()]
        assert_array_equal(t + offset, events.t)
        for name in "xyp":
            assert_array_equal(file["events"][name], events[name])
        assert (file["events/width"][()], file["events/height"][()]) == (640, 480)
        assert_array_equal(file["ms_to_idx"], t.searchsorted(np.arange(0, t[-1] + 1001, 1000)))
        assert_array_equal(file["EXT_TRIGGER/events/t"][:] + offset, triggers["t"])
    assert_array_equal(df.open(tmp_path / "a.h5").triggers(), triggers)
