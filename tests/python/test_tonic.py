"""The drop-in by itself: where it departs from tonic, and what it does without tonic."""

import copy
import math
import pickle
import subprocess
import sys
import tracemalloc
from typing import Any

import densefold as df
import densefold.tonic.transforms as T
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = pytest.mark.filterwarnings("error", "ignore:the result differs from that of tonic")

SIZE = (3, 2, 2)
EACH = [
    (T.ToFrame(SIZE, time_window=10), (1, 2, 2, 3), np.int16),
    (T.ToFrame(SIZE, event_count=10), (1, 2, 2, 3), np.int16),
    (T.ToFrame(SIZE, n_time_bins=4), (4, 2, 2, 3), np.int16),
    (T.ToFrame(SIZE, n_event_bins=4), (4, 2, 2, 3), np.int16),
    (T.ToImage(SIZE), (2, 2, 3), np.int16),
    (T.ToTimesurface(SIZE, dt=10, tau=10), (1, 2, 2, 3), np.float64),
    (T.ToVoxelGrid(SIZE, n_time_bins=4), (4, 1, 2, 3), np.float64),
]


def events_of(*rows: tuple[float, ...], t: str = "i8", p: str = "i8") -> Any:
    return np.array(list(rows), [("t", t), ("x", "i8"), ("y", "i8"), ("p", p)])


def totals(frames: Any) -> Any:
    return frames.sum(axis=(1, 2, 3)).tolist()


@pytest.mark.parametrize(("transform", "shape", "dtype"), EACH)
@pytest.mark.parametrize("t", ["i8", "f8"])
def test_no_events_give_zeros_of_the_usual_shape(
    transform: Any, shape: Any, dtype: Any, t: str
) -> None:
    assert_array_equal(transform(events_of(t=t)), np.zeros(shape, dtype), strict=True)


@pytest.mark.parametrize(("transform", "shape", "dtype"), EACH)
def test_one_event_is_kept(transform: Any, shape: Any, dtype: Any) -> None:
    result = transform(events_of((5, 2, 1, 1)))
    assert (result.shape, result.dtype) == (shape, dtype)
    expected = math.exp(-1) if isinstance(transform, T.ToTimesurface) else 1
    assert result.sum() == result[..., -1, 1, 2].sum() == pytest.approx(expected)


@pytest.mark.parametrize("transform", [each[0] for each in EACH])
def test_transforms_pickle_and_leave_their_input_alone(transform: Any) -> None:
    events = events_of((0, 0, 0, 0), (7, 1, 1, 1), (30, 2, 0, 0))
    events.flags.writeable = False
    composed = pickle.loads(pickle.dumps(T.Compose([transform])))
    assert composed.transforms == [transform] == [copy.deepcopy(transform)]
    result = composed(events)
    assert_array_equal(result, transform(events))
    assert type(result) is np.ndarray and result.flags.writeable and result.flags.c_contiguous


def test_compose_takes_an_empty_sample_past_other_steps_to_ours() -> None:
    def needs_events(events: Any) -> Any:
        return events[events["t"] > events["t"].max()]

    inner = T.Compose([needs_events, T.ToFrame(SIZE, n_time_bins=2)])
    result = T.Compose([needs_events, inner, lambda frames: frames + 1])(events_of((0, 0, 0, 0)))
    assert_array_equal(result, np.ones((2, 2, 2, 3), np.int16), strict=True)


def test_start_and_end_fix_the_frames() -> None:
    events = events_of((100, 0, 0, 1), (350, 0, 0, 1), (900, 0, 0, 1))
    for slicing in ({"time_window": 200}, {"n_time_bins": 5}):
        transform = T.ToFrame(SIZE, start_time=0, end_time=1000, **slicing)  # type: ignore[arg-type]
        assert totals(transform(events)) == [1, 1, 0, 0, 1]
        assert totals(transform(events[:0])) == [0] * 5


def test_a_count_saturates() -> None:
    with pytest.warns(df.DataWarning, match="saturates"):
        assert T.ToImage(SIZE)(np.repeat(events_of((0, 0, 0, 0)), 40_000))[0, 0, 0] == 32767


