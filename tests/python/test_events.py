"""The representations, on every form of events."""

import datetime
import functools
import pickle
import tracemalloc
import warnings
from collections.abc import Callable
from typing import Any

import densefold as df
import numpy as np
import pytest
from densefold import _source
from numpy.testing import assert_allclose, assert_array_equal
from samples import RECORD, SENSOR, Array, columns, expected_frames, expected_voxel_grid
from samples import random_events as make_events
from support import peer, random_events

pytestmark = pytest.mark.filterwarnings("error::densefold.DataWarning")
EVENTS = make_events(5000)
frames = functools.partial(df.frames, sensor=SENSOR, window_us=2000)


def report() -> df.Report:
    latest = df.last_report()
    assert latest is not None
    return latest


def like_evlib(events: Array, unit: str = "us") -> Any:
    polars = peer("polars")
    return polars.DataFrame(
        {
            "x": events["x"].astype(np.int16),
            "y": events["y"].astype(np.int16),
            "t": events["t"].astype("m8[us]").astype(f"m8[{unit}]"),
            "polarity": events["p"] * 2 - 1,
        }
    )


def in_chunks(events: Array) -> Any:
    parts = [like_evlib(part) for part in np.array_split(events, 7)]
    return peer("polars").concat(parts, rechunk=False)


def sliced_arrow(events: Array) -> Any:
    """Chunks that differ by column and start inside their buffers, and bools as bits."""
    arrow = peer("pyarrow")
    padded = columns(np.concatenate([events[:3], events]))
    padded["p"] = padded["p"] > 0
    table = {
        name: arrow.chunked_array(np.array_split(padded[name], i + 2))
        for i, name in enumerate("txyp")
    }
    return arrow.table({**table, "label": arrow.nulls(len(events) + 3, arrow.string())}).slice(3)


def with_fields(t: str, x: str, y: str, p: str, align: bool = False) -> Callable[[Array], Array]:
    dtype = np.dtype([("x", x), ("y", y), ("p", p), ("t", t)], align=align)
    return lambda events: events[["x", "y", "p", "t"]].astype(dtype)


FORMS: dict[str, Callable[[Array], Any]] = {
    "packed": lambda events: events,
    "aligned": with_fields("u8", "u2", "u2", "?", align=True),
    "big-endian": with_fields(">i8", ">i4", ">u2", ">i2"),
    "timedelta": with_fields("m8[us]", "i8", "i8", "i8"),
    "reversed": lambda events: events[::-1].copy()[::-1],
    "read-only": lambda events: np.frombuffer(events.tobytes(), RECORD),
    "nothing masked": np.ma.array,
    "dict": columns,
    "Events": lambda events: df.Events(*columns(events).values()),
    "torch": lambda events: {k: peer("torch").from_numpy(v) for k, v in columns(events).items()},
    "polars": like_evlib,
    "polars in ns": lambda events: like_evlib(events, "ns"),
    "polars lazy": lambda events: like_evlib(events).lazy(),
    "polars in chunks": in_chunks,
    "arrow": lambda events: like_evlib(events).to_arrow(),
    "arrow sliced": sliced_arrow,
    "arrow arrays": lambda events: {
        k: peer("pyarrow").array(v) for k, v in columns(events).items()
    },
}


