"""Times reading ROS bags beside importRosbag, eventcv and RAW, and measures the memory it takes.

python3 -m venv /tmp/bags && /tmp/bags/bin/pip install . 'numpy<2' rosbags importRosbag eventcv
/tmp/bags/bin/python bench/bags.py RECORDING     # importRosbag 1.0.4 fails with NumPy 2
"""

import contextlib
import io
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import densefold as df
import eventcv
import numpy as np
from importRosbag.importRosbag import importRosbag
from rosbags import rosbag1, rosbag2

EVENTS = 5_000_000
UNIX_US = 1_600_000_000_000_000
TOPIC = "/davis/left/events"
PACKET_BYTES = 32_000
Messages = Iterator[tuple[int, bytes]]


def repeated(path: str, count: int) -> Any:
    """The recording, end to end, as records."""
    one = np.asarray(df.read(path))
    events = np.resize(one, count)
    events["t"] += np.arange(count) // len(one) * (np.ptp(one["t"]) + 1) - one["t"].min()
    return events


def event_arrays(events: Any, size: int) -> Messages:
    """dvs_msgs/EventArray, for ROS 1."""
    packed = np.zeros(
        len(events), [("x", "u2"), ("y", "u2"), ("s", "u4"), ("ns", "u4"), ("p", "?")]
    )
    seconds, rest_us = np.divmod(events["t"] + UNIX_US, 10**6)
    packed["s"], packed["ns"] = seconds, rest_us * 1000
    for name in "xyp":
        packed[name] = events[name]
    for part in np.split(packed, range(size, len(packed), size)):
        header = struct.pack("<7I", 0, 0, 0, 0, 720, 1280, len(part))
        yield int(part["s"][-1]) * 10**9 + int(part["ns"][-1]), header + part.tobytes()


def event_packets(raw: Path, is_ros1: bool) -> Messages:
    """event_camera_msgs/EventPacket, with the file's words."""
    words = raw.read_bytes().partition(b"% end\n")[2]
    if is_ros1:
        header = struct.pack("<6I2QI4s?", 0, 0, 0, 0, 720, 1280, 0, 0, 4, b"evt3", False)
    else:
        fields = 0, 0, 1, 720, 1280, 0, 0, 5, b"evt3", False
        header = b"\0\1\0\0" + struct.pack("<3I4x2I2QI5s?2x", *fields)
    for at in range(0, len(words), PACKET_BYTES):
        part = words[at : at + PACKET_BYTES]
        yield at, header + struct.pack("<I", len(part)) + part


def write_bag(path: Path, name: str, messages: Messages) -> Path:
    """The end of `path` chooses the container, or the compression of a ROS 1 bag."""
    kind = path.stem.split("-")[-1].upper()
    if kind in ("MCAP", "SQLITE3"):
        writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[kind])
        digest = {"rihs01": "RIHS01_" + "0" * 64}
    else:
        writer, digest = rosbag1.Writer(path), {"md5sum": "5e8beee5a6c107e504c2e78903c224b8"}
        if kind in ("BZ2", "LZ4"):
            writer.set_compression(writer.CompressionFormat[kind])
    with writer:
        connection = writer.add_connection(TOPIC, name, msgdef="uint8 unused", **digest)
        for logged_ns, data in messages:
            writer.write(connection, logged_ns, data)
    return path


def with_import_rosbag(path: Path) -> Any:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        return importRosbag(str(path), disable_bar=True)[TOPIC]


def least_ms(calls: Mapping[str, Callable[[], object]], rounds: int = 7) -> dict[str, float]:
    """They take turns, so that all meet the same noise."""
    least = dict.fromkeys(calls, float("inf"))
    for _ in range(rounds):
        for name, call in calls.items():
            start = time.perf_counter()
            call()
            least[name] = min(least[name], 1e3 * (time.perf_counter() - start))
    return least


def check(found: Any, events: Any, origin_us: int = 0) -> None:
    expected = {name: events[name] for name in "xyp"} | {"t": events["t"] + origin_us}
    if not all(np.array_equal(found[name], values) for name, values in expected.items()):
        sys.exit("densefold read other events than were written")


def compare_with_peers(path: Path, events: Any, size: int) -> None:
    write_bag(path, "dvs_msgs/msg/EventArray", event_arrays(events, size))
    check(df.read(path), events, UNIX_US)
    calls = {"densefold": partial(df.read, path), "eventcv": partial(eventcv.load, str(path))}
    if "plain" in path.name:
        calls["importRosbag"] = partial(with_import_rosbag, path)
        if not np.array_equal(with_import_rosbag(path)["x"], events["x"]):
            sys.exit("importRosbag read other events than were written")
        calls["the file's bytes alone"] = partial(np.fromfile, path, np.uint8)
    if len(calls["eventcv"]()) != len(events):
        sys.exit("eventcv read another number of events than were written")
    times = least_ms(calls, 2 if "bz2" in path.name else 7)
    shown = (f"{name} {ms:.1f} ms ({ms / times['densefold']:.1f}x)" for name, ms in times.items())
    print(f"dvs_msgs, {path.stem}, {size:,} events a message:", ", ".join(shown))


def evt3_files(folder: Path, events: Any) -> list[Path]:
    raw = folder / f"{len(events)}-words.raw"
    df.write(raw, events, sensor=(1280, 720))
    name = "event_camera_msgs/msg/EventPacket"
    return [raw] + [
        write_bag(folder / f"{len(events)}-{kind}", name, event_packets(raw, kind == "ros1.bag"))
        for kind in ("ros1.bag", "mcap", "sqlite3")
    ]


def peak_mb(path: Path) -> float:
    command = ["time", "--format=%M", "densefold", "info", str(path)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return int(done.stderr.split()[-1]) / 1000


def main(recording: str, folder: Path) -> None:
    events, more = repeated(recording, EVENTS), repeated(recording, 10 * EVENTS)
    for size in (100, 1000):
        compare_with_peers(folder / f"{size}-plain.bag", events, size)
    for kind in ("plain", "lz4", "bz2"):
        compare_with_peers(folder / f"large-{kind}.bag", events, 30_000)

    paths = evt3_files(folder, events)
    for path in paths:
        check(df.read(path), events)
    times = least_ms({path.name: partial(df.read, path) for path in paths}, 15)
    for name, ms in times.items():
        print(f"EVT3, {name}: {ms:.1f} ms, {ms / times[paths[0].name]:.2f} times RAW's")

    longer = write_bag(folder / "b-lz4.bag", "dvs_msgs/msg/EventArray", event_arrays(more, 30_000))
    pairs = zip(
        [folder / "large-lz4.bag", *paths], [longer, *evt3_files(folder, more)], strict=True
    )
    for short, long in pairs:
        print(f"Memory, {short.name}: {peak_mb(short):.1f} MB, at 10 times {peak_mb(long):.1f} MB")

    start_us = UNIX_US + int(more["t"][-1]) * 9 // 10
    start = time.perf_counter()
    part = df.open(longer).slice(start_us, start_us + 1000)
    first_ms = 1e3 * (time.perf_counter() - start)
    check(part, more[(more["t"] + UNIX_US - start_us) // 1000 == 0], UNIX_US)
    whole_ms = least_ms({"": partial(df.read, longer)}, 1)[""]
    print(f"The first slice of the longer LZ4 bag: {first_ms:.0f} ms; all of it: {whole_ms:.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1] if len(sys.argv) == 2 else sys.exit(__doc__), Path(scratch))
