"""The filters of boxes, and the labels that `preprocess` writes with any representation."""

from pathlib import Path

import densefold as df
import numpy as np
import pytest
from data_sets import command, contents, save, tensors_in
from numpy.testing import assert_array_equal
from test_preprocess_rvt import BOX, EVENTS, HISTOGRAMS, boxes, boxes_at, kept_labels, save_labelled

PATTERN = "{folder}/{stem}_bbox.npy"
GRIDS = ["in", "-o", "out", "--representation=voxel", "--bins=2", "--sensor=304x240"]
LABELLED = [*GRIDS, "--window=50ms", "--labels", PATTERN]
FOLDER = Path("out/train/a_td")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written():
    """When each window ends, and the track of each of its boxes."""
    labels, offsets = np.load(FOLDER / "labels.npy"), np.load(FOLDER / "label_offsets.npy")
    assert (offsets[0], offsets[-1]) == (0, len(labels))
    tracks = [own["track_id"].tolist() for own in np.split(labels, offsets[1:-1])]
    return list(zip(np.load(FOLDER / "timestamps_us.npy").tolist(), tracks, strict=True))


def test_the_filters_by_their_rules():
    given = boxes(
        (200, -20, 200, 60, 100, 0),
        (100, 5, 5, 18, 24, 5),
        (100, 5, 5, 18, 23.9, 0),
        (100, 0, 5, 273.5, 50, 0),
        (100, 5, 5, 4.9, 50, 0),
        (100, 50, 5, -20, 50, 0),
    )
    before = given.copy()

    def tracks(*arguments, **options):
        return df.filter_boxes(given, *arguments, **options)["track_id"].tolist()

    assert tracks("rvt-gen1") == [1, 3, 0]
    assert tracks("rvt-gen1", training=True) == [1, 0]
    assert tracks("rvt-gen4") == tracks("rvt-gen4", training=True) == [2, 3, 0]
    assert tracks("rvt-gen4", sensor=(300, 100), training=True) == [2]
    assert df.filter_boxes(given, "rvt-gen1")[-1].tolist() == (200, 0, 200, 40, 39, 0, 0.5, 0)
    assert_array_equal(given, before)
    assert_array_equal(df.filter_boxes(given[:0], "rvt-gen4"), given[:0], strict=True)


@pytest.mark.filterwarnings("ignore:.*left out")
@pytest.mark.parametrize("preset", ["rvt-gen1", "rvt-gen4"])
def test_a_filter_keeps_what_its_preset_does(preset):
    draw = np.random.default_rng(0)
    sizes = draw.uniform(-30, 320, (400, 4))
    given = boxes(*((100_000, *size, draw.integers(5)) for size in sizes))
    save_labelled(given)
    df.preprocess("in", "out", preset=preset, progress=False)
    assert 50 < len(kept_labels()) < 350
    assert_array_equal(df.filter_boxes(given, preset, training=True), kept_labels(), strict=True)


def test_a_filter_keeps_the_arrays_type():
    names = ["note", "h", "w", "y", "x", "class_id", "ts"]
    dtype = np.dtype({"names": names, "formats": ["O", ">i2", "f8", "u1", ">f4", "i8", "<u8"]})
    given = np.array([("car", 50, 60, 220, -2.5, 1, 7), ("dot", 1, 1, 1, 1, 1, 3)] * 2, dtype)
    expected = np.array([("car", 19, 57.5, 220, 0, 1, 7)], dtype)
    assert_array_equal(df.filter_boxes(given[::-1][:2], "rvt-gen1"), expected, strict=True)


@pytest.mark.parametrize(
    ("given", "preset", "error", "phrase"),
    [
        (boxes_at([1]), "gen1", df.ArgumentError, "preset is 'gen1'"),
        (np.zeros((2, 6)), "rvt-gen1", df.ArgumentError, "structured array"),
        (np.zeros(2, BOX.descr[:5]), "rvt-gen1", df.ArgumentError, "no field class_id"),
        (boxes((1, 1, 1, 9, 9, 0), (1, 1, np.inf, 9, 9, 0)), "rvt-gen4", df.DataError, "1 has y"),
    ],
)
def test_a_filter_refuses_by_name(given, preset, error, phrase):
    with pytest.raises(error, match=phrase):
        df.filter_boxes(given, preset)


@pytest.mark.filterwarnings("ignore:.*left out")
def test_without_a_step_a_window_ends_at_each_label():
    given = boxes((300_000, 1.5, 2, 3, 4, 9), (120_000, -5, 2, 1, 0, 0), (300_000, 0, 0, 5, 5, 1))
    save_labelled(given)
    assert "passed over" not in command(*LABELLED)
    assert written() == [(120_000, [1]), (300_000, [0, 2])]
    assert_array_equal(np.load(FOLDER / "labels.npy"), given[[1, 0, 2]], strict=True)
    windows = df.Windowing(duration_us=50_000, ends_us=[120_000, 300_000])
    expected = df.voxel_grid(EVENTS, sensor=(304, 240), bins=2, windows=windows)
    assert_array_equal(tensors_in(FOLDER), expected)
    options = {"bins": 2, "sensor": (304, 240), "windows": df.Windowing(duration_us=50_000)}
    (again,) = df.preprocess("in", "out", df.voxel_grid, labels=PATTERN, **options)
    assert again.status == "skipped"


