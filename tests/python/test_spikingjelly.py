"""Frames against SpikingJelly's own functions, and through its data sets' hook."""

import importlib
import pickle
import sys
import types
from pathlib import Path
from unittest import mock

import densefold as df
import numpy as np
import pytest
from densefold import spikingjelly as ours
from numpy.testing import assert_array_equal
from support import command, peer, random_events

W, H = SENSOR = (13, 9)


@pytest.fixture(scope="module")
def theirs():
    """Its modules `utils` and `base`, without the imports that only draw, log or download."""
    package = types.ModuleType("spikingjelly.datasets")
    package.__path__ = [str(Path(peer("spikingjelly").__file__).with_name("datasets"))]
    unused = ["loguru", "matplotlib", "torch", "torch.utils", "torch.utils.data", "tqdm"]
    unused += ["torchvision", "torchvision.datasets", "torchvision.datasets.utils"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, package.__name__, package)
        for name in unused:
            patch.setitem(sys.modules, name, mock.MagicMock(DatasetFolder=object))
        for name in "utils", "base":
            importlib.import_module(f"{package.__name__}.{name}")
    return package


def columns(count=3001, span_us=100_003, first_us=0):
    events = random_events(count, SENSOR, span_us, first_us)
    return {name: events[name].copy() for name in "txyp"}


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize("first_us", [0, 1_700_000_000_123_457])
def test_frames_are_spikingjellys(theirs, backend, first_us):
    shared = {"sensor": SENSOR, "convention": "spikingjelly", "backend": backend}
    for events in columns(first_us=first_us), columns(900, 61, first_us):
        for count in 1, 2, 7, 16, 20:
            for split_by, keyword in ("time", "bins"), ("number", "count_bins"):
                given = events, split_by, count, H, W
                expected = theirs.utils.integrate_events_by_fixed_frames_number(*given)
                assert_array_equal(df.frames(events, **shared, **{keyword: count}), expected)
                found = ours.integrate_events_by_fixed_frames_number(*given)
                assert_array_equal(found, expected, strict=True)
        span = int(events["t"][-1] - events["t"][0])
        for duration in span // 20, span // 7, span - 1, span, span + 1:
            expected = theirs.utils.integrate_events_by_fixed_duration(events, duration, H, W)
            assert_array_equal(df.frames(events, **shared, window_us=duration), expected)
            found = ours.integrate_events_by_fixed_duration(events, duration, H, W)
            assert_array_equal(found, expected, strict=True)


def test_fewer_events_than_frames(theirs):
    given = columns(5), "number", 8, H, W
    expected = theirs.utils.integrate_events_by_fixed_frames_number(*given)
    assert_array_equal(ours.integrate_events_by_fixed_frames_number(*given), expected)


@pytest.mark.parametrize("flags", ["--bins=7", "--count-bins=7", "--window=6us"])
def test_the_command(theirs, tmp_path, flags):
    events = random_events(900, SENSOR, span_us=61)
    np.save(tmp_path / "in.npy", events)
    shared = "--sensor=13x9", "--time-unit=us", "--convention=spikingjelly", "-o", "out.npy"
    assert command("frames", "in.npy", flags, *shared, cwd=tmp_path).returncode == 0
    if flags.startswith("--window"):
        expected = theirs.utils.integrate_events_by_fixed_duration(events, 6, H, W)
    else:
        split_by = "time" if flags.startswith("--bins") else "number"
        expected = theirs.utils.integrate_events_by_fixed_frames_number(events, split_by, 7, H, W)
    assert_array_equal(np.load(tmp_path / "out.npy"), expected.astype(np.float32), strict=True)


def test_its_bugs_are_corrected(theirs):
    def both(events, split_by):
        given = {name: np.array(each) for name, each in events.items()}, split_by, 3, 2, 2
        yield ours.integrate_events_by_fixed_frames_number(*given)
        yield theirs.utils.integrate_events_by_fixed_frames_number(*given)

    plain = {"t": [0, 1, 30], "x": [0, 0, 0], "y": [0, 0, 0], "p": [1, 1, 1]}
    found, wrong = both(plain | {"p": [-1, 1, -1]}, "number")
    assert found.sum(axis=(0, 2, 3)).tolist() == [2, 1]
    assert wrong.sum(axis=(0, 2, 3)).tolist() == [0, 3]

    with pytest.warns(df.DataWarning, match="outside"):
        found, wrong = both(plain | {"x": [0, 2, 0]}, "number")
    assert (found[1].sum(), wrong[1, 1, 1, 0]) == (0, 1)

    with_an_empty_bin = both(plain, "time")
    assert next(with_an_empty_bin).sum(axis=(1, 2, 3)).tolist() == [2, 0, 1]
    with pytest.raises(IndexError):
        next(with_an_empty_bin)


