"""The commands lose no input, pass over nothing in silence, and store no guess."""

import os
import pickle
import shutil
from pathlib import Path

import densefold as df
import numpy as np
import pytest
from support import assert_same_events, command, data_path, random_events

SENSOR = ["--sensor", "32x32"]
FRAMES = [*SENSOR, "--representation", "frames", "--bins", 2]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    np.save("in/a.npy", random_events(100))


@pytest.mark.parametrize("name", ["a.aedat4", "a.es", "a.bin", "a.mp4", "a.GIF", "a.MAT"])
def test_nothing_is_written_under_another_formats_name(name):
    for words in (["frames", "--bins", 1], ["convert"]):
        assert command(*words, "in/a.npy", *SENSOR, "-o", name).returncode == 2
    assert not Path(name).exists()


@pytest.mark.parametrize(
    ("words", "array"),
    [
        (["frames", "--window", "1s", "--ends"], [500_000]),
        (["frames", "--windows"], [[0, 500_000]]),
        (["convert", "--mask"], np.ones((32, 32))),
        (["voxel", "--bins", 2, "--rectify"], np.ones((32, 32, 2))),
    ],
)
def test_no_output_replaces_a_side_file(words, array):
    np.save("side.npy", array)
    Path("link.npy").symlink_to("side.npy")
    assert (
        "is the input" in command(*words, "side.npy", "in/a.npy", *SENSOR, "-o", "link.npy").stderr
    )
    np.testing.assert_array_equal(np.load("side.npy"), array)


def test_preprocess_never_replaces_its_input():
    Path("data").mkdir()
    shutil.copy("in/a.npy", "data/data.npy")
    done = command("preprocess", "data/data.npy", "-o", ".", *FRAMES, "--overwrite")
    assert "would replace" in done.stderr
    assert Path("data/data.npy").read_bytes() == Path("in/a.npy").read_bytes()


def test_preprocess_takes_recordings_by_content_and_counts_the_rest():
    for name in ("license_plate.npy", "walk_timestamps_fixed.npy"):
        shutil.copy("in/a.npy", f"in/{name}")
    shutil.copy(data_path("more-recordings/jaer_one_event.aedat2"), "in/jaer.aedat2")
    Path("in/timestamps.txt").write_text("1\n2\n")
    Path("in/video.mp4").touch()
    done = command("preprocess", "in", "-o", "out", *FRAMES[2:], "--sensor", "346x260")
    assert "4 written" in done.stdout
    assert "passed over 2 other files, such as timestamps.txt" in done.stdout


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_preprocess_refuses_terabytes_from_a_small_file(flags):
    np.save("in/a.npy", random_events(20_000, (1280, 720), 30 * 10**9))
    job = ["--representation=voxel", "--sensor=1280x720", "--time-unit=us", "--bins=5"]
    job += ["--window=50ms"]
    said = command("preprocess", "in", "-o", "out", *job, *flags).stderr
    assert "past the limit of 8589934592; ask for less, or raise --max-output" in said


def test_the_limit_on_output_can_be_set():
    assert (
        "past the limit"
        in command(
            "preprocess", "in", "-o", "o", *FRAMES[:4], "--window", "1ms", "--max-output", "100kB"
        ).stderr
    )
    with pytest.warns(df.DataWarning, match="bytes, past the limit of 100000;"):
        backend = df.Backend(max_output_bytes=100_000)
        df.preprocess("in", "o", df.frames, window_us=1000, sensor=(32, 32), backend=backend)


def test_a_dry_run_says_what_the_real_one_does():
    np.save("in/a.npy", random_events(1000, (40, 40)))
    os.truncate("in/a.npy", 9000)
    np.save("in/empty.npy", random_events(0))
    dry = command("preprocess", "in", "-o", "out", *FRAMES, "--dry-run").stderr
    assert all(each in dry for each in ("cut short", "outside the 32x32", "no events"))
    assert dry == command("preprocess", "in", "-o", "out", *FRAMES).stderr


def test_preprocess_sees_an_edit_within_one_second():
    second = 1_700_000_000 * 10**9
    os.utime("in/a.npy", ns=(second, second + 10**8))
    command("preprocess", "in", "-o", "out", *FRAMES)
    os.utime("in/a.npy", ns=(second, second + 9 * 10**8))
    assert "before it changed" in command("preprocess", "in", "-o", "out", *FRAMES).stderr


