"""ROS bags: real ones against their makers' figures, and ones that rosbags writes."""

import contextlib
import shutil
import sqlite3
import subprocess
import warnings
from pathlib import Path

import densefold as df
import numpy as np
import pytest
from support import assert_same_events, command, data_path, peer, program, random_events

peer("rosbags")
from bags import CONTAINERS, SENSOR, Bag  # noqa: E402

UNIX_US = 1_700_000_000_000_000
EVENTS = random_events(3000, SENSOR, 2_000_000, UNIX_US)
PLAIN = ["bag", "db3", "mcap"]
pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def dvs_bag(container, events=EVENTS, name="drive", log="a line of text", **options):
    bag = Bag(container)
    bag.add_array("/dvs/events", events[:0], logged_us=events["t"][0])
    for part in np.array_split(events, 60):
        bag.add_array("/dvs/events", part)
        bag.add_text("/log", part["t"][-1], log)
    return bag.write(Path(name), **options)


def file_of(bag):
    return bag if bag.is_file() else next(each for each in bag.iterdir() if each.suffix != ".yaml")


def between(events, start_us, end_us):
    return events[(events["t"] >= start_us) & (events["t"] < end_us)]


def assert_slices_are_exact(path, events):
    recording = df.open(path)
    for first, last in np.sort(np.random.default_rng(1).choice(events["t"], (25, 2))):
        for end_us in (last, first + 20_000):
            assert_same_events(recording.slice(first, end_us), between(events, first, end_us))


def test_libcaer_gives_the_sums_of_its_makers_decoder():
    events = df.read(data_path("more-recordings/libcaer_rollover.db3"))
    sums = [int(events[name].sum(dtype=np.int64)) for name in "xyp"]
    assert sums == [111651612, 82801007, 181908]
    # Its makers add up nanoseconds in 64 bits, and every time ends in 18 of them.
    assert sum(t * 1000 + 18 for t in events.t.tolist()) % 2**64 == 15762826572202229126
    assert events.t[0] == 1702309120762236


def test_libcaer_cmp_and_evt3_give_the_times_of_their_makers_decoder():
    assert df.read(data_path("more-recordings/events_2.mcap")).t[0] == 1744227144732712
    triggers = df.open(data_path("more-recordings/evt3_trigger.db3")).triggers()
    assert (triggers["t"].sum(), triggers["is_rising"].sum()) == (29096982, 1)


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_and_compression_reads_back_exactly(container):
    bag = dvs_bag(container)
    for path in {bag, file_of(bag)}:
        recording = df.open(path)
        assert recording.format == container.split("-")[0].replace("bag", "rosbag")
        assert recording.sensor == SENSOR
        assert_same_events(recording.read(), EVENTS)
    assert_slices_are_exact(bag, EVENTS)
    piped = [program(), "convert", "-", "-o", "piped.npy"]
    subprocess.run(piped, input=file_of(bag).read_bytes(), check=True, capture_output=True)
    assert_same_events(np.load("piped.npy"), EVENTS)


@pytest.mark.parametrize("container", PLAIN)
def test_every_type_of_message_reads_back_exactly(container):
    bag = Bag(container)
    for part in np.split(EVENTS, [1, 3, 1000]):
        bag.add_array("/array", part, "prophesee_event_msgs")
        bag.add_buffer("/buffer", part)
        bag.add_mono("/mono", part)
        bag.add_mono("/older", part, name="event_array_msgs/msg/EventArray")
    bag.add_buffer("/buffer", EVENTS[:0])
    path = bag.write(Path("all"))
    for topic in ("/array", "buffer", "/mono", "/older"):
        assert_same_events(df.read(path, stream=topic), EVENTS)


def test_libcaer_words_follow_their_definitions():
    def record(t, x, y, p):
        return [x << 17 | y << 2 | p << 1 | 1, t]

    bag = Bag("db3")
    words = [*record(2**31 - 1, 5, 6, 1), *record(2**31 - 2, 7, 8, 0), *record(3, 9, 10, 1)]
    bag.add_packet("/plain", "libcaer", np.array(words, "<u4").tobytes(), 1, base_us=100)
    words = [0x2005, 0x3806, 0x0002, 0x1003, 0x4010, 0x5081, 0x5002]
    bag.add_packet("/compact", "libcaer_cmp", np.array(words, "<u2").tobytes(), 2, base_us=100)
    path = bag.write(Path("a"))
    wrap = 2**31 + 100
    assert np.asarray(df.read(path, stream="plain")).tolist() == [
        *[(wrap - 1, 5, 6, 1), (wrap - 2, 7, 8, 0), (wrap + 3, 9, 10, 1)]
    ]
    later = [(100 + 2 * 4096 + 3, 5, y, 0) for y in (16, 23, 25)]
    assert np.asarray(df.read(path, stream="compact")).tolist() == [(100, 5, 6, 1), *later]


