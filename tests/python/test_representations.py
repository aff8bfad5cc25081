"""The tensors of published models, windows and transforms: whole, streamed and batched."""

import copy
import datetime
import functools
import gc
import json
import pickle
from pathlib import Path
from typing import Any

import densefold as df
import numpy as np
import pytest
from densefold import _source
from numpy.testing import assert_allclose, assert_array_equal
from samples import EVT2_HEADER, SENSOR, columns, evt2_words, expected_frames, random_events
from support import data_path, peer

pytestmark = pytest.mark.filterwarnings("error::densefold.DataWarning")
EVENTS = random_events(5000)
TRANSFORM = df.Transform(SENSOR).crop((3, 2), (20, 16)).flip_left_right()
WINDOWS = [(4000, 6000), (1000, 5000), (9000, 9500)]
SHIFTED = np.stack(np.meshgrid(np.arange(32) + 0.25, np.arange(24)), axis=-1)

EACH: dict[str, Any] = {
    name: functools.partial(function, sensor=SENSOR, **options)
    for name, function, options in [
        ("frames", df.frames, {"bins": 2}),
        ("voxels", df.voxel_grid, {"bins": 3, "normalize": True}),
        ("surfaces", df.time_surface, {"tau_us": 900, "bins": 2}),
        ("histogram", df.stacked_histogram, {"bins": 3}),
        ("density", df.mixed_density, {"bins": 4}),
        ("tore", df.tore, {"depth": 2, "bins": 2}),
        ("bina_rep", df.bina_rep, {"frames": 2, "bits": 3}),
        ("hats", df.hats, {"cell_size": 8, "patch_size": 3}),
    ]
}


def published(name: str) -> tuple[df.Events, Any, Any]:
    """The input, the options and another project's output."""
    folder = data_path("representations")
    cases = json.loads((folder / "manifest.json").read_text())["cases"]
    case = next(each for each in cases if each["name"] == name)
    t, x, y, p = np.load(folder / case["input"]).T
    sensor = case["params"]["width"], case["params"]["height"]
    return df.Events(t, x, y, p, sensor), case["params"], np.load(folder / case["expected"])


def test_rvts_tensors() -> None:
    events, _, expected = published("rvt_stacked_histogram__hot")
    assert_array_equal(df.stacked_histogram(events, convention="rvt"), expected, strict=True)
    events, _, expected = published("rvt_mixed_density__hot")
    assert_array_equal(df.mixed_density(events, convention="rvt"), expected, strict=True)

    events, params, expected = published("rvt_sequence__wide__hist_ds2")
    windows = df.Windowing(duration_us=50_000, ends_us=params["window_ends"])
    halve = df.Transform((64, 48)).halve()
    made = df.stacked_histogram(events, windows=windows, transform=halve, convention="rvt")
    assert_array_equal(made, expected, strict=True)


def test_rvt_wraps_counts_and_takes_any_step_back() -> None:
    count = 259
    events = df.Events([50_000] + [0] * (count - 1), [0] * count, None, [1] * count, (1, 1))
    with pytest.raises(df.DataError, match="event 1"):
        df.stacked_histogram(events)
    with pytest.warns(df.DataWarning, match="held events"):
        assert df.stacked_histogram(events, convention="rvt").sum() == 3
    for cutoff, expected in ((10, 10), (None, 255)):
        made = df.stacked_histogram(events, cutoff=cutoff, max_backstep_us=None)
        assert (made[10].item(), made[19].item(), made.sum()) == (expected, 1, expected + 1)
    assert df.mixed_density(events, cutoff=None, max_backstep_us=None).max() == 127
    assert df.mixed_density(events, wraps=True, max_backstep_us=None).max() == 3


def test_the_grids_of_e2vid_and_dsec() -> None:
    events, _, expected = published("e2vid_voxel_grid__basic__normalized")
    made = df.voxel_grid(events, bins=5, normalize=True, convention="e2vid")
    assert_allclose(made, expected, rtol=1e-4, atol=1e-4)

    events, params, expected = published("dsec_voxel_grid__gaps__rectified_normalized")
    rectify_map = np.load(data_path("representations") / params["rectify_map"])
    dsec = functools.partial(df.voxel_grid, bins=15, normalize=True, convention="dsec")
    assert_allclose(dsec(events, rectify_map=rectify_map), expected, rtol=1e-4, atol=1e-4)
    x, y = rectify_map[events.y, events.x].T
    assert_allclose(dsec(df.Events(events.t, x, y, events.p, events.sensor)), expected, atol=1e-4)


