"""Files as other programs and people write them: read rightly, or refused with the way out."""

import os
import resource
import subprocess
import sys
from pathlib import Path

import densefold as df
import numpy as np
import pytest
from support import assert_same_events, command, data_path, peer, program, random_events

h5py, hdf5plugin, pd = peer("h5py"), peer("hdf5plugin"), peer("pandas")
pytestmark = pytest.mark.filterwarnings("error::densefold.DataWarning")

EVENTS = random_events(20_000, (346, 260), 300_000)
T, X, Y, P = (EVENTS[name].astype("i8") for name in "txyp")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(kind, **columns):
    columns = {"t": T, "x": X, "y": Y, "p": P} | columns
    if kind == "npz":
        np.savez("a.npz", **columns)
    elif kind == "npy":
        np.save("a.npy", np.rec.fromarrays(list(columns.values()), names=list(columns)))
    elif kind == "csv":
        pd.DataFrame(columns).to_csv("a.csv", index=False)
    else:
        with h5py.File("a.h5", "w") as file:
            file.update(columns)
    return f"a.{kind}"


in_every_table = pytest.mark.parametrize("kind", ["npz", "npy", "csv", "h5"])
JITTER = np.random.default_rng(1).integers(0, 400, len(T))


@in_every_table
@pytest.mark.parametrize(
    ("times", "unit"),
    [
        (T * 1000 + 137, "ns"),
        (T * 1000 + JITTER, "ns"),
        (T / 1000, "ms"),
        ((T + JITTER / 1000) / 1000, "ms"),
        (T + JITTER / 1000, "us"),
    ],
    ids=range(5),
)
def test_a_unit_in_doubt_is_refused(kind, times, unit):
    path = save(kind, t=times)
    with pytest.raises(df.DataError, match="time_unit"):
        df.read(path)
    assert_same_events(df.read(path, time_unit=unit), EVENTS)