@pytest.mark.parametrize(("p", "off"), [("i8", -1), ("i1", -1), ("u1", 0), ("f4", -1)])
def test_off_is_off_however_it_is_stored(p: str, off: int) -> None:
    events = events_of((0, 0, 0, off), (0, 1, 0, 1), (10, 2, 1, 1), p=p)
    assert T.ToImage(SIZE)(events)[:, 0, :2].tolist() == [[1, 0], [0, 1]]
    assert T.ToVoxelGrid(SIZE, 1)(events)[0, 0, 0, :2].tolist() == [-1, 1]


@pytest.mark.parametrize("channels", [1, 2, 3])
@pytest.mark.parametrize("stray", [(3, 0), (-1, 0), (0, 2), (0, -1)])
def test_an_event_outside_the_sensor_is_dropped_with_a_warning(channels: int, stray: Any) -> None:
    p = channels // 2
    with pytest.warns(df.DataWarning, match="outside") as caught:
        image = T.ToImage((3, 2, channels))(events_of((0, *stray, p), (5, 0, 0, p)))
    assert image.sum() == image[p, 0, 0] == 1
    assert [each.filename for each in caught] == [__file__]


@pytest.mark.parametrize("weight", [3, -2])
def test_a_weight_among_plain_polarities_counts_without_a_warning(weight: int) -> None:
    events = np.zeros(1001, [("x", "i2"), ("y", "i2"), ("t", "i8"), ("p", "i1")])
    events["t"][-1], events["p"] = 10, 1
    events[900] = (2, 1, 0, weight)
    assert T.ToVoxelGrid(SIZE, 1)(events).tolist() == [[[[999, 0, 0], [0, 0, weight]]]]


def test_surfaces_of_sound_with_one_polarity() -> None:
    sound = np.array([(0, 1, 1), (30, 0, 1)], [(name, "i8") for name in "txp"])
    surfaces = T.ToTimesurface((2, 1, 1), dt=10, tau=10)(sound)
    assert_allclose(surfaces, [[[0, math.exp(-k)]] for k in (1, 2, 3)], rtol=1e-14)


def test_float_seconds_are_not_truncated() -> None:
    events = events_of((0, 0, 0, 1), (0.0018, 0, 0, 1), (0.705, 0, 0, 1), t="f8")
    frames = T.ToFrame(SIZE, time_window=0.01, include_incomplete=True)(events)
    assert totals(frames) == [2] + [0] * 69 + [1]
    assert totals(T.ToFrame(SIZE, n_time_bins=2)(events)) == [2, 1]


@pytest.mark.parametrize(
    ("transform", "events", "bug"),
    [
        (T.ToImage(SIZE), events_of(), "swaps the width"),
        (T.ToImage(SIZE), events_of((0, 0, 0, -1)), "in one channel"),
        (T.ToVoxelGrid(SIZE, 2), events_of((0, 0, 0, 0), (9, 0, 0, 1), p="u1"), "unsigned"),
        (T.ToFrame(SIZE, n_time_bins=4), events_of((0, 0, 0, 0), (2, 0, 0, 1)), "too short"),
        (T.ToFrame(SIZE, n_time_bins=2, end_time=9), events_of((0, 0, 0, 0)), "ignores start_time"),
        (T.RandomFlipPolarity(p=1), events_of((0, 0, 0, -1)), "into 0"),
        (T.DropPixel(hot_pixel_frequency=1), events_of((0, 0, 0, 1), (5, 1, 0, 1)), "for hot"),
        (T.ToAveragedTimesurface(SIZE), events_of((2**25, 0, 0, 1)), "float32"),
    ],
)
def test_a_bug_of_tonics_gives_one_warning(transform: Any, events: Any, bug: str) -> None:
    with pytest.warns(df.DataWarning, match=f"differs from that of tonic, which .*{bug}") as seen:
        transform(events)
    assert len(seen) == 1


def test_crop_time_warns_where_tonic_would_cut() -> None:
    crop = T.CropTime()
    crop(events_of((5, 0, 0, 1)))
    with pytest.warns(df.DataWarning, match="at the end of the first"):
        assert len(crop(events_of((5, 0, 0, 1), (9, 0, 0, 1)))) == 2


