"""Times `densefold preprocess --preset rvt-gen4` beside evlib's RVT pipeline, from HDF5 to HDF5.

pip install . evlib h5py hdf5plugin
build/dev/bin/densefold_generate 200000000 > large.raw
python3 bench/preprocess.py large.raw FOLDER
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import densefold as df
import h5py
import hdf5plugin
import numpy as np

TENSORS = "event_representations_v2/*/event_representations_ds2_nearest.h5"
WITH_EVLIB = """
import sys, numpy
from evlib.rvt.pipeline import process_sequence
source, output, ends, backend = sys.argv[1:]
process_sequence(source, output, "gen4", 720, 1280, numpy.load(ends), True, backend=backend)
"""


def write_recording(source: Path, path: Path, slowdown: int) -> int:
    """In RVT's layout, and by h5py, so that its chunks favour neither. Returns the last time."""
    types = {"t": np.uint32, "x": np.uint16, "y": np.uint16, "p": np.uint8}
    events = df.read(source)
    times = events.t
    times -= times[0]
    times *= slowdown
    with h5py.File(path, "w") as file:
        for name, dtype in types.items():
            values = events[name].astype(dtype)
            compression = hdf5plugin.Blosc("zstd", clevel=1)
            file.create_dataset(f"events/{name}", data=values, chunks=1 << 16, **compression)
    return int(times[-1])


def measure(command: list[str | Path], output: Path) -> tuple[float, float, float]:
    """Seconds, seconds of the CPU, and the peak of resident memory in MB."""
    shutil.rmtree(output, ignore_errors=True)
    # A child's peak would start at ours.
    timed = ["time", "--format=%U %S %M", *map(str, command)]
    before = time.perf_counter()
    done = subprocess.run(timed, capture_output=True, text=True)
    seconds = time.perf_counter() - before
    if done.returncode != 0:
        sys.exit(done.stderr)
    user, system, peak_kib = map(float, done.stderr.split()[-3:])
    return seconds, user + system, peak_kib * 1024 / 1e6


def count_wrapped_cells(ours: Path, theirs: Path) -> int:
    """Exits unless they are equal but for those: RVT's counts wrap at 256, and evlib's stop."""
    with h5py.File(next(ours.glob(TENSORS))) as a, h5py.File(next(theirs.glob(TENSORS))) as b:
        if a["data"].shape != b["data"].shape:
            sys.exit(f"the shapes differ: {a['data'].shape} and {b['data'].shape}")
        count = 0
        for k in range(len(a["data"])):
            own, other = a["data"][k], b["data"][k]
            if (other[own != other] != 10).any():
                sys.exit(f"window {k} differs")
            count += int(np.count_nonzero(own != other))
        return count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path, help="of 1280x720 pixels")
    parser.add_argument("folder", type=Path, help="for the input, which is kept, and the outputs")
    parser.add_argument("--slowdown", type=int, default=1, help="stretches time, for more windows")
    parser.add_argument("--evlib", default="rust", choices=["rust", "polars"], help="its backend")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()

    folder = arguments.folder / f"{arguments.recording.stem}-{arguments.slowdown}"
    source, ends = folder / "scene_td.h5", folder / "ends.npy"
    if not ends.exists():
        folder.mkdir(parents=True, exist_ok=True)
        last_us = write_recording(arguments.recording, source, arguments.slowdown)
        np.save(ends, np.arange(50_000, last_us + 50_000, 50_000))
    ours, theirs = folder / "densefold", folder / "evlib"
    own_flags: list[str | Path] = ["-o", ours, "--preset", "rvt-gen4", "--ends", ends]
    contenders: dict[Path, list[str | Path]] = {
        ours: ["densefold", "preprocess", source, *own_flags],
        theirs: [sys.executable, "-c", WITH_EVLIB, source, theirs, ends, arguments.evlib],
    }
    rounds = [
        [measure(command, output) for output, command in contenders.items()]
        for _ in range(arguments.repeats)
    ]
    wrapped = count_wrapped_cells(ours / "scene", theirs)

    print(f"{source.stat().st_size / 1e6:.0f} MB in, {len(np.load(ends))} windows,", end=" ")
    print(f"{len(os.sched_getaffinity(0))} cores; equal but for {wrapped} counts that wrap")
    best = [min(runs) for runs in zip(*rounds, strict=True)]
    for output, (seconds, cpu_seconds, peak_mb) in zip(contenders, best, strict=True):
        size_mb = next(output.rglob("*.h5")).stat().st_size / 1e6
        print(f"  {output.name}: {seconds:.2f} s, {cpu_seconds:.2f} s of the CPU,", end=" ")
        print(f"{peak_mb:.0f} MB of memory, {size_mb:.0f} MB out")
    print(f"  densefold is {best[1][0] / best[0][0]:.1f} times as fast")


if __name__ == "__main__":
    main()
