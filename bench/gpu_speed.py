"""Times the workloads on a GPU, beside the CPU and a PyTorch scatter. Every result is checked.

`scripts/gpu-check fast` runs this, and reads the lines that it prints.
"""

import argparse
import dataclasses
import functools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import densefold as df
import numpy as np

COMMAND = Path(df.__file__).parent / "bin/densefold"
HD, DSEC, GESTURE, N_MNIST = (1280, 720), (640, 480), (128, 128), (34, 34)
QUEUED_CALLS = 4
Figures = dict[str, float]
Sensor = tuple[int, int]


@functools.cache
def street() -> df.Events:
    data = Path(os.environ.get("DENSEFOLD_DATA_DIR", Path(__file__).parents[2] / "shared/data"))
    return df.read(data / "recordings/gen41_dense.evt3.raw")


@functools.lru_cache(maxsize=1)
def repeated_street(count: int, sensor: Sensor) -> dict[str, Any]:
    """Each lap starts when the last has ended, and one column further right."""
    once = street()
    lap, i = np.divmod(np.arange(count), len(once))
    return {
        "t": once.t[i] + lap * (once.t[-1] - once.t[0] + 1),
        "x": ((once.x[i] + lap) % HD[0] * sensor[0] // HD[0]).astype(np.uint16),
        "y": (once.y[i].astype(np.int64) * sensor[1] // HD[1]).astype(np.uint16),
        "p": once.p[i],
    }


def scatter(make: Any, shape: tuple[int, ...], t: Any, x: Any, y: Any, p: Any) -> Any:
    """Voxel grids or frames by PyTorch. The columns have a row for each sample."""
    import torch

    samples, bins, *_, height, width = shape
    since_start = t - t[:, :1]
    span = since_start[:, -1:].clamp(min=1)
    first_bin = torch.arange(samples, device=t.device)[:, None] * bins
    pixel = y.long() * width + x
    if make is df.frames:
        frame = (since_start * bins).div_(span, rounding_mode="trunc").clamp_(max=bins - 1)
        cell = frame.add_(first_bin).mul_(2).add_(p).mul_(height * width).add_(pixel).view(-1)
        counts = torch.zeros(shape, dtype=torch.int32, device=t.device)
        counts.view(-1).scatter_add_(0, cell, counts.new_ones(1).expand(len(cell)))
        return counts
    position = since_start.float().mul_(bins - 1).div_(span)
    left = position.long().clamp_(max=bins - 2)
    sign = 2 * p - 1
    right_share = position.sub_(left).mul_(sign)
    cell = left.add_(first_bin).mul_(height * width).add_(pixel).view(-1)
    grid = torch.zeros(shape, device=t.device)
    grid.view(-1).scatter_add_(0, cell, (sign - right_share).view(-1))
    grid.view(-1)[height * width :].scatter_add_(0, cell, right_share.view(-1))
    return grid


def require_close(made: Any, expected: Any, tolerance: float = 0) -> None:
    made = np.asarray(made if isinstance(made, np.ndarray) else made.numpy())
    if made.shape != expected.shape or not expected.any():
        raise ValueError(f"the result is empty, or has the shape {made.shape}")
    if not (np.array_equal(made, expected) or np.allclose(made, expected, tolerance, tolerance)):
        raise ValueError("the result is not the CPU's")


def to_completion(work: Callable[[], object], count: int = 1) -> None:
    """A call whose result stays on the GPU only queues its work."""
    for _ in range(count):
        work()
    df.synchronize()


def compared(times: Figures) -> Figures:
    """Adds how many times as fast as the others the GPU is, with its data already there."""
    resident = times.get("cuda resident ms")
    others = [name for name in ("cpu", "PyTorch") if resident and f"{name} ms" in times]
    return times | {f"over {name}": times[f"{name} ms"] / (resident or 1) for name in others}


@dataclasses.dataclass
class Benchmarks:
    is_toy: bool
    """For the emulator: tiny sizes, PyTorch on the CPU, and one run of each."""
    folder: Path
    """Gets the chart and the JSON of `densefold bench all`."""

    def milliseconds(self, work: Callable[[], object]) -> float:
        """The median of at least five runs, and of 0.3 s. The work must have run before."""
        times: list[float] = []
        while not times or not (self.is_toy or (len(times) >= 5 and sum(times) >= 0.3)):
            start = time.perf_counter()
            work()
            times.append(time.perf_counter() - start)
        return 1e3 * statistics.median(times)

    @property
    def torch_device(self) -> str:
        return "cpu" if self.is_toy else "cuda"

    def torch_milliseconds(self, work: Callable[[], object]) -> float:
        import torch

        wait = (torch.cpu if self.is_toy else torch.cuda).synchronize
        work()
        wait()
        return self.milliseconds(lambda: (work(), wait()))

    def scaled(self, count: int, sensor: Sensor) -> tuple[int, Sensor]:
        if not self.is_toy:
            return count, sensor
        return max(count // 1000, 50), (sensor[0] // 20 + 2, sensor[1] // 20 + 2)

    def on_each(
        self, call: Callable[..., Any], events: Any, sensor: Sensor, tolerance: float
    ) -> Any:
        """Returns the times of `call`, and its result on the CPU."""
        resident = df.filter(events, sensor=sensor, backend="cuda", device="cuda")
        expected = call(events, backend="cpu")
        times = {}
        for name, backend, source in [
            ("cuda resident", "cuda", resident),
            ("cuda narrow cells", df.Backend("cuda", cells="narrow"), resident),
            ("cuda wide cells", df.Backend("cuda", cells="wide"), resident),
            ("cuda from host", "cuda", events),
            ("cpu", "cpu", events),
        ]:
            out = call(source, backend=backend)
            work = functools.partial(call, source, backend=backend, out=out)
            times[f"{name} ms"] = self.milliseconds(functools.partial(to_completion, work))
            if name == "cuda resident":
                in_a_row = functools.partial(to_completion, work, QUEUED_CALLS)
                times["cuda queued ms"] = self.milliseconds(in_a_row) / QUEUED_CALLS
            require_close(out, expected, tolerance)
        return times, expected

    def tensors(
        self,
        make: Any,
        count: int,
        sensor: Sensor = HD,
        *,
        samples: int = 1,
        windows: int = 1,
        tolerance: float = 0,
        **options: Any,
    ) -> Figures:
        """One tensor of `count` events, or one for each of so many samples or windows."""
        count, sensor = self.scaled(count, sensor)
        if self.is_toy:
            samples, windows = min(samples, 3), min(windows, 3)
        parts = samples * windows
        has_scatter = make in (df.voxel_grid, df.frames) and list(options) == ["bins"]
        if options.pop("is_rectified", False):
            grid = np.meshgrid(np.arange(sensor[0]) + 0.25, np.arange(sensor[1]) - 0.5)
            options["rectify_map"] = np.stack(grid, axis=-1).astype(np.float32)
        if options.pop("is_halved", False):
            options["transform"] = df.Transform(sensor).halve()
        if windows > 1:
            options["windows"] = df.Windowing(count=count)
        if samples > 1:
            options["offsets"] = np.arange(samples + 1) * count
        call = functools.partial(df.batch, make) if samples > 1 else make
        events = repeated_street(parts * count, sensor)
        times, expected = self.on_each(
            functools.partial(call, sensor=sensor, **options), events, sensor, tolerance
        )
        if has_scatter:
            stacked = expected if parts > 1 else expected[None]
            times["PyTorch ms"] = self.time_scatter(make, events, stacked)
        return compared(times)

    def time_scatter(self, make: Any, events: dict[str, Any], expected: Any) -> float:
        import torch

        types = {"t": np.int64, "x": np.int16, "y": np.int16, "p": np.int8}
        columns = [
            torch.from_numpy(events[name].astype(kind))
            .view(len(expected), -1)
            .to(self.torch_device)
            for name, kind in types.items()
        ]
        work = functools.partial(scatter, make, expected.shape, *columns)
        # It sums in float32, in any order.
        require_close(work().cpu(), expected, 0 if make is df.frames else 1e-2)
        return self.torch_milliseconds(work)

    def denoising(self, count: int) -> Figures:
        count, sensor = self.scaled(count, HD)
        events = repeated_street(count, sensor)
        resident = df.filter(events, sensor=sensor, backend="cuda", device="cuda")
        denoise = functools.partial(df.filter, sensor=sensor, denoise_us=10_000)
        expected, times = denoise(events, backend="cpu"), {}
        for name, work in [
            ("cuda resident", functools.partial(denoise, resident, backend="cuda")),
            ("cuda from host", functools.partial(denoise, events, backend="cuda")),
            ("cpu", functools.partial(denoise, events, backend="cpu")),
        ]:
            kept = work()
            for column in "txyp":
                require_close(getattr(kept, column), getattr(expected, column))
            times[f"{name} ms"] = self.milliseconds(work)
        return compared(times)

    def evt3_file(self, make: Any, **options: Any) -> Figures:
        """From a file of 20 million events to the tensors of 20 windows on the host."""
        count, sensor = self.scaled(20_000_000, HD)
        events = repeated_street(count, sensor)
        windows = df.Windowing(duration_us=(events["t"][-1] - events["t"][0]) // 20 + 1)
        with tempfile.TemporaryDirectory() as folder:
            words = Path(folder, "events.raw")
            df.write(words, events, sensor=sensor)
            call = functools.partial(make, windows=windows, sensor=sensor, **options)
            expected, times = call(events, backend="cpu"), {}
            for backend in ("cuda", "cpu"):
                work = functools.partial(call, df.open(words), backend=backend)
                require_close(work(), expected)
                times[f"{backend} ms"] = self.milliseconds(work)
        return times | {"over cpu": times["cpu ms"] / times["cuda ms"]}

    def command(self, *arguments: str) -> Figures:
        """By `densefold bench`, which checks its results against the reference."""
        times = {}
        for name, backend, memory in [
            ("cuda resident", "cuda", "device"),
            ("cuda from host", "cuda", "host"),
            ("cpu", "cpu", "host"),
        ]:
            flags = [f"--backend={backend}", f"--data={memory}", "--json"]
            flags += ["--warmup=0", "--iters=1"] if self.is_toy else []
            printed = subprocess.check_output([COMMAND, "bench", *arguments, *flags])
            times[f"{name} ms"] = 1e3 * json.loads(printed)["results"][0]["seconds"]["p50"]
        return compared(times)

    def overview(self) -> Figures:
        """It checks its own results. The figures are in the files that it leaves."""
        flags = ["--size=20", "--sensor=12x10", "--iters=1"] if self.is_toy else []
        flags += ["--json", f"--png={self.folder / 'bench-all.png'}"]
        start = time.perf_counter()
        ended = subprocess.run([COMMAND, "bench", "all", *flags], stdout=subprocess.PIPE)
        # If only some workloads failed, it still gives the rest.
        if ended.stdout:
            (self.folder / "bench-all.json").write_bytes(ended.stdout)
        ended.check_returncode()
        if why := json.loads(ended.stdout)["why_no_gpu"]:
            raise ValueError(f"it found no GPU: {why}")
        return {"seconds": time.perf_counter() - start}

    def copies(self) -> Figures:
        import torch

        size = 1 << (10 if self.is_toy else 28)
        pinned = torch.zeros(size, dtype=torch.uint8, pin_memory=not self.is_toy)
        first, second = torch.zeros((2, size), dtype=torch.uint8, device=self.torch_device)
        routes = {"up": (first, pinned), "down": (pinned, first), "within": (second, first)}
        return {
            f"{name} GB/s": size
            / 1e6
            / self.torch_milliseconds(functools.partial(to.copy_, source))
            for name, (to, source) in routes.items()
        }

    def atomics(self) -> Figures:
        """To random cells of two planes at 1280x720, which fit in the L2 cache of a large GPU."""
        import torch

        count, (width, height) = self.scaled(20_000_000, HD)
        cell = torch.randint(2 * width * height, (count,), device=self.torch_device)
        rates = {}
        for bits, kind in [(32, torch.int32), (64, torch.int64)]:
            sums = cell.new_zeros(2 * width * height, dtype=kind)
            work = functools.partial(sums.scatter_add_, 0, cell, sums.new_ones(1).expand(count))
            rates[f"{bits} bits G/s"] = count / 1e6 / self.torch_milliseconds(work)
        return rates

    def cases(self) -> dict[str, Callable[[], Figures]]:
        case = functools.partial
        voxels = case(self.tensors, df.voxel_grid, bins=5)
        frames = case(self.tensors, df.frames)
        rvt = case(self.tensors, df.stacked_histogram, convention="rvt", is_halved=True)
        surfaces = case(self.tensors, df.time_surface, tau_us=80_000, tolerance=2e-7)
        large = 20_000_000
        return {
            "overview/bench_all": self.overview,
            "batch/8_small_samples": case(voxels, 5_000, N_MNIST, samples=8),
            "batch/64_small_samples": case(voxels, 5_000, N_MNIST, samples=64),
            "batch/4096_small_samples": case(voxels, 5_000, N_MNIST, samples=4096),
            "batch/32_gestures": case(frames, 360_000, GESTURE, samples=32, bins=16),
            "windows/20_voxel_grids": case(voxels, 1_000_000, windows=20),
            "windows/20_rvt_histograms": case(rvt, 1_000_000, windows=20),
            "call/large_voxel": case(voxels, large),
            "call/large_frames": case(frames, large, bins=10),
            "call/large_surfaces": case(surfaces, large, bins=20),
            "call/small_sample": case(voxels, 5_000, N_MNIST),
            "call/voxel_10k": case(voxels, 10_000),
            "call/voxel_200k": case(voxels, 200_000),
            "call/voxel_1200k": case(voxels, 1_200_000),
            "call/dsec": case(voxels, 2_000_000, DSEC, bins=15, normalize=True, is_rectified=True),
            "call/surface": case(surfaces, 300_000, bins=1),
            "call/tore": case(self.tensors, df.tore, 300_000, depth=4, bins=1, tolerance=1e-6),
            "call/rvt_histogram": case(rvt, 300_000),
            "call/mixed_density": case(self.tensors, df.mixed_density, 300_000),
            "call/bina_rep": case(self.tensors, df.bina_rep, 300_000),
            "call/gesture_frames": case(frames, 360_000, GESTURE, bins=16),
            "call/denoise": case(self.denoising, 2_000_000),
            "call/hats": case(self.tensors, df.hats, 300_000, tolerance=1e-7),
            "call/hats_1m": case(self.tensors, df.hats, 1_000_000, tolerance=1e-7),
            "stream/evt3_to_frames": case(self.evt3_file, df.frames),
            "stream/evt3_to_histograms": case(self.evt3_file, df.stacked_histogram),
            "fold/16x8": case(self.command, "fold", "--size=16"),
            "fold/4096x8": case(self.command, "fold", "--size=4096"),
            "fold/62500x8": case(self.command, "fold", "--size=62500"),
            "ceiling/smallest_call": case(self.command, "noop"),
            "ceiling/copies": self.copies,
            "ceiling/atomics": self.atomics,
        }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="by default all")
    parser.add_argument("--list", action="store_true", help="print the names of the cases")
    parser.add_argument("--toy", action="store_true", help="check this script, and give no figure")
    parser.add_argument("--folder", type=Path, default=Path(), help="for the chart of bench all")
    asked = parser.parse_args()
    cases = Benchmarks(asked.toy, asked.folder).cases()
    if unknown := [name for name in asked.cases if name not in cases]:
        parser.error(f"there is no case {unknown[0]}")
    if asked.list:
        print("\n".join(cases))
        return 0
    status = 0
    for name in asked.cases or cases:
        print(f"[ RUN      ] {name}", flush=True)
        try:
            figures = {what: float(f"{value:.3g}") for what, value in cases[name]().items()}
        except Exception:
            print(f"{traceback.format_exc()}[  FAILED  ] {name}", flush=True)
            status = 1
            continue
        if not asked.toy:
            print(f"[ FIGURES  ] {json.dumps(figures)}")
        print(f"[       OK ] {name}", flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())