@in_every_table
def test_whole_milliseconds_are_too_fast_for_microseconds(kind):
    with pytest.raises(df.DataError, match=r"too fast.*time_unit"):
        df.read(save(kind, t=T // 1000))


def test_our_own_npy_is_never_in_doubt():
    command("convert", save("csv", t=T // 1000), "--time-unit", "ms", "-o", "ours.npy")
    np.testing.assert_array_equal(df.read("ours.npy").t, T // 1000 * 1000)


def test_a_busy_recording_that_was_scaled_down_needs_no_option():
    events = random_events(200_000, (320, 180), 10_000)
    assert_same_events(df.read(save("npz", **{name: events[name] for name in "txyp"})), events)


@in_every_table
@pytest.mark.parametrize("per_us", [1, 1e-6])
@pytest.mark.parametrize("pace", ["noise", "quiet start", "rare bursts"])
def test_long_and_quiet_recordings_need_no_option(kind, per_us, pace):
    count = np.arange(len(T))
    expected = EVENTS.copy()
    expected["t"] = {
        "noise": T * 67 + count % 7,
        "quiet start": T + np.minimum(count, 3000) * 99_991,
        "rare bursts": T + count // 10 * 9_999_991,
    }[pace]
    assert_same_events(df.read(save(kind, t=expected["t"] * per_us)), expected)


@in_every_table
@pytest.mark.parametrize("code", ["1 and 2", "u1", "u2", "u4", "u8"])
def test_other_ways_to_write_off(kind, code):
    polarities = P + 1 if code == "1 and 2" else (2 * P - 1).astype(code)
    assert_same_events(df.read(save(kind, p=polarities)), EVENTS)


@in_every_table
def test_a_two_that_comes_too_late_to_tell_is_an_error(kind):
    with pytest.raises(df.DataError, match="taken for ON"):
        df.read(save(kind, p=1 + (np.arange(len(T)) > 5000)))


def test_slayers_real_table_has_both_polarities():
    path = data_path("more-recordings/slayer_nmnist.csv")
    stored = pd.read_csv(path)
    np.testing.assert_array_equal(df.read(path).p, stored.iloc[:, 2] - 1)


@pytest.mark.parametrize("more", ["", ", signal/noise (1/0)"])
def test_v2e_text(more):
    header = f"#!events.txt\n# Format is time (float s), x, y, polarity (0=off, 1=on){more}\n"
    header += "# Creation time: System.currentTimeMillis() 1714568520000"
    columns = [T / 1e6, X, Y, P, P][: 5 if more else 4]
    np.savetxt("a.txt", np.column_stack(columns), "%.6g", header=header, comments="")
    assert_same_events(df.read("a.txt"), EVENTS)


def save_aedat2(header, addresses, times=T):
    records = np.column_stack([addresses, times]).astype(">u4").tobytes()
    Path("a.aedat").write_bytes(f"#!AER-DAT2.0\r\n# {header}\r\n".encode() + records)


def test_v2e_aedat_has_a_layout_for_each_size():
    header = "This is a raw AE data file created by AEDat2Output in v2e"
    save_aedat2(header, (639 - X) << 1 | (479 - Y) << 11 | P)
    assert_same_events(df.read("a.aedat", sensor=(640, 480)), EVENTS)
    save_aedat2(header, (345 - X) << 12 | (259 - Y) << 22 | P << 11)
    assert_same_events(df.read("a.aedat", sensor=(346, 260)), EVENTS)
    with pytest.raises(df.DataError, match="option sensor"):
        df.read("a.aedat")


def test_several_cameras_in_one_aedat_are_never_mixed():
    camera = np.arange(len(T)) % 4
    addresses = (345 - X) << 12 | (259 - Y) << 22 | P << 11 | camera
    save_aedat2("AEChip: some.package.MultiDAVIS346BCameraChip", addresses)
    assert_same_events(df.read("a.aedat", stream="2"), EVENTS[camera == 2])
    with pytest.raises(df.DataError, match="option stream"):
        df.read("a.aedat")


def test_a_dvs128s_special_events_are_skipped():
    save_aedat2("AEChip: DVS128", [1 << 31, 2, 1 << 15, 0x8001_0000], [1, 2, 3, 4])
    assert df.read("a.aedat").t.tolist() == [2]


def test_jaer_gives_one_picture_in_both_of_its_formats():
    old, new = (df.read(data_path(f"more-recordings/jaer_one_event.aedat{n}")) for n in (2, 4))
    assert (new.x[0], new.y[0]) == (old.x[0], old.y[0]) == (10, 9)


def test_a_refusal_lists_every_format():
    Path("a.bag").write_text("#ROSBAG V1.2\n")
    with pytest.raises(df.DataError, match=r"AEDAT 4, \.npy, HDF5, ROS bags, MATLAB, \.npz"):
        df.read("a.bag")


def test_a_warning_may_quote_any_bytes():
    words = bytes.fromhex("0080 0060 0100 0120")
    Path("a.raw").write_bytes(b"% evt 3.0\n% geometry 12\xb00x720\n% end\n" + words)
    with pytest.warns(df.DataWarning, match=r'"% geometry 12\?0x720"'):
        assert len(df.read("a.raw")) == 1


def test_a_fork_leaves_each_child_all_the_events():
    np.save("a.npy", random_events(500_000))
    script = """if True:
        import densefold as df, os
        windows = df.open("a.npy", sensor=(32, 32)).windows(df.frames, window_us=10_000)
        for _ in range(3):
            if os.fork() == 0:
                print(sum(int(window.values.sum()) for window in windows), flush=True)
                os._exit(0)
            os.wait()"""
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"500000"] * 3


@pytest.mark.parametrize("wrong", ["too early", "too late"])
def test_a_wrong_index_of_times_loses_no_event(wrong):
    events = random_events(1_000_000, span_us=10**7)
    index = np.searchsorted(events["t"], np.arange(10_000) * 1000)
    index[3000:4000] = index[4000 if wrong == "too early" else 3000]
    with h5py.File("a.h5", "w") as file:
        for name in "txyp":
            file.create_dataset(f"events/{name}", data=events[name], chunks=(4096,))
        file["ms_to_idx"] = index
    recording = df.open("a.h5")
    for start in range(2_900_000, 4_100_000, 50_000):
        expected = events[(events["t"] >= start) & (events["t"] < start + 50_000)]
        assert_same_events(recording.slice(start, start + 50_000), expected)


def test_the_index_of_times_also_serves_coordinates_that_count_from_one():
    events = random_events(1_000_000, span_us=10**7)
    with h5py.File("a.h5", "w") as file:
        for name in "txyp":
            stored = events[name] + (name in "xy")
            file.create_dataset(f"events/{name}", data=stored, chunks=(4096,), fletcher32=True)
        file["ms_to_idx"] = np.searchsorted(events["t"], np.arange(10_000) * 1000)
        offset = file["events/t"].id.get_chunk_info(100).byte_offset
    with Path("a.h5").open("r+b") as file:  # Only a pass over all the times meets this damage.
        file.seek(offset)
        file.write(b"\xee" * 16)
    found = df.open("a.h5", one_based=True).slice(9_000_000, None)
    assert_same_events(found, events[events["t"] >= 9_000_000])


def bytes_read():
    return int(Path("/proc/self/io").read_text().split()[1])


@pytest.mark.parametrize("kind", ["npz", "h5"])
def test_many_slices_of_one_compressed_piece_read_it_once(kind):
    events = random_events(600_000)
    if kind == "npz":
        np.savez_compressed("a.npz", events=events)
    else:
        with h5py.File("a.h5", "w") as file:
            file.create_dataset("events", data=events, chunks=len(events), compression="lzf")
    recording = df.open(f"a.{kind}")
    recording.slice(0, 1)
    before = bytes_read()
    parts = [recording.slice(start, start + 10**5) for start in range(0, 10**6, 10**5)]
    assert bytes_read() - before < 2 * Path(f"a.{kind}").stat().st_size
    assert_same_events({name: np.hstack([each[name] for each in parts]) for name in "txyp"}, events)


def test_unix_times_survive_evt3():
    events = random_events(100, first_us=1_589_163_147_368_868)
    np.save("a.npy", events)
    command("convert", "a.npy", "--sensor", "32x32", "-o", "a.raw")
    command("convert", "a.raw", "-o", "b.raw")
    assert_same_events(df.read("b.raw"), events)
    assert_same_events(df.open("b.raw").slice(events["t"][50], None), events[50:])
    (window,) = df.open("b.raw").windows(df.frames, windows=[(events["t"][90], 2 * 10**15)])
    assert window.values.sum() == 10


def test_no_evt3_vector_passes_the_sensors_edge():
    rows = "".join(f"10,{x},5,1\n" for x in (300, 301, 340, 341))
    Path("a.csv").write_text("t,x,y,p\n" + rows)
    command("convert", "a.csv", "--sensor", "346x260", "-o", "a.raw")
    words = np.frombuffer(Path("a.raw").read_bytes().split(b"% end\n")[1], "<u2")
    assert (words[words >> 12 == 3] & 0x7FF).tolist() == [288]
    assert df.read("a.raw").x.tolist() == [300, 301, 340, 341]


def test_long_silences_are_written_in_bounded_memory():
    np.save("a.npy", random_events(2000, span_us=100 * 3600 * 10**6))
    words = [program(), "convert", "a.npy", "--time-unit", "us", "--to", "evt3", "-o", os.devnull]
    limit = (100 << 20,) * 2
    subprocess.run(
        words,
        env=os.environ | {"DENSEFOLD_THREADS": "1"},
        check=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, limit),
    )


@pytest.mark.parametrize(
    ("header", "words", "shift_us"),
    [
        ("evt 3.0", np.array([0x8005, 0x6007, 0x0001, 0x2002], "<u2"), 4 << 12),
        ("evt 2.0", np.array([0x8000_0140, 0x11C0_1001], "<u4"), 0x140 << 6),
        ("evt 2.1", np.array([0x8000_0140, 0, 0x11C0_0001, 4], "<u4"), 0x140 << 6),
    ],
)
def test_times_can_be_shifted_as_metavision_does(header, words, shift_us):
    Path("a.raw").write_bytes(f"% {header}\n% end\n".encode() + words.tobytes())
    assert df.read("a.raw").t.tolist() == [5 * 4096 + 7]
    assert df.read("a.raw", shift_time=True).t.tolist() == [5 * 4096 + 7 - shift_us]


def test_hdf5_states_its_shift():
    with h5py.File("a.h5", "w") as file:
        file["CD/events"], file.attrs["time_shift"] = EVENTS, "12"
    np.testing.assert_array_equal(df.read("a.h5", shift_time=True).t, T - 12)
    with pytest.raises(df.ArgumentError, match="shift_time is for Prophesee's"):
        df.read(save("npy"), shift_time=True)


def frame_sums(*flags):
    np.save("events.npy", EVENTS)
    done = command("frames", "events.npy", "--sensor", "346x260", *flags, "-o", "out.npy")
    if done.returncode != 0:
        return done.stderr
    frames = np.load("out.npy")
    return frames.reshape(len(frames), -1).sum(1).tolist()


WINDOWS = [(1000, 90_000), (100_000, 200_000)]
SUMS = [int(((start <= T) & (end > T)).sum()) for start, end in WINDOWS]


@pytest.mark.parametrize(
    "text",
    [
        "1000 90000\n100000\t200000",
        "1000,90000\r100000,200000\r",
        "1000,90000\n100000,200000\n,\n",
        "1.0e+03,9.0e+04 # first\n1.0e+05,2.0e+05\n",
        "class,startTime_usec,endTime_usec\n1,1000,90000\n2,100000,200000\n",
        "# from_timestamp_us, to_timestamp_us, file_index\n1000, 90000, 1\n100000, 200000, 2\n",
        '\ufeff"start_us","end_us"\r\n"1000","90000"\r\n"100000","200000"\r\n',
        'end_us,start_us,note\n90000,1000,"ok, fine"\n200000,100000,\n',
        "Run 3\n\nstart_us,end_us\n1000,90000\n100000,200000\n",
        "sep=;\nStart (s);End (s)\n0,001;0,09\n0,1;0,2\n",
        "start [ms] duration [ms]\n1 89\n100 100\n",
        "start,end\nms,ms\n1,90\n100,200\n",
        ",,\n,start,end\n,1000,90000\n,100000,200000\n",
        ",0,1\n0,1000,90000\n1,100000,200000\n",
        "t0,t1\n1000,90000\n100000,200000\n",
        "name,start_frame,start_us,end_us\nwave,1,1000,90000\nclap,9,100000,200000\n",
    ],
)
def test_a_list_of_windows_however_it_was_saved(text):
    Path("list.csv").write_bytes(text.encode())
    assert frame_sums("--windows", "list.csv") == SUMS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("start,end\n0,10\n#DIV/0!,20\n20,30\n", "line 3"),
        ("start,end\nn/a,n/a\n20,30\n", "line 2"),
        ("0,10\n20,\n30,40\n", "line 2 has nothing in column 2"),
        ("0,10\n20,30\nTotal,2\n", "line 3"),
        ('"1,000","90,000"\n', "thousands separator"),
        ("1.58916E+15,1.58917E+15\n", "lost digits"),
        ("0.001,0.09\n", "whole microseconds"),
        ("0,1\n1000,90000\n", "numbers of the columns"),
        ("id,end\n1,90000\n", "columns named start and end"),
        ("start [min],end [min]\n1,2\n", "do not seem to be in s"),
        ("start,end\n", "has no times"),
    ],
)
def test_a_flawed_list_of_windows_names_its_flaw(text, cause):
    Path("list.csv").write_text(text)
    assert cause in frame_sums("--windows", "list.csv")


def test_a_list_of_windows_in_binary_files():
    records = np.array([row[::-1] for row in WINDOWS], [("end", ">u4"), ("start", "f8")])
    np.save("list.npy", records)
    with h5py.File("records.h5", "w") as file:
        file.create_dataset("windows", data=records, **hdf5plugin.Zstd())
    with h5py.File("columns.h5", "w") as file:
        file.update(start=records["start"], end=records["end"])
    for name in ("list.npy", "records.h5", "columns.h5"):
        assert frame_sums("--windows", name) == SUMS
    Path("list.txt").write_text("0\t10\n", encoding="utf-16")
    assert "UTF-16" in frame_sums("--windows", "list.txt")


@pytest.mark.parametrize(
    "text",
    [
        "90000\r200000",
        "Run A\nend time\n90000\n200000\n",
        "frame,timestamp (ms)\n0,90\n1,200\n",
        ",0\n0,90000\n1,200000\n",
    ],
)
def test_a_list_of_ends_however_it_was_saved(text):
    Path("ends.csv").write_bytes(text.encode())
    Path("clean.csv").write_text("90000\n200000\n")
    found, clean = (frame_sums("--window", "9ms", "--ends", f"{n}.csv") for n in ("ends", "clean"))
    assert found == clean == [int(((end - 9000 <= T) & (end > T)).sum()) for end in (90e3, 200e3)]


@pytest.mark.parametrize("way", ["pandas", "no index", "words", "semicolons", "sparse chunks"])
def test_a_mask_however_it_was_saved(way):
    mask = np.ones((260, 346), bool)
    mask[100:130, 7:200:3] = False
    table = pd.DataFrame(mask.astype(int))
    if way == "sparse chunks":
        with h5py.File("mask", "w") as file:
            stored = file.create_dataset(
                "mask", mask.shape, "u1", chunks=(50, 60), fillvalue=1, **hdf5plugin.Blosc()
            )
            stored[100:130] = mask[100:130]
    elif way in ("pandas", "no index"):
        table.to_csv("mask", index=way == "pandas")
    else:
        cells = pd.DataFrame(mask) if way == "words" else table
        cells.to_csv("mask", sep=";", index=False, header=False, lineterminator="\r")
    assert frame_sums("--bins", 1, "--mask", "mask") == [mask[Y, X].sum()]
