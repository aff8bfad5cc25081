"""The calls that give events back."""

import pickle
from pathlib import Path
from typing import Any

import densefold as df
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import EVT2_HEADER, RECORD, SENSOR, Array, evt2_words, random_events

pytestmark = pytest.mark.filterwarnings("error::densefold.DataWarning")
EVENTS = random_events(5000)
CROP = df.Transform(SENSOR).crop((4, 0), (10, 24))


def records(*parts: df.Events) -> Array:
    rows = [np.rec.fromarrays([part[name] for name in "txyp"], RECORD) for part in parts]
    return np.concatenate(rows).view(RECORD)


def has_recent(offsets: list[tuple[int, int]], max_age_us: int) -> Array:
    latest: dict[tuple[int, int], float] = {}
    found = []
    for t, x, y, _ in EVENTS.tolist():
        ages = (t - latest.get((x + dx, y + dy), -np.inf) for dx, dy in offsets)
        found.append(min(ages) <= max_age_us)
        latest[x, y] = t
    return np.array(found)


def cropped(events: Array) -> Array:
    kept = events[(events["x"] >= 4) & (events["x"] < 14)]
    kept["x"] -= 4
    return kept


DENOISED = EVENTS[has_recent([(-1, 0), (1, 0), (0, -1), (0, 1)], 99)]
CASES = [
    ({"denoise_us": 100, "transform": CROP}, cropped(DENOISED), (10, 24)),
    ({"refractory_us": 500, "sensor": SENSOR}, EVENTS[~has_recent([(0, 0)], 500)], SENSOR),
    ({"start_us": 2000, "end_us": 3001}, EVENTS[abs(EVENTS["t"] - 2500) <= 500], None),
]


@pytest.mark.parametrize(("options", "expected", "sensor"), CASES)
def test_whole_in_chunks_and_from_a_file(
    options: Any, expected: Array, sensor: Any, tmp_path: Path
) -> None:
    for events in (EVENTS, EVENTS.astype(RECORD.newbyteorder())):
        kept = pickle.loads(pickle.dumps(df.filter(events, **options)))
        assert_array_equal(records(kept), expected)
        assert (kept.sensor, kept.x.dtype) == (sensor, np.uint16)

    chunks = df.ChunkFilter(**options)
    for _ in ("fresh", "reset"):
        parts = [chunks.push(part) for part in np.split(EVENTS, [0, 1, 700, 700, 3000])]
        assert_array_equal(records(*parts), expected)
        assert {part.sensor for part in parts} == {sensor}
        chunks.reset()

    path = tmp_path / "events.raw"
    path.write_bytes(EVT2_HEADER + evt2_words(EVENTS))
    assert_array_equal(records(*df.open(path).chunks()), EVENTS)
    assert_array_equal(records(df.filter(df.open(path), **options)), expected)


def test_reversing_and_scaling_time(tmp_path: Path) -> None:
    events = df.Events([10, 15, 40], [0, 1, 2], [0, 0, 0], [1, -1, 1], sensor=(3, 1))
    flip = df.Transform((3, 1)).flip_polarity()
    kept = df.filter(
        events, reverse_time=True, time_factor=0.5, transform=flip, off_is_negative=True
    )
    assert records(kept).tolist() == [(0, 2, 0, -1), (12, 1, 0, 1), (15, 0, 0, -1)]

    path = tmp_path / "events.raw"
    path.write_bytes(EVT2_HEADER + evt2_words(EVENTS))
    assert_array_equal(df.filter(df.open(path), reverse_time=True).x, EVENTS["x"][::-1])
    with pytest.raises(df.ArgumentError, match="reverse_time"):
        df.ChunkFilter(reverse_time=True)


def test_the_sensor_follows_into_a_tensor() -> None:
    events = df.Events([0], [1], [1], [1], sensor=(4, 4))
    kept = df.filter(events, transform=df.Transform((4, 4)).center_crop((2, 2)))
    assert df.frames(kept, bins=1).tolist() == [[[[0, 0], [0, 0]], [[1, 0], [0, 0]]]]


def test_hot_pixels() -> None:
    rows = [(0, 0, 0, 1), *((t, 2, 1, 1) for t in range(1, 10)), (1_000_000, 1, 0, 1)]
    events = np.array(rows, RECORD)
    hot = df.find_hot_pixels(events, sensor=(3, 2), max_rate_hz=5)
    assert hot.tolist() == [[2, 1]]
    assert df.filter(events, transform=df.Transform((3, 2)).drop(hot)).x.tolist() == [0, 1]
    assert df.find_hot_pixels(events, sensor=(3, 2), max_rate_hz=9).shape == (0, 2)


def test_dropped_events_are_counted() -> None:
    outside = np.count_nonzero(EVENTS["x"] >= 30)
    with pytest.warns(df.DataWarning, match="filter: dropped events outside the 30x24"):
        assert len(df.filter(EVENTS, sensor=(30, 24))) == len(EVENTS) - outside
    chunks = df.ChunkFilter(sensor=(30, 24))
    with pytest.warns(df.DataWarning, match="dropped events"):
        chunks.push(EVENTS[:1000])
    chunks.push(EVENTS[1000:])
    assert chunks.report().outside_sensor == outside and df.last_report() == chunks.report()


def test_mistakes_are_named() -> None:
    with pytest.raises(df.ArgumentError, match="give sensor="):
        df.filter(EVENTS, denoise_us=10)
    with pytest.raises(TypeError, match=r"filter.*'dtype'"):
        df.filter(EVENTS, dtype="int8")  # type: ignore[call-arg]
    with pytest.raises(TypeError, match=r"find_hot_pixels.*'transform'"):
        df.find_hot_pixels(EVENTS, max_rate_hz=1, transform=CROP)  # type: ignore[call-arg]