@pytest.mark.parametrize("block_events", [701, 1 << 19])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_definition(
    form: str, block_events: int, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(_source, "BLOCK_EVENTS", block_events)
    events = FORMS[form](EVENTS)
    expected = expected_frames(EVENTS, 2000)
    assert_array_equal(frames(events), expected, strict=True)
    start = int(EVENTS["t"][0])
    assert report().windows[1] == (start + 2000, start + 4000)
    assert_array_equal(frames(events, out=np.ones(expected.shape, np.uint8)), expected)
    grid = df.voxel_grid(events, sensor=SENSOR, bins=5)
    assert_array_equal(grid, expected_voxel_grid(EVENTS, 5), strict=True)
    assert_array_equal(frames(FORMS[form](EVENTS[:21])), expected_frames(EVENTS[:21], 2000))


@pytest.mark.parametrize("form", ["packed", "big-endian", "polars in ns", "polars in chunks"])
def test_no_events_give_zeros(form: str) -> None:
    assert_array_equal(frames(FORMS[form](EVENTS[:0])), np.zeros((1, 2, 24, 32)))


@pytest.mark.parametrize("form", ["packed", "polars", "polars in ns", "arrow sliced"])
def test_the_whole_is_not_copied(form: str, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(_source, "BLOCK_EVENTS", 1 << 13)
    events = FORMS[form](make_events(400_000))
    tracemalloc.start()
    df.frames(events, sensor=SENSOR, bins=2)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 400_000  # Less than even the narrowest column.


def test_the_worked_examples() -> None:
    events = df.Events([0, 10, 20], [0, 1, 1], None, [1, 1, 0], sensor=(2, 1))
    assert df.frames(events, count=2, merge_polarities=True).tolist() == [[[[1, 1]]], [[[0, 1]]]]
    surfaces = df.time_surface(events, window_us=10, tau_us=10)
    assert_allclose(surfaces[:, 1, 0, 0], np.exp([-1, -2, -3]), atol=2e-7)
    tonics = df.voxel_grid(events, bins=2, convention="tonic")
    assert (tonics.dtype, tonics.tolist()) == (np.float64, [[[[1, 0]]], [[[0, 1]]]])


def test_units_of_time() -> None:
    def at(times: list[int], dtype: str) -> Any:
        return {"t": np.array(times, dtype), "x": [0, 0], "y": [0, 0], "p": [1, 1]}

    df.frames(at([1, 3], "m8[ms]"), sensor=(1, 1), bins=1)
    assert report().windows == [(1000, 3001)]
    with pytest.warns(df.DataWarning, match="rounded times down"):
        frames(at([1000, 2999], "M8[ns]"))
    with pytest.raises(df.DataError, match=r"2\^61"):
        frames(at([0, 1 << 50], "m8[s]"))
    with pytest.raises(df.ArgumentError, match="From seconds"):
        frames(at([0, 1], "f8"))


def test_nulls_are_refused() -> None:
    table = like_evlib(EVENTS[:10])
    table[3, "x"] = None
    for events in (table, table.to_arrow()):
        with pytest.raises(df.DataError, match="x has 1 null"):
            frames(events)
        assert frames(events[4:]).sum() == 6


@pytest.mark.parametrize(
    ("events", "options", "error", "message"),
    [
        (np.zeros((5, 4), int), {}, TypeError, "which column is which"),
        ("street.raw", {"sensor": None}, TypeError, "are a str.*densefold.open"),
        (None, {"sensor": None}, TypeError, "are a NoneType"),
        (EVENTS[["t", "x", "p"]], {}, df.ArgumentError, "no column y.*height is 24"),
        (np.ma.array(EVENTS, mask=np.arange(5000) < 2), {}, df.DataError, "t has 2 masked values"),
        (
            {**columns(EVENTS), "y": np.ma.masked_equal(EVENTS["y"], 3)},
            {},
            df.DataError,
            "y has .* masked",
        ),
        (EVENTS, {"backend": "noop"}, df.ArgumentError, "computes nothing"),
        (EVENTS, {"backend": ["cpu"]}, TypeError, "expected a name"),
        ({"t": [0], "x": [0], "Y": [0], "p": [0]}, {}, df.ArgumentError, "no column y"),
        ({**columns(EVENTS), "p": EVENTS["p"][1:]}, {}, df.ArgumentError, "differ in length"),
        (tuple(columns(EVENTS).values()), {}, TypeError, "which column is which"),
        (df.Events([0, 1], [0], [0], [0]), {}, df.ArgumentError, "differ in length"),
        (EVENTS.reshape(2, -1), {}, df.ArgumentError, "one axis"),
        (EVENTS, {"sensor": None}, df.ArgumentError, "give sensor="),
        (EVENTS, {"sensor": (32, 24, 2)}, df.ArgumentError, "give sensor="),
        (EVENTS, {"windw_us": 1}, TypeError, "frames.*'windw_us'"),
        (EVENTS, {"bins": 2}, df.ArgumentError, "exactly one"),
        (EVENTS, {"convention": "x"}, df.ArgumentError, '"tonic"'),
        (EVENTS, {"backend": "tpu"}, df.ArgumentError, "unknown backend"),
        (EVENTS, {"backend": "cuda:99"}, df.BackendError, "unavailable"),
        (EVENTS, {"backend": df.Backend(max_output_bytes=9)}, df.LimitError, "max_output_bytes"),
        (EVENTS, {"out": np.zeros((4, 2, 24, 33))}, df.ArgumentError, "shape"),
        (EVENTS, {"out": np.zeros((4, 2, 24, 32), order="F")}, df.ArgumentError, "contiguous"),
        (EVENTS, {"out": np.frombuffer(bytes(8))}, df.ArgumentError, "writable"),
        (EVENTS, {"out": np.zeros((4, 2, 24, 32)), "dtype": "i2"}, df.ArgumentError, "int16"),
        (EVENTS, {"sensor": (8, 8), "outside_sensor": "error"}, df.DataError, "outside the 8x8"),
    ],
)
def test_mistakes_are_named(events: Any, options: Any, error: Any, message: str) -> None:
    with pytest.raises(error, match=message) as caught:
        frames(events, **options)
    assert type(pickle.loads(pickle.dumps(caught.value))) is error


def test_options_take_any_type_that_fits() -> None:
    plain = {"overlap": 500, "start_us": 2000, "end_us": 7000, "max_gap_us": 1000}
    others = {
        "window_us": np.timedelta64(2_000_000, "ns"),
        "overlap": datetime.timedelta(microseconds=500),
        "start_us": np.datetime64(2, "ms"),
        "end_us": 7e3,
        "max_gap_us": np.array(1, "m8[ms]"),
        "max_backstep_us": np.float32(1e4),
        "sensor": np.array(SENSOR, float),
        "keep_partial": 0,
        "merge_polarities": np.True_,
        "backend": df.Backend(threads=2.0, max_output_bytes=1e9),  # type: ignore[arg-type]
    }
    expected = frames(EVENTS, **plain, keep_partial=False, merge_polarities=True)
    assert_array_equal(frames(EVENTS, **others), expected, strict=True)
    assert report().windows[:2] == [(2000, 4000), (3500, 5500)]

    surfaces = functools.partial(df.time_surface, EVENTS, sensor=SENSOR)
    tau = np.timedelta64(1500, "ns")
    assert_array_equal(surfaces(bins=np.float64(3), tau_us=tau), surfaces(bins=3, tau_us=1.5))
    events = df.Events(*columns(EVENTS).values(), sensor=list(SENSOR))  # type: ignore[arg-type,misc]
    grids = df.batch(df.voxel_grid, events, offsets=np.array([0, 5e3]), bins=3.0)
    assert_array_equal(grids, [expected_voxel_grid(EVENTS, 3)])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("bins", 2.5),
        ("bins", np.timedelta64(3, "ns")),
        ("count", "3"),
        ("count_bins", float("inf")),
        ("window_us", np.timedelta64(1, "M")),
        ("window_us", np.timedelta64("NaT", "us")),
        ("window_us", 10**400),
        ("overlap", None),
        ("start_us", np.timedelta64(1500, "ns")),
        ("end_us", 1 << 63),
        ("max_backstep_us", float("nan")),
        ("max_gap_us", np.arange(2)),
        ("keep_partial", 2),
        ("merge_polarities", "no"),
        ("sensor", (32.5, 24)),
        ("sensor", (1 << 40, 24)),
        ("time_jump", None),
        ("convention", 1),
    ],
    ids=lambda each: str(each)[:20],
)
def test_an_option_that_does_not_fit_is_named(name: str, value: Any) -> None:
    with pytest.raises(df.ArgumentError, match=rf"^(the )?{name}('s width)? is"):
        frames(EVENTS, **{name: value})