def evt3_words(events):
    """A word for each field, and a time high word for each step of the clock."""
    words, high = [], 0
    for t, x, y, p in events.tolist():
        words += [0x8000 | step % 4096 for step in range(high, (t >> 12) + 1)]
        high = t >> 12
        words += [0x6000 | t % 4096, y, 0x2000 | p << 11 | x]
    return np.array(words, "<u2").tobytes()


@pytest.mark.parametrize("container", PLAIN)
def test_evt3_carries_its_state_across_messages_and_wraps(container):
    events = random_events(30_000, SENSOR, 40_000_000)
    words = evt3_words(events)
    bag = Bag(container)
    for number, at in enumerate(range(0, len(words), 1001)):  # Every other one ends inside a word.
        bag.add_packet("/camera/events", "evt3", words[at : at + 1001], UNIX_US + at, seq=number)
    path = bag.write(Path("a"))
    assert_same_events(df.read(path), events)
    assert_slices_are_exact(path, events)
    expected = np.zeros((2, *SENSOR[::-1]), np.int16)
    np.add.at(expected, (events["p"], events["y"], events["x"]), 1)
    options = {"bins": 1, "start_us": 0, "end_us": 40_000_000}
    np.testing.assert_array_equal(df.frames(df.open(path), **options)[0], expected)


@pytest.mark.parametrize("container", PLAIN)
def test_a_camera_of_several_is_chosen_with_its_own_triggers(container):
    bag = Bag(container)
    edges = np.array([(UNIX_US + 5, 0, 2, 1), (UNIX_US + 9, 0, 0, 0)], EVENTS.dtype)
    for side, events, own in (("right", EVENTS[:9], edges[1:]), ("left", EVENTS[9:], edges)):
        bag.add_mono(f"/{side}/trigger", own, "trigger")
        bag.add_mono(f"/{side}/events", events)
    path = bag.write(Path("stereo"))
    with pytest.warns(df.DataWarning, match="read only"):
        assert_same_events(df.read(path), EVENTS[9:])
    assert_same_events(df.read(path, stream="right"), EVENTS[:9])
    triggers = df.open(path, stream="left").triggers()
    assert triggers.tolist() == [(UNIX_US + 5, 2, True), (UNIX_US + 9, 0, False)]
    with pytest.raises(df.ArgumentError, match=r'"/left/events", "/right/events"'):
        df.open(path, stream="/middle/events")


@pytest.mark.parametrize("container", PLAIN)
def test_a_bag_with_no_events_is_refused_with_its_topics(container):
    bag = Bag(container)
    bag.add_text("/log", 1)
    bag.add_text("/other\x1b", 2)
    with pytest.raises(
        df.DataError, match=r'no events; its topics are "/log" \("std_m.*"/other\?"'
    ):
        df.open(bag.write(Path("a")))


def test_an_unknown_encoding_is_named_and_missed_messages_are_counted():
    bag = Bag("db3")
    for seq in (3, 4, 6, 9):
        bag.add_mono("/events", EVENTS[seq : seq + 1], seq=seq)
    with pytest.warns(df.DataWarning, match="missed some of the camera's messages"):
        assert len(df.read(bag.write(Path("a")))) == 4
    bag.add_packet("/events", "evt9", b"12345678", UNIX_US + 10**7)
    with pytest.raises(df.DataError, match='row 5: the encoding "evt9"'):
        df.read(bag.write(Path("b")))


@pytest.mark.parametrize("container", ["db3", "mcap", "mcap-file"])
def test_a_split_folder_is_one_recording(container):
    folder = Path("run")
    folder.mkdir()
    names = []
    for number, part in enumerate(np.array_split(EVENTS, 12)):
        stored = file_of(dvs_bag(container, part, f"part{number}"))
        names.append(f"run_{number}{''.join(stored.suffixes)}")
        stored.rename(folder / names[-1])
    assert_same_events(df.read(folder), EVENTS)  # As a recorder that died leaves it.
    (folder / "metadata.yaml").write_text("".join(f"    - {name}\n" for name in names))
    shutil.copy(folder / names[0], folder / f"copy of {names[0]}")  # It is not listed.
    assert_slices_are_exact(folder, EVENTS)
    assert command("convert", ".", "-o", "out", "--to", "npy").returncode == 0
    assert_same_events(np.load("out/run.npy"), EVENTS)
    (folder / names[1]).unlink()
    with pytest.warns(df.DataWarning, match='lacks "run_1'):
        assert len(df.read(folder)) == len(EVENTS) * 11 // 12


