"""What preprocessing makes of a recording, and which recordings it finds."""

import functools
import json
import os
import warnings
from pathlib import Path
from typing import Any

import densefold as df
import numpy as np
import pytest
from data_sets import command, contents, h5py, save, tensors_in
from numpy.testing import assert_array_equal
from samples import EVT2_HEADER, SENSOR, evt2_words, expected_frames, random_events
from support import data_path

pytestmark = pytest.mark.filterwarnings("error::densefold.DataWarning")

EVENTS = random_events(6000)
FRAMES = ["--representation", "frames", "--window", "1ms"]
WINDOWS = df.Windowing(duration_us=2000)
STEPS = df.Transform(SENSOR).crop((2, 3), (20, 16)).flip_left_right().flip_polarity()
MAP = np.random.default_rng(0).uniform(-1, 30, (24, 32, 2)).astype(np.float32)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def results_in(folder: str) -> list[str]:
    return sorted(str(path.parent.relative_to(folder)) for path in Path(folder).rglob("*.json"))


@pytest.mark.parametrize(
    ("function", "options", "flags"),
    [
        (df.voxel_grid, {"bins": 3}, "voxel --bins 3"),
        (
            df.voxel_grid,
            {"bins": 3, "normalize": True, "rectify_map": MAP, "windows": WINDOWS},
            "voxel --bins 3 --normalize --rectify map.npy --window 2ms",
        ),
        (
            df.voxel_grid,
            {"bins": 2, "dtype": "float16", "windows": df.Windowing(duration_us=2000, step=500)},
            "voxel --bins 2 --dtype float16 --window 2ms --overlap 1.5ms",
        ),
        (
            df.frames,
            {"count": 700, "keep_partial": False, "merge_polarities": True, "transform": STEPS},
            "frames --count 700 --partial drop --merge-polarities --sensor 32x24 "
            "--crop 20x16+2+3 --flip-left-right --flip-polarity",
        ),
        (
            df.frames,
            {"count_bins": 3, "convention": "tonic"},
            "frames --count-bins 3 --convention tonic",
        ),
        (
            df.time_surface,
            {"tau_us": 500, "window_us": 900, "overlap": 100, "start_us": 0, "end_us": 9000},
            "surface --tau 500us --window 900us --overlap 100us --start 0 --end 9ms",
        ),
        (
            df.stacked_histogram,
            {"bins": 2, "cutoff": 2, "wraps": False, "windows": WINDOWS},
            "histogram --bins 2 --cutoff 2 --overflow saturate --window 2ms",
        ),
        (df.mixed_density, {"bins": 4, "cutoff": 0}, "density --bins 4 --cutoff 0"),
        (df.tore, {"depth": 2, "times_us": [3000, 7000]}, "tore --depth 2 --ends ends.txt"),
        (df.bina_rep, {"frames": 2, "bits": 3}, "bina-rep --frames 2 --bits 3"),
        (
            df.hats,
            {"cell_size": 8, "patch_size": 3, "max_age_us": 300, "tau_us": 70, "decay": "linear"},
            "hats --cell 8 --patch 3 --max-age 300us --tau 70us --decay linear",
        ),
    ],
)
def test_every_representation_is_that_of_a_call(function: Any, options: Any, flags: str) -> None:
    save(Path("a.h5"), EVENTS)
    np.save("map.npy", MAP)
    Path("ends.txt").write_text("3000\n7000\n")
    expected = function(EVENTS, sensor=SENSOR, **options)
    windows = df.last_report().windows
    for format in "hdf5", "npy":
        (done,) = df.preprocess("a.h5", format, function, format=format, **options)
        assert (done.status, done.shape) == ("written", expected.shape)
        assert done.size_bytes == done.output.stat().st_size
        assert_array_equal(tensors_in(Path(format)), expected, strict=True)
        assert_array_equal(np.load(f"{format}/a/windows.npy"), windows)
    # The flags say the same as the keywords.
    assert "1 skipped" in command("a.h5", "-o", "hdf5", "--representation", *flags.split())


@pytest.mark.parametrize("threads", [1, 3])
def test_a_long_recording_with_gaps(threads: int) -> None:
    events = random_events(1_500_000)
    events["t"][700_000:] += 500_000
    Path("a.raw").write_bytes(EVT2_HEADER + evt2_words(events))
    command("a.raw", "-o", "out", *FRAMES[:-1], "20ms", "--threads", threads)
    expected = expected_frames(events, 20_000)
    assert_array_equal(tensors_in(Path("out")), expected)
    ends = events["t"][0] + 20_000 * np.arange(1, len(expected) + 1)
    assert_array_equal(np.load("out/a/timestamps_us.npy"), ends, strict=True)

    for count in 1 << 18, 100_001:  # The first ends where blocks do.
        for kind in ["frames"], ["voxel", "--bins", "2"]:
            flags = ["--representation", *kind, "--count", count, "--threads", threads]
            command("a.raw", "-o", "out", "--overwrite", *flags)
            last_times = [*events["t"][count - 1 :: count], events["t"][-1]]
            assert_array_equal(np.load("out/a/timestamps_us.npy"), last_times)