def test_times_out_of_order() -> None:
    events = events_of((0, 0, 0, 1), (15, 0, 0, 1), (5, 1, 0, 1), (20, 0, 0, 1))
    with pytest.warns(df.DataWarning, match="sorted"):
        assert totals(T.ToFrame(SIZE, time_window=10)(events)) == [2, 1]
    events["t"] *= 10**9
    with pytest.warns(df.DataWarning, match="sorted"):
        assert totals(T.ToFrame(SIZE, n_time_bins=2)(events)) == [2, 1]
    assert totals(T.ToFrame(SIZE, event_count=2)(events)) == [2, 2]


@pytest.mark.parametrize("t", ["i8", "u8", "f8"])
def test_a_sample_that_ends_before_it_begins_spans_all_its_times(t: str) -> None:
    events = events_of((50_000, 0, 0, 1), (60_000, 0, 0, 1), (0, 0, 0, 1), (9, 0, 0, 1), t=t)
    with pytest.warns(df.DataWarning, match="sorted"):
        assert totals(T.ToFrame(SIZE, n_time_bins=2)(events)) == [2, 1]


@pytest.mark.parametrize("t", ["i8", "f8"])
def test_a_pause_may_be_of_any_length(t: str) -> None:
    events = events_of((0, 0, 0, 1), (5 * 10**9, 0, 0, 1), (10**10, 0, 0, 1), t=t)
    assert totals(T.ToFrame(SIZE, n_time_bins=2)(events)) == [1, 1]
    assert totals(T.ToFrame(SIZE, time_window=5e9, start_time=-0.5)(events)) == [1, 1]
    assert totals(T.ToVoxelGrid(SIZE, 2)(events)) == [1, 1]
    assert_allclose(totals(T.ToTimesurface(SIZE, 5e9, 5e9)(events)), [math.exp(-1)] * 2, rtol=1e-14)


def test_a_voxel_grid_of_more_ticks_than_exact_sums_hold() -> None:
    events = np.repeat(events_of((7, 0, 0, 1), (2**58, 0, 0, 1), (2**60, 0, 0, 1)), 10)
    assert_allclose(totals(T.ToVoxelGrid(SIZE, 2)(events)), [15, 5], rtol=1e-14)


def disordered(random: Any, t: str) -> Any:
    events = np.zeros(40_000, [("p", "i1"), ("t", t), ("x", "u2"), ("y", "u2")])
    for name, limit in zip("xyp", SIZE, strict=True):
        events[name] = random.integers(limit, size=len(events))
    events["t"] = 10_000 + np.cumsum(random.integers(3, size=len(events)))
    for index in random.integers(1, len(events) - 1, random.integers(1, 6)):
        reach = random.choice([-9000, -20, 20, 9000])
        events["t"][index] = np.clip(int(events["t"][index]) + reach, *events["t"][[0, -1]])
    return events


@pytest.mark.parametrize("t", ["i8", ">u4", "f8"])
def test_events_out_of_order_give_what_sorted_ones_do(t: str) -> None:
    transforms = [
        T.ToFrame(SIZE, n_time_bins=7, overlap=0.25),
        T.ToFrame(SIZE, time_window=900, start_time=10_500, include_incomplete=True),
        T.ToFrame((3, 2, 3), time_window=900, end_time=40_000),
        T.ToTimesurface(SIZE, dt=900, tau=50),
        T.ToVoxelGrid(SIZE, 5),
    ]
    for seed in range(12):
        events = disordered(np.random.default_rng(seed), t)
        events.flags.writeable = False
        ordered = events[np.argsort(events["t"], kind="stable")]
        for transform in transforms:
            with pytest.warns(df.DataWarning, match="sorted"):
                assert_array_equal(transform(events), transform(ordered), strict=True)


@pytest.mark.parametrize("calm", [slice(0), slice(9000, 19_000), slice(5000), slice(-5000, None)])
def test_jitter_all_over_gives_what_sorted_events_do(calm: slice) -> None:
    random = np.random.default_rng(0)
    events = disordered(random, "i8")
    shifts = random.integers(-30, 30, len(events))
    shifts[calm] = shifts[[0, -1]] = 0
    events["t"] = np.clip(np.arange(len(events)) + shifts, 0, len(events) - 1)
    ordered = events[np.argsort(events["t"], kind="stable")]
    for transform in (T.ToFrame(SIZE, time_window=7), T.ToAveragedTimesurface(SIZE, 1, 2, 5)):
        with pytest.warns(df.DataWarning, match="sorted"):
            assert_array_equal(transform(events), transform(ordered), strict=True)


