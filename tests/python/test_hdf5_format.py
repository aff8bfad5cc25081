"""The structures of HDF5, in every form that libhdf5 writes them, and damaged."""

import itertools
import os
import resource
import signal
import warnings
from pathlib import Path

import densefold as df
import numpy as np
import pytest
from support import assert_same_events, command, peer, random_events

h5py = peer("h5py")
pytestmark = pytest.mark.filterwarnings("error::densefold.DataWarning")

EVENTS = random_events(3000)
VERSIONS = ["earliest", "v108", ("v110", "v110"), "latest"]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def as_matrix(events):
    return np.column_stack([events[name] for name in "txyp"]).astype("i4")


def created_by(*settings):
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    for name, *arguments in settings:
        getattr(creation, name)(*arguments)
    return creation


# From HDF5 1.10 on, each of these gets another kind of index.
LAYOUTS = {
    "contiguous": dict,
    "compact": lambda: {"dcpl": created_by(("set_layout", h5py.h5d.COMPACT))},
    "single chunk": lambda: {"chunks": (3000, 4)},
    "single filtered chunk": lambda: {"chunks": (3000, 4), "compression": "gzip"},
    "implicit": lambda: {
        "chunks": (70, 3),
        "dcpl": created_by(("set_alloc_time", h5py.h5d.ALLOC_TIME_EARLY)),
    },
    "fixed array": lambda: {"chunks": (70, 3), "maxshape": (5000, 9), "fletcher32": True},
    "paged fixed array": lambda: {"chunks": (2, 2)},
    "extensible array": lambda: {"chunks": (3, 1), "maxshape": (None, 6), "compression": "lzf"},
    "extensible along the second axis": lambda: {"chunks": (7, 3), "maxshape": (3000, None)},
    "tree": lambda: {"chunks": (1, 1), "maxshape": (None, None)},
    "filtered tree": lambda: {"chunks": (9, 3), "maxshape": (None, None), "compression": "gzip"},
    "szip": lambda: {"chunks": (700, 4), "compression": "szip"},
    "scale and offset": lambda: {"chunks": (700, 3), "scaleoffset": 0, "fillvalue": 7},
}


@pytest.mark.parametrize("version", VERSIONS, ids=str)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_index_of_chunks(layout, version):
    with h5py.File("a.h5", "w", libver=version) as file:
        file.create_dataset("events", data=as_matrix(EVENTS), **LAYOUTS[layout]())
    assert_same_events(df.read("a.h5"), EVENTS)


def test_an_extensible_array_so_long_that_it_has_pages():
    events = random_events(140_000)
    with h5py.File("a.h5", "w", libver="latest") as file:
        data = file.create_dataset(
            "events", (len(events),), events.dtype, chunks=1, maxshape=(None,)
        )
        for first in range(0, len(events), 5000):
            data[first : first + 5000] = events[first : first + 5000]
    assert_same_events(df.read("a.h5"), events)


@pytest.mark.parametrize("dtype", ["<f8", ">f8", "<f4", ">i4", "<u8"])
def test_scale_and_offset_give_what_libhdf5_reads(dtype):
    is_float = "f" in dtype
    times = (EVENTS["t"] / (1e6 if is_float else 1)).astype(dtype)
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("t", data=times, chunks=(700,), scaleoffset=4 if is_float else 0)
        for name in "xyp":
            file[name] = EVENTS[name]
    with h5py.File("a.h5") as file:
        expected = np.floor(file["t"][:].astype("f8") * (1e6 if is_float else 1) + 0.5)
    found = df.read("a.h5", time_unit="s" if is_float else "us")
    np.testing.assert_array_equal(found.t, expected)


@pytest.mark.parametrize("version", VERSIONS, ids=str)
@pytest.mark.parametrize("neighbours", [0, 20, 4000])
def test_groups_and_attributes_of_any_size(neighbours, version):
    with h5py.File("a.h5", "w", libver=version, track_order=neighbours == 20) as file:
        for i in range(neighbours):
            file[f"{i:0150}"] = h5py.SoftLink("/nowhere")
        for i in range(min(neighbours, 300)):
            file.attrs[f"note {i}"] = np.arange(i if i else 2000)
        file["type"] = EVENTS.dtype
        file.create_dataset("data/table", data=EVENTS, dtype=file["type"])
        file["events"] = h5py.SoftLink("/data/table")
        file.attrs["geometry"], file.attrs["t_offset"] = "64x48", np.array(5, ">i2")
    shifted = EVENTS.copy()
    shifted["t"] += 5
    assert df.open("a.h5").sensor == (64, 48)
    assert_same_events(df.read("a.h5"), shifted)


