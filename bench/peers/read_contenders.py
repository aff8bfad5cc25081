"""Each way to read a whole file into memory. A reader keeps its own layout, units and origin."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from contest import Contender

DAVIS346 = (346, 260)


def packed(t: Any, x: Any, y: Any, p: Any) -> Any:
    """A number for each event, to check. Time counts from the first, as some peers shift it."""
    t = np.asarray(t)
    t_us = np.rint(t * 1e6).astype(np.int64) if t.dtype.kind == "f" else t.astype(np.int64)
    x, y, p = (np.asarray(column).astype(np.int64) for column in (x, y, p))
    return (t_us - t_us[0]) << 23 | x << 12 | y << 1 | (p > 0)


def by_names(events: Any, names: Sequence[str | int] = "txyp") -> Any:
    return packed(*(events[name] for name in names))


def from_mirrored(events: Any) -> Any:
    x, y = (side - 1 - events[axis] for side, axis in zip(DAVIS346, "xy", strict=True))
    return packed(events["t"], x, y, events["p"])


def from_xytp(rows: Any) -> Any:
    return by_names(rows.T, [2, 0, 1, 3])


def with_densefold(path: Path) -> Any:
    import densefold

    return densefold.read(path)


def with_evutils(path: Path) -> Any:
    from evutils.io import EventReader

    with EventReader(path) as reader:
        return reader.read_all()


def with_faery(path: Path) -> Any:
    import faery

    return faery.events_stream_from_file(path).to_array()


def with_evlib(path: Path) -> Any:
    import evlib

    return evlib.load_events(str(path), sort=False).collect()


def with_expelliarmus(path: Path, encoding: str) -> Any:
    import expelliarmus

    return expelliarmus.Wizard(encoding).read(path)


def with_aedat(path: Path) -> Any:
    import aedat

    return np.concatenate([packet["events"] for packet in aedat.Decoder(path)])


def with_dv(path: Path) -> Any:
    import dv_processing

    recording = dv_processing.io.MonoCameraRecording(str(path))
    return np.concatenate([batch.numpy() for batch in iter(recording.getNextEventBatch, None)])


def with_tonic(path: Path) -> Any:
    import tonic.io

    if path.suffix == ".bin":
        return tonic.io.read_mnist_file(str(path), tonic.io.events_struct)
    return tonic.io.read_davis_346(str(path))[-1]


def with_numpy(path: Path) -> Any:
    if path.suffix == ".npy":
        return np.load(path)
    with np.load(path) as members:
        return dict(members)


def with_polars(path: Path) -> Any:
    import polars

    is_csv = path.suffix == ".csv"
    types = [polars.Int64 if is_csv else polars.Float64, polars.UInt16, polars.UInt16, polars.Int8]
    schema = dict(zip("txyp", types, strict=True))
    return polars.read_csv(path, has_header=is_csv, separator="," if is_csv else " ", schema=schema)


def with_h5py(path: Path) -> Any:
    import h5py

    with h5py.File(path) as file:
        if "davis" in file:
            return file["davis/left/events"][:]
        return {name: file["events"][name][:] for name in "txyp"}


def reader(
    label: str,
    read: Callable[[Path], Any],
    to_array: Callable[[Any], Any] = by_names,
    needs: Sequence[str] = (),
) -> Contender:
    """Each of its packages has a module of the same name."""
    packages = [label.lower(), *needs]
    imports = [package.replace("-", "_") for package in packages]
    packages = [package for package in packages if package not in ("densefold", "numpy")]
    return Contender(
        label.lower(), label, partial(partial, read), to_array, imports=imports, packages=packages
    )


def expelliarmus(encoding: str) -> Contender:
    return reader("expelliarmus", partial(with_expelliarmus, encoding=encoding))


AEDAT = reader("aedat", with_aedat)
DENSEFOLD = reader("densefold", with_densefold)
DV = reader("dv-processing", with_dv, partial(by_names, names=["timestamp", *"xy", "polarity"]))
EVLIB = reader("evlib", with_evlib, partial(by_names, names=[*"txy", "polarity"]))
EVUTILS = reader("evutils", with_evutils, needs=["lz4", "zstandard", "h5py", "hdf5plugin"])
EVUTILS_AEDAT2 = reader("evutils", with_evutils, from_mirrored)
FAERY = reader("faery", with_faery)
H5PY = reader("h5py", with_h5py, needs=["hdf5plugin"])
H5PY_MVSEC = reader("h5py", with_h5py, from_xytp)
NUMPY = reader("NumPy", with_numpy)
POLARS = reader("Polars", with_polars)
TONIC = reader("tonic", with_tonic)