def test_preprocess_takes_a_bags_folder_for_one_recording():
    Path("bags").mkdir()
    dvs_bag("mcap", name="bags/drive")
    job = ["preprocess", "bags", "-o", "out", "--representation", "frames", "--bins", "2"]
    assert command(*job).returncode == 0
    peer("hdf5plugin")
    with peer("h5py").File(next(Path("out/drive").glob("*.h5"))) as file:
        assert file["data"][:].sum() == len(EVENTS)


@pytest.mark.parametrize("container", ["bag-lz4", "mcap-storage"])
def test_a_slice_reads_only_the_chunks_that_the_index_points_to(container):
    filler = np.random.default_rng(0).bytes(5000).hex()  # A small file is simply read whole.
    path = file_of(dvs_bag(container, log=filler))
    stored = bytearray(path.read_bytes())
    frame = b"\x04\x22\x4d\x18" if container == "bag-lz4" else b"\x28\xb5\x2f\xfd"
    starts = [at for at in range(len(stored)) if stored.startswith(frame, at)]
    stored[starts[len(starts) * 9 // 16]] ^= 1  # Between two of the chunks that check the index.
    path.write_bytes(stored)
    start_us = UNIX_US + 1_700_000
    found = df.open(path).slice(start_us, start_us + 50_000)
    assert_same_events(found, between(EVENTS, start_us, start_us + 50_000))
    with pytest.raises(df.DataError, match="damaged at byte"):
        df.read(path)


@pytest.mark.parametrize("container", PLAIN)
@pytest.mark.parametrize("clock", ["late and uneven", "stopped", "reset"])
def test_slices_are_exact_whatever_the_recorders_clock_did(container, clock):
    draw = np.random.default_rng(2).integers
    events = EVENTS.copy()
    events["t"] -= draw(0, 9000, len(events))
    if clock == "reset":
        events["t"][2000:] -= 1_000_000
    bag = Bag(container)
    for number, part in enumerate(np.array_split(events, 100)):
        logged_us = 5 if clock == "stopped" else number // 5 * 100_000 + number
        bag.add_mono("/events", part, logged_us=logged_us)
    assert_slices_are_exact(bag.write(Path("a"), chunk_bytes=100), events)


@pytest.mark.parametrize("container", ["bag", "bag-bz2", "bag-lz4", "db3", "mcap", "mcap-storage"])
def test_a_cut_bag_gives_its_whole_messages_and_a_warning(container):
    stored = file_of(dvs_bag(container)).read_bytes()
    counts = []
    for share in (0.7, 0.8, 0.9999):
        Path("cut").write_bytes(stored[: int(len(stored) * share)])
        with pytest.warns(df.DataWarning, match="cut short"):
            events = df.read("cut")
        assert_same_events(events, EVENTS[: len(events)])
        counts.append(len(events))
    assert counts == sorted(counts)
    assert counts[0] >= len(EVENTS) // 3


def test_a_ros1_bag_that_was_never_closed_gives_all_its_events():
    stored = bytearray(dvs_bag("bag").read_bytes())
    at = stored.index(b"index_pos=") + len("index_pos=")
    index_offset = int.from_bytes(stored[at : at + 8], "little")
    stored[at : at + 8] = bytes(8)
    Path("a.bag.active").write_bytes(stored[:index_offset] + bytes(4096))
    with pytest.warns(df.DataWarning, match="not closed"):
        assert_same_events(df.read("a.bag.active"), EVENTS)


@pytest.mark.parametrize("container", ["bag", "mcap"])
def test_a_damaged_index_costs_no_events(container):
    stored = file_of(dvs_bag(container)).read_bytes()
    Path("a").write_bytes(stored[:-400] + b"\xff" * 300 + stored[-100:])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*index is cut short or damaged")
        assert_same_events(df.read("a"), EVENTS)


def test_messages_that_are_still_in_sqlites_log_are_read():
    path = file_of(dvs_bag("db3"))
    with contextlib.closing(sqlite3.connect(path)) as database:
        rows = database.execute("SELECT * FROM messages WHERE id > 50").fetchall()
        database.execute("DELETE FROM messages WHERE id > 50")
        database.commit()
        database.execute("PRAGMA journal_mode = WAL")
        database.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", rows)
        database.commit()
        for suffix in ("", "-wal"):
            shutil.copy(f"{path}{suffix}", f"stopped.db3{suffix}")
    assert_same_events(df.read("stopped.db3"), EVENTS)
    before = sorted(path.parent.iterdir())
    assert_same_events(df.read(path), EVENTS)
    assert sorted(path.parent.iterdir()) == before


def test_another_database_is_refused():
    with contextlib.closing(sqlite3.connect("a.db")) as database:
        database.execute("CREATE TABLE notes (text)")
    with pytest.raises(df.DataError, match="no ROS 2 bag"):
        df.open("a.db")
