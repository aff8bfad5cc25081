"""Each way to make an event tensor. All end with a dense one, in tonic's shape."""

from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from contest import Call, Contender, Unavailable


@dataclass(frozen=True)
class Request:
    tensor: str
    events: Any
    """Records in order of time, all within the sensor, with polarity 0 or 1."""
    width: int
    height: int
    bins: int

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return self.bins, 1 if self.tensor == "voxel_grid" else 2, self.height, self.width

    @property
    def span_us(self) -> int:
        return int(self.events["t"][-1] - self.events["t"][0])

    @property
    def window_us(self) -> int:
        return self.span_us // self.bins

    @property
    def tau_us(self) -> int:
        return 2 * self.window_us

    def columns(self) -> dict[str, Any]:
        types = {"t": "i8", "x": "i2", "y": "i2", "p": "i1"}
        return {name: self.events[name].astype(dtype) for name, dtype in types.items()}

    def times_pixels_polarities(self) -> tuple[Any, Any, Any]:
        t, x, y, p = (self.events[name].astype(np.int64) for name in "txyp")
        return t - t[0], y * self.width + x, p


def with_transforms(module: str, request: Request) -> Call:
    transforms = import_module(module)
    sensor = (request.width, request.height, 2)
    transform = {
        "voxel_grid": transforms.ToVoxelGrid(sensor, n_time_bins=request.bins),
        "frames": transforms.ToFrame(sensor, n_time_bins=request.bins),
        "time_surfaces": transforms.ToTimesurface(sensor, dt=request.window_us, tau=request.tau_us),
    }[request.tensor]
    return partial(transform, request.events)


def with_evlib(request: Request, engine: str = "streaming") -> Call:
    import polars
    from evlib import representations as evlib

    columns = request.columns()
    columns["t"] = columns["t"].view("timedelta64[us]")
    columns["polarity"] = 2 * columns.pop("p") - 1
    table = polars.DataFrame(columns)
    # By default Polars would fall back to the CPU in silence.
    on = polars.GPUEngine(raise_on_fail=True) if engine == "gpu" else engine
    bins, size = request.bins, (request.height, request.width)
    decay, start = (request.window_us, request.tau_us), int(request.events["t"][0])
    return {
        "voxel_grid": lambda: evlib.densify_voxel_grid(
            evlib.create_voxel_grid(table, *size, bins, on), bins, *size
        ),
        "frames": lambda: evlib.densify_event_frame(
            evlib.create_event_frame(table, *size, bins, on), bins, 2, *size
        ),
        "time_surfaces": lambda: evlib.densify_time_surface(
            evlib.create_time_surface(table, *size, *decay, on), bins, 2, *size, *decay, start
        ),
    }[request.tensor]


def with_numba(request: Request) -> Call:
    import numba
    import plain_loops

    loop = numba.njit(getattr(plain_loops, request.tensor))
    dtype = np.int16 if request.tensor == "frames" else np.float64
    events, shape = request.events, request.shape
    # NumPy's zeros are faster than numba's, being lazy and in huge pages.
    return lambda: loop(events, np.zeros(shape, dtype))


def with_torch(request: Request) -> Call:
    import scatters
    import torch

    columns = {name: torch.from_numpy(column) for name, column in request.columns().items()}
    return partial(getattr(scatters, request.tensor), request.shape, **columns)


def with_torch_and_transfers(request: Request) -> Call:
    import scatters
    import torch

    make = partial(getattr(scatters, request.tensor), request.shape)
    columns = {name: torch.from_numpy(column) for name, column in request.columns().items()}
    return lambda: make(**{name: column.cuda() for name, column in columns.items()}).cpu()


def with_torch_resident(request: Request) -> Call:
    import scatters

    make = getattr(scatters, request.tensor)
    return synchronised(partial(make, request.shape, **columns_on_gpu(request)))