def test_every_way_in_refuses_alike(monkeypatch: pytest.MonkeyPatch) -> None:
    for events, message in (
        (EVENTS[["t", "x", "p"]], "no column y"),
        (np.ma.array(EVENTS, mask=True), "masked"),
    ):
        with pytest.raises(df.Error, match=f"sample 1: .*{message}"):
            df.batch(frames, [EVENTS, events])
        with pytest.raises(df.Error, match=message):
            df.Stream(frames).push(events)
    with pytest.raises(TypeError, match=r"functools\.partial"):
        df.batch(lambda events: frames(events) / 2, [EVENTS])
    with pytest.raises(TypeError, match=r"densefold\.open"):
        df.batch(df.frames, ["a.raw"], bins=1)
    monkeypatch.setenv("DENSEFOLD_BACKEND", "noop")
    with pytest.raises(df.ArgumentError, match="computes nothing"):
        df.Stream(frames)


def test_events_are_selected_only_along_their_axis() -> None:
    events = df.Events(*columns(EVENTS).values())
    assert_array_equal(events[[3, 1]].t, EVENTS["t"][[3, 1]])
    assert len(events[events.p > 0]) == EVENTS["p"].sum()
    for which in (0, np.int64(0), None):
        with pytest.raises(TypeError, match="one event is"):
            events[which]


def test_repairs_warn_the_caller_and_are_counted() -> None:
    events = df.Events([0, 50_000, 49_999, 5], [0, 99, 0, 0], [0, 0, 0, 0], [1, 1, 2, 1])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert frames(events, time_jump="drop").sum() == 2
    assert [" ".join(str(each.message).split()[1:4]) for each in caught] == [
        "dropped events outside",
        "read a polarity",
        "dropped events that",
    ]
    assert {(each.category, each.filename) for each in caught} == {(df.DataWarning, __file__)}
    assert (report().outside_sensor, report().time_reordered, report().time_dropped) == (1, 1, 1)