def test_one_step_back_copies_only_its_neighbourhood() -> None:
    events = np.repeat(events_of((0, 0, 0, 1)), 400_000)
    events["t"] = np.arange(len(events))
    events["t"][200_000] -= 20
    tracemalloc.start()
    with pytest.warns(df.DataWarning, match="sorted"):
        frames = T.ToFrame(SIZE, time_window=20_000)(events)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert totals(frames) == [20_000] * 9 + [20_001, 19_999] + [20_000] * 8
    assert peak_bytes < events.nbytes / 8


@pytest.mark.parametrize("transform", [each[0] for each in EACH])
@pytest.mark.parametrize("t", ["i8", "f8"])
def test_sound_may_have_other_fields(transform: Any, t: str) -> None:
    fields = [("t", t), ("x", "i8"), ("p", "i8"), ("label", "U3")]
    sound = np.array([(0, 1, 1, "a"), (8, 2, 0, "b"), (30, 0, 1, "c")], fields)
    assert transform(sound).any()
    assert_array_equal(transform(sound), transform(sound[["t", "x", "p"]]), strict=True)


@pytest.mark.parametrize(
    "transform",
    [
        T.CenterCrop(SIZE, 1),
        T.CropTime(),
        T.Denoise(5),
        T.Downsample(0.5, 0.5),
        T.DropPixel(hot_pixel_frequency=5),
        T.RandomFlipLR(SIZE, p=1),
        T.RandomTimeReversal(p=1),
        T.RefractoryPeriod(5),
    ],
    ids=lambda each: type(each).__name__,
)
def test_a_filter_takes_no_events(transform: Any) -> None:
    assert_array_equal(pickle.loads(pickle.dumps(transform))(events_of()), events_of(), strict=True)


def test_no_events_give_zeros_from_hats_and_bina_rep() -> None:
    zeros = np.zeros((1, 2, 5, 5), np.float32)
    assert_array_equal(T.ToAveragedTimesurface(SIZE)(events_of()), zeros, strict=True)
    steps = T.Compose([T.Denoise(5), T.ToFrame((5, 5, 2), n_time_bins=8), T.ToBinaRep()])
    assert_array_equal(steps(events_of()), zeros, strict=True)


@pytest.mark.parametrize("t", ["i8", "f8"])
def test_the_filters_defects_are_corrected(t: str) -> None:
    signed = events_of((1, 0, 0, 1), (2, 1, 0, -1), (3, 1, 0, -1), t=t)
    assert T.RandomFlipPolarity(p=1)(signed)["p"].tolist() == [-1, 1, 1]
    assert T.RandomTimeReversal(p=1)(signed)["p"].tolist() == [1, 1, -1]
    assert T.DropPixel(hot_pixel_frequency=1)(signed)["t"].tolist() == [1]
    crop = T.CropTime(min=2)
    assert (len(crop(signed[:2])), len(crop(signed))) == (1, 2)
    assert T.Denoise(2)(signed)["p"].tolist() == [1, -1]


def test_a_crop_pads_unsigned_coordinates() -> None:
    events = np.zeros(1, [("t", "i8"), ("x", "u2"), ("y", "u2"), ("p", "?")])
    assert T.CenterCrop(SIZE, 6)(events).tolist() == [(0, 2, 2, False)]


def test_dropping_pixels_leaves_the_callers_frames() -> None:
    frames = np.ones((1, 1, 2))
    assert T.DropPixel([(1, 0), (5, 5)])(frames).tolist() == [[[1, 0]]] and frames.all()


