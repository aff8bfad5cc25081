"""RVT's presets: its own outputs, and its rules for labels, worked by hand."""

import json
import shutil
from pathlib import Path
from typing import Any

import densefold as df
import numpy as np
import pytest
from data_sets import command, contents, h5py, save, tensors_in
from numpy.lib.recfunctions import repack_fields
from numpy.testing import assert_array_equal
from samples import RECORD, Array, random_events
from support import data_path

NAMES = ["t", "x", "y", "w", "h", "class_id", "class_confidence", "track_id"]
BOX = np.dtype(list(zip(NAMES, ["u8", "f4", "f4", "f4", "f4", "u1", "f4", "u4"], strict=True)))
HISTOGRAMS = "event_representations_v2/stacked_histogram_dt=50_nbins=10"
EVENTS = random_events(4000)
EVENTS["t"] = (EVENTS["t"] - 1000) * 200


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def boxes(*rows: tuple[float, ...]) -> Array:
    """From (t, x, y, w, h, class_id). The track is the row's number."""
    return np.array([(*row, 0.5, i) for i, row in enumerate(rows)], BOX)


def boxes_at(times: Any) -> Array:
    return boxes(*((time, 10, 10, 50, 50, 0) for time in times))


def save_labelled(labels: Array, split: str = "train") -> None:
    save(Path("in", split, "a_td.dat.h5"), EVENTS, sensor=None)
    np.save(f"in/{split}/a_bbox.npy", labels)


def kept_labels(split: str = "train") -> Array:
    return np.load(f"out/{split}/a/labels_v2/labels.npz")["labels"]


@pytest.mark.filterwarnings("ignore::densefold.DataWarning")
def test_rvts_own_sequences() -> None:
    folder = data_path("representations")
    cases = json.loads((folder / "manifest.json").read_text())["cases"]
    cases = [case for case in cases if case["op"] == "rvt_sequence"]
    assert len(cases) == 14
    for case in cases:
        given, table = case["params"], np.load(folder / case["input"])
        events = np.rec.fromarrays(table.T, RECORD)
        source = save(Path(case["name"], "a_td.h5"), events, (given["width"], given["height"]))
        np.save(source.with_name("timestamps_us.npy"), given["window_ends"])
        is_histogram = given["representation"] == "stacked_histogram"
        count, bins = given.get("window_events"), given["bins"]
        flags = ["--preset", "rvt-gen4" if given["downsample_by_2"] else "rvt-gen1"]
        flags += [] if is_histogram else ["--representation", "density"]
        flags += ["--count", count, "--bins", bins] if count else []
        command(source, "-o", source.parent, *flags, "--ends", "{folder}/timestamps_us.npy")

        length = f"ne={count}" if count else "dt=50"
        name = f"stacked_histogram_{length}_nbins={bins}"
        name = name if is_histogram else "mixeddensity_stack_dt=50_nbins=10_cutoff=32"
        made = source.parent / "a/event_representations_v2" / name
        suffix = "_ds2_nearest" if given["downsample_by_2"] else ""
        with h5py.File(made / f"event_representations{suffix}.h5") as file:
            data = file["data"]
            assert list(file) == ["data"]
            assert_array_equal(data[:], np.load(folder / case["expected"]), strict=True)
            assert (data.chunks, data.maxshape) == ((1, *data.shape[1:]), (None, *data.shape[1:]))
            blosc, _, settings, _ = data.id.get_create_plist().get_filter(0)
            assert (blosc, settings[4:]) == (32001, (1, 1, 5))  # Level 1, shuffle, zstd.
        assert_array_equal(np.load(made / "timestamps_us.npy"), given["window_ends"], strict=True)


def test_without_labels_windows_end_at_multiples_of_their_length() -> None:
    save(Path("a.h5"), EVENTS[(EVENTS["t"] > 70_000) & (EVENTS["t"] < 230_000)])
    assert "found no labels, a_bbox.npy" in command("a.h5", "-o", "out", "--preset", "rvt-gen1")
    ends = np.load(f"out/a/{HISTOGRAMS}/timestamps_us.npy")
    assert_array_equal(ends, [100_000, 150_000, 200_000, 250_000])