def test_torch_shares_results_and_lends_outputs() -> None:
    torch = peer("torch")
    made = frames(EVENTS, dtype=torch.float32)
    assert torch.from_dlpack(made).data_ptr() == made.ctypes.data
    out = torch.ones(made.shape)
    assert frames(EVENTS, out=out) is out and report().allocations == 0
    assert_array_equal(out.numpy(), made, strict=True)


def test_each_sample_may_have_its_own_span_and_transform_and_time_may_come_first() -> None:
    samples = np.split(EVENTS, [2000, 4000])
    starts = np.array([each["t"][100] for each in samples])
    whole = df.Transform(SENSOR)
    own: dict[str, Any] = {
        "start_us": starts,
        "end_us": [int(each) + 600 for each in starts],
        "transform": [whole, whole.flip_left_right(), whole.flip_polarity()],
    }
    alone = [
        df.frames(each, bins=2, sensor=SENSOR, start_us=start, end_us=start + 600)
        for each, start in zip(samples, starts, strict=True)
    ]
    expected = np.stack([alone[0], alone[1][..., ::-1], alone[2][:, ::-1]])
    assert_array_equal(df.batch(df.frames, samples, bins=2, **own), expected, strict=True)
    by_time = df.batch(df.frames, samples, bins=2, time_first=True, **own)
    assert_array_equal(by_time, expected.swapaxes(0, 1), strict=True)
    for wrong, cause in [([0, 1], "2 values"), ([], "lacks"), ([0, 0, 0.5], "sample 2")]:
        with pytest.raises(df.ArgumentError, match=cause):
            df.batch(df.frames, samples, bins=2, **own | {"start_us": wrong})


@pytest.mark.parametrize("threads", [1, 3])
def test_a_batch_is_its_samples_padded(threads: int) -> None:
    offsets = [0, 2000, 2000, 2100, 4000, 5000]
    samples = np.split(EVENTS, offsets[1:-1])
    expected = np.zeros((5, 2, 2, 24, 32), np.int16)
    for i in (0, 2, 3, 4):
        own = expected_frames(samples[i], 2000)
        expected[i, : len(own)] = own
    batch = functools.partial(df.batch, frames, backend=df.Backend(threads=threads))
    assert_array_equal(batch(samples), expected, strict=True)
    assert [len(each.windows) for each in report().samples] == [2, 1, 1, 2, 1]
    assert_array_equal(batch(map(like_evlib, samples)), expected)
    assert_array_equal(batch(EVENTS, offsets=offsets, out=np.ones(expected.shape)), expected)

    with pytest.raises(df.ArgumentError, match="offsets must rise"):
        batch(EVENTS, offsets=[0, 10])
    with pytest.raises(TypeError, match="list of samples"):
        batch(EVENTS)
    samples[3] = samples[3].copy()
    samples[3]["x"][5] = 99
    with pytest.warns(df.DataWarning, match="dropped events"):
        batch(samples)
    with pytest.raises(df.DataError, match="sample 3: frames: event 5"):
        batch(samples, outside_sensor="error")


def test_an_epoch_of_awkward_samples_warns_once() -> None:
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("default")
        for count in range(100, 110):
            df.frames(random_events(count, (40, 40)), sensor=(32, 32), bins=2)
    assert len(seen) == 1


def test_pandas_nulls_are_refused_and_zones_are_read() -> None:
    pd = peer("pandas")
    times = pd.to_datetime([0, 5, 10], unit="us", utc=True).tz_convert("Etc/GMT-2")
    table = pd.DataFrame({"t": times, "x": pd.array([1, None, 2], "Int64"), "y": 0, "p": 1})
    with pytest.raises(df.DataError, match="x has a null, in row 1"):
        df.voxel_grid(table, sensor=(4, 1), bins=2)
    df.frames(table.dropna(), sensor=(4, 1), bins=1)
    assert df.last_report().windows == [(0, 11)]


def test_only_scale_may_enlarge() -> None:
    start = df.Transform((4, 4))
    for enlarge in (lambda: start.downsample_to((5, 4)), lambda: start.downsample(1.5)):
        with pytest.raises(df.ArgumentError, match="downsample"):
            enlarge()
    assert start.scale(2).output_size == (7, 7)
    stored = df.Transform((4, 4))
    stored.__setstate__((("downsample_to", ((8, 8),)),))
    assert stored.output_size == (8, 8)


def test_hats_does_not_depend_on_the_type_of_coordinates() -> None:
    unsigned = random_events(2000, (30, 30), 100_000)
    signed = unsigned.astype([(name, "i8") for name in "txyp"])
    options = {"sensor": (30, 30), "max_age_us": 10**5, "tau_us": 10**5, "convention": "tonic"}
    np.testing.assert_array_equal(df.hats(unsigned, **options), df.hats(signed, **options))
