"""The event workloads. Results follow tonic's convention, which every contender can give."""

import argparse
import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from contest import Job, Leeway, Workload
from event_contenders import CONTENDERS, Request
from event_sources import Source, sample, stream


def edge_leeway(request: Request, t: Any, values_per_event: int) -> dict[str, Leeway]:
    on_edges = int(np.count_nonzero(t % request.window_us == 0))
    reason = "its rounding moves events on a window's edge into the one before"
    return dict.fromkeys(["evlib", "evlib-gpu"], Leeway(values_per_event * on_edges, reason))


def voxel_grid(request: Request) -> dict[str, Any]:
    t, pixel, on = request.times_pixels_polarities()
    plane, bins = request.width * request.height, request.bins
    position = bins * t / request.span_us
    cell, fraction = position.astype(np.int64) * plane + pixel, position % 1
    sign = 2.0 * on - 1
    grid = np.bincount(cell, sign * (1 - fraction), (bins + 2) * plane)
    grid += np.bincount(cell + plane, sign * fraction, (bins + 2) * plane)
    return {"expected": grid[: bins * plane].reshape(request.shape), "tolerance": 1e-9}


def frames(request: Request) -> dict[str, Any]:
    t, pixel, on = request.times_pixels_polarities()
    plane = request.width * request.height
    size = request.bins * 2 * plane
    counts = np.bincount((t // request.window_us * 2 + on) * plane + pixel, minlength=size)[:size]
    return {
        "expected": np.minimum(counts, 2**15 - 1).astype(np.int16).reshape(request.shape),
        "leeway": edge_leeway(request, t, values_per_event=2),
    }


def time_surfaces(request: Request) -> dict[str, Any]:
    t, pixel, on = request.times_pixels_polarities()
    plane = request.width * request.height
    latest = np.full(2 * plane, -np.inf)
    surfaces = np.empty((request.bins, 2 * plane))
    for i, surface in enumerate(surfaces):
        end = (i + 1) * request.window_us
        window = slice(t.searchsorted(end - request.window_us), t.searchsorted(end))
        np.maximum.at(latest, on[window] * plane + pixel[window], t[window].astype(np.float64))
        surface[:] = np.exp((latest - end) / request.tau_us)
    leeway = edge_leeway(request, t, values_per_event=1)
    return {"expected": surfaces.reshape(request.shape), "tolerance": 1e-12, "leeway": leeway}


def make_job(
    source: Callable[[argparse.Namespace], Source],
    definition: Callable[[Request], dict[str, Any]],
    bins: int,
    flags: argparse.Namespace,
) -> Job:
    events, width, height, origin = source(flags)
    request = Request(definition.__name__, events, width, height, bins)
    # Shorter spans would round to more windows than were asked for.
    if request.span_us < bins * bins:
        sys.exit(f"bench/peers: the events span {request.span_us} µs; expected at least {bins**2}")
    sensor = f"{width}\N{MULTIPLICATION SIGN}{height}"
    description = f"{len(events):,} events at {sensor}, from {origin}"
    return Job(request, count=len(events), description=description, **definition(request))


SOURCES: dict[str, Callable[[argparse.Namespace], Source]] = {
    "stream": lambda flags: stream(flags.recording, flags.events),
    "sample": lambda flags: sample(flags.sample),
}
TENSORS = [
    ("Voxel grid of 5 bins", voxel_grid, 5),
    ("10 frames", frames, 10),
    ("20 time surfaces", time_surfaces, 20),
]
WORKLOADS = [
    Workload(
        f"{family}/{definition.__name__}",
        title,
        "events",
        functools.partial(make_job, source, definition, bins),
        CONTENDERS,
    )
    for family, source in SOURCES.items()
    for title, definition, bins in TENSORS
]
