"""Threads, and DataLoader workers."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import densefold as df
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import EVT2_HEADER, SENSOR, evt2_words, expected_voxel_grid, random_events
from support import peer, program

EVENTS = random_events(1_200_000)
SLICE_US = 450_000


def library_threads() -> int:
    names = [(task / "comm").read_text() for task in Path("/proc/self/task").iterdir()]
    return names.count("densefold\n")


class Slices:
    def __init__(self, recording: df.Recording, backend: df.Backend | None) -> None:
        self.recording, self.backend = recording, backend

    def __len__(self) -> int:
        return 4

    def __getitem__(self, index: int) -> Any:
        events = self.recording.slice(index * SLICE_US, (index + 1) * SLICE_US)
        grids = df.batch(df.voxel_grid, [events] * 4, bins=3, backend=self.backend)
        assert_array_equal(df.voxel_grid(events, bins=3, backend=self.backend), grids[3])
        return grids[0], library_threads()


@pytest.mark.parametrize(
    ("start", "backend"), [("fork", None), ("fork", df.Backend(threads=2)), ("spawn", None)]
)
def test_data_loader_workers(tmp_path: Path, start: str, backend: df.Backend | None) -> None:
    torch = peer("torch")
    (path := tmp_path / "a.raw").write_bytes(EVT2_HEADER + evt2_words(EVENTS))
    recording = df.open(path)
    for used_by_parent in (None, df.Backend(threads=2)):
        assert Slices(recording, used_by_parent)[0][0].any()
    assert library_threads() > 0

    loader = torch.utils.data.DataLoader(
        Slices(recording, backend), 2, num_workers=2, multiprocessing_context=start, timeout=120
    )
    grids, threads = map(torch.cat, zip(*loader, strict=True))
    expected = [expected_voxel_grid(EVENTS[EVENTS["t"] // SLICE_US == i], 3) for i in range(4)]
    assert_array_equal(grids.numpy(), expected)
    assert (threads > 0).tolist() == [backend is not None] * 4


class ServedSlices(Slices):
    def __getitem__(self, index: int) -> Any:
        grid, _ = super().__getitem__(index)
        return grid, df.last_report().backend


def test_forked_workers_share_one_server(tmp_path: Path) -> None:
    torch = peer("torch")
    (path := tmp_path / "a.raw").write_bytes(EVT2_HEADER + evt2_words(EVENTS))
    expected = [expected_voxel_grid(EVENTS[EVENTS["t"] // SLICE_US == i], 3) for i in range(4)]
    command = [program(), "serve", "--socket", tmp_path / "s"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert "serving" in server.stderr.readline()
            slices = ServedSlices(df.open(path), df.Backend(f"unix:{tmp_path}/s"))
            loader = torch.utils.data.DataLoader(
                slices, None, num_workers=2, multiprocessing_context="fork", timeout=120
            )
            for _ in range(2):  # The parent's connection is open at each fork, and outlives it.
                assert_array_equal(slices[0][0], expected[0])
                grids, backends = zip(*loader, strict=True)
                assert_array_equal(torch.stack(grids).numpy(), expected)
                assert set(backends) == {"remote:cpu"}
        finally:
            server.terminate()
    assert server.returncode == 0
    with pytest.raises(df.BackendError, match="no server is listening"):
        slices[0]


def test_the_package_has_its_own_runner() -> None:
    grid = df.voxel_grid(EVENTS, sensor=SENSOR, bins=3, backend="runner:cpu")
    assert_array_equal(grid, expected_voxel_grid(EVENTS, 3))
    assert df.last_report().backend == "remote:cpu"
    with pytest.raises(df.ArgumentError, match="computes nothing"):
        df.voxel_grid(EVENTS, sensor=SENSOR, bins=3, backend="runner:noop")


def test_threads_have_their_own_results_and_reports() -> None:
    def work(bins: int) -> None:
        events = EVENTS[: 20_000 * bins]
        expected = expected_voxel_grid(events, bins)
        for _ in range(20):
            assert_array_equal(df.voxel_grid(events, sensor=SENSOR, bins=bins), expected)
            report = df.last_report()
            assert report is not None and len(report.windows) == bins

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(1, 7)))


@pytest.mark.parametrize(
    ("count", "sensor", "is_long"),
    [(1000, SENSOR, False), (len(EVENTS), SENSOR, True), (1000, (1280, 720), True)],
)
def test_only_long_calls_release_the_gil(count: int, sensor: Any, is_long: bool) -> None:
    out = df.frames(EVENTS[:count], sensor=sensor, bins=4)
    gate, has_run = threading.Lock(), threading.Event()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)  # So the other thread runs only if the GIL is given up.
    with gate:
        (other := threading.Thread(target=lambda: (gate.acquire(), has_run.set()))).start()
    for _ in range(2000):
        df.frames(EVENTS[:count], sensor=sensor, bins=4, out=out)
        if was_released := has_run.is_set():
            break
    sys.setswitchinterval(interval)
    other.join()
    assert was_released == is_long and np.sum(out) == count


EXIT_DURING_CALLS = """
import sys, threading, time
import densefold as df

recording = df.open(sys.argv[1])
events = recording.read()
calls = [
    lambda: df.frames(events, bins=2),
    lambda: df.batch(df.frames, [events, events], bins=2),
    lambda: df.Stream(df.frames, sensor=events.sensor, window_us=100_000).push(events),
    lambda: df.frames(recording, bins=2),
    lambda: df.frames(recording, window_us=50, backend="reference", dtype="uint8", sensor=(32, 24)),
    recording.read,
]

def repeat(call):
    while True:
        call()

class SlowExit:
    def __del__(self, sleep=time.sleep):
        sleep(0.3)  # So that each call ends while Python is exiting.

sys.slow_exit = SlowExit()
for call in calls:
    threading.Thread(target=repeat, args=[call], daemon=True).start()
time.sleep(0.05)
"""


def test_python_exits_while_daemon_threads_are_in_calls(tmp_path: Path) -> None:
    (path := tmp_path / "a.raw").write_bytes(EVT2_HEADER + evt2_words(EVENTS))
    command = [sys.executable, "-c", EXIT_DURING_CALLS, str(path)]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (ended.returncode, ended.stderr) == (0, "")
