"""The filters, Bina-Rep and HATS beside tonic, and RVT's input beside evlib."""

import argparse
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from contest import Call, Contender, Job, Workload
from event_contenders import ours, peer
from event_sources import stream

RVT_WINDOW_US, RVT_BINS, RVT_CUTOFF = 50_000, 10, 10


@dataclass(frozen=True)
class Scene:
    events: Any
    """Records in order of time, all within the sensor, with polarity 0 or 1."""
    width: int
    height: int

    @property
    def sensor_size(self) -> tuple[int, int, int]:
        return self.width, self.height, 2

    def columns(self, *dtypes: str) -> list[Any]:
        pairs = zip("txyp", dtypes or ["i8"] * 4, strict=True)
        return [self.events[name].astype(dtype) for name, dtype in pairs]

    def edited(self, rows: Any = slice(None), **fields: Any) -> Any:
        result = self.events.copy()
        for name, values in fields.items():
            result[name] = values
        return np.ascontiguousarray(result[rows])


#: What the contenders are given beside the scene, and the right result. For tonic the first is the
#: arguments of each transform, by its name.
Case = tuple[dict[str, Any], Any]


def latest_times_at(scene: Scene, dx: int, dy: int, never: int) -> Any:
    """For each event, the time of the latest before it at the pixel this far from its own."""
    t, x, y, _ = scene.columns()
    count = len(t)
    keys = (y * (scene.width + 1) + x) * count + np.arange(count)
    wanted = keys + (dy * (scene.width + 1) + dx) * count
    keys.sort()
    before = keys.searchsorted(wanted) - 1
    has_fired = (before >= 0) & (keys[before] // count == wanted // count)
    return np.where(has_fired, t[keys[before] % count], never)


def denoise(scene: Scene) -> Case:
    beside = [latest_times_at(scene, *step, 0) for step in ((-1, 0), (1, 0), (0, -1), (0, 1))]
    is_kept = np.max(beside, axis=0) + 1000 > scene.events["t"]
    return {"Denoise": {"filter_time": 1000}}, scene.events[is_kept]


def refractory(scene: Scene) -> Case:
    is_kept = scene.events["t"] - latest_times_at(scene, 0, 0, -1000) > 1000
    return {"RefractoryPeriod": {"delta": 1000}}, scene.events[is_kept]


def counts_of_pixels(scene: Scene) -> tuple[Any, Any]:
    _, x, y, _ = scene.columns()
    pixel = y * scene.width + x
    return pixel, np.bincount(pixel, minlength=scene.width * scene.height)


def hot_pixels(scene: Scene) -> Case:
    pixel, counts = counts_of_pixels(scene)
    limit = np.sort(counts)[-21] + 0.5
    rate = float(1e6 * limit / np.ptp(scene.events["t"]))
    return {"DropPixel": {"hot_pixel_frequency": rate}}, scene.events[counts[pixel] < limit]


def listed_pixels(scene: Scene) -> Case:
    pixel, counts = counts_of_pixels(scene)
    busiest = np.argsort(counts)[-20:].tolist()
    coordinates = [(each % scene.width, each // scene.width) for each in busiest]
    return {"DropPixel": {"coordinates": coordinates}}, scene.events[~np.isin(pixel, busiest)]


def center_crop(scene: Scene) -> Case:
    size = scene.width // 2, scene.height // 2
    x = scene.events["x"] - (scene.width - size[0]) // 2
    y = scene.events["y"] - (scene.height - size[1]) // 2
    kept = scene.edited((x >= 0) & (x < size[0]) & (y >= 0) & (y < size[1]), x=x, y=y)
    return {"CenterCrop": {"sensor_size": scene.sensor_size, "size": size}}, kept


def crop_time(scene: Scene) -> Case:
    t = scene.events["t"]
    start, end = int(t[len(t) // 4]), int(t[3 * len(t) // 4])
    return {"CropTime": {"min": start, "max": end}}, scene.events[(t >= start) & (t <= end)]


def downsample(scene: Scene) -> Case:
    halved = scene.edited(x=scene.events["x"] // 2, y=scene.events["y"] // 2)
    return {"Downsample": {"spatial_factor": 0.5}}, halved


def flip_left_right(scene: Scene) -> Case:
    flipped = scene.edited(x=scene.width - 1 - scene.events["x"])
    return {"RandomFlipLR": {"sensor_size": scene.sensor_size, "p": 1}}, flipped


def flip_polarity(scene: Scene) -> Case:
    return {"RandomFlipPolarity": {"p": 1}}, scene.edited(p=1 - scene.events["p"])


def time_reversal(scene: Scene) -> Case:
    t, p = scene.events["t"], scene.events["p"]
    return {"RandomTimeReversal": {"p": 1}}, scene.edited(np.s_[::-1], t=t[-1] - t, p=1 - p)


def bina_rep(scene: Scene) -> Case:
    t, x, y, p = scene.columns()
    bins = np.minimum((t - t[0]) // max((t[-1] - t[0]) // 16, 1), 16)
    has_fired = np.zeros((17, 2, scene.height, scene.width), bool)
    has_fired[bins, p, y, x] = True
    numbers = np.packbits(has_fired[:16], axis=0)
    steps = {
        "ToFrame": {"sensor_size": scene.sensor_size, "n_time_bins": 16},
        "ToBinaRep": {"n_frames": 2, "n_bits": 8},
    }
    return steps, numbers / np.float32(255)


def hats(scene: Scene) -> Case:
    """With tonic's defaults: cells of 10, patches of 5, a memory of 1000 and a tau of 100."""
    t, x, y, p = scene.columns()
    across, down = math.ceil(scene.width / 10), math.ceil(scene.height / 10)
    group = (y // 10 * across + x // 10) * 2 + p
    t, x, y, group = np.stack([t, x, y, group])[:, np.argsort(group, kind="stable")]
    sums = np.zeros((across * down * 2, 5, 5))
    late, lag = np.arange(len(t)), 0
    while len(late) > 0:  # Each event with the one `lag` before it in its group.
        dx, dy, age = x[late - lag] - x[late], y[late - lag] - y[late], t[late] - t[late - lag]
        near = (abs(dx) <= 2) & (abs(dy) <= 2)
        np.add.at(sums, (group[late][near], dy[near] + 2, dx[near] + 2), np.exp(-age[near] / 100))
        lag += 1
        late = late[late >= lag]
        late = late[(group[late - lag] == group[late]) & (t[late] - t[late - lag] <= 1000)]
    sums /= np.maximum(np.bincount(group, minlength=len(sums)), 1)[:, None, None]
    return {"ToAveragedTimesurface": {"sensor_size": scene.sensor_size}}, sums.reshape(-1, 2, 5, 5)


def rvt(scene: Scene, stride: int = 1) -> Case:
    """Counts saturate, as in evlib."""
    t, x, y, p = scene.columns()
    ends = np.arange(t[0], t[-1] + 1, RVT_WINDOW_US) + RVT_WINDOW_US
    shape = (2 * RVT_BINS, scene.height, scene.width)
    stacks = []
    for end in ends:
        part = slice(t.searchsorted(end - RVT_WINDOW_US), t.searchsorted(end, "right"))
        elapsed = t[part] - t[part][:1]
        bins = np.minimum(RVT_BINS * elapsed // elapsed.max(initial=1), RVT_BINS - 1)
        cell = np.ravel_multi_index((p[part] * RVT_BINS + bins, y[part], x[part]), shape)
        counts = np.bincount(cell, minlength=math.prod(shape)).reshape(shape)
        picked = counts[:, stride - 1 :: stride, stride - 1 :: stride]
        stacks.append(np.minimum(picked, RVT_CUTOFF).astype(np.uint8))
    return {"ends": ends, "stride": stride}, np.stack(stacks)


def rvt_halved(scene: Scene) -> Case:
    return rvt(scene, stride=2)


def with_transforms(module: str, job: tuple[Scene, dict[str, Any]]) -> Call:
    transforms, (scene, steps) = import_module(module), job
    chain = [getattr(transforms, name)(**arguments) for name, arguments in steps.items()]
    return partial(transforms.Compose(chain), scene.events)


def our_events(scene: Scene) -> Any:
    import densefold

    t, x, y, p = scene.columns("i8", "u2", "u2", "i1")
    return densefold.Events(t, x, y, p, (scene.width, scene.height))


def bina_rep_with_densefold(job: tuple[Scene, dict[str, Any]]) -> Call:
    import densefold

    events = our_events(job[0])
    return partial(densefold.bina_rep, events, frames=2, bits=8, convention="tonic", backend="cpu")


def rvt_with_evlib(job: tuple[Scene, dict[str, Any]]) -> Call:
    """The kernel of its pipeline's Rust backend, without the reading and writing of HDF5."""
    from evlib import representations_rs

    scene, ends, stride = job[0], job[1]["ends"], job[1]["stride"]
    places = np.arange(scene.height), np.arange(scene.width)
    maps = [np.where(each % stride == stride - 1, each // stride, -1) for each in places]
    return partial(
        representations_rs.stacked_histogram_dense,
        *scene.columns(),
        *(ends, RVT_WINDOW_US, RVT_BINS, RVT_CUTOFF),
        *(*maps, scene.height // stride, scene.width // stride),
    )


def rvt_with_densefold(job: tuple[Scene, dict[str, Any]]) -> Call:
    import densefold

    events = our_events(job[0])
    return partial(
        densefold.stacked_histogram,
        events,
        bins=RVT_BINS,
        cutoff=RVT_CUTOFF,
        wraps=False,
        windows=densefold.Windowing(duration_us=RVT_WINDOW_US, ends_us=job[1]["ends"]),
        transform=densefold.Transform(events.sensor).halve() if job[1]["stride"] == 2 else None,
        convention="rvt",
        backend="cpu",
    )


def comparable(result: Any) -> Any:
    """Records as their bytes."""
    return np.ascontiguousarray(result).view(np.uint8) if result.dtype.names else result


def make_job(
    definition: Callable[[Scene], Case], max_events: int | None, flags: argparse.Namespace
) -> Job:
    events, width, height, origin = stream(flags.recording, flags.events)
    scene = Scene(events[:max_events], width, height)
    arguments, expected = definition(scene)
    count = len(scene.events)
    description = f"{count:,} events at {width}\N{MULTIPLICATION SIGN}{height}, from {origin}"
    tolerance = 1e-5 if definition is hats else 0  # tonic adds in float32.
    return Job((scene, arguments), comparable(expected), count, description, tolerance)


def workload(
    family: str,
    title: str,
    definition: Callable[[Scene], Case],
    contenders: Sequence[Contender],
    max_events: int | None = None,
) -> Workload:
    """`max_events` cuts the stream for all, where the peer takes a Python step for each event."""
    make = partial(make_job, definition, max_events)
    return Workload(f"{family}/{definition.__name__}", title, "events", make, contenders, False)


TONIC = [
    peer(
        "tonic", "tonic", partial(with_transforms, "tonic.transforms"), "tonic", to_array=comparable
    ),
    ours(
        "tonic",
        "tonic drop-in",
        partial(with_transforms, "densefold.tonic.transforms"),
        imports=["densefold.tonic.transforms"],
        variables={"DENSEFOLD_BACKEND": "cpu"},
        to_array=comparable,
    ),
]
BINA_REP = [*TONIC, ours("cpu", "cpu", bina_rep_with_densefold)]
RVT = [peer("evlib", "evlib", rvt_with_evlib, "evlib"), ours("cpu", "cpu", rvt_with_densefold)]

WORKLOADS = [
    workload("model", "RVT's histograms of 50 ms", rvt, RVT),
    workload("model", "RVT's histograms of 50 ms, halved", rvt_halved, RVT),
    workload("model", "Bina-Rep, 2 frames of 8 bits", bina_rep, BINA_REP),
    workload("model", "HATS", hats, TONIC, max_events=50_000),
    workload("filter", "Denoise, 1 ms", denoise, TONIC, max_events=1_000_000),
    workload("filter", "Refractory period, 1 ms", refractory, TONIC, max_events=1_000_000),
    workload("filter", "Finding and dropping about 20 hot pixels", hot_pixels, TONIC),
    workload("filter", "Dropping 20 listed pixels", listed_pixels, TONIC),
    workload("filter", "Centre crop to half the width and height", center_crop, TONIC),
    workload("filter", "Time crop to half the events", crop_time, TONIC),
    workload("filter", "Downsampling by 2", downsample, TONIC),
    workload("filter", "Left-right flip", flip_left_right, TONIC),
    workload("filter", "Polarity flip", flip_polarity, TONIC),
    workload("filter", "Time reversal", time_reversal, TONIC),
]