def test_gen1s_files() -> None:
    # 99,999 is too early; 421,000 is 2 ms late, and 673,001 more; 421,500 is no new period.
    save_labelled(boxes_at([99_999, 169_000, 169_000, 421_000, 421_500, 673_001, 920_002]))
    (done,) = df.preprocess("in", "out", preset="rvt-gen1")
    ends = [69_000, 119_000, 169_000, 295_000, 421_000, 545_750, 670_501, 795_251, 920_002]
    folder = Path("out/train/a")
    for name, expected in {
        f"{HISTOGRAMS}/timestamps_us.npy": ends,
        f"{HISTOGRAMS}/objframe_idx_2_repr_idx.npy": [2, 4, 8],
        "labels_v2/timestamps_us.npy": [169_000, 421_000, 920_002],
    }.items():
        assert_array_equal(np.load(folder / name), expected, strict=True)
    labels = np.load(folder / "labels_v2/labels.npz")
    assert_array_equal(labels["objframe_idx_2_label_idx"], [0, 2, 3], strict=True)
    assert_array_equal(labels["labels"], np.load("in/train/a_bbox.npy")[[1, 2, 3, 6]], strict=True)
    assert done.output == (folder / HISTOGRAMS / "event_representations.h5").absolute()
    windows = df.Windowing(duration_us=50_000, ends_us=ends)
    expected = df.stacked_histogram(EVENTS, sensor=(304, 240), windows=windows, convention="rvt")
    assert_array_equal(tensors_in(folder), expected)


@pytest.mark.parametrize(("gap_us", "every"), [(16_666, 6), (33_332, 3)])
def test_gen4_keeps_labels_at_10_hz(gap_us: int, every: int) -> None:
    save_labelled(boxes_at(100_001 + gap_us * np.arange(2 * every + 2)))
    command("in", "-o", "out", "--preset", "rvt-gen4")
    assert_array_equal(kept_labels()["t"], [100_001, 199_997, 299_993])
    ends = np.load(f"out/train/a/{HISTOGRAMS}/timestamps_us.npy")
    assert_array_equal(ends, [50_001, 100_001, 149_999, 199_997, 249_995, 299_993])
    assert tensors_in(Path("out")).shape == (6, 20, 360, 640)


def test_gen1s_filter() -> None:
    labels = boxes(
        (100_000, 5, 5, 18, 24, 5),  # A diagonal of 30.
        (100_000, 5, 5, 18, 23.9, 0),
        (100_000, 5, 5, 10, 100, 0),
        (100_000, 5, 5, 100, 9.9, 0),
        (100_000, -20, 200, 60, 100, 0),  # Cut to the picture.
        (100_000, 294, 5, 50, 50, 0),  # Then 9 wide.
        (100_000, 0, 5, 273, 50, 0),
        (100_000, 0, 5, 273.5, 50, 0),  # Over nine tenths of the width.
        (100_000, np.nan, 5, 50, 50, 0),
    )
    for split in "train", "val":
        save_labelled(labels, split)
    command("in", "-o", "out", "--preset", "rvt-gen1")
    assert kept_labels("train")["track_id"].tolist() == [0, 2, 4, 6]
    assert kept_labels("val")["track_id"].tolist() == [0, 2, 4, 6, 7]
    assert kept_labels()[["x", "y", "w", "h"]][2].tolist() == (0, 200, 40, 39)


def test_gen4s_filter() -> None:
    save_labelled(
        boxes(
            (100_000, 5, 5, 5, 5, 2),
            (100_000, 5, 5, 4.9, 50, 0),
            (100_000, 5, 5, 50, 50, 3),
            (100_000, 5, 5, 1152, 50, 1),
            (100_000, 5, 5, 1153, 50, 1),
            (100_000, 1000.1, 5, 10.3, 50, 1),
        )
    )
    command("in", "-o", "out", "--preset", "rvt-gen4")
    assert kept_labels()["track_id"].tolist() == [0, 3, 5]
    x, w = np.float32(1000.1), np.float32(10.3)
    assert kept_labels()["w"][2] == (x + w) - x != w


@pytest.mark.parametrize(
    "dtype",
    [
        np.dtype(BOX.descr, align=True),
        BOX.newbyteorder(">"),
        [(name, "f8") for name in NAMES],
        [(name, "f4" if name == "class_confidence" else "i4") for name in NAMES],
        [({"t": "ts", "class_confidence": "confidence"}.get(n, n), t) for n, t in BOX.descr],
    ],
)
def test_labels_of_any_type_and_order(dtype: Any) -> None:
    labels = boxes(
        (350_000, -5, 5, 50, 50, 1), (100_000, 5, 5, 40, 40, 0), (100_000, 5, 5, 3, 3, 0)
    )
    saved = labels.astype(dtype)
    backwards = list(saved.dtype.names[::-1])
    save_labelled(saved if saved.dtype.isalignedstruct else repack_fields(saved[backwards]))
    command("in", "-o", "out", "--preset", "rvt-gen1")
    expected = [(100_000, 5, 5, 40, 40, 0, 0.5, 1), (350_000, 0, 5, 45, 50, 1, 0.5, 0)]
    assert kept_labels()[NAMES].tolist() == expected


