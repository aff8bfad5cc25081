"""Times augmented batches for training beside tonic and evlib, on one thread.

The chain is DropEvent, TimeJitter, SpatialJitter, RandomFlipLR, EventDrop, TimeSkew, ToFrame and
PadTensors, and from files also Denoise. The Gen4 sequence is five of RVT's windows from HDF5, with
RVT's augmentation and its boxes. Contenders take turns, and each one's median turn counts.

Random results cannot be compared value by value. So each workload is first checked without its
random steps, and the chain's epochs are then checked to keep a like share of the events.

pip install . torch torchvision tonic evlib
python3 bench/training.py FOLDER_OF_RECORDINGS [gesture] [nmnist] [gen4]
"""

import argparse
import functools
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import densefold as df
import densefold.tonic.collation
import densefold.tonic.transforms
import numpy as np
import torch
from densefold.torch import Loader, SampleFolder, Windows
from windows import street

RECORD = np.dtype([("x", "i2"), ("y", "i2"), ("t", "i8"), ("p", "i1")])
CHAIN = (
    df.Augment()
    .drop(0.1)
    .jitter_time(100)
    .jitter_pixels(1.0)
    .flip_left_right()
    .event_drop()
    .skew_time(0.9, 1.1)
)
DENOISE_US = 10_000

#: One pass over the data, which gives its batches.
Epoch = Callable[[], Iterable[Any]]


def median_seconds(epochs: dict[str, Epoch], rounds: int) -> dict[str, float]:
    """An epoch's, of the CPU. A turn is at least a second of epochs, and the first warms up."""
    seconds: dict[str, list[float]] = {name: [] for name in epochs}
    for _ in range(rounds + 1):
        for name, epoch in epochs.items():
            before, count = time.process_time(), 0
            while (spent := time.process_time() - before) < 1:
                for _ in epoch():
                    pass
                count += 1
            seconds[name].append(spent / count)
    return {name: statistics.median(each[1:]) for name, each in seconds.items()}


def report(title: str, count: int, epochs: dict[str, Epoch], rounds: int) -> None:
    """The first contender is the peer."""
    seconds = median_seconds(epochs, rounds)
    print(title)
    for name, own in seconds.items():
        print(f"  {name:16} {count / own:9.1f} a second {next(iter(seconds.values())) / own:7.1f}x")