def test_tore_volumes() -> None:
    events, params, expected = published("tore__edges")
    made = df.tore(events, depth=params["k"], times_us=params["sample_times"])
    assert_allclose(made, expected.transpose(3, 2, 0, 1), atol=2e-6)


def test_the_worked_examples() -> None:
    events = df.Events([0, 10, 20], [0, 1, 1], None, [1, 1, 1], sensor=(3, 1))
    assert_allclose(df.bina_rep(events, bits=2)[0, 1, 0], [2 / 3, 1 / 3, 0])
    patches = df.hats(events, cell_size=3, patch_size=3, max_age_us=10, tau_us=10, decay="linear")
    assert_allclose(patches[0, 1, 1], [2 / 9, 11 / 9, 0], rtol=1e-6)
    times = np.array([10, 30], "m8[us]")
    surfaces = df.time_surface(events, times_us=times, tau_us=10)[:, 1, 0]
    assert_allclose(surfaces, [[np.exp(-1), 0, 0], [np.exp(-3), np.exp(-1), 0]], atol=2e-7)


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f8"])
def test_float_coordinates_share_their_weight(dtype: str, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(_source, "BLOCK_EVENTS", 0)
    events = {"t": [0], "x": np.array([0.25], dtype), "y": np.zeros(1, dtype), "p": [1]}
    assert df.voxel_grid(events, sensor=(2, 1), bins=1).tolist() == [[[0.75, 0.25]]]
    with pytest.raises(df.ArgumentError, match="float"):
        df.frames(events, sensor=(2, 1), bins=1)


def test_float16_is_float32_rounded() -> None:
    grid = functools.partial(df.voxel_grid, EVENTS, sensor=SENSOR, bins=3)
    expected = grid().astype(np.float16)
    assert_array_equal(grid(dtype=np.float16), expected, strict=True)
    torch = peer("torch")
    assert_array_equal(grid(out=torch.ones(expected.shape, dtype=torch.half)).numpy(), expected)
    with pytest.raises(df.ArgumentError, match="16-bit type"):
        grid(out=torch.ones(expected.shape, dtype=torch.bfloat16), dtype="float16")


def test_each_way_to_give_windows() -> None:
    def counts(windows: Any, **options: Any) -> Any:
        made = df.frames(events, windows=windows, merge_polarities=True, **options)
        return [np.flatnonzero(each).tolist() for each in made]

    events = df.Events([0, 10, 20, 30], [0, 1, 2, 3], None, [1] * 4, sensor=(4, 1))
    pairs = [(10, 30), (0, 11), (40, 50)]
    as_durations = [[datetime.timedelta(microseconds=edge) for edge in each] for each in pairs]
    for windows in (pairs, np.array(pairs, float), np.array(pairs, "u8", order="F"), as_durations):
        assert counts(windows) == [[1, 2], [0, 1], []]
    assert counts(df.Windowing(duration_us=20)) == [[0, 1], [2, 3]]
    assert counts(df.Windowing(duration_us=5, step=20))[:2] == [[0], [2]]
    assert counts(df.Windowing(count=3)) == [[0, 1, 2], [3]]
    ending = df.Windowing(duration_us=10, ends_us=np.array([30, 10]))
    assert counts(ending) == [[2], [0]]
    rvts = df.mixed_density(events, bins=1, windows=ending, convention="rvt")
    assert rvts.squeeze().tolist() == [[0, 0, 1, 1], [1, 1, 0, 0]]
    assert counts(df.Windowing(count=2, ends_us=[5, 25])) == [[0], [1, 2]]


@pytest.mark.parametrize("name", EACH)
def test_a_transform_is_as_if_it_came_first(name: str) -> None:
    moved = EVENTS.copy()
    moved["x"], moved["y"] = 22 - EVENTS["x"], EVENTS["y"] - 2
    moved = moved[(moved["x"] < 20) & (moved["y"] < 16)]
    call = functools.partial(EACH[name], start_us=1000, end_us=9000)
    expected = call(moved, sensor=(20, 16))
    assert_array_equal(call(EVENTS, sensor=None, transform=TRANSFORM), expected, strict=True)


@pytest.mark.parametrize("windows", [None, WINDOWS], ids=["whole", "windows"])
@pytest.mark.parametrize("name", EACH)
def test_every_way_in_gives_the_same(
    name: str, windows: Any, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    call = functools.partial(EACH[name], windows=windows, transform=TRANSFORM)
    whole = call(EVENTS)
    assert whole.any()
    assert_array_equal(df.batch(call, [EVENTS[:99], EVENTS]), [call(EVENTS[:99]), whole])

    path = tmp_path / "events.raw"
    path.write_bytes(EVT2_HEADER + evt2_words(EVENTS))
    assert_array_equal(call(df.open(path)), whole, strict=True)
    assert_array_equal([each.values for each in df.open(path).windows(call)], whole)

    needs_span = windows is None and name in ("frames", "surfaces", "density", "tore")
    span = {"start_us": EVENTS["t"][0], "end_us": EVENTS["t"][-1]} if needs_span else {}
    stream = df.Stream(call, **span)
    made = [each for part in np.array_split(EVENTS, 7) for each in stream.push(part)]
    assert_array_equal([each.values for each in made + stream.flush()], call(EVENTS, **span))

    monkeypatch.setattr(_source, "BLOCK_EVENTS", 701)
    assert_array_equal(call(EVENTS.astype(EVENTS.dtype.newbyteorder())), whole, strict=True)


def test_a_stream_keeps_the_arrays_of_its_options() -> None:
    call = functools.partial(df.voxel_grid, sensor=SENSOR, bins=2)
    stream = df.Stream(call, rectify_map=SHIFTED, windows=WINDOWS)  # Both are converted.
    gc.collect()
    _litter = [np.full(size, 7, np.uint8) for size in (48, SHIFTED.size * 4) * 20]
    stream.reset()
    made = [each.values for each in stream.push(EVENTS) + stream.flush()]
    assert_array_equal(made, call(EVENTS, rectify_map=SHIFTED, windows=WINDOWS))


def test_a_stream_buffers_only_up_to_its_limit() -> None:
    stream = df.Stream(EACH["hats"], backend=df.Backend(max_buffered_events=100))
    with pytest.raises(df.LimitError, match="max_buffered_events"):
        stream.push(EVENTS)


def test_a_transform_pickles_with_every_step() -> None:
    is_kept = np.ones((24, 32), bool)
    is_kept[5] = False
    steps = df.Transform(SENSOR).mask(is_kept).drop([(9, 9), (-1, 1 << 40)]).flip_polarity()
    steps = steps.flip_up_down().center_crop((28, 20)).halve().downsample(0.5, 1)
    steps = steps.downsample_to((7, 5))
    is_kept[:] = False
    assert repr(TRANSFORM) == "Transform((32, 24)).crop((3, 2), (20, 16)).flip_left_right()"

    expected = expected_frames(EVENTS, 10_000)
    expected[..., 5, :] = expected[..., 9, 9] = 0
    expected = expected[:, ::-1, ::-1][..., 3:22:2, 3:30:2].reshape(1, 2, 5, 2, 7, 2).sum((3, 5))
    for each in (steps, pickle.loads(pickle.dumps(steps)), copy.deepcopy(steps)):
        assert (each.input_size, each.output_size) == (SENSOR, (7, 5))
        assert_array_equal(df.frames(columns(EVENTS), bins=1, transform=each), expected)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("frames", {"windows": []}, "windows is empty"),
        ("frames", {"windows": (0, 10)}, r"windows has the shape \(2,\)"),
        ("frames", {"windows": [(0, 1), (2,)]}, "windows is ragged"),
        ("frames", {"windows": [(0, 1.5)]}, "value in windows is .*1.5"),
        ("frames", {"windows": df.Windowing()}, "one of duration_us and count"),
        ("frames", {"windows": df.Windowing(count=1, ends_us=[])}, "ends_us is empty"),
        ("frames", {"transform": df.Transform((8, 8))}, "8x8"),
        ("tore", {"bins": None, "times_us": 5}, "times_us has the shape"),
        ("voxels", {"rectify_map": SHIFTED.transpose(1, 0, 2)}, r"expected \(24, 32, 2\)"),
        ("voxels", {"rectify_map": "map.h5"}, "rectify_map is no array"),
        ("histogram", {"dtype": "float32"}, "always uint8"),
        ("density", {"out": np.zeros((4, 24, 32), np.uint8)}, "always int8"),
        ("hats", {"decay": "exp"}, '"exponential" or "linear"'),
    ],
)
def test_mistakes_are_named(name: str, options: Any, message: str) -> None:
    with pytest.raises(df.ArgumentError, match=message):
        EACH[name](EVENTS, **options)


def test_a_transforms_mistakes_are_named() -> None:
    with pytest.raises(df.ArgumentError, match=r"shape \(24, 32\); expected \(16, 20\)"):
        TRANSFORM.mask(np.ones((24, 32)))
    with pytest.raises(df.ArgumentError, match="size is 5"):
        TRANSFORM.center_crop(5)  # type: ignore[arg-type]
    with pytest.raises(TypeError, match=r"expected a densefold\.Transform"):
        EACH["frames"](EVENTS, transform=abs)
