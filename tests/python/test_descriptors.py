"""Each representation's descriptor, against its function, its subcommand and its record."""

import functools
import inspect
import json
import pickle

import densefold as df
import numpy as np
import pytest
from densefold import _core
from support import command, random_events

SENSOR = (20, 12)
EVENTS = random_events(6000, SENSOR, span_us=8000)
EVENTS[::3][["x", "y", "p"]] = (4, 4, 1)  # So that a count passes 8 bits.
SHIFTED = np.stack(np.meshgrid(np.arange(20.0), np.arange(12.0)), axis=-1) + 0.25
BY_TIME = {"window_us": 3000}

# What each needs, and then for each of its own keywords, options in which that makes a difference.
CASES = {
    "voxel_grid": (
        {"bins": 3},
        {"bins": 4, "normalize": True, "rectify_map": SHIFTED, "separate_polarities": True},
    ),
    "frames": (
        BY_TIME,
        {"bins": 2, "window_us": 2000, "count": 900, "count_bins": 2, "overlap": 1000}
        | {"keep_partial": False, "merge_polarities": True, "binary": True},
    ),
    "time_surface": (
        BY_TIME | {"tau_us": 500},
        {"tau_us": 900, "bins": 2, "window_us": 2000, "times_us": [100, 700], "overlap": 1000}
        | {"keep_partial": False, "merge_polarities": True},
    ),
    "stacked_histogram": ({"bins": 1, "cutoff": 255}, {"bins": 2, "cutoff": 3, "wraps": True}),
    "mixed_density": ({"bins": 1, "cutoff": None}, {"bins": 2, "cutoff": 0, "wraps": True}),
    "tore": (
        BY_TIME | {"depth": 1},
        {"depth": 2, "bins": 2, "window_us": 2000, "times_us": [100, 700], "keep_partial": False},
    ),
    "bina_rep": ({}, {"frames": 2, "bits": 3}),
    "hats": (
        {},
        {"cell_size": 6, "patch_size": 3, "max_age_us": 0, "tau_us": 7, "decay": "linear"}
        | {"only_last_quadrant": True},
    ),
}


def with_one_changed(name):
    needed, changes = CASES[name]
    for key, value in changes.items():
        slices_another_way = key in ("bins", "count", "count_bins", "times_us")
        kept = {k: v for k, v in needed.items() if not (k == "window_us" and slices_another_way)}
        yield key, kept | {key: value}


@pytest.mark.parametrize("name", CASES)
def test_a_signature_is_its_descriptors(name):
    signature = inspect.signature(getattr(df, name)).parameters.values()
    typed = {
        each.name: each.default is each.empty
        for each in signature
        if each.kind == each.KEYWORD_ONLY
    }
    assert typed == {key: is_required for key, _, is_required in _core.parameters(name)}
    assert typed.keys() == CASES[name][1].keys()


@pytest.mark.parametrize("name", CASES)
def test_a_functions_defaults_are_the_librarys(name):
    function = getattr(df, name)
    needed = {} if name in ("stacked_histogram", "mixed_density") else CASES[name][0]
    direct = function(EVENTS, sensor=SENSOR, **needed)
    np.testing.assert_array_equal(df.batch(function, [EVENTS], sensor=SENSOR, **needed)[0], direct)


@pytest.mark.filterwarnings("ignore:.*left out 5443 of 6000 events")
@pytest.mark.parametrize("name", CASES)
def test_every_keyword_reaches_the_tensor_and_the_record(name, tmp_path):
    function, source = getattr(df, name), tmp_path / "in.npy"
    np.save(source, EVENTS)

    def preprocessed(folder, options):
        shared = {"sensor": SENSOR, "time_unit": "us", "format": "npy", "progress": False}
        (done,) = df.preprocess(source, tmp_path / folder, function, **shared, **options)
        record = json.loads((done.output.parent / "densefold.json").read_text())
        return np.load(done.output), record["parameters"]

    plain, plain_record = preprocessed("plain", CASES[name][0])
    for key, options in with_one_changed(name):
        tensor, record = preprocessed(key, options)
        np.testing.assert_array_equal(tensor, function(EVENTS, sensor=SENSOR, **options), key)
        assert not np.array_equal(tensor, plain), key
        assert record.get(key) != plain_record.get(key), key


def test_a_representation_is_a_value():
    expected = df.frames(EVENTS, sensor=SENSOR, bins=3, dtype="int32")
    three = df.Representation(df.frames, sensor=SENSOR, bins=3)
    for same in (
        df.Representation("frames", sensor=SENSOR, bins=3),
        df.Representation(functools.partial(three, bins=9), bins=3),
        pickle.loads(pickle.dumps(three)),
    ):
        assert (same.name, same.options) == ("frames", {"sensor": SENSOR, "bins": 3})
        np.testing.assert_array_equal(same(EVENTS, dtype="int32"), expected, strict=True)
    np.testing.assert_array_equal(df.batch(three, [EVENTS])[0], expected)
    stream = df.Stream(three, start_us=EVENTS["t"][0], end_us=EVENTS["t"][-1])
    windows = stream.push(EVENTS) + stream.flush()
    np.testing.assert_array_equal([each.values for each in windows], expected)


def test_only_our_own_functions_are_representations():
    @functools.wraps(df.frames)
    def lookalike(events, **options):
        raise AssertionError("it was called")

    for other in (lookalike, "frame", functools.partial(df.frames, EVENTS), None, EVENTS):
        with pytest.raises(TypeError, match="one of densefold's own"):
            df.Representation(other)
    with pytest.raises(TypeError, match=r"voxel_grid.* missing .*'bins'"):
        df.batch(df.voxel_grid, [EVENTS], sensor=SENSOR)
    with pytest.raises(TypeError, match="unexpected keyword argument 'depth'"):
        df.Stream(df.frames, sensor=SENSOR, count=5, depth=2)
    with pytest.raises(TypeError, match=r"no window_us; give windows=Windowing"):
        df.voxel_grid(EVENTS, sensor=SENSOR, bins=2, window_us=100)


@pytest.mark.parametrize(
    ("options", "blamed"),
    [
        ({"bins": 63}, "bins"),
        ({"cutoff": "3"}, "cutoff"),
        ({"dtype": "int16"}, "dtype"),
        ({"time_jump": "fix"}, "time_jump"),
        ({"backend": df.Backend(max_output_bytes=1)}, "max_output_bytes"),
    ],
)
def test_an_error_carries_the_keyword_that_it_blames(options, blamed):
    with pytest.raises(df.Error) as caught:
        df.mixed_density(EVENTS, sensor=SENSOR, **options)
    assert caught.value.parameter == blamed


def test_the_command_rewords_options_and_never_a_files_name(tmp_path):
    name = "frames: start_us is 5, the option columns.npy"
    np.save(tmp_path / name, EVENTS)
    flags = ("--sensor=20x12", "--time-unit=us", "--bins=2", "--max-gap=1us", "-o", "out.npy")
    said = command("frames", name, name, *flags, cwd=tmp_path).stderr
    assert f"error: {name}: event " in said
    assert "--max-gap is 1 us" in said
