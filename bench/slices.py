"""Times 50 ms slices from the start, the middle and the end of recordings, and their index.

A voxel grid of the same 50 ms is timed too: made from the recording, and from the slice.

build/dev/bin/densefold_generate 200000000 > large.raw
PYTHONPATH=build/dev/python python3 bench/slices.py large.raw
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from timeit import repeat
from typing import Any

import densefold as df
import numpy as np

SLICE_US = 50_000


def slice_of(path: str, start_us: int) -> df.Events:
    return df.open(path).slice(start_us, start_us + SLICE_US)


def grid_of(path: str, start_us: int, *, slices: bool) -> Any:
    events = slice_of(path, start_us) if slices else df.open(path)
    return df.voxel_grid(events, bins=5, start_us=start_us, end_us=start_us + SLICE_US - 1)


def least_ms(call: Callable[[], object]) -> float:
    return 1e3 * min(repeat(call, number=1, repeat=20))


def measure(path: str) -> None:
    before = time.perf_counter()
    whole = df.read(path)
    after_read = time.perf_counter()
    df.open(path).slice(0, 0)
    after_index = time.perf_counter()
    print(f"{path}: {len(whole):,} events, read in {1e3 * (after_read - before):.0f} ms,", end=" ")
    print(f"indexed in {1e3 * (after_index - after_read):.0f} ms")

    first, last = int(whole.t[0]), int(whole.t[-1]) - SLICE_US
    for place, start_us in ("start", first), ("middle", (first + last) // 2), ("end", last):
        inside = (whole.t >= start_us) & (whole.t < start_us + SLICE_US)
        part = slice_of(path, start_us)
        if not all(np.array_equal(part[name], whole[name][inside]) for name in "txyp"):
            sys.exit(f"{path}: the slice at the {place} is not the whole file, filtered")
        grid = partial(grid_of, path, start_us)
        if not np.array_equal(grid(slices=False), grid(slices=True)):
            sys.exit(f"{path}: the grid at the {place} is not that of the slice")
        slice_ms = least_ms(partial(slice_of, path, start_us))
        sliced_ms = least_ms(partial(grid, slices=True))
        window_ms = least_ms(partial(grid, slices=False))
        print(f"  {place}: {len(part):,} events in {slice_ms:.2f} ms;", end=" ")
        print(f"a grid of that slice in {sliced_ms:.2f} ms, of the recording in {window_ms:.2f} ms")


if __name__ == "__main__":
    for argument in sys.argv[1:] or sys.exit(__doc__):
        measure(argument)