def test_labels_with_a_name_and_no_confidence() -> None:
    dtype = [*BOX.descr[:6], ("name", "U8")]
    save_labelled(np.array([(100_000, 5, 5, 40, 40, 0, "car")], dtype))
    assert 'field "name"' in command("in", "-o", "out", "--preset", "rvt-gen1")
    assert kept_labels()[NAMES[:7]].tolist() == [(100_000, 5, 5, 40, 40, 0, 1)]


@pytest.mark.parametrize(
    ("labels", "status", "phrase"),
    [
        (boxes(), 0, "1 left out"),
        (boxes((100_000, 5, 5, 50, 50, 4)), 0, "none passes RVT's filter"),
        (boxes_at([50_000]), 0, "1 left out"),
        (boxes_at([100_000, 200_000]), 1, "at 30 or 60 Hz; give them with --ends"),
        (boxes_at([1 << 50]), 1, "--max-windows"),
        (np.zeros((3, 8)), 1, "not a list of records"),
        (np.zeros(3, BOX.descr[:5]), 1, "no field class_id"),
        (np.full(1, 0.1, [(name, "f8") for name in NAMES]), 1, "whole microseconds"),
    ],
)
def test_labels_of_no_use(labels: Array, status: int, phrase: str) -> None:
    save_labelled(labels)
    assert phrase in command("in", "-o", "out", "--preset", "rvt-gen4", status=status)
    assert contents(Path("out")) == {}


def test_given_ends_keep_the_labels_that_are_at_them() -> None:
    save_labelled(boxes_at([100_000, 170_000, 200_000]))
    np.save("ends.npy", [50_000, 100_000, 150_000, 200_000])
    printed = command("in", "-o", "out", "--preset", "rvt-gen4", "--ends", "ends.npy")
    assert "left out the labels of 1 time" in printed
    assert_array_equal(kept_labels()["t"], [100_000, 200_000])
    assert_array_equal(np.load(f"out/train/a/{HISTOGRAMS}/objframe_idx_2_repr_idx.npy"), [1, 3])


@pytest.mark.filterwarnings("ignore:.*left out")
def test_representations_share_their_labels() -> None:
    save_labelled(boxes_at([100_000]))
    histograms = ["in", "-o", "out", "--preset", "rvt-gen1"]
    command(*histograms)
    assert df.preprocess("in", "out", df.mixed_density, preset="rvt-gen1")[0].status == "written"
    assert "1 skipped" in command(*histograms, "--representation", "density")
    assert "1 skipped" in command(*histograms)

    before = contents(Path("out"))
    np.save("in/train/a_bbox.npy", boxes_at([100_000, 100_000]))
    assert "labels: not the same" in command(*histograms, status=1)
    assert "was made with other labels" in command(*histograms, "--bins", 5, status=1)
    assert "was made with other labels" in command(*histograms, "--overwrite", status=1)
    assert contents(Path("out")) == before

    shutil.rmtree(next(Path("out").rglob("mixeddensity*")))
    left = contents(Path("out")).keys()
    command(*histograms, "--overwrite")
    assert len(kept_labels()) == 2 and contents(Path("out")).keys() == left


def test_labels_without_tensors_are_not_overwritten() -> None:
    save_labelled(boxes_at([100_000]))
    job = "in", "-o", "out", "--preset", "rvt-gen1"
    command(*job)
    shutil.rmtree("out/train/a/event_representations_v2")
    np.save("in/train/a_bbox.npy", boxes_at([100_000, 100_000]))
    assert "holds other labels" in command(*job, status=1)
    assert len(kept_labels()) == 1


def test_labels_never_fall_out_of_step_with_tensors() -> None:
    save_labelled(boxes_at([250_000, 500_000]))
    job = "in", "-o", "out", "--preset", "rvt-gen1", "--overwrite"
    command(*job)
    before = contents(Path("out"))
    labels = Path("in/train/a_bbox.npy")
    np.save(labels, boxes_at([250_000]))
    assert "nbins=10 was made with other labels" in command(*job, "--bins", 5, status=1)
    np.save(labels, boxes((250_000, 10, 10, 2, 2, 0)))
    assert "now none" in command(*job, status=1)
    labels.unlink()
    assert "now none" in command(*job, status=1)
    assert contents(Path("out")) == before
