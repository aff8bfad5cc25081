"""A contender's own process, and the other end of its pipes.

A worker answers three requests in turn: start, run once, and time. Starting is apart, so that all
of a workload's contenders can import at once, and then be idle while one of them is measured.
"""

import contextlib
import gc
import importlib
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from contest import Call, Contender, Unavailable

LEAST_TURNS = 3
LEAST_TURN_SECONDS = 0.005


class Failed(Exception):
    """A contender raised, or its process died."""


class Worker:
    def __init__(self, contender: Contender) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (Closed by `close`.)
        self._process = subprocess.Popen(
            [sys.executable, __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            pipesize=2**20,
            env={**os.environ, **contender.variables},
        )
        self._send(contender)

    def wait_until_started(self) -> None:
        self._receive()

    def run_once(self, job_input: Any) -> Any:
        self._send(job_input)
        return self._receive()

    def time(self, seconds: float) -> dict[str, Any]:
        self._send(seconds)
        return dict(self._receive())

    def close(self) -> None:
        self._log.close()
        with contextlib.suppress(BrokenPipeError), self._process:
            self._process.kill()

    def _send(self, message: Any) -> None:
        assert self._process.stdin is not None
        with contextlib.suppress(BrokenPipeError):  # `_receive` will say why.
            pickle.dump(message, self._process.stdin, protocol=5)
            self._process.stdin.flush()

    def _receive(self) -> Any:
        assert self._process.stdout is not None
        try:
            kind, message = pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError):
            status = self._process.wait()
            self._log.seek(0)
            last_line = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise Failed(f"its process ended with status {status}. {last_line}".strip()) from None
        if kind == "answer":
            return message
        raise (Unavailable if kind == "unavailable" else Failed)(message)


def memory_bytes(field: str) -> int | None:
    """From /proc, since getrusage's peak would be inherited from the parent."""
    for line in Path("/proc/self/status").read_text().splitlines():
        if line.startswith(f"{field}:"):
            return 1024 * int(line.split()[1])
    return None


def forget_peak_memory() -> None:
    with contextlib.suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")


def seconds_per_call(call: Call, calls: int) -> float:
    """Each result is freed within the timing, as it was allocated within it."""
    start = time.perf_counter()
    for _ in range(calls):
        call()
    return (time.perf_counter() - start) / calls


def time_turns(call: Call, seconds: float) -> list[float]:
    deadline = time.perf_counter() + seconds
    turns: list[float] = []
    calls = 1
    while len(turns) < LEAST_TURNS or time.perf_counter() < deadline:
        turn = seconds_per_call(call, calls)
        if turn * calls < LEAST_TURN_SECONDS:
            calls = int(2 * LEAST_TURN_SECONDS / turn) + 1
        else:
            turns.append(turn)
    return turns


def answers(requests: BinaryIO) -> Iterator[Any]:
    contender: Contender = pickle.load(requests)
    for module in contender.imports:
        try:
            importlib.import_module(module)
        except ImportError as failure:
            raise Unavailable(f"cannot import {module}: {failure}") from None
    if contender.start:
        contender.start()
    yield None

    call = contender.prepare(pickle.load(requests))
    gc.collect()
    gc.freeze()  # Or each collection would walk whatever this contender happens to import.
    forget_peak_memory()
    held_bytes = memory_bytes("VmRSS")
    start = time.perf_counter()
    result = call()
    first_seconds = time.perf_counter() - start
    peak_bytes = memory_bytes("VmHWM")  # Now, since the check's copies are not the contender's.
    yield contender.to_array(result)

    del result
    turns = time_turns(call, seconds=pickle.load(requests))
    yield {
        "best_seconds": min(turns),
        "median_seconds": statistics.median(turns),
        "first_seconds": first_seconds,
        "turns": len(turns),
        "peak_bytes": peak_bytes,
        "held_bytes": held_bytes,
    }


def serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Peers print.

    def reply(kind: str, message: Any) -> None:
        pickle.dump((kind, message), replies, protocol=5)
        replies.flush()

    try:
        for answer in answers(sys.stdin.buffer):
            reply("answer", answer)
            del answer
    except Unavailable as reason:
        reply("unavailable", str(reason))
    except Exception as failure:
        reply("failed", f"{type(failure).__name__}: {failure}")


if __name__ == "__main__":
    serve()
