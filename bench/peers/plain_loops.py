"""The tensors as one would first write them for numba. Each fills the zeros that it is given."""

from typing import Any

import numpy as np


def voxel_grid(events: Any, grid: Any) -> Any:
    bins, start = len(grid), events[0]["t"]
    span = events[-1]["t"] - start
    for event in events:
        position = bins * (event["t"] - start) / span
        left = int(position)
        sign = 1.0 if event["p"] > 0 else -1.0
        if left < bins:
            grid[left, 0, event["y"], event["x"]] += sign * (left + 1 - position)
        if left + 1 < bins:
            grid[left + 1, 0, event["y"], event["x"]] += sign * (position - left)
    return grid


def frames(events: Any, counts: Any) -> Any:
    bins, start = len(counts), events[0]["t"]
    window = (events[-1]["t"] - start) // bins
    for event in events:
        frame = (event["t"] - start) // window
        if frame < bins:
            counts[frame, event["p"], event["y"], event["x"]] += 1
    return counts


def time_surfaces(events: Any, surfaces: Any) -> Any:
    bins, start = len(surfaces), events[0]["t"]
    window = (events[-1]["t"] - start) // bins
    latest = np.full(surfaces.shape[1:], -np.inf)
    i = 0
    for surface in range(bins):
        end = start + (surface + 1) * window
        while events[i]["t"] < end:
            latest[events[i]["p"], events[i]["y"], events[i]["x"]] = events[i]["t"]
            i += 1
        times, values = latest.ravel(), surfaces[surface].ravel()
        for cell in range(len(times)):
            if times[cell] > -np.inf:
                values[cell] = np.exp((times[cell] - end) / (2 * window))
    return surfaces
