"""Runs `densefold preprocess --scheduler`, once src/cli/commands/preprocess.cpp hands it over."""

import os
import signal
import sys
from typing import Any

from ._backend import Backend
from ._errors import Error, printable
from ._preprocess import PreprocessOutcome, run_job
from ._report import counted


def main(scheduler: str, job_file: str, name: str, memory: Any, *numbers: str) -> None:
    job = os.pread(int(job_file), os.fstat(int(job_file)).st_size, 0)
    threads, budget_bytes, max_windows, max_buffered_events = map(int, numbers)
    backend = Backend(
        name or None,
        memory=memory,
        threads=threads or None,
        budget_bytes=budget_bytes or None,
        max_windows=max_windows,
        max_buffered_events=max_buffered_events,
    )
    try:
        from distributed import Client
    except ImportError:
        sys.exit("densefold: error: --scheduler needs Dask: pip install 'densefold[dask]'")
    try:
        with Client(scheduler) as client:
            outcomes = run_job(job, backend, client, _show)
    except (Error, OSError, ValueError) as failure:
        sys.exit(f"densefold: error: {failure}")
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    if num_failed := sum(each.status == "failed" for each in outcomes):
        sys.exit(f"densefold: error: {counted(num_failed, 'recording')} failed")


def _show(line: str, outcome: PreprocessOutcome | None) -> None:
    print(line, flush=True)
    if outcome is None:
        return
    for warning in outcome.warnings:
        print(printable(f"densefold: warning: {outcome.input}: {warning}"), file=sys.stderr)
    if outcome.status == "failed":
        print(printable(f"densefold: error: {outcome.input}: {outcome.reason}"), file=sys.stderr)
