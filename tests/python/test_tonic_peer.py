"""The drop-in against the installed tonic: seeded comparisons, mixed use, and tonic's own tests."""

import dataclasses
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import densefold as df
import densefold.tonic
import densefold.tonic.transforms as T
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import missing, peer

tonic = peer("tonic")

pytestmark = pytest.mark.filterwarnings("error::densefold.DataWarning")

LAYOUTS = [
    "x:i8 y:i8 t:i8 p:i8",  # N-MNIST
    "x:i2 y:i2 t:i8 p:?",  # tonic's default
    "x:i2 y:i2 p:? t:i8",  # DVS Gesture
    "t:u8 x:u2 y:u2 p:?",  # CIFAR10-DVS
    "t:i4 x:i2 y:i2 p:?",  # NERDD
    "p:i8 t:i8 x:i8 y:i8 label:f4",
    "t:>i8 x:>u2 y:u1 p:i1",
    "t:f8 x:i4 y:i4 p:f4",
]
NAMES = [name for name, each in vars(tonic.transforms).items() if dataclasses.is_dataclass(each)]
SOUND = "t:i8 x:i8 p:i8"


def sample(random: Any, layout: str, size: Any, fractional: bool = False) -> Any:
    dtype = np.dtype([tuple(field.split(":")) for field in layout.split()])
    events = np.zeros(random.integers(50, 3000), dtype)
    for name, limit in zip("xyp", size, strict=True):
        if name in events.dtype.names:
            events[name] = random.integers(limit, size=len(events))
    is_wide = dtype["t"].itemsize == 8 and not fractional
    origin = random.choice([0, 12345, 1_700_000_000_000_000 if is_wide else 99])
    steps = random.integers(random.choice([2, 10, 500]), size=len(events))
    events["t"] = origin + np.cumsum(steps + random.random(len(events)) if fractional else steps)
    # RandomTimeReversal gives a view with a negative stride.
    return events[::-1].copy()[::-1] if random.random() < 0.2 else events


def sensor(random: Any, channels: Any = (2,)) -> tuple[int, int, int]:
    return int(random.integers(1, 40)), int(random.integers(1, 20)), int(random.choice(channels))


