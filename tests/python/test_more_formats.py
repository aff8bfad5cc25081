"""Compressed files, MATLAB, EVIMO2, SHD and words with no header, as other programs write them."""

import gzip
import json
import pickle
import zipfile
from pathlib import Path

import densefold as df
import numpy as np
import pytest
from support import assert_same_events, command, data_path, peer, random_events

EVENTS = random_events(20_000, (240, 180), 1_000_000, 3811)
T, X, Y, P = (EVENTS[name] for name in "txyp")
TEXT = "240 180\n" + "".join(f"{t / 1e6:.6f} {x} {y} {p}\n" for t, x, y, p in EVENTS.tolist())
pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_gives_events(path, expected=EVENTS, **options):
    recording = df.open(path, **options)
    assert_same_events(recording.read(), expected)
    is_inside = (expected["t"] >= 900_000) & (expected["t"] < 950_000)
    assert_same_events(recording.slice(900_000, 950_000), expected[is_inside])
    return recording


def test_real_files_give_the_figures_of_their_manifest():
    folder = data_path("more-recordings")
    entries = json.loads((folder / "manifest.json").read_text())["files"]
    assert len(entries) >= 9
    for entry in entries:
        recording = df.open(folder / entry["file"])
        events = recording.read()
        figures = {
            "count": len(events),
            "t_first": events.t[0],
            "sum_dt": (events.t - events.t[0]).sum(),
            "positive": events.p.sum(dtype=np.int64),
            **{f"sum_{axis}": events[axis].sum(dtype=np.int64) for axis in "xy"},
            **dict(zip(["width", "height"], recording.sensor or (None, None), strict=True)),
        }
        stated = {name: entry[name] for name in figures if name in entry}
        assert {name: figures[name] for name in stated} == stated, entry["file"]


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
    return path


def test_text_in_a_zip_archive_is_found_among_other_members():
    recording = assert_gives_events(zipped("a.zip", {"a/": "", "a/b.txt": TEXT, "__MACOSX/b": "1"}))
    assert (recording.format, recording.sensor) == ("text", (240, 180))
    assert_gives_events(zipped("b.zip", {"calib.txt": "1 2", "events.txt": TEXT}))
    several = zipped("c.zip", {"one.txt": "1 2", "day/two.txt": TEXT})
    assert_gives_events(several, stream="two.txt")
    with pytest.raises(df.DataError, match=r'"one.txt", "day/two.txt"; name the one.*stream'):
        df.open(several)


def test_gzip_holds_any_format_in_any_number_of_members():
    halves = TEXT[:1000], TEXT[1000:]
    Path("a.txt.gz").write_bytes(b"".join(gzip.compress(half.encode()) for half in halves))
    assert_gives_events("a.txt.gz")
    for name in ("gen41_dense.evt3.raw", "nmnist.bin", "tiny_gzip.hdf5"):
        plain = data_path(f"recordings/{name}")
        Path(f"{name}.gz").write_bytes(gzip.compress(plain.read_bytes(), 1))
        assert_same_events(df.read(f"{name}.gz"), df.read(plain))


def test_zstandard_with_the_window_of_its_long_mode():
    zstd = peer("backports.zstd")
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 27})
    stored = compressor.compress(TEXT.encode()) + compressor.flush()
    assert stored[5] >> 3 == 27 - 10  # The frame's header asks for all 128 MiB.
    Path("a.txt.zst").write_bytes(stored)
    assert_gives_events("a.txt.zst")


