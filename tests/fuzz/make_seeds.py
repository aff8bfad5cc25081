"""Usage: make_seeds.py FOLDER. Has other projects write small files into FOLDER/FORMAT/corpus."""

import gzip
import io
import sys
import tempfile
import zipfile
from pathlib import Path

import h5py
import numpy as np
import scipy.io
import zstandard

sys.path.append(str(Path(__file__).resolve().parents[1] / "python"))
from bags import CONTAINERS, Bag

EVENTS = np.array(
    [(5000 + 900 * i, i % 7, i % 5, i % 2) for i in range(40)],
    [("t", "i8"), ("x", "u2"), ("y", "u2"), ("p", "i1")],
)


def bags(container):
    words = {
        "evt3": np.array([0x8001, 0x6005, 1, 0x2802, 0xA101, 0x3800, 0x4F0F], "<u2"),
        "libcaer": np.array([5 << 17 | 3, 2**31 - 1, 7 << 17 | 1, 3], "<u4"),
        "libcaer_cmp": np.array([0x2005, 0x3806, 0x0002, 0x1003, 0x4010, 0x5081], "<u2"),
    }
    made = [Bag(container) for _ in range(3 + len(words))]
    for number, part in enumerate(np.split(EVENTS[:6], 2)):
        made[0].add_array("/events", part)
        made[0].add_text("/log", number)
        made[1].add_buffer("/events", part)
        made[1].add_mono("/trigger", part, "trigger")
        for bag, (encoding, stored) in zip(made[3:], words.items(), strict=True):
            bag.add_packet("/events", encoding, stored.tobytes(), number, seq=number)
    for part in np.split(EVENTS, 40):  # Enough chunks for the index to be used.
        made[2].add_mono("/events", part)
    for bag in made:
        with tempfile.TemporaryDirectory() as folder:
            path = bag.write(Path(folder, "bag"), chunk_bytes=100)
            yield (path if path.is_file() else next(path.glob("bag*"))).read_bytes()


def matlab_files():
    fields = {name: EVENTS[name][:6] for name in "txyp"}
    matrix = np.stack(list(fields.values()), 1)
    for variables in ({"a": {"TD": fields, "name": "b"}}, {"m": matrix}, {"m": matrix.T * 1.0}):
        for is_compressed in (False, True):
            stored = io.BytesIO()
            scipy.io.savemat(stored, variables, do_compression=is_compressed)
            yield stored.getvalue()
    stored = io.BytesIO()
    with h5py.File(stored, "w", userblock_size=512) as file:
        file.create_dataset("m", data=matrix.T).attrs["MATLAB_class"] = np.bytes_("int64")
    yield b"MATLAB 7.3".ljust(116) + bytes(9) + b"\x02IM" + stored.getvalue()[128:]


def spike_files():
    for time_type, chunks in (("<f2", None), (">f4", (1,)), ("<f8", None)):
        stored = io.BytesIO()
        with h5py.File(stored, "w") as file:
            for name, dtype in (("times", time_type), ("units", "u2")):
                lists = h5py.vlen_dtype(dtype)
                file.create_dataset(f"spikes/{name}", (1,), lists, chunks=chunks)[0] = [1, 2, 3]
        yield stored.getvalue()


def evimo2_files():
    """The three files of a folder, one after another."""
    for order in "CF":
        stored = io.BytesIO()
        for array in EVENTS["t"] / 1e6, np.stack([EVENTS["x"], EVENTS["y"]], 1), EVENTS["p"]:
            np.save(stored, array.copy(order))
        yield stored.getvalue()


def compressed_files():
    text = "".join(f"{t} {x} {y} {p}\n" for t, x, y, p in EVENTS[:8].tolist()).encode()
    for contents in (text, b"% evt 3.0\n\x01\x80\x01\x00\x02\x28"):
        yield gzip.compress(contents, 0) + gzip.compress(b"")
        yield zstandard.compress(contents)
        stored = io.BytesIO()
        with zipfile.ZipFile(stored, "w") as archive:
            archive.writestr("events", contents)
            archive.writestr("notes", "")
        yield stored.getvalue()


def main():
    seeds = {
        "mat": list(matlab_files()),
        "shd": list(spike_files()),
        "evimo2": list(evimo2_files()),
        "compressed": list(compressed_files()),
    }
    for container in CONTAINERS:
        if not container.endswith("-file"):
            name = container.split("-")[0].replace("bag", "rosbag")
            seeds.setdefault(name, []).extend(bags(container))
    for name, files in seeds.items():
        corpus = Path(sys.argv[1], name, "corpus")
        corpus.mkdir(parents=True, exist_ok=True)
        for number, contents in enumerate(files):
            (corpus / f"seed-{number}").write_bytes(contents)


if __name__ == "__main__":
    main()