def slicing(random: Any, events: Any) -> dict[str, Any]:
    first, last = int(events["t"][0]), int(events["t"][-1])
    span = last - first
    options: dict[str, Any] = {"include_incomplete": bool(random.integers(2))}
    mode = str(random.choice(["time_window", "event_count", "n_time_bins", "n_event_bins"]))
    if mode.endswith("bins"):
        overlap = random.choice([0, 0, 0.125, 0.25, 0.5, -0.25])
        return {**options, mode: int(random.integers(1, 9)), "overlap": float(overlap)}

    length = int((span if mode == "time_window" else len(events)) * random.uniform(0.05, 1.2)) + 4
    options |= {mode: length, "overlap": [0, 0, length // 3, 1.5, -2][random.integers(5)]}
    if mode == "time_window":
        options[mode] += [0, 0, 0.25][random.integers(3)]
        for name, near in (("start_time", first), ("end_time", last)):
            if random.random() < 0.4:
                shift = int(random.integers(-span, span)) + [0, 0.0, 0.5][random.integers(3)]
                # tonic's arithmetic wraps around on unsigned times.
                if events.dtype["t"].kind != "u":
                    options[name] = near + shift
    return options


def both(name: str, events: Any, *arguments: Any, **options: Any) -> tuple[Any, Any]:
    before = events.copy()
    state = np.random.get_state()
    ours = getattr(T, name)(*arguments, **options)(events)
    assert_array_equal(events, before)
    assert not np.shares_memory(ours, events)
    our_next_draw = np.random.rand()
    np.random.set_state(state)
    theirs = getattr(tonic.transforms, name)(*arguments, **options)(before)
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    assert our_next_draw == np.random.rand()
    return ours, theirs


@pytest.mark.parametrize("layout", [*LAYOUTS, SOUND])
def test_frames_and_images(layout: str) -> None:
    for seed in range(60):
        random = np.random.default_rng([seed, *layout.encode()])
        size = sensor(random, [1, 2, 2] if "?" in layout else [1, 2, 2, 3])
        events = sample(random, layout, size)
        if size[2] == 1:
            events["p"] = random.integers(2)
        given = None if random.random() < 0.2 else size
        options = slicing(random, events)
        assert_array_equal(*both("ToFrame", events, given, **options), f"{seed}: {options}")
        assert_array_equal(*both("ToImage", events, given), f"{seed}")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_voxel_grids(layout: str) -> None:
    for seed in range(20):
        random = np.random.default_rng([seed, *layout.encode()])
        size = sensor(random)
        events = sample(random, layout, size)
        grids = both("ToVoxelGrid", events, size, int(random.integers(1, 12)))
        assert_allclose(*grids, rtol=1e-9, atol=1e-9, err_msg=f"{seed}")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_time_surfaces(layout: str) -> None:
    for seed in range(20):
        random = np.random.default_rng([seed, *layout.encode()])
        size = sensor(random, [1, 2, 2] if "?" in layout else [1, 2, 2, 3])
        events = sample(random, layout, size)
        dt = int(int(events["t"][-1] - events["t"][0]) * random.uniform(0.05, 1.2)) + 1
        dt += [0, 0.0, 0.25][random.integers(3)]
        surfaces = both("ToTimesurface", events, size, dt, dt * random.choice([0.003, 0.3, 20]))
        assert_allclose(*surfaces, rtol=1e-14, atol=1e-300, err_msg=f"{seed}")


def filters(random: Any, events: Any, size: Any) -> list[tuple[Any, ...]]:
    first, last = int(events["t"][0]), int(events["t"][-1])
    period = abs(last - first) // 10 + [1, 1.5][random.integers(2)]
    part = tuple(int(random.integers(1, each + 1)) for each in size[:2])
    mean_rate = 1e6 * len(events) / (size[0] * size[1] * max(last - first, 1))
    return [
        ("CenterCrop", size, part),
        ("CenterCrop", size, min(part)),
        ("CropTime", first + period, last - period),
        ("Denoise", period),
        ("Downsample", random.choice([1, 1e-3]), tuple(random.choice([1, 0.3, 2], 2))),
        ("Downsample", 1, 1, size, part),
        ("DropPixel", [part, (0, 0)]),
        ("DropPixel", None, mean_rate * (1.1 + 1.1 * size[0] * size[1] / len(events))),
        ("MergePolarities",),
        ("RandomCrop", size, part),
        ("RandomFlipLR", size, 0.7),
        ("RandomFlipUD", size, 0.7),
        ("RandomFlipPolarity", 0.7),
        ("RandomTimeReversal", 0.7, bool(random.integers(2))),
        ("RefractoryPeriod", period),
        ("RefractoryPeriod", (1, int(period) + 1)),
        ("TimeAlignment",),
        ("TimeSkew", 2, 7),
        ("TimeSkew", 0.37, 100.5),
    ]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_filters(layout: str) -> None:
    for seed in range(8):
        random = np.random.default_rng([seed, *layout.encode()])
        np.random.seed(seed)
        size = sensor(random)
        events = sample(random, layout, size)[:600]
        if seed % 4 == 3:
            events["t"][1:-1] = random.permutation(events["t"][1:-1])
        for name, *arguments in filters(random, events, size):
            assert_array_equal(*both(name, events, *arguments), f"{seed}: {name}{arguments}")


@pytest.mark.parametrize("t", ["f4", "f8"])
def test_filters_of_fractions(t: str) -> None:
    for seed in range(4):
        random = np.random.default_rng(seed)
        size = sensor(random)
        events = sample(random, f"t:{t} x:{t} y:{t} p:i1", size, fractional=True)[:600]
        events["x"][::2] += 0.75
        for name, *arguments in filters(random, events, size):
            assert_array_equal(*both(name, events, *arguments), f"{seed}: {name}{arguments}")


def test_denoising_at_the_sensors_edge_before_time_zero() -> None:
    random = np.random.default_rng(0)
    for size in [(1, 1, 2), (2, 1, 2), (1, 3, 2), (3, 3, 2)]:
        events = sample(random, LAYOUTS[0], size)[:50]
        events["t"] = random.integers(-100, 20, len(events))
        assert_array_equal(*both("Denoise", events, 10))


@pytest.mark.parametrize("layout", [*LAYOUTS, SOUND])
def test_decimation(layout: str) -> None:
    events = sample(np.random.default_rng(0), layout, (5, 4, 2))
    for n in (1, 2.5, 7):
        ours, theirs = T.Decimation(n)(events), tonic.transforms.Decimation(n)(events)
        assert ours.dtype == events.dtype
        assert ours.tolist() == theirs.tolist() != []


@pytest.mark.parametrize(
    ("layout", "arguments"),
    [
        (LAYOUTS[0], ("integrator", 0.5, 2)),
        (LAYOUTS[1], ("integrator", 0.1234, 1)),
        (LAYOUTS[3], ("integrator", 2, 0)),
        (LAYOUTS[7], ("integrator", 700.0, 3)),
        (LAYOUTS[0], ("differentiator", 1, 2, 3)),
        (LAYOUTS[2], ("differentiator", 0.7, 1, 2)),
        (LAYOUTS[4], ("differentiator", 3, 0, 1)),
    ],
)
def test_event_downsampling(layout: str, arguments: Any) -> None:
    events = sample(np.random.default_rng(0), layout, (30, 20, 2))
    events["t"] = 500 + 10 * np.arange(len(events))
    ours, theirs = both("EventDownsampling", events, (30, 20, 2), (7, 4), *arguments)
    assert len(theirs) > 20
    assert_array_equal(ours, theirs)


def test_event_downsampling_where_tonic_fails() -> None:
    events = sample(np.random.default_rng(0), LAYOUTS[0], (30, 20, 2))
    sizes = (30, 20, 2), (7, 4)
    for method in ("integrator", "differentiator"):
        expected = tonic.transforms.EventDownsampling(*sizes, method, 1, 0, 2)(events)
        assert_array_equal(T.EventDownsampling(*sizes, method, 1)(events), expected, strict=True)
        for quiet in (events, events[:0]):
            result = T.EventDownsampling(*sizes, method, 1, 10_000)(quiet)
            assert_array_equal(result, expected[:0], strict=True)


@pytest.mark.parametrize("slicing", [{"time_window": 900, "overlap": 100}, {"n_event_bins": 4}])
def test_sparse_tensors(slicing: Any) -> None:
    torch = peer("torch")
    events = sample(np.random.default_rng(0), LAYOUTS[0], (9, 7, 2))
    steps = (each.ToSparseTensor((9, 7, 2), **slicing) for each in (T, tonic.transforms))
    torch.testing.assert_close(*(step(events) for step in steps))


def test_conversions_and_labels() -> None:
    events = sample(np.random.default_rng(0), LAYOUTS[2], (9, 9, 2))
    table, expected = both("NumpyAsType", events, int)
    assert_array_equal(table, expected)
    assert_array_equal(*both("NumpyAsType", table, np.float32))
    assert_array_equal(*both("NumpyAsType", table, events.dtype))
    for target in (3, np.uint8(0), -1, [1, 4], np.array([[0, 2], [2, 3]])):
        for name in ("Repeat", "ToOneHotEncoding"):
            ours, theirs = (getattr(each, name)(5)(target) for each in (T, tonic.transforms))
            assert_array_equal(ours, theirs, strict=True)
    for wrong in (5, 1.5, None):
        with pytest.raises(df.DataError, match=f"target is {wrong};.*n_classes = 5"):
            T.ToOneHotEncoding(5)(wrong)


@pytest.mark.parametrize("dtype", ["i2", ">i4", "f2", "?"])
def test_transforms_of_frames(dtype: str) -> None:
    frames = np.random.default_rng(0).integers(-1, 3, (30, 2, 7, 5)).astype(dtype).swapaxes(2, 3)
    for count in (1, 2, 15):
        assert_array_equal(*both("ToBinaRep", frames, count, 30 // count))
    assert_array_equal(*both("RandomTimeReversal", frames, 1))
    assert_array_equal(*both("DropPixel", frames, [(6, 4), (0, 1)]))
    assert_array_equal(*both("DropPixel", frames[0], None, 1))


@pytest.mark.parametrize("layout", LAYOUTS[:-1])
def test_averaged_time_surfaces(layout: str) -> None:
    for seed in range(6):
        random = np.random.default_rng([seed, *layout.encode()])
        size = sensor(random, [2] if "?" in layout else [1, 2, 2, 3])
        events = sample(random, layout, size)[:200]
        events["t"] -= events["t"][0]  # tonic rounds times to float32.
        window = int(events["t"][-1]) // 4 + [0, 0.5][seed // 3]
        arguments = [1, 3, 5][seed % 3], 7, window, window / 5 + 1, ["exp", "lin"][seed % 2]
        surfaces = both("ToAveragedTimesurface", events, size, *arguments)
        assert_allclose(*surfaces, rtol=1e-5, atol=1e-5, err_msg=f"{seed}")


def test_fractional_times() -> None:
    for seed in range(60):
        random = np.random.default_rng(seed)
        size = sensor(random)
        events = sample(random, "t:f8 x:i8 y:i8 p:i8", size, fractional=True)
        options = slicing(random, events)
        assert_array_equal(*both("ToFrame", events, size, **options), f"{seed}: {options}")
        events["t"] /= 1e6
        assert_allclose(*both("ToVoxelGrid", events, size, 5), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("channels", [2, 3])
def test_surfaces_cut_off_fractions_of_time(channels: int) -> None:
    events = sample(np.random.default_rng(0), LAYOUTS[0], (9, 9, channels))
    events = events.astype([(name, "f8") for name in events.dtype.names])
    events["t"] = np.linspace(0.3, 95.1, len(events))
    assert_allclose(*both("ToTimesurface", events, (9, 9, channels), 10, 5), rtol=1e-12)


@pytest.mark.parametrize(("dtype", "factor"), [("f8", 0.5), ("i8", 3)])
def test_a_voxels_polarity_is_its_weight(dtype: str, factor: float) -> None:
    events = sample(np.random.default_rng(0), LAYOUTS[0], (9, 9, 2))
    events = events.astype([(name, dtype) for name in events.dtype.names])
    events["p"] *= factor
    assert_allclose(*both("ToVoxelGrid", events, (9, 9, 2), 3), atol=1e-9)


def test_frames_that_miss_the_events_are_zeros() -> None:
    events = np.array([(5, 0, 0, 1), (9, 0, 0, 1)], [(name, "i8") for name in "txyp"])
    options = {"time_window": 10, "start_time": 100, "end_time": 130}
    assert_array_equal(*both("ToFrame", events, (1, 1, 2), **options))


def test_frames_after_a_large_jitter() -> None:
    np.random.seed(0)
    events = sample(np.random.default_rng(0), LAYOUTS[0], (9, 9, 2))
    events["t"] = 100_000 + 1000 * np.arange(len(events))
    jittered = T.TimeJitter(std=20_000)(events)
    times = jittered["t"]
    assert (np.maximum.accumulate(times) - times).max() > 10_000
    with pytest.warns(df.DataWarning, match="sorted"):
        ours, _ = both("ToFrame", jittered, (9, 9, 2), n_time_bins=4)
    bins = np.maximum(times - times[0], 0) // ((times[-1] - times[0]) // 4)
    assert_array_equal(ours.sum(axis=(1, 2, 3)), np.bincount(bins)[:4])


def test_a_voxel_grid_keeps_each_jittered_time() -> None:
    random = np.random.default_rng(0)
    events = sample(random, LAYOUTS[0], (9, 9, 2))
    events["t"] = 1000 + 10 * np.arange(len(events))
    events["t"][50:] += random.integers(-200, 200, len(events) - 50)
    with pytest.warns(df.DataWarning, match="sorted"):
        assert_allclose(*both("ToVoxelGrid", events, (9, 9, 2), 5), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("name", NAMES)
def test_arguments_defaults_and_reprs(name: str) -> None:
    ours, theirs = getattr(T, name), getattr(tonic.transforms, name)
    assert ours is not theirs
    assert ours.__dataclass_params__.frozen == theirs.__dataclass_params__.frozen
    fields = [(field.name, field.default) for field in dataclasses.fields(theirs)]
    assert [(field.name, field.default) for field in dataclasses.fields(ours)] == fields
    arguments = [1 / (1 + i) for i in range(len(fields))]
    for count in range(3):
        assert repr(T.Compose([ours(*arguments)] * count)) == repr(
            tonic.transforms.Compose([theirs(*arguments)] * count)
        )


def test_all_other_names_are_tonics() -> None:
    assert T.functional is tonic.transforms.functional
    assert densefold.tonic.datasets is tonic.datasets
    starred: dict[str, Any] = {}
    exec("from densefold.tonic.transforms import *", starred)
    assert (starred["ToFrame"], starred["functional"]) == (T.ToFrame, tonic.functional)
    with pytest.raises(AttributeError, match="ToNothing"):
        _ = T.ToNothing


def test_tonics_modules_import_under_our_name() -> None:
    script = """
from densefold.tonic.datasets import NMNIST
from densefold.tonic.datasets.dvsgesture import DVSGesture
from densefold.tonic.slicers import SliceByTime
import densefold.tonic.functional
from densefold.tonic import *
import tonic
assert (NMNIST, DVSGesture) == (tonic.datasets.NMNIST, tonic.datasets.DVSGesture)
assert (SliceByTime, Dataset) == (tonic.slicers.SliceByTime, tonic.Dataset)
assert densefold.tonic.functional is tonic.functional
assert tonic.functional.__spec__.name == "tonic.functional"
assert densefold.tonic.__version__ == tonic.__version__
assert transforms.__name__ == "densefold.tonic.transforms"
assert collation.__name__ == "densefold.tonic.collation"
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    with pytest.raises(ModuleNotFoundError, match=r"densefold\.tonic\.nothing"):
        __import__("densefold.tonic.nothing")


def pipeline(steps: Any, compose: Any) -> Any:
    size = (20, 20, 2)
    return compose.Compose(
        [
            steps.Denoise(filter_time=10_000),
            steps.RandomTimeReversal(p=1),
            tonic.transforms.TimeAlignment(),
            steps.Downsample(spatial_factor=0.5),
            steps.ToFrame(size, n_time_bins=8),
            steps.ToBinaRep(n_frames=2, n_bits=4),
        ]
    )


@pytest.mark.parametrize("compose", [T, tonic.transforms])
def test_a_pipeline_of_both_libraries(compose: Any) -> None:
    events = sample(np.random.default_rng(1), LAYOUTS[0], (40, 40, 2))
    mixed = pickle.loads(pickle.dumps(pipeline(T, compose)))
    expected = pipeline(tonic.transforms, tonic.transforms)(events)
    assert expected.any()
    assert_array_equal(mixed(events), expected, strict=True)


def test_tonics_datasets(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(tonic.Dataset, "download", lambda _: None)
    folder = tmp_path / "NMNIST" / "Test" / "3"
    folder.mkdir(parents=True)
    fields = np.random.default_rng(2).integers([34, 34, 2], size=(250, 3))
    rows = [(x, y, p << 7, i, 0) for i, (x, y, p) in enumerate(fields)]
    (folder / "sample.bin").write_bytes(np.array(rows, np.uint8).tobytes())

    def first_samples(steps: Any) -> list[Any]:
        frames = steps.ToFrame(tonic.datasets.NMNIST.sensor_size, n_time_bins=3)
        raw, framed = (
            tonic.datasets.NMNIST(str(tmp_path), train=False, transform=each)
            for each in (None, frames)
        )
        cache = tmp_path / steps.__name__
        datasets = [
            framed,
            tonic.MemoryCachedDataset(framed),
            tonic.DiskCachedDataset(framed, str(cache / "after")),
            tonic.DiskCachedDataset(raw, str(cache / "before"), transform=frames),
            tonic.SlicedDataset([raw[0]], tonic.slicers.SliceByEventCount(99), transform=frames),
        ]
        return [dataset[0][0] for dataset in datasets for _ in ("fresh", "cached")]

    for ours, theirs in zip(first_samples(T), first_samples(tonic.transforms), strict=True):
        assert theirs.any()
        assert_array_equal(ours, theirs, strict=True)


def test_tonics_own_tests(tmp_path: Path) -> None:
    source = os.environ.get("DENSEFOLD_TONIC_SOURCE")
    if not source:
        missing("DENSEFOLD_TONIC_SOURCE, the folder of tonic's unpacked source distribution,")
    # Its other files that use these transforms download datasets.
    names = ["representations", "transforms", "chained_transforms", "tonic_utils", "torch_interop"]
    files = [Path(source, "test", f"test_{name}.py").resolve() for name in names]
    paths = [Path(__file__).parent / "tonic_suite", Path(df.__file__).parents[1]]
    variables = {"PYTHONPATH": os.pathsep.join(map(str, paths)), "MPLBACKEND": "Agg"}
    plugins = ["-p", "swap_in_densefold", "-p", "no:cacheprovider"]
    done = subprocess.run(
        [sys.executable, "-B", "-m", "pytest", *plugins, *files],
        cwd=tmp_path,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    print(done.stdout, done.stderr)
    assert done.returncode == 0
    summary = re.search(r"(\d+) passed.* 1 xfailed", done.stdout)
    assert summary and int(summary[1]) >= 105