@pytest.mark.parametrize(
    ("hook", "builder", "options"),
    [
        (ours.by_number(6), "FrameFixedNumberBuilder", {"frames_number": 6, "split_by": "number"}),
        (ours.by_time(6), "FrameFixedNumberBuilder", {"frames_number": 6, "split_by": "time"}),
        (ours.by_duration(9000), "FrameFixedDurationBuilder", {"duration": 9000}),
    ],
)
def test_a_data_set_builds_the_same_frames_through_the_hook(
    theirs, tmp_path, hook, builder, options
):
    raw = tmp_path / "events_np"
    (raw / "0").mkdir(parents=True)
    # The data sets' columns are signed, unsigned, or in ES-ImageNet floats.
    for number, dtype in enumerate(["int64", "uint32", "float64"] * 2):
        events = {name: each.astype(dtype) for name, each in columns(2000 + number).items()}
        np.savez(raw / f"0/{number}.npz", **events)

    def built(builder, **options):
        config = theirs.base.NeuromorphicDatasetConfig(tmp_path, None, "frame", **options)
        folder, load = getattr(theirs.base, builder)(config, raw, H, W).build()
        return folder, [load(path) for path in sorted(folder.glob("0/*.npz"))]

    folder, found = built("FrameCustomIntegrateBuilder", custom_integrate_function=hook)
    assert (folder.name, len(found)) == (hook.__name__, 6)
    for own, expected in zip(found, built(builder, **options)[1], strict=True):
        assert_array_equal(own, expected, strict=True)


def test_any_representation_fits_the_hook():
    events = columns()
    hook = ours.Integrator(df.voxel_grid, bins=4, separate_polarities=True, dtype=np.float16)
    assert hook.__name__ == "densefold_voxel_grid_bins_4_dtype_float16_separate_polarities_True"
    expected = df.voxel_grid(events, sensor=SENSOR, bins=4, separate_polarities=True, dtype="f2")
    assert_array_equal(pickle.loads(pickle.dumps(hook))(events, H, W), expected, strict=True)
    counts = ours.by_number(4)(events, H, W)
    assert counts.max() > 1
    assert_array_equal(ours.by_number(4, binary=True)(events, H, W), counts > 0)


def test_other_options_get_another_folder():
    hooks = [ours.by_number(4), ours.by_number(5), ours.by_time(4), ours.by_duration(4)]
    hooks += [ours.by_number(4, binary=True), ours.by_number(4, name="mine")]
    assert len({each.__name__ for each in hooks}) == len(hooks)
    assert ours.by_number(4, backend="reference").__name__ == hooks[0].__name__


@pytest.mark.parametrize(
    ("make", "blamed"),
    [
        (lambda: ours.by_number(0), "frames_number"),
        (lambda: ours.by_duration(-5), "duration"),
        (lambda: ours.by_time(4, overlap=0.5), "overlap"),
        (lambda: ours.by_time(4, transform=df.Transform(SENSOR).halve()), "name"),
        (lambda: ours.integrate_events_by_fixed_frames_number({}, "size", 3, H, W), "split_by"),
        (lambda: ours.Integrator(df.voxel_grid, bins=2, convention="spikingjelly"), "convention"),
    ],
)
def test_bad_options_are_refused_by_name_before_any_events(make, blamed):
    with pytest.raises(df.ArgumentError, match=blamed) as caught:
        make()
    assert caught.value.parameter == blamed


def test_times_that_are_not_whole_are_refused():
    with pytest.raises(df.ArgumentError, match="the column t is float64"):
        ours.by_time(2)(columns() | {"t": np.linspace(0, 1, 3001)}, H, W)
