"""The drop-in's random steps against tonic's: the same draws, or else the same distribution."""

from collections import Counter
from typing import Any

import densefold as df
import densefold.tonic.transforms as T
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import peer
from test_tonic_peer import LAYOUTS, both, sample, sensor

tonic = peer("tonic")
stats = peer("scipy.stats")

pytestmark = pytest.mark.filterwarnings("error::densefold.DataWarning")

SIZE = (12, 9, 2)
#: A test of a distribution fails below this p-value. All are seeded.
UNLIKELY = 1e-3


@pytest.fixture(autouse=True)
def seeded() -> None:
    np.random.seed(0)


def copies(count: int, t: float = 0, x: float = 0, y: float = 0, kind: str = "i8") -> Any:
    """Events that differ only in their `number`."""
    events = np.zeros(count, [*((name, kind) for name in "txy"), ("p", "?"), ("number", "i8")])
    events["t"], events["x"], events["y"], events["number"] = t, x, y, np.arange(count)
    return events


def of_each(name: str, *arguments: Any) -> list[Any]:
    return [getattr(steps, name)(*arguments) for steps in (T, tonic.transforms)]


def assert_same_odds(ours: Any, theirs: Any) -> None:
    """A chi-squared test of two lists of outcomes, with the rare ones pooled."""
    counts = Counter(ours), Counter(theirs)
    table = np.array([[each[key] for key in sorted(counts[0] + counts[1])] for each in counts])
    is_rare = table.sum(axis=0) < 20
    table = np.column_stack([table[:, ~is_rare], table[:, is_rare].sum(axis=1)])
    assert (~is_rare).sum() >= 4
    assert stats.chi2_contingency(table[:, table.any(axis=0)]).pvalue > UNLIKELY


@pytest.mark.parametrize("layout", LAYOUTS)
def test_draws_made_once_a_sample_are_tonics(layout: str) -> None:
    for seed in range(6):
        random = np.random.default_rng([seed, *layout.encode()])
        size = sensor(random)
        events = sample(random, layout, size)
        for name, *arguments in [
            ("DropEventByTime", 0.3),
            ("DropEventByTime", (0.1, 0.8)),
            ("DropEventByArea", size, 0.6),
            ("DropEventByArea", None, 0.4),
            ("RandomDropPixel", 0.05, size),
            ("TimeSkew", (0.9, 1.1)),
            ("TimeSkew", (0.5, 2), (0, 1000)),
        ]:
            assert_array_equal(*both(name, events, *arguments), f"{seed}: {name}{arguments}")


def test_random_pixels_of_frames_are_tonics() -> None:
    frames = np.random.default_rng(0).integers(1, 9, (3, 2, 5, 7))
    assert_array_equal(*both("RandomDropPixel", frames, 0.4))
    assert_array_equal(*both("RandomDropPixel", frames[0], 0.4))


@pytest.mark.parametrize("layout", [each for each in LAYOUTS if "label" not in each])
@pytest.mark.parametrize("n", [0, 700, (10, 3000)])
def test_uniform_noise_is_tonics(layout: str, n: Any) -> None:
    events = sample(np.random.default_rng(0), layout, SIZE)
    results = []
    for step in of_each("UniformNoise", SIZE, n):
        np.random.seed(1)
        results.append(step(events))
    ours, theirs = results
    assert ours.dtype == events.dtype
    assert_array_equal(ours["t"], theirs["t"])
    assert sorted(ours.tolist()) == sorted(theirs.tolist())  # tonic's sort is not stable.


def test_other_fields_of_noise_are_zero() -> None:
    events = copies(2, t=100)
    events["t"][1] = 900
    events["number"] = 5
    with pytest.warns(df.DataWarning, match="other fields"):
        assert T.UniformNoise(SIZE, 50)(events)["number"].tolist() == [5] + [0] * 50 + [5]


def test_event_drop_makes_tonics_choices() -> None:
    events = sample(np.random.default_rng(0), LAYOUTS[0], (40, 40, 2))
    choices = set()
    for seed in range(60):
        results = []
        for step in of_each("EventDrop", (40, 40, 2)):
            np.random.seed(seed)
            results.append(step(events))
        choices.add(choice := np.random.RandomState(seed).randint(4))
        assert len(results[0]) == len(results[1])
        if choice != 3:  # That one drops at random.
            assert_array_equal(*results, strict=True)
    assert choices == {0, 1, 2, 3}


