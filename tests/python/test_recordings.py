"""Files and live streams."""

import json
import os
import pickle
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import densefold as df
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import (
    EVT2_HEADER,
    SENSOR,
    evt2_words,
    expected_frames,
    expected_voxel_grid,
    random_events,
)
from support import data_path

EVENTS = random_events(200_000)
FRAMES = expected_frames(EVENTS, 40_000)


@pytest.fixture
def path(tmp_path: Path) -> Path:
    (tmp_path / "a.raw").write_bytes(EVT2_HEADER + evt2_words(EVENTS))
    return tmp_path / "a.raw"


def test_a_real_recording_has_the_figures_that_other_decoders_got() -> None:
    manifest = json.loads(data_path("recordings/manifest.json").read_text())
    figures = next(each for each in manifest["files"] if each["file"] == "gen41_dense.evt3.raw")
    events = df.read(data_path("recordings/gen41_dense.evt3.raw"))
    assert events.sensor == (figures["width"], figures["height"])
    found = [len(events), events.t[0], events.x.sum(), events.y.sum(), events.p.sum()]
    assert found == [figures[key] for key in ("count", "t_first", "sum_x", "sum_y", "positive")]


@pytest.mark.parametrize(("start", "end"), [(None, None), (5000, 5100), (2.9e5, None), (0, 0)])
def test_a_slice_is_half_open(path: Path, start: int | None, end: int | None) -> None:
    times = EVENTS["t"]
    expected = EVENTS[(times >= (start or 0)) & (times < (1 << 40 if end is None else end))]
    events = pickle.loads(pickle.dumps(df.open(path))).slice(start, end)
    for name in "txyp":
        assert_array_equal(events[name], expected[name], strict=True)
    assert events.sensor == SENSOR


def test_slices_follow_a_file_that_is_replaced(path: Path) -> None:
    recording = df.open(path)
    assert len(recording.slice(5000, 5100)) > 0
    later = EVENTS.copy()
    later["t"] += 100_000
    path.with_name("new").write_bytes(EVT2_HEADER + evt2_words(later))
    path.with_name("new").replace(path)
    assert len(recording.slice(5000, 5100)) == 0
    assert_array_equal(recording.slice(None, 105_000).t, later["t"][later["t"] < 105_000])


def test_a_file_is_indexed_once_for_all_recordings_and_threads(path: Path) -> None:
    def bytes_read() -> int:
        return int(Path("/proc/self/io").read_text().split()[1])

    def check(start: int) -> None:
        inside = (EVENTS["t"] >= start) & (EVENTS["t"] < start + 500)
        assert_array_equal(df.open(path).slice(start, start + 500).x, EVENTS["x"][inside])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, range(0, 300_000, 9000)))
    before = bytes_read()
    check(280_000)
    assert bytes_read() - before < path.stat().st_size / 2


def test_a_file_gives_windows_or_the_whole(path: Path) -> None:
    windows = list(df.open(path).windows(df.frames, window_us=40_000))
    assert_array_equal([each.values for each in windows], FRAMES)
    assert [each.num_events for each in windows] == FRAMES.sum((1, 2, 3)).tolist()
    assert (windows[1].index, windows[1].start) == (1, EVENTS["t"][0] + 40_000)
    assert_array_equal(df.voxel_grid(df.open(path), bins=4), expected_voxel_grid(EVENTS, 4))


def test_triggers_are_those_that_other_decoders_got() -> None:
    manifest = json.loads(data_path("recordings/manifest.json").read_text())
    figures = next(each for each in manifest["files"] if "first_trigger" in each)
    edges = df.open(data_path(f"recordings/{figures['file']}")).triggers()
    found = [len(edges), edges["t"].sum(), edges["is_rising"].sum()]
    assert found == [figures[key] for key in ("triggers", "trigger_sum_t", "triggers_value1")]
    assert edges["channel"][0] == figures["first_trigger"]["id"]


def test_options_settle_what_a_file_leaves_open(tmp_path: Path) -> None:
    np.save(path := tmp_path / "a.npy", np.array([[10, 20], [5, 2], [30, 70], [1, 0]]).T)
    with pytest.raises(df.DataError, match="the option columns"):
        df.read(path)
    recording = df.open(path, columns="x,y,t,p", time_unit="ms", sensor=(32, 8))
    events = pickle.loads(pickle.dumps(recording)).read()
    assert (events.t.tolist(), events.x.tolist()) == ([30_000, 70_000], [10, 20])
    assert events.sensor == (32, 8)