def test_gzip_that_is_cut_damaged_or_nested_says_so():
    rows = "t,p,y,x\n" + "".join(f"{t},{p},{y},1{x:03}\n" for t, x, y, p in EVENTS.tolist())
    stored = gzip.compress(rows.encode(), 0)
    for size in range(50_000, 50_020):  # Some of these end inside the last number of a line.
        Path("cut.gz").write_bytes(stored[:size])
        with pytest.warns(df.DataWarning, match="cut short"):
            events = df.read("cut.gz")
        np.testing.assert_array_equal(events.x, X[: len(events)] + 1000)
        assert len(events) > 2000
    Path("damaged.gz").write_bytes(stored.replace(b",0,", b",1,", 1))
    with pytest.raises(df.DataError, match=r"damaged.*incorrect data check"):
        df.read("damaged.gz")
    Path("twice.gz").write_bytes(gzip.compress(stored))
    with pytest.raises(df.DataError, match="compressed a second time"):
        df.read("twice.gz")


def save_mat73(path, variables):
    """As MATLAB does: HDF5 after a header of 512 bytes, with every array transposed."""

    def put(group, members):
        for name, value in members.items():
            if isinstance(value, dict):
                put(group.create_group(name), value)
            else:
                stored = group.create_dataset(name, data=np.atleast_2d(value).T, compression="gzip")
                stored.attrs["MATLAB_class"] = np.bytes_("double")

    with peer("h5py").File(path, "w", userblock_size=512) as file:
        put(file, variables)
    with Path(path).open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(116) + bytes(8) + b"\x00\x02IM")


@pytest.fixture(params=["plain", "compressed", "7.3"])
def save_mat(request):
    def save(variables, path="a.mat"):
        if request.param == "7.3":
            save_mat73(path, variables)
        else:
            peer("scipy.io").savemat(path, variables, do_compression=request.param != "plain")
        return path

    return save


def test_matlab_in_each_layout(save_mat):
    fields = {"x": X, "y": Y.astype(float), "ts": T.astype(float), "p": P * 2 - 1}
    other = {name: values[:9] for name, values in fields.items()}
    matrix = np.stack([X, Y, P, T], 1).astype(float)
    assert assert_gives_events(save_mat({"EM": other, "TD": fields})).format == "mat"
    assert_gives_events(save_mat({"gain": 2.0, **fields}))
    assert_gives_events(save_mat({"out": matrix, "gain": 2.0}))
    assert_gives_events(save_mat({"out": matrix.T}))
    assert_gives_events(save_mat({"out": matrix[:, [1, 1, 0, 2, 3]]}), columns="_,y,x,p,t")
    nested = {"a": {"left": other, "data": fields}}
    assert_gives_events(save_mat(nested), stream="a.data")
    with pytest.raises(df.DataError, match="choose one with the option stream"):
        df.open(save_mat(nested))
    with pytest.raises(df.DataError, match=r"found no events.*gain"):
        df.open(save_mat({"gain": 2.0}))


def test_coordinates_that_count_from_one_are_moved_on_request(save_mat):
    path = save_mat({"TD": {"x": X + 1, "y": Y + 1, "ts": T, "p": P + 1}})
    np.testing.assert_array_equal(df.read(path).x, X + 1)
    assert_same_events(pickle.loads(pickle.dumps(df.open(path, one_based=True))).read(), EVENTS)
    assert command("convert", path, "-o", "a.npy", "--one-based").returncode == 0
    assert_same_events(np.load("a.npy"), EVENTS)
    with pytest.raises(df.DataError, match="a coordinate of 0"):
        df.read("a.npy", one_based=True)


def test_slayers_two_copies_of_one_recording_agree():
    folder = data_path("more-recordings")
    from_text = df.read(folder / "slayer_nmnist.csv", one_based=True)
    assert_same_events(from_text, df.read(folder / "slayer_nmnist_1.bs2"))