@dataclass
class Samples:
    """A data set of copies of one sample, in files that tonic's data sets would read."""

    name: str
    sensor: tuple[int, int]
    slicing: dict[str, int]
    batch_size: int
    count: int
    file: Path
    read_as_tonic: Callable[[Any], Any]

    def chain(self, transforms: Any, denoises: bool, is_random: bool = True) -> Any:
        size, names = (*self.sensor, 2), {"bins": "n_time_bins", "window_us": "time_window"}
        random = [
            transforms.DropEvent(0.1),
            transforms.TimeJitter(100, sort_timestamps=True),
            transforms.SpatialJitter(size, var_x=1, var_y=1, clip_outliers=True),
            transforms.RandomFlipLR(size),
            transforms.EventDrop(size),
            transforms.TimeSkew((0.9, 1.1)),
        ]
        frames = transforms.ToFrame(size, **{names[key]: n for key, n in self.slicing.items()})
        first = [transforms.Denoise(DENOISE_US)] if denoises else []
        return transforms.Compose([*first, *(random if is_random else []), frames])

    def through(self, tonic: Any, read: Callable[[], Any], denoises: bool) -> Iterator[Any]:
        chain, pad = self.chain(tonic.transforms, denoises), tonic.collation.PadTensors()
        for _ in range(self.count // self.batch_size):
            yield pad([(chain(read()), 0) for _ in range(self.batch_size)])[0]

    def run(self, folder: Path, rounds: int) -> None:
        import tonic

        (folder / "class").mkdir(parents=True)
        for i in range(self.count):
            (folder / "class" / f"{i}{self.file.suffix}").hardlink_to(self.file)
        read = functools.partial(self.read_as_tonic, self.file)
        records = read()
        # PadTensors gives float32.
        options = {"sensor": self.sensor, "convention": "tonic", "dtype": "float32"}
        frames = df.Representation(df.frames, **options, **self.slicing)
        plain = self.chain(tonic.transforms, denoises=False, is_random=False)(records)
        if not np.array_equal(frames(records), plain):
            sys.exit(f"{self.name}: the frames differ from tonic's")

        def batches() -> Iterator[Any]:
            for _ in range(self.count // self.batch_size):
                yield df.batch(frames, [records] * self.batch_size, augment=CHAIN)

        from_memory: dict[str, Epoch] = {
            "tonic": lambda: self.through(tonic, lambda: records, False),
            "swapped import": lambda: self.through(densefold.tonic, lambda: records, False),
            "df.batch": batches,
        }
        data = SampleFolder(folder, sensor=self.sensor, denoise_us=DENOISE_US)
        loader = Loader(data, frames, augment=CHAIN, batch_size=self.batch_size)
        from_files: dict[str, Epoch] = {
            "tonic": lambda: self.through(tonic, read, True),
            "swapped import": lambda: self.through(densefold.tonic, read, True),
            "Loader": lambda: (x for x, _ in loader),
        }
        for title, epochs in ("from memory", from_memory), ("from files, denoised", from_files):
            totals = [sum(float(each.sum()) for each in epoch()) for epoch in epochs.values()]
            if max(totals) > 1.5 * min(totals):
                sys.exit(f"{self.name}: the contenders keep unlike numbers of events: {totals}")
            report(f"{self.name}, {title}: samples", self.count, epochs, rounds)


def gesture(recordings: Path, folder: Path, rounds: int) -> None:
    """360,000 events of the street at 128x128, slowed to the six seconds of a gesture."""
    events = street(df.read(recordings / "gen41_dense.evt3.raw"), 360_000, (128, 128))
    records = np.empty(len(events), RECORD)
    for name in "xyp":
        records[name] = events[name]
    records["t"] = (events.t - events.t[0]) * 6_000_000 // (events.t[-1] - events.t[0])
    np.save(file := folder / "gesture.npy", records)
    Samples("Gesture", (128, 128), {"bins": 16}, 4, 12, file, np.load).run(folder / "set", rounds)


def nmnist(recordings: Path, folder: Path, rounds: int) -> None:
    import tonic

    (file := folder / "digit.bin").write_bytes((recordings / "nmnist.bin").read_bytes())
    read = functools.partial(tonic.io.read_mnist_file, dtype=tonic.datasets.NMNIST.dtype)
    samples = Samples("N-MNIST", (34, 34), {"window_us": 1000}, 64, 192, file, read)
    samples.run(folder / "set", rounds)


def write_gen4(recordings: Path, path: Path, count: int) -> None:
    """Two seconds in RVT's layout, by h5py, with `count` events in 50 ms and boxes at 60 Hz."""
    import h5py
    import hdf5plugin

    events = street(df.read(recordings / "gen41_dense.evt3.raw"), 40 * count)
    times = (events.t - events.t[0]) * 2_000_000 // (events.t[-1] - events.t[0])
    columns = {"t": times.astype("u4"), "x": events.x, "y": events.y, "p": events.p.astype("u1")}
    with h5py.File(path, "w") as file:
        for name, values in columns.items():
            compression = hdf5plugin.Blosc("zstd", clevel=1)
            file.create_dataset(f"events/{name}", data=values, chunks=1 << 16, **compression)
    fields = [("t", "i8"), *((name, "f4") for name in "xywh"), ("class_id", "u4")]
    boxes = [
        (t, 100 * k, 50 * k, 200, 120, k % 3) for t in range(0, 2_000_001, 16_667) for k in range(8)
    ]
    np.save(path.with_name("scene_bbox.npy"), np.array(boxes, fields))


def gen4(recordings: Path, folder: Path, rounds: int) -> None:
    from evlib.data import EvlibStreamSource, SequenceAugmentor, SequenceRandomDataset

    write_gen4(recordings, path := folder / "scene_td.h5", 500_000)
    # evlib takes its windows' ends and its boxes from a preprocessed folder.
    df.preprocess([path], folder / "made", preset="rvt-gen4")
    made = folder / "made/scene"
    ends = np.load(next(made.rglob("stacked*/timestamps_us.npy")))[:35]
    source = EvlibStreamSource(path, made, next(made.rglob("stacked*")).name)
    recording = df.open(path, sensor=(1280, 720), time_unit="us")
    data = Windows(
        [recording], duration_us=50_000, length=5, ends_us=[ends], boxes=[folder / "scene_bbox.npy"]
    )
    halved = df.Transform((1280, 720)).halve()
    options = {"bins": 10, "cutoff": 10, "convention": "rvt", "transform": halved}
    histogram = df.Representation(df.stacked_histogram, **options)

    ours, theirs = next(iter(Loader(data, histogram))), SequenceRandomDataset([source], 5)[0]
    # RVT's counts wrap at 256, and evlib's stop.
    differs = ours.tensors[0] != (their_tensors := torch.stack(theirs.ev_repr))
    if (their_tensors[differs] != 10).any():
        sys.exit("Gen4: the tensors differ from evlib's")
    for own, other in zip(ours.boxes[0], theirs.labels, strict=True):
        if other is not None and not np.allclose(own["x"] + own["w"] / 2, other[:, 1]):
            sys.exit("Gen4: the boxes differ from evlib's")

    augmented = SequenceRandomDataset([source], 5, SequenceAugmentor(rng=np.random.default_rng(0)))
    loader = Loader(data, histogram, augment=df.Augment().flip_left_right().zoom(), seed=0)
    epochs: dict[str, Epoch] = {
        "evlib": lambda: (augmented[i] for i in range(len(data))),
        "Loader": lambda: loader,
    }
    report("Gen4, from HDF5: sequences of 5 windows", len(data), epochs, rounds)


def main() -> None:
    workloads = {each.__name__: each for each in (gesture, nmnist, gen4)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path, help="with gen41_dense.evt3.raw and nmnist.bin")
    parser.add_argument("names", nargs="*", default=list(workloads))
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    # The library takes as many threads as the process has cores.
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    torch.set_num_threads(1)
    np.random.seed(0)
    for name in arguments.names:
        with tempfile.TemporaryDirectory() as folder:
            workloads[name](arguments.recordings, Path(folder), arguments.rounds)


if __name__ == "__main__":
    main()
