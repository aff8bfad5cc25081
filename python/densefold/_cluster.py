"""Preprocessing on Dask: a task for each recording, and a GPU for each worker."""

from __future__ import annotations

import dataclasses
import errno
import functools
import itertools
import os
import re
import socket
import threading
import zlib
from collections.abc import Callable
from typing import TYPE_CHECKING

from . import _core
from ._backend import Backend, backends, open_engine

if TYPE_CHECKING:
    from distributed import Client


def run_on_cluster(
    client: Client,
    backend: Backend,
    job: bytes,
    tasks: list[bytes],
    on_outcome: Callable[[bytes], None],
) -> None:
    """Starts the tasks in order. Dask repeats those of a worker that it loses."""
    from distributed import as_completed

    # Sent once to each worker. Unlike scattered data, it survives the loss of those workers.
    shared_job = client.submit(bytes, job, pure=False)
    task_of = {
        client.submit(
            preprocess_recording, shared_job, task, backend, priority=-i, pure=False
        ): task
        for i, task in enumerate(tasks)
    }
    try:
        for future in as_completed(task_of, loop=client.loop):
            try:
                outcome = future.result()
            except Exception as failure:  # Such as a recording that kills every worker.
                reason = f"{type(failure).__name__}: {failure}"
                outcome = _core.fail_task(task_of[future], os.fsencode(reason))
            on_outcome(outcome)
    finally:
        client.cancel([shared_job, *task_of])


def preprocess_recording(job: bytes, task: bytes, backend: Backend) -> bytes:
    """Runs one task on a Dask worker. Each of the worker's threads may be running one."""
    threads = backend.threads or (None if os.environ.get("DENSEFOLD_THREADS") else 1)
    backend = dataclasses.replace(backend, name=worker_backend(backend.name), threads=threads)
    outcomes: list[bytes] = []
    _core.run_tasks(open_engine(backend, None, False), job, [task], outcomes.append)
    return outcomes[0]


def worker_backend(name: str | None) -> str | None:
    """If the name does not say which GPU, a machine's workers get its visible GPUs round-robin."""
    name = name or os.environ.get("DENSEFOLD_BACKEND")
    if name not in (None, "", "cuda") or (num_gpus := _count_gpus()) == 0:
        return name
    with _taking_a_place:
        return f"cuda:{_place_on_machine()[0] % num_gpus}"


@functools.cache
def _count_gpus() -> int:
    cuda = next(each for each in backends() if each.name == "cuda")
    return len(re.findall(r"(?:^|; )cuda:\d+ ", cuda.detail)) if cuda.available else 0


_taking_a_place = threading.Lock()


@functools.cache
def _place_on_machine() -> tuple[int, socket.socket]:
    """The lowest number that no other process has, among those that see the same GPUs.

    An abstract socket's name holds it, since that is freed however the process ends. Nothing can
    connect to the socket.
    """
    gpus = zlib.crc32(os.fsencode(os.environ.get("CUDA_VISIBLE_DEVICES", "all")))
    holder = socket.socket(socket.AF_UNIX)
    for place in itertools.count():
        try:
            holder.bind(f"\0densefold-worker-{os.getuid()}-{gpus}-{place}")
            break
        except OSError as failure:
            if failure.errno != errno.EADDRINUSE:
                raise
    return place, holder
