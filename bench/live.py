"""Times a live stream: raw packets of 1 ms at 1280x720, denoised, to a voxel grid every 10 ms.

The packets come at the camera's pace, on a quiet machine and beside two busy processes. A gap of
5 s, and a small call beside those processes, are timed too.

PYTHONPATH=build/dev/python python3 bench/live.py gen41_dense.evt3.raw
"""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import densefold as df
import numpy as np

SENSOR = WIDTH, HEIGHT = 1280, 720
LAP_US = 8802
DURATION_US = 1_000_000
PACKET_US = 1_000
WINDOW_US = 10_000
DENOISE_US = 10_000
GAP_US = 5_000_000
BINS = 5
GRIDS = df.Representation(
    df.voxel_grid, sensor=SENSOR, bins=BINS, windows=df.Windowing(duration_us=WINDOW_US), start_us=0
)
BACKENDS = {"one thread": df.Backend("cpu", threads=1), "all threads": df.Backend("cpu")}


def street(path: str, every: int) -> df.Events:
    """One in `every` of the recording's events, repeated. Each lap is one column further right."""
    once = df.read(path)
    once = once[np.argsort(once.t, kind="stable")[::every]]
    laps = np.arange(DURATION_US // LAP_US + 1)[:, None]
    t = (once.t - once.t[0] + LAP_US * laps).ravel()
    x = ((once.x + laps.astype(np.uint16)) % WIDTH).ravel()
    events = df.Events(t, x, np.tile(once.y, len(laps)), np.tile(once.p, len(laps)), SENSOR)
    cut: df.Events = events[: int(np.searchsorted(t, DURATION_US))]
    return cut


def evt3_packet(events: df.Events) -> bytes:
    """A word for each event's column, after words for its time and its row where those change."""
    fields = [
        0x8000 | events.t >> 12 & 0xFFF,
        0x6000 | events.t & 0xFFF,
        events.y,
        0x2000 | events.p.astype(np.uint16) << 11 | events.x,
    ]
    words = np.stack(fields, axis=1).astype(np.uint16)
    is_sent = np.ones(words.shape, bool)
    is_sent[1:, :3] = words[1:, :3] != words[:-1, :3]
    return words[is_sent].tobytes()


def packets_of(events: df.Events) -> list[bytes]:
    edges = np.searchsorted(events.t, np.arange(0, DURATION_US + 1, PACKET_US))
    return [evt3_packet(events[first:end]) for first, end in pairwise(edges)]


def open_stream(**options: Any) -> df.Stream:
    ring = np.ones((2, BINS, HEIGHT, WIDTH), np.float32)
    return df.Stream(GRIDS, denoise_us=DENOISE_US, out=ring, **options)


def check(events: df.Events, packets: list[bytes]) -> float:
    """Compares each grid with a call's on the filtered array. Returns the share that is kept."""
    clean = df.filter(events, denoise_us=DENOISE_US)
    stream = open_stream()
    grids = (window for packet in packets for window in stream.push_raw(packet, "evt3"))
    count = 0
    for count, window in enumerate(grids, 1):
        start, end = (count - 1) * WINDOW_US, count * WINDOW_US
        own = clean[slice(*np.searchsorted(clean.t, (start, end)))]
        expected = df.voxel_grid(own, bins=BINS, start_us=start, end_us=end)
        if not np.array_equal(window.values, expected):
            sys.exit(f"grid {window.index} is not that of the filtered events")
    if count != DURATION_US // WINDOW_US - 1:
        sys.exit(f"the stream made {count} grids")
    return len(clean) / len(events)


@contextmanager
def busy_processes(count: int) -> Iterator[None]:
    # Each ends by itself if this process is killed.
    loop = "import os; parent = os.getppid(); print(flush=True)\nwhile os.getppid() == parent: pass"
    started = [
        subprocess.Popen([sys.executable, "-c", loop], stdout=subprocess.PIPE) for _ in range(count)
    ]
    try:
        for each in started:
            assert each.stdout is not None
            each.stdout.readline()
        yield
    finally:
        for each in started:
            each.kill()
            each.communicate()


def percentiles(seconds: list[float]) -> str:
    p50, p99 = 1e3 * np.percentile(seconds, (50, 99))
    return f"p50 {p50:5.2f} ms, p99 {p99:5.2f} ms"


def time_pushes(packets: list[bytes], backend: df.Backend) -> str:
    """The share counts the time of all threads. The first five windows only warm up."""
    stream = open_stream(backend=backend)
    num_warm = 5 * WINDOW_US // PACKET_US
    for packet in packets[:num_warm]:
        stream.push_raw(packet, "evt3")
    seconds, cpu_seconds = [], 0.0
    start = time.perf_counter()
    for k, packet in enumerate(packets[num_warm:]):
        if (early := start + k * PACKET_US / 1e6 - time.perf_counter()) > 0:
            time.sleep(early)
        cpu_before, before = time.process_time(), time.perf_counter()
        stream.push_raw(packet, "evt3")
        seconds.append(time.perf_counter() - before)
        cpu_seconds += time.process_time() - cpu_before
    share = cpu_seconds / (len(seconds) * PACKET_US / 1e6)
    return f"{share:4.0%} of a core; a push: {percentiles(seconds)}"


def time_calls(events: df.Events, backend: df.Backend) -> str:
    out = np.ones((BINS, HEIGHT, WIDTH), np.float32)
    seconds = []
    for _ in range(200):
        before = time.perf_counter()
        df.voxel_grid(events, bins=BINS, out=out, backend=backend)
        seconds.append(time.perf_counter() - before)
    return percentiles(seconds[5:])


def time_gap(packets: list[bytes], *, skip_empty: bool) -> str:
    # Python would copy the grids that the ring cannot keep, so time moves a window at a time.
    stream = open_stream(skip_empty=skip_empty)
    for packet in packets[: 3 * WINDOW_US // PACKET_US]:
        stream.push_raw(packet, "evt3")
    stream.advance_to(3 * WINDOW_US)
    step_us = GAP_US if skip_empty else WINDOW_US
    before = time.perf_counter()
    made = sum(
        len(stream.advance_to(3 * WINDOW_US + passed_us))
        for passed_us in range(step_us, GAP_US + 1, step_us)
    )
    elapsed_ms = 1e3 * (time.perf_counter() - before)
    skipped = stream.report().empty_windows
    if made + skipped != GAP_US // WINDOW_US:
        sys.exit(f"the gap had {made} grids, and {skipped} were skipped")
    return f"{elapsed_ms:.3f} ms, for {made} grids"


def cases() -> Iterator[tuple[str, df.Backend]]:
    for count, machine in (0, "quiet"), (2, "two busy processes"):
        with busy_processes(count):
            for threads, backend in BACKENDS.items():
                yield f"  {machine + ', ' + threads + ':':33}", backend


def main(path: str) -> None:
    for every in 1, 25:
        events = street(path, every)
        packets = packets_of(events)
        kept = check(events, packets)
        print(f"{len(events) / DURATION_US:.1f} million events a second, {kept:.0%} kept")
        for label, backend in cases():
            print(label, time_pushes(packets, backend))
    print("A gap of 5 s")
    for skip_empty in False, True:
        print(f"  skip_empty={skip_empty}:", time_gap(packets, skip_empty=skip_empty))
    print("One call on 200,000 events")
    part = street(path, 1)[:200_000]
    for label, backend in cases():
        print(label, time_calls(part, backend))


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) == 2 else sys.exit(__doc__))
