"""Events for the workloads: from a user's recording, or generated."""

import functools
import sys
from pathlib import Path
from typing import Any

import numpy as np

# Packed records of 13 bytes, and the wide ones of tonic's N-MNIST.
STREAM_RECORD = np.dtype([("x", "i2"), ("y", "i2"), ("t", "i8"), ("p", "i1")])
SAMPLE_RECORD = np.dtype([(name, "i8") for name in "xytp"])

Source = tuple[Any, int, int, str]
"""Records, width, height, and where they came from."""


def generated_scene(count: int, width: int, height: int, span_us: int) -> dict[str, Any]:
    """The rims of 12 drifting discs, ON ahead and OFF behind, and 5% noise."""
    random = np.random.default_rng(1)
    t: Any = np.arange(count) * span_us // count
    disc = random.integers(12, size=count, dtype=np.int8)
    start_x, start_y, speed, radius = random.random((4, 12), np.float32)
    angle = 2 * np.pi * random.random(count, np.float32)
    rim = height * (0.03 + 0.15 * radius[disc]) + random.standard_normal(count, np.float32)
    drift = (0.1 + speed[disc]) * (t / span_us).astype(np.float32)
    x = (width * (start_x[disc] + drift) + rim * np.cos(angle)).astype(np.int32) % width
    y = (height * start_y[disc] + rim * np.sin(angle)).astype(np.int32) % height
    noise = random.integers(count, size=count // 20)
    x[noise], y[noise] = random.integers((width, height), size=(len(noise), 2)).T
    return {"t": t, "x": x, "y": y, "p": np.cos(angle) > 0}


def read_recording(path: Path) -> tuple[dict[str, Any], int, int]:
    """Without what peers would each treat in their own way: stray events, and steps back."""
    try:
        import densefold
    except ImportError as failure:
        sys.exit(f"bench/peers: reading {path} needs densefold: {failure}")

    try:
        events = densefold.read(path)
    except (ValueError, OSError) as failure:
        sys.exit(f"bench/peers: {failure}")
    t, x, y, p = (events[name].astype(np.int64) for name in "txyp")
    if len(t) == 0:
        sys.exit(f"bench/peers: {path} has no events")
    width, height = events.sensor or (int(x.max()) + 1, int(y.max()) + 1)
    columns = {"t": np.maximum.accumulate(t), "x": x, "y": y, "p": p > 0}
    inside = (x < width) & (y < height)
    return {name: column[inside] for name, column in columns.items()}, width, height


def repeated(columns: dict[str, Any], count: int, width: int) -> dict[str, Any]:
    """End to end, each lap one column further right."""
    t = columns["t"]
    lap: Any = np.arange(count) // len(t)
    laps: dict[str, Any] = {name: np.resize(column, count) for name, column in columns.items()}
    return laps | {"t": laps["t"] + lap * (t[-1] - t[0] + 1), "x": (laps["x"] + lap) % width}


def to_records(columns: dict[str, Any], record: Any) -> Any:
    records = np.empty(len(columns["t"]), record)
    for name, column in columns.items():
        records[name] = column
    return records


@functools.cache
def stream(recording: Path | None, count: int) -> Source:
    if recording is None:
        columns = generated_scene(count, 1280, 720, span_us=max(count // 25, 1000))
        return to_records(columns, STREAM_RECORD), 1280, 720, "a generated scene"
    columns, width, height = read_recording(recording)
    origin = recording.name + (", repeated" if count > len(columns["t"]) else "")
    return to_records(repeated(columns, count, width), STREAM_RECORD), width, height, origin


def sample(recording: Path | None) -> Source:
    if recording is None:
        columns = generated_scene(4000, 34, 34, span_us=310_000)
        return to_records(columns, SAMPLE_RECORD), 34, 34, "a generated scene"
    columns, width, height = read_recording(recording)
    return to_records(columns, SAMPLE_RECORD), width, height, recording.name