@pytest.mark.parametrize(("t", "start"), [("i8", 1_700_000_000_000_000), ("f8", 0.25)])
def test_averaged_surfaces_keep_exact_ages(t: str, start: float) -> None:
    events = events_of((start, 0, 0, 1), (start + 100, 0, 0, 1), (start + 201, 0, 0, 1), t=t)
    surfaces = T.ToAveragedTimesurface((1, 1, 1), 1, 1, time_window=100.5)(events)
    assert_allclose(surfaces, [[[[1 + math.exp(-1) / 3]]]], rtol=1e-6)


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (T.ToFrame(SIZE), "exactly one"),
        (T.ToFrame(SIZE, time_window=5, n_time_bins=2), "exactly one"),
        (T.ToFrame(SIZE, event_count=5, n_event_bins=2), "exactly one"),
        (T.ToFrame(SIZE, time_window=0), "time_window is 0"),
        (T.ToFrame(SIZE, n_time_bins=0), "n_time_bins is 0"),
        (T.ToFrame(SIZE, event_count=2.5), "event_count is 2.5"),  # type: ignore[arg-type]
        (T.ToFrame(SIZE, time_window=5, overlap=5), "overlap is 5"),
        (T.ToFrame(SIZE, event_count=5, start_time=0), "start_time"),
        (T.ToImage((3, 2)), "sensor_size"),
        (T.ToImage(3), "sensor_size is 3"),
        (T.ToVoxelGrid(SIZE, None), "n_time_bins is None"),
        (T.ToTimesurface(SIZE, dt="5", tau=1), "dt is '5'"),
        (T.ToAveragedTimesurface(SIZE, time_window=None), "time_window is None"),
        (T.ToImage((3, 2, 1)), "one polarity"),
        (T.ToTimesurface(SIZE, dt=5, tau=-1), "tau is -1"),
        (T.ToVoxelGrid((3, 2, 1), 2), "2 polarities"),
        (T.ToAveragedTimesurface(SIZE, decay="linear"), "decay is 'linear'"),
        (T.ToBinaRep(), "8 frames"),
        (T.RandomCrop(SIZE, (4, 1)), "target_size"),
        (T.Downsample(target_size=(1, 1)), "sensor_size"),
        (T.DropPixel(), "coordinates"),
        (T.Decimation(0), "n is 0"),
        (T.Denoise(math.nan), "filter_time is nan"),
        (T.EventDownsampling(SIZE, (1, 1), "naive", 1), "downsampling_method is 'naive'"),
        (T.EventDownsampling(SIZE, (1, 1), "integrator"), "dt is None"),
        (T.EventDownsampling(SIZE, (0, 1), "integrator", 1), "target_size"),
        (T.EventDownsampling(SIZE, (1, 1), "differentiator", 1, 1, 0), "time_bins is 0"),
        (T.NumpyAsType(np.dtype([("t", "f8")])), "dtype is"),
        (T.Repeat(-1), "n_repeat is -1"),
        (T.ToOneHotEncoding(0), "n_classes is 0"),
    ],
)
def test_a_wrong_argument_is_named(transform: Any, message: str) -> None:
    with pytest.raises(ValueError, match=message):
        transform(events_of((0, 0, 0, 0), (10, 1, 1, 1)))


@pytest.mark.parametrize(
    ("events", "message"),
    [
        (np.zeros((5, 4)), "structured array"),
        ([(0, 0, 0, 0)], "structured array"),
        (events_of((0, 0, 0, 0))[["x", "y", "p"]], "field t"),
        (events_of((0, 0, 0, 0), (math.nan, 0, 0, 0), t="f8"), "event 1"),
        (events_of((0, 0, 0, 0), (10**12, 0, 0, 0)), "windows"),
        (events_of(), "give sensor_size"),
    ],
)
def test_a_wrong_sample_is_named(events: Any, message: str) -> None:
    with pytest.raises(ValueError, match=message):
        T.ToFrame(None, time_window=5)(events)


@pytest.mark.parametrize(
    ("use", "error"),
    [
        ("T.functional", "AttributeError"),
        ("from densefold.tonic.datasets import NMNIST", "ModuleNotFoundError"),
        ("from densefold.tonic import Dataset", "ModuleNotFoundError"),
    ],
)
def test_ours_work_without_tonic_and_the_rest_say_what_is_missing(use: str, error: str) -> None:
    script = """
import sys
sys.modules["tonic"] = sys.modules["torch"] = None
import numpy as np
from densefold.tonic.collation import PadTensors
from densefold.tonic.transforms import *
import densefold.tonic.transforms as T
events = np.zeros(4, [(name, int) for name in "xytp"])
print(Compose([DropEvent(0.25), ToImage(None)])(events).sum())
"""
    done = subprocess.run([sys.executable, "-c", script + use], capture_output=True, text=True)
    assert done.stdout == "3\n"
    assert error in done.stderr and "pip install tonic" in done.stderr