def test_bad_files_say_so(path: Path) -> None:
    with pytest.raises(FileNotFoundError):
        df.read(path.with_name("none"))
    with pytest.warns(df.DataWarning, match="outside the 8x8") as caught:
        list(df.open(path).windows(df.frames, window_us=40_000, sensor=(8, 8)))
    assert len(caught) == 1
    assert df.last_report().outside_sensor == ((EVENTS["x"] > 7) | (EVENTS["y"] > 7)).sum()
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.warns(df.DataWarning, match=r"a\.raw"):
        assert len(df.read(path)) == len(EVENTS) - 1
    (odd_name := path.with_name(os.fsdecode(b"\xff"))).touch()
    with pytest.raises(df.DataError, match="is empty"):
        df.read(odd_name)


@pytest.mark.parametrize(
    "use", [lambda file: file.slice(0, 1), lambda file: next(file.windows(df.frames, window_us=9))]
)
def test_ctrl_c_ends_a_long_read(tmp_path: Path, use: Callable[[df.Recording], Any]) -> None:
    os.mkfifo(pipe := tmp_path / "pipe")
    was_cut_off = []

    def write_for_long() -> None:
        give_up = time.monotonic() + 20
        with pipe.open("wb", buffering=0) as file:
            file.write(EVT2_HEADER)
            try:
                for count in range(1 << 30):
                    file.write(evt2_words(np.zeros(1 << 14, EVENTS.dtype)))
                    if count == 50:  # More than opening reads, so the call is under way.
                        os.kill(os.getpid(), signal.SIGINT)
                    if time.monotonic() > give_up:
                        return
            except BrokenPipeError:
                was_cut_off.append(True)

    # A job in the background inherits an ignored SIGINT.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    (writer := threading.Thread(target=write_for_long)).start()
    with pytest.raises(KeyboardInterrupt):
        use(df.open(pipe))
    writer.join()
    signal.signal(signal.SIGINT, before)
    assert was_cut_off


def test_the_last_report_follows_the_windows(path: Path) -> None:
    for window in df.open(path).windows(df.frames, window_us=40_000, backend="reference"):
        report = df.last_report()
        assert report is not None and report.backend == "reference"
        df.frames(EVENTS[: window.num_events], sensor=SENSOR, bins=1)


@pytest.mark.filterwarnings("error::densefold.DataWarning")
def test_a_warning_that_raises_loses_no_window(path: Path) -> None:
    options: dict[str, Any] = {"sensor": (8, 8), "window_us": 40_000}
    stream = df.Stream(df.frames, **options)
    with pytest.raises(df.DataWarning):
        stream.push(EVENTS[:100_000])
    windows = stream.push(EVENTS[100_000:])
    assert_array_equal([each.values for each in windows + stream.flush()], FRAMES[..., :8, :8])

    of_file = df.open(path).windows(df.frames, **options)
    windows.clear()
    with pytest.raises(df.DataWarning):
        windows.extend(of_file)
    assert len(windows) < len(FRAMES)
    assert_array_equal([each.values for each in windows + list(of_file)], FRAMES[..., :8, :8])


@pytest.mark.parametrize("byte_order", "<>")
def test_bad_events_lose_no_earlier_window(
    byte_order: Any, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr("densefold._source.BLOCK_EVENTS", 50_000)
    events = EVENTS.astype(EVENTS.dtype.newbyteorder(byte_order))
    events["t"][-1] = 0
    stream = df.Stream(df.frames, sensor=SENSOR, window_us=40_000)
    with pytest.raises(df.DataError):
        stream.push(events)
    assert_array_equal([each.values for each in stream.reset()][:5], FRAMES[:5])
    assert stream.reset() == []


def test_a_stream_is_the_same_however_it_is_cut() -> None:
    stream = df.Stream(df.frames, sensor=SENSOR, window_us=40_000)
    windows = [each for part in np.array_split(EVENTS, 17) for each in stream.push(part)]
    assert_array_equal([each.values for each in windows + stream.flush()], FRAMES)
    with pytest.raises(df.ArgumentError, match="reset"):
        stream.push(EVENTS)

    stream.reset()
    words = evt2_words(EVENTS)
    windows = stream.push_raw(words[:1001], "evt2") + stream.push_raw(words[1001:], "evt2")
    assert stream.camera_time_us == EVENTS["t"][-1] // 64 * 64
    windows += stream.advance_to(windows[-1].end + 40_000)
    assert_array_equal([each.values for each in windows], FRAMES)
    assert stream.report().backend == "cpu"
