"""Small data sets, and the means to preprocess them and to read the results."""

import subprocess
import time
from pathlib import Path
from typing import Any

import numpy as np
from samples import Array, random_events
from support import peer, program

h5py = peer("h5py")
hdf5plugin = peer("hdf5plugin")

PROGRAM = program()


def save(path: Path, events: Array, sensor: tuple[int, int] | None = (32, 24)) -> Path:
    """In RVT's layout."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        for name in "txyp":
            file[f"events/{name}"] = events[name]
        if sensor:
            file["events/width"], file["events/height"] = sensor
    return path


def save_slow_set(folder: Path, count: int = 5) -> Path:
    """With windows of 1 ms, each recording takes long enough to be caught midway."""
    for i in range(count):
        save(folder / f"{i}.h5", random_events(30_000 - 1000 * i, seed=i), (640, 480))
    return folder


def tensors_in(folder: Path) -> Array:
    (path,) = (*folder.rglob("*.h5"), *folder.rglob("data.npy"))
    if path.suffix == ".npy":
        return np.load(path)
    with h5py.File(path) as file:
        return file["data"][:]


def contents(folder: Path) -> dict[str, bytes | None]:
    """Everything in it, hidden or not. A folder has None."""
    return {
        str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None
        for path in folder.rglob("*")
    }


def start(*words: object, **options: Any) -> subprocess.Popen[str]:
    pipes: Any = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [PROGRAM, "preprocess", *map(str, words)]
    return subprocess.Popen(command, text=True, errors="replace", **pipes, **options)


def command(*words: object, status: int = 0, **options: Any) -> str:
    """What it prints, on both streams."""
    process = start(*words, **options)
    printed = "".join(process.communicate())
    assert process.returncode == status, printed
    return printed


def is_writing(pid: int, folder: Path) -> bool:
    """Whether the process has an unfinished file of tensors open there."""
    try:
        opened = [str(link.readlink()) for link in Path(f"/proc/{pid}/fd").iterdir()]
    except FileNotFoundError:
        return False
    return any(path.startswith(str(folder)) and "/new-" in path for path in opened)


def stop_while_writing(pids: list[int], folder: Path) -> Any:
    """Returns a child of one of the jobs, stopped with a recording finished and another begun."""
    psutil = peer("psutil")
    deadline = time.monotonic() + 20
    while time.monotonic() < deadline:
        for process in (child for pid in pids for child in psutil.Process(pid).children()):
            if not any(folder.glob("[!.]*")) or not is_writing(process.pid, folder):
                continue
            process.suspend()
            while process.status() not in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE):
                time.sleep(0.001)
            if is_writing(process.pid, folder):
                return process
            process.resume()
        time.sleep(0.002)
    raise AssertionError("no process was caught writing")