def test_a_range_of_areas_is_kept_to() -> None:
    events = copies(100 * 100)
    events["y"], events["x"] = np.divmod(events["number"], 100)
    drop = T.DropEventByArea((100, 100, 2), (0.2, 0.25))
    with pytest.warns(df.DataWarning, match="area_ratio"):
        dropped = {len(events) - len(drop(events)) for _ in range(60)}
    assert dropped == {side * side for side in range(20, 25)}


@pytest.mark.parametrize("count", [0, 1, 2, 5, 511, 512, 513, 4001])
def test_drop_event_removes_the_rounded_share(count: int) -> None:
    for p in (0, 0.1, 0.25, 0.5, 0.999, 1):
        kept = T.DropEvent(p)(copies(count))["number"]
        assert len(kept) == count - np.floor(p * count + 0.5)
        assert (np.diff(kept) > 0).all()


def test_drop_event_draws_tonics_share() -> None:
    for seed in range(10):
        lengths = []
        for step in of_each("DropEvent", (0.2, 0.7)):
            np.random.seed(seed)
            lengths.append(len(step(copies(1000))))
        assert lengths[0] == lengths[1]


def test_drop_event_drops_each_set_with_tonics_odds() -> None:
    few, many = copies(6), copies(100_000)
    steps = of_each("DropEvent", 0.5)
    assert_same_odds(*([tuple(step(few)["number"]) for _ in range(2000)] for step in steps))
    ours, theirs = (step(many)["number"] for step in steps)
    assert_same_odds(np.diff(ours).tolist(), np.diff(theirs).tolist())
    assert_same_odds((ours // 1000).tolist(), (theirs // 1000).tolist())


@pytest.mark.parametrize(("t", "std", "clips"), [(1000, 3, True), (2, 4, True), (0, 2.5, False)])
def test_whole_times_are_jittered_as_in_tonic(t: int, std: float, clips: bool) -> None:
    events = copies(50_000, t=t)
    ours, theirs = (step(events)["t"].tolist() for step in of_each("TimeJitter", std, clips))
    assert_same_odds(*([*kept, *[-999] * (len(events) - len(kept))] for kept in (ours, theirs)))


def test_float_times_are_jittered_as_in_tonic() -> None:
    events = copies(200_000, t=0.5, kind="f8")
    ours, theirs = (step(events)["t"] - 0.5 for step in of_each("TimeJitter", 0.01))
    assert stats.ks_2samp(ours, theirs).pvalue > UNLIKELY
    assert stats.kstest(ours, stats.norm(0, 0.01).cdf).pvalue > UNLIKELY
    assert abs(np.corrcoef(ours[1:], ours[:-1])[0, 1]) < 4 / np.sqrt(len(ours))
    assert np.abs(ours).max() > 4 * 0.01


@pytest.mark.parametrize(
    ("kind", "at", "arguments"),
    [
        ("i8", (6, 4), (1, 1, 0, False)),
        ("i2", (0, 8), (2, 0.5, -0.7, False)),
        ("i2", (11, 0), (3, 3, 1, True)),
        ("u2", (0, 1), (1, 2, 0, False)),
        ("u2", (0, 8), (1, 2, 0, True)),
        ("i4", (5, 5), (0, 4, 0, True)),
        ("f4", (0, 8), (1, 1, 0.5, True)),
    ],
)
@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
def test_pixels_are_jittered_as_in_tonic(kind: str, at: Any, arguments: Any) -> None:
    events = copies(30_000, 7, *at, kind)
    outcomes = []
    for step in of_each("SpatialJitter", SIZE, *arguments):
        kept = step(events)
        assert kept.dtype == events.dtype and (kept["t"] == 7).all()
        pixels = zip(np.floor(kept["x"]).tolist(), np.floor(kept["y"]).tolist(), strict=True)
        outcomes.append([*pixels, *[(-999, -999)] * (len(events) - len(kept))])
    assert_same_odds(*outcomes)


def test_spatial_jitter_has_its_covariance() -> None:
    moved = T.SpatialJitter(SIZE, 4, 9, -3)(copies(200_000, kind="f8"))
    assert_allclose(np.cov(moved["x"], moved["y"]), [[4, -3], [-3, 9]], atol=0.1)


@pytest.mark.parametrize(
    "step", [T.DropEvent(0.5), T.TimeJitter(50), T.SpatialJitter(SIZE)], ids=repr
)
def test_noise_follows_the_seed(step: Any) -> None:
    events = copies(500, 1000, 5, 5)
    first, second = step(events), step(events)
    np.random.seed(0)
    assert_array_equal(step(events), first)
    assert first.tolist() != second.tolist()


@pytest.mark.parametrize("kind", ["i8", "i4", "u4", "f4", "f8", ">i8"])
@pytest.mark.parametrize("std", [0, 3, 300, 30_000, 1e7])
def test_sorting_after_a_jitter_is_stable(kind: str, std: float) -> None:
    for count in (1, 1000, 1025, 7777):
        events = copies(count, kind=kind)
        events["t"] = np.arange(count) // 2 + (10**8 if kind == "u4" else 0)
        results = []
        for sorts in (False, True):
            np.random.seed(count)
            results.append(T.TimeJitter(std, False, sorts)(events))
        assert_array_equal(results[1], results[0][np.argsort(results[0]["t"], kind="stable")])


def test_an_unsigned_time_does_not_wrap() -> None:
    events = copies(1000, kind="u8")
    with pytest.warns(df.DataWarning, match="wraps a time"):
        clipped = T.TimeJitter(100)(events)["t"]
    with pytest.warns(df.DataWarning, match="wraps a time"):
        held = T.TimeJitter(100, clip_negative=False)(events)["t"]
    assert 400 < len(clipped) < 600 and 400 < (held == 0).sum() < 600
    assert max(clipped.max(), held.max()) < 600


@pytest.mark.parametrize("factor", [3, 3.0])
def test_a_time_past_its_type_saturates(factor: float) -> None:
    with pytest.warns(df.DataWarning, match="wraps a time"):
        assert T.TimeSkew(factor)(copies(1, 2**30, kind="i4"))["t"] == 2**31 - 1
    with pytest.warns(df.DataWarning, match="wraps a time"):
        assert T.TimeSkew(factor)(copies(1, 2**62))["t"] >= 2**63 - 2


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (T.DropEvent(1.5), "p is 1.5"),
        (T.DropEvent((0.1, -0.2)), "p is -0.2"),
        (T.DropEvent(np.nan), "p is nan"),
        (T.DropEvent("half"), "p is 'half'"),
        (T.DropEvent((0.1, 0.2, 0.3)), "p is .*two numbers"),
        (T.DropEventByTime(1.0), "duration_ratio is 1.0"),
        (T.DropEventByArea(SIZE, (0.1, 2)), "area_ratio is 2"),
        (T.DropEventByArea((12, 0, 2)), r"sensor_size\[1\] is 0"),
        (T.EventDrop((-1, 9, 2)), r"sensor_size\[0\] is -1"),
        (T.RandomDropPixel(2, SIZE), "p is 2"),
        (T.SpatialJitter(SIZE, var_y=-1), "var_y is -1"),
        (T.SpatialJitter(SIZE, sigma_xy=2), "sigma_xy is 2"),
        (T.SpatialJitter(None, clip_outliers=True), "sensor_size is None"),
        (T.TimeJitter(-1), "std is -1"),
        (T.TimeJitter(np.inf), "std is inf"),
        (T.TimeSkew(np.nan), "coefficient is nan"),
        (T.TimeSkew(1, (0, np.inf)), "offset is inf"),
        (T.UniformNoise(SIZE, -1), "n is -1"),
        (T.UniformNoise(SIZE, 2.5), "n is 2.5"),
        (T.UniformNoise((12, 9), 1), "sensor_size"),
        (T.UniformNoise(None, 1), "sensor_size is None"),
    ],
)
def test_a_wrong_argument_is_named(step: Any, message: str) -> None:
    with pytest.raises(df.ArgumentError, match=message):
        step(copies(3))
