"""Reading a whole file from the page cache, in each format."""

import argparse
import functools
import os
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import read_contenders as peer
import recording_writers as write
from contest import Contender, Job, Workload
from event_sources import stream

COLUMN_TYPES = {"t": "i8", "x": "u2", "y": "u2", "p": "u1"}


@dataclass(frozen=True)
class Format:
    file_name: str
    title: str
    writer: Callable[[Path, write.Columns, write.Sensor], None]
    peers: Sequence[Contender]
    packages: Sequence[str] = ()
    """For the writer."""
    sensor: write.Sensor = (2048, 2048)
    """Coordinates wrap round at this size."""
    max_span_us: int = 2**31
    """Later events are left out."""


@functools.cache
def scratch_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="densefold-peers-")


def make_job(file_format: Format, flags: argparse.Namespace) -> Job:
    records, width, height, origin = stream(flags.recording, flags.events)
    sensor = min(width, file_format.sensor[0]), min(height, file_format.sensor[1])
    t = records["t"] - records["t"][0]
    columns = {"t": t, "x": records["x"] % sensor[0], "y": records["y"] % sensor[1]}
    count = int(t.searchsorted(file_format.max_span_us))
    events = {
        name: column[:count].astype(COLUMN_TYPES[name])
        for name, column in (columns | {"p": records["p"]}).items()
    }

    folder = Path(scratch_folder().name)
    for earlier in folder.iterdir():
        earlier.unlink()
    path = folder / file_format.file_name
    file_format.writer(path, events, sensor)
    with path.open() as file:
        os.fsync(file)  # Or the disk would be written during the timings.
    description = f"{count:,} events in {path.stat().st_size / 1e6:,.0f} MB, from {origin}"
    return Job(path, peer.by_names(events), count, description)


def prophesee(name: str, title: str, *more: Contender, **options: Any) -> Format:
    writer = partial(write.with_evutils, **options)
    return Format(name, title, writer, [peer.EVUTILS, *more], ["evutils"])


def aedat4(name: str, title: str, compression: tuple[str, int] | None) -> Format:
    writer = partial(write.aedat4, compression=compression)
    peers = [peer.EVUTILS, peer.FAERY, peer.AEDAT, peer.DV]
    return Format(f"aedat4-{name}.aedat4", f"AEDAT 4, {title}", writer, peers, ["faery"])


def hdf5_columns(name: str, title: str, time_type: str, codec: str) -> Format:
    writer = partial(write.hdf5_columns, time_type=time_type, codec=codec)
    peers = [peer.H5PY, peer.EVUTILS]
    return Format(f"hdf5-{name}.h5", f"HDF5, {title}", writer, peers, ["h5py", "hdf5plugin"])


def npz(name: str, title: str, save: Callable[..., None]) -> Format:
    writer = partial(write.npz, save=save)
    return Format(f"npz-{name}.npz", f".npz, {title}", writer, [peer.NUMPY, peer.EVUTILS])


FORMATS = [
    prophesee("evt3.raw", "RAW, EVT3", peer.FAERY, peer.expelliarmus("evt3"), peer.EVLIB),
    prophesee("evt2.raw", "RAW, EVT2", peer.FAERY, peer.expelliarmus("evt2"), format="evt2"),
    prophesee("evt21.raw", "RAW, EVT2.1", format="evt21"),
    prophesee("dat.dat", "DAT", peer.FAERY, peer.expelliarmus("dat")),
    Format(
        "aedat2.aedat",
        "AEDAT 2.0",
        write.aedat2,
        [peer.EVUTILS_AEDAT2, peer.TONIC],
        sensor=peer.DAVIS346,
    ),
    Format("aedat3.aedat", "AEDAT 3.1", write.aedat3, [peer.EVUTILS], sensor=peer.DAVIS346),
    aedat4("lz4", "LZ4", ("lz4", 1)),
    aedat4("zstd", "Zstandard", ("zstd", 3)),
    aedat4("none", "uncompressed", None),
    Format("es.es", "Event Stream", write.with_faery, [peer.FAERY], ["faery"]),
    Format("nmnist.bin", "N-MNIST .bin", write.nmnist, [peer.TONIC], (), (34, 34), 2**23),
    Format("hdf5-ecf.hdf5", "HDF5, Prophesee (ECF)", write.ecf, [peer.EVLIB], ["h5py"]),
    hdf5_columns("dsec", "DSEC (Blosc)", "u4", "blosc"),
    hdf5_columns("rvt", "RVT (Blosc)", "i8", "blosc"),
    hdf5_columns("gzip", "gzip", "i8", "gzip"),
    hdf5_columns("lzf", "LZF", "i8", "lzf"),
    Format("hdf5-mvsec.hdf5", "HDF5, MVSEC", write.mvsec, [peer.H5PY_MVSEC], ["h5py"]),
    Format("npy.npy", ".npy records", write.npy, [peer.NUMPY]),
    npz("stored", "stored", np.savez),
    npz("deflated", "deflated", np.savez_compressed),
    Format("csv.csv", "CSV", write.csv, [peer.POLARS, peer.EVUTILS, peer.FAERY], ["polars"]),
    Format("text.txt", "Text, in seconds", write.uzh_text, [peer.POLARS], ["polars"]),
]
WORKLOADS = [
    Workload(
        f"read/{Path(each.file_name).stem}",
        each.title,
        "events",
        partial(make_job, each),
        [*each.peers, peer.DENSEFOLD],
        is_charted=False,
        packages=each.packages,
    )
    for each in FORMATS
]
