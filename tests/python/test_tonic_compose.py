"""The drop-in's passes over records: fused steps, odd layouts, and `densefold.Events`."""

import pickle
from dataclasses import dataclass
from typing import Any

import densefold as df
import densefold.tonic.transforms as T
import numpy as np
import pytest
from densefold import _core
from densefold._backend import engine_for
from densefold.tonic import _sample
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.filterwarnings("ignore::densefold.DataWarning")

SIZE = (20, 14, 2)
STEPS = [
    T.CenterCrop(SIZE, (18, 16)),
    T.CropTime(300, 9000),
    T.Decimation(2),
    T.Denoise(400),
    T.Downsample(0.7, (0.9, 1.2)),
    T.DropEvent((0.05, 0.3)),
    T.DropEventByArea(SIZE, 0.3),
    T.DropEventByTime(0.1),
    T.DropPixel([(3, 4), (19, 0)]),
    T.DropPixel(hot_pixel_frequency=1200),
    T.EventDrop(SIZE),
    T.MergePolarities(),
    T.RandomCrop(SIZE, (17, 12)),
    T.RandomDropPixel(0.1, SIZE),
    T.RandomFlipLR(SIZE, 0.8),
    T.RandomFlipPolarity(0.8),
    T.RandomFlipUD(SIZE, 0.8),
    T.RandomTimeReversal(0.8),
    T.RefractoryPeriod((10, 200)),
    T.SpatialJitter(SIZE, 2, 1, 0.5),
    T.SpatialJitter(SIZE, clip_outliers=True),
    T.TimeAlignment(),
    T.TimeJitter(80, clip_negative=False),
    T.TimeJitter(80, sort_timestamps=True),
    T.TimeSkew((0.8, 1.2), (-50, 50)),
    T.UniformNoise(SIZE, 100),
]
LAYOUTS = [
    "x:i8 y:i8 t:i8 p:i8",
    "x:i2 y:i2 p:? t:i8",
    "t:u4 x:u1 y:u1 p:u1",
    "t:f4 x:f4 y:u2 p:f8",
    "p:i1 t:f8 x:u2 y:u2 label:U9",
    "t:>i8 x:f2 y:i2 p:i1",
    "t:i8 x:i2 y:i2 p:i1 note:O",
]


def events_in(layout: str, count: int = 2500) -> Any:
    random = np.random.default_rng(0)
    events = np.zeros(count, [tuple(field.split(":")) for field in layout.split()])
    for name, limit in zip("xyp", SIZE, strict=True):
        events[name] = random.integers(limit, size=count)
    events["t"] = np.sort(random.integers(10_000, size=count))
    for name in set(events.dtype.names) - set("txyp"):
        events[name] = np.arange(count).astype(str)
    events.flags.writeable = False
    return events


@pytest.mark.parametrize("layout", LAYOUTS)
def test_fused_steps_give_what_single_ones_do(layout: str) -> None:
    events, lengths = events_in(layout), []
    for seed in range(60):
        random = np.random.default_rng(seed)
        steps = [STEPS[i] for i in random.integers(len(STEPS), size=random.integers(2, 9))]
        np.random.seed(seed)
        fused, next_draw = T.Compose(steps)(events), np.random.rand()
        np.random.seed(seed)
        single = events
        for step in steps:
            single = step(single)
        assert_array_equal(fused, single, f"{seed}: {steps}", strict=True)
        assert next_draw == np.random.rand()
        assert fused.dtype == events.dtype and fused.flags.writeable and fused.flags.c_contiguous
        lengths.append(len(fused))
    assert np.median(lengths) > 1000


@pytest.mark.parametrize("step", STEPS, ids=lambda each: type(each).__name__)
def test_layouts_that_are_converted_give_the_same_events(step: Any) -> None:
    results = []
    for layout in ("t:i8 x:i2 y:i2 p:i1 z:U4", "t:>i8 x:>i2 y:i2 p:i1 z:U4", LAYOUTS[-1]):
        np.random.seed(0)
        kept = step(events_in(layout))
        results.append([(*row[:4], row[4] or "") for row in kept.tolist()])
    assert results[0] == results[1] == results[2] != []


def test_neighbouring_steps_share_one_pass(monkeypatch: pytest.MonkeyPatch) -> None:
    class Watched(_core.RecordPass):
        def run(self, engine: Any, source: Any, target: Any) -> int:
            is_in_place.append(source is target)
            return super().run(engine, source, target)

    is_in_place: list[bool] = []
    monkeypatch.setattr(_core, "RecordPass", Watched)
    steps = [
        T.Denoise(400),
        T.TimeJitter(80),
        T.SpatialJitter(SIZE, clip_outliers=True),
        T.RandomFlipLR(SIZE, 1),
        T.DropEventByArea(SIZE),
        T.TimeSkew(1.1),
    ]
    for layout in LAYOUTS[:5]:
        is_in_place.clear()
        T.Compose(steps)(events_in(layout))
        assert is_in_place == [False]
        # DropEvent needs the number of events that reach it, so a second pass starts there.
        is_in_place.clear()
        T.Compose([*steps, T.DropEvent(0.1), T.MergePolarities()])(events_in(layout))
        assert is_in_place == [False, True]