@pytest.mark.parametrize("flags", ["--step=100ms", "--overlap=-50ms"])
def test_a_short_step_cuts_the_time_between_labels(flags):
    save_labelled(boxes_at([250_000, 460_000, 790_000]))
    command(*LABELLED, flags)
    ends = [50_000, 150_000, 250_000, 355_000, 460_000, 570_000, 680_000, 790_000]
    assert written() == list(zip(ends, [[], [], [0], [], [1], [], [], [2]], strict=True))


def test_a_long_step_keeps_the_labels_that_are_nearest_to_it():
    save_labelled(boxes_at(40_000 + 16_666 * np.arange(8)))
    command(*LABELLED, "--step=50ms")
    assert written() == [(40_000, [0]), (89_998, [3]), (139_996, [6])]


@pytest.mark.parametrize(
    ("flags", "shape"),
    [
        ("frames --window=50ms --bins=3", (3, 2, 240, 304)),
        ("frames --count=100 --binary", (2, 240, 304)),
        ("surface --window=50ms --tau=5ms", (2, 240, 304)),
    ],
)
def test_every_window_is_a_tensor_of_its_own(flags, shape):
    save_labelled(boxes_at([50_000, 250_000]))
    shared = "--sensor=304x240", "--step=100ms", "--labels", PATTERN, "--format=npy"
    command("in", "-o", "out", *shared, "--representation", *flags.split())
    assert written() == [(50_000, [0]), (150_000, []), (250_000, [1])]
    assert tensors_in(FOLDER).shape == (3, *shape)


def test_given_windows_get_the_labels_at_their_ends():
    save(Path("in/train/a_td.h5"), EVENTS)
    np.save("in/train/a_td_boxes.npy", boxes_at([100_000, 170_000, 200_000]))
    np.save("list.npy", [[150_000, 200_000], [0, 50_000], [0, 100_000], [0, 200_000]])
    printed = command(*GRIDS, "--windows=list.npy", "--labels={folder}/{stem}_boxes.npy")
    assert "left out the labels of 1 time" in printed and "1 recording" in printed
    assert written() == [(200_000, [2]), (50_000, []), (100_000, [0]), (200_000, [2])]


def test_a_presets_filter_serves_any_job():
    save_labelled(boxes((50_000, 5, 5, 40, 40, 3), (70_000, -5, 5, 40, 40, 2)))
    command(*LABELLED, "--box-filter=rvt-gen4")
    assert written() == [(70_000, [1])]
    assert np.load(FOLDER / "labels.npy")[["x", "w"]].tolist() == [(0, 35)]


@pytest.mark.filterwarnings("ignore::densefold.DataWarning")
def test_boxes_follow_the_transform():
    save_labelled(boxes((50_000, 4.5, 6, 7, 4, 0), (70_000, 200, 6, 8, 4, 0)))
    whole = df.Transform((304, 240))
    for steps, expected in [
        (whole.flip_left_right(), [(292, 6, 8, 4), (96, 6, 8, 4)]),
        (whole.halve(), [(2, 3, 4, 2), (100, 3, 4, 2)]),
        (whole.drop([(5, 7)]).flip_polarity(), [(4.5, 6, 7, 4), (200, 6, 8, 4)]),
        (whole.crop((8, 2), (100, 100)), [(0, 4, 4, 4)]),
    ]:
        options = {"windows": df.Windowing(count=9), "transform": steps, "overwrite": True}
        df.preprocess("in", "out", df.frames, labels=PATTERN, progress=False, **options)
        assert np.load(FOLDER / "labels.npy")[["x", "y", "w", "h"]].tolist() == expected
    assert written() == [(50_000, [0]), (70_000, [])]


def test_labels_never_fall_out_of_step_with_their_tensors():
    save_labelled(boxes_at([100_000]))
    command(*LABELLED)
    before = contents(Path("out"))
    np.save("in/train/a_bbox.npy", boxes_at([100_000, 100_000]))
    assert "labels: not the same" in command(*LABELLED, status=1)
    np.save("in/train/a_bbox.npy", boxes())
    assert "now none" in command(*LABELLED, "--overwrite", status=1)
    assert contents(Path("out")) == before
    command(*GRIDS, "--window=50ms", "--overwrite")
    assert not list(FOLDER.glob("label*"))