@pytest.mark.parametrize("is_compressed", [False, True])
def test_matlab_skips_other_classes_and_tells_of_cuts_and_damage(is_compressed):
    others = {"name": "text", "cells": np.array([1, "a"], object), "wave": np.array([1j, 2])}
    fields = {**others, "empty": [], "x": X, "y": Y, "p": P > 0, "ts": T}
    peer("scipy.io").savemat("a.mat", {**others, "TD": fields}, do_compression=is_compressed)
    assert_gives_events("a.mat")
    stored = Path("a.mat").read_bytes()
    Path("cut.mat").write_bytes(stored[:-5000])
    with pytest.warns(df.DataWarning, match="cut short"):
        events = df.read("cut.mat")
    assert 10_000 < len(events) < len(EVENTS)
    assert_same_events(events, EVENTS[: len(events)])
    if is_compressed:
        Path("damaged.mat").write_bytes(stored[:-1] + bytes([stored[-1] ^ 1]))
        with pytest.raises(df.DataError, match="damaged"):
            df.read("damaged.mat")


@pytest.mark.parametrize("order", "CF")
def test_evimo2s_folder_is_one_recording(order):
    folder = Path("scene")
    folder.mkdir()
    np.save(folder / "dataset_events_t.npy", T[:, None] / 1e6)
    np.save(folder / "dataset_events_xy.npy", np.stack([X, Y], 1).copy(order))
    np.save(folder / "dataset_events_p.npy", P.astype(np.uint8))
    assert assert_gives_events(folder).format == "evimo2"
    polarities = folder / "dataset_events_p.npy"
    assert "is the input" in command("convert", folder, "-o", polarities).stderr
    with pytest.raises(df.ArgumentError, match="is the recording"):
        df.write(polarities, df.open(folder))
    polarities.write_bytes(polarities.read_bytes()[:-7])
    with pytest.warns(df.DataWarning, match="cut short"):
        assert_same_events(df.read(folder), EVENTS[:-7])
    polarities.unlink()
    with pytest.raises(OSError, match="dataset_events_p"):
        df.open(folder)


@pytest.mark.parametrize("time_type", ["f2", "f4", "f8"])
def test_a_sample_of_shd_is_chosen_by_its_number(time_type):
    h5py = peer("h5py")
    draw = np.random.default_rng(0)
    samples = [
        (np.sort(draw.random(size) ** 4).astype(time_type), draw.integers(0, 700, size, "u2"))
        for size in (9000, 0, 3)
    ]
    with h5py.File("shd.h5", "w") as file:
        for column, (name, dtype) in enumerate([("times", time_type), ("units", "u2")]):
            lists = file.create_dataset(f"spikes/{name}", (3,), h5py.vlen_dtype(dtype), chunks=(2,))
            for row, sample in enumerate(samples):
                lists[row] = sample[column]
    for row, (times, units) in enumerate(samples):
        events = df.read("shd.h5", stream=row)
        np.testing.assert_array_equal(events.t, np.floor(times.astype(float) * 1e6 + 0.5))
        np.testing.assert_array_equal(events.x, units)
        assert (events.sensor, events.y.any(), events.p.all()) == ((700, 1), False, True)
    with pytest.raises(df.DataError, match="3 samples; choose one from 0 to 2"):
        df.open("shd.h5")
    with pytest.raises(df.ArgumentError, match="are 0 to 2"):
        df.open("shd.h5", stream="3")


def test_words_with_no_header_need_their_format_named():
    raw = data_path("recordings/gen41_dense.evt3.raw")
    words = raw.read_bytes()
    while words.startswith(b"% "):
        words = words.partition(b"\n")[2]
    for name in ("words.bin", "words"):
        Path(name).write_bytes(words)
        refusal = command("info", name)
        assert (refusal.returncode, "--input-format" in refusal.stderr) == (1, True)
        assert command("convert", name, "-o", "a.npy", "--input-format", "evt3").returncode == 0
        assert_same_events(np.load("a.npy"), df.read(raw))
    Path("words.gz").write_bytes(gzip.compress(words, 1))
    assert_same_events(df.read("words.gz", input_format="evt3"), df.read(raw))
    for path, named, why in [
        (raw, "evt2", 'says "EVT3"'),
        ("a.npy", "evt3", "is for bytes with no header"),
        ("words", "evt9", "expected one of evt2"),
    ]:
        with pytest.raises(df.ArgumentError, match=why):
            df.open(path, input_format=named)