def test_the_record_has_the_parameters() -> None:
    save(Path("a.h5"), EVENTS, sensor=None)
    df.preprocess(
        "a.h5",
        "out",
        functools.partial(df.voxel_grid, bins=4, sensor=(40, 30)),
        bins=3,
        windows=WINDOWS,
    )
    record = json.loads(Path("out/a/densefold.json").read_text())
    del record["parameters"]["rules"]
    assert record["parameters"] == {
        "representation": "voxel_grid",
        "bins": 3,
        "sensor": {"width": 40, "height": 30},
        "windows": {"duration_us": 2000},
    }
    assert (record["num_events"], record["dtype"]) == (6000, "float32")


def test_e2vid_takes_events_by_the_pixel() -> None:
    save(Path("a.h5"), EVENTS)
    command("a.h5", "-o", "out", "--preset", "e2vid")
    count = int(32 * 24 * 0.35)
    expected = [
        df.voxel_grid(
            EVENTS[i : i + count], sensor=SENSOR, bins=5, normalize=True, convention="e2vid"
        )
        for i in range(0, len(EVENTS), count)
    ]
    assert_array_equal(tensors_in(Path("out")), expected)
    assert df.preprocess("a.h5", "out", preset="e2vid")[0].status == "skipped"


def test_dsec_takes_each_recordings_map_and_times() -> None:
    events = EVENTS.copy()
    events["t"] *= 20
    maps = {"left": MAP, "right": MAP[::-1]}
    for side, rectify_map in maps.items():
        save(Path(f"dsec/city/events/{side}/events.h5"), events)
        with h5py.File(f"dsec/city/events/{side}/rectify_map.h5", "w") as file:
            file["rectify_map"] = rectify_map
    Path("dsec/city/stamps.txt").write_text("100000\n200000\n")
    ends = "{folder}/../../stamps.txt"
    assert "2 written" in command("dsec", "-o", "out", "--preset", "dsec", "--ends", ends)
    assert {each.status for each in df.preprocess("dsec", "out", preset="dsec", ends=ends)} == {
        "skipped"
    }
    for side, rectify_map in maps.items():
        options = {"bins": 15, "normalize": True, "rectify_map": rectify_map, "convention": "dsec"}
        windows = [(50_000, 100_000), (150_000, 200_000)]
        expected = df.voxel_grid(events, sensor=SENSOR, windows=windows, **options)
        assert_array_equal(tensors_in(Path("out/city/events", side)), expected)

    Path("dsec/city/events/left/rectify_map.h5").unlink()
    printed = command("dsec", "-o", "other", "--preset", "dsec", "--ends", ends, status=1)
    assert "left/rectify_map.h5" in printed and "1 written" in printed


@pytest.mark.parametrize(
    "saved",
    [
        b"3000\n5000\n9000\n",
        b"\xef\xbb\xbftimestamp_us\r\n3000\r\n5000\r\n\r\n9000",
        b"# ends\n3.000000000000000000e+03\n5.0e3\n9000.0\n",
        b"3000, 5000, 9000",
        np.array([3000, 5000, 9000], ">u4"),
        np.array([[3000.0], [5000], [9000]]),
    ],
)
def test_ends_however_they_were_saved(saved: Any) -> None:
    save(Path("in/a.h5"), EVENTS)
    path = Path("in/a.txt" if isinstance(saved, bytes) else "in/a.npy")
    path.write_bytes(saved) if isinstance(saved, bytes) else np.save(path, saved)
    command("in", "-o", "out", *FRAMES, "--ends", "in/{stem}" + path.suffix)
    assert_array_equal(np.load("out/a/windows.npy"), [(2000, 3000), (4000, 5000), (8000, 9000)])


@pytest.mark.parametrize(
    ("saved", "phrase"),
    [
        ("0.003\n0.005\n", "expected whole microseconds"),
        ("3000000\n5000000\n", "no event is in any window"),
        ("1000,2000\n3000,4000\n", "For pairs, use --windows"),
    ],
)
def test_ends_that_cannot_be_right(saved: str, phrase: str) -> None:
    save(Path("a.h5"), EVENTS)
    Path("ends.txt").write_text(saved)
    assert phrase in command("a.h5", "-o", "out", *FRAMES, "--ends", "ends.txt", status=1)
    assert contents(Path("out")) == {}


def test_pairs_from_a_file_and_an_empty_window() -> None:
    save(Path("a.h5"), EVENTS)
    Path("a.csv").write_text("# from, to\n2000, 4000\n70000, 80000\n")
    with pytest.warns(df.DataWarning, match="1 of 2 windows"):
        df.preprocess("a.h5", "out", df.frames, windows="{name}.csv")
    assert_array_equal(np.load("out/a/windows.npy"), [(2000, 4000), (70000, 80000)])


