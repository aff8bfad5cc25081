"""A recording's figures; and events to files, to folders of files and to other libraries."""

import dataclasses
import json
import pickle
import weakref
from pathlib import Path

import densefold as df
import numpy as np
import pytest
from support import assert_same_events, command, data_path, files_in, peer, random_events

EVENTS = random_events(1_000, (30, 20), first_us=500)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_figures_follow_their_definitions():
    events = np.random.default_rng(1).permutation(random_events(200_000, (30, 20), first_us=-77))
    np.save("a.npy", events)
    t = events["t"]
    expected = {
        "format": "npy",
        "width": 25,
        "height": 20,
        "count": len(t),
        "t_first": t[0],
        "t_last": t[-1],
        "positive": events["p"].sum(),
        "inversions": (np.diff(t) < 0).sum(),
        "out_of_range": (events["x"] >= 25).sum(),
        "triggers": 0,
        "duration_us": np.ptp(t),
        "rate_hz": pytest.approx(1e6 * len(t) / np.ptp(t)),
    }
    assert dataclasses.asdict(df.info("a.npy", sensor=(25, 20))) == expected
    printed = command("info", "a.npy", "--sensor", "25x20", "--json").stdout
    assert json.loads(printed) == expected | {"file": "a.npy"}
    with pytest.warns(df.DataWarning, match="inferred"):
        assert df.info("a.npy").width == 30
    recording = df.open("a.npy")
    assert (recording.count, recording.span_us) == (len(t), (t.min(), t.max() + 1))


def test_a_recording_notices_that_its_file_has_changed():
    df.write("a.h5", EVENTS, sensor=(30, 20))
    recording = df.open("a.h5")
    assert recording.count == pickle.loads(pickle.dumps(recording)).count == 1_000
    df.write("a.h5", EVENTS[:1], sensor=(30, 20))
    assert (recording.count, recording.info().duration_us, recording.info().rate_hz) == (1, 0, None)
    df.write("a.h5", EVENTS[:0], sensor=(30, 20))
    assert (recording.count, recording.span_us, recording.info().t_first) == (0, None, None)


def test_one_bad_file_hides_no_other():
    Path("set").mkdir()
    for name, count in ("a.raw", 3), ("set/b.raw", 4):
        df.write(name, EVENTS[:count], sensor=(30, 20))
    Path("empty.raw").touch()
    done = command("info", "empty.raw", "a.raw", "absent.raw", "set", "--json")
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(Path(each["file"]).name, each["count"]) for each in lines] == [
        ("a.raw", 3),
        ("b.raw", 4),
    ]
    assert done.returncode == 1
    assert all(each in done.stderr for each in ("empty.raw", "absent.raw", "2 of 4 recordings"))
    done = command("info", "a.raw", "a.raw")
    assert done.returncode == 0 and done.stdout.count("file          a.raw\nformat ") == 2


def test_other_libraries_read_what_is_written():
    h5py, _ = peer("h5py"), peer("hdf5plugin")
    columns = {
        "timestamp": (EVENTS["t"] * 1000).astype("m8[ns]"),
        "x": EVENTS["x"].astype(float),
        "y": EVENTS["y"].astype(">i4"),
        "polarity": EVENTS["p"] * 2 - 1,
    }
    for name in "a.npy", "a.CSV", "a.hdf5", "a.raw":
        df.write(name, columns, sensor=(30, 20))
    assert np.load("a.npy").dtype == EVENTS.dtype
    assert_same_events(np.load("a.npy"), EVENTS)
    assert_same_events(np.genfromtxt("a.CSV", int, delimiter=",", names=True), EVENTS)
    with h5py.File("a.hdf5") as file:
        stored = {name: file["events"][name][:] for name in "txyp"}
        assert_same_events(stored | {"t": stored["t"] + file["t_offset"][()]}, EVENTS)
    assert_same_events(df.read("a.raw"), EVENTS)
    df.write("plain", df.read("a.raw"), format="hdf5")
    assert df.open("plain").sensor == (30, 20)


def test_a_recording_is_copied_with_its_triggers():
    recording = df.open(data_path("recordings/vga_triggers.evt3.raw"))
    df.write("a.h5", recording)
    assert_same_events(df.read("a.h5"), recording.read())
    np.testing.assert_array_equal(df.open("a.h5").triggers(), recording.triggers())
    with pytest.warns(df.DataWarning, match="left out the triggers"):
        df.write("a.npy", recording)
    with pytest.raises(df.ArgumentError, match="is the recording"):
        df.write("a.h5", df.open("a.h5"))