def with_backend(
    name: str, request: Request, columns: Any = None, threads: int | None = None
) -> Call:
    import densefold

    bins, window_us, tau_us = request.bins, request.window_us, request.tau_us
    makers: dict[str, Any] = {
        "voxel_grid": partial(densefold.voxel_grid, bins=bins),
        "frames": partial(densefold.frames, bins=bins),
        "time_surfaces": partial(densefold.time_surface, window_us=window_us, tau_us=tau_us),
    }
    return partial(
        makers[request.tensor],
        columns or request.columns(),
        sensor=(request.width, request.height),
        convention="tonic",
        backend=densefold.Backend(name, threads=threads) if threads else name,
    )


def with_cuda_resident(request: Request) -> Call:
    return synchronised(with_backend("cuda", request, columns_on_gpu(request)))


def columns_on_gpu(request: Request) -> dict[str, Any]:
    import torch

    return {name: torch.from_numpy(column).cuda() for name, column in request.columns().items()}


def synchronised(call: Call) -> Call:
    import torch

    def call_and_wait() -> Any:
        result = call()
        torch.cuda.synchronize()
        return result

    torch.cuda.synchronize()
    return call_and_wait


def from_gpu(result: Any) -> Any:
    import torch

    return torch.from_dlpack(result).cpu().numpy()


def start_our_gpu() -> None:
    import densefold

    one_event: Any = np.zeros(1, [(name, "i8") for name in "txyp"])
    try:
        densefold.frames(one_event, sensor=(1, 1), bins=1, backend="cuda")
    except densefold.BackendError as reason:
        raise Unavailable(str(reason)) from None


def start_torch_gpu() -> None:
    import torch

    if not torch.cuda.is_available():
        raise Unavailable("PyTorch finds no GPU")
    torch.zeros(1, device="cuda")


def start_both_gpus() -> None:
    start_our_gpu()
    start_torch_gpu()


def peer(name: str, label: str, prepare: Any, package: str, **options: Any) -> Contender:
    return Contender(name, label, prepare, imports=[package], packages=[package], **options)


def ours(name: str, label: str, prepare: Any, **options: Any) -> Contender:
    options.setdefault("imports", ["densefold"])
    return Contender(f"densefold-{name}", f"densefold {label}", prepare, **options)


CONTENDERS = [
    peer("tonic", "tonic", partial(with_transforms, "tonic.transforms"), "tonic"),
    peer("evlib", "evlib", with_evlib, "evlib"),
    Contender(
        "evlib-gpu",
        "evlib GPU, with transfers",
        partial(with_evlib, engine="gpu"),
        imports=["evlib", "cudf_polars"],
        packages=["evlib", "cudf-polars-cu13"],
        risks_managed=True,
    ),
    peer("numba", "numba loop", with_numba, "numba"),
    peer("torch", "PyTorch scatter", with_torch, "torch"),
    peer(
        "torch-gpu",
        "PyTorch GPU, with transfers",
        with_torch_and_transfers,
        "torch",
        start=start_torch_gpu,
    ),
    peer(
        "torch-gpu-resident",
        "PyTorch GPU, resident",
        with_torch_resident,
        "torch",
        start=start_torch_gpu,
        to_array=from_gpu,
    ),
    ours(
        "tonic",
        "tonic drop-in",
        partial(with_transforms, "densefold.tonic.transforms"),
        imports=["densefold.tonic.transforms"],
        variables={"DENSEFOLD_BACKEND": "cpu"},
    ),
    ours("reference", "reference", partial(with_backend, "reference"), is_charted=False),
    ours("cpu-1", "cpu, one thread", partial(with_backend, "cpu", threads=1)),
    ours("cpu", "cpu", partial(with_backend, "cpu")),
    ours("auto", "auto", partial(with_backend, "auto"), is_charted=False),
    ours("cuda", "cuda, with transfers", partial(with_backend, "cuda"), start=start_our_gpu),
    ours(
        "cuda-resident",
        "cuda, resident",
        with_cuda_resident,
        imports=["densefold", "torch"],
        packages=["torch"],
        start=start_both_gpus,
        to_array=from_gpu,
    ),
]
