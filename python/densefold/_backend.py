"""Backends, and the engines that each thread keeps for them."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Literal

from . import _core
from ._errors import ArgumentError
from ._options import INT32, UINT64, text, whole

if TYPE_CHECKING:
    from ._report import Report

_CELLS = ("automatic", "narrow", "wide")  # In the order of the library's `gpu_cells`.


@dataclass(frozen=True)
class Backend:
    """A backend's name with its settings, for wherever `backend=` takes a name.

    Attributes:
        name: "cpu", "cuda", "cuda:N", "auto", "reference", "unix:PATH" or "runner:NAME". By default
            `DENSEFOLD_BACKEND`, else the GPU if the events are on one, else "cpu". "cuda" is the
            GPU that holds the events or the result, or else the thread's current one.
        threads: The most that the CPU uses. By default `DENSEFOLD_THREADS`, else one in a worker
            process, else all that the process may use.
        max_output_bytes: A call that would allocate a larger output is refused first.
        max_windows: A call that would make more windows or bins is refused first.
        memory: With "managed", files and what a GPU has no room for go to managed memory. Never use
            that on a shared GPU.
        budget_bytes: The most of a GPU's memory to work in. By default half of what is free.
        max_buffered_events: The most that a stream holds, where it must buffer a window.
        cells: Where a GPU adds events up, for comparing its kernels. Results do not depend on it.
    """

    name: str | None = None
    _: KW_ONLY
    threads: int | None = None
    max_output_bytes: int = _core.MAX_OUTPUT_BYTES
    max_windows: int = _core.MAX_WINDOWS
    memory: Literal["device", "managed"] = "device"
    budget_bytes: int | None = None
    max_buffered_events: int = _core.MAX_BUFFERED_EVENTS
    cells: Literal["automatic", "narrow", "wide"] = "automatic"

    def __post_init__(self) -> None:
        if self.name is not None:
            text("the backend's name", self.name)
        if self.memory not in ("device", "managed"):
            raise ArgumentError(f'memory is {self.memory!r}; expected "device" or "managed"')
        if self.cells not in _CELLS:
            raise ArgumentError(f"cells is {self.cells!r}; expected one of {', '.join(_CELLS)}")
        limits = ("max_output_bytes", "max_windows", "max_buffered_events")
        for setting in ("threads", "budget_bytes", *limits):
            value = getattr(self, setting)
            if value is None and setting in ("threads", "budget_bytes"):
                continue
            number = whole(setting, value, INT32 if setting == "threads" else UINT64)
            if number < 1:
                raise ArgumentError(f"{setting} is {value}; expected at least 1")
            object.__setattr__(self, setting, number)


@dataclass(frozen=True)
class BackendInfo:
    """Whether a backend can run here. `detail` says on what, or why not."""

    name: str
    available: bool
    detail: str


def backends() -> list[BackendInfo]:
    """Every backend. This starts CUDA, after which a forked child cannot use it."""
    listed = (each for each in _core.list_backends() if each.computes)
    return [BackendInfo(each.name, each.available, each.detail) for each in listed]


def gpu_named(name: str) -> int | None:
    """N for "cuda:N", and otherwise None."""
    kind, _, number = name.partition(":")
    return int(number) if kind == "cuda" and number.isdecimal() else None


_importing_process = os.getpid()


def _is_worker_process() -> bool:
    if os.getpid() != _importing_process:
        return True
    process = sys.modules.get("multiprocessing.process")
    # A spawned child has its name while it imports the main module, and its parent only later.
    return process is not None and (
        process.parent_process() is not None or process.current_process().name != "MainProcess"
    )


def as_backend(backend: Backend | str | None) -> Backend:
    if backend is None or isinstance(backend, str):
        return Backend(backend)
    if not isinstance(backend, Backend):
        raise TypeError(f"backend is {backend!r}; expected a name or a densefold.Backend")
    return backend


def chosen_output_limit(backend: Backend | str | None) -> int | None:
    """The caller's `max_output_bytes`. None if it is the default, which grows with a recording."""
    limit = as_backend(backend).max_output_bytes
    return None if limit == _core.MAX_OUTPUT_BYTES else limit


def name_of(backend: Backend | str | None) -> str | None:
    return as_backend(backend).name or os.environ.get("DENSEFOLD_BACKEND")


def open_engine(backend: Backend | str | None, gpu: int | None, reads_gpu: bool) -> _core.Engine:
    """`gpu` holds the events or the output, if any GPU does. `reads_gpu` says it is the events."""
    backend = as_backend(backend)
    name = name_of(backend) or ("cuda" if reads_gpu else "cpu")
    own_gpu = gpu_named(name)
    if gpu is not None and own_gpu not in (None, gpu):
        raise ArgumentError(f'the backend {name} cannot reach cuda:{gpu}; use backend="cuda"')

    threads = backend.threads or 0
    if _is_worker_process():
        _core.keep_few_spare_blocks()
        threads = threads or (0 if os.environ.get("DENSEFOLD_THREADS") else 1)
    return _core.Engine(
        name,
        own_gpu if gpu is None else gpu,
        threads,
        backend.max_output_bytes,
        backend.max_windows,
        backend.memory == "managed",
        backend.budget_bytes or 0,
        backend.max_buffered_events,
        _CELLS.index(backend.cells),
    )


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.engines: dict[object, _core.Engine] = {}
        self.make_report: Callable[[], _core.Report | Report] | None = None


this_thread = _ThreadState()
# Each engine holds threads and scratch, so a sweep over settings must not keep them all.
_MAX_ENGINES = 8


def engine_for(
    backend: Backend | str | None, gpu: int | None = None, reads_gpu: bool = False
) -> _core.Engine:
    """The calling thread's engine, opened on first use."""
    engines = this_thread.engines
    key: tuple[object, ...] = (backend, gpu, reads_gpu)
    try:
        engine = engines.get(key)
    except TypeError:  # An unhashable value is not a backend, and `open_engine` will say so.
        engine = None
    if engine is not None and engine.has_been_left:  # Another GPU is now the current one.
        key = (*key, _core.current_gpu())
        engine = engines.get(key)
    if engine is None:
        engine = engines[key] = open_engine(backend, gpu, reads_gpu)
        if len(engines) > _MAX_ENGINES:
            del engines[next(iter(engines))]
    return engine


# A child chooses its own number of threads.
os.register_at_fork(after_in_child=lambda: this_thread.engines.clear())