def test_no_output_replaces_a_part_of_its_recording():
    Path("evimo").mkdir()
    np.save("evimo/dataset_events_t.npy", EVENTS["t"] / 1e6)
    np.save("evimo/dataset_events_xy.npy", np.stack([EVENTS["x"], EVENTS["y"]], axis=1))
    np.save(part := "evimo/dataset_events_p.npy", EVENTS["p"].astype(np.uint8))
    recording = df.open("evimo", sensor=(30, 20))
    with pytest.raises(df.ArgumentError, match="is the recording"):
        recording.write_windows(part, df.frames, bins=2)
    with pytest.raises(df.ArgumentError, match="is the recording"):
        df.write(part, recording)
    np.testing.assert_array_equal(np.load(part), EVENTS["p"])


@pytest.mark.parametrize(
    ("name", "change", "options", "cause"),
    [
        ("a.npy", {"x": [0, -1]}, {}, "event 1 has x = -1"),
        ("a.npy", {"y": [65_536, 0]}, {}, "event 0 has y = 65536"),
        ("a.npy", {"x": [0, 0.5]}, {}, "x = 0.5"),
        ("a.npy", {"x": [np.nan, 0]}, {}, "x = nan"),
        ("a.npy", {"p": [1, 2]}, {}, "p = 2"),
        ("a.npy", {"t": np.array([0, 2**63], np.uint64)}, {}, "t = 9223372036854775808"),
        ("a.raw", {"x": [0, 2048]}, {}, "2048"),
        ("a.h5", {}, {"sensor": (0, 4)}, "sensor is"),
        ("a.mat", {}, {}, "give format"),
        ("a.csv", {}, {"format": "npy"}, "says 'csv'"),
    ],
)
def test_what_a_file_cannot_hold_is_refused(name, change, options, cause):
    with pytest.raises(df.Error, match=cause):
        df.write(name, {role: [0, 1] for role in "txyp"} | change, **options)
    assert not files_in()


def test_a_folder_is_converted_with_its_tree():
    sizes = {"a.raw": 1, "a.h5": 2, "day/b.raw": 3, "day/late/c.csv": 4}
    for name, size in sizes.items():
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        df.write(Path("in", name), EVENTS[:size], sensor=(30, 20))
    Path("in/day/bad.raw").touch()
    Path("in/readme.txt").write_text("Four recordings.\n")
    done = command("convert", "in", "-o", "out")
    assert done.returncode == 1 and "bad.raw" in done.stderr and "1 of 5" in done.stderr
    made = {"a.h5.npy": 2, "a.raw.npy": 1, "day/b.npy": 3, "day/late/c.npy": 4}
    assert files_in("out") == list(made)
    for name, size in made.items():
        assert_same_events(np.load(Path("out", name)), EVENTS[:size])

    assert command("convert", "in", "-o", "some", "--match", "?.raw", "--to", "csv").returncode == 0
    assert files_in("some") == ["a.csv", "day/b.csv"]
    assert command("convert", "in", "-o", "out.npy").returncode == 2
    assert "found no recordings" in command("convert", "in", "-o", "b", "--match", "z").stderr


def test_no_recording_of_a_folder_is_replaced():
    df.write("a.raw", EVENTS[:1])
    df.write("a.raw.npy", EVENTS[:2])
    done = command("convert", ".", "-o", ".")
    assert done.returncode == 1 and "would replace a recording" in done.stderr
    assert len(np.load("a.raw.npy")) == 2


def test_events_become_records():
    events = df.Events(*(EVENTS[name] for name in "txyp"))
    np.testing.assert_array_equal(np.asarray(events), EVENTS, strict=True)
    tonics = np.dtype([(name, int) for name in "xytp"])
    assert_same_events(np.asarray(events, tonics), EVENTS)
    assert np.asarray(dataclasses.replace(events, y=None)).dtype.names == ("t", "x", "p")
    with pytest.raises(TypeError, match="expected fields"):
        np.asarray(events, float)
    with pytest.raises(df.ArgumentError, match="one length"):
        np.asarray(dataclasses.replace(events, x=events.x[:1]))


def test_events_become_tables_that_keep_their_memory_alive():
    pl, pa = peer("polars"), peer("pyarrow")
    for make in pl.DataFrame, pa.table, pa.record_batch, pa.RecordBatchReader.from_stream:
        events = df.Events(*(EVENTS[name].copy() for name in "txyp"))
        times, table = weakref.ref(events.t), make(events)
        table = table.read_all() if hasattr(table, "read_all") else table
        assert np.shares_memory(table["t"].to_numpy(), events.t)
        del events
        assert [table[name].to_numpy().dtype for name in "txyp"] == ["i8", "u2", "u2", "i1"]
        assert_same_events({name: table[name].to_numpy() for name in "txyp"}, EVENTS)
        del table
        assert times() is None

    odd = df.Events(EVENTS["t"].view("m8[us]"), EVENTS["x"].astype(">i4"), None, EVENTS["p"] > 0)
    table = pa.table(odd)
    table.validate(full=True)
    assert table.schema.types == [pa.duration("us"), pa.int32(), pa.int8()]
    assert table["x"].to_pylist() == EVENTS["x"].tolist()
    assert pl.DataFrame(odd[:0]).shape == (0, 3)