def test_which_files_are_recordings_and_their_names() -> None:
    for name in "a/x.h5", "b/x.h5", "b/x.HDF5", "c.h5", "c/d.dat.h5", "e.v2.h5", ".hidden/f.h5":
        save(Path("in", name), EVENTS)
    for name in "README.txt", "a/x_bbox.npy", "a/timestamps.txt", "a/._x.h5", "picture.png":
        Path("in", name).write_text("no events")
    Path("in/a/loop").symlink_to("..")
    expected = ["a/x", "b/x.HDF5", "b/x.h5", "c.h5", "c/d", "e.v2"]
    for status in "written", "skipped":
        assert f"6 {status}" in command("in", "in/a/x.h5", "-o", "in/out/", *FRAMES)
        assert results_in("in/out") == expected
    # Nor are another job's results recordings.
    assert "6 written" in command("in", "-o", "second", *FRAMES)

    command("in/a/x.h5", "./in/c/../b/x.h5", "-o", "files", *FRAMES)
    assert results_in("files") == ["a/x", "b/x"]
    command("in", "-o", "chosen", *FRAMES, "--match", "b/*.h5")
    assert results_in("chosen") == ["b/x"]
    assert "found no recordings" in command("in", "-o", "none", *FRAMES, "--match", "i*", status=1)


def test_a_name_of_any_bytes() -> None:
    name = os.fsdecode(b"caf\xe9 {stem}")
    save(Path("a.h5"), EVENTS).rename(name + ".h5")
    (done,) = df.preprocess(name + ".h5", "out", df.frames, bins=2)
    assert done.output == Path("out", name, "data.h5").absolute() and done.output.exists()


def test_every_format() -> None:
    names = ["davis346.aedat4", "dvs320x240.es", "vga_triggers.evt3.raw", "derived/vga_ecf.hdf5"]
    names += ["nmnist.bin", "ncars_a.dat", "slider_depth.txt", "derived/davis346.npz"]
    paths = [data_path("recordings") / name for name in names]
    command(*paths, "-o", "out", *FRAMES[:2], "--bins", 2, "--sensor", "640x480")
    for path, folder in zip(paths, [name.rpartition(".")[0] for name in names], strict=True):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            expected = df.frames(df.read(path), sensor=(640, 480), bins=2)
        assert_array_equal(tensors_in(Path("out", folder)), expected)


def test_a_dry_run_gives_the_size_and_writes_nothing() -> None:
    save(Path("a.h5"), EVENTS)
    expected = expected_frames(EVENTS, 1000)
    (planned,) = df.preprocess("a.h5", "out", df.frames, window_us=1000, dry_run=True)
    assert (planned.status, planned.shape) == ("planned", expected.shape)
    assert planned.size_bytes == expected.nbytes
    printed = command("a.h5", "-o", "out", *FRAMES, "--dry-run")
    assert f"1 planned ({expected.nbytes / 1000:.1f} kB before any compression)" in printed
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("flags", "phrase"),
    [
        ("", "give --preset or --representation"),
        ("--preset rvt", "rvt-gen1, rvt-gen4, e2vid, dsec"),
        ("--representation voxel", "--bins is required"),
        ("--representation frames", "give exactly one of"),
        ("--preset e2vid --tau 1ms", "--tau does not apply"),
        ("--preset dsec --representation frames", "makes only voxel grids"),
        ("--preset rvt-gen4 --format npy", "takes no other format"),
        ("--preset rvt-gen4 --dtype int16", "--dtype does not apply"),
        ("--preset rvt-gen1 --sensor 32x24 --flip-up-down", "takes no crop"),
        ("--preset e2vid --convention tonic", "takes no other convention"),
        ("--preset e2vid --halve", "needs --sensor"),
        ("--preset e2vid --dtype int8", "--dtype is int8"),
        ("--preset e2vid --scheduler tcp://127.0.0.1:1", "densefold[dask]"),
    ],
)
def test_bad_usage(flags: str, phrase: str) -> None:
    save(Path("a.h5"), EVENTS)
    assert phrase in command("a.h5", "-o", "out", *flags.split(), status=2)
    assert not Path("out").exists()


def test_bad_arguments() -> None:
    save(Path("a.h5"), EVENTS)
    for options, phrase in (
        ({}, "give a preset or a representation"),
        ({"preset": "e2vid", "bins": 0}, "bins"),
        ({"preset": "e2vid", "ends": "ends.txt"}, "ends needs windows"),
        ({"preset": "dsec", "ends": [1, 2]}, "ends is no path"),
        ({"preset": "dsec", "format": "zarr"}, "hdf5, npy"),
    ):
        with pytest.raises(df.ArgumentError, match=phrase):
            df.preprocess("a.h5", "out", **options)
    with pytest.raises(TypeError, match="'out'"):
        df.preprocess("a.h5", "out", preset="e2vid", out=np.zeros(3))


def test_a_recording_with_any_name_is_taken_and_a_mask_is_not() -> None:
    for name in "license_plate.h5", "twin.h5", "twin.hdf5":
        save(Path("in", name), EVENTS)
    np.save("in/mask.npy", np.ones((24, 32), bool))
    printed = command("in", "-o", "out", *FRAMES, "--sensor", "32x24", "--mask", "in/mask.npy")
    assert "3 written" in printed and printed.count("shares its name") == 2