@pytest.mark.parametrize("version", VERSIONS, ids=str)
def test_records_may_have_other_members_of_any_type(version):
    others = [("s", "S3"), ("v", h5py.string_dtype()), ("a", "f4", (2, 3)), ("o", "V5")]
    others += [("n", [("u", "f2"), ("w", "?")]), ("c", "c8"), ("r", h5py.ref_dtype)]
    with h5py.File("a.h5", "w", libver=version) as file:
        data = file.create_dataset("events", (len(EVENTS),), others + EVENTS.dtype.descr)
        for name in "txyp":
            data[name] = EVENTS[name]
    assert_same_events(df.read("a.h5"), EVENTS)


@pytest.mark.parametrize("size", [512, 1 << 18])
def test_a_users_block_may_come_first(size):
    with h5py.File("a.h5", "w", userblock_size=size) as file:
        file.create_dataset("events", data=EVENTS, chunks=(100,))
    with Path("a.h5").open("r+b") as file:
        file.write(b"A note on the recording\n".ljust(size))
    assert_same_events(df.read("a.h5"), EVENTS)


def test_a_link_to_another_file_is_refused_where_it_matters():
    with h5py.File("a.h5", "w") as file:
        file["deep/table"], file["images"] = EVENTS, h5py.ExternalLink("b.h5", "/images")
    assert_same_events(df.read("a.h5"), EVENTS)
    with h5py.File("a.h5", "a") as file:
        file["t_offset"] = h5py.ExternalLink("b.h5", "/t_offset")
    with pytest.raises(df.DataError, match=r"t_offset.* is a link to another file"):
        df.read("a.h5")


def test_a_root_that_is_a_dataset_is_refused():
    with h5py.File("a.h5", "w", libver="earliest") as file:
        address = h5py.h5o.get_info(file.create_dataset("events", data=EVENTS).id).addr
    with Path("a.h5").open("r+b") as file:
        file.seek(64)  # In a superblock of version 0, the address of the root's header is here.
        file.write(address.to_bytes(8, "little"))
    with pytest.raises(df.DataError, match=f"damaged at byte {address}: the root is not a group"):
        df.read("a.h5")


def test_any_flipped_bit_in_what_we_write_is_harmless_or_an_error():
    np.save("a.npy", EVENTS[:200])
    command("convert", "a.npy", "--sensor", "32x32", "-o", "a.h5")
    sound = Path("a.h5").read_bytes()
    refused = 0
    with Path("a.h5").open("r+b", buffering=0) as file:
        for at, byte in enumerate(sound):
            os.pwrite(file.fileno(), bytes([byte ^ 1 << at % 8]), at)
            try:
                recording = df.open("a.h5")
                found = recording.read()
                assert recording.sensor == (32, 32)
                assert all(np.array_equal(found[name], EVENTS[name][:200]) for name in "txyp")
            except df.DataError:
                refused += 1
            os.pwrite(file.fileno(), bytes([byte]), at)
    assert refused > len(sound) / 2


def sound_files():
    """Small ones, so that most of their bytes describe something."""
    for version, layout in itertools.product(("earliest", "latest"), LAYOUTS):
        with h5py.File("a.h5", "w", libver=version) as file:
            options = LAYOUTS[layout]()
            if "chunks" in options:
                options["chunks"] = (min(options["chunks"][0], 40), options["chunks"][1])
            file.create_dataset("CD/events", data=as_matrix(EVENTS[:40]), **options)
            file["EXT_TRIGGER/events"] = np.zeros(3, [("p", "?"), ("t", "i8"), ("id", "i2")])
            file["t_offset"], file["ms_to_idx"] = 5, np.arange(14)
            file.attrs.update({"geometry": "32x32"} | {f"a{i}": i for i in range(9)})
        yield Path("a.h5").read_bytes()


def damaged(sound, draw):
    data = bytearray(sound)
    filled = np.flatnonzero(np.convolve(np.frombuffer(sound, "u1") != 0, np.ones(5), "same"))
    for at in draw.choice(filled, draw.integers(1, 4)):
        elsewhere = draw.choice(filled)
        choices = [
            bytes([data[at] ^ 1 << draw.integers(8)]),
            draw.bytes(1),
            b"\xff" * 8,
            sound[elsewhere : elsewhere + 8],
        ]
        change = choices[draw.integers(len(choices))]
        data[at : at + len(change)] = change
    return data


def read_damaged_files(count):
    """In a child. A crash, a hang or an error of another kind ends it, and leaves the file."""
    used_bytes = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used_bytes + (2 << 30),) * 2)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    warnings.simplefilter("ignore")
    draw, refused = np.random.default_rng(17), 0
    for sound in itertools.islice(itertools.cycle(sound_files()), count):
        Path("damaged.h5").unlink(missing_ok=True)
        Path("damaged.h5").write_bytes(damaged(sound, draw))
        signal.alarm(5)
        try:
            df.read("damaged.h5")
        except df.Error:
            refused += 1
    assert refused > count / 4


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_damaged_files_neither_crash_nor_hang():
    if (child := os.fork()) == 0:
        try:
            read_damaged_files(int(os.environ.get("DENSEFOLD_DAMAGED_FILES", "5000")))
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0, f"see {Path.cwd()}/damaged.h5"
