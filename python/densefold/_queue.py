"""Calls that a GPU may still be working on, and their deferred errors and warnings."""

from __future__ import annotations

import os
import threading
import weakref
from collections import deque
from contextlib import suppress
from typing import TYPE_CHECKING

from . import _core
from ._backend import this_thread
from ._errors import Error
from ._report import Report, to_report

if TYPE_CHECKING:
    from ._request import Request

# Each keeps its input alive, so a host that runs far ahead of its GPU would fill the memory.
_MAX_QUEUED = 16


class QueuedCall:
    """Keeps the request, with its `out`, and the events until the GPU is done with them."""

    __slots__ = ("_events", "_is_batch", "_request", "pending")

    def __init__(
        self, pending: _core.Pending, request: Request, events: object, is_batch: bool
    ) -> None:
        self.pending = pending
        self._request: Request | None = request
        self._events = events
        self._is_batch = is_batch

    @property
    def is_seen(self) -> bool:
        return self._request is None

    def wait(self) -> _core.Report:
        """Raises its error each time, and gives its warnings once."""
        request, self._request = self._request, None
        try:
            report = self.pending.wait()
        finally:
            self._events = None
        if request is not None:
            request.warn_of_repairs(report)
        return report

    def report(self) -> Report:
        return to_report(self.wait(), self.pending.sample_reports() if self._is_batch else ())


def _retire(calls: deque[QueuedCall], most_left: int) -> None:
    while calls and (len(calls) > most_left or calls[0].pending.is_done()):
        if not (oldest := calls.popleft()).is_seen:
            oldest.wait()


def _retire_at_end(calls: deque[QueuedCall], process: int) -> None:
    if os.getpid() == process:
        _retire(calls, 0)


class _Sentinel:
    """Only a thread-local holds it, so it is collected when that thread ends."""


class _ThreadCalls(threading.local):
    def __init__(self) -> None:
        self.calls: deque[QueuedCall] = deque()
        self.sentinel: _Sentinel | None = None

    def add(self, call: QueuedCall) -> None:
        if self.sentinel is None:
            # Python prints an error that is left when the thread or the program ends.
            self.sentinel = _Sentinel()
            weakref.finalize(self.sentinel, _retire_at_end, self.calls, os.getpid())
        self.calls.append(call)


_queue = _ThreadCalls()
os.register_at_fork(after_in_child=_queue.__init__)  # type: ignore[misc]


def start_call(may_queue: bool = False) -> None:
    """Every call on events starts here, and raises what the thread's earlier ones have found."""
    this_thread.make_report = None
    if _queue.calls:
        _retire(_queue.calls, _MAX_QUEUED if may_queue else 0)


def leave_queued(call: QueuedCall, must_wait: bool) -> None:
    _queue.add(call)
    if must_wait:
        # An earlier call's error comes first, and this one's then stays for later.
        with suppress(Error):
            call.pending.wait()
        synchronize()
    this_thread.make_report = call.report


def synchronize() -> None:
    """Waits for this thread's calls on a GPU. Raises the first error that no one has seen."""
    _retire(_queue.calls, 0)