def test_threads_do_not_change_the_result(monkeypatch: pytest.MonkeyPatch) -> None:
    events = events_in(LAYOUTS[1], 600_001)
    # Passes with no state are split: the first of these reads the input, and the next is in place.
    chain = [T.CropTime(50, 9900), T.TimeAlignment(), T.CenterCrop(SIZE, (18, 14))]
    for step in [*STEPS, T.Compose(chain)]:
        results = []
        for threads in (1, 3):
            engine = engine_for(df.Backend("cpu", threads=threads))
            monkeypatch.setattr(_sample, "engine_for", lambda _, engine=engine: engine)
            np.random.seed(0)
            results.append(step(events).tobytes())
        assert results[0] == results[1], step


def test_other_steps_and_subclasses_are_called_in_their_place() -> None:
    @dataclass(frozen=True)
    class Counted(T.TimeSkew):
        def __call__(self, events: Any) -> Any:
            seen.append(events)
            return super().__call__(events)

    def keep(events: Any) -> Any:
        seen.append(events)
        return events

    seen: list[Any] = []
    events = events_in(LAYOUTS[0])
    last = T.Compose([T.TimeSkew(2), Counted(3), T.TimeSkew(5), keep, T.TimeSkew(7)])(events)
    assert_array_equal([each["t"] for each in (*seen, last)], np.outer([2, 30, 210], events["t"]))


@pytest.mark.parametrize("step", STEPS, ids=lambda each: type(each).__name__)
def test_a_step_pickles_and_takes_no_events(step: Any) -> None:
    stored = pickle.dumps(step)
    assert b"densefold.tonic.transforms" in stored
    for layout in LAYOUTS:
        empty = events_in(layout, 0)
        assert_array_equal(pickle.loads(stored)(empty), empty, strict=True)


@pytest.mark.parametrize(
    "step",
    [
        *STEPS,
        T.Compose([*STEPS[:6], T.ToFrame(SIZE, n_time_bins=3)]),
        T.EventDownsampling(SIZE, (5, 4), "integrator", 1, 2),
        T.NumpyAsType(int),
        T.ToAveragedTimesurface(SIZE),
        T.ToFrame(SIZE, time_window=1000),
        T.ToImage(None),
        T.ToTimesurface(SIZE, 1000, 500),
        T.ToVoxelGrid(SIZE, 4),
    ],
    ids=lambda each: type(each).__name__,
)
def test_events_are_taken_as_records_of_their_types(step: Any) -> None:
    records = events_in("x:u2 y:u2 t:i8 p:i1")
    events = df.Events(*(records[name].copy() for name in "txyp"), SIZE[:2])
    results = []
    for sample in (events, records):
        np.random.seed(0)
        results.append(step(sample))
    assert_array_equal(*results, strict=True)
    assert all((events[name] == records[name]).all() for name in "txyp")


def test_events_may_have_no_rows() -> None:
    sound = df.Events(np.array([0, 5, 9]), np.array([1, 1, 0]), None, np.array([1, 1, 0]))
    assert T.Decimation(2)(sound).tolist() == [(1, 5, 1)]
    assert T.ToImage((2, 1, 2))(sound).tolist() == [[1, 0], [0, 2]]


def test_a_field_that_no_step_reads_may_be_of_any_type() -> None:
    events = np.array([(7, 3, 0)], [("t", "m8[us]"), ("x", "i2"), ("y", "i2")])
    assert_array_equal(T.RandomFlipLR(SIZE, 1)(events), np.array([(7, 16, 0)], events.dtype))


def test_nanoseconds_since_1970_stay_exact() -> None:
    start = 1_700_000_000_000_000_001
    events = np.array([(start + t, 0, 0, 0) for t in (0, 1, 3)], [(name, "i8") for name in "txyp"])
    assert T.TimeAlignment()(events)["t"].tolist() == [0, 1, 3]
    assert T.RandomTimeReversal(1)(events)["t"].tolist() == [0, 2, 3]
    assert T.Compose([T.CropTime(start + 1, start + 2), T.TimeSkew(1, 2)])(events)["t"] == start + 3


@pytest.mark.parametrize("far", [70, 60_000, 2**40])
def test_pixels_may_be_far_apart(far: int) -> None:
    rows = [(100, 0, 0), (101, far, far), (102, far, far - 1), (103, far, far), (104, -5, 0)]
    events = np.array(rows, [(name, "i8") for name in "txy"])
    assert T.Denoise(10)(events)["t"].tolist() == [102, 103]
    assert T.RefractoryPeriod(10)(events)["t"].tolist() == [100, 101, 102, 104]
    assert T.Decimation(2)(events)["t"].tolist() == [103]
    assert T.DropPixel([(0, 0), (far, far)])(events)["t"].tolist() == [102, 104]
    assert T.DropPixel(hot_pixel_frequency=1)(events)["t"].tolist() == [100, 102, 104]


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        (np.zeros((3, 4)), "structured array"),
        ([(0, 0, 0, 0)], "structured array"),
        (np.zeros(3, [("t", "i8"), ("p", "?")]), "fields t, x, y"),
        (np.zeros(3, [("t", "U3"), ("x", "i8"), ("y", "i8")]), "field t"),
        (np.zeros((3, 2), [(name, "i8") for name in "txyp"]), r"shape \(3, 2\)"),
        (df.Events(np.zeros(3), np.zeros(2), np.zeros(3), np.zeros(3)), "column x"),
    ],
)
def test_a_wrong_sample_is_named(sample: Any, message: str) -> None:
    for step in (T.Denoise(5), T.Compose([T.Denoise(5), T.TimeSkew(2)])):
        with pytest.raises(df.ArgumentError, match=message):
            step(sample)