@pytest.mark.parametrize(
    ("labels", "status", "phrase"),
    [
        (None, 1, "a_td_bbox.npy"),
        (boxes(), 0, "left out, since its file of labels has no box"),
        (boxes((9, 1, 1, 5, 5, 0), (9, np.nan, 1, 5, 5, 0)), 1, "a_bbox.npy: box 1 has x = nan"),
        (boxes((9, 1, 1, 5, -5, 0)), 1, "a_bbox.npy: box 0 has h = -5"),
        (np.full(1, -1, [(name, "i4") for name in BOX.names]), 1, "box 0 has class_id = -1"),
        (boxes_at([100_000, 9_000_000]), 1, "its labels run from 100000 to 9000000"),
        (boxes_at([1 << 50]), 1, "--max-windows"),
    ],
)
def test_labels_of_no_use(labels, status, phrase):
    save(Path("in/train/a_td.h5"), EVENTS)
    if labels is not None:
        np.save("in/train/a_bbox.npy", labels)
    assert phrase in command(*LABELLED, "--step=1s", status=status)
    assert contents(Path("out")) == {}


@pytest.mark.parametrize(
    ("flags", "phrase"),
    [
        ([*GRIDS, "--window=1s", "--step=1s"], "--step needs --labels"),
        ([*GRIDS, "--box-filter=rvt-gen1"], "--box-filter needs --labels"),
        ([*GRIDS, "--labels=a.npy"], "with --window or --count"),
        ([*LABELLED, "--step=0"], "--step is 0"),
        ([*LABELLED, "--step=1s", "--ends=a.npy"], "--step does not apply"),
        ([*LABELLED, "--start=1s"], "no --start"),
        ([*LABELLED, "--rectify=a.npy"], "would not follow --rectify"),
        ([*LABELLED, "--reverse-time"], "reversal of time"),
        ([*LABELLED, "--preset=rvt-gen1", "--box-filter=rvt-gen4"], "no other filter"),
    ],
)
def test_bad_usage(flags, phrase):
    save_labelled(boxes_at([100_000]))
    assert phrase in command(*flags, status=2)
    assert not Path("out").exists()


def test_gen1_at_the_step_of_rvts_published_files():
    save_labelled(boxes_at([249_999, 499_999, 600_000]))
    (done,) = df.preprocess("in", "out", preset="rvt-gen1", step_us=50_000)
    folder = Path("out/train/a", HISTOGRAMS)
    assert_array_equal(np.load(folder / "timestamps_us.npy"), np.arange(99_999, 500_000, 50_000))
    assert_array_equal(np.load(folder / "objframe_idx_2_repr_idx.npy"), [3, 8])
    assert (done.shape[0], kept_labels()["t"].tolist()) == (9, [249_999, 499_999])


def test_without_labels_a_preset_ends_windows_at_multiples_of_the_step():
    save(Path("a.h5"), EVENTS[(EVENTS["t"] > 70_000) & (EVENTS["t"] < 130_000)])
    command("a.h5", "-o", "out", "--preset=rvt-gen1", "--step=25ms")
    ends = np.load(f"out/a/{HISTOGRAMS}/timestamps_us.npy")
    assert_array_equal(ends, [100_000, 125_000, 150_000])


@pytest.mark.filterwarnings("ignore:.*left out")
def test_rvts_files_with_any_representation():
    save_labelled(boxes_at([100_000, 350_000]))
    command("in", "-o", "out", "--preset=rvt-gen1")
    labels = contents(Path("out/train/a/labels_v2"))
    ends = [100_000, 225_000, 350_000]
    shared = {"sensor": (304, 240), "windows": df.Windowing(duration_us=50_000, ends_us=ends)}
    for function, options, flags, name in [
        (df.voxel_grid, {"bins": 3}, "voxel --bins=3", "voxel_grid_dt=50_nbins=3"),
        (df.frames, {"binary": True}, "frames --binary", "frames_dt=50"),
    ]:
        (done,) = df.preprocess("in", "out", function, preset="rvt-gen1", **options)
        assert done.output.parent.name == name
        assert_array_equal(tensors_in(done.output.parent), function(EVENTS, **shared, **options))
        assert_array_equal(np.load(done.output.with_name("objframe_idx_2_repr_idx.npy")), [0, 2])
        again = "in", "-o", "out", "--preset=rvt-gen1", "--representation", *flags.split()
        assert "1 skipped" in command(*again)
    assert contents(Path("out/train/a/labels_v2")) == labels


def test_a_preset_names_the_box_that_it_drops_for_not_being_finite():
    save_labelled(boxes((100_000, 5, 5, 50, 50, 0), (100_000, 5, 5, np.nan, 50, 0)))
    assert "a_bbox.npy: box 1 has w = nan" in command("in", "-o", "out", "--preset=rvt-gen1")
    assert len(kept_labels()) == 1
