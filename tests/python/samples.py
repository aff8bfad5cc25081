"""Seeded events, and their tensors worked out from the definitions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

SENSOR = (32, 24)
RECORD = np.dtype([("t", "i8"), ("x", "u2"), ("y", "u2"), ("p", "i1")])
Array = NDArray[Any]


def random_events(count: int, seed: int = 0) -> Array:
    random = np.random.default_rng(seed)
    events = np.empty(count, RECORD)
    events["t"] = 1000 + np.cumsum(random.integers(0, 4, count))
    events["x"] = random.integers(0, SENSOR[0], count)
    events["y"] = random.integers(0, SENSOR[1], count)
    events["p"] = random.integers(0, 2, count)
    return events


def columns(events: Array) -> dict[str, Array]:
    return {name: np.ascontiguousarray(events[name]) for name in "txyp"}


def expected_frames(events: Any, window_us: int, sensor: tuple[int, int] = SENSOR) -> Array:
    window = (events["t"] - events["t"][0]) // window_us
    counts = np.zeros((window[-1] + 1, 2, sensor[1], sensor[0]), np.int16)
    np.add.at(counts, (window, (events["p"] > 0).astype(int), events["y"], events["x"]), 1)
    return counts


def expected_voxel_grid(events: Array, bins: int) -> Array:
    elapsed = events["t"] - events["t"][0]
    lower, share = np.divmod((bins - 1) * elapsed, elapsed[-1])
    sign = np.where(events["p"] > 0, 1, -1)
    sums = np.zeros((bins + 1, SENSOR[1], SENSOR[0]), np.int64)
    np.add.at(sums, (lower, events["y"], events["x"]), sign * (elapsed[-1] - share))
    np.add.at(sums, (lower + 1, events["y"], events["x"]), sign * share)
    return (sums[:bins] / elapsed[-1]).astype(np.float32)


def evt2_words(events: Array) -> bytes:
    """Each event after a word with the upper bits of its time."""
    t, x, y, p = (events[name].astype(np.uint32) for name in "txyp")
    return np.stack([8 << 28 | t >> 6, p << 28 | (t & 63) << 22 | x << 11 | y], 1).tobytes()


EVT2_HEADER = b"%% evt 2.0\n%% geometry %dx%d\n%% end\n" % SENSOR