def save_labels(path, times):
    fields = [("t", "i8"), *((name, "f4") for name in "xywh"), ("class_id", "u1")]
    np.save(path, np.array([(t, 50, 50, 60, 60, 0) for t in times], fields))


def test_a_recording_without_labels_is_left_out_of_a_labelled_split():
    for name in "ab":
        np.save(f"in/{name}.npy", random_events(5000, (304, 240), 3 * 10**6))
    save_labels("in/a_bbox.npy", range(1_000_000, 3_000_000, 250_000))
    outcomes = df.preprocess("in", "out", preset="rvt-gen1")
    assert [each.status for each in outcomes] == ["written", "left_out"]


def test_labels_on_metavisions_clock_fail_until_the_times_are_shifted():
    np.save("a.npy", random_events(5000, (304, 240), 4 * 10**6, first_us=2 * 10**6))
    Path("in/a.npy").unlink()
    command("convert", "a.npy", "--sensor", "304x240", "-o", "in/a.raw")
    save_labels("in/a_bbox.npy", range(750_000, 4_000_000, 250_000))
    job = ["preprocess", "in", "-o", "out", "--preset", "rvt-gen1"]
    refusal = command(*job).stderr
    assert "the recording runs from 2000" in refusal and "--shift-time" in refusal
    assert "1 written" in command(*job, "--shift-time").stdout


@pytest.mark.parametrize("step", ["--flip-left-right", "--crop=8x8", "--downsample=8x8"])
def test_no_step_rests_on_a_guessed_size(step):
    for words in (["frames", "--bins", 1], ["convert"]):
        assert "set it with --sensor" in command(*words, "in/a.npy", step, "-o", "o.npy").stderr


@pytest.mark.parametrize("name", ["o.h5", "o.raw"])
def test_a_guessed_size_is_not_stored(name):
    command("convert", "in/a.npy", "--denoise", "1s", "-o", name)
    assert df.open(name).sensor is None


def test_file_names_stay_text():
    name = "b\x1b[31m\n\x9b.npy"
    shutil.copy("in/a.npy", f"in/{name}")
    runs = [
        command("preprocess", "in", "-o", "out", *FRAMES),
        command("info", name),
        command("convert", "in/a.npy", "-o", name),
    ]
    assert all(r"b\x1b[31m\x0a\x9b" in each.stdout + each.stderr for each in runs)


@pytest.mark.parametrize("words", [["fold"], ["replay"]])
def test_an_endless_line_is_refused(words):
    assert "longer than the limit" in command(*words, "/dev/zero").stderr


class TestWhatTheReleaseStored:
    @pytest.fixture(autouse=True)
    def in_a_copy(self, in_a_folder, monkeypatch):
        shutil.copytree(data_path("stored/702caad"), "stored", copy_function=shutil.copyfile)
        monkeypatch.chdir("stored")

    @pytest.mark.parametrize("name", ["events.h5", "events.raw", "events.csv", "events.npy"])
    def test_event_files(self, name):
        assert_same_events(df.read(name), np.load("in/a_td.npy"))

    def test_unix_times(self):
        expected = np.load("in/a_td.npy")
        expected["t"] += 1_600_000_000_000_000
        assert_same_events(df.read("unix_times.raw"), expected)

    @pytest.mark.parametrize(
        "job",
        [
            "grids --representation voxel --bins 3 --window 250ms",
            "frames --representation frames --bins 2 --format npy --flip-left-right",
            "rvt --preset rvt-gen4",
        ],
    )
    def test_preprocessed_folders(self, job):
        os.utime("in/a_td.npy", (1_700_000_000, 1_700_000_000))
        done = command("preprocess", "in", "--sensor", "64x48", "-o", *job.split())
        assert "1 skipped as already done" in done.stdout

    def test_pickles(self):
        stored = pickle.loads(Path("objects.pickle").read_bytes())
        events = np.load("in/a_td.npy")
        assert_same_events(stored["events"], events)
        assert_same_events(stored["recording"].read(), events)
        options = {"windows": stored["windowing"], "backend": stored["backend"]}
        whole = df.frames(stored["events"], **options)
        moved = df.frames(stored["recording"], transform=stored["transform"], **options)
        np.testing.assert_array_equal(moved, whole[..., 12:36, 47:15:-1])
        assert stored["tonic"](events).shape == (4, 2, 48, 64)
        assert str(stored["bitmap"]) == "1111110000"
